"""Every metric refuses bad input with an error that names the argument, the cause and the first row."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from tests.metrics import LABEL_KINDS, METRICS, READERS, SCORE_KINDS, each, sample, sample_weights

ROWS = 100


def _inputs(metric, rows=ROWS):
    """The arrays of a call by their arguments' names."""
    names = [*metric.arguments[:2], "sample_weight"][: 2 + metric.weighted]
    return dict(zip(names, [*sample(metric.kind, rows), sample_weights(rows)]))


def _planted(array, value, *rows):
    array = array.astype(np.result_type(array, value))
    array.reshape(len(array), -1)[list(rows), -1] = value
    return array


def _refuses(metric, inputs, message):
    with pytest.raises(ValueError, match=message):
        metric(*inputs.values())


@each(METRICS)
def test_values_that_are_not_finite(metric):
    inputs = _inputs(metric)
    for name, array in inputs.items():
        for value, cause in ((np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")):
            for row in (0, 37, ROWS - 1):
                bad = inputs | {name: _planted(array, value, row, ROWS - 1)}
                _refuses(metric, bad, rf"^{name} has {cause}.* at row {row}\b")
                if name != "sample_weight":
                    _refuses(metric, dict(list(bad.items())[:2]), rf"^{name} has {cause}.* at row {row}\b")


@each(READERS)
def test_the_first_bad_row_deep_in_a_large_input(metric):
    rows, row = 2**18 + 2**16, 2**18 - 3
    inputs = _inputs(metric, rows)
    for name, array in inputs.items():
        _refuses(metric, inputs | {name: _planted(array, np.nan, row, rows - 1)}, rf"^{name} .* row {row}\b")


@each([metric for metric in METRICS if metric.weighted])
def test_bad_weights(metric):
    inputs = _inputs(metric)
    for w, message in [
        (_planted(np.ones(ROWS), -1e-300, 41), r"^sample_weight .* row 41: .*negative"),
        (_planted(np.ones(ROWS, np.int64), -1, 41), r"^sample_weight .* row 41: .*negative"),
        (np.ones((ROWS, 2)), r"^sample_weight .*shape \(100, 2\)"),
        (["1"] * ROWS, "^sample_weight must hold real numbers"),
    ]:
        _refuses(metric, inputs | {"sample_weight": w}, message)
    if metric.function != "binary_confusion":  # It counts zeros, and its rates are NaN.
        _refuses(metric, inputs | {"sample_weight": np.zeros(ROWS)}, "^sample_weight is zero")


@each([metric for metric in METRICS if metric.weighted])
def test_a_zero_weight_does_not_hide_a_bad_value(metric):
    inputs = _inputs(metric) | {"sample_weight": _planted(np.ones(ROWS), 0, 12)}
    for name in metric.arguments[:2]:
        _refuses(metric, inputs | {name: _planted(inputs[name], np.nan, 12)}, rf"^{name} .* row 12\b")


@each(METRICS)
def test_bad_shapes(metric):
    inputs = _inputs(metric)
    for name, array in inputs.items():
        for rows in (1, ROWS - 1):
            _refuses(metric, inputs | {name: array[:rows]}, rf"{name} .*different lengths.* {rows}\b")
        _refuses(metric, inputs | {name: np.ones((ROWS, 2, 2))}, name)
        _refuses(metric, inputs | {name: 1}, name)
        _refuses(metric, inputs | {name: array.astype(complex)}, f"^{name} must hold real numbers")
    if metric.of_clusters:  # scikit-learn gives no rows a score.
        return
    _refuses(metric, {name: array[:0] for name, array in inputs.items()}, "empty")
    _refuses(metric, {name: [] for name in inputs}, "empty|needs matrices")


def _with_gap(array):
    return [None if row in (23, 60) else value for row, value in enumerate(array.tolist())]


GAPS = {
    "list": _with_gap,
    "masked": lambda array: np.ma.array(array, mask=np.isin(np.arange(ROWS), (23, 60))),
    "pandas": lambda array: pd.Series(_with_gap(array)),
    "pandas nullable": lambda array: pd.array(_with_gap(array)),
    "pandas objects": lambda array: pd.Series(pd.array(_with_gap(array))).astype(object),
    "pandas categorical": lambda array: pd.Series(_with_gap(array), dtype="category"),
    "pandas Arrow": lambda array: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(_with_gap(array)))),
    "Polars": lambda array: pl.Series(_with_gap(array)),
    "Arrow": lambda array: pa.chunked_array([_with_gap(array)[:30], _with_gap(array)[30:]]),
    "Arrow dictionary": lambda array: pa.array(_with_gap(array)).dictionary_encode(),
    "Arrow encoded null": lambda array: pa.array(_with_gap(array)).dictionary_encode("encode"),
}


