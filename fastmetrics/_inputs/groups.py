"""The ``by`` argument: one or more key columns as a group number for each row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.arrays import ArrayLike, library, same_length
from fastmetrics._inputs.factorize import factorize
from fastmetrics._kernels.compile import Array


class Key(NamedTuple):
    """One key column of a table of groups: codes into sorted values, where ``len(values)`` is missing."""

    name: str
    values: Array
    codes: Array

    def column(self) -> Array:
        """The keys themselves. A missing one is NaN, NaT or None, as the dtype allows."""
        if not (self.codes == len(self.values)).any():
            return self.values[self.codes]
        values = self.values if self.values.dtype.kind in "fmM" else self.values.astype(object)
        return np.append(values, np.array([None], values.dtype))[self.codes]


def key_columns(by: ArrayLike) -> dict[str, Any]:
    """The named columns of a vector, a matrix, a frame, a mapping or a list of vectors."""
    if isinstance(by, Mapping):
        pairs = list(by.items())
    elif library(by) and getattr(by, "ndim", 2) == 2 and hasattr(by, "columns"):
        pairs = [(name, by[name]) for name in getattr(by, "column_names", by.columns)]
    else:
        first = by[0] if isinstance(by, list | tuple) and by else None
        if isinstance(first, tuple):
            raise ValueError(
                "by has tuples, which could be rows or columns: pass a dictionary of key columns."
            )
        if hasattr(first, "__len__") and not isinstance(first, str | bytes):
            columns = list(by)
        else:
            columns = list(by.T) if getattr(by, "ndim", 1) == 2 else [by]
        defaults = ["group"] if len(columns) == 1 else [f"group_{i}" for i in range(len(columns))]
        pairs = [(_name(column) or default, column) for column, default in zip(columns, defaults)]
    named = {str(name): column for name, column in pairs}
    if not named or len(named) < len(pairs):
        raise ValueError(
            f"by needs one or more key columns with distinct names, got {[p[0] for p in pairs]}."
        )
    return named


def is_default_name(name: str) -> bool:
    return name.rstrip("_0123456789") == "group"


def _name(column: ArrayLike) -> Any:
    """A series' name. That of a Dask array is only its task's."""
    return None if hasattr(column, "chunks") else getattr(column, "name", None)


def groups_of(by: ArrayLike, rows: int) -> tuple[Array, list[Key]]:
    """Each row's group, and the groups' keys. Groups are sorted by key, with missing keys last."""
    groups, keys = np.empty(0, np.int32), list[Key]()
    for name, column in key_columns(by).items():
        codes, values = factorize(column, "by", keep_missing=True)
        same_length(rows, len(codes), "by")
        size = len(values)
        if codes.min() < 0:
            codes[codes < 0] = size
            size += 1
        own = np.arange(size)
        if keys:
            codes, pairs = factorize(groups.astype(np.int64) * size + codes, "by")
            earlier, own = np.divmod(pairs, size)
            keys = [key._replace(codes=key.codes[earlier]) for key in keys]
        groups = codes
        keys.append(Key(name, values, own))
    return groups, keys
