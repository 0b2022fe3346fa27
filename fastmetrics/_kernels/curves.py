"""Loops that turn ordered keys into the points of a curve, and read sums off those points.

A slot's points are ``points[s]:points[s + 1]`` of ``tps`` and ``fps``: first the origin, then the
positive and negative weight at or above each distinct score, from the highest score down.
"""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, interpretable, kernel, reorder
from fastmetrics._kernels.keys import codes_of, flipped
from fastmetrics._kernels.rows import ONE, rows

POSITIVE, NEGATIVE, CONCORDANT, DISCORDANT, PRECISION, SPREAD_POSITIVE, SPREAD_NEGATIVE, PARTIAL = range(8)
"""Places in a record of rank sums. Partial areas, one for each limit, start at PARTIAL."""
TP_ABOVE, FP_ABOVE, ALL_POSITIVES, ALL_NEGATIVES = range(4)
"""Places in the *context* of points that are one range of a longer curve. A whole curve's is all zeros."""
KEEP_ALL, KEEP_CORNERS, KEEP_RECALL_STEPS = range(3)
HALF = np.uint64(32)
WITH_EXTRAS = False
"""Whether ``measure`` can take more than the pairs. ``kernel`` binds it, so that a plain AUC compiles less."""


def _count_cell(
    keys: In,
    start: int,
    stop: int,
    top_bit: np.uint64,
    at: np.uint64,
    with_keys: bool,
    distinct: Out,
    tps: Out,
    fps: Out,
) -> np.uint64:
    """Append a cell's points after point ``at``, and return the last one's place."""
    if start == stop:
        return at
    # This loop cannot be vectorised, so it does little. One word counts rows in its high half and positives
    # in its low half, and waits in ``tps`` for the vector loop below to turn it into two floats.
    first = at = at + ONE
    count, previous = np.uint64(0), np.uint64(keys[start])
    for i in rows(start, stop):
        key = np.uint64(keys[i])
        count += (key & ONE) + (ONE << HALF)
        at += np.uint64((key ^ previous) > ONE)  # A tie overwrites its point, so there is no branch.
        tps[at], previous = np.uint64(count).view(np.float64), key
    if with_keys:
        for j in rows(first, at + ONE):
            rows_so_far = np.float64(tps[j]).view(np.uint64) >> HALF
            distinct[j] = keys[np.uint64(start - 1) + rows_so_far] >> ONE | top_bit
    tp, fp = tps[first - ONE], fps[first - ONE]
    for j in rows(first, at + ONE):
        count = np.float64(tps[j]).view(np.uint64)
        positives, total = np.int32(count), np.int32(count >> HALF)  # AVX2 converts only 32-bit integers.
        tps[j], fps[j] = tp + positives, fp + np.int32(total - positives)
    return at


def _weigh_cell(
    keys: In,
    w: In,
    start: int,
    stop: int,
    top_bit: np.uint64,
    at: np.uint64,
    distinct: Out,
    tps: Out,
    fps: Out,
) -> np.uint64:
    previous, tp, fp = ~np.uint64(0), tps[at], fps[at]
    for i in rows(start, stop):
        if w[i]:
            key = np.uint64(keys[i])
            positive = w[i] * np.int64(key & ONE)  # A branch on the label would be random.
            tp, fp = tp + positive, fp + (w[i] - positive)
            at += np.uint64(key >> ONE != previous)
            previous = key >> ONE
            distinct[at], tps[at], fps[at] = previous | top_bit, tp, fp
    return at


@kernel
@interpretable(lambda keys, w, *_: w is None)
def tally(
    keys: In, w: In | None, cells: In, with_keys: bool, distinct: Out, tps: Out, fps: Out, points: Out
) -> None:
    """Make each slot's points from its two ordered cells. Scores that carry no weight make none.

    ``distinct`` gets each point's key, if ``with_keys`` asks for that.
    """
    points[0] = 0
    for slot in range(points.size - 1):
        at = np.uint64(points[slot])
        tps[at] = fps[at] = 0.0
        for half in range(2):
            start, stop = cells[2 * slot + half], cells[2 * slot + half + 1]
            top_bit = np.uint64(half) << np.uint64(8 * keys.itemsize - 1)  # Packing pushed it out.
            if w is None:
                at = _count_cell(keys, start, stop, top_bit, at, with_keys, distinct, tps, fps)
            else:
                at = _weigh_cell(keys, w, start, stop, top_bit, at, distinct, tps, fps)
        points[slot + 1] = at + ONE


def _step(values: In, i: int) -> tuple[float, float]:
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
def sum_of_precisions(tps: In, fps: In, start: int, stop: int, tp_above: float, fp_above: float) -> float:
    total = 0.0
    for i in rows(start + 1, stop):
        tp = tps[i] + tp_above
        total += _step(tps, i)[0] * (tp / (tp + fps[i] + fp_above))
    return total


