"""A loss of probabilities with the weight of each class, from which the loss of the base rates follows.

A state has the shape (slots, 1, 2 + classes): the sum of losses, the weight, and then that of each class.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, Column, cut
from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.limits import refuse_size
from fastmetrics._summaries.resampling import AdditiveResampler, Design, Terms
from fastmetrics._summaries.slots import fold_chunks, slot_count, slot_of_each
from fastmetrics._summaries.sums.kind import SumColumns, Sums, true_columns
from fastmetrics._types import Array

if TYPE_CHECKING:
    from fastmetrics._summaries.rows import Grouping

FIRST_CLASS = 2


def with_class_weights(
    state: Array, codes: Column, classes: int, w: Column | None, bounds: Array | None = None
) -> Array:
    """A sum's state with the weight of each class added. The rows must have been checked."""
    refuse_size(slot_count(bounds) * classes, "A weight for each group and class")

    def build(start: int, stop: int, bounds: Array | None) -> Array:
        if classes == 2 and w is None and bounds is None:
            positives = np.count_nonzero(codes[start:stop])
            return np.array([[[stop - start - positives, positives]]])
        cells, slots = codes[start:stop].astype(np.intp, copy=False), slot_count(bounds)
        if bounds is not None:
            cells = cells + classes * slot_of_each(bounds)
        return np.bincount(cells, cut(w, start, stop), slots * classes).reshape(slots, 1, classes)

    return np.concatenate([state, fold_chunks(build, len(codes), bounds, CHUNK, np.add)], axis=2)


@dataclass
class ClassColumns(SumColumns):
    codes: Column
    """Each row's true class, from 0 up."""
    classes: int

    def moved(self, move: Callable[[Column], Column]) -> Self:
        return replace(super().moved(move), codes=move(self.codes))


class WithBaseRates(Sums):
    reads, needs_probabilities = "scores", True

    def __init__(self, loss: Sums) -> None:
        self.name, self._loss = f"base_rates:{loss.name}", loss

    def read(self, batch: Batch) -> ClassColumns:
        classes = 2 if batch.scores.ndim == 1 else batch.scores.shape[1]
        return ClassColumns(**vars(self._loss.read(batch)), codes=true_columns(batch), classes=classes)

    def summarise(self, columns: SumColumns, bounds: Array | None) -> Array:
        assert isinstance(columns, ClassColumns)
        state = super().summarise(columns, bounds)
        return with_class_weights(state, columns.codes, columns.classes, columns.w, bounds)

    def summarise_groups(self, columns: SumColumns, overall: Array, grouping: Grouping) -> Array:
        return self.summarise(columns.moved(grouping.move), grouping.bounds)

    def resampler(self, columns: SumColumns, summary: Array, design: Design) -> AdditiveResampler[Array]:
        assert isinstance(columns, ClassColumns)
        return _BaseRateResampler(columns, design)


class _BaseRateResampler(AdditiveResampler[Array]):
    def __init__(self, columns: ClassColumns, design: Design) -> None:
        super().__init__(design, FIRST_CLASS + columns.classes, 3)
        self._columns = columns

    def terms(self, rows: slice) -> Terms:
        y, p = self._columns.y[rows], self._columns.p[rows]
        values, cells = np.ones((len(y), 3)), np.empty((len(y), 3), np.int64)
        values[:, 0] = self._columns.sum.of_each_row(y, p)[:, 0, 0]
        cells[:, :2], cells[:, 2] = (0, 1), self._columns.codes[rows].astype(np.int64) + FIRST_CLASS
        return Terms(values, cells)

    def from_sums(self, sums: Array) -> Array:
        return sums[:, None]
