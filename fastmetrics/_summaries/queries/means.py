"""From each query's values to their means, and how those change when queries are weighted anew."""

from __future__ import annotations

from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.groups import Key
from fastmetrics._kernels.pool import run, serial
from fastmetrics._kernels.queries import weighted_sums
from fastmetrics._summaries.queries.measures import QueryMeasure
from fastmetrics._summaries.resampling import AdditiveResampler, Design, Terms
from fastmetrics._types import Array

THREADED_QUERIES = 1 << 14
TOTAL, WEIGHT, QUERIES = range(3)
"""The weighted sum of a measure's values; its denominator; and the weight of those queries, whatever their rows."""


class Scored(NamedTuple):
    """Some queries: their ``values`` as (measures, queries), NaN where one is left out, their rows and weights."""

    values: Array
    rows: Array
    weights: Array | None

    def take(self, queries: Array) -> Scored:
        weights = None if self.weights is None else self.weights[queries]
        return Scored(self.values.take(queries, axis=1), self.rows[queries], weights)


class QuerySums(NamedTuple):
    """The summary: ``sums`` has the shape (slots, measures, 3)."""

    sums: Array
    measures: tuple[QueryMeasure, ...]
    scored: Scored | None = None
    """The queries behind the sums, slot by slot. A replicate has none."""
    bounds: Array | None = None
    """The slots' bounds among those queries."""
    key: Key | None = None
    """Their keys, if all rows are in one slot."""


def sums_of(scored: Scored, measures: tuple[QueryMeasure, ...], bounds: Array | None = None) -> QuerySums:
    """The summary in which slot s has the queries ``bounds[s]:bounds[s + 1]``."""
    if bounds is None:
        bounds = np.array([0, len(scored.rows)], np.int64)
    sums = np.empty((len(bounds) - 1, len(measures), 3))

    def add_up(index: int) -> None:
        values, pairs = scored.values[index], np.empty((len(sums), 2))
        weighted_sums(values, scored.weights, bounds, pairs)
        sums[:, index, QUERIES] = pairs[:, WEIGHT]
        if measures[index].by_rows:
            weighted_sums(values, _by_rows(scored), bounds, pairs)
        sums[:, index, :QUERIES] = pairs

    with serial() if len(scored.rows) < THREADED_QUERIES else nullcontext():
        run(add_up, len(measures))
    return QuerySums(sums, measures, scored, bounds)


def _by_rows(scored: Scored) -> Array:
    """Each query's weight times its rows. Weights that this could overflow are all scaled down first."""
    if scored.weights is None:
        return scored.rows.astype(float)
    return scored.weights * (2.0**-64 if scored.weights.max() > 1e280 else 1.0) * scored.rows


class QueryResampler(AdditiveResampler[QuerySums]):
    """Its design has a row for each query, so no list is ranked again."""

    def __init__(self, scored: Scored, measures: tuple[QueryMeasure, ...], design: Design) -> None:
        super().__init__(design, 3 * len(measures), 3 * len(measures))
        self._scored, self._measures = scored, measures

    def terms(self, rows: slice) -> Terms:
        values = self._scored.values[:, rows].T
        used = ~np.isnan(values)
        by_rows = [measure.by_rows for measure in self._measures]
        shares = used * np.where(by_rows, self._scored.rows[rows, None], 1.0)
        terms = np.empty((*values.shape, 3))
        terms[..., TOTAL], terms[..., WEIGHT], terms[..., QUERIES] = (
            np.nan_to_num(values) * shares,
            shares,
            used,
        )
        return Terms(terms.reshape(-1, self.width))

    def from_sums(self, sums: Array) -> QuerySums:
        return QuerySums(sums.reshape(len(sums), -1, 3), self._measures)
