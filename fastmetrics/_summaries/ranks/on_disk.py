"""Rank rows that do not fit in memory: sort them into score ranges in a second file, and finish one at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fastmetrics._inputs.arrays import CHUNK
from fastmetrics._summaries.ranks.curves import Ranking
from fastmetrics._summaries.ranks.exchange import Routes, Split, sample_of
from fastmetrics._summaries.ranks.points import Points
from fastmetrics._summaries.ranks.records import ExtraSums
from fastmetrics._summaries.ranks.stored import (
    Chunk,
    SlotView,
    Span,
    SpillFile,
    StoredRows,
    common_dtypes,
    empty,
    joined,
    row_bytes,
    spans_of,
)
from fastmetrics._types import Array

FEWEST_RANGE_ROWS = 1 << 16


class DiskExchange:
    """The rows of ``chunks`` by range, using about ``memory`` bytes and a file in ``folder``."""

    def __init__(self, chunks: list[Chunk], view: SlotView, memory: float, folder: str | None) -> None:
        self._view, self._dtypes = view, common_dtypes(chunks)
        if view.slots == 1:
            self._dtypes = self._dtypes._replace(slots=None)
        # Rows are held up to five times over: read, split, loaded, and twice as they are ranked.
        self._range_rows = max(int(memory / (5 * row_bytes(self._dtypes) + 8)), FEWEST_RANGE_ROWS)
        self._spans = spans_of(chunks, min(self._range_rows, 4 * CHUNK))
        samples, self._size = [], 0
        for span in self._spans:
            samples.append(sample_of(span.rows(), self._range_rows, self._size))
            self._size += span.size
        self._routes = Routes(view.of(joined(spans_of(samples), self._dtypes)), view.slots)
        self._totals = np.zeros((len(self._routes.ranges), 2))
        self._written = self._write(folder)
        self._room = empty(self._largest_range(), self._dtypes)

    def _splits(self) -> Iterator[Split]:
        """The rows, as many at a time as one range holds, in the order of their ranges."""
        size = min(self._range_rows, self._size)
        # Memory is reused, as fresh pages are slow while files are written.
        source, target, ranges = (
            empty(size, self._dtypes),
            empty(size, self._dtypes),
            np.empty(size, np.int32),
        )
        for spans in _batches(self._spans, self._range_rows):
            yield self._routes.split(self._view.of(joined(spans, self._dtypes, source)), target, ranges)

    def _write(self, folder: str | None) -> list[tuple[Chunk, Array]] | None:
        """Add up the ranges' class totals, and write each split beside its bounds. None if the disk is full."""
        written: list[tuple[Chunk, Array]] | None = []
        file = None
        for split in self._splits():
            self._totals += split.totals
            if written is not None:
                try:
                    file = file or SpillFile(folder)
                    written.append((file.write(split.rows), split.bounds))
                except OSError:
                    file = written = None
        return written

    def _largest_range(self) -> int:
        """The most rows that are loaded from the file at once. A range of a single score never is."""
        if self._written is None:
            return 0
        sizes = np.diff(np.sum([bounds for _, bounds in self._written], axis=0)).tolist()
        return max(size if of_range.key is None else 0 for of_range, size in zip(self._routes.ranges, sizes))

    def _load(self, index: int) -> StoredRows:
        if self._written is None:  # Without room for a second file, each range reads all the rows again.
            pieces = [
                split.rows.part(*split.bounds[index : index + 2]).apply(np.copy) for split in self._splits()
            ]
            return joined(spans_of(pieces), self._dtypes)
        spans = [Span(chunk, bounds.item(index), bounds.item(index + 1)) for chunk, bounds in self._written]
        return joined(spans, self._dtypes, self._room)

    def rank_sums(self, extras: ExtraSums) -> Array:
        routes = self._routes
        return routes.assemble(
            [
                routes.records(index, partial(self._load, index), context, extras)
                for index, context in enumerate(routes.contexts(self._totals))
            ]
        )

    def ranking(self) -> Ranking:
        def walk(visit: Callable[[Points], object]) -> None:
            for index, totals in enumerate(self._totals):
                self._routes.walk(index, partial(self._load, index), totals, visit)

        coding, (positives, negatives) = self._routes.coding, self._totals.sum(axis=0).tolist()
        return Ranking(walk, (positives, negatives), coding, self._routes.weighted, coding.dtype)


def _batches(spans: list[Span], rows: int) -> Iterator[list[Span]]:
    """Consecutive spans with up to ``rows`` rows together."""
    batch: list[Span] = []
    size = 0
    for span in spans:
        if batch and size + span.size > rows:
            yield batch
            batch, size = [], 0
        batch.append(span)
        size += span.size
    yield batch
