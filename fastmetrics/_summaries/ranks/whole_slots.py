"""Ranges that hold whole slots, for stored rows that are finished slot by slot and never by score."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import TypeAlias, TypeVar

import numpy as np

from fastmetrics._inputs.factorize import look_up
from fastmetrics._inputs.ordering import Ordering
from fastmetrics._summaries.ranks.exchange import Split
from fastmetrics._summaries.ranks.stored import StoredRows
from fastmetrics._summaries.slots import cuts_near
from fastmetrics._types import Array

T = TypeVar("T")
Finish: TypeAlias = Callable[[StoredRows], T]
"""Takes all the rows of some consecutive slots, which it must not keep or change."""


class SlotRanges:
    """Runs of slots from each of the ``cuts`` to the next. With ``places``, slot s counts as ``places[s]``."""

    def __init__(self, cuts: list[int], places: Array | None = None) -> None:
        self._cuts, self._places, self.count = cuts, places, len(cuts) - 1

    @classmethod
    def of_about(cls, rows: int, sizes: Array) -> SlotRanges:
        """With about so many rows each, from each slot's ``sizes``. A larger slot is not cut."""
        return cls(cuts_near(np.append(0, sizes.cumsum()), rows))

    def split(self, rows: StoredRows, room: StoredRows | None = None) -> Split:
        """Bring the rows of each range together, in ``room`` if that is given."""
        assert rows.slots is not None
        range_of_slot = np.empty(self._cuts[-1], np.int32)
        for index, (first, last) in enumerate(pairwise(self._cuts)):
            range_of_slot[first:last] = index
        table = range_of_slot if self._places is None else range_of_slot[self._places]
        order = Ordering(look_up(rows.slots, 0, table), self.count)
        return Split(rows.ordered(order, room), order.bounds, np.zeros(0))
