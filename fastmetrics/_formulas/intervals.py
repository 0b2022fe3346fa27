"""Confidence intervals as formulas, for all slots at once."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fastmetrics._kernels.compile import Array

_Z = np.linspace(0, 9, 1801)
"""Normal scores at which the tail is tabulated, so that arrays need no Python loop."""


def normal_quantile(level: float) -> float:
    """The z for which ``level`` of a standard normal lies within ±z."""
    from statistics import NormalDist

    return -NormalDist().inv_cdf((1 - level) / 2)


def two_sided_p(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


def widened(z: Any, units: Any) -> Any:
    """The normal score at which to read a bootstrap of few units so that it covers as ``z`` should.

    It is Student's t (by Fisher's expansion) times sqrt(n / (n - 1)), for the bootstrap's small variance.
    """
    df = units - 1
    t = z + (z**3 + z) / (4 * df) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * df**2)
    return (t + (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / (384 * df**3)) * np.sqrt(units / df)


def narrowed_p(p: float, units: float) -> float:
    """A bootstrap p-value with the same correction as ``widened``."""
    z = np.interp(normal_quantile(1 - p), widened(_Z, units), _Z) if p < 1 else 0.0
    return two_sided_p(float(z))


def percentiles(replicates: Array, z: Array) -> list[Array]:
    """For each row of replicates, the quantiles at the normal scores -z, 0 and z. NaN replicates are left out."""
    scores, which = np.unique(z.round(3), return_inverse=True)
    tail = np.array([two_sided_p(score) / 2 for score in scores.tolist()])[which]
    ordered, last = np.sort(replicates), np.maximum((replicates == replicates).sum(axis=1) - 1, 0)
    slots, ends = np.arange(len(ordered)), []
    for share in (tail, 0.5, 1 - tail):
        place = np.clip(share * (last + 2) - 1, 0, last)
        below = place.astype(np.int64)
        low, high = ordered[slots, below], ordered[slots, np.minimum(below + 1, last)]
        ends.append(np.where(low == high, low, low + (high - low) * (place - below)))
    return ends


def wilson(share: Array, trials: Array, z: float) -> tuple[Array, Array]:
    """The score interval of a proportion."""
    centre = (share * trials + z * z / 2) / (trials + z * z)
    half = z * np.sqrt(share * (1 - share) * trials + z * z / 4) / (trials + z * z)
    return centre - half, centre + half


def newcombe(area: Array, positives: Array, negatives: Array, z: float) -> tuple[Array, Array]:
    """The score interval of an AUC, with Hanley and McNeil's variance as Newcombe modified it."""
    spare, ends = (positives + negatives) / 2 - 1, []
    for bound in (0.0, 1.0):
        inside, outside = area, np.full_like(area, bound)
        for _ in range(50):
            t = (inside + outside) / 2
            variance = t * (1 - t) * (1 + spare * ((1 - t) / (2 - t) + t / (1 + t))) / (positives * negatives)
            plausible = (t - area) ** 2 <= z * z * variance
            inside, outside = np.where(plausible, t, inside), np.where(plausible, outside, t)
        ends.append(inside)
    return ends[0], ends[1]
