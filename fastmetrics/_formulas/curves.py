"""Curves from thresholds with their TP and FP, which start at the origin. The arrays are overwritten."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from fastmetrics._inputs.arrays import CHUNK
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._types import Array

Curve: TypeAlias = "tuple[Array, Array, Array]"


def _rates(counts: Array) -> Array:
    """Divide rising counts by the last one; NaN if that is 0."""
    total = counts.item(-1) or np.nan
    run_chunks(lambda a, b: np.divide(counts[a:b], total, out=counts[a:b]), len(counts), 2 * CHUNK)
    return counts


def _from_infinity(thresholds: Array) -> Array:
    """The origin has no score: no row reaches its threshold."""
    thresholds = thresholds.astype(np.float64, copy=False)
    thresholds[0] = np.inf
    return thresholds


def roc(thresholds: Array, tps: Array, fps: Array) -> Curve:
    """FPR, TPR and thresholds, from the highest threshold down."""
    return _rates(fps), _rates(tps), _from_infinity(thresholds)


def precision_recall(thresholds: Array, tps: Array, fps: Array) -> Curve:
    """Precision, recall and thresholds, from the lowest threshold up. Precision takes the room of ``fps``."""

    def into_precision(start: int, stop: int) -> None:
        tp, out = tps[1:][start:stop], fps[1:][start:stop]
        np.divide(tp, np.add(tp, out, out=out), out=out)

    run_chunks(into_precision, len(tps) - 1, CHUNK // 4)
    fps[0] = 1  # By convention, the curve ends at a precision of 1.
    return fps[::-1], _rates(tps)[::-1], thresholds[:0:-1]


def det(thresholds: Array, tps: Array, fps: Array) -> Curve:
    """FPR, FNR and thresholds, from the lowest threshold up."""
    last_without_fp = fps.searchsorted(0, "right") - 1
    first_without_fn = tps.searchsorted(tps[-1])
    part = slice(last_without_fp, first_without_fn + 1)
    # Misses fall as hits rise, so they are turned round for `_rates` to find their total last.
    misses = _rates(np.subtract(tps[-1], tps, out=tps)[::-1])[::-1]
    return _rates(fps)[part][::-1], misses[part][::-1], _from_infinity(thresholds)[part][::-1]


def calibration(state: Array) -> tuple[Array, Array]:
    """The share of positives and the mean forecast in each bin that has weight."""
    weight, positives, forecasts = state.reshape(-1, 3).T
    used = weight > 0
    return positives[used] / weight[used], forecasts[used] / weight[used]
