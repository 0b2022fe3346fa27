"""Loops of the Poisson bootstrap. Replicates lie along the last axis of each array, so they vectorise.

A row's weight in a replicate is drawn from a hash of its unit (the row or its cluster) and the
replicate's key, so nothing is stored and any thread draws the same.
"""

from __future__ import annotations

import math
from itertools import accumulate

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel, reorder
from fastmetrics._kernels.curves import (
    CONCORDANT,
    DISCORDANT,
    NEGATIVE,
    PARTIAL,
    POSITIVE,
    PRECISION,
    SPREAD_NEGATIVE,
    SPREAD_POSITIVE,
)
from fastmetrics._kernels.rows import rows, slot_rows, weight

POISSON_CDF = tuple(int(c * 2**31) for c in accumulate(math.exp(-1) / math.factorial(k) for k in range(9)))
"""P(draw <= k) for a mean of 1, in units of 2**-31. The rest, one in a million, draws 9."""
LARGEST_EXACT_MEAN = 64
REPEATS, LEAVE_OUT = 1, 2
"""The bits of a ``scheme``: a weight is a number of identical rows; a key is a unit to leave out."""
TIED_POSITIVE, TIED_NEGATIVE = SPREAD_POSITIVE, SPREAD_NEGATIVE
"""Replicates need no spreads, so those places hold the weight of the tie that is being read."""


