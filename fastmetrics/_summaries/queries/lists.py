"""Rank each query's rows once, and take any number of measures of the lists."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from fastmetrics._inputs.arrays import FLOAT64, Column
from fastmetrics._inputs.domains import Domain
from fastmetrics._inputs.factorize import factorize
from fastmetrics._inputs.precision import has_huge_integers
from fastmetrics._kernels import queries_order as loops
from fastmetrics._kernels.pool import run
from fastmetrics._summaries.slots import Check, cuts_near, unexplained
from fastmetrics._types import Array

WHOLE_LIST = 1 << 62
"""The cut-off that stands for none."""
PIECE_ROWS = 1 << 17
"""About so many rows are ranked at a time, so that the measures find them in cache."""
PIECES_PER_TASK = 4
FEWEST_PIECES, SMALLEST_PIECE = 16, 1 << 14
"""Fewer rows are cut into smaller pieces, so that the threads get even shares."""
_TILE = (loops.SHORT, loops.LANES)


class Ranked(NamedTuple):
    """Query q's list is ``bounds[q]:ends[q]`` of ``scores`` and ``relevance``, best first."""

    scores: Array
    relevance: Array
    bounds: Array
    ends: Array


class Places:
    """Tables by the place in a list, for lists of up to ``longest`` rows."""

    def __init__(self, longest: int) -> None:
        self._longest = longest

    @cached_property
    def discounts(self) -> Array:
        return 1 / np.log2(np.arange(2.0, self._longest + 2))

    @cached_property
    def inverses(self) -> Array:
        return 1 / np.arange(1.0, self._longest + 1)


class Lists(NamedTuple):
    """Some queries' lists, which are complete down to the measures' depth and the end of the tie there."""

    ranked: Ranked
    ideal: Ranked
    """The relevant rows, retrieved or not, ranked by their relevance. It is only there if a measure needs it."""
    relevant: Array
    """Each query's number of relevant rows."""
    places: Places


class Measure(Protocol):
    """A number for each list."""

    @property
    def k(self) -> int:
        """How many places it looks at."""

    @property
    def ideal_depth(self) -> int:
        """How many places of the ideal list it looks at. Above 0, tied rows' gains also add up in a fixed order."""

    def of(self, lists: Lists, out: Array) -> None:
        """Write each query's value."""


def measured(
    relevance: Column,
    scores: Column,
    bounds: Array,
    measures: Sequence[Measure],
    domain: Domain,
    check: Check,
) -> Array:
    """Each measure of each query, as (measures, queries). Query q has the rows ``bounds[q]:bounds[q + 1]``.

    The columns are vectors of real numbers. Relevance must lie in ``domain``, and scores be finite or -inf.
    """
    values = np.empty((len(measures), len(bounds) - 1))
    depth = max(measure.k for measure in measures)
    ideal_depth = max(measure.ideal_depth for measure in measures)
    cuts = cuts_near(bounds, min(PIECE_ROWS, max(SMALLEST_PIECE, bounds.item(-1) // FEWEST_PIECES)))
    piece_sizes = [bounds.item(last) - bounds.item(first) for first, last in pairwise(cuts)]
    longest = int((bounds[1:] - bounds[:-1]).max(initial=0))
    places = Places(min(depth, longest))

    def task(index: int) -> None:
        low, high = index * PIECES_PER_TASK, (index + 1) * PIECES_PER_TASK
        ranker = _Ranker(max(piece_sizes[low:high]), longest, depth, ideal_depth, places)
        with np.errstate(all="ignore"):
            for first, last in pairwise(cuts[low : high + 1]):
                start, stop = bounds[first], bounds[last]
                piece = relevance[start:stop], scores[start:stop], bounds[first : last + 1] - start
                lists = ranker.lists(*piece, domain)
                if lists is None:
                    raise unexplained(check)
                for measure, out in zip(measures, values):
                    measure.of(lists, out[first:last])

    run(task, -(-(len(cuts) - 1) // PIECES_PER_TASK))
    return values


class _Ranker:
    """The memory for ranking pieces of up to ``size`` rows, one after another. Only the part in use is touched."""

    def __init__(self, size: int, longest: int, depth: int, ideal_depth: int, places: Places) -> None:
        self._all_short = longest <= loops.SHORT
        self._depth, self._ideal_depth, self._places = depth, ideal_depth, places
        self._given, self._ranked, self._ideal, spare = np.empty((4, 2, size + loops.SHORT))
        if self._all_short:
            self._scratch: list[Array] = [np.empty(_TILE), np.empty(_TILE, np.int64)]
        else:
            counts = np.empty(loops.MOST_BUCKETS, np.uint32)
            stack = np.empty((size // loops.FEW + 1, 3), np.int64)
            self._scratch = [*spare, *np.empty((2, size), np.uint32), counts, stack]

    def lists(self, relevance: Array, scores: Array, bounds: Array, domain: Domain) -> Lists | None:
        """The lists, which last until the next call; None if a value is bad."""
        relevance = _as_floats(relevance, self._given[0])
        scores = _as_floats(_exact_as_floats(scores), self._given[1])
        relevant, ideal_ends = np.empty((2, len(bounds) - 1), np.int64)
        fine, top_grade = loops.survey(relevance, scores, domain.low, domain.high, bounds, relevant)
        if not fine:
            return None
        best = self._ideal[0]
        if self._ideal_depth and top_grade >= 0:
            loops.best_grades(relevance, bounds, relevant, top_grade, self._ideal_depth, best, ideal_ends)
        elif self._ideal_depth:
            # Sums of such gains depend on their order. After this step, tied rows are in order of relevance.
            relevance, scores, _, _ = self._ordered(relevance, scores, bounds, WHOLE_LIST, self._ideal)
            ideal_ends = bounds[:-1] + relevant
        ranked = self._ordered(scores, relevance, bounds, self._depth, self._ranked)
        return Lists(ranked, Ranked(best, best, bounds, ideal_ends), relevant, self._places)

    def _ordered(self, keys: Array, cargo: Array, bounds: Array, depth: int, room: Array) -> Ranked:
        ends = np.empty(len(bounds) - 1, np.int64)
        if self._all_short:
            loops.order_short(keys, cargo, bounds, room[0], room[1], ends, *self._scratch)
        else:
            loops.order(keys, cargo, bounds, depth, room[0], room[1], ends, *self._scratch)
        return Ranked(room[0], room[1], bounds, ends)


def _as_floats(values: Array, room: Array) -> Array:
    """Converting a piece in cache costs little, and leaves each kernel with one signature."""
    if values.dtype == FLOAT64 and values.flags.c_contiguous and values.flags.aligned:
        return values
    room[: len(values)] = values
    return room[: len(values)]


def _exact_as_floats(scores: Array) -> Array:
    """Integers that float64 would round, such as times in nanoseconds, are replaced by their ranks."""
    return factorize(scores, "y_pred")[0] if has_huge_integers(scores) else scores
