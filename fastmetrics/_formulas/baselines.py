"""The mean loss of the best constant prediction, and the share of it that a model removes: D²."""

from __future__ import annotations

import numpy as np

from fastmetrics._formulas.arithmetic import others, ratio
from fastmetrics._summaries.baselines.forecasts import FIRST_CLASS
from fastmetrics._summaries.baselines.numbers import BASELINE_LOSS, LOSS, MEAN
from fastmetrics._types import Array


def _base_rates(state: Array) -> Array:
    return ratio(state[:, 0, FIRST_CLASS:], state[:, 0, FIRST_CLASS:].sum(axis=1, keepdims=True))


def base_rate_log_loss(state: Array) -> Array:
    """The classes' entropy in each slot."""
    rates = _base_rates(state)
    logs = np.log(np.where(rates > 0, rates, 1))
    np.log1p(-others(rates), out=logs, where=rates > 0.5)  # A rate near 1 has lost the digits of the rest.
    return -(rates * logs).sum(axis=1)


def base_rate_brier(state: Array) -> Array:
    """In each slot. That of two classes is halved, as their Brier loss is."""
    rates = _base_rates(state)
    loss = (rates * others(rates)).sum(axis=1)
    return loss / 2 if rates.shape[1] == 2 else loss


def share_removed(state: Array) -> Array:
    """A regression's D², as (slots, outputs). NaN where the constant has no loss, or is no valid prediction."""
    scores = 1 - ratio(state[..., LOSS], state[..., BASELINE_LOSS])
    return np.where(state[..., MEAN] > 0, scores, np.nan) if state.shape[-1] > MEAN else scores
