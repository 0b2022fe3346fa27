"""Weighted quantiles of checked values. As the scores of positive rows, their curve is their distribution."""

from __future__ import annotations

import math

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, FLOAT64, Column, cut
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._summaries.ranks.batching import over_slots
from fastmetrics._summaries.ranks.curves import curve
from fastmetrics._summaries.ranks.points import points_of
from fastmetrics._summaries.ranks.ranges import sample_rows
from fastmetrics._summaries.ranks.scores import CODINGS, Scored
from fastmetrics._summaries.slots import Check
from fastmetrics._types import Array

_SAMPLE_ROWS = 1 << 13


def weighted_quantiles(y: Array, w: Column | None, alpha: float, bounds: Array | None, check: Check) -> Array:
    """Each slot's quantile; 0 where it has no weight."""

    def of_one(start: int, stop: int) -> Array:
        rows = _scored(y[start:stop], cut(w, start, stop), check)
        found = _near_sample(rows, alpha) if stop - start > 4 * _SAMPLE_ROWS else None
        return np.array([_from_top(rows, [1 - alpha])[0] if found is None else found])

    def of_several(start: int, stop: int, bounds: Array) -> Array:
        keys, above, _, points = points_of(_scored(y[start:stop], cut(w, start, stop), check), bounds)
        sizes, above = np.diff(points), above[: points[-1]]
        too_high = above < ((1 - alpha) * above[points[1:] - 1]).repeat(sizes)
        # A slot's first point is the origin, which has no value. Without weight, it is the only one.
        places = np.maximum(np.add.reduceat(too_high, points[:-1], dtype=np.int64), 1)
        values = CODINGS[FLOAT64].into_scores(keys[points[:-1] + np.minimum(places, sizes - 1)])
        return np.where(sizes > 1, values, 0.0)

    return of_one(0, len(y)) if bounds is None else np.concatenate(over_slots(bounds, of_several, of_one))


def _scored(values: Array, w: Array | None, check: Check) -> Scored:
    return Scored(np.ones(len(values), bool), np.ascontiguousarray(values, np.float64), w, check)


def _from_top(rows: Scored, shares: list[float]) -> Array:
    """The values at which these shares of the weight are reached, going down."""
    values, above, _ = curve(rows)
    if len(values) == 1:
        return np.zeros(len(shares))
    return values[np.maximum(above.searchsorted(np.minimum(shares, 1) * above[-1]), 1)]


def _near_sample(rows: Scored, alpha: float) -> float | None:
    """The quantile, by ordering only the rows near that of a sample. None if it is not among them."""
    values, w = rows.scores[:], np.ones(len(rows.scores)) if rows.weights is None else rows.weights[:]
    at, margin = sample_rows(len(values), _SAMPLE_ROWS), 2 / math.sqrt(_SAMPLE_ROWS)
    high, low = _from_top(_scored(values[at], w[at], rows.check), [1 - alpha - margin, 1 - alpha + margin])

    def sift(start: int, stop: int) -> tuple[Array, float, float]:
        some, weights = values[start:stop], w[start:stop]
        is_above = some > high
        return start + np.flatnonzero((some >= low) ^ is_above), (weights * is_above).sum(), weights.sum()

    places, above, totals = zip(*run_chunks(sift, len(values), CHUNK // 4))
    inside = np.concatenate(places)
    wanted, available = (1 - alpha) * sum(totals) - sum(above), w[inside].sum()
    if not 0 < wanted <= available:
        return None
    return float(_from_top(_scored(values[inside], w[inside], rows.check), [wanted / available])[0])
