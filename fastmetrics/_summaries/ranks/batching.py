"""Share out slots among threads: small ones in batches, and large ones each by itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np

from fastmetrics._kernels.pool import run
from fastmetrics._summaries.slots import cuts_around
from fastmetrics._types import Array

T = TypeVar("T")

DIRECT_ROWS = 1 << 17
"""Up to this many rows are ordered in one piece. More are first dealt into score ranges."""


def over_slots(
    bounds: Array, small: Callable[[int, int, Array], T], large: Callable[[int, int], T]
) -> list[T]:
    """``small(start, stop, bounds)`` for each batch of small slots, ``large(start, stop)`` for each other."""
    large_slots = np.flatnonzero(np.diff(bounds) > DIRECT_ROWS)
    # Larger batches hold the GIL less often, once there are enough of them for all threads.
    batch_rows = min(max(int(bounds[-1]) // 64, DIRECT_ROWS // 4), DIRECT_ROWS)
    evenly = bounds.searchsorted(np.arange(0, bounds[-1], batch_rows))
    cuts = cuts_around(large_slots, bounds, evenly)
    is_large = set(large_slots.tolist())

    def batch(index: int) -> T | None:
        if cuts[index] in is_large:  # It waits, as it can keep all threads busy by itself.
            return None
        local = bounds[cuts[index] : cuts[index + 1] + 1]
        return small(int(local[0]), int(local[-1]), local - local[0])

    results = run(batch, len(cuts) - 1)
    return [
        large(*bounds[slot : slot + 2].tolist()) if slot in is_large else cast(T, result)
        for slot, result in zip(cuts, results)
    ]
