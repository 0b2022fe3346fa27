"""A report's key columns in the forms that JSON, pandas, Polars and a printed table can hold."""

from __future__ import annotations

import datetime
import math
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics._inputs.values import INTERVALS, PERIODS, type_family
from fastmetrics._types import Array

if TYPE_CHECKING:
    import polars

SHOWN_CHARACTERS = 80
_POLARS_DIGITS = 38


def key_text(key: object) -> str:
    """One key as text. Bytes that are no UTF-8 get escapes."""
    return key.decode("utf-8", "backslashreplace") if isinstance(key, bytes) else str(key)


def printed_key(key: object) -> str:
    """One key for a printed table, which a long one must not stretch."""
    text = key_text(key)
    return text if len(text) <= SHOWN_CHARACTERS else f"{text[: SHOWN_CHARACTERS - 3]}..."


def json_keys(column: Array) -> list[object]:
    """Keys as JSON data: None for a missing one, and text for whatever JSON has no exact value for."""
    if column.dtype.kind in "mM":
        return [None if text == "NaT" else text for text in column.astype(str).tolist()]
    if column.dtype.kind in "biuU":
        return column.tolist()
    return [_json_key(key) for key in column.tolist()]


def _json_key(key: object) -> object:
    if key is None or isinstance(key, int | str):
        return key
    if isinstance(key, float | np.floating) and math.isnan(key):
        return None
    return key if isinstance(key, float) and math.isfinite(key) else key_text(key)


def for_pandas(column: Array) -> Array | list[object]:
    """A column from which pandas takes the right dtype."""
    if column.dtype.kind == "S":
        return column.astype(object)
    if column.dtype.kind == "O" and any(type_family(type(key)) in (INTERVALS, PERIODS) for key in column):
        return column.tolist()  # It infers these from a list only.
    return column


def for_polars(column: Array) -> polars.Series:
    """A column in Polars, as text if Polars has no dtype that holds it exactly."""
    import polars

    if column.dtype.kind in "mM":
        return polars.Series(_in_polars_unit(column))
    if column.dtype.kind not in "OS" and (column.dtype.kind != "f" or column.itemsize <= 8):
        return polars.Series(column)
    keys = column.tolist()
    dtype = _polars_dtype([key for key in keys if key is not None])
    if dtype is None:
        return polars.Series([None if key is None else key_text(key) for key in keys], dtype=polars.String)
    return polars.Series(keys, dtype=dtype)


def _in_polars_unit(times: Array) -> Array:
    """Polars has days for dates, and otherwise nothing coarser than milliseconds."""
    unit = np.datetime_data(times.dtype)[0]
    if times.dtype.kind == "M" and unit in ("Y", "M", "W", "D"):
        return times.astype("M8[D]")
    return times if unit in ("ms", "us", "ns") else times.astype(f"{times.dtype.kind}8[ms]")


def _polars_dtype(keys: list[object]) -> polars.DataType | None:
    from decimal import Decimal

    import polars

    types = set(map(type, keys))
    for kind, dtype in ((bool, polars.Boolean()), (bytes, polars.Binary()), (datetime.time, polars.Time())):
        if types == {kind}:
            return dtype
    if types == {int}:
        integers = [key for key in keys if isinstance(key, int)]
        if min(integers) >= -(2**63) and max(integers) < 2**63:
            return polars.Int64()
        if min(integers) >= 0 and max(integers) < 2**64:
            return polars.UInt64()
    decimals = [key for key in keys if isinstance(key, Decimal) and key.is_finite()]
    if decimals and len(decimals) == len(keys):
        scale = max(0, *(-int(key.as_tuple().exponent) for key in decimals))
        whole_digits = max(0, *(key.adjusted() + 1 for key in decimals))
        if whole_digits + scale <= _POLARS_DIGITS:
            return polars.Decimal(_POLARS_DIGITS, scale)
    return None
