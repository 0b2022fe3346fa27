"""Each sum that metrics use: its row loss, and the values that it takes."""

from __future__ import annotations

from functools import lru_cache, partial

import numpy as np

from fastmetrics._inputs.arrays import FLOAT32, FLOAT64
from fastmetrics._inputs.domains import FINITE, LARGEST, PROBABILITY, Domain, above
from fastmetrics._inputs.options import real
from fastmetrics._kernels import losses as row_losses
from fastmetrics._kernels import ratios
from fastmetrics._kernels import sums as loops
from fastmetrics._summaries.sums.adding import Sum, merged_by
from fastmetrics._summaries.sums.scaling import ERRORS, MAGNITUDES, SIGNED_ERRORS, SQUARES, VARIANCES
from fastmetrics._types import Array, DType

MAX_BINS = 100_000
GIVEN = Sum(row_losses.given)
SQUARED = Sum(row_losses.squared, scaling=SQUARES)
ABSOLUTE = Sum(row_losses.absolute, scaling=ERRORS)
PERCENTAGE = Sum(row_losses.percentage)
SYMMETRIC_PERCENTAGE = Sum(row_losses.symmetric_percentage)
SIGNED = Sum(row_losses.signed, scaling=SIGNED_ERRORS)
ERRORS_AND_TRUTHS = Sum(None, step=ratios.add_magnitudes, scaling=MAGNITUDES)
BRIER = Sum(row_losses.brier, pred=PROBABILITY)
FORECASTS_AND_OUTCOMES = Sum(None, step=ratios.add_forecasts, pred=PROBABILITY)
LARGEST_ERROR = Sum(None, step=loops.add_largest, merge=np.maximum)
MOMENTS = Sum(
    None,
    step=loops.add_moments,
    width=loops.MOMENTS_WIDTH,
    merge=partial(merged_by, loops.merge_moments),
    scaling=VARIANCES,
)
_LOG_LOSS = {
    dtype: Sum(row_losses.log_loss, float(np.finfo(dtype).eps), pred=PROBABILITY)
    for dtype in (FLOAT64, FLOAT32, np.dtype(np.float16))
}


def log_loss(dtype: DType) -> Sum:
    """Log loss, clipped at the epsilon of the probabilities' dtype."""
    return _LOG_LOSS.get(dtype) or _LOG_LOSS.get(dtype.newbyteorder("="), _LOG_LOSS[FLOAT64])


@lru_cache(64)
def squared_log(offset: float) -> Sum:
    offset = real(offset, "offset")
    domain = above(-offset, f"a logarithmic error needs values above {0 - offset:g}")
    return Sum(row_losses.squared_log, offset, truth=domain, pred=domain)


@lru_cache(64)
def pinball(alpha: float) -> Sum:
    return Sum(row_losses.pinball, real(alpha, "alpha", 0, 1), scaling=ERRORS)


@lru_cache(64)
def tweedie(power: float) -> Sum:
    power = real(power, "power")
    if 0 < power < 1:
        raise ValueError(f"power must be at most 0 or at least 1, got {power}.")
    if power == 0:
        return SQUARED
    rule = f"a deviance with power={power:g} needs"
    positive = above(0, f"{rule} positive values")
    if power < 0:
        truth = FINITE
    elif power < 2:
        truth = Domain(0.0, LARGEST, f"{rule} values from 0 up")
    else:
        truth = positive
    loss = {1.0: row_losses.poisson, 2.0: row_losses.gamma}.get(power, row_losses.tweedie)
    return Sum(loss, power, truth=truth, pred=positive)


def bins(edges: Array) -> Sum:
    """Outcomes and forecasts in each bin. A forecast on an edge belongs to the bin below."""
    return Sum(None, *edges.tolist(), pred=PROBABILITY, step=loops.add_to_bins, width=3 * (len(edges) - 1))


@lru_cache(64)
def equal_bins(count: int) -> Sum:
    return bins(np.linspace(0, 1, count + 1))
