"""One model's rows as a statistical sample: its units, its effective sizes, and its rows' influence."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastmetrics._formulas.metrics import Metric
from fastmetrics._formulas.recipe import Context, Formula
from fastmetrics._inputs.factorize import factorize
from fastmetrics._kernels.resample import add_powers
from fastmetrics._summaries.kind import Summaries, Summary
from fastmetrics._summaries.resampling import MAX_CELLS_PER_TASK, Design, Resampler
from fastmetrics._summaries.rows import Rows
from fastmetrics._types import Array
from fastmetrics.evaluation.intervals.options import IntervalOptions

if TYPE_CHECKING:
    from fastmetrics.evaluation.intervals.resampling import Replicated

REPLICATES_PER_TASK = 128
SAFE_WEIGHTS = (1e-20, 1e20)
"""While the largest weight is in this range, products of several weights keep their digits."""


class Spread(NamedTuple):
    """Of a sum over independent units, in each slot."""

    deviation: Array
    skewness: Array
    carriers: Array
    """Among how many units the variance is shared, in effect."""


class UnitValues(NamedTuple):
    """A number for each unit, in the order of the slots. With ``repeats``, each stands for so many units."""

    values: Array
    repeats: Array | None
    bounds: Array

    def spread(self) -> Spread:
        """That of the values' sum, if their mean is 0."""
        sums = np.empty((len(self.bounds) - 1, 4))
        add_powers(self.values, self.repeats, self.bounds, sums)
        largest, squares, cubes, fourths = sums.T
        skewness = np.where(squares > 0, cubes / squares**1.5, 0.0)
        return Spread(largest * np.sqrt(squares), skewness, np.where(squares > 0, squares**2 / fourths, 0.0))


class Sample:
    """Rows in one or more slots, with their summaries and the design by which they were drawn."""

    def __init__(
        self, options: IntervalOptions, rows: Rows, design: Design, summaries: Summaries, context: Context
    ) -> None:
        self.options, self.rows, self.design = options, rows, design
        self.summaries, self.context = summaries, context
        self.replicates: dict[Metric, Replicated] = {}
        """Those of the bootstrap that paired tests have needed so far."""
        self._resamplers: dict[str, Resampler[Summary]] = {}
        self._squared: dict[str, Summary] = {}
        self._block_of: tuple[Sample, slice] | None = None
        self._before_scaling: Summaries | None = None

    @classmethod
    def of(
        cls,
        options: IntervalOptions,
        rows: Rows,
        clusters: Array | None,
        context: Context,
    ) -> Sample:
        """The sample of summarised rows. ``clusters`` comes from the options, in the order of the rows."""
        given = rows
        if rows.weights is not None and not options.independent:
            weights = rows.weights[:]
            largest = float(weights.max())
            if largest and not SAFE_WEIGHTS[0] < largest < SAFE_WEIGHTS[1]:
                rows = rows.reweighted(np.ldexp(weights, -math.frexp(largest)[1]))
        repeats = rows.weights is not None and options.independent
        design = Design(clusters, rows.weights, repeats, rows.slot_bounds())
        sample = cls(options, rows, design, rows.summaries(), context)
        if rows is not given:
            sample._before_scaling = given.summaries()
        return sample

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
                columns, clusters = found.columns, self.design.clusters if self.options.has_cluster else None
                as_rows = Rows({name: found.kind}, {name: columns}, columns.w, len(columns.y), found.bounds)
                clusters = None if clusters is None else clusters[found.first_rows()]
                samples[name] = Sample.of(self.options.of_queries, as_rows, clusters, self.context)
        return samples

    def summary(self, metric: Metric) -> Summary:
        return self.summaries[metric.recipe.kind.name]

    def bound(self, formula: Formula) -> Callable[[object], Array]:
        """A recipe's formula as a function of the summary alone."""
        return lambda summary: formula(summary, self.context)

    def value(self, metric: Metric) -> Array:
        recipe = metric.recipe
        value = recipe.formula(self.summary(metric), self.context)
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
            yield self._at(slice(first, first + step))

    def slot(self, index: int) -> Sample:
        """One slot as a sample of its own, whose rows are numbered from 0."""
        sample = self._at(slice(index, index + 1))
        sample.design = sample.design._replace(first_row=0)
        return sample

    def _at(self, slots: slice) -> Sample:
        bounds = self.design.bounds[slots.start : slots.stop + 1]
        start, stop = int(bounds[0]), int(bounds[-1])
        rows = self.rows.moved(lambda column: column[start:stop], bounds - start)
        clusters = None if self.design.clusters is None else self.design.clusters[start:stop]
        design = Design(clusters, rows.weights, self.design.repeats, bounds - start, start)
        summaries = {name: rows.kinds[name].take(summary, slots) for name, summary in self.summaries.items()}
        block = Sample(self.options, rows, design, summaries, self.context)
        block._block_of = self, slots
        return block

    def effective_rows(self, metric: Metric, weigh: Callable[[Summary], Array]) -> Array:
        """Kish's effective number of rows in the parts of a summary that ``weigh`` weighs. It ignores clusters."""
        weights = weigh(self.summary(metric))
        if self.options.weights_are != "importance":
            return weights
        squares = weigh(self._with_squared_weights(metric.recipe.kind.name))
        return np.where(squares > 0, weights * weights / squares, 0.0)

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
        clusters = self.design.clusters
        assert clusters is not None
        if len(self.design.bounds) == 2:
            units = factorize(clusters, "cluster")[0]
            return units, np.array([0, int(units.max()) + 1])
        stride = int(clusters.max()) + 1
        pairs, units = np.unique(self.design.slot_of_rows() * stride + clusters, return_inverse=True)
        return units, pairs.searchsorted(np.arange(len(self.design.bounds)) * stride)

    def by_unit(self, per_weight: Array) -> UnitValues:
        """Each unit's total, of row values that are given per unit of weight."""
        design = self.design
        weights = None if design.weights is None else design.weights[:]
        if design.repeats:
            return UnitValues(per_weight, weights, design.bounds)
        values = per_weight if weights is None else per_weight * weights
        if design.clusters is None:
            return UnitValues(values, None, design.bounds)
        units, bounds = self._clusters_by_slot
        return UnitValues(np.bincount(units, values), None, bounds)

    @cached_property
    def units(self) -> Array:
        """Kish's effective number of units in each slot."""
        design = self.design
        if design.weights is None:
            totals = np.diff(design.bounds).astype(float)
        else:
            totals = np.add.reduceat(design.weights[:], design.bounds[:-1])
        if self.options.independent:
            return totals
        return np.square(totals / self.by_unit(np.ones(design.size)).spread().deviation)

    def influence(self, metric: Metric) -> Array | None:
        """The metric's derivative by each row's weight, where that is known and tells its variance."""
        if not metric.recipe.is_smooth:
            return None
        return self.resampler(metric).influence(self.bound(metric.recipe.formula))
