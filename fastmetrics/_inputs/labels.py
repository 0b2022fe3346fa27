"""Class labels as integers that kernels can read, and two classes as 0 and 1."""

from __future__ import annotations

from collections.abc import Collection
from typing import cast

import numpy as np

from fastmetrics._inputs.arrays import (
    BOOL,
    CHUNK,
    FLOAT32,
    FLOAT64,
    INT8,
    INT64,
    UINT8,
    Column,
    derive,
    native,
)
from fastmetrics._inputs.dictionaries import Coded, read_keys
from fastmetrics._inputs.domains import LABEL, WEIGHT, Domain
from fastmetrics._inputs.errors import InputError, bad_value
from fastmetrics._inputs.factorize import INTEGERS, factorize, histogram, refuse_missing, span
from fastmetrics._inputs.values import (
    NUMBERS,
    decoded,
    dtype_family,
    family_of,
    holds_bytes,
    in_common_dtype,
    is_whole,
    refuse_other_family,
    sorted_distinct,
)
from fastmetrics._kernels import codes as loops
from fastmetrics._types import Array, ArrayLike, DType, Label

_SHOWN_LABELS = 8


class Labels:
    """A column of labels. ``codes`` index the sorted ``names``, or are the labels if there are no names."""

    __slots__ = ("argument", "codes", "dtype", "names")

    def __init__(self, argument: str, codes: Column, dtype: DType, names: Array | None = None) -> None:
        self.argument, self.codes, self.dtype, self.names = argument, codes, dtype, names

    def decode(self, codes: Array) -> Array:
        return codes.astype(self.dtype) if self.names is None else self.names[codes]

    def value(self, code: int) -> Label:
        """One code's label, as a Python object."""
        if self.names is not None:
            return self.names.item(code)
        return code if self.dtype.kind in "iu" else self.dtype.type(code).item()

    def named(self) -> Labels:
        """The same labels as codes into names."""
        if self.names is not None:
            return self
        codes, names = self._codes_and_names()
        return Labels(self.argument, codes, self.dtype, names)

    def _codes_and_names(self) -> tuple[Column, Array]:
        if self.names is not None:
            return self.codes, self.names
        low, high = span(self.codes)
        if high - low > 1024:
            ranks, names = factorize(self.codes[:], self.argument)
            return ranks, names.astype(self.dtype)
        # A short range is named whole, which spares a pass to find the labels that occur.
        codes = derive(lambda rows: np.subtract(rows, low, dtype=np.int64), self.codes) if low else self.codes
        return codes, (np.arange(high - low + 1, dtype=np.int64) + low).astype(self.dtype)

    def refuse_other_family(self, labels: Array, name: str) -> None:
        """Refuse labels from elsewhere that cannot be compared with these."""
        examples = np.zeros(1, self.dtype) if self.names is None else self.names
        refuse_other_family(labels, name, examples, self.argument)
        if labels.dtype.kind in "mM":  # Times may also lack a unit that holds them all.
            in_common_dtype([labels, examples], f"{name} with {self.argument}")

    def present(self) -> Array:
        """The sorted labels that occur."""
        codes, names = self._codes_and_names()
        return names[histogram(codes, 0, len(names)) > 0]

    def positions(self, classes: Array) -> Column:
        """Each row's place in the sorted ``classes``; -1 where its label is not one of them."""
        codes, names = self._codes_and_names()
        places = _recode(codes, locate(names, classes))
        if places.dtype == BOOL:  # Kernels cannot index with a boolean.
            return derive(lambda rows: rows.astype(np.int8), places)
        return places


def as_labels(value: ArrayLike, name: str) -> Labels:
    """The gate for a vector of class labels."""
    if type(value) is np.ndarray and value.dtype in INTEGERS and value.ndim == 1:
        return Labels(name, native(value, INTEGERS, INT64), value.dtype)
    column = read_keys(value, name)
    if isinstance(column, Coded):
        return _from_dictionary(column, name)
    dtype = column.dtype.newbyteorder("=")
    if dtype.kind == "f":
        return Labels(name, whole_numbers(column, name), dtype)
    if dtype.kind in "biu" and (np.can_cast(dtype, INT64) or not len(column) or column.max() < 2**63):
        return Labels(name, native(column, INTEGERS, INT64), dtype)
    codes, names = factorize(column, name)
    if len(names) and not holds_bytes(names):
        return _named(name, codes, names)
    return _from_dictionary(Coded(codes, names), name)


def _from_dictionary(column: Coded, argument: str) -> Labels:
    codes, values = column
    refuse_missing(codes, argument)
    if values.dtype.kind == "f":
        return as_labels(values[codes], argument)
    if values.dtype.kind in "mM" and np.isnat(values).any():
        refuse_missing(np.where(np.isnat(values), -1, 0)[codes], argument)
    if len(values) and holds_bytes(values):
        values = decoded(values)
    refuse_fractions(codes, values, argument, LABEL.rule)
    names, ranks = sorted_distinct(values)
    return _named(argument, _recode(native(codes, INTEGERS, INT64), ranks), names)


