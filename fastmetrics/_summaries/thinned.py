"""A bounded number of a curve's exact points."""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import Array
from fastmetrics._summaries.points import Points
from fastmetrics._summaries.ranked import Ranking


def thinned_curve(ranking: Ranking, max_points: float) -> tuple[Array, Array, Array]:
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
