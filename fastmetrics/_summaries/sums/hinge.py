"""The sum of hinge losses."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import FLOAT64, NUMBERS, Column, native
from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.domains import FINITE
from fastmetrics._inputs.predictions import over_score_rows
from fastmetrics._kernels import margins as loops
from fastmetrics._summaries.kind import Accepted
from fastmetrics._summaries.sums.adding import Sum
from fastmetrics._summaries.sums.kind import SumColumns, Sums
from fastmetrics._summaries.sums.losses import GIVEN
from fastmetrics._types import Array

_HINGE = Sum(loops.hinge)


def hinge_terms(truth: Column, scores: Array) -> tuple[Sum, Column, Column]:
    """The sum and its two columns. ``truth`` holds flags beside a vector, and otherwise column numbers."""
    if scores.ndim == 1:
        return _HINGE, truth, native(scores, NUMBERS, FLOAT64)
    values = np.empty(len(scores))
    over_score_rows(lambda rows, chunk: loops.class_hinges(truth[rows], chunk, values[rows]), scores)
    return GIVEN, values, values


class HingeLoss(Sums):
    name, reads = "hinge", "scores"

    def read(self, batch: Batch) -> SumColumns:
        of, y, p = hinge_terms(batch.truth, batch.scores)
        return SumColumns(y, p, batch.weights, batch.checker(FINITE), Accepted(pred=FINITE), of)
