"""Loops that add each row straight into its group's line of a table, wherever the row lies.

The rows have been checked already. A loop returns False at a group or a label that has no place.

A float sum takes two places: the sum, and what rounding has dropped from it. Rows arrive one by one, so
without the second a large group's error would grow with its size.
"""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel, prefetch
from fastmetrics._kernels.counts import SEEN
from fastmetrics._kernels.rows import ONE, Index, fetch_ahead, rows
from fastmetrics._kernels.sums import loss

TWO = np.uint64(2)


def _add_float(cells: Out, at: Index, value: float) -> None:
    """Add to the float sum with this number."""
    before = cells[TWO * at]
    cells[TWO * at] = after = before + value
    cells[TWO * at + ONE] += value - (after - before)


def _fetch_line(groups: In, i: Index, cells: Out, line: np.uint64) -> None:
    """Prefetch a later row's line of a table that is too large for a core's own cache."""
    later = i + np.uint64(48)
    if cells.size * cells.itemsize > 1 << 21 and later < np.uint64(groups.size):
        prefetch(cells, np.uint64(groups[later]) * line)


def each_loss(y: In, p: In, param: float, out: Out) -> None:
    """Write each row's loss. Unlike the loop below, this one vectorises."""
    for i in rows(0, y.size):
        out[i] = loss(np.float64(y[i]), np.float64(p[i]), param)


def losses_by_group(groups: In, y: In, p: In, w: In | None, param: float, table: Out) -> bool:
    """Each group's float sum of weighted losses, and with weights also that of its weights."""
    cells, count = table.reshape(-1), np.uint64(table.shape[0])
    for i in rows(0, y.size):
        fetch_ahead(groups, y, i)
        fetch_ahead(p, w, i)
        _fetch_line(groups, i, cells, np.uint64(table.shape[1]))
        group, value = np.uint64(groups[i]), loss(np.float64(y[i]), np.float64(p[i]), param)
        if group >= count:
            return False
        if w is None:
            _add_float(cells, group, value)
        else:
            _add_float(cells, TWO * group, w[i] * value)
            _add_float(cells, TWO * group + ONE, w[i])
    return True


def _count(cells: Out, at: Index, w: In | None, i: Index) -> None:
    if w is None:
        cells[at] += 1
    else:
        _add_float(cells, at, w[i])


@kernel
def counts_by_group(
    groups: In, t: In, p: In, w: In | None, low: int, as_matrix: bool, table: Out, seen: Out
) -> bool:
    """Each group's confusion matrix of the labels from ``low`` on, or else their TP, FP, FN and TP again.

    ``table`` has the shape (groups, classes, width, 1), or (..., 2) for the float sums of weights.
    Classes that occur in a row without weight leave no trace there, and are marked in ``seen``.
    """
    count, classes, width = np.uint64(table.shape[0]), np.uint64(table.shape[1]), np.uint64(table.shape[2])
    cells = table.reshape(-1)
    for i in rows(0, t.size):
        fetch_ahead(groups, t, i)
        fetch_ahead(p, w, i)
        _fetch_line(groups, i, cells, classes * width * np.uint64(table.shape[3]))
        group, a, b = np.uint64(groups[i]), np.uint64(t[i] - low), np.uint64(p[i] - low)
        if group >= count or a >= classes or b >= classes:
            return False
        if as_matrix:
            _count(cells, (group * classes + a) * width + b, w, i)
        else:
            shift = TWO * np.uint64(a != b)  # From TP to FN, and from SEEN to FP.
            _count(cells, (group * classes + a) * width + shift, w, i)
            _count(cells, (group * classes + b) * width + np.uint64(SEEN) - shift, w, i)
        if w is not None and w[i] == 0:
            seen[group, a] = seen[group, b] = 1
    return True


@kernel
def finish_counts(totals: In, seen: In, as_matrix: bool, cells: Out) -> None:
    """Fill cells of zeros, laid out as ``counts.py`` says, from the totals of ``counts_by_group``."""
    classes, last = cells.shape[1], cells.shape[2] - 1
    for group in rows(0, cells.shape[0]):
        for a in rows(0, classes):
            occurs = seen[group, a] != 0
            for b in rows(0, last):
                cells[group, a, b] = totals[group, a, b]
                occurs |= totals[group, a, b] != 0
                if as_matrix:
                    occurs |= totals[group, b, a] != 0
            cells[group, a, last] = occurs
