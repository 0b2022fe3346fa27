"""Loops that find the best point of a curve, such as the highest recall at some precision.

A *reading* gives a number of at least 0 for one step of the curve. Its greatest value over the steps is wanted, so
the ranges of a long curve can be read in any order. Readings have no branches, so that the loops vectorise.
"""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from fastmetrics._kernels.compile import In, Out
from fastmetrics._kernels.curves import ALL_NEGATIVES, ALL_POSITIVES, FP_ABOVE, NEGATIVE, POSITIVE, TP_ABOVE
from fastmetrics._kernels.resample import draw
from fastmetrics._kernels.rows import ONE, rows, slot_rows, weight

Point: TypeAlias = tuple[float, float]
"""TP and FP."""

BEST, TP, FP, TP_BEFORE, FP_BEFORE, STATE_WIDTH = range(6)
"""Places in the state of ``add_readings``."""


def reading(level: float, before: Point, point: Point, end: Point) -> float:
    """Of the step from ``before`` to ``point``, on a curve up to ``end``. ``kernel`` puts another in its place."""
    raise NotImplementedError


def hits_at_precision(level: float, before: Point, point: Point, end: Point) -> float:
    tp, fp = point
    return tp if tp >= level * (tp + fp) else 0.0


def hits_at_fpr(level: float, before: Point, point: Point, end: Point) -> float:
    (tp, fp), (_, negatives) = point, end
    return tp if fp <= level * negatives else 0.0


def precision_at_recall(level: float, before: Point, point: Point, end: Point) -> float:
    (tp, fp), (positives, _) = point, end
    precision = tp / (tp + fp)
    return precision if (tp >= level * positives) & (tp > 0) else 0.0


def gap_between_rates(level: float, before: Point, point: Point, end: Point) -> float:
    """|TPR - FPR|, times both classes' weights."""
    (tp, fp), (positives, negatives) = point, end
    return abs(tp * negatives - fp * positives)


def hits_in_top(level: float, before: Point, point: Point, end: Point) -> float:
    """TP in the top share ``level`` of all the weight."""
    (tp_before, fp_before), (tp, fp), (positives, negatives) = before, point, end
    return _until(level * (positives + negatives), tp_before + fp_before, tp + fp, tp_before, tp)


def false_alarms_at_equal_rates(level: float, before: Point, point: Point, end: Point) -> float:
    """FP where FPR equals FNR, which is where TPR + FPR reaches 1."""
    (tp_before, fp_before), (tp, fp), (positives, negatives) = before, point, end
    rates_before, rates = tp_before * negatives + fp_before * positives, tp * negatives + fp * positives
    return _until(positives * negatives, rates_before, rates, fp_before, fp)


def _until(limit: float, x_before: float, x: float, y_before: float, y: float) -> float:
    """The last y of a rising straight step at which x is within ``limit``; 0 if there is none."""
    between = y_before + (y - y_before) * ((limit - x_before) / (x - x_before))
    return y if x <= limit else between if x_before <= limit else 0.0


def best_readings(tps: In, fps: In, points: In, context: In, level: float, field: int, records: Out) -> None:
    """Put each slot's greatest reading in ``field`` of its record. The other arguments are as for ``measure``."""
    tp_above, fp_above = context[TP_ABOVE], context[FP_ABOVE]
    for slot in range(points.size - 1):
        start, stop = points[slot], points[slot + 1]
        end = context[ALL_POSITIVES] or tps[stop - 1], context[ALL_NEGATIVES] or fps[stop - 1]
        best = np.int64(0)  # As integers, floats from 0 up keep their order, and their maximum vectorises.
        for i in rows(start + 1, stop):
            before, point = (
                (tp_above + tps[i - ONE], fp_above + fps[i - ONE]),
                (tp_above + tps[i], fp_above + fps[i]),
            )
            best = max(best, np.float64(reading(level, before, point, end)).view(np.int64))
        records[slot, field] = np.int64(best).view(np.float64)


def add_readings(
    flags: In,
    ends: In,
    level: float,
    records: In,
    units: In,
    w: In | None,
    scheme: int,
    bounds: In | None,
    keys: In,
    drawn: Out,
    out: Out,
) -> None:
    """Follow each replicate's curve for its greatest reading, as ``add_ranks`` did for its ``records``."""
    for slot in range(out.shape[0]):
        first, last = slot_rows(bounds, slot, units.size)
        state, positives, negatives = out[slot], records[slot, POSITIVE], records[slot, NEGATIVE]
        best, tps, fps = state[BEST], state[TP], state[FP]
        tps_before, fps_before = state[TP_BEFORE], state[FP_BEFORE]
        for i in rows(first, last):
            draw(units[i], weight(w, i), scheme, keys, drawn)
            of_class = state[TP if flags[i] else FP]
            for r in range(keys.size):
                of_class[r] += drawn[r]
            if ends[i]:
                for r in range(keys.size):
                    before, point = (tps_before[r], fps_before[r]), (tps[r], fps[r])
                    value = reading(level, before, point, (positives[r], negatives[r]))
                    best[r] = value if value > best[r] else best[r]
                    tps_before[r], fps_before[r] = point
