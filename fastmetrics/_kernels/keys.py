"""Loops that turn scores into unsigned keys, which rise as scores fall, and deal them into score ranges.

A *packed* key is shifted left to make room for the label in its lowest bit. The top bit that it
loses is the same for all keys of one *cell*, so no score loses a bit. ``coding`` describes the
scores' dtype; see ``_summaries/scores.py``.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel, reorder
from fastmetrics._kernels.rows import ONE, bad_weight, rows, slot_rows
from fastmetrics._kernels.trie import bin_of, descend, layout_of


def _unpack_coding(coding: In) -> Any:
    return coding[0], coding[1], coding[2], coding[3], coding[4]


def _key(bits: In, i: Any, coding: Any) -> Any:
    top, flip_low, flip_high, _, minus_zero = coding
    value = bits.dtype.type(0) if bits[i] == minus_zero else bits[i]
    return bits.dtype.type(value ^ (flip_high if value >= top else flip_low))


def _is_bad(bits: In, flags: In, w: In | None, i: Any, coding: Any) -> bool:
    top, _, _, infinity, _ = coding
    return (bits.dtype.type(bits[i] & ~top) >= infinity) | (np.int64(flags[i]) >> 1 != 0) | bad_weight(w, i)


def _packed(key: Any, flag: Any) -> Any:
    return key << ONE | np.uint64(flag)


@kernel
def to_keys(bits: In, codes: In, keys: Out) -> None:
    coding = _unpack_coding(codes)
    for i in range(bits.size):
        keys[i] = _key(bits, i, coding)


@kernel
def to_scores(keys: In, codes: In, bits: Out) -> None:
    """The inverse of ``to_keys``. It may work in place."""
    top, flip_low, flip_high, _, _ = _unpack_coding(codes)
    for i in range(keys.size):
        bits[i] = keys[i] ^ (flip_high if keys[i] >= top else flip_low)


@kernel
def pack(
    bits: In, flags: In, w: In | None, bounds: In | None, codes: In, keys: Out, out_w: Out | None, cells: Out
) -> bool:
    """Pack each slot's rows into two cells, by their keys' top bit. Returns False for a bad row."""
    coding, bad = _unpack_coding(codes), False
    cells[0] = 0
    for slot in range(cells.size // 2):
        start, stop = slot_rows(bounds, slot, bits.size)
        high = 0
        for i in rows(start, stop):
            key = _key(bits, i, coding)
            keys[i] = _packed(key, flags[i])
            high += key >= coding[0]
            bad |= _is_bad(bits, flags, w, i, coding)
            if w is not None and out_w is not None:
                out_w[i] = w[i]
        cells[2 * slot + 1], cells[2 * slot + 2] = stop - high, stop
        if 0 < high < stop - start:
            front, back = np.uint64(start), np.uint64(stop - high)
            for i in rows(start, stop):
                key = _key(bits, i, coding)
                is_high = np.uint64(key >= coding[0])
                to = back if is_high else front
                front, back = front + ONE - is_high, back + is_high
                keys[to] = _packed(key, flags[i])
                if w is not None and out_w is not None:
                    out_w[to] = w[i]
    return not bad


def _resolve(bits: In, coding: Any, nodes: In, table: In, ranges: Out, unsure: Out, left: Any) -> None:
    """Take the first ``left`` rows in ``unsure`` down the trie, level by level so that no branch is random."""
    while left:
        count, left = left, np.uint64(0)
        for j in range(count):
            i = unsure[j]
            ranges[i] = descend(ranges[i], _key(bits, i, coding), nodes, table)
        for j in range(count):
            unsure[left] = i = unsure[j]
            left += np.uint64(ranges[i] < 0)


@reorder
def _class_totals(keys: In, w: In | None, start: Any, stop: Any) -> tuple[float, float]:
    if w is None:
        ones = np.uint64(0)
        for i in rows(start, stop):
            ones += keys[i] & ONE
        return float(ones), stop - start - float(ones)
    positive = negative = 0.0
    for i in rows(start, stop):
        positive += w[i] if keys[i] & ONE else 0.0
        negative += 0.0 if keys[i] & ONE else w[i]
    return positive, negative


@kernel
def deal(
    bits: In,
    flags: In,
    w: In | None,
    codes: In,
    nodes: In,
    table: In,
    packed: Out,
    ranges: Out,
    unsure: Out,
    keys: Out,
    out_w: Out | None,
    offsets: Out,
    totals: Out,
) -> bool:
    """Group one block's packed keys by score range: range r becomes ``keys[offsets[r]:offsets[r + 1]]``.

    Adds each range's positive and negative weight to ``totals``. ``offsets`` starts as zeros and
    has two places more than there are ranges; ``packed``, ``ranges`` and ``unsure`` are scratch.
    ``keys`` may be ``bits``.
    """
    coding, layout, bad = _unpack_coding(codes), layout_of(nodes[0]), False
    for i in range(bits.size):
        key = _key(bits, i, coding)
        packed[i], ranges[i] = _packed(key, flags[i]), bin_of(key, layout)
        bad |= _is_bad(bits, flags, w, i, coding)
    counts, cursors, left = offsets[2:], offsets[1:], np.uint64(0)
    for i in range(bits.size):
        entry = table[np.uint32(ranges[i])]
        ranges[i], unsure[left] = entry, i
        left += np.uint64(entry < 0)
    _resolve(bits, coding, nodes, table, ranges, unsure, left)
    for i in range(bits.size):
        counts[np.uint32(ranges[i])] += 1
    for j in range(1, counts.size):
        counts[j] += counts[j - 1]
    for i in range(bits.size):
        r = np.uint32(ranges[i])
        to = cursors[r]
        cursors[r] = to + ONE
        keys[to] = packed[i]
        if w is not None and out_w is not None:
            out_w[to] = w[i]
    for j in range(totals.shape[0]):
        positive, negative = _class_totals(keys, out_w, np.int64(offsets[j]), np.int64(offsets[j + 1]))
        totals[j, 0] += positive
        totals[j, 1] += negative
    return not bad


def gather(keys: In, w: In | None, offsets: In, block: int, r: int, out: Out, out_w: Out | None) -> None:
    """Collect range ``r`` from every block that ``deal`` has grouped."""
    at = np.uint64(0)
    for b in range(offsets.shape[0]):
        start, size = np.uint64(b * block + offsets[b, r]), np.uint64(offsets[b, r + 1] - offsets[b, r])
        for i in range(size):
            out[at + i] = keys[start + i]
            if w is not None and out_w is not None:
                out_w[at + i] = w[start + i]
        at += size


@kernel
def route(
    bits: In, slots: In | None, codes: In, entries: In, nodes: In, table: In, unsure: Out, out: Out
) -> None:
    """Each row's range, from its slot's entry in a trie. ``unsure`` is scratch."""
    left = np.uint64(0)
    for i in range(bits.size):
        entry = entries[0 if slots is None else np.uint32(slots[i])]
        out[i], unsure[left] = entry, i
        left += np.uint64(entry < 0)
    _resolve(bits, _unpack_coding(codes), nodes, table, out, unsure, left)
