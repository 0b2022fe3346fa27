"""Mean deviances of the Tweedie family."""

from __future__ import annotations

from fastmetrics._formulas.sums import (
    mean,
)
from fastmetrics._summaries.sums import losses
from fastmetrics._types import ArrayLike
from fastmetrics.regression._outputs import (
    single_output,
    summarise,
)
from fastmetrics.regression._parameters import documented


@documented
def mean_tweedie_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, power: float = 0
) -> float:
    """The mean unit deviance of a distribution whose variance is its mean to some power.

    Parameters
    ----------
    {single_target}
    {sample_weight}
    power : float, default 0
        At most 0, or at least 1: 0 gives the squared error, 1 Poisson's deviance and 2 the gamma deviance.
        Any but 0 needs positive predictions. The truth must be at least 0 from a power of 1 up, and
        positive from 2 up.

    Returns
    -------
    {deviance}

    Examples
    --------
    >>> round(fm.mean_tweedie_deviance([0, 4], [1, 4], power=1.5), 4)
    2.0
    """
    fields = summarise(losses.tweedie(power), y_true, y_pred, sample_weight)
    return float(mean(single_output(fields, "A deviance")))


@documented
def mean_poisson_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The Tweedie deviance with power 1, for counts from 0 up and positive predictions.

    Parameters
    ----------
    {single_target}
    {sample_weight}

    Returns
    -------
    {deviance}

    Examples
    --------
    >>> fm.mean_poisson_deviance([0, 3], [0.5, 3])
    0.5
    """
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=1)


@documented
def mean_gamma_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The Tweedie deviance with power 2, for positive values. It depends on relative errors alone.

    Parameters
    ----------
    {single_target}
    {sample_weight}

    Returns
    -------
    {deviance}

    Examples
    --------
    >>> round(fm.mean_gamma_deviance([1, 1000], [2, 2000]), 4)
    0.3863
    """
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=2)
