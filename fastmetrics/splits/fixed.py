"""Splitters with nothing random in them."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import ArrayLike, numeric
from fastmetrics._inputs.factorize import factorize
from fastmetrics._inputs.options import integer
from fastmetrics.splits._base import Splitter
from fastmetrics.splits._indices import Splits, count_up, each_fold, hold_out, hold_out_range, id_dtype
from fastmetrics.splits._labels import group_codes
from fastmetrics.splits._rows import common_rows, count_rows

_FEW_ROWS = 1 << 14


class LeaveOneOut(Splitter):
    """One split for each row, which is tested alone."""

    def get_n_splits(self, X: ArrayLike = None, y: ArrayLike = None, groups: ArrayLike = None) -> int:
        """The number of rows."""
        if X is None:
            raise ValueError("X is None, but LeaveOneOut needs it to count its splits.")
        return count_rows(X, "X")

    def _splits(self, rows: int, y: ArrayLike, groups: ArrayLike) -> Splits:
        if rows < 2:
            raise ValueError(f"LeaveOneOut needs at least 2 rows, got {rows}.")
        if rows > _FEW_ROWS:
            for row in range(rows):
                yield hold_out_range(rows, row, row + 1)
            return
        everyone = np.arange(rows, dtype=np.int64)
        others = everyone[1:].copy()
        for row in range(rows):  # One training part differs from the next in a single place.
            yield others.copy(), everyone[row : row + 1]
            if row < rows - 1:
                others[row] = row


class LeaveOneGroupOut(Splitter):
    """One split for each group, in sorted order."""

    _uses_groups = True

    def get_n_splits(self, X: ArrayLike = None, y: ArrayLike = None, groups: ArrayLike = None) -> int:
        """The number of groups."""
        return group_codes(groups)[1]

    def _splits(self, rows: int, y: ArrayLike, groups: ArrayLike) -> Splits:
        codes, count = group_codes(groups, 2)
        codes = codes.astype(id_dtype(count), copy=False)
        yield from each_fold(codes, count)


class PredefinedSplit(Splitter):
    """One split for each value in ``test_fold``, in sorted order. Rows marked -1 are never tested."""

    def __init__(self, test_fold: ArrayLike) -> None:
        array = numeric(test_fold, "test_fold")
        codes, values = factorize(array, "test_fold")
        if values.dtype.kind == "f" and not ((values == np.floor(values)) & (abs(values) < 2**63)).all():
            raise ValueError("test_fold must hold whole numbers.")
        values = values.astype(np.int64)
        self._ids, self._values = codes.astype(id_dtype(len(values)), copy=False), values
        self.unique_folds = values[values != -1]
        self.n_splits = len(self.unique_folds)

    @property
    def test_fold(self) -> ArrayLike:
        """Each row's fold."""
        return self._values[self._ids]

    def split(self, X: ArrayLike = None, y: ArrayLike = None, groups: ArrayLike = None) -> Splits:
        """Yield (train, test) arrays of row positions, one split at a time."""
        self._note_groups(groups)
        common_rows({"test_fold": self._ids, "X": X, "y": y})
        return (hold_out(self._ids, code) for code, fold in enumerate(self._values.tolist()) if fold != -1)


class TimeSeriesSplit(Splitter):
    """Consecutive test windows at the end of the rows, each trained on the rows before it.

    ``gap`` rows are left out before each window. The parts are views of one array.
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        max_train_size: int | None = None,
        test_size: int | None = None,
        gap: int = 0,
    ) -> None:
        self.n_splits = integer(n_splits, "n_splits", 2)
        self.max_train_size = None if max_train_size is None else integer(max_train_size, "max_train_size", 0)
        self.test_size = None if test_size is None else integer(test_size, "test_size", 1)
        self.gap = integer(gap, "gap", 0)

    def _splits(self, rows: int, y: ArrayLike, groups: ArrayLike) -> Splits:
        size = self.test_size or max(1, rows // (self.n_splits + 1))
        first = rows - self.n_splits * size
        if first <= self.gap:
            raise ValueError(
                f"n_splits={self.n_splits} test windows of {size} rows and gap={self.gap} leave none of the "
                f"{rows} rows for training."
            )
        everyone, longest = count_up(rows), self.max_train_size or rows
        for start in range(first, rows, size):
            stop = start - self.gap
            yield everyone[max(0, stop - longest) : stop], everyone[start : start + size]
