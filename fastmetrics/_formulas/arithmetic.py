"""Division and averages that give a stand-in, and no warning, where they are undefined."""

from __future__ import annotations

import math
from typing import overload

import numpy as np

from fastmetrics._types import Array


@overload
def ratio(numerator: Array, denominator: Array | float, fill: float = math.nan) -> Array: ...
@overload
def ratio(numerator: float, denominator: Array, fill: float = math.nan) -> Array: ...
@overload
def ratio(numerator: float, denominator: float, fill: float = math.nan) -> float: ...
def ratio(numerator: Array | float, denominator: Array | float, fill: float = math.nan) -> Array | float:
    """The quotient of numbers or of arrays; ``fill`` where the denominator is zero."""
    if not isinstance(denominator, np.ndarray):
        return numerator / denominator if denominator else fill
    if np.count_nonzero(denominator) == denominator.size:
        return numerator / denominator
    zero = denominator == 0
    return np.where(zero, fill, numerator / np.where(zero, 1, denominator))


def weighted_mean(values: Array, weights: Array) -> Array:
    """The mean over the last axis. A value without weight does not count, even if it is NaN."""
    return ratio((np.where(weights > 0, values, 0) * weights).sum(axis=-1), weights.sum(axis=-1))


def others(values: Array) -> Array:
    """For each entry of the last axis, the sum of all the others, with no subtraction to cancel digits."""
    result = np.zeros_like(values)
    result[..., 1:] = values[..., :-1].cumsum(axis=-1)
    result[..., :-1] += values[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return result
