"""Scores that sum up a whole confusion matrix."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from fastmetrics._formulas import counts as formulas
from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.counts import Fraction, margins
from fastmetrics._inputs.arrays import ArrayLike
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.labels import show
from fastmetrics._inputs.options import one_of, real
from fastmetrics.classification._counting import count_any, count_labels
from fastmetrics.classification._matrices import square_counts

_ONE_LABEL = "Only one label occurs in y_true and y_pred, so the score says nothing about the predictions."


def _share(fraction: Fraction, normalize: bool = True) -> float:
    return fraction[0].item() / (fraction[1].item() if normalize else 1.0)


def accuracy_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = True, sample_weight: ArrayLike | None = None
) -> float:
    """The share of rows predicted rightly, or their weight. A multilabel row must be right in every label."""
    return _share(formulas.accuracy(count_any(y_true, y_pred, sample_weight)), normalize)


def zero_one_loss(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = True, sample_weight: ArrayLike | None = None
) -> float:
    """The share of rows predicted wrongly, or their weight."""
    return _share(formulas.zero_one_loss(count_any(y_true, y_pred, sample_weight)), normalize)


def hamming_loss(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The share of labels predicted wrongly, counting each label of a multilabel row by itself."""
    return _share(formulas.hamming_loss(count_any(y_true, y_pred, sample_weight)))


def balanced_accuracy_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, adjusted: bool = False
) -> float:
    """The mean recall of the classes in ``y_true``. ``adjusted`` rescales it so that chance scores 0."""
    m = margins(count_labels(y_true, y_pred, sample_weight))
    if not (m.tp + m.fn).all():
        warn("y_pred has classes that are not in y_true. They are left out of the mean.", UserWarning)
    elif m.tp.size == 1:
        warn(_ONE_LABEL, UserWarning)
    score = formulas.balanced_accuracy(m, adjusted).item()
    return -math.inf if math.isnan(score) and m.fn.any() else score


def matthews_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The correlation of truth and prediction, from -1 to 1; 0 if either has only one class."""
    m = margins(count_labels(y_true, y_pred, sample_weight))
    score = formulas.matthews(m).item()
    if not math.isnan(score):
        return score
    if m.tp.size == 1:
        warn(_ONE_LABEL, UserWarning)
    return 0.0


def cohen_kappa_score(
    y1: ArrayLike,
    y2: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    weights: Literal["linear", "quadratic"] | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float = math.nan,
) -> float:
    """Agreement of two raters beyond chance. ``weights`` prices a disagreement by the classes' distance."""
    one_of(weights, "weights", (None, *formulas.KAPPA_POWERS))
    if replace_undefined_by == replace_undefined_by:
        real(replace_undefined_by, "replace_undefined_by", -1, 1)
    if labels is None and weights is None:
        counts = count_labels(y1, y2, sample_weight, False, "y1", "y2")
    else:
        counts = square_counts(y1, y2, labels, sample_weight, "y1", "y2")
    if weights is None:
        score = formulas.kappa(margins(counts)).item()
    else:
        score = formulas.weighted_kappa(counts, formulas.KAPPA_POWERS[weights], all_classes=True).item()
    if math.isnan(score):
        warn(f"Kappa is undefined when chance gives no disagreement, and is set to {replace_undefined_by}.")
        return float(replace_undefined_by)
    return score


def _stand_ins(value: Any) -> tuple[float, float]:
    if isinstance(value, dict) and {"LR+", "LR-"} <= value.keys():
        plus, minus = value["LR+"], value["LR-"]
        if not (plus < 1 or minus < 0 or minus > 1):
            return float(plus), float(minus)
    elif not isinstance(value, dict) and (value == 1 or value != value):
        return float(value), float(value)
    raise ValueError(
        f"replace_undefined_by must be NaN, 1.0 or {{'LR+': at least 1, 'LR-': from 0 to 1}}, got {value!r}."
    )


def class_likelihood_ratios(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float | dict[str, float] = math.nan,
) -> tuple[float, float]:
    """(TPR / FPR, FNR / TNR). The positive class is the greater one, or the second of ``labels``."""
    stand_ins = _stand_ins(replace_undefined_by)
    counts = count_labels(y_true, y_pred, sample_weight)
    if labels is not None and len(counts.classes) <= 2:
        counts = square_counts(y_true, y_pred, labels, sample_weight)
    if len(counts.classes) != 2:
        raise ValueError(f"Likelihood ratios need exactly two classes, got {show(counts.classes)}.")
    m, results = margins(counts), []
    rates = {"LR+": formulas.positive_likelihood_ratio, "LR-": formulas.negative_likelihood_ratio}
    for (name, rate), stand_in in zip(rates.items(), stand_ins):
        above, below = (part.item(1) for part in rate(m))
        results.append(float(ratio(above, below, stand_in)))
        if not below or np.isnan(above):
            warn(f"{name} is undefined because its denominator is zero, and is set to {results[-1]}.")
    return results[0], results[1]
