"""Loops that add rows to a small state, a block at a time. A bad row leaves ``state[0]`` not finite.

A state of zeros is empty.
"""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import Bounds, In, Out, Strided, kernel, reorder
from fastmetrics._kernels.elementary import log_of_moderate
from fastmetrics._kernels.losses import chances, is_forecast
from fastmetrics._kernels.rows import BLOCK, rows, slot_rows, weight

MOMENTS_WIDTH = 9
CHECK, WEIGHT, ROWS, TRUTH, RESIDUAL = 0, 1, 2, 3, 6
"""Places in a state of moments. TRUTH and RESIDUAL each start a (pivot, mean - pivot, sum of squares)."""
FAR = 0.94
"""If centring would cancel more than this share of a sum of squares (4 bits), its pivot is too far off."""

FACTORS = 16
"""So many probabilities, each at least 2**-52, can be multiplied without underflow."""


def step(y: In, p: In, w: In | None, start: int, stop: int, params: In, state: Out) -> None:
    """Add a block of rows to a state. ``kernel`` puts one of the ``add_`` functions in its place."""
    raise NotImplementedError


def loss(y: float, p: float, param: float) -> float:
    """One row's loss. ``kernel`` puts a function of ``losses.py`` in its place."""
    raise NotImplementedError


def over_rows(y: In, p: In, w: In | None, bounds: Bounds, params: In, states: Out) -> None:
    """Add one column's rows to the state of each slot."""
    for slot in range(states.shape[0]):
        first, last = slot_rows(bounds, slot, y.size)
        for start in range(first, last, 4 * BLOCK):
            step(y, p, w, start, min(last, start + 4 * BLOCK), params, states[slot, 0])


def over_columns(y: Strided, p: Strided, w: In | None, bounds: Bounds, params: In, states: Out) -> None:
    """Add rows to the state of each slot and column."""
    block = 64 if y.shape[1] > 32 else 512  # The block's cache lines must last from column to column.
    for slot in range(states.shape[0]):
        first, last = slot_rows(bounds, slot, y.shape[0])
        for start in range(first, last, block):
            for j in range(y.shape[1]):
                step(y[:, j], p[:, j], w, start, min(last, start + block), params, states[slot, j])


def losses_over_columns(
    y: In, p: In, w: In | None, bounds: Bounds, params: In, states: Out, work: Out
) -> None:
    """As ``over_columns`` with ``add_losses``, but along memory, which vectorises for any number of columns.

    ``work`` holds a running sum and a weight for each cell of a few whole rows.
    """
    columns, param = y.shape[1], params[0]
    truth, pred = y.reshape(-1), p.reshape(-1)
    sums, shares = work[0], work[1]
    band = sums.size // columns  # The number of rows that fit in `work`.
    for slot in range(states.shape[0]):
        first, last = slot_rows(bounds, slot, y.shape[0])
        used, total = min(band, last - first) * columns, 0.0
        for j in range(used):
            sums[j] = 0.0
        for start in range(first, last, band):
            size, at, weights = min(band, last - start), np.uint64(start * columns), 0.0
            if w is not None:
                for i in range(size):
                    weights += weight(w, start + i)
                    for j in range(columns):
                        shares[np.uint64(i * columns + j)] = weight(w, start + i)
            for k in rows(0, size * columns):
                value = loss(np.float64(truth[at + k]), np.float64(pred[at + k]), param)
                sums[k] += value if w is None else shares[k] * value
            total += size if w is None else weights
        for start in range(0, used, columns):  # Fold the band's rows into one.
            for j in range(columns):
                states[slot, j, 0] += sums[start + j]
                states[slot, j, 1] = total


@kernel
def log_loss_by_products(y: In, p: In, bounds: Bounds, epsilon: float, states: Out, work: Out) -> None:
    """As ``over_rows`` with ``log_loss`` and no weights, but with one logarithm for a product of many rows.

    Each column of ``work`` holds a product of probabilities, and 1 minus that, which keeps its digits near 1.
    """
    hits, misses, lanes = work[0], work[1], work.shape[1]
    for slot in range(states.shape[0]):
        first, last = slot_rows(bounds, slot, y.size)
        for start in range(first, last, FACTORS * lanes):
            used = min(lanes, last - start)
            for j in rows(0, used):
                hits[j], misses[j] = 1.0, 0.0
            for band in range(start, min(last, start + FACTORS * lanes), lanes):
                for j in rows(0, min(lanes, last - band)):
                    i = np.uint64(band) + j
                    hit, miss = chances(np.float64(y[i]), np.float64(p[i]), epsilon)
                    misses[j] += hits[j] * miss
                    hits[j] *= hit
            states[slot, 0, 0] -= _sum_of_logs(hits, misses, used)
        states[slot, 0, 1] = last - first