@reorder
def _spreads(
    tps: In, fps: In, start: int, stop: int, tp_above: float, fp_above: float
) -> tuple[float, float]:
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


def count_pairs(tps: In, fps: In, start: int, stop: int, record: Out) -> None:
    """The part of a record that a plain AUC needs."""
    record[POSITIVE], record[NEGATIVE] = tps[stop - 1], fps[stop - 1]
    record[CONCORDANT], record[DISCORDANT] = _pairs(tps, fps, start, stop)


def _only_counts_pairs(
    tps: In, fps: In, points: In, precision: bool, spread: bool, limits: In, *_: object
) -> bool:
    """Whether all that ``measure`` adds are whole numbers below 2**53, which any order sums exactly."""
    heights = np.concatenate([tps[: points[-1]], fps[: points[-1]]])
    whole = (heights == np.floor(heights)) & (heights < 2**25)
    return bool(whole.all()) and not (precision or spread or limits.size)


@interpretable(_only_counts_pairs)
def measure(
    tps: In, fps: In, points: In, precision: bool, spread: bool, limits: In, context: In, records: Out
) -> None:
    """A record of rank sums for each slot. Of one range of a longer curve, only the pairs inside it count."""
    for slot in range(points.size - 1):
        start, stop, record = points[slot], points[slot + 1], records[slot]
        count_pairs(tps, fps, start, stop, record)
        if WITH_EXTRAS:
            tp_above, fp_above = context[TP_ABOVE], context[FP_ABOVE]
            if precision:
                record[PRECISION] = sum_of_precisions(tps, fps, start, stop, tp_above, fp_above)
            if spread:
                spreads = _spreads(tps, fps, start, stop, tp_above, fp_above)
                record[SPREAD_POSITIVE], record[SPREAD_NEGATIVE] = spreads
            negatives = context[ALL_NEGATIVES] if context[ALL_NEGATIVES] else fps[stop - 1]
            for j in range(limits.size):
                limit = limits[j] * negatives - fp_above
                record[PARTIAL + j] = _area_until(tps, fps, start, stop, tp_above, limit)


def _is_kept(keep: int, rise: float, run: float, next_rise: float, next_run: float) -> bool:
    """Whether a curve keeps the point between two steps."""
    if keep == KEEP_CORNERS:
        return (next_rise != rise) | (next_run != run)
    return (keep == KEEP_ALL) | (rise != 0) | (next_rise != 0)


@kernel
def choose(tps: In, fps: In, size: int, keep: int, fixed: int, rise: float, run: float, kept: Out) -> int:
    """Mark which of ``size`` points a curve keeps, and count them. The first ``fixed`` and the last stay.

    ``rise`` and ``run`` are the step to the first point, which ended the range before.
    """
    kept[size - 1] = True
    if size > 1:
        kept[0] = _is_kept(keep, rise, run, tps[1] - tps[0], fps[1] - fps[0])
    for i in rows(1, size - 1):
        tp, fp = tps[i], fps[i]
        kept[i] = _is_kept(keep, tp - tps[i - ONE], fp - fps[i - ONE], tps[i + ONE] - tp, fps[i + ONE] - fp)
    for i in range(min(fixed, size)):
        kept[i] = True
    count = 0
    for i in range(size):
        count += kept[i]
    return count


@kernel
def copy_kept(
    keys: In,
    tps: In,
    fps: In,
    kept: In,
    tp_above: float,
    fp_above: float,
    coding: In,
    start: int,
    stop: int,
    out_bits: Out,
    out_tps: Out,
    out_fps: Out,
) -> None:
    """Fill places ``start:stop`` of a curve with the first kept points of a range, their keys as scores."""
    codes, i, at = codes_of(coding), np.uint64(0), np.uint64(start)
    while at < np.uint64(stop):  # The next point overwrites one that is not kept, so there is no branch.
        out_bits[at], out_tps[at], out_fps[at] = flipped(keys[i], codes), tp_above + tps[i], fp_above + fps[i]
        at += np.uint64(kept[i])
        i += ONE


@kernel
def trapezoids(x: In, y: In) -> tuple[float, bool, bool]:
    """Twice the signed area under a line, and whether x ever rises and ever falls."""
    rises = falls = False
    for i in rows(1, x.size):
        rises |= x[i] > x[i - ONE]
        falls |= x[i] < x[i - ONE]
    return _pairs(y, x, 0, x.size)[0], rises, falls


@kernel
def unpack(keys: In, row_numbers: In, cells: In, order: Out, flags: Out, ends: Out) -> None:
    """From ordered cells whose weights are row numbers from 1: those rows, their labels, and where ties end."""
    for cell in range(cells.size - 1):
        stop = np.uint64(cells[cell + 1])
        for i in rows(cells[cell], stop):
            order[i], flags[i] = row_numbers[i] - 1, keys[i] & ONE
            ends[i] = i + ONE == stop or keys[i] >> ONE != keys[i + ONE] >> ONE
