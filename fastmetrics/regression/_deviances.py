"""Mean deviances of the Tweedie family."""

from __future__ import annotations

from fastmetrics._formulas.sums import mean
from fastmetrics._inputs.arrays import ArrayLike
from fastmetrics._summaries import sums
from fastmetrics.regression._outputs import single_output, summarise


def mean_tweedie_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, power: float = 0
) -> float:
    """The mean unit deviance of a distribution whose variance is its mean to this ``power``."""
    return float(
        mean(single_output(summarise(sums.tweedie(power), y_true, y_pred, sample_weight), "A deviance"))
    )


def mean_poisson_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The Tweedie deviance with power 1, for counts."""
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=1)


def mean_gamma_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The Tweedie deviance with power 2, which depends on relative errors alone."""
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=2)