@pytest.mark.parametrize("container", GAPS)
def test_missing_entries(container):
    for metric in METRICS:
        inputs = _inputs(metric)
        for name, array in inputs.items():
            if array.ndim == 1:
                bad = inputs | {name: GAPS[container](array)}
                _refuses(metric, bad, rf"^{name} has .*(missing|masked).* at row 23\b")
    for labels in (np.array(["no", "yes"] * 50), np.array([False, True] * 50)):
        with pytest.raises(ValueError, match=r"^y_pred has .*(missing|masked).* at row 23\b"):
            fm.accuracy_score(labels, GAPS[container](labels))


@each([m for m in METRICS if m.kind in LABEL_KINDS + SCORE_KINDS and not m.of_clusters])
def test_fractions_are_not_labels(metric):
    inputs = _inputs(metric)
    for name in metric.arguments[: 1 + (metric.kind in LABEL_KINDS)]:
        bad = inputs | {name: _planted(inputs[name], 0.5, 55)}
        _refuses(metric, bad, rf"^{name} has the value 0.5 at row 55: .*whole numbers")


@each([metric for metric in METRICS if metric.kind in LABEL_KINDS and not metric.of_clusters])
def test_text_never_meets_numbers(metric):
    y, p = sample(metric.kind, ROWS)
    first, second = metric.arguments[:2]
    _refuses(metric, {first: y, second: p.astype(str)}, f"{first} holds numbers but {second} holds text")
    _refuses(metric, {first: [*y[:9].tolist(), "1", *y[10:].tolist()], second: p}, rf"^{first} .* row 9\b")


@each([metric for metric in METRICS if metric.kind in ("scores", "probabilities")])
def test_a_third_class_with_one_column_of_scores(metric):
    for rows in (ROWS, 2**18 + 10):
        y, p = sample(metric.kind, rows)
        for label in (2, -1, 256, 2**32 + 1):
            with pytest.raises(ValueError, match=rf"^y_true has a third class, {label}, at row {rows - 2}\b"):
                metric(_planted(y, label, rows - 2), p)


@each([metric for metric in METRICS if metric.kind.startswith("indicator") and "dcg" not in metric.function])
def test_indicators_are_zero_or_one(metric):
    inputs = _inputs(metric)
    for name in metric.arguments[: 1 + (metric.kind == "indicators")]:
        for value in (2, -1, 256, 0.5):
            bad = inputs | {name: _planted(inputs[name], value, 8)}
            _refuses(metric, bad, rf"^{name} has the value {value} at row 8\b")


@each(
    [metric for metric in METRICS if metric.function in ("log_loss", "brier_score_loss", "calibration_curve")]
)
def test_probabilities_lie_between_zero_and_one(metric):
    inputs, name = _inputs(metric), metric.arguments[1]
    for value in (-1e-300, 1 + 2**-52):
        _refuses(metric, inputs | {name: _planted(inputs[name], value, 70)}, rf"^{name} .* row 70: .*between")
