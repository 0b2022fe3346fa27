"""One row's loss, from its truth ``y``, its prediction ``p`` and a parameter. Not finite for a bad row.

Conditions use ``&`` and ``|``, and both sides of a choice are worked out first, so that loops have no
branches and vectorise. The functions' names are part of the saved format.
"""

from __future__ import annotations

import math

import numpy as np

from fastmetrics._kernels.compile import fuse
from fastmetrics._kernels.elementary import (
    LN2,
    atanh_excess,
    exp,
    log_of_moderate,
    log_ratio,
    power_of_moderate,
    ratio_parts,
)

EPSILON = 2.0**-52


def is_forecast(y: float, p: float) -> bool:
    """Whether y is an outcome, 0 or 1, and p a probability."""
    return ((y == 0) | (y == 1)) & (p >= 0) & (p <= 1)


def given(y: float, p: float, unused: float) -> float:
    """A loss that another kernel has worked out already."""
    return p


def squared(y: float, p: float, unused: float) -> float:
    return (y - p) * (y - p)


def absolute(y: float, p: float, unused: float) -> float:
    return abs(y - p)


def percentage(y: float, p: float, unused: float) -> float:
    return abs(y - p) / (abs(y) if abs(y) > EPSILON else EPSILON)


def symmetric_percentage(y: float, p: float, unused: float) -> float:
    shrink = 0.25 if abs(y) + abs(p) > 1e300 else 1.0  # Then neither sum below overflows.
    size = abs(shrink * y) + abs(shrink * p)
    return 2 * abs(shrink * y - shrink * p) / (1.0 if size == 0 else size)


def signed(y: float, p: float, unused: float) -> float:
    return p - y


def pinball(y: float, p: float, alpha: float) -> float:
    return (y - p) * (alpha if y >= p else alpha - 1)


def squared_log(y: float, p: float, offset: float) -> float:
    error = log_ratio(y + offset, p + offset, y - p)
    return error * error


@fuse
def poisson(y: float, p: float, unused: float) -> float:
    """2 (y log(y / p) - y + p), where 0 log 0 is 0."""
    nonzero = 1.0 if y == 0 else y
    k, s = ratio_parts(nonzero, p, nonzero - p)
    excess = atanh_excess(s)
    near = s * (y - p) + y * excess  # The same where k is 0, without the terms that cancel.
    far = y * (k * LN2 + 2 * s + excess) - (y - p)
    return 2 * (near if (k == 0) & (y != 0) else far)


@fuse
def gamma(y: float, p: float, unused: float) -> float:
    """2 (log(p / y) + y / p - 1)."""
    k, s = ratio_parts(y, p, y - p)
    relative, excess = (y - p) / p, atanh_excess(s)
    near = s * relative - excess  # The same where k is 0, without the terms that cancel.
    far = relative - (k * LN2 + 2 * s + excess)
    return 2 * (near if k == 0 else far)


@fuse
def _tweedie_of_powers(y: float, p: float, power: float, of_truth: float, of_pred: float) -> float:
    """The deviance from y ** (2 - power) and p ** (1 - power)."""
    a, b = 1 - power, 2 - power
    return (of_truth if y > 0 else 0.0) * (2 / (a * b)) + of_pred * (p * (2 / b) - y * (2 / a))


def tweedie(y: float, p: float, power: float) -> float:
    """The unit deviance for any power but 0, 1 and 2."""
    of_truth = exp((2 - power) * log_ratio(y, 1.0, y - 1))
    of_pred = exp((1 - power) * log_ratio(p, 1.0, p - 1))
    deviance = _tweedie_of_powers(y, p, power, of_truth, of_pred)
    allowed = (y > 0) | (power < 0) | ((y == 0) & (power < 2))
    return deviance if allowed & (abs(y) < np.inf) & (p > 0) & (p < np.inf) else np.nan


def quick_tweedie(y: float, p: float, power: float) -> float:
    """Stands in for ``tweedie`` in a first attempt, which extreme values spoil."""
    of_truth, of_pred = power_of_moderate(y, 2 - power), power_of_moderate(p, 1 - power)
    deviance = _tweedie_of_powers(y, p, power, of_truth, of_pred)
    allowed = (y > 1e-30) | ((y == 0) & (power < 2)) | ((y < 0) & (power < 0))
    return deviance if allowed & (p > 1e-30) & (y + p < 1e30) & (abs(power) < 8) else np.nan


def tweedie_by_roots(y: float, p: float, unused: float) -> float:
    """As ``quick_tweedie``, for the usual power of 1.5: 4 (√y - √p)² / √p."""
    root = math.sqrt(p)
    gap = math.sqrt(y) - root
    return 4 * gap * gap / root if p > 1e-30 else np.nan


def inverse_gaussian(y: float, p: float, unused: float) -> float:
    """As ``quick_tweedie``, for a power of 3."""
    deviance = (y - p) * (y - p) / (y * p * p)
    return deviance if (y > 1e-30) & (p > 1e-30) & (y + p < 1e30) else np.nan


def chances(y: float, p: float, epsilon: float) -> tuple[float, float]:
    """The probability given to what happened, kept ``epsilon`` away from 0 and 1, and that given to the rest.

    The second keeps the digits of a tiny p, which 1 - p drops. The first is NaN for a bad row.
    """
    clipped = p if p > epsilon else epsilon
    clipped = clipped if clipped < 1 - epsilon else 1 - epsilon
    hit, miss = (clipped if y == 1 else 1 - clipped), (1 - clipped if y == 1 else clipped)
    return hit if is_forecast(y, p) else np.nan, miss


def log_loss(y: float, p: float, epsilon: float) -> float:
    """-log of the probability given to what happened."""
    hit, miss = chances(y, p, epsilon)
    return -log_of_moderate(hit, 1.0, -miss)


def brier(y: float, p: float, unused: float) -> float:
    return (y - p) * (y - p) if is_forecast(y, p) else np.nan