def _unit_words(unit: int | np.uint64) -> tuple[np.uint32, np.uint32]:
    x = (np.uint64(unit) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.uint32(x ^ x >> np.uint64(31)), np.uint32(x >> np.uint64(32))


def _uniform(a: np.uint32, b: np.uint32, key: np.uint32) -> np.int32:
    """31 random bits."""
    x = np.uint32(np.uint32(a ^ key) * np.uint32(0x7FEB352D))
    x = np.uint32(np.uint32(np.uint32(x ^ x >> np.uint32(15)) + b) * np.uint32(0x846CA68B))
    x = np.uint32(np.uint32(x ^ x >> np.uint32(16)) * np.uint32(0x2C1B3C6D))
    return np.int32(x >> np.uint32(1))


def draw(unit: int, share: float, scheme: int, keys: In, out: Out) -> None:
    """A row's weight in each replicate: ``share`` times Poisson(1), or for repeats Poisson(``share``)."""
    a, b = _unit_words(unit)
    if scheme & LEAVE_OUT:
        rest = max(share - 1, 0.0) if scheme & REPEATS else 0.0
        for r in range(keys.size):
            out[r] = rest if keys[r] == unit else share
    elif not scheme & REPEATS or share <= 1:
        for r in range(keys.size):
            u, times = _uniform(a, b, keys[r]), np.int32(0)
            for edge in POISSON_CDF:
                times = np.int32(times + (u > np.int32(edge)))
            out[r] = share * times
    elif share <= LARGEST_EXACT_MEAN:
        for r in range(keys.size):
            out[r] = 0.0
        term = total = math.exp(-share)
        k = 0
        while total < 1 - 2.0**-24:
            edge = int(total * 2**31)
            for r in range(keys.size):
                out[r] += np.float64(_uniform(a, b, keys[r]) > np.int32(edge))
            k += 1
            term *= share / k
            total += term
    else:  # A sum of twelve uniforms, which has the Poisson's mean and variance.
        for r in range(keys.size):
            out[r] = share - 6 * math.sqrt(share)
        for j in range(12):
            a, b = _unit_words(np.uint64(a) << np.uint64(32) | np.uint64(b) + np.uint64(j))
            for r in range(keys.size):
                out[r] += _uniform(a, b, keys[r]) * (math.sqrt(share) * 2.0**-31)


@kernel
def add_terms(
    cells: In | None,
    values: In,
    units: In,
    w: In | None,
    scheme: int,
    bounds: In | None,
    keys: In,
    drawn: Out,
    out: Out,
) -> None:
    """Add each row's ``values``, times its draws, to ``out[slot, cell]``. Without ``cells``, they go in order."""
    for slot in range(out.shape[0]):
        first, last = slot_rows(bounds, slot, units.size)
        for i in rows(first, last):
            draw(units[i], weight(w, i), scheme, keys, drawn)
            for j in range(values.shape[1]):
                value = values[i, j]
                if value:
                    sums = out[slot, j if cells is None else cells[i, j]]
                    for r in range(keys.size):
                        sums[r] += value * drawn[r]


def _close_tie(record: Out, precision: bool, limits: In) -> None:
    """Add the pairs, precision and partial areas of one score's rows to a record."""
    tps, fps, rises, runs = record[POSITIVE], record[NEGATIVE], record[TIED_POSITIVE], record[TIED_NEGATIVE]
    if precision:
        sums = record[PRECISION]
        for r in range(tps.size):
            tp = tps[r] + rises[r]
            sums[r] += rises[r] * tp / (tp + fps[r] + runs[r]) if rises[r] else 0.0
    for j in range(limits.shape[0]):
        areas, limit = record[PARTIAL + j], limits[j]
        for r in range(tps.size):
            width = min(runs[r], limit[r] - fps[r])
            areas[r] += width * (tps[r] + 0.5 * rises[r] * width / runs[r]) if width > 0 else 0.0
    right, wrong = record[CONCORDANT], record[DISCORDANT]
    for r in range(tps.size):
        tp, fp, rise, run = tps[r], fps[r], rises[r], runs[r]
        right[r] += run * (2 * tp + rise)
        wrong[r] += rise * (2 * fp + run)
        tps[r], fps[r], rises[r], runs[r] = tp + rise, fp + run, 0.0, 0.0


@kernel
def add_ranks(
    flags: In,
    ends: In,
    precision: bool,
    limits: In,
    units: In,
    w: In | None,
    scheme: int,
    bounds: In | None,
    keys: In,
    drawn: Out,
    out: Out,
) -> None:
    """Add rows, in falling order of score, to records of rank sums. ``ends`` marks the last row of a tie.

    ``limits[slot]`` holds the false positives at which each partial area stops.
    """
    for slot in range(out.shape[0]):
        first, last = slot_rows(bounds, slot, units.size)
        record = out[slot]
        for i in rows(first, last):
            draw(units[i], weight(w, i), scheme, keys, drawn)
            tied = record[TIED_POSITIVE if flags[i] else TIED_NEGATIVE]
            for r in range(keys.size):
                tied[r] += drawn[r]
            if ends[i]:
                _close_tie(record, precision, limits[slot])


@kernel
def add_middles(
    values: In,
    totals: In,
    units: In,
    w: In | None,
    scheme: int,
    bounds: In | None,
    keys: In,
    drawn: Out,
    out: Out,
) -> None:
    """Over ordered values: the weight so far, and the values that reach and that pass half of ``totals``."""
    for slot in range(out.shape[0]):
        first, last = slot_rows(bounds, slot, units.size)
        so_far, reaching, passing, total = out[slot, 0], out[slot, 1], out[slot, 2], totals[slot, 0]
        for i in rows(first, last):
            draw(units[i], weight(w, i), scheme, keys, drawn)
            value = values[i]
            for r in range(keys.size):
                before = so_far[r]
                reaching[r] = value if 2 * before < total[r] else reaching[r]
                passing[r] = value if 2 * before <= total[r] else passing[r]
                so_far[r] = before + drawn[r]


@kernel
def auc_influence(
    order: In, flags: In, ends: In, w: In | None, positive: float, negative: float, area: float, out: Out
) -> None:
    """The AUC's derivative by each row's weight, from rows in falling order of score. ``w`` is in that order.

    It is the share of the other class that the row is ranked rightly against, less the AUC, over its class's weight.
    """
    per_pair = 1 / (positive * negative)
    top_positive, top_negative = (1 - area) / positive, -area / negative
    tp = fp = rise = run = 0.0
    start = 0
    for i in range(order.size):
        share = weight(w, i) * flags[i]
        rise, run = rise + share, run + (weight(w, i) - share)
        if ends[i]:
            of_positive = top_positive - (fp + 0.5 * run) * per_pair
            of_negative = top_negative + (tp + 0.5 * rise) * per_pair
            for j in rows(start, i + 1):  # A product, since no branch on the label can be predicted.
                out[np.uint64(order[j])] = of_positive * flags[j] + of_negative * (1 - np.int64(flags[j]))
            tp, fp, rise, run, start = tp + rise, fp + run, 0.0, 0.0, i + 1


@kernel
@reorder
def add_powers(values: In, repeats: In | None, bounds: In, out: Out) -> None:
    """Each slot's largest magnitude, and its sums of second to fourth powers in units of that, so none overflows."""
    for slot in range(out.shape[0]):
        largest = squares = cubes = fourths = 0.0
        for i in rows(bounds[slot], bounds[slot + 1]):
            largest = max(largest, abs(values[i]) if weight(repeats, i) else 0.0)
        scale = 1 / largest if largest else 0.0
        for i in rows(bounds[slot], bounds[slot + 1]):
            value = values[i] * scale
            square = weight(repeats, i) * value * value
            squares += square
            cubes += square * value
            fourths += square * value * value
        out[slot, 0], out[slot, 1], out[slot, 2], out[slot, 3] = largest, squares, cubes, fourths
