"""Spearman's and Kendall's correlation of two columns in each slot, and their derivatives by the rows' weights.

A row of weight 2 counts as two equal rows. Both correlations are a sum over both columns, divided by the root of
the product of that sum over each column with itself.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, Column, cut
from fastmetrics._inputs.ordering import Ordering
from fastmetrics._kernels import concordance as loops
from fastmetrics._kernels.pool import run, run_chunks
from fastmetrics._summaries.ranks.batching import over_slots
from fastmetrics._summaries.ranks.order import order_of
from fastmetrics._summaries.ranks.scores import as_scores
from fastmetrics._summaries.sums.pearson import PEARSON, correlation
from fastmetrics._types import Array

BAND_BITS = 13
"""A tree for ranks of this many bits stays in cache."""


def _taken(column: Array, rows: Array) -> Array:
    """``column[rows]``, on all threads."""
    out = np.empty(len(rows), column.dtype)
    run_chunks(lambda a, b: column.take(rows[a:b], out=out[a:b], mode="clip"), len(rows), CHUNK)
    return out


def _near_one(weights: Array, bounds: Array) -> Array:
    """Each slot's weights times a power of two, so that products of several stay in range."""
    _, exponents = np.frexp(np.maximum.reduceat(weights, bounds[:-1]))
    return np.ldexp(weights, -exponents.repeat(np.diff(bounds)))


