"""The distinct values of a column of keys or labels, in an array that neither rounds nor pads them much.

Numbers, short text and times have NumPy dtypes. All else stands in arrays of Python objects: long
text, numbers that no dtype holds exactly, UUIDs, times of day, and pandas' intervals and periods.
One array holds one *family*, whose values can be compared with each other.
"""

from __future__ import annotations

import datetime
import sys
from collections.abc import Sequence
from numbers import Integral, Number
from typing import TYPE_CHECKING, SupportsFloat, cast

import numpy as np

from fastmetrics._types import Array, DType

if TYPE_CHECKING:
    from decimal import Decimal

    import pandas

NUMBERS, TEXT, DATES, DURATIONS = "numbers", "text", "dates", "durations"
TIMES_OF_DAY, UUIDS, INTERVALS, PERIODS = "times of day", "UUIDs", "intervals", "periods"

WIDEST_TEXT = 64
"""NumPy pads all text to the longest. Past this many characters, Python's strings take its place."""

_FAMILY_BY_KIND = {
    **dict.fromkeys("biuf", NUMBERS),
    **dict.fromkeys("SUT", TEXT),
    "M": DATES,
    "m": DURATIONS,
}


def dtype_family(dtype: DType) -> str | None:
    """The family of a dtype's values; None if only the values can tell."""
    return _FAMILY_BY_KIND.get(dtype.kind)


def type_family(kind: type) -> str | None:
    """The family of a Python type; None if its objects cannot be keys."""
    if issubclass(kind, str | bytes):
        return TEXT
    if issubclass(kind, datetime.timedelta | np.timedelta64):  # NumPy's would pass as an integer.
        return DURATIONS
    if issubclass(kind, Number | np.bool_):
        return None if issubclass(kind, complex | np.complexfloating) else NUMBERS
    if issubclass(kind, datetime.date | np.datetime64):
        return DATES
    if issubclass(kind, datetime.time):
        return TIMES_OF_DAY
    for module, name, family in (
        ("uuid", "UUID", UUIDS),
        ("pandas", "Interval", INTERVALS),
        ("pandas", "Period", PERIODS),
    ):
        # No object has the type unless its module has been imported.
        if issubclass(kind, getattr(sys.modules.get(module), name, ())):
            return family
    return None


def describe(value: object) -> str | None:
    """A value's family in words. Two values can be compared if these are the same."""
    family = type_family(type(value))
    if family == INTERVALS:
        return f"intervals of {describe(cast('pandas.Interval', value).left)}"
    if family == PERIODS:
        return f"periods of frequency {cast('pandas.Period', value).freqstr}"
    if family == TIMES_OF_DAY and cast(datetime.time, value).tzinfo is not None:
        return None  # Without a date, a zone has no fixed offset.
    return family


def family_of(values: Array) -> str | None:
    """The family of an array that is not empty."""
    return dtype_family(values.dtype) or type_family(type(values[0]))


def is_missing(value: object) -> bool:
    """Whether one Python object is None, NaN, NaT or pandas' NA."""
    same = value == value
    return value is None or not (same is True or same is np.True_ or hasattr(value, "__dlpack__"))


def object_array(items: Sequence[object]) -> Array:
    return np.fromiter(items, object, len(items))


def uuid_array(packed: Sequence[bytes]) -> Array:
    """UUIDs from their 16 bytes."""
    from uuid import UUID

    return object_array([UUID(bytes=item) for item in packed])


def as_values(items: Sequence[object], name: str) -> Array:
    """Python objects of one family, none of them missing, as an array in the same order."""
    if not items:
        return np.empty(0, np.int64)
    family = type_family(type(items[0]))
    if family == TEXT:
        if isinstance(items[0], bytes):
            return text_array(cast("Sequence[bytes]", items))
        return text_array(list(map(str.__str__, cast("Sequence[str]", items))))  # An enum gives its value.
    if family == NUMBERS:
        return _number_array(items, name)
    if family in (DATES, DURATIONS):
        return _time_array(items, name)
    if family == INTERVALS:
        return object_array([_interval_in_utc(item) for item in items])
    return object_array(items)


def text_array(items: Sequence[str] | Sequence[bytes]) -> Array:
    """Strings or bytes, at a fixed width if they are short."""
    fits = max(map(len, items), default=0) <= WIDEST_TEXT
    # NumPy would drop null characters at the end.
    if fits and not any(item[-1] in ("\0", 0) for item in items if item):
        return np.array(items)
    return object_array(items)


