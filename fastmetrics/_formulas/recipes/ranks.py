"""Recipes for the metrics of ranked scores."""

from __future__ import annotations

import math

import numpy as np

from fastmetrics._formulas import ranks
from fastmetrics._formulas.arithmetic import weighted_mean
from fastmetrics._formulas.recipe import SIGNED, UNIT, Context, Recipe
from fastmetrics._inputs.labels import show
from fastmetrics._inputs.options import one_of, real
from fastmetrics._kernels.curves import NEGATIVE, POSITIVE
from fastmetrics._summaries.ranks.kind import Ranks
from fastmetrics._summaries.ranks.problems import Decomposition
from fastmetrics._summaries.ranks.records import ExtraSums, RankSums
from fastmetrics._types import Array

ONE_CLASS = "the truth has only one class, or lacks one that has scores"
CURVES = Ranks("ovr")
"""The rows from which curves are drawn and thresholds are chosen."""


def roc_auc(
    *, average: str = "macro", multi_class: Decomposition = "ovr", max_fpr: float | None = None
) -> Recipe:
    one_of(multi_class, "multi_class", ("ovr", "ovo"))
    one_vs_one = multi_class == "ovo"
    one_of(average, "average", ("macro", "weighted") if one_vs_one else ("macro", "weighted", "micro"))
    limit = None if max_fpr in (None, 1) else real(max_fpr, "max_fpr", math.ulp(0), 1)

    def formula(summary: RankSums, context: Context) -> Array:
        fields = summary.records.T
        values = (
            ranks.partial_auc(fields, limit, summary.extras.limits.index(limit))
            if limit
            else ranks.roc_auc(fields)
        )
        return ranks.mean_over_problems(values, fields, average == "weighted", one_vs_one)

    extras = ExtraSums(limits=(limit,) if limit else ())
    recipe = Recipe(
        Ranks("micro" if average == "micro" else multi_class, extras, needs_positive=bool(limit)),
        formula,
        True,
        ONE_CLASS,
        UNIT,
        binary=bool(limit),
        multilabel=not one_vs_one,
        trials=both_sides,
    )
    if limit:
        return recipe
    if average == "micro":
        return recipe._replace(influence="at_size")
    return recipe._replace(influence="always", delong=_delong)


def gini() -> Recipe:
    """The AUC, stretched so that chance gives 0."""
    auc = roc_auc()

    def variance(summary: RankSums) -> Array | None:
        of_auc = _delong(summary)
        return None if of_auc is None else 4 * of_auc

    return auc._replace(
        formula=lambda summary, context: 2 * auc.formula(summary, context) - 1, bounds=SIGNED, delong=variance
    )


def average_precision(*, average: str = "macro") -> Recipe:
    one_of(average, "average", ("macro", "weighted", "micro"))

    def formula(summary: RankSums, context: Context) -> Array:
        fields = summary.records.T
        values, support = ranks.average_precision(fields), fields[POSITIVE]
        if len(values) == 1:
            return values[0]
        if average == "weighted":
            return weighted_mean(values.T, support.T)
        if context.schema.column_classes:  # A class does not count just because it has a column of scores.
            return weighted_mean(values.T, support.T > 0)
        return np.where(support.any(axis=0), np.nan_to_num(values).mean(axis=0), np.nan)

    def note(summary: RankSums, context: Context) -> str | None:
        absent = np.flatnonzero(summary.records[0, :, POSITIVE] == 0).tolist()
        if not absent:
            return None
        if classes := context.schema.column_classes:
            return f"these classes have no rows, and are left out of the average: {show([classes[c] for c in absent])}"
        return f"it is undefined for these classes, which count as 0 in the average: {show(absent)}"

    kind = Ranks("micro" if average == "micro" else "ovr", ExtraSums(precision=True), needs_positive=True)
    undefined = "the truth has no positive rows"
    return Recipe(
        kind, formula, True, undefined, UNIT, binary=True, note=note, trials=positives, influence="at_size"
    )


def _delong(summary: RankSums) -> Array | None:
    return ranks.delong_variance(summary.records.T)[0] if summary.records.shape[1] == 1 else None


def both_sides(summary: RankSums, context: Context) -> Array:
    return summary.records[..., [POSITIVE, NEGATIVE]].reshape(len(summary.records), -1)


def positives(summary: RankSums, context: Context) -> Array:
    return summary.records[..., POSITIVE]
