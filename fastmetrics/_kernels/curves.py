"""Loops that turn ordered keys into the points of a curve, and read sums off those points.

A slot's points are ``points[s]:points[s + 1]`` of ``tps`` and ``fps``: first the origin, then the
positive and negative weight at or above each distinct score, from the highest score down.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel, reorder
from fastmetrics._kernels.rows import ONE, rows

POSITIVE, NEGATIVE, CONCORDANT, DISCORDANT, PRECISION, SPREAD_POSITIVE, SPREAD_NEGATIVE, PARTIAL = range(8)
"""Places in a record of rank sums. Partial areas, one for each limit, start at PARTIAL."""
KEEP_ALL, KEEP_CORNERS, KEEP_RECALL_STEPS = range(3)
HALF = np.uint64(32)
WITH_PRECISION = WITH_SPREAD = False
"""What ``measure`` takes besides the pairs. ``kernel`` binds them, so that the rest is not compiled."""


def _count_cell(
    keys: In, start: int, stop: int, lost: Any, at: Any, distinct: Out, tps: Out, fps: Out
) -> Any:
    """Append a cell's points after point ``at``, and return the last one's place."""
    first = at + ONE
    previous, count = ~np.uint64(0), np.uint64(0)  # Rows so far in the high half, positives in the low.
    for i in rows(start, stop):
        key = np.uint64(keys[i])
        count += (key & ONE) + (ONE << HALF)
        at += np.uint64(key >> ONE != previous)  # A tie overwrites its point, so there is no branch.
        previous = key >> ONE
        distinct[at], tps[at] = previous, np.uint64(count).view(np.float64)
    tp, fp = tps[first - ONE], fps[first - ONE]
    for j in rows(first, at + ONE):
        count = np.float64(tps[j]).view(np.uint64)
        positives, total = np.int32(count), np.int32(count >> HALF)
        distinct[j] |= lost
        tps[j], fps[j] = tp + positives, fp + np.int32(total - positives)
    return at


def _weigh_cell(
    keys: In, w: In, start: int, stop: int, lost: Any, at: Any, distinct: Out, tps: Out, fps: Out
) -> Any:
    previous, tp, fp = ~np.uint64(0), tps[at], fps[at]
    for i in rows(start, stop):
        if w[i]:
            key = np.uint64(keys[i])
            share = w[i] * np.int64(key & ONE)
            tp, fp = tp + share, fp + (w[i] - share)
            at += np.uint64(key >> ONE != previous)
            previous = key >> ONE
            distinct[at], tps[at], fps[at] = previous | lost, tp, fp
    return at


@kernel
def tally(keys: In, w: In | None, cells: In, distinct: Out, tps: Out, fps: Out, points: Out) -> None:
    """Make each slot's points from its two ordered cells. Scores that carry no weight make none."""
    points[0] = 0
    for slot in range(points.size - 1):
        at = np.uint64(points[slot])
        tps[at] = fps[at] = 0.0
        for half in range(2):
            start, stop = cells[2 * slot + half], cells[2 * slot + half + 1]
            lost = np.uint64(half) << np.uint64(8 * keys.itemsize - 1)
            if w is None:
                at = _count_cell(keys, start, stop, lost, at, distinct, tps, fps)
            else:
                at = _weigh_cell(keys, w, start, stop, lost, at, distinct, tps, fps)
        points[slot + 1] = at + ONE


def _step(values: In, i: Any) -> tuple[float, float]:
    """The rise to point i and twice the mid-height. Apart from its callers, which may reorder sums."""
    return values[i] - values[i - ONE], values[i] + values[i - ONE]


@reorder
def _pairs(tps: In, fps: In, start: int, stop: int) -> tuple[float, float]:
    """Twice the weight of the pairs ranked rightly, and wrongly. A tie is half of each."""
    right = wrong = 0.0
    for i in rows(start + 1, stop):
        (positive, tp_twice), (negative, fp_twice) = _step(tps, i), _step(fps, i)
        right += negative * tp_twice
        wrong += positive * fp_twice
    return right, wrong


@reorder
def _precisions(tps: In, fps: In, start: int, stop: int, tp_above: float, fp_above: float) -> float:
    total = 0.0
    for i in rows(start + 1, stop):
        tp = tps[i] + tp_above
        total += _step(tps, i)[0] * (tp / (tp + fps[i] + fp_above))
    return total


