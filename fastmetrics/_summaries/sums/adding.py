"""Add rows up into a *state*: one array of shape (slots, outputs, width), laid out as ``_kernels/sums.py`` says."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, FLOAT64, NUMBERS, Column, cut, native, step_for
from fastmetrics._inputs.domains import FINITE, WEIGHT, Domain
from fastmetrics._inputs.limits import refuse_size
from fastmetrics._kernels import losses
from fastmetrics._kernels import sums as loops
from fastmetrics._kernels.compile import kernel
from fastmetrics._kernels.elementary import quick_log_ratio
from fastmetrics._kernels.pool import run
from fastmetrics._summaries.slots import Check, Merge, fold_chunks, slot_count
from fastmetrics._summaries.sums.scaling import Scaling
from fastmetrics._types import Array


class _Kernels(NamedTuple):
    over_rows: Callable[..., None]
    over_columns: Callable[..., None]


def bindings_to_try(loss: Callable[..., float] | None) -> list[dict[str, object]]:
    """The ways to compile a loss. Where there are two, the first is quicker but gives up on extreme values."""
    if loss in (losses.squared_log, losses.poisson, losses.gamma):
        return [{"log_ratio": quick_log_ratio}, {}]
    return [{}]


@cache
def _attempts(step: Callable[..., None], loss: Callable[..., float] | None) -> list[_Kernels]:
    """The kernels to try in turn."""
    over_columns: Callable[..., None] = loops.over_columns if loss is None else loops.losses_over_columns
    return [
        _Kernels(
            kernel(loops.over_rows, step=step, loss=loss, **names),
            kernel(over_columns, step=step, loss=loss, **names),
        )
        for names in bindings_to_try(loss)
    ]


class Sum:
    """One sum over rows: how rows enter it, how two states merge, and which values it takes.

    Most are a ``loss`` of each row, added up with the weights. Others have a ``step`` of their own.
    """

    def __init__(
        self,
        loss: Callable[..., float] | None,
        *params: float,
        truth: Domain = FINITE,
        pred: Domain = FINITE,
        step: Callable[..., None] = loops.add_losses,
        width: int = 2,
        merge: Merge = np.add,
        scaling: Scaling | None = None,
    ) -> None:
        self.name = ":".join([(loss or step).__name__, *map(repr, params[:1])])
        self.truth, self.pred, self.width, self.scaling = truth, pred, width, scaling
        self.params = np.array(params or [0.0])
        self.loss, self._merge = loss, merge
        self._attempts = _attempts(step, loss)

    def of(self, y: Column, p: Column, w: Column | None, bounds: Array | None = None) -> Array:
        """The state of two native columns. After a bad value, some slot's first number is not finite."""
        if bounds is None and len(y) <= CHUNK and y.ndim == 1 and type(y) is type(p) is np.ndarray:
            return self._state(y, p, w, None)
        return self._by_chunks(self._state, self._merge, y, p, w, bounds)

    def of_numbers(self, y: Array, p: Array, w: Column | None, bounds: Array | None = None) -> Array:
        """As ``of``, for arrays of any dtype and layout."""
        if y.ndim == 2 and len(y) > 4096 and y.strides[0] == y.itemsize and p.strides[0] == p.itemsize:

            def column(j: int) -> Array:  # Data frames lie column by column, and are read so without a copy.
                return self.of_numbers(y[:, j], p[:, j], w, bounds)

            outputs = y.shape[1]
            return np.hstack(run(column, outputs) if len(y) <= CHUNK else list(map(column, range(outputs))))
        return self.of(native(y, NUMBERS, FLOAT64), native(p, NUMBERS, FLOAT64), w, bounds)

    def checked(
        self, y: Array, p: Array, w: Column | None, bounds: Array | None = None, check: Check | None = None
    ) -> Array:
        """As ``of_numbers``, but it raises for a bad value, and is right at any scale."""
        state, scaling = self.of_numbers(y, p, w, bounds), self.scaling
        if scaling is not None and scaling.all_safe(state):
            return state
        if is_spoiled(state):
            self.check(y, p, w) if check is None else check()
        if scaling is None:
            return state

        def rescaled(y: Array, p: Array, w: Array | None, bounds: Array | None) -> Array:
            return scaling.rescaled(self._state(y, p, w, bounds), self._state, y, p, w, bounds)

        columns = native(y, NUMBERS, FLOAT64), native(p, NUMBERS, FLOAT64)
        state = self._by_chunks(rescaled, self.merge, *columns, w, bounds)
        return state if state[..., -1].any() else np.ascontiguousarray(state[..., :-1])

    def aligned(self, a: Array, b: Array) -> tuple[Array, Array]:
        """Both states with exponents, if either has them."""
        if self.scaling is None or a.shape[-1] == b.shape[-1]:
            return a, b
        return self.scaling.with_exponents(a), self.scaling.with_exponents(b)

    def merge(self, a: Array, b: Array) -> Array:
        """The state of the rows of two aligned states."""
        if self.scaling is None or a.shape[-1] == self.width:
            return self._merge(a, b)
        return self.scaling.merge(self._merge, a, b)

    def _by_chunks(
        self,
        state_of: Callable[..., Array],
        merge: Merge,
        y: Column,
        p: Column,
        w: Column | None,
        bounds: Array | None,
    ) -> Array:
        outputs = math.prod(y.shape[1:])
        refuse_size(slot_count(bounds) * outputs * self.width, "A sum for each group and output")

        def build(start: int, stop: int, bounds: Array | None) -> Array:
            with np.errstate(all="ignore"):  # Each thread has its own setting.
                return state_of(y[start:stop], p[start:stop], cut(w, start, stop), bounds)

        step = max(256, step_for(len(y) * outputs, y, p, w) // outputs)
        with np.errstate(all="ignore"):
            return fold_chunks(build, len(y), bounds, step, merge)

    def _state(self, y: Column, p: Column, w: Column | None, bounds: Array | None) -> Array:
        slots = 1 if bounds is None else len(bounds) - 1
        for kernels in self._attempts:
            if y.ndim == 1:
                state = np.zeros((slots, 1, self.width))
                kernels.over_rows(y, p, w, bounds, self.params, state)
            else:
                outputs = y.shape[1]
                state = np.zeros((slots, outputs, self.width))
                work = [np.empty((2, max(1, 512 // outputs) * outputs))] if self.loss else []
                kernels.over_columns(y, p, w, bounds, self.params, state, *work)
            if kernels is self._attempts[-1] or not is_spoiled(state):
                break
        return state

    def check(self, y: Column, p: Column, w: Column | None) -> None:
        """Raise for the first bad value. If there is none, the sum has overflowed."""
        self.truth.check(y, "y_true")
        self.pred.check(p, "y_pred")
        WEIGHT.check(w, "sample_weight")


def is_spoiled(state: Array) -> bool:
    """Whether a bad value, or an overflow, has entered a state."""
    if state.shape[0] == state.shape[1] == 1:
        return not math.isfinite(state.item(0))
    return not np.isfinite(state[..., 0]).all()
