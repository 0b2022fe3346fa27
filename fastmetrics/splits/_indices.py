"""Index arrays, filled on threads."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate
from typing import TypeAlias

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, INT32, UINT8, step_for
from fastmetrics._kernels import folds as loops
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._types import Array, DType

Split: TypeAlias = "tuple[Array, Array]"
Splits: TypeAlias = "Iterator[Split]"


def id_dtype(folds: int) -> DType:
    """The dtype of a fold's number. A byte for each row keeps the passes over them short."""
    return UINT8 if folds <= 256 else INT32


def count_up(rows: int, dtype: type[np.integer] = np.int64, first: int = 0) -> Array:
    """``np.arange(first, first + rows)``."""
    out = np.empty(rows, dtype)
    if rows <= CHUNK:
        loops.count_up(first, out)
    else:
        run_chunks(lambda start, stop: loops.count_up(first + start, out[start:stop]), rows, step_for(rows))
    return out


def as_int64(indices: Array) -> Array:
    """An int64 copy."""
    if len(indices) <= CHUNK:
        return indices.astype(np.int64)
    out = np.empty(len(indices), np.int64)
    run_chunks(lambda start, stop: np.copyto(out[start:stop], indices[start:stop]), len(out), CHUNK)
    return out


def deal_folds(runs: Array, folds: int, out: Array) -> None:
    """Fill each (start, size) run of ``out`` with ascending folds, in even shares."""
    rows = len(out)
    if rows <= CHUNK:
        loops.deal(runs, folds, 0, rows, out)
    else:
        step = max(4 * step_for(rows), 64 * len(runs) * folds)  # Each task walks through all runs and folds.
        run_chunks(lambda start, stop: loops.deal(runs, folds, start, stop, out), rows, step)


def hold_out_range(rows: int, start: int, stop: int) -> Split:
    """(the other rows, the rows ``start..stop``)."""
    gap = stop - start
    train = np.empty(rows - gap, np.int64)

    def fill(first: int, last: int) -> None:
        cut = min(max(start, first), last)  # From here on, this chunk's rows lie past the gap.
        loops.count_up(first, train[first:cut])
        loops.count_up(cut + gap, train[cut:last])

    run_chunks(fill, rows - gap, step_for(rows))
    return train, count_up(gap, first=start)


def all_but(rows: int, skipped: Array) -> Array:
    """The rows without the ascending ``skipped`` ones. It is quick where those are few."""
    out = np.empty(rows - len(skipped), np.int64)
    if rows <= CHUNK:
        loops.count_around(skipped, 0, out)
        return out

    def fill(start: int, stop: int) -> None:
        low, high = skipped.searchsorted([start, stop])
        loops.count_around(skipped[low:high], start, out[start - low : stop - high])

    run_chunks(fill, rows, step_for(rows))
    return out


def hold_out(ids: Array, fold: int) -> Split:
    """(the other rows, the rows whose id is ``fold``), both ascending."""
    rows = len(ids)
    if rows <= CHUNK:
        size = loops.count(ids, fold)
        train, test = np.empty(rows - size, np.int64), np.empty(size, np.int64)
        loops.separate(ids, fold, 0, train, test)
        return train, test
    step = step_for(rows)
    counts = run_chunks(lambda start, stop: loops.count(ids[start:stop], fold), rows, step)
    tested_before = [0, *accumulate(counts)]  # For each chunk, which tells it where to write.
    size = tested_before[-1]
    train, test = np.empty(rows - size, np.int64), np.empty(size, np.int64)

    def fill(start: int, stop: int) -> None:
        low, high = tested_before[start // step], tested_before[start // step + 1]
        loops.separate(ids[start:stop], fold, start, train[start - low : stop - high], test[low:high])

    run_chunks(fill, rows, step)
    return train, test


def each_fold(ids: Array, folds: int) -> Splits:
    """Hold out each fold in turn."""
    for fold in range(folds):
        yield hold_out(ids, fold)
