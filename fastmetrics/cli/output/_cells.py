"""Numbers, intervals and keys as the text of a table's cells."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from fastmetrics.cli.output._schema import DifferenceResult, MetricValues, Number, Result
from fastmetrics.cli.reading._keys import Key

LEAST_P_VALUE = 1e-300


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


def p_cell(result: Result, found: DifferenceResult, adjusted: bool = False) -> str:
    """Below the share of one resample in each tail, a bootstrap's p-value is only an extrapolation."""
    p_value, shown = found["p_value"], found["p_adjusted" if adjusted else "p_value"]
    if p_value is None or shown is None:
        return "undefined"
    floor = 2 / (result["resamples"] + 1) if found["method"] == "bootstrap" else LEAST_P_VALUE
    if p_value > floor:
        return f"{shown:.2g}"
    return f"≤{min(floor * (len(result['models']) - 1 if adjusted else 1), 1):.2g}"


def key_cells(key: Mapping[str, Key]) -> list[str]:
    return ["(missing)" if value is None else str(value) for value in key.values()]


def group_name(key: Mapping[str, Key]) -> str:
    return " / ".join(key_cells(key))
