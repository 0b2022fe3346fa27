"""Rank the rows that workers store: send each to its score range, and finish every range where it lands."""

from __future__ import annotations

import copy
import math
import operator
from collections.abc import Iterable
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import dask
import numpy as np

from fastmetrics._summaries.ranks.curves import Ranking, Visitor
from fastmetrics._summaries.ranks.exchange import Routes, sample_of
from fastmetrics._summaries.ranks.points import Points
from fastmetrics._summaries.ranks.records import ExtraSums
from fastmetrics._summaries.ranks.store import RowStore, Store
from fastmetrics._summaries.ranks.stored import (
    Chunk,
    DTypes,
    SlotView,
    StoredRows,
    common_dtypes,
    empty,
    joined,
    spans_of,
)
from fastmetrics._summaries.ranks.whole_slots import Finish, SlotRanges, T
from fastmetrics._types import Array
from fastmetrics.evaluation._group_index import GroupIndex
from fastmetrics.evaluation._subtotal import Subtotal
from fastmetrics.evaluation.distributed._partitions import opaque, task
from fastmetrics.evaluation.distributed._pieces import WorkersPieces
from fastmetrics.evaluation.distributed._shuffle import Parcel, gathered, shuffled, without_rows_of

if TYPE_CHECKING:
    from dask.delayed import Delayed

RANGE_ROWS = 1 << 23
FEWEST_RANGES = 16


class Description(NamedTuple):
    """The rows that one subtotal stores for one kind."""

    size: int
    dtypes: DTypes


def describe_rows(subtotal: Subtotal | None) -> dict[str, Description]:
    """By the name of each kind that stores rows."""
    described = {}
    for name, share in ({} if subtotal is None else subtotal.partials).items():
        if chunks := list(share.stored_rows(None)):
            described[name] = Description(sum(chunk.size for chunk in chunks), common_dtypes(chunks))
    return described


