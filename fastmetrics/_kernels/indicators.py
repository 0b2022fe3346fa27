"""Loops over matrices of label indicators, dense or in compressed sparse rows.

Each counts by column into ``cells`` (laid out as in counts.py), and by row into ``per_row``.
"""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import Bounds, In, Out, kernel
from fastmetrics._kernels.counts import FN, FP, TP
from fastmetrics._kernels.rows import bad_weight, rows, slot_rows, weight


@kernel
def count_dense(t: In, p: In, w: In | None, bounds: Bounds, cells: Out, per_row: Out) -> bool:
    """``cells`` is (slots, 3, columns) here, so that the loop over a row vectorises."""
    bits = np.int64(0)  # Of all values. Any but the lowest shows one that is not 0 or 1.
    for slot in range(cells.shape[0]):
        first, last = slot_rows(bounds, slot, t.shape[0])
        tps, fps, fns = cells[slot, TP], cells[slot, FP], cells[slot, FN]
        for i in rows(first, last):
            if bad_weight(w, i):
                return False
            share, tp, in_t, in_p = weight(w, i), np.int64(0), np.int64(0), np.int64(0)
            for j in range(t.shape[1]):
                a, b = np.int64(t[i, j]), np.int64(p[i, j])
                bits |= a | b
                # Without AVX-512, only 32-bit integers convert to floats in vectors.
                tps[j] += share * np.int32(a & b)
                fps[j] += share * np.int32(b & ~a)
                fns[j] += share * np.int32(a & ~b)
                tp, in_t, in_p = tp + (a & b), in_t + a, in_p + b
            per_row[TP, i], per_row[FP, i], per_row[FN, i] = tp, in_p - tp, in_t - tp
    return bits >> 1 == 0


@kernel
def count_sparse(
    t_rows: In, t_columns: In, p_rows: In, p_columns: In, w: In | None, marks: Out, cells: Out, per_row: Out
) -> bool:
    """As ``count_dense`` for one slot. No row repeats a column. ``marks`` has a 0 for each column."""
    for i in range(t_rows.size - 1):
        if bad_weight(w, i):
            return False
        share, tp = weight(w, i), 0
        in_truth, predicted = 2 * i + 1, 2 * i + 2  # Each row has new marks, so none need clearing.
        for k in rows(t_rows[i], t_rows[i + 1]):
            marks[np.uint64(t_columns[k])] = in_truth
        for k in rows(p_rows[i], p_rows[i + 1]):
            j = np.uint64(p_columns[k])
            hit = marks[j] == in_truth
            marks[j] = predicted
            cells[0, TP if hit else FP, j] += share
            tp += hit
        for k in rows(t_rows[i], t_rows[i + 1]):
            j = np.uint64(t_columns[k])
            cells[0, FN, j] += share * (marks[j] == in_truth)
        per_row[TP, i] = tp
        per_row[FP, i], per_row[FN, i] = p_rows[i + 1] - p_rows[i] - tp, t_rows[i + 1] - t_rows[i] - tp
    return True
