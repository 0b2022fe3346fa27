"""Order a cache-sized set of scored rows into the points of their curve."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fastmetrics._kernels import curves, keys, sort
from fastmetrics._kernels.compile import Array
from fastmetrics._summaries.ranks.scores import CODINGS, Scored
from fastmetrics._summaries.slots import slot_count, unexplained


class Points(NamedTuple):
    """The output of ``curves.tally``. It lives in a workspace, until that is used again."""

    keys: Array
    tps: Array
    fps: Array
    bounds: Array


class Workspace:
    """Room to order up to ``rows`` packed keys, which belong to up to ``slots`` slots."""

    __slots__ = ("_sorting", "fps", "keys", "spare", "tps", "weights")

    def __init__(self, rows: int, slots: int, dtype: np.dtype[Any], weighted: bool) -> None:
        size = rows + slots
        self.keys, self.spare = np.empty(size, dtype), np.empty(size, dtype)
        self.tps, self.fps = np.empty(size), np.empty(size)
        self.weights = np.empty(rows) if weighted else None
        self._sorting: tuple[Array, Array] | None = None

    def for_sorting(self, largest: int) -> tuple[Array, Array, Array]:
        """The counts, words and stack to order cells of up to ``largest`` keys."""
        if self._sorting is None:
            size = len(self.keys)
            words = min(4 * size, 1 << sort.MAX_BUCKET_BITS) // 2 + 2
            self._sorting = np.empty(words, np.uint64), np.empty(2 * (size // sort.FEW + 1), np.int64)
        memory, stack = self._sorting
        return memory.view(np.uint16 if largest < 1 << 16 else np.uint32), memory, stack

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
        sort.sort(room.keys, room.weights, cells, room.spare, room.tps, *room.for_sorting(size))
    return room, cells


def points_of(rows: Scored, bounds: Array | None = None) -> Points:
    room, cells = ordered_cells(rows, bounds)
    return room.tally(cells)
