"""Splitters with nothing random in them."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import numeric
from fastmetrics._inputs.factorize import factorize
from fastmetrics._inputs.options import integer
from fastmetrics._types import Array, ArrayLike
from fastmetrics.splits._base import Splitter
from fastmetrics.splits._indices import Splits, count_up, each_fold, hold_out, hold_out_range, id_dtype
from fastmetrics.splits._labels import group_codes
from fastmetrics.splits._parameters import documented
from fastmetrics.splits._rows import common_rows, count_rows

_FEW_ROWS = 1 << 14
"""Up to here, copying the previous training part is quicker than filling a new one."""


class LeaveOneOut(Splitter):
    """One split for each row, which is tested alone.

    Examples
    --------
    >>> list(fm.LeaveOneOut().split(["a", "b"]))
    [(array([1]), array([0])), (array([0]), array([1]))]
    """

    @documented
    def get_n_splits(
        self, X: ArrayLike | None = None, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> int:
        """Count the splits, which needs ``X``.

        Parameters
        ----------
        {split_data}

        Returns
        -------
        int
            The number of rows.
        """
        if X is None:
            raise ValueError("X is None, but LeaveOneOut needs it to count its splits.")
        return count_rows(X, "X")

    def _splits(self, rows: int, y: ArrayLike | None, groups: ArrayLike | None) -> Splits:
        if rows < 2:
            raise ValueError(f"LeaveOneOut needs at least 2 rows, got {rows}.")
        if rows > _FEW_ROWS:
            for row in range(rows):
                yield hold_out_range(rows, row, row + 1)
            return
        positions = np.arange(rows, dtype=np.int64)
        others = positions[1:].copy()
        for row in range(rows):  # One training part differs from the next in a single place.
            yield others.copy(), positions[row : row + 1]
            if row < rows - 1:
                others[row] = row


class LeaveOneGroupOut(Splitter):
    """One split for each group, which is tested alone. The groups go in sorted order.

    Examples
    --------
    >>> splits = fm.LeaveOneGroupOut().split(np.zeros(4), groups=["b", "a", "b", "c"])
    >>> [test.tolist() for train, test in splits]
    [[1], [0, 2], [3]]
    """

    _uses_groups = True

    @documented
    def get_n_splits(
        self, X: ArrayLike | None = None, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> int:
        """Count the splits, which needs ``groups``.

        Parameters
        ----------
        {split_data}

        Returns
        -------
        int
            The number of distinct groups.
        """
        _, count = group_codes(groups)
        return count

    def _splits(self, rows: int, y: ArrayLike | None, groups: ArrayLike | None) -> Splits:
        codes, count = group_codes(groups, 2)
        codes = codes.astype(id_dtype(count), copy=False)
        yield from each_fold(codes, count)


class PredefinedSplit(Splitter):
    """One split for each fold that you name, in sorted order.

    Parameters
    ----------
    test_fold : array-like of shape (rows,)
        The fold in which each row is tested, as a whole number. Rows marked -1 are never tested.

    Attributes
    ----------
    unique_folds : numpy.ndarray
        The folds' numbers, in the order of the splits.

    Examples
    --------
    >>> [(train.tolist(), test.tolist()) for train, test in fm.PredefinedSplit([1, -1, 0, 1]).split()]
    [([0, 1, 3], [2]), ([1, 2], [0, 3])]
    """

    def __init__(self, test_fold: ArrayLike) -> None:
        array = numeric(test_fold, "test_fold")
        codes, values = factorize(array, "test_fold")
        if values.dtype.kind == "f":
            is_int64 = (values == np.floor(values)) & (abs(values) < 2**63)
            if not is_int64.all():
                raise ValueError("test_fold must hold whole numbers.")
        self._ids = codes.astype(id_dtype(len(values)), copy=False)
        self._values = values.astype(np.int64)
        self.unique_folds = self._values[self._values != -1]
        self.n_splits = len(self.unique_folds)

    @property
    def test_fold(self) -> Array:
        """Each row's fold."""
        return self._values[self._ids]

    @documented
    def split(
        self, X: ArrayLike | None = None, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Splits:
        """Make the splits, one at a time. No data is needed.

        Parameters
        ----------
        {split_data}

        Returns
        -------
        iterator of (numpy.ndarray, numpy.ndarray)
            For each split, the positions of its training rows and of its test rows, as int64.
        """
        self._warn_if_ignored(groups)
        common_rows({"test_fold": self._ids, "X": X, "y": y})
        return (hold_out(self._ids, code) for code, fold in enumerate(self._values.tolist()) if fold != -1)


class TimeSeriesSplit(Splitter):
    """Consecutive test windows at the end of the rows, each trained on the rows before it.

    The rows must be in order of time. The parts are views of one array.

    Parameters
    ----------
    n_splits : int, default 5
        The number of test windows, at least 2.
    max_train_size : int, optional
        Train on at most this many of the latest rows. By default, on all earlier rows.
    test_size : int, optional
        The rows in each window. By default ``rows // (n_splits + 1)``.
    gap : int, default 0
        How many rows before each window are left out of training.

    Examples
    --------
    >>> for train, test in fm.TimeSeriesSplit(2, test_size=2, gap=1).split(np.zeros(8)):
    ...     print(train, test)
    [0 1 2] [4 5]
    [0 1 2 3 4] [6 7]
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

    def _splits(self, rows: int, y: ArrayLike | None, groups: ArrayLike | None) -> Splits:
        size = self.test_size or max(1, rows // (self.n_splits + 1))
        first = rows - self.n_splits * size
        if first <= self.gap:
            raise ValueError(
                f"n_splits={self.n_splits} test windows of {size} rows and gap={self.gap} leave none of the "
                f"{rows} rows for training."
            )
        positions = count_up(rows)
        longest = self.max_train_size or rows
        for start in range(first, rows, size):
            stop = start - self.gap
            yield positions[max(0, stop - longest) : stop], positions[start : start + size]
