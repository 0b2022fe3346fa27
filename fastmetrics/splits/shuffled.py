"""Splitters that draw a new random test part for each split."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import ArrayLike
from fastmetrics._inputs.factorize import look_up
from fastmetrics._inputs.options import integer
from fastmetrics._kernels import folds as loops
from fastmetrics._kernels.compile import Array
from fastmetrics.splits._base import Splitter, train_test_sizes
from fastmetrics.splits._indices import Split, Splits, count_up, hold_out, widen
from fastmetrics.splits._labels import Grouping, group_codes, strata
from fastmetrics.splits._random import Seed, Stream, as_runs, check_shuffled


class _Shuffled(Splitter):
    def __init__(
        self,
        n_splits: int = 10,
        *,
        test_size: float | None = None,
        train_size: float | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_splits = integer(n_splits, "n_splits", 1)
        self.test_size, self.train_size, self.random_state = test_size, train_size, random_state


class ShuffleSplit(_Shuffled):
    """Independent random splits. Sizes are fractions or counts of rows; by default a tenth is tested."""

    def _splits(self, rows: int, y: ArrayLike, groups: ArrayLike) -> Splits:
        train, test = train_test_sizes(rows, self.train_size, self.test_size, 0.1)
        stream = Stream(self.random_state)
        for _ in range(self.n_splits):
            yield random_split(rows, train, test, stream)


class StratifiedShuffleSplit(_Shuffled):
    """``ShuffleSplit`` that keeps each class's share in both parts."""

    def _splits(self, rows: int, y: ArrayLike, groups: ArrayLike) -> Splits:
        train, test = train_test_sizes(rows, self.train_size, self.test_size, 0.1)
        return stratified_splits(y, "y", train, test, self.n_splits, Stream(self.random_state))


class GroupShuffleSplit(_Shuffled):
    """``ShuffleSplit`` of whole groups. Sizes count groups, not rows; by default a fifth is tested."""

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

    def _splits(self, rows: int, y: ArrayLike, groups: ArrayLike) -> Splits:
        codes, count = group_codes(groups)
        train, test = train_test_sizes(count, self.train_size, self.test_size, 0.2, "groups")
        stream = Stream(self.random_state)
        for _ in range(self.n_splits):
            order, table = stream.permutation(count), np.zeros(count, np.uint8)
            table[order[:test]], table[order[test + train :]] = 1, 2
            ids = look_up(codes, 0, table)
            if train + test == count:
                yield hold_out(ids, 1)
            else:
                yield np.flatnonzero(ids == 0), np.flatnonzero(ids == 1)


def random_split(rows: int, train: int, test: int, stream: Stream) -> Split:
    order = stream.permutation(rows)
    return widen(order[test : test + train]), widen(order[:test])


def stratified_splits(y: ArrayLike, name: str, train: int, test: int, count: int, stream: Stream) -> Splits:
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
    rows = int(by_class.bounds[-1])
    check_shuffled(rows)
    return by_class.apply(count_up(rows, np.uint32))


def mix(
    pool: Array, starts: Array, shares: tuple[Array, ...], sizes: tuple[int, ...], stream: Stream
) -> list[Array]:
    """Shuffled parts, each made of its share of the rows that follow ``starts`` in ``pool``."""
    joined, runs, at = np.empty(sum(sizes), pool.dtype), [], 0
    for share, size in zip(shares, sizes):
        loops.join(pool, starts, share, joined[at:])
        runs.append((at, size))
        starts, at = starts + share, at + size
    stream.shuffle(joined, np.array(runs, np.int64))
    return [widen(joined[start : start + size]) for start, size in runs]


def _apportion(sizes: Array, total: int, wanted: int, stream: Stream) -> Array:
    """Share ``wanted`` rows among the classes by largest remainder, with lots drawn among equal ones."""
    exact = sizes / total * wanted
    shares = exact.astype(np.int64)
    short = wanted - int(shares.sum())
    if short > 0:
        debts = shares - exact
        order: Array = debts.argsort(kind="stable")
        debts = debts[order]
        ends = debts.searchsorted(debts[:short], "right")
        if ends[-1] > short or (ends[1:] == ends[:-1]).any():
            bounds = np.unique(np.append(0, ends))
            order = order[: bounds[-1]].astype(np.uint32)
            stream.shuffle(order, as_runs(bounds[:-1], bounds[1:] - bounds[:-1]))
        shares[order[:short]] += 1
    return shares
