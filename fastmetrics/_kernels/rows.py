"""What most loops share: optional weights and optional slots.

``bounds`` cuts the rows into slots: slot s is ``bounds[s]:bounds[s + 1]``. None means one slot.
Row numbers are unsigned, since a check for negative indices would stop a loop from vectorising.
"""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from fastmetrics._kernels.compile import Bounds, In, prefetch

BLOCK = 1024
"""Floats are summed this many rows at a time (or a small multiple), so that rounding errors stay small."""
ONE = np.uint64(1)
"""For arithmetic on unsigned numbers, which a plain 1 would turn into signed ones."""
AHEAD = 384
"""How many rows ahead to prefetch. Random accesses to a table keep the processor from doing that well."""

Index: TypeAlias = int | np.uint64


def rows(start: Index, stop: Index) -> range:
    """A ``range`` of unsigned row numbers."""
    return range(np.uint64(start), np.uint64(stop))


def fetch_ahead(column: In, other: In | None, i: Index) -> None:
    """Prefetch two columns for a loop that is at row i, about once for each cache line."""
    if i % np.uint64(8) == 0:
        prefetch(column, i + np.uint64(AHEAD))
        if other is not None:
            prefetch(other, i + np.uint64(AHEAD))


def slot_rows(bounds: Bounds, slot: int, size: int) -> tuple[int, int]:
    """Where a slot starts and stops, among ``size`` rows."""
    if bounds is None:
        return 0, size
    return bounds[slot], bounds[slot + 1]


def weight(weights: In | None, i: Index) -> float:
    """The row's weight; NaN if it is negative, which spoils every sum that it enters."""
    if weights is None:
        return 1.0
    return weights[i] if weights[i] >= 0 else np.nan


def bad_weight(weights: In | None, i: Index) -> bool:
    if weights is None:
        return False
    return not ((weights[i] >= 0) & (weights[i] < np.inf))  # Unlike `and`, & makes no branch.
