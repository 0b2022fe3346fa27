"""Two-dimensional input: label indicators, one column of scores for each class, and frames' column names.

A column's name decides what it stands for wherever it can. Columns whose names say nothing are taken by
position, and names that contradict their positions without settling another order are refused.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from fastmetrics._inputs.arrays import (
    CHUNK,
    INT64,
    Column,
    is_sparse,
    native,
    numeric,
    same_length,
    to_numpy,
)
from fastmetrics._inputs.containers import offered_column_names, shape_of
from fastmetrics._inputs.domains import FINITE, INDICATOR
from fastmetrics._inputs.errors import bad_value
from fastmetrics._inputs.factorize import INTEGERS
from fastmetrics._inputs.labels import Flags, Labels, label_list, locate, show, union, whole_numbers
from fastmetrics._inputs.lists import as_matrix_if_lists, list_width
from fastmetrics._types import Array, ArrayLike, DType

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

SUM_TOLERANCE = 0.011
"""How far from 1 two probabilities may sum: enough for two decimals, and for float16 and bfloat16."""

_BY_POSITION = "Rename the columns, or pass an array to have them read by position."


def is_matrix(value: object) -> bool:
    """Whether ``value`` has several columns, without converting a column of text to find out."""
    if type(value) is np.ndarray and value.dtype.kind != "O":
        return value.ndim == 2 and value.shape[1] > 1
    if isinstance(value, list | tuple):
        row = shape_of(value[0], "a row") if value and not isinstance(value[0], str | bytes) else ()
        return len(row) == 1 and row[0] > 1
    if (width := list_width(value)) is not None:
        return width > 1
    shape = getattr(value, "shape", None)
    if shape is None:
        shape = shape_of(cast(ArrayLike, value), "an argument")
    elif type(value).__module__ == "polars.series.series":  # A column of arrays has their shape too.
        shape = (*shape, *getattr(getattr(value, "dtype", None), "shape", ()))
    return len(shape) == 2 and shape[1] > 1


def as_matrix(value: ArrayLike, name: str) -> Array | csr_matrix:
    """Numbers whose columns can be selected. A sparse matrix stays sparse."""
    return cast("csr_matrix", value).tocsr() if is_sparse(value) else numeric(value, name)


def dense_indicators(value: ArrayLike, name: str) -> Column:
    """A matrix of label indicators as integers. Kernels check that they are 0 or 1."""
    array = numeric(cast("csr_matrix", value).toarray() if is_sparse(value) else value, name)
    return whole_numbers(array, name) if array.dtype.kind == "f" else native(array, INTEGERS, INT64)


def sparse_indicators(value: ArrayLike, name: str) -> tuple[Array, Array]:
    """Row starts and column numbers of the ones in a matrix of indicators, sparse or dense."""
    matrix = as_matrix(value, name)
    if isinstance(matrix, np.ndarray):
        INDICATOR.check(matrix, name)
        rows, columns = matrix.nonzero()
        return rows.searchsorted(np.arange(len(matrix) + 1)), np.ascontiguousarray(columns)
    if not (matrix.has_canonical_format and (matrix.data == 1).all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        others = np.flatnonzero(matrix.data != 1)
        if len(others):
            row = int(matrix.indptr.searchsorted(others[0], "right")) - 1
            raise bad_value(name, f"the value {matrix.data[others[0]]}", row, INDICATOR.rule)
    if matrix.nnz and not 0 <= matrix.indices.min() <= matrix.indices.max() < matrix.shape[1]:
        raise ValueError(f"{name} is a sparse matrix with a column number outside its shape.")
    return np.ascontiguousarray(matrix.indptr), np.ascontiguousarray(matrix.indices)


def same_shape(y_true: ArrayLike, other: ArrayLike, name: str) -> tuple[int, int]:
    """The shape that ``y_true`` and another matrix must share."""
    y_true, other = as_matrix_if_lists(y_true, "y_true"), as_matrix_if_lists(other, name)
    first = tuple(getattr(y_true, "shape", None) or to_numpy(y_true, "y_true").shape)
    second = tuple(getattr(other, "shape", None) or to_numpy(other, name).shape)
    same_length(first[0], second[0], name)
    if first != second:
        raise ValueError(f"y_true and {name} must have the same shape, got {first} and {second}.")
    return first


def column_numbers(labels: Array, columns: int) -> Array:
    """The ``labels`` argument where it chooses among columns of indicators."""
    if labels.min() < 0 or labels.max() >= columns:
        raise ValueError(f"labels must be column numbers below {columns}, got {show(labels)}.")
    return labels.astype(np.int64)


def one_hot_columns(y_true: ArrayLike, scores: Array, name: str) -> Array:
    """Each row's column in a truth that has a single 1 in each row."""
    same_shape(y_true, scores, name)
    starts, columns = sparse_indicators(y_true, "y_true")
    ones = np.diff(starts)
    others = np.flatnonzero(ones != 1)
    if len(others):
        row = int(others[0])
        raise bad_value("y_true", f"{ones[row]} ones", row, "each row must belong to exactly one class")
    return columns


