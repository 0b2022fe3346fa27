"""Means of a regression's squared errors, and their roots."""

from __future__ import annotations

from typing import overload

from fastmetrics._formulas.sums import (
    mean,
    root_mean,
)
from fastmetrics._summaries.sums import losses
from fastmetrics._types import Array, ArrayLike
from fastmetrics.regression._outputs import (
    UNIFORM,
    OutputAverage,
    RawValues,
    over_outputs,
    summarise,
)
from fastmetrics.regression._parameters import documented


@overload
def mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputAverage = UNIFORM,
) -> float: ...
@overload
def mean_squared_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, multioutput: RawValues
) -> Array: ...
@documented
def mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputAverage | RawValues = UNIFORM,
) -> Array | float:
    """The mean of (y_true - y_pred)².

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
    >>> fm.mean_squared_error([1, 2, 3, 4], [1, 2, 4, 7])
    2.5
    >>> fm.mean_squared_error([[1, 10], [2, 20]], [[1, 12], [3, 20]], multioutput="raw_values")
    array([0.5, 2. ])
    """
    fields = summarise(losses.SQUARED, y_true, y_pred, sample_weight)
    return over_outputs(mean(fields), multioutput)


@overload
def root_mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputAverage = UNIFORM,
) -> float: ...
@overload
def root_mean_squared_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, multioutput: RawValues
) -> Array: ...
@documented
def root_mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputAverage | RawValues = UNIFORM,
) -> Array | float:
    """The root of the mean squared error, taken for each output before any average over outputs.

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
    >>> fm.root_mean_squared_error([10, 20], [11, 27])
    5.0
    """
    fields = summarise(losses.SQUARED, y_true, y_pred, sample_weight)
    # Here alone, scikit-learn takes a weight for a single output.
    return over_outputs(root_mean(fields), multioutput, fewest_weighted=1)


@overload
def mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputAverage = UNIFORM,
    offset: float = 1.0,
) -> float: ...
@overload
def mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: RawValues,
    offset: float = 1.0,
) -> Array: ...
@documented
def mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputAverage | RawValues = UNIFORM,
    offset: float = 1.0,
) -> Array | float:
    """The mean of (log(offset + y_true) - log(offset + y_pred))², which prices ratios and not differences.

    Parameters
    ----------
    {targets}
    {sample_weight}
    {multioutput}
    {offset}

    Returns
    -------
    {error}

    Examples
    --------
    >>> round(fm.mean_squared_log_error([9, 99], [19, 199]), 4)  # Both are off by a factor of 2.
    0.4805
    """
    fields = summarise(losses.squared_log(offset), y_true, y_pred, sample_weight)
    return over_outputs(mean(fields), multioutput)


@overload
def root_mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputAverage = UNIFORM,
    offset: float = 1.0,
) -> float: ...
@overload
def root_mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: RawValues,
    offset: float = 1.0,
) -> Array: ...
@documented
def root_mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputAverage | RawValues = UNIFORM,
    offset: float = 1.0,
) -> Array | float:
    """The root of ``mean_squared_log_error``, taken for each output before any average over outputs.

    Parameters
    ----------
    {targets}
    {sample_weight}
    {multioutput}
    {offset}

    Returns
    -------
    {error}

    Examples
    --------
    >>> round(fm.root_mean_squared_log_error([10, 100], [20, 50], offset=0), 4)  # log(2)
    0.6931
    """
    fields = summarise(losses.squared_log(offset), y_true, y_pred, sample_weight)
    return over_outputs(root_mean(fields), multioutput)
