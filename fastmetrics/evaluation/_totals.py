"""The summaries of all the rows of a stream so far."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.batch import Batch, Schema
from fastmetrics._inputs.groups import KeyColumns
from fastmetrics._inputs.limits import fits
from fastmetrics._summaries.kind import Placement, Summary, Total
from fastmetrics._summaries.mergeable import GroupTable
from fastmetrics._summaries.ranks.store import HELD_SHARE, RowStore, Store
from fastmetrics._summaries.rows import Grouping, Rows
from fastmetrics._types import ArrayLike, Label
from fastmetrics.evaluation._group_index import GroupIndex
from fastmetrics.evaluation._plan import Plan
from fastmetrics.evaluation._subtotal import Subtotal, joined_schema
from fastmetrics.evaluation.intervals.options import options_for_rows


class Totals(NamedTuple):
    """``plus`` gives new totals, so whoever holds them commits a batch in one assignment, or not at all.

    As with each kind's ``Total``, old totals must be dropped once the new ones are in use.
    """

    plan: Plan
    of_kind: dict[str, Total[Summary]]
    rows: int = 0
    schema: Schema | None = None
    group_index: GroupIndex | None = None
    group_rows: GroupTable | None = None

    def read(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None,
        query: ArrayLike | None,
        cluster: ArrayLike | None,
    ) -> Batch:
        """The next batch, with named columns in the order of the earlier ones."""
        names = None if self.schema is None else self.schema.column_names
        options = options_for_rows(self.plan.intervals, cluster, sample_weight, query)
        batch = Batch(
            self.plan.settings, y_true, y_pred, sample_weight, streaming=True, column_names=names, query=query
        )
        if options is not None:
            batch.clusters = options.clusters(batch.size, batch.queries)
            batch.has_cluster = options.has_cluster
            self.plan.check_intervals(options, batch.schema.layout)
        return batch

    def subtotal_of(self, batch: Batch, rows: Rows, by: KeyColumns | None) -> Subtotal:
        """Check and summarise one batch. Rows that are to be stored still point into the caller's arrays."""
        grouping = None if by is None else Grouping(by, batch)
        partials = {name: total.partial_of(rows, grouping) for name, total in self.of_kind.items()}
        if grouping is None:
            return Subtotal(batch.size, batch.schema, partials)
        return Subtotal(batch.size, batch.schema, partials, grouping.keys, grouping.sizes())

    def plus_batch(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None,
        by: KeyColumns | None,
        may_spill: bool = True,
        query: ArrayLike | None = None,
        cluster: ArrayLike | None = None,
    ) -> Totals:
        batch = self.read(y_true, y_pred, sample_weight, query, cluster)
        return self.plus(self.subtotal_of(batch, self.plan.rows_of(batch), by), may_spill)

    def plus(self, subtotal: Subtotal, may_spill: bool = True) -> Totals:
        """The totals with more rows. It refuses those that do not go with the earlier ones."""
        schema = subtotal.schema
        if self.schema is not None:
            schema = self.schema if schema == self.schema else joined_schema(self.schema, schema)
            if (subtotal.keys is None) != (self.group_index is None):
                raise ValueError("by must be given with all rows or with none.")
        index = placement = group_rows = None
        if subtotal.keys is not None:
            names = [key.name for key in subtotal.keys]
            index = GroupIndex(names) if self.group_index is None else self.group_index.copy()
            placement = Placement(index.slots(subtotal.keys), len(index))
            table = (self.group_rows or GroupTable(np.zeros(0, np.int64))).with_room(placement.groups)
            group_rows = table.changed(placement.slots, table.cells()[placement.slots] + subtotal.group_rows)
        of_kind = {
            name: total.plus(subtotal.partials[name], placement, may_spill)
            for name, total in self.of_kind.items()
        }
        totals = Totals(self.plan, of_kind, self.rows + subtotal.rows, schema, index, group_rows)
        if schema is not self.schema or (self.plan.binary_of_labels and not schema.layout.thresholded):
            self.plan.check_classes(schema, totals.counted_classes)
        return totals

    def try_formulas(self) -> None:
        """Raise now what users' formulas would raise in a report, overall or in the groups of the latest rows."""
        assert self.schema is not None
        for metric in self.plan.metrics:
            if metric.recipe.fallible:
                total = self.of_kind[metric.recipe.kind.name]
                for summary in (total.overall(), total.latest_groups()):
                    if summary is not None:
                        metric.recipe.formula(summary, self.plan.context(self.schema))

    def counted_classes(self) -> list[Label]:
        """The labels that the summaries have met, in sorted order."""
        return next(filter(None, (total.classes() for total in self.of_kind.values())), [])

    def has_room_for(self, groups: int) -> bool:
        """Whether so many new groups, with no new class, are sure to stay within the limit on a summary."""
        widest = max(total.cells_per_group() for total in self.of_kind.values())
        return fits(2 * (len(self.group_index or ()) + groups) * widest)

    def snapshot(self) -> Subtotal | None:
        """Everything so far, which later rows do not change; None if there are no rows."""
        if self.schema is None:
            return None
        partials = {name: total.snapshot() for name, total in self.of_kind.items()}
        if self.group_index is None or self.group_rows is None:
            return Subtotal(self.rows, self.schema, partials)
        group_rows = self.group_rows.cells()[: len(self.group_index)].copy()
        return Subtotal(self.rows, self.schema, partials, self.group_index.keys(), group_rows)


def no_totals(plan: Plan, store_of: Callable[[str], RowStore]) -> Totals:
    """The totals before any rows. ``store_of(a kind's name)`` is where that kind may store rows."""
    for metric in plan.metrics:
        if metric.needs_all_rows:
            raise ValueError(f"{metric} needs all rows at once, so it cannot be computed in batches.")
    return Totals(
        plan, {name: kind.start(plan.settings, store_of(name)) for name, kind in plan.kinds.items()}
    )


def local_totals(plan: Plan, memory_limit: float = math.inf, spill_dir: str | None = None) -> Totals:
    """``no_totals`` in this process. The kinds that store rows share the limit."""
    others = max(sum(kind.stores_rows for kind in plan.kinds.values()) - 1, 0)
    # While one finishes its rows, the others only hold theirs.
    share = memory_limit / (1 + others * HELD_SHARE)
    return no_totals(plan, lambda name: Store(share, spill_dir))