class _Sorted(NamedTuple):
    """One column in falling order within each slot: where each row came from, where ties end, and the weights."""

    rows: Array
    ends: Array
    weights: Array | None
    bounds: Array

    @classmethod
    def of(cls, values: Array, weights: Array | None, bounds: Array) -> _Sorted:
        order = order_of(np.zeros(len(values), bool), as_scores(values), bounds)
        return cls(order.rows, order.ends, None if weights is None else _taken(weights, order.rows), bounds)

    def weighted(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    def totals(self, values: Array) -> Array:
        """Each slot's weighted sum."""
        return np.add.reduceat(self.weighted(values), self.bounds[:-1])

    def _around_ties(self, amounts: Array | None, factor: float) -> Array:
        out = np.empty(len(self.rows))
        loops.around_ties(self.ends, amounts, self.bounds, factor, out)
        return out

    def signed_sums(self, values: Array | None = None) -> Array:
        """The weighted ``values`` before each row's tie, less those after it. Of ones, that is a centred rank."""
        return self._around_ties(self.weights if values is None else self.weighted(values), -1.0)

    def untied(self) -> Array:
        """The weight outside each row's tie."""
        return self._around_ties(self.weights, 1.0)

    def tie_numbers(self) -> Array:
        """Ranks without gaps, counted through the slots."""
        numbers = np.zeros(len(self.rows), np.int32 if len(self.rows) < 2**31 else np.int64)
        numbers[1:] = self.ends[:-1]
        return numbers.cumsum(out=numbers, dtype=numbers.dtype)


class RankPairs:
    """Checked rows, sorted by the truth and from there by the prediction. Row values are in that last order."""

    def __init__(self, y: Array, p: Array, w: Column | None, bounds: Array) -> None:
        weights = None if w is None else _near_one(w[:], bounds)
        self._y = _Sorted.of(y, weights, bounds)
        self._p = _Sorted.of(_taken(np.ascontiguousarray(p), self._y.rows), self._y.weights, bounds)
        self._bounds = bounds

    def _from_truth_order(self, values: Array) -> Array:
        return _taken(values, self._p.rows)

    def _signed_sums_by_truth(self, values: Array) -> Array:
        in_truth_order = np.empty_like(values)
        in_truth_order[self._p.rows] = values
        return self._from_truth_order(self._y.signed_sums(in_truth_order))

    @cached_property
    def _centred_ranks(self) -> tuple[Array, Array]:
        of_y, of_p = _on_both(self._y, self._p, _Sorted.signed_sums)
        return self._from_truth_order(of_y), of_p

    def spearman(self) -> Array:
        bounds = self._bounds if len(self._bounds) > 2 else None
        return correlation(PEARSON.of(*self._centred_ranks, self._p.weights, bounds).T)[0]

    def spearman_pseudovalues(self) -> Array:
        y, p = self._centred_ranks
        by_y, by_p = self._signed_sums_by_truth, self._p.signed_sums
        # A row's weight enters by its own term, and by moving the ranks of all other rows.
        return self._pseudovalues(y * p - by_y(p) - by_p(y), y * y - 2 * by_y(y), p * p - 2 * by_p(p), 3)

    @cached_property
    def _tie_numbers(self) -> tuple[Array, Array]:
        of_y, of_p = _on_both(self._y, self._p, _Sorted.tie_numbers)
        return self._from_truth_order(of_y), of_p

    def kendall(self) -> Array:
        (ranks, ties), weights = self._tie_numbers, self._p.weights

        def small(start: int, stop: int, bounds: Array) -> Array:
            return _lead(ranks[start:stop], ties[start:stop], cut(weights, start, stop), bounds)

        def large(start: int, stop: int) -> Array:
            return _lead_by_bands(ranks[start:stop], ties[start:stop], cut(weights, start, stop))

        lead = np.concatenate(over_slots(self._bounds, small, large))
        # These count each pair twice.
        of_y, of_p = _on_both(self._y, self._p, lambda column: column.totals(column.untied()))
        return np.clip(2 * lead / np.sqrt(of_y * of_p), -1, 1)

    def kendall_pseudovalues(self) -> Array:
        (ranks, ties), weights, bounds = self._tie_numbers, self._p.weights, self._bounds
        over_earlier = _row_leads(ranks, ties, weights, bounds)
        backward = None if weights is None else weights[::-1].copy()
        over_later = _row_leads(ranks[::-1].copy(), ties[::-1].copy(), backward, bounds[-1] - bounds[::-1])
        untied_in_y = self._from_truth_order(self._y.untied())
        return self._pseudovalues(over_earlier - over_later[::-1], untied_in_y, self._p.untied(), 2)

    def _pseudovalues(self, both: Array, of_y: Array, of_p: Array, degree: int) -> Array:
        """Values for the rows as they were given, whose weighted mean moves with the weights as the correlation does.

        The arguments are in proportion to the derivatives of its three sums, which have this degree in the weights.
        """
        sizes = np.diff(self._bounds)
        both_sum, y_sum, p_sum, weight = (
            self._p.totals(values).repeat(sizes) for values in (both, of_y, of_p, np.ones(len(both)))
        )
        scale = np.sqrt(y_sum) * np.sqrt(p_sum)
        value = both_sum / scale
        slopes = degree * (both / scale - value / 2 * (of_y / y_sum + of_p / p_sum))
        pseudovalues = np.empty(len(both))
        pseudovalues[self._y.rows[self._p.rows]] = value + weight * slopes
        return pseudovalues


def _on_both(y: _Sorted, p: _Sorted, compute: Callable[[_Sorted], Array]) -> list[Array]:
    if len(y.rows) <= CHUNK // 4:
        return [compute(y), compute(p)]
    return run(lambda index: compute((y, p)[index]), 2)


def _row_leads(ranks: Array, ties: Array, w: Array | None, bounds: Array, shift: int = 0) -> Array:
    """Each row's concordant weight less its discordant weight, among the rows before it."""
    # Ranks have no gaps, so a slot has no more of them than rows. Its leaves are that, up to a power of two.
    tree = np.empty(4 * (int(np.diff(bounds).max()) >> shift) + 8)
    leads = np.empty(len(ranks))
    loops.lead_over_earlier(ranks, shift, ties, w, bounds, tree, leads)
    return leads


def _lead(ranks: Array, ties: Array, w: Array | None, bounds: Array, shift: int = 0) -> Array:
    """Each slot's weight of concordant pairs, less that of discordant ones."""
    leads = _row_leads(ranks, ties, w, bounds, shift)
    return np.add.reduceat(leads if w is None else leads * w, bounds[:-1])


def _lead_by_bands(ranks: Array, ties: Array, w: Array | None) -> Array:
    """``_lead`` of one slot whose tree would not stay in cache: across bands of ranks, and then within each."""
    whole, bands = np.array([0, len(ranks)]), ranks >> BAND_BITS
    bands -= bands.min()
    count = int(bands.max()) + 1
    if count == 1:
        return _lead(ranks, ties, w, whole)
    by_band = Ordering(bands, count)
    band_ranks, band_ties = by_band.apply(ranks), by_band.apply(ties)
    band_weights = None if w is None else by_band.apply(w)

    def part(index: int) -> Array:
        if index == count:
            return _lead(ranks, ties, w, whole, BAND_BITS)
        start, stop = by_band.bounds[index : index + 2].tolist()
        weights, bounds = cut(band_weights, start, stop), np.array([0, stop - start])
        return _lead(band_ranks[start:stop], band_ties[start:stop], weights, bounds)

    # The part across bands is the longest, so it starts first.
    return np.sum(run(lambda task: part(count - task), count + 1), axis=0)
