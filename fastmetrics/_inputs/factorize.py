"""A column of labels or keys as integer codes into its sorted, distinct values."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import BOOL, CHUNK, INT8, INT32, INT64, UINT8, Column, native
from fastmetrics._inputs.dictionaries import Coded, read_keys
from fastmetrics._inputs.errors import bad_value
from fastmetrics._inputs.values import is_wide, sorted_distinct, text_array
from fastmetrics._kernels import codes as loops
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._types import Array, ArrayLike

INTEGERS = frozenset((INT64, BOOL, INT32, UINT8, INT8))
"""The dtypes that kernels read as codes or labels."""


def factorize(value: ArrayLike, name: str, *, keep_missing: bool = False) -> tuple[Array, Array]:
    """``np.unique(value, return_inverse=True)`` in linear time, as (int32 codes, sorted values).

    A missing entry is refused, or with ``keep_missing`` gets the code -1.
    """
    return factorize_read(read_keys(value, name, nullable=True), name, keep_missing=keep_missing)


def factorize_read(column: Coded | Array, name: str, *, keep_missing: bool = False) -> tuple[Array, Array]:
    """``factorize`` for a column that ``read_keys`` gave."""
    codes, values = column if isinstance(column, Coded) else _code_array(column, name)
    if not len(codes):
        return np.empty(0, np.int32), values[:0]
    unsorted = native(codes, INTEGERS, INT64)
    counts = histogram(unsorted, -1, len(values) + 1)  # The first count is that of the missing rows.
    used = counts[1:] > 0
    if values.dtype.kind in "fmM":
        used &= values == values  # NaN and NaT differ from themselves, and are missing too.
    values, ranks = sorted_distinct(values[used])
    if is_wide(values.dtype):
        values = text_array(values.tolist())
    table = np.full(len(counts), -1, np.int32)
    table[1:][used] = ranks
    codes = look_up(unsorted, -1, table)
    if not keep_missing and counts[table < 0].any():
        refuse_missing(codes, name)
    return codes, values


def refuse_missing(codes: Array, name: str) -> None:
    """Raise for the first row whose code is -1."""
    if len(codes) and codes.min() < 0:
        raise bad_value(name, "a missing value", int(np.argmin(codes >= 0)), problem="missing")


def span(column: Column) -> tuple[int, int]:
    """The least and the greatest value in a column of integers."""
    lows, highs = zip(*run_chunks(lambda start, stop: loops.span(column[start:stop]), len(column), CHUNK))
    return int(min(lows)), int(max(highs))


def histogram(column: Column, low: int, size: int) -> Array:
    """How often each of the ``size`` integers from ``low`` on occurs. No other may."""

    def count(start: int, stop: int) -> Array:
        counts = np.zeros(size, np.int64)
        loops.histogram(column[start:stop], low, counts)
        return counts

    # Each chunk makes a table of counts, so it gets many more rows than the table has.
    first, *rest = run_chunks(count, len(column), max(CHUNK, 16 * size))
    return sum(rest, first)


def look_up(column: Column, low: int, table: Array) -> Array:
    """``table[column - low]``, on threads."""
    out = np.empty(len(column), table.dtype)
    run_chunks(lambda a, b: loops.look_up(column[a:b], low, table, out[a:b]), len(column), CHUNK)
    return out


def _code_array(array: Array, name: str) -> Coded:
    """Code a NumPy vector whose values have a fixed width."""
    kind, rows = array.dtype.kind, len(array)
    if kind in "cV":
        raise ValueError(f"{name} must hold real numbers, text or dates, got dtype {array.dtype}.")
    if not rows:
        return Coded(np.empty(0, np.int32), array)
    dtype = array.dtype.newbyteorder("=")
    if kind in "biu" and np.can_cast(dtype, INT64):
        low, high = span(native(array, INTEGERS, INT64))
        if high - low <= rows + 1024:  # Integers that lie close together are their own codes.
            values = (np.arange(high - low + 1, dtype=np.int64) + low).astype(dtype)
            if low == 0 and kind != "b":
                return Coded(array, values)
            return Coded(np.subtract(array, low, dtype=np.int64), values)
    return _code_by_hashing(np.ascontiguousarray(array, dtype))


def _code_by_hashing(array: Array) -> Coded:
    """Code values by their bytes, in a hash table that grows fourfold whenever it is full."""
    word_size = next(size for size in (8, 4, 1) if array.itemsize % size == 0)
    words = np.require(array.view(f"u{word_size}").reshape(len(array), -1), requirements="A")
    codes, known = np.empty(len(array), np.int32), words[:0]
    row = count = room = 0
    while row < len(array):
        if count == room:
            room = 4 * room or 256
            table, old = np.full(4 * room, -1, np.int32), known
            known = np.empty((min(room, len(array)), words.shape[1]), words.dtype)
            loops.intern(old, 0, count, table, known, 0, np.empty(count, np.int32))
        stop = min(len(array), row + 4 * CHUNK)  # Ctrl-C waits for a kernel.
        row, count = loops.intern(words, row, stop, table, known, count, codes)
    return Coded(codes, known[:count].reshape(-1).view(array.dtype))
