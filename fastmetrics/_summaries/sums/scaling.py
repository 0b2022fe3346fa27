"""Sums of values so large or so small that their squares leave the range of float64.

The rows of such a slot are multiplied by a power of two, which is exact, and its state gets one more
number at the end: the exponent of two by which its sum must be multiplied again. Ordinary rows never
come here, and their states have no such number.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from fastmetrics._kernels.sums import MOMENTS_WIDTH
from fastmetrics._summaries.slots import Merge
from fastmetrics._types import Array

SMALLEST, LARGEST = 2.0**-800, 2.0**900
"""Sums between these have lost nothing to underflow, and have room for any number of merges."""
TARGET_EXPONENT = 300
"""A slot's largest value is brought to 2 to this power, which leaves room for sums and for small values."""
LARGEST_TARGET = 450
"""Heavy weights lower that power, and light ones raise it up to this, whose square is still in range."""


class Scaling(ABC):
    """How one kind of sum responds when its rows are multiplied by a constant."""

    degree: int
    """The sum grows by this power of the constant."""
    width: int
    powers: Array
    """Each number of the state grows by this power of the constant."""

    @abstractmethod
    def safe(self, fields: Array | list[float]) -> Array | bool:
        """Whether a state's numbers can be trusted. They are not after a bad value either."""

    @abstractmethod
    def relevant(self, y: Array, p: Array) -> tuple[Array, Array, Array]:
        """The truth and prediction to scale, and each row's magnitude."""

    def all_safe(self, state: Array) -> bool:
        if state.size == self.width:  # One slot and one output, for which Python numbers are quickest.
            return self.safe(state.tolist()[0][0]) is True
        with np.errstate(all="ignore"):
            return np.count_nonzero(self.safe(state.T)) == state.shape[0] * state.shape[1]

    def rescaled(
        self,
        state: Array,
        summarise: Callable[..., Array],
        y: Array,
        p: Array,
        w: Array | None,
        bounds: Array | None,
    ) -> Array:
        """The state of these checked rows with exponents, and with its unsafe slots summed again."""
        bounds = np.array([0, len(y)]) if bounds is None else bounds
        y, p = y.reshape(len(y), -1), p.reshape(len(p), -1)
        unsafe, sizes = ~np.asarray(self.safe(state.T)), np.diff(bounds)
        state = self.with_exponents(state)
        for output in np.flatnonzero(unsafe.any(axis=1)):
            slots = unsafe[output] & (sizes > 0)
            rows = slice(None) if slots.all() else slots.repeat(sizes)
            local = np.append(0, sizes[slots].cumsum(dtype=np.int64))
            truth, pred = y[rows, output].astype(float), p[rows, output].astype(float)
            weights = None if w is None else w[rows]
            if weights is not None:  # A row that does not count must not set the scale.
                truth[weights == 0] = pred[weights == 0] = 0
            truth, pred, magnitudes = self.relevant(truth, pred)
            largest = np.maximum.reduceat(magnitudes, local[:-1])
            heaviest = 1.0 if weights is None else np.maximum.reduceat(weights, local[:-1])
            target = np.minimum(TARGET_EXPONENT - np.frexp(heaviest)[1] // self.degree, LARGEST_TARGET)
            exponents = np.where(largest > 0, np.frexp(largest)[1] - target, 0)
            down = -exponents.repeat(sizes[slots])
            state[slots, output, :-1] = summarise(
                np.ldexp(truth, down), np.ldexp(pred, down), weights, local
            )[:, 0]
            state[slots, output, -1] = exponents * self.degree
        return state

    def scaled(self, y: Array, p: Array, exponents: Array) -> tuple[Array, Array]:
        """Rows as they entered a state, given each one's exponents there."""
        truth, pred, _ = self.relevant(y.astype(float), p.astype(float))
        down = (-exponents / self.degree).astype(np.int32).reshape(y.shape)
        return np.ldexp(truth, down), np.ldexp(pred, down)

    def with_exponents(self, state: Array) -> Array:
        if state.shape[-1] > self.width:
            return state
        return np.concatenate([state, np.zeros_like(state[..., :1])], axis=-1)

    def merge(self, merge: Merge, a: Array, b: Array) -> Array:
        """Merge two states with exponents, each slot at the greater of the two scales."""
        of_a, of_b = (
            np.where(state[..., :-1][..., self.powers > 0].any(axis=-1), state[..., -1], -np.inf)
            for state in (a, b)
        )
        exponents = np.nan_to_num(np.maximum(of_a, of_b), neginf=0)  # A sum of zeros fits any scale.

        def at_common_scale(state: Array) -> Array:
            shift = (state[..., -1] - exponents)[..., None] / self.degree * self.powers
            return np.ldexp(state[..., :-1], shift.astype(np.int32))

        with np.errstate(under="ignore"):
            merged = merge(at_common_scale(a), at_common_scale(b))
        return np.concatenate([merged, exponents[..., None]], axis=-1)


class _OfErrors(Scaling):
    """A loss that depends on ``y - p`` alone."""

    def __init__(self, degree: int, smallest: float) -> None:
        self.degree, self.width, self.powers, self._smallest = degree, 2, np.array([degree, 0]), smallest

    def all_safe(self, state: Array) -> bool:
        if state.size == 2:  # This spares a small call a twentieth of its time.
            return self._smallest <= state.item(0) <= LARGEST
        return super().all_safe(state)

    def safe(self, fields: Array | list[float]) -> Array | bool:
        return (fields[0] >= self._smallest) & (fields[0] <= LARGEST)

    def relevant(self, y: Array, p: Array) -> tuple[Array, Array, Array]:
        exact = y == p  # Such rows add nothing, and could be too large to scale up.
        y[exact] = p[exact] = 0
        return y, p, np.minimum(np.abs(y - p), np.finfo(float).max)


class _OfMagnitudes(Scaling):
    """The sums of absolute errors and of absolute truths."""

    degree, width, powers = 1, 2, np.array([1, 1])

    def safe(self, fields: Array | list[float]) -> Array | bool:
        errors, truths = fields
        return (errors <= LARGEST) & (truths >= SMALLEST) & (truths <= LARGEST)

    def relevant(self, y: Array, p: Array) -> tuple[Array, Array, Array]:
        return y, p, np.maximum(np.abs(y), np.abs(p))


class _OfMoments(Scaling):
    degree, width, powers = 2, MOMENTS_WIDTH, np.array([0, 0, 0, 1, 1, 2, 1, 1, 2])

    def safe(self, fields: Array | list[float]) -> Array | bool:
        check, _, _, truth_pivot, _, truth_squares, residual_pivot, _, residual_squares = fields
        truth = truth_pivot * truth_pivot + truth_squares
        # The check is 0, or NaN after a bad value.
        return (truth >= SMALLEST) & (
            truth + residual_pivot * residual_pivot + residual_squares + check <= LARGEST
        )

    def relevant(self, y: Array, p: Array) -> tuple[Array, Array, Array]:
        return y, p, np.maximum(np.abs(y), np.abs(p))


ERRORS, SQUARES, VARIANCES = _OfErrors(1, 0.0), _OfErrors(2, SMALLEST), _OfMoments()
SIGNED_ERRORS, MAGNITUDES = _OfErrors(1, -LARGEST), _OfMagnitudes()
