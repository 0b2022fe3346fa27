"""A column as keys of groups or clusters, such that equal values are one key in all files."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple, TypeAlias

import pyarrow as pa

from fastmetrics.cli._errors import BadCell
from fastmetrics.cli.reading._arrow import as_dictionary, as_text, compute, is_numeric, with_values
from fastmetrics.cli.reading._names import as_seen

Key: TypeAlias = bool | int | float | str | None

_TIME_UNITS = ["s", "ms", "us", "ns"]
_MOST_DECIMAL_DIGITS = 76


class KeyParser(NamedTuple):
    """Reads one column. Numbers stay numbers; times, decimals and the rest become text.

    The text of a time or a decimal depends on its type, so each file's column is first cast to a type that
    holds the values of them all.
    """

    common_type: pa.DataType | None
    """None if no file stores numbers or times."""
    only_integers: bool

    def read(self, column: pa.Array, *, from_text_file: bool) -> pa.Array:
        """A column of numbers or booleans, or a dictionary of text, with its nulls."""
        column = self._in_common_type(column)
        if is_numeric(column.type) or pa.types.is_boolean(column.type):
            return column
        if getattr(column.type, "extension_name", None) == "arrow.uuid":
            coded = column.storage.dictionary_encode()
            uuids = coded.dictionary.cast(column.type).to_pylist()
            return with_values(coded, pa.array(map(str, uuids), pa.string()))
        coded = as_dictionary(column)
        values = as_text(coded.dictionary)
        if from_text_file:
            values = tidied(values)
        if _family(column.type) is None and self.holds_timestamps:
            values = pa.array([self._respelt_time(text) for text in values], pa.string())
        return with_values(coded, values)

    def restore(self, key: Key) -> Key:
        """A group's key for the output. Integers travel as text if no integer type holds them all."""
        if self.only_integers and isinstance(key, str) and self._is_decimal:
            with contextlib.suppress(ValueError):
                return int(key)
        return key

    def sort_value(self, key: Key) -> tuple[int, Decimal | float | str]:
        """What puts groups in order: numbers by value, then text, then the missing key."""
        if key is None:
            return 2, ""
        if not isinstance(key, str):
            return 0, key
        if self.spells_numbers:
            with contextlib.suppress(ArithmeticError):
                if (number := Decimal(key)).is_finite():
                    return 0, number
        return 1, key

    @property
    def spells_numbers(self) -> bool:
        """Whether the keys are numbers as text, which the library sorts as text."""
        return self._is_decimal or _family(self.common_type) == "duration"

    @property
    def holds_timestamps(self) -> bool:
        return self.common_type is not None and pa.types.is_timestamp(self.common_type)

    @property
    def _is_decimal(self) -> bool:
        return self.common_type is not None and pa.types.is_decimal(self.common_type)

    def _in_common_type(self, column: pa.Array) -> pa.Array:
        target = self.common_type
        if target is None or _family(column.type) != _family(target):
            return column
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if column.type == target:
            return column
        if pa.types.is_timestamp(target) and not getattr(column.type, "tz", None):
            target = pa.timestamp(target.unit)  # A time without a zone names no instant, so it equals none.
        if pa.types.is_boolean(column.type):
            column = column.cast(pa.int8())
        try:
            if pa.types.is_decimal(column.type) and pa.types.is_floating(target):
                return _decimals_as_floats(column)
            return column.cast(target)
        except pa.ArrowException:
            raise BadCell(
                None,
                f"it holds {column.type}, with values that the {target} of other files cannot hold exactly. "
                "Store it in one type.",
            ) from None

    def _respelt_time(self, text: pa.StringScalar) -> str | None:
        """A time that one file has as text, in the spelling of those that others store. Other text stays."""
        assert self.common_type is not None
        for kind in (self.common_type, pa.timestamp(self.common_type.unit)):
            with contextlib.suppress(pa.ArrowInvalid):
                return text.cast(kind).cast(pa.string()).as_py()
        return text.as_py()


def key_parser(stored_types: Sequence[pa.DataType]) -> KeyParser:
    """The parser of a column that has these types in its files."""
    types = [_value_type(kind) for kind in stored_types if _family(kind)]
    types = [kind for kind in types if _family(kind) == _family(types[0])]
    return KeyParser(_common_type(types), all(map(pa.types.is_integer, types)))


def _value_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _family(kind: pa.DataType | None) -> str | None:
    """Values of two types can be equal if the types are of one family. Text and the rest have none."""
    if kind is None:
        return None
    kind = _value_type(kind)
    if is_numeric(kind) or pa.types.is_decimal(kind) or pa.types.is_boolean(kind):
        return "number"
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "moment"
    if pa.types.is_time(kind):
        return "time of day"
    return "duration" if pa.types.is_duration(kind) else None


def _common_type(types: list[pa.DataType]) -> pa.DataType | None:
    """A type that holds the values of all these, which are of one family."""
    if len(set(types)) <= 1:
        return types[0] if types else None
    if _family(types[0]) == "number":
        if any(map(pa.types.is_floating, types)):
            return pa.float64()
        if not any(map(pa.types.is_decimal, types)) and pa.uint64() not in types:
            return pa.int64()
        return pa.decimal256(_MOST_DECIMAL_DIGITS, max(getattr(kind, "scale", 0) for kind in types))
    with_units = [kind for kind in types if not pa.types.is_date(kind)]
    if not with_units:
        return pa.date32()
    finest = max(with_units, key=lambda kind: _TIME_UNITS.index(kind.unit))
    if pa.types.is_timestamp(finest):
        zones = [kind.tz for kind in with_units if kind.tz]
        return pa.timestamp(finest.unit, zones[0] if zones else None)
    return finest


def _decimals_as_floats(column: pa.Array) -> pa.Array:
    """The floats that print as these decimals. A decimal that has none could merge with its neighbour."""
    text = as_text(column)
    for digits in text.unique().drop_null().to_pylist():
        if Decimal(repr(float(digits))) != Decimal(digits):
            raise pa.ArrowInvalid(digits)
    return text.cast(pa.float64())


def tidied(values: pa.Array) -> pa.Array:
    """Typed text as it looks, without spaces around it. An empty one is missing."""
    pc = compute()
    values = pc.utf8_trim_whitespace(values)
    if pc.string_is_ascii(values).false_count:
        values = pa.array([text and as_seen(text) for text in values.to_pylist()])
    return pc.if_else(pc.equal(values, ""), None, values)
