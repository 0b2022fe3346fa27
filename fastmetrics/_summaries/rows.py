"""A batch as the columns of several kinds at once, for all its rows or group by group."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, Column, derive
from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.factorize import look_up
from fastmetrics._inputs.groups import Key, KeyColumns, groups_of
from fastmetrics._inputs.labels import mark
from fastmetrics._inputs.ordering import Ordering
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._summaries.kind import AnyKind, Columns, Summary
from fastmetrics._summaries.mergeable import Mergeable
from fastmetrics._types import Array


class Grouping:
    """The groups of a batch's rows: each row's group in ``column``, and the groups' ``keys``, which are sorted."""

    def __init__(self, by: KeyColumns, batch: Batch) -> None:
        self.keys: list[Key]
        self._rows, self.keys = groups_of(by, batch.size)
        self.count = len(self.keys[0].codes)
        self._flags = None if batch.flags is None else batch.flags.column
        self._moved: dict[int, tuple[Column, Array]] = {}

    @cached_property
    def column(self) -> Column:
        """Each row's group. It may be the caller's own array, or be computed as it is read."""
        return self._rows.column()

    @cached_property
    def codes(self) -> Array:
        """``column`` as an int32 array that may be kept."""
        return self._rows.array()

    @cached_property
    def _ordering(self) -> Ordering:
        return Ordering(self.column if isinstance(self.column, np.ndarray) else self.codes, self.count)

    @property
    def bounds(self) -> Array:
        """After ``move``, group g has the rows ``bounds[g]:bounds[g + 1]``."""
        return self._ordering.bounds

    def copy(self) -> Grouping:
        """The same groups and the columns moved so far, in an object that keeps later ones to itself."""
        twin = copy.copy(self)
        twin._moved = dict(self._moved)
        return twin

    def sizes(self) -> Array:
        """The number of rows in each group."""
        return self._rows.sizes

    def rows_of(self, chosen: Array) -> tuple[Array, Array]:
        """The rows of the groups that a mask chooses, group by group, and their bounds among those."""
        rows = np.flatnonzero(look_up(self.column, 0, chosen))
        places = chosen.cumsum(dtype=np.int32) - 1
        ordering = Ordering(places[self.column[rows]], int(chosen.sum()))
        return ordering.apply(rows), ordering.bounds

    def move(self, column: Column) -> Array:
        """A checked column with each group's rows together. One that several kinds share is moved once."""
        if id(column) not in self._moved:
            narrow = column
            if column is self._flags and column.dtype.itemsize > 1:  # Bytes move several times as fast.
                narrow = derive(lambda flags: mark(flags, 1, 0).view(bool), column)
            # Holding on to the column keeps its id from being given to another.
            self._moved[id(column)] = column, self._ordering.apply(narrow)
        return self._moved[id(column)][1]


class Rows:
    """The columns of each kind, by its name. ``bounds`` cuts them into slots; None means one slot."""

    def __init__(
        self,
        kinds: Mapping[str, AnyKind],
        columns: Mapping[str, Columns],
        weights: Column | None,
        size: int,
        bounds: Array | None = None,
        known: Mapping[str, Summary] | None = None,
    ) -> None:
        """``known`` has the summaries that exist already."""
        self.kinds, self.columns, self.weights, self.size, self.bounds = kinds, columns, weights, size, bounds
        self._summaries: dict[str, Summary] = {} if known is None else dict(known)

    def summary(self, name: str) -> Summary:
        """One kind's summary, which checks the values that it reads. It is built once."""
        if not self._summaries and self.size > CHUNK and self.bounds is None:
            self._summaries = self._in_one_pass()
        if name not in self._summaries:
            self._summaries[name] = self.kinds[name].summarise(self.columns[name], self.bounds)
        return self._summaries[name]

    def summaries(self) -> dict[str, Summary]:
        return {name: self.summary(name) for name in self.kinds}

    def _in_one_pass(self) -> dict[str, Summary]:
        """The summaries that are bound by reading, built together a chunk at a time so that memory is read once."""
        sharing = {
            name: kind
            for name, kind in self.kinds.items()
            if isinstance(kind, Mergeable) and kind.shares_a_pass(self.columns[name])
        }
        if len(sharing) < 2:
            return {}

        def of_chunk(start: int, stop: int) -> dict[str, Summary]:
            return {
                name: kind.summarise(self.columns[name].part(start, stop), None)
                for name, kind in sharing.items()
            }

        with np.errstate(all="ignore"):
            chunks = run_chunks(of_chunk, self.size, CHUNK)
            return {name: kind.merge_all([chunk[name] for chunk in chunks]) for name, kind in sharing.items()}

    def moved(self, move: Callable[[Column], Column], bounds: Array) -> Rows:
        """These kinds over reordered or selected rows."""
        columns = {name: columns.moved(move) for name, columns in self.columns.items()}
        return Rows(
            self.kinds, columns, None if self.weights is None else move(self.weights), int(bounds[-1]), bounds
        )

    def reweighted(self, weights: Array) -> Rows:
        columns = {name: replace(columns, w=weights) for name, columns in self.columns.items()}
        return Rows(self.kinds, columns, weights, self.size, self.bounds)

    def slot_bounds(self) -> Array:
        """``bounds``, also where there is just one slot."""
        return np.array([0, self.size], np.int64) if self.bounds is None else self.bounds

    def grouped(self, grouping: Grouping) -> Rows:
        """The rows with a slot for each group."""
        return _GroupedRows(self, grouping)


class _GroupedRows(Rows):
    """Rows whose columns are reordered only if they are asked for. Many kinds summarise groups without that."""

    def __init__(self, whole: Rows, grouping: Grouping) -> None:
        self.kinds, self.size = whole.kinds, whole.size
        self.bounds = np.append(0, grouping.sizes().cumsum())
        self._whole, self._grouping, self._summaries = whole, grouping, {}

    @cached_property
    def columns(self) -> Mapping[str, Columns]:  # type: ignore[override]
        return {name: columns.moved(self._grouping.move) for name, columns in self._whole.columns.items()}

    @cached_property
    def weights(self) -> Column | None:  # type: ignore[override]
        return None if self._whole.weights is None else self._grouping.move(self._whole.weights)

    def summary(self, name: str) -> Summary:
        if name not in self._summaries:
            columns, overall = self._whole.columns[name], self._whole.summary(name)
            self._summaries[name] = self.kinds[name].summarise_groups(columns, overall, self._grouping)
        return self._summaries[name]
