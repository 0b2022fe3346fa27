"""Recipes for the metrics of clusterings."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from fastmetrics._formulas import partitions
from fastmetrics._formulas.partitions import Information, information
from fastmetrics._formulas.recipe import SIGNED, UNIT, Context, Formula, Recipe
from fastmetrics._inputs.options import real
from fastmetrics._summaries.contingency.kind import ContingencyTables
from fastmetrics._summaries.contingency.table import Contingency
from fastmetrics._types import Array

ROWS_PER_CELL = 5
EMPTY_CELL_BIAS = 0.6
"""A cell in which about one row is expected raises the mutual information by about this much, over the rows."""
_ONE_CLUSTER = "the truth or the prediction has only one cluster"
_TRIVIAL = "the truth or the prediction has only one cluster, or a cluster for each row"


def _rows(table: Contingency, context: Context) -> Array:
    return table.rows[:, None]


def _half_the_rows(table: Contingency, context: Context) -> Array:
    """A misplaced row spoils pairs in two clusters, so it moves a share of pairs twice as far as one of rows."""
    return table.rows[:, None] / 2


def _rows_for_information(table: Contingency, context: Context) -> Array:
    """Mutual information is too high by about (cells / 2) / rows, of which resamples find only a part.

    From this many rows on, that bias is about one standard error at most, and the part that they miss is small.
    """
    true, predicted = partitions.clusters(table.true_sizes), partitions.clusters(table.predicted_sizes)
    return np.maximum(ROWS_PER_CELL * true * predicted, ((true - 1) * (predicted - 1)) ** 2 / 4)


def _empty_cells_bias(share: Callable[[Information], Array]) -> Formula:
    """No resample fills a cell that is empty by chance. ``share`` is the metric, in proportion to the information."""

    def bias(table: Contingency, context: Context) -> Array:
        possible = partitions.clusters(table.true_sizes) * partitions.clusters(table.predicted_sizes)
        nats = EMPTY_CELL_BIAS * (possible - partitions.clusters(table.cells))
        return share(information(table)._replace(mutual=nats))

    return bias


def _rows_for_pairs(table: Contingency, context: Context) -> Array:
    """A resample pairs a row with its own copies, which would outweigh the true pairs of small clusters."""
    return ROWS_PER_CELL * np.maximum(
        partitions.clusters(table.true_sizes), partitions.clusters(table.predicted_sizes)
    )


def _of_table(formula: Callable[[Contingency], Array], undefined: str, counts_rows: bool) -> Recipe:
    return Recipe(
        ContingencyTables(counts_rows),
        lambda table, _: formula(table),
        True,
        undefined,
        UNIT,
        multilabel=False,
        trials=_rows,
        fewest_units=_rows_for_information,
    )


def _of_pairs(formula: Callable[[Contingency], Array], undefined: str) -> Recipe:
    return _of_table(formula, undefined, counts_rows=True)._replace(
        fewest_units=_rows_for_pairs, trials=_half_the_rows
    )


def of_information(formula: Callable[[Information], Array], undefined: str = _ONE_CLUSTER) -> Recipe:
    recipe = _of_table(lambda table: formula(information(table)), undefined, counts_rows=False)
    return recipe._replace(unseen_bias=_empty_cells_bias(formula))


def rand() -> Recipe:
    return _of_pairs(partitions.rand, "there is no pair of rows")


def adjusted_rand() -> Recipe:
    undefined = "the truth and the prediction both have only one cluster, or both a cluster for each row"
    return _of_pairs(partitions.adjusted_rand, undefined)._replace(bounds=SIGNED)


def fowlkes_mallows() -> Recipe:
    return _of_pairs(partitions.fowlkes_mallows, "the truth or the prediction has a cluster for each row")


def mutual_info() -> Recipe:
    recipe = of_information(lambda found: found.mutual, "the rows have no weight")
    return recipe._replace(bounds=(0.0, math.inf), trials=None, noise_adds=True)


def normalized_mutual_info(*, average_method: str = "arithmetic") -> Recipe:
    average = partitions.average_named(average_method)
    return of_information(lambda found: partitions.normalized_mutual_info(found, average))


def adjusted_mutual_info(*, average_method: str = "arithmetic") -> Recipe:
    average = partitions.average_named(average_method)
    recipe = _of_table(
        lambda table: partitions.adjusted_mutual_info(table, average), _TRIVIAL, counts_rows=True
    )
    unadjusted = normalized_mutual_info(average_method=average_method)
    return recipe._replace(bounds=SIGNED, unseen_bias=unadjusted.unseen_bias)


def v_measure(*, beta: float = 1.0) -> Recipe:
    beta = real(beta, "beta", 0)
    return of_information(lambda found: partitions.v_measure(found, beta))
