"""Bring each range's rows together from all workers, in a number of tasks that grows about linearly.

Sending every range straight from every parcel would take parcels × ranges tasks. So many ranges travel in
stages: a parcel is cut into a few runs of ranges, the pieces of one run are gathered, and those are cut again.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastmetrics._summaries.ranks.stored import Span, StoredRows, joined
from fastmetrics._types import Array
from fastmetrics.evaluation.distributed._partitions import task

if TYPE_CHECKING:
    from dask.delayed import Delayed

MOST_PIECES = 32
"""A parcel is cut into at most so many. Each further stage moves all the rows once more."""


class Parcel(NamedTuple):
    """Rows of consecutive ranges, of which the i-th has ``bounds[i]:bounds[i + 1]``."""

    rows: StoredRows
    bounds: Array


def shuffled(parcels: list[Delayed], ranges: int) -> list[list[Delayed]]:
    """For each range, delayed parcels of it alone. They keep the order of ``parcels``, which have all ranges."""
    if ranges == 1:
        return [parcels]
    stages = math.ceil(math.log(ranges, MOST_PIECES))
    runs = min(ranges, math.ceil(ranges ** (1 / stages)))
    by_range = []
    for first, last in pairwise(ranges * run // runs for run in range(runs + 1)):
        pieces = [task(_cut, parcel, first, last) for parcel in parcels]
        if last - first > 1:  # So many pieces together are as large as one parcel was.
            pieces = [task(gathered, *pieces[i : i + runs]) for i in range(0, len(pieces), runs)]
        by_range += shuffled(pieces, last - first)
    return by_range


def _cut(parcel: Parcel, first: int, last: int) -> Parcel:
    bounds = parcel.bounds[first : last + 1]
    # A copy, since a view would keep the whole parcel in memory.
    return Parcel(parcel.rows.part(bounds[0], bounds[-1]).apply(np.copy), bounds - bounds[0])


def gathered(*parcels: Parcel) -> Parcel:
    """A copy of several parcels of the same ranges, as one."""
    ranges = range(len(parcels[0].bounds) - 1)
    spans = [Span(rows, bounds.item(i), bounds.item(i + 1)) for i in ranges for rows, bounds in parcels]
    return Parcel(
        joined(spans, parcels[0].rows.dtypes), np.sum([parcel.bounds for parcel in parcels], axis=0)
    )


def without_rows_of(parcel: Parcel, emptied: Sequence[bool]) -> Parcel:
    """The parcel with no rows in some of its ranges."""
    if not any(emptied):
        return parcel
    sizes = np.where(emptied, 0, np.diff(parcel.bounds))
    spans = [
        Span(parcel.rows, start, start + size) for start, size in zip(parcel.bounds.tolist(), sizes.tolist())
    ]
    return Parcel(joined(spans, parcel.rows.dtypes), np.append(0, sizes.cumsum(dtype=np.int64)))
