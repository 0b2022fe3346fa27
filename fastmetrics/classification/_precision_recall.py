"""Precision, recall and the Jaccard index, for each class or averaged."""

from __future__ import annotations

from typing import overload

from fastmetrics._formulas import counts as formulas
from fastmetrics._types import Array, ArrayLike, Label
from fastmetrics.classification._averaging import Average, Rates, ZeroDivision
from fastmetrics.classification._parameters import documented


@overload
def precision_score(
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
def precision_score(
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
def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Array | float:
    """TP / (TP + FP): the share of predicted positives that are right.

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
    >>> fm.precision_score([1, 0, 0, 0], [1, 1, 0, 0])
    0.5
    >>> fm.precision_score(["a", "b", "b"], ["a", "a", "b"], average=None)
    array([0.5, 1. ])
    """
    rates = Rates(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return rates.of(formulas.precision, "precision")


@overload
def recall_score(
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
def recall_score(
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
def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Array | float:
    """TP / (TP + FN): the share of actual positives that are found.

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
    >>> fm.recall_score([1, 1, 1, 1, 0], [1, 1, 0, 0, 0])
    0.5
    >>> fm.recall_score(["a", "a", "b", "b"], ["a", "b", "b", "b"], average="macro")
    0.75
    """
    rates = Rates(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return rates.of(formulas.recall, "recall")


@overload
def jaccard_score(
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
def jaccard_score(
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
def jaccard_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Array | float:
    """TP / (TP + FP + FN): the overlap of the true and the predicted positives over their union.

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
    >>> fm.jaccard_score([1, 1, 1, 0, 0], [0, 1, 1, 1, 0])
    0.5
    """
    rates = Rates(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return rates.of(formulas.jaccard, "jaccard")
