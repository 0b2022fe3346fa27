"""Rank rows that do not fit in memory: sort them into score ranges in a second file, and finish one at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress, pairwise

import numpy as np

from fastmetrics._inputs.arrays import CHUNK
from fastmetrics._summaries.ranks.curves import Ranking, Visitor
from fastmetrics._summaries.ranks.exchange import Routes, Split, sample_of
from fastmetrics._summaries.ranks.records import ExtraSums
from fastmetrics._summaries.ranks.stored import (
    Chunk,
    DTypes,
    SlotView,
    Span,
    SpillFile,
    StoredRows,
    common_dtypes,
    empty,
    joined,
    row_bytes,
    spans_of,
    viewed_or_joined,
)
from fastmetrics._summaries.ranks.whole_slots import Finish, SlotRanges, T
from fastmetrics._types import Array

FEWEST_RANGE_ROWS = 1 << 16


class RangeFile:
    """Rows in a second file, from which each range's can be loaded. ``totals`` adds up those of the splits.

    ``split(rows, room)`` brings each range's rows together. ``loaded`` says which ranges will be asked for.
    """

    def __init__(
        self,
        spans: list[Span],
        dtypes: DTypes,
        range_rows: int,
        split: Callable[[StoredRows, StoredRows], Split],
        loaded: list[bool],
        folder: str | None,
    ) -> None:
        self._spans, self._dtypes, self._range_rows, self._split = spans, dtypes, range_rows, split
        self.totals: Array = np.zeros(())
        self._written = self._write(folder)
        self._room = empty(self._largest_range(loaded), dtypes)

    def _splits(self) -> Iterator[Split]:
        """The rows, as many at a time as one range holds, in the order of their ranges."""
        size = min(self._range_rows, sum(span.size for span in self._spans))
        # Memory is reused, as fresh pages are slow while files are written.
        source, target = empty(size, self._dtypes), empty(size, self._dtypes)
        for spans in _batches(self._spans, self._range_rows):
            yield self._split(joined(spans, self._dtypes, source), target)

    def _write(self, folder: str | None) -> list[tuple[Chunk, Array]] | None:
        """Add up the ranges' class totals, and write each split beside its bounds. None if the disk is full."""
        written: list[tuple[Chunk, Array]] | None = []
        file = None
        for split in self._splits():
            self.totals = self.totals + split.totals
            if written is not None:
                try:
                    file = file or SpillFile(folder)
                    written.append((file.write(split.rows), split.bounds))
                except OSError:
                    file = written = None
        return written

    def _largest_range(self, loaded: list[bool]) -> int:
        """The most rows that are loaded from the file at once."""
        if self._written is None:
            return 0
        sizes = np.diff(np.sum([bounds for _, bounds in self._written], axis=0)).tolist()
        return max(compress(sizes, loaded), default=0)

    def load(self, index: int) -> StoredRows:
        if self._written is None:  # Without room for a second file, each range reads all the rows again.
            pieces = [
                split.rows.part(*split.bounds[index : index + 2]).apply(np.copy) for split in self._splits()
            ]
            return joined(spans_of(pieces), self._dtypes)
        spans = [Span(chunk, bounds.item(index), bounds.item(index + 1)) for chunk, bounds in self._written]
        return joined(spans, self._dtypes, self._room)


def rows_per_range(memory: float, dtypes: DTypes) -> int:
    # Rows are held up to five times over: read, split, loaded, and twice as they are ranked.
    return max(int(memory / (5 * row_bytes(dtypes) + 8)), FEWEST_RANGE_ROWS)


def by_whole_slots(
    chunks: list[Chunk], sizes: Array, finish: Finish[T], range_rows: int, folder: str | None
) -> list[T]:
    """``RowStore.by_whole_slots`` for about ``range_rows`` rows at a time."""
    ranges, spans = SlotRanges.of_about(range_rows, sizes), spans_of(chunks, min(range_rows, 4 * CHUNK))
    file = RangeFile(spans, common_dtypes(chunks), range_rows, ranges.split, [True] * ranges.count, folder)
    return [finish(file.load(index)) for index in range(ranges.count)]


def spans_by_range(
    chunks: list[Chunk], ranges: SlotRanges, batch_rows: int, file: SpillFile | None
) -> list[list[Span]]:
    """Each range's rows in their order, in ``file`` or else in memory. So many rows are sorted at a time."""
    dtypes, by_range = common_dtypes(chunks), [list[Span]() for _ in range(ranges.count)]
    for spans in _batches(spans_of(chunks, min(batch_rows, 4 * CHUNK)), batch_rows):
        rows, bounds, _ = ranges.split(viewed_or_joined(spans, dtypes))
        chunk = rows if file is None else file.write(rows)
        for of_range, (start, stop) in zip(by_range, pairwise(bounds.tolist())):
            if stop > start:
                of_range.append(Span(chunk, start, stop))
    return by_range


class DiskExchange:
    """The rows of ``chunks`` by range of scores, using about ``memory`` bytes and a file in ``folder``."""

    def __init__(self, chunks: list[Chunk], view: SlotView, memory: float, folder: str | None) -> None:
        dtypes = common_dtypes(chunks)
        if view.slots == 1:
            dtypes = dtypes._replace(slots=None)
        range_rows = rows_per_range(memory, dtypes)
        spans = spans_of(chunks, min(range_rows, 4 * CHUNK))
        samples, size = [], 0
        for span in spans:
            samples.append(sample_of(span.rows(), range_rows, size))
            size += span.size
        self._routes = routes = Routes(view.of(joined(spans_of(samples), dtypes)), view.slots)
        ranges = np.empty(min(range_rows, size), np.int32)

        def split(rows: StoredRows, room: StoredRows) -> Split:
            return routes.split(view.of(rows), room, ranges)

        loaded = [of_range.key is None for of_range in routes.ranges]  # A single score is only counted.
        file = RangeFile(spans, dtypes, range_rows, split, loaded, folder)
        self._totals, self._load = file.totals, file.load

    def rank_sums(self, extras: ExtraSums) -> Array:
        routes = self._routes
        return routes.assemble(
            [
                routes.records(index, partial(self._load, index), context, extras)
                for index, context in enumerate(routes.contexts(self._totals))
            ],
            extras,
        )

    def ranking(self) -> Ranking:
        def walk(visit: Visitor) -> Visitor:
            for index, totals in enumerate(self._totals):
                self._routes.walk(index, partial(self._load, index), totals, visit)
            return visit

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
