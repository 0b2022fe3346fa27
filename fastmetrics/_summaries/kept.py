"""Scored rows that are kept for later ranking, in memory or in a spill file."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._inputs.arrays import CHUNK
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.pool import run
from fastmetrics._summaries.scores import Scored


class Kept(NamedTuple):
    """Checked rows: uint8 flags, scores that have a coding, float64 weights, and int32 slots."""

    flags: Array
    scores: Array
    weights: Array | None
    slots: Array | None

    @property
    def size(self) -> int:
        return len(self.flags)

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self if column is not None)

    @property
    def dtypes(self) -> list[Any]:
        return [None if column is None else column.dtype for column in self]

    def apply(self, function: Any) -> Kept:
        return Kept._make(None if column is None else function(column) for column in self)

    def part(self, start: int, stop: int) -> Kept:
        return self.apply(lambda column: column[start:stop])

    def scored(self, disposable: bool = False) -> Scored:
        return Scored(self.flags, self.scores, self.weights, lambda: None, disposable)


class SpillFile:
    """A file without a name that only this user can read. The system frees it once nothing refers to it."""

    def __init__(self, directory: Any) -> None:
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

    def write(self, rows: Kept) -> Spilled:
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

    def read(self, offset: int, dtype: np.dtype[Any], size: int) -> Array:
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
    dtypes: list[Any]
    offsets: list[int]

    def part(self, start: int, stop: int) -> Kept:
        size = min(stop, self.size) - start
        columns = zip(self.offsets, self.dtypes)
        return Kept._make(
            (None if d is None else self.file.read(at + start * d.itemsize, d, size) for at, d in columns)
        )


Chunk: TypeAlias = Kept | Spilled
Span: TypeAlias = tuple[Chunk, int, int]
"""The rows ``start:stop`` of a chunk."""


def common_dtypes(chunks: Sequence[Chunk]) -> list[Any]:
    """Dtypes that hold the columns of all these chunks. Scores of several dtypes become float64."""
    kinds = [{dtype for dtype in column if dtype is not None} for column in zip(*(c.dtypes for c in chunks))]
    return [None if not kind else kind.pop() if len(kind) == 1 else np.dtype(float) for kind in kinds]


def spans_of(chunks: Sequence[Chunk], step: int = 4 * CHUNK) -> list[Span]:
    return [(c, start, min(c.size, start + step)) for c in chunks for start in range(0, c.size, step)]


def empty(size: int, dtypes: list[Any]) -> Kept:
    return Kept._make(None if dtype is None else np.empty(size, dtype) for dtype in dtypes)


def joined(spans: Sequence[Span], dtypes: list[Any], room: Kept | None = None) -> Kept:
    """A copy of these rows in one piece, in ``room`` if given. Rows without weights get ones where others have them."""
    starts = [0, *accumulate(stop - start for _, start, stop in spans)]
    out = empty(starts[-1], dtypes) if room is None else room.part(0, starts[-1])

    def copy(index: int) -> None:
        chunk, start, stop = spans[index]
        for column, source in zip(out, chunk.part(start, stop) if stop > start else ()):
            if column is not None:
                column[starts[index] : starts[index + 1]] = 1 if source is None else source

    if starts[-1] > CHUNK:
        run(copy, len(spans))
    else:
        list(map(copy, range(len(spans))))
    return out
