import math
import pickle
import threading
from itertools import pairwise

import numpy as np
import pytest

import fastmetrics as fm
from tests.evaluation.cases import STREAMED, assert_same_reports
from tests.metrics import sample, sample_weights


def feed(evaluator, cuts, y, p, w=None, by=None):
    for a, b in pairwise(cuts):
        evaluator.update(
            y[a:b], p[a:b], sample_weight=w if w is None else w[a:b], by=by if by is None else by[a:b]
        )
    return evaluator


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("case", STREAMED, ids=str)
def test_any_batching_and_merge_order_gives_the_one_shot_result(case, seed):
    rng, rows = np.random.default_rng(seed), 600
    y, p = case.data(rows, seed)
    if seed == 3 and y.ndim == 1:  # Classes and groups appear late.
        y, p = y[np.argsort(-y)], p[np.argsort(-y)]
    w = sample_weights(rows, seed) * (rng.random(rows) < 0.9) if seed % 2 else None
    by = np.sort(rng.integers(0, 9, rows))[::-1].astype(str) if seed > 1 else None
    cuts = np.sort([0, rows, 5, 5, 6, *rng.integers(0, rows, 14)])
    parts = [
        feed(fm.Evaluator(case.metric, **case.options), cuts[i : i + 7], y, p, w, by) for i in (0, 6, 12)
    ]
    first, second, third = (parts[i] for i in rng.permutation(3))
    before = second.result()
    first.result()
    first.merge(pickle.loads(pickle.dumps(third))).merge(second).merge(
        fm.Evaluator(case.metric, **case.options)
    )
    assert_same_reports(
        first.result(), fm.evaluate(y, p, case.metric, sample_weight=w, by=by, **case.options)
    )
    assert_same_reports(second.result(), before)


def test_r2_near_a_billion_does_not_depend_on_batching():
    rng = np.random.default_rng(0)
    y = 1e9 + rng.normal(size=50_000)
    p = y + rng.normal(size=50_000)
    streamed = feed(fm.Evaluator("r2"), [0, 1, 7, *range(5000, 50_001, 5000)], y, p).result()
    assert math.isclose(streamed["r2"], fm.r2_score(y - 1e9, p - 1e9), rel_tol=0, abs_tol=1e-13)


@pytest.mark.parametrize("size", [32, 5000])
def test_buffers_may_be_reused(size):
    y, p = sample("probabilities", 4 * size)
    w, metrics = sample_weights(4 * size), ["roc_auc", "f1", "log_loss"]
    evaluator, buffers = fm.Evaluator(metrics), [np.empty(size, a.dtype) for a in (y > 0, p, w)]
    for start in range(0, len(y), size):
        for buffer, column in zip(buffers, (y, p, w)):
            buffer[:] = column[start : start + size]
        evaluator.update(buffers[0], buffers[1], sample_weight=buffers[2])
    assert_same_reports(evaluator.result(), fm.evaluate(y, p, metrics, sample_weight=w))


@pytest.mark.parametrize("case", STREAMED, ids=str)
def test_a_refused_batch_changes_nothing(case):
    y, p = case.data(40)
    y, p, w, by = y.astype(float), p.astype(float), np.ones(40), np.arange(40) % 3
    evaluator = feed(fm.Evaluator(case.metric, **case.options), [0, 20, 30], y, p, w, by)
    for index, bad in [(0, np.nan), (1, np.nan), (1, np.inf), (2, -1), (2, np.inf)]:
        columns = [column[30:].copy() for column in (y, p, w)]
        columns[index][3] = bad
        with pytest.raises(ValueError, match="row 3"):
            evaluator.update(*columns[:2], sample_weight=columns[2], by=by[30:] + 9)
    for short in range(4):
        columns = [column[30 + (i == short) :] for i, column in enumerate((y, p, w, by))]
        with pytest.raises(ValueError, match="different lengths"):
            evaluator.update(*columns[:2], sample_weight=columns[2], by=columns[3])
    feed(evaluator, [30, 40], y, p, w, by)
    assert_same_reports(evaluator.result(), fm.evaluate(y, p, case.metric, by=by, **case.options))


