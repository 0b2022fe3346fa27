"""Counts and sums that are added straight into their groups, against each group by itself."""

import math

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics._inputs.arrays import CHUNK
from fastmetrics._inputs.factorize import factorize
from tests.metrics import sample

ROWS = 2 * CHUNK + 77
"""Enough for several parts, each with a table of its own."""


def assert_as_each_group_alone(y, p, metrics, keys, w=None, **options):
    groups = fm.evaluate(y, p, metrics, sample_weight=w, by=keys, **options).groups
    distinct, sizes = np.unique(keys, return_counts=True)
    np.testing.assert_array_equal(groups["group"], distinct)
    np.testing.assert_array_equal(groups["rows"], sizes)
    for slot, key in enumerate(distinct):
        rows = keys == key
        alone = fm.evaluate(
            y[rows], p[rows], metrics, sample_weight=None if w is None else w[rows], **options
        )
        for name, value in alone.items():
            np.testing.assert_allclose(groups[name][slot], value, rtol=1e-13, err_msg=f"{name} in {key}")


@pytest.mark.parametrize("keys", [[0, 1, 2], [1, 2, 3], [-5, 0, 9000], [7, 2**40, 2**62], ["x", "yy", "z"]])
def test_any_keys_over_several_parts(keys):
    rng = np.random.default_rng(0)
    y, p, w = rng.random((3, ROWS))
    keys = rng.choice(keys, ROWS, p=[0.9, 0.0999, 0.0001])
    assert_as_each_group_alone(y, p, ["mse", "rmsle"], keys, w)
    assert_as_each_group_alone((y < p).astype(np.int64), p, ["f1", "log_loss"], keys)


@pytest.mark.parametrize("classes", [[4], [3, 4, 5], [-1, 1], list(range(0, 200, 2)), ["a", "b", "c"]])
@pytest.mark.parametrize("weights", [None, [0.0, 0.3, 1.7], [0, 1, 5]])
def test_classes_that_some_groups_lack_or_give_no_weight(classes, weights):
    rng = np.random.default_rng(1)
    y, p = rng.choice(classes, (2, 120))
    w = None if weights is None else rng.choice(weights, 120)
    assert_as_each_group_alone(y, p, ["f1_macro", "accuracy", "mcc"], rng.integers(25, size=120), w)


def test_only_the_groups_of_extreme_scale_are_summed_again():
    rng = np.random.default_rng(2)
    keys = rng.integers(5, size=200)
    y, p = rng.random((2, 200)) * np.array([1, 1e-200, 1e200, 1e-305, 1])[keys]
    p[keys == 4] = y[keys == 4]
    assert_as_each_group_alone(y, p, ["rmse", "mae", "poisson_deviance"], keys)


@pytest.mark.parametrize("scale", [1e-170, 1e-300, 1e170])
def test_groups_whose_weights_are_far_apart(scale):
    rng = np.random.default_rng(3)
    keys, y = rng.integers(2, size=(2, 60_000))
    p, w = rng.random((2, 60_000))
    metrics = ["roc_auc", "average_precision", "eer", "youden"]
    expected = fm.evaluate(y, p, metrics, sample_weight=w, by=keys).groups
    w[keys == 1] *= scale
    with fm.Evaluator(metrics, memory_limit="1MB") as spilled:
        streamed = spilled.update(y, p, sample_weight=w, by=keys).result()
    for report in (fm.evaluate(y, p, metrics, sample_weight=w, by=keys), streamed):
        for name in metrics:
            np.testing.assert_allclose(report.groups[name], expected[name], rtol=1e-9)


def test_no_weight_is_the_reason_until_a_row_has_some(tmp_path):
    y, p, zeros = np.array([0.0, 1, 1]), np.array([0.2, 0.6, 0.7]), np.zeros(3)
    expected = dict.fromkeys(["roc_auc", "f1", "wape"], "the rows have no weight")
    assert fm.evaluate(y, p, list(expected), sample_weight=zeros).reasons == expected
    paired = fm.compare(y, p, p, "roc_auc", sample_weight=zeros, weights_are="importance")
    assert paired["roc_auc"].reason == expected["roc_auc"]

    fm.Evaluator(list(expected)).update(y, p, sample_weight=zeros).save(tmp_path / "saved")
    evaluator = fm.Evaluator.load(tmp_path / "saved").update(y, p, sample_weight=zeros)
    assert evaluator.result().reasons == expected
    evaluator.update(y, p, sample_weight=np.array([0.0, 1, 1]))
    assert "only one class" in evaluator.result().reasons["roc_auc"]


def test_rounding_does_not_grow_with_a_group():
    keys = np.zeros(ROWS, np.int64)
    errors = np.full(ROWS, 0.1)
    mae = fm.evaluate(errors, np.zeros(ROWS), "mae", by=keys).groups["mae"][0]
    assert math.isclose(mae, 0.1, rel_tol=1e-15)


def test_no_bit_depends_on_the_number_of_threads():
    rng = np.random.default_rng(3)
    y, p, w = rng.random((3, ROWS))
    keys = rng.choice([-0.0, 0.0, 0.5, np.nan, 1e9], ROWS)
    before, results = fm.get_num_threads(), []
    try:
        for threads in (1, 3):
            fm.set_num_threads(threads)
            groups = fm.evaluate(y < p, p, ["brier", "f1"], sample_weight=w, by=keys).groups
            results.append([groups[name].tobytes() for name in ("group", "rows", "brier", "f1")])
    finally:
        fm.set_num_threads(before)
    assert results[0] == results[1]


def test_sizes_follow_the_order_of_categories_with_missing_keys_last():
    keys = pd.Categorical(
        ["a", "c", None, "c", "b", "c", "a"], categories=["c", "unused", "a", "b"], ordered=True
    )
    groups = fm.evaluate(np.arange(7.0), np.zeros(7), "mae", by=pd.Series(keys)).groups
    assert groups["rows"].tolist() == [3, 2, 1, 1]
    assert groups["mae"].tolist() == [3, 3, 4, 2]


def test_keys_that_first_appear_in_a_later_part():
    keys = np.sort(np.random.default_rng(4).integers(5000, size=ROWS))[::-1] * 2**33
    codes, values = factorize(keys, "keys")
    np.testing.assert_array_equal(values, np.unique(keys))
    np.testing.assert_array_equal(values[codes], keys)


@pytest.mark.parametrize("stray", [-(2**63), -900, -16, 21, 22, 900, 2**63 - 1])
@pytest.mark.parametrize("shift", [0, 2**63 - 6])
def test_a_key_outside_the_span_of_a_sample(stray, shift):
    keys = np.arange(CHUNK + 1, dtype=np.int64) % 6 + shift
    keys[1] = stray
    codes, values = factorize(keys, "by")
    assert values.tolist() == sorted({stray, *range(shift, shift + 6)})
    np.testing.assert_array_equal(values[codes], keys)


@pytest.mark.parametrize("dtype", ["?", "i1"])
def test_many_rows_are_grouped_in_their_own_dtypes(dtype):
    (y, p), by = sample("probabilities", 5000), np.arange(5000) % 3
    y, p = y.astype(dtype), p.astype(np.float32)
    groups = fm.evaluate(y, p, ["f1", "brier", "log_loss"], by=by).groups
    expected = fm.evaluate(y[2::3], p[2::3], ["f1", "brier", "log_loss"])
    assert {name: groups[name][2] for name in expected} == pytest.approx(dict(expected), rel=1e-12)
