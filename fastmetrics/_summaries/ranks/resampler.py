"""How rank sums change when their rows are weighted anew, found without a resampled copy of the rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastmetrics._inputs.ordering import Ordering
from fastmetrics._kernels import resample as loops
from fastmetrics._kernels.curves import CONCORDANT, DISCORDANT, NEGATIVE, PARTIAL, POSITIVE
from fastmetrics._summaries.ranks.order import order_of
from fastmetrics._summaries.ranks.problems import slots_of
from fastmetrics._summaries.ranks.records import ExtraSums, RankSums
from fastmetrics._summaries.ranks.scores import as_scores
from fastmetrics._summaries.resampling import (
    Design,
    Replicates,
    Resampler,
    Stretch,
    by_replicate,
)
from fastmetrics._types import Array

if TYPE_CHECKING:
    from fastmetrics._summaries.ranks.kind import RankColumns, Ranks


class _OrderedProblems(NamedTuple):
    """Some problems' entries, in falling order of score within each slot."""

    flags: Array
    tie_ends: Array
    design: Design

    def records(self, replicates: Replicates, extras: ExtraSums) -> Array:
        """Rank sums, as (slots, fields, replicates)."""
        slots = len(self.design.bounds) - 1
        records = self._sweep(replicates, extras.precision, np.empty((slots, 0, len(replicates.keys))))
        # Partial areas and probes take further sweeps, now that each replicate's class weights are known.
        if extras.limits:
            limits = records[:, NEGATIVE, None] * np.array(extras.limits)[:, None]
            records = self._sweep(replicates, extras.precision, limits)
        found = [
            probe.replicated(self.flags, self.tie_ends, self.design, replicates, records)
            for probe in extras.probes
        ]
        return np.hstack([records, np.stack(found, axis=1)]) if found else records

    def _sweep(self, replicates: Replicates, precision: bool, limits: Array) -> Array:
        def add(chunk: Stretch) -> None:
            flags, tie_ends = self.flags[chunk.rows], self.tie_ends[chunk.rows]
            loops.add_ranks(flags, tie_ends, precision, limits[chunk.slots], *chunk.draws, chunk.out)

        return self.design.sweep(add, replicates, PARTIAL + limits.shape[1])


class RankResampler(Resampler[RankSums]):
    """Influence is known for one slot with two classes, and for formulas that are linear in its AUC."""

    def __init__(self, kind: Ranks, columns: RankColumns, records: Array, design: Design) -> None:
        self._kind, self._columns, self._records, self._design = kind, columns, records, design
        self._is_one_problem = columns.p.ndim == 1 and len(records) == 1

    @cached_property
    def _ordered(self) -> list[_OrderedProblems]:
        ordered = []
        for block in self._kind.blocks(self._columns):
            flags, scores, bounds = block.flags, block.scores, self._design.bounds
            rows = np.arange(self._design.size)
            if block.spread is not None:
                slots = slots_of(block, bounds)
                assert slots is not None
                by_slot = Ordering(slots, len(self._records) * block.size)
                flags, scores, rows = map(by_slot.apply, (flags, scores, block.spread(rows)))
                bounds = by_slot.bounds
            order = order_of(flags, scores, bounds)
            design = self._design.reordered(rows[order.rows], bounds)
            ordered.append(_OrderedProblems(order.flags, order.ends, design))
        return ordered

    def replicator(self) -> Callable[[Replicates], RankSums]:
        ordered, (slots, problems, fields) = self._ordered, self._records.shape

        def replicate(replicates: Replicates) -> RankSums:
            parts = [block.records(replicates, self._kind.extras) for block in ordered]
            records = np.hstack([part.reshape(slots, -1, len(replicates.keys)) for part in parts])
            return RankSums(by_replicate(records).reshape(-1, problems, fields), self._kind.extras)

        return replicate

    @cached_property
    def _auc_influence(self) -> Array:
        record, weights = self._records[0, 0], self._design.weights
        order = order_of(self._columns.y, as_scores(self._columns.p[:]), None)
        weights = None if weights is None else weights[order.rows]
        effects = np.empty(len(order.rows))
        loops.auc_influence(*order, weights, record[POSITIVE], record[NEGATIVE], self._area(), effects)
        return effects

    def _area(self) -> float:
        record = self._records[0, 0]
        return record[CONCORDANT] / (record[CONCORDANT] + record[DISCORDANT])

    def _slope(self, formula: Callable[[RankSums], Array]) -> float:
        """How much the formula rises as the AUC goes from 0 to 1: 0 if it reads other sums than the pairs."""
        if not self._is_one_problem:
            return 0.0
        extremes = self._records.repeat(2, axis=0)
        extremes[:, 0, [CONCORDANT, DISCORDANT]] = np.eye(2)
        best, worst = formula(RankSums(extremes, self._kind.extras))
        return best - worst

    def influence(self, formula: Callable[[RankSums], Array]) -> Array | None:
        slope = self._slope(formula)
        if not slope:
            return None
        return self._auc_influence if slope == 1 else slope * self._auc_influence

    def contributions(self, other: RankResampler, formula: Callable[[RankSums], Array]) -> Array | None:
        """Differences of placements, which, unlike scores, are on one scale in both models.

        Either class's differences add up to the difference in AUC. The class with the more uncertain sum is used.
        """
        if not (self._slope(formula) and other._is_one_problem):
            return None
        effects = self._auc_influence - other._auc_influence
        is_positive = self._columns.y[:] != 0
        weighted = effects if self._design.weights is None else effects * self._design.weights[:]
        squares = weighted * (effects if self._design.repeats else weighted)
        use_positives = 2 * squares[is_positive].sum() >= squares.sum()
        is_used = is_positive == use_positives
        effects += (
            is_used
            * (self._area() - other._area())
            / self._records[0, 0, POSITIVE if use_positives else NEGATIVE]
        )
        # Within a cluster the classes' effects may cancel, so there the other class's must stay.
        return effects * is_used if self._design.clusters is None else effects
