"""Stored rows that are read again in their order, for intervals."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Protocol, Self, TypeVar

from fastmetrics._summaries.pieces import Addable, added_up, piece_rows
from fastmetrics._summaries.ranks.stored import DTypes, Span, StoredRows, row_bytes, viewed_or_joined

T = TypeVar("T")

JOINED_BYTES = 1 << 24
"""Rows that take no more are joined before several passes over them."""


class StoredPieces(Protocol):
    """Some stored rows, wherever they are. Tasks get them beside the same rows of ``others``."""

    @property
    def size(self) -> int: ...

    def added_up(
        self, task: Callable[[int, Sequence[StoredRows]], Addable], /, others: Sequence[Self]
    ) -> Addable:
        """The sum, in order, of ``task(the place of its first row, the rows)`` for each piece."""

    def of_first(self, task: Callable[[StoredRows], T], /) -> T:
        """The task's result for a few of the first rows."""

    def of_all(self, task: Callable[[Sequence[StoredRows]], T], /, others: Sequence[Self]) -> Callable[[], T]:
        """Start a task on all rows at once. The function that is returned waits for its result."""

    def for_many_passes(self) -> Self:
        """The same rows, in a form that is quick to read again."""


class Spans:
    """``StoredPieces`` in this process. ``first_row`` is their place among all the rows of their slot."""

    def __init__(self, spans: Sequence[Span], dtypes: DTypes, first_row: int = 0) -> None:
        self._spans, self._dtypes, self._first_row = [span for span in spans if span.size], dtypes, first_row
        self._starts = [0, *accumulate(span.size for span in self._spans)]
        self.size = self._starts[-1]

    @classmethod
    def of(cls, rows: StoredRows, first_row: int = 0) -> Spans:
        return cls([Span(rows, 0, rows.size)], rows.dtypes, first_row)

    def _rows(self, start: int, stop: int) -> StoredRows:
        first, last = bisect_right(self._starts, start) - 1, bisect_left(self._starts, stop)
        spans = [
            Span(span.chunk, span.start + max(start - at, 0), min(span.start + stop - at, span.stop))
            for span, at in zip(self._spans[first:last], self._starts[first:last])
        ]
        return viewed_or_joined(spans, self._dtypes)

    def _cuts(self) -> list[int]:
        """Where pieces start and stop. Those of long spans end with them."""
        assert self._dtypes.scores is not None
        step, cuts = piece_rows(max(self._dtypes.scores.shape, default=1)), [0]
        for end in self._starts[1:]:
            start, rows = cuts[-1], end - cuts[-1]
            if rows >= step // 4 or end == self.size:
                pieces = -(-rows // step)
                cuts += [start + rows * piece // pieces for piece in range(1, pieces + 1)]
        return cuts

    def added_up(
        self, task: Callable[[int, Sequence[StoredRows]], Addable], others: Sequence[Spans]
    ) -> Addable:
        pieces = list(pairwise(self._cuts()))

        def of_piece(index: int) -> Addable:
            start, stop = pieces[index]
            return task(self._first_row + start, [spans._rows(start, stop) for spans in (self, *others)])

        return added_up(of_piece, len(pieces))

    def of_first(self, task: Callable[[StoredRows], T]) -> T:
        return task(self._rows(0, 1))

    def of_all(self, task: Callable[[Sequence[StoredRows]], T], others: Sequence[Spans]) -> Callable[[], T]:
        result = task([spans._rows(0, self.size) for spans in (self, *others)])
        return lambda: result

    def for_many_passes(self) -> Spans:
        if self.size * row_bytes(self._dtypes) > JOINED_BYTES:
            return self
        return Spans.of(self._rows(0, self.size), self._first_row)
