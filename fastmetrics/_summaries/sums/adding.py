"""Add rows up into a *state*: one array of shape (slots, outputs, width), laid out as ``_kernels/sums.py`` says."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, FEW, FLOAT64, NUMBERS, Column, cut, native, step_for
from fastmetrics._inputs.domains import FINITE, WEIGHT, Domain
from fastmetrics._inputs.limits import refuse_size
from fastmetrics._kernels import losses
from fastmetrics._kernels import sums as loops
from fastmetrics._kernels.compile import kernel
from fastmetrics._kernels.elementary import quick_parts
from fastmetrics._kernels.groups import each_loss
from fastmetrics._kernels.pool import run, run_chunks
from fastmetrics._kernels.rows import BLOCK
from fastmetrics._summaries.slots import Check, Merge, fold_chunks, merge_slots, slot_count
from fastmetrics._summaries.sums.scaling import Scaling
from fastmetrics._types import Array


class _Kernels(NamedTuple):
    over_rows: Callable[..., object]
    over_columns: Callable[..., object]


WITH_LOGARITHMS = (losses.log_loss, losses.squared_log, losses.poisson, losses.gamma, losses.tweedie)
"""Losses that take so long row by row that it pays to work them out in vectors first."""
_PIECE = 32 * BLOCK
"""Whole blocks of ``over_rows``, so that a sum in pieces has the same bits as one of all rows."""
_QUICK_TWEEDIE = {1.5: losses.tweedie_by_roots, 3.0: losses.inverse_gaussian}


@cache
def compiled(loop: Callable[..., object], **bindings: object) -> Callable[..., object]:
    """``kernel``, once for all the sums that differ only in their parameters."""
    return kernel(loop, **bindings)


def _bindings_to_try(loss: Callable[..., float] | None, param: float) -> list[dict[str, object]]:
    """The ways to compile a loss. Where there are two, the first is quicker but gives up on extreme values."""
    if loss in (losses.squared_log, losses.poisson, losses.gamma):
        return [{"loss": loss, "ratio_parts": quick_parts}, {"loss": loss}]
    if loss is losses.tweedie:
        return [{"loss": _QUICK_TWEEDIE.get(param, losses.quick_tweedie)}, {"loss": loss}]
    return [{"loss": loss}]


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
        self.loss, self._step, self._merge = loss, step, merge
        self._by_products = loss is losses.log_loss
        self.bindings = _bindings_to_try(loss, self.params.item(0))
        over_columns = loops.over_columns if loss is None else loops.losses_over_columns
        self._attempts = [
            _Kernels(
                compiled(loops.over_rows, step=step, **names), compiled(over_columns, step=step, **names)
            )
            for names in self.bindings
        ]

    def of(self, y: Column, p: Column, w: Column | None, bounds: Array | None = None) -> Array:
        """The state of two native columns. After a bad value, some slot's first number is not finite."""
        if bounds is None and type(y) is type(p) is np.ndarray and y.size <= CHUNK:
            return self._state(y, p, w, None)
        return self._by_chunks(self._state, self._merge, y, p, w, bounds)

    def of_numbers(self, y: Array, p: Array, w: Column | None, bounds: Array | None = None) -> Array:
        """As ``of``, for arrays of any dtype and layout."""
        is_small = bounds is None and y.size <= FEW
        if is_small and y.dtype is p.dtype is FLOAT64 and y.flags.carray and p.flags.carray:
            return self._state(y, p, w, None)  # The same as below, where each step shows in so short a call.
        if y.ndim == 2 and y.strides[0] == y.itemsize and p.strides[0] == p.itemsize:
            # Data frames lie column by column, and are read so without a copy.
            rows, outputs = y.shape
            if w is None and bounds is None and rows >= 64 and y.size <= CHUNK:  # Each output as a slot.
                columns = np.arange(0, y.size + 1, rows, dtype=np.int64)
                return self.of_numbers(y.ravel("F"), p.ravel("F"), None, columns).reshape(1, outputs, -1)
            if rows > 4096:

                def column(j: int) -> Array:
                    return self.of_numbers(y[:, j], p[:, j], w, bounds)

                return np.hstack(run(column, outputs) if rows <= CHUNK else list(map(column, range(outputs))))
        if bounds is None and not self._by_products and _are_long_and_strided(y, p):
            return self._by_chunks(partial(self._state, strided=True), self._merge, y, p, w, None)
        return self.of(native(y, NUMBERS, FLOAT64), native(p, NUMBERS, FLOAT64), w, bounds)

    def of_each_row(self, y: Array, p: Array) -> Array:
        """A state with a slot for each row, and without weights."""
        if y.ndim > 1 or self.loss not in WITH_LOGARITHMS:
            return self.of_numbers(y, p, None, np.arange(len(y) + 1))
        state, values = np.ones((len(y), 1, 2)), np.empty(len(y))
        columns = native(y, NUMBERS, FLOAT64)[:], native(p, NUMBERS, FLOAT64)[:]
        compiled(each_loss, **self.bindings[-1])(*columns, self.params.item(0), values)
        state[:, 0, 0] = values
        return state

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

        with np.errstate(all="ignore"):
            if bounds is not None or y.ndim > 1 or len(y) <= CHUNK:
                return fold_chunks(build, len(y), bounds, max(256, CHUNK // outputs), merge)
            # A task takes several chunks of a very long column, and gives each a slot.
            step = step_for(len(y), y, p, w)
            cuts = None if step == CHUNK else np.arange(0, step + 1, CHUNK, dtype=np.int64)

            def of_chunks(start: int, stop: int) -> Array:
                if cuts is None or stop - start == step:
                    return build(start, stop, cuts)
                return build(start, stop, np.append(cuts[cuts < stop - start], stop - start))

            return merge_slots(np.concatenate(run_chunks(of_chunks, len(y), step)), merge)

    def _state(
        self, y: Array, p: Array, w: Column | None, bounds: Array | None, strided: bool = False
    ) -> Array:
        slots = 1 if bounds is None else len(bounds) - 1
        if w is None and self._by_products and y.ndim == 1:
            state = np.zeros((slots, 1, 2))
            loops.log_loss_by_products(y, p, bounds, self.params.item(0), state, np.empty((2, 128)))
            return state
        for kernels in self._attempts:
            if strided:
                state = np.zeros((slots, 1, self.width))
                for slot, piece in _gathered(y, p, w, bounds):
                    kernels.over_rows(*piece, None, self.params, state[slot : slot + 1])
            elif y.ndim == 1:
                state = np.zeros((slots, 1, self.width))
                kernels.over_rows(y, p, w, bounds, self.params, state)
            else:
                state = self._state_of_columns(kernels, y, p, cut(w, 0, len(y)), bounds)
            if kernels is self._attempts[-1] or not is_spoiled(state):
                break
        return state

    def _state_of_columns(
        self, kernels: _Kernels, y: Array, p: Array, w: Array | None, bounds: Array | None
    ) -> Array:
        outputs = y.shape[1]
        state = np.zeros((slot_count(bounds), outputs, self.width))
        if self.loss is not None:
            work = np.empty((2, max(1, 512 // outputs) * outputs))
            kernels.over_columns(y, p, w, bounds, self.params, state, work)
        elif self._step is loops.add_moments and bounds is None and outputs >= 16:
            loops.moments_over_columns(y, p, w, self.params, state, np.empty((6, outputs)))
        else:
            kernels.over_columns(y, p, w, bounds, self.params, state)
        return state

    def check(self, y: Column, p: Column, w: Column | None) -> None:
        """Raise for the first bad value. If there is none, the sum has overflowed."""
        self.truth.check(y, "y_true")
        self.pred.check(p, "y_pred")
        WEIGHT.check(w, "sample_weight")


def _are_long_and_strided(y: Array, p: Array) -> bool:
    """Whether these are vectors such as a matrix's columns, whose copies would take longer than their sums."""
    if y.ndim > 1 or y.size <= 2 * _PIECE or (y.flags.c_contiguous and p.flags.c_contiguous):
        return False
    return y.dtype in NUMBERS and p.dtype in NUMBERS


def _gathered(
    y: Array, p: Array, w: Column | None, bounds: Array | None
) -> Iterator[tuple[int, tuple[Array, Array, Array | None]]]:
    """Each slot's rows in contiguous pieces. They all reuse one buffer, which stays in the cache."""
    buffer = np.empty((2, _PIECE))
    for slot, (first, last) in enumerate(pairwise([0, len(y)] if bounds is None else bounds.tolist())):
        for start in range(first, last, _PIECE):
            stop = min(last, start + _PIECE)
            truth, pred = buffer[0].view(y.dtype)[: stop - start], buffer[1].view(p.dtype)[: stop - start]
            truth[:], pred[:] = y[start:stop], p[start:stop]
            yield slot, (truth, pred, cut(w, start, stop))


def merged_by(loop: Callable[[Array, Array], None], a: Array, b: Array) -> Array:
    """Two states merged by a kernel that adds each row of its second matrix to that row of its first."""
    merged, width = a.copy(), a.shape[-1]
    loop(merged.reshape(-1, width), np.ascontiguousarray(b).reshape(-1, width))
    return merged


def is_spoiled(state: Array) -> bool:
    """Whether a bad value, or an overflow, has entered a state."""
    if state.size == state.shape[2]:  # One slot and one output.
        return not math.isfinite(state.item(0))
    return not np.isfinite(state[..., 0]).all()
