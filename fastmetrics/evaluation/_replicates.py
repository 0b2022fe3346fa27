"""The resampler of each kind of summary. None of them makes a resampled copy of the rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.labels import union
from fastmetrics._inputs.ordering import Ordering
from fastmetrics._kernels import resample as loops
from fastmetrics._kernels.counts import FN, FP, SEEN, TP
from fastmetrics._kernels.curves import CONCORDANT, DISCORDANT, NEGATIVE, PARTIAL, POSITIVE
from fastmetrics._kernels.sums import MOMENTS_WIDTH, RESIDUAL, ROWS, TRUTH, WEIGHT
from fastmetrics._summaries.contests import slots_of
from fastmetrics._summaries.counts import Counts
from fastmetrics._summaries.median import errors_as_scores
from fastmetrics._summaries.order import order_of
from fastmetrics._summaries.ranked import Wanted
from fastmetrics._summaries.resampling import (
    AdditiveResampler,
    Chunk,
    Design,
    Replicates,
    Resampler,
    Terms,
    WeightedResampler,
    by_replicate,
)
from fastmetrics._summaries.scores import as_scores
from fastmetrics._summaries.sums import MOMENTS
from fastmetrics._types import Array
from fastmetrics.evaluation._sources import (
    CountSource,
    IndicatorSource,
    MedianSource,
    RankSource,
    Source,
    SumSource,
)


def resampler_of(source: Source, summary: Any, design: Design) -> Resampler[Any]:
    """The resampler of a source's rows, whose summary under the design's weights is ``summary``."""
    if isinstance(source, SumSource) and source.kind is MOMENTS:
        return MomentResampler(source, _means(summary), design)
    if isinstance(source, SumSource):
        return SumResampler(source, summary, design)
    if isinstance(source, CountSource):
        return CountResampler(source, summary.classes, design)
    if isinstance(source, IndicatorSource):
        return IndicatorResampler(source, summary, design)
    if isinstance(source, RankSource):
        return RankResampler(source, summary, design)
    if isinstance(source, MedianSource):
        return MedianResampler(source, design)
    return WeightedResampler(lambda weights: source.summary(weights, design.bounds), design)


def _row_summaries(source: Source, rows: slice) -> Any:
    """An unweighted summary with each of these rows in a slot of its own."""
    return source.moved(lambda column: column[rows]).summary(None, np.arange(rows.stop - rows.start + 1))


class SumResampler(AdditiveResampler[Array]):
    def __init__(self, source: SumSource, state: Array, design: Design) -> None:
        super().__init__(design, state[0].size, state[0].size)
        self._source, self._shape = source, state.shape[1:]

    def terms(self, rows: slice) -> Terms:
        return Terms(_row_summaries(self._source, rows).reshape(-1, self.width))

    def from_sums(self, sums: Array) -> Array:
        return sums.reshape(-1, *self._shape)


def _means(state: Array) -> Array:
    """The means of the truth and of the residual, as (slots, outputs, 2)."""
    return state[..., [TRUTH, RESIDUAL]] + state[..., [TRUTH + 1, RESIDUAL + 1]]


class MomentResampler(AdditiveResampler[Array]):
    """Plain sums about each slot's ``pivots``, from which a replicate's centred moments follow."""

    def __init__(self, source: SumSource, pivots: Array, design: Design) -> None:
        self._source, self._pivots, self._outputs = source, pivots, pivots.shape[1]
        super().__init__(design, 5 * self._outputs, 5 * self._outputs)
        self._slots = design.slot_of_rows() if len(pivots) > 1 else None

    def terms(self, rows: slice) -> Terms:
        y = self._source.y[rows].astype(float).reshape(-1, self._outputs)
        p = self._source.p[rows].astype(float).reshape(-1, self._outputs)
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
            MomentResampler(self._source, pivots, self.design),
            MomentResampler(other._source, pivots, self.design),
        )


class CountResampler(AdditiveResampler[Counts]):
    def __init__(self, source: CountSource, classes: Array, design: Design) -> None:
        self._source, self._classes = source, classes
        self._truth, self._pred = (side.positions(classes)[:].astype(np.int64) for side in source.labels())
        self._square = len(classes) <= max(source.square, 4)
        self._line = len(classes) + 1 if self._square else 4
        super().__init__(design, len(classes) * self._line, 2)

    def terms(self, rows: slice) -> Terms:
        truth, pred = self._truth[rows], self._pred[rows]
        if self._square:
            return Terms(np.ones((len(truth), 1)), (truth * self._line + pred)[:, None])
        wrong = truth != pred
        cells = np.stack([4 * truth + np.where(wrong, FN, TP), 4 * pred + FP], axis=1)
        return Terms(np.stack([np.ones(len(truth)), wrong], axis=1), cells)

    def from_sums(self, sums: Array) -> Counts:
        cells = sums.reshape(-1, len(self._classes), self._line)
        # A class has been seen where it has any weight, as the truth or as the prediction.
        seen = np.einsum("ijk->ij", cells)  # Several times as fast as `sum` over so short an axis.
        cells[..., -1] = seen + np.einsum("ijk->ik", cells)[:, :-1] if self._square else seen
        return Counts(self._classes, cells, self._square)

    def aligned(self, other: CountResampler) -> tuple[CountResampler, CountResampler] | None:
        if type(self._source) is not type(other._source):  # One counts flags, and the other labels.
            return None
        classes = union(self._classes, other._classes)
        return (
            CountResampler(self._source, classes, self.design),
            CountResampler(other._source, classes, self.design),
        )


class IndicatorResampler(AdditiveResampler[Counts]):
    def __init__(self, source: IndicatorSource, counts: Counts, design: Design) -> None:
        self._source, self._classes, self._lines = source, counts.classes, counts.cells.shape[1]
        super().__init__(design, 3 * self._lines, 3 * self._lines)

    def terms(self, rows: slice) -> Terms:
        return Terms(_row_summaries(self._source, rows).cells[..., :SEEN].reshape(-1, self.width))

    def from_sums(self, sums: Array) -> Counts:
        cells = sums.reshape(-1, self._lines, 3)
        return Counts(self._classes, np.dstack([cells, np.ones(cells.shape[:2])]), False)


class _OrderedContests(NamedTuple):
    """Some contests' entries, in falling order of score within each slot."""

    flags: Array
    tie_ends: Array
    design: Design

    def records(self, replicates: Replicates, wanted: Wanted) -> Array:
        """Rank sums, as (slots, fields, replicates)."""
        slots = len(self.design.bounds) - 1
        records = self._sweep(replicates, wanted.precision, np.empty((slots, 0, len(replicates.keys))))
        if not wanted.limits:
            return records
        # Partial areas take a second sweep, now that each replicate's negatives are known.
        limits = records[:, NEGATIVE, None] * np.array(wanted.limits)[:, None]
        return self._sweep(replicates, wanted.precision, limits)

    def _sweep(self, replicates: Replicates, precision: bool, limits: Array) -> Array:
        def add(chunk: Chunk) -> None:
            flags, tie_ends = self.flags[chunk.rows], self.tie_ends[chunk.rows]
            loops.add_ranks(flags, tie_ends, precision, limits[chunk.slots], *chunk.draws, chunk.out)

        return self.design.sweep(add, replicates, PARTIAL + limits.shape[1])


