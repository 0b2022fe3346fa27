"""A column of keys or labels as codes into a dictionary of values, made by the library that holds it."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from fastmetrics._inputs.arrays import to_numpy, vector
from fastmetrics._inputs.containers import as_array, as_arrow_if_offered, is_polars_128, is_tensor, library
from fastmetrics._inputs.errors import bad_value
from fastmetrics._inputs.values import (
    INTERVALS,
    PERIODS,
    TIMES_OF_DAY,
    as_numpy_time,
    as_values,
    describe,
    is_missing,
    object_array,
    text_array,
    type_family,
    uuid_array,
)
from fastmetrics._types import Array, ArrayLike

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

_FEW_ROWS = 4096
"""Python codes this many strings in less time than a Polars query takes to start."""


class Coded(NamedTuple):
    """Row i is ``values[codes[i]]``, or missing if its code is -1. Values may be unused, repeated or unsorted."""

    codes: Array
    values: Array


def read_keys(value: ArrayLike, name: str, *, nullable: bool = False) -> Coded | Array:
    """A column of keys or labels without loss: coded, or as a vector whose dtype is not ``object``.

    With ``nullable`` any column with gaps is coded, as NumPy would round its integers to floats.
    """
    if type(value) is not np.ndarray:
        if isinstance(value, list | tuple):
            return _read_list(value, name)
        if nullable and isinstance(value, np.ma.MaskedArray):
            return _read_masked(value, name)
        value = as_arrow_if_offered(value)
        coded = _library_codes(value, nullable)
        if isinstance(coded, list):
            return code_objects(coded, name)
        if coded is not None:
            return _with_plain_values(coded, name)
        if isinstance(value, Sequence) and not isinstance(value, str | bytes | range | memoryview):
            return _read_list(list(value), name)
    return _read_array(to_numpy(value, name), name)


def _read_array(array: Array, name: str) -> Coded | Array:
    vector(array, name)
    return code_objects(array.tolist(), name) if array.dtype.kind in "OT" else array


def _read_masked(array: Array, name: str) -> Coded:
    data = vector(to_numpy(np.ma.getdata(array), name), name)
    present = ~np.ma.getmaskarray(array).ravel()
    return _with_plain_values(_each_row(present, data[present]), name)


def _each_row(present: Array, values: Array) -> Coded:
    """Codes into the values of the rows that are present, which serve as a dictionary with repeats."""
    return Coded(np.where(present, present.cumsum() - 1, -1), values)


def _read_list(items: Sequence[object], name: str) -> Coded | Array:
    first = items[0] if items else 0
    if isinstance(first, str):
        return code_objects(items, name)
    types = set(map(type, items))
    if types == {int}:
        try:
            return np.array(items, np.int64)
        except OverflowError:
            return code_objects(items, name)
    if isinstance(first, list | tuple | np.ndarray) or is_tensor(first):
        array = to_numpy(items, name)
    elif all(map(_is_plain_number, types)):
        array = np.asarray(items)
    else:
        return code_objects(items, name)
    if _may_be_rounded(array):
        unrounded = [item[0] if isinstance(item, list | tuple) else item for item in items]
        if any(isinstance(item, int | np.integer) for item in unrounded):
            return code_objects(unrounded, name)
    return _read_array(array, name)


def _is_plain_number(kind: type) -> bool:
    return issubclass(kind, int | float | np.number | np.bool_) and kind is not np.timedelta64


def _may_be_rounded(array: Array) -> bool:
    """Whether NumPy may have rounded a list's integers, to hold them beside floats or those of another sign."""
    return array.dtype == np.float64 and array.ndim == 1 and bool((np.abs(array) >= 2.0**53).any())


def lossless_array(value: ArrayLike) -> Array | None:
    """``to_numpy(value)`` if the gate reads that as it reads ``value``; None if it may not, or refuses it."""
    try:
        array = to_numpy(value, "")
    except (TypeError, ValueError):
        return None
    if isinstance(value, list | tuple):
        spelt_out = array.dtype.kind in "SU" and not set(map(type, value)) <= {str, np.str_}
        mixed_times = array.dtype.kind in "mM"  # NumPy takes the finest unit, even if that overflows.
        return None if spelt_out or mixed_times or _may_be_rounded(array) else array
    return array if declared_order(value, "") is None else None


def code_objects(items: Sequence[object], name: str) -> Coded:
    """Code Python objects in the order of their first rows. They must be of one family."""
    try:
        code_of = dict.fromkeys(items, -1)
    except TypeError:
        raise ValueError(f"{name} must hold one label for each row, not a collection.") from None
    types = set(map(type, code_of))
    if types == {str}:  # The usual case needs no more checks.
        return Coded(_codes_in(list(code_of), code_of, items), text_array(cast("list[str]", list(code_of))))
    if any(hasattr(kind, "__dlpack__") for kind in types):  # A tensor is hashed by its identity.
        return code_objects([_tensor_value(item, name) for item in items], name)
    if datetime.datetime in types and any(getattr(item, "tzinfo", None) for item in code_of):
        # Python takes the two times that share a clock reading, when summer time ends, as equal.
        in_utc = [as_numpy_time(item) if type(item) is datetime.datetime else item for item in items]
        return code_objects(in_utc, name)
    distinct = [item for item in code_of if not is_missing(item)]
    codes = _codes_in(distinct, code_of, items)
    if distinct:
        _refuse_mixture(distinct, codes, name)
    return Coded(codes, as_values(distinct, name))


