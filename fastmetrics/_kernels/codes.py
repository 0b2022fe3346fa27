"""Loops that turn labels and keys into small integer codes, and order rows by them."""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, interpretable, kernel, prefetch
from fastmetrics._kernels.rows import AHEAD, rows

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""2**64 over the golden ratio: a multiplier that spreads nearby keys far apart."""
INVALID = 2


@kernel
@interpretable(lambda *_: True)
def span(values: In) -> tuple[int, int]:
    """The least and the greatest of some integers."""
    low = high = values[0]
    for i in range(values.size):
        low = min(low, values[i])
        high = max(high, values[i])
    return int(low), int(high)


@kernel
@interpretable(lambda *_: True)
def first_two(values: In) -> tuple[int, int]:
    """The first value, and the first that differs from it (or that value again)."""
    first = np.int64(values[0]).item()
    for start in range(0, values.size, 256):  # Only a loop with no early exit vectorises.
        block = values[start : start + 256]
        differs = False
        for i in range(block.size):
            differs |= block[i] != values[0]
        if differs:
            for i in range(block.size):
                if block[i] != values[0]:
                    return first, np.int64(block[i]).item()
    return first, first


@kernel
def whole(values: In, out: Out) -> bool:
    """Copy floats to int64, and say whether all were whole numbers that fit."""
    fine = True
    for i in range(values.size):
        value = np.float64(values[i])
        fits = (value == np.floor(value)) & (abs(value) < 2.0**63)
        out[i] = np.int64(value if fits else 0.0)
        fine &= fits
    return fine


@kernel
def mark(values: In, positive: int, negative: int, out: Out) -> None:
    """1 for the positive label, 0 for the negative one, INVALID for any other."""
    for i in range(values.size):
        out[i] = 1 if values[i] == positive else (0 if values[i] == negative else INVALID)


@kernel
def exceeds(scores: In, threshold: float, low: float, high: float, out: Out) -> None:
    """1 above the threshold, otherwise 0; INVALID for a score outside ``low..high``."""
    for i in range(scores.size):
        score = np.float64(scores[i])
        out[i] = np.uint8(score > threshold) if (score >= low) & (score <= high) else np.uint8(INVALID)


@kernel
def histogram(values: In, low: int, counts: Out) -> None:
    """Count each value, from ``low`` on. Those that have no place in ``counts`` go to its last."""
    last = np.uint64(counts.size - 1)
    for i in range(values.size):
        prefetch(values, i + AHEAD)
        counts[min(np.uint64(values[i] - low), last)] += 1  # A value below `low` wraps to a huge one.


@kernel
def add_tables(tables: In, start: int, stop: int, total: Out) -> None:
    """Add the places ``start..stop`` of each of some flat tables to those of ``total``."""
    for table in range(len(tables)):
        for i in rows(start, stop):
            total[i] += tables[table, i]


@kernel
def look_up(values: In, low: int, table: In, out: Out) -> None:
    """``table[values - low]``. All values must have a place in the table."""
    for i in range(values.size):
        prefetch(values, i + AHEAD)
        prefetch(out, i + AHEAD)
        out[i] = table[np.uint64(values[i] - low)]


@kernel
def place(codes: In, cursors: Out, values: In, out: Out) -> None:
    """Write each value at its code's cursor, and advance that: one step of a stable counting sort."""
    scattered = cursors.size > 1024 and out.itemsize > 1  # Then the places to write do not stay in the cache.
    for i in range(codes.size):
        prefetch(codes, i + AHEAD)
        prefetch(values, i + AHEAD)
        if scattered and i + 64 < codes.size:
            prefetch(out, cursors[np.uint64(codes[np.uint64(i + 64)])])
        code = np.uint64(codes[i])
        at = cursors[code]
        cursors[code] = at + 1
        out[np.uint64(at)] = values[i]


def _mixed(state: np.uint64) -> np.uint64:
    product = state * GOLDEN
    return product ^ (product >> np.uint64(32))


def _hash(words: In, row: int) -> np.uint64:
    state = _mixed(np.uint64(words[row, 0]))  # Most keys are one word, and so enter no loop.
    for j in range(1, words.shape[1]):
        state = _mixed(state ^ np.uint64(words[row, j]))
    return (state * GOLDEN) >> np.uint64(24)  # A product's low bits are poorly mixed.


@kernel
def intern(
    words: In, start: int, stop: int, table: Out, known: Out, count: int, codes: Out
) -> tuple[int, int]:
    """Number the distinct rows of ``words`` by first appearance, until ``known`` is full.

    ``table`` is an open-addressed index into the ``count`` rows of ``known``, -1 where free, with a
    power of two of places. Returns the row reached and the new count.
    """
    mask = np.uint64(table.size - 1)
    for row in rows(start, stop):
        at = _hash(words, row) & mask
        while True:
            code = table[at]
            if code < 0:
                if count == known.shape[0]:
                    return int(np.int64(row)), count
                for j in range(words.shape[1]):
                    known[count, j] = words[row, j]
                table[at] = codes[row] = count
                count += 1
                break
            same = known[np.uint64(code), 0] == words[row, 0]
            for j in range(1, words.shape[1]):
                same &= known[np.uint64(code), j] == words[row, j]
            if same:
                codes[row] = code
                break
            at = (at + np.uint64(1)) & mask
    return stop, count


@kernel
def within(values: In, low: float, high: float) -> bool:
    """Whether all values lie in ``low..high``. NaN does not."""
    inside = True
    for i in range(values.size):
        inside &= (values[i] >= low) & (values[i] <= high)
    return inside
