"""Scores that sum up a whole confusion matrix."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from fastmetrics._formulas import counts as formulas
from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.counts import Fraction, margins
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.labels import show
from fastmetrics._inputs.options import one_of, real
from fastmetrics._types import ArrayLike
from fastmetrics.classification._counting import count_any, count_labels
from fastmetrics.classification._matrices import matrix_counts
from fastmetrics.classification._parameters import documented

_ONE_LABEL = "Only one label occurs in y_true and y_pred, so the score says nothing about the predictions."


def _share(fraction: Fraction, normalize: bool = True) -> float:
    part, whole = fraction
    return part.item() / whole.item() if normalize else float(part.item())


@documented
def accuracy_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = True, sample_weight: ArrayLike | None = None
) -> float:
    """The share of rows predicted rightly. A multilabel row must be right in every label.

    Parameters
    ----------
    {labels_or_indicators}
    {normalize}
    {sample_weight}

    Returns
    -------
    float
        The share, or the weight, of the right rows.

    Examples
    --------
    >>> fm.accuracy_score(["a", "a", "b", "b"], ["a", "b", "b", "b"])
    0.75
    """
    return _share(formulas.accuracy(count_any(y_true, y_pred, sample_weight)), normalize)


@documented
def zero_one_loss(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = True, sample_weight: ArrayLike | None = None
) -> float:
    """The share of rows predicted wrongly. One wrong label makes a multilabel row wrong.

    Parameters
    ----------
    {labels_or_indicators}
    {normalize}
    {sample_weight}

    Returns
    -------
    float
        The share, or the weight, of the wrong rows.

    Examples
    --------
    >>> fm.zero_one_loss(["a", "a", "b", "b"], ["a", "b", "b", "b"], normalize=False)
    1.0
    """
    return _share(formulas.zero_one_loss(count_any(y_true, y_pred, sample_weight)), normalize)


@documented
def hamming_loss(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The share of labels predicted wrongly, counting each label of a multilabel row by itself.

    Parameters
    ----------
    {labels_or_indicators}
    {sample_weight}

    Returns
    -------
    float
        The share of wrong labels, from 0 to 1.

    Examples
    --------
    >>> fm.hamming_loss([[1, 0], [1, 1]], [[1, 0], [1, 0]])
    0.25
    """
    return _share(formulas.hamming_loss(count_any(y_true, y_pred, sample_weight)))


@documented
def balanced_accuracy_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, adjusted: bool = False
) -> float:
    """The mean recall of the classes in ``y_true``, in which a rare class counts as much as a common one.

    Parameters
    ----------
    {label_vectors}
    {sample_weight}
    adjusted : bool, default False
        Rescale the score so that chance gives 0, and perfection still 1.

    Returns
    -------
    float
        The score, which is at most 1.

    Examples
    --------
    >>> fm.balanced_accuracy_score([0, 0, 0, 1], [0, 0, 0, 0])
    0.5
    """
    if not isinstance(adjusted, bool | np.bool_):
        one_of(adjusted, "adjusted", (False, True))
    m = margins(count_labels(y_true, y_pred, sample_weight))
    if not (m.tp + m.fn).all():
        warn("y_pred has classes that are not in y_true. They are left out of the mean.", UserWarning)
    elif m.tp.size == 1:
        warn(_ONE_LABEL, UserWarning)
    score = formulas.balanced_accuracy(m, adjusted).item()
    if math.isnan(score) and m.fn.any():  # With one true class, chance is perfect and a miss far worse.
        return -math.inf
    return score


