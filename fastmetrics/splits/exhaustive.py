"""Splitters that test every combination of some rows or groups."""

from __future__ import annotations

import math
from itertools import combinations, islice

import numpy as np

from fastmetrics._inputs.factorize import look_up
from fastmetrics._inputs.options import integer
from fastmetrics._types import ArrayLike
from fastmetrics.splits._base import Splitter
from fastmetrics.splits._indices import Splits, hold_out
from fastmetrics.splits._labels import group_codes
from fastmetrics.splits._parameters import documented
from fastmetrics.splits._rows import count_rows

_INDICES_AT_ONCE = 1 << 16
"""Short splits are made many at a time, up to about this many indices."""


class LeavePOut(Splitter):
    """One split for each set of ``p`` rows, which is tested. Their number grows as the rows to the power ``p``.

    Parameters
    ----------
    p : int
        The rows in each test part: at least 1, and fewer than there are.

    Examples
    --------
    >>> [test.tolist() for train, test in fm.LeavePOut(2).split(["a", "b", "c"])]
    [[0, 1], [0, 2], [1, 2]]
    """

    def __init__(self, p: int) -> None:
        self.p = integer(p, "p", 1)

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
            The number of ways to choose ``p`` rows.
        """
        if X is None:
            raise ValueError("X is None, but LeavePOut needs it to count its splits.")
        return math.comb(count_rows(X, "X"), self.p)

    def _splits(self, rows: int, y: ArrayLike | None, groups: ArrayLike | None) -> Splits:
        if rows <= self.p:
            raise ValueError(f"LeavePOut with p={self.p} needs at least {self.p + 1} rows, got {rows}.")
        choices = combinations(range(rows), self.p)
        places = np.arange(rows - self.p, dtype=np.int64)
        while some := list(islice(choices, max(1, _INDICES_AT_ONCE // rows))):
            tests = np.array(some, np.int64)
            trains = np.tile(places, (len(tests), 1))
            for tested in tests.T:  # From the lowest up, each tested row moves the later training rows along.
                trains += trains >= tested[:, None]
            yield from zip(trains, tests)


class LeavePGroupsOut(Splitter):
    """One split for each set of ``n_groups`` groups, which is tested. The sets go in sorted order.

    Parameters
    ----------
    n_groups : int
        The groups in each test part: at least 1, and fewer than there are.

    Examples
    --------
    >>> splits = fm.LeavePGroupsOut(2).split(np.zeros(4), groups=["b", "a", "b", "c"])
    >>> [test.tolist() for train, test in splits]
    [[0, 1, 2], [1, 3], [0, 2, 3]]
    """

    _uses_groups = True

    def __init__(self, n_groups: int) -> None:
        self.n_groups = integer(n_groups, "n_groups", 1)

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
            The number of ways to choose ``n_groups`` of the distinct groups.
        """
        _, count = group_codes(groups)
        return math.comb(count, self.n_groups)

    def _splits(self, rows: int, y: ArrayLike | None, groups: ArrayLike | None) -> Splits:
        codes, count = group_codes(groups)
        if count <= self.n_groups:
            raise ValueError(
                f"n_groups={self.n_groups} needs at least {self.n_groups + 1} groups, but groups has {count}."
            )
        for chosen in combinations(range(count), self.n_groups):
            is_tested = np.zeros(count, np.uint8)
            is_tested.put(chosen, 1)
            yield hold_out(look_up(codes, 0, is_tested), 1)
