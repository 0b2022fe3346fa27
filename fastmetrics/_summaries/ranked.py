"""Rank sums and curves of scored rows. Each score range adds its own part, so no global order is made."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastmetrics._kernels import curves as loops
from fastmetrics._kernels.compile import Array, kernel
from fastmetrics._kernels.curves import CONCORDANT, DISCORDANT, NEGATIVE, PARTIAL, POSITIVE
from fastmetrics._kernels.pool import run
from fastmetrics._summaries.counts import count_flags
from fastmetrics._summaries.points import Points, points_of
from fastmetrics._summaries.ranges import RANGE_ROWS, Ranges
from fastmetrics._summaries.scores import CODINGS, Coding, Scored, as_scores
from fastmetrics._summaries.slots import Check, unexplained

T = TypeVar("T")

DIRECT_ROWS = 1 << 17
"""Up to this many rows are ordered in one piece."""
WHOLE = np.zeros(3)
_MEASURES = [
    [kernel(loops.measure, WITH_PRECISION=p, WITH_SPREAD=s) for s in (False, True)] for p in (False, True)
]


class Wanted(NamedTuple):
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


PAIRS = Wanted()


def range_records(rows: Scored, wanted: Wanted, context: Array = WHOLE) -> Array:
    """A record for each score range of one slot's rows, from the highest scores down."""
    if len(rows.scores) <= DIRECT_ROWS:
        return wanted.measure(points_of(rows.part(0, DIRECT_ROWS)), context)
    ranges = Ranges(rows)
    contexts = contexts_of(ranges.totals, context)
    records = run(lambda r: wanted.measure(ranges.points(r), contexts[r]), len(ranges))
    return np.concatenate(records) if records else np.zeros((1, PARTIAL + len(wanted.limits)))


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


def over_slots(
    bounds: Array, small: Callable[[int, int, Array], T], large: Callable[[int, int], T]
) -> list[T]:
    """``small(start, stop, bounds)`` for each batch of small slots, ``large(start, stop)`` for each other."""
    big = np.flatnonzero(np.diff(bounds) > DIRECT_ROWS)
    regular = bounds.searchsorted(np.arange(0, bounds[-1], RANGE_ROWS))
    cuts = np.unique(np.concatenate([[0, len(bounds) - 1], regular, big, big + 1])).tolist()
    is_big = set(big.tolist())

    def batch(index: int) -> Any:
        local = bounds[cuts[index] : cuts[index + 1] + 1]
        return None if cuts[index] in is_big else small(int(local[0]), int(local[-1]), local - local[0])

    results = run(batch, len(cuts) - 1)
    return [large(*bounds[s : s + 2].tolist()) if s in is_big else result for s, result in zip(cuts, results)]


def rank_sums(rows: Scored, wanted: Wanted = PAIRS, bounds: Array | None = None) -> Array:
    """A record of rank sums for each slot. Extreme weights are scaled, which changes no metric."""
    if rows.weights is None:
        return _rank_sums(rows, wanted, bounds)
    with np.errstate(all="ignore"):
        records = _rank_sums(rows, wanted, bounds)
    scale = safe_scale(records[:, :2].max())
    return records if scale == 1 else _rank_sums(rows.scaled(scale), wanted, bounds)


def safe_scale(weight: float) -> float:
    """1, or the power of two that keeps a product of three such weights from overflow and underflow."""
    return 1.0 if 1e-60 < weight < 1e60 else 2.0 ** -max(math.frexp(weight)[1], -1000)


def _rank_sums(rows: Scored, wanted: Wanted, bounds: Array | None) -> Array:
    if bounds is not None:
        return np.concatenate(
            over_slots(
                bounds,
                lambda start, stop, local: wanted.measure(points_of(rows.part(start, stop), local)),
                lambda start, stop: _rank_sums(rows.part(start, stop), wanted, None),
            )
        )
    if len(rows.scores) <= DIRECT_ROWS:
        return wanted.measure(points_of(rows))
    return join(range_records(rows, wanted), rows.weights is not None)[None]


def walk(rows: Scored, visit: Callable[[Points], object]) -> None:
    """Show ``visit`` the points of each score range in turn, from the highest scores down."""
    if len(rows.scores) <= DIRECT_ROWS:
        visit(points_of(rows.part(0, DIRECT_ROWS)))
    else:
        ranges = Ranges(rows)
        run(ranges.points, len(ranges), then=visit)


class Ranking(NamedTuple):
    """One slot's scored rows, wherever they are kept: a way to ``walk`` them, and their class weights."""

    walk: Callable[[Callable[[Points], object]], None]
    totals: tuple[float, float]
    coding: Coding
    weighted: bool


def class_totals(rows: Scored, bounds: Array | None = None) -> Array:
    """The positive and the negative weight in each slot."""
    cells = count_flags(rows.flags, rows.flags, rows.weights, bounds)
    if cells is None:
        raise unexplained(rows.check)
    return cells[:, [1, 0], [1, 0]].astype(float)


def ranking_of(rows: Scored) -> Ranking:
    totals = tuple(class_totals(rows)[0].tolist())
    return Ranking(partial(walk, rows), totals, CODINGS[rows.scores.dtype], rows.weights is not None)


def curve(rows: Scored, keep: int = loops.KEEP_ALL, fixed: int = 2) -> Iterable[Array]:
    """Thresholds from the highest down, with TP and FP at each, after an origin whose threshold is unset.

    ``keep`` thins the points, except the first ``fixed`` and the last.
    """
    coding, room = CODINGS[rows.scores.dtype], len(rows.scores) + 1
    keys, tps, fps = arrays = np.empty(room, coding.key_dtype), np.empty(room), np.empty(room)
    keys[0] = tps[0] = fps[0] = 0
    size, tail = 1, np.array([0.0, 0.0, fixed])

    def append(points: Points) -> None:
        nonlocal size
        size = loops.extend(
            points.keys, points.tps[: points.bounds[1]], points.fps, keep, size, tail, *arrays
        )

    walk(rows, append)
    for array in arrays:
        array.resize(size, refcheck=False)
    return coding.into_scores(keys), tps, fps


def quantiles(values: Array, shares: Array, check: Check) -> Array:
    """``np.quantile`` with linear interpolation, in float64."""
    places = shares * (len(values) - 1)
    below = places.astype(np.int64)
    low, high = _order_statistics(values, np.array([below, np.minimum(below + 1, len(values) - 1)]), check)
    share = places - below
    return np.where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))


def _order_statistics(values: Array, places: Array, check: Check) -> Array:
    """The values at these places in rising order."""
    if len(values) <= DIRECT_ROWS:
        ordered = np.sort(values)
        if not math.isfinite(float(ordered[0]) + float(ordered[-1])):
            check()
        return ordered[places].astype(float)
    ranks, above = len(values) - places, 0.0  # The highest has rank 1.
    scores = as_scores(values)
    keys = np.zeros(ranks.shape, CODINGS[scores.dtype].key_dtype)

    def find(points: Points) -> None:
        nonlocal above
        rows = points.tps[: points.bounds[1]]
        inside = (ranks > above) & (ranks <= above + rows[-1])
        keys[inside] = points.keys[rows.searchsorted(ranks[inside] - above)]
        above += rows[-1]

    walk(Scored(np.ones(len(values), bool), scores, None, check), find)
    return CODINGS[scores.dtype].into_scores(keys.reshape(-1)).reshape(keys.shape).astype(float)
