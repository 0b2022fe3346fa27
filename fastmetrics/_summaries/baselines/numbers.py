"""A regression's mean loss beside that of the truth's own mean or quantile.

A state has the shape (slots, outputs, fields). Pinball losses lack the last field.
"""

from __future__ import annotations

import sys
from typing import cast

import numpy as np

from fastmetrics._inputs.arrays import Column
from fastmetrics._inputs.batch import Batch
from fastmetrics._kernels.ratios import add_constant_losses
from fastmetrics._kernels.sums import TRUTH
from fastmetrics._summaries.baselines.quantiles import weighted_quantiles
from fastmetrics._summaries.kind import Accepted, Columns
from fastmetrics._summaries.mergeable import Mergeable
from fastmetrics._summaries.resampling import AdditiveResampler, Design, Resampler, Terms
from fastmetrics._summaries.sums import losses
from fastmetrics._summaries.sums.adding import Sum
from fastmetrics._summaries.sums.resampler import means_of
from fastmetrics._summaries.whole_rows.kind import WholeRows, number_columns
from fastmetrics._types import Array

LOSS, BASELINE_LOSS, WEIGHT, MEAN = range(4)


def _mean_loss(state: Array) -> Array:
    """From the state of a sum, which may have an exponent. It is 0 in a slot without weight."""
    weight = state[..., 1]
    mean = state[..., 0] / np.where(weight > 0, weight, 1)
    return mean if state.shape[-1] == 2 else np.ldexp(mean, state[..., 2].astype(np.int32))


def _constant_loss(of: Sum, y: Array, constants: Array, w: Column | None, bounds: Array | None) -> Array:
    """The mean loss of predicting ``constants``, which have the shape (slots, outputs)."""
    if bounds is None and y.ndim == 1 and of.scaling is None:  # This spares writing out the predictions.
        of_constant = Sum(of.loss, of.params.item(0), constants.item(), step=add_constant_losses)
        return _mean_loss(of_constant.of_numbers(y, y, w))
    if bounds is None:
        return _mean_loss(of.checked(y, np.broadcast_to(constants[0], y.shape), w))
    return _mean_loss(of.checked(y, constants.repeat(np.diff(bounds), axis=0).reshape(y.shape), w, bounds))


def _each_loss(of: Sum, y: Array, p: Array) -> Array:
    """The loss of each element."""
    return of.of_each_row(y.ravel(), p.ravel())[:, 0, 0].reshape(y.shape)


class Deviances(Mergeable[Columns, Array]):
    """Tweedie deviances of any power but 0.

    Like a variance, the deviance from the mean is that within some parts plus that of their means.
    So states merge with no subtraction to cancel digits.
    """

    reads = "numbers"

    def __init__(self, power: float) -> None:
        self.sum = losses.tweedie(power)
        self.name = f"baseline:{self.sum.name}"
        # A deviance needs a positive prediction. Under a negative power, it has a limit as that nears 0.
        # Under any other, a mean of 0 is that of a constant truth, whose deviance is not used.
        self._instead_of_zero = sys.float_info.min if power < 0 else 1.0

    def read(self, batch: Batch) -> Columns:
        return number_columns(self.sum, batch, Accepted(self.sum.truth, self.sum.pred))

    def summarise(self, columns: Columns, bounds: Array | None) -> Array:
        y, p, w = cast(Array, columns.y), cast(Array, columns.p), columns.w
        of_model = self.sum.checked(y, p, w, bounds, columns.check)
        moments = losses.MOMENTS.of_numbers(y, y, w, bounds)  # Only those of the truth are used.
        state = np.empty((*of_model.shape[:2], 4))
        state[..., LOSS], state[..., WEIGHT] = _mean_loss(of_model), of_model[..., 1]
        state[..., MEAN] = means = means_of(moments)[..., 0]
        baseline = _constant_loss(self.sum, y, self._positive(means), w, bounds)
        is_constant = moments[..., TRUTH + 2] == 0
        state[..., BASELINE_LOSS] = np.where(is_constant, 0.0, baseline)
        return state

    def _positive(self, means: Array) -> Array:
        return np.where(means > 0, means, self._instead_of_zero)

    def add(self, a: Array, b: Array) -> Array:
        merged = np.zeros_like(a)
        merged[..., WEIGHT] = weight = a[..., WEIGHT] + b[..., WEIGHT]
        of_a, of_b = (part[..., WEIGHT] / np.where(weight > 0, weight, 1) for part in (a, b))
        same_mean = a[..., MEAN] == b[..., MEAN]
        mean = np.where(same_mean, a[..., MEAN], of_a * a[..., MEAN] + of_b * b[..., MEAN])
        merged[..., MEAN] = mean
        for part, share in ((a, of_a), (b, of_b)):
            apart = (share > 0) & (part[..., MEAN] != mean)
            between = np.where(apart, _each_loss(self.sum, part[..., MEAN], self._positive(mean)), 0.0)
            merged[..., LOSS] += share * part[..., LOSS]
            merged[..., BASELINE_LOSS] += share * (part[..., BASELINE_LOSS] + between)
        return merged

    def resampler(self, columns: Columns, summary: Array, design: Design) -> Resampler[Array]:
        return _MovingMean(self.sum, columns, self._positive(summary[..., MEAN]), design)


