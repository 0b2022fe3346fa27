"""A column of labels or keys as integer codes into its distinct values."""

from __future__ import annotations

import sys
from numbers import Number
from typing import Any

import numpy as np

from fastmetrics._inputs.arrays import (
    BOOL,
    CHUNK,
    INT8,
    INT32,
    INT64,
    UINT8,
    ArrayLike,
    Column,
    is_missing,
    library,
    native,
    to_numpy,
    vector,
)
from fastmetrics._inputs.errors import BadValue
from fastmetrics._kernels import codes as loops
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.pool import run_chunks

INTEGERS = frozenset((INT64, BOOL, INT32, UINT8, INT8))


def factorize(value: ArrayLike, name: str, *, keep_missing: bool = False) -> tuple[Array, Array]:
    """``np.unique(value, return_inverse=True)`` in linear time, as (int32 codes, sorted values).

    A missing entry is refused, or with ``keep_missing`` gets the code -1.
    """
    codes, values = dictionary(value, name, nullable=True) or _encode(
        vector(to_numpy(value, name), name), name
    )
    if not len(codes):
        return np.empty(0, np.int32), values[:0]
    column = native(codes, INTEGERS, INT64)
    counts = histogram(column, -1, len(values) + 1)
    used = (counts[1:] > 0) & (values == values)  # NaN and NaT differ from themselves.
    values, ranks = np.unique(values[used], return_inverse=True)
    table = np.full(len(counts), -1, np.int32)
    table[1:][used] = ranks
    codes = look_up(column, -1, table)
    if not keep_missing and counts[table < 0].any():
        refuse_missing(codes, name)
    return codes, values


def refuse_missing(codes: Array, name: str) -> None:
    if len(codes) and codes.min() < 0:
        raise BadValue(name, "a missing value", int(np.argmin(codes >= 0)))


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

    first, *rest = run_chunks(count, len(column), max(CHUNK, 16 * size))
    return sum(rest, first)


def look_up(column: Column, low: int, table: Array) -> Array:
    """``table[column - low]``, on threads."""
    out = np.empty(len(column), table.dtype)
    run_chunks(lambda a, b: loops.look_up(column[a:b], low, table, out[a:b]), len(column), CHUNK)
    return out


def dictionary(value: ArrayLike, name: str, *, nullable: bool = False) -> tuple[Array, Array] | None:
    """(codes, values) of a text or categorical column, by its own library; None for other columns.

    Missing entries get the code -1. Values may be unused and are in no order. With ``nullable``,
    any column with gaps is coded too, as NumPy would round its integers to floats.
    """
    if type(value) is np.ndarray:
        return None
    if isinstance(value, list | tuple):
        holds_text = value and (isinstance(value[0], str) or np.asarray(value).dtype.kind in "UO")
        flat = holds_text and not isinstance(value[0], list | tuple | np.ndarray)
        return _encode_objects(value, name) if flat else None
    source = library(value)
    if source == "pandas":
        coded = _pandas_codes(value, nullable)
    elif source == "polars":
        coded = _polars_codes(value, nullable)
    elif source == "pyarrow":
        coded = _arrow_codes(value, nullable)
    elif nullable and isinstance(value, np.ma.MaskedArray):
        codes, values = _encode(vector(to_numpy(value.data, name), name), name)
        return np.where(np.ma.getmaskarray(value).ravel(), -1, codes), values
    else:
        return None
    if coded is None:
        return None
    codes, values = coded[0], np.asarray(coded[1])
    if values.dtype.kind == "O":
        inner, values = _encode_objects(values.tolist(), name)
        if len(values) < len(inner):  # The dictionary itself repeats a value or has a gap.
            codes = np.append(inner, -1)[codes]
    return codes, values


def _pandas_codes(column: Any, nullable: bool) -> tuple[Array, Any] | None:
    if column.ndim == 2:
        return _pandas_codes(column.iloc[:, 0], nullable) if column.shape[1] == 1 else None
    array = getattr(column, "array", column)
    if column.dtype.name == "category":
        return array.codes, array.categories
    plain = isinstance(column.dtype, np.dtype)
    if not plain and (column.dtype.kind in "OUM" or (nullable and array.isna().any())):
        codes, values = array.factorize()
        return codes, values.to_numpy(f"M8[{values.unit}]") if getattr(values, "tz", None) else values
    return None


