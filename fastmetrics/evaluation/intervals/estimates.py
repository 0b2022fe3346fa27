"""What the methods for intervals know of one model: its summaries, and how its units' influence is spread."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmetrics._formulas.metrics import Metric
from fastmetrics._formulas.recipe import Context, Formula
from fastmetrics._kernels.resample import add_powers
from fastmetrics._summaries.kind import Summaries, Summary
from fastmetrics._types import Array
from fastmetrics.evaluation.intervals.options import IntervalOptions

DF_PER_CARRIER = 2
"""A sum of squares that k equal terms carry varies about as much as one of 2k normal values."""


class Spread(NamedTuple):
    """Of a sum over independent units, in each slot."""

    deviation: Array
    skewness: Array
    carriers: Array
    """Among how many units the variance is shared, in effect."""

    @classmethod
    def of(cls, powers: Array) -> Spread:
        """From ``UnitValues.powers``, of values whose mean is 0."""
        largest, squares, cubes, fourths = powers.T
        skewness = np.where(squares > 0, cubes / squares**1.5, 0.0)
        return cls(largest * np.sqrt(squares), skewness, np.where(squares > 0, squares**2 / fourths, 0.0))


class UnitValues(NamedTuple):
    """A number for each unit, in the order of the slots. With ``repeats``, each stands for so many units."""

    values: Array
    repeats: Array | None
    bounds: Array

    @classmethod
    def in_one_slot(cls, values: Array, repeats: Array | None = None) -> UnitValues:
        return cls(values, repeats, np.array([0, len(values)], np.int64))

    def powers(self) -> Array:
        """For each slot, the largest magnitude, and the sums of second to fourth powers in units of that."""
        powers = np.empty((len(self.bounds) - 1, 4))
        add_powers(self.values, self.repeats, self.bounds, powers)
        return powers

    def spread(self) -> Spread:
        return Spread.of(self.powers())


def joined_powers(parts: Array) -> Array:
    """The powers of all units together, from those of their parts along the first axis."""
    largest = parts[..., :1].max(axis=0)
    scales = np.where(largest > 0, parts[..., :1] / largest, 0.0)
    return np.concatenate([largest, (parts[..., 1:] * scales ** np.array([2, 3, 4])).sum(axis=0)], axis=-1)


class Estimates:
    """One model's summaries, in one or more slots. They alone serve the intervals that have a closed form."""

    def __init__(self, options: IntervalOptions, summaries: Summaries, context: Context) -> None:
        self.options, self.summaries, self.context = options, summaries, context

    def summary(self, metric: Metric) -> Summary:
        return self.summaries[metric.recipe.kind.name]

    def bound(self, formula: Formula) -> Callable[[object], Array]:
        """A recipe's formula as a function of the summary alone."""
        return lambda summary: formula(summary, self.context)

    def value(self, metric: Metric) -> Array:
        return metric.recipe.formula(self.summary(metric), self.context)

    def effective_rows(self, metric: Metric, weigh: Callable[[Summary], Array]) -> Array:
        """Kish's effective number of rows in the parts of a summary that ``weigh`` weighs. It ignores clusters."""
        return weigh(self.summary(metric))


class UnitEstimates(Estimates):
    """Estimates that can also look at the units behind them."""

    @property
    def units(self) -> Array:
        """Kish's effective number of units in each slot."""
        raise NotImplementedError

    def spread(self, metric: Metric, formula: Formula) -> Spread | None:
        """That of the units' influence on a formula of the metric's recipe; None if it tells no variance."""
        raise NotImplementedError

    def degrees_of_freedom(self, metric: Metric) -> Array:
        """Those of an unbounded metric's variance, in each slot."""
        formula = metric.recipe.carried_by
        spread = None if formula is None else self.spread(metric, formula)
        if spread is None:
            return self.units - 1
        return np.fmin(
            self.units - 1, np.where(spread.carriers > 0, DF_PER_CARRIER * spread.carriers, np.nan)
        )

    def effective_rows(self, metric: Metric, weigh: Callable[[Summary], Array]) -> Array:
        if self.options.weights_are != "importance":
            return weigh(self.summary(metric))
        weights, squares = map(weigh, self._under_weights_and_squares(metric.recipe.kind.name))
        return np.where(squares > 0, weights * weights / squares, 0.0)

    def _under_weights_and_squares(self, name: str) -> tuple[Summary, Summary]:
        """One kind's summary, and the same with each weight squared."""
        raise NotImplementedError
