"""Formulas over sums. Each takes a state transposed, so that ``fields[i]`` is a number or (outputs, slots)."""

from __future__ import annotations

import numpy as np

from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._kernels.sums import RESIDUAL, TRUTH, WEIGHT
from fastmetrics._types import Array


def mean(fields: Array) -> Array:
    """A sum of row losses, which is the first field, over the rows' weight, which is the second."""
    return ratio(fields[0], fields[1])


def root_mean(fields: Array) -> Array:
    return ratio(fields[0], fields[1]) ** 0.5


def largest(fields: Array) -> Array:
    """The largest error; NaN where no row has weight."""
    return np.where(fields[1] > 0, fields[0], np.nan)


def truth_squares(fields: Array) -> Array:
    """The truth's weighted sum of squares about its mean."""
    return fields[TRUTH + 2]


def residual_squares(fields: Array) -> Array:
    """The weighted sum of squared errors."""
    bias = fields[RESIDUAL] + fields[RESIDUAL + 1]  # The mean error is kept as a pivot and a remainder.
    return fields[RESIDUAL + 2] + fields[WEIGHT] * bias * bias


def centred_residual_squares(fields: Array) -> Array:
    """The errors' weighted sum of squares about their mean."""
    return fields[RESIDUAL + 2]


def share_explained(unexplained: Array, total: Array) -> Array:
    """R² or explained variance, by which residual squares are given. NaN for a constant truth."""
    return 1 - ratio(unexplained, total)


def calibration_error(fields: Array) -> Array:
    """The weighted mean over bins of |mean outcome - mean forecast|."""
    weight, positives, forecasts = fields[0::3], fields[1::3], fields[2::3]  # Each bin has these three.
    return ratio(np.abs(positives - forecasts).sum(axis=0), weight.sum(axis=0))
