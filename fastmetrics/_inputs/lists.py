"""A column whose entries are lists of one length, such as each row's class probabilities, as a matrix."""

from __future__ import annotations

from collections.abc import Sized
from typing import TYPE_CHECKING, TypeGuard, cast

import numpy as np

from fastmetrics._inputs.containers import as_array, library
from fastmetrics._inputs.errors import bad_value
from fastmetrics._inputs.values import is_missing
from fastmetrics._types import Array, ArrayLike

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow


def list_width(value: object) -> int | None:
    """The length of the first list in a column of lists; None for anything else.

    Tuples are no lists here, since they may be labels or keys.
    """
    library_name = library(value)
    if library_name == "pyarrow":
        if not _is_arrow_list(getattr(value, "type", None)):
            return None
        rows = (row.as_py() for row in cast("pyarrow.Array", value))
    elif library_name == "polars":
        if type(getattr(value, "dtype", None)).__name__ != "List":
            return None
        rows = (row.to_list() for row in cast("polars.Series", value).drop_nulls()[:1])
    elif library_name == "pandas" or isinstance(value, np.ndarray):
        column = cast("pandas.Series", value)
        if getattr(column, "ndim", 0) != 1 or column.dtype.kind != "O":
            return None
        entries = getattr(column, "array", column)  # By position, and without converting them all.
        rows = (entries[row] for row in range(len(entries)))
    else:
        return None
    for row in rows:
        if _is_list(row):
            return len(row)
        if not is_missing(row):
            break
    return None


def as_matrix_if_lists(value: ArrayLike, name: str) -> ArrayLike:
    """A matrix with a row for each list, if ``value`` is a column of lists. Anything else stays as it is."""
    width = list_width(value)
    if width is None:
        return value
    if library(value) == "pandas" and hasattr(cast("pandas.Series", value).dtype, "pyarrow_dtype"):
        import pyarrow

        value = pyarrow.array(value)
    if library(value) == "pyarrow":
        return _from_arrow(value, width, name)
    if library(value) == "polars":
        series = cast("polars.Series", value)
        _require_width(series.list.len().cast(int).fill_null(-1).to_numpy(), width, name)
        return series.list.to_array(width).to_numpy()
    rows = as_array(value, name).tolist()
    _require_width(np.array([len(row) if _is_list(row) else -1 for row in rows]), width, name)
    return as_array(rows, name)


def _is_list(row: object) -> TypeGuard[Sized]:
    return isinstance(row, list) or (isinstance(row, np.ndarray) and row.ndim == 1)


def _is_arrow_list(kind: pyarrow.DataType | None) -> bool:
    return hasattr(getattr(kind, "storage_type", kind), "value_field")


def _from_arrow(column: pyarrow.Array | pyarrow.ChunkedArray, width: int, name: str) -> Array:
    import pyarrow.compute

    if hasattr(column.type, "storage_type"):  # An extension type, such as a tensor.
        column = column.cast(column.type.storage_type)
    _require_width(np.asarray(pyarrow.compute.list_value_length(column).fill_null(-1)), width, name)
    items = as_array(pyarrow.compute.list_flatten(column), name)
    return items.reshape(len(column), width)


def _require_width(lengths: Array, width: int, name: str) -> None:
    """Refuse a list of another length than the first, and a row without one, whose length is -1."""
    differs = lengths != width
    if differs.any():
        row = int(differs.argmax())
        if lengths[row] < 0:
            raise bad_value(name, "no list", row, "each row needs one", problem="missing")
        raise bad_value(name, f"a list of length {lengths[row]}", row, f"the first has length {width}")
