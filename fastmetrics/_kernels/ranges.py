"""Deal scored rows into score ranges, and finish those ranges."""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel, prefetch, reorder
from fastmetrics._kernels.curves import (
    FP_ABOVE,
    NEGATIVE,
    POSITIVE,
    PRECISION,
    TP_ABOVE,
    count_pairs,
    sum_of_precisions,
    tally,
)
from fastmetrics._kernels.keys import Codes, codes_of, is_bad, key_of, packed_key
from fastmetrics._kernels.rows import ONE, rows
from fastmetrics._kernels.sort import sort
from fastmetrics._kernels.trie import bin_of, descend, layout_of

ROWS = 2
"""A range's totals are its POSITIVE weight, its NEGATIVE weight and its number of ROWS."""
STRIP = 64
"""Rows that are read and looked up together. Meanwhile, those ``AHEAD`` are on their way from memory."""
AHEAD = 320
LANES = np.uint64(4)
"""Rows take turns at this many copies of a count, so that a run of ties does not queue for a single one."""
LINE = 8
"""The 64-bit values in a cache line."""


def _count(counts: Out, entry: int, nodes: In, row: int) -> None:
    """Count a row for its range. Nodes, whose entries are negative, are counted too: that spares a branch."""
    counts[np.uint64(entry + len(nodes)) * LANES + np.uint64(row) % LANES] += ONE


def _list_unsure(ranges: In, start: int, stop: int, unsure: Out, left: np.uint64) -> np.uint64:
    """Add the rows whose entry is still a node to the ``left`` in ``unsure``, and return how many it has."""
    for i in rows(start, stop):
        unsure[left] = i  # The next row overwrites one that is sure, so there is no branch.
        left += np.uint64(ranges[i] < 0)
    return left


def _resolve(
    bits: In,
    codes: Codes,
    nodes: In,
    table: In,
    ranges: Out,
    unsure: Out,
    left: np.uint64,
    counts: Out | None,
) -> None:
    """Take the first ``left`` rows in ``unsure`` down the trie, level by level so that no branch is random."""
    while left:
        count, left = left, np.uint64(0)
        for j in range(count):
            i = unsure[j]
            ranges[i] = descend(ranges[i], key_of(bits[i], codes), nodes, table)
        for j in range(count):
            unsure[left] = i = unsure[j]
            left += np.uint64(ranges[i] < 0)
            if counts is not None:
                _count(counts, ranges[i], nodes, j)


@reorder
def _class_totals(keys: In, w: In | None, start: int, stop: int) -> tuple[float, float]:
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
    coding: In,
    nodes: In,
    table: In,
    packed: Out,
    ranges: Out,
    unsure: Out,
    counts: Out,
    cursors: Out,
    keys: Out,
    out_w: Out | None,
    offsets: Out,
    totals: Out,
) -> bool:
    """Group one block's packed keys by score range: range r becomes ``keys[offsets[r]:offsets[r + 1]]``.

    Adds to each range's ``totals``, and returns False for a bad row. ``packed``, ``ranges`` and
    ``unsure`` are scratch for each row, ``counts`` for each lane of each node and range, and ``cursors`` for
    each range. ``keys`` may be ``bits``.
    """
    codes, root, bad = codes_of(coding), layout_of(nodes[0]), False
    for place in range(counts.size):
        counts[place] = 0
    left = np.uint64(0)
    for start in range(0, bits.size, STRIP):
        stop = min(start + STRIP, bits.size)
        for i in rows(start, stop):  # This loop is apart from the look-ups, so that it is vectorised.
            key = key_of(bits[i], codes)
            packed[i], ranges[i] = packed_key(key, flags[i]), bin_of(key, root)
            bad |= is_bad(bits, flags, w, i, codes)
        for i in range(start + AHEAD, start + AHEAD + STRIP, LINE):
            prefetch(bits, i)
            prefetch(flags, i)
            prefetch(keys, i)
            if w is not None and out_w is not None:
                prefetch(w, i)
                prefetch(out_w, i)
        signs = 0
        for i in rows(start, stop):
            ranges[i] = entry = table[np.uint32(ranges[i])]
            _count(counts, entry, nodes, i)
            signs |= entry
        if signs < 0:
            left = _list_unsure(ranges, start, stop, unsure, left)
    _resolve(bits, codes, nodes, table, ranges, unsure, left, counts)

    # Cursors in ``offsets`` itself would share cache lines with the thread that has the next block.
    offsets[0] = so_far = 0
    for r in range(len(totals)):
        cursors[r] = so_far
        for lane in range(LANES):
            so_far += counts[np.uint64(r + len(nodes)) * LANES + lane]
        offsets[r + 1] = so_far
    for i in range(bits.size):
        number = np.uint32(ranges[i])
        to = cursors[number]
        cursors[number] = to + ONE
        keys[to] = packed[i]
        if w is not None and out_w is not None:
            out_w[to] = w[i]

    for r in range(len(totals)):
        start, stop = int(offsets[r]), int(offsets[r + 1])
        positive, negative = _class_totals(keys, out_w, start, stop)
        totals[r, POSITIVE] += positive
        totals[r, NEGATIVE] += negative
        totals[r, ROWS] += stop - start
    return not bad


