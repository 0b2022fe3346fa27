"""All the scored rows of a stream, within a memory limit: what exact ranking metrics need."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from fastmetrics._inputs.arrays import Chained
from fastmetrics._summaries.ranks.batching import DIRECT_ROWS
from fastmetrics._summaries.ranks.curves import Ranking, ranking_of
from fastmetrics._summaries.ranks.exchange import slot_sums
from fastmetrics._summaries.ranks.on_disk import (
    FEWEST_RANGE_ROWS,
    DiskExchange,
    by_whole_slots,
    rows_per_range,
    spans_by_range,
)
from fastmetrics._summaries.ranks.records import ExtraSums, rank_sums
from fastmetrics._summaries.ranks.scores import Scored
from fastmetrics._summaries.ranks.stored import (
    Chunk,
    SlotView,
    SpillFile,
    StoredRows,
    common_dtypes,
    joined,
    row_bytes,
    spans_of,
)
from fastmetrics._summaries.ranks.stored_pieces import Spans, StoredPieces
from fastmetrics._summaries.ranks.whole_slots import Finish, SlotRanges, T
from fastmetrics._types import Array

HELD_SHARE = 0.4
"""The share of the limit that rows may fill. Ranking them takes as much again."""
DIRECT_WRITE_ROWS = 1 << 14
"""Once rows have spilled, a chunk larger than this goes straight to the file."""
SORTED_ROWS = 1 << 20
"""So many rows are sorted into ranges at a time, if memory allows."""
TINY_ROWS, MOST_TINY_CHUNKS = 1024, 64


class RowStore(Protocol):
    """Where a stream's scored rows are: in this process and its spill file, or on a cluster's workers."""

    def extended(self, chunks: Iterable[Chunk], borrowed: bool, may_spill: bool) -> RowStore:
        """A store with these rows too. ``borrowed`` ones are the caller's memory, and are copied."""

    def chunks(self) -> list[Chunk]: ...

    def rank_sums(self, extras: ExtraSums, view: SlotView) -> Array:
        """A record for each slot of the view."""

    def ranking(self) -> Ranking:
        """All rows as one slot."""

    def by_whole_slots(self, sizes: Array, finish: Finish[T]) -> list[T]:
        """``finish`` of each run of consecutive slots, in order. ``sizes`` has each slot's number of rows."""

    def pieces(self) -> StoredPieces:
        """All rows, in their order."""

    def pieces_by_range(self, ranges: SlotRanges) -> Sequence[StoredPieces]:
        """The rows of each range, in their order."""


class _Chain(NamedTuple):
    """A list that can be made longer in constant time without changing it."""

    earlier: _Chain | None
    last: Chunk


def _listed(chain: _Chain | None) -> list[Chunk]:
    chunks = []
    while chain is not None:
        chunks.append(chain.last)
        chain = chain.earlier
    return chunks[::-1]


class _Contents(NamedTuple):
    """A store's chunks in three runs, oldest first. Chunks never change, so stores can share them."""

    spilled: _Chain | None = None
    recent: _Chain | None = None
    """In memory or on disk."""
    tiny: tuple[StoredRows, ...] = ()
    """Waiting to be joined into one chunk."""
    held: int = 0
    """The bytes in memory."""

    def unspilled(self) -> Iterator[Chunk]:
        yield from _listed(self.recent)
        yield from self.tiny

    def plus(self, chunk: Chunk) -> _Contents:
        held = self.held
        if isinstance(chunk, StoredRows):
            held += chunk.nbytes
            if chunk.size < TINY_ROWS and len(self.tiny) < MOST_TINY_CHUNKS:
                return _Contents(self.spilled, self.recent, (*self.tiny, chunk), held)
        recent = self.recent
        if self.tiny:
            whole = _as_one(self.tiny)
            recent, held = _Chain(recent, whole), held + whole.nbytes - sum(rows.nbytes for rows in self.tiny)
        return _Contents(self.spilled, _Chain(recent, chunk), (), held)


def _as_one(chunks: Iterable[Chunk]) -> StoredRows:
    chunks = list(chunks)
    if len(chunks) == 1 and isinstance(chunks[0], StoredRows):
        return chunks[0]
    return joined(spans_of(chunks), common_dtypes(chunks))


