"""Scores and a threshold as predicted flags."""

from __future__ import annotations

import math
from numbers import Integral, Real

import numpy as np

from fastmetrics._inputs.arrays import FLOAT32, FLOAT64, Column, derive, native
from fastmetrics._inputs.domains import FINITE, Domain
from fastmetrics._inputs.precision import rounded
from fastmetrics._kernels import codes as loops
from fastmetrics._types import Array


def checked_threshold(threshold: object) -> float:
    """Any number but NaN. An integer stays one, so that it compares exactly with large integer scores."""
    if not isinstance(threshold, float | int | Real) or threshold != threshold:
        raise ValueError(f"threshold must be a number, got {threshold!r}.")
    return int(threshold) if isinstance(threshold, Integral) else float(threshold)


def rate_tolerance(limit: float) -> float:
    """By how much a rate may miss a limit, and still meet it up to rounding."""
    # The first term covers long sums of weights, and the second a computed limit such as 1 - 0.9999.
    # Both are far below the share of one row, and a limit of 0 still allows no error of any real weight.
    return 1e-11 * limit + 1e-15


def above_threshold(scores: Array, threshold: float, domain: Domain = FINITE) -> Column:
    """1 where ``score > threshold``, with the threshold rounded to the dtype of float scores.

    A score outside ``domain`` gets a flag other than 0 and 1.
    """
    kind, size = scores.dtype.kind, scores.dtype.itemsize
    if kind == "f" and size < 8:  # A score that was stored as 0.3 is not above 0.3.
        threshold = rounded(threshold, scores.dtype)
    if (kind in "iu" and size == 8) or size > 8:  # These do not fit in float64.
        limit = threshold if kind == "f" or not math.isfinite(threshold) else math.floor(threshold)

        def compare(rows: Array) -> Array:
            inside = (rows >= domain.low) & (rows <= domain.high)
            return np.where(inside, rows > limit, np.uint8(loops.INVALID))

        return derive(compare, scores)

    def flags(rows: Array) -> Array:
        out = np.empty(len(rows), np.uint8)
        loops.exceeds(rows, float(threshold), domain.low, domain.high, out)
        return out

    return derive(flags, native(scores, (FLOAT64, FLOAT32), FLOAT64))