class RankResampler(Resampler[Array]):
    """Influence is known for one slot with two classes, and for formulas that are linear in its AUC."""

    def __init__(self, source: RankSource, records: Array, design: Design) -> None:
        self._source, self._records, self._design = source, records, design
        self._is_one_contest = source.p.ndim == 1 and len(records) == 1

    @cached_property
    def _ordered(self) -> list[_OrderedContests]:
        ordered = []
        for block in self._source.blocks():
            flags, scores, bounds = block.flags, block.scores, self._design.bounds
            rows = np.arange(self._design.size)
            if block.spread is not None:
                slots = slots_of(block, bounds)
                assert slots is not None
                by_slot = Ordering(slots, len(self._records) * block.size)
                flags, scores, rows = map(by_slot.apply, (flags, scores, block.spread(rows)))
                bounds = by_slot.bounds
            order = order_of(flags, scores, bounds)
            design = self._design.reordered(rows[order.rows], bounds)
            ordered.append(_OrderedContests(order.flags, order.ends, design))
        return ordered

    def replicator(self) -> Callable[[Replicates], Array]:
        ordered, (slots, contests, fields) = self._ordered, self._records.shape

        def replicate(replicates: Replicates) -> Array:
            parts = [block.records(replicates, self._source.wanted) for block in ordered]
            records = np.hstack([part.reshape(slots, -1, len(replicates.keys)) for part in parts])
            return by_replicate(records).reshape(-1, contests, fields)

        return replicate

    @cached_property
    def _auc_influence(self) -> Array:
        record, weights = self._records[0, 0], self._design.weights
        order = order_of(self._source.y, as_scores(self._source.p), None)
        weights = None if weights is None else weights[order.rows]
        effects = np.empty(len(order.rows))
        loops.auc_influence(*order, weights, record[POSITIVE], record[NEGATIVE], self._area(), effects)
        return effects

    def _area(self) -> float:
        record = self._records[0, 0]
        return record[CONCORDANT] / (record[CONCORDANT] + record[DISCORDANT])

    def _slope(self, formula: Callable[[Array], Array]) -> float:
        """How much the formula rises as the AUC goes from 0 to 1: 0 if it reads other sums than the pairs."""
        if not self._is_one_contest:
            return 0.0
        extremes = self._records.repeat(2, axis=0)
        extremes[:, 0, [CONCORDANT, DISCORDANT]] = np.eye(2)
        best, worst = formula(extremes)
        return best - worst

    def influence(self, formula: Callable[[Array], Array]) -> Array | None:
        slope = self._slope(formula)
        if not slope:
            return None
        return self._auc_influence if slope == 1 else slope * self._auc_influence

    def contributions(self, other: RankResampler, formula: Callable[[Array], Array]) -> Array | None:
        """Differences of placements, which, unlike scores, are on one scale in both models.

        Either class's differences add up to the difference in AUC. The class with the more uncertain sum is used.
        """
        if not (self._slope(formula) and other._is_one_contest):
            return None
        effects = self._auc_influence - other._auc_influence
        is_positive = self._source.y[:] != 0
        weighted = effects if self._design.weights is None else effects * self._design.weights[:]
        squares = weighted * (effects if self._design.repeats else weighted)
        use_positives = 2 * squares[is_positive].sum() >= squares.sum()
        is_used = is_positive == use_positives
        effects += (
            is_used
            * (self._area() - other._area())
            / self._records[0, 0, POSITIVE if use_positives else NEGATIVE]
        )
        # Within a cluster the classes' effects may cancel, so there the other class's must stay.
        return effects * is_used if self._design.clusters is None else effects


