"""Confusion counts as a kind of summary."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from fastmetrics._inputs.batch import Batch, Settings
from fastmetrics._inputs.labels import Labels, same_family, union
from fastmetrics._inputs.saved_values import dump_values, load_values
from fastmetrics._summaries.counts.by_group import count_by_group
from fastmetrics._summaries.counts.counting import Counts, count, count_weights
from fastmetrics._summaries.counts.indicators import count_dense
from fastmetrics._summaries.counts.resampler import CountResampler, FixedTotalResampler, IndicatorResampler
from fastmetrics._summaries.kind import Accepted, Archive, Columns, Json, Partial, Placement, Total
from fastmetrics._summaries.mergeable import Mergeable, MergedTotal, Summarised
from fastmetrics._summaries.resampling import Design, Resampler
from fastmetrics._types import Array, Label

if TYPE_CHECKING:
    from fastmetrics._summaries.ranks.store import RowStore
    from fastmetrics._summaries.rows import Grouping, Rows

STREAM_MATRIX_CLASSES, LISTED_MATRIX_CLASSES = 256, 4096
"""A stream keeps a confusion matrix for so many classes, and for so many if ``labels`` lists them."""


@dataclass
class LabelColumns(Columns):
    """Codes of true and of predicted labels. Label indicators come as plain ``Columns``."""

    codings: tuple[Labels, Labels]
    """What the codes of ``y`` and of ``p`` stand for."""
    thresholded: bool

    def labels(self) -> tuple[Labels, Labels]:
        truth, pred = self.codings
        return (
            Labels(truth.argument, self.y, truth.dtype, truth.names),
            Labels(pred.argument, self.p, pred.dtype, pred.names),
        )


class ConfusionCounts(Mergeable[Columns, Counts]):
    """Each class's TP, FP and FN.

    ``needs_matrix`` asks for the whole confusion matrix, however large. ``needs_total`` says that a metric
    depends on the number of rows, and not only on the counts' proportions.
    """

    name, reads = "counts", "labels"

    def __init__(self, needs_matrix: bool = False, needs_total: bool = False) -> None:
        self.needs_matrix, self.needs_total = needs_matrix, needs_total
        self.matrix_classes = math.inf if needs_matrix else 0

    def joined(self, other: Self) -> Self:
        if other is self:
            return self
        return type(self)(self.needs_matrix or other.needs_matrix, self.needs_total or other.needs_total)

    def read(self, batch: Batch) -> Columns:
        if batch.multilabel:
            indicators, domain = batch.predicted_indicators()
            accepted = Accepted(pred=domain if batch.has_scores else None)
            return Columns(batch.truth, indicators, batch.weights, batch.checker(domain), accepted)
        truth, pred, score_domain = batch.predicted_labels()
        thresholded = batch.schema.layout.thresholded
        accepted = Accepted(
            pred=score_domain,
            new_classes=not (batch.has_scores or self.needs_matrix),
            rows_sum_to_one=thresholded,
        )
        w = count_weights(batch.given_weights, batch.size)
        check = batch.checker(score_domain)
        return LabelColumns(truth.codes, pred.codes, w, check, accepted, (truth, pred), thresholded)

    def summarise(self, columns: Columns, bounds: Array | None, matrix_classes: float = 0) -> Counts:
        """``matrix_classes`` asks for a whole matrix if there are no more classes than that."""
        if not isinstance(columns, LabelColumns):
            return count_dense(columns.y, columns.p, columns.w, columns.check, bounds)[0]
        matrix_classes = 2 if columns.thresholded else max(self.matrix_classes, matrix_classes)
        counts = count(*columns.labels(), columns.w, columns.check, bounds, matrix_classes)
        if columns.thresholded and (counts.classes[0] < 0 or counts.classes[-1] > 1):
            columns.check()
        return counts

    def summarise_groups(self, columns: Columns, overall: Counts, grouping: Grouping) -> Counts:
        if not isinstance(columns, LabelColumns):
            return super().summarise_groups(columns, overall, grouping)
        return count_by_group(
            *columns.labels(),
            columns.w,
            overall.classes,
            grouping.column,
            grouping.count,
            self.matrix_classes,
        )

    def cells(self, summary: Counts) -> Array:
        return summary.cells

    def with_cells(self, summary: Counts, cells: Array) -> Counts:
        return Counts(summary.classes, cells, summary.has_matrix)

    def classes(self, summary: Counts) -> list[Label]:
        return summary.classes.tolist()

    def resampler(self, columns: Columns, summary: Counts, design: Design) -> Resampler[Counts]:
        if not isinstance(columns, LabelColumns):
            return IndicatorResampler(columns, summary, design)
        if self.needs_total:
            return FixedTotalResampler(columns, summary, design, self.needs_matrix)
        return CountResampler(columns, summary.classes, design, self.needs_matrix)

    def aligned(self, a: Counts, b: Counts) -> tuple[Counts, Counts]:
        if a.classes is b.classes and a.has_matrix == b.has_matrix:
            return a, b
        same_family(b.classes.dtype, "y_true", a.classes.dtype, "an earlier y_true")
        return a.aligned(b)

    def add(self, a: Array, b: Array) -> Array:
        total = a + b
        # Integer weights would soon wrap around. On a few cells, `argmax` takes a fraction of `max`'s time.
        if total.dtype.kind == "i" and total.item(total.argmax()) >= 2**61:
            return np.add(a, b, dtype=float)
        return total

    def start(self, settings: Settings, store: RowStore) -> Total[Counts]:
        listed = (
            0
            if settings.labels is None or len(settings.labels) > LISTED_MATRIX_CLASSES
            else len(settings.labels)
        )
        return _CountsTotal(self, matrix_classes=max(self.matrix_classes, STREAM_MATRIX_CLASSES, listed))

    def dump_summary(self, summary: Counts, archive: Archive) -> Json:
        return {
            "classes": dump_values(summary.classes, archive.put),
            "cells": archive.put(summary.cells),
            "square": summary.has_matrix,
        }

    def load_summary(self, entry: Json, archive: Archive) -> Counts:
        return Counts(
            load_values(entry["classes"], archive.get), archive.get(entry["cells"]), entry["square"]
        )


@dataclass
class _CountsTotal(MergedTotal[Counts]):
    """Keeps a confusion matrix of all rows while their classes are few, whether or not a metric needs it."""

    kind: ConfusionCounts
    matrix_classes: float = 0

    def partial_of(self, rows: Rows, grouping: Grouping | None) -> Partial:
        still_fits = self.summary is None or self.summary.has_matrix
        overall = self.kind.summarise(
            rows.columns[self.kind.name], None, self.matrix_classes if still_fits else 0
        )
        return Summarised(overall, self._groups_of(rows, overall, grouping))

    def plus(self, partial: Partial, placement: Placement | None, may_spill: bool) -> Self:
        assert isinstance(partial, Summarised)
        if self._outgrows_matrix(partial.overall):
            partial = replace(partial, overall=partial.overall.as_margins())
        if partial.groups is not None and not self.kind.needs_matrix:
            partial = replace(partial, groups=partial.groups.as_margins())
        return super().plus(partial, placement, may_spill)

    def _outgrows_matrix(self, added: Counts) -> bool:
        earlier = self.summary
        if earlier is None or len(earlier.classes) + len(added.classes) <= self.matrix_classes:
            return False
        same_family(added.classes.dtype, "y_true", earlier.classes.dtype, "an earlier y_true")
        return earlier.has_matrix and len(union(earlier.classes, added.classes)) > self.matrix_classes
