"""Means, the median and the maximum of a regression's errors."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics._formulas.sums import mean, root_mean
from fastmetrics._inputs.arrays import ArrayLike, targets, weights
from fastmetrics._inputs.domains import no_weight
from fastmetrics._inputs.matrices import paired_by_name
from fastmetrics._summaries import sums
from fastmetrics._summaries.median import median_errors
from fastmetrics.regression._outputs import UNIFORM, over_outputs, per_output, single_output, summarise


@per_output
def mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: Any = UNIFORM,
) -> Any:
    """The mean of (y_true - y_pred)²."""
    return over_outputs(mean(summarise(sums.SQUARED, y_true, y_pred, sample_weight)), multioutput)


@per_output
def root_mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: Any = UNIFORM,
) -> Any:
    """The root of the mean squared error, taken for each output before any average over outputs."""
    return over_outputs(
        root_mean(summarise(sums.SQUARED, y_true, y_pred, sample_weight)), multioutput, None, 1
    )


@per_output
def mean_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: Any = UNIFORM,
) -> Any:
    """The mean of |y_true - y_pred|."""
    return over_outputs(mean(summarise(sums.ABSOLUTE, y_true, y_pred, sample_weight)), multioutput)


@per_output
def mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: Any = UNIFORM,
) -> Any:
    """The mean of |y_true - y_pred| / max(|y_true|, 2⁻⁵²), as a fraction."""
    return over_outputs(mean(summarise(sums.PERCENTAGE, y_true, y_pred, sample_weight)), multioutput)


@per_output
def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    alpha: float = 0.5,
    multioutput: Any = UNIFORM,
) -> Any:
    """The loss of a forecast of the ``alpha`` quantile: a shortfall costs alpha, an excess 1 - alpha."""
    return over_outputs(mean(summarise(sums.pinball(alpha), y_true, y_pred, sample_weight)), multioutput)


@per_output
def mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: Any = UNIFORM,
    offset: float = 1.0,
) -> Any:
    """The mean of (log(offset + y_true) - log(offset + y_pred))²."""
    return over_outputs(mean(summarise(sums.squared_log(offset), y_true, y_pred, sample_weight)), multioutput)


@per_output
def root_mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: Any = UNIFORM,
    offset: float = 1.0,
) -> Any:
    """The root of ``mean_squared_log_error``. ``offset=0`` compares plain logarithms."""
    return over_outputs(
        root_mean(summarise(sums.squared_log(offset), y_true, y_pred, sample_weight)), multioutput
    )


@per_output
def median_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: Any = UNIFORM,
    sample_weight: ArrayLike | None = None,
) -> Any:
    """The median of |y_true - y_pred|: the midpoint of two errors where the weight splits evenly."""
    y, p = targets(y_true, paired_by_name(y_true, y_pred))
    w = weights(sample_weight, len(y))
    medians = median_errors(y, p, w, lambda: sums.ABSOLUTE.check(y, p, w))[0]
    if np.isnan(medians[0]):
        raise no_weight()
    return over_outputs(medians[0] if y.ndim == 1 else medians, multioutput)


def max_error(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """The largest |y_true - y_pred|."""
    return float(single_output(summarise(sums.LARGEST_ERROR, y_true, y_pred, None), "max_error")[0])
