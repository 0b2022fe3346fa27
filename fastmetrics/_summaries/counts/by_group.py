"""Confusion counts for each group, from rows in any order."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, FLOAT64, INT32, INT64, Column, converted_if_few
from fastmetrics._inputs.labels import Labels
from fastmetrics._inputs.tables import filled_table
from fastmetrics._kernels import groups as loops
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._summaries.counts.counting import Counts, cells_for, is_small_matrix
from fastmetrics._summaries.slots import INPUT_CHANGED
from fastmetrics._types import Array


def count_by_group(
    truth: Labels,
    pred: Labels,
    w: Column | None,
    classes: Array,
    groups: Column,
    count: int,
    matrix_classes: float,
) -> Counts:
    """As ``count``, for checked rows that have these ``classes``, and each lie in one of ``count`` groups."""
    size = len(classes)
    as_matrix = size <= max(2, matrix_classes) or is_small_matrix(size, count)
    cells = cells_for(count, size, as_matrix, INT64 if w is None else w.dtype)
    t, p, low = _positions(truth, pred, classes)
    seen = np.zeros((count, size), np.uint8)

    def fill(rows: slice, table: Array) -> None:
        weights = None if w is None else w[rows]
        labels = converted_if_few(t[rows], INT64), converted_if_few(p[rows], INT64)
        if not loops.counts_by_group(groups[rows], *labels, weights, low, as_matrix, table, seen):
            raise RuntimeError(INPUT_CHANGED)

    # The narrower the table, the more groups fit in the cache.
    dtype = INT32 if w is None and len(t) < 2**31 else cells.dtype
    table = filled_table(fill, len(t), (count, size, size if as_matrix else 4, 1 if w is None else 2), dtype)

    def finish(start: int, stop: int) -> None:
        totals = table[start:stop, ..., 0]
        if dtype == FLOAT64:  # What rounding dropped is NaN where the sum has overflowed.
            totals = totals + np.nan_to_num(table[start:stop, ..., 1], posinf=0, neginf=0)
        loops.finish_counts(np.ascontiguousarray(totals), seen[start:stop], as_matrix, cells[start:stop])

    run_chunks(finish, count, max(1, CHUNK // 4 // cells[0].size))
    return Counts(classes, cells, as_matrix)


def _positions(truth: Labels, pred: Labels, classes: Array) -> tuple[Column, Column, int]:
    """Both columns as consecutive integers for the classes, and the first class's integer."""
    if truth.names is None and pred.names is None and int(classes[-1]) - int(classes[0]) == len(classes) - 1:
        return truth.codes, pred.codes, int(classes[0])
    return truth.positions(classes), pred.positions(classes), 0