def column_names(value: object) -> list[Hashable] | None:
    """The names of a pandas, Polars or Arrow frame's columns, if it has several; otherwise None."""
    if type(value) is np.ndarray:
        return None
    for attribute in ("column_names", "columns"):  # An Arrow table's `columns` are its data.
        # The type is asked, since a pandas column offers its index as attributes.
        if hasattr(type(value), attribute):
            names = list(getattr(value, attribute))
            return names if len(names) > 1 else None
    names = list(offered_column_names(cast(ArrayLike, value)))
    return names if len(names) > 1 else None


def _only_numbered(names: Sequence[object]) -> bool:
    """Whether the names are 0, 1, 2 and so on, which a frame gets when nobody names its columns."""
    return all(str(name) == str(place) for place, name in enumerate(names))


def _order_by_name(names: Sequence[object], wanted: Sequence[object]) -> list[int] | None:
    """The place of each of ``wanted`` among ``names``; None unless both hold the same distinct names."""
    places = {name: place for place, name in enumerate(names)}
    if len(places) == len(names) == len(wanted) and places.keys() == set(wanted):
        return [places[name] for name in wanted]
    return None


def _misplaced(names: Sequence[object], wanted: Sequence[object]) -> int | None:
    """The first column whose name ``wanted`` has at another place; None if there is none."""
    known = set(wanted)
    for place, (name, expected) in enumerate(zip(names, wanted)):
        if name != expected and name in known:
            return place
    return None


def column_order(names: list[str], name: str, wanted: list[str], other: str) -> list[int] | None:
    """Which columns of the frame ``name`` pair with those of ``other``; None if they pair by position."""
    if names == wanted or len(names) != len(wanted):
        return None
    order = _order_by_name(names, wanted)
    if order is None and not (_only_numbered(names) or _only_numbered(wanted)):
        place = _misplaced(names, wanted)
        if place is not None:
            raise ValueError(
                f"{name} has the column {names[place]!r} where {other} has {wanted[place]!r}, and not all "
                f"of their names match. {_BY_POSITION}"
            )
    return order


def _names_as_text(value: object) -> list[str] | None:
    """Column names in the one form that all frames share: pandas' 1 is Arrow's "1"."""
    names = column_names(value)
    return None if names is None else [str(name) for name in names]


def paired_by_name(y_true: ArrayLike, y_pred: ArrayLike, name: str = "y_pred") -> ArrayLike:
    """``y_pred`` with its columns in the order of the truth's, if both are frames with the same names."""
    names = None if type(y_pred) is np.ndarray else _names_as_text(y_pred)
    wanted = None if names is None else _names_as_text(y_true)
    if wanted is None or names is None:
        return y_pred
    order = column_order(names, name, wanted, "y_true")
    return y_pred if order is None else numeric(y_pred, name)[:, order]


def paired_with_earlier(
    y_true: ArrayLike, y_pred: ArrayLike, earlier: list[str] | None
) -> tuple[ArrayLike, ArrayLike, list[str] | None]:
    """A batch of indicators or outputs in the column order of ``earlier`` ones, and the names in that order."""
    names = _names_as_text(y_true) or _names_as_text(y_pred)
    if names is None or not is_matrix(y_true):
        return y_true, y_pred, None
    y_pred = paired_by_name(y_true, y_pred)
    order = None if earlier is None else column_order(names, "This batch", earlier, "an earlier one")
    if order is None:
        return y_true, y_pred, names
    same_shape(y_true, y_pred, "y_pred")
    return as_matrix(y_true, "y_true")[:, order], as_matrix(y_pred, "y_pred")[:, order], earlier


def _class_named(name: object, dtype: DType) -> object:
    """The label of this dtype that a column's name spells, such as 1 for "1.0"; None if it spells none."""
    text = name.decode(errors="replace") if isinstance(name, bytes) else str(name)
    if dtype.kind in "mM":
        try:
            return np.array(text).astype(dtype).item()
        except ValueError:
            return None
    if dtype.kind not in "biuf":
        return text
    try:
        number = Decimal({"false": "0", "true": "1"}.get(text.lower(), text))  # Exact, unlike a float.
    except InvalidOperation:
        return None
    whole = number.is_finite() and -(2**63) <= number < 2**64 and number == int(number)
    return int(number) if whole else None


def sums_to_one(scores: Array) -> Array:
    """For each row, whether it sums to 1 as closely as rounded probabilities do."""
    with np.errstate(all="ignore"):
        return np.abs(np.einsum("ij->i", scores.astype(np.float64, copy=False)) - 1) <= SUM_TOLERANCE


