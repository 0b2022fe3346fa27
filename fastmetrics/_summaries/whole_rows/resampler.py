"""How medians change when their rows are weighted anew, found without a resampled copy of the rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics._kernels import resample as loops
from fastmetrics._summaries.kind import Columns
from fastmetrics._summaries.ranks.order import order_of
from fastmetrics._summaries.resampling import (
    Design,
    Replicates,
    Resampler,
    Stretch,
)
from fastmetrics._summaries.whole_rows.median import errors_as_scores
from fastmetrics._types import Array

if TYPE_CHECKING:
    pass


class MedianResampler(Resampler[Array]):
    def __init__(self, columns: Columns, design: Design) -> None:
        self._outputs = []
        for y, p in zip(*(column[:].reshape(len(column), -1).T for column in (columns.y, columns.p))):
            errors = errors_as_scores(y, p, None, columns.check)
            rows = order_of(errors.flags, errors.scores, design.bounds).rows
            self._outputs.append((errors.scores[rows], design.reordered(rows, design.bounds)))

    def replicator(self) -> Callable[[Replicates], Array]:
        return lambda replicates: np.stack(
            [_medians(*output, replicates) for output in self._outputs], axis=1
        )


def _medians(ordered_errors: Array, design: Design, replicates: Replicates) -> Array:
    def add_weights(chunk: Stretch) -> None:
        loops.add_terms(None, np.ones((chunk.rows.stop - chunk.rows.start, 1)), *chunk.draws, chunk.out)

    def add_middles(chunk: Stretch) -> None:
        loops.add_middles(ordered_errors[chunk.rows], totals[chunk.slots], *chunk.draws, chunk.out)

    totals = design.sweep(add_weights, replicates, 1)
    middles = design.sweep(add_middles, replicates, 3)[:, 1:].mean(axis=1)
    return np.where(totals[:, 0] > 0, middles, np.nan).ravel()
