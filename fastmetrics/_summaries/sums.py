"""Weighted sums of row losses, centred moments, the largest error, and calibration bins.

The summary is one array of shape (slots, outputs, width); ``_kernels/sums.py`` gives each layout.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, FLOAT32, FLOAT64, NUMBERS, Column, cut, native
from fastmetrics._inputs.domains import FINITE, LARGEST, PROBABILITY, WEIGHT, Domain, above
from fastmetrics._inputs.options import real
from fastmetrics._kernels import losses
from fastmetrics._kernels import sums as loops
from fastmetrics._kernels.compile import Array, kernel
from fastmetrics._kernels.elementary import quick_log_ratio
from fastmetrics._kernels.pool import run
from fastmetrics._summaries.slots import Merge, fold_chunks, refuse_size, slot_count


@cache
def _drivers(step: Callable[..., None], loss: Callable[..., float] | None) -> list[tuple[Any, Any]]:
    """Kernels over vectors and over matrices. Where there are two pairs, the first gives up on extreme values."""
    over_columns: Any = loops.over_columns if loss is None else loops.losses_over_columns
    attempts: list[dict[str, Any]] = [{}]
    if loss in (losses.squared_log, losses.poisson, losses.gamma):
        attempts.insert(0, {"log_ratio": quick_log_ratio})
    return [
        (kernel(loops.over_rows, step=step, loss=loss, **a), kernel(over_columns, step=step, loss=loss, **a))
        for a in attempts
    ]


class Sum:
    """One kind of sum: how rows enter it, how two of them merge, and which values it takes."""

    def __init__(
        self,
        loss: Callable[..., float] | None,
        *params: float,
        truth: Domain = FINITE,
        pred: Domain = FINITE,
        step: Callable[..., None] = loops.add_losses,
        width: int = 2,
        merge: Merge = np.add,
    ) -> None:
        self.name = ":".join([(loss or step).__name__, *map(repr, params[:1])])
        self.truth, self.pred, self.width, self.merge = truth, pred, width, merge
        self.params = np.array(params or [0.0])
        self._additive = loss is not None
        self._drivers = _drivers(step, loss)

    def of(self, y: Column, p: Column, w: Column | None, bounds: Array | None = None) -> Array:
        """The summary of two columns. After a bad value, some slot's first number is not finite."""
        rows = len(y)
        if bounds is None and rows <= CHUNK and y.ndim == 1 and type(y) is type(p) is np.ndarray:
            return self._state(y, p, w, None, 1)
        outputs = math.prod(y.shape[1:])
        refuse_size(slot_count(bounds) * outputs * self.width, "A sum for each group and output")

        def build(start: int, stop: int, bounds: Array | None) -> Array:
            return self._state(y[start:stop], p[start:stop], cut(w, start, stop), bounds, outputs)

        with np.errstate(all="ignore"):
            return fold_chunks(build, rows, bounds, max(256, CHUNK // outputs), self.merge)

    def _state(self, y: Column, p: Column, w: Column | None, bounds: Array | None, outputs: int) -> Array:
        for over_rows, over_columns in self._drivers:
            state = np.zeros((1 if bounds is None else len(bounds) - 1, outputs, self.width))
            if y.ndim == 1:
                over_rows(y, p, w, bounds, self.params, state)
            else:
                work = [np.empty((2, max(1, 512 // outputs) * outputs))] if self._additive else []
                over_columns(y, p, w, bounds, self.params, state, *work)
            if over_rows is self._drivers[-1][0] or not is_spoiled(state):
                break
        return state

    def of_numbers(self, y: Array, p: Array, w: Column | None, bounds: Array | None = None) -> Array:
        """As ``of``, for arrays of any dtype and layout."""
        if y.ndim == 2 and len(y) > 4096 and y.strides[0] == y.itemsize and p.strides[0] == p.itemsize:

            def column(j: int) -> Array:
                return self.of_numbers(y[:, j], p[:, j], w, bounds)

            outputs = y.shape[1]
            return np.hstack(run(column, outputs) if len(y) <= CHUNK else list(map(column, range(outputs))))
        return self.of(native(y, NUMBERS, FLOAT64), native(p, NUMBERS, FLOAT64), w, bounds)

    def check(self, y: Column, p: Column, w: Column | None) -> None:
        """Raise for the first bad value. If there is none, the sum has overflowed."""
        self.truth.check(y, "y_true")
        self.pred.check(p, "y_pred")
        WEIGHT.check(w, "sample_weight")


def is_spoiled(state: Array) -> bool:
    if state.shape[0] == state.shape[1] == 1:
        return not math.isfinite(state.item(0))
    return not np.isfinite(state[..., 0]).all()


def _merge_moments(a: Array, b: Array) -> Array:
    merged = a.copy()
    loops.merge_moments(merged.reshape(-1, a.shape[-1]), np.ascontiguousarray(b).reshape(-1, a.shape[-1]))
    return merged


MAX_BINS = 100_000
GIVEN = Sum(losses.given)
SQUARED = Sum(losses.squared)
ABSOLUTE = Sum(losses.absolute)
PERCENTAGE = Sum(losses.percentage)
BRIER = Sum(losses.brier, pred=PROBABILITY)
LARGEST_ERROR = Sum(None, step=loops.add_largest, merge=np.maximum)
MOMENTS = Sum(None, step=loops.add_moments, width=loops.MOMENTS_WIDTH, merge=_merge_moments)
_LOG_LOSS = {
    dtype: Sum(losses.log_loss, float(np.finfo(dtype).eps), pred=PROBABILITY)
    for dtype in (FLOAT64, FLOAT32, np.dtype(np.float16))
}


def log_loss(dtype: np.dtype[Any]) -> Sum:
    """Log loss, clipped at the epsilon of the probabilities' dtype."""
    return _LOG_LOSS.get(dtype) or _LOG_LOSS.get(dtype.newbyteorder("="), _LOG_LOSS[FLOAT64])


@lru_cache(64)
def squared_log(offset: float) -> Sum:
    offset = real(offset, "offset")
    domain = above(-offset, f"a logarithmic error needs values above {0 - offset:g}")
    return Sum(losses.squared_log, offset, truth=domain, pred=domain)


@lru_cache(64)
def pinball(alpha: float) -> Sum:
    return Sum(losses.pinball, real(alpha, "alpha", 0, 1))


@lru_cache(64)
def tweedie(power: float) -> Sum:
    power = real(power, "power")
    if 0 < power < 1:
        raise ValueError(f"power must be at most 0 or at least 1, got {power}.")
    if power == 0:
        return SQUARED
    rule = f"a deviance with power={power:g} needs"
    positive = above(0, f"{rule} positive values")
    truth = (
        FINITE if power < 0 else Domain(0.0, LARGEST, f"{rule} values from 0 up") if power < 2 else positive
    )
    loss = {1.0: losses.poisson, 2.0: losses.gamma}.get(power, losses.tweedie)
    return Sum(loss, power, truth=truth, pred=positive)


def bins(edges: Array) -> Sum:
    """Outcomes and forecasts in each bin. A forecast on an edge belongs to the bin below."""
    return Sum(None, *edges.tolist(), pred=PROBABILITY, step=loops.add_to_bins, width=3 * (len(edges) - 1))


@lru_cache(64)
def equal_bins(count: int) -> Sum:
    return bins(np.linspace(0, 1, count + 1))
