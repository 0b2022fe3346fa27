"""scikit-learn as the oracle: the same signatures, and the same outcome for random calls.

The exceptions below are the deliberate differences, which test_differences.py pins down one by one.
"""

import inspect
import math
import re
import warnings

import numpy as np
import pytest

import fastmetrics as fm
from tests.differential import ORACLES, Call
from tests.metrics import THOROUGH

pytestmark = pytest.mark.usefixtures("sums_read_float64")

CALLS = 200 if THOROUGH else 80
PER_CLASS_COUNTS = ("classification_report", "multilabel_confusion_matrix", "precision_recall_fscore_support")
ONLY_WE_REFUSE = re.compile(
    "is not a valid label|labels must be sorted|pass the positive class's column|sample_weight is zero"
    "|it is not in labels"
)
ONLY_THEY_REFUSE = re.compile(
    "not fitted with multilabel input|unhashable type|binary while y_score is 2d"
    "|'NoneType' and 'NoneType'|Got (None|nan) instead|float division by zero|numpy boolean subtract"
)


def _parameters(function, leave_out):
    parameters = inspect.signature(function).parameters.values()
    return [(p.name, p.kind, repr(p.default)) for p in parameters if p.name not in leave_out]


def test_every_shared_name_has_an_oracle():
    assert len(ORACLES) == 63


@pytest.mark.parametrize("name", ORACLES)
def test_signatures(name):
    ours, theirs = _parameters(getattr(fm, name), ["offset"]), _parameters(ORACLES[name], [])
    # Its y_proba has a default only for the sake of the deprecated y_pred.
    if name in ("log_loss", "d2_log_loss_score"):
        ours, theirs = [ours[0], ours[1][:2], *ours[2:]], [theirs[0], theirs[1][:2], *theirs[2:-1]]
    assert ours == theirs


def _outcome(function, call, options):
    """The result or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return function(call.y, call.p, **options), [warning.category for warning in caught]
        except Exception as error:
            return error, []


def _assert_alike(ours, theirs, whole_floats):
    if isinstance(theirs, float | int):
        assert type(ours) is float
        theirs = float(theirs)
    else:
        assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        _assert_alike(tuple(ours.values()), tuple(theirs.values()), whole_floats)
    elif isinstance(theirs, tuple):
        for pair in zip(ours, theirs, strict=True):
            _assert_alike(*pair, whole_floats)
    elif isinstance(theirs, str):
        _assert_same_report(ours, theirs, whole_floats)
    elif theirs is not None:
        assert np.shape(ours) == np.shape(theirs)
        assert whole_floats or np.asarray(ours).dtype == np.asarray(theirs).dtype
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)


def _assert_same_report(ours, theirs, whole_floats):
    """The same text, except where a value lies on the edge between two last digits."""
    if whole_floats:
        theirs = re.sub(r"( +\d+)\.0$", r"  \1", theirs, flags=re.MULTILINE)
    assert re.sub(r"\d", "0", ours) == re.sub(r"\d", "0", theirs)
    for a, b in zip(ours.split(), theirs.split()):
        assert a == b or abs(int(a.replace(".", "")) - int(b.replace(".", ""))) == 1


def _warnings_differ(call):
    skips_rows = call.name == "classification_report" or call.options.get("average") == "samples"
    return call.options.get("beta") in (0, math.inf) or (
        skips_rows and not np.all(call.options.get("sample_weight", 1))
    )


def _check(call):
    """Whether both gave a result."""
    options = dict(call.options)
    if np.asarray(options.get("sample_weight")).dtype == bool and options.get("normalize") is False:
        options["sample_weight"] = options["sample_weight"].astype(int)
    ours, our_warnings = _outcome(getattr(fm, call.name), call, call.options)
    theirs, their_warnings = _outcome(ORACLES[call.name], call, options)
    if isinstance(ours, Exception):
        assert isinstance(ours, NotImplementedError | ValueError), repr(ours)
        assert isinstance(theirs, Exception) or ONLY_WE_REFUSE.search(str(ours)), repr(ours)
        return False
    if isinstance(theirs, Exception):
        assert ONLY_THEY_REFUSE.search(str(theirs)) or (call.name == "r2_score" and call.rows == 1), repr(
            theirs
        )
        return False
    if call.name == "explained_variance_score" and call.rows == 1:
        return False  # Its weighted mean of one value rounds, so it misses that the truth is constant.
    if call.name == "hinge_loss" and call.p.size == call.rows and len(set(call.y)) == 1:
        return False  # It takes a lone class for the negative one.
    counts = call.name in PER_CLASS_COUNTS and "sample_weight" not in options and call.y.ndim == 1
    _assert_alike(ours, theirs, whole_floats=counts and not np.any(call.y == call.p))
    if not _warnings_differ(call):
        expected = {kind.__name__ for kind in their_warnings if issubclass(kind, UserWarning)}
        got = {kind.__name__ for kind in our_warnings}
        assert bool(got) == bool(expected) and got <= expected
    return True


@pytest.mark.parametrize("name", ORACLES)
def test_random_calls(name):
    compared = []
    for seed in range(CALLS):
        call = Call(name, seed)
        try:
            compared += [call] * _check(call)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {call}\n{error}") from error
    assert len(compared) > CALLS / 8
    options = set(list(inspect.signature(getattr(fm, name)).parameters)[2:]) - {"offset"}
    assert {option for call in compared for option in call.options} == options
