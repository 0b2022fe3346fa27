"""The weighted median of absolute errors. It needs all rows at once, so it does not merge."""

from __future__ import annotations

import math

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, FLOAT64, NUMBERS, Column, cut, native
from fastmetrics._inputs.domains import LARGEST
from fastmetrics._kernels import median as loops
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._summaries.ranks.batching import over_slots
from fastmetrics._summaries.ranks.curves import curve
from fastmetrics._summaries.ranks.points import points_of
from fastmetrics._summaries.ranks.ranges import sample_rows
from fastmetrics._summaries.ranks.scores import CODINGS, Scored
from fastmetrics._summaries.slots import Check
from fastmetrics._types import Array

FEW_ROWS = 1 << 13


def _absolute_errors(y: Array, p: Array, check: Check) -> Array:
    with np.errstate(all="ignore"):
        errors = np.subtract(y, p, dtype=np.float64, order="C")
    np.abs(errors, out=errors)
    if not errors.max(initial=0) < math.inf:
        check()
        errors = np.minimum(errors, LARGEST)  # Finite values, whose difference has overflowed.
    return errors


def errors_as_scores(y: Array, p: Array, w: Array | None, check: Check) -> Scored:
    """Absolute errors as the scores of positive rows, so that their curve is their distribution."""
    return Scored(np.ones(len(y), bool), _absolute_errors(y, p, check), w, check)


def _medians(rows: Scored, bounds: Array | None) -> Array:
    keys, tps, _, points = points_of(rows, bounds)
    out = np.empty(len(points) - 1)
    loops.middles(CODINGS[rows.scores.dtype].into_scores(keys), tps, points, 0.0, 0.0, out)
    return out


def median_errors(y: Array, p: Array, w: Column | None, check: Check, bounds: Array | None = None) -> Array:
    """The medians with shape (slots, outputs); NaN in a slot without weight."""
    if bounds is None and w is None and len(y) <= CHUNK // 4:
        return _by_selection(y.reshape(len(y), -1), p.reshape(len(y), -1), check)[None]
    if y.ndim == 2 and len(y) <= FEW_ROWS and bounds is None:
        tiled = None if w is None else np.tile(w[:], y.shape[1])
        return _by_slot(y.ravel("F"), p.ravel("F"), tiled, check, np.arange(0, y.size + 1, len(y)))[None]
    pairs = zip(y.T, p.T) if y.ndim == 2 else [(y, p)]
    return np.array(
        [
            _by_slot(native(a, NUMBERS, FLOAT64), native(b, NUMBERS, FLOAT64), w, check, bounds)
            for a, b in pairs
        ]
    ).T


def _by_selection(y: Array, p: Array, check: Check) -> Array:
    """The plain medians of short columns, for which NumPy's vector selection is the quickest."""
    rows, columns = y.shape

    def medians(first: int, last: int) -> Array:
        errors = _absolute_errors(y[:, first:last].T, p[:, first:last].T, check)
        if rows <= 128:  # Sorting so few takes less than selecting one and then searching for the other.
            errors.sort()
            return 0.5 * errors[:, rows // 2] + 0.5 * errors[:, (rows - 1) // 2]
        errors.partition(rows // 2)
        return 0.5 * errors[:, rows // 2] + 0.5 * errors[:, : (rows + 1) // 2].max(axis=1)

    return np.concatenate(run_chunks(medians, columns, max(8, CHUNK // 2 // rows)))


def _by_slot(y: Column, p: Column, w: Column | None, check: Check, bounds: Array | None = None) -> Array:
    if bounds is not None:
        return np.concatenate(
            over_slots(
                bounds,
                lambda a, b, local: _medians(errors_as_scores(y[a:b], p[a:b], cut(w, a, b), check), local),
                lambda a, b: _by_slot(y[a:b], p[a:b], cut(w, a, b), check),
            )
        )
    if len(y) <= FEW_ROWS:
        return _medians(errors_as_scores(y[:], p[:], cut(w, 0, len(y)), check), None)
    median = _median_within(y, p, w, check, *_bracket(y, p, w, check))
    return _median_within(y, p, w, check, 0.0, math.inf) if math.isnan(median[0]) else median


def _bracket(y: Column, p: Column, w: Column | None, check: Check) -> tuple[float, float]:
    """Two errors that very probably have the median between them, from a sample."""
    at = sample_rows(len(y), 1 << round(math.log2(len(y)) * 0.65))
    errors, tps, _ = curve(errors_as_scores(y[at], p[at], None if w is None else w[at], check))
    margin = 2.0 / math.sqrt(len(at))
    first, last = tps.searchsorted([tps[-1] * (0.5 - margin), tps[-1] * (0.5 + margin)]).tolist()
    return (errors[last], errors[first]) if first else (0.0, math.inf)


def _median_within(y: Column, p: Column, w: Column | None, check: Check, low: float, high: float) -> Array:
    """The median if it lies in ``low..high``, otherwise NaN. Only those rows are ordered."""

    def sift(start: int, stop: int) -> tuple[Array, Array, float, float]:
        errors, weights = np.empty(stop - start), np.empty(0 if w is None else stop - start)
        chunk = y[start:stop], p[start:stop], cut(w, start, stop)
        size, below, total = loops.sift(*chunk, low, high, errors, None if w is None else weights)
        return errors[:size].copy(), weights[:size].copy(), below, total

    errors, weights, below, total = zip(*run_chunks(sift, len(y), CHUNK // 4))
    if not math.isfinite(sum(total)):
        check()
        return _medians(errors_as_scores(y[:], p[:], cut(w, 0, len(y)), check), None)
    inside, out = np.concatenate(errors), np.empty(1)
    rows = Scored(np.ones(len(inside), bool), inside, None if w is None else np.concatenate(weights), check)
    values, tps, _ = curve(rows)
    loops.middles(values, tps, np.array([0, len(tps)]), math.fsum(below), math.fsum(total), out)
    return out
