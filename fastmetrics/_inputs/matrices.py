"""Two-dimensional classification input: label indicators, and one column of scores for each class."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics._inputs.arrays import (
    INT64,
    ArrayLike,
    Column,
    is_sparse,
    library,
    native,
    numeric,
    same_length,
    to_numpy,
)
from fastmetrics._inputs.domains import INDICATOR
from fastmetrics._inputs.errors import BadValue
from fastmetrics._inputs.factorize import INTEGERS
from fastmetrics._inputs.labels import Flags, Labels, label_list, locate, show, whole_numbers
from fastmetrics._kernels.compile import Array


def is_matrix(value: ArrayLike) -> bool:
    """Whether ``value`` has several columns, without converting a column of text to find out."""
    if type(value) is np.ndarray:
        return value.ndim == 2 and value.shape[1] > 1
    if isinstance(value, list | tuple):
        return bool(value) and np.ndim(value[0]) == 1 and len(value[0]) > 1
    shape: Any = getattr(value, "shape", None)
    if shape is None:
        shape = () if library(value) else np.shape(value)
    elif type(value).__module__ == "polars.series.series":  # A column of arrays has their shape too.
        shape = (*shape, *getattr(value.dtype, "shape", ()))
    return len(shape) == 2 and shape[1] > 1


def dense_indicators(value: ArrayLike, name: str) -> Column:
    """A matrix of label indicators as integers. Kernels check that they are 0 or 1."""
    array = numeric(value.toarray() if is_sparse(value) else value, name)
    return whole_numbers(array, name) if array.dtype.kind == "f" else native(array, INTEGERS, INT64)


def sparse_indicators(value: Any, name: str) -> tuple[Array, Array]:
    """Row starts and column numbers of the ones in a matrix of indicators, sparse or dense."""
    if not is_sparse(value):
        array = numeric(value, name)
        INDICATOR.check(array, name)
        rows, columns = array.nonzero()
        return rows.searchsorted(np.arange(len(array) + 1)), np.ascontiguousarray(columns)
    matrix = value.tocsr()
    if not (matrix.has_canonical_format and (matrix.data == 1).all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        for at in np.flatnonzero(matrix.data != 1)[:1]:
            row = int(matrix.indptr.searchsorted(at, "right")) - 1
            raise BadValue(name, f"the value {matrix.data[at]}", row, INDICATOR.rule)
    if matrix.nnz and not 0 <= matrix.indices.min() <= matrix.indices.max() < matrix.shape[1]:
        raise ValueError(f"{name} is a sparse matrix with a column number outside its shape.")
    return np.ascontiguousarray(matrix.indptr), np.ascontiguousarray(matrix.indices)


def same_shape(a: ArrayLike, b: ArrayLike, name: str) -> tuple[int, int]:
    """The shape that ``y_true``, which is ``a``, and another matrix must share."""
    first, second = (
        tuple(value.shape if hasattr(value, "shape") else to_numpy(value, "y_true").shape) for value in (a, b)
    )
    same_length(first[0], second[0], name)
    if first != second:
        raise ValueError(f"y_true and {name} must have the same shape, got {first} and {second}.")
    return first


def sorted_labels(labels: ArrayLike, dtype: np.dtype[Any] | None = None) -> Array:
    """The ``labels`` argument where it names columns of scores."""
    classes = label_list(labels, dtype)
    if not (classes[1:] > classes[:-1]).all():
        raise ValueError(
            f"labels must be sorted and distinct, as the columns of scores are: got {show(classes)}."
        )
    return classes


def class_columns(truth: Labels, labels: ArrayLike | None, columns: int, name: str) -> tuple[Array, Column]:
    """The classes that ``columns`` columns of scores stand for, and each row's column."""
    truth = truth.named()
    present = truth.present()
    classes = present if labels is None else sorted_labels(labels, truth.dtype)
    if len(classes) != columns:
        source, advice = ("y_true", " Pass all classes as labels.") if labels is None else ("labels", "")
        found = "only one class" if len(classes) == 1 else f"{len(classes)} classes"
        raise ValueError(
            f"{name} scores {columns} classes, but {source} has {found}: {show(classes)}.{advice}"
        )
    codes = truth.positions(classes)
    if labels is not None and (locate(present, classes) < 0).any():
        row = int(np.argmin(codes[:]))
        label = truth.value(int(truth.codes[row : row + 1][0]))
        raise BadValue("y_true", f"the label {label!r}", row, "it is not in labels")
    return classes, codes


def two_columns(truth: Labels, labels: ArrayLike | None, name: str) -> Flags:
    """Flags for a vector of scores that belongs to the greater of two classes, which must both be known."""
    if labels is None:
        flags = Flags(truth, greater=True)
        if len(flags.classes) == 2:
            return flags
    return Flags(truth, class_columns(truth, labels, 2, name)[0][1].item())


def one_hot_columns(y_true: ArrayLike, scores: Array, name: str) -> Array:
    """Each row's column in a truth that has a single 1 in each row."""
    same_shape(y_true, scores, name)
    starts, columns = sparse_indicators(y_true, "y_true")
    ones = np.diff(starts)
    for row in np.flatnonzero(ones != 1)[:1].tolist():
        raise BadValue("y_true", f"{ones[row]} ones", row, "each row must belong to exactly one class")
    return columns
