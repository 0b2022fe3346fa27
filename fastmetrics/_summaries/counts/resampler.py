"""How confusion counts change when their rows are weighted anew, found without a resampled copy of the rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fastmetrics._inputs.labels import union
from fastmetrics._kernels.counts import FN, FP, SEEN, TP
from fastmetrics._summaries.counts.counting import Counts
from fastmetrics._summaries.counts.indicators import count_dense
from fastmetrics._summaries.kind import Columns
from fastmetrics._summaries.resampling import AdditiveResampler, Design, Replicates, Terms
from fastmetrics._types import Array

if TYPE_CHECKING:
    from fastmetrics._summaries.counts.kind import LabelColumns


class CountResampler(AdditiveResampler[Counts]):
    def __init__(self, columns: LabelColumns, classes: Array, design: Design, needs_matrix: bool) -> None:
        self._columns, self._classes, self._needs_matrix = columns, classes, needs_matrix
        self._truth, self._pred = (side.positions(classes)[:].astype(np.int64) for side in columns.labels())
        self._has_matrix = needs_matrix or len(classes) <= 4
        self._line = len(classes) + 1 if self._has_matrix else 4
        super().__init__(design, len(classes) * self._line, 2)

    def terms(self, rows: slice) -> Terms:
        truth, pred = self._truth[rows], self._pred[rows]
        if self._has_matrix:
            return Terms(np.ones((len(truth), 1)), (truth * self._line + pred)[:, None])
        wrong = truth != pred
        cells = np.stack([4 * truth + np.where(wrong, FN, TP), 4 * pred + FP], axis=1)
        return Terms(np.stack([np.ones(len(truth)), wrong], axis=1), cells)

    def from_sums(self, sums: Array) -> Counts:
        cells = sums.reshape(-1, len(self._classes), self._line)
        # A class has been seen where it has any weight, as the truth or as the prediction.
        seen = np.einsum("ijk->ij", cells)  # Several times as fast as `sum` over so short an axis.
        cells[..., -1] = seen + np.einsum("ijk->ik", cells)[:, :-1] if self._has_matrix else seen
        return Counts(self._classes, cells, self._has_matrix)

    def aligned(self, other: CountResampler) -> tuple[CountResampler, CountResampler] | None:
        if self._columns.thresholded != other._columns.thresholded:  # One counts flags, and the other labels.
            return None
        classes = union(self._classes, other._classes)
        return (
            CountResampler(self._columns, classes, self.design, self._needs_matrix),
            CountResampler(other._columns, classes, self.design, self._needs_matrix),
        )


class IndicatorResampler(AdditiveResampler[Counts]):
    def __init__(self, columns: Columns, counts: Counts, design: Design) -> None:
        self._columns, self._classes, self._lines = columns, counts.classes, counts.cells.shape[1]
        super().__init__(design, 3 * self._lines, 3 * self._lines)

    def terms(self, rows: slice) -> Terms:
        y, p, check = self._columns.y[rows], self._columns.p[rows], self._columns.check
        of_each_row = count_dense(y, p, None, check, np.arange(len(y) + 1))[0]
        return Terms(of_each_row.cells[..., :SEEN].reshape(-1, self.width))

    def from_sums(self, sums: Array) -> Counts:
        cells = sums.reshape(-1, self._lines, 3)
        return Counts(self._classes, np.dstack([cells, np.ones(cells.shape[:2])]), False)


class FixedTotalResampler(CountResampler):
    """Scales each replicate to the weight of the rows themselves, for a metric that grows with that.

    A Poisson bootstrap varies the number of rows, and would take that for uncertainty about, say, a profit.
    """

    def __init__(self, columns: LabelColumns, counts: Counts, design: Design, needs_matrix: bool) -> None:
        super().__init__(columns, counts.classes, design, needs_matrix)
        self._weights = _total_weight(counts)

    def _replicate(self, replicates: Replicates) -> Counts:
        counts = super()._replicate(replicates)
        weights = _total_weight(counts)
        factors = self._weights.repeat(len(replicates.keys)) / np.where(weights > 0, weights, 1)
        return Counts(counts.classes, counts.cells * factors[:, None, None], counts.has_matrix)


def _total_weight(counts: Counts) -> Array:
    return counts.as_margins().cells[..., [TP, FN]].sum(axis=(1, 2))
