"""Order packed keys, with their weights: a radix sort of their leading bits, and insertion for the rest.

A key's lowest bit is its label, and takes no part. Keys with equal scores keep their order.
"""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel
from fastmetrics._kernels.rows import ONE, rows

FEW = 24
"""Insertion moves a key at most this far. Keys that are more mixed up get a radix sort of their own."""
SPARE_BITS = 7
"""Leading bits to sort beyond those that number the keys, so that few keys agree in all of them."""
MAX_DIGIT_BITS = 12
COUNTS = 2 << MAX_DIGIT_BITS
"""Places for the counts of both digits."""


def _bit_length(x: np.uint64) -> int:
    """The number of bits in a positive ``x``, from its exponent as a float. One more if that rounds up."""
    return int(np.float64(x).view(np.int64) >> 52) - 1022


def _scatter(
    keys: In,
    w: In | None,
    base: np.uint64,
    shift: np.uint64,
    mask: np.uint64,
    cursors: Out,
    out: Out,
    out_w: Out | None,
    start: int,
    stop: int,
) -> None:
    """One pass of a radix sort: write each key at the cursor of its digit."""
    for i in rows(start, stop):
        key = keys[i]
        digit = (key - base) >> shift & mask
        to = cursors[digit]
        cursors[digit] = to + ONE
        out[to] = key
        if w is not None and out_w is not None:
            out_w[to] = w[i]


def _sort_leading_bits(
    keys: Out, w: Out | None, start: int, stop: int, spare: Out, spare_w: Out, counts: Out
) -> tuple[np.uint64, np.uint64]:
    """Order some keys by ``(key - base) >> shift``, which has two digits. Returns that base and shift."""
    least = greatest = keys[start]
    for i in rows(start, stop):
        least, greatest = min(least, keys[i]), max(greatest, keys[i])
    base = np.uint64(least) & ~ONE
    span = np.uint64(greatest) - base
    if span <= ONE:  # All have the same score.
        return base, ONE
    score_bits = _bit_length(span) - 1
    wanted_bits = min(_bit_length(np.uint64(stop - start)) + SPARE_BITS, score_bits + 1)
    digit_bits = min(wanted_bits >> 1, MAX_DIGIT_BITS)
    shift = np.uint64(max(score_bits - 2 * digit_bits, 0) + 1)
    high_shift, digits = shift + np.uint64(digit_bits), ONE << np.uint64(digit_bits)
    mask = digits - ONE

    low_counts, high_counts = counts, counts[digits:]
    for digit in range(digits + digits):
        counts[digit] = 0
    for i in rows(start, stop):
        leading = (keys[i] - base) >> shift
        low_counts[leading & mask] += ONE
        high_counts[leading >> np.uint64(digit_bits)] += ONE
    low_at = high_at = start
    for digit in range(digits):  # Each count becomes the place of its digit's first key.
        low_counts[digit], low_at = low_at, low_at + low_counts[digit]
        high_counts[digit], high_at = high_at, high_at + high_counts[digit]
    _scatter(keys, w, base, shift, mask, low_counts, spare, spare_w, start, stop)
    _scatter(spare, spare_w, base, high_shift, mask, high_counts, keys, w, start, stop)
    return base, shift


def _next_out_of_order(keys: In, first: int, stop: int) -> int:
    """The first place from ``first`` on whose key belongs before its neighbour, or else ``stop``."""
    for i in rows(first, stop):
        if keys[i - ONE] > keys[i] | ONE:
            return int(np.int64(i))
    return stop


def _insert(keys: Out, w: Out | None, start: int, at: int) -> None:
    """Move a key back to its place among the ordered keys ``start:at``."""
    to = np.uint64(at)
    key, weight = keys[to], 0.0 if w is None else w[to]
    while to > np.uint64(start) and keys[to - ONE] > key | ONE:
        keys[to] = keys[to - ONE]
        if w is not None:
            w[to] = w[to - ONE]
        to -= ONE
    keys[to] = key
    if w is not None:
        w[to] = weight


@kernel
def sort(keys: Out, w: Out | None, cells: In, spare: Out, spare_w: Out, counts: Out, stack: Out) -> None:
    """Order each of ``keys[cells[c]:cells[c + 1]]``.

    For n keys in all, ``spare`` and ``spare_w`` need n places, ``counts`` needs ``COUNTS`` of uint32, and
    ``stack``, which holds the bounds of the stretches that wait, 2 (n // FEW + 1).
    """
    for cell in range(cells.size - 1):
        stack[0], stack[1] = cells[cell], cells[cell + 1]
        depth = 2
        while depth:
            depth -= 2
            start, stop = stack[depth], stack[depth + 1]
            if stop - start > 256 and _next_out_of_order(keys, start + 1, stop) == stop:
                continue  # Rows often come ranked already. Otherwise this look ends within a few keys.
            base = shift = np.uint64(0)
            if stop - start > FEW // 2:
                base, shift = _sort_leading_bits(keys, w, start, stop, spare, spare_w, counts)
            at = stop if shift == ONE else start + 1  # With a shift of 1, only the label was left out.
            while at < stop:
                at = _next_out_of_order(keys, at, stop)
                if at == stop:
                    break
                if at - FEW < start or keys[at - FEW] <= keys[at] | ONE:
                    _insert(keys, w, start, at)
                    at += 1
                    continue
                # Many keys share their leading bits with this one. They wait for a radix sort of their own.
                leading, first = (keys[at] - base) >> shift, at
                while first > start and (keys[first - 1] - base) >> shift == leading:
                    first -= 1
                while at < stop and (keys[at] - base) >> shift == leading:
                    at += 1
                stack[depth], stack[depth + 1] = first, at
                depth += 2
