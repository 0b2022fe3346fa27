"""Steps of ``sums.py`` for the metrics that divide a sum by one that the truth alone gives."""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, reorder
from fastmetrics._kernels.losses import is_forecast
from fastmetrics._kernels.rows import rows, weight
from fastmetrics._kernels.sums import loss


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
    """State: the weighted sums of probabilities and of outcomes."""
    forecasts, outcomes = _block_forecasts(y, p, w, start, stop)
    state[0] += forecasts
    state[1] += outcomes


@reorder
def _block_forecasts(y: In, p: In, w: In | None, start: int, stop: int) -> tuple[float, float]:
    forecasts = outcomes = 0.0
    for i in rows(start, stop):
        outcome, forecast = np.float64(y[i]), np.float64(p[i])
        forecasts += weight(w, i) * (forecast if is_forecast(outcome, forecast) else np.nan)
        outcomes += weight(w, i) * outcome
    return forecasts, outcomes


def add_constant_losses(y: In, p: In, w: In | None, start: int, stop: int, params: In, state: Out) -> None:
    """As ``add_losses`` if every prediction were ``params[1]``. It does not read ``p``."""
    total, weights = _block_constant_losses(y, params[1], w, start, stop, params[0])
    state[0] += total
    state[1] += stop - start if w is None else weights


@reorder
def _block_constant_losses(
    y: In, constant: float, w: In | None, start: int, stop: int, param: float
) -> tuple[float, float]:
    total = weights = 0.0
    for i in rows(start, stop):
        total += weight(w, i) * loss(np.float64(y[i]), constant, param)
        weights += weight(w, i)
    return total, weights
