"""``flatten`` and ``ignore_label`` give what the plain call gives for the rows that they choose."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics._inputs.elements import Elements
from tests.evaluation.cases import assert_same_reports
from tests.metrics import sample, sample_weights

SHAPE = (4, 5, 6)
OPTIONS = {"flatten": True, "ignore_label": 255}


def images(kind):
    """Image 2 is ignored wholly, and the others in part."""
    y, p = sample(kind, 120)
    y, p = y.reshape(SHAPE).astype(np.uint8), p.reshape(SHAPE + p.shape[1:])
    y[2], y[:, 1, :2] = 255, 255
    if p.dtype == float:
        p[y == 255] = np.nan
    return y, p, y != 255


def spread(values):
    return np.broadcast_to(np.transpose(values), SHAPE[::-1]).T


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("kind", "metrics", "labels"),
    [
        ("multiclass", ["jaccard_macro"], None),
        ("probabilities", ["roc_auc", "f1"], None),
        ("class_probabilities", ["log_loss"], [0, 1, 2, 3]),
    ],
)
def test_one_call_a_saved_stream_and_dask(kind, metrics, labels, order):
    y, p, kept = images(kind)
    y, p = np.asarray(y, order=order), np.asarray(p, order=order)
    names, regions = np.array(["b", None, "c", "a"]), np.arange(120).reshape(SHAPE) % 2
    for w in (sample_weights(4), sample_weights(120).reshape(SHAPE)):
        plain_by = {"name": spread(names)[kept], "region": regions[kept]}
        expected = fm.evaluate(
            y[kept], p[kept], metrics, labels=labels, sample_weight=spread(w)[kept], by=plain_by
        )
        evaluator = fm.Evaluator(metrics, labels=labels, **OPTIONS)
        for at in (slice(2), slice(2, 3), slice(0), slice(3, 4)):
            evaluator.update(y[at], p[at], sample_weight=w[at], by={"name": names[at], "region": regions[at]})
            evaluator = pickle.loads(pickle.dumps(evaluator))
        assert_same_reports(evaluator.result(), expected)
        by = {"name": names, "region": regions}
        for truth in (y, da.from_array(y, (1, 3, 4))):
            report = fm.evaluate(truth, p, metrics, labels=labels, sample_weight=w, by=by, **OPTIONS)
            assert_same_reports(report, expected)


def test_intervals_and_comparisons_with_a_cluster_for_each_image():
    y, p, kept = images("probabilities")
    plain, image = {"cluster": spread(np.arange(4))[kept]}, {"cluster": np.arange(4), **OPTIONS}
    found = fm.evaluate(np.asfortranarray(y), p, "f1", threshold=0.5, ci=0.9, **image)
    assert found.intervals == fm.evaluate(y[kept], p[kept], "f1", threshold=0.5, ci=0.9, **plain).intervals
    assert fm.compare(y, p, p**2, "brier", **image) == fm.compare(
        y[kept], p[kept], p[kept] ** 2, "brier", **plain
    )


@pytest.mark.parametrize("order", ["C", "F"])
def test_contiguous_arrays_are_not_copied(order):
    y, p = np.zeros(SHAPE, order=order), np.zeros((*SHAPE, 3), order=order)
    elements = Elements(y, True, 255, in_any_order=True)
    rows = elements.arguments(y, None, None, None)
    assert np.shares_memory(rows.y_true, y) and np.shares_memory(rows.sample_weight, y)
    assert np.shares_memory(elements.prediction(p, "y_pred"), p)


@pytest.fixture
def small_slabs(monkeypatch):
    monkeypatch.setattr("fastmetrics._inputs.slabs.SLAB_BYTES", 300)


@pytest.mark.parametrize(
    "layout", [np.asarray, np.asfortranarray, lambda array: np.flip(np.flip(array).copy())]
)
@pytest.mark.parametrize(
    ("kind", "metrics", "labels"),
    [
        ("multiclass", ["jaccard_macro", "kappa"], None),
        ("probabilities", ["log_loss", "f1", "r2"], None),
        ("class_probabilities", ["log_loss"], [0, 1, 2, 3]),
    ],
)
def test_slabs_give_the_result_of_all_rows(small_slabs, monkeypatch, kind, metrics, labels, layout):
    (y, p, kept), names, w = images(kind), ["b", None, "c", "a"], sample_weights(20).reshape(4, 5)
    expected = fm.evaluate(
        y[kept], p[kept], metrics, labels=labels, sample_weight=spread(w)[kept], by=spread(names)[kept]
    )
    monkeypatch.setattr("fastmetrics.evaluation._evaluate.report_of", lambda *_: pytest.fail("No slabs."))
    report = fm.evaluate(layout(y), layout(p), metrics, labels=labels, sample_weight=w, by=names, **OPTIONS)
    assert_same_reports(report, expected)


@pytest.mark.parametrize("metric", ["roc_auc", "log_loss"])
def test_what_a_stream_cannot_do_is_read_at_once(small_slabs, metric):
    y, p, kept = images("class_probabilities")
    assert fm.evaluate(y, p, metric, **OPTIONS)[metric] == fm.evaluate(y[kept], p[kept], metric)[metric]


def test_an_error_in_a_later_slab_names_its_element(small_slabs):
    y, p, _ = images("probabilities")
    p[3, 2, 1] = np.inf
    with pytest.raises(fm.InputError, match=r"infinity at element \(3, 2, 1\)"):
        fm.evaluate(y, p, "brier", **OPTIONS)
    with pytest.raises(ValueError, match="only ignore_label"):
        fm.evaluate(np.full_like(y, 255), p, "brier", **OPTIONS)


@pytest.mark.parametrize("order", ["C", "F"])
def test_errors_name_the_element(order):
    y, p, _ = images("probabilities")
    y, bad = np.asarray(y, order=order), p.copy()
    bad[3, 2, 1] = np.inf
    for call in (
        lambda: fm.evaluate(y, bad, "roc_auc", **OPTIONS),
        lambda: fm.Evaluator("roc_auc", **OPTIONS).update(y, bad),
        lambda: fm.compare(y, p, bad, "roc_auc", **OPTIONS),
    ):
        with pytest.raises(fm.InputError, match=r"infinity at element \(3, 2, 1\)") as caught:
            call()
        assert caught.value.row == 103
    with pytest.raises(fm.InputError, match="sample_weight has the value -1.0 at row 3"):
        fm.evaluate(y, p, "roc_auc", sample_weight=[1.0, 1, 1, -1], **OPTIONS)
    with pytest.raises(ValueError, match=r"partition 1: .* at element \(1, 2, 1\)"):
        fm.evaluate(da.from_array(y, 2), bad, "roc_auc", **OPTIONS)


@pytest.mark.parametrize(
    ("column", "frame"), [(pd.Series, pd.DataFrame), (pl.Series, pl.DataFrame), (pa.array, pa.table)]
)
def test_ignore_label_alone_keeps_the_names_of_columns(column, frame):
    y, p = column(["?", "a", "b", "b"]), frame({"b": [np.nan, 0.2, 0.9, 0.4], "a": [0.0, 0.8, 0.1, 0.6]})
    report = fm.evaluate(y, p, "accuracy", ignore_label="?", by=column([0, 1, 1, 2]))
    assert (report.rows, report.groups["accuracy"].tolist()) == (3, [1, 0])
    with pytest.raises(fm.InputError, match="at row 3"):
        fm.evaluate(y, column([0.0, 0.5, 0.5, 7.0]), "brier", ignore_label="?", pos_label="a")


def test_a_matrix_is_one_key_and_ordered_keys_keep_their_order():
    y = [[0, 1], [1, 1]]
    assert fm.evaluate(y, y, "mae", flatten=True, by=[[5, 6], [6, 6]]).groups["rows"].tolist() == [1, 3]
    by = pd.Categorical(["small", "large"], ["small", "large"], ordered=True)
    assert fm.evaluate(y, y, "mae", flatten=True, by=by).groups["group"].tolist() == ["small", "large"]


def test_refusals():
    y = np.zeros(SHAPE, int)
    for message, options in [
        ("flatten=True", {}),
        ("flatten=True", {"ignore_label": 1}),
        ("only ignore_label", {"flatten": True, "ignore_label": 0}),
        ("ignore_label", {"flatten": True, "ignore_label": "0"}),
        ("not NaN", {"flatten": True, "ignore_label": np.nan}),
        ("first axes", {"flatten": True, "sample_weight": np.ones(SHAPE[1:])}),
    ]:
        for metric in ("mse", "accuracy", "roc_auc"):
            with pytest.raises(ValueError, match=message):
                fm.evaluate(y, y, metric, **options)
    with pytest.raises(ValueError, match="one more axis at the end"):
        fm.evaluate(y, np.zeros((4, 3, 5, 6)), "accuracy", flatten=True)
    with pytest.raises(ValueError, match="different ignore_label"):
        fm.Evaluator("mse", ignore_label=0).merge(fm.Evaluator("mse"))


@pytest.mark.parametrize("label", ["x", b"x"])
def test_text_and_its_bytes_are_one_label(label):
    evaluator = pickle.loads(pickle.dumps(fm.Evaluator("accuracy", ignore_label=label)))
    assert evaluator.update([b"x", b"a"], ["a", "a"]).update(["x", "b"], ["a", "a"]).result().rows == 2