@pytest.mark.parametrize(
    ("metric", "good", "bad", "message"),
    [
        ("roc_auc", ([0, 1], [0.1, 0.2]), ([2, 1], [0.1, 0.2]), "labels"),
        ("roc_auc", ([0, 1], [0.1, 0.2]), ([-1, 1], [0.1, 0.2]), "labels"),
        ("f1", ([0, 1], [0, 1]), ([0, 1], [0, 2]), "two classes"),
        ("accuracy", ([0, 1], [0, 1]), (["a", "b"], ["a", "b"]), "text"),
        ("accuracy", ([0.0, 1.0], [0.0, 1.0]), ([0.0, 1.0], [0.5, 1.0]), "whole"),
        ("log_loss", ([0, 1], [0.1, 0.2]), ([0, 1], [0.1, 1.2]), "between 0 and 1"),
        ("rmsle", ([1.0, 2.0], [1.0, 2.0]), ([1.0, 2.0], [-1.0, 2.0]), "above -1"),
        ("mse", ([1.0, 2.0], [1.0, 3.0]), ([[1.0, 2.0]], [[1.0, 2.0]]), "other columns"),
        ("roc_auc", ([0, 1], [2**60, 2**60 + 1]), ([0, 1], [0.1, 0.2]), "2\\*\\*53"),
    ],
)
def test_a_batch_that_conflicts_with_earlier_ones_is_refused(metric, good, bad, message):
    evaluator = fm.Evaluator(metric).update(*good).update(*good)
    with pytest.raises(ValueError, match=message):
        evaluator.update(*bad)
    assert evaluator.result() == fm.evaluate(*good, metric)
    assert evaluator.result().rows == 4


def test_batches_of_different_dtypes_and_weighting():
    evaluator = fm.Evaluator(["roc_auc", "accuracy"], threshold=0.5)
    evaluator.update([True, False], np.float32([0.1, 0.75]), by=np.int8([1, 1]))
    evaluator.update([1.0, 0.0], [0.1, 0.1], sample_weight=[2, 3], by=[1.0, np.nan])
    evaluator.update([1], [3], by=[2**60 + 1])
    scores = [float(np.float32(0.1)), 0.75, 0.1, 0.1, 3]
    options = {"sample_weight": [1, 1, 2, 3, 1], "by": [1, 1, 1, None, 2**60 + 1], "threshold": 0.5}
    assert_same_reports(
        evaluator.result(), fm.evaluate([1, 0, 1, 0, 1], scores, ["roc_auc", "accuracy"], **options)
    )


