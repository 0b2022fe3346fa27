"""Formulas over contingency tables, with a value for each slot. They give NaN where they are undefined."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._inputs.options import one_of
from fastmetrics._kernels.chance import expected_information
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._summaries.contingency.table import Contingency, Sizes, distinct_pairs
from fastmetrics._summaries.slots import bounds_of
from fastmetrics._types import Array

AverageMethod: TypeAlias = Literal["arithmetic", "geometric", "min", "max"]
Average: TypeAlias = Callable[[Array, Array], Array]

_AVERAGES: dict[str, Average] = {
    "arithmetic": lambda a, b: (a + b) / 2,
    "geometric": lambda a, b: np.sqrt(a * b),
    "min": np.minimum,
    "max": np.maximum,
}
_ROUNDING = 1e-15
"""A difference of entropies that is below this share of them is rounding."""
_SIZE_PAIRS_PER_TASK = 4096


def average_named(method: str) -> Average:
    one_of(method, "average_method", _AVERAGES)
    return _AVERAGES[method]


class Pairs(NamedTuple):
    """The ordered pairs of rows that share a cluster in both partitions, in only one, and in neither."""

    both: Array
    only_true: Array
    only_predicted: Array
    neither: Array


def pairs(table: Contingency, dtype: type[np.number] = np.float64) -> Pairs:
    """As floats, they are exact up to 94 million rows."""

    def squares(parts: Sizes) -> Array:
        sizes = parts.values.astype(dtype, copy=False)
        return np.add.reduceat(sizes * sizes, parts.bounds[:-1])

    rows = table.rows.astype(dtype, copy=False)
    cells, true, predicted = squares(table.cells), squares(table.true_sizes), squares(table.predicted_sizes)
    return Pairs(cells - rows, true - cells, predicted - cells, (rows * rows - true) - (predicted - cells))


def rand(table: Contingency) -> Array:
    found = pairs(table)
    agreed = found.both + found.neither
    return ratio(agreed, agreed + found.only_true + found.only_predicted)


def adjusted_rand(table: Contingency) -> Array:
    """Cohen's kappa of the pairs."""
    tp, fn, fp, tn = pairs(table)
    return ratio(2 * (tp * tn - fn * fp), (tp + fn) * (fn + tn) + (tp + fp) * (fp + tn))


def fowlkes_mallows(table: Contingency) -> Array:
    tp, fn, fp, _ = pairs(table)
    return np.sqrt(ratio(tp, tp + fn) * ratio(tp, tp + fp))


class Information(NamedTuple):
    """The entropies of both partitions, and the part that they share, in nats."""

    true: Array
    predicted: Array
    mutual: Array


def clusters(parts: Sizes) -> Array:
    """How many of the parts have any weight."""
    return parts.total(parts.values > 0)


def _entropy(parts: Sizes) -> Array:
    # Its own total, not the table's, so that a single part has a share of exactly 1.
    shares = ratio(parts.values, parts.per_part(parts.total(parts.values)))
    return 0.0 - parts.total(shares * np.log(shares + (shares == 0)))


def information(table: Contingency) -> Information:
    parts = table.cells, table.true_sizes, table.predicted_sizes
    (joint, true, predicted), (cells, true_clusters, predicted_clusters) = (
        map(_entropy, parts),
        map(clusters, parts),
    )
    mutual = true + predicted - joint
    mutual[mutual < _ROUNDING * joint] = 0
    # Where one partition only splits the other's clusters, they share the coarser one's entropy to the last bit.
    homogeneous, complete = cells == predicted_clusters, cells == true_clusters
    np.copyto(predicted, true, where=homogeneous & complete)
    np.copyto(mutual, true, where=homogeneous)
    np.copyto(mutual, predicted, where=complete)
    return Information(true, predicted, mutual)


def homogeneity(found: Information) -> Array:
    return ratio(found.mutual, found.true)


def completeness(found: Information) -> Array:
    return ratio(found.mutual, found.predicted)


def v_measure(found: Information, beta: float) -> Array:
    """The weighted harmonic mean of homogeneity and completeness."""
    return ratio(found.mutual + beta * found.mutual, found.true + beta * found.predicted)


def normalized_mutual_info(found: Information, average: Average) -> Array:
    return ratio(found.mutual, average(found.true, found.predicted))


def adjusted_mutual_info(table: Contingency, average: Average) -> Array:
    found, chance = information(table), _chance_information(table)
    most = average(found.true, found.predicted)
    # If either partition has a cluster for each row, every order of the rows has the same mutual information.
    is_fixed = np.maximum(clusters(table.true_sizes), clusters(table.predicted_sizes)) == table.rows
    chance = np.where(is_fixed, found.mutual, chance)
    return ratio(found.mutual - chance, most - chance)


def _distinct_sizes(parts: Sizes) -> tuple[Array, Array, Array]:
    """The distinct sizes in each slot, how many clusters have each, and their slots. n rows have under √(2n)."""
    if len(parts.bounds) == 2:
        sizes, counts = np.unique(parts.values, return_counts=True)
        return sizes, counts, np.zeros(len(sizes), np.int64)
    sizes, codes = np.unique(parts.values, return_inverse=True)
    numbers, slots, codes = distinct_pairs(parts.slots(), codes, len(sizes))
    return sizes[codes], np.bincount(numbers), slots


def _chance_information(table: Contingency) -> Array:
    """The mean mutual information over all orders of one partition's rows. Equal clusters are worked out once."""
    sizes, counts, slots = _distinct_sizes(table.true_sizes)
    other_sizes, other_counts, other_slots = _distinct_sizes(table.predicted_sizes)
    other_bounds, each = bounds_of(other_slots, len(table.rows)), np.empty(len(sizes))

    def fill(start: int, stop: int) -> None:
        some = slice(start, stop)
        expected_information(
            sizes[some], slots[some], other_sizes, other_counts, other_bounds, table.rows, each[some]
        )

    run_chunks(fill, len(sizes), max(1, _SIZE_PAIRS_PER_TASK * len(table.rows) // len(other_sizes)))
    return np.bincount(slots, counts * each)
