"""F-scores, for each class or averaged."""

from __future__ import annotations

import math
from collections.abc import Collection
from functools import partial
from numbers import Real
from typing import overload

from fastmetrics._formulas import counts as formulas
from fastmetrics._formulas.counts import Rate
from fastmetrics._types import Array, ArrayLike, Label
from fastmetrics.classification._averaging import Average, Rates, ZeroDivision
from fastmetrics.classification._parameters import documented


def _fbeta(beta: float) -> Rate:
    if not (isinstance(beta, Real) and 0 <= float(beta) <= math.inf):
        raise ValueError(f"beta must be a number from 0 to infinity, got {beta!r}.")
    return partial(formulas.fbeta, beta=float(beta))


@overload
def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float: ...
@overload
def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Array: ...
@documented
def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Array | float:
    """2 TP / (2 TP + FP + FN): the harmonic mean of precision and recall.

    Parameters
    ----------
    {labels_or_indicators}
    {chosen_labels}
    {binary_pos_label}
    {average}
    {sample_weight}
    {zero_division}

    Returns
    -------
    {rate}

    Examples
    --------
    >>> fm.f1_score(["a", "a", "b", "b"], ["a", "b", "b", "b"], pos_label="b")
    0.8
    >>> fm.f1_score([[1, 0], [1, 1]], [[1, 0], [1, 0]], average=None)
    array([1., 0.])
    """
    rates = Rates(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return rates.of(formulas.fbeta, "f-score")


@overload
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float: ...
@overload
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Array: ...
@documented
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Array | float:
    """The harmonic mean of precision and recall in which recall weighs beta² times as much.

    Parameters
    ----------
    {labels_or_indicators}
    {beta}
    {chosen_labels}
    {binary_pos_label}
    {average}
    {sample_weight}
    {zero_division}

    Returns
    -------
    {rate}

    Examples
    --------
    >>> round(fm.fbeta_score([1, 1, 1, 1, 0], [1, 1, 0, 0, 0], beta=2), 3)  # Precision is 1, and recall 0.5.
    0.556
    """
    rates = Rates(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return rates.of(_fbeta(beta), "f-score")


@overload
def precision_recall_fscore_support(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float = 1.0,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[Array, Array, Array, Array]: ...
@overload
def precision_recall_fscore_support(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float = 1.0,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: Average,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[float, float, float, None]: ...
@documented
def precision_recall_fscore_support(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float = 1.0,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: Average | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[Array | float, Array | float, Array | float, Array | None]:
    """Precision, recall, F-beta and each class's weight in the truth, from one count of the rows.

    Parameters
    ----------
    {labels_or_indicators}
    {beta}
    {chosen_labels}
    {binary_pos_label}
    {average}
    warn_for : collection of {"precision", "recall", "f-score"}, default all three
        The scores that warn where they are undefined.
    {sample_weight}
    {zero_division}

    Returns
    -------
    precision, recall, fscore : ndarray or float
        A score for each class, or their average if ``average`` names one.
    support : ndarray or None
        Each class's weight in the truth; None with an average.

    Examples
    --------
    >>> precision, recall, fscore, support = fm.precision_recall_fscore_support([0, 0, 1, 1], [0, 1, 1, 1])
    >>> recall, support
    (array([0.5, 1. ]), array([2, 2]))
    """
    rates = Rates(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return (
        rates.of(formulas.precision, "precision", "precision" in warn_for),
        rates.of(formulas.recall, "recall", "recall" in warn_for),
        rates.of(_fbeta(beta), "f-score", "f-score" in warn_for),
        rates.support(sample_weight) if average is None else None,
    )
