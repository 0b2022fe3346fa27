"""Splitters that draw a new random test part for each split."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.factorize import look_up
from fastmetrics._inputs.options import integer
from fastmetrics._kernels import folds as loops
from fastmetrics._types import Array, ArrayLike
from fastmetrics.splits._base import Splitter, train_test_sizes
from fastmetrics.splits._indices import Split, Splits, as_int64, count_up, hold_out
from fastmetrics.splits._labels import Grouping, group_codes, strata
from fastmetrics.splits._parameters import documented
from fastmetrics.splits._random import Seed, Stream, as_runs, check_shuffled

_TRAIN, _TEST, _NEITHER = range(3)


class _Shuffled(Splitter):
    """The options of the splitters that draw each test part anew."""

    def __init__(
        self,
        n_splits: int = 10,
        *,
        test_size: float | None = None,
        train_size: float | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_splits = integer(n_splits, "n_splits", 1)
        self.test_size = test_size
        self.train_size = train_size
        self.random_state = random_state


@documented
class ShuffleSplit(_Shuffled):
    """Independent random splits, whose test parts may overlap.

    Parameters
    ----------
    n_splits : int, default 10
        The number of splits.
    test_size : float or int, optional
        The size of the test part, as a fraction (rounded up) or a count. By default, what ``train_size``
        leaves, or without that a tenth.
    {train_size}
    {random_state}

    Examples
    --------
    >>> for train, test in fm.ShuffleSplit(2, test_size=2, random_state=0).split(np.zeros(5)):
    ...     print(train, test)
    [1 3 4] [2 0]
    [1 4 3] [0 2]
    """

    def _splits(self, rows: int, y: ArrayLike | None, groups: ArrayLike | None) -> Splits:
        train, test = train_test_sizes(rows, self.train_size, self.test_size, 0.1)
        stream = Stream(self.random_state)
        for _ in range(self.n_splits):
            yield random_split(rows, train, test, stream)


@documented
class StratifiedShuffleSplit(_Shuffled):
    """Independent random splits that keep each class's share in both parts.

    Parameters
    ----------
    n_splits : int, default 10
        The number of splits.
    test_size : float or int, optional
        The size of the test part, as a fraction (rounded up) or a count. By default, what ``train_size``
        leaves, or without that a tenth.
    {train_size}
    {random_state}

    Examples
    --------
    >>> y = np.array([0] * 8 + [1] * 4)
    >>> splitter = fm.StratifiedShuffleSplit(2, test_size=0.25, random_state=0)
    >>> [np.bincount(y[test]).tolist() for train, test in splitter.split(y, y)]
    [[2, 1], [2, 1]]
    """

    def _splits(self, rows: int, y: ArrayLike | None, groups: ArrayLike | None) -> Splits:
        train, test = train_test_sizes(rows, self.train_size, self.test_size, 0.1)
        return stratified_splits(y, "y", train, test, self.n_splits, Stream(self.random_state))


@documented
class GroupShuffleSplit(_Shuffled):
    """Independent random splits of whole groups. The sizes count groups, not rows.

    Parameters
    ----------
    n_splits : int, default 5
        The number of splits.
    test_size : float or int, optional
        The size of the test part, as a fraction (rounded up) or a count. By default, what ``train_size``
        leaves, or without that a fifth.
    {train_size}
    {random_state}

    Examples
    --------
    >>> shops = np.array(["a", "a", "b", "b", "c", "c"])
    >>> train, test = next(fm.GroupShuffleSplit(test_size=1, random_state=0).split(shops, groups=shops))
    >>> shops[test].tolist()
    ['c', 'c']
    """

    _uses_groups = True

    def __init__(
        self,
        n_splits: int = 5,
        *,
        test_size: float | None = None,
        train_size: float | None = None,
        random_state: Seed = None,
    ) -> None:
        super().__init__(n_splits, test_size=test_size, train_size=train_size, random_state=random_state)

    def _splits(self, rows: int, y: ArrayLike | None, groups: ArrayLike | None) -> Splits:
        codes, count = group_codes(groups)
        train, test = train_test_sizes(count, self.train_size, self.test_size, 0.2, "groups")
        stream = Stream(self.random_state)
        for _ in range(self.n_splits):
            order = stream.permutation(count)
            part_of_group = np.zeros(count, np.uint8)  # All start as _TRAIN.
            part_of_group[order[:test]] = _TEST
            part_of_group[order[test + train :]] = _NEITHER
            parts = look_up(codes, 0, part_of_group)
            if train + test == count:
                yield hold_out(parts, _TEST)
            else:
                yield np.flatnonzero(parts == _TRAIN), np.flatnonzero(parts == _TEST)


def random_split(rows: int, train: int, test: int, stream: Stream) -> Split:
    """A random ``train`` and another ``test`` of the rows."""
    order = stream.permutation(rows)
    return as_int64(order[test : test + train]), as_int64(order[:test])


def stratified_splits(
    y: ArrayLike | None, name: str, train: int, test: int, count: int, stream: Stream
) -> Splits:
    """``count`` random splits into ``train`` and ``test`` rows, in which each class has its share."""
    codes, values = strata(y, name)
    by_class = Grouping(codes, len(values))
    sizes = by_class.sizes
    if sizes.min() < 2:
        lone = values[sizes < 2]
        raise ValueError(
            f"Each class in {name} needs at least 2 rows to be stratified, but {len(lone)} have only 1, "
            f"such as {lone[:5].tolist()}."
        )
    if min(train, test) < len(values):
        part = f"train_size gives {train}" if train < test else f"test_size gives {test}"
        raise ValueError(f"{part} rows, fewer than the {len(values)} classes in {name}.")
    members = rows_by_class(by_class)
    runs = as_runs(by_class.starts, sizes)
    for _ in range(count):
        in_train = _apportion(sizes, len(codes), train, stream)
        in_test = _apportion(sizes - in_train, len(codes) - train, test, stream)
        pool = members.copy()
        stream.shuffle(pool, runs)
        train_rows, test_rows = mix(pool, by_class.starts, (in_train, in_test), (train, test), stream)
        yield train_rows, test_rows


def rows_by_class(by_class: Grouping) -> Array:
    """The rows' positions, one class after another."""
    rows = int(by_class.bounds[-1])
    check_shuffled(rows)
    return by_class.apply(count_up(rows, np.uint32))


