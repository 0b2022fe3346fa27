"""Put each query's rows in falling order of a key, as far down as the metrics look.

Query q has the rows ``bounds[q]:bounds[q + 1]``. Its rows are dealt into about a bucket each, between their highest and
lowest key, crowded buckets are dealt again, and one pass of insertion finishes. Equal keys keep their order.
"""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel
from fastmetrics._kernels.rows import ONE, rows

FEW = 12
"""So many rows are left to insertion."""
SHORT, LANES = 32, 64
"""``order_short`` takes lists of up to so many rows, and works on so many side by side."""
MOST_BUCKETS = 1 << 12
MOST_GRADES = 16
SWEEPS, SWEPT_ROWS = 4, 32
"""How often pairs are swapped before insertion, in lists of more than so many rows."""
_ALL_BUT_SIGN = np.int64(2**63 - 1)


@kernel
def survey(relevance: In, scores: In, low: float, high: float, bounds: In, relevant: Out) -> tuple[bool, int]:
    """Count each query's relevant rows, and check the values.

    Returns whether all are fine, and the top grade; -1 unless relevance is whole and from 0 to ``MOST_GRADES``.
    """
    fine, graded, top = True, True, np.int32(0)
    for i in range(relevance.size):
        value = relevance[i]
        fine &= (value >= low) & (value <= high) & (scores[i] < np.inf)
        grade = np.int32(value if (value >= 0) & (value <= MOST_GRADES) else 0.0)
        graded &= grade == value
        top = max(top, grade)
    for query in range(relevant.size):
        count = 0
        for i in rows(bounds[query], bounds[query + 1]):
            count += relevance[i] > 0
        relevant[query] = count
    return fine, int(top) if graded else -1


@kernel
def best_grades(relevance: In, bounds: In, relevant: In, top: int, depth: int, out: Out, ends: Out) -> None:
    """Each query's ``depth`` highest grades above 0, found by counting. They become ``out[bounds[q]:ends[q]]``.

    ``out`` needs ``SHORT`` spare places at its end.
    """
    for query in range(ends.size):
        start, stop = bounds[query], bounds[query + 1]
        at, end, grade = start, start + min(depth, relevant[query]), top
        while at < end and grade > 0:
            count = 0
            for i in rows(start, stop):
                count += relevance[i] == grade
            for i in rows(0, SHORT):  # Writing too many is quicker than a loop whose length is a surprise.
                out[np.uint64(at) + i] = grade
            for i in rows(at + SHORT, min(at + count, end)):
                out[i] = grade
            at, grade = at + count, grade - 1
        ends[query] = end


def _rising(bits: np.int64) -> np.int64:
    """A float's bits as an integer that rises with it, or the reverse."""
    return bits ^ ((bits >> 63) & _ALL_BUT_SIGN)


def _as_integer(key: float) -> np.int64:
    return _rising(np.float64(key + 0.0).view(np.int64))  # The sum turns -0.0 into 0.0.


def _choose_buckets(keys: Out, size: int, count: int, by_value: bool, buckets: Out) -> bool:
    """Give each of the first ``size`` keys one of ``count`` buckets, or return False if all are equal.

    Buckets of equal width suit most scores. Buckets of equally many floats suit the rest, and bound the rounds.
    """
    low = high = _as_integer(keys[0])
    for i in rows(0, size):
        low, high = min(low, _as_integer(keys[i])), max(high, _as_integer(keys[i]))
    if low == high:
        return False
    highest = np.int64(_rising(high)).view(np.float64)
    scale = (count - 0.5) / (highest - np.int64(_rising(low)).view(np.float64))
    if by_value and 0 < scale < np.inf:
        for i in rows(0, size):
            buckets[i] = np.int32((highest - keys[i]) * scale)
    else:
        shift = np.uint64(0)
        while (np.uint64(high) - np.uint64(low)) >> shift >= np.uint64(count):
            shift += ONE
        for i in rows(0, size):
            buckets[i] = (np.uint64(high) - np.uint64(_as_integer(keys[i]))) >> shift
    return True


def _keep_buckets(keys: Out, cargo: Out, buckets: Out, size: int, count: np.uint64, chosen: Out) -> None:
    """Move the rows of the first ``count`` buckets to the front, without a branch that depends on them."""
    kept = np.uint64(0)
    for i in rows(0, size):
        chosen[kept] = i
        kept += np.uint64(buckets[i] < count)
    for j in range(kept):
        i = chosen[j]
        keys[j], cargo[j], buckets[j] = keys[i], cargo[i], buckets[i]


