"""D² scores: the share of the base rates' loss that predicted probabilities remove."""

from __future__ import annotations

import math

from fastmetrics._formulas.baselines import base_rate_brier, base_rate_log_loss
from fastmetrics._inputs.arrays import (
    numeric,
    same_length,
    to_numpy,
)
from fastmetrics._inputs.errors import warn
from fastmetrics._kernels.losses import EPSILON
from fastmetrics._summaries.baselines.forecasts import with_class_weights
from fastmetrics._types import Array, ArrayLike, Label
from fastmetrics.classification._parameters import documented
from fastmetrics.classification._probabilities import Losses, brier_losses, log_losses, mean_loss


def _with_base_rates(found: Losses, p: Array) -> Array:
    state, codes, w = found
    return with_class_weights(state, codes, 2 if p.ndim == 1 else p.shape[1], w)


def _skill(loss: float, baseline: float) -> float:
    """The two are worked out in different ways. Forecasts of the base rates should still score exactly 0."""
    return 0.0 if math.isclose(loss, baseline, rel_tol=8 * EPSILON) else 1 - loss / baseline


def _of_one_row(y_true: ArrayLike) -> float:
    """D² for one row of probabilities."""
    same_length(len(to_numpy(y_true, "y_true")), 1, "y_proba")
    warn("D² is undefined for fewer than two rows.")
    return math.nan


@documented
def d2_log_loss_score(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """1 - the log loss / that of always forecasting each class's share of the rows.

    A single row gives NaN, with an ``UndefinedMetricWarning``.

    Parameters
    ----------
    {probabilities}
    {sample_weight}
    {column_labels}

    Returns
    -------
    {skill}

    Examples
    --------
    >>> round(fm.d2_log_loss_score([0, 1], [0.2, 0.8]), 4)
    0.6781
    """
    p = numeric(y_proba, "y_proba")
    if len(p) == 1:
        return _of_one_row(y_true)
    state = _with_base_rates(log_losses(y_true, y_proba, p, labels, sample_weight), p)
    loss = mean_loss(state)
    return _skill(loss, max(base_rate_log_loss(state).item(), EPSILON))  # The base rates are clipped too.


@documented
def d2_brier_score(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Label | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """The Brier skill score: 1 - the Brier loss / that of always forecasting each class's share of the rows.

    A single row gives NaN, with an ``UndefinedMetricWarning``. A single class gives -inf, or NaN without any loss.

    Parameters
    ----------
    {probabilities}
    {sample_weight}
    pos_label : label, optional
        The class that a vector of probabilities belongs to. Labels of text need it.
    {column_labels}

    Returns
    -------
    {skill}

    Examples
    --------
    >>> fm.d2_brier_score([0, 1], [0.5, 1.0])
    0.5
    """
    p = numeric(y_proba, "y_proba")
    if len(p) == 1:
        return _of_one_row(y_true)
    state = _with_base_rates(brier_losses(y_true, y_proba, p, labels, sample_weight, pos_label), p)
    loss = mean_loss(state) / 2 if p.shape[1:] == (2,) else mean_loss(state)
    baseline = base_rate_brier(state).item()
    if not baseline:
        return -math.inf if loss else math.nan
    return _skill(loss, baseline)
