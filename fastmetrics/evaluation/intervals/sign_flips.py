"""The paired permutation test: how often random signs give a sum as far from 0 as the observed one."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fastmetrics._formulas.intervals import two_sided_p
from fastmetrics._types import Array

MAX_EXACT_SUMS = 1 << 16
"""So the test is exact for 16 units of any sizes, and for many more if they have few sizes."""
MAX_PARTIAL_SUMS = 1 << 9
MAX_SORTED = 4096
TOLERANCE = 1e-5
"""Values that differ by less than this share of the largest are equal. They come from numerical derivatives."""


class FlipTest(NamedTuple):
    p_value: float
    is_exact: bool


def flip_test(values: Array, repeats: Array | None) -> FlipTest:
    """The two-sided test of a sum of independent values, each of which occurs ``repeats`` times.

    The largest values take every combination of signs. If there are too many, the sum of the rest is normal.
    """
    if repeats is not None:
        values, repeats = values[repeats > 0], repeats[repeats > 0]
    largest = max(values.max(initial=0), -values.min(initial=0))
    if not largest:
        return FlipTest(1.0, True)
    values = values / largest
    weighted = values if repeats is None else values * repeats
    variance = float(np.einsum("i,i", weighted, values))

    magnitudes = np.abs(values)
    chosen = magnitudes > TOLERANCE
    is_whole = np.count_nonzero(chosen) <= MAX_SORTED
    if not is_whole:
        chosen = magnitudes > math.sqrt(variance / MAX_SORTED)
    observed = abs(float((weighted[chosen] if is_whole else weighted).sum()))
    sizes, counts = _distinct(magnitudes[chosen], None if repeats is None else repeats[chosen])

    outcomes = np.log(counts + 1).cumsum()
    is_exact = is_whole and outcomes[-1] <= math.log(MAX_EXACT_SUMS + 0.5)
    listed = len(sizes) if is_exact else int(outcomes.searchsorted(math.log(MAX_PARTIAL_SUMS + 0.5)))
    sums, chances = _signed_sums(sizes[:listed], counts[:listed])
    if is_exact:
        return FlipTest(min(1.0, float(chances[np.abs(sums) >= observed - TOLERANCE].sum())), True)

    rest = math.sqrt(max(variance - float((counts * sizes * sizes)[:listed].sum()), TOLERANCE**2))
    scores = ((observed - sums) / rest).tolist()
    tails = [two_sided_p(score) if score > 0 else 2 - two_sided_p(score) for score in scores]
    return FlipTest(min(1.0, float((chances * tails).sum())), False)


def _distinct(magnitudes: Array, repeats: Array | None) -> tuple[Array, Array]:
    """The distinct magnitudes from the largest down, and how often each occurs."""
    order = np.argsort(-magnitudes, kind="stable")
    magnitudes = magnitudes[order]
    repeats = np.ones(len(order)) if repeats is None else repeats[order]
    group = (np.diff(magnitudes, prepend=np.inf) < -TOLERANCE).cumsum() - 1
    counts = np.bincount(group, repeats)
    return np.bincount(group, magnitudes * repeats) / counts, counts


def _signed_sums(sizes: Array, counts: Array) -> tuple[Array, Array]:
    """Every sum that random signs can give, and its chance."""
    sums, chances = np.zeros(1), np.ones(1)
    for size, count in zip(sizes.tolist(), counts.astype(int).tolist()):
        heads = np.arange(count + 1)
        log_ways = np.append(0.0, np.log((count - heads[:-1]) / heads[1:]).cumsum())
        binomial = np.exp(log_ways - log_ways.max())
        sums = np.add.outer(sums, size * (2 * heads - count)).ravel()
        chances = np.outer(chances, binomial / binomial.sum()).ravel()
    return sums, chances
