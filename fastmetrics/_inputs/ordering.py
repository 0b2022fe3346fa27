"""Bring the rows of each code together, keeping their order: a counting sort on threads."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, Column
from fastmetrics._kernels import codes as loops
from fastmetrics._kernels.pool import run
from fastmetrics._types import Array


class Ordering:
    """After ``apply``, the rows with code c are ``bounds[c]:bounds[c + 1]``. Codes are 0 to ``size - 1``."""

    def __init__(self, codes: Array, size: int) -> None:
        self._codes = codes
        # Each part counts all the codes, so it needs many more rows than there are codes.
        most_parts = max(1, len(codes) // max(CHUNK, 8 * size))
        parts = 1 << (most_parts.bit_length() - 1)  # Threads share a power of two evenly.
        self._cuts = [len(codes) * part // parts for part in range(parts + 1)]
        counts = np.zeros((parts, size), np.int64)
        run(lambda part: loops.histogram(codes[self._rows(part)], 0, counts[part]), parts)
        self.bounds = np.zeros(size + 1, np.int64)
        np.cumsum(counts.sum(axis=0), out=self.bounds[1:])
        # Where each part writes its first row of each code: after those of the parts before it.
        self._starts = counts.cumsum(axis=0) - counts + self.bounds[:-1]

    def _rows(self, part: int) -> slice:
        return slice(self._cuts[part], self._cuts[part + 1])

    def apply(self, column: Column, room: Array | None = None) -> Array:
        """A reordered copy of a column of numbers. ``room`` is memory for that of a vector."""
        if column.ndim > 1 or column.dtype.itemsize > 8:
            return np.ascontiguousarray(column[self.apply(np.arange(len(column)))])
        out = np.empty(len(column), column.dtype) if room is None else room[: len(column)]
        bits = f"u{out.itemsize}"  # Moving plain bits needs one compiled kernel for each width.

        def move(part: int) -> None:
            rows = self._rows(part)
            values = np.require(column[rows], requirements=["C", "A"]).view(bits)
            loops.place(self._codes[rows], self._starts[part].copy(), values, out.view(bits))

        run(move, len(self._starts))
        return out