def test_many_groups_with_several_keys_arriving_late():
    rng, rows = np.random.default_rng(0), 30_000
    y, p = sample("probabilities", rows)
    users, lands = (
        rng.integers(0, np.arange(rows) // 4 + 1) * 10**9,
        rng.choice(["se", "de", None, "nowhere"], rows),
    )
    evaluator, metrics = fm.Evaluator(["roc_auc", "f1", "r2"]), ["roc_auc", "f1", "r2"]
    for a, b in pairwise(range(0, rows + 1, 500)):
        evaluator.update(y[a:b], p[a:b], by={"land": lands[a:b], "user": users[a:b]})
    assert_same_reports(evaluator.result(), fm.evaluate(y, p, metrics, by={"land": lands, "user": users}))


def test_refusals():
    with pytest.raises(ValueError, match="median_absolute_error needs all rows"):
        fm.Evaluator(["mae", "median_absolute_error"])
    with pytest.raises(ValueError, match="memory_limit"):
        fm.Evaluator("mae", memory_limit="lots")
    for other in (fm.Evaluator("f1", threshold=0.4), fm.Evaluator("f1", pos_label=0), fm.Evaluator("mcc")):
        with pytest.raises(ValueError, match="cannot merge"):
            fm.Evaluator("f1").merge(other)
    with pytest.raises(ValueError, match="need labels"):
        fm.Evaluator("log_loss").update([0, 1], [[0.5, 0.5], [0.1, 0.9]])
    with pytest.raises(ValueError, match="all rows or with none"):
        fm.Evaluator("mae").update([1], [2]).update([1], [2], by=[1])
    with fm.Evaluator("mae") as evaluator:
        assert evaluator.update([], []).result().reasons == {"mae": "there are no rows"}
    with pytest.raises(ValueError, match="closed"):
        evaluator.update([1], [2])


def test_confusion():
    y, p = sample("probabilities", 500)
    evaluator = feed(fm.Evaluator("roc_auc", threshold=0.3), [0, 100, 500], y, p)
    assert evaluator.confusion() == fm.binary_confusion(y, p, threshold=0.3)
    y, p = np.random.default_rng(0).integers(0, 200, (2, 3000)) * 1000
    evaluator = feed(fm.Evaluator("accuracy"), [0, 10, 20, 3000], y, p)
    np.testing.assert_array_equal(evaluator.confusion(), fm.confusion_matrix(y, p))
    assert evaluator.classes == list(range(0, 200_000, 1000))
    evaluator.update(np.arange(100), np.arange(100))
    assert evaluator.result()["accuracy"] == ((y == p).sum() + 100) / 3100
    with pytest.raises(ValueError, match="256 classes"):
        evaluator.confusion()


def test_updates_from_several_threads():
    y, p = sample("probabilities", 64_000)
    evaluator = fm.Evaluator(["roc_auc", "accuracy"])
    threads = [
        threading.Thread(target=feed, args=(evaluator, range(a, a + 16_001, 100), y, p))
        for a in range(0, 64_000, 16_000)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert evaluator.result() == fm.evaluate(y, p, ["roc_auc", "accuracy"])


@pytest.mark.parametrize("size", [4000, 100_000])
def test_a_summary_that_would_pass_the_limit_refuses_only_its_batch(size, monkeypatch):
    monkeypatch.setattr("fastmetrics._inputs.limits.MAX_CELLS", 10**6)
    first, keys = np.arange(100), np.arange(size)
    evaluator = fm.Evaluator("f1_macro").update(first, first, by=first)
    with pytest.raises(ValueError, match="limit"):
        evaluator.update(keys % 2, keys % 2, by=keys)
    assert len(evaluator.update(first, first, by=first).result().groups["rows"]) == 100


@pytest.mark.parametrize("size", [700, 5000])
@pytest.mark.parametrize("grouped", [False, True])
def test_pairs_of_clusters_past_the_limit_are_refused_and_lose_no_rows(size, grouped, monkeypatch):
    monkeypatch.setattr("fastmetrics._inputs.limits.MAX_CELLS", 3 * 12_000)
    evaluator, rows = fm.Evaluator("homogeneity"), 0
    with pytest.raises(ValueError, match="pairs of clusters"):
        for ids in np.arange(200 * size).reshape(200, size):
            evaluator.update(ids % 2, ids % 2 if grouped else ids, by=ids if grouped else None)
            rows += size
    assert evaluator.result().rows == rows > 12_000 - size


def test_keys_that_do_not_belong_together_are_refused():
    evaluator = fm.Evaluator("mae").update([1], [2], by={"land": ["se"]})
    with pytest.raises(ValueError, match="device.*land"):
        evaluator.update([1], [2], by={"device": ["se"]})
    assert evaluator.update([1], [2], by=["se"]).result().groups["land"].tolist() == ["se"]
    evaluator = fm.Evaluator("mae").update([1], [2], by=np.array(["9999-12-31"], "M8[D]"))
    with pytest.raises(ValueError, match="units of time"):
        evaluator.update([1], [2], by=np.array(["2024-01-01T00:00:00.000000001"], "M8[ns]"))
    with pytest.raises(ValueError, match="tuples"):
        fm.evaluate([1, 2], [1, 2], "mae", by=[("a", "x"), ("a", "x")])
