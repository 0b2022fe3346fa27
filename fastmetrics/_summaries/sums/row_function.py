"""The sum of a user's function of each row."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fastmetrics._inputs.arrays import derive
from fastmetrics._inputs.batch import Batch, Reads
from fastmetrics._inputs.domains import FINITE
from fastmetrics._inputs.errors import InputError
from fastmetrics._kernels.codes import within
from fastmetrics._summaries.sums.kind import SumColumns, Sums
from fastmetrics._summaries.sums.losses import GIVEN
from fastmetrics._summaries.user_functions import call_user, user_columns, wrong_shape
from fastmetrics._types import Array

PIECE = 1 << 15
"""The function gets about this many values at a time, so that its temporary arrays stay in cache."""


class RowFunction(Sums):
    def __init__(self, metric: str, function: Callable[[Array, Array], object], reads: Reads) -> None:
        self.name, self.reads = f"rows:{reads}:{metric}", reads
        self._metric, self._function = metric, function

    def read(self, batch: Batch) -> SumColumns:
        given = user_columns(batch, self.reads)
        values = derive(self._values, given.y, given.p)

        def check() -> None:
            given.check()
            try:
                FINITE.check(values, "")
            except InputError as error:
                raise ValueError(
                    f"The metric {self._metric!r} gave NaN or infinity for row {error.row}."
                ) from None

        unused = derive(
            lambda rows: np.zeros(len(rows), bool),
            batch.numbers[0] if self.reads == "numbers" else batch.pred,
        )
        return SumColumns(unused, values, given.w, check, None, GIVEN)

    def _values(self, y: Array, p: Array) -> Array:
        """Each row's value. Bad rows give NaN, which the function itself might not."""
        values = np.empty(len(y))
        step = max(1, PIECE * len(p) // max(1, p.size))
        for start in range(0, len(y), step):
            truth, pred = y[start : start + step], p[start : start + step]
            finite = all(
                within(a.reshape(-1), FINITE.low, FINITE.high) for a in (truth, pred) if a.dtype == float
            )
            values[start : start + step] = self._of_piece(truth, pred) if finite else np.nan
        return values

    def _of_piece(self, y: Array, p: Array) -> Array:
        result = call_user(self._metric, self._function, y, p)
        if result.shape == (len(y),):
            return result
        if result.shape == y.shape == p.shape:  # A value for each output.
            return result.mean(axis=1)
        raise wrong_shape(self._metric, result, f"a value for each of the {len(y):,} rows that it is given")

    def shares_a_pass(self, columns: SumColumns) -> bool:
        return False
