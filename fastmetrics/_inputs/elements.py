"""``flatten`` and ``ignore_label``: the elements of arrays of any shape as rows, without those to be left out."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Number
from typing import TYPE_CHECKING, Literal, NamedTuple, cast

import numpy as np

from fastmetrics._inputs.arrays import same_length, to_numpy
from fastmetrics._inputs.containers import as_array, as_arrow_if_offered, library
from fastmetrics._inputs.errors import InputError, relocate
from fastmetrics._inputs.groups import KeyColumns, SpreadKey, groups_of, key_columns
from fastmetrics._inputs.labels import as_labels
from fastmetrics._inputs.matrices import is_matrix, paired_with_earlier
from fastmetrics._types import Array, ArrayLike, Label

if TYPE_CHECKING:
    import polars


class RowArguments(NamedTuple):
    """The arguments of a batch that have an entry for each row, and are the same for all models."""

    y_true: ArrayLike
    sample_weight: ArrayLike | None
    by: KeyColumns | None
    query: ArrayLike | None
    cluster: ArrayLike | None


class Elements:
    """Which elements of ``y_true`` are rows. Other arguments are cut to match, and errors are traced back.

    With ``in_any_order``, an array that lies in Fortran order is read so, which spares a copy.
    """

    def __init__(
        self, y_true: ArrayLike, flatten: bool, ignore_label: Label | None, in_any_order: bool
    ) -> None:
        self._given, self._flatten = as_arrow_if_offered(y_true), flatten
        self._order: Literal["C", "F"] = "C"
        self._kept: Array | None = None
        self._shapes: dict[str, tuple[int, ...]] = {}
        """By argument, the axes of the truth that it has."""
        truth = self._given
        if flatten:
            array = array_with_mask(truth, "y_true")
            self._shape = array.shape
            self._order = "F" if in_any_order and np.isfortran(array) else "C"
            truth = array.reshape(-1, order=self._order)
        elif is_matrix(truth):
            raise ValueError("ignore_label is for a vector in y_true. For images, pass flatten=True too.")
        else:
            truth = truth if library(truth) in _TABLES else to_numpy(truth, "y_true")
            self._shape = (len(cast(Array, truth)),)
        self._shapes["y_true"] = self._shape
        if ignore_label is not None and math.prod(self._shape):
            try:
                kept = _differs(truth, ignore_label)
            except InputError as error:
                self.locate(error)
                raise
            self._kept = None if kept.all() else kept
        self.truth = self._without_ignored(truth, "y_true")

    @property
    def all_ignored(self) -> bool:
        return self._kept is not None and not self._kept.any()

    def require_rows(self) -> None:
        if self.all_ignored:
            raise ValueError("y_true holds only ignore_label: at least one other row is needed.")

    def arguments(
        self,
        sample_weight: ArrayLike | None,
        by: KeyColumns | None,
        query: ArrayLike | None,
        cluster: ArrayLike | None,
    ) -> RowArguments:
        weights, queries = self._column(sample_weight, "sample_weight"), self._column(query, "query")
        return RowArguments(self.truth, weights, self._keys(by), queries, self._column(cluster, "cluster"))

    def prediction(self, y_pred: ArrayLike, name: str) -> ArrayLike:
        """It has the truth's shape, or one more axis at the end with a score for each class."""
        self._shapes[name] = self._shape
        if self._flatten:
            if library(y_pred) in _TABLES:
                y_pred = paired_with_earlier(self._given, y_pred, None)[1]
            array, axes = array_with_mask(y_pred, name), len(self._shape)
            if array.shape[:axes] != self._shape or array.ndim > axes + 1:
                raise ValueError(
                    f"With flatten, {name} needs the shape of y_true, {self._shape}, with any scores for each "
                    f"class along one more axis at the end; got {array.shape}."
                )
            if array.ndim == 2 and axes == 1:  # It is flat already, and may have its classes' names.
                return self._without_ignored(y_pred, name)
            y_pred = array.reshape((math.prod(self._shape), *array.shape[axes:]), order=self._order)
        return self._without_ignored(y_pred, name)

    def _column(self, value: ArrayLike | None, name: str) -> ArrayLike | None:
        """An optional argument with a value for each element, or for each index along the first axes."""
        if value is None:
            return None
        if not self._flatten:
            self._shapes[name] = self._shape
            return self._without_ignored(value, name)
        array = as_array(value, name)
        self._shapes[name] = array.shape
        return self._spread(array, name)

    def _keys(self, by: KeyColumns | None) -> KeyColumns | None:
        if by is None:
            return None
        if not self._flatten:
            return {name: self._without_ignored(column, "by") for name, column in key_columns(by).items()}
        return {name: self._key(column) for name, column in element_keys(by).items()}

    def _key(self, column: ArrayLike) -> ArrayLike:
        column = as_arrow_if_offered(column)
        array = as_array(column, "by")
        if array.ndim != 1 or not len(array):
            return self._spread(array, "by")
        # A key for each image is coded first, so that only small integers are repeated.
        codes, (key,) = groups_of({"by": column}, len(array))
        return SpreadKey(key, self._spread(codes.array(), "by"))

    def _spread(self, array: Array, name: str) -> Array:
        if not array.ndim or array.shape != self._shape[: array.ndim]:
            raise ValueError(
                f"With flatten, {name} needs the shape of y_true, {self._shape}, or its first axes, such as "
                f"{self._shape[:1]}; got {array.shape}."
            )
        padded = array.reshape(array.shape + (1,) * (len(self._shape) - array.ndim))
        flat = np.broadcast_to(padded, self._shape).ravel(self._order)
        return flat if self._kept is None else flat[self._kept]

    def _without_ignored(self, column: ArrayLike, name: str) -> ArrayLike:
        """A frame or a series stays one, and so keeps its names and the order of its categories."""
        if self._kept is None:
            return column
        column = as_arrow_if_offered(column)
        rows = cast(Array, column) if library(column) in _TABLES else array_with_mask(column, name)
        same_length(len(self._kept), len(rows), name)
        if library(rows) == "polars":
            return cast("polars.Series", rows).filter(self._kept)
        if library(rows) == "pyarrow":
            import pyarrow

            mask = pyarrow.array(self._kept)  # Its older releases refuse NumPy's.
            return cast("pyarrow.Array", rows).filter(mask)
        return rows[self._kept]

    def locate(self, error: InputError) -> None:
        """Make an error about one of the rows name its place in the argument as that was given."""
        shape = self._shapes.get(error.argument)
        if shape is None or error.row is None:
            return
        flat = error.row if self._kept is None else np.flatnonzero(self._kept)[error.row]
        index = tuple(map(int, np.unravel_index(flat, self._shape or (1,), self._order)))[: len(shape) or 1]
        place = f"at row {index[0]}" if len(index) == 1 else f"at element {index}"
        relocate(error, int(np.ravel_multi_index(index, shape or (1,))), place)