def _codes_in(distinct: list[object], code_of: dict[object, int], items: Sequence[object]) -> Array:
    """Each item's place in ``distinct``. ``code_of`` comes with -1 for all items, which the others keep."""
    code_of.update(zip(distinct, range(len(distinct))))
    return np.fromiter(map(code_of.__getitem__, items), np.int32, len(items))


def _tensor_value(item: object, name: str) -> object:
    return as_array(cast(ArrayLike, item), name).tolist() if is_tensor(item) else item


def _refuse_mixture(distinct: list[object], codes: Array, name: str) -> None:
    first = distinct[0]
    if describe(first) is None:
        raise ValueError(
            f"{name} must hold real numbers, text, dates, UUIDs, intervals or periods, got values such as "
            f"{first!r:.60}. Convert them, for example with .astype(str)."
        )
    family = describe(first)

    def fits(item: object) -> bool:
        return describe(item) == family and isinstance(item, str) == isinstance(first, str)

    type_says_all = type_family(type(first)) not in (INTERVALS, PERIODS, TIMES_OF_DAY)
    examples = dict(zip(map(type, distinct), distinct)).values() if type_says_all else distinct
    if not all(map(fits, examples)):
        code = next(code for code, item in enumerate(distinct) if not fits(item))
        rule = f"it cannot be mixed with values such as {first!r:.60}"
        raise bad_value(name, f"the value {distinct[code]!r:.60}", int(np.argmax(codes == code)), rule)


def _with_plain_values(coded: Coded, name: str) -> Coded:
    """The same column with a dictionary of Python objects brought into the form of ``as_values``."""
    if coded.values.dtype.kind not in "OT":
        return coded
    inner = code_objects(coded.values.tolist(), name)
    if len(inner.values) == len(inner.codes):
        return Coded(coded.codes, inner.values)
    # The dictionary repeats a value or has a gap. The code -1 picks the entry that is appended.
    return Coded(np.append(inner.codes, -1)[coded.codes], inner.values)


def declared_order(column: ArrayLike, name: str) -> Array | None:
    """All the categories of an ordered column in their order, used or not; None for other columns."""
    library_name, categories = library(column), None
    if library_name == "pandas":
        categories = _pandas_order(column)
    elif library_name == "polars":
        categories = _polars_order(column)
    elif library_name == "pyarrow":
        categories = _arrow_order(column)
    if categories is None:
        return None
    return code_objects(categories.tolist(), name).values if categories.dtype.kind == "O" else categories


def _library_codes(column: object, nullable: bool) -> Coded | list[object] | None:
    """The codes of a column, or its rows as objects; None if NumPy reads it quickly and without loss."""
    library_name = library(column)
    if library_name == "pandas":
        return _pandas_codes(column, nullable)
    if library_name == "polars":
        return _polars_codes(column, nullable)
    if library_name == "pyarrow":
        return _arrow_codes(column, nullable)
    return None


def _pandas_codes(column: pandas.Series | pandas.DataFrame, nullable: bool) -> Coded | None:
    if not hasattr(column, "ndim"):
        return None
    if column.ndim == 2:
        return _pandas_codes(column.iloc[:, 0], nullable) if column.shape[1] == 1 else None
    if isinstance(column.dtype, np.dtype):
        return None
    array = getattr(column, "array", column)
    if column.dtype.name == "category":
        return Coded(array.codes, _pandas_values(array.categories))
    if hasattr(column.dtype, "pyarrow_dtype"):
        return _arrow_codes(array.__arrow_array__(), nullable)
    if column.dtype.kind in ("b", "i", "u", "f") and not (nullable and array.isna().any()):
        return None
    codes, values = array.factorize()
    return Coded(codes, _pandas_values(values))


def _pandas_values(values: pandas.Index) -> Array:
    if getattr(values, "tz", None) is not None:
        values = values.tz_convert(None)  # To UTC.
    return np.asarray(values)


def _pandas_order(column: pandas.Series) -> Array | None:
    dtype = getattr(column, "dtype", None)
    if hasattr(dtype, "pyarrow_dtype"):
        return _arrow_order(getattr(column, "array", column).__arrow_array__())
    return _pandas_values(column.dtype.categories) if getattr(dtype, "ordered", False) else None