@reorder
def _sum_of_logs(hits: In, misses: In, size: int) -> float:
    total = 0.0
    for j in rows(0, size):
        total += log_of_moderate(hits[j], 1.0, -misses[j])
    return total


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
    bits = state.view(np.uint64)  # As integers, non-negative floats keep their order, and NaN is on top.
    largest, heaviest = bits[0], bits[1]
    for i in rows(start, stop):
        error, share = abs(np.float64(y[i]) - np.float64(p[i])), weight(w, i)
        # A row without weight gives 0. The product is NaN if its error or its weight is bad.
        error = error if (share > 0) & (share < np.inf) else error * 0.0 * share
        largest = max(largest, np.float64(abs(error)).view(np.uint64))
        heaviest = max(heaviest, np.float64(abs(share)).view(np.uint64))
    bits[0], bits[1] = largest, heaviest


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
            while size > 1:  # A binary search, with no branch on the value.
                at += size >> 1 if params[at + (size >> 1)] < forecast else 0
                size -= size >> 1
        state[3 * at] += share
        state[3 * at + 1] += share * outcome
        state[3 * at + 2] += share * forecast


def add_moments(y: In, p: In, w: In | None, start: int, stop: int, params: In, state: Out) -> None:
    """State: the weighted mean and centred sum of squares of the truth and of the residual."""
    first = _first_with_weight(w, start, stop)
    # Sums are taken about a pivot. One that is a value of the data makes a constant's squares exactly 0.
    y_pivot = np.float64(y[first])
    r_pivot = y_pivot - np.float64(p[first])  # r is the residual, y - p.
    for attempt in range(3):
        total, y_sum, y_squares, r_sum, r_squares = _block_moments(y, p, w, start, stop, y_pivot, r_pivot)
        total = stop - start if w is None else total
        y_offset, r_offset = (y_sum / total, r_sum / total) if total > 0 else (0.0, 0.0)
        far = (y_sum * y_offset > FAR * y_squares) | (r_sum * r_offset > FAR * r_squares)
        if attempt == 2 or not far:
            break
        y_pivot, r_pivot = y_pivot + y_offset, r_pivot + r_offset  # Sum again, about the means.
    _merge_moment(state, TRUTH, total, y_pivot, y_offset, max(y_squares - y_sum * y_offset, 0.0))
    _merge_moment(state, RESIDUAL, total, r_pivot, r_offset, max(r_squares - r_sum * r_offset, 0.0))
    _count_rows(state, stop - start, total, y_squares + r_squares)


def _first_with_weight(w: In | None, start: int, stop: int) -> int:
    first = start
    while first < stop - 1 and weight(w, first) == 0:
        first += 1
    return first


def _count_rows(state: Out, size: int, total: float, squares: float) -> None:
    """The last step of adding rows to a state of moments."""
    state[CHECK] += (squares + total) * 0.0  # NaN unless both are finite.
    state[WEIGHT] += total
    state[ROWS] += size