def _named(argument: str, codes: Column, names: Array) -> Labels:
    if names.dtype.kind in "mM" and np.datetime_data(names.dtype)[0] == "ns":
        # As Python objects, nanoseconds become integers, which equal no time in another unit.
        microseconds = names.astype(f"{names.dtype.kind}8[us]")
        names = microseconds if (microseconds == names).all() else names
    return Labels(argument, codes, names.dtype, names)


def refuse_fractions(codes: Array, values: Array, name: str, rule: str) -> None:
    """Raise for the first row whose value is a number, but not a whole one."""
    if values.dtype.kind == "f":
        whole = np.isfinite(values) & (values == np.floor(values))
    elif values.dtype.kind == "O" and len(values) and family_of(values) == NUMBERS:
        whole = np.array([is_whole(value) for value in values])
    else:
        return
    if not whole.all():
        for row in np.flatnonzero(~whole[codes])[:1].tolist():
            raise bad_value(name, f"the value {values[codes[row]]}", row, rule)


def whole_numbers(array: Array, name: str) -> Column:
    """Floats as int64. Reading a slice with a fraction in it raises the error."""

    def convert(rows: Array) -> Array:
        out = np.empty(rows.shape, np.int64)
        if not loops.whole(rows.reshape(-1), out.reshape(-1)):
            LABEL.check(array, name)
        return out

    return derive(convert, native(array, (FLOAT64, FLOAT32), FLOAT64))


def _recode(codes: Column, table: Array) -> Column:
    """``table[codes]``."""
    if (table == np.arange(len(table))).all():
        return codes
    narrow = table.astype(np.int32)

    def convert(rows: Array) -> Array:
        out = np.empty(len(rows), np.int32)
        loops.look_up(rows, 0, narrow, out)
        return out

    return derive(convert, codes)


def same_family(dtype: DType, name: str, other: DType, other_name: str) -> None:
    """Refuse two dtypes whose labels cannot be compared. Python objects are refused when they meet."""
    ours, theirs = dtype_family(dtype), dtype_family(other)
    if ours and theirs and ours != theirs:
        raise ValueError(f"{name} holds {ours} but {other_name} holds {theirs}, so no label could match.")


def common_dtype(a: DType, b: DType) -> DType:
    """A dtype for the labels of both. Floats are whole here, and would round large integers."""
    if a == b:
        return a
    common = np.result_type(a, b)
    return INT64 if common.kind == "f" and not a.kind == b.kind == "f" else common


def union(a: Array, b: Array) -> Array:
    """The sorted labels of both."""
    if len(a) == len(b) and a.dtype == b.dtype and (a == b).all():
        return a
    return np.unique(np.concatenate(in_common_dtype([a, b], "the labels")))


def locate(values: Array, classes: Array) -> Array:
    """The place of each value in the sorted ``classes``, or -1."""
    if not len(classes):
        return np.full(len(values), -1)
    short_text = values.dtype.kind == classes.dtype.kind == "U"  # NumPy compares any widths.
    if not short_text and (values.dtype != classes.dtype or values.dtype.kind == "O"):
        values, classes = in_common_dtype([values, classes], "the labels")
    at = np.minimum(classes.searchsorted(values), len(classes) - 1)
    return np.where(classes[at] == values, at, -1)


def share_names(a: Labels, b: Labels) -> tuple[Labels, Labels]:
    """Both columns as codes into the same names."""
    a, b = a.named(), b.named()
    assert a.names is not None and b.names is not None
    refuse_other_family(a.names, a.argument, b.names, b.argument)
    names = union(a.names, b.names)
    first = Labels(a.argument, a.positions(names), names.dtype, names)
    second = Labels(b.argument, b.positions(names), names.dtype, names)
    return first, second


def label_list(value: ArrayLike, dtype: DType | None = None) -> Array:
    """The ``labels`` argument, in the order given. ``dtype`` is that of the data."""
    given = as_labels(value, "labels")
    if not len(given.codes):
        raise ValueError("labels is empty: it needs at least one label.")
    if dtype is not None:
        same_family(given.dtype, "labels", dtype, "y_true")
    return given.decode(given.codes[:].astype(np.int64))


def show(labels: Collection[object]) -> str:
    """Some labels, for a message."""
    if isinstance(labels, np.ndarray):
        first = labels[:_SHOWN_LABELS].tolist()
    else:
        first = sorted(cast("Collection[str]", labels))[:_SHOWN_LABELS]
    shown = ", ".join(f"{label!r:.80}" for label in first)
    return shown if len(labels) == len(first) else f"{shown} and {len(labels) - len(first)} more"


