"""Which calls are left to scikit-learn, because a program could tell the two results apart beyond rounding.

The rules follow the differences in docs/migration.md. Input that we refuse or warn about needs none.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from fastmetrics import clustering, regression
from fastmetrics._types import Array

_FIRST_ROWS = 1000
"""Where a rule looks for one row that rules out a special case, it gives up after this many."""


class PassOn(Exception):
    """The call is left to scikit-learn. The message says why, for the report."""


class Call(NamedTuple):
    """A call with its data as NumPy arrays. ``options`` has the other arguments that were given, weights too."""

    function: str
    truth: Array
    prediction: Array
    weights: Array | None
    options: dict[str, object]


def read(function: str, truth: object, prediction: object, options: dict[str, object]) -> Call:
    """The call as we are to make it. Raises ``PassOn`` if a rule says so."""
    weights = None
    if options.get("sample_weight") is not None:
        if function == "label_ranking_average_precision_score" and _has_own_index(options["sample_weight"]):
            raise PassOn("weights that are looked up by their index")
        weights = options["sample_weight"] = _as_weights(options["sample_weight"])
    call = Call(function, _as_array(truth), _as_array(prediction), weights, options)
    for rule in _RULES:
        if function in rule.functions and rule.applies(call):
            raise PassOn(rule.reason)
    return call


def as_in_sklearn(call: Call, result: object) -> object:
    """Our result in the type that scikit-learn gives. Raises ``PassOn`` if it is not finite."""
    if _is_undefined(result):  # scikit-learn gets there by dividing by zero, of which NumPy warns.
        raise PassOn("the result is not finite")
    is_multiclass = _has_columns(call.prediction) and not _has_columns(call.truth)
    if is_multiclass and call.options.get("multi_class") == "ovo" and isinstance(result, float):
        return np.float64(result)
    return result


def _is_undefined(result: object) -> bool:
    if isinstance(result, tuple):  # A curve, whose first threshold may rightly be infinite.
        return any(isinstance(part, np.ndarray) and np.isnan(part).any() for part in result)
    if isinstance(result, np.ndarray):
        return not np.isfinite(result).all()
    return isinstance(result, float) and not math.isfinite(result)


def _as_array(data: object) -> Array:
    """The data as scikit-learn reads it: by position, whatever a frame's columns are called."""
    if not _is_plain_container(data):
        raise PassOn(f"input of type {type(data).__name__}")
    array = np.asarray(data)
    is_number = array.dtype.kind in "biu" or array.dtype in (np.float32, np.float64)
    is_text = array.dtype.kind == "U" or (array.dtype.kind == "O" and isinstance(array.flat[0], str))
    if not (is_number or is_text):
        raise PassOn(f"input of dtype {array.dtype.name}")
    return array


def _is_plain_container(data: object) -> bool:
    """Whether scikit-learn sees in it just what ``np.asarray`` does."""
    if type(data) in (np.ndarray, np.memmap, list, tuple):
        return True
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(data, pandas.Series | pandas.DataFrame):
        for dtype in set(data.dtypes) if data.ndim == 2 else [data.dtype]:
            # scikit-learn turns nullable numbers and boolean categories into floats.
            is_category = isinstance(dtype, pandas.CategoricalDtype) and not pandas.api.types.is_bool_dtype(
                dtype
            )
            if not (is_category or isinstance(dtype, np.dtype | pandas.StringDtype)):
                raise PassOn(f"input of dtype {dtype.name}")
        return True
    return polars is not None and isinstance(data, polars.Series | polars.DataFrame)


