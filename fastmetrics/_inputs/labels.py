"""Class labels as integers that kernels can read, and two classes as 0 and 1."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from fastmetrics._inputs.arrays import (
    BOOL,
    CHUNK,
    FLOAT32,
    FLOAT64,
    INT64,
    ArrayLike,
    Column,
    derive,
    native,
    to_numpy,
    vector,
)
from fastmetrics._inputs.domains import LABEL, WEIGHT, Domain
from fastmetrics._inputs.errors import BadValue
from fastmetrics._inputs.factorize import INTEGERS, dictionary, factorize, histogram, refuse_missing, span
from fastmetrics._kernels import codes as loops
from fastmetrics._kernels.compile import Array


class Labels:
    """A column of labels. ``codes`` index the sorted ``names``, or are the labels if there are no names."""

    __slots__ = ("argument", "codes", "dtype", "names")

    def __init__(
        self, argument: str, codes: Column, dtype: np.dtype[Any], names: Array | None = None
    ) -> None:
        self.argument, self.codes, self.dtype, self.names = argument, codes, dtype, names

    def decode(self, codes: Array) -> Array:
        return codes.astype(self.dtype) if self.names is None else self.names[codes]

    def value(self, code: int) -> Any:
        """One code's label, as a Python object."""
        if self.names is not None:
            return self.names[code].item()
        return code if self.dtype.kind in "iu" else self.dtype.type(code).item()

    def named(self) -> Labels:
        """The same labels as codes into names."""
        if self.names is not None:
            return self
        low, high = span(self.codes)
        if high - low > 1024:
            ranks, names = factorize(self.codes[:], self.argument)
            return Labels(self.argument, ranks, self.dtype, names.astype(self.dtype))
        codes = derive(lambda rows: np.subtract(rows, low, dtype=np.int64), self.codes) if low else self.codes
        names = (np.arange(high - low + 1, dtype=np.int64) + low).astype(self.dtype)
        return Labels(self.argument, codes, self.dtype, names)

    def present(self) -> Array:
        """The sorted labels that occur."""
        named = self.named()
        assert named.names is not None
        return named.names[histogram(named.codes, 0, len(named.names)) > 0]

    def positions(self, classes: Array) -> Column:
        """Each row's place in the sorted ``classes``; -1 where its label is not one of them."""
        named = self.named()
        assert named.names is not None
        places = _recode(named.codes, locate(named.names, classes))
        if places.dtype == BOOL:  # Kernels cannot index with a boolean.
            return derive(lambda rows: rows.astype(np.int8), places)
        return places


def as_labels(value: ArrayLike, name: str) -> Labels:
    """The gate for a vector of class labels."""
    if type(value) is np.ndarray and value.dtype in INTEGERS and value.ndim == 1:
        return Labels(name, native(value, INTEGERS, INT64), value.dtype)
    coded = dictionary(value, name)
    if coded is not None:
        refuse_missing(coded[0], name)
        codes, values = coded
        if values.dtype.kind == "f":
            return as_labels(values[codes], name)
        names, ranks = np.unique(values, return_inverse=True)
        return _named(name, _recode(native(codes, INTEGERS, INT64), ranks), names)
    array = vector(to_numpy(value, name), name)
    dtype = array.dtype
    if dtype.kind == "f":
        return Labels(name, whole_numbers(array, name), dtype.newbyteorder("="))
    if dtype.kind in "biu" and (np.can_cast(dtype, INT64) or not len(array) or array.max() < 2**63):
        return Labels(name, native(array, INTEGERS, INT64), dtype.newbyteorder("="))
    codes, names = factorize(array, name)
    return as_labels(names[codes], name) if names.dtype.kind == "f" else _named(name, codes, names)


def _named(argument: str, codes: Column, names: Array) -> Labels:
    names = names.astype(str) if names.dtype.kind == "S" else names
    return Labels(argument, codes, names.dtype, names)


