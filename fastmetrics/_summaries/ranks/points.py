"""Order a cache-sized set of scored rows into the points of their curve."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastmetrics._kernels import curves, keys, sort
from fastmetrics._summaries.ranks.scores import CODINGS, Scored
from fastmetrics._summaries.slots import slot_count, unexplained
from fastmetrics._types import Array, DType

NUMPY_ROWS = 1 << 14
"""Up to this many keys, NumPy's vector sort is about as fast as ours, and it needs no compiling."""


class Points(NamedTuple):
    """The output of ``curves.tally``. It lives in a workspace, until that is used again.

    Slot s has the points ``bounds[s]:bounds[s + 1]``, of which the first is the origin and has no key.
    """

    keys: Array
    tps: Array
    fps: Array
    bounds: Array


class Workspace:
    """Room to order up to ``rows`` packed keys, which belong to up to ``slots`` slots."""

    __slots__ = ("fps", "keys", "spare", "tps", "weights")

    def __init__(self, rows: int, slots: int, dtype: DType, weighted: bool) -> None:
        size = rows + slots  # Each slot's points start with the origin.
        self.weights: Array | None
        if size <= NUMPY_ROWS:
            self.keys, self.spare = np.empty(size, dtype), np.empty(size, dtype)
            self.tps, self.fps = np.empty(size), np.empty(size)
            self.weights = np.empty(rows) if weighted else None
            return
        # glibc keeps freed memory up to twice its largest block. So the next call gets one block back as it
        # is, where several smaller ones would each be mapped anew, which takes longer than the ranking.
        block = np.empty((4 + weighted, size))
        self.keys, self.spare = block[0].view(dtype)[:size], block[1].view(dtype)[:size]
        self.tps, self.fps = block[2], block[3]
        self.weights = block[4, :rows] if weighted else None

    def for_sorting(self) -> tuple[Array, Array]:
        """The counts and the stack that ``sort.sort`` needs."""
        return np.empty(sort.COUNTS, np.uint32), np.empty(2 * (len(self.keys) // sort.FEW + 1), np.int64)

    def tally(self, cells: Array, with_keys: bool = True) -> Points:
        bounds = np.empty(len(cells) // 2 + 1, np.int64)
        curves.tally(self.keys, self.weights, cells, with_keys, self.spare, self.tps, self.fps, bounds)
        return Points(self.spare, self.tps, self.fps, bounds)


def ordered_cells(rows: Scored, bounds: Array | None) -> tuple[Workspace, Array]:
    """The packed keys of some rows in order within each slot, and their cells. The columns are plain arrays."""
    flags, scores, weights, check, _ = rows
    coding, size, slots = CODINGS[scores.dtype], len(scores), slot_count(bounds)
    room = Workspace(size, slots, coding.key_dtype, weights is not None)
    cells, bits = np.empty(2 * slots + 1, np.int64), scores[:].view(coding.key_dtype)
    if not keys.pack(bits, flags, weights, bounds, coding.codes, room.keys, room.weights, cells):  # type: ignore[arg-type]
        raise unexplained(check)
    if bounds is None and weights is None and size <= NUMPY_ROWS:
        split = cells.item(1)
        room.keys[:split].sort()
        if split < size:
            room.keys[split:size].sort()
    else:
        sort.sort(room.keys, room.weights, cells, room.spare, room.tps, *room.for_sorting())
    return room, cells


def points_of(rows: Scored, bounds: Array | None = None, with_keys: bool = True) -> Points:
    room, cells = ordered_cells(rows, bounds)
    return room.tally(cells, with_keys)
