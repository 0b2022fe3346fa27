"""Areas under curves."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal, TypeAlias, overload

import numpy as np

from fastmetrics._formulas import ranks as formulas
from fastmetrics._formulas.arithmetic import weighted_mean
from fastmetrics._inputs.arrays import CHUNK, FLOAT64, Column, native, numeric, same_length, vector, weights
from fastmetrics._inputs.domains import FINITE, INDICATOR, WEIGHT, no_weight
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.labels import Flags
from fastmetrics._inputs.matrices import class_scores, dense_indicators, is_matrix, paired_by_name, same_shape
from fastmetrics._inputs.options import one_of, real
from fastmetrics._inputs.precision import epsilon
from fastmetrics._inputs.predictions import largest_sum_error
from fastmetrics._kernels import curves as loops
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._summaries.ranks.problems import Decomposition, blocks, problem_sums
from fastmetrics._summaries.ranks.records import NO_EXTRAS, ExtraSums, rank_sums
from fastmetrics._types import Array, ArrayLike, Label
from fastmetrics.ranking._parameters import documented
from fastmetrics.ranking._scoring import labels_and_scores, ranks, scored

Average: TypeAlias = Literal["micro", "macro", "weighted", "samples"]
MultiClass: TypeAlias = Literal["raise", "ovr", "ovo"]

_AVERAGES = (None, "micro", "macro", "weighted", "samples")
_PRECISION = ExtraSums(precision=True)


def _of_two_classes(
    area: Callable[[Array], Array], extras: ExtraSums, flags: Flags, scores: Array, w: Column | None
) -> float:
    """``area`` of one column of scores."""
    # The formulas run on Python's floats too, and several times as fast as on NumPy's.
    fields = rank_sums(scored(flags, scores, w), extras)[0].tolist()
    if not (fields[loops.POSITIVE] or fields[loops.NEGATIVE]):
        raise no_weight()
    return float(area(fields))


def _of_columns(
    area: Callable[[Array], Array],
    extras: ExtraSums,
    truth: Column,
    scores: Array,
    w: Column | None,
    average: Average | None,
    one_vs_one: bool = False,
) -> Array | float:
    """``area`` for each two-class problem among the columns, and its average.

    ``truth`` holds indicators, or each row's true column.
    """

    def check() -> None:
        if truth.ndim == 2:
            INDICATOR.check(truth, "y_true")
        FINITE.check(scores, "y_score")
        WEIGHT.check(w, "sample_weight")

    if w is not None and not w[:].any():
        raise no_weight()
    if scores.itemsize > 8:
        scores = ranks(scores)
    pairing: Decomposition = "ovo" if one_vs_one else "ovr"
    if average == "micro" or average == "samples":
        pairing = average
    by_row = pairing == "samples"  # Then a row's weight applies to its area, and not within it.
    fields = problem_sums(blocks(truth, scores, pairing), None if by_row else w, check, extras).T
    if one_vs_one:  # A pair with a class that does not occur must not raise a warning.
        both_occur = (fields[loops.POSITIVE, :, 0] > 0) & (fields[loops.NEGATIVE, :, 0] > 0)
        if both_occur.any():
            fields = fields[:, both_occur]
    elif average == "weighted" and not fields[loops.POSITIVE].any():
        return 0.0
    values = area(fields)
    if average is None:
        return values[:, 0]
    if by_row and w is not None:
        WEIGHT.check(w, "sample_weight")
        return float(weighted_mean(values[:, 0], w[:]))
    return formulas.mean_over_problems(values, fields, average == "weighted", one_vs_one).item()


def _indicators_and_scores(
    y_true: ArrayLike, y_score: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Column, Array, Column | None]:
    truth = dense_indicators(y_true, "y_true")
    scores = numeric(paired_by_name(y_true, y_score, "y_score"), "y_score")
    same_shape(truth, scores, "y_score")
    return truth, scores, weights(sample_weight, len(scores))


def _check_multiclass_options(
    multi_class: MultiClass, average: Average | None, partial: bool, weighted: bool
) -> None:
    """Refuse what scikit-learn does not define for more than two classes."""
    if multi_class == "raise":
        raise ValueError("With more than two classes, multi_class must be 'ovr' or 'ovo'.")
    if partial:
        raise ValueError("max_fpr is not available with more than two classes.")
    if multi_class == "ovr":
        one_of(average, "average", ("macro", "weighted", "micro", None))
        return
    if average is None:
        raise NotImplementedError("average=None is not available with multi_class='ovo'.")
    if weighted:
        raise ValueError("sample_weight is not available with multi_class='ovo'.")
    one_of(average, "average", ("macro", "weighted"))


def _require_probabilities(scores: Array) -> None:
    tolerance = max(1.001e-5, epsilon(scores.dtype))  # Half precision cannot come any closer.
    if not largest_sum_error(scores) <= tolerance:
        FINITE.check(scores, "y_score")
        raise ValueError("Multiclass AUC needs probabilities, but the rows of y_score do not sum to 1.")


@overload
def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: Average = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: MultiClass = "raise",
    labels: ArrayLike | None = None,
) -> float: ...
@overload
def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: None,
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: MultiClass = "raise",
    labels: ArrayLike | None = None,
) -> Array | float: ...
@documented
def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: Average | None = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: MultiClass = "raise",
    labels: ArrayLike | None = None,
) -> Array | float:
    """The area under the ROC curve: the chance that a positive outranks a negative, ties counting half.

    Of two classes, the greater is positive. One class alone gives NaN, with an ``UndefinedMetricWarning``.

    Parameters
    ----------
    {any_scores}
    {average}
    {sample_weight}
    max_fpr : float, optional
        Take only the area up to this false positive rate, rescaled so that chance still gives 0.5.
    multi_class : {"raise", "ovr", "ovo"}, default "raise"
        More than two classes need a choice, and scores that sum to 1 in each row: "ovr" ranks each class
        against the rest, and "ovo" ranks each pair of classes.
    {column_labels}

    Returns
    -------
    {area}

    Examples
    --------
    >>> fm.roc_auc_score([0, 0, 1, 1], [0.2, 0.6, 0.5, 0.9])
    0.75
    >>> probabilities = [[0.6, 0.3, 0.1], [0.2, 0.3, 0.5], [0.1, 0.2, 0.7]]
    >>> fm.roc_auc_score(["a", "b", "c"], probabilities, multi_class="ovr", average=None)
    array([1.  , 0.75, 1.  ])
    """
    if average != "macro" or multi_class != "raise":  # The defaults need no check, which saves time.
        one_of(average, "average", _AVERAGES)
        one_of(multi_class, "multi_class", ("raise", "ovr", "ovo"))
    limit = 1.0 if max_fpr is None else real(max_fpr, "max_fpr", math.ulp(0), 1)
    extras = NO_EXTRAS if limit == 1 else ExtraSums(limits=(limit,))

    def area(fields: Array) -> Array:
        values = formulas.roc_auc(fields) if limit == 1 else formulas.partial_auc(fields, limit)
        undefined = math.isnan(values) if isinstance(values, float) else np.isnan(values).any()
        if undefined:
            warn("Only one class is present in y_true, so ROC AUC is undefined.")
        return values

    if is_matrix(y_true):
        indicators, scores, w = _indicators_and_scores(y_true, y_score, sample_weight)
        return _of_columns(area, extras, indicators, scores, w, average)
    truth, scores, w = labels_and_scores(y_true, y_score, sample_weight)
    # Two columns for two classes go this way to be refused, with the advice to pass one.
    if scores.ndim == 1 or (scores.shape[1] == 2 and len(truth.present()) <= 2):
        return _of_two_classes(area, extras, Flags(truth, greater=True), scores, w)
    _check_multiclass_options(multi_class, average, partial=limit != 1, weighted=w is not None)
    _, codes, scores = class_scores(truth, labels, y_score, scores, "y_score")
    _require_probabilities(scores)
    return _of_columns(area, extras, codes, scores, w, average, one_vs_one=multi_class == "ovo")


def _average_precision(fields: Array) -> Array:
    values = formulas.average_precision(fields)
    undefined = math.isnan(values) if isinstance(values, float) else np.isnan(values).any()
    if undefined:
        warn("y_true has no positive rows, so average precision is set to 0.", UserWarning)
        return np.nan_to_num(values)
    return values


@overload
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: Average = "macro",
    pos_label: Label | None = 1,
    sample_weight: ArrayLike | None = None,
) -> float: ...
@overload
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: None,
    pos_label: Label | None = 1,
    sample_weight: ArrayLike | None = None,
) -> Array | float: ...
@documented
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: Average | None = "macro",
    pos_label: Label | None = 1,
    sample_weight: ArrayLike | None = None,
) -> Array | float:
    """The area under the precision-recall curve: the mean, over positives, of the precision at their score.

    Nothing is interpolated. A class with no positive row scores 0, with a warning.

    Parameters
    ----------
    {any_scores}
    {average}
    pos_label : label, default 1
        The positive one of two classes. With more classes, or with indicators, it must stay 1.
    {sample_weight}

    Returns
    -------
    {area}

    Examples
    --------
    >>> fm.average_precision_score([1, 0, 0, 1], [0.9, 0.7, 0.5, 0.3])  # The mean of 1/1 and 2/4.
    0.75
    """
    one_of(average, "average", _AVERAGES)
    if is_matrix(y_true):
        truth, scores, w = _indicators_and_scores(y_true, y_score, sample_weight)
    else:
        labels, scores, w = labels_and_scores(y_true, y_score, sample_weight)
        if scores.ndim == 1 or len(labels.present()) <= 2:
            return _of_two_classes(_average_precision, _PRECISION, Flags(labels, pos_label), scores, w)
        _, truth, scores = class_scores(labels, None, y_score, scores, "y_score")
    if pos_label != 1:
        raise ValueError("pos_label must stay 1 with several classes or labels.")
    return _of_columns(_average_precision, _PRECISION, truth, scores, w, average)


def auc(x: ArrayLike, y: ArrayLike) -> float:
    """The area under a line, by the trapezoidal rule.

    Parameters
    ----------
    x : array-like of shape (points,)
        The points' horizontal positions. They may rise or fall, but not both.
    y : array-like of shape (points,)
        Their heights.

    Returns
    -------
    float
        The area, which is the same for either direction of ``x``.

    Examples
    --------
    >>> fm.auc([0, 0.5, 1], [0, 1, 1])
    0.75
    """
    xs = native(vector(numeric(x, "x"), "x"), (FLOAT64,), FLOAT64)
    ys = native(vector(numeric(y, "y"), "y"), (FLOAT64,), FLOAT64)
    same_length(len(xs), len(ys), "y", first="x")
    if len(xs) < 2:
        raise ValueError("An area needs at least 2 points, but x has 1.")
    # Each chunk of trapezoids ends on the first point of the next.
    parts = run_chunks(lambda a, b: loops.trapezoids(xs[a : b + 1], ys[a : b + 1]), len(xs) - 1, CHUNK)
    doubled_areas, rises, falls = zip(*parts)
    if any(rises) and any(falls):
        raise ValueError("x is neither increasing nor decreasing.")
    area = sum(doubled_areas) / 2
    return -area if any(falls) else area
