"""Loops for the weighted median of absolute errors."""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel, reorder
from fastmetrics._kernels.rows import BLOCK, ONE, rows, weight

TOLERANCE = 2.0**-50
"""Weights that balance to this share of their total count as equal."""


@reorder
def _weigh(y: In, p: In, w: In | None, start: int, stop: int, low: float, errors: Out) -> tuple[float, float]:
    """Write the absolute errors. Returns the weight of those below ``low``, and of all (NaN if one is bad)."""
    below = total = 0.0
    for i in rows(start, stop):
        errors[i - np.uint64(start)] = error = abs(np.float64(y[i]) - np.float64(p[i]))
        below += weight(w, i) if error < low else 0.0
        total += weight(w, i) if error < np.inf else np.nan
    return below, total


@kernel
def sift(
    y: In, p: In, w: In | None, low: float, high: float, out: Out, out_w: Out | None
) -> tuple[int, float, float]:
    """Collect the errors in ``low..high``: their number, the weight below them, and all weight (NaN if bad)."""
    at, below, total = np.uint64(0), 0.0, 0.0
    bits, least = out.view(np.uint64), np.float64(low).view(np.uint64)
    width = np.float64(high).view(np.uint64) - least  # As integers, one comparison tests both ends.
    for start in range(0, y.size, BLOCK):
        stop, first = min(y.size, start + BLOCK), at
        block_below, block_total = _weigh(y, p, w, start, stop, low, out[first:])
        below, total = below + block_below, total + block_total
        for j in rows(0, stop - start):  # An unwanted error is overwritten by the next, with no branch.
            bits[at] = error = bits[first + j]
            if w is not None and out_w is not None:
                out_w[at] = w[np.uint64(start) + j]
            at += np.uint64(error - least <= width)
    return int(at), below, total


@kernel
def middles(values: In, cumulative: In, points: In, below: float, total: float, out: Out) -> None:
    """Each slot's median from its points, which run from the largest value down.

    If the points leave rows out, ``below`` is the weight of the smaller ones and ``total`` that of
    all; otherwise both are 0. NaN if the median is not among the points.
    """
    for slot in range(points.size - 1):
        first, last = np.uint64(points[slot]), np.uint64(points[slot + 1]) - ONE
        whole = total if total else cumulative[last]
        # The median is where the weight from the top reaches `half`.
        half, slack = below + cumulative[last] - 0.5 * whole, TOLERANCE * whole
        out[slot] = np.nan
        if half > slack:
            for i in rows(first + ONE, last + ONE):
                if cumulative[i] > half + slack:
                    out[slot] = values[i]
                    break
                if cumulative[i] >= half - slack:
                    out[slot] = 0.5 * values[i] + 0.5 * values[i + ONE] if i < last else np.nan
                    break
