"""Recipes for the metrics of search and recommendation."""

from __future__ import annotations

from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.recipe import UNIT, ByQuery, Context, Recipe
from fastmetrics._inputs.options import integer, one_of, real
from fastmetrics._summaries.queries import measures
from fastmetrics._summaries.queries.kind import QueryMeans
from fastmetrics._summaries.queries.lists import WHOLE_LIST
from fastmetrics._summaries.queries.means import QUERIES, TOTAL, WEIGHT, QuerySums
from fastmetrics._summaries.queries.measures import QueryMeasure
from fastmetrics._types import Array


def ndcg(*, k: int | None = None, gain: str = "linear", empty: float | None = None) -> Recipe:
    one_of(gain, "gain", ("linear", "exponential"))
    return _mean(measures.NormalisedGain(_cut_off(k), _stand_in(empty), exponential=gain == "exponential"))


def mean_average_precision(
    *, k: int | None = None, divide: str = "all", empty: float | None = None
) -> Recipe:
    one_of(divide, "divide", ("all", "min"))
    return _mean(measures.AveragePrecision(_cut_off(k), _stand_in(empty), capped=divide == "min"))


def at_cut_off(measure: type[QueryMeasure], *, k: int | None = None, empty: float | None = None) -> Recipe:
    return _mean(measure(_cut_off(k), _stand_in(empty)))


def query_auc(*, weighted: bool = False, empty: float | None = None) -> Recipe:
    one_of(weighted, "weighted", (False, True))
    recipe = _mean(measures.OrderedPairs(empty=_stand_in(empty), by_rows=bool(weighted)))
    return recipe._replace(undefined="no query has both classes and any weight")


def _cut_off(k: int | None) -> int:
    return WHOLE_LIST if k is None else min(integer(k, "k", 1), WHOLE_LIST - 1)


def _stand_in(empty: float | None) -> float | None:
    return None if empty is None else real(empty, "empty", 0, 1)


def _mean(measure: QueryMeasure) -> Recipe:
    def sums(summary: QuerySums) -> Array:
        return summary.sums[:, summary.measures.index(measure)]

    def formula(summary: QuerySums, context: Context) -> Array:
        return ratio(sums(summary)[:, TOTAL], sums(summary)[:, WEIGHT])

    def trials(summary: QuerySums, context: Context) -> Array:
        return sums(summary)[:, [QUERIES]]

    def by_query(summary: QuerySums) -> ByQuery:
        assert summary.key is not None and summary.scored is not None
        return ByQuery(
            summary.key, summary.scored.rows, summary.scored.values[summary.measures.index(measure)]
        )

    return Recipe(
        QueryMeans(measure),
        formula,
        True,
        "no query has a relevant row and any weight",
        UNIT,
        by_query=by_query,
        trials=trials,
        is_mean=True,
        influence="always",
    )
