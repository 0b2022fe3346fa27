"""Loops that add rows to a small state, a block at a time. A bad row leaves ``state[0]`` not finite.

The drivers call a ``step``, and ``add_losses`` calls a ``loss``; ``kernel`` binds both by name.
A state of zeros is empty.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics._kernels.compile import In, Out, Strided, kernel, reorder
from fastmetrics._kernels.losses import is_forecast
from fastmetrics._kernels.rows import BLOCK, rows, slot_rows, weight

step: Any = None
loss: Any = None

MOMENTS_WIDTH = 9
CHECK, WEIGHT, ROWS, TRUTH, RESIDUAL = 0, 1, 2, 3, 6
"""Places in a state of moments. TRUTH and RESIDUAL each start a (pivot, mean - pivot, sum of squares)."""


def over_rows(y: In, p: In, w: In | None, bounds: In | None, params: In, states: Out) -> None:
    for slot in range(states.shape[0]):
        first, last = slot_rows(bounds, slot, y.size)
        for start in range(first, last, 4 * BLOCK):
            step(y, p, w, start, min(last, start + 4 * BLOCK), params, states[slot, 0])


def over_columns(y: Strided, p: Strided, w: In | None, bounds: In | None, params: In, states: Out) -> None:
    block = 64 if y.shape[1] > 32 else 512  # The block's cache lines must last from column to column.
    for slot in range(states.shape[0]):
        first, last = slot_rows(bounds, slot, y.shape[0])
        for start in range(first, last, block):
            for j in range(y.shape[1]):
                step(y[:, j], p[:, j], w, start, min(last, start + block), params, states[slot, j])


def losses_over_columns(
    y: In, p: In, w: In | None, bounds: In | None, params: In, states: Out, work: Out
) -> None:
    """As ``over_columns`` with ``add_losses``, but along memory, which vectorises for any number of columns.

    ``work`` holds a running sum and a weight for each cell of a few whole rows.
    """
    columns, truth, pred, sums, shares = y.shape[1], y.reshape(-1), p.reshape(-1), work[0], work[1]
    band, param = sums.size // columns, params[0]
    for slot in range(states.shape[0]):
        first, last = slot_rows(bounds, slot, y.shape[0])
        used, total = min(band, last - first) * columns, 0.0
        for j in range(used):
            sums[j] = 0.0
        for start in range(first, last, band):
            size, at, weights = min(band, last - start), np.uint64(start * columns), 0.0
            for i in range(0 if w is None else size):
                weights += weight(w, start + i)
                for j in range(columns):
                    shares[np.uint64(i * columns + j)] = weight(w, start + i)
            for k in rows(0, size * columns):
                value = loss(np.float64(truth[at + k]), np.float64(pred[at + k]), param)
                sums[k] += value if w is None else shares[k] * value
            total += size if w is None else weights
        for start in range(0, used, columns):
            for j in range(columns):
                states[slot, j, 0] += sums[start + j]
                states[slot, j, 1] = total


def add_losses(y: In, p: In, w: In | None, start: int, stop: int, params: In, state: Out) -> None:
    """State: the weighted sum of losses, and the sum of weights."""
    total, weights = _block_losses(y, p, w, start, stop, params[0])
    state[0] += total
    state[1] += stop - start if w is None else weights


@reorder
def _block_losses(y: In, p: In, w: In | None, start: int, stop: int, param: float) -> tuple[float, float]:
    total = weights = 0.0
    for i in rows(start, stop):
        total += weight(w, i) * loss(np.float64(y[i]), np.float64(p[i]), param)
        weights += weight(w, i)
    return total, weights


def add_largest(y: In, p: In, w: In | None, start: int, stop: int, params: In, state: Out) -> None:
    """State: the largest absolute error among rows that have weight, and the largest weight."""
    error, heaviest = state.view(np.uint64)[0], state.view(np.uint64)[1]
    for i in rows(start, stop):  # As integers, non-negative floats keep their order, and NaN is on top.
        value = abs(np.float64(y[i]) - np.float64(p[i]))
        value = value if (weight(w, i) > 0) & (weight(w, i) < np.inf) else value * 0.0 * weight(w, i)
        error = max(error, np.float64(abs(value)).view(np.uint64))
        heaviest = max(heaviest, np.float64(abs(weight(w, i))).view(np.uint64))
    state.view(np.uint64)[0], state.view(np.uint64)[1] = error, heaviest


def add_to_bins(y: In, p: In, w: In | None, start: int, stop: int, params: In, state: Out) -> None:
    """State: weight, weighted outcomes and weighted forecasts in each bin. ``params`` are the bins' edges."""
    last = params.size - 2
    for i in rows(start, stop):
        outcome, forecast, share = np.float64(y[i]), np.float64(p[i]), weight(w, i)
        if not (is_forecast(outcome, forecast) and share < np.inf):
            state[0] = np.nan
            return
        at = min(int(forecast * (last + 1)), last)
        if not params[at] < forecast <= params[at + 1]:  # Bins of unequal width, or a value on an edge.
            at, size = 0, last + 1
            while size > 1:
                at += size >> 1 if params[at + (size >> 1)] < forecast else 0
                size -= size >> 1
        state[3 * at] += share
        state[3 * at + 1] += share * outcome
        state[3 * at + 2] += share * forecast


