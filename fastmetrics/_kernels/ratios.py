"""Steps of ``sums.py`` for the metrics that divide a loss by something that the truth gives."""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, reorder
from fastmetrics._kernels.losses import log_loss
from fastmetrics._kernels.rows import rows, weight

LOG_LOSS, POSITIVES, NEGATIVES, FORECASTS = range(4)
"""Places in the state of ``add_forecasts``."""


def add_magnitudes(y: In, p: In, w: In | None, start: int, stop: int, params: In, state: Out) -> None:
    """State: the weighted sums of absolute errors and of absolute truths."""
    errors, truths = _block_magnitudes(y, p, w, start, stop)
    state[0] += errors
    state[1] += truths


@reorder
def _block_magnitudes(y: In, p: In, w: In | None, start: int, stop: int) -> tuple[float, float]:
    errors = truths = 0.0
    for i in rows(start, stop):
        errors += weight(w, i) * abs(np.float64(y[i]) - np.float64(p[i]))
        truths += weight(w, i) * abs(np.float64(y[i]))
    return errors, truths


def add_forecasts(y: In, p: In, w: In | None, start: int, stop: int, params: In, state: Out) -> None:
    """State: the weighted sum of log losses, each class's weight, and the weighted sum of probabilities."""
    losses, positives, negatives, forecasts = _block_forecasts(y, p, w, start, stop, params[0])
    state[LOG_LOSS] += losses
    state[POSITIVES] += positives
    state[NEGATIVES] += negatives
    state[FORECASTS] += forecasts


@reorder
def _block_forecasts(
    y: In, p: In, w: In | None, start: int, stop: int, epsilon: float
) -> tuple[float, float, float, float]:
    losses = positives = negatives = forecasts = 0.0
    for i in rows(start, stop):
        outcome, forecast, share = np.float64(y[i]), np.float64(p[i]), weight(w, i)
        losses += share * log_loss(outcome, forecast, epsilon)
        positives += share if outcome == 1 else 0.0
        negatives += 0.0 if outcome == 1 else share
        forecasts += share * forecast
    return losses, positives, negatives, forecasts
