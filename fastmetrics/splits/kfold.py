"""Splitters that give each row one of k folds, and hold out each fold in turn."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, ArrayLike
from fastmetrics._inputs.factorize import histogram, look_up
from fastmetrics._inputs.options import integer
from fastmetrics._kernels import folds as loops
from fastmetrics._kernels import group_balance
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.pool import run_chunks
from fastmetrics.splits._base import Splitter, flag
from fastmetrics.splits._indices import Splits, each_fold, hold_out_range, id_dtype
from fastmetrics.splits._labels import Grouping, by_appearance, check_class_sizes, class_codes, group_codes
from fastmetrics.splits._random import Seed, Stream, as_runs, check_shuffled


class _Folds(Splitter):
    def __init__(self, n_splits: int = 5, *, shuffle: bool = False, random_state: Seed = None) -> None:
        self.n_splits = integer(n_splits, "n_splits", 2)
        self.shuffle = flag(shuffle, "shuffle")
        if not shuffle and random_state is not None:
            raise ValueError("random_state has no effect without shuffle=True: set both or neither.")
        self.random_state = random_state


class _Repeated(Splitter):
    def __init__(self, *, n_splits: int = 5, n_repeats: int = 10, random_state: Seed = None) -> None:
        self.n_splits = integer(n_splits, "n_splits", 2)
        self.n_repeats = integer(n_repeats, "n_repeats", 1)
        self.random_state = random_state

    def get_n_splits(self, X: ArrayLike = None, y: ArrayLike = None, groups: ArrayLike = None) -> int:
        """``n_splits * n_repeats``."""
        return self.n_splits * self.n_repeats


class KFold(_Folds):
    """``n_splits`` folds of consecutive or shuffled rows, whose sizes differ by at most one."""

    def _splits(self, rows: int, y: ArrayLike, groups: ArrayLike) -> Splits:
        folds = _check_rows(rows, self.n_splits)
        if self.shuffle:
            yield from each_fold(Stream(self.random_state).folds(rows, folds), folds)
            return
        size, extra = divmod(rows, folds)
        for fold in range(folds):
            start = fold * size + min(fold, extra)
            yield hold_out_range(rows, start, start + size + (fold < extra))


class RepeatedKFold(_Repeated):
    """Shuffled ``KFold``, ``n_repeats`` times with a new shuffle each."""

    def _splits(self, rows: int, y: ArrayLike, groups: ArrayLike) -> Splits:
        folds, stream = _check_rows(rows, self.n_splits), Stream(self.random_state)
        for _ in range(self.n_repeats):
            yield from each_fold(stream.folds(rows, folds), folds)


class StratifiedKFold(_Folds):
    """Folds that each hold an even share of every class in ``y``."""

    def _splits(self, rows: int, y: ArrayLike, groups: ArrayLike) -> Splits:
        return _stratified(rows, y, self.n_splits, 1, Stream(self.random_state) if self.shuffle else None)


class RepeatedStratifiedKFold(_Repeated):
    """Shuffled ``StratifiedKFold``, ``n_repeats`` times with a new shuffle each."""

    def _splits(self, rows: int, y: ArrayLike, groups: ArrayLike) -> Splits:
        return _stratified(rows, y, self.n_splits, self.n_repeats, Stream(self.random_state))


class GroupKFold(_Folds):
    """Folds of whole groups: about equal in rows, or with ``shuffle`` random and equal in groups."""

    _uses_groups = True

    def _splits(self, rows: int, y: ArrayLike, groups: ArrayLike) -> Splits:
        folds = self.n_splits
        codes, count = group_codes(groups, folds)
        if self.shuffle:
            table = Stream(self.random_state).folds(count, folds)
        else:
            sizes = histogram(codes, 0, count)
            narrow = sizes.astype(np.min_scalar_type(sizes.max()))  # NumPy sorts 16 bits by radix.
            order = narrow.argsort(kind="stable")[::-1].copy()
            table, heap = np.empty(count, id_dtype(folds)), np.arange(folds, dtype=np.int64)
            for start in range(0, count, CHUNK):
                loops.fill_lightest(order[start : start + CHUNK], sizes, heap, table)
        yield from each_fold(look_up(codes, 0, table), folds)


class StratifiedGroupKFold(_Folds):
    """Folds of whole groups, chosen greedily to keep each class's share even."""

    _uses_groups = True

    def __init__(self, n_splits: int = 5, shuffle: bool = False, random_state: Seed = None) -> None:
        super().__init__(n_splits, shuffle=shuffle, random_state=random_state)

    def _splits(self, rows: int, y: ArrayLike, groups: ArrayLike) -> Splits:
        folds = _check_rows(rows, self.n_splits)
        classes, size = class_codes(y)
        totals = histogram(classes, 0, size)
        check_class_sizes(totals, folds)
        codes, count = group_codes(groups, folds)
        order = Stream(self.random_state).permutation(count) if self.shuffle else np.arange(count)
        by_group = Grouping(codes, count)
        table = _balance(by_group.apply(classes), by_group.bounds, totals, order.astype(np.int64), folds)
        ids = look_up(codes, 0, table)
        del classes, codes, by_group
        yield from each_fold(ids, folds)


def _check_rows(rows: int, folds: int) -> int:
    if folds > rows:
        raise ValueError(f"n_splits={folds} is more than the number of rows, {rows}.")
    return folds


def _stratified(rows: int, y: ArrayLike, folds: int, repeats: int, stream: Stream | None) -> Splits:
    _check_rows(rows, folds)
    codes, size = class_codes(y)
    by_class = Grouping(codes, size)
    check_class_sizes(by_class.sizes, folds)
    runs = as_runs(by_class.starts, by_class.sizes)[by_appearance(codes, size)]
    dealt = np.empty(rows, id_dtype(folds))
    for _ in range(repeats):
        loops.deal(runs, folds, dealt)
        if stream:
            check_shuffled(rows)
            stream.shuffle(dealt, runs)
        yield from each_fold(by_class.restore(dealt), folds)


def _balance(classes: Array, bounds: Array, totals: Array, order: Array, folds: int) -> Array:
    """Each group's fold. The most uneven groups choose first, and equal ones in the given order."""
    size, count = len(totals), len(order)
    class_plan = np.array(group_balance.pairwise_plan(size))
    # NumPy adds down a matrix row by row, but takes a single column for a vector.
    fold_plan = np.array((group_balance.sequential_plan if size > 1 else group_balance.pairwise_plan)(folds))
    uneven = np.empty(count)

    def measure(start: int, stop: int) -> None:
        counts, work = np.empty((2, size))
        group_balance.unevenness(classes, bounds[start:], class_plan, counts, work, uneven[start:stop])

    run_chunks(measure, count, max(1, CHUNK // size))
    order = order[np.argsort(-uneven[order], kind="stable")]
    state = np.zeros((size, folds)), np.zeros(size), np.zeros(folds, np.int64)
    scratch, table = np.empty((4, max(size, folds))), np.empty(count, id_dtype(folds))
    step = max(1, 16 * CHUNK // (size * folds * folds))
    for start in range(0, count, step):
        turn = order[start : start + step]
        group_balance.assign(turn, classes, bounds, totals, class_plan, fold_plan, *state, scratch, table)
    return table