class Store:
    """A ``RowStore`` that holds rows in memory up to a share of ``limit`` bytes, and then in a file in ``folder``."""

    def __init__(self, limit: float, folder: str | None) -> None:
        self._limit, self._folder = limit, folder
        self._contents = _Contents()
        self._file: SpillFile | None = None

    def extended(self, chunks: Iterable[Chunk], borrowed: bool, may_spill: bool) -> Store:
        store = Store(self._limit, self._folder)
        store._contents, store._file = self._contents, self._file
        for chunk in chunks:
            if isinstance(chunk, StoredRows):
                chunk = store._taken(chunk, borrowed, may_spill)
            store._contents = store._contents.plus(chunk)
        return store

    def _taken(self, rows: StoredRows, borrowed: bool, may_spill: bool) -> Chunk:
        """New rows as a chunk of this store. It makes room for them by spilling."""
        if may_spill and self._contents.held + rows.nbytes > self._limit * HELD_SHARE:
            spilled = self._contents.spilled
            for chunk in self._contents.unspilled():
                spilled = _Chain(spilled, self._write(chunk) if isinstance(chunk, StoredRows) else chunk)
            self._contents = _Contents(spilled)
            return self._write(rows)
        if may_spill and self._file is not None and rows.size > DIRECT_WRITE_ROWS:
            return self._write(rows)
        return rows.apply(np.copy) if borrowed else rows

    def _write(self, rows: StoredRows) -> Chunk:
        # After a fork, the parent still writes to its file.
        if self._file is None or self._file.owner != os.getpid():
            self._file = SpillFile(self._folder)
        return self._file.write(rows)

    def chunks(self) -> list[Chunk]:
        return [*_listed(self._contents.spilled), *self._contents.unspilled()]

    def _in_one_piece(self) -> StoredRows | None:
        """All rows together, if none has spilled and they fit in their common dtypes."""
        chunks = self.chunks()
        size = sum(chunk.size for chunk in chunks) * row_bytes(common_dtypes(chunks))
        fits = size <= max(self._limit * HELD_SHARE, FEWEST_RANGE_ROWS)
        if not fits or not all(isinstance(chunk, StoredRows) for chunk in chunks):
            return None
        whole = _as_one(chunks)
        self._contents = _Contents().plus(whole)  # The same rows, and the pieces' memory is free for ranking.
        return whole

    def _chained(self) -> Scored | None:
        """Many rows as they lie, if all are in memory and in the same dtypes."""
        chunks = self.chunks()
        held = [chunk for chunk in chunks if isinstance(chunk, StoredRows)]
        if len(held) < len(chunks) or len({rows.dtypes for rows in held}) > 1:
            return None
        if sum(rows.size for rows in held) <= DIRECT_ROWS:
            return None
        weights = [rows.weights for rows in held if rows.weights is not None]
        flags, scores = Chained([rows.flags for rows in held]), Chained([rows.scores for rows in held])
        return Scored(flags, scores, Chained(weights) if weights else None, lambda: None)

    def _exchange(self, view: SlotView) -> DiskExchange:
        return DiskExchange(self.chunks(), view, self._limit - self._contents.held, self._folder)

    def rank_sums(self, extras: ExtraSums, view: SlotView) -> Array:
        if view.slots == 1 and (chained := self._chained()) is not None:
            return rank_sums(chained, extras)
        rows = self._in_one_piece()
        if rows is None:
            return self._exchange(view).rank_sums(extras)
        return slot_sums(view.of(rows), 0, view.slots, extras)

    def ranking(self) -> Ranking:
        rows = self._in_one_piece()
        return (
            self._exchange(SlotView(1, pooled=True)).ranking() if rows is None else ranking_of(rows.scored())
        )

    def by_whole_slots(self, sizes: Array, finish: Finish[T]) -> list[T]:
        chunks = self.chunks()
        memory = min(self._limit - self._contents.held, sys.maxsize)
        range_rows = rows_per_range(memory, common_dtypes(chunks))
        if sizes.sum() <= range_rows:
            return [finish(self._in_one_piece() or _as_one(chunks))]
        return by_whole_slots(chunks, sizes, finish, range_rows, self._folder)

    def pieces(self) -> Spans:
        chunks = self.chunks()
        return Spans(spans_of(chunks), common_dtypes(chunks))

    def pieces_by_range(self, ranges: SlotRanges) -> list[Spans]:
        chunks = self.chunks()
        dtypes, memory = common_dtypes(chunks), min(self._limit - self._contents.held, sys.maxsize)
        copy_bytes = sum(chunk.size for chunk in chunks) * row_bytes(dtypes)
        fits = self._contents.held + copy_bytes <= 2 * HELD_SHARE * self._limit
        file = None if fits else SpillFile(self._folder)
        batch_rows = min(rows_per_range(memory, dtypes), SORTED_ROWS)
        return [Spans(spans, dtypes) for spans in spans_by_range(chunks, ranges, batch_rows, file)]