def require_complementary(scores: Array, name: str, only_ranked: bool = False) -> None:
    """Refuse two columns of scores unless they sum to 1, for only then does one stand for both.

    Where only the rows' order matters, -z and z pass too: they are one margin written for each class.
    """
    if only_ranked and scores.dtype.kind == "f" and scores[0, 0] == -scores[0, 1]:
        first, second = scores.T
        if (first == -second).all():
            return
    for start in range(0, len(scores), CHUNK):
        fine = sums_to_one(scores[start : start + CHUNK])
        if not fine.all():
            FINITE.check(scores, name)
            row = start + int(fine.argmin())
            first, second = scores[row].tolist()
            found = f"two columns that sum to {first + second:.6g}, not 1"
            rule = "they must be the probabilities of the two classes"
            advice = (
                "For logits, pass their softmax or the positive class's column minus the other. "
                "For two models, pass one column at a time."
            )
            raise bad_value(name, found, row, rule, advice=advice)


class ClassScores(NamedTuple):
    """Scores with a column for each of the sorted ``classes``. ``codes`` is each row's true column."""

    classes: Array
    codes: Column
    scores: Array


def class_scores(
    truth: Labels, labels: ArrayLike | None, given: ArrayLike, scores: Array, name: str
) -> ClassScores:
    """Find the class of each column of ``scores``, which holds the numbers of the argument ``given``."""
    names = column_names(given)
    # pandas numbers the columns of an array that it wraps, whatever their classes. Those are no names.
    if names is None or names == list(range(len(names))):
        return ClassScores(*class_columns(truth, labels, scores.shape[1], name), scores)

    spelt = [_class_named(column, truth.dtype) for column in names]
    classes = truth.present() if labels is None else np.unique(label_list(labels, truth.dtype))
    if classes.dtype.kind == "O":  # Such a class, an interval for one, is known by its text.
        by_text = {str(label): label for label in classes.tolist()}
        spelt = [by_text.get(str(text), text) for text in spelt]
    # A frame may name classes that the truth lacks. But a further column, such as "id", need be no class:
    # it is taken for one only where the rows sum to 1 with it.
    names_more = None not in spelt and set(spelt) > set(classes.tolist()) and not _only_numbered(names)
    if labels is None and names_more and sums_to_one(scores).all():
        classes = union(classes, np.array(spelt, classes.dtype if classes.dtype.kind in "mM" else None))
    order = _order_by_name(spelt, classes.tolist())
    if order is not None:
        in_order = scores if order == sorted(order) else scores[:, order]
        return ClassScores(*class_columns(truth, classes, len(order), name), in_order)

    classes, codes = class_columns(truth, labels, scores.shape[1], name)
    place = None if _only_numbered(names) else _misplaced(spelt, classes.tolist())
    if place is not None:
        raise ValueError(
            f"{name} has the column {names[place]!r} where the class {classes.tolist()[place]!r} belongs, and "
            f"not all of its names are the classes {show(classes)}. {_BY_POSITION}"
        )
    return ClassScores(classes, codes, scores)


def _sorted_labels(labels: ArrayLike, dtype: DType) -> Array:
    """The ``labels`` argument where it names columns of scores by their position."""
    classes = label_list(labels, dtype)
    if not (classes[1:] > classes[:-1]).all():
        raise ValueError(
            f"labels must be sorted and distinct, as the columns of scores are: got {show(classes)}."
        )
    return classes


def class_columns(truth: Labels, labels: ArrayLike | None, columns: int, name: str) -> tuple[Array, Column]:
    """The classes that so many nameless columns of scores stand for, and each row's column."""
    truth = truth.named()
    present = truth.present()
    classes = present if labels is None else _sorted_labels(labels, truth.dtype)
    if len(classes) != columns:
        argument, advice = ("y_true", " Pass all classes as labels.") if labels is None else ("labels", "")
        found = "only one class" if len(classes) == 1 else f"{len(classes)} classes"
        raise ValueError(
            f"{name} scores {columns} classes, but {argument} has {found}: {show(classes)}.{advice}"
        )
    codes = truth.positions(classes)
    if labels is not None and (locate(present, classes) < 0).any():
        row = int(np.argmin(codes[:]))
        label = truth.value(int(truth.codes[row : row + 1][0]))
        raise bad_value("y_true", f"the label {label!r}", row, "it is not in labels", problem="unknown_class")
    return classes, codes


def two_columns(truth: Labels, labels: ArrayLike | None, name: str) -> Flags:
    """Flags for a vector of scores that belongs to the greater of two classes, which must both be known."""
    if labels is None:
        flags = Flags(truth, greater=True)
        if len(flags.classes) == 2:
            return flags
    classes, _ = class_columns(truth, labels, 2, name)
    return Flags(truth, classes.item(1))