class PinballLosses(WholeRows):
    reads = "numbers"

    def __init__(self, alpha: float) -> None:
        self.sum, self._alpha = losses.pinball(alpha), float(alpha)
        self.name = f"baseline:{self.sum.name}"

    def read(self, batch: Batch) -> Columns:
        return number_columns(self.sum, batch)

    def summarise(self, columns: Columns, bounds: Array | None) -> Array:
        y, p, w = cast(Array, columns.y), cast(Array, columns.p), columns.w
        of_model = self.sum.checked(y, p, w, bounds, columns.check)
        state = np.empty((*of_model.shape[:2], 3))
        state[..., LOSS], state[..., WEIGHT] = _mean_loss(of_model), of_model[..., 1]
        state[..., BASELINE_LOSS] = _constant_loss(self.sum, y, self._quantiles(columns, bounds), w, bounds)
        return state

    def _quantiles(self, columns: Columns, bounds: Array | None) -> Array:
        """A constant with the least loss, as (slots, outputs). Where there are several, any one will do."""
        outputs = cast(Array, columns.y).reshape(len(columns.y), -1).T
        if columns.w is None and bounds is None:
            place = min(int(self._alpha * outputs.shape[1]), outputs.shape[1] - 1)
            ordered = outputs.astype(np.float64, order="C")
            ordered.partition(place)
            return ordered[None, :, place]
        of_outputs = [weighted_quantiles(y, columns.w, self._alpha, bounds, columns.check) for y in outputs]
        return np.array(of_outputs).T

    def resampler(self, columns: Columns, summary: Array, design: Design) -> Resampler[Array]:
        return _FixedBaseline(self.sum, columns, self._quantiles(columns, design.bounds), design)


class _FixedBaseline(AdditiveResampler[Array]):
    """Keeps each slot's constant. Its loss is at a minimum, so finding it anew would change little."""

    def __init__(self, of: Sum, columns: Columns, constants: Array, design: Design) -> None:
        self._sum, self._columns, self._constants, self._outputs = of, columns, constants, constants.shape[1]
        super().__init__(design, 4 * self._outputs, 4 * self._outputs)
        self._slots = design.slot_of_rows()

    def terms(self, rows: slice) -> Terms:
        y, p = (column[rows].reshape(-1, self._outputs) for column in (self._columns.y, self._columns.p))
        values, constants = np.ones((*y.shape, 4)), self._constants[self._slots[rows]]
        values[..., LOSS] = _each_loss(self._sum, y, p)
        values[..., BASELINE_LOSS] = _each_loss(self._sum, y, constants)
        values[..., MEAN] = y - constants
        return Terms(values.reshape(-1, self.width))

    def from_sums(self, sums: Array) -> Array:
        return self._means(sums)[..., :MEAN]

    def _means(self, sums: Array) -> Array:
        sums = sums.reshape(-1, self._outputs, 4)
        return sums / sums[..., WEIGHT, None]


class _MovingMean(_FixedBaseline):
    """The deviance from a replicate's own mean is that from the constant, less that between the two."""

    def from_sums(self, sums: Array) -> Array:
        state = self._means(sums)
        constants = self._constants.repeat(len(state) // len(self._constants), axis=0)
        state[..., MEAN] += constants
        baseline = state[..., BASELINE_LOSS] - _each_loss(self._sum, state[..., MEAN], constants)
        is_rounding = baseline < 1e-13 * state[..., BASELINE_LOSS]
        state[..., BASELINE_LOSS] = np.where(is_rounding, 0.0, baseline)
        return state
