"""Kinds that compute each slot's value from all of its rows at once."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NoReturn, cast

from fastmetrics._inputs.batch import Batch, Layout, Settings
from fastmetrics._summaries.kind import Accepted, Archive, Columns, Json, Kind, Partial
from fastmetrics._summaries.resampling import Design, Resampler
from fastmetrics._summaries.sums.adding import Sum
from fastmetrics._summaries.sums.losses import ABSOLUTE
from fastmetrics._summaries.whole_rows.median import median_errors
from fastmetrics._summaries.whole_rows.resampler import MedianResampler
from fastmetrics._types import Array

if TYPE_CHECKING:
    from fastmetrics._summaries.ranks.store import RowStore


def number_columns(of: Sum, batch: Batch, accepted: Accepted | None = None) -> Columns:
    """A regression's columns, which may hold the values that this sum takes."""
    y, p = batch.numbers
    return Columns(y, p, batch.weights, partial(of.check, y, p, batch.weights), accepted)


class WholeRows(Kind[Columns, Array]):
    """Its summary is the values themselves, with shape (slots, outputs). Those do not merge."""

    needs_all_rows = True

    def start(self, settings: Settings, store: RowStore) -> NoReturn:
        self._refuse()

    def dump(self, partial: Partial, archive: Archive) -> NoReturn:
        self._refuse()

    def load(self, entry: Json, archive: Archive, layout: Layout, groups: int | None) -> NoReturn:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise NotImplementedError(f"The summary {self.name} cannot be part of a stream.")


class MedianErrors(WholeRows):
    name, reads = "median", "numbers"

    def read(self, batch: Batch) -> Columns:
        return number_columns(ABSOLUTE, batch)

    def summarise(self, columns: Columns, bounds: Array | None) -> Array:
        return median_errors(cast(Array, columns.y), cast(Array, columns.p), columns.w, columns.check, bounds)

    def resampler(self, columns: Columns, summary: Array, design: Design) -> Resampler[Array]:
        return MedianResampler(columns, design)
