"""Quantiles of scores, found range by range."""

from __future__ import annotations

import math

import numpy as np

from fastmetrics._summaries.ranks.batching import DIRECT_ROWS
from fastmetrics._summaries.ranks.curves import walk
from fastmetrics._summaries.ranks.points import Points
from fastmetrics._summaries.ranks.scores import CODINGS, Scored, as_scores
from fastmetrics._summaries.slots import Check
from fastmetrics._types import Array


def quantiles(values: Array, shares: Array, check: Check) -> Array:
    """``np.quantile`` with linear interpolation, in float64."""
    places = shares * (len(values) - 1)
    below = places.astype(np.int64)
    low, high = _order_statistics(values, np.array([below, np.minimum(below + 1, len(values) - 1)]), check)
    share = places - below
    return np.where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))


def _order_statistics(values: Array, places: Array, check: Check) -> Array:
    """The values at these places in rising order."""
    if len(values) <= DIRECT_ROWS:
        ordered = np.sort(values)
        if not math.isfinite(float(ordered[0]) + float(ordered[-1])):
            check()
        return ordered[places].astype(float)
    ranks, above = len(values) - places, 0.0  # The highest has rank 1.
    scores = as_scores(values)
    keys = np.zeros(ranks.shape, CODINGS[scores.dtype].key_dtype)

    def find(points: Points) -> None:
        nonlocal above
        rows = points.tps[: points.bounds[1]]
        inside = (ranks > above) & (ranks <= above + rows[-1])
        keys[inside] = points.keys[rows.searchsorted(ranks[inside] - above)]
        above += rows[-1]

    walk(Scored(np.ones(len(values), bool), scores, None, check), find)
    return CODINGS[scores.dtype].into_scores(keys.reshape(-1)).reshape(keys.shape).astype(float)
