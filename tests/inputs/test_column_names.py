"""Frames are read by their column names, and one of two columns of scores never stands for unrelated ones."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from tests.metrics import METRICS, assert_close, each, sample

SHUFFLED = [2, 0, 3, 1]
CLASS_METRICS = ["accuracy", "f1_macro", "log_loss", "brier", "ece", "roc_auc", "top_k_accuracy"]
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]


def frame(values, names, order=SHUFFLED, make=pd.DataFrame):
    return make({names[j]: values[:, j] for j in order})


@each([m for m in METRICS if m.kind == "class_probabilities"])
def test_functions_match_score_columns_to_classes(metric):
    y, p = sample(metric.kind, 40)
    for make in FRAMES:
        assert_close(metric(y, frame(p, "0123", make=make)), metric(y, p), make)


@each([m for m in METRICS if m.kind in ("indicators", "indicator_scores", "outputs")])
def test_functions_pair_two_frames_by_name(metric):
    y, p = sample(metric.kind, 40)
    columns = list(range(y.shape[1]))
    for make in FRAMES:
        got = metric(frame(y, "dcba", columns), frame(p, "dcba", columns[1:] + [0], make))
        assert_close(got, metric(y, p), make)
    assert_close(metric(pd.DataFrame(y), pd.DataFrame(p)[columns[::-1]]), metric(y, p))


@pytest.mark.parametrize("function", [fm.log_loss, fm.brier_score_loss])
def test_a_one_hot_truth_pairs_by_name(function):
    y, p = sample("class_probabilities", 40)
    assert_close(function(pd.get_dummies(y), frame(p, "0123")), function(y, p))


DAYS = pd.date_range("2020-01-01", periods=4)
SPELLINGS = {
    "text": (["ant", "bee", "cat", "dog"],) * 2,
    "digits that sort as text": (["1", "10", "2", "3"], [1, 10, 2, 3]),
    "integers": ([-1, 2, 10, 2**60 + 1], ["-1", "2.0", "10", str(2**60 + 1)]),
    "floats": ([0.0, 1.0, 2.0, 3.0], [0, 1, 2, 3]),
    "dates": (DAYS.to_numpy(), list(DAYS)),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_name_matches_its_class_in_any_spelling(spelling):
    classes, names = SPELLINGS[spelling]
    y, p = sample("class_probabilities", 40)
    got = fm.evaluate(np.array(classes)[y], frame(p, names), CLASS_METRICS)
    assert_close(dict(got), dict(fm.evaluate(y, p, CLASS_METRICS)))


def test_true_and_false_name_two_classes():
    y, p = sample("probabilities", 40)
    metrics = ["roc_auc", "f1", "ece", "average_precision"]
    got = fm.evaluate(y == 1, pl.DataFrame({"true": p, "false": 1 - p}), metrics, threshold=0.4)
    assert_close(dict(got), dict(fm.evaluate(y, p, metrics, threshold=0.4)))


@pytest.mark.parametrize("classes", [[1, 2, 3, 4], ["0", "1", "10", "2"]])
def test_names_that_say_nothing_leave_the_columns_in_place(classes):
    y, p = sample("class_probabilities", 40)
    for scores in (pd.DataFrame(p), pl.DataFrame(p), frame(p, "zyxw", range(4))):
        assert_close(fm.log_loss(np.array(classes)[y], scores), fm.log_loss(y, p))
    assert_close(fm.log_loss(y + 1, pa.Table.from_pandas(pd.DataFrame(p))), fm.log_loss(y, p))


def test_a_frame_may_name_classes_that_the_truth_lacks():
    y, p = sample("class_probabilities", 40)
    y = np.where(y == 1, 2, y)
    expected = fm.log_loss(y, p, labels=range(4))
    assert_close(fm.log_loss(y, frame(p, "0123")), expected)
    assert_close(fm.log_loss(y, frame(p, "0123"), labels=SHUFFLED), expected)
    with pytest.raises(ValueError, match="Pass all classes as labels"):
        fm.log_loss(y, pd.DataFrame(p))  # Its classes could be any four.
    with pytest.raises(ValueError, match="scores 3 classes"):
        fm.evaluate(["a", "b"], pd.DataFrame({"id": [7, 8], "a": [1, 0], "b": [0, 1]}), "accuracy")


def test_names_that_contradict_their_places_are_refused():
    y, p = sample("class_probabilities", 40)
    with pytest.raises(ValueError, match="column '2' where the class 0 belongs"):
        fm.evaluate(y, frame(p, ["0", "1", "2", "other"]), "accuracy")
    with pytest.raises(ValueError, match="column 'c' where y_true has 'a'"):
        fm.r2_score(frame(p, "abcd", range(4)), frame(p, "abcx"))


def test_compare_reads_each_frame_by_its_names():
    y, p = sample("class_probabilities", 40)
    result = fm.compare(y, frame(p, "0123"), frame(p, "0123", range(4)), "log_loss", n_resamples=100)
    assert result["log_loss"].difference == 0


def test_dask_partitions_are_read_by_name():
    dd = pytest.importorskip("dask.dataframe")
    y, p = sample("class_probabilities", 40)
    table = dd.from_pandas(frame(p, "0123").assign(y=y), npartitions=3)
    got = fm.evaluate(table["y"], table[["3", "1", "0", "2"]], ["accuracy", "log_loss"], labels=range(4))
    assert_close(dict(got), dict(fm.evaluate(y, p, ["accuracy", "log_loss"])))


def test_each_batch_of_scores_has_its_own_column_order():
    y, p = sample("class_probabilities", 60)
    evaluator = fm.Evaluator(CLASS_METRICS, labels=range(4))
    for start, order in zip((0, 20, 40), ([0, 1, 2, 3], SHUFFLED, [3, 2, 1, 0])):
        evaluator.update(y[start : start + 20], frame(p[start : start + 20], "0123", order))
    assert_close(dict(evaluator.result()), dict(fm.evaluate(y, p, CLASS_METRICS)))


@pytest.mark.parametrize(
    ("kind", "name"), [("indicators", "f1_macro"), ("indicator_scores", "roc_auc"), ("outputs", "rmse")]
)
def test_later_batches_follow_the_columns_of_the_first(kind, name):
    y, p = sample(kind, 60)
    forward = list(range(y.shape[1]))
    backward, turned = forward[::-1], forward[1:] + [0]
    evaluator = fm.Evaluator(name).update(frame(y[:20], "abcd", forward), frame(p[:20], "abcd", turned))
    evaluator = pickle.loads(pickle.dumps(evaluator))
    evaluator.update(frame(y[20:40], "abcd", turned), frame(p[20:40], "abcd", backward))
    evaluator.update(frame(y[40:], "abcd", backward), p[40:, backward])
    assert_close(evaluator.result()[name], fm.evaluate(y, p, name)[name])
    with pytest.raises(ValueError, match="another order"):
        evaluator.merge(fm.Evaluator(name).update(frame(y, "abcd", turned), frame(p, "abcd", turned)))


@pytest.mark.parametrize(
    ("name", "options"), [("roc_auc", {}), ("average_precision", {}), ("ece", {}), ("f1", {"threshold": 0.5})]
)
def test_two_columns_that_do_not_sum_to_one_are_refused(name, options):
    y, p = sample("probabilities", 40)
    good, two_models = np.c_[1 - p, p], np.c_[p**2, p]
    with pytest.raises(ValueError, match="two columns that sum to .* not 1, at row .*softmax"):
        fm.evaluate(y, two_models, name, **options)
    evaluator = fm.Evaluator(name, labels=[0, 1], **options).update(y, good).update(y, good)
    with pytest.raises(ValueError, match="two columns that sum to"):
        evaluator.update(y, two_models)
    assert evaluator.result().rows == 80


def test_rounded_probabilities_count_as_summing_to_one():
    y, p = sample("probabilities", 400)
    exact = np.c_[1 - p, p]
    bfloat16 = (exact.astype(np.float32).view(np.uint32) & 0xFFFF0000).view(np.float32)
    for scores in (exact.round(2), np.floor(exact * 100) / 100, exact.astype(np.float16), bfloat16):
        assert fm.evaluate(y, scores, "roc_auc")["roc_auc"] == fm.roc_auc_score(y, scores[:, 1])


def test_metrics_that_read_both_columns_take_logits():
    logits = [[6.0, 4], [2, 1], [-3, -1], [0, 2]]
    assert list(fm.evaluate([0, 0, 1, 1], logits, ["accuracy", "top_k_accuracy(k=1)"]).values()) == [1, 1]


def test_a_margin_and_its_negative_rank_as_their_softmax_but_take_no_threshold():
    y, margin = sample("scores", 40)
    both = np.c_[-margin, margin]
    assert fm.evaluate(y, both, "roc_auc")["roc_auc"] == fm.roc_auc_score(y, 1 / (1 + np.exp(-2 * margin)))
    with pytest.raises(ValueError, match="two columns that sum to 0"):
        fm.evaluate(y, both, "f1", threshold=0.5)
