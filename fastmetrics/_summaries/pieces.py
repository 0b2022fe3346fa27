"""Passes over more rows than are worth reading at once, a piece at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol, Self, TypeVar

import numpy as np

from fastmetrics._kernels.pool import run

PIECE_CELLS = 1 << 17


class _Adds(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


Addable = TypeVar("Addable", bound=_Adds)
"""Such as an array, or a list of one result, which adding turns into the list of all."""


def piece_rows(columns: int) -> int:
    """The rows in a piece. The more columns, the larger a piece's result, so that their number has a floor."""
    return max(PIECE_CELLS // columns, 1 << 11)


def added_up(task: Callable[[int], Addable], count: int) -> Addable:
    """``task(0) + task(1) + ...`` on threads, in that order, with few results alive at once."""
    sums: list[Addable] = []

    def quietly(index: int) -> Addable:
        with np.errstate(all="ignore"):
            return task(index)

    def add(result: Addable) -> None:
        sums[:] = [sums[0] + result] if sums else [result]

    run(quietly, count, then=add)
    return sums[0]
