"""Confidence intervals as formulas, for all slots at once."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.counts import margins, with_errors
from fastmetrics._summaries.counts.counting import Counts
from fastmetrics._types import Array


class Margin(NamedTuple):
    """How far an interval reaches below and above its estimate."""

    below: Array
    above: Array

    def plus(self, other: Margin) -> Margin:
        return Margin(self.below + other.below, self.above + other.above)


def normal_quantile(level: float) -> float:
    """The z for which ``level`` of a standard normal lies within ±z."""
    return normal_score(1 - level)


def normal_score(p_value: float) -> float:
    """The inverse of ``two_sided_p``."""
    from statistics import NormalDist

    return -NormalDist().inv_cdf(max(p_value / 2, math.ulp(0)))


def two_sided_p(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


def student_quantile(z: float, df: Array) -> Array:
    """The quantile of Student's t at the normal score ``z``, by Wallace's approximation.

    At 95% it is within 1% from four degrees of freedom up, and too large below that.
    """
    return np.sqrt(df * np.expm1((z * (8 * df + 3) / (8 * df + 1)) ** 2 / df))


def student_p(t: float, df: float) -> float:
    """The two-sided p-value that goes with ``student_quantile``."""
    return two_sided_p((8 * df + 1) / (8 * df + 3) * math.sqrt(df * math.log1p(t * t / df)))


def score_reach(quantile: Array, growth: Array) -> Array:
    """How many standard errors a score interval reaches on a side where the variance grows.

    It grows by the share ``growth`` with each standard error, so this solves x² = quantile² (1 + growth x).
    """
    half = quantile * quantile * growth / 2
    return half + np.hypot(half, quantile)


def tail_growth(skewness: Array) -> Array:
    """The ``growth`` on the upper side, for a mean of unbounded values.

    The first term is what theory gives for a known skewness. The second, fitted by simulation, allows for
    the samples of a heavy tail that show too little of it.
    """
    skewness = np.maximum(skewness, 0)
    return skewness + 5 * skewness * skewness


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


def proportion_margin(share: Array, trials: Array, z: float) -> Margin:
    """Agresti and Coull's interval; for a share of 0 or 1, where that is needlessly wide, Wilson's."""
    padded = trials + z * z
    centre = (share * trials + z * z / 2) / padded
    half = np.where(
        (share > 0) & (share < 1), z * np.sqrt(centre * (1 - centre) / padded), z * z / 2 / padded
    )
    return Margin(share - centre + half, centre + half - share)


def pooled_trials(sizes: Array) -> Array:
    """The trials of one proportion that is as precise as a mean of proportions with these (slots, parts)."""
    inverses = np.where(sizes > 0, 1 / sizes, 0.0)
    return ratio((inverses > 0).sum(axis=1) ** 2, inverses.sum(axis=1), 0.0)


def degrees_of_freedom(sizes: Array, units: Array) -> Array:
    """Satterthwaite's, for a mean of parts with these numbers of units, out of ``units`` in all.

    A tiny part would take them to 1 even if it adds nothing to the variance, so they have a floor.
    """
    inverses = np.where(sizes > 0, 1 / sizes, 0.0)
    df = inverses.sum(axis=1) ** 2 / (inverses**2 / np.maximum(sizes - 1, 1)).sum(axis=1)
    floor = np.maximum((sizes > 0).sum(axis=1) - 1, 4)
    return np.minimum(np.fmax(df, floor), units - 1)


def supports(counts: Counts) -> Array:
    """The weight of each class in the truth."""
    m = margins(counts)
    return m.tp + m.fn


OfCounts: TypeAlias = Callable[[Counts], Array]
UnseenErrors: TypeAlias = Callable[[Counts, OfCounts, Callable[[OfCounts], Array], float], "Margin | None"]


def unseen_errors(
    counts: Counts, formula: OfCounts, effective_rows: Callable[[OfCounts], Array], z: float
) -> Margin | None:
    """How far a metric could fall and rise through classes whose rows are all right, or all wrong.

    No resample changes such a class, so each gets the other end of its Wilson interval instead.
    """
    m = margins(counts)
    all_right, all_wrong = (m.fn == 0) & (m.tp > 0), (m.tp == 0) & (m.fn > 0)
    if not (all_right.any() or all_wrong.any()):
        return None
    value, wilson = formula(counts), z * z / (z * z + effective_rows(supports))
    changes = []
    for classes, sign in ((all_right, 1), (all_wrong, -1)):
        shares = np.where(classes, wilson, 0.0)
        together = formula(with_errors(counts, sign * shares)) - value
        # Classes err independently, so their changes add up as squares.
        changes.append(np.nan_to_num(together * np.sqrt((shares * shares).sum(axis=1)) / shares.sum(axis=1)))
    return Margin(np.maximum(-np.minimum(*changes), 0), np.maximum(np.maximum(*changes), 0))
