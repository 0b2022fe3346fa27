"""Any array-like to a NumPy array, and any NumPy array to a column that kernels can read."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from numbers import Number
from typing import TypeAlias

import numpy as np

from fastmetrics._inputs.containers import as_array
from fastmetrics._inputs.containers import is_sparse as is_sparse
from fastmetrics._inputs.containers import library as library
from fastmetrics._inputs.errors import bad_value
from fastmetrics._inputs.lists import as_matrix_if_lists
from fastmetrics._inputs.values import is_missing
from fastmetrics._types import Array, ArrayLike, DType

CHUNK = 1 << 18
"""Values that one task reads: enough to hide the hand-off, few enough to stay in cache."""

FEW = 4096
"""So many values are converted in a microsecond or two."""

BOOL, UINT8, INT8, INT32, INT64, UINT64, FLOAT32, FLOAT64 = map(
    np.dtype, ("?", "u1", "i1", "i4", "i8", "u8", "f4", "f8")
)
FLOATS = frozenset((FLOAT64, FLOAT32))
NUMBERS = FLOATS | {INT64}


class Lazy:
    """A column that is computed from others a slice at a time, so that it never exists whole."""

    __slots__ = ("compute", "dtype", "ndim", "shape", "sources")

    def __init__(self, compute: Callable[..., Array], *sources: Column) -> None:
        self.compute, self.sources = compute, sources
        first = self[:1]  # One row shows the dtype and the width.
        self.dtype, self.ndim = first.dtype, first.ndim
        self.shape = (len(sources[0]), *first.shape[1:])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Array) -> Array:
        return self.compute(*[source[rows] for source in self.sources])


class Chained(Lazy):
    """Vectors of one dtype, end to end. A slice that lies within one of them is not copied."""

    __slots__ = ("_starts",)

    def __init__(self, parts: Sequence[Array]) -> None:
        self.sources, self._starts = tuple(parts), np.cumsum([0, *map(len, parts)], dtype=np.int64)
        self.dtype, self.ndim, self.shape = parts[0].dtype, 1, (int(self._starts[-1]),)

    def __getitem__(self, rows: slice | Array) -> Array:
        starts = self._starts
        if not isinstance(rows, slice):
            order, out = rows.argsort(kind="stable"), np.empty(len(rows), self.dtype)
            for part, start, places in zip(
                self.sources, starts, np.split(order, rows[order].searchsorted(starts[1:-1]))
            ):
                out[places] = part[rows[places] - start]
            return out
        start, stop, _ = rows.indices(len(self))
        first, last = int(starts.searchsorted(start, "right")) - 1, int(starts.searchsorted(stop))
        pieces = [self.sources[i][max(start - starts[i], 0) : stop - starts[i]] for i in range(first, last)]
        return pieces[0] if len(pieces) == 1 else np.concatenate([np.empty(0, self.dtype), *pieces])


Column: TypeAlias = "Array | Lazy"
"""Rows whose slices are native, aligned and C-contiguous."""


def derive(compute: Callable[..., Array], *sources: Column) -> Column:
    """``compute(*sources)``: at once when that is small, otherwise as each slice is read."""
    for source in sources:
        if isinstance(source, Lazy) or source.size > CHUNK:
            return Lazy(compute, *sources)
    return compute(*sources)


def step_for(rows: int, *columns: Column | None) -> int:
    """The rows of one task that only reads these columns.

    Each task holds the GIL for a few microseconds, so a very long column is cut into no more than 64 to 128
    of them, which is what lets many threads work at once. A lazy column keeps to slices that fit in the cache.
    """
    if rows <= 128 * CHUNK or any(isinstance(column, Lazy) for column in columns):
        return CHUNK
    return CHUNK * min(16, rows // (64 * CHUNK))


def native(array: Array, accepted: Collection[DType], otherwise: DType) -> Column:
    """``array`` itself if kernels can read it, or else a column in an accepted dtype."""
    dtype = array.dtype
    if dtype in accepted:
        flags = array.flags
        if flags.c_contiguous and flags.aligned:
            return array
    else:
        dtype = dtype.newbyteorder("=")
        dtype = dtype if dtype in accepted else otherwise
    return derive(lambda rows: rows.astype(dtype, order="C"), array)


def converted_if_few(rows: Array, dtype: DType) -> Array:
    """Few rows in ``dtype``, which spares compiling a kernel for their own."""
    return rows.astype(dtype, copy=False) if rows.size <= FEW else rows


def to_numpy(value: ArrayLike, name: str) -> Array:
    """View ``value`` as a plain array of one or two dimensions, where (n, 1) counts as one."""
    array = value if type(value) is np.ndarray else as_array(value, name)
    if array.ndim == 1:
        return array
    if array.ndim == 0:
        raise ValueError(f"{name} must be an array with one entry for each row, got {value!r:.60}.")
    if array.ndim > 2 or array.shape[1] == 0:
        advice = " To score each element, pass flatten=True to evaluate." if array.ndim > 2 else ""
        raise ValueError(
            f"{name} must be a vector or a matrix with columns, got shape {array.shape}.{advice}"
        )
    return array[:, 0] if array.shape[1] == 1 else array


def numeric(value: ArrayLike, name: str) -> Array:
    """``to_numpy`` for an argument that must hold real numbers."""
    if type(value) is np.ndarray and value.ndim == 1 and value.dtype in NUMBERS:
        return value
    if type(value) is not np.ndarray or value.dtype.kind == "O":
        value = as_matrix_if_lists(value, name)
    array = to_numpy(value, name)
    kind = array.dtype.kind
    if kind in "fiub":
        return array
    if kind != "O":
        raise ValueError(f"{name} must hold real numbers, got dtype {array.dtype}.")
    items = array.ravel().tolist()
    kinds = set(map(type, items))
    strange = {kind for kind in kinds if not issubclass(kind, Number | np.bool_) or issubclass(kind, complex)}
    if strange:
        at = next(i for i, item in enumerate(items) if type(item) in strange)
        columns = array.size // len(array)
        row, column = at // columns, at % columns if array.ndim == 2 else None
        rule = "it must hold real numbers"
        if is_missing(items[at]):
            raise bad_value(name, "a missing value", row, rule, problem="missing", column=column)
        raise bad_value(name, f"the value {items[at]!r:.60}", row, rule, column=column)
    plain = np.array(items).reshape(array.shape)  # Integers stay exact if one dtype holds them all.
    return plain.astype(np.float64) if plain.dtype.kind == "O" else plain


def vector(array: Array, name: str) -> Array:
    """Refuse a matrix."""
    if array.ndim != 1:
        raise ValueError(f"{name} must have one value for each row, got shape {array.shape}.")
    return array


def same_length(rows: int, other: int, name: str, first: str = "y_true") -> None:
    """Refuse an argument of another length than the first, and no rows at all."""
    if rows != other:
        raise ValueError(f"{first} and {name} have different lengths: {rows} and {other} rows.")
    if not rows:
        raise ValueError(f"{first} and {name} are empty: at least one row is needed.")


def weights(value: ArrayLike | None, rows: int) -> Column | None:
    """``sample_weight`` as float64. Kernels check its values."""
    if value is None:
        return None
    array = vector(numeric(value, "sample_weight"), "sample_weight")
    same_length(rows, len(array), "sample_weight")
    return native(array, (FLOAT64,), FLOAT64)


def cut(column: Column | None, start: int, stop: int) -> Array | None:
    """A slice of an optional column."""
    return None if column is None else column[start:stop]


def targets(y_true: ArrayLike, y_pred: ArrayLike) -> tuple[Array, Array]:
    """The gate for a regression's truth and prediction."""
    y, p = numeric(y_true, "y_true"), numeric(y_pred, "y_pred")
    if y.shape != p.shape or not y.size:
        same_length(len(y), len(p), "y_pred")
        raise ValueError(
            f"y_true and y_pred have different numbers of outputs: shapes {y.shape} and {p.shape}."
        )
    return y, p