_TABLES = ("pandas", "polars", "pyarrow")


def element_keys(by: KeyColumns) -> dict[str, ArrayLike]:
    """``key_columns`` for ``flatten``, where a matrix or a nested list is one key, and not several columns."""
    if isinstance(by, Mapping) or hasattr(by, "columns"):
        return key_columns(by)
    is_nested = isinstance(by, list) and bool(by) and isinstance(by[0], list)
    return {"group": by} if is_nested or getattr(by, "ndim", 1) > 1 else key_columns(by)


def array_with_mask(value: ArrayLike, name: str) -> Array:
    """A masked array keeps its mask, since only the entries that are not ignored must be there."""
    return value if isinstance(value, np.ndarray) and hasattr(value, "mask") else as_array(value, name)


def _differs(truth: ArrayLike, label: Label) -> Array:
    """Whether each row's truth is another than ``label``."""
    if isinstance(label, Number):
        numbers = as_array(truth, "y_true")
        if numbers.dtype.kind in "biuf" and numbers.size == len(numbers):
            return numbers.ravel() != label
    labels = as_labels(truth, "y_true")
    labels.refuse_other_family(np.array([label]), "ignore_label")
    if labels.names is None:
        return labels.codes[:] != label
    # UTF-8 becomes text.
    spelt = as_labels([label], "ignore_label").names if isinstance(label, bytes) else None
    return (labels.names != (label if spelt is None else spelt[0]))[labels.codes[:]]
