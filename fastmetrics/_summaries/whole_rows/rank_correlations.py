"""Spearman's and Kendall's correlation as a kind of summary. They share one ordering of the rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Self, cast

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._summaries.kind import Columns
from fastmetrics._summaries.resampling import AdditiveResampler, Design, Resampler, Terms
from fastmetrics._summaries.sums.adding import is_spoiled
from fastmetrics._summaries.sums.losses import ABSOLUTE
from fastmetrics._summaries.whole_rows.kind import WholeRows, number_columns
from fastmetrics._summaries.whole_rows.rank_pairs import RankPairs
from fastmetrics._types import Array

SPEARMAN, KENDALL = range(2)
_VALUES = RankPairs.spearman, RankPairs.kendall
_PSEUDOVALUES = RankPairs.spearman_pseudovalues, RankPairs.kendall_pseudovalues


class RankCorrelations(WholeRows):
    """Its summary has the shape (slots, outputs, 2), with 0 for a correlation that is not ``wanted``."""

    name, reads = "rank_correlations", "numbers"

    def __init__(self, *wanted: int) -> None:
        self._wanted = wanted

    def joined(self, other: Self) -> Self:
        return type(self)(*{*self._wanted, *other._wanted})

    def read(self, batch: Batch) -> Columns:
        return number_columns(ABSOLUTE, batch)

    def summarise(self, columns: Columns, bounds: Array | None) -> Array:
        y, p = cast(Array, columns.y), cast(Array, columns.p)
        if is_spoiled(ABSOLUTE.of_numbers(y, p, columns.w)):  # The quickest way to notice a bad value.
            columns.check()
        bounds = np.array([0, len(y)], np.int64) if bounds is None else bounds
        values = np.zeros((len(bounds) - 1, y[0].size, 2))
        with np.errstate(all="ignore"):
            for output, pairs in enumerate(_pairs(columns, bounds)):
                for which in self._wanted:
                    values[:, output, which] = _VALUES[which](pairs)
        return values

    def resampler(self, columns: Columns, summary: Array, design: Design) -> Resampler[Array]:
        pseudovalues = np.zeros((design.size, *summary.shape[1:]))
        for output, pairs in enumerate(_pairs(columns, design.bounds)):
            for which in self._wanted:
                pseudovalues[:, output, which] = _PSEUDOVALUES[which](pairs)
        return _MeanResampler(pseudovalues, design)


def _pairs(columns: Columns, bounds: Array) -> Iterator[RankPairs]:
    """For each output."""
    truths, predictions = (column[:].reshape(len(column), -1).T for column in (columns.y, columns.p))
    return (RankPairs(y, p, columns.w, bounds) for y, p in zip(truths, predictions))


class _MeanResampler(AdditiveResampler[Array]):
    """Takes a correlation as the mean of its rows' pseudovalues, so that no replicate is ranked again.

    That is right to first order in the weights, which is what decides the variance.
    """

    def __init__(self, pseudovalues: Array, design: Design) -> None:
        self._pseudovalues, self._shape = pseudovalues.reshape(design.size, -1), pseudovalues.shape[1:]
        width = self._pseudovalues.shape[1] + 1
        super().__init__(design, width, width)

    def terms(self, rows: slice) -> Terms:
        values = self._pseudovalues[rows]
        return Terms(np.column_stack([values, np.ones(len(values))]))

    def aligned(self, other: _MeanResampler) -> None:
        """A pseudovalue depends on the other rows, so even a row with equal predictions has unequal terms."""

    def from_sums(self, sums: Array) -> Array:
        return (sums[:, :-1] / sums[:, -1:]).reshape(-1, *self._shape)
