"""Areas under curves."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeAlias, overload

import numpy as np

from fastmetrics._formulas import ranks as formulas
from fastmetrics._formulas.arithmetic import weighted_mean
from fastmetrics._inputs.arrays import (
    CHUNK,
    FLOAT64,
    ArrayLike,
    Column,
    native,
    numeric,
    same_length,
    vector,
    weights,
)
from fastmetrics._inputs.domains import FINITE, INDICATOR, WEIGHT, no_weight
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.labels import Flags
from fastmetrics._inputs.matrices import class_scores, dense_indicators, is_matrix, paired_by_name, same_shape
from fastmetrics._inputs.options import one_of, real
from fastmetrics._kernels import curves as loops
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._summaries.classes import largest_sum_error
from fastmetrics._summaries.contests import Pairing, blocks, contest_sums
from fastmetrics._summaries.ranked import PAIRS, Wanted, rank_sums
from fastmetrics.ranking._scoring import labels_and_scores, ranks, scored

Average: TypeAlias = Literal["micro", "macro", "weighted", "samples"]
_AVERAGES = (None, "micro", "macro", "weighted", "samples")
_PRECISION = Wanted(precision=True)


class Area(Protocol):
    """A metric that can return an array for ``average=None``, and otherwise returns a float."""

    __name__: str

    @overload
    def __call__(
        self, y_true: ArrayLike, y_score: ArrayLike, *, average: None, **options: Any
    ) -> Array | float: ...
    @overload
    def __call__(
        self, y_true: ArrayLike, y_score: ArrayLike, *, average: Average = ..., **options: Any
    ) -> float: ...


def _area(function: Callable[..., Any]) -> Area:
    """Tells type checkers how the result follows from ``average``."""
    return function


def _binary(flags: Flags, scores: Array, w: Column | None, wanted: Wanted) -> list[float]:
    fields = rank_sums(scored(flags, scores, w), wanted)[0].tolist()
    if not (fields[loops.POSITIVE] or fields[loops.NEGATIVE]):
        raise no_weight()
    return fields


def _over_columns(
    score: Callable[[Any], Any],
    wanted: Wanted,
    truth: Column,
    scores: Array,
    w: Column | None,
    average: Any,
    one_vs_one: bool = False,
) -> Any:
    """``score`` for each contest among the columns, and its average."""

    def check() -> None:
        INDICATOR.check(truth if truth.ndim == 2 else None, "y_true")
        FINITE.check(scores, "y_score")
        WEIGHT.check(w, "sample_weight")

    if w is not None and not w[:].any():
        raise no_weight()
    pairing: Pairing = "ovo" if one_vs_one else average if average in ("micro", "samples") else "ovr"
    scores = scores if scores.itemsize <= 8 else ranks(scores)
    by_row = pairing == "samples"
    fields = contest_sums(blocks(truth, scores, pairing), None if by_row else w, check, wanted).T
    if one_vs_one:
        played = (fields[loops.POSITIVE, :, 0] > 0) & (fields[loops.NEGATIVE, :, 0] > 0)
        fields = fields[:, played] if played.any() else fields
    if average == "weighted" and not fields[loops.POSITIVE].any() and not one_vs_one:
        return 0.0
    values = score(fields)
    if average is None:
        return values[:, 0]
    if by_row and w is not None:
        WEIGHT.check(w, "sample_weight")
        return float(weighted_mean(values[:, 0], w[:]))
    return formulas.mean_over_contests(values, fields, average == "weighted", one_vs_one).item()


def _indicators(
    y_true: ArrayLike, y_score: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Column, Array, Column | None]:
    truth = dense_indicators(y_true, "y_true")
    scores = numeric(paired_by_name(y_true, y_score, "y_score"), "y_score")
    same_shape(truth, scores, "y_score")
    return truth, scores, weights(sample_weight, len(scores))


def _require_probabilities(scores: Array) -> None:
    tolerance = 2.0**-10 if scores.itemsize == 2 else 1.001e-5  # float16 cannot come any closer.
    if not largest_sum_error(scores) <= tolerance:
        FINITE.check(scores, "y_score")
        raise ValueError("Multiclass AUC needs probabilities, but the rows of y_score do not sum to 1.")


@_area
def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: Average | None = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: Literal["raise", "ovr", "ovo"] = "raise",
    labels: ArrayLike | None = None,
) -> Any:
    """The area under the ROC curve: the chance that a positive outranks a negative, ties counting half.

    Of two classes, the greater is positive. More classes need a column of probabilities each, and
    ``multi_class``. With ``max_fpr``, it is the standardised area up to that false positive rate.
    """
    if average != "macro" or multi_class != "raise":
        one_of(average, "average", _AVERAGES)
        one_of(multi_class, "multi_class", ("raise", "ovr", "ovo"))
    limit = 1.0 if max_fpr is None else real(max_fpr, "max_fpr", math.ulp(0), 1)
    wanted = PAIRS if limit == 1 else Wanted(limits=(limit,))

    def score(fields: Any) -> Any:
        values = formulas.roc_auc(fields) if limit == 1 else formulas.partial_auc(fields, limit)
        if values != values if isinstance(values, float) else np.isnan(values).any():
            warn("Only one class is present in y_true, so ROC AUC is undefined.")
        return values

    if is_matrix(y_true):
        return _over_columns(score, wanted, *_indicators(y_true, y_score, sample_weight), average)
    truth, scores, w = labels_and_scores(y_true, y_score, sample_weight)
    if scores.ndim == 1 or (scores.shape[1] == 2 and len(truth.present()) <= 2):
        return float(score(_binary(Flags(truth, greater=True), scores, w, wanted)))
    if multi_class == "raise":
        raise ValueError("With more than two classes, multi_class must be 'ovr' or 'ovo'.")
    if limit != 1:
        raise ValueError("max_fpr is not available with more than two classes.")
    if multi_class == "ovo" and average is None:
        raise NotImplementedError("average=None is not available with multi_class='ovo'.")
    if multi_class == "ovo" and w is not None:
        raise ValueError("sample_weight is not available with multi_class='ovo'.")
    one_of(average, "average", ("macro", "weighted", "micro", None)[: 2 if multi_class == "ovo" else 4])
    _, codes, scores = class_scores(truth, labels, y_score, scores, "y_score")
    _require_probabilities(scores)
    return _over_columns(score, wanted, codes, scores, w, average, multi_class == "ovo")


def _average_precision(fields: Any) -> Any:
    values = formulas.average_precision(fields)
    if values != values if isinstance(values, float) else np.isnan(values).any():
        warn("y_true has no positive rows, so average precision is set to 0.", UserWarning)
        return np.nan_to_num(values)
    return values


@_area
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: Average | None = "macro",
    pos_label: Any = 1,
    sample_weight: ArrayLike | None = None,
) -> Any:
    """The sum over thresholds of precision times the rise in recall, with no interpolation."""
    one_of(average, "average", _AVERAGES)
    if is_matrix(y_true):
        columns, scores, w = _indicators(y_true, y_score, sample_weight)
    else:
        truth, scores, w = labels_and_scores(y_true, y_score, sample_weight)
        if scores.ndim == 1 or len(truth.present()) <= 2:
            return float(_average_precision(_binary(Flags(truth, pos_label), scores, w, _PRECISION)))
        _, columns, scores = class_scores(truth, None, y_score, scores, "y_score")
    if pos_label != 1:
        raise ValueError("pos_label must stay 1 with several classes or labels.")
    return _over_columns(_average_precision, _PRECISION, columns, scores, w, average)


def auc(x: ArrayLike, y: ArrayLike) -> float:
    """The area under a line by the trapezoidal rule. ``x`` must not both rise and fall."""
    xs, ys = (
        native(vector(numeric(value, name), name), (FLOAT64,), FLOAT64)
        for value, name in ((x, "x"), (y, "y"))
    )
    same_length(len(xs), len(ys), "y", first="x")
    if len(xs) < 2:
        raise ValueError("An area needs at least 2 points, but x has 1.")
    parts = run_chunks(lambda a, b: loops.trapezoids(xs[a : b + 1], ys[a : b + 1]), len(xs) - 1, CHUNK)
    areas, rises, falls = zip(*parts)
    if any(rises) and any(falls):
        raise ValueError("x is neither increasing nor decreasing.")
    return sum(areas) / (-2 if any(falls) else 2)
