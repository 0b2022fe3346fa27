"""Numbers, intervals and keys as the text of a table's cells."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from fastmetrics.cli.output._schema import DifferenceResult, MetricValues, Number
from fastmetrics.cli.reading._keys import Key


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    name_columns: int = 1
    """How many of the first columns hold names. The others hold numbers."""
    of_groups: bool = False


def number(value: Number, sign: str = "") -> str:
    if value is None:
        return "undefined"
    if abs(value) >= 1e12 or 0 < abs(value) < 1e-3:
        return f"{value:{sign}.2e}"
    decimals = 4 if abs(value) < 1000 else 1
    return f"{value:{sign},.{decimals}f}"


def interval(low: Number, high: Number, sign: str = "") -> str:
    if low is None or high is None:
        return "[no interval]"
    return f"[{number(low, sign)}, {number(high, sign)}]"


def value_cell(values: MetricValues, metric: str) -> str:
    value = values["metrics"][metric]
    if value is None or metric not in values.get("intervals", {}):
        return number(value)
    low, high = values["intervals"][metric]
    return f"{number(value)} {interval(low, high)}"


def difference_cell(found: DifferenceResult) -> str:
    text = number(found["difference"], "+")
    if found["difference"] is None or "low" not in found:
        return text
    return f"{text} {interval(found['low'], found['high'], '+')}"


def p_cell(p_value: Number) -> str:
    return "undefined" if p_value is None else f"{p_value:.2g}"


def key_cells(key: Mapping[str, Key]) -> list[str]:
    return ["(missing)" if value is None else str(value) for value in key.values()]


def group_name(key: Mapping[str, Key]) -> str:
    return " / ".join(key_cells(key))
