"""Loops over ranked lists, each of which gives a query's expected value over all orders of its tied rows.

Query q's list is ``bounds[q]:ends[q]`` of ``scores`` and ``relevance``, best first. Only its first ``k`` places
count. A *tie* is a run of equal scores, which may be one row.
"""

from __future__ import annotations

import math

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel
from fastmetrics._kernels.rows import ONE, rows

NEGLIGIBLE = 1e-30
LIMB = 2.0**31


def _places(bounds: In, ends: In, query: int, k: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    """Where a query's list starts, where its first ``k`` places end, and where it ends."""
    first, end = bounds[query], ends[query]
    return np.uint64(first), np.uint64(first + min(k, end - first)), np.uint64(end)


def _tie(scores: In, relevance: In, start: np.uint64, end: np.uint64) -> tuple[np.uint64, int, int]:
    """Where the tie at ``start`` stops, its size, and its number of relevant rows."""
    stop, hits = start + ONE, int(relevance[start] > 0)
    while stop < end and scores[stop] == scores[start]:
        hits += relevance[stop] > 0
        stop += ONE
    return stop, int(np.int64(stop - start)), hits


def _has_ties(scores: In, start: np.uint64, stop: np.uint64) -> bool:
    tied = False
    for i in range(start + ONE, stop):
        tied |= scores[i] == scores[i - ONE]
    return tied


def _ties_matter(scores: In, relevance: In, first: np.uint64, cut: np.uint64, end: np.uint64) -> bool:
    """Whether any tie that starts before ``cut`` has rows of unequal relevance."""
    stop = cut
    while stop < end and scores[stop] == scores[stop - ONE]:
        stop += ONE
    mixed = False
    for i in range(first + ONE, stop):
        mixed |= (scores[i] == scores[i - ONE]) & (relevance[i] != relevance[i - ONE])
    return mixed


def _gain(relevance: float, exponential: bool) -> float:
    if not exponential:
        return relevance
    if relevance < 63 and relevance == np.int64(relevance):
        return float((1 << np.int64(relevance)) - 1)
    return math.expm1(relevance * math.log(2))


@kernel
def discounted_gain(
    scores: In, relevance: In, bounds: In, ends: In, k: int, discounts: In, exponential: bool, out: Out
) -> None:
    """DCG. Each place of a tie has the tie's mean gain."""
    for query in range(out.size):
        first, cut, end = _places(bounds, ends, query, k)
        start, total = first, 0.0
        if not _ties_matter(scores, relevance, first, cut, end):
            for i in range(first, cut):
                total += _gain(relevance[i], exponential) * discounts[i - first]
            start = cut
        while start < cut:
            stop, size, _ = _tie(scores, relevance, start, end)
            gain = 0.0
            for i in range(start, stop):
                gain += _gain(relevance[i], exponential)
            if size > 1:
                gain /= size
            for i in range(start, min(stop, cut)):
                total += gain * discounts[i - first]
            start = stop
        out[query] = total


@kernel
def hit_count(scores: In, relevance: In, bounds: In, ends: In, k: int, out: Out) -> None:
    """The relevant rows in the first ``k`` places. A tie across the cut adds its share."""
    for query in range(out.size):
        first, cut, end = _places(bounds, ends, query, k)
        start, share = cut, 0.0
        while first < start < end and scores[start - ONE] == scores[cut]:
            start -= ONE
        if start < cut:
            _, size, hits = _tie(scores, relevance, start, end)
            share = hits * np.int64(cut - start) / size
        count = 0
        for i in range(first, start):
            count += relevance[i] > 0
        out[query] = count + share


@kernel
def precision_sum(scores: In, relevance: In, bounds: In, ends: In, k: int, inverses: In, out: Out) -> None:
    """The sum of the precisions at the relevant rows. ``inverses[i]`` is 1 / (i + 1).

    A place in a tie of n rows with r relevant ones is relevant with chance r / n. Given that, each earlier
    place of the tie is so with chance (r - 1) / (n - 1).
    """
    for query in range(out.size):
        first, cut, end = _places(bounds, ends, query, k)
        start, found, total = first, 0, 0.0
        if not _has_ties(scores, first, min(cut + ONE, end)):  # The same sum in a plainer loop.
            for i in range(first, cut):
                hit = int(relevance[i] > 0)
                found += hit
                total += hit * found * inverses[i - first]
            start = cut
        while start < cut:
            stop, size, hits = _tie(scores, relevance, start, end)
            if size == 1:
                total += hits * (found + 1) * inverses[start - first]
            elif hits:
                chance, others = hits / size, (hits - 1) / (size - 1)
                for i in range(start, min(stop, cut)):
                    total += chance * (found + 1 + np.int64(i - start) * others) * inverses[i - first]
            start, found = stop, found + hits
        out[query] = total


@kernel
def first_hit(scores: In, relevance: In, bounds: In, ends: In, k: int, reciprocal: bool, out: Out) -> None:
    """The chance of a relevant row in the first ``k`` places, or the first one's expected reciprocal rank."""
    for query in range(out.size):
        first, cut, end = _places(bounds, ends, query, k)
        start, size, hits = first, 0, 0
        while start < cut and not hits:
            start += np.uint64(size)
            if start < cut:
                _, size, hits = _tie(scores, relevance, start, end)
        missed, total = 1.0, 0.0  # The chance that no earlier place was relevant, and the expected value.
        while start < cut and missed > NEGLIGIBLE:
            total += missed * hits / (size * np.int64(start - first + ONE))
            missed *= (size - hits) / size
            start, size = start + ONE, size - 1
        out[query] = total if reciprocal else 1 - missed


@kernel
def ordered_pairs(scores: In, relevance: In, bounds: In, ends: In, relevant: In, out: Out) -> None:
    """The AUC; NaN without both classes. ``relevant`` also counts rows outside the list, which win no pair."""
    for query in range(out.size):
        start, end = np.uint64(bounds[query]), np.uint64(ends[query])
        found = negatives = twice_right = 0
        while start < end:
            start, size, hits = _tie(scores, relevance, start, end)
            twice_right += (size - hits) * (2 * found + hits)
            found, negatives = found + hits, negatives + size - hits
        out[query] = twice_right / (2.0 * relevant[query] * negatives)


def _plus(limbs: tuple[int, int, int], share: float) -> tuple[int, int, int]:
    """Add a number from 0 to 1 to a sum with 93 binary places. Integers add up alike in any order."""
    high = int(share * LIMB)
    rest = (share * LIMB - high) * LIMB
    middle = int(rest)
    return limbs[0] + high, limbs[1] + middle, limbs[2] + int((rest - middle) * LIMB)


def _total(limbs: tuple[int, int, int]) -> float:
    return (limbs[0] + (limbs[1] + limbs[2] / LIMB) / LIMB) / LIMB


@kernel
def weighted_sums(values: In, weights: In | None, bounds: In, out: Out) -> None:
    """For each slot, the weighted sum of the values that are not NaN, and their weight. Order changes no bit.

    Values lie from 0 to 1. Where weights are extreme, both sums are scaled to stay in range.
    """
    for slot in range(bounds.size - 1):
        largest = 1.0
        if weights is not None:
            largest = 0.0
            for i in rows(bounds[slot], bounds[slot + 1]):
                largest = max(largest, weights[i] if values[i] == values[i] else 0.0)
        exponent = math.frexp(largest)[1]
        # The power of two that brings weights below 1, as two factors, since it may be out of range itself.
        half, rest = math.ldexp(1.0, -(exponent // 2)), math.ldexp(1.0, exponent // 2 - exponent)
        total = weight = (0, 0, 0)
        for i in rows(bounds[slot], bounds[slot + 1]):
            used = values[i] == values[i]
            share = (1.0 if weights is None else weights[i]) * half * rest
            total = _plus(total, share * values[i] if used else 0.0)
            weight = _plus(weight, share if used else 0.0)
        unit = math.ldexp(1.0, max(-500, min(500, exponent)))
        out[slot, 0], out[slot, 1] = _total(total) * unit, _total(weight) * unit