class WorkersStore:
    """The ``RowStore`` of the kind ``name``, whose rows are in delayed ``subtotals``.

    ``merged`` is the delayed sum of those without their rows.
    """

    def __init__(
        self, name: str, subtotals: list[Delayed], described: list[dict[str, Description]], merged: Delayed
    ) -> None:
        self._name, self._merged = name, merged
        self._holders = [
            (subtotal, found[name]) for subtotal, found in zip(subtotals, described) if name in found
        ]
        self._starts = [0, *accumulate(found.size for _, found in self._holders)]
        self._range_rows = max(1024, min(RANGE_ROWS, self._starts[-1] // FEWEST_RANGES))

    def extended(self, chunks: Iterable[Chunk], borrowed: bool, may_spill: bool) -> RowStore:
        if not (new := list(chunks)):
            return self
        here = Store(math.inf, None).extended(self.chunks(), borrowed=False, may_spill=False)
        return here.extended(new, borrowed, may_spill)

    def chunks(self) -> list[Chunk]:
        """Fetch all rows."""
        reader = self._reader(None)
        return list(dask.compute(*(task(_Reader.rows, reader, *batch) for batch in self._batches())))

    def _reader(self, view: SlotView | None) -> Delayed:
        dtypes = common_dtypes([empty(0, found.dtypes) for _, found in self._holders])
        return task(_Reader, self._name, opaque(view), opaque(dtypes), self._merged)

    def _batches(self) -> list[list[Delayed]]:
        """Small partitions are split together, which keeps the graph small."""
        together: dict[int, list[Delayed]] = {}
        for (subtotal, _), start in zip(self._holders, self._starts):
            together.setdefault(start // self._range_rows, []).append(subtotal)
        return list(together.values())

    def by_whole_slots(self, sizes: Array, finish: Finish[T]) -> list[T]:
        ranges, reader = SlotRanges.of_about(self._range_rows, sizes), self._reader(None)
        shared_ranges, shared_finish = opaque(ranges), opaque(finish)
        splits = [task(_split_by_slot, reader, shared_ranges, *batch) for batch in self._batches()]
        finished = [
            task(_finish_slots, shared_finish, *parcels) for parcels in shuffled(splits, ranges.count)
        ]
        return list(dask.compute(*finished))

    def pieces(self) -> WorkersPieces:
        reader = self._reader(None)
        return WorkersPieces([task(_Reader.rows, reader, *batch) for batch in self._batches()])

    def pieces_by_range(self, ranges: SlotRanges) -> list[WorkersPieces]:
        reader, shared_ranges = self._reader(None), opaque(ranges)
        splits = [task(_split_by_slot, reader, shared_ranges, *batch) for batch in self._batches()]
        (by_range,) = dask.persist([_of_each(parcels, 0) for parcels in shuffled(splits, ranges.count)])
        return list(map(WorkersPieces, by_range))

    def _split_by_score(self, view: SlotView) -> tuple[Routes, list[Delayed], Delayed]:
        """The ranges that a sample suggests, each batch's parcel of them, and their class totals."""
        reader = self._reader(view)
        samples = dask.compute(
            *(
                task(_sample, reader, subtotal, self._range_rows, start)
                for (subtotal, _), start in zip(self._holders, self._starts)
            )
        )
        routes = Routes(joined(spans_of(samples), samples[0].dtypes), view.slots)
        shared_routes = opaque(routes)
        splits = [task(_split, reader, shared_routes, *batch) for batch in self._batches()]
        return routes, _of_each(splits, 0), task(_added, *_of_each(splits, 1))

    def rank_sums(self, extras: ExtraSums, view: SlotView) -> Array:
        routes, all_parcels, totals = self._split_by_score(view)
        shared_routes, shared_extras = opaque(routes), opaque(extras)
        contexts = task(Routes.contexts, shared_routes, totals)
        records = [
            task(_finish, shared_routes, index, contexts, shared_extras, *parcels)
            for index, parcels in enumerate(shuffled(all_parcels, len(routes.ranges)))
        ]
        return routes.assemble(dask.compute(*records), extras)

    def ranking(self) -> Ranking:
        routes, parcels, totals = self._split_by_score(SlotView(1, pooled=True))
        totals, *parcels = dask.persist(totals, *parcels)  # A visitor needs the totals before it sets out.
        positives, negatives = totals.compute().sum(axis=0).tolist()
        walk = partial(_walk, routes, parcels, totals)
        return Ranking(walk, (positives, negatives), routes.coding, routes.weighted, routes.coding.dtype)


def _walk(routes: Routes, all_parcels: list[Delayed], totals: Delayed, visitor: Visitor) -> Visitor:
    """Sort the ranges side by side, and send the visitor from each to the next."""
    shared_routes, travelling = opaque(routes), opaque(visitor)
    for index, parcels in enumerate(shuffled(all_parcels, len(routes.ranges))):
        travelling = task(_visit, travelling, task(_points, shared_routes, index, totals, *parcels))
    return travelling.compute()


def _of_each(splits: list[Delayed], index: int) -> list[Delayed]:
    return [task(operator.getitem, split, index) for split in splits]


class _Reader:
    """Reads subtotals' stored rows in one view, or in none, with the slots that the client's totals give them."""

    def __init__(self, name: str, view: SlotView | None, dtypes: DTypes, merged: Subtotal) -> None:
        self._name, self._view, self._dtypes, self._index = name, view, dtypes, None
        self._whole = merged.partials[name]
        if merged.keys is not None and not (view and view.pooled):
            self._index = GroupIndex([key.name for key in merged.keys])
            self._index.slots(merged.keys)

    def rows(self, *subtotals: Subtotal) -> StoredRows:
        chunks: list[Chunk] = []
        for subtotal in subtotals:
            slots = (
                None
                if self._index is None or subtotal.keys is None
                else self._index.copy().slots(subtotal.keys)
            )
            chunks += subtotal.partials[self._name].numbered_as(self._whole).stored_rows(slots)
        rows = joined(spans_of(chunks), self._dtypes)
        return rows if self._view is None else self._view.of(rows)


def _sample(reader: _Reader, subtotal: Subtotal, range_rows: int, skipped: int) -> StoredRows:
    return sample_of(reader.rows(subtotal), range_rows, skipped)


def _split(reader: _Reader, routes: Routes, *subtotals: Subtotal) -> tuple[Parcel, Array]:
    """The rows by range, and the ranges' class totals. For a range of one score, those totals are enough."""
    rows, bounds, totals = routes.split(reader.rows(*subtotals))
    return without_rows_of(Parcel(rows, bounds), [one.key is not None for one in routes.ranges]), totals


def _added(*totals: Array) -> Array:
    return np.sum(totals, axis=0)


def _finish(routes: Routes, index: int, contexts: Array, extras: ExtraSums, *parcels: Parcel) -> Array:
    return routes.records(index, lambda: gathered(*parcels).rows, contexts[index], extras)


def _points(routes: Routes, index: int, totals: Array, *parcels: Parcel) -> list[Points]:
    """One range's share of the curve, in order."""
    copies = []

    def keep(points: Points) -> None:
        *columns, bounds = points  # All in a workspace, which the next points overwrite.
        keys, tps, fps = (column[: bounds.item(1)].copy() for column in columns)
        copies.append(Points(keys, tps, fps, bounds.copy()))

    routes.walk(index, lambda: gathered(*parcels).rows, totals[index], keep)
    return copies


def _visit(visitor: Visitor, stretches: list[Points]) -> Visitor:
    visitor = copy.deepcopy(visitor)  # Dask may run a task again, with the same arguments.
    for points in stretches:
        visitor(points)
    return visitor


def _split_by_slot(reader: _Reader, ranges: SlotRanges, *subtotals: Subtotal) -> Parcel:
    rows, bounds, _ = ranges.split(reader.rows(*subtotals))
    return Parcel(rows, bounds)


def _finish_slots(finish: Finish[T], *parcels: Parcel) -> T:
    return finish(gathered(*parcels).rows)
