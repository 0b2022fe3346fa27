"""Numbers that are to be ranked. Floats would tie integers beyond 2**53, such as times in nanoseconds."""

from __future__ import annotations

from decimal import Decimal
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa

from fastmetrics._types import Array
from fastmetrics.cli._errors import BadCell
from fastmetrics.cli.reading._arrow import as_text, compute, is_numeric, refuse_first

IntegerType: TypeAlias = Literal["int64", "uint64"]

_HUGE = 2**53
_WHOLE = r"^[-+]?\d+(\.0*)?$"
_FIX = "Write the column as 64-bit integers throughout, or subtract a constant from it."


class HugeIntegers(Exception):
    """A column needs this type, so its earlier rows must be read again."""

    def __init__(self, integer_type: IntegerType, column: str = "") -> None:
        super().__init__(integer_type, column)  # With these it can come back from a worker.
        self.integer_type, self.column = integer_type, column


def to_rank(column: pa.Array, integer_type: IntegerType | None) -> pa.Array:
    """Numbers, or text with a decimal point, in ``integer_type``. Without that, text becomes floats."""
    if pa.types.is_floating(column.type) and integer_type is None:
        return column
    numbers = column if is_numeric(column.type) else column.cast(pa.float64())
    if integer_type is not None:
        return _as_integers(column, numbers, integer_type)
    if (is_huge := _is_huge(numbers)).any():
        if needed := _type_that_holds(_digits(column, numbers)):
            raise HugeIntegers(needed)
        _refuse_rounding(column, is_huge)
    return numbers


def _is_huge(numbers: pa.Array) -> Array:
    values = np.asarray(numbers)
    return (values >= _HUGE) | (values <= -_HUGE)


def _digits(column: pa.Array, numbers: pa.Array) -> pa.Array:
    """Integers, or text in which they are spelt as Arrow reads them. NaN is missing."""
    if pa.types.is_integer(column.type):
        return column
    pc = compute()
    text = pc.replace_substring_regex(as_text(column), r"^\+|\.0*$", "")
    return pc.if_else(numbers.is_null(nan_is_null=True), None, text)


def _cast(digits: pa.Array, integer_type: IntegerType) -> pa.Array | None:
    try:
        return digits.cast(integer_type)
    except pa.ArrowInvalid:
        return None


def _type_that_holds(digits: pa.Array) -> IntegerType | None:
    types: list[IntegerType] = ["int64", "uint64"]
    return next((each for each in types if _cast(digits, each) is not None), None)


def _as_integers(column: pa.Array, numbers: pa.Array, integer_type: IntegerType) -> pa.Array:
    digits = _digits(column, numbers)
    if (integers := _cast(digits, integer_type)) is not None:
        return integers
    if integer_type == "int64" and _type_that_holds(digits):
        raise HugeIntegers("uint64")
    problem = f"cannot be ranked exactly among integers beyond 2**53. {_FIX}"
    text = as_text(digits)
    refuse_first(compute().invert(compute().match_substring_regex(text, _WHOLE)), text, problem)
    limits = np.iinfo(integer_type)
    outside = [
        cell is not None and not limits.min <= Decimal(cell) <= limits.max for cell in text.to_pylist()
    ]
    refuse_first(pa.array(outside), text, problem)
    raise BadCell(None, f"it {problem}")


def _refuse_rounding(text: pa.Array, is_huge: Array) -> None:
    """Refuse an integer that no float has been written as, either in full or in its shortest digits."""
    is_whole = np.asarray(compute().match_substring_regex(text, _WHOLE).fill_null(False))
    for row in np.flatnonzero(is_huge & is_whole).tolist():
        cell = text[row].as_py()
        if Decimal(cell) not in (Decimal(float(cell)), Decimal(repr(float(cell)))):
            raise BadCell(row, f"{cell!r:.60} would be rounded, and might tie with other rows. {_FIX}")
