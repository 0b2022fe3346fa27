"""The ``by`` argument: one or more key columns as a group number for each row."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, cast

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, same_length
from fastmetrics._inputs.containers import as_array, as_arrow_if_offered, is_tensor, library
from fastmetrics._inputs.dictionaries import declared_order, read_keys
from fastmetrics._inputs.factorize import RowCodes, distinct_values
from fastmetrics._inputs.values import in_common_dtype, sorted_distinct
from fastmetrics._kernels.pool import run_chunks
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


@dataclass
class SpreadKey:
    """A key column that is coded already: each row's index into the distinct keys of ``key``."""

    key: Key
    codes: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape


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


def groups_of(by: KeyColumns, rows: int) -> tuple[RowCodes, list[Key]]:
    """Each row's group, and the groups' keys. Groups are in the order of their keys, missing ones last."""
    first, *others = (_read_key(name, column, rows) for name, column in key_columns(by).items())
    groups, keys = first[0], [first[1]]
    for codes, key in others:  # Split the groups so far by this column, keeping the combinations that occur.
        groups, pairs = distinct_values(_pairs(groups, codes), "by")
        earlier_groups, key_codes = np.divmod(pairs, len(codes.sizes))
        keys = [earlier._replace(codes=earlier.codes[earlier_groups]) for earlier in keys]
        keys.append(key._replace(codes=key_codes))
    return groups, keys


def _pairs(first: RowCodes, second: RowCodes) -> Array:
    """One integer for each row's two codes, which sorts as they do."""
    a, b, size = first.column(), second.column(), len(second.sizes)
    pairs = np.empty(len(a), np.int32 if len(first.sizes) * size < 2**31 else np.int64)

    def combine(start: int, stop: int) -> None:
        firsts = np.multiply(a[start:stop], size, dtype=pairs.dtype)
        np.add(firsts, b[start:stop], out=pairs[start:stop])

    run_chunks(combine, len(pairs), CHUNK)
    return pairs


def _read_key(name: str, column: ArrayLike, rows: int) -> tuple[RowCodes, Key]:
    """The rows' codes in one key column, and the key with each of those codes once."""
    if isinstance(column, SpreadKey):
        codes, used = distinct_values(column.codes, "by")
        values = column.key.values[used[used < len(column.key.values)]]  # A missing key is past the end.
        return codes, Key(name, values, np.arange(len(used)), column.key.categories)
    column = as_arrow_if_offered(column)
    codes, values = distinct_values(read_keys(column, "by", nullable=True), "by")
    same_length(rows, len(codes.source), "by")
    missing = rows - codes.sizes.sum()
    if missing:
        table = np.where(codes.table < 0, np.int32(len(values)), codes.table)
        codes = codes._replace(table=table, sizes=np.append(codes.sizes, missing))
    key = Key(name, values, np.arange(len(codes.sizes)))
    categories = None if type(column) is np.ndarray else declared_order(column, "by")
    if categories is None or (categories[:-1] < categories[1:]).all():  # Sorting gives this order anyway.
        return codes, key
    ordered = key.in_order_of(categories)
    table = ordered.codes.astype(np.int32)[codes.table]
    codes = codes._replace(table=table, sizes=codes.sizes[ordered.codes.argsort()])
    return codes, ordered._replace(codes=key.codes)
