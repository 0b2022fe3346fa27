"""The record of rank sums of some scored rows. Each score range adds its own, so no global order is made."""

from __future__ import annotations

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from fastmetrics._kernels import curves as loops
from fastmetrics._kernels.compile import Array, kernel
from fastmetrics._kernels.curves import CONCORDANT, DISCORDANT, NEGATIVE, PARTIAL, POSITIVE
from fastmetrics._kernels.pool import run
from fastmetrics._summaries.counts.counting import count_flags
from fastmetrics._summaries.ranks.batching import DIRECT_ROWS, over_slots
from fastmetrics._summaries.ranks.points import Points, points_of
from fastmetrics._summaries.ranks.ranges import Ranges
from fastmetrics._summaries.ranks.scores import Scored
from fastmetrics._summaries.slots import unexplained

WHOLE = np.zeros(3)
"""The context of points that are a whole curve, with nothing above them."""
_MEASURES = [
    [kernel(loops.measure, WITH_PRECISION=p, WITH_SPREAD=s) for s in (False, True)] for p in (False, True)
]
"""By precision and then by spread: each variant compiles only the sums that it takes."""


class ExtraSums(NamedTuple):
    """The rank sums to take besides the pair counts: for average precision, DeLong and partial areas."""

    precision: bool = False
    spread: bool = False
    limits: tuple[float, ...] = ()

    def measure(self, points: Points, context: Array = WHOLE) -> Array:
        """A record for each slot; ``_kernels/curves.py`` gives the layout and the meaning of ``context``."""
        precision, spread, limits = self
        _, tps, fps, bounds = points
        records = np.zeros((len(bounds) - 1, PARTIAL + len(limits)))
        _MEASURES[precision][spread](tps, fps, bounds, np.array(limits) if limits else None, context, records)
        return records


NO_EXTRAS = ExtraSums()


class RankSums(NamedTuple):
    records: Array
    """(slots, binary problems, fields). ``_kernels/curves.py`` names the fields."""
    max_fprs: tuple[float, ...]
    """Where each of the partial areas stops."""


def range_records(rows: Scored, extras: ExtraSums, context: Array = WHOLE) -> Array:
    """A record for each score range of one slot's rows, from the highest scores down."""
    if len(rows.scores) <= DIRECT_ROWS:
        return extras.measure(points_of(rows.part(0, DIRECT_ROWS)), context)
    ranges = Ranges(rows)
    contexts = contexts_of(ranges.totals, context)
    records = run(lambda r: extras.measure(ranges.points(r), contexts[r]), len(ranges))
    return np.concatenate(records) if records else np.zeros((1, PARTIAL + len(extras.limits)))


def contexts_of(totals: Array, outer: Array = WHOLE) -> Array:
    """The context of each of some consecutive ranges, from their class weights and their own context."""
    contexts = np.tile(outer, (len(totals), 1))
    contexts[1:, :2] += totals[:-1].cumsum(axis=0)
    contexts[:, 2] = outer[2] or totals[:, 1].sum()
    return contexts


def join(records: Array, weighted: bool) -> Array:
    """One record for consecutive ranges, with the pairs across ranges added."""
    whole = records.sum(axis=0)
    positive, negative = records[:, POSITIVE], records[:, NEGATIVE]
    if weighted:
        whole[CONCORDANT] += 2 * (positive.cumsum()[:-1] * negative[1:]).sum()
        whole[DISCORDANT] += 2 * (negative.cumsum()[:-1] * positive[1:]).sum()
        return whole
    # Exact at any size: a range's two pair counts are either small or, for a single score, equal.
    ps, ns = positive.astype(np.int64).tolist(), negative.astype(np.int64).tolist()
    lead = sum(map(int, (records[:, CONCORDANT] - records[:, DISCORDANT]).tolist())) // 2
    for p, n, p_so_far, n_so_far in zip(ps, ns, accumulate(ps), accumulate(ns)):
        lead += p_so_far * n - n_so_far * p
    pairs = sum(ps) * sum(ns)
    whole[CONCORDANT], whole[DISCORDANT] = float(pairs + lead), float(pairs - lead)
    return whole


def rank_sums(rows: Scored, extras: ExtraSums = NO_EXTRAS, bounds: Array | None = None) -> Array:
    """A record of rank sums for each slot. Extreme weights are scaled, which changes no metric."""
    if rows.weights is None:
        return _rank_sums(rows, extras, bounds)
    with np.errstate(all="ignore"):
        records = _rank_sums(rows, extras, bounds)
    scale = safe_scale(records[:, :2].max())
    return records if scale == 1 else _rank_sums(rows.scaled(scale), extras, bounds)


def safe_scale(weight: float) -> float:
    """1, or the power of two that keeps a product of three such weights from overflow and underflow."""
    return 1.0 if 1e-60 < weight < 1e60 else 2.0 ** -max(math.frexp(weight)[1], -1000)


def _rank_sums(rows: Scored, extras: ExtraSums, bounds: Array | None) -> Array:
    if bounds is not None:
        return np.concatenate(
            over_slots(
                bounds,
                lambda start, stop, local: extras.measure(points_of(rows.part(start, stop), local)),
                lambda start, stop: _rank_sums(rows.part(start, stop), extras, None),
            )
        )
    if len(rows.scores) <= DIRECT_ROWS:
        return extras.measure(points_of(rows))
    return join(range_records(rows, extras), rows.weights is not None)[None]


def class_totals(rows: Scored, bounds: Array | None = None) -> Array:
    """The positive and the negative weight in each slot."""
    cells = count_flags(rows.flags, rows.flags, rows.weights, bounds)
    if cells is None:
        raise unexplained(rows.check)
    return cells[:, [1, 0], [1, 0]].astype(float)
