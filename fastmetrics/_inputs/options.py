"""Checks of scalar options."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any


def real(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number in ``low..high``."""
    if not (isinstance(value, float | int | Real) and math.isfinite(value) and low <= float(value) <= high):
        raise ValueError(f"{name} must be a finite number{_between(low, high)}, got {value!r}.")
    return float(value)


def integer(value: Any, name: str, low: int, high: float = math.inf) -> int:
    if not (isinstance(value, int | Integral) and low <= int(value) <= high):
        raise ValueError(f"{name} must be an integer{_between(low, high)}, got {value!r}.")
    return int(value)


def _between(low: float, high: float) -> str:
    if high < math.inf:
        return f" from {low:,} to {high:,}"
    return f" of at least {low:,}" if low > -math.inf else ""


def one_of(value: Any, name: str, choices: Collection[Any]) -> None:
    if not (value is None or isinstance(value, str | int)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}.")


def nearest(word: object, known: Iterable[str]) -> str:
    """The known name that is most like a mistyped one."""
    from difflib import get_close_matches

    return get_close_matches(str(word).lower(), list(known), n=1, cutoff=0)[0]
