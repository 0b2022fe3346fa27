"""Formulas over sums. Each takes a state transposed, so that ``fields[i]`` is a number or (outputs, slots)."""

from __future__ import annotations

import numpy as np

from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._kernels.sums import MOMENTS_WIDTH, RESIDUAL, TRUTH, WEIGHT
from fastmetrics._types import Array


def mean(fields: Array) -> Array:
    """A sum of row losses, which is the first field, over the rows' weight, which is the second.

    A third is the sum's exponent of two: see ``_summaries/sums/scaling.py``.
    """
    quotient = ratio(fields[0], fields[1])
    return quotient if len(fields) == 2 else _times_power_of_two(quotient, fields[2])


def root_mean(fields: Array) -> Array:
    root = ratio(fields[0], fields[1]) ** 0.5
    return root if len(fields) == 2 else _times_power_of_two(root, fields[2] / 2)


def _times_power_of_two(values: Array, exponents: Array) -> Array:
    with np.errstate(all="ignore"):  # The true value may be beyond the range of float64.
        return np.ldexp(values, exponents.astype(np.int32))


def largest(fields: Array) -> Array:
    """The largest error; NaN where no row has weight."""
    return np.where(fields[1] > 0, fields[0], np.nan)


def truth_squares(fields: Array) -> Array:
    """The truth's weighted sum of squares about its mean."""
    return fields[TRUTH + 2]


def comparable_truth_squares(fields: Array) -> Array:
    """``truth_squares`` of all outputs at one scale, as weights for an average over them."""
    squares = truth_squares(fields)
    if len(fields) == MOMENTS_WIDTH:
        return squares
    exponents = fields[MOMENTS_WIDTH]
    return _times_power_of_two(
        squares, exponents - np.max(exponents, where=squares > 0, initial=exponents.min())
    )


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


def over_truth(fields: Array) -> Array:
    """A sum of errors or of forecasts over that of the truth. An exponent that they share cancels."""
    return ratio(fields[0], fields[1])
