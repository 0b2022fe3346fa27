"""Splitters that test every combination of some rows or groups."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache
from itertools import combinations

import numpy as np

from fastmetrics._inputs.factorize import histogram
from fastmetrics._inputs.options import integer
from fastmetrics._inputs.ordering import Ordering
from fastmetrics._kernels import folds as loops
from fastmetrics._types import Array, ArrayLike
from fastmetrics.splits._base import Splitter
from fastmetrics.splits._indices import Splits, all_but, count_up
from fastmetrics.splits._labels import group_codes
from fastmetrics.splits._parameters import documented
from fastmetrics.splits._rows import count_rows

_SHORT_ROWS = 1 << 14
"""Splits of up to so many rows are made many at a time, within the next two limits."""
_SPLITS_AT_ONCE, _INDICES_AT_ONCE = 128, 1 << 16
_FEW_TESTED = 40
"""A split tests few groups if that is at most one in so many."""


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
        if rows <= _SHORT_ROWS:  # Each row is a group.
            yield from _hold_out_short(count_up(rows), count_up(rows + 1), self.p)
        else:
            yield from ((all_but(rows, test), test) for (test,) in _choices(rows, self.p, 1))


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
        if count < _FEW_TESTED * self.n_groups:
            yield from _hold_out_many(codes, count, self.n_groups)
        elif rows <= _SHORT_ROWS:
            by_group = Ordering(codes, count)
            yield from _hold_out_short(by_group.apply(count_up(rows)), by_group.bounds, self.n_groups)
        else:
            yield from _hold_out_few(codes, count, self.n_groups)


def _choices(count: int, size: int, at_once: int) -> Iterator[Array]:
    """``itertools.combinations(range(count), size)`` as the lines of matrices, and with no list of all the numbers."""
    choice = np.arange(size, dtype=np.int64)
    choice[-1] -= 1  # One step before the first.
    while found := loops.next_choices(choice, count, some := np.empty((at_once, size), np.int64)):
        yield some[:found]


def _hold_out_short(members: Array, bounds: Array, size: int) -> Splits:
    """Each choice of ``size`` groups, many in each call of a kernel. ``bounds`` cuts ``members`` into the groups."""
    rows = len(members)
    for some in _choices(len(bounds) - 1, size, min(_SPLITS_AT_ONCE, _INDICES_AT_ONCE // rows)):
        lines, sizes = np.empty((len(some), rows), np.int64), np.empty(len(some), np.int64)
        loops.hold_out_sets(some, members, bounds, lines, sizes)
        for line, tested in zip(lines, sizes.tolist()):
            yield line[tested:], line[:tested]


def _hold_out_many(codes: Array, count: int, size: int) -> Splits:
    """Each choice of ``size`` of the ``count`` groups in turn, by a pass over all rows' codes."""
    sizes = histogram(codes, 0, count).tolist()
    for chosen in combinations(range(count), size):
        is_tested, tested = np.zeros(count, np.uint8), 0
        for group in chosen:
            is_tested[group] = 1
            tested += sizes[group]
        train, test = np.empty(len(codes) - tested + 1, np.int64), np.empty(tested + 1, np.int64)
        loops.separate_groups(codes, is_tested, train, test)
        yield train[:-1], test[:-1]


def _hold_out_few(codes: Array, count: int, size: int) -> Splits:
    """The same from a list of each group's rows, so that the long runs of training rows are only written."""
    narrow_codes = codes.astype(np.min_scalar_type(count))

    @cache
    def rows_of(group: int) -> Array:
        return (narrow_codes == group).nonzero()[0]

    for chosen in combinations(range(count), size):
        test = np.concatenate([rows_of(group) for group in chosen], dtype=np.int64)
        test.sort()
        yield all_but(len(codes), test), test
