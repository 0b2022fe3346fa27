"""Order packed keys, with their weights, by recursive distribution into about one bucket for each key.

A key's lowest bit is its label, and is left in any order among equal scores.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel
from fastmetrics._kernels.rows import ONE, rows

FEW = 24
"""A bucket up to this size is left to the insertion pass."""
MAX_BUCKET_BITS = 17


def _exponent(x: Any) -> Any:
    """The number of bits in a positive ``x``; one more if it rounds up to a power of two."""
    return (np.float64(x).view(np.int64) >> 52) - 1022


def _distribute(
    keys: Out, w: Out | None, spare: Out, spare_w: Out, counts: Out, words: Out, stack: Out, depth: Any
) -> Any:
    """Spread the stretch on top of ``stack`` over buckets, and push those that are still crowded.

    Returns the stack's depth, and whether each bucket holds a single score.
    """
    depth -= 1
    start, stop = stack[2 * depth], stack[2 * depth + 1]
    low = high = keys[start]
    for i in rows(start, stop):
        low, high = min(low, keys[i]), max(high, keys[i])
    base = np.uint64(low) & ~ONE
    if np.uint64(high) - base <= ONE:
        return depth, True
    bits = min(_exponent(np.uint64(stop - start)) + 1, MAX_BUCKET_BITS)
    shift = np.uint64(max(1, _exponent(np.uint64(high) - base) - bits))
    buckets = (np.uint64(high) - base >> shift) + ONE
    for b in range(buckets):
        counts[b] = 0
    for i in rows(start, stop):
        counts[keys[i] - base >> shift] += 1
    fullest = counts[0]
    for b in range(buckets):
        fullest = max(fullest, counts[b])
    if fullest > FEW and shift > ONE:
        at = start
        for b in range(buckets):
            if counts[b] > FEW:
                stack[2 * depth], stack[2 * depth + 1] = at, at + counts[b]
                depth += 1
            at += counts[b]
    lane, before = np.uint64(8 * counts.itemsize), np.uint64(0)
    ones = ~np.uint64(0) // ((ONE << lane) - ONE)
    for i in range((buckets * lane >> np.uint64(6)) + ONE):  # From counts to their starts:
        sums = words[i] * ones  # one multiplication sums all the counts in a word.
        words[i] = (sums << lane) + before
        before += (sums >> np.uint64(64) - lane) * ones
    for i in rows(start, stop):
        key = keys[i]
        b = key - base >> shift
        to = counts[b]
        counts[b] = to + ONE
        spare[to] = key
        if w is not None:
            spare_w[to] = w[i]
    for i in range(np.uint64(stop - start)):
        keys[np.uint64(start) + i] = spare[i]
        if w is not None:
            w[np.uint64(start) + i] = spare_w[i]
    return depth, shift == ONE


def _swap_pairs(keys: Out) -> None:
    """Order each pair of neighbours without a branch, which spares the insertion pass most of its moves."""
    for i in range(keys.size // 2):
        a, b = keys[2 * i], keys[2 * i + 1]
        keys[2 * i], keys[2 * i + 1] = min(a, b), max(a, b)


def _insert(keys: Out, w: Out | None, start: int, stop: int) -> None:
    for i in rows(start + 1, stop):
        key = keys[i]
        if keys[i - ONE] > key | ONE:
            share = 0.0 if w is None else w[i]
            j = np.uint64(i)
            while j > np.uint64(start) and keys[j - ONE] > key | ONE:
                keys[j] = keys[j - ONE]
                if w is not None:
                    w[j] = w[j - ONE]
                j -= ONE
            keys[j] = key
            if w is not None:
                w[j] = share


@kernel
def sort(
    keys: Out, w: Out | None, cells: In, spare: Out, spare_w: Out, counts: Out, words: Out, stack: Out
) -> None:
    """Order each of ``keys[cells[c]:cells[c + 1]]``.

    For cells of up to n keys, ``spare`` needs n places, ``counts`` (of a dtype that holds n) 4 more
    than the lesser of 4 n and ``2**MAX_BUCKET_BITS``, and ``stack`` 2 (n // FEW + 1).
    ``words`` is the memory of ``counts`` as uint64.
    """
    for cell in range(cells.size - 1):
        start, stop = cells[cell], cells[cell + 1]
        stack[0], stack[1] = start, stop
        depth = np.int64(stop - start > FEW // 2)
        ordered = depth > 0
        while depth:
            depth, exact = _distribute(keys, w, spare, spare_w, counts, words, stack, depth)
            ordered &= exact
        if ordered:
            continue
        if w is None:
            for parity in range(min(4, stop - start)):
                _swap_pairs(keys[start + (parity & 1) : stop])
        _insert(keys, w, start, stop)
