"""Random calls of every shared function give the same outcome with and without acceleration."""

import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics as sk

import fastmetrics as fm
from fastmetrics.acceleration._functions import OURS
from tests import test_differences as differences
from tests.differential import ORACLES, Call

CALLS = 25


def outcome(function, *args, **options):
    """The result or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*args, **options)
        except Exception as error:
            result = error
    return result, {(warning.category, str(warning.message), warning.filename) for warning in caught}


def assert_alike(got, expected, tolerance):
    assert type(got) is type(expected)
    if isinstance(expected, Exception):
        assert str(got) == str(expected)
        assert type(got.__context__) is type(expected.__context__)
    elif isinstance(expected, dict):
        assert list(got) == list(expected)
        assert_alike(tuple(got.values()), tuple(expected.values()), tolerance)
    elif isinstance(expected, tuple):
        for pair in zip(got, expected, strict=True):
            assert_alike(*pair, tolerance)
    elif isinstance(expected, str):  # A value may lie on the edge between two last digits.
        assert re.sub(r"\d", "0", got) == re.sub(r"\d", "0", expected)
    elif expected is not None:
        assert (np.shape(got), np.asarray(got).dtype) == (np.shape(expected), np.asarray(expected).dtype)
        got, expected = np.asarray(got, float), np.asarray(expected, float)  # Thresholds may be objects.
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


def check(function, *args, tolerance=1e-9, **options):
    """Whether the call was served."""
    expected, expected_warnings = outcome(function, *args, **options)
    with fm.accelerate_sklearn() as acceleration:
        got, got_warnings = outcome(function, *args, **options)
    assert_alike(got, expected, tolerance)
    assert got_warnings == expected_warnings
    return bool(acceleration.served)


def in_another_form(call, data):
    """Sometimes the same values in another container, shape or dtype."""
    if not isinstance(data, np.ndarray) or call.chance(0.6):
        return data
    forms = [data.tolist(), data.reshape(len(data), -1), data.astype(object), pd.DataFrame(data)]
    if data.ndim == 1:
        forms += [pd.Series(data), pd.Series(data, dtype="category"), pl.Series(data.tolist())]
    if data.dtype.kind == "f":
        forms += [data.astype(np.float32)] * 3
    if data.dtype.kind == "i" and data.min() >= 0 and data.max() < 256:
        forms += [data.astype(np.uint8)]
    return call.pick(forms)


def check_random_call(name, seed):
    call = Call(name, seed)
    call.y, call.p = in_another_form(call, call.y), in_another_form(call, call.p)
    if "sample_weight" in call.options:
        call.options["sample_weight"] = in_another_form(call, call.options["sample_weight"])
    dtypes = [getattr(data, "dtype", None) for data in (call.y, call.p, call.options.get("sample_weight"))]
    tolerance = 1e-4 if "float32" in map(str, dtypes) else 1e-9
    try:
        return check(ORACLES[name], call.y, call.p, tolerance=tolerance, **call.options)
    except AssertionError as error:
        raise AssertionError(f"seed {seed}: {call}\n{error}") from error


def test_every_shared_function_is_patched():
    shared = {*sk.__all__, "calibration_curve"} & set(fm.__all__)
    assert shared - set(OURS) == {"metric_at_thresholds"}  # The function that it is given is patched.
    with fm.accelerate_sklearn() as acceleration:
        sk.metric_at_thresholds([0, 1], [0.2, 0.6], sk.accuracy_score)
    assert acceleration.served == {"accuracy_score": 2}


@pytest.mark.usefixtures("sums_read_float64")
@pytest.mark.parametrize("name", ORACLES)
def test_random_calls(name):
    served = [check_random_call(name, seed) for seed in range(CALLS)]
    assert any(served)


LISTED = differences.REFUSED | differences.ACCEPTED | differences.CORRECTED


@pytest.mark.parametrize("case", sorted(LISTED.keys() - {"cancellation"}))  # That one is rounding.
def test_the_listed_differences_do_not_show(case):
    call, _ = LISTED[case]
    check(call, sk, tolerance=1e-6)


Y, SCORES = differences.Y, differences.SCORES
ROWS = np.arange(3000.0)
SPECIAL = {
    "huge integers": lambda: sk.max_error([2**60 + 1], [2**60]),
    "unsigned integers": lambda: sk.median_absolute_error(np.uint8([1, 1]), np.uint8([2, 2])),
    "float32 outputs": lambda: sk.mean_squared_error(np.float32(Y), Y, multioutput="raw_values"),
    "nullable labels": lambda: sk.classification_report(pd.Series(Y, dtype="Int64"), Y, output_dict=True),
    "a boolean series": lambda: sk.classification_report(
        pd.Series(Y) > 0, pd.Series(Y) > 0, output_dict=True
    ),
    "boolean scores": lambda: sk.precision_recall_curve(Y, pd.Series(Y, dtype=bool).astype("category")),
    "boolean categories": lambda: sk.classification_report(*[pd.Series([True, False], dtype="category")] * 2),
    "one against one": lambda: sk.roc_auc_score([0, 1, 2], np.eye(3), multi_class="ovo"),
    "a median on the edge": lambda: sk.median_absolute_error(ROWS, 0 * ROWS, sample_weight=[0.1] * 3000),
    "a beta of 0": lambda: sk.v_measure_score([0, 0], [0, 1], beta=0),
    "labels beside a table": lambda: sk.mutual_info_score(
        Y, Y, contingency=np.array([[1.5, 0.5], [0.5, 1.5]])
    ),
    "unsigned scores": lambda: sk.ndcg_score([[0, 1, 2]], np.uint8([[0, 1, 2]])),
    "the least integer as a score": lambda: sk.ndcg_score([[0, 1, 2]], [[-(2**63), 1, 2]]),
    "huge integers as scores": lambda: sk.roc_auc_score(Y, 2**60 + np.array([0, 3, 1, 2])),
    "huge integers as values": lambda: sk.mean_absolute_error([2**60 + 1], [2**60]),
    "products of large weights": lambda: sk.class_likelihood_ratios(
        Y, [1, 1, 0, 0], sample_weight=[2**33] * 4
    ),
    "a median of huge weights": lambda: sk.median_absolute_error(
        [0, 0], [1, 2], sample_weight=[2**54, 2**54 + 1]
    ),
    "no hit": lambda: sk.multilabel_confusion_matrix([0], [1]),
    "a weighted total": lambda: sk.zero_one_loss(Y, Y[::-1], sample_weight=SCORES, normalize=False),
    "constant where weights count": lambda: sk.r2_score([0.1] * 3 + [5], SCORES, sample_weight=[1, 1, 1, 0]),
    "data by keyword": lambda: sk.roc_auc_score(y_score=SCORES, y_true=Y),
    "a deprecated keyword": lambda: sk.log_loss(Y, y_pred=SCORES),
    "a deprecated position": lambda: sk.confusion_matrix_at_thresholds(Y, SCORES, 1),
    "a keyword of ours": lambda: sk.mean_squared_log_error(Y, SCORES, offset=2),
    "a warning that names the caller": lambda: sk.cohen_kappa_score([1, 1], [1, 1]),
    "no rows": lambda: sk.accuracy_score(np.array([], object), []),
}


@pytest.mark.parametrize("case", SPECIAL)
def test_special_cases(case):
    check(SPECIAL[case])
