"""One model's rows as a statistical sample: its units, its effective sizes, and its rows' influence."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from fastmetrics._formulas.metrics import Metric
from fastmetrics._formulas.recipe import Context, Formula
from fastmetrics._inputs.arrays import cut
from fastmetrics._inputs.factorize import factorize
from fastmetrics._summaries.kind import Observations, Summaries, Summary
from fastmetrics._summaries.pieces import Addable, added_up, piece_rows
from fastmetrics._summaries.resampling import MAX_CELLS_PER_TASK, Design, Resampler
from fastmetrics._summaries.rows import Rows
from fastmetrics._summaries.slots import cuts_around
from fastmetrics._types import Array
from fastmetrics.evaluation.intervals.estimates import Spread, UnitEstimates, UnitValues
from fastmetrics.evaluation.intervals.large import FEWEST_ROWS, LargeSample, Piece
from fastmetrics.evaluation.intervals.options import IntervalOptions

if TYPE_CHECKING:
    from fastmetrics.evaluation.intervals.resampling import Replicated

T = TypeVar("T")

REPLICATES_PER_TASK = 128
SAFE_WEIGHTS = (1e-20, 1e20)
"""While the largest weight is in this range, products of several weights keep their digits."""


class Sample(UnitEstimates):
    """Rows in memory, in one or more slots, with their summaries and the design by which they were drawn."""

    def __init__(
        self, options: IntervalOptions, rows: Rows, design: Design, summaries: Summaries, context: Context
    ) -> None:
        super().__init__(options, summaries, context)
        self.rows, self.design = rows, design
        self.replicates: dict[Metric, Replicated] = {}
        """Those of the bootstrap that paired tests have needed so far."""
        self._resamplers: dict[str, Resampler[Summary]] = {}
        self._squared: dict[str, Summary] = {}
        self._large: dict[int, LargeSample] = {}
        self._block_of: tuple[Sample, slice] | None = None
        self._before_scaling: Summaries | None = None

    @classmethod
    def of(
        cls,
        options: IntervalOptions,
        rows: Rows,
        clusters: Array | None,
        context: Context,
        first_row: int = 0,
    ) -> Sample:
        """The sample of summarised rows. ``clusters`` comes from the options, in the order of the rows."""
        given = rows
        if rows.weights is not None and not options.repeats:
            weights = rows.weights[:]
            if exponent := weight_exponent(float(weights.max())):
                rows = rows.reweighted(np.ldexp(weights, exponent))
        repeats = rows.weights is not None and options.repeats
        design = Design(clusters, rows.weights, repeats, rows.slot_bounds(), first_row)
        sample = cls(options, rows, design, rows.summaries(), context)
        if rows is not given:
            sample._before_scaling = given.summaries()
        return sample

    @classmethod
    def of_observations(
        cls, options: IntervalOptions, found: Observations, clusters: Array | None, context: Context
    ) -> Sample:
        """The sample that has a row for each query. ``options`` are those of the queries' rows."""
        name, columns = found.kind.name, found.columns
        rows = Rows({name: found.kind}, {name: columns}, columns.w, len(columns.y), found.bounds)
        return cls.of(options.of_queries, rows, clusters, context)

    def parts(self, metrics: Sequence[Metric]) -> list[tuple[Sample, list[Metric]]]:
        """Each metric with the sample of what it is a mean over: this one, or one with a row for each query."""
        parts: dict[Sample, list[Metric]] = {}
        for metric in metrics:
            parts.setdefault(self._observed.get(metric.recipe.kind.name, self), []).append(metric)
        return list(parts.items())

    @cached_property
    def _observed(self) -> dict[str, Sample]:
        samples, rows = {}, self.rows
        for name, kind in rows.kinds.items():
            found = kind.observations(rows.columns[name], self.summaries[name], rows.bounds)
            if found is not None:
                clusters = self.design.clusters if self.options.has_cluster else None
                clusters = None if clusters is None else clusters[found.first_rows()]
                samples[name] = Sample.of_observations(self.options, found, clusters, self.context)
        return samples

    def value(self, metric: Metric) -> Array:
        recipe, value = metric.recipe, super().value(metric)
        if self._before_scaling is not None and not metric.built_in:  # Only a user's metric can be a total.
            before = recipe.formula(self._before_scaling[recipe.kind.name], self.context)
            if not np.allclose(value, before, rtol=1e-6, atol=0, equal_nan=True):
                raise ValueError(
                    f"The metric {metric.key!r} depends on the scale of the weights, so its interval needs "
                    f"the largest weight to lie between {SAFE_WEIGHTS[0]:g} and {SAFE_WEIGHTS[1]:g}."
                )
        return value

    def truth(self, metric: Metric) -> Array:
        """The truth as the metric reads it."""
        return self.rows.columns[metric.recipe.kind.name].y[:]

    def predictions(self, metric: Metric) -> Array:
        """The predictions as the metric reads them."""
        return self.rows.columns[metric.recipe.kind.name].p[:]

    def resampler(self, metric: Metric) -> Resampler[Summary]:
        name = metric.recipe.kind.name
        if name not in self._resamplers:
            self._resamplers[name] = self.rows.kinds[name].resampler(
                self.rows.columns[name], self.summaries[name], self.design
            )
        return self._resamplers[name]

    def cells_per_slot(self, metrics: Sequence[Metric]) -> int:
        names = {metric.recipe.kind.name for metric in metrics}
        return sum(self.rows.kinds[name].cells(self.summaries[name])[0].size for name in names)

    def blocks(self, metrics: Sequence[Metric]) -> Iterator[Sample]:
        """The sample cut into runs of slots, each few enough that its replicates fit in memory."""
        bounds = self.design.bounds
        if len(bounds) == 2:
            yield self
            return
        summary_cells = self.cells_per_slot(metrics) * REPLICATES_PER_TASK
        value_cells = len(self.options.bootstrap_keys) * len(metrics)
        step = max(1, MAX_CELLS_PER_TASK // max(summary_cells, value_cells))
        for first in range(0, len(bounds) - 1, step):
            yield self.at(slice(first, first + step))

    def runs(self) -> list[slice]:
        """The slots in order: each large one by itself, and the others in runs."""
        large = np.flatnonzero(np.diff(self.design.bounds) >= FEWEST_ROWS)
        cuts = cuts_around(large, self.design.bounds)
        return list(map(slice, cuts, cuts[1:]))

    def large(self, slot: int) -> LargeSample | None:
        """One slot as a sample that is read in pieces; None if it has too few rows for that."""
        start, stop = self.design.bounds[slot : slot + 2].tolist()
        if stop - start >= FEWEST_ROWS and slot not in self._large:
            alone = self.slot(slot)
            self._large[slot] = LargeSample(
                self.options, alone.rows.kinds, alone.summaries, self.context, _Slices(alone)
            )
        return self._large.get(slot)

    def slot(self, index: int) -> Sample:
        """One slot as a sample of its own, whose rows are numbered from 0."""
        if len(self.design.bounds) == 2 and not self.design.first_row:
            return self
        return self.at(slice(index, index + 1), first_row=0)

    def at(self, slots: slice, first_row: int | None = None) -> Sample:
        """Some consecutive slots. By default their rows keep their numbers, and so their draws."""
        if first_row is None and not slots.start and slots.stop >= len(self.design.bounds) - 1:
            return self
        bounds = self.design.bounds[slots.start : slots.stop + 1]
        start, stop = int(bounds[0]), int(bounds[-1])
        rows = self.rows.moved(lambda column: column[start:stop], bounds - start)
        clusters = None if self.design.clusters is None else self.design.clusters[start:stop]
        first_row = self.design.first_row + start if first_row is None else first_row
        design = Design(clusters, rows.weights, self.design.repeats, bounds - start, first_row)
        summaries = {name: rows.kinds[name].take(summary, slots) for name, summary in self.summaries.items()}
        block = Sample(self.options, rows, design, summaries, self.context)
        block._block_of = self, slots
        return block

    def _under_weights_and_squares(self, name: str) -> tuple[Summary, Summary]:
        return self.summaries[name], self._with_squared_weights(name)

    def _with_squared_weights(self, name: str) -> Summary:
        if name not in self._squared:
            # By itself, a block might find fewer classes than its summary has.
            if self._block_of is not None:
                whole, slots = self._block_of
                self._squared[name] = self.rows.kinds[name].take(whole._with_squared_weights(name), slots)
            else:
                assert self.rows.weights is not None
                squares = np.square(self.rows.weights[:])
                self._squared[name] = self.rows.reweighted(squares).summary(name)
        return self._squared[name]

    @cached_property
    def _clusters_by_slot(self) -> tuple[Array, Array]:
        """Each row's unit, numbered through the slots, and the slots' bounds among those units."""
        assert self.design.clusters is not None
        clusters, distinct = factorize(self.design.clusters, "cluster")
        if len(self.design.bounds) == 2:
            return clusters, np.array([0, len(distinct)], np.int64)
        units, pairs = factorize(self.design.slot_of_rows() * len(distinct) + clusters, "cluster")
        return units, pairs.searchsorted(np.arange(len(self.design.bounds), dtype=np.int64) * len(distinct))

    def by_unit(self, per_weight: Array) -> UnitValues:
        """Each unit's total, of row values that are given per unit of weight."""
        design = self.design
        weights = None if design.weights is None else design.weights[:]
        if design.repeats and design.clusters is None:
            return UnitValues(per_weight, weights, design.bounds)
        if design.repeats:  # All rows of a query have its weight.
            units, bounds = self._clusters_by_slot
            repeats = np.empty(bounds[-1])
            repeats[units] = weights
            return UnitValues(np.bincount(units, per_weight), repeats, bounds)
        values = per_weight if weights is None else per_weight * weights
        if design.clusters is None:
            return UnitValues(values, None, design.bounds)
        units, bounds = self._clusters_by_slot
        return UnitValues(np.bincount(units, values), None, bounds)

    @property
    def units(self) -> Array:
        return self._units

    @cached_property
    def _units(self) -> Array:
        design = self.design
        if design.weights is None:
            totals = np.diff(design.bounds).astype(float)
        else:
            totals = np.add.reduceat(design.weights[:], design.bounds[:-1])
        if self.options.independent:
            return totals
        return np.square(totals / self.by_unit(np.ones(design.size)).spread().deviation)

    def influence(self, metric: Metric, formula: Formula) -> Array | None:
        """The derivative of a recipe's formula by each row's weight, where that is known and tells its variance."""
        if metric.recipe.influence != "always":
            return None
        return self.resampler(metric).influence(self.bound(formula))

    def spread(self, metric: Metric, formula: Formula) -> Spread | None:
        influence = self.influence(metric, formula)
        return None if influence is None else self.by_unit(influence).spread()


def weight_exponent(largest: float) -> int:
    """The power of two by which to multiply weights, of which only the ratios matter. It is 0 for ordinary ones."""
    return 0 if not largest or SAFE_WEIGHTS[0] < largest < SAFE_WEIGHTS[1] else -math.frexp(largest)[1]


class _Slices:
    """The ``Pieces`` of a sample with one slot."""

    def __init__(self, sample: Sample) -> None:
        self._columns, self._design, self.size = sample.rows.columns, sample.design, sample.design.size
        self._kinds = sample.rows.kinds
        self._step = piece_rows(max(math.prod(columns.p.shape[1:]) for columns in self._columns.values()))

    def _piece(self, start: int, rows: int) -> Piece:
        stop = min(start + rows, self.size)
        clusters, weights, repeats, *_ = self._design
        clusters, bounds = cut(clusters, start, stop), np.array([0, stop - start], np.int64)
        design = Design(clusters, cut(weights, start, stop), repeats, bounds, start)
        return Piece(self._kinds, lambda name: self._columns[name].part(start, stop), design)

    def added_up(self, task: Callable[..., Addable], *others: _Slices) -> Addable:
        def of_piece(index: int) -> Addable:
            return task(*(slices._piece(index * self._step, self._step) for slices in (self, *others)))

        return added_up(of_piece, -(-self.size // self._step))

    def of_first(self, task: Callable[[Piece], T]) -> T:
        return task(self._piece(0, self._step))
