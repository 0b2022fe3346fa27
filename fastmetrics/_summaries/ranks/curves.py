"""Walk along the curve of some scored rows, and collect its points: all of them, or a bounded number."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics._kernels import curves as loops
from fastmetrics._kernels.pool import run
from fastmetrics._summaries.ranks.batching import DIRECT_ROWS
from fastmetrics._summaries.ranks.points import Points, points_of
from fastmetrics._summaries.ranks.ranges import Ranges
from fastmetrics._summaries.ranks.records import class_totals
from fastmetrics._summaries.ranks.scores import CODINGS, Coding, Scored
from fastmetrics._types import Array, DType


def walk(rows: Scored, visit: Callable[[Points], object]) -> None:
    """Show ``visit`` the points of each score range in turn, from the highest scores down."""
    if len(rows.scores) <= DIRECT_ROWS:
        visit(points_of(rows.part(0, DIRECT_ROWS)))
    else:
        ranges = Ranges(rows)
        run(ranges.points, len(ranges), then=visit)


class Ranking(NamedTuple):
    """One slot's scored rows, wherever they are kept: a way to ``walk`` them, and their class weights."""

    walk: Callable[[Callable[[Points], object]], None]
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


def curve(rows: Scored, keep: int = loops.KEEP_ALL, fixed: int = 2) -> Iterable[Array]:
    """Thresholds from the highest down, with TP and FP at each, after an origin whose threshold is unset.

    ``keep`` thins the points, except the first ``fixed`` and the last.
    """
    coding, room = CODINGS[rows.scores.dtype], len(rows.scores) + 1
    keys, tps, fps = arrays = np.empty(room, coding.key_dtype), np.empty(room), np.empty(room)
    keys[0] = tps[0] = fps[0] = 0
    size, tail = 1, np.array([0.0, 0.0, fixed])

    def append(points: Points) -> None:
        nonlocal size
        size = loops.extend(
            points.keys, points.tps[: points.bounds[1]], points.fps, keep, size, tail, *arrays
        )

    walk(rows, append)
    for array in arrays:
        array.resize(size, refcheck=False)
    return coding.into_scores(keys), tps, fps


def sampled_curve(ranking: Ranking, max_points: float) -> tuple[Array, Array, Array]:
    """Thresholds, TP and FP from the origin on: all the points if they fit, and otherwise a spread of them.

    The spread has the highest scores' points, where precision swings most. Then it has the first point
    past each of some equal steps in TPR + FPR, and the one before a leap.
    """
    limit = int(min(max_points, 2**53))
    head = limit // 16
    per_tp, per_fp = (0.5 * (limit - head - 2) / total if total else 0.0 for total in ranking.totals)
    last = (np.zeros(1, ranking.coding.key_dtype), np.zeros(1), np.zeros(1))
    whole, spread, count = [last], [last], 1
    last_kept = True

    def visit(points: Points) -> None:
        nonlocal last, last_kept, count
        size = int(points.bounds[1])
        keys, tps, fps = points.keys[:size].copy(), points.tps[:size] + last[1], points.fps[:size] + last[2]
        keys[0], count = last[0][0], count + size - 1
        if count <= max_points:
            whole.append((keys[1:], tps[1:], fps[1:]))
        steps = np.diff((tps * per_tp + fps * per_fp).astype(np.int64))
        keep = np.append(False, steps > 0) | np.append(steps > 1, False)
        keep[1 : max(1, head - (count - size) + 1)] = True
        keep[0], last_kept = keep[0] and not last_kept, bool(keep[-1]) if size > 1 else last_kept
        spread.append((keys[keep], tps[keep], fps[keep]))
        last = keys[-1:], tps[-1:], fps[-1:]

    ranking.walk(visit)
    parts = whole if count <= max_points else spread + [last] * (not last_kept)
    keys, tps, fps = map(np.concatenate, zip(*parts))
    return ranking.coding.into_scores(keys), tps, fps
