"""Count and take the rows of any container, which keeps its type."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, ArrayLike, library
from fastmetrics._inputs.containers import as_array, as_arrow_if_offered, shape_of
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.pool import run_chunks


def count_rows(data: ArrayLike, name: str) -> int:
    shape = getattr(data, "shape", None)
    if shape and isinstance(shape[0], int):
        return shape[0]
    try:
        return len(data) if hasattr(data, "__len__") else shape_of(as_arrow_if_offered(data), name)[0]
    except (TypeError, IndexError):
        raise TypeError(f"{name} must be a collection of rows, got {data!r:.60}.") from None


def common_rows(named: dict[str, ArrayLike]) -> int:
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


def take_rows(data: ArrayLike, indices: ArrayLike) -> Any:
    """A copy of the rows at ``indices``, which are positions or a boolean mask.

    Arrays, tensors, series, frames and tables keep their type. Sparse matrices come back as CSR,
    other sequences as lists, and None as None.
    """
    if data is None:
        return None
    at = np.asarray(indices)
    if at.dtype.kind == "b":
        at = np.arange(count_rows(data, "data"))[at]
    at = at.astype(np.int64, casting="same_kind" if at.size else "unsafe", copy=False)
    if type(data) is np.ndarray and data.flags.c_contiguous and data.flags.aligned:
        return _take_contiguous(data, at)
    source = library(data)
    if source in ("pandas", "pyarrow"):
        return data.take(at)
    if source == "scipy":
        return data.tocsr()[at]
    if not hasattr(data, "__getitem__"):
        return as_array(data, "data")[at]
    if hasattr(data, "shape"):
        return data[at]
    return [data[row] for row in at.tolist()]


def _take_contiguous(array: Array, at: Array) -> Array:
    step = max(1, min(CHUNK // 4, 8 * CHUNK // max(1, array[:1].nbytes)))
    if len(at) <= step or array.dtype.hasobject or at.min() < 0 or at.max() >= len(array):
        return array.take(at, axis=0)
    out = np.empty((len(at), *array.shape[1:]), array.dtype)
    # The indices are in range, and "clip" is the mode that writes to ``out`` without a buffer.
    run_chunks(lambda a, b: array.take(at[a:b], axis=0, out=out[a:b], mode="clip"), len(at), step)
    return out