def is_wide(dtype: DType) -> bool:
    """Whether a dtype pads text to more than ``WIDEST_TEXT`` characters."""
    return dtype.kind in "SU" and dtype.itemsize > WIDEST_TEXT * (4 if dtype.kind == "U" else 1)


def holds_bytes(values: Array) -> bool:
    return values.dtype.kind == "S" or (values.dtype.kind == "O" and isinstance(values[0], bytes))


def decoded(values: Array) -> Array:
    """Bytes as UTF-8 text. Distinct ones stay distinct, but their order may change."""
    return text_array([item.decode("utf-8", "surrogateescape") for item in values.tolist()])


def _number_array(items: Sequence[object], name: str) -> Array:
    """Numbers in a dtype that holds them exactly, or else as integers, floats or decimals."""
    types = set(map(type, items))
    if all(issubclass(kind, bool | np.bool_) for kind in types):
        return np.array(items, bool)
    if types == {int}:
        return _integer_array(cast("Sequence[int]", items))
    # Python compares its numbers exactly, where NumPy's scalars would round each other.
    numbers = [item.item() if isinstance(item, np.generic) else item for item in items]
    if not all(issubclass(kind, Integral) for kind in types):
        floats = [_as_float(number) for number in numbers]
        if floats == numbers:
            return np.array(floats)
    if not all(map(is_whole, numbers)):
        return object_array(_floats_or_decimals(numbers, name))
    return _integer_array([int(cast(int, number)) for number in numbers])


def _integer_array(integers: Sequence[int]) -> Array:
    low, high = min(integers), max(integers)
    for dtype in (np.int64, np.uint64):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return np.array(integers, dtype)
    return object_array(integers)


def _as_float(number: object) -> float | None:
    try:
        return float(cast(SupportsFloat, number))
    except OverflowError:
        return None


def is_whole(number: object) -> bool:
    try:
        return number == int(cast(int, number))
    except OverflowError:  # It is infinite.
        return False


def _floats_or_decimals(numbers: list[object], name: str) -> list[object]:
    """Numbers in one spelling each, whatever type or scale they came in."""
    import decimal

    any_decimal = any(isinstance(number, decimal.Decimal) for number in numbers)
    exact = decimal.Context(prec=decimal.MAX_PREC)
    spelt: list[object] = []
    for number in numbers:
        if is_whole(number):
            number = int(cast(int, number))
        elif isinstance(number, decimal.Decimal):
            number = number.normalize(exact)
        elif _as_float(number) == number:
            number = _as_float(number)
        else:
            raise ValueError(f"{name} has the value {number!r:.60}, which no float or decimal holds exactly.")
        spelt.append(decimal.Decimal(cast("int | float | Decimal", number)) if any_decimal else number)
    return spelt


def as_numpy_time(item: object) -> np.datetime64 | np.timedelta64:
    """A date, a time or a duration with all its digits. A time with a zone is given in UTC."""
    if isinstance(item, np.datetime64 | np.timedelta64):
        return item
    if hasattr(item, "to_numpy"):  # pandas has nanoseconds, which NumPy would not look for.
        return item.to_numpy()
    if isinstance(item, datetime.timedelta):
        return np.timedelta64(item)
    if isinstance(item, datetime.datetime) and (offset := item.utcoffset()) is not None:
        return np.datetime64(item.replace(tzinfo=None)) - np.timedelta64(offset)
    return np.datetime64(cast(datetime.date, item))


def _time_array(items: Sequence[object], name: str) -> Array:
    times = [as_numpy_time(item) for item in items]
    units = {time.dtype for time in times}
    if len(units) == 1:
        return np.array(times)
    by_unit = [np.array([time for time in times if time.dtype == unit]) for unit in units]
    return np.array(times, _common_time_dtype(by_unit, name))


def _interval_in_utc(interval: pandas.Interval) -> pandas.Interval:
    if getattr(interval.left, "tz", None) is None:
        return interval
    return type(interval)(interval.left.tz_convert(None), interval.right.tz_convert(None), interval.closed)


