"""The ``by`` argument: one or more key columns as a group number for each row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, cast

import numpy as np

from fastmetrics._inputs.arrays import same_length
from fastmetrics._inputs.containers import as_array, as_arrow_if_offered, is_tensor, library
from fastmetrics._inputs.dictionaries import declared_order
from fastmetrics._inputs.factorize import factorize
from fastmetrics._inputs.values import in_common_dtype, sorted_distinct
from fastmetrics._types import Array, ArrayLike

if TYPE_CHECKING:
    import pandas

KeyColumns: TypeAlias = "ArrayLike | Mapping[str, ArrayLike]"
"""What ``by`` takes."""


class Key(NamedTuple):
    """One key column of a table of groups: codes into distinct values, where ``len(values)`` is missing.

    The values are sorted, unless the column came with ``categories`` in an order of their own.
    """

    name: str
    values: Array
    codes: Array
    categories: Array | None = None

    def column(self) -> Array:
        """The keys themselves. A missing one is NaN, NaT or None, as the dtype allows."""
        if not (self.codes == len(self.values)).any():
            return self.values[self.codes]
        values = self.values if self.values.dtype.kind in "fmM" else self.values.astype(object)
        return np.append(values, np.array([None], values.dtype))[self.codes]

    def in_order_of(self, categories: Array | None) -> Key:
        """This sorted key in the order of some categories. Values that are none of them come last."""
        if categories is None:
            return self
        both = np.concatenate(in_common_dtype([categories, self.values], "by"))
        distinct, ranks = sorted_distinct(both)
        places = np.full(len(distinct), len(categories))
        places[ranks[: len(categories)]] = np.arange(len(categories))
        order = places[ranks[len(categories) :]].argsort(kind="stable")
        new_codes = np.append(order.argsort(), len(order)).astype(self.codes.dtype)
        return Key(self.name, self.values[order], new_codes[self.codes], categories)


def key_columns(by: KeyColumns) -> dict[str, ArrayLike]:
    """The named columns of a vector, a matrix, a frame, a mapping or a list of vectors."""
    if type(by) is np.ndarray and by.ndim == 1:
        return {"group": by}
    pairs = list(by.items()) if isinstance(by, Mapping) else _named_columns(as_arrow_if_offered(by))
    named = {str(name): column for name, column in pairs}
    if not named or len(named) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"by needs one or more key columns with distinct names, got {names}.")
    return named


def _named_columns(by: ArrayLike) -> list[tuple[str, ArrayLike]]:
    columns: list[ArrayLike]
    if isinstance(by, list | tuple):
        if by and isinstance(by[0], tuple):
            raise ValueError(
                "by has tuples, which could be rows or columns: pass a dictionary of key columns."
            )
        columns = list(by) if by and _is_column(by[0]) else [by]
    elif library(by) and getattr(by, "ndim", 2) == 2 and hasattr(by, "columns"):
        frame = cast("pandas.DataFrame", by)
        return [(name, frame[name]) for name in getattr(frame, "column_names", frame.columns)]
    else:
        if is_tensor(by) and library(by) in ("", "torch", "cupy"):
            by = as_array(by, "by")
        columns = list(cast(Array, by).T) if getattr(by, "ndim", 1) == 2 else [by]
    defaults = ["group"] if len(columns) == 1 else [f"group_{i}" for i in range(len(columns))]
    return [(series_name(column) or default, column) for column, default in zip(columns, defaults)]


def _is_column(item: ArrayLike) -> bool:
    """Whether an item of a list is a whole column, rather than one row's key."""
    if isinstance(item, str | bytes) or getattr(item, "ndim", None) == 0:
        return False
    if any(hasattr(item, method) for method in ("__len__", "__arrow_c_array__", "__arrow_c_stream__")):
        return True
    return is_tensor(item) and as_array(item, "by").ndim > 0


def is_default_name(name: str) -> bool:
    return name.rstrip("_0123456789") == "group"


def series_name(column: ArrayLike) -> str | None:
    """A series' name. That of a Dask array is only its task's."""
    return None if hasattr(column, "chunks") else getattr(column, "name", None)


def groups_of(by: KeyColumns, rows: int) -> tuple[Array, list[Key]]:
    """Each row's group, and the groups' keys. Groups are in the order of their keys, missing ones last."""
    groups, keys = np.empty(0, np.int32), list[Key]()
    for name, column in key_columns(by).items():
        key, size = _read_key(name, column, rows)
        if keys:  # Split the groups so far by this column, keeping the combinations that occur.
            groups, pairs = factorize(groups.astype(np.int64) * size + key.codes, "by")
            earlier_groups, group_codes = np.divmod(pairs, size)
            keys = [earlier._replace(codes=earlier.codes[earlier_groups]) for earlier in keys]
        else:
            groups, group_codes = key.codes, np.arange(size)
        keys.append(Key(name, key.values, group_codes, key.categories))
    return groups, keys


def _read_key(name: str, column: ArrayLike, rows: int) -> tuple[Key, int]:
    """A key with a code for each row, and the number of codes in use."""
    column = as_arrow_if_offered(column)
    codes, values = factorize(column, "by", keep_missing=True)
    same_length(rows, len(codes), "by")
    size = len(values)
    if codes.min() < 0:
        codes[codes < 0] = size
        size += 1
    categories = None if type(column) is np.ndarray else declared_order(column, "by")
    if categories is not None and (categories[:-1] < categories[1:]).all():
        categories = None  # Sorting gives this order anyway.
    return Key(name, values, codes).in_order_of(categories), size
