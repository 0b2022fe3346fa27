"""Cut many scored rows into score ranges, each small enough to be ordered in cache."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.arrays import cut
from fastmetrics._kernels import ranges as loops
from fastmetrics._kernels import trie
from fastmetrics._kernels.curves import NEGATIVE, PARTIAL, POSITIVE
from fastmetrics._kernels.pool import run_apart, run_tapering
from fastmetrics._summaries.ranks.points import Points, Workspace
from fastmetrics._summaries.ranks.scores import CODINGS, Scored
from fastmetrics._summaries.slots import unexplained
from fastmetrics._types import Array, DType

RANGE_ROWS = 24_000
"""The rows of a range, until there are ``MAX_RANGES``. Two copies of its keys fit a cache of 512 KB."""
MAX_RANGES = 1024
SAMPLES_PER_RANGE = 32
BINS_PER_RANGE = 128
FEWEST_BLOCK_ROWS = 34_000
PIECE_ROWS = 133
"""The rows that a range has in one block, on average: enough to be read back at the memory's full speed."""
CALL_ROWS = 1 << 21
"""About the most rows that one kernel call finishes. Ctrl-C waits for it."""
_NOTHING = np.empty((0, 0))


@lru_cache(8)
def _fractions(count: int) -> Array:
    """Fixed, scattered points in [0, 1): one in each of ``count`` equal parts."""
    steps = np.arange(count, dtype=np.uint64)
    # The top 20 bits of a hash. With no jitter, periodic scores could be sampled at one phase only.
    jitter = (steps * steps * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(44)
    return (steps + jitter / 2**20) / count


def sample_rows(rows: int, count: int) -> Array:
    """The row numbers of a sample. They depend on the number of rows alone."""
    return (_fractions(count) * rows).astype(np.int64)


def edges_from(sample: Array, step: int, quantiles: Array | None = None) -> Array:
    """Edges at ``quantiles``, or every ``step``-th of some sorted keys, and around each that fills a range."""
    halves = sample[:: step // 2]
    heavy = halves[2:][halves[2:] == halves[:-2]]
    edges = np.concatenate([sample[step::step] if quantiles is None else quantiles, heavy, heavy + 1])
    edges.sort()
    return edges[edges > np.concatenate([np.zeros(1, edges.dtype), edges[:-1]])]  # Distinct, and above 0.


def trie_of(
    edges: Array, roots: Sequence[Sequence[int]], layout: Sequence[int] = (), bins: int = 0
) -> tuple[Array, Array]:
    """Nodes and table for roots that each have some of the edges. ``layout`` and ``bins`` are the first's."""
    nodes = np.zeros((len(roots) + 2 * len(edges), trie.FIELDS), edges.dtype)
    nodes[: len(roots), trie.FIRST :] = np.reshape(roots, (-1, 2))
    nodes[0, : len(layout)] = np.array(layout, edges.dtype)
    depth = 8 * edges.itemsize // 5 + 1  # Each level takes at least five bits off a stretch.
    entry_dtype = np.int16 if len(nodes) < 1 << 15 else np.int32
    table = np.empty(bins + depth * trie.BINS_PER_EDGE * len(edges), entry_dtype)
    count = trie.build(edges, len(roots), int(bins > 0), nodes, table)
    return nodes[:count], table


@lru_cache(8)
def _quantile_places(ranges: int) -> Array:
    """Where a sample is cut into ranges.

    The steps are uneven on purpose. Periodic scores would fill equal ranges in lockstep, and writes that
    are all the same power of two apart evict one another from the cache.
    """
    return ((_fractions(ranges)[1:] * ranges + np.arange(1, ranges) - 0.5) * SAMPLES_PER_RANGE / 2).astype(
        np.int64
    )


def _edges_and_trie(sample: Array, top: int) -> tuple[Array, Array, Array]:
    """Edges between ranges for a sorted sample of keys, with their trie's nodes and table."""
    wanted = len(sample) // SAMPLES_PER_RANGE
    # The root's bins cover the sample but for its two extremes and its widest gap, as between the two signs.
    low, high = sample.item(1), sample.item(-2)
    widest = 1 + int((sample[2:-1] - sample[1:-2]).argmax())
    gap_start, gap_stop = sample.item(widest), sample.item(widest + 1)
    covered = high - low - (gap_stop - gap_start)
    shift = (covered // (wanted * BINS_PER_RANGE)).bit_length()
    # The ends and the gap get bins of their own. Many rows often tie at an extreme, and each far edge that
    # shared their bin would cost them a level of the trie.
    margin = 1 << shift
    low, high = max(low - margin, 0), min(high + margin, 2 * top - 1)
    if gap_stop - gap_start > 4 * margin:
        gap_start, gap_stop = gap_start + 2 * margin, gap_stop - 2 * margin
    covered = high - low - (gap_stop - gap_start)

    # An edge moves to the start of its bin if that passes few rows. Then one look-up finds a row's range.
    key, places = sample.dtype.type, _quantile_places(wanted)
    quantiles = sample[places]
    distances = quantiles - np.where(quantiles < key(gap_stop), key(low), key(low + gap_stop - gap_start))
    bin_starts = quantiles - (distances & key((1 << shift) - 1))
    passes_few = sample[places - SAMPLES_PER_RANGE // 2] < bin_starts
    # The top bit is an edge too, so that all keys of a range lose the same bit when they are packed.
    cuts = np.concatenate([np.where(passes_few, bin_starts, quantiles), np.array([top], key)])
    edges = edges_from(sample, SAMPLES_PER_RANGE, cuts)
    layout = low, gap_start, gap_stop, high, shift
    return edges, *trie_of(edges, [(0, len(edges))], layout, (covered >> shift) + 1)


class _Desk(NamedTuple):
    """Where one thread finishes ranges."""

    room: Workspace
    counts: Array
    stack: Array
    cells: Array
    points: Points


class Ranges:
    """Rows dealt into ranges, from the highest scores down. Ranges that have no weight are left out.

    ``totals`` has each one's class weights, and ``sizes`` its number of rows.
    """

    def __init__(self, rows: Scored) -> None:
        size, coding = len(rows.scores), CODINGS[rows.scores.dtype]
        wanted = min(max(size // RANGE_ROWS, 8), MAX_RANGES)
        sample = coding.keys(rows.scores[sample_rows(size, wanted * SAMPLES_PER_RANGE)])
        sample.sort()
        edges, nodes, table = _edges_and_trie(sample, coding.top)

        # An odd number of cache lines, so that a period of scores does not cut it into powers of two.
        self._block = loops.LINE * (max(FEWEST_BLOCK_ROWS, PIECE_ROWS * wanted) // loops.LINE | 1)
        self._keys = (
            rows.scores[:].view(coding.key_dtype) if rows.disposable else np.empty(size, coding.key_dtype)
        )
        self._weights = None if rows.weights is None else np.empty(size)
        self._offsets = np.empty((-(-size // self._block), len(edges) + 2), np.uint32)
        totals = self._deal(rows, nodes, table, len(edges) + 1)

        self._numbers = np.maximum(totals[:, POSITIVE], totals[:, NEGATIVE]).nonzero()[0]
        totals = totals[self._numbers]
        self.totals, self.sizes = totals[:, : loops.ROWS].copy(), totals[:, loops.ROWS].astype(np.int64)
        zero = np.zeros(1, edges.dtype)  # It is also where the last range ends, as keys wrap around.
        limits = np.concatenate([zero, edges, zero])
        self._lowest = limits[self._numbers]
        self._single = limits[self._numbers + 1] - self._lowest == 1
        self._first_high = 1 + int(edges.searchsorted(edges.dtype.type(coding.top)))
        self._room_size = int(self.sizes[~self._single].max(initial=1))
        self._desks: dict[int, _Desk] = {}

    def _deal(self, rows: Scored, nodes: Array, table: Array, count: int) -> Array:
        """Group each block of rows by range, and return the totals of all ``count`` ranges."""
        block, coding = self._block, CODINGS[rows.scores.dtype]
        scratches: dict[int, tuple[Array, Array, Array, Array, Array]] = {}

        def deal(first: int, last: int) -> Array:
            thread, totals = threading.get_ident(), np.zeros((count, loops.ROWS + 1))
            if thread not in scratches:
                scratches[thread] = (
                    np.empty(block, coding.key_dtype),
                    np.empty(block, np.int32),
                    np.empty(block, np.uint32),
                    np.empty((len(nodes) + count) * int(loops.LANES), np.uint32),
                    np.empty(count + 1024, np.uint32),  # The slack keeps other threads' memory away.
                )
            for start in range(first, last, block):
                stop = start + block
                bits = rows.scores[start:stop].view(coding.key_dtype)
                source = bits, rows.flags[start:stop], cut(rows.weights, start, stop), coding.codes
                out = self._keys[start:stop], cut(self._weights, start, stop), self._offsets[start // block]
                if not loops.deal(*source, nodes, table, *scratches[thread], *out, totals):
                    raise unexplained(rows.check)
            return totals

        blocks_per_task = min(max(len(self._offsets) // 32, 1), 8)
        totals, *others = run_apart(deal, len(self._keys), block * blocks_per_task)
        for other in others:
            totals += other
        return totals

    def __len__(self) -> int:
        return len(self._numbers)

    def records(self, contexts: Array = _NOTHING) -> Array:
        """A record for each range: its class weights and pairs, and with ``contexts`` its sum of precisions."""
        records = np.zeros((len(self), PARTIAL))

        def measure(first: int, last: int) -> None:
            self._finish(self._desk(self._room_size), first, last, self._single, False, contexts, records)

        run_tapering(measure, len(self), max(CALL_ROWS // self._room_size, 1))
        return records

    def points(self, index: int, with_keys: bool = True) -> Points:
        """One range's points, counted from its start. They last until this thread asks again."""
        desk = self._desk(self._room_size)
        self._finish(desk, index, index + 1, self._single, with_keys)
        if self._single[index]:
            desk.points.keys[1] = self._lowest[index]
        return desk.points

    def ordered(self, index: int) -> tuple[Workspace, Array]:
        """A workspace with one range's keys and weights in order, even if it has one score, and their cells."""
        desk = self._desk(max(self.sizes.item(index), self._room_size))
        self._finish(desk, index, index + 1, np.zeros(len(self), bool))
        return desk.room, desk.cells

    def _desk(self, size: int) -> _Desk:
        """This thread's desk, with room for ``size`` rows."""
        desk = self._desks.get(threading.get_ident())
        if desk is None or size >= len(desk.room.keys):
            room = Workspace(size, 1, self._keys.dtype, self._weights is not None)
            points = Points(room.spare, room.tps, room.fps, np.empty(2, np.int64))
            desk = _Desk(room, *room.for_sorting(), np.empty(3, np.int64), points)
            self._desks[threading.get_ident()] = desk
        return desk

    def _finish(
        self,
        desk: _Desk,
        first: int,
        last: int,
        only_counted: Array,
        with_keys: bool = False,
        contexts: Array = _NOTHING,
        records: Array = _NOTHING,
    ) -> None:
        room = desk.room
        dealt = self._keys, self._weights, self._offsets, self._block
        ranges = self._numbers, self._first_high, only_counted, self.totals
        workspace = (
            room.keys,
            room.weights,
            room.spare,
            room.tps,
            room.fps,
            desk.counts,
            desk.stack,
            desk.cells,
        )
        arguments = (*dealt, *ranges, *workspace, desk.points.bounds, with_keys, contexts, records)
        loops.finish(first, last, *arguments)


def single_score(key: int, dtype: DType, positive: float, negative: float) -> Points:
    """The points of rows that all have the same score."""
    tps, fps = np.array([0.0, positive]), np.array([0.0, negative])
    return Points(np.full(2, key, dtype), tps, fps, np.array([0, 2 if positive or negative else 1]))
