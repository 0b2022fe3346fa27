"""A column of labels or keys as integer codes into its sorted, distinct values."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.arrays import (
    BOOL,
    CHUNK,
    FEW,
    INT8,
    INT32,
    INT64,
    UINT8,
    Column,
    derive,
    native,
    step_for,
)
from fastmetrics._inputs.dictionaries import Coded, read_keys
from fastmetrics._inputs.errors import bad_value
from fastmetrics._inputs.tables import filled_table
from fastmetrics._inputs.values import is_wide, sorted_distinct, text_array
from fastmetrics._kernels import codes as loops
from fastmetrics._kernels.pool import get_num_threads, run, run_chunks
from fastmetrics._types import Array, ArrayLike

INTEGERS = frozenset((INT64, BOOL, INT32, UINT8, INT8))
"""The dtypes that kernels read as codes or labels."""
PROBE_ROWS = 1 << 16
"""A thread hashes at least so many rows, and at most so many are tried first to see whether threads will pay."""


class RowCodes(NamedTuple):
    """A code for each row, which is not written out yet: row i has ``table[source[i] - low]``.

    So codes can be renumbered, and counted, without another pass over the rows.
    """

    source: Column
    low: int
    table: Array
    sizes: Array
    """The number of rows with each code from 0 on."""

    def array(self) -> Array:
        return look_up(self.source, self.low, self.table)

    def column(self) -> Column:
        """As ``array``, but in no memory of its own if that would be large."""
        source, table = self.source, self.table
        if len(source) <= FEW:  # So few are written out at once, and then always have one dtype.
            return self.array()
        # An entry of -1 is one that no row has, unless there are missing rows.
        unchanged = (table == np.arange(self.low, self.low + len(table))) | (table < 0)
        if source.dtype in (INT32, INT64) and unchanged.all() and self.sizes.sum() == len(source):
            return source
        return derive(lambda rows: look_up(rows, self.low, table), source)


def factorize(value: ArrayLike, name: str, *, keep_missing: bool = False) -> tuple[Array, Array]:
    """``np.unique(value, return_inverse=True)`` in linear time, as (int32 codes, sorted values).

    A missing entry is refused, or with ``keep_missing`` gets the code -1.
    """
    return factorize_read(read_keys(value, name, nullable=True), name, keep_missing=keep_missing)


def factorize_read(column: Coded | Array, name: str, *, keep_missing: bool = False) -> tuple[Array, Array]:
    """``factorize`` for a column that ``read_keys`` gave."""
    row_codes, values = distinct_values(column, name)
    codes = row_codes.array()
    if not keep_missing and row_codes.sizes.sum() < len(codes):
        refuse_missing(codes, name)
    return codes, values


def distinct_values(column: Coded | Array, name: str) -> tuple[RowCodes, Array]:
    """The rows' codes, with -1 for a missing entry, and the sorted values that they stand for."""
    if not isinstance(column, Coded):
        if column.dtype.kind in "cV":
            raise ValueError(f"{name} must hold real numbers, text or dates, got dtype {column.dtype}.")
        found = _close_integers(column)
        if found is not None:
            return found
        column = code_by_hashing(np.ascontiguousarray(column, column.dtype.newbyteorder("=")))
    codes, values = column
    if not len(codes):
        return RowCodes(np.empty(0, np.int32), 0, np.empty(0, np.int32), np.empty(0, np.int64)), values[:0]
    unsorted = native(codes, INTEGERS, INT64)
    counts = histogram(unsorted, -1, len(values) + 1)[1:]  # The first count is that of the missing rows.
    used = counts > 0
    if values.dtype.kind in "fmM":
        used &= values == values  # NaN and NaT differ from themselves, and are missing too.
    table = np.full(len(values) + 1, -1, np.int32)
    values, ranks = sorted_distinct(values[used])
    if is_wide(values.dtype):
        values = text_array(values.tolist())
    table[1:][used] = ranks
    sizes = np.bincount(ranks, counts[used]).astype(np.int64)  # Several codes may have one value.
    return RowCodes(unsorted, -1, table, sizes), values


def _close_integers(array: Array) -> tuple[RowCodes, Array] | None:
    """``distinct_values`` for integers that lie so close together that a table has room for all between them."""
    dtype = array.dtype.newbyteorder("=")
    if dtype.kind not in "biu" or not np.can_cast(dtype, INT64) or not len(array):
        return None
    integers = native(array, INTEGERS, INT64)
    found = _counts_in_likely_span(integers) if len(array) > CHUNK else None
    if found is None:
        low, high = span(integers)
        if high - low > len(array) + 1024:
            return None
        found = low, histogram(integers, low, high - low + 1)
    low, counts = found
    used = np.flatnonzero(counts > 0)
    table = np.full(len(counts), -1, np.int32)
    table[used] = np.arange(len(used), dtype=np.int32)
    return RowCodes(integers, low, table, counts[used]), np.add(used, low, dtype=np.int64).astype(
        dtype, copy=False
    )