def _has_own_index(data: object) -> bool:
    """Whether it is a pandas column in which ``data[i]`` may be another row than the i-th."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(data, pandas.Series):
        return False
    return not data.index.equals(pandas.RangeIndex(len(data)))


def _as_weights(data: object) -> Array:
    weights = _as_array(data)
    if weights.ndim != 1 or weights.dtype.kind not in "iuf":
        raise PassOn("weights that are no vector of numbers")
    if _integers_may_reach(weights, 2**53):
        raise PassOn("integer weights whose total may be rounded or wrap around")
    return weights


def _integers_may_reach(weights: Array | None, total: int) -> bool:
    return weights is not None and weights.dtype.kind in "iu" and int(weights.max()) * len(weights) >= total


class _Rule(NamedTuple):
    reason: str
    functions: Collection[str]
    applies: Callable[[Call], object]


def _has_columns(data: Array) -> bool:
    return data.ndim == 2 and data.shape[1] > 1


def _may_have_no_hit(call: Call) -> bool:
    return not np.any(call.truth[:_FIRST_ROWS].ravel() == call.prediction[:_FIRST_ROWS].ravel())


def _has_constant_truth(call: Call) -> bool:
    """Whether an output has one value in all the rows that count."""
    for rows in (slice(_FIRST_ROWS), slice(None)):  # The first rows nearly always settle it.
        truth = call.truth[rows] if call.weights is None else call.truth[rows][call.weights[rows] > 0]
        if len(truth) and (truth != truth[0]).any(axis=0).all():
            return False
    return True


def _subtracts_inexactly(call: Call) -> bool:
    """Whether subtracting the two as integers may differ from subtracting them as floats."""
    dtype = np.result_type(call.truth, call.prediction)
    if dtype.kind == "f":
        return False
    if dtype != np.int64:
        return True
    return any(data.min() < -(2**52) or data.max() > 2**52 for data in (call.truth, call.prediction))


def _adds_in_narrow_integers(call: Call) -> bool:
    """Whether a total of weights may outgrow their own dtype, in which scikit-learn takes it."""
    weights = call.weights
    if weights is None or weights.dtype.kind == "f" or call.options.get("normalize", True):
        return False
    return _integers_may_reach(weights, np.iinfo(weights.dtype).max + 1)


def _negates_inexactly(call: Call) -> bool:
    scores = call.prediction
    if scores.dtype == np.int64:
        return bool(scores.min() == np.iinfo(np.int64).min)
    return scores.dtype.kind != "f"


def _ignores_ties(call: Call) -> bool:
    if not call.options.get("ignore_ties"):
        return False
    ordered = np.sort(call.prediction)
    return bool((ordered[..., 1:] == ordered[..., :-1]).any())


def _returns_float32(call: Call) -> bool:
    multioutput = call.options.get("multioutput")
    dtypes = [data.dtype for data in (call.truth, call.prediction, call.weights) if data is not None]
    return isinstance(multioutput, str) and multioutput == "raw_values" and np.float32 in dtypes


_PER_CLASS_COUNTS = (
    "classification_report",
    "multilabel_confusion_matrix",
    "precision_recall_fscore_support",
)
_AVERAGES = ("f1_score", "fbeta_score", "jaccard_score", "precision_score", "recall_score")

_RULES = (
    # scikit-learn gives another type.
    _Rule("a float32 result", regression.__all__, _returns_float32),
    _Rule("no right prediction in the first rows", _PER_CLASS_COUNTS, _may_have_no_hit),
    _Rule(
        "a weighted total",
        ("zero_one_loss",),
        lambda call: call.weights is not None and not call.options.get("normalize", True),
    ),
    # It gives another type, or warns about rows of weight 0.
    _Rule(
        "weighted label indicators",
        (*_PER_CLASS_COUNTS, *_AVERAGES, "hamming_loss"),
        lambda call: call.weights is not None and _has_columns(call.truth),
    ),
    # It gives another number.
    _Rule(
        "a constant truth",
        ("d2_tweedie_score", "explained_variance_score", "hinge_loss", "r2_score"),
        _has_constant_truth,
    ),
    _Rule(
        "scores that may wrap around when negated",
        ("dcg_score", "label_ranking_average_precision_score", "ndcg_score"),
        _negates_inexactly,
    ),
    _Rule("integer weights whose total may wrap around", ("accuracy_score",), _adds_in_narrow_integers),
    _Rule(
        "integer weights whose products may wrap around",
        ("class_likelihood_ratios",),
        lambda call: _integers_may_reach(call.weights, 2**32),
    ),
    _Rule("ties that are to be ignored", ("dcg_score", "ndcg_score"), _ignores_ties),
    _Rule(
        "a given contingency table",
        ("mutual_info_score",),
        lambda call: call.options.get("contingency") is not None,
    ),
    _Rule("integers that may wrap around", ("max_error", "median_absolute_error"), _subtracts_inexactly),
    _Rule(
        "fractional weights, whose rounding can pick another row",
        ("median_absolute_error",),
        lambda call: call.weights is not None and (call.weights % 1).any(),
    ),
    _Rule(
        "coordinates that are not float64",
        ("auc",),
        lambda call: call.truth.dtype != np.float64 or call.prediction.dtype != np.float64,
    ),
    # It refuses the input, and a program may count on that.
    _Rule(
        "labels beside a one-hot truth",
        ("brier_score_loss", "d2_brier_score", "d2_log_loss_score", "log_loss"),
        lambda call: call.options.get("labels") is not None and _has_columns(call.truth),
    ),
    _Rule(
        "decision values that are no floats", ("hinge_loss",), lambda call: call.prediction.dtype.kind != "f"
    ),
    _Rule(
        "a beta of 0",
        ("homogeneity_completeness_v_measure", "v_measure_score"),
        lambda call: call.options.get("beta") == 0,
    ),
    _Rule(
        "ids that are no vector",
        clustering.__all__,
        lambda call: call.truth.ndim != 1 or call.prediction.ndim != 1,
    ),
    _Rule("two columns of scores", ("top_k_accuracy_score",), lambda call: call.prediction.shape[1:] == (2,)),
)