def _polars_codes(column: object, nullable: bool) -> Coded | list[object] | None:
    import polars

    if isinstance(column, polars.DataFrame) and column.width == 1:
        column = column.to_series()
    if not isinstance(column, polars.Series):
        return None
    dtype = column.dtype
    if dtype == polars.Time and (column.to_physical() % 1000).max():  # Python's times end at microseconds.
        raise ValueError("Times of day that have nanoseconds would merge: cast the column to Duration('ns').")
    few_strings = dtype == polars.String and len(column) <= _FEW_ROWS
    if few_strings or dtype in (polars.Object, polars.Null) or is_polars_128(column):
        return column.to_list()
    if dtype == polars.String:
        column = column.cast(polars.Enum(column.unique().drop_nulls()))
    if isinstance(column.dtype, polars.Enum):
        codes = column.to_physical()
        codes = codes.cast(polars.Int32).fill_null(-1) if column.null_count() else codes
        return Coded(codes.to_numpy(), column.dtype.categories.to_numpy())
    # Decimals and bytes reach NumPy as Python objects, with None for a gap.
    has_gaps = nullable and column.null_count() and dtype not in (polars.Decimal, polars.Binary)
    if dtype == polars.Categorical or has_gaps:
        return _polars_distinct(column)
    return None


def _polars_distinct(column: polars.Series) -> Coded:
    import polars

    values = column.drop_nulls().unique()
    codes = column.to_physical().replace_strict(values.to_physical(), np.arange(len(values)), default=-1)
    return Coded(codes.cast(polars.Int32).to_numpy(), values.to_numpy())


def _polars_order(column: object) -> Array | None:
    import polars

    if isinstance(column, polars.Series) and isinstance(column.dtype, polars.Enum):
        return column.dtype.categories.to_numpy()
    return None


def _arrow_codes(
    column: pyarrow.Array | pyarrow.ChunkedArray | pyarrow.Table, nullable: bool
) -> Coded | None:
    import pyarrow

    if isinstance(column, pyarrow.Table | pyarrow.RecordBatch) and column.num_columns == 1:
        column = column.column(0)
    if not isinstance(column, pyarrow.Array | pyarrow.ChunkedArray):
        return None
    if getattr(column.type, "extension_name", None) == "arrow.uuid":  # Make each UUID once, not for each row.
        stored = column.cast(column.type.storage_type).dictionary_encode()
        codes, packed = _arrow_chunk_codes(getattr(stored, "chunks", [stored]))
        return Coded(codes, uuid_array(packed.tolist()))
    if isinstance(column.type, pyarrow.BaseExtensionType):
        return _arrow_rows(column)
    if not pyarrow.types.is_dictionary(column.type):
        is_text = str(column.type).endswith(("string", "string_view"))
        has_gaps = nullable and column.null_count and not pyarrow.types.is_nested(column.type)
        if not is_text:
            return _arrow_rows(column) if has_gaps else None
        column = column.dictionary_encode()
    return _arrow_chunk_codes(getattr(column, "chunks", [column]))


def _arrow_rows(column: pyarrow.Array | pyarrow.ChunkedArray) -> Coded:
    return _each_row(np.asarray(column.is_valid()), _arrow_values(column.drop_null()))


def _arrow_chunk_codes(chunks: list[pyarrow.DictionaryArray]) -> Coded:
    """Chunks that may each have a dictionary, as codes into one.

    Arrow's way to unify them fails when the values outgrow the type of the indices, or include a null.
    """
    import pyarrow

    if not chunks:
        return Coded(np.empty(0, np.int32), np.empty(0, np.int64))
    dictionaries: list[pyarrow.Array] = []
    pieces, offset = [], 0
    for chunk in chunks:
        if not dictionaries or not chunk.dictionary.equals(dictionaries[-1]):
            offset += len(dictionaries[-1]) if dictionaries else 0
            dictionaries.append(chunk.dictionary)
        codes = _arrow_indices(chunk)
        pieces.append(np.where(codes < 0, -1, codes.astype(np.int64) + offset) if offset else codes)
    codes = pieces[0] if len(pieces) == 1 else np.concatenate(pieces, dtype=np.int64, casting="unsafe")
    values = dictionaries[0] if len(dictionaries) == 1 else pyarrow.concat_arrays(dictionaries)
    if (offset or values.null_count) and not isinstance(values.type, pyarrow.BaseExtensionType):
        distinct = values.dictionary_encode()
        codes, values = np.append(_arrow_indices(distinct), -1)[codes], distinct.dictionary
    return Coded(codes, _arrow_values(values))


def _arrow_indices(chunk: pyarrow.DictionaryArray) -> Array:
    indices = chunk.indices
    return (indices.cast("int32").fill_null(-1) if indices.null_count else indices).to_numpy()


def _arrow_values(values: pyarrow.Array | pyarrow.ChunkedArray) -> Array:
    """An Arrow column in NumPy. UUIDs, intervals and periods come as such, not as what stores them."""
    extension = getattr(values.type, "extension_name", "")
    if extension in ("pandas.interval", "pandas.period"):
        return np.asarray(values.to_pandas(), object)
    return object_array(values.to_pylist()) if extension == "arrow.uuid" else np.asarray(values)


def _arrow_order(column: pyarrow.Array | pyarrow.ChunkedArray) -> Array | None:
    if not getattr(getattr(column, "type", None), "ordered", False):
        return None
    dictionaries = [chunk.dictionary for chunk in getattr(column, "chunks", [column])]
    return _arrow_values(max(dictionaries, key=len).drop_null()) if dictionaries else None
