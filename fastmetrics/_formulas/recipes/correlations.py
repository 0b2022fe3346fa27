"""Recipes for the correlations between truth and prediction."""

from __future__ import annotations

from fastmetrics._formulas.recipe import SIGNED, Formula, Recipe
from fastmetrics._formulas.recipes.sums import over_outputs
from fastmetrics._summaries.kind import AnyKind
from fastmetrics._summaries.sums.pearson import Correlations, correlation, deviations
from fastmetrics._summaries.whole_rows.rank_correlations import KENDALL, SPEARMAN, RankCorrelations


def pearson() -> Recipe:
    recipe = _correlation(Correlations(), over_outputs(correlation))
    return recipe._replace(carried_by=over_outputs(deviations))


def spearman() -> Recipe:
    return _correlation(RankCorrelations(SPEARMAN), over_outputs(lambda fields: fields[SPEARMAN]))


def kendall() -> Recipe:
    return _correlation(RankCorrelations(KENDALL), over_outputs(lambda fields: fields[KENDALL]))


def _correlation(kind: AnyKind, formula: Formula) -> Recipe:
    return Recipe(
        kind,
        formula,
        True,
        "the truth or the prediction is constant",
        SIGNED,
        influence="always",
        has_leverage=True,
    )
