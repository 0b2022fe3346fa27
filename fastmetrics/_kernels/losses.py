"""One row's loss, from its truth ``y``, its prediction ``p`` and a parameter. Not finite for a bad row.

Conditions use ``&`` and ``|``, and both sides of a choice are worked out first, so that loops have no
branches and vectorise. The functions' names are part of the saved format.
"""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import fuse
from fastmetrics._kernels.elementary import exp, log, log_of_moderate, log_ratio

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
def _closeness(y: float, p: float) -> tuple[bool, float, float]:
    """For y so near p that a deviance's terms cancel: log(y / p) = 2 atanh(s) = 2 s + excess.

    Returns whether they are that near, s, and the excess by its series.
    """
    s = (y - p) / (y + p)
    close = (s != 0) & (abs(s) < 0.01) & (y > 0)
    excess = s * s * s * (2 / 3 + s * s * (2 / 5 + s * s * (2 / 7)))
    return close, s, excess


@fuse
def poisson(y: float, p: float, unused: float) -> float:
    """2 (y log(y / p) - y + p), where 0 log 0 is 0."""
    nonzero = 1.0 if y == 0 else y
    close, s, excess = _closeness(y, p)
    near = s * (y - p) + y * excess
    far = y * log_ratio(nonzero, p, nonzero - p) - (y - p)
    return 2 * (near if close else far)


@fuse
def gamma(y: float, p: float, unused: float) -> float:
    """2 (log(p / y) + y / p - 1)."""
    close, s, excess = _closeness(y, p)
    relative = (y - p) / p
    near = s * relative - excess
    far = relative - log_ratio(y, p, y - p)
    return 2 * (near if close else far)


@fuse
def tweedie(y: float, p: float, power: float) -> float:
    """The unit deviance for any power but 0, 1 and 2."""
    a, b = 1 - power, 2 - power
    of_truth = exp(b * log(y)) * (1 / (a * b))
    deviance = 2 * ((of_truth if y > 0 else 0.0) + exp(a * log(p)) * (p * (1 / b) - y * (1 / a)))
    allowed = (y > 0) | (power < 0) | ((y == 0) & (power < 2))
    return deviance if allowed & (abs(y) < np.inf) & (p > 0) & (p < np.inf) else np.nan


def log_loss(y: float, p: float, epsilon: float) -> float:
    """-log of the probability given to what happened, which is kept ``epsilon`` away from 0 and 1."""
    clipped = p if p > epsilon else epsilon
    clipped = clipped if clipped < 1 - epsilon else 1 - epsilon
    probability = clipped if y == 1 else 1 - clipped
    less_one = clipped - 1 if y == 1 else -clipped  # It keeps the digits of a tiny p, which 1 - p drops.
    loss = -log_of_moderate(probability, 1.0, less_one)
    return loss if is_forecast(y, p) else np.nan


def brier(y: float, p: float, unused: float) -> float:
    return (y - p) * (y - p) if is_forecast(y, p) else np.nan
