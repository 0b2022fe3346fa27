"""Loops that find each unit's influence on a metric whose summary follows from weighted sums over the rows.

A row's *terms* are what it adds to those sums per unit of weight: ``values[row, j]`` goes to ``cells[row, j]``, or
without ``cells`` to sum j.
"""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel
from fastmetrics._kernels.curves import CONCORDANT, DISCORDANT, NEGATIVE, POSITIVE, PRECISION
from fastmetrics._kernels.rows import BLOCK, ONE, rows, weight

SUMS, MAGNITUDES, SQUARED = range(3)
"""The totals of terms: weighted, weighted and without their signs, and under the squares of the weights."""
GOLDEN_RATIO = 0.6180339887498949


@kernel
def add_totals(cells: In | None, values: In, w: In | None, bounds: In, out: Out) -> None:
    """Add to the three totals in ``out[slot, cell]``."""
    for slot in range(out.shape[0]):
        for i in rows(bounds[slot], bounds[slot + 1]):
            share = weight(w, i)
            for j in rows(0, values.shape[1]):
                cell, term = j if cells is None else np.uint64(cells[i, j]), share * values[i, j]
                out[slot, cell, SUMS] += term
                out[slot, cell, MAGNITUDES] += abs(term)
                out[slot, cell, SQUARED] += share * term


@kernel
def effects(cells: In | None, values: In, bounds: In, gradient: In, out: Out) -> None:
    """Each row's terms times its slot's ``gradient``."""
    for slot in range(gradient.shape[0]):
        for i in rows(bounds[slot], bounds[slot + 1]):
            effect = 0.0
            for j in rows(0, values.shape[1]):
                effect += values[i, j] * gradient[slot, j if cells is None else np.uint64(cells[i, j])]
            out[i] = effect


@kernel
def add_to_buckets(values: In, factors: In | None, clusters: In, buckets: Out) -> None:
    """Add values, times their factors, to the buckets that their clusters' low bits choose."""
    mask = np.uint64(buckets.size - 1)
    for i in rows(0, values.size):
        buckets[np.uint64(clusters[i]) & mask] += values[i] if factors is None else factors[i] * values[i]


@kernel
def choose_rows(flags: In, w: In | None, first_row: int, rates: In, chosen: Out) -> None:
    """Choose each entry with a chance of its weight times ``rates[column, flag]``, evenly spread over the rows."""
    for i in rows(0, flags.shape[0]):
        turns = (first_row + np.int64(i) + 1) * GOLDEN_RATIO
        draw = turns - np.floor(turns)
        for j in rows(0, flags.shape[1]):
            chosen[i, j] = draw < weight(w, i) * rates[j, np.uint64(flags[i, j])]


@kernel
def find_cells(scores: In, flags: In, knots: In, first_cell: int, cells: Out) -> None:
    """Each score's cell from ``first_cell`` on: there are two below each knot and two at it, one for each class.

    The number of ``knots`` is a power of two, and the last repeats the one before it.
    """
    for start in range(0, scores.size, BLOCK):
        stop = min(start + BLOCK, scores.size)
        for i in rows(start, stop):
            cells[i] = 0
        step = np.uint64(knots.size) >> ONE
        while step:  # The binary searches of a block go side by side, so that none waits for its last load.
            for i in rows(start, stop):
                below = np.uint64(cells[i])
                cells[i] = below + step * np.uint64(knots[below + step - ONE] < scores[i])
            step >>= ONE
        for i in rows(start, stop):
            at_knot = np.int64(knots[np.uint64(cells[i])] == scores[i])
            cells[i] = first_cell + 4 * cells[i] + 2 * at_knot + np.int64(flags[i])


@kernel
def records_of_cells(cells: In, records: Out) -> None:
    """Rank sums from each problem's (cells, 2) negative and positive weights, with the lowest scores first."""
    for problem in range(cells.shape[0]):
        tp = fp = right = wrong = precision = 0.0
        for cell in range(cells.shape[1] - 1, -1, -1):
            run, rise = cells[problem, cell, 0], cells[problem, cell, 1]
            right += run * (2 * tp + rise)
            wrong += rise * (2 * fp + run)
            tp, fp = tp + rise, fp + run
            precision += rise * (tp / (tp + fp)) if rise else 0.0
        record = records[problem]
        record[POSITIVE], record[NEGATIVE], record[PRECISION] = tp, fp, precision
        record[CONCORDANT], record[DISCORDANT] = right, wrong


@kernel
def slopes_by_cell(cells: In, records: In, by_field: In, out: Out) -> None:
    """The chain rule: a formula's slope ``by_field`` of the records, times each field's slope by each cell."""
    for problem in range(cells.shape[0]):
        slope = by_field[problem]
        positives, negatives = records[problem, POSITIVE], records[problem, NEGATIVE]
        right, wrong = slope[CONCORDANT], slope[DISCORDANT]
        tp = fp = 0.0
        for cell in range(cells.shape[1] - 1, -1, -1):
            run, rise = cells[problem, cell, 0], cells[problem, cell, 1]
            # Twice the other class's weight above the cell, where a tie counts half.
            above_negative, above_positive = 2 * tp + rise, 2 * fp + run
            out[problem, cell, 0] = (
                slope[NEGATIVE] + right * above_negative + wrong * (2 * positives - above_negative)
            )
            out[problem, cell, 1] = (
                slope[POSITIVE] + wrong * above_positive + right * (2 * negatives - above_positive)
            )
            tp, fp = tp + rise, fp + run
        if slope[PRECISION]:  # A row changes the precision of each positive at or below it.
            by_negative = by_positive = 0.0
            for cell in range(cells.shape[1]):
                run, rise = cells[problem, cell, 0], cells[problem, cell, 1]
                weight_above = max(tp + fp, run + rise)  # Subtraction may have rounded it.
                if run + rise:
                    precision = min(max(tp, rise) / weight_above, 1.0)
                    by_negative -= rise / weight_above * precision
                    by_positive += rise / weight_above * (1 - precision)
                    out[problem, cell, 0] += slope[PRECISION] * by_negative
                    out[problem, cell, 1] += slope[PRECISION] * (by_positive + precision)
                tp, fp = tp - rise, fp - run
