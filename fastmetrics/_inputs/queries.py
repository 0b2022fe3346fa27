"""The ``query`` argument: which rows form one ranked list."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, Column
from fastmetrics._inputs.dictionaries import Coded, read_keys
from fastmetrics._inputs.domains import WEIGHT
from fastmetrics._inputs.errors import bad_value
from fastmetrics._inputs.factorize import factorize_read, refuse_missing
from fastmetrics._inputs.groups import Key, series_name
from fastmetrics._inputs.ordering import Ordering
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._types import Array, ArrayLike

PROBED_ROWS = 1 << 14
WHOLE_QUERIES = "it must keep each query whole"
VARYING_WEIGHT = "a weight is its query's, so it must be the same in all of the query's rows"


class Queries:
    """The queries of some rows, numbered in the order of their sorted ``values``.

    After ``together``, list i has the rows ``bounds[i]:bounds[i + 1]``. Rows that are adjacent already are not
    moved, so lists may be in another order than the queries: see ``by_number``.
    """

    def __init__(self, query: ArrayLike) -> None:
        self.name = str(series_name(query) or "query")
        column = read_keys(query, "query", nullable=True)
        self.size = len(column.codes if isinstance(column, Coded) else column)
        self._ordering: Ordering | None = None
        self._numbers: Array | None = None
        """Each list's query, unless lists and queries are in the same order."""
        if not (self.size and self._read_adjacent(column)):
            codes, self.values = factorize_read(column, "query")
            self.codes = codes
            self._ordering = Ordering(codes, len(self.values))
            self.bounds = self._ordering.bounds

    def _read_adjacent(self, column: Coded | Array) -> bool:
        """Read only the first key of each run, if no key has two runs."""
        keys = column.codes if isinstance(column, Coded) else column
        probe = keys[:PROBED_ROWS]
        if keys.dtype.kind in "cV" or np.count_nonzero(probe[1:] != probe[:-1]) > 0.9 * len(probe):
            return False
        bounds = _run_bounds(keys)
        heads = keys[bounds[:-1]]
        if not isinstance(column, Coded) and heads.dtype.kind in "iu" and (heads[1:] > heads[:-1]).all():
            self.bounds, self.values = bounds, heads.astype(heads.dtype.newbyteorder("="), copy=False)
            return True
        of_runs = Coded(heads, column.values) if isinstance(column, Coded) else heads
        numbers, values = factorize_read(of_runs, "query", keep_missing=True)
        if numbers.min() < 0:
            refuse_missing(numbers.repeat(np.diff(bounds)), "query")
        if len(values) < len(numbers):
            return False
        self.bounds, self.values, self._numbers = bounds, values, numbers
        return True

    @cached_property
    def codes(self) -> Array:
        """Each row's query, as int32."""
        numbers = np.arange(len(self.values), dtype=np.int32) if self._numbers is None else self._numbers
        return numbers.repeat(np.diff(self.bounds))

    @property
    def adjacent(self) -> bool:
        """Whether no row has to be moved."""
        return self._ordering is None

    def key(self) -> Key:
        return Key(self.name, self.values, np.arange(len(self.values)))

    def together(self, column: Column) -> Column:
        """A column with each query's rows adjacent, in their old order."""
        return column if self._ordering is None else self._ordering.apply(column)

    def by_number(self, of_lists: Array) -> Array:
        """Values whose last axis is by list, in the order of the queries."""
        if self._numbers is None:
            return of_lists
        out = np.empty_like(of_lists)
        out[..., self._numbers] = of_lists
        return out

    def sizes(self) -> Array:
        """Each query's number of rows."""
        return self.by_number(np.diff(self.bounds))

    def first_rows(self) -> Array:
        starts = self.bounds[:-1]
        return (
            self.by_number(starts) if self._ordering is None else self.together(np.arange(self.size))[starts]
        )

    def first_varying(self, column: Array, of_queries: Array) -> int | None:
        """The first row whose value is not that of its query."""
        differs = column != of_queries[self.codes]
        return int(differs.argmax()) if differs.any() else None

    def refuse_split(self, codes: Array, name: str) -> None:
        """Refuse a key, given as codes, that varies within a query."""
        row = self.first_varying(codes, codes[self.first_rows()])
        if row is not None:
            raise bad_value(name, "a second value for one query", row, WHOLE_QUERIES)

    def weights(self, column: Column | None) -> Array | None:
        """Each query's weight, from those of its rows, which are checked."""
        if column is None:
            return None
        together, starts = self.together(column)[:], self.bounds[:-1]
        least, most = np.minimum.reduceat(together, starts), np.maximum.reduceat(together, starts)
        if not (least.min() >= 0 and most.max() < np.inf and (least == most).all()):
            WEIGHT.check(column, "sample_weight")
            row = self.first_varying(column[:], self.by_number(together[starts])) or 0
            raise bad_value("sample_weight", f"the value {column[:][row]}", row, VARYING_WEIGHT)
        return self.by_number(least)


def within_slots(codes: Array, slots: Array) -> tuple[Queries, Array, Array]:
    """Queries that are the rows of one query in one slot, slot by slot; and each one's slot and query."""
    least = int(codes.min())
    stride = int(codes.max()) - least + 1
    pairs = Queries(slots.astype(np.int64) * stride + (codes - least))
    return pairs, pairs.values // stride, pairs.values % stride + least


def row_numbers(rows: int) -> Key:
    """The keys of queries that are the rows of matrices."""
    numbers = np.arange(rows, dtype=np.int64)
    return Key("query", numbers, numbers)


def _run_bounds(keys: Array) -> Array:
    """Where each run of equal keys starts, and where the last one ends."""

    def starts(start: int, stop: int) -> Array:
        return np.flatnonzero(keys[start + 1 : stop + 1] != keys[start:stop]) + (start + 1)

    return np.concatenate([[0], *run_chunks(starts, len(keys) - 1, CHUNK), [len(keys)]], dtype=np.int64)
