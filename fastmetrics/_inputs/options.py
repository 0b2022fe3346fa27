"""Checks of scalar options."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real

import numpy as np

CLOSE_ENOUGH = 0.75
"""The share of letters that a suggestion has in common with the word. Two swapped letters of four give this."""


def real(value: object, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number in ``low..high``."""
    # The built-in types come first because the test for an abstract class is slow.
    if not (isinstance(value, float | int | Real) and math.isfinite(value) and low <= float(value) <= high):
        raise ValueError(f"{name} must be a finite number{_between(low, high)}, got {value!r}.")
    return float(value)


def integer(value: object, name: str, low: int, high: float = math.inf) -> int:
    """An integer in ``low..high``."""
    if not (isinstance(value, int | Integral) and low <= int(value) <= high):
        raise ValueError(f"{name} must be an integer{_between(low, high)}, got {value!r}.")
    return int(value)


def _between(low: float, high: float) -> str:
    if high < math.inf:
        return f" from {low:,} to {high:,}"
    return f" of at least {low:,}" if low > -math.inf else ""


def one_of(value: object, name: str, choices: Collection[object]) -> None:
    """Refuse a value that is not among the choices."""
    comparable = value is None or isinstance(value, str | int)  # An array would be compared by element.
    if not comparable or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}.")


def nearest(word: object, known: Iterable[str]) -> str | None:
    """The known name that ``word`` is probably a typo of; None if no name is close."""
    from difflib import get_close_matches

    matches = get_close_matches(str(word).lower(), list(known), n=1, cutoff=CLOSE_ENOUGH)
    return matches[0] if matches else None


def plain(value: object) -> object:
    """A NumPy scalar as a Python one. A float32 stands for the decimal that it prints as, such as 0.3."""
    if isinstance(value, np.floating):
        return float(str(value))
    return value.item() if isinstance(value, np.generic) else value
