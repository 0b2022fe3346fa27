"""Passes over the rows that workers store. Only each pass's sum comes back."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from itertools import accumulate
from typing import TYPE_CHECKING, TypeVar

import dask

from fastmetrics._summaries.pieces import Addable
from fastmetrics._summaries.ranks.stored import StoredRows, joined, spans_of
from fastmetrics._summaries.ranks.stored_pieces import Spans
from fastmetrics.evaluation.distributed._partitions import in_a_tree, opaque, task

if TYPE_CHECKING:
    from dask.delayed import Delayed

T = TypeVar("T")


class WorkersPieces:
    """The ``StoredPieces`` of some delayed ``StoredRows``."""

    def __init__(self, parts: list[Delayed]) -> None:
        self._parts = parts

    @cached_property
    def _sizes(self) -> tuple[int, ...]:
        return dask.compute(*(task(_size, part) for part in self._parts))

    @property
    def size(self) -> int:
        return sum(self._sizes)

    def _parts_beside(self, others: Sequence[WorkersPieces]) -> list[tuple[Delayed, ...]]:
        if not all(isinstance(other, WorkersPieces) and other._sizes == self._sizes for other in others):
            raise ValueError("Evaluators on Dask can be compared only if all have had the same partitions.")
        return list(zip(self._parts, *(other._parts for other in others)))

    def added_up(
        self, of_piece: Callable[[int, Sequence[StoredRows]], Addable], /, others: Sequence[WorkersPieces]
    ) -> Addable:
        shared, starts = opaque(of_piece), [0, *accumulate(self._sizes)]
        sums = [
            task(_added_up, shared, start, *parts)
            for parts, start, size in zip(self._parts_beside(others), starts, self._sizes)
            if size
        ]
        return in_a_tree(lambda *some: task(_sum, *some), sums).compute()

    def of_first(self, of_rows: Callable[[StoredRows], T], /) -> T:
        part = next(part for part, size in zip(self._parts, self._sizes) if size)
        return task(_of_first, opaque(of_rows), part).compute()

    def of_all(
        self, of_rows: Callable[[Sequence[StoredRows]], T], /, others: Sequence[WorkersPieces]
    ) -> Callable[[], T]:
        wholes = [task(_joined, *parts) for parts in zip(*self._parts_beside(others))]
        return dask.persist(task(_of_all, opaque(of_rows), *wholes))[0].compute

    def for_many_passes(self) -> WorkersPieces:
        return self


def _size(rows: StoredRows) -> int:
    return rows.size


def _added_up(
    of_piece: Callable[[int, Sequence[StoredRows]], Addable], first_row: int, *rows: StoredRows
) -> Addable:
    return Spans.of(rows[0], first_row).added_up(of_piece, list(map(Spans.of, rows[1:])))


def _sum(*sums: Addable) -> Addable:
    return reduce(operator.add, sums)


def _of_first(of_rows: Callable[[StoredRows], T], rows: StoredRows) -> T:
    return Spans.of(rows).of_first(of_rows)


def _joined(*parts: StoredRows) -> StoredRows:
    return joined(spans_of(parts), parts[0].dtypes)


def _of_all(of_rows: Callable[[Sequence[StoredRows]], T], *rows: StoredRows) -> T:
    return of_rows(rows)
