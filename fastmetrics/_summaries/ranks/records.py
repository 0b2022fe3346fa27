"""The record of rank sums of some scored rows. Each score range adds its own, so no global order is made."""

from __future__ import annotations

import math
from itertools import accumulate
from typing import NamedTuple, cast

import numpy as np

from fastmetrics._inputs.arrays import Column
from fastmetrics._kernels import curves as loops
from fastmetrics._kernels.compile import kernel
from fastmetrics._kernels.curves import (
    ALL_NEGATIVES,
    ALL_POSITIVES,
    CONCORDANT,
    DISCORDANT,
    NEGATIVE,
    PARTIAL,
    POSITIVE,
)
from fastmetrics._kernels.pool import run
from fastmetrics._summaries.counts.counting import count_flags
from fastmetrics._summaries.ranks.batching import DIRECT_ROWS, over_slots
from fastmetrics._summaries.ranks.points import Points, points_of
from fastmetrics._summaries.ranks.probes import Probe
from fastmetrics._summaries.ranks.ranges import Ranges
from fastmetrics._summaries.ranks.scores import Scored
from fastmetrics._summaries.slots import unexplained
from fastmetrics._types import Array

WHOLE = np.zeros(4)
"""The context of points that are a whole curve, with nothing above them."""
_LIGHTEST = -200
"""The least exponent of two in a slot's weight that keeps a product of three from underflow."""
_NO_LIMITS = np.empty(0)
_measure_pairs = kernel(loops.measure)
_measure_all = kernel(loops.measure, WITH_EXTRAS=True)


class ExtraSums(NamedTuple):
    """The rank sums to take besides the pair counts: for average precision, DeLong and partial areas."""

    precision: bool = False
    spread: bool = False
    limits: tuple[float, ...] = ()
    """The false positive rate at which each partial area stops."""
    probes: tuple[Probe, ...] = ()
    """Points of the curve, which are a record's last fields."""

    def joined(self, other: ExtraSums) -> ExtraSums:
        return ExtraSums(
            self.precision or other.precision,
            self.spread or other.spread,
            tuple(dict.fromkeys(self.limits + other.limits)),
            tuple(dict.fromkeys(self.probes + other.probes)),
        )

    def field_of(self, probe: Probe) -> int:
        return PARTIAL + len(self.limits) + self.probes.index(probe)

    def measure(self, points: Points, context: Array = WHOLE) -> Array:
        """A record for each slot; ``_kernels/curves.py`` gives the layout and the meaning of ``context``."""
        precision, spread, limits, probes = self
        records = np.zeros((len(points.bounds) - 1, PARTIAL + len(limits) + len(probes)))
        measure = _measure_all if precision or spread or limits else _measure_pairs
        max_fprs = np.array(limits) if limits else _NO_LIMITS
        measure(points.tps, points.fps, points.bounds, precision, spread, max_fprs, context, records)
        for probe in probes:
            probe.measure(points, context, self.field_of(probe), records)
        return records


NO_EXTRAS = ExtraSums()


class RankSums(NamedTuple):
    records: Array
    """(slots, binary problems, fields). ``_kernels/curves.py`` names the fields."""
    extras: ExtraSums


def range_records(rows: Scored, extras: ExtraSums, context: Array = WHOLE) -> Array:
    """A record for each score range of one slot's rows, from the highest scores down."""
    if len(rows.scores) <= DIRECT_ROWS:
        return extras.measure(points_of(rows.part(0, DIRECT_ROWS)), context)
    ranges = Ranges(rows)
    if not ranges:
        return np.zeros((1, PARTIAL + len(extras.limits) + len(extras.probes)))
    if extras == NO_EXTRAS:
        return ranges.records()
    contexts = contexts_of(ranges.totals, context)
    if extras == ExtraSums(precision=True):
        return ranges.records(contexts)
    records = run(lambda r: extras.measure(ranges.points(r, with_keys=False), contexts[r]), len(ranges))
    return np.concatenate(records)


def contexts_of(totals: Array, outer: Array = WHOLE) -> Array:
    """The context of each of some consecutive ranges, from their class weights and the context of them all."""
    contexts = np.empty((len(totals), len(WHOLE)))
    contexts[:] = outer[: len(WHOLE)]
    contexts[1:, :ALL_POSITIVES] += totals[:-1].cumsum(axis=0)
    contexts[:, ALL_POSITIVES] = outer[ALL_POSITIVES] or totals[:, POSITIVE].sum()
    contexts[:, ALL_NEGATIVES] = outer[ALL_NEGATIVES] or totals[:, NEGATIVE].sum()
    return contexts