class MedianResampler(Resampler[Array]):
    def __init__(self, source: MedianSource, design: Design) -> None:
        self._outputs = []
        for y, p in zip(*(column.reshape(len(column), -1).T for column in (source.y, source.p))):
            errors = errors_as_scores(y, p, None, source.check)
            rows = order_of(errors.flags, errors.scores, design.bounds).rows
            self._outputs.append((errors.scores[rows], design.reordered(rows, design.bounds)))

    def replicator(self) -> Callable[[Replicates], Array]:
        return lambda replicates: np.stack(
            [_medians(*output, replicates) for output in self._outputs], axis=1
        )


def _medians(ordered_errors: Array, design: Design, replicates: Replicates) -> Array:
    def add_weights(chunk: Chunk) -> None:
        loops.add_terms(None, np.ones((chunk.rows.stop - chunk.rows.start, 1)), *chunk.draws, chunk.out)

    def add_middles(chunk: Chunk) -> None:
        loops.add_middles(ordered_errors[chunk.rows], totals[chunk.slots], *chunk.draws, chunk.out)

    totals = design.sweep(add_weights, replicates, 1)
    middles = design.sweep(add_middles, replicates, 3)[:, 1:].mean(axis=1)
    return np.where(totals[:, 0] > 0, middles, np.nan).ravel()
