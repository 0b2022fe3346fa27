"""The step of ``sums.py`` for Pearson's correlation, and the merge of its states.

A state holds standard deviations and the correlation itself, not sums of products. So it stays within
the range of float64 whatever the scales of the two columns are.
"""

from __future__ import annotations

import math

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel, reorder
from fastmetrics._kernels.rows import rows, weight
from fastmetrics._kernels.sums import FAR

WIDTH = 8
CORRELATION, WEIGHT, TRUTH, PREDICTION = 0, 1, 2, 5
"""Places in a state. TRUTH and PREDICTION each start a (pivot, mean - pivot, standard deviation)."""
SHRINK = 0.25
"""Values are multiplied by this as they enter a state, so that no difference of two can overflow."""
SMALLEST, LARGEST = 1e-140, 1e140
"""Sums and means of squares between these have lost nothing, and the product of two is in range."""


def add_correlation(y: In, p: In, w: In | None, start: int, stop: int, params: In, state: Out) -> None:
    first = start
    while first < stop - 1 and weight(w, first) == 0:
        first += 1
    # A pivot that is a value of the data makes a constant's squares exactly 0.
    y_pivot, p_pivot = SHRINK * np.float64(y[first]), SHRINK * np.float64(p[first])
    y_scale = p_scale = 1.0
    # One pass nearly always does. Otherwise it is repeated with scales that keep the squares in range, and then
    # about the means, if those lie so far from the pivots that digits would cancel.
    for attempt in range(4):
        total, y_sum, y_squares, p_sum, p_squares, products = _block_sums(
            y, p, w, start, stop, y_pivot, y_scale, p_pivot, p_scale
        )
        y_offset, p_offset = y_sum / total, p_sum / total
        low, high = SMALLEST * max(total, 1.0), LARGEST * min(total, 1.0)
        in_range = (min(y_squares, p_squares) > low) & (y_squares + p_squares < high)
        is_far = (y_sum * y_offset > FAR * y_squares) | (p_sum * p_offset > FAR * p_squares)
        if attempt == 0 and not in_range:
            y_scale, p_scale = _scale(y, w, start, stop, y_pivot), _scale(p, w, start, stop, p_pivot)
        elif is_far and attempt < 3:
            y_pivot, p_pivot = y_pivot + y_offset / y_scale, p_pivot + p_offset / p_scale
        else:
            break
    if total > 0:
        y_variance = max(y_squares - y_sum * y_offset, 0.0) / total
        p_variance = max(p_squares - p_sum * p_offset, 0.0) / total
        correlation = _share((products - y_sum * p_offset) / total, math.sqrt(y_variance * p_variance))
        truth = y_pivot, y_offset / y_scale, math.sqrt(y_variance) / y_scale
        prediction = p_pivot, p_offset / p_scale, math.sqrt(p_variance) / p_scale
        _merge(state, total, correlation, truth, prediction)
    state[CORRELATION] += (y_sum + p_sum + total) * 0.0  # NaN after a bad value.


def _centred(value: float, pivot: float, scale: float) -> float:
    """Apart from its caller so that these operations keep their order."""
    return (SHRINK * value - pivot) * scale


@reorder
def _block_sums(
    y: In,
    p: In,
    w: In | None,
    start: int,
    stop: int,
    y_pivot: float,
    y_scale: float,
    p_pivot: float,
    p_scale: float,
) -> tuple[float, float, float, float, float, float]:
    total = y_sum = y_squares = p_sum = p_squares = products = 0.0
    for i in rows(start, stop):
        share = weight(w, i)
        # A row without weight may be too large for the scale. A bad value in it still gives NaN.
        truth = _centred(np.float64(y[i]), y_pivot, y_scale if share else 0.0)
        prediction = _centred(np.float64(p[i]), p_pivot, p_scale if share else 0.0)
        total += share
        y_sum += share * truth
        y_squares += share * truth * truth
        p_sum += share * prediction
        p_squares += share * prediction * prediction
        products += share * truth * prediction
    return total, y_sum, y_squares, p_sum, p_squares, products


def _scale(values: In, w: In | None, start: int, stop: int, pivot: float) -> float:
    """The factor that brings the largest distance from the pivot to 1, among the rows that have weight."""
    largest = 1e-300
    for i in rows(start, stop):
        distance = abs(_centred(np.float64(values[i]), pivot, 1.0))
        largest = distance if (distance > largest) & (weight(w, i) > 0) else largest
    return 1 / min(largest, 1e300)


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _merge_column(
    state: Out, at: int, held: float, added: float, column: tuple[float, float, float]
) -> tuple[float, float, float]:
    """Merge in one column's moments, by Chan's update. ``held`` and ``added`` are the two shares of the weight.

    Returns the two deviations and the gap between the means, each in units of the merged deviation.
    """
    pivot, offset, deviation = column
    gap = (pivot - state[at]) + (offset - state[at + 1])
    if added > held:  # The merged mean is an offset from the heavier side's pivot.
        state[at], state[at + 1] = pivot, offset - gap * held
    else:
        state[at + 1] += gap * added
    unit = max(max(state[at + 2], deviation), abs(gap))
    old, new, gap = _share(state[at + 2], unit), _share(deviation, unit), _share(gap, unit)
    merged = math.sqrt(held * old * old + added * new * new + held * added * gap * gap)
    state[at + 2] = merged * unit
    return _share(old, merged), _share(new, merged), _share(gap, merged)


def _merge(
    state: Out,
    total: float,
    correlation: float,
    truth: tuple[float, float, float],
    prediction: tuple[float, float, float],
) -> None:
    """Merge in rows whose weight is ``total``, which is not 0."""
    if state[WEIGHT] == 0:
        state[TRUTH], state[TRUTH + 1], state[TRUTH + 2] = truth
        state[PREDICTION], state[PREDICTION + 1], state[PREDICTION + 2] = prediction
        state[CORRELATION] += correlation  # An earlier NaN must stay.
    else:
        held, added = state[WEIGHT] / (state[WEIGHT] + total), total / (state[WEIGHT] + total)
        y_old, y_new, y_gap = _merge_column(state, TRUTH, held, added, truth)
        p_old, p_new, p_gap = _merge_column(state, PREDICTION, held, added, prediction)
        within = held * y_old * p_old * state[CORRELATION] + added * y_new * p_new * correlation
        state[CORRELATION] = within + held * added * y_gap * p_gap
    state[WEIGHT] += total


@kernel
def merge_states(states: Out, others: In) -> None:
    """Merge each row of ``others`` into that row of ``states``."""
    for i in range(states.shape[0]):
        other = others[i]
        if other[WEIGHT] > 0:
            truth = other[TRUTH], other[TRUTH + 1], other[TRUTH + 2]
            prediction = other[PREDICTION], other[PREDICTION + 1], other[PREDICTION + 2]
            _merge(states[i], other[WEIGHT], other[CORRELATION], truth, prediction)
        states[i, CORRELATION] += other[CORRELATION] * 0.0  # A bad row's NaN stays, even without weight.
