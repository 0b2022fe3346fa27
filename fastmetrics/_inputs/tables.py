"""Tables with a line for each code, which threads fill from rows in any order."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from fastmetrics._inputs.arrays import CHUNK
from fastmetrics._kernels.codes import add_tables
from fastmetrics._kernels.pool import run, run_chunks
from fastmetrics._types import Array, DType

BYTES_PER_ROW = 1
"""All the parts' tables together take at most so much, unless a single table is larger."""
MOST_PARTS = 64


def filled_table(
    fill: Callable[[slice, Array], object], rows: int, shape: tuple[int, ...], dtype: DType
) -> Array:
    """The sum of the tables that ``fill(some rows, table)`` has added all the rows to.

    The rows are cut into parts, each with a table of its own. The cuts depend on the sizes alone, so the
    number of threads changes neither the result nor the memory that is needed.
    """
    if rows <= CHUNK:
        table = np.zeros(shape, dtype)
        fill(slice(None), table)
        return table
    cells = math.prod(shape)
    most = min(MOST_PARTS, 2 * rows // CHUNK, max(1, rows * BYTES_PER_ROW // (cells * dtype.itemsize)))
    parts = 1 << (most.bit_length() - 1)  # Threads share a power of two evenly.
    # A spare cache line after each table keeps two threads from writing to the same one.
    tables = np.zeros((parts, cells + 128 // dtype.itemsize), dtype)

    def fill_part(part: int) -> None:
        first, last = rows * part // parts, rows * (part + 1) // parts
        table = tables[part, :cells].reshape(shape)
        for start in range(first, last, 2 * CHUNK):  # A lazy column is computed for so many rows at a time.
            fill(slice(start, min(last, start + 2 * CHUNK)), table)

    run(fill_part, parts)
    if parts == 1:
        return tables[0, :cells].reshape(shape)
    total = np.zeros(cells, dtype)
    run_chunks(lambda start, stop: add_tables(tables, start, stop, total), cells, max(4096, CHUNK // parts))
    return total.reshape(shape)
