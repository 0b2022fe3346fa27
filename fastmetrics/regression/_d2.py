"""D² scores: the share of a constant prediction's loss that a regression removes."""

from __future__ import annotations

import math
from functools import partial
from typing import overload

import numpy as np

from fastmetrics._formulas.baselines import share_removed
from fastmetrics._formulas.sums import residual_squares, share_explained, truth_squares
from fastmetrics._inputs.arrays import targets, weights
from fastmetrics._inputs.domains import no_weight
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.matrices import paired_by_name
from fastmetrics._summaries.baselines.numbers import BASELINE_LOSS, LOSS, WEIGHT, Deviances, PinballLosses
from fastmetrics._summaries.kind import Columns
from fastmetrics._summaries.sums import losses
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


def _state(
    kind: Deviances | PinballLosses, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Array, int]:
    """The summary of the arguments, and their number of rows."""
    y, p = targets(y_true, paired_by_name(y_true, y_pred))
    w = weights(sample_weight, len(y))
    state = kind.summarise(Columns(y, p, w, partial(kind.sum.check, y, p, w), None), None)
    if not state.item(WEIGHT):
        raise no_weight()
    return state, len(y)


def _pinball(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sample_weight: ArrayLike | None,
    alpha: float,
    multioutput: OutputAverage | RawValues,
) -> Array | float:
    state, rows = _state(PinballLosses(alpha), y_true, y_pred, sample_weight)
    scores = np.where(state[..., BASELINE_LOSS] == 0, state[..., LOSS] == 0, share_removed(state))
    result = over_outputs(scores[0], multioutput)
    if rows < 2:
        warn("D² is undefined for fewer than two rows.")
        return math.nan
    return result


@documented
def d2_tweedie_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, power: float = 0
) -> float:
    """1 - the Tweedie deviance / that of always predicting the truth's mean.

    A constant truth, a single row or a mean that is no valid prediction gives NaN, with an
    ``UndefinedMetricWarning``.

    Parameters
    ----------
    {single_target}
    {sample_weight}
    power : float, default 0
        As in ``mean_tweedie_deviance``. With 0, the score is R².

    Returns
    -------
    float
        At most 1, and negative for predictions that do worse than the truth's mean.

    Examples
    --------
    >>> round(fm.d2_tweedie_score([0, 4], [1, 4], power=1), 4)
    0.6393
    """
    if losses.tweedie(power) is losses.SQUARED:
        fields = single_output(summarise(losses.MOMENTS, y_true, y_pred, sample_weight), "A deviance")
        score = float(share_explained(residual_squares(fields), truth_squares(fields)))
    else:
        state, _ = _state(Deviances(power), y_true, y_pred, sample_weight)
        if state.shape[1] > 1:
            single_output(state[0].T, "A deviance")
        score = share_removed(state).item()
    if math.isnan(score):
        warn("D² is undefined, since y_true is constant or its mean is not a valid prediction.")
    return score


@overload
def d2_pinball_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    alpha: float = 0.5,
    multioutput: OutputAverage = UNIFORM,
) -> float: ...
@overload
def d2_pinball_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    alpha: float = 0.5,
    multioutput: RawValues,
) -> Array: ...
@documented
def d2_pinball_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    alpha: float = 0.5,
    multioutput: OutputAverage | RawValues = UNIFORM,
) -> Array | float:
    """1 - the pinball loss / that of always predicting the truth's quantile.

    Where that constant has no loss, the score is 1 if the predictions have none either, and otherwise 0.
    A single row gives NaN, with an ``UndefinedMetricWarning``.

    Parameters
    ----------
    {targets}
    {sample_weight}
    alpha : float, default 0.5
        The quantile, from 0 to 1.
    {multioutput}

    Returns
    -------
    {share_removed}

    Examples
    --------
    >>> fm.d2_pinball_score([0, 4, 8], [0, 4, 6], alpha=0.75)
    0.5
    """
    return _pinball(y_true, y_pred, sample_weight, alpha, multioutput)


@overload
def d2_absolute_error_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputAverage = UNIFORM,
) -> float: ...
@overload
def d2_absolute_error_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, multioutput: RawValues
) -> Array: ...
@documented
def d2_absolute_error_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputAverage | RawValues = UNIFORM,
) -> Array | float:
    """1 - the absolute error / that of always predicting the truth's median: ``d2_pinball_score`` at 0.5.

    Parameters
    ----------
    {targets}
    {sample_weight}
    {multioutput}

    Returns
    -------
    {share_removed}

    Examples
    --------
    >>> fm.d2_absolute_error_score([0, 4, 8], [0, 4, 6])
    0.75
    """
    return _pinball(y_true, y_pred, sample_weight, 0.5, multioutput)