@reorder
def _spreads(tps: In, fps: In, start: int, stop: int, tp_above: float, fp_above: float) -> Any:
    """Over each class, the sum of squares of the other class's weight that outranks a row."""
    of_positives = of_negatives = 0.0
    for i in rows(start + 1, stop):
        (positive, tp_twice), (negative, fp_twice) = _step(tps, i), _step(fps, i)
        tp, fp = 0.5 * tp_twice + tp_above, 0.5 * fp_twice + fp_above
        of_positives += positive * fp * fp
        of_negatives += negative * tp * tp
    return of_positives, of_negatives


def _area_until(tps: In, fps: In, start: int, stop: int, tp_above: float, limit: float) -> float:
    """The area under the points from their origin to ``limit`` false positives."""
    if limit <= 0:
        return 0.0
    end = start + 1
    while end < stop and fps[end] <= limit:
        end += 1
    area = 0.5 * _pairs(tps, fps, start, end)[0] + tp_above * fps[end - 1]
    if end < stop:
        width = limit - fps[end - 1]
        rise = (tps[end] - tps[end - 1]) * (width / (fps[end] - fps[end - 1]))
        area += width * (tp_above + tps[end - 1] + 0.5 * rise)
    return area


def measure(tps: In, fps: In, points: In, limits: In | None, context: In, records: Out) -> None:
    """A record of rank sums for each slot.

    For points that are one range of a longer curve, ``context`` holds the positive and the negative
    weight above them and the negative weight of the whole; otherwise zeros. Pairs are those inside.
    """
    tp_above, fp_above = context[0], context[1]
    for slot in range(points.size - 1):
        start, stop, record = points[slot], points[slot + 1], records[slot]
        record[POSITIVE], record[NEGATIVE] = tps[stop - 1], fps[stop - 1]
        record[CONCORDANT], record[DISCORDANT] = _pairs(tps, fps, start, stop)
        if WITH_PRECISION:
            record[PRECISION] = _precisions(tps, fps, start, stop, tp_above, fp_above)
        if WITH_SPREAD:
            spreads = _spreads(tps, fps, start, stop, tp_above, fp_above)
            record[SPREAD_POSITIVE], record[SPREAD_NEGATIVE] = spreads
        if limits is not None:
            for j in range(limits.size):
                limit = limits[j] * (context[2] if context[2] else fps[stop - 1]) - fp_above
                record[PARTIAL + j] = _area_until(tps, fps, start, stop, tp_above, limit)


@kernel
def extend(
    distinct: In, tps: In, fps: In, keep: int, size: int, tail: Out, out: Out, out_tps: Out, out_fps: Out
) -> int:
    """Append one range's points to a curve of ``size`` points, and return its new size.

    A point that ``keep`` does not want is overwritten by the next one. The first ``tail[2]``
    points always stay. ``tail[:2]`` carries the curve's last step, in TP and FP, between calls.
    """
    at = np.uint64(size) - ONE
    tp_above, fp_above, fixed = out_tps[at], out_fps[at], np.uint64(tail[2])
    tp, fp, rise, run = tp_above, fp_above, tail[0], tail[1]
    for i in rows(1, tps.size):
        next_tp, next_fp = tp_above + tps[i], fp_above + fps[i]
        next_rise, next_run = next_tp - tp, next_fp - fp
        if keep == KEEP_CORNERS:
            wanted = (next_rise != rise) | (next_run != run)
        else:
            wanted = (keep == KEEP_ALL) | (rise != 0) | (next_rise != 0)
        at += np.uint64(wanted | (at < fixed))
        tp, fp, rise, run = next_tp, next_fp, next_rise, next_run
        out[at], out_tps[at], out_fps[at] = distinct[i], tp, fp
    tail[0], tail[1] = rise, run
    return int(at) + 1


@kernel
def trapezoids(x: In, y: In) -> tuple[float, bool, bool]:
    """Twice the signed area under a line, and whether x ever rises and ever falls."""
    rises = falls = False
    for i in rows(1, x.size):
        rises |= x[i] > x[i - ONE]
        falls |= x[i] < x[i - ONE]
    return _pairs(y, x, 0, x.size)[0], rises, falls


@kernel
def unpack(keys: In, payload: In, cells: In, order: Out, flags: Out, ends: Out) -> None:
    """From ordered cells whose weights are row numbers from 1: those rows, their labels, and where ties end."""
    for cell in range(cells.size - 1):
        stop = np.uint64(cells[cell + 1])
        for i in rows(cells[cell], stop):
            order[i], flags[i] = payload[i] - 1, keys[i] & ONE
            ends[i] = i + ONE == stop or keys[i] >> ONE != keys[i + ONE] >> ONE
