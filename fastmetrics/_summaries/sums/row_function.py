"""The sum of a user's function of each row."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, derive
from fastmetrics._inputs.batch import Batch, Reads
from fastmetrics._inputs.domains import FINITE
from fastmetrics._inputs.errors import InputError
from fastmetrics._kernels.codes import within
from fastmetrics._summaries.sums.kind import SumColumns, Sums
from fastmetrics._summaries.sums.losses import GIVEN
from fastmetrics._summaries.user_functions import call_user, user_columns, wrong_shape
from fastmetrics._types import Array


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
        """Each row's value. Wide rows go to the function a few at a time, since it gets copies."""
        if p.size <= CHUNK:
            return self._of_piece(y, p)
        step = max(1, CHUNK * len(p) // p.size)
        starts = range(0, len(p), step)
        return np.concatenate([self._of_piece(y[i : i + step], p[i : i + step]) for i in starts])

    def _of_piece(self, y: Array, p: Array) -> Array:
        for column in (y, p):
            if column.dtype == float and not within(column.reshape(-1), FINITE.low, FINITE.high):
                # A bad row must spoil the sum, and the function might hide it.
                return np.full(len(y), np.nan)
        result = call_user(self._metric, self._function, y, p)
        if result.shape == (len(y),):
            return np.require(result, requirements=["C", "A"])
        if result.shape == y.shape == p.shape:  # A value for each output.
            return result.mean(axis=1)
        raise wrong_shape(self._metric, result, f"a value for each of the {len(y):,} rows that it is given")

    def shares_a_pass(self, columns: SumColumns) -> bool:
        return False