def whole_numbers(array: Array, name: str) -> Column:
    """Floats as int64. Reading a slice with a fraction in it raises the error."""

    def convert(rows: Array) -> Array:
        out = np.empty(rows.shape, np.int64)
        if not loops.whole(rows.reshape(-1), out.reshape(-1)):
            LABEL.check(array, name)
        return out

    return derive(convert, native(array, (FLOAT64, FLOAT32), FLOAT64))


def _recode(codes: Column, table: Array) -> Column:
    if (table == np.arange(len(table))).all():
        return codes
    narrow = table.astype(np.int32)

    def convert(rows: Array) -> Array:
        out = np.empty(len(rows), np.int32)
        loops.look_up(rows, 0, narrow, out)
        return out

    return derive(convert, codes)


def _family(dtype: np.dtype[Any]) -> str:
    return "numbers" if dtype.kind in "biuf" else "dates" if dtype.kind in "mM" else "text"


def same_family(dtype: np.dtype[Any], name: str, other: np.dtype[Any], other_name: str) -> None:
    if _family(dtype) != _family(other):
        raise ValueError(
            f"{name} holds {_family(dtype)} but {other_name} holds {_family(other)}, so no label could match."
        )


def common_dtype(a: np.dtype[Any], b: np.dtype[Any]) -> np.dtype[Any]:
    """A dtype for the labels of both. Floats are whole here, and would round large integers."""
    if a == b:
        return a
    common = np.result_type(a, b)
    return INT64 if common.kind == "f" and not a.kind == b.kind == "f" else common


def union(a: Array, b: Array) -> Array:
    """The sorted labels of both."""
    if len(a) == len(b) and a.dtype == b.dtype and (a == b).all():
        return a
    dtype = common_dtype(a.dtype, b.dtype)
    if dtype == INT64 and any(side.dtype.kind == "u" and side.max(initial=0) >= 2**63 for side in (a, b)):
        if min(a.min(initial=0), b.min(initial=0)) < 0:
            raise ValueError("The labels hold both negative numbers and numbers above 2**63.")
        dtype = np.dtype(np.uint64)
    return np.unique(np.concatenate([a.astype(dtype), b.astype(dtype)]))


def locate(values: Array, classes: Array) -> Array:
    """The place of each value in the sorted ``classes``, or -1."""
    if not len(classes):
        return np.full(len(values), -1)
    if values.dtype != classes.dtype and values.dtype.kind in "iuf":
        dtype = union(values, classes).dtype
        values, classes = values.astype(dtype), classes.astype(dtype)
    at = np.minimum(classes.searchsorted(values), len(classes) - 1)
    return np.where(classes[at] == values, at, -1)


def share_names(a: Labels, b: Labels) -> tuple[Labels, Labels]:
    """Both columns as codes into the same names."""
    same_family(a.dtype, a.argument, b.dtype, b.argument)
    a, b = a.named(), b.named()
    assert a.names is not None and b.names is not None
    names = union(a.names, b.names)
    return Labels(a.argument, a.positions(names), names.dtype, names), Labels(
        b.argument, b.positions(names), names.dtype, names
    )


def label_list(value: ArrayLike, dtype: np.dtype[Any] | None = None) -> Array:
    """The ``labels`` argument, in its own order. ``dtype`` is that of the data."""
    given = as_labels(value, "labels")
    if not len(given.codes):
        raise ValueError("labels is empty: it needs at least one label.")
    if dtype is not None:
        same_family(given.dtype, "labels", dtype, "y_true")
    return given.decode(given.codes[:].astype(np.int64))


def show(labels: Collection[Any]) -> str:
    """Some labels, for a message."""
    shown = labels[:8].tolist() if isinstance(labels, np.ndarray) else sorted(labels)[:8]
    return ", ".join(map(repr, shown)) + (f" and {len(labels) - 8} more" if len(labels) > 8 else "")