def sorted_distinct(values: Array) -> tuple[Array, Array]:
    """``np.unique(values, return_inverse=True)``, without the overhead that it has for a few classes."""
    comparable = values
    if values.dtype.kind == "O" and len(values) and family_of(values) == UUIDS:
        # Their bytes have the same order, and are compared without a call to Python.
        comparable = np.array([value.bytes for value in values])
    order = comparable.argsort()
    ordered = comparable[order]
    is_first = np.empty(len(values), bool)
    is_first[:1] = True
    is_first[1:] = ordered[1:] != ordered[:-1]
    ranks = np.empty(len(values), np.intp)
    ranks[order] = is_first.cumsum() - 1
    return values[order[is_first]], ranks


def refuse_other_family(values: Array, name: str, other: Array, other_name: str) -> None:
    """Refuse two arrays whose values cannot be compared."""
    if len(values) and len(other):
        ours = dtype_family(values.dtype) or describe(values[0])
        theirs = dtype_family(other.dtype) or describe(other[0])
        if ours != theirs:
            raise ValueError(f"{name} holds {ours} but {other_name} holds {theirs}, so no label could match.")


def in_common_dtype(arrays: Sequence[Array], name: str) -> list[Array]:
    """Arrays of one family in one dtype, in which equal values are equal and distinct ones stay so.

    Where bytes meet strings they are decoded, which may change their order. Nothing else does.
    """
    filled = [array for array in arrays if len(array)] or list(arrays[:1])
    for array in filled[1:]:
        refuse_other_family(filled[0], f"One part of {name}", array, "another")
    family = family_of(filled[0]) if len(filled[0]) else None
    if family == TEXT and len(set(map(holds_bytes, filled))) > 1:
        texts = [decoded(array) if len(array) and holds_bytes(array) else array for array in arrays]
        return in_common_dtype(texts, name)
    dtypes = {array.dtype for array in filled}
    if len(dtypes) == 1:
        dtype = filled[0].dtype
    elif family == NUMBERS:
        dtype = _common_number_dtype(filled, name)
    elif family in (DATES, DURATIONS):
        dtype = _common_time_dtype(filled, name)
    else:
        dtype = np.dtype(object) if any(map(is_wide, dtypes)) else np.result_type(*dtypes)
    return [array.astype(dtype, copy=False) if len(array) else np.empty(0, dtype) for array in arrays]


def _common_number_dtype(arrays: list[Array], name: str) -> DType:
    dtype = np.result_type(*(array.dtype for array in arrays))
    if dtype.kind in "iu" or all(array.dtype.kind == "f" for array in arrays):
        return dtype
    if dtype.kind == "f":  # NumPy's choice, which would round large integers.
        for candidate in map(np.dtype, (np.int64, np.uint64, np.float64)):
            if all(_holds_numbers(candidate, array) for array in arrays):
                return candidate
    if any(array.itemsize > 8 for array in arrays):
        raise ValueError(f"{name} mixes extended-precision floats with numbers of another kind.")
    return np.dtype(object)


def _holds_numbers(dtype: DType, values: Array) -> bool:
    if values.dtype == dtype:
        return True
    low, high = values.min().item(), values.max().item()
    if dtype.kind == "f" and values.dtype.kind != "f":
        return low >= -(2**53) and high <= 2**53
    if dtype.kind != "f" and not np.iinfo(dtype).min <= low <= high <= np.iinfo(dtype).max:
        return False
    return bool((values.astype(dtype).astype(values.dtype) == values).all())


def _common_time_dtype(arrays: list[Array], name: str) -> DType:
    """The finest of the units, or a coarser one if that cannot reach all the dates (as of the year 9999)."""
    kind = arrays[0].dtype.kind
    coarser = [np.dtype(f"{kind}8[{unit}]") for unit in ("us", "ms", "s", "D")]
    try:
        candidates = [np.result_type(*(array.dtype for array in arrays)), *coarser]
    except (TypeError, OverflowError):  # A duration in months is no number of days.
        candidates = []
    for dtype in candidates:
        if all(_holds_times(dtype, array) for array in arrays):
            return dtype
    raise ValueError(f"{name} mixes units of time, and no unit holds all of its values exactly.")


def _holds_times(dtype: DType, values: Array) -> bool:
    if values.dtype == dtype:
        return True
    try:
        return bool((values.astype(dtype).astype(values.dtype) == values).all())
    except OverflowError:  # Older versions of NumPy wrap around instead.
        return False
