"""Splitters that give each row one of k folds, and hold out each fold in turn."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import CHUNK
from fastmetrics._inputs.factorize import histogram, look_up
from fastmetrics._inputs.options import integer
from fastmetrics._kernels import folds as loops
from fastmetrics._kernels import group_balance
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._types import Array, ArrayLike
from fastmetrics.splits._base import Splitter, flag
from fastmetrics.splits._indices import Splits, deal_folds, each_fold, hold_out_range, id_dtype
from fastmetrics.splits._labels import Grouping, by_appearance, check_class_sizes, class_codes, group_codes
from fastmetrics.splits._parameters import documented
from fastmetrics.splits._random import Seed, Stream, as_runs, check_shuffled


class _Folds(Splitter):
    """The options of the splitters that cut the rows into folds once."""

    def __init__(self, n_splits: int = 5, *, shuffle: bool = False, random_state: Seed = None) -> None:
        self.n_splits = integer(n_splits, "n_splits", 2)
        self.shuffle = flag(shuffle, "shuffle")
        if not shuffle and random_state is not None:
            raise ValueError("random_state has no effect without shuffle=True: set both or neither.")
        self.random_state = random_state


class _Repeated(Splitter):
    """The options of the splitters that cut the rows into folds again and again."""

    def __init__(self, *, n_splits: int = 5, n_repeats: int = 10, random_state: Seed = None) -> None:
        self.n_splits = integer(n_splits, "n_splits", 2)
        self.n_repeats = integer(n_repeats, "n_repeats", 1)
        self.random_state = random_state

    @documented
    def get_n_splits(
        self, X: ArrayLike | None = None, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> int:
        """Count the splits. No data is needed.

        Parameters
        ----------
        {split_data}

        Returns
        -------
        int
            ``n_splits * n_repeats``.
        """
        return self.n_splits * self.n_repeats


@documented
class KFold(_Folds):
    """Folds of consecutive or shuffled rows, whose sizes differ by at most one. Each is tested in turn.

    Parameters
    ----------
    {n_folds}
    shuffle : bool, default False
        Whether the rows are dealt to the folds at random. ``random_state`` needs it.
    {random_state}

    Examples
    --------
    >>> for train, test in fm.KFold(2).split(np.zeros(5)):
    ...     print(train, test)
    [3 4] [0 1 2]
    [0 1 2] [3 4]
    """

    def _splits(self, rows: int, y: ArrayLike | None, groups: ArrayLike | None) -> Splits:
        folds = _check_rows(rows, self.n_splits)
        if self.shuffle:
            yield from each_fold(Stream(self.random_state).folds(rows, folds), folds)
            return
        size, extra = divmod(rows, folds)
        start = 0
        for fold in range(folds):
            stop = start + (size + 1 if fold < extra else size)  # The first folds take the rows left over.
            yield hold_out_range(rows, start, stop)
            start = stop


@documented
class RepeatedKFold(_Repeated):
    """Shuffled ``KFold``, several times, with a new shuffle each time.

    Parameters
    ----------
    {n_folds}
    {n_repeats}
    {random_state}

    Examples
    --------
    >>> splitter = fm.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    >>> [test.tolist() for train, test in splitter.split(np.zeros(4))]
    [[2, 3], [0, 1], [0, 2], [1, 3]]
    """

    def _splits(self, rows: int, y: ArrayLike | None, groups: ArrayLike | None) -> Splits:
        folds = _check_rows(rows, self.n_splits)
        stream = Stream(self.random_state)
        for _ in range(self.n_repeats):
            yield from each_fold(stream.folds(rows, folds), folds)


@documented
class StratifiedKFold(_Folds):
    """Folds that each hold an even share of every class in ``y``.

    Parameters
    ----------
    {n_folds}
    shuffle : bool, default False
        Whether each class's rows are dealt to the folds at random. ``random_state`` needs it.
    {random_state}

    Examples
    --------
    >>> y = np.array([0, 0, 0, 0, 1, 1])
    >>> [test.tolist() for train, test in fm.StratifiedKFold(2).split(y, y)]
    [[0, 1, 4], [2, 3, 5]]
    """

    def _splits(self, rows: int, y: ArrayLike | None, groups: ArrayLike | None) -> Splits:
        stream = Stream(self.random_state) if self.shuffle else None
        return _stratified(rows, y, self.n_splits, 1, stream)


@documented
class RepeatedStratifiedKFold(_Repeated):
    """Shuffled ``StratifiedKFold``, several times, with a new shuffle each time.

    Parameters
    ----------
    {n_folds}
    {n_repeats}
    {random_state}

    Examples
    --------
    >>> y = np.array([0, 0, 0, 0, 1, 1])
    >>> splitter = fm.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0)
    >>> [y[test].tolist() for train, test in splitter.split(y, y)]
    [[0, 0, 1], [0, 0, 1], [0, 0, 1], [0, 0, 1]]
    """

    def _splits(self, rows: int, y: ArrayLike | None, groups: ArrayLike | None) -> Splits:
        return _stratified(rows, y, self.n_splits, self.n_repeats, Stream(self.random_state))


@documented
class GroupKFold(_Folds):
    """Folds of whole groups, so that no group is both trained on and tested.

    Parameters
    ----------
    {n_folds}
    shuffle : bool, default False
        Without it, the folds are about equal in rows. With it, they are random and equal in groups.
        ``random_state`` needs it.
    {random_state}

    Examples
    --------
    >>> patients = np.array(["ann", "bob", "ann", "eve", "ann", "bob"])
    >>> [patients[test].tolist() for train, test in fm.GroupKFold(2).split(patients, groups=patients)]
    [['ann', 'ann', 'ann'], ['bob', 'eve', 'bob']]
    """

    _uses_groups = True

    def _splits(self, rows: int, y: ArrayLike | None, groups: ArrayLike | None) -> Splits:
        folds = self.n_splits
        codes, count = group_codes(groups, folds)
        if self.shuffle:
            fold_of_group = Stream(self.random_state).folds(count, folds)
        else:
            fold_of_group = _balance_rows(histogram(codes, 0, count), folds)
        yield from each_fold(look_up(codes, 0, fold_of_group), folds)


@documented
class StratifiedGroupKFold(_Folds):
    """Folds of whole groups, chosen greedily to keep each class's share even.

    Parameters
    ----------
    {n_folds}
    shuffle : bool, default False
        Whether equally uneven groups choose their folds in random order. ``random_state`` needs it.
    {random_state}

    Examples
    --------
    >>> y, groups = np.array([0, 0, 0, 0, 1, 1]), [1, 1, 2, 2, 3, 4]
    >>> [test.tolist() for train, test in fm.StratifiedGroupKFold(2).split(y, y, groups)]
    [[0, 1, 4], [2, 3, 5]]
    """

    _uses_groups = True

    # Unlike its siblings, scikit-learn's class takes these options by position too.
    def __init__(self, n_splits: int = 5, shuffle: bool = False, random_state: Seed = None) -> None:
        super().__init__(n_splits, shuffle=shuffle, random_state=random_state)

    def _splits(self, rows: int, y: ArrayLike | None, groups: ArrayLike | None) -> Splits:
        folds = _check_rows(rows, self.n_splits)
        classes, class_count = class_codes(y)
        class_sizes = histogram(classes, 0, class_count)
        check_class_sizes(class_sizes, folds)
        codes, count = group_codes(groups, folds)
        order = Stream(self.random_state).permutation(count) if self.shuffle else np.arange(count)
        by_group = Grouping(codes, count)
        fold_of_group = _balance_classes(
            by_group.apply(classes), by_group.bounds, class_sizes, order.astype(np.int64), folds
        )
        ids = look_up(codes, 0, fold_of_group)
        del classes, codes, by_group  # A generator would hold them for as long as the caller trains.
        yield from each_fold(ids, folds)


def _check_rows(rows: int, folds: int) -> int:
    if folds > rows:
        raise ValueError(f"n_splits={folds} is more than the number of rows, {rows}.")
    return folds


def _stratified(rows: int, y: ArrayLike | None, folds: int, repeats: int, stream: Stream | None) -> Splits:
    """Deal the folds to the rows in class order, shuffle them within each class, and undo that order."""
    _check_rows(rows, folds)
    codes, class_count = class_codes(y)
    by_class = Grouping(codes, class_count)
    check_class_sizes(by_class.sizes, folds)
    # scikit-learn takes the classes in order of their first rows.
    runs = as_runs(by_class.starts, by_class.sizes)[by_appearance(codes, class_count)]
    dealt = np.empty(rows, id_dtype(folds))
    for _ in range(repeats):
        deal_folds(runs, folds, dealt)
        if stream:
            check_shuffled(rows)
            stream.shuffle(dealt, runs)
        yield from each_fold(by_class.restore(dealt), folds)


def _balance_rows(sizes: Array, folds: int) -> Array:
    """Each group's fold. From the largest group down, each goes to the fold with the fewest rows so far."""
    narrow = sizes.astype(np.min_scalar_type(sizes.max()))  # NumPy sorts 16 bits by radix.
    largest_first = narrow.argsort(kind="stable")[::-1].copy()
    fold_of_group = np.empty(len(sizes), id_dtype(folds))
    heap = np.arange(folds, dtype=np.int64)
    for start in range(0, len(sizes), CHUNK):
        loops.fill_lightest(largest_first[start : start + CHUNK], sizes, heap, fold_of_group)
    return fold_of_group