def _swap_pairs(keys: Out, cargo: Out) -> None:
    """Order each pair of neighbours without a branch, which spares insertion most of its surprises."""
    for i in range(keys.size // 2):
        a, b, of_a, of_b = keys[2 * i], keys[2 * i + 1], cargo[2 * i], cargo[2 * i + 1]
        swap = a < b
        keys[2 * i], keys[2 * i + 1] = b if swap else a, a if swap else b
        cargo[2 * i], cargo[2 * i + 1] = of_b if swap else of_a, of_a if swap else of_b


def _insert(keys: Out, cargo: Out, start: int, stop: int) -> None:
    for i in rows(start + 1, stop):
        key = keys[i]
        if keys[i - ONE] < key:
            carried, j = cargo[i], np.uint64(i)
            while j > np.uint64(start) and keys[j - ONE] < key:
                keys[j], cargo[j] = keys[j - ONE], cargo[j - ONE]
                j -= ONE
            keys[j], cargo[j] = key, carried


def _end_of_retrieved(keys: Out, first: int, end: int) -> int:
    while end > first and keys[end - 1] == -np.inf:
        end -= 1
    return end


@kernel
def order(
    keys: In,
    cargo: In,
    bounds: In,
    depth: int,
    out_keys: Out,
    out_cargo: Out,
    ends: Out,
    spare_keys: Out,
    spare_cargo: Out,
    buckets: Out,
    chosen: Out,
    counts: Out,
    stack: Out,
) -> None:
    """Order each query's keys, with their cargo, into ``out_keys[bounds[q]:ends[q]]``. Keys of -inf are left out.

    That has at least the first ``depth`` rows, and all that tie with them. The arrays after ``ends`` are scratch.
    For queries of up to n rows they need n places, but ``counts`` ``MOST_BUCKETS`` and ``stack`` (n // FEW + 1, 3).
    """
    for query in range(ends.size):
        first, end = bounds[query], bounds[query + 1]
        wanted = first + min(depth, end - first)
        for i in rows(first, end):
            out_keys[i], out_cargo[i] = keys[i], cargo[i]
        stack[0, 0], stack[0, 1], stack[0, 2] = first, end, 0
        waiting = np.int64(end - first > FEW)
        while waiting:
            waiting -= 1
            start, stop, round_ = stack[waiting, 0], stack[waiting, 1], stack[waiting, 2]
            size = stop - start
            for i in rows(0, size):
                spare_keys[i] = out_keys[np.uint64(start) + i]
                spare_cargo[i] = out_cargo[np.uint64(start) + i]
            count = min(size, MOST_BUCKETS)
            if not _choose_buckets(spare_keys, size, count, round_ % 3 != 2, buckets):
                continue
            for bucket in rows(0, count):
                counts[bucket] = 0
            for i in rows(0, size):
                counts[buckets[i]] += 1

            at, used, enough = start, np.uint64(0), min(stop, wanted)
            while at < enough:  # Counts become cursors.
                filled = counts[used]
                if filled > FEW:
                    stack[waiting, 0], stack[waiting, 1], stack[waiting, 2] = at, at + filled, round_ + 1
                    waiting += 1
                counts[used] = at
                at, used = at + filled, used + ONE
            if at < stop:  # No metric looks at the other buckets.
                _keep_buckets(spare_keys, spare_cargo, buckets, size, used, chosen)
                end = at
            for i in rows(0, at - start):
                to = np.uint64(counts[buckets[i]])
                counts[buckets[i]] = to + ONE
                out_keys[to], out_cargo[to] = spare_keys[i], spare_cargo[i]
        for sweep in range(SWEEPS if end - first > SWEPT_ROWS else 0):
            _swap_pairs(out_keys[first + sweep % 2 : end], out_cargo[first + sweep % 2 : end])
        _insert(out_keys, out_cargo, first, end)
        ends[query] = _end_of_retrieved(out_keys, first, end)


@kernel
def order_short(
    keys: In, cargo: In, bounds: In, out_keys: Out, out_cargo: Out, ends: Out, tile: Out, places: Out
) -> None:
    """As ``order`` for whole lists of up to ``SHORT`` rows. The last two are scratch of shape (SHORT, LANES).

    Comparing all pairs of a list gives each row its place. That has no branch, and vectorises across lists.
    """
    for first in range(0, ends.size, LANES):
        lanes, longest = min(LANES, ends.size - first), 0
        starts = bounds[first:]
        for lane in rows(0, lanes):
            longest = max(longest, starts[lane + ONE] - starts[lane])
        for i in rows(0, longest):
            for lane in rows(0, lanes):
                tile[i, lane], places[i, lane] = -np.inf, i  # So the padding of a shorter list stays last.
        for lane in rows(0, lanes):
            start, stop = starts[lane], starts[lane + ONE]
            for i in rows(0, stop - start):
                tile[i, lane] = keys[np.uint64(start) + i]
        for i in rows(0, longest):
            for later in rows(i + ONE, longest):
                for lane in rows(0, lanes):
                    overtakes = np.int64(tile[later, lane] > tile[i, lane])
                    places[i, lane] += overtakes
                    places[later, lane] -= overtakes
        for lane in rows(0, lanes):
            start, stop = starts[lane], starts[lane + ONE]
            for i in rows(0, stop - start):
                row, to = np.uint64(start) + i, np.uint64(start + places[i, lane])
                out_keys[to], out_cargo[to] = keys[row], cargo[row]
            ends[np.uint64(first) + lane] = _end_of_retrieved(out_keys, start, stop)