def add_moments(y: In, p: In, w: In | None, start: int, stop: int, params: In, state: Out) -> None:
    """State: the weighted mean and centred sum of squares of the truth and of the residual."""
    first = start
    while first < stop - 1 and weight(w, first) == 0:
        first += 1
    a = np.float64(y[first])  # Pivots that are values of the data make a constant's squares exactly 0.
    b = a - np.float64(p[first])
    for attempt in range(3):
        total, a1, a2, b1, b2 = _block_moments(y, p, w, start, stop, a, b)
        total = stop - start if w is None else total
        a_mean, b_mean = (a1 / total, b1 / total) if total > 0 else (0.0, 0.0)
        a_far, b_far = a1 * a_mean > 0.94 * a2, b1 * b_mean > 0.94 * b2
        if attempt == 2 or not (a_far or b_far):
            break
        a, b = a + a_mean, b + b_mean  # A pivot far from the mean costs digits: sum again around the mean.
    _merge_moment(state, TRUTH, total, a, a_mean, max(a2 - a1 * a_mean, 0.0))
    _merge_moment(state, RESIDUAL, total, b, b_mean, max(b2 - b1 * b_mean, 0.0))
    state[CHECK] += (a2 + b2 + total) * 0.0
    state[WEIGHT] += total
    state[ROWS] += stop - start


def _centred(y: float, p: float, a: float, b: float) -> tuple[float, float]:
    """Apart from its caller so that these subtractions keep their order."""
    return y - a, (y - p) - b


@reorder
def _block_moments(y: In, p: In, w: In | None, start: int, stop: int, a: float, b: float) -> Any:
    total = a1 = a2 = b1 = b2 = 0.0
    for i in rows(start, stop):
        truth, residual = _centred(np.float64(y[i]), np.float64(p[i]), a, b)
        share = weight(w, i)
        total += share
        a1 += share * truth
        a2 += share * truth * truth
        b1 += share * residual
        b2 += share * residual * residual
    return total, a1, a2, b1, b2


def _merge_moment(state: Out, at: int, other: float, pivot: float, offset: float, squares: float) -> None:
    """Chan's pairwise update, with each mean held as an offset from the heavier side's pivot."""
    own = state[WEIGHT]
    if own == 0:
        state[at], state[at + 1], state[at + 2] = pivot, offset, squares
    elif other > 0:
        gap = (pivot - state[at]) + (offset - state[at + 1])
        state[at + 2] += squares + gap * gap * (own * (other / (own + other)))
        if other > own:
            state[at], state[at + 1] = pivot, offset - gap * (own / (own + other))
        else:
            state[at + 1] += gap * (other / (own + other))


@kernel
def merge_moments(states: Out, others: In) -> None:
    """Merge each row of ``others`` into that row of ``states``."""
    for i in range(states.shape[0]):
        state, other = states[i], others[i]
        for at in (TRUTH, RESIDUAL):
            _merge_moment(state, at, other[WEIGHT], other[at], other[at + 1], other[at + 2])
        for at in (CHECK, WEIGHT, ROWS):
            state[at] += other[at]
