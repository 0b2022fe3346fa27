"""Rank sums as functions of a fine histogram, from which each row's influence follows with no order of all rows.

Some thousands of each class's scores are *knots*, evenly spread over its weight. A cell holds one class's rows at a
knot, or between two. Only the variance is taken from the cells, never a metric's value. Rows of one cell count as
tied, which can only add to the variance of a difference between two models.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics._inputs.arrays import cut
from fastmetrics._kernels import influence as loops
from fastmetrics._kernels.curves import CONCORDANT, DISCORDANT, NEGATIVE, POSITIVE, PRECISION
from fastmetrics._kernels.influence import SUMS
from fastmetrics._summaries.ranks.records import RankSums
from fastmetrics._summaries.ranks.scores import as_scores
from fastmetrics._summaries.resampling import AdditiveResampler, Design, Gather, Terms, slopes_of
from fastmetrics._types import Array

if TYPE_CHECKING:
    from fastmetrics._summaries.ranks.kind import RankColumns

KNOTS, FEWEST_KNOTS = 8000, 240
"""For each side of a binary problem. Several problems share the first number, but each gets at least the second."""


def knots_of(summary: RankSums, gather: Gather[RankColumns], weight: float) -> Array:
    """Each binary problem's sorted knots, padded as ``find_cells`` needs them."""
    sides = summary.records[0][:, [NEGATIVE, POSITIVE]]
    wanted = max(KNOTS // len(sides), FEWEST_KNOTS)
    rates = np.where(sides > 0, wanted / weight * (sides.sum(axis=1, keepdims=True) / sides), 0.0)
    knots = [np.unique(np.concatenate(parts)) for parts in zip(*gather(partial(_chosen_scores, rates)))]
    size = 1 << max(map(len, knots)).bit_length()
    return np.array([np.pad(of_problem, (0, size - len(of_problem)), "edge") for of_problem in knots])


def _entries(columns: RankColumns, rows: slice) -> tuple[Array, Array]:
    """Flags and scores, each as (rows, columns)."""
    truth, scores = columns.y[rows], columns.p[rows]
    flags = truth if truth.ndim == scores.ndim else truth[:, None] == np.arange(scores.shape[1])
    shape = len(scores), -1
    return (flags != 0).reshape(shape), as_scores(scores.ravel())[:].reshape(shape)


def _chosen_scores(rates: Array, columns: RankColumns, design: Design) -> list[Array]:
    """For each problem, the knots among one piece of rows."""
    flags, scores = _entries(columns, slice(None))
    chosen, width = np.empty(scores.shape, bool), scores.shape[1]
    by_column = rates if len(rates) == width else rates.repeat(width, axis=0) / width
    weights = cut(design.weights, 0, design.size)
    loops.choose_rows(np.ascontiguousarray(flags), weights, design.first_row, by_column.copy(), chosen)
    return [scores[chosen]] if len(rates) == 1 else [scores[chosen[:, j], j] for j in range(width)]


class Cells(AdditiveResampler[RankSums]):
    """Its sums have the shape (problems, cells from the lowest score up, 2): the negative and the positive weight."""

    def __init__(self, summary: RankSums, knots: Array, columns: RankColumns, design: Design) -> None:
        super().__init__(design, 4 * knots.size, 1)
        self._summary, self._knots, self._columns = summary, knots, columns

    def terms(self, rows: slice) -> Terms:
        flags, scores = _entries(self._columns, rows)
        cells = np.empty(scores.shape[::-1], np.int64)
        for j in range(len(cells)):
            problem = j % len(self._knots)
            column = np.ascontiguousarray(scores[:, j]), np.ascontiguousarray(flags[:, j])
            loops.find_cells(*column, self._knots[problem], 4 * self._knots.shape[1] * problem, cells[j])
        return Terms(np.ones(scores.shape), np.ascontiguousarray(cells.T))

    def has_gradient(self, rows: int) -> bool:
        return True

    def aligned(self, other: Cells) -> None:
        """Each model has knots of its own."""

    def from_sums(self, sums: Array) -> RankSums:
        sides = sums.reshape(len(self._knots), -1, 2)
        negative, positive = sides[..., 0], sides[..., 1]
        tps, fps = _from_top(positive), _from_top(negative)
        records = np.zeros_like(self._summary.records)
        fields = records[0].T
        fields[POSITIVE], fields[NEGATIVE] = tps[:, 0], fps[:, 0]
        fields[CONCORDANT] = (negative * (2 * tps - positive)).sum(axis=1)
        fields[DISCORDANT] = (positive * (2 * fps - negative)).sum(axis=1)
        if self._summary.extras.precision:
            fields[PRECISION] = (positive * _share(tps, tps + fps)).sum(axis=1)
        return RankSums(records, self._summary.extras)

    def gradient(self, formula: Callable[[RankSums], Array], totals: Array) -> Array:
        """By the chain rule: the formula's slope by each field, times the field's by each cell."""
        records, extras = self.from_sums(totals[..., SUMS])
        scales = np.zeros_like(records)
        scales[..., [POSITIVE, NEGATIVE, PRECISION]] = records[..., [POSITIVE, NEGATIVE, PRECISION]]
        scales[..., CONCORDANT] = scales[..., DISCORDANT] = (
            records[..., CONCORDANT] + records[..., DISCORDANT]
        )

        def of_fields(fields: Array) -> Array:
            return formula(RankSums(fields.reshape(-1, *records.shape[1:]), extras))

        by_field = slopes_of(of_fields, records.reshape(1, -1), scales.reshape(1, -1))
        by_field = by_field.reshape(records.shape[1:]).T[..., None]

        sides = totals[..., SUMS].reshape(len(self._knots), -1, 2)
        negative, positive = sides[..., 0], sides[..., 1]
        tps, fps = _from_top(positive), _from_top(negative)
        # Twice the weight that lies above a cell, and below it. The cell's own is half of each.
        positives_above, negatives_above = 2 * tps - positive, 2 * fps - negative
        positives_below, negatives_below = 2 * tps[:, :1] - positives_above, 2 * fps[:, :1] - negatives_above
        right, wrong = by_field[CONCORDANT], by_field[DISCORDANT]
        of_negatives = by_field[NEGATIVE] + right * positives_above + wrong * positives_below
        of_positives = by_field[POSITIVE] + right * negatives_below + wrong * negatives_above
        if by_field[PRECISION].any():  # A row changes the precision of each positive at or below it.
            precision, pull = _share(tps, tps + fps), _share(positive, tps + fps)
            of_negatives -= by_field[PRECISION] * (pull * precision).cumsum(axis=1)
            of_positives += by_field[PRECISION] * (precision + (pull * (1 - precision)).cumsum(axis=1))
        return np.stack([of_negatives, of_positives], axis=-1).reshape(1, -1)


def _from_top(weights: Array) -> Array:
    """The weight at or above each cell."""
    return weights[:, ::-1].cumsum(axis=1)[:, ::-1]


def _share(part: Array, whole: Array) -> Array:
    return np.divide(part, whole, out=np.zeros_like(part), where=whole > 0)