@kernel
def moments_over_columns(y: In, p: In, w: In | None, params: In, states: Out, work: Out) -> None:
    """As ``over_columns`` with ``add_moments`` for one slot, but along memory, which vectorises for many columns.

    ``work`` has six numbers for each column.
    """
    y_pivots, y_sums, y_squares = work[0], work[1], work[2]
    r_pivots, r_sums, r_squares = work[3], work[4], work[5]
    columns = y.shape[1]
    for start in range(0, y.shape[0], 512):
        stop, total = min(y.shape[0], start + 512), 0.0
        first = _first_with_weight(w, start, stop)
        for j in rows(0, columns):
            y_pivots[j], r_pivots[j] = y[first, j], np.float64(y[first, j]) - np.float64(p[first, j])
            y_sums[j] = y_squares[j] = r_sums[j] = r_squares[j] = 0.0
        for i in range(start, stop, 4):  # The sums are loaded and stored once for four rows.
            four = _row(w, i, stop), _row(w, i + 1, stop), _row(w, i + 2, stop), _row(w, i + 3, stop)
            for _, share in four:
                total += share
            _add_four_rows(y, None, four, y_pivots, y_sums, y_squares)
            _add_four_rows(y, p, four, r_pivots, r_sums, r_squares)
        for j in rows(0, columns):
            state = states[0, j]
            y_offset, r_offset = (y_sums[j] / total, r_sums[j] / total) if total > 0 else (0.0, 0.0)
            y_centring, r_centring = y_sums[j] * y_offset, r_sums[j] * r_offset
            if y_centring > FAR * y_squares[j] or r_centring > FAR * r_squares[j]:
                add_moments(y[:, j], p[:, j], w, start, stop, params, state)  # It finds better pivots.
                continue
            _merge_moment(state, TRUTH, total, y_pivots[j], y_offset, y_squares[j] - y_centring)
            _merge_moment(state, RESIDUAL, total, r_pivots[j], r_offset, r_squares[j] - r_centring)
            _count_rows(state, stop - start, total, y_squares[j] + r_squares[j])


def _row(w: In | None, i: int, stop: int) -> tuple[np.uint64, float]:
    """A row and its weight. Past the end, the last row stands in without weight."""
    return np.uint64(min(i, stop - 1)), weight(w, i) if i < stop else 0.0


def _add_four_rows(
    y: In, p: In | None, four: tuple[tuple[np.uint64, float], ...], pivots: In, sums: Out, squares: Out
) -> None:
    """Add to each column's sums of the truth about its pivot, or with ``p`` to those of the residual."""
    for j in rows(0, sums.size):
        of_values, of_squares = sums[j], squares[j]
        for i, share in four:
            value = (np.float64(y[i, j]) - (0.0 if p is None else np.float64(p[i, j]))) - pivots[j]
            of_values += share * value
            of_squares += share * value * value
        sums[j], squares[j] = of_values, of_squares


def _centred(y: float, p: float, y_pivot: float, r_pivot: float) -> tuple[float, float]:
    """Apart from its caller so that these subtractions keep their order."""
    return y - y_pivot, (y - p) - r_pivot


@reorder
def _block_moments(
    y: In, p: In, w: In | None, start: int, stop: int, y_pivot: float, r_pivot: float
) -> tuple[float, float, float, float, float]:
    total = y_sum = y_squares = r_sum = r_squares = 0.0
    for i in rows(start, stop):
        truth, residual = _centred(np.float64(y[i]), np.float64(p[i]), y_pivot, r_pivot)
        share = weight(w, i)
        total += share
        y_sum += share * truth
        y_squares += share * truth * truth
        r_sum += share * residual
        r_squares += share * residual * residual
    return total, y_sum, y_squares, r_sum, r_squares


def _merge_moment(state: Out, at: int, added: float, pivot: float, offset: float, squares: float) -> None:
    """Merge in the moments of rows of weight ``added``, by Chan's pairwise update.

    The merged mean is held as an offset from the heavier side's pivot.
    """
    held = state[WEIGHT]
    if held == 0:
        state[at], state[at + 1], state[at + 2] = pivot, offset, squares
    elif added > 0:
        gap = (pivot - state[at]) + (offset - state[at + 1])  # Between the two means.
        state[at + 2] += squares + gap * gap * (held * (added / (held + added)))
        if added > held:
            state[at], state[at + 1] = pivot, offset - gap * (held / (held + added))
        else:
            state[at + 1] += gap * (added / (held + added))


@kernel
def merge_moments(states: Out, others: In) -> None:
    """Merge each row of ``others`` into that row of ``states``."""
    for i in range(states.shape[0]):
        state, other = states[i], others[i]
        for at in (TRUTH, RESIDUAL):
            _merge_moment(state, at, other[WEIGHT], other[at], other[at + 1], other[at + 2])
        for at in (CHECK, WEIGHT, ROWS):
            state[at] += other[at]
