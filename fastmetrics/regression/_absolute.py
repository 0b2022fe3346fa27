"""Means, the median and the maximum of a regression's absolute errors."""

from __future__ import annotations

import math
from typing import overload

from fastmetrics._formulas.sums import (
    mean,
)
from fastmetrics._inputs.arrays import targets, weights
from fastmetrics._inputs.domains import no_weight
from fastmetrics._inputs.matrices import paired_by_name
from fastmetrics._summaries.sums import losses
from fastmetrics._summaries.whole_rows.median import median_errors
from fastmetrics._types import Array, ArrayLike
from fastmetrics.regression._outputs import (
    UNIFORM,
    OutputAverage,
    RawValues,
    over_outputs,
    single_output,
    summarise,
)
from fastmetrics.regression._parameters import documented


@overload
def mean_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputAverage = UNIFORM,
) -> float: ...
@overload
def mean_absolute_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, multioutput: RawValues
) -> Array: ...
@documented
def mean_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputAverage | RawValues = UNIFORM,
) -> Array | float:
    """The mean of |y_true - y_pred|.

    Parameters
    ----------
    {targets}
    {sample_weight}
    {multioutput}

    Returns
    -------
    {error}

    Examples
    --------
    >>> fm.mean_absolute_error([1, 2, 3, 4], [1, 2, 4, 7])
    1.0
    """
    fields = summarise(losses.ABSOLUTE, y_true, y_pred, sample_weight)
    return over_outputs(mean(fields), multioutput)


@overload
def mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputAverage = UNIFORM,
) -> float: ...
@overload
def mean_absolute_percentage_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, multioutput: RawValues
) -> Array: ...
@documented
def mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputAverage | RawValues = UNIFORM,
) -> Array | float:
    """The mean of |y_true - y_pred| / |y_true|, as a fraction: 0.1 is 10%.

    The divisor is at least 2⁻⁵², so a truth of 0 gives a huge error and not an infinite one.

    Parameters
    ----------
    {targets}
    {sample_weight}
    {multioutput}

    Returns
    -------
    {error}

    Examples
    --------
    >>> fm.mean_absolute_percentage_error([100, 40], [125, 20])
    0.375
    """
    fields = summarise(losses.PERCENTAGE, y_true, y_pred, sample_weight)
    return over_outputs(mean(fields), multioutput)


@overload
def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    alpha: float = 0.5,
    multioutput: OutputAverage = UNIFORM,
) -> float: ...
@overload
def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    alpha: float = 0.5,
    multioutput: RawValues,
) -> Array: ...
@documented
def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    alpha: float = 0.5,
    multioutput: OutputAverage | RawValues = UNIFORM,
) -> Array | float:
    """The loss of a forecast of one quantile.

    Parameters
    ----------
    {targets}
    {sample_weight}
    alpha : float, default 0.5
        The quantile, from 0 to 1. Each unit that a forecast is too low costs ``alpha``, and each unit that
        it is too high costs ``1 - alpha``.
    {multioutput}

    Returns
    -------
    {error}

    Examples
    --------
    >>> fm.mean_pinball_loss([10], [6], alpha=0.75), fm.mean_pinball_loss([10], [14], alpha=0.75)
    (3.0, 1.0)
    """
    fields = summarise(losses.pinball(alpha), y_true, y_pred, sample_weight)
    return over_outputs(mean(fields), multioutput)


@overload
def median_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: OutputAverage = UNIFORM,
    sample_weight: ArrayLike | None = None,
) -> float: ...
@overload
def median_absolute_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: RawValues, sample_weight: ArrayLike | None = None
) -> Array: ...
@documented
def median_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: OutputAverage | RawValues = UNIFORM,
    sample_weight: ArrayLike | None = None,
) -> Array | float:
    """The median of |y_true - y_pred|: the midpoint of two errors where the weight splits evenly.

    Parameters
    ----------
    {targets}
    {multioutput}
    {sample_weight}

    Returns
    -------
    {error}

    Examples
    --------
    >>> fm.median_absolute_error([1, 2, 3], [2, 4, 1000])
    2.0
    """
    y, p = targets(y_true, paired_by_name(y_true, y_pred))
    w = weights(sample_weight, len(y))
    medians = median_errors(y, p, w, lambda: losses.ABSOLUTE.check(y, p, w))[0]
    if math.isnan(medians[0]):
        raise no_weight()
    return over_outputs(medians[0] if y.ndim == 1 else medians, multioutput)


@documented
def max_error(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """The largest |y_true - y_pred|.

    Parameters
    ----------
    {single_target}

    Returns
    -------
    float
        The worst row's error.

    Examples
    --------
    >>> fm.max_error([1, 2, 3, 4], [1, 2, 4, 7])
    3.0
    """
    fields = summarise(losses.LARGEST_ERROR, y_true, y_pred, None)
    return float(single_output(fields, "max_error")[0])