def _gather(
    keys: In, w: In | None, offsets: In, block: int, r: int, out: Out, out_w: Out | None
) -> np.uint64:
    """Collect range ``r`` from every block that ``deal`` has grouped, and return its number of rows."""
    at = np.uint64(0)
    for b in range(len(offsets)):
        later = min(b + 3, len(offsets) - 1)  # The processor cannot foresee the jump to another block.
        for place in range(later * block + offsets[later, r], later * block + offsets[later, r + 1], LINE):
            prefetch(keys, place)
            if w is not None:
                prefetch(w, place)
        start, size = np.uint64(b * block + offsets[b, r]), np.uint64(offsets[b, r + 1] - offsets[b, r])
        for i in range(size):
            out[at + i] = keys[start + i]
            if w is not None and out_w is not None:
                out_w[at + i] = w[start + i]
        at += size
    return at


@kernel
def finish(
    first: int,
    last: int,
    dealt: In,
    dealt_w: In | None,
    offsets: In,
    block: int,
    numbers: In,
    first_high: int,
    only_counted: In,
    totals: In,
    keys: Out,
    w: Out | None,
    spare: Out,
    tps: Out,
    fps: Out,
    counts: Out,
    stack: Out,
    cells: Out,
    points: Out,
    with_keys: bool,
    contexts: In,
    records: Out,
) -> None:
    """Order and tally several ranges, in one call so that threads seldom wait for the GIL.

    They are ``numbers[first:last]``; ``only_counted``, ``totals``, ``contexts`` and ``records`` have the same
    index. Keys have their top bit set from range ``first_high`` on. Pairs are counted unless ``records`` is
    empty, and precisions are summed unless ``contexts`` is. The last range's keys and points stay in the
    workspace, whose arrays ``sort`` and ``tally`` describe.
    """
    for index in range(first, last):
        if only_counted[index]:  # All its rows have one score, so it has one point after the origin.
            tps[0], fps[0], tps[1], fps[1] = 0.0, 0.0, totals[index, POSITIVE], totals[index, NEGATIVE]
            points[0], points[1] = 0, 2
        else:
            size = np.int64(_gather(dealt, dealt_w, offsets, block, numbers[index], keys, w))
            cells[0], cells[1], cells[2] = 0, size if numbers[index] < first_high else 0, size
            sort(keys, w, cells, spare, tps, counts, stack)
            tally(keys, w, cells, with_keys, spare, tps, fps, points)
        if records.size:
            count_pairs(tps, fps, 0, points[1], records[index])
        if contexts.size:
            tp_above, fp_above = contexts[index, TP_ABOVE], contexts[index, FP_ABOVE]
            records[index, PRECISION] = sum_of_precisions(tps, fps, 0, points[1], tp_above, fp_above)


@kernel
def route(
    bits: In, slots: In | None, coding: In, entries: In, nodes: In, table: In, unsure: Out, out: Out
) -> None:
    """Each row's range, from its slot's entry in a trie. ``unsure`` is scratch."""
    for i in range(bits.size):
        out[i] = entries[0 if slots is None else np.uint32(slots[i])]
    left = _list_unsure(out, 0, bits.size, unsure, np.uint64(0))
    _resolve(bits, codes_of(coding), nodes, table, out, unsure, left, None)
