"""Cut arrays once into a training and a test part, or into three parts."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, ArrayLike, numeric, to_numpy
from fastmetrics._inputs.domains import FINITE
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.factorize import factorize, histogram, look_up
from fastmetrics._inputs.values import TEXT, family_of
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.pool import run_chunks
from fastmetrics.splits._base import flag, part_size, train_test_sizes
from fastmetrics.splits._indices import count_up, widen
from fastmetrics.splits._labels import Grouping, by_appearance, strata
from fastmetrics.splits._random import Seed, Stream, as_runs
from fastmetrics.splits._rows import common_rows, take_rows
from fastmetrics.splits.shuffled import mix, random_split, rows_by_class, stratified_splits

_OFFSETS = 1024


def train_test_split(
    *arrays: ArrayLike,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: Seed = None,
    shuffle: bool = True,
    stratify: ArrayLike = None,
) -> list[Any]:
    """The (train, test) parts of each array, in one list. By default a random quarter is tested."""
    rows = _rows(arrays, shuffle, stratify=stratify)
    train, test = train_test_sizes(rows, train_size, test_size, 0.25)
    if not shuffle:
        parts = count_up(train), count_up(test, first=train)
    elif stratify is None:
        parts = random_split(rows, train, test, Stream(random_state))
    else:
        parts = next(stratified_splits(stratify, "stratify", train, test, 1, Stream(random_state)))
    return [take_rows(array, part) for array in arrays for part in parts]


train_test_split.__dict__["__test__"] = False  # Not a test, whatever its name tells a test runner.


def train_validation_test_split(
    *arrays: ArrayLike,
    validation_size: float = 0.2,
    test_size: float = 0.2,
    shuffle: bool = True,
    stratify: ArrayLike = None,
    groups: ArrayLike = None,
    order_by: ArrayLike = None,
    random_state: Seed = 0,
) -> list[Any]:
    """The (train, validation, test) parts of each array, in one list.

    Sizes are counts or fractions of all rows, and the test part never depends on ``validation_size``.
    At most one of these may be given: ``stratify`` keeps the shares of classes, or of a continuous
    target's quantiles; ``groups`` keeps each group in one part; ``order_by`` trains on the oldest rows
    and tests on the newest, whatever ``shuffle`` says, and keeps equal times together.
    """
    options = {"stratify": stratify, "groups": groups, "order_by": order_by}
    given = [name for name, value in options.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"{' and '.join(given)} cannot be combined: each decides the parts alone.")
    rows = _rows(arrays, shuffle, **options)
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
        order = widen(Stream(random_state).permutation(rows))
        parts = [order[test + validation :], order[test : test + validation], order[:test]]
    else:
        parts = np.split(count_up(rows), [rows - test - validation, rows - test])
    return [take_rows(array, part) for array in arrays for part in parts]


def _rows(arrays: tuple[ArrayLike, ...], shuffle: bool, **options: ArrayLike) -> int:
    if not arrays:
        raise ValueError("At least one array is needed.")
    if not flag(shuffle, "shuffle") and options["stratify"] is not None:
        raise ValueError("stratify needs shuffle=True.")
    return common_rows({f"array {at + 1}": array for at, array in enumerate(arrays)} | options)


def _by_stratum(stratify: ArrayLike, validation: int, test: int, stream: Stream) -> list[Array]:
    by_class = Grouping(*_classes_or_quantiles(stratify))
    pool, sizes = rows_by_class(by_class), by_class.sizes
    stream.shuffle(pool, as_runs(by_class.starts, sizes))
    offsets = stream.permutation(_OFFSETS)[:2].tolist()
    in_test = _systematic(sizes, test, offsets[0])
    in_validation = _systematic(sizes - in_test, validation, offsets[1])
    shares = in_test, in_validation, sizes - in_test - in_validation
    return mix(pool, by_class.starts, shares, (test, validation, len(pool) - test - validation), stream)[::-1]


def _systematic(sizes: Array, wanted: int, offset: int) -> Array:
    """Shares of ``wanted``, within one row of proportional for any stretch of neighbouring strata."""
    ends = sizes.cumsum().astype(np.uint64)
    total = int(ends[-1])
    reached = (ends * wanted + total * offset // _OFFSETS) // total
    return np.diff(reached.astype(np.int64), prepend=0)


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
    rows = len(values)
    bins = min(max(2, rows // 10), 100)
    edges, codes = (
        np.sort(values)[np.arange(1, bins, dtype=np.int64) * rows // bins],
        np.empty(rows, np.int32),
    )

    def find(start: int, stop: int) -> None:  # A value that is an edge has its own bin, for heavy ties.
        below = edges.searchsorted(values[start:stop])
        codes[start:stop] = 2 * below + (edges.take(below, mode="clip") == values[start:stop])

    run_chunks(find, rows, CHUNK)
    return codes, 2 * bins


def _cuts(bounds: Array, validation: int, test: int, name: str) -> tuple[int, int]:
    """The units where validation and test begin: nearest to the sizes asked, leaving each part a unit."""
    units = len(bounds) - 1
    if units < 3:
        raise ValueError(f"Three parts need at least 3 distinct values in {name}, got {units}.")
    second = 2 + int(np.abs(bounds[2:-1] - (bounds[-1] - test)).argmin())
    first = 1 + int(np.abs(bounds[1:second] - (bounds[second] - validation)).argmin())
    sizes = int(bounds[second] - bounds[first]), int(bounds[-1] - bounds[second])
    if any(not asked / 2 <= size <= 2 * asked for size, asked in zip(sizes, (validation, test))):
        warn(
            f"Keeping equal values of {name} together gives {sizes[0]:,} validation and {sizes[1]:,} test rows, "
            f"where {validation:,} and {test:,} were asked for.",
            UserWarning,
        )
    return first, second


def _by_group(groups: ArrayLike, validation: int, test: int, stream: Stream | None) -> list[Array]:
    codes, values = factorize(groups, "groups")
    count = len(values)
    order = stream.permutation(count) if stream else by_appearance(codes, count)
    first, second = _cuts(
        np.append(0, histogram(codes, 0, count)[order].cumsum()), validation, test, "groups"
    )
    table = np.zeros(count, np.uint8)
    table[order[first:second]], table[order[second:]] = 1, 2
    ids = look_up(codes, 0, table)
    return [np.flatnonzero(ids == part) for part in range(3)]


def _by_time(order_by: ArrayLike, validation: int, test: int) -> list[Array]:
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