def mix(
    pool: Array, starts: Array, shares: tuple[Array, ...], sizes: tuple[int, ...], stream: Stream
) -> list[Array]:
    """Shuffled parts, each made of its share of the rows that follow ``starts`` in ``pool``."""
    joined = np.empty(sum(sizes), pool.dtype)
    runs = []
    at = 0
    for share, size in zip(shares, sizes):
        loops.join(pool, starts, share, joined[at:])
        runs.append((at, size))
        starts = starts + share
        at += size
    stream.shuffle(joined, np.array(runs, np.int64))
    return [as_int64(joined[start : start + size]) for start, size in runs]


def _apportion(sizes: Array, total: int, wanted: int, stream: Stream) -> Array:
    """Share ``wanted`` rows among the classes by largest remainder, with lots drawn among equal ones."""
    exact = sizes / total * wanted
    shares = exact.astype(np.int64)
    missing = wanted - int(shares.sum())
    if missing > 0:
        shortfalls = shares - exact  # Negative, so that sorting puts the largest remainder first.
        order: Array = shortfalls.argsort(kind="stable")
        shortfalls = shortfalls[order]
        tie_ends = shortfalls.searchsorted(shortfalls[:missing], "right")
        # scikit-learn draws for every tie that it reaches, so the same draws keep the generators in step.
        if tie_ends[-1] > missing or (tie_ends[1:] == tie_ends[:-1]).any():
            bounds = np.unique(np.append(0, tie_ends))
            order = order[: bounds[-1]].astype(np.uint32)
            stream.shuffle(order, as_runs(bounds[:-1], bounds[1:] - bounds[:-1]))
        shares[order[:missing]] += 1
    return shares
