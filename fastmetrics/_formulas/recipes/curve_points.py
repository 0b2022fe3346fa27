"""Recipes for single points of the ROC and precision-recall curves."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from fastmetrics._formulas import ranks
from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.recipe import UNIT, Context, Formula, Recipe
from fastmetrics._formulas.recipes.ranks import ONE_CLASS, both_sides, positives
from fastmetrics._inputs.options import real
from fastmetrics._inputs.thresholds import rate_tolerance
from fastmetrics._kernels import probes as readings
from fastmetrics._kernels.curves import NEGATIVE, POSITIVE
from fastmetrics._summaries.ranks.kind import Ranks
from fastmetrics._summaries.ranks.probes import Probe
from fastmetrics._summaries.ranks.records import ExtraSums, RankSums
from fastmetrics._types import Array

_NO_POSITIVES = "the truth has no positive rows, or lacks a class that has scores"


def recall_at_precision(*, precision: float) -> Recipe:
    probe = Probe(readings.hits_at_precision, _at_least(precision, "precision"))
    recipe = _share(probe, lambda positive, negative: positive, _NO_POSITIVES, positives)
    return recipe._replace(is_best_of_many=True)


def precision_at_recall(*, recall: float) -> Recipe:
    probe = Probe(readings.precision_at_recall, _at_least(recall, "recall"))
    return _share(probe, lambda positive, negative: positive > 0, _NO_POSITIVES, positives)


def tpr_at_fpr(*, fpr: float) -> Recipe:
    limit = real(fpr, "fpr", 0, 1)
    probe = Probe(readings.hits_at_fpr, limit + rate_tolerance(limit))

    def trials(summary: RankSums, context: Context) -> Array:
        """The threshold rests on just the negatives beyond it, however many there are in all."""
        sides = summary.records[..., [POSITIVE, NEGATIVE]] * [1, min(limit, 1 - limit)]
        return sides.reshape(len(sides), -1)

    return _share(probe, lambda positive, negative: positive * (negative > 0), ONE_CLASS, trials)


def ks() -> Recipe:
    def trials(summary: RankSums, context: Context) -> Array:
        """Its shortfall from 1 is the sum of two error rates, which varies more than their mean."""
        return both_sides(summary, context) / 2

    recipe = _share(Probe(readings.gap_between_rates), np.multiply, ONE_CLASS, trials, needs_positive=False)
    return recipe._replace(is_best_of_many=True)


def eer() -> Recipe:
    probe = Probe(readings.false_alarms_at_equal_rates)
    recipe = _share(
        probe,
        lambda positive, negative: negative * (positive > 0),
        ONE_CLASS,
        both_sides,
        needs_positive=False,
    )
    return recipe._replace(higher_is_better=False)


def lift(*, fraction: float = 0.1) -> Recipe:
    top = real(fraction, "fraction", math.ulp(0), 1)
    captured = _share(
        Probe(readings.hits_in_top, top), lambda positive, negative: positive, _NO_POSITIVES, positives
    )
    return captured._replace(
        formula=lambda summary, context: captured.formula(summary, context) / top, bounds=(0.0, 1 / top)
    )


def _at_least(rate: float, name: str) -> float:
    limit = real(rate, name, 0, 1)
    return limit - rate_tolerance(limit)


def _share(
    probe: Probe,
    whole: Callable[[Array, Array], Array],
    undefined: str,
    trials: Formula,
    needs_positive: bool = True,
) -> Recipe:
    """A probe's value over ``whole(positives, negatives)``. Of several classes, the mean of each against the rest."""

    def formula(summary: RankSums, context: Context) -> Array:
        fields = summary.records.T
        shares = ratio(fields[summary.extras.field_of(probe)], whole(fields[POSITIVE], fields[NEGATIVE]))
        return ranks.mean_over_problems(np.minimum(shares, 1.0), fields, weighted=False)

    kind = Ranks("ovr", ExtraSums(probes=(probe,)), needs_positive)
    return Recipe(kind, formula, True, undefined, UNIT, binary=needs_positive, trials=trials)