@documented
def matthews_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The correlation of the one-hot truth and prediction, for any number of classes.

    Parameters
    ----------
    {label_vectors}
    {sample_weight}

    Returns
    -------
    float
        From -1 to 1, where chance gives 0. It is also 0 if either side has only one class.

    Examples
    --------
    >>> fm.matthews_corrcoef([0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 0, 1, 1, 1])
    0.5
    """
    m = margins(count_labels(y_true, y_pred, sample_weight))
    score = formulas.matthews(m).item()
    if not math.isnan(score):
        return score
    if m.tp.size == 1:
        warn(_ONE_LABEL, UserWarning)
    return 0.0


@documented
def cohen_kappa_score(
    y1: ArrayLike,
    y2: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    weights: Literal["linear", "quadratic"] | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float = math.nan,
) -> float:
    """The agreement of two raters beyond what chance would give.

    Parameters
    ----------
    y1, y2 : array-like of shape (rows,)
        The labels that the two raters gave. Their order does not matter.
    labels : array-like, optional
        The classes, in their order. Rows with another label are left out. By default, all that occur, sorted.
    weights : {"linear", "quadratic"}, optional
        Price a disagreement by how many places apart its classes are, or by the square of that. By default
        all cost the same.
    {sample_weight}
    replace_undefined_by : float, default nan
        The result, with an ``UndefinedMetricWarning``, if both raters always give one and the same label.

    Returns
    -------
    float
        From -1 to 1, where chance gives 0.

    Examples
    --------
    >>> fm.cohen_kappa_score(["a", "a", "b", "b"], ["a", "b", "b", "b"])
    0.5
    """
    one_of(weights, "weights", (None, *formulas.KAPPA_POWERS))
    is_nan = replace_undefined_by != replace_undefined_by
    if not is_nan:
        real(replace_undefined_by, "replace_undefined_by", -1, 1)
    if labels is None and weights is None:  # The margins are enough, which matters with many classes.
        counts = count_labels(y1, y2, sample_weight, first="y1", second="y2")
    else:
        counts = matrix_counts(y1, y2, labels, sample_weight, "y1", "y2")
    if weights is None:
        score = formulas.kappa(margins(counts)).item()
    else:
        places = np.arange(len(counts.classes))
        score = formulas.weighted_kappa(counts, formulas.KAPPA_POWERS[weights], places).item()
    if math.isnan(score):
        warn(f"Kappa is undefined when chance gives no disagreement, and is set to {replace_undefined_by}.")
        return float(replace_undefined_by)
    return score


def _stand_ins(value: float | dict[str, float]) -> tuple[float, float]:
    """What ``replace_undefined_by`` gives for LR+ and for LR-."""
    if isinstance(value, dict) and {"LR+", "LR-"} <= value.keys():
        plus, minus = value["LR+"], value["LR-"]
        if not (plus < 1 or minus < 0 or minus > 1):
            return float(plus), float(minus)
    elif not isinstance(value, dict) and (value == 1 or value != value):  # Only NaN differs from itself.
        return float(value), float(value)
    raise ValueError(
        f"replace_undefined_by must be NaN, 1.0 or {{'LR+': at least 1, 'LR-': from 0 to 1}}, got {value!r}."
    )


def _likelihood_ratio(name: str, fraction: Fraction, stand_in: float) -> float:
    """The ratio of the second of two classes."""
    numerator, denominator = fraction
    value = float(ratio(numerator.item(1), denominator.item(1), stand_in))
    if not denominator.item(1) or math.isnan(numerator.item(1)):
        warn(f"{name} is undefined because its denominator is zero, and is set to {value}.")
    return value


@documented
def class_likelihood_ratios(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float | dict[str, float] = math.nan,
) -> tuple[float, float]:
    """By what factor a positive and a negative prediction change the odds of the positive class.

    Parameters
    ----------
    {label_vectors}
    labels : array-like of shape (2,), optional
        The negative and the positive class. By default the greater is positive.
    {sample_weight}
    replace_undefined_by : nan, 1.0 or dict, default nan
        What stands in for a ratio whose denominator is 0, with an ``UndefinedMetricWarning``. A dictionary
        gives a value of at least 1 for "LR+", and one from 0 to 1 for "LR-".

    Returns
    -------
    positive, negative : float
        LR+, which is TPR / FPR, and LR-, which is FNR / TNR.

    Examples
    --------
    >>> fm.class_likelihood_ratios([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1])
    (4.0, 0.0)
    """
    for_plus, for_minus = _stand_ins(replace_undefined_by)
    counts = count_labels(y_true, y_pred, sample_weight)
    if labels is not None and len(counts.classes) <= 2:
        counts = matrix_counts(y_true, y_pred, labels, sample_weight)
    if len(counts.classes) != 2:
        raise ValueError(f"Likelihood ratios need exactly two classes, got {show(counts.classes)}.")
    m = margins(counts)
    return (
        _likelihood_ratio("LR+", formulas.positive_likelihood_ratio(m), for_plus),
        _likelihood_ratio("LR-", formulas.negative_likelihood_ratio(m), for_minus),
    )
