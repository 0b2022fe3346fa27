"""Rank the rows that workers store: send each to its score range, and finish every range where it lands."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import dask
import numpy as np

from fastmetrics._summaries.ranks.exchange import Routes, sample_of
from fastmetrics._summaries.ranks.records import ExtraSums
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
from fastmetrics._types import Array
from fastmetrics.evaluation._group_index import GroupIndex
from fastmetrics.evaluation._subtotal import Subtotal
from fastmetrics.evaluation.distributed._partitions import opaque, task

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
    for name, partial in ({} if subtotal is None else subtotal.partials).items():
        if chunks := list(partial.stored_rows(None)):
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

    def extended(self, chunks: Iterable[Chunk], borrowed: bool, may_spill: bool) -> WorkersStore:
        assert not list(chunks), "All rows are on the workers already."
        return self

    def chunks(self) -> NoReturn:
        raise NotImplementedError("The rows stay on the workers.")

    ranking = chunks

    def rank_sums(self, extras: ExtraSums, view: SlotView) -> Array:
        subtotals = [subtotal for subtotal, _ in self._holders]
        starts = [0, *accumulate(found.size for _, found in self._holders)]
        dtypes = common_dtypes([empty(0, found.dtypes) for _, found in self._holders])
        range_rows = max(1024, min(RANGE_ROWS, starts[-1] // FEWEST_RANGES))
        reader = task(_Reader, self._name, opaque(view), opaque(dtypes), self._merged)

        samples = dask.compute(
            *(
                task(_sample, reader, subtotal, range_rows, start)
                for subtotal, start in zip(subtotals, starts)
            )
        )
        routes = Routes(joined(spans_of(samples), samples[0].dtypes), view.slots)

        together: dict[
            int, list[Delayed]
        ] = {}  # Small partitions are split together, which keeps the graph small.
        for subtotal, start in zip(subtotals, starts):
            together.setdefault(start // range_rows, []).append(subtotal)
        shared_routes, shared_extras = opaque(routes), opaque(extras)
        splits = [task(_split, reader, shared_routes, *batch) for batch in together.values()]

        def of_each_split(index: int) -> list[Delayed]:
            return [task(operator.getitem, split, index) for split in splits]

        contexts = task(_contexts, shared_routes, *of_each_split(-1))
        records = [
            task(_finish, shared_routes, index, contexts, shared_extras, *of_each_split(index))
            for index in range(len(routes.ranges))
        ]
        return routes.assemble(dask.compute(*records))


class _Reader:
    """Reads subtotals' stored rows in one view, with groups in the slots that the client's totals give them."""

    def __init__(self, name: str, view: SlotView, dtypes: DTypes, merged: Subtotal) -> None:
        self._name, self._view, self._dtypes, self._index = name, view, dtypes, None
        if merged.keys is not None and not view.pooled:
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
            chunks += subtotal.partials[self._name].stored_rows(slots)
        return self._view.of(joined(spans_of(chunks), self._dtypes))


def _sample(reader: _Reader, subtotal: Subtotal, range_rows: int, skipped: int) -> StoredRows:
    return sample_of(reader.rows(subtotal), range_rows, skipped)


def _split(reader: _Reader, routes: Routes, *subtotals: Subtotal) -> list[StoredRows | Array]:
    """Each range's rows, and then the ranges' class totals. For a range of one score, those totals are enough."""
    rows, bounds, totals = routes.split(reader.rows(*subtotals))
    pieces = [
        rows.part(start, stop if of_range.key is None else start).apply(np.copy)
        for of_range, start, stop in zip(routes.ranges, bounds, bounds[1:])
    ]
    return [*pieces, totals]


def _contexts(routes: Routes, *totals: Array) -> Array:
    return routes.contexts(np.sum(totals, axis=0))


def _finish(routes: Routes, index: int, contexts: Array, extras: ExtraSums, *pieces: StoredRows) -> Array:
    return routes.records(index, lambda: joined(spans_of(pieces), pieces[0].dtypes), contexts[index], extras)
