"""Curves from thresholds with their TP and FP, which start at the origin. The arrays are overwritten."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from fastmetrics._inputs.arrays import CHUNK
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._types import Array

Curve: TypeAlias = "tuple[Array, Array, Array]"
STEP = CHUNK // 4
"""Points that a task divides."""


def _total(counts: Array) -> float:
    """The last of some rising counts, as a divisor: NaN if it is 0."""
    return counts.item(-1) or np.nan


def _from_infinity(thresholds: Array) -> Array:
    """The origin has no score: no row reaches its threshold."""
    thresholds = thresholds.astype(np.float64, copy=False)
    thresholds[0] = np.inf
    return thresholds


def roc(thresholds: Array, tps: Array, fps: Array) -> Curve:
    """FPR, TPR and thresholds, from the highest threshold down."""
    positives, negatives = _total(tps), _total(fps)

    def into_rates(start: int, stop: int) -> None:
        tps[start:stop] /= positives
        fps[start:stop] /= negatives

    run_chunks(into_rates, len(tps), STEP)
    return fps, tps, _from_infinity(thresholds)


def precision_recall(thresholds: Array, tps: Array, fps: Array) -> Curve:
    """Precision, recall and thresholds, from the lowest threshold up. Precision takes the room of ``fps``."""
    positives = _total(tps)

    def into_rates(start: int, stop: int) -> None:
        tp, fp = tps[start:stop], fps[start:stop]
        np.divide(tp, np.add(tp, fp, out=fp), out=fp)
        tp /= positives

    fps[0] = 1  # Nothing is predicted positive at the origin, and this spares a division by zero.
    run_chunks(into_rates, len(tps), STEP)
    fps[0] = 1  # By convention, the curve ends at a precision of 1.
    return fps[::-1], tps[::-1], thresholds[:0:-1]


def det(thresholds: Array, tps: Array, fps: Array) -> Curve:
    """FPR, FNR and thresholds, from the lowest threshold up."""
    last_without_fp = fps.searchsorted(0, "right") - 1
    first_without_fn = tps.searchsorted(tps[-1])
    part = slice(last_without_fp, first_without_fn + 1)
    all_tp, positives, negatives = tps.item(-1), _total(tps), _total(fps)
    tps, fps = tps[part], fps[part]

    def into_rates(start: int, stop: int) -> None:
        misses = np.subtract(all_tp, tps[start:stop], out=tps[start:stop])
        misses /= positives
        fps[start:stop] /= negatives

    run_chunks(into_rates, len(tps), STEP)
    return fps[::-1], tps[::-1], _from_infinity(thresholds)[part][::-1]


def calibration(state: Array) -> tuple[Array, Array]:
    """The share of positives and the mean forecast in each bin that has weight."""
    weight, positives, forecasts = state.reshape(-1, 3).T
    used = weight > 0
    return positives[used] / weight[used], forecasts[used] / weight[used]