def _polars_codes(column: Any, nullable: bool) -> tuple[Array, Any] | None:
    polars = sys.modules["polars"]
    if isinstance(column, polars.DataFrame) and column.width == 1:
        column = column.to_series()
    if not isinstance(column, polars.Series):
        return None
    if column.dtype == polars.String and len(column) <= 4096:  # Quicker than starting a Polars query.
        return _encode_objects(column.to_list(), column.name)
    if column.dtype == polars.String:
        column = column.cast(polars.Enum(column.unique().drop_nulls()))
    if column.dtype == polars.Enum:
        codes = column.to_physical()
        codes = codes.cast(polars.Int32).fill_null(-1) if column.null_count() else codes
        return codes.to_numpy(), column.dtype.categories.to_numpy()
    if column.dtype == polars.Categorical or (nullable and column.null_count()):
        values = column.drop_nulls().unique()
        physical = values.to_physical()
        codes = column.to_physical().replace_strict(physical, np.arange(len(values)), default=-1)
        return codes.cast(polars.Int32).to_numpy(), values.to_numpy()
    return None


def _arrow_codes(column: Any, nullable: bool) -> tuple[Array, Any] | None:
    arrow = sys.modules["pyarrow"]
    if isinstance(column, arrow.Table | arrow.RecordBatch) and column.num_columns == 1:
        column = column.column(0)
    if not isinstance(column, arrow.Array | arrow.ChunkedArray):
        return None
    if not arrow.types.is_dictionary(column.type):
        if not (str(column.type).endswith(("string", "string_view")) or (nullable and column.null_count)):
            return None
        column = column.dictionary_encode()
    if isinstance(column, arrow.ChunkedArray):
        column = column.unify_dictionaries().combine_chunks()
    codes = column.indices.cast(arrow.int32()).fill_null(-1) if column.null_count else column.indices
    return codes.to_numpy(), column.dictionary


def _encode(array: Array, name: str) -> tuple[Array, Array]:
    """(codes, values) of a NumPy vector. Values may be unused, missing or equal, and are in no order."""
    kind, rows = array.dtype.kind, len(array)
    if kind in "OT":
        return _encode_objects(array.tolist(), name)
    if kind in "cV":
        raise ValueError(f"{name} must hold real numbers, text or dates, got dtype {array.dtype}.")
    if not rows:
        return np.empty(0, np.int32), array
    if kind in "biu" and np.can_cast(array.dtype, INT64):
        low, high = span(native(array, INTEGERS, INT64))
        if high - low <= rows + 1024:
            values = (np.arange(high - low + 1, dtype=np.int64) + low).astype(array.dtype.newbyteorder("="))
            if low == 0 and kind != "b":
                return array, values
            return np.subtract(array, low, dtype=np.int64), values
    return _intern(np.ascontiguousarray(array, array.dtype.newbyteorder("=")))


def _intern(array: Array) -> tuple[Array, Array]:
    """Code fixed-width values by hashing their bytes."""
    word = next(size for size in (8, 4, 1) if array.itemsize % size == 0)
    words = np.require(array.view(f"u{word}").reshape(len(array), -1), requirements="A")
    codes, known = np.empty(len(array), np.int32), words[:0]
    row = count = room = 0
    while row < len(array):
        if count == room:
            room = 4 * room or 256
            table, old = np.full(4 * room, -1, np.int32), known
            known = np.empty((room, words.shape[1]), words.dtype)
            loops.intern(old, 0, count, table, known, 0, np.empty(count, np.int32))
        row, count = loops.intern(words, row, min(len(array), row + 4 * CHUNK), table, known, count, codes)
    return codes, known[:count].reshape(-1).view(array.dtype)


def _encode_objects(items: list[Any] | tuple[Any, ...], name: str) -> tuple[Array, Array]:
    try:
        distinct = dict.fromkeys(items, -1)
    except TypeError:
        raise ValueError(f"{name} must hold one label for each row, not a collection.") from None
    values = [item for item in distinct if not is_missing(item)]
    distinct.update(zip(values, range(len(values))))
    codes = np.fromiter(map(distinct.__getitem__, items), np.int32, len(items))
    return codes, _plain(values, codes, name)


def _plain(values: list[Any], codes: Array, name: str) -> Array:
    """Python objects of one kind as an array of text, numbers or dates."""
    import datetime

    if not values:
        return np.empty(0, np.int64)
    for family in (str, bytes, Number | np.bool_, datetime.date | np.datetime64):
        if not isinstance(values[0], family):
            continue
        if not all(issubclass(kind, family) for kind in set(map(type, values))):
            code = next(i for i, value in enumerate(values) if not isinstance(value, family))
            rule = f"it cannot be mixed with values such as {values[0]!r:.60}"
            raise BadValue(name, f"the value {values[code]!r:.60}", int(np.argmax(codes == code)), rule)
        if isinstance(values[0], datetime.date | np.datetime64):
            return np.array(values, "M8")
        array = np.array(list(map(str.__str__, values)) if family is str else values)  # An enum's own text.
        if array.dtype.kind in "Of" and array.astype(np.float64).tolist() != values:
            break
        return array.astype(np.float64) if array.dtype.kind == "O" else array
    raise ValueError(
        f"{name} must hold 64-bit numbers, text or dates, got values such as {values[0]!r:.60}. "
        "Convert them, for example with .astype(str)."
    )