def join(records: Array, weighted: bool, extras: ExtraSums = NO_EXTRAS) -> Array:
    """One record for consecutive ranges, with the pairs across ranges added."""
    whole = records.sum(axis=0)
    for field in map(extras.field_of, extras.probes):
        whole[field] = records[:, field].max()
    positive, negative = records[:, POSITIVE], records[:, NEGATIVE]
    if weighted:
        whole[CONCORDANT] += 2 * (positive.cumsum()[:-1] * negative[1:]).sum()
        whole[DISCORDANT] += 2 * (negative.cumsum()[:-1] * positive[1:]).sum()
        return whole
    # Python's integers keep this exact at any size. The lead is the right pairs less the wrong ones. Within a
    # range it is exact as a float: the two counts are either small or, for a single score, equal.
    positives, negatives = positive.astype(np.int64).tolist(), negative.astype(np.int64).tolist()
    lead = sum(map(int, (records[:, CONCORDANT] - records[:, DISCORDANT]).tolist())) // 2
    for p, n, tp, fp in zip(positives, negatives, accumulate(positives), accumulate(negatives)):
        lead += tp * n - fp * p
    pairs = sum(positives) * sum(negatives)
    whole[CONCORDANT], whole[DISCORDANT] = float(pairs + lead), float(pairs - lead)
    return whole


def rank_sums(rows: Scored, extras: ExtraSums = NO_EXTRAS, bounds: Array | None = None) -> Array:
    """A record of rank sums for each slot. Extreme weights are scaled, which changes no metric."""
    if rows.weights is None:
        return _rank_sums(rows, extras, bounds)
    with np.errstate(all="ignore"):
        records = _rank_sums(rows, extras, bounds)
    sides = records[:, : NEGATIVE + 1]
    scale = safe_scale(max(sides.tolist()[0]) if bounds is None else sides.max())  # NumPy's is slow for two.
    if scale != 1:
        rows = rows.scaled(scale)
        records = _rank_sums(rows, extras, bounds)
    if bounds is None:
        return records
    totals = records[:, POSITIVE] + records[:, NEGATIVE]
    if not ((totals > 0) & (totals < 2.0**_LIGHTEST)).any():
        return records
    weights = cast(Column, rows.weights)[:] * np.repeat(lifts_of(totals), np.diff(bounds))
    return _rank_sums(rows._replace(weights=weights), extras, bounds)


def safe_scale(weight: float) -> float:
    """1, or the power of two that keeps a product of three such weights from overflow and underflow."""
    return 1.0 if 1e-60 < weight < 1e60 else 2.0 ** -max(math.frexp(weight)[1], -1000)


def lifts_of(weights: Array) -> Array:
    """For each slot's weight: 1, or a power of two that lifts a slot far lighter than the others to ``_LIGHTEST``.

    It stays negligible beside them. The steps are coarse, so that the slots of one group's classes rise together.
    """
    steps = np.ceil((_LIGHTEST - np.frexp(weights)[1]) / 100)
    return 2.0 ** (100 * np.maximum(steps, 0))


def _rank_sums(rows: Scored, extras: ExtraSums, bounds: Array | None) -> Array:
    if bounds is not None:
        return np.concatenate(
            over_slots(
                bounds,
                lambda start, stop, local: extras.measure(
                    points_of(rows.part(start, stop), local, with_keys=False)
                ),
                lambda start, stop: _rank_sums(rows.part(start, stop), extras, None),
            )
        )
    if len(rows.scores) <= DIRECT_ROWS:
        return extras.measure(points_of(rows, with_keys=False))
    return join(range_records(rows, extras), rows.weights is not None, extras)[None]


def class_totals(rows: Scored, bounds: Array | None = None) -> Array:
    """The positive and the negative weight in each slot."""
    cells = count_flags(rows.flags, rows.flags, rows.weights, bounds)
    if cells is None:
        raise unexplained(rows.check)
    return cells[:, [1, 0], [1, 0]].astype(float)  # Flags against themselves fill only the diagonal.
