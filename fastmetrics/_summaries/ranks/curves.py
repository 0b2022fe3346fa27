"""Walk along the curve of some scored rows, and collect its points: all of them, or a bounded number."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from fastmetrics._kernels import curves as loops
from fastmetrics._kernels.pool import run
from fastmetrics._summaries.ranks.batching import DIRECT_ROWS
from fastmetrics._summaries.ranks.points import Points, points_of
from fastmetrics._summaries.ranks.ranges import Ranges
from fastmetrics._summaries.ranks.records import class_totals
from fastmetrics._summaries.ranks.scores import CODINGS, Coding, Scored
from fastmetrics._types import Array, DType

Visitor = TypeVar("Visitor", bound=Callable[[Points], object])


def walk(rows: Scored, visit: Visitor) -> Visitor:
    """Show ``visit`` the points of each score range in turn, from the highest scores down."""
    if len(rows.scores) <= DIRECT_ROWS:
        visit(points_of(rows.part(0, DIRECT_ROWS)))
    else:
        ranges = Ranges(rows)
        run(ranges.points, len(ranges), then=visit)
    return visit


class Walk(Protocol):
    def __call__(self, visit: Visitor, /) -> Visitor:
        """The visitor after it has seen all points. On a cluster it travels to them, and a copy comes back."""


class Ranking(NamedTuple):
    """One slot's scored rows, wherever they are kept: a way to ``walk`` them, and their class weights."""

    walk: Walk
    totals: tuple[float, float]
    coding: Coding
    weighted: bool
    score_dtype: DType
    """What the scores were before they got their coding."""


def ranking_of(rows: Scored) -> Ranking:
    totals = tuple(class_totals(rows)[0].tolist())
    return Ranking(
        partial(walk, rows), totals, CODINGS[rows.scores.dtype], rows.weights is not None, rows.scores.dtype
    )


def curve(rows: Scored, keep: int = loops.KEEP_ALL, fixed: int = 2) -> tuple[Array, Array, Array]:
    """Thresholds from the highest down, with TP and FP at each, after an origin whose threshold is unset.

    ``keep`` thins the points, except the first ``fixed`` and the last.
    """
    coding, room = CODINGS[rows.scores.dtype], len(rows.scores) + 1
    if len(rows.scores) <= DIRECT_ROWS:
        keys, tps, fps, bounds = points_of(rows.part(0, DIRECT_ROWS))
        keys[0], kept = 0, np.empty(room, bool)
        size = loops.choose(tps, fps, bounds.item(1), keep, fixed, 0.0, 0.0, kept)
        out = np.empty(size, coding.key_dtype), np.empty(size), np.empty(size)
        loops.copy_kept(keys, tps, fps, kept, 0.0, 0.0, coding.codes, 0, size, *out)
    else:
        out = _LongCurve(rows, keep, fixed).collect()
    bits, tps, fps = out
    return bits.view(coding.dtype), tps, fps


@dataclass
class _Piece:
    """One range's points on their way into a curve, where the kept ones take the places ``start:stop``."""

    points: Points
    kept: Array
    is_last: bool
    start: int = 0
    stop: int = 0
    tp_above: float = 0.0
    fp_above: float = 0.0


