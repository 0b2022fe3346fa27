"""Scored rows that are stored for later ranking, in memory or in a spill file."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeAlias

import numpy as np

from fastmetrics._inputs.arrays import CHUNK
from fastmetrics._inputs.ordering import Ordering
from fastmetrics._kernels.pool import run
from fastmetrics._summaries.ranks.scores import Scored
from fastmetrics._types import Array, DType


class DTypes(NamedTuple):
    """The dtype of each column of ``StoredRows``; None where it is absent. That of a matrix has a row's shape."""

    flags: DType | None
    scores: DType | None
    weights: DType | None
    slots: DType | None
    groups: DType | None = None


class StoredRows(NamedTuple):
    """Checked rows: uint8 flags, scores that have a coding, float64 weights, and int32 slots.

    Rows of queries have their relevance as flags, their queries as slots, and any int32 groups beside those.
    For the rows that intervals read, see ``sampled_rows.py``.
    """

    flags: Array
    scores: Array
    weights: Array | None
    slots: Array | None
    groups: Array | None = None

    @property
    def size(self) -> int:
        return len(self.flags)

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self if column is not None)

    @property
    def dtypes(self) -> DTypes:
        return DTypes._make(None if column is None else _row_dtype(column) for column in self)

    def apply(self, function: Callable[[Array], Array]) -> StoredRows:
        return StoredRows._make(None if column is None else function(column) for column in self)

    def part(self, start: int, stop: int) -> StoredRows:
        return self.apply(lambda column: column[start:stop])

    def ordered(self, order: Ordering, room: StoredRows | None) -> StoredRows:
        """A reordered copy, in ``room`` if that is given."""
        rooms = room or [None] * len(self)
        return StoredRows._make(
            None if column is None else order.apply(column, out) for column, out in zip(self, rooms)
        )

    def scored(self, disposable: bool = False) -> Scored:
        return Scored(self.flags, self.scores, self.weights, lambda: None, disposable)


def _row_dtype(column: Array) -> DType:
    return column.dtype if column.ndim == 1 else np.dtype((column.dtype, column.shape[1:]))


class SpillFile:
    """A file without a name that only this user can read. The system frees it once nothing refers to it."""

    def __init__(self, directory: str | None) -> None:
        import tempfile

        self.directory, self.owner = directory or tempfile.gettempdir(), os.getpid()
        self._end, self._lock = 0, threading.Lock()
        try:
            self._file = tempfile.TemporaryFile(buffering=0, prefix="fastmetrics-", dir=directory)  # noqa: SIM115
        except OSError as error:
            raise self._failure(error) from None
        weakref.finalize(self, self._file.close)

    def _failure(self, error: OSError) -> OSError:
        advice = "Free some space, or choose another spill_dir or a higher memory_limit."
        return OSError(error.errno, f"Cannot spill scores to {self.directory}: {error.strerror}. {advice}")

    def write(self, rows: StoredRows) -> Spilled:
        with self._lock:
            offsets, end = [], self._end
            try:
                for column in rows:
                    offsets.append(end)
                    data = memoryview(b"" if column is None else column.data).cast("B")
                    self._file.seek(end)
                    end += -(-len(data) // 64) * 64
                    while data:
                        data = data[self._file.write(data) :]
            except OSError as error:
                self._file.truncate(self._end)
                raise self._failure(error) from None
            self._end = end
        return Spilled(self, rows.size, rows.dtypes, offsets)

    def read(self, offset: int, dtype: DType, size: int) -> Array:
        """A view of the file. Mapping it needs no file position, which a forked process would share."""
        import mmap

        skip = offset % mmap.ALLOCATIONGRANULARITY
        length = skip + size * dtype.itemsize
        mapped = mmap.mmap(self._file.fileno(), length, access=mmap.ACCESS_READ, offset=offset - skip)
        return np.frombuffer(mapped, dtype, size, skip)


class Spilled(NamedTuple):
    """Where some rows lie in a spill file."""

    file: SpillFile
    size: int
    dtypes: DTypes
    offsets: list[int]

    def part(self, start: int, stop: int) -> StoredRows:
        size = min(stop, self.size) - start
        columns = zip(self.offsets, self.dtypes)
        return StoredRows._make(
            (None if d is None else self.file.read(at + start * d.itemsize, d, size) for at, d in columns)
        )


Chunk: TypeAlias = StoredRows | Spilled


class Span(NamedTuple):
    """The rows ``start:stop`` of a chunk."""

    chunk: Chunk
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    def rows(self) -> StoredRows:
        return self.chunk.part(self.start, self.stop)


class SlotView(NamedTuple):
    """How stored rows are read as ``slots`` slots. A row's own slot is its group × problems + its problem."""

    slots: int
    pooled: bool
    """Whether all groups are taken together, so that there is a slot for each problem."""

    def of(self, rows: StoredRows) -> StoredRows:
        if self.slots == 1 or rows.slots is None:
            return rows._replace(slots=None)
        return rows._replace(slots=rows.slots % self.slots) if self.pooled else rows


def common_dtypes(chunks: Sequence[Chunk]) -> DTypes:
    """Dtypes that hold the columns of all these chunks."""

    def common(of_column: tuple[DType | None, ...]) -> DType | None:
        distinct = {dtype for dtype in of_column if dtype is not None}
        if len(distinct) < 2:
            return next(iter(distinct), None)
        return np.dtype((np.result_type(*(dtype.base for dtype in distinct)), distinct.pop().shape))

    return DTypes._make(map(common, zip(*(chunk.dtypes for chunk in chunks))))


def row_bytes(dtypes: DTypes) -> int:
    return sum(dtype.itemsize for dtype in dtypes if dtype is not None)


def spans_of(chunks: Iterable[Chunk], step: int = 4 * CHUNK) -> list[Span]:
    """The chunks in pieces of up to ``step`` rows."""
    return [
        Span(chunk, start, min(chunk.size, start + step))
        for chunk in chunks
        for start in range(0, chunk.size, step)
    ]


def empty(size: int, dtypes: DTypes) -> StoredRows:
    return StoredRows._make(None if dtype is None else np.empty(size, dtype) for dtype in dtypes)


def joined(spans: Sequence[Span], dtypes: DTypes, room: StoredRows | None = None) -> StoredRows:
    """A copy of these rows in one piece, in ``room`` if given. Rows without weights get ones where others have them."""
    starts = [0, *accumulate(span.size for span in spans)]
    out = empty(starts[-1], dtypes) if room is None else room.part(0, starts[-1])

    def copy(index: int) -> None:
        if spans[index].size:
            for column, source in zip(out, spans[index].rows()):
                if column is not None:
                    column[starts[index] : starts[index + 1]] = 1 if source is None else source

    if starts[-1] > CHUNK:
        run(copy, len(spans))
    else:
        for index in range(len(spans)):
            copy(index)
    return out


def viewed_or_joined(spans: Sequence[Span], dtypes: DTypes) -> StoredRows:
    """These rows in one piece. They are copied only if they lie in several spans, or lack these dtypes."""
    if len(spans) == 1 and spans[0].chunk.dtypes == dtypes:
        return spans[0].rows()
    return joined(spans, dtypes)
