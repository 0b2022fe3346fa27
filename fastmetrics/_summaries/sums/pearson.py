"""The mergeable summary behind Pearson's correlation. ``_kernels/pearson.py`` gives its layout."""

from __future__ import annotations

from functools import partial

import numpy as np

from fastmetrics._kernels import pearson as loops
from fastmetrics._kernels.pearson import CORRELATION, PREDICTION, SHRINK, TRUTH, WEIGHT, WIDTH
from fastmetrics._summaries.resampling import AdditiveResampler, Design, Terms
from fastmetrics._summaries.sums.adding import Sum, merged_by
from fastmetrics._summaries.sums.kind import RegressionSums, SumColumns
from fastmetrics._types import Array

_TERMS = 6
"""A row's terms in a resample: 1, y, p, y², p² and y p."""
_ROUNDING = 1e-13
"""A variance below this share of the mean square is only rounding."""

PEARSON = Sum(None, step=loops.add_correlation, width=WIDTH, merge=partial(merged_by, loops.merge_states))


def correlation(fields: Array) -> Array:
    """Of a transposed state; NaN where a column is constant."""
    varies = (fields[TRUTH + 2] > 0) & (fields[PREDICTION + 2] > 0)
    return np.where(varies, np.minimum(np.maximum(fields[CORRELATION], -1.0), 1.0), np.nan)


def deviations(fields: Array) -> Array:
    """The product of both standard deviations, by which the covariance is divided."""
    return fields[TRUTH + 2] * fields[PREDICTION + 2]


class Correlations(RegressionSums):
    def __init__(self) -> None:
        super().__init__(PEARSON)

    def resampler(self, columns: SumColumns, summary: Array, design: Design) -> AdditiveResampler[Array]:
        return _StandardisedResampler(columns, summary, design)


class _StandardisedResampler(AdditiveResampler[Array]):
    """Plain sums of both columns in standard units, in which no square leaves the range of float64."""

    def __init__(self, columns: SumColumns, state: Array, design: Design) -> None:
        self._columns, self._state, self._outputs = columns, state, state.shape[1]
        super().__init__(design, _TERMS * self._outputs, _TERMS * self._outputs)
        self._slots = design.slot_of_rows() if len(state) > 1 else None

    def _standardised(self, values: Array, at: int, rows: slice) -> Array:
        moments = self._state[..., at : at + 3]
        moments = moments if self._slots is None else moments[self._slots[rows]]
        pivot, offset, deviation = np.moveaxis(moments, -1, 0)
        centred = SHRINK * values.astype(float).reshape(-1, self._outputs) - pivot - offset
        if self.design.weights is not None:  # Such a row could be beyond float64 in these units.
            centred[self.design.weights[rows] == 0] = 0
        return centred / np.where(deviation > 0, deviation, np.inf)

    def terms(self, rows: slice) -> Terms:
        y = self._standardised(self._columns.y[rows], TRUTH, rows)
        p = self._standardised(self._columns.p[rows], PREDICTION, rows)
        return Terms(np.stack([np.ones_like(y), y, p, y * y, p * p, y * p], axis=-1).reshape(-1, self.width))

    def aligned(self, other: _StandardisedResampler) -> None:
        """Each model has units of its own, so even a row with equal predictions has unequal terms."""

    def from_sums(self, sums: Array) -> Array:
        sums = sums.reshape(-1, self._outputs, _TERMS)
        _, y, p, y_square, p_square, product = np.moveaxis(sums / sums[..., :1], -1, 0)
        states = np.zeros((len(sums), self._outputs, WIDTH))
        for at, mean, square in ((TRUTH, y, y_square), (PREDICTION, p, p_square)):
            variance = square - mean * mean
            states[..., at + 2] = np.sqrt(np.where(variance > _ROUNDING * square, variance, 0))
        states[..., CORRELATION] = (product - y * p) / (states[..., TRUTH + 2] * states[..., PREDICTION + 2])
        states[..., WEIGHT] = sums[..., 0]
        return states
