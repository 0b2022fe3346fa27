"""From each query's values to their means, and how those change when queries are weighted anew."""

from __future__ import annotations

import math
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.groups import Key
from fastmetrics._kernels.pool import run, serial
from fastmetrics._kernels.queries import weighted_sums
from fastmetrics._summaries.queries.measures import QueryMeasure
from fastmetrics._summaries.resampling import AdditiveResampler, Design, Terms
from fastmetrics._summaries.slots import slot_of_each
from fastmetrics._types import Array

THREADED_QUERIES = 1 << 14
TOTAL, WEIGHT, QUERIES = range(3)
"""The weighted sum of a measure's values; its denominator; and the weight of those queries, whatever their rows."""


class Scored(NamedTuple):
    """Some queries: their ``values`` as (measures, queries), NaN where one is left out, their rows and weights."""

    values: Array
    rows: Array
    weights: Array | None
    clusters: Array | None = None
    """Only a stream's queries have them."""

    def take(self, queries: Array) -> Scored:
        weights, clusters = (None if column is None else column[queries] for column in self[2:])
        return Scored(self.values.take(queries, axis=1), self.rows[queries], weights, clusters)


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
            weighted_sums(values, _by_rows(scored, values, bounds), bounds, pairs)
        sums[:, index, :QUERIES] = pairs

    with serial() if len(scored.rows) < THREADED_QUERIES else nullcontext():
        run(add_up, len(measures))
    return QuerySums(sums, measures, scored, bounds)


def _by_rows(scored: Scored, values: Array, bounds: Array) -> Array:
    """Each query's weight times its rows. If that could overflow, each slot's weights are scaled first."""
    if scored.weights is None:
        return scored.rows.astype(float)
    if scored.weights.max() > 1e280:
        return _near_one(scored.weights, values, bounds)[0] * scored.rows
    return scored.weights * scored.rows


def _near_one(weights: Array, values: Array, bounds: Array) -> tuple[Array, Array]:
    """The weights of the queries that have a value, over 2**exponent of their slot's largest; and those exponents."""
    used, slots = np.where(np.isnan(values), 0.0, weights), slot_of_each(bounds)
    largest = np.full(len(bounds) - 1, math.ulp(0.0))
    np.maximum.at(largest, slots, used)
    exponents = np.frexp(largest)[1]
    return np.ldexp(used, -exponents[slots]), exponents


class ScaledSums(NamedTuple):
    """Sums that stand for ``sums * 2**exponents``, so that they can be added whatever their weights' sizes."""

    sums: Array
    exponents: Array
    """One for each slot and measure."""

    @classmethod
    def zeros(cls, slots: int, measures: int) -> ScaledSums:
        lowest = math.frexp(math.ulp(0.0))[1]
        return cls(np.zeros((slots, measures, 3)), np.full((slots, measures, 1), lowest, np.int32))

    @classmethod
    def of(cls, scored: Scored, measures: tuple[QueryMeasure, ...], bounds: Array) -> ScaledSums:
        """As ``sums_of``."""
        sums, exponents = cls.zeros(len(bounds) - 1, len(measures))
        if scored.weights is None:
            return cls(sums_of(scored, measures, bounds).sums, np.zeros_like(exponents))
        for index, values in enumerate(scored.values):
            weights, exponents[:, index, 0] = _near_one(scored.weights, values, bounds)
            alone = Scored(values[None], scored.rows, weights)
            sums[:, index] = sums_of(alone, (measures[index],), bounds).sums[:, 0]
        return cls(sums, exponents)

    def add(self, slots: Array, more: ScaledSums) -> None:
        exponents = np.maximum(self.exponents[slots], more.exponents)
        earlier = np.ldexp(self.sums[slots], self.exponents[slots] - exponents)
        self.sums[slots] = earlier + np.ldexp(more.sums, more.exponents - exponents)
        self.exponents[slots] = exponents

    def in_range(self) -> Array:
        """The sums. Those of extreme weights stay scaled, as in ``weighted_sums``."""
        return np.ldexp(self.sums, self.exponents.clip(-500, 500))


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
