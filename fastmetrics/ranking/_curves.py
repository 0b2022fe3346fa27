"""Curves with a point for each distinct score. A row is positive at a threshold if ``score >= threshold``."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics._formulas import curves as formulas
from fastmetrics._inputs.arrays import ArrayLike
from fastmetrics._inputs.domains import no_weight
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.labels import Flags, first_two, one_against_rest
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.curves import KEEP_ALL, KEEP_CORNERS, KEEP_RECALL_STEPS
from fastmetrics._summaries.ranked import curve
from fastmetrics.ranking._scoring import labels_and_scores, scored


def _curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: Any,
    sample_weight: ArrayLike | None,
    keep: int,
    det: bool = False,
) -> tuple[Array, Array, Array]:
    truth, scores, w = labels_and_scores(y_true, y_score, sample_weight)
    if det and (len(set(first_two(truth.codes))) != 2 or len(truth.present()) != 2):
        Flags(truth, greater=True).check()
        raise ValueError("A DET curve needs exactly two classes in y_true.")
    thresholds, tps, fps = curve(scored(one_against_rest(truth, pos_label), scores, w), keep, 1 if det else 2)
    if len(tps) == 1:
        raise no_weight()
    if thresholds.dtype == scores.dtype:
        return thresholds, tps, fps
    thresholds[0] = 0  # The first point has no score, and what stands there may not fit the dtype.
    thresholds = thresholds if scores.itemsize <= 8 else np.unique(scores)[thresholds]
    return thresholds.astype(scores.dtype.newbyteorder("="), copy=False), tps, fps


def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> tuple[Array, Array, Array]:
    """(fpr, tpr, thresholds) from an infinite threshold down. By default, points amid equal steps are dropped."""
    keep = KEEP_CORNERS if drop_intermediate else KEEP_ALL
    thresholds, tps, fps = _curve(y_true, y_score, pos_label, sample_weight, keep)
    for counts, side in ((fps, "negative"), (tps, "positive")):
        if not counts[-1]:
            warn(f"y_true has no {side} rows, so the rate among them is undefined.")
    return formulas.roc(thresholds, tps, fps)


def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """(precision, recall, thresholds) from the lowest threshold up, with a last point (1, 0) that has none."""
    keep = KEEP_RECALL_STEPS if drop_intermediate else KEEP_ALL
    thresholds, tps, fps = _curve(y_true, y_score, pos_label, sample_weight, keep)
    none_positive = not tps[-1]
    precision, recall, thresholds = formulas.precision_recall(thresholds, tps, fps)
    if none_positive:
        warn("y_true has no positive rows, so recall is set to 1 at every threshold.", UserWarning)
        recall[:-1], recall[-1] = 1, 0
    return precision, recall, thresholds


def det_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """(fpr, fnr, thresholds) from the lowest threshold up, between the points where each rate reaches 0."""
    keep = KEEP_RECALL_STEPS if drop_intermediate else KEEP_ALL
    return formulas.det(*_curve(y_true, y_score, pos_label, sample_weight, keep, det=True))


def confusion_matrix_at_thresholds(
    y_true: ArrayLike, y_score: ArrayLike, *, pos_label: Any = None, sample_weight: ArrayLike | None = None
) -> tuple[Array, Array, Array, Array, Array]:
    """(tns, fps, fns, tps, thresholds) from the highest score down."""
    thresholds, tps, fps = (
        array[1:] for array in _curve(y_true, y_score, pos_label, sample_weight, KEEP_ALL)
    )
    return fps[-1] - fps, fps, tps[-1] - tps, tps, thresholds