def positive_label(classes: Collection[Label], pos_label: Label | None) -> Label:
    """The positive class, given the labels that occur: ``pos_label``, or 1 for 0/1, -1/1 and booleans."""
    if len(classes) > 2:
        raise too_many_classes(
            f"Two classes are needed for a binary metric, but the labels are {show(classes)}.", classes
        )
    if pos_label is None:
        if {0, 1}.issuperset(classes) or {-1, 1}.issuperset(classes):
            return 1
        message = f"The labels are {show(classes)}: name the positive one with pos_label."
        raise InputError(message, argument="pos_label", problem="needs_positive", found=_the_labels(classes))
    # With one class, pos_label may be the one that does not occur, if it is of the same sort.
    if pos_label not in classes and (
        len(classes) == 2 or any(isinstance(label, str) != isinstance(pos_label, str) for label in classes)
    ):
        raise _unknown_positive(pos_label, classes)
    return pos_label


def _the_labels(classes: Collection[Label]) -> str:
    return f"the labels {show(classes)}"


def too_many_classes(message: str, classes: Collection[Label]) -> InputError:
    """The error for more than two classes, where the row that brought the third is not known."""
    rule = "a binary metric takes two classes"
    return InputError(
        message, argument="y_true", problem="third_class", found=_the_labels(classes), rule=rule
    )


def _unknown_positive(pos_label: Label, classes: Collection[Label]) -> InputError:
    message = f"pos_label={pos_label!r} is not a valid label: the labels are {show(classes)}."
    return InputError(message, argument="pos_label", problem="unknown_positive", found=_the_labels(classes))


class Flags:
    """Two classes as a column with 1 for the positive one and 0 for the other.

    ``classes`` holds the first two labels that occur. A third gives some other flag, which kernels notice.
    """

    __slots__ = ("classes", "column", "labels")

    def __init__(self, labels: Labels, pos_label: Label | None = None, *, greater: bool = False) -> None:
        """With ``greater``, the greater label is the positive one if ``pos_label`` names none."""
        first, second = first_two(labels.codes)
        self.labels = labels
        self.classes: tuple[Label, ...]
        if first == second:
            self.classes = (labels.value(first),)
            second = first ^ 1  # Any other code will do. This one leaves a column of 0 or 1 as it is.
        else:
            self.classes = (labels.value(first), labels.value(second))
        if greater and pos_label is None:
            pos_label = self.classes[-1]
        try:
            positive = positive_label(self.classes, pos_label)
        except ValueError:
            positive_label(labels.present().tolist(), pos_label)  # A third class is the better explanation.
            raise
        one, zero = (first, second) if positive == self.classes[0] else (second, first)
        self.column = codes = labels.codes
        if one != 1 or zero != 0:
            self.column = derive(lambda rows: mark(rows, one, zero), codes)
        elif codes.dtype is INT8 and isinstance(codes, np.ndarray):
            self.column = codes.view(UINT8)  # The same bytes as `mark` gives, and so the same kernels.

    def check(self) -> None:
        """Raise for the first row that has a third label."""
        for start in range(0, len(self.column), CHUNK):
            flags = self.column[start : start + CHUNK]
            for row in (start + np.flatnonzero((flags != 0) & (flags != 1))[:1]).tolist():
                label = self.labels.value(int(self.labels.codes[row : row + 1][0]))
                rule = f"a binary metric takes two classes, and {show(self.classes)} came first"
                raise bad_value(
                    self.labels.argument, f"a third class, {label!r}", row, rule, problem="third_class"
                )

    def check_with(self, domain: Domain, scores: Column, name: str, weights: Column | None) -> None:
        """Raise for the first bad label, score or weight."""
        self.check()
        domain.check(scores, name)
        WEIGHT.check(weights, "sample_weight")


def mark(codes: Array, one: int, zero: int) -> Array:
    """A byte for each row: 1 and 0 for these two codes, and another number for any other."""
    out = np.empty(len(codes), np.uint8)
    loops.mark(codes, one, zero, out)
    return out


def first_two(codes: Column) -> tuple[int, int]:
    """The first two distinct codes, the lesser first; the same one twice if there is no other."""
    start, step, first = 0, 4096, None  # The first rows usually have both, and a lazy column is costly.
    while start < len(codes):
        a, b = loops.first_two(codes[start : start + step])
        first = a if first is None else first
        other = b if a == first else a
        if other != first:
            return (first, other) if first < other else (other, first)
        start, step = start + step, CHUNK
    assert first is not None
    return first, first


def one_against_rest(labels: Labels, pos_label: Label | None) -> Flags:
    """Flags for ``pos_label`` against any number of other classes."""
    first, second = first_two(labels.codes)
    if pos_label is None or first == second:
        return Flags(labels, pos_label)
    if pos_label == labels.value(first):
        code = first
    elif pos_label == labels.value(second):
        code = second
    else:
        labels, present = labels.named(), labels.present()
        if pos_label not in present.tolist():
            raise _unknown_positive(pos_label, present)
        assert labels.names is not None
        code = labels.names.tolist().index(pos_label)
    return Flags(Labels(labels.argument, derive(lambda rows: rows == code, labels.codes), BOOL))
