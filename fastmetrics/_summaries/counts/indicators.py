"""Counts of multilabel indicator matrices, by column and by row."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, Column, cut
from fastmetrics._inputs.limits import refuse_size
from fastmetrics._inputs.matrices import sparse_indicators
from fastmetrics._kernels import indicators as loops
from fastmetrics._kernels.counts import FN, FP, SEEN, TP
from fastmetrics._summaries.counts.counting import Counts, count_flags
from fastmetrics._summaries.slots import Check, fold_chunks, slot_count, unexplained
from fastmetrics._types import Array, ArrayLike


def count_dense(
    t: Column, p: Column, w: Column | None, check: Check, bounds: Array | None = None
) -> tuple[Counts, Array]:
    """Weighted counts by column, and each row's own TP, FP and FN with shape (3, rows)."""
    rows, columns = t.shape
    per_row = np.empty((3, rows), np.int32)
    refuse_size(slot_count(bounds) * columns * 4, f"Counts of {columns:,} labels")

    def build(start: int, stop: int, bounds: Array | None) -> Array:
        cells, row_counts = np.zeros((slot_count(bounds), 3, columns)), np.empty((3, stop - start), np.int32)
        if not loops.count_dense(
            t[start:stop], p[start:stop], cut(w, start, stop), bounds, cells, row_counts
        ):
            raise unexplained(check)
        per_row[:, start:stop] = row_counts
        return cells

    step = min(max(64, 4 * CHUNK // columns), CHUNK // 16)
    return _with_rows(fold_chunks(build, rows, bounds, step, np.add), per_row, w, bounds), per_row


def count_sparse(
    y_true: ArrayLike, y_pred: ArrayLike, shape: tuple[int, int], w: Column | None, check: Check
) -> tuple[Counts, Array]:
    """As ``count_dense``, in time that grows with the number of ones."""
    rows, columns = shape
    refuse_size(columns * 4, f"Counts of {columns:,} labels")
    (t_rows, t), (p_rows, p) = sparse_indicators(y_true, "y_true"), sparse_indicators(y_pred, "y_pred")
    per_row = np.empty((3, rows), np.int32)

    def build(start: int, stop: int, bounds: Array | None) -> Array:
        cells, row_counts = np.zeros((1, 3, columns)), np.empty((3, stop - start), np.int32)
        marks, starts = np.zeros(columns, np.int64), slice(start, stop + 1)
        if not loops.count_sparse(
            t_rows[starts], t, p_rows[starts], p, cut(w, start, stop), marks, cells, row_counts
        ):
            raise unexplained(check)
        per_row[:, start:stop] = row_counts
        return cells

    step = max(CHUNK // 8, 4 * columns)
    return _with_rows(fold_chunks(build, rows, None, step, np.add), per_row, w, None), per_row


def _with_rows(by_column: Array, per_row: Array, w: Column | None, bounds: Array | None) -> Counts:
    slots, _, columns = by_column.shape
    wrong = (per_row[FP] | per_row[FN]) != 0
    whole = count_flags(wrong, wrong, w, bounds)
    assert whole is not None
    cells = np.zeros((slots, columns + 1, 4))
    cells[:, :-1, :SEEN] = by_column.transpose(0, 2, 1)
    cells[:, -1, TP], cells[:, -1, FN], cells[:, :, SEEN] = whole[:, 0, 0], whole[:, 1, 1], 1
    return Counts(np.arange(columns), cells, False)
