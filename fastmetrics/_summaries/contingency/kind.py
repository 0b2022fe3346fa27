"""Contingency tables as a kind of summary. They merge, but grow with the pairs of clusters that occur."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from fastmetrics._inputs.batch import Batch, Layout, Settings
from fastmetrics._inputs.domains import Domain
from fastmetrics._inputs.limits import fits, refuse_size
from fastmetrics._inputs.saved_values import dump_values, load_values
from fastmetrics._inputs.values import refuse_other_family
from fastmetrics._summaries.contingency.table import (
    Clusters,
    Contingency,
    Sizes,
    clusters_of,
    count,
    merged,
    tabulate,
)
from fastmetrics._summaries.counts.kind import LabelColumns
from fastmetrics._summaries.kind import Accepted, Archive, Json, Kind, Partial, Placement, Total
from fastmetrics._summaries.mergeable import Summarised
from fastmetrics._summaries.resampling import AdditiveResampler, Design, Resampler, Terms
from fastmetrics._summaries.slots import slot_of_each
from fastmetrics._types import Array

if TYPE_CHECKING:
    from fastmetrics._summaries.ranks.store import RowStore
    from fastmetrics._summaries.rows import Grouping, Rows

_ROW_COUNTS = Domain(
    0.0,
    2.0**53,
    "Rand indices, Fowlkes-Mallows and adjusted mutual information count rows, so a weight is a whole number",
    whole=True,
)
_ONE_SLOT = np.zeros(1, np.int64)
_NUMBERS_PER_CELL = 3
"""Its weight and its two clusters."""


def _partitions(columns: LabelColumns) -> tuple[Clusters, Clusters]:
    truth, pred = columns.labels()
    return clusters_of(truth), clusters_of(pred)


class ContingencyTables(Kind[LabelColumns, Contingency]):
    """``counts_rows`` says that a metric depends on the numbers of rows, and not only on their proportions."""

    name, reads = "contingency", "labels"
    scores_clusters = True

    def __init__(self, counts_rows: bool = False) -> None:
        self._counts_rows = counts_rows

    def joined(self, other: Self) -> Self:
        return self if self._counts_rows else other

    def read(self, batch: Batch) -> LabelColumns:
        truth, pred, score_domain = batch.predicted_labels()
        batch.check(score_domain)
        if self._counts_rows:
            _ROW_COUNTS.check(batch.weights, "sample_weight")
        any_rows_fit = not batch.has_scores and (batch.weights is None or not self._counts_rows)
        accepted = Accepted(new_classes=True) if any_rows_fit else None
        check, thresholded = batch.checker(score_domain), batch.schema.layout.thresholded
        return LabelColumns(
            truth.codes, pred.codes, batch.weights, check, accepted, (truth, pred), thresholded
        )

    def summarise(self, columns: LabelColumns, bounds: Array | None) -> Contingency:
        truth, pred = _partitions(columns)
        w = None if columns.w is None else columns.w[:]
        if bounds is None:
            return count(truth, pred) if w is None else tabulate(truth, pred, w)[0]
        return tabulate(truth, pred, w, slot_of_each(bounds), len(bounds) - 1)[0]

    def summarise_groups(
        self, columns: LabelColumns, overall: Contingency, grouping: Grouping
    ) -> Contingency:
        w = None if columns.w is None else columns.w[:]
        return tabulate(*_partitions(columns), w, grouping.codes, grouping.count)[0]

    def cells(self, summary: Contingency) -> Array:
        """Slots differ in size. This stands in for them with the shape that they have in a replicate."""
        sizes = np.diff(summary.cells.bounds)
        return np.broadcast_to(0.0, (len(sizes), sizes.max()))

    def take(self, summary: Contingency, slots: Array | slice) -> Contingency:
        return summary.take(slots)

    def resampler(
        self, columns: LabelColumns, summary: Contingency, design: Design
    ) -> Resampler[Contingency]:
        return _CellResampler(columns, design)

    def start(self, settings: Settings, store: RowStore) -> Total[Contingency]:
        return _TablesTotal(self, _Pile(), _Pile())

    def dump(self, partial: Partial, archive: Archive) -> Json:
        assert isinstance(partial, Summarised)
        groups = None if partial.groups is None else _dump(partial.groups, archive)
        return {"overall": _dump(partial.overall, archive), "groups": groups}

    def load(self, entry: Json, archive: Archive, layout: Layout, groups: int | None) -> Partial:
        by_group = None if groups is None else _load(entry["groups"], archive)
        return Summarised(_load(entry["overall"], archive), by_group)


def _dump(table: Contingency, archive: Archive) -> Json:
    return {
        "weights": archive.put(table.cells.values),
        "bounds": archive.put(table.cells.bounds),
        "truth": archive.put(table.truth),
        "pred": archive.put(table.pred),
        "truth_ids": dump_values(table.truth_ids, archive.put),
        "pred_ids": dump_values(table.pred_ids, archive.put),
    }


def _load(entry: Json, archive: Archive) -> Contingency:
    return Contingency(
        Sizes(archive.get(entry["weights"]), archive.get(entry["bounds"])),
        archive.get(entry["truth"]),
        archive.get(entry["pred"]),
        load_values(entry["truth_ids"], archive.get),
        load_values(entry["pred_ids"], archive.get),
    )


class _Pile(NamedTuple):
    """Tables to be added up, each with the places of its slots.

    They are merged when the later ones have as many cells as the first, so the work stays linear in the rows.
    Near the limit on a summary they are merged at once, so that the first table shows when it is passed.
    """

    tables: tuple[Contingency, ...] = ()
    places: tuple[Array, ...] = ()
    slots: int = 0
    later_cells: int = 0

    def plus(self, table: Contingency, places: Array, slots: int) -> _Pile:
        later_cells = self.later_cells + len(table.truth)
        pile = _Pile((*self.tables, table), (*self.places, places), slots, later_cells)
        first_cells = len(pile.tables[0].truth)
        if later_cells < first_cells and fits(_NUMBERS_PER_CELL * (first_cells + later_cells)):
            return pile
        return _Pile((pile.whole(),), (np.arange(slots),), slots)

    def refuse_if_too_large(self) -> None:
        for table in self.tables[:1]:
            pairs = len(table.truth)
            refuse_size(_NUMBERS_PER_CELL * pairs, f"A contingency table of {pairs:,} pairs of clusters")

    def whole(self) -> Contingency:
        return self.tables[0] if not self.later_cells else merged(self.tables, self.places, self.slots)


@dataclass
class _TablesTotal(Total[Contingency]):
    kind: ContingencyTables
    all_rows: _Pile
    groups: _Pile

    def partial_of(self, rows: Rows, grouping: Grouping | None) -> Partial:
        overall = rows.summary(self.kind.name)
        if grouping is None:
            return Summarised(overall, None)
        columns = rows.columns[self.kind.name]
        assert isinstance(columns, LabelColumns)
        return Summarised(overall, self.kind.summarise_groups(columns, overall, grouping))

    def plus(self, partial: Partial, placement: Placement | None, may_spill: bool) -> Self:
        assert isinstance(partial, Summarised)
        added, groups = partial.overall, self.groups
        for earlier in self.all_rows.tables[:1]:  # Merging may come later, when it is too late to refuse.
            refuse_other_family(added.truth_ids, "y_true", earlier.truth_ids, "an earlier y_true")
            refuse_other_family(added.pred_ids, "y_pred", earlier.pred_ids, "an earlier y_pred")
        if placement is not None and partial.groups is not None:
            groups = groups.plus(partial.groups, placement.slots, placement.groups)
        all_rows = self.all_rows.plus(added, _ONE_SLOT, 1)
        if may_spill:  # Otherwise these are small batches that were accepted earlier.
            all_rows.refuse_if_too_large()
            groups.refuse_if_too_large()
        return replace(self, all_rows=all_rows, groups=groups)

    def snapshot(self) -> Partial:
        return Summarised(self.overall(), self.groups.whole() if self.groups.tables else None)

    def overall(self) -> Contingency:
        return self.all_rows.whole()

    def by_group(self, slots: Array) -> Contingency:
        return self.groups.whole().take(slots)

    def cells_per_group(self) -> int:
        return 1


class _CellResampler(AdditiveResampler[Contingency]):
    """Each row adds to its cell. Every slot is padded to the same number of cells, with ones that stay empty."""

    def __init__(self, columns: LabelColumns, design: Design) -> None:
        slots, slot_count = design.slot_of_rows(), len(design.bounds) - 1
        self._table, cells = tabulate(*_partitions(columns), None, slots, slot_count)
        bounds = self._table.cells.bounds
        super().__init__(design, int(np.diff(bounds).max()), 1)
        self._cells = cells - bounds[slots]
        self._padded = np.minimum(bounds[:-1, None] + np.arange(self.width), bounds[1:, None] - 1)

    def terms(self, rows: slice) -> Terms:
        cells = self._cells[rows]
        return Terms(np.ones((len(cells), 1)), cells[:, None])

    def from_sums(self, sums: Array) -> Contingency:
        table, at = self._table, self._padded.repeat(len(sums) // len(self._padded), axis=0).ravel()
        cells = Sizes(sums.ravel(), np.arange(0, sums.size + 1, self.width))
        return replace(table, cells=cells, truth=table.truth[at], pred=table.pred[at])

    def aligned(self, other: Self) -> None:
        """Two models' clusters have nothing to do with each other."""
