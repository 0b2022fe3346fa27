"""Recipes for single points of the ROC and precision-recall curves."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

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

Share: TypeAlias = Callable[[Array, Array, Array], Array]
"""From a reading, and the weights of the positives and of the negatives, to a number from 0 to 1 or NaN."""

_NO_POSITIVES = "the truth has no positive rows, or lacks a class that has scores"


def recall_at_precision(*, precision: float) -> Recipe:
    probe = Probe(readings.hits_at_precision, _at_least(precision, "precision"))
    return _point(probe, _of_positives, _NO_POSITIVES, positives)._replace(is_best_of_many=True)


def precision_at_recall(*, recall: float) -> Recipe:
    probe = Probe(readings.precision_at_recall, _at_least(recall, "recall"))
    return _point(probe, _as_it_is, _NO_POSITIVES, positives)._replace(is_best_of_many=True)


def tpr_at_fpr(*, fpr: float) -> Recipe:
    limit = real(fpr, "fpr", 0, 1)
    probe = Probe(readings.hits_at_fpr, limit + rate_tolerance(limit))

    def trials(summary: RankSums, context: Context) -> Array:
        """The threshold rests on just the negatives beyond it, however many there are in all.

        The mean of two parts has a quarter of each one's variance, but all that of the recall is in this metric.
        """
        sides = summary.records[..., [POSITIVE, NEGATIVE]] * [1 / 4, min(limit, 1 - limit)]
        return sides.reshape(len(sides), -1)

    return _point(probe, _with_both_classes(_of_positives), ONE_CLASS, trials)


def ks() -> Recipe:
    def trials(summary: RankSums, context: Context) -> Array:
        """Its shortfall from 1 is the sum of two error rates, which varies more than their mean."""
        return both_sides(summary, context) / 2

    recipe = _point(Probe(readings.gap_between_rates), _of_pairs, ONE_CLASS, trials, needs_positive=False)
    return recipe._replace(is_best_of_many=True)


def eer() -> Recipe:
    probe, share = Probe(readings.false_alarms_at_equal_rates), _with_both_classes(_of_negatives)
    return _point(probe, share, ONE_CLASS, both_sides, needs_positive=False)._replace(higher_is_better=False)


def lift(*, fraction: float = 0.1) -> Recipe:
    top = real(fraction, "fraction", 0, 1)
    if top == 0:
        raise ValueError("fraction must be above 0, since lift is measured on that share of the rows.")
    recall = _point(Probe(readings.hits_in_top, top), _of_positives, _NO_POSITIVES, positives)
    return recall._replace(
        formula=lambda summary, context: recall.formula(summary, context) / top, bounds=(0.0, 1 / top)
    )


def _of_positives(reading: Array, positive: Array, negative: Array) -> Array:
    return ratio(reading, positive)


def _of_negatives(reading: Array, positive: Array, negative: Array) -> Array:
    return ratio(reading, negative)


def _of_pairs(reading: Array, positive: Array, negative: Array) -> Array:
    return ratio(reading, positive * negative)


def _as_it_is(reading: Array, positive: Array, negative: Array) -> Array:
    return np.where(positive > 0, reading, np.nan)


def _with_both_classes(share: Share) -> Share:
    """Undefined wherever the AUC is."""
    return lambda reading, positive, negative: np.where(
        positive * negative > 0, share(reading, positive, negative), np.nan
    )


def _at_least(rate: float, name: str) -> float:
    limit = real(rate, name, 0, 1)
    return limit - rate_tolerance(limit)


def _point(
    probe: Probe, share: Share, undefined: str, trials: Formula, needs_positive: bool = True
) -> Recipe:
    """A probe's reading as a share. Of several classes, the mean of each against the rest."""

    def formula(summary: RankSums, context: Context) -> Array:
        fields = summary.records.T
        shares = share(fields[summary.extras.field_of(probe)], fields[POSITIVE], fields[NEGATIVE])
        return ranks.mean_over_problems(np.minimum(shares, 1.0), fields, weighted=False)

    kind = Ranks("ovr", ExtraSums(probes=(probe,)), needs_positive)
    return Recipe(kind, formula, True, undefined, UNIT, binary=needs_positive, trials=trials)
