"""Cut arrays once into a training and a test part, or into three parts."""

from __future__ import annotations

from decimal import Decimal

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, numeric, to_numpy
from fastmetrics._inputs.domains import FINITE
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.factorize import factorize, histogram, look_up
from fastmetrics._inputs.values import TEXT, family_of
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._types import Array, ArrayLike
from fastmetrics.splits._base import flag, part_size, train_test_sizes
from fastmetrics.splits._indices import as_int64, count_up
from fastmetrics.splits._labels import Grouping, by_appearance, strata
from fastmetrics.splits._parameters import documented
from fastmetrics.splits._random import Seed, Stream, as_runs
from fastmetrics.splits._rows import Container, common_rows, take_rows
from fastmetrics.splits.shuffled import mix, random_split, rows_by_class, stratified_splits

_OFFSETS = 1024
"""How many starting points systematic sampling chooses among."""


@documented
def train_test_split(
    *arrays: ArrayLike,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: Seed = None,
    shuffle: bool = True,
    stratify: ArrayLike | None = None,
) -> list[Container]:
    """Cut arrays into a training and a test part, with the same rows as scikit-learn's function picks.

    Parameters
    ----------
    {arrays}
    test_size : float or int, optional
        The size of the test part, as a fraction (rounded up) or a count. By default, what ``train_size``
        leaves, or without that a quarter.
    {train_size}
    {random_state}
    shuffle : bool, default True
        Without it, the first rows train and the next are tested.
    stratify : array-like of shape (rows,) or (rows, labels), optional
        Each row's class. Every class keeps its share in both parts. Needs ``shuffle``.

    Returns
    -------
    list
        The training part and then the test part of each array.

    Examples
    --------
    >>> fm.train_test_split(["a", "b", "c", "d"], [1, 2, 3, 4], random_state=0)
    [['d', 'b', 'a'], ['c'], [4, 2, 1], [3]]
    """
    rows = _count_rows(arrays, shuffle, stratify=stratify)
    train, test = train_test_sizes(rows, train_size, test_size, 0.25)
    if not shuffle:
        parts = count_up(train), count_up(test, first=train)
    elif stratify is None:
        parts = random_split(rows, train, test, Stream(random_state))
    else:
        parts = next(stratified_splits(stratify, "stratify", train, test, 1, Stream(random_state)))
    return [take_rows(array, part) for array in arrays for part in parts]


train_test_split.__dict__["__test__"] = False  # Not a test, whatever its name tells a test runner.


@documented
def train_validation_test_split(
    *arrays: ArrayLike,
    validation_size: float = 0.2,
    test_size: float = 0.2,
    shuffle: bool = True,
    stratify: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    order_by: ArrayLike | None = None,
    random_state: Seed = 0,
) -> list[Container]:
    """Cut arrays into a training, a validation and a test part.

    Give at most one of ``stratify``, ``groups`` and ``order_by``.

    Parameters
    ----------
    {arrays}
    validation_size, test_size : float or int, default 0.2
        Counts, or fractions of all rows (rounded up). The test part never depends on ``validation_size``.
    shuffle : bool, default True
        Without it, the rows or groups stay in order: training, validation, test.
    stratify : array-like of shape (rows,) or (rows, labels), optional
        Each row's class, which keeps its share in every part. Floats with fractions are stratified by
        their quantiles. Needs ``shuffle``.
    groups : array-like of shape (rows,), optional
        Each row's group, which stays in one part. The sizes are met as nearly as whole groups allow.
    order_by : array-like of shape (rows,), optional
        Each row's time, as a number, a date or ISO 8601 text. The oldest rows train and the newest are
        tested, whatever ``shuffle`` says. Equal times stay together.
    random_state : int, numpy.random.RandomState or None, default 0
        The seed of the shuffle. None means NumPy's global state.

    Returns
    -------
    list
        The training, the validation and the test part of each array.

    Examples
    --------
    >>> years = [2024, 2021, 2025, 2022, 2023]
    >>> fm.train_validation_test_split(years, order_by=years)
    [[2021, 2022, 2023], [2024], [2025]]
    """
    options = {"stratify": stratify, "groups": groups, "order_by": order_by}
    given = [name for name, value in options.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"{' and '.join(given)} cannot be combined: each decides the parts alone.")
    rows = _count_rows(arrays, shuffle, **options)
    test = part_size(test_size, "test_size", rows)
    validation = part_size(validation_size, "validation_size", rows)
    if test + validation >= rows:
        raise ValueError(
            f"With {rows} rows, validation_size={validation_size} and test_size={test_size} leave the "
            "training part empty."
        )
    if order_by is not None:
        parts = _by_time(order_by, validation, test)
    elif groups is not None:
        parts = _by_group(groups, validation, test, Stream(random_state) if shuffle else None)
    elif stratify is not None:
        parts = _by_stratum(stratify, validation, test, Stream(random_state))
    elif shuffle:
        order = as_int64(Stream(random_state).permutation(rows))
        parts = [order[test + validation :], order[test : test + validation], order[:test]]
    else:
        parts = np.split(count_up(rows), [rows - test - validation, rows - test])
    return [take_rows(array, part) for array in arrays for part in parts]


def _count_rows(arrays: tuple[ArrayLike, ...], shuffle: bool, **options: ArrayLike | None) -> int:
    """The rows of the arrays and of the options that have a value for each row, which must agree."""
    if not arrays:
        raise ValueError("At least one array is needed.")
    if not flag(shuffle, "shuffle") and options["stratify"] is not None:
        raise ValueError("stratify needs shuffle=True.")
    named = {f"array {number}": array for number, array in enumerate(arrays, start=1)}
    return common_rows(named | options)


