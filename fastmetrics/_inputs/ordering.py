"""Bring the rows of each code together, keeping their order: a counting sort on threads."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, Column
from fastmetrics._kernels import codes as loops
from fastmetrics._kernels.pool import get_num_threads, run
from fastmetrics._types import Array


class Ordering:
    """After ``apply``, the rows with code c are ``bounds[c]:bounds[c + 1]``. Codes are 0 to ``size - 1``."""

    def __init__(self, codes: Array, size: int) -> None:
        self._codes = codes
        # Each part counts all the codes, so it needs many more rows than there are codes. More parts than
        # threads would only fetch the same cache lines of the output again.
        self._parts = parts = max(1, min(len(codes) // max(CHUNK, 8 * size), get_num_threads()))
        self._cuts = [len(codes) * part // parts for part in range(parts + 1)]
        counts = np.zeros((1 + parts, size), np.int64)

        def count(part: int) -> None:
            for rows in self._chunks(part):
                loops.histogram(codes[rows], 0, counts[1 + part])

        run(count, parts)
        for part in range(1, parts):
            counts[1 + part] += counts[part]
        self._earlier = counts[:-1]
        """For each part, how many rows of each code the parts before it have."""
        self.bounds = np.zeros(size + 1, np.int64)
        np.cumsum(counts[-1], out=self.bounds[1:])

    def _chunks(self, part: int) -> list[slice]:
        first, last = self._cuts[part : part + 2]
        return [slice(start, min(start + CHUNK, last)) for start in range(first, last, CHUNK)]

    def _cursors(self, part: int) -> Array:
        """The place of a part's first row of each code."""
        return self.bounds[:-1] + self._earlier[part]

    def apply(self, column: Column, room: Array | None = None) -> Array:
        """A reordered copy of a column of numbers. ``room`` is memory for that of a vector."""
        if column.ndim > 1 or column.dtype.itemsize > 8:
            return np.ascontiguousarray(column[self.apply(np.arange(len(column)))])
        out = np.empty(len(column), column.dtype) if room is None else room[: len(column)]
        bits = f"u{out.itemsize}"  # Moving plain bits needs one compiled kernel for each width.

        def move(part: int) -> None:
            cursors = self._cursors(part)
            for rows in self._chunks(part):
                values = np.require(column[rows], requirements=["C", "A"]).view(bits)
                loops.place(self._codes[rows], cursors, values, out.view(bits))

        run(move, self._parts)
        return out
