"""All the scored rows of a stream, within a memory limit: the summary behind exact ranking metrics."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._inputs.arrays import CHUNK
from fastmetrics._kernels.compile import Array
from fastmetrics._summaries.exchange import Routes, sample_of, slot_sums
from fastmetrics._summaries.kept import Chunk, Kept, Span, SpillFile, common_dtypes, empty, joined, spans_of
from fastmetrics._summaries.points import Points
from fastmetrics._summaries.ranked import Ranking, Wanted, ranking_of

HELD_SHARE = 0.4
"""The share of the limit that rows may fill. Ranking them takes as much again."""
SMALL_ROWS = 1 << 14
FEWEST_RANGE_ROWS = 1 << 16


class Store:
    """Chunks of rows, which never change once they are stored and so can be shared."""

    def __init__(self, limit: float, directory: Any) -> None:
        self.limit, self.directory = limit, directory
        self.chunks: list[Chunk] = []
        self._held = self._small = self._settled = 0
        """Bytes in memory; small chunks at the end; leading chunks known to be on disk."""
        self._file: SpillFile | None = None

    def prepare(self, chunks: Iterable[Chunk], borrowed: bool, spill: bool = True) -> list[Chunk]:
        """Make room for more rows, and return them ready for ``add``. If it fails, no row is lost.

        ``borrowed`` rows are the caller's memory, and are copied.
        """
        ready: list[Chunk] = []
        size = 0
        for chunk in chunks:
            if isinstance(chunk, Kept):
                if spill and self._held + size + chunk.nbytes > self.limit * HELD_SHARE:
                    self._spill(self.chunks, self._settled)
                    self._settled, self._held, self._small = len(self.chunks), 0, 0
                    ready.append(chunk)
                    self._spill(ready, 0)
                    size = 0
                    continue
                if (
                    spill and self._file is not None and chunk.size > SMALL_ROWS
                ):  # It would spill later anyway.
                    chunk = self._write(chunk)
                else:
                    size, chunk = size + chunk.nbytes, chunk.apply(np.copy) if borrowed else chunk
            ready.append(chunk)
        return ready

    def add(self, ready: list[Chunk]) -> None:
        for chunk in ready:
            self.chunks.append(chunk)
            self._held += chunk.nbytes if isinstance(chunk, Kept) else 0
            self._small = self._small + 1 if isinstance(chunk, Kept) and chunk.size < 1024 else 0
            if self._small == 64:
                self._join(len(self.chunks) - 64)

    def _join(self, start: int) -> Kept:
        """Replace the chunks from ``start`` on, all in memory, by one."""
        tail: Any = self.chunks[start:]
        whole = tail[0] if len(tail) == 1 else joined(spans_of(tail), common_dtypes(tail))
        self.chunks[start:], self._small = [whole], 0
        self._held += whole.nbytes - sum(chunk.nbytes for chunk in tail)
        return whole

    def _write(self, rows: Kept) -> Chunk:
        if self._file is None or self._file.owner != os.getpid():
            self._file = SpillFile(self.directory)
        return self._file.write(rows)

    def _spill(self, chunks: list[Chunk], start: int) -> None:
        for index in range(start, len(chunks)):
            if isinstance(chunk := chunks[index], Kept):
                chunks[index], self._small = self._write(chunk), 0

    def _in_memory(self) -> Kept | None:
        """All rows in one piece, if none has spilled and they fit in their common dtypes."""
        size = sum(chunk.size for chunk in self.chunks) * row_bytes(common_dtypes(self.chunks))
        fits = size <= max(self.limit * HELD_SHARE, FEWEST_RANGE_ROWS)
        return self._join(0) if fits and all(isinstance(chunk, Kept) for chunk in self.chunks) else None

    def rank_sums(self, wanted: Wanted, slots: int, modulo: bool) -> Array:
        """A record for each of ``slots`` slots. With ``modulo``, a row's slot is its own modulo that number."""
        view = partial(fold_slots, slots=slots, modulo=modulo)
        rows = self._in_memory()
        if rows is not None:
            return slot_sums(view(rows), 0, slots, wanted)
        routes, totals, load = self._exchange(view, slots)
        contexts = routes.contexts(totals)
        return routes.assemble(
            [routes.records(r, partial(load, r), c, wanted) for r, c in enumerate(contexts)]
        )

    def ranking(self) -> Ranking:
        """All rows as one slot."""
        rows = self._in_memory()
        if rows is not None:
            return ranking_of(rows.scored())
        routes, totals, load = self._exchange(partial(fold_slots, slots=1, modulo=True), 1)

        def walk(visit: Callable[[Points], object]) -> None:
            for r, own in enumerate(totals):
                routes.walk(r, partial(load, r), own, visit)

        return Ranking(walk, tuple(totals.sum(axis=0).tolist()), routes.coding, routes.weighted)

    def _exchange(
        self, view: Callable[[Kept], Kept], slots: int
    ) -> tuple[Routes, Array, Callable[[int], Kept]]:
        """Sort the rows into ranges in a second file: the routes, each range's totals, and a way to load one."""
        dtypes = common_dtypes(self.chunks)
        dtypes[3] = dtypes[3] if slots > 1 else None
        step = max(int((self.limit - self._held) / (5 * row_bytes(dtypes) + 8)), FEWEST_RANGE_ROWS)
        spans = spans_of(self.chunks, min(step, 4 * CHUNK))
        starts = np.cumsum([0] + [stop - start for _, start, stop in spans], dtype=np.int64).tolist()
        samples = [sample_of(c.part(a, b), step, skipped) for (c, a, b), skipped in zip(spans, starts)]
        routes = Routes(view(joined(spans_of(samples), dtypes)), slots)

        def splits() -> Iterator[tuple[Kept, Array, Array]]:
            size = min(step, starts[-1])  # Memory is reused, as fresh pages are slow while files are written.
            source, target, ranges = empty(size, dtypes), empty(size, dtypes), np.empty(size, np.int32)
            for batch in batches(spans, step):
                yield routes.split(view(joined(batch, dtypes, source)), target, ranges)

        totals, written = np.zeros((len(routes.ranges), 2)), list[tuple[Chunk, Array]]()
        file: SpillFile | None = None
        full = False
        for rows, bounds, own in splits():
            totals += own
            try:
                if not full:
                    file = file or SpillFile(self.directory)
                    written.append((file.write(rows), bounds))
            except OSError:  # Without room for a second file, each range reads all the rows again.
                full, file, written = True, None, []

        sizes: Array = np.diff(sum((bounds for _, bounds in written), np.zeros(len(totals) + 1, np.int64)))
        room = empty(
            max(0 if own.key is not None else size for own, size in zip(routes.ranges, sizes)),
            dtypes,
        )

        def load(r: int) -> Kept:
            if full:
                parts = [rows.part(*bounds[r : r + 2]).apply(np.copy) for rows, bounds, _ in splits()]
                return joined(spans_of(parts), dtypes)
            return joined(
                [(chunk, bounds.item(r), bounds.item(r + 1)) for chunk, bounds in written], dtypes, room
            )

        return routes, totals, load


def row_bytes(dtypes: list[Any]) -> int:
    return sum(dtype.itemsize for dtype in dtypes if dtype is not None)


def fold_slots(rows: Kept, slots: int, modulo: bool) -> Kept:
    if slots == 1 or rows.slots is None:
        return rows._replace(slots=None)
    return rows._replace(slots=rows.slots % slots) if modulo else rows


def batches(spans: list[Span], rows: int) -> Iterator[list[Span]]:
    """Consecutive spans with up to ``rows`` rows together."""
    batch: list[Span] = []
    size = 0
    for span in spans:
        if batch and size + span[2] - span[1] > rows:
            yield batch
            batch, size = [], 0
        batch.append(span)
        size += span[2] - span[1]
    yield batch