class _LongCurve:
    """Collects a curve from score ranges. Only finding each one's place is done in turn: threads do the rest.

    Whether a range's last point stays depends on the step after it. So the next range writes it, as its origin.
    """

    def __init__(self, rows: Scored, keep: int, fixed: int) -> None:
        self._ranges, self._coding = Ranges(rows), CODINGS[rows.scores.dtype]
        self._keep, self._fixed = keep, fixed
        room = len(rows.scores) + 1
        self._out = np.empty(room, self._coding.key_dtype), np.empty(room), np.empty(room)
        # The points placed so far, and the one that waits: its key, its TP and FP, and the step to it.
        self._size = self._key = 0
        self._tp = self._fp = self._rise = self._run = 0.0

    def collect(self) -> tuple[Array, Array, Array]:
        """The bits of the thresholds, TP and FP."""
        for array in self._out:
            array[0] = 0  # With no weight there is no range, and only the origin.
        run(self._piece, len(self._ranges), then=self._place, after=self._copy)
        for array in self._out:
            array.resize(max(self._size, 1), refcheck=False)
        return self._out

    def _piece(self, index: int) -> _Piece:
        points = self._ranges.points(index)
        return _Piece(points, np.empty(points.bounds.item(1), bool), index == len(self._ranges) - 1)

    def _place(self, piece: _Piece) -> None:
        keys, tps, fps, _ = piece.points
        last, fixed = len(piece.kept) - 1, self._fixed - self._size
        count = loops.choose(tps, fps, last + 1, self._keep, fixed, self._rise, self._run, piece.kept)
        piece.start, piece.tp_above, piece.fp_above = self._size, self._tp, self._fp
        self._size += count if piece.is_last else count - 1
        piece.stop = self._size
        keys[0] = self._key
        self._key = keys[last]
        self._tp, self._fp = self._tp + tps.item(last), self._fp + fps.item(last)
        self._rise, self._run = tps.item(last) - tps.item(last - 1), fps.item(last) - fps.item(last - 1)

    def _copy(self, piece: _Piece) -> None:
        keys, tps, fps, _ = piece.points
        source = keys, tps, fps, piece.kept, piece.tp_above, piece.fp_above, self._coding.codes
        loops.copy_kept(*source, piece.start, piece.stop, *self._out)


class _Stretch(NamedTuple):
    """Some points of a curve, counted from its origin."""

    keys: Array
    tps: Array
    fps: Array

    def at(self, places: slice | Array) -> _Stretch:
        return _Stretch(self.keys[places], self.tps[places], self.fps[places])


class _Sampler:
    """Visits a curve's ranges, and keeps the points that ``sampled_curve`` gives."""

    def __init__(self, ranking: Ranking, max_points: float) -> None:
        limit = int(min(max_points, 2**53))
        self._max_points, self._head = max_points, limit // 16
        self._per_tp, self._per_fp = (
            0.5 * (limit - self._head - 2) / total if total else 0.0 for total in ranking.totals
        )
        self._last = _Stretch(np.zeros(1, ranking.coding.key_dtype), np.zeros(1), np.zeros(1))
        self._whole, self._spread = [self._last], [self._last]
        self._count, self._last_kept = 1, True

    def __call__(self, points: Points) -> None:
        size, last = int(points.bounds[1]), self._last
        if size == 1:
            return
        # The range's origin is the last point so far.
        keys = np.concatenate([last.keys, points.keys[1:size]])
        stretch = _Stretch(keys, points.tps[:size] + last.tps, points.fps[:size] + last.fps)
        left_of_head = max(self._head + 1 - self._count, 0)
        self._count += size - 1
        if self._count <= self._max_points:
            self._whole.append(stretch.at(slice(1, None)))
        else:
            self._whole.clear()
        steps = np.diff((stretch.tps * self._per_tp + stretch.fps * self._per_fp).astype(np.int64))
        keep = np.append(False, steps > 0) | np.append(steps > 1, False)
        keep[1 : 1 + left_of_head] = True
        keep[0] &= not self._last_kept
        self._spread.append(stretch.at(keep))
        self._last, self._last_kept = stretch.at(slice(-1, None)), bool(keep[-1])

    def kept(self) -> list[_Stretch]:
        return self._whole or (self._spread if self._last_kept else [*self._spread, self._last])


def sampled_curve(ranking: Ranking, max_points: float) -> tuple[Array, Array, Array]:
    """Thresholds, TP and FP from the origin on: all the points if they fit, and otherwise a spread of them.

    The spread has the highest scores' points, where precision swings most. Then it has the first point
    past each of some equal steps in TPR + FPR, and the one before a leap.
    """
    keys, tps, fps = map(np.concatenate, zip(*ranking.walk(_Sampler(ranking, max_points)).kept()))
    return ranking.coding.into_scores(keys), tps, fps
