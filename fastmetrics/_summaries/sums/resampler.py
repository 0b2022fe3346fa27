"""How sums change when their rows are weighted anew, found without a resampled copy of the rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics._kernels.sums import MOMENTS_WIDTH, RESIDUAL, ROWS, TRUTH, WEIGHT
from fastmetrics._summaries.resampling import AdditiveResampler, Design, Terms
from fastmetrics._types import Array

if TYPE_CHECKING:
    from fastmetrics._summaries.sums.kind import SumColumns


class SumResampler(AdditiveResampler[Array]):
    def __init__(self, columns: SumColumns, state: Array, design: Design) -> None:
        super().__init__(design, state[0].size, state[0].size)
        self._columns, self._shape = columns, state.shape[1:]

    def terms(self, rows: slice) -> Terms:
        y, p = self._columns.y[rows], self._columns.p[rows]
        return Terms(self._columns.sum.of_each_row(y, p).reshape(-1, self.width))

    def from_sums(self, sums: Array) -> Array:
        return sums.reshape(-1, *self._shape)


def means_of(state: Array) -> Array:
    """The means of the truth and of the residual, as (slots, outputs, 2)."""
    return state[..., [TRUTH, RESIDUAL]] + state[..., [TRUTH + 1, RESIDUAL + 1]]


class MomentResampler(AdditiveResampler[Array]):
    """Plain sums about each slot's ``pivots``, from which a replicate's centred moments follow."""

    def __init__(self, columns: SumColumns, pivots: Array, design: Design) -> None:
        self._columns, self._pivots, self._outputs = columns, pivots, pivots.shape[1]
        super().__init__(design, 5 * self._outputs, 5 * self._outputs)
        self._slots = design.slot_of_rows() if len(pivots) > 1 else None

    def terms(self, rows: slice) -> Terms:
        y = self._columns.y[rows].astype(float).reshape(-1, self._outputs)
        p = self._columns.p[rows].astype(float).reshape(-1, self._outputs)
        pivots = self._pivots if self._slots is None else self._pivots[self._slots[rows]]
        truth, residual = y - pivots[..., 0], y - p - pivots[..., 1]
        values = np.stack([np.ones_like(y), truth, residual, truth * truth, residual * residual], axis=-1)
        return Terms(values.reshape(-1, self.width))

    def from_sums(self, sums: Array) -> Array:
        sums = sums.reshape(-1, self._outputs, 5)
        pivots = self._pivots.repeat(len(sums) // len(self._pivots), axis=0)
        states = np.zeros((len(sums), self._outputs, MOMENTS_WIDTH))
        states[..., WEIGHT] = states[..., ROWS] = sums[..., 0]
        for side, at in enumerate((TRUTH, RESIDUAL)):
            offset, about_pivot = sums[..., 1 + side] / sums[..., 0], sums[..., 3 + side]
            squares = about_pivot - offset * sums[..., 1 + side]
            states[..., at], states[..., at + 1] = pivots[..., side], offset
            states[..., at + 2] = np.where(squares > 1e-13 * about_pivot, squares, 0.0)  # Less is rounding.
        return states

    def aligned(self, other: MomentResampler) -> tuple[MomentResampler, MomentResampler]:
        pivots = (self._pivots + other._pivots) / 2
        return (
            MomentResampler(self._columns, pivots, self.design),
            MomentResampler(other._columns, pivots, self.design),
        )


class ScaledResampler(AdditiveResampler[Array]):
    """Serves a state with exponents, through the ``inner`` resampler of the rows as they were scaled for it."""

    def __init__(self, inner: AdditiveResampler[Array], state: Array) -> None:
        super().__init__(inner.design, inner.width, inner.width)
        self._inner, self._state = inner, state

    def terms(self, rows: slice) -> Terms:
        return self._inner.terms(rows)

    def from_sums(self, sums: Array) -> Array:
        exponents = self._state[..., -1:].repeat(len(sums) // len(self._state), axis=0)
        return np.concatenate([self._inner.from_sums(sums), exponents], axis=-1)

    def aligned(self, other: ScaledResampler) -> None:
        """Each model has a scale of its own."""

    def influence(self, formula: Callable[[Array], Array]) -> Array | None:
        # A slope by a scaled sum could leave the range of float64, but not in units of the value itself.
        units = np.ldexp(1.0, np.frexp(formula(self._state))[1] - 1)
        influence = super().influence(
            lambda states: formula(states) / units.repeat(len(states) // len(units))
        )
        return None if influence is None else influence * units[self.design.slot_of_rows()]
