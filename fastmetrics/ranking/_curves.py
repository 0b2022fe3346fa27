"""Curves with a point for each distinct score. A row is positive at a threshold if ``score >= threshold``."""

from __future__ import annotations

import numpy as np

from fastmetrics._formulas import curves as formulas
from fastmetrics._inputs.domains import no_weight
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.labels import Flags, Labels, one_against_rest
from fastmetrics._kernels.curves import KEEP_ALL, KEEP_CORNERS, KEEP_RECALL_STEPS
from fastmetrics._summaries.ranks.curves import curve
from fastmetrics._types import Array, ArrayLike, Label
from fastmetrics.ranking._parameters import documented
from fastmetrics.ranking._scoring import labels_and_scores, scored


def _two_classes(truth: Labels, pos_label: Label | None) -> Flags:
    """Flags for a DET curve. A third class is found as the rows are ranked."""
    either = Flags(truth, greater=True)
    if len(either.classes) < 2:
        raise ValueError("A DET curve needs exactly two classes in y_true.")
    try:
        return Flags(truth, pos_label)
    except ValueError:
        either.check()  # A third class is the better explanation, and this names its row.
        raise


def _curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: Label | None,
    sample_weight: ArrayLike | None,
    keep: int,
    det: bool = False,
) -> tuple[Array, Array, Array]:
    """Thresholds with their TP and FP, from the origin on. ``keep`` says which points are kept."""
    truth, scores, w = labels_and_scores(y_true, y_score, sample_weight)
    flags = _two_classes(truth, pos_label) if det else one_against_rest(truth, pos_label)
    rows = scored(flags, scores, w)
    # The first points are never dropped. scikit-learn keeps one fewer of them in a DET curve.
    thresholds, tps, fps = curve(rows, keep, 1 if det else 2)
    if len(tps) == 1:  # Only the origin is there.
        raise no_weight()
    if thresholds.dtype == scores.dtype:
        return thresholds, tps, fps
    thresholds[0] = 0  # The first point has no score, and what stands there may not fit the dtype.
    if scores.itemsize > 8:  # Such scores were replaced by their ranks.
        thresholds = np.unique(scores)[thresholds]
    return thresholds.astype(scores.dtype.newbyteorder("="), copy=False), tps, fps


@documented
def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> tuple[Array, Array, Array]:
    """The ROC curve: the share of each class that reaches each threshold.

    Parameters
    ----------
    {binary_scores}
    {positive_label}
    {sample_weight}
    drop_intermediate : bool, default True
        Leave out each point that lies amid two equal steps, which does not change the line.

    Returns
    -------
    fpr, tpr : ndarray
        The false and the true positive rate where ``y_score >= threshold`` is predicted positive.
    thresholds : ndarray
        Infinity, and then the distinct scores from the highest down.

    Examples
    --------
    >>> fpr, tpr, thresholds = fm.roc_curve([0, 0, 1, 1], [0.2, 0.6, 0.5, 0.9])
    >>> fpr, tpr
    (array([0. , 0. , 0.5, 0.5, 1. ]), array([0. , 0.5, 0.5, 1. , 1. ]))
    >>> thresholds
    array([inf, 0.9, 0.6, 0.5, 0.2])
    """
    keep = KEEP_CORNERS if drop_intermediate else KEEP_ALL
    thresholds, tps, fps = _curve(y_true, y_score, pos_label, sample_weight, keep)
    for counts, side in ((fps, "negative"), (tps, "positive")):
        if not counts[-1]:
            warn(f"y_true has no {side} rows, so the rate among them is undefined.")
    return formulas.roc(thresholds, tps, fps)


@documented
def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """Precision and recall at every threshold.

    Parameters
    ----------
    {binary_scores}
    {positive_label}
    {sample_weight}
    {drop_flat}

    Returns
    -------
    precision, recall : ndarray
        Their values where ``y_score >= threshold`` is predicted positive, and a last point, (1, 0), that has
        no threshold.
    thresholds : ndarray
        The distinct scores from the lowest up.

    Examples
    --------
    >>> precision, recall, thresholds = fm.precision_recall_curve([0, 0, 1, 1], [0.2, 0.6, 0.5, 0.9])
    >>> precision.round(2), recall
    (array([0.5 , 0.67, 0.5 , 1.  , 1.  ]), array([1. , 1. , 0.5, 0.5, 0. ]))
    """
    keep = KEEP_RECALL_STEPS if drop_intermediate else KEEP_ALL
    thresholds, tps, fps = _curve(y_true, y_score, pos_label, sample_weight, keep)
    none_positive = not tps[-1]
    precision, recall, thresholds = formulas.precision_recall(thresholds, tps, fps)
    if none_positive:
        warn("y_true has no positive rows, so recall is set to 1 at every threshold.", UserWarning)
        recall[:-1], recall[-1] = 1, 0
    return precision, recall, thresholds


@documented
def det_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """The detection error trade-off: misses against false alarms, for exactly two classes.

    Parameters
    ----------
    {binary_scores}
    {positive_label}
    {sample_weight}
    {drop_flat}

    Returns
    -------
    fpr, fnr : ndarray
        The false positive and the false negative rate where ``y_score >= threshold`` is predicted positive.
    thresholds : ndarray
        The distinct scores, up from the last that misses no positive to the first that passes no negative.

    Examples
    --------
    >>> fm.det_curve([0, 0, 1, 1], [0.2, 0.6, 0.5, 0.9])
    (array([0.5, 0.5, 0. ]), array([0. , 0.5, 0.5]), array([0.5, 0.6, 0.9]))
    """
    keep = KEEP_RECALL_STEPS if drop_intermediate else KEEP_ALL
    return formulas.det(*_curve(y_true, y_score, pos_label, sample_weight, keep, det=True))


@documented
def confusion_matrix_at_thresholds(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
) -> tuple[Array, Array, Array, Array, Array]:
    """The four confusion counts at every threshold.

    Parameters
    ----------
    {binary_scores}
    {positive_label}
    {sample_weight}

    Returns
    -------
    tns, fps, fns, tps : ndarray
        The weight of true negatives, false positives, false negatives and true positives where
        ``y_score >= threshold`` is predicted positive.
    thresholds : ndarray
        The distinct scores from the highest down.

    Examples
    --------
    >>> tns, fps, fns, tps, thresholds = fm.confusion_matrix_at_thresholds([0, 0, 1, 1], [0.2, 0.6, 0.5, 0.9])
    >>> tps, fps
    (array([1., 1., 2., 2.]), array([0., 1., 1., 2.]))
    """
    thresholds, tps, fps = _curve(y_true, y_score, pos_label, sample_weight, KEEP_ALL)
    thresholds, tps, fps = thresholds[1:], tps[1:], fps[1:]  # Without the origin.
    negatives, positives = fps[-1], tps[-1]
    return negatives - fps, fps, positives - tps, tps, thresholds
