"""Cut many scored rows into score ranges, each small enough to be ordered in cache."""

from __future__ import annotations

import threading
from functools import lru_cache

import numpy as np

from fastmetrics._inputs.arrays import cut
from fastmetrics._kernels import keys as loops
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._summaries.points import Points, Workspace
from fastmetrics._summaries.scores import CODINGS, Coding, Scored
from fastmetrics._summaries.slots import unexplained

RANGE_ROWS = 1 << 15
MAX_RANGES = 1024
SAMPLES_PER_RANGE = 32
BINS_PER_RANGE = 64


@lru_cache(8)
def _fractions(count: int) -> Array:
    """Fixed, scattered points in [0, 1): one in each of ``count`` equal parts."""
    steps = np.arange(count, dtype=np.uint64)
    jitter = (steps * steps * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(44)
    return (steps + jitter / 2**20) / count


def sample_rows(rows: int, count: int) -> Array:
    """The row numbers of a sample. They depend on the number of rows alone."""
    return (_fractions(count) * rows).astype(np.int64)


def edges_from(sample: Array, step: int, coding: Coding) -> tuple[Array, Array]:
    """Every ``step``-th of some sorted keys, and the edges that must be kept exactly.

    Those are where the top bit changes, and on both sides of each score that fills a range by itself.
    """
    quantiles = sample[step::step]
    heavy = quantiles[1:][quantiles[1:] == quantiles[:-1]]
    return quantiles, np.concatenate([heavy, heavy + 1, coding.codes[:1]])


def _plan(sample: Array, coding: Coding) -> tuple[Array, Array, Array]:
    """The ranges' edges, and a layout and table through which ``deal`` finds a key's range in one step."""
    low, high = int(sample[1]), int(sample[-2])
    widest = 1 + int(np.diff(sample[1:-1]).argmax())  # Such as the gap between the two signs.
    gap_start, gap_stop = int(sample[widest]), int(sample[widest + 1])
    covered = high - low - (gap_stop - gap_start)
    shift = (covered // (len(sample) * BINS_PER_RANGE // SAMPLES_PER_RANGE * 2)).bit_length()
    layout = np.array([low, gap_start, gap_stop, high, shift], sample.dtype)
    starts = (np.arange((covered >> shift) + 1, dtype=sample.dtype) << layout[4]) + layout[0]
    starts[starts > layout[1]] += layout[2] - layout[1]
    starts[0] = 0

    bins = np.empty(len(sample), np.uint32)
    loops.to_bins(sample, layout, bins)
    quantiles, exact = edges_from(sample, SAMPLES_PER_RANGE, coding)
    at = bins[SAMPLES_PER_RANGE::SAMPLES_PER_RANGE]
    crowded = np.bincount(bins)[at] > 2 * SAMPLES_PER_RANGE
    edges = np.unique(np.concatenate([np.where(crowded, quantiles, starts[at]), exact]))
    edges = edges[edges > 0]

    at = np.empty(len(edges), np.uint32)
    loops.to_bins(edges, layout, at)
    inside = edges != starts[at]
    table = np.bincount(at + inside, minlength=len(starts) + 1).cumsum().astype(np.uint16)
    table[at[inside]] |= loops.SEARCH
    return edges, layout, table


class Ranges:
    """Rows dealt into ranges, from the highest scores down. ``totals`` has each one's class weights."""

    def __init__(self, rows: Scored) -> None:
        size, coding = len(rows.scores), CODINGS[rows.scores.dtype]
        wanted = min(max(size // RANGE_ROWS, 8), MAX_RANGES)
        sample = np.sort(coding.keys(rows.scores[sample_rows(size, wanted * SAMPLES_PER_RANGE)]))
        edges, layout, table = _plan(sample, coding)
        count = len(edges) + 1
        self._block = block = max(1 << 15, 128 * wanted)
        self._keys = np.empty(size, coding.key_dtype)
        self._weights = None if rows.weights is None else np.empty(size)
        self._offsets = np.zeros((-(-size // block), count + 2), np.uint32)

        def deal(first: int, last: int) -> Array:
            packed, ranges, totals = (
                np.empty(block, coding.key_dtype),
                np.empty(block, np.uint32),
                np.zeros((count, 2)),
            )
            for start in range(first, last, block):
                flags, scores, weights, _ = rows.part(start, start + block)
                out = self._keys[start:], None if self._weights is None else self._weights[start:]
                source = scores[:].view(coding.key_dtype), flags[:], cut(weights, 0, block), coding.codes
                if not loops.deal(
                    *source, layout, table, edges, packed, ranges, *out, self._offsets[start // block], totals
                ):
                    raise unexplained(rows.check)
            return totals

        step = block * min(max(size // (16 * block), 1), 8)
        totals = np.sum(run_chunks(deal, size, step), axis=0)
        lowest = np.append(np.zeros(1, edges.dtype), edges)
        self._ranges = np.flatnonzero(totals.any(axis=1))
        self.totals = totals[self._ranges]
        sizes = np.diff(self._offsets[:, :-1].sum(axis=0, dtype=np.int64))
        self.sizes, self._lowest, self._top = sizes[self._ranges], lowest[self._ranges].tolist(), coding.top
        self._single = np.append(np.diff(lowest) == 1, False)[self._ranges]
        self._room_size = int(self.sizes[~self._single].max(initial=0))
        self._rooms: dict[int, Workspace] = {}

    def __len__(self) -> int:
        return len(self._ranges)

    def points(self, index: int) -> Points:
        """One range's points, counted from its own start. They last until this thread asks again."""
        if self._single[index]:
            return single_score(self._lowest[index], self._keys.dtype, *self.totals[index])
        room, cells = self.ordered_cells(index)
        return room.tally(cells)

    def ordered_cells(self, index: int) -> tuple[Workspace, Array]:
        """One range's packed keys in order, and their cells."""
        size, room = self.sizes.item(index), self._rooms.get(threading.get_ident())
        if room is None or size >= len(room.keys):
            room = Workspace(max(size, self._room_size), 1, self._keys.dtype, self._weights is not None)
            self._rooms[threading.get_ident()] = room
        source = self._keys, self._weights, self._offsets
        loops.gather(*source, self._block, self._ranges.item(index), room.keys, room.weights)
        cells = np.array([0, size if self._lowest[index] < self._top else 0, size])
        room.sort(cells)
        return room, cells


def single_score(key: int, dtype: np.dtype[np.unsignedinteger], positive: float, negative: float) -> Points:
    """The points of rows that all have the same score."""
    tps, fps = np.array([0.0, positive]), np.array([0.0, negative])
    return Points(np.full(2, key, dtype), tps, fps, np.array([0, 2 if positive or negative else 1]))
