"""Loops that count (truth, prediction) pairs into ``cells``, of shape (slots, classes, width).

A class's cells are its row of the confusion matrix, or else its TP, FP and FN. One more cell, the
last, is positive if the class occurs at all, which weights of zero would otherwise hide.
Each loop returns False at a label outside the classes or at a bad weight.
"""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import Bounds, In, Out, interpretable, kernel, reorder
from fastmetrics._kernels.rows import BLOCK, Index, bad_weight, fetch_ahead, rows, slot_rows

TP, FP, FN, SEEN = range(4)
WIDTH = np.uint64(4)


def _count_ones(t: In, p: In, start: int, stop: int) -> tuple[int, int, int, bool]:
    """Ones in t, in p and in both, and whether all labels are 0 or 1.

    Narrow counters let byte labels fill whole vectors. Each step is cast back, or Numba would widen it.
    """
    in_t = in_p = in_both = np.uint16(0)
    t_bits, p_bits = t.dtype.type(0), p.dtype.type(0)
    for i in rows(start, stop):
        a, b = np.uint16(t[i]), np.uint16(p[i])
        in_t, in_p, in_both = np.uint16(in_t + a), np.uint16(in_p + b), np.uint16(in_both + (a & b))
        t_bits, p_bits = t.dtype.type(t_bits | t[i]), p.dtype.type(p_bits | p[i])
    binary = (np.int64(t_bits) | np.int64(p_bits)) >> 1 == 0  # No label has a bit but the lowest.
    return int(in_t), int(in_p), int(in_both), binary


@reorder
def _weigh_ones(t: In, p: In, w: In, start: int, stop: int) -> tuple[float, float, float, float, bool]:
    """The weights of TN, FP, FN and TP, and whether any weight is bad. Choices vectorise; indexing would not."""
    tn = fp = fn = tp = zero = w.dtype.type(0)
    bad = False
    for i in rows(start, stop):
        a, b, share = t[i] != 0, p[i] != 0, w[i]
        negative, positive = (zero if a else share), (share if a else zero)
        tn += zero if b else negative
        fp += negative if b else zero
        fn += zero if b else positive
        tp += positive if b else zero
        bad |= bad_weight(w, i)
    return tn, fp, fn, tp, bad


@kernel
@interpretable(lambda t, p, w, *_: w is None)
def count_binary(t: In, p: In, w: In | None, bounds: Bounds, cells: Out) -> bool:
    """The confusion matrix of labels 0 and 1, from three sums in place of a histogram."""
    block = 16 * BLOCK if w is None else BLOCK  # Counts must fit in 16 bits.
    for slot in range(cells.shape[0]):
        first, last = slot_rows(bounds, slot, t.size)
        for start in range(first, last, block):
            stop = min(last, start + block)
            in_t, in_p, in_both, binary = _count_ones(t, p, start, stop)
            if w is not None:
                tn, fp, fn, tp, bad = _weigh_ones(t, p, w, start, stop)
            else:
                tp, fp, fn, bad = in_both, in_p - in_both, in_t - in_both, False
                tn = stop - start - tp - fp - fn
            if bad or not binary:
                return False
            cells[slot, 0, 0] += tn
            cells[slot, 0, 1] += fp
            cells[slot, 1, 0] += fn
            cells[slot, 1, 1] += tp
            # Whether each class occurs.
            cells[slot, 0, 2] += stop - start - in_both
            cells[slot, 1, 2] += in_t + in_p
    return True


def _add(cells: Out, lost: Out | None, at: Index, w: In | None, i: Index) -> None:
    """Add a row to a cell. With float weights, what rounding drops collects in ``lost``."""
    if w is None:
        cells[at] += 1
    else:
        before = cells[at]
        cells[at] = after = before + w[i]
        if lost is not None:
            lost[at] += w[i] - (after - before)


@kernel
def count_pairs(t: In, p: In, w: In | None, bounds: Bounds, low: int, cells: Out, lost: Out | None) -> bool:
    """The confusion matrix of the labels from ``low`` on."""
    classes, width = np.uint64(cells.shape[1]), np.uint64(cells.shape[2])
    flat = cells.reshape(-1)
    for slot in range(cells.shape[0]):
        first, last = slot_rows(bounds, slot, t.size)
        base = np.uint64(slot) * classes * width
        # The classes that occur are marked row by row, or from the matrix if that is the smaller.
        few_rows = last - first < cells.shape[1] * cells.shape[1]
        for i in rows(first, last):
            fetch_ahead(t, p, i)
            a, b = np.uint64(t[i] - low), np.uint64(p[i] - low)  # A label below `low` wraps to a huge one.
            if a >= classes or b >= classes or bad_weight(w, i):
                return False
            _add(flat, lost, base + a * width + b, w, i)
            if few_rows or (w is not None and w[i] == 0):
                cells[slot, a, classes] = cells[slot, b, classes] = 1
        if few_rows:
            continue
        for j in range(cells.shape[1]):
            for k in range(classes):
                if cells[slot, j, k]:
                    cells[slot, j, classes] = cells[slot, k, classes] = 1
    return True


@kernel
def count_margins(t: In, p: In, w: In | None, bounds: Bounds, low: int, cells: Out, lost: Out | None) -> bool:
    """TP, FP and FN of each label from ``low`` on, with no square matrix."""
    classes, flat = np.uint64(cells.shape[1]), cells.reshape(-1)
    for slot in range(cells.shape[0]):
        first, last = slot_rows(bounds, slot, t.size)
        base = np.uint64(slot) * classes
        for i in rows(first, last):
            a, b = np.uint64(t[i] - low), np.uint64(p[i] - low)
            if a >= classes or b >= classes or bad_weight(w, i):
                return False
            # A hit goes to TP and to SEEN, a miss to FN and to FP: two cells on, and two back.
            wrong = np.uint64(a != b)
            _add(flat, lost, (base + a) * WIDTH + wrong + wrong, w, i)
            _add(flat, lost, (base + b) * WIDTH + np.uint64(SEEN) - wrong - wrong, w, i)
            if w is not None and w[i] == 0:
                cells[slot, a, SEEN] += 1
                cells[slot, b, SEEN] += 1
        for j in range(classes):
            if cells[slot, j, FP] or cells[slot, j, FN]:
                cells[slot, j, SEEN] += 1
    return True


@kernel
@interpretable(lambda *_: True)
def margins_of(cells: In, out: Out) -> None:
    """From matrices to TP, FP and FN, by additions alone so that small counts survive huge ones."""
    for slot in range(cells.shape[0]):
        for a in range(cells.shape[1]):
            out[slot, a, TP], out[slot, a, SEEN] = cells[slot, a, a], cells[slot, a, -1]
            for b in range(cells.shape[1]):
                if a != b:
                    out[slot, a, FN] += cells[slot, a, b]
                    out[slot, b, FP] += cells[slot, a, b]