def _counts_in_likely_span(integers: Column) -> tuple[int, Array] | None:
    """The least integer and the histogram from there on, in one pass; None if a sample misjudged their span."""
    low, high = loops.span(integers[np.linspace(0, len(integers) - 1, 1024, dtype=np.int64)])
    margin = (high - low) // 32 + 16
    low, high = low - margin, high + margin
    if high - low > len(integers) or max(-low, high) > 2**62:
        return None
    counts = histogram(integers, low, high - low + 1)
    if counts[-1]:  # Any integer outside the span is counted here.
        return None
    occurs = counts > 0
    first, last = int(occurs.argmax()), len(counts) - int(occurs[::-1].argmax())
    return low + first, counts[first:last]


def refuse_missing(codes: Array, name: str) -> None:
    """Raise for the first row whose code is -1."""
    if len(codes) and codes.min() < 0:
        raise bad_value(name, "a missing value", int(np.argmin(codes >= 0)), problem="missing")


def span(column: Column) -> tuple[int, int]:
    """The least and the greatest value in a column of integers."""
    if len(column) <= CHUNK:
        low, high = loops.span(column[:])
        return int(low), int(high)
    step = step_for(len(column), column)
    lows, highs = zip(*run_chunks(lambda start, stop: loops.span(column[start:stop]), len(column), step))
    return int(min(lows)), int(max(highs))


def histogram(column: Column, low: int, size: int) -> Array:
    """How often each of the ``size`` integers from ``low`` on occurs. Any other counts as the last."""

    def count(rows: slice, counts: Array) -> None:
        loops.histogram(column[rows], low, counts)

    narrow = size > 4096 and len(column) < 2**31  # Twice as many narrow counts fit in the cache.
    return filled_table(count, len(column), (size,), INT32 if narrow else INT64).astype(INT64, copy=False)


def look_up(column: Column, low: int, table: Array) -> Array:
    """``table[column - low]``, on threads."""
    out = np.empty(len(column), table.dtype)
    step = step_for(len(column), column)
    run_chunks(lambda a, b: loops.look_up(column[a:b], low, table, out[a:b]), len(column), step)
    return out


def code_by_hashing(array: Array, side_by_side: int = 1) -> Coded:
    """Code values by their bytes, in the order of their first appearance, whatever the number of threads.

    ``side_by_side`` is the number of columns that are being coded at once, and so share the threads.
    """
    if not len(array):
        return Coded(np.empty(0, np.int32), array)
    word_size = next(size for size in (8, 4, 1) if array.itemsize % size == 0)
    words = np.require(array.view(f"u{word_size}").reshape(len(array), -1), requirements="A")
    codes = np.empty(len(array), np.int32)
    parts = min(get_num_threads() // side_by_side, len(array) // PROBE_ROWS)
    known = _intern_in_parts(words, codes, parts) if parts > 1 and _repeats(words) else _intern(words, codes)
    return Coded(codes, known.reshape(-1).view(array.dtype))


def _repeats(words: Array) -> bool:
    """Whether values recur so often that the parts' lists of them will be much shorter than the rows."""
    sample = words[: min(PROBE_ROWS, len(words) // 32)]
    return len(_intern(sample, np.empty(len(sample), np.int32))) < 0.9 * len(sample)


def _intern_in_parts(words: Array, codes: Array, parts: int) -> Array:
    """As ``_intern``. Each thread numbers the values of its own rows, and then those lists are numbered as one."""
    rows = [slice(len(words) * part // parts, len(words) * (part + 1) // parts) for part in range(parts)]
    lists = run(lambda part: _intern(words[rows[part]], codes[rows[part]]), parts)
    starts = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    common_codes = np.empty(starts[-1], np.int32)
    known = _intern(np.concatenate(lists), common_codes)

    def renumber(part: int) -> None:
        loops.look_up(codes[rows[part]], 0, common_codes[starts[part] :], codes[rows[part]])

    run(renumber, parts)
    return known


def _intern(words: Array, codes: Array) -> Array:
    """Write each row's code, and return the distinct rows. The hash table grows fourfold whenever it is full."""
    known = words[:0]
    row = count = room = 0
    while row < len(words):
        if count == room:
            room = 4 * room or 256
            table, old = np.full(4 * room, -1, np.int32), known
            known = np.empty((min(room, len(words)), words.shape[1]), words.dtype)
            loops.intern(old, 0, count, table, known, 0, np.empty(count, np.int32))
        stop = min(len(words), row + 4 * CHUNK)  # Ctrl-C waits for a kernel.
        row, count = loops.intern(words, row, stop, table, known, count, codes)
    return known[:count]
