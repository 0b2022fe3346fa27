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

KNOTS, FEWEST_KNOTS = 8000, 210
"""For each side of a binary problem. Several problems share the first number, but each gets at least the second.
Knots are drawn by chance and padded to a power of two, so both leave some room below one."""
ROWS_PER_KNOT = 8
"""More knots would cost more than the rows do."""


def knots_of(summary: RankSums, gather: Gather[RankColumns], rows: int, weight: float) -> Array:
    """Each binary problem's sorted knots, padded as ``find_cells`` needs them."""
    sides = summary.records[0][:, [NEGATIVE, POSITIVE]]
    wanted = max(min(KNOTS // len(sides), rows // ROWS_PER_KNOT), FEWEST_KNOTS)
    rates = np.where(sides > 0, wanted / weight * (sides.sum(axis=1, keepdims=True) / sides), 0.0)
    problems, scores = map(np.concatenate, zip(*gather(partial(_chosen_scores, rates))))
    order = problems.argsort()
    by_problem = np.split(scores[order], problems[order].searchsorted(np.arange(1, len(sides))))
    knots = list(map(np.unique, by_problem))
    size = 1 << max(map(len, knots)).bit_length()
    return np.array([np.pad(of_problem, (0, size - len(of_problem)), "edge") for of_problem in knots])


def _entries(columns: RankColumns, rows: slice) -> tuple[Array, Array]:
    """Flags and scores, each as (rows, columns)."""
    truth, scores = columns.y[rows], columns.p[rows]
    flags = truth if truth.ndim == scores.ndim else truth[:, None] == np.arange(scores.shape[1])
    shape = len(scores), -1
    return (flags != 0).reshape(shape), as_scores(scores.ravel())[:].reshape(shape)


def _chosen_scores(rates: Array, columns: RankColumns, design: Design) -> tuple[Array, Array]:
    """The knots among one piece of rows: each one's problem, and its score."""
    flags, scores = _entries(columns, slice(None))
    chosen, width = np.empty(scores.shape, bool), scores.shape[1]
    by_column = rates if len(rates) == width else rates.repeat(width, axis=0) / width
    weights = cut(design.weights, 0, design.size)
    loops.choose_rows(np.ascontiguousarray(flags), weights, design.first_row, by_column.copy(), chosen)
    places = np.flatnonzero(chosen)
    return places % len(rates), scores.ravel()[places]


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

    def _by_cell(self, sums: Array) -> Array:
        return np.ascontiguousarray(sums).reshape(len(self._knots), -1, 2)

    def from_sums(self, sums: Array) -> RankSums:
        records = np.zeros_like(self._summary.records)
        loops.records_of_cells(self._by_cell(sums), records[0])
        return RankSums(records, self._summary.extras)

    def gradient(self, formula: Callable[[RankSums], Array], totals: Array) -> Array:
        cells = self._by_cell(totals[..., SUMS])
        records, extras = self.from_sums(cells)
        scales = np.zeros_like(records)
        scales[..., [POSITIVE, NEGATIVE, PRECISION]] = records[..., [POSITIVE, NEGATIVE, PRECISION]]
        scales[..., CONCORDANT] = scales[..., DISCORDANT] = (
            records[..., CONCORDANT] + records[..., DISCORDANT]
        )

        def of_fields(fields: Array) -> Array:
            return formula(RankSums(fields.reshape(-1, *records.shape[1:]), extras))

        by_field = slopes_of(of_fields, records.reshape(1, -1), scales.reshape(1, -1))
        slopes = np.empty_like(cells)
        loops.slopes_by_cell(cells, records[0], by_field.reshape(records.shape[1:]), slopes)
        return slopes.reshape(1, -1)
