"""Loops of the Poisson bootstrap. Replicates lie along the last axis of each array, in vector lanes.

A row's weight in a replicate is drawn from a hash of its unit (the row or its cluster) and the
lane's key, so nothing is stored and any thread draws the same.
"""

from __future__ import annotations

import math
from itertools import accumulate
from typing import Any

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel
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
TIED_POSITIVE, TIED_NEGATIVE = SPREAD_POSITIVE, SPREAD_NEGATIVE
"""Replicates need no spreads, so those places hold the weight of the tie that is being read."""


def _unit_words(unit: Any) -> tuple[Any, Any]:
    x = (np.uint64(unit) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.uint32(x ^ x >> np.uint64(31)), np.uint32(x >> np.uint64(32))


def _uniform(a: Any, b: Any, lane: Any) -> Any:
    """31 random bits."""
    x = np.uint32(np.uint32(a ^ lane) * np.uint32(0x7FEB352D))
    x = np.uint32(np.uint32(np.uint32(x ^ x >> np.uint32(15)) + b) * np.uint32(0x846CA68B))
    x = np.uint32(np.uint32(x ^ x >> np.uint32(16)) * np.uint32(0x2C1B3C6D))
    return np.int32(x >> np.uint32(1))


def _draw(unit: Any, share: float, counts: bool, lanes: In, out: Out) -> None:
    """A row's weight in each lane: ``share`` times Poisson(1), or with ``counts`` Poisson(``share``)."""
    a, b = _unit_words(unit)
    if not counts or share <= 1:
        for r in range(lanes.size):
            u, draw = _uniform(a, b, lanes[r]), np.int32(0)
            for edge in POISSON_CDF:
                draw = np.int32(draw + (u > np.int32(edge)))
            out[r] = share * draw
    elif share <= LARGEST_EXACT_MEAN:
        for r in range(lanes.size):
            out[r] = 0.0
        term = total = math.exp(-share)
        k = 0
        while total < 1 - 2.0**-24:
            edge = int(total * 2**31)
            for r in range(lanes.size):
                out[r] += np.float64(_uniform(a, b, lanes[r]) > np.int32(edge))
            k += 1
            term *= share / k
            total += term
    else:  # A sum of twelve uniforms, which has the Poisson's mean and variance.
        for r in range(lanes.size):
            out[r] = share - 6 * math.sqrt(share)
        for j in range(12):
            a, b = _unit_words(np.uint64(a) << np.uint64(32) | np.uint64(b) + np.uint64(j))
            for r in range(lanes.size):
                out[r] += _uniform(a, b, lanes[r]) * (math.sqrt(share) * 2.0**-31)


@kernel
def add_terms(
    cells: In | None,
    values: In,
    units: In,
    w: In | None,
    counts: bool,
    bounds: In | None,
    lanes: In,
    drawn: Out,
    out: Out,
) -> None:
    """Add each row's ``values``, times its draws, to ``out[slot, cell]``. Without ``cells``, they go in order."""
    for slot in range(out.shape[0]):
        first, last = slot_rows(bounds, slot, units.size)
        for i in rows(first, last):
            _draw(units[i], weight(w, i), counts, lanes, drawn)
            for j in range(values.shape[1]):
                value = values[i, j]
                if value:
                    sums = out[slot, j if cells is None else cells[i, j]]
                    for r in range(lanes.size):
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
    units: In,
    w: In | None,
    counts: bool,
    bounds: In | None,
    lanes: In,
    precision: bool,
    limits: In,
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
            _draw(units[i], weight(w, i), counts, lanes, drawn)
            tied = record[TIED_POSITIVE if flags[i] else TIED_NEGATIVE]
            for r in range(lanes.size):
                tied[r] += drawn[r]
            if ends[i]:
                _close_tie(record, precision, limits[slot])


@kernel
def add_middles(
    values: In,
    units: In,
    w: In | None,
    counts: bool,
    bounds: In | None,
    lanes: In,
    totals: In,
    drawn: Out,
    out: Out,
) -> None:
    """Over ordered values: the weight so far, and the values that reach and that pass half of ``totals``."""
    for slot in range(out.shape[0]):
        first, last = slot_rows(bounds, slot, units.size)
        so_far, reaching, passing, total = out[slot, 0], out[slot, 1], out[slot, 2], totals[slot, 0]
        for i in rows(first, last):
            _draw(units[i], weight(w, i), counts, lanes, drawn)
            value = values[i]
            for r in range(lanes.size):
                before = so_far[r]
                reaching[r] = value if 2 * before < total[r] else reaching[r]
                passing[r] = value if 2 * before <= total[r] else passing[r]
                so_far[r] = before + drawn[r]