def _by_stratum(stratify: ArrayLike, validation: int, test: int, stream: Stream) -> list[Array]:
    """The (training, validation, test) rows, with each stratum's share in each."""
    by_class = Grouping(*_classes_or_quantiles(stratify))
    pool, sizes = rows_by_class(by_class), by_class.sizes
    stream.shuffle(pool, as_runs(by_class.starts, sizes))
    test_offset, validation_offset = stream.permutation(_OFFSETS)[:2].tolist()
    in_test = _systematic(sizes, test, test_offset)
    in_validation = _systematic(sizes - in_test, validation, validation_offset)
    in_train = sizes - in_test - in_validation
    train = len(pool) - test - validation
    # The test part is drawn first, so that the size of the validation part cannot change it.
    parts = mix(pool, by_class.starts, (in_test, in_validation, in_train), (test, validation, train), stream)
    return parts[::-1]


def _systematic(sizes: Array, wanted: int, offset: int) -> Array:
    """Shares of ``wanted``, within one row of proportional for any stretch of neighbouring strata."""
    ends = sizes.cumsum().astype(np.uint64)  # The product of two row counts needs all 64 bits.
    total = int(ends[-1])
    taken_so_far = (ends * wanted + total * offset // _OFFSETS) // total
    return np.diff(taken_so_far.astype(np.int64), prepend=0)


def _classes_or_quantiles(stratify: ArrayLike) -> tuple[Array, int]:
    """(codes, count) of the strata: quantile bins if the values have fractions, otherwise the values."""
    values = to_numpy(stratify, "stratify")
    if values.dtype.kind == "O" and isinstance(values[0], Decimal):
        values = numeric(values, "stratify")
    if values.dtype.kind == "f" and values.ndim == 1:
        FINITE.check(values, "stratify")
        if (values != np.floor(values)).any():
            return _quantiles(values)
    codes, labels = strata(stratify, "stratify")
    return codes, len(labels)


def _quantiles(values: Array) -> tuple[Array, int]:
    """(codes, count) of up to 100 quantile bins, with 10 rows or more in each."""
    rows = len(values)
    bins = min(max(2, rows // 10), 100)
    edges = np.sort(values)[np.arange(1, bins, dtype=np.int64) * rows // bins]
    codes = np.empty(rows, np.int32)

    def find(start: int, stop: int) -> None:
        # Even codes lie between edges. A value on an edge gets the odd code after, which keeps heavy ties apart.
        below = edges.searchsorted(values[start:stop])
        on_edge = edges.take(below, mode="clip") == values[start:stop]
        codes[start:stop] = 2 * below + on_edge

    run_chunks(find, rows, CHUNK)
    return codes, 2 * bins


def _cuts(bounds: Array, validation: int, test: int, name: str) -> tuple[int, int]:
    """The units where validation and test begin: nearest to the sizes asked, leaving each part a unit.

    A unit is a group or a time, and unit u has the rows ``bounds[u]:bounds[u + 1]``.
    """
    units = len(bounds) - 1
    if units < 3:
        raise ValueError(f"Three parts need at least 3 distinct values in {name}, got {units}.")
    rows = bounds[-1]
    second = 2 + int(np.abs(bounds[2:-1] - (rows - test)).argmin())
    first = 1 + int(np.abs(bounds[1:second] - (bounds[second] - validation)).argmin())
    in_validation = int(bounds[second] - bounds[first])
    in_test = int(rows - bounds[second])
    if not (validation / 2 <= in_validation <= 2 * validation and test / 2 <= in_test <= 2 * test):
        warn(
            f"Keeping equal values of {name} together gives {in_validation:,} validation and {in_test:,} test "
            f"rows, where {validation:,} and {test:,} were asked for.",
            UserWarning,
        )
    return first, second


def _by_group(groups: ArrayLike, validation: int, test: int, stream: Stream | None) -> list[Array]:
    """The (training, validation, test) rows, from the groups in random order or in order of appearance."""
    codes, values = factorize(groups, "groups")
    count = len(values)
    order = stream.permutation(count) if stream else by_appearance(codes, count)
    sizes = histogram(codes, 0, count)[order]
    first, second = _cuts(np.append(0, sizes.cumsum()), validation, test, "groups")
    part_of_group = np.zeros(count, np.uint8)
    part_of_group[order[first:second]] = 1
    part_of_group[order[second:]] = 2
    parts = look_up(codes, 0, part_of_group)
    return [np.flatnonzero(parts == part) for part in range(3)]


def _by_time(order_by: ArrayLike, validation: int, test: int) -> list[Array]:
    """The (training, validation, test) rows, from the oldest to the newest."""
    codes, times = factorize(order_by, "order_by")
    if family_of(times) == TEXT:  # The alphabet would put "10/1/2024" before "9/1/2024".
        try:
            times = times.astype("M8")
        except ValueError as error:
            raise ValueError(f"order_by must hold numbers, dates or ISO 8601 text: {error}") from None
        codes, times = factorize(times[codes], "order_by")
    by_time = Grouping(codes, len(times))
    cuts = _cuts(by_time.bounds, validation, test, "order_by")
    return np.split(by_time.apply(count_up(len(codes))), by_time.bounds[list(cuts)])
