"""The rows themselves in order of score, for the methods that must know which row is which."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.arrays import Column
from fastmetrics._kernels import curves as loops
from fastmetrics._kernels.pool import run
from fastmetrics._summaries.ranks.batching import over_slots
from fastmetrics._summaries.ranks.points import Workspace, ordered_cells
from fastmetrics._summaries.ranks.ranges import Ranges
from fastmetrics._summaries.ranks.scores import Scored
from fastmetrics._types import Array


class Order(NamedTuple):
    """Row numbers from the highest score down within each slot, their flags, and where ties end."""

    rows: Array
    flags: Array
    ends: Array


def order_of(flags: Column, scores: Column, bounds: Array | None) -> Order:
    """Order rows whose values have been checked. Their numbers travel as the sort's weights."""
    size = len(scores)
    order = Order(np.empty(size, np.int64), np.empty(size, np.uint8), np.empty(size, bool))

    def rows(start: int, stop: int) -> Scored:
        # The numbers start at 1, since a range with no weight would be left out.
        return Scored(flags[start:stop], scores[start:stop], np.arange(start + 1.0, stop + 1), lambda: None)

    def write(start: int, room: Workspace, cells: Array) -> None:
        assert room.weights is not None
        loops.unpack(room.keys, room.weights, cells, *(column[start:] for column in order))

    def large(start: int, stop: int) -> None:
        ranges = Ranges(rows(start, stop))
        starts = (start + ranges.sizes.cumsum() - ranges.sizes).tolist()
        run(lambda r: write(starts[r], *ranges.ordered(r)), len(ranges))

    bounds = np.array([0, size]) if bounds is None else bounds
    over_slots(
        bounds, lambda start, stop, local: write(start, *ordered_cells(rows(start, stop), local)), large
    )
    return order
