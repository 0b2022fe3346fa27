"""Kinds whose summaries merge slot by slot, and so take constant memory for each group of a stream."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Self

import numpy as np

from fastmetrics._inputs.batch import Layout, Settings
from fastmetrics._inputs.limits import refuse_size
from fastmetrics._summaries.kind import Archive, C, Json, Kind, Partial, Placement, S, Total
from fastmetrics._types import Array, Label

if TYPE_CHECKING:
    from fastmetrics._summaries.ranks.store import RowStore
    from fastmetrics._summaries.rows import Grouping, Rows


@dataclass
class Summarised(Partial, Generic[S]):
    """Some rows' summary in one slot, and with a slot for each group if they have groups."""

    overall: S
    groups: S | None


class Mergeable(Kind[C, S]):
    """A kind that gets batches, merging, saving and Dask from ``add``. Cells that are all zero must mean no rows."""

    @abstractmethod
    def add(self, a: Array, b: Array) -> Array:
        """The cells of two sets of rows together, slot by slot, as a new array."""

    def aligned(self, a: S, b: S) -> tuple[S, S]:
        """Both summaries with the same meaning in each cell, so that ``add`` can take them."""
        return a, b

    def merge(self, a: S, b: S) -> S:
        a, b = self.aligned(a, b)
        return self.with_cells(a, self.add(self.cells(a), self.cells(b)))

    def merge_all(self, summaries: list[S]) -> S:
        """Merge neighbour with neighbour, in the order of ``merge_slots``, so that both give the same bits."""
        while len(summaries) > 1:
            unpaired = summaries[-1:] if len(summaries) % 2 else []
            summaries = [*map(self.merge, summaries[::2], summaries[1::2]), *unpaired]
        return summaries[0]

    def shares_a_pass(self, columns: C) -> bool:
        """Whether summarising costs little more than reading, so that it pays to read for several kinds at once."""
        return False

    def start(self, settings: Settings, store: RowStore) -> Total[S]:
        return MergedTotal(self)

    def dump_summary(self, summary: S, archive: Archive) -> Json:
        return archive.put(self.cells(summary))

    def load_summary(self, entry: Json, archive: Archive) -> S:
        return archive.get(entry)  # type: ignore[return-value]

    def dump(self, partial: Partial, archive: Archive) -> Json:
        assert isinstance(partial, Summarised)
        groups = None if partial.groups is None else self.dump_summary(partial.groups, archive)
        return {"overall": self.dump_summary(partial.overall, archive), "groups": groups}

    def load(self, entry: Json, archive: Archive, layout: Layout, groups: int | None) -> Partial:
        by_group = None if groups is None else self.load_summary(entry["groups"], archive)
        return Summarised(self.load_summary(entry["overall"], archive), by_group)


class GroupTable:
    """An array with a slot for each group of a stream. A change to some slots gives a new table.

    Copying the whole array for each batch would be slow, so tables share it. The newest holds its change
    aside, and writes that when it is first read. Writing it twice does no harm, so Ctrl-C can come at any time.
    """

    def __init__(self, array: Array, groups: int = 0, change: tuple[Array, Array] | None = None) -> None:
        self._array, self.groups, self._change = array, groups, change

    def cells(self) -> Array:
        """The array, which has spare slots after those of the groups."""
        if self._change is not None:
            slots, values = self._change
            self._array[slots] = values
            self._change = None
        return self._array

    def held_aside(self) -> Array | None:
        """The values of the changed slots, while they are not yet written."""
        return None if self._change is None else self._change[1]

    def with_room(self, groups: int, noun: str = "groups") -> GroupTable:
        array = self.cells()
        if len(array) < groups:
            refuse_size(groups * math.prod(array.shape[1:]), f"A summary for each of {groups:,} {noun}")
            array = np.zeros((max(groups, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
            array[: len(self._array)] = self._array
        return GroupTable(array, groups)

    def changed(self, slots: Array, values: Array) -> GroupTable:
        return GroupTable(self.cells().astype(values.dtype, copy=False), self.groups, (slots, values))


@dataclass
class MergedTotal(Total[S]):
    kind: Mergeable[Any, S]
    summary: S | None = None
    table: GroupTable | None = None
    template: S | None = None
    """A summary without slots, which says what the table's cells mean."""

    def partial_of(self, rows: Rows, grouping: Grouping | None) -> Partial:
        overall = rows.summary(self.kind.name)
        return Summarised(overall, self._groups_of(rows, overall, grouping))

    def _groups_of(self, rows: Rows, overall: S, grouping: Grouping | None) -> S | None:
        if grouping is None:
            return None
        return self.kind.summarise_groups(rows.columns[self.kind.name], overall, grouping)

    def plus(self, partial: Partial, placement: Placement | None, may_spill: bool) -> Self:
        assert isinstance(partial, Summarised)
        kind, added = self.kind, partial.groups
        summary = partial.overall if self.summary is None else kind.merge(self.summary, partial.overall)
        if placement is None or added is None:
            return self._with(summary, None, None)
        earlier = kind.take(added, slice(0)) if self.table is None else self._all_slots()
        earlier, added = kind.aligned(earlier, added)
        table = GroupTable(kind.cells(earlier)).with_room(placement.groups)
        values = kind.add(table.cells()[placement.slots], kind.cells(added))
        template = kind.take(earlier, np.arange(0))
        return self._with(summary, table.changed(placement.slots, values), template)

    def _with(self, summary: S, table: GroupTable | None, template: S | None) -> Self:
        """As ``dataclasses.replace``, in a third of the time."""
        total = object.__new__(type(self))
        total.__dict__.update(self.__dict__, summary=summary, table=table, template=template)
        return total

    def _all_slots(self) -> S:
        assert self.table is not None and self.template is not None
        return self.kind.with_cells(self.template, self.table.cells())

    def snapshot(self) -> Partial:
        groups = None if self.table is None else self.by_group(np.arange(self.table.groups))
        return Summarised(self.summary, groups)

    def overall(self) -> S:
        assert self.summary is not None
        return self.summary

    def by_group(self, slots: Array) -> S:
        return self.kind.take(self._all_slots(), slots)

    def latest_groups(self) -> S | None:
        cells = None if self.table is None else self.table.held_aside()
        return None if cells is None or self.template is None else self.kind.with_cells(self.template, cells)

    def cells_per_group(self) -> int:
        assert self.template is not None
        return math.prod(self.kind.cells(self.template).shape[1:])

    def classes(self) -> list[Label] | None:
        return None if self.summary is None else self.kind.classes(self.summary)
