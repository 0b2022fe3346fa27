"""Order a cache-sized set of scored rows into the points of their curve."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fastmetrics._kernels import curves, keys, sort
from fastmetrics._kernels.compile import Array
from fastmetrics._summaries.scores import CODINGS, Scored
from fastmetrics._summaries.slots import slot_count, unexplained


class Points(NamedTuple):
    """The output of ``curves.tally``. It lives in a workspace, until that is used again."""

    keys: Array
    tps: Array
    fps: Array
    bounds: Array


class Workspace:
    """Room to order up to ``rows`` packed keys, which belong to up to ``slots`` slots."""

    __slots__ = ("fps", "keys", "sorting", "spare", "tps", "weights")

    def __init__(self, rows: int, slots: int, dtype: np.dtype[Any], weighted: bool) -> None:
        size = rows + slots
        self.keys, self.spare = np.empty(size, dtype), np.empty(size, dtype)
        self.tps, self.fps = np.empty(size), np.empty(size)
        self.weights = np.empty(rows) if weighted else None
        self.sorting: tuple[Array, Array] | None = None

    def sort(self, cells: Array, largest: int) -> None:
        """Order the cells, none of which has more than ``largest`` keys."""
        if self.sorting is None:
            size = len(self.keys)
            words = min(4 * size, 1 << sort.MAX_BUCKET_BITS) // 2 + 2
            self.sorting = np.empty(words, np.uint64), np.empty(2 * (size // sort.FEW + 1), np.int64)
        (memory, stack), spare_weights = self.sorting, None if self.weights is None else self.tps
        counts = memory.view(np.uint16 if largest < 1 << 16 else np.uint32)
        sort.sort(self.keys, self.weights, cells, self.spare, spare_weights, counts, memory, stack)

    def tally(self, cells: Array) -> Points:
        bounds = np.empty(len(cells) // 2 + 1, np.int64)
        curves.tally(self.keys, self.weights, cells, self.spare, self.tps, self.fps, bounds)
        return Points(self.spare, self.tps, self.fps, bounds)


def ordered_cells(rows: Scored, bounds: Array | None) -> tuple[Workspace, Array]:
    """The packed keys of some rows in order within each slot, and their cells. The columns are plain arrays."""
    flags, scores, weights, check, _ = rows
    coding, size, slots = CODINGS[scores.dtype], len(scores), slot_count(bounds)
    room = Workspace(size, slots, coding.key_dtype, weights is not None)
    cells, bits = np.empty(2 * slots + 1, np.int64), scores[:].view(coding.key_dtype)
    if not keys.pack(bits, flags, weights, bounds, coding.codes, room.keys, room.weights, cells):  # type: ignore[arg-type]
        raise unexplained(check)
    if bounds is None and weights is None:  # One call of NumPy's vector sort beats ours on a few rows.
        split = cells.item(1)
        room.keys[:split].sort()
        if split < size:
            room.keys[split:size].sort()
    else:
        room.sort(cells, size)
    return room, cells


def points_of(rows: Scored, bounds: Array | None = None) -> Points:
    room, cells = ordered_cells(rows, bounds)
    return room.tally(cells)
