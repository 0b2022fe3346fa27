"""Sums as kinds of summary. They differ only in how they read a batch."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from fastmetrics._inputs.arrays import FLOAT64, FLOATS, NUMBERS, Column, native
from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.domains import FINITE, PROBABILITY
from fastmetrics._inputs.matrices import one_hot_columns
from fastmetrics._inputs.predictions import best_classes
from fastmetrics._summaries.kind import Accepted, Columns
from fastmetrics._summaries.mergeable import Mergeable
from fastmetrics._summaries.resampling import AdditiveResampler, Design
from fastmetrics._summaries.sums import losses
from fastmetrics._summaries.sums.adding import Sum, is_spoiled
from fastmetrics._summaries.sums.by_group import losses_by_group, needs_more_care
from fastmetrics._summaries.sums.class_scores import forecast_losses, top_hits
from fastmetrics._summaries.sums.resampler import MomentResampler, ScaledResampler, SumResampler, means_of
from fastmetrics._types import Array

if TYPE_CHECKING:
    from fastmetrics._summaries.rows import Grouping

_PROBABILITIES = Accepted(pred=PROBABILITY, rows_sum_to_one=True)


@dataclass
class SumColumns(Columns):
    sum: Sum


class Sums(Mergeable[SumColumns, Array]):
    """A state of sums, with shape (slots, outputs, width)."""

    def summarise(self, columns: SumColumns, bounds: Array | None) -> Array:
        state = columns.sum.of(columns.y, columns.p, columns.w, bounds)
        if is_spoiled(state):
            columns.check()
        return state

    def summarise_groups(self, columns: SumColumns, overall: Array, grouping: Grouping) -> Array:
        if columns.sum.loss is None or columns.y.ndim > 1:
            return super().summarise_groups(columns, overall, grouping)
        y, p = self._native(columns)
        state = losses_by_group(columns.sum, y, p, columns.w, grouping.column, grouping.sizes())
        extreme = needs_more_care(columns.sum, state)
        if extreme.any():
            rows, bounds = grouping.rows_of(extreme)
            state, again = self.aligned(
                state, self.summarise(columns.moved(lambda column: column[rows]), bounds)
            )
            state[extreme] = again
        return state

    def _native(self, columns: SumColumns) -> tuple[Column, Column]:
        """The truth and the prediction as kernels read them."""
        return columns.y, columns.p

    def add(self, a: Array, b: Array) -> Array:
        return a + b

    def resampler(self, columns: SumColumns, summary: Array, design: Design) -> AdditiveResampler[Array]:
        return SumResampler(columns, summary, design)

    def shares_a_pass(self, columns: SumColumns) -> bool:
        return columns.y.ndim == 1


class RegressionSums(Sums):
    """A sum over true and predicted numbers."""

    reads = "numbers"

    def __init__(self, of: Sum) -> None:
        self.name, self.sum = f"regression:{of.name}", of
        self._accepted = Accepted(of.truth, of.pred)

    def read(self, batch: Batch) -> SumColumns:
        y, p = batch.numbers
        check = partial(self.sum.check, y, p, batch.weights)
        return SumColumns(y, p, batch.weights, check, self._accepted, self.sum)

    def summarise(self, columns: SumColumns, bounds: Array | None) -> Array:
        y, p = cast(Array, columns.y), cast(Array, columns.p)
        return self.sum.checked(y, p, columns.w, bounds, columns.check)

    def _native(self, columns: SumColumns) -> tuple[Column, Column]:
        y, p = cast(Array, columns.y), cast(Array, columns.p)
        return native(y, NUMBERS, FLOAT64), native(p, NUMBERS, FLOAT64)

    def aligned(self, a: Array, b: Array) -> tuple[Array, Array]:
        return self.sum.aligned(a, b)

    def add(self, a: Array, b: Array) -> Array:
        return self.sum.merge(a, b)

    def resampler(self, columns: SumColumns, summary: Array, design: Design) -> AdditiveResampler[Array]:
        if self.sum.scaling is not None and summary.shape[-1] > self.sum.width:
            y, p = self.sum.scaling.scaled(columns.y[:], columns.p[:], summary[design.slot_of_rows(), :, -1])
            return ScaledResampler(
                self.resampler(replace(columns, y=y, p=p), summary[..., :-1], design), summary
            )
        if self.sum is losses.MOMENTS:
            return MomentResampler(columns, means_of(summary), design)
        return SumResampler(columns, summary, design)


class _OfProbabilities(Sums):
    reads, needs_probabilities = "scores", True


def _losses_of_classes(batch: Batch, brier: bool) -> tuple[Sum, Column, Array]:
    return forecast_losses(true_columns(batch), batch.scores, brier, warns=not batch.is_read_again)


class LogLoss(_OfProbabilities):
    name = "log_loss"

    def read(self, batch: Batch) -> SumColumns:
        scores = batch.scores
        if scores.ndim == 1:
            return _forecasts(batch, losses.log_loss(scores.dtype), batch.truth, scores)
        return _forecasts(batch, *_losses_of_classes(batch, brier=False))


class BrierLoss(_OfProbabilities):
    name = "brier"

    def read(self, batch: Batch) -> SumColumns:
        scores = batch.scores
        if scores.ndim == 1:
            return _forecasts(batch, losses.BRIER, batch.truth, scores)
        of, y, values = _losses_of_classes(batch, brier=True)
        if scores.shape[1] == 2:  # Two columns give the same loss as the positive class's alone.
            values /= 2
        return _forecasts(batch, of, y, values)


class Forecasts(_OfProbabilities):
    """The expected and the observed weight of the positive one of two classes."""

    name = "forecasts"

    def read(self, batch: Batch) -> SumColumns:
        two = batch.two_classes()
        if two is None:
            raise ValueError(
                f"calibration_ratio is for two classes, but there are scores for {batch.scores.shape[1]}."
            )
        return _forecasts(batch, losses.FORECASTS_AND_OUTCOMES, *two)


class CalibrationBins(_OfProbabilities):
    """Outcomes and probabilities in bins of equal width. Of more than two classes, those of the predicted one."""

    def __init__(self, bins: int) -> None:
        self.name, self._sum = f"bins:{bins}", losses.equal_bins(bins)

    def read(self, batch: Batch) -> SumColumns:
        two = batch.two_classes()
        if two is not None:
            return _forecasts(batch, self._sum, *two)
        scores, truth = batch.scores, true_columns(batch)
        best = best_classes(scores)
        if best.min() < 0 or scores.min() < 0:
            batch.check(PROBABILITY)
        confidence = scores[np.arange(batch.size), best].astype(float)
        return _forecasts(batch, self._sum, best == truth[:], confidence)


class TopHits(Sums):
    """The rows whose class is among the ``k`` with the highest scores."""

    reads, needs_class_scores = "scores", True

    def __init__(self, k: int) -> None:
        self.name, self._k = f"top_k:{k}", k

    def read(self, batch: Batch) -> SumColumns:
        scores = batch.scores
        if scores.ndim == 1:
            raise ValueError("top_k_accuracy needs a column of scores for each class.")
        hits = top_hits(true_columns(batch), scores, min(self._k, scores.shape[1]))
        accepted = None if batch.multilabel else Accepted(pred=FINITE)
        return SumColumns(hits, hits, batch.weights, batch.checker(FINITE), accepted, losses.GIVEN)


def true_columns(batch: Batch) -> Column:
    """The column of each row's true class. Indicators must have a single 1 in each row."""
    return one_hot_columns(batch.truth[:], batch.scores, "y_pred") if batch.multilabel else batch.truth


def _forecasts(batch: Batch, of: Sum, outcomes: Column, values: Array) -> SumColumns:
    accepted = None if batch.multilabel else _PROBABILITIES
    check = batch.checker(PROBABILITY)
    return SumColumns(outcomes, native(values, FLOATS, FLOAT64), batch.weights, check, accepted, of)
