"""Cut many scored rows into score ranges, each small enough to be ordered in cache."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from fastmetrics._inputs.arrays import cut
from fastmetrics._kernels import keys as loops
from fastmetrics._kernels import trie
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._kernels.ranges import finish
from fastmetrics._summaries.ranks.points import Points, Workspace
from fastmetrics._summaries.ranks.scores import CODINGS, Scored
from fastmetrics._summaries.slots import unexplained

RANGE_ROWS = 1 << 15
MAX_RANGES = 1024
SAMPLES_PER_RANGE = 32
BINS_PER_RANGE = 256


@lru_cache(8)
def _fractions(count: int) -> Array:
    """Fixed, scattered points in [0, 1): one in each of ``count`` equal parts."""
    steps = np.arange(count, dtype=np.uint64)
    jitter = (steps * steps * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(44)
    return (steps + jitter / 2**20) / count


def sample_rows(rows: int, count: int) -> Array:
    """The row numbers of a sample. They depend on the number of rows alone."""
    return (_fractions(count) * rows).astype(np.int64)


def edges_from(sample: Array, step: int) -> Array:
    """Every ``step``-th of some sorted keys, and the key after one that fills a range by itself."""
    quantiles = sample[step::step]
    halves = sample[:: step // 2]
    heavy = halves[2:][halves[2:] == halves[:-2]]
    edges = np.unique(np.concatenate([quantiles, heavy, heavy + 1]))
    return edges[edges > 0]


def trie_of(
    edges: Array, roots: Sequence[Sequence[int]], layout: Sequence[int] = (), bins: int = 0
) -> tuple[Array, Array]:
    """Nodes and table for roots that each have some of the edges. ``layout`` and ``bins`` are the first's."""
    nodes = np.zeros((len(roots) + 2 * len(edges), trie.FIELDS), edges.dtype)
    nodes[: len(roots), trie.FIRST :], nodes[0, : len(layout)] = (
        np.reshape(roots, (-1, 2)),
        np.array(layout, edges.dtype),
    )
    depth = 8 * edges.itemsize // 5 + 1  # Each level takes at least five bits off a stretch.
    table = np.empty(
        bins + depth * trie.BINS_PER_EDGE * len(edges), np.int16 if len(nodes) < 1 << 15 else np.int32
    )
    trie.build(edges, len(roots), int(bins > 0), nodes, table)
    return nodes, table


def _root(sample: Array) -> tuple[list[int], int]:
    """A layout whose bins cover the sample but not its widest gap, such as that between the two signs."""
    low, high = int(sample[1]), int(sample[-2])
    widest = 1 + int(np.diff(sample[1:-1]).argmax())
    gap_start, gap_stop = int(sample[widest]), int(sample[widest + 1])
    covered = high - low - (gap_stop - gap_start)
    shift = (covered // (len(sample) // SAMPLES_PER_RANGE * BINS_PER_RANGE)).bit_length()
    return [low, gap_start, gap_stop, high, shift], (covered >> shift) + 1


class Ranges:
    """Rows dealt into ranges, from the highest scores down. ``totals`` has each one's class weights."""

    def __init__(self, rows: Scored) -> None:
        size, coding = len(rows.scores), CODINGS[rows.scores.dtype]
        wanted = min(max(size // RANGE_ROWS, 8), MAX_RANGES)
        sample = np.sort(coding.keys(rows.scores[sample_rows(size, wanted * SAMPLES_PER_RANGE)]))
        edges = np.union1d(
            edges_from(sample, SAMPLES_PER_RANGE), coding.codes[:1]
        )  # A range has one top bit.
        (nodes, table), count = trie_of(edges, [(0, len(edges))], *_root(sample)), len(edges) + 1
        self._block = block = max(1 << 15, 128 * wanted)
        self._keys = (
            rows.scores[:].view(coding.key_dtype) if rows.disposable else np.empty(size, coding.key_dtype)
        )
        self._weights = None if rows.weights is None else np.empty(size)
        self._offsets = np.zeros((-(-size // block), count + 2), np.uint32)

        def deal(first: int, last: int) -> Array:
            work = np.empty(block, coding.key_dtype), np.empty(block, np.int32), np.empty(block, np.uint32)
            totals = np.zeros((count, 2))
            for start in range(first, last, block):
                stop = start + block
                bits = rows.scores[start:stop].view(coding.key_dtype)
                source = bits, rows.flags[start:stop], cut(rows.weights, start, stop), coding.codes
                out = self._keys[start:stop], cut(self._weights, start, stop)
                if not loops.deal(*source, nodes, table, *work, *out, self._offsets[start // block], totals):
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
        room, _, bounds = self.finished(index)
        return Points(room.spare, room.tps, room.fps, bounds)

    def finished(self, index: int) -> tuple[Workspace, Array, Array]:
        """A workspace with one range's keys in order and its points, their cells, and the points' bounds."""
        size, room = self.sizes.item(index), self._rooms.get(threading.get_ident())
        if room is None or size >= len(room.keys):
            room = Workspace(max(size, self._room_size), 1, self._keys.dtype, self._weights is not None)
            self._rooms[threading.get_ident()] = room
        cells, bounds = (
            np.array([0, size if self._lowest[index] < self._top else 0, size]),
            np.empty(2, np.int64),
        )
        dealt = self._keys, self._weights, self._offsets, self._block, self._ranges.item(index)
        finish(
            *dealt,
            cells,
            room.keys,
            room.weights,
            room.spare,
            *room.for_sorting(size),
            room.tps,
            room.fps,
            bounds,
        )
        return room, cells, bounds


def single_score(key: int, dtype: np.dtype[np.unsignedinteger], positive: float, negative: float) -> Points:
    """The points of rows that all have the same score."""
    tps, fps = np.array([0.0, positive]), np.array([0.0, negative])
    return Points(np.full(2, key, dtype), tps, fps, np.array([0, 2 if positive or negative else 1]))