def _balance_classes(classes: Array, bounds: Array, class_sizes: Array, order: Array, folds: int) -> Array:
    """Each group's fold. The most uneven groups choose first, and equal ones in the given order.

    Group g has the classes ``classes[bounds[g]:bounds[g + 1]]``.
    """
    class_count, group_count = len(class_sizes), len(order)
    class_plan = np.array(group_balance.pairwise_plan(class_count), np.int64)
    # NumPy adds down a matrix row by row, but takes a single column for a vector.
    plan_for_folds = group_balance.sequential_plan if class_count > 1 else group_balance.pairwise_plan
    fold_plan = np.array(plan_for_folds(folds), np.int64)
    uneven = np.empty(group_count)

    def measure(start: int, stop: int) -> None:
        counts, work = np.empty((2, class_count))
        group_balance.unevenness(classes, bounds[start:], class_plan, counts, work, uneven[start:stop])

    run_chunks(measure, group_count, max(1, CHUNK // class_count))
    order = order[np.argsort(-uneven[order], kind="stable")]

    held = np.zeros((class_count, folds))
    spreads = np.zeros(class_count)
    loads = np.zeros(folds, np.int64)
    scratch = np.empty((4, max(class_count, folds)))
    fold_of_group = np.empty(group_count, id_dtype(folds))
    step = max(1, 16 * CHUNK // (class_count * folds * folds))  # Keeps each call short.
    for start in range(0, group_count, step):
        groups = order[start : start + step]
        group_balance.assign(
            groups,
            classes,
            bounds,
            class_sizes,
            class_plan,
            fold_plan,
            held,
            spreads,
            loads,
            scratch,
            fold_of_group,
        )
    return fold_of_group
