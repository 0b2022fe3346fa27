"""Count and take the rows of any container, which keeps its type."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, library
from fastmetrics._inputs.containers import as_array, as_arrow_if_offered, shape_of
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._types import Array, ArrayLike

Container: TypeAlias = Any
"""Rows in the caller's own type of container, which a type checker cannot follow through a list of parts."""


def count_rows(data: Container, name: str) -> int:
    shape = getattr(data, "shape", None)
    if shape and isinstance(shape[0], int):
        return shape[0]
    try:
        return len(data) if hasattr(data, "__len__") else shape_of(as_arrow_if_offered(data), name)[0]
    except (TypeError, IndexError):
        raise TypeError(f"{name} must be a collection of rows, got {data!r:.60}.") from None


def common_rows(named: Mapping[str, ArrayLike | None]) -> int:
    """The number of rows of the arguments that are not None, which must agree."""
    first, rows = "", -1
    for name, data in named.items():
        if data is not None:
            count = count_rows(data, name)
            if not first:
                first, rows = name, count
            elif count != rows:
                raise ValueError(f"{first} and {name} have different lengths: {rows} and {count} rows.")
    if not first:
        raise TypeError(f"{next(iter(named))} must be a collection of rows, got None.")
    return rows


def take_rows(data: Container, indices: ArrayLike) -> Container:
    """A copy of the rows at ``indices``, which are positions or a boolean mask.

    Arrays, tensors, series, frames and tables keep their type. Sparse matrices come back as CSR,
    other sequences as lists, and None as None.
    """
    if data is None:
        return None
    at = np.asarray(indices)
    if at.dtype.kind == "b":
        at = np.arange(count_rows(data, "data"))[at]
    # Floats are refused, except that an empty list arrives as floats.
    at = at.astype(np.int64, casting="same_kind" if at.size else "unsafe", copy=False)
    if type(data) is np.ndarray and data.flags.c_contiguous and data.flags.aligned:
        return _take_contiguous(data, at)
    library_name = library(data)
    if library_name in ("pandas", "pyarrow"):
        return data.take(at)
    if library_name == "scipy":
        return data.tocsr()[at]
    if not hasattr(data, "__getitem__"):
        return as_array(data, "data")[at]
    if hasattr(data, "shape"):
        return data[at]
    return [data[row] for row in at.tolist()]


def take_columns(matrix: Container, positions: Array) -> Container:
    """A copy of some columns of a matrix, as ``take_rows`` returned it."""
    library_name = library(matrix)
    if library_name == "pandas":
        return matrix.take(positions, axis=1)
    if library_name == "pyarrow":
        return matrix.select(positions.tolist())
    return (matrix if hasattr(matrix, "shape") else np.asarray(matrix))[:, positions]


def _take_contiguous(array: Array, at: Array) -> Array:
    """``array[at]``, on threads if that is large."""
    row_bytes = max(1, array[:1].nbytes)
    step = max(1, min(CHUNK // 4, 8 * CHUNK // row_bytes))
    if len(at) <= step or array.dtype.hasobject or at.min() < 0 or at.max() >= len(array):
        return array.take(at, axis=0)
    out = np.empty((len(at), *array.shape[1:]), array.dtype)

    def take(start: int, stop: int) -> None:
        # The indices are in range, and "clip" is the mode that writes to ``out`` without a buffer.
        array.take(at[start:stop], axis=0, out=out[start:stop], mode="clip")

    run_chunks(take, len(at), step)
    return out
