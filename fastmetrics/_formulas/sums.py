"""Formulas over sums. Each takes a state transposed, so that ``fields[i]`` is a number or (outputs, slots)."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.sums import RESIDUAL, TRUTH, WEIGHT


def mean(fields: Array) -> Any:
    return ratio(fields[0], fields[1])


def root_mean(fields: Array) -> Any:
    return ratio(fields[0], fields[1]) ** 0.5


def largest(fields: Array) -> Any:
    return np.where(fields[1] > 0, fields[0], np.nan)


def truth_squares(fields: Array) -> Any:
    """The truth's weighted sum of squares about its mean."""
    return fields[TRUTH + 2]


def residual_squares(fields: Array) -> Any:
    """The weighted sum of squared errors."""
    bias = fields[RESIDUAL] + fields[RESIDUAL + 1]
    return fields[RESIDUAL + 2] + fields[WEIGHT] * bias * bias


def centred_residual_squares(fields: Array) -> Any:
    return fields[RESIDUAL + 2]


def share_explained(unexplained: Any, total: Any) -> Any:
    """R² or explained variance, by which residual squares are given. NaN for a constant truth."""
    return 1 - ratio(unexplained, total)


def calibration_error(fields: Array) -> Any:
    """The weighted mean over bins of |mean outcome - mean forecast|."""
    return ratio(np.abs(fields[1::3] - fields[2::3]).sum(axis=0), fields[::3].sum(axis=0))