def positive_label(classes: Collection[Any], pos_label: Any) -> Any:
    """The positive class, given the labels that occur: ``pos_label``, or 1 for 0/1, -1/1 and booleans."""
    if len(classes) > 2:
        raise ValueError(f"Two classes are needed for a binary metric, but the labels are {show(classes)}.")
    if pos_label is None:
        if {0, 1}.issuperset(classes) or {-1, 1}.issuperset(classes):
            return 1
        raise ValueError(f"The labels are {show(classes)}: name the positive one with pos_label.")
    if pos_label not in classes and (
        len(classes) == 2 or any(isinstance(label, str) != isinstance(pos_label, str) for label in classes)
    ):
        raise _unknown_positive(pos_label, classes)
    return pos_label


def _unknown_positive(pos_label: Any, classes: Collection[Any]) -> ValueError:
    return ValueError(f"pos_label={pos_label!r} is not a valid label: the labels are {show(classes)}.")


class Flags:
    """Two classes as a column with 1 for the positive one and 0 for the other.

    ``classes`` holds the first two labels that occur. A third gives some other flag, which kernels notice.
    """

    __slots__ = ("classes", "column", "labels")

    def __init__(self, labels: Labels, pos_label: Any = None, *, greater: bool = False) -> None:
        """With ``greater``, the greater label is the positive one if ``pos_label`` names none."""
        first, second = first_two(labels.codes)
        self.labels = labels
        self.classes = (labels.value(first), labels.value(second))[: 1 + (first != second)]
        if greater and pos_label is None:
            pos_label = self.classes[-1]
        try:
            positive = positive_label(self.classes, pos_label)
        except ValueError:
            positive_label(labels.present().tolist(), pos_label)  # A third class is the better explanation.
            raise
        if positive == self.classes[0]:
            one, zero = first, second if first != second else first ^ 1
        else:
            one, zero = second if first != second else first ^ 1, first
        if one == 1 and zero == 0:
            self.column = labels.codes
        else:
            self.column = derive(lambda rows: _mark(rows, one, zero), labels.codes)

    def check(self) -> None:
        """Raise for the first row that has a third label."""
        for start in range(0, len(self.column), CHUNK):
            flags = self.column[start : start + CHUNK]
            for row in (start + np.flatnonzero((flags != 0) & (flags != 1))[:1]).tolist():
                label = self.labels.value(int(self.labels.codes[row : row + 1][0]))
                rule = f"a binary metric takes two classes, and {show(self.classes)} came first"
                raise BadValue(self.labels.argument, f"a third class, {label!r},", row, rule)

    def check_with(self, domain: Domain, scores: Column, name: str, weights: Column | None) -> None:
        """Raise for the first bad label, score or weight."""
        self.check()
        domain.check(scores, name)
        WEIGHT.check(weights, "sample_weight")


def _mark(codes: Array, one: int, zero: int) -> Array:
    out = np.empty(len(codes), np.uint8)
    loops.mark(codes, one, zero, out)
    return out


def first_two(codes: Column) -> tuple[int, int]:
    """The first two distinct codes, the lesser first; the same one twice if there is no other."""
    start, step, first = 0, 4096, None
    while start < len(codes):
        a, b = loops.first_two(codes[start : start + step])
        first = a if first is None else first
        other = b if a == first else a
        if other != first:
            return (first, other) if first < other else (other, first)
        start, step = start + step, CHUNK
    assert first is not None
    return first, first


def one_against_rest(labels: Labels, pos_label: Any) -> Flags:
    """Flags for ``pos_label`` against any number of other classes."""
    codes = first_two(labels.codes)
    if pos_label is None or codes[0] == codes[1]:
        return Flags(labels, pos_label)
    if pos_label not in map(labels.value, codes):
        labels, present = labels.named(), labels.present()
        if pos_label not in present.tolist():
            raise _unknown_positive(pos_label, present)
        assert labels.names is not None
        codes = (labels.names.tolist().index(pos_label),) * 2
    code = codes[labels.value(codes[1]) == pos_label]
    return Flags(Labels(labels.argument, derive(lambda rows: rows == code, labels.codes), BOOL))
