"""The rows themselves, which a stream stores if its intervals do not follow from the other summaries.

The truth and the prediction are stored as the batch has read them, and are read again from that form:

====================  ==============================  ====================================
Rows                  Stored as ``flags``             Stored as ``scores``
====================  ==============================  ====================================
Numbers, multilabel   the truth                       the prediction
One score             1 if positive                   the scores
A score per class     the true class's column         the scores
Predicted labels      the true label's fingerprint    the predicted label's fingerprint
====================  ==============================  ====================================

``slots`` has each row's group, and ``groups`` its cluster.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, Column, cut, derive
from fastmetrics._inputs.batch import Batch, Layout, Schema, Settings
from fastmetrics._inputs.factorize import look_up
from fastmetrics._inputs.fingerprints import fingerprints
from fastmetrics._inputs.labels import Labels, positive_label
from fastmetrics._inputs.precision import BFLOAT16, dtype_name, named_dtype, rounded, unmarked
from fastmetrics._inputs.values import as_values
from fastmetrics._summaries.kind import ANY_ROWS, Archive, Columns, Json, Kind, Partial, Placement, Total
from fastmetrics._summaries.ranks.kind import dump_rows, load_rows
from fastmetrics._summaries.ranks.store import RowStore
from fastmetrics._summaries.ranks.stored import Chunk, StoredRows, spans_of
from fastmetrics._summaries.resampling import Sampling
from fastmetrics._types import Array, Label

if TYPE_CHECKING:
    from fastmetrics._summaries.rows import Grouping, Rows


class RowFacts(NamedTuple):
    """What holds for all the rows so far."""

    sampling: Sampling
    are_stored: bool
    largest_weight: float
    score_dtypes: list[str]
    """The names of those that predictions have come in."""

    def joined(self, other: RowFacts) -> RowFacts:
        ours, theirs = self.sampling, other.sampling
        if ours.has_cluster != theirs.has_cluster:
            raise ValueError("cluster must be given with all rows or with none.")
        sampling = ours._replace(has_weights=ours.has_weights or theirs.has_weights)
        largest = max(self.largest_weight, other.largest_weight)
        return RowFacts(sampling, self.are_stored, largest, sorted({*self.score_dtypes, *other.score_dtypes}))


class SampledSummary(NamedTuple):
    facts: RowFacts
    store: RowStore


@dataclass
class _SampledColumns(Columns):
    clusters: Array | None
    sampling: Sampling
    are_stored: bool


class SampledRows(Kind[_SampledColumns, SampledSummary]):
    """Stores rows ``always``, or else if they have clusters or, with ``if_matrix``, several scores each.

    With ``only_facts`` no metric is one of rows, so none is ever stored. ``has_counts`` says what weights are.
    """

    name, reads, stores_rows = "rows", "numbers", True

    def __init__(self, always: bool, if_matrix: bool, only_facts: bool, has_counts: bool) -> None:
        self._always, self._if_matrix = always, if_matrix
        self._only_facts, self._has_counts = only_facts, has_counts

    def read(self, batch: Batch) -> _SampledColumns:
        layout, clusters = batch.schema.layout, batch.clusters
        sampling = Sampling(batch.has_cluster, batch.weights is not None, batch.queries is not None)
        stored = not self._only_facts and (
            self._always or clusters is not None or (self._if_matrix and layout.has_many_problems)
        )
        y, p = _stored_form(batch) if stored else (np.empty(0), np.empty(0))
        has_own_checks = clusters is not None or (self._has_counts and sampling.has_weights)
        accepted = None if has_own_checks else ANY_ROWS
        return _SampledColumns(y, p, batch.weights, lambda: None, accepted, clusters, sampling, stored)

    def summarise(self, columns: _SampledColumns, bounds: Array | None) -> SampledSummary:
        raise TypeError("Rows that are in memory need not be stored.")

    def start(self, settings: Settings, store: RowStore) -> Total[SampledSummary]:
        return _SampledTotal(store)

    def dump(self, partial: Partial, archive: Archive) -> Json:
        assert isinstance(partial, _Sampled)
        facts = partial.facts._asdict() | {"sampling": partial.facts.sampling._asdict()}
        return {**facts, "chunks": dump_rows(partial.chunks, archive)}

    def load(self, entry: Json, archive: Archive, layout: Layout, groups: int | None) -> Partial:
        facts = RowFacts._make(entry[field] for field in RowFacts._fields)
        chunks = load_rows(entry["chunks"], archive, groups or 0, 2**32)
        return _Sampled(chunks, facts._replace(sampling=Sampling(**entry["sampling"])))


def _stored_form(batch: Batch) -> tuple[Column, Column]:
    if "numbers" in batch.settings.reads:
        return batch.numbers[0], batch.scores if batch.has_scores else batch.numbers[1]
    if batch.flags is not None:
        return derive(lambda flags: flags != 0, batch.truth), batch.pred
    if batch.multilabel or batch.has_scores:
        return batch.truth, batch.pred
    truth, pred, _ = batch.predicted_labels()
    return _fingerprints_of(truth), _fingerprints_of(pred)


def _fingerprints_of(labels: Labels) -> Column:
    if labels.names is None:  # An integer is its own.
        return labels.codes
    table = fingerprints(labels.names)
    return derive(lambda codes: look_up(codes, 0, table), labels.codes)


class RowReader:
    """Makes a batch of stored rows. ``classes`` are all those that a stream of predicted labels has met."""

    def __init__(self, settings: Settings, schema: Schema, facts: RowFacts, classes: list[Label]) -> None:
        reads = settings.reads - {"queries"}
        self._settings, self._score_dtypes = settings._replace(reads=reads), facts.score_dtypes
        self._names: Array | None = None
        """The labels that the stored truth stands for, unless it is they themselves."""
        self._label_of_flag: Array | None = None
        self._by_fingerprint: tuple[Array, Array] | None = None
        if "numbers" in reads or schema.layout.truth_columns:
            return
        if schema.column_classes:
            self._names = as_values(schema.column_classes, "labels")
        elif "scores" in reads:
            positive = positive_label(schema.binary_labels, settings.pos_label)
            negative = next((label for label in schema.binary_labels if label != positive), positive)
            self._label_of_flag = as_values([negative, positive], "y_true")
            self._settings = self._settings._replace(pos_label=None, labels=None)
        elif (names := as_values(classes, "y_true")).dtype.kind not in "bif":
            known = fingerprints(names)
            self._names, self._by_fingerprint = names, (np.sort(known), known.argsort())

    def truth(self, rows: StoredRows) -> Array:
        """In a form that does not depend on that of the prediction. Labels are their fingerprints."""
        labels = self._label_of_flag if self._names is None else self._names
        if labels is None or self._by_fingerprint is not None:
            return rows.flags
        return fingerprints(labels)[rows.flags.astype(np.intp)]

    def batch(self, rows: StoredRows) -> Batch:
        batch = self._batch(rows, self._as_given(rows.scores))
        batch.is_read_again = True
        return batch

    def _as_given(self, scores: Array) -> Array:
        """Stored scores, which have one dtype, such that a threshold cuts them as it did in their own."""
        if self._score_dtypes == ["bfloat16"]:
            return scores.view(BFLOAT16)
        threshold = self._settings.threshold
        if threshold is not None and len(self._score_dtypes) > 1:
            for dtype in map(named_dtype, self._score_dtypes):
                # In float32, 0.3 is not above a threshold of 0.3. Widened to float64, it would be.
                if dtype.kind == "f" and (tied := rounded(threshold, dtype)) > threshold:
                    scores = np.where(scores == tied, scores.dtype.type(threshold), scores)
        return scores

    def _batch(self, rows: StoredRows, pred: Array) -> Batch:
        truth = rows.flags
        if self._names is None:
            return Batch(self._settings, truth, pred, rows.weights, streaming=True)
        if self._by_fingerprint is None:
            return Batch.of_labels(self._settings, self._labels("y_true", truth), pred, rows.weights)
        known, places = self._by_fingerprint
        truth, pred = (places[known.searchsorted(column)] for column in (truth, pred))
        return Batch.of_labels(
            self._settings, self._labels("y_true", truth), self._labels("y_pred", pred), rows.weights
        )

    def _labels(self, argument: str, codes: Array) -> Labels:
        assert self._names is not None
        return Labels(argument, codes.astype(np.int64, copy=False), self._names.dtype, self._names)


@dataclass
class _Sampled(Partial):
    chunks: Iterable[Chunk]
    facts: RowFacts
    borrowed: bool = False
    """Whether the chunks point into the caller's arrays."""

    def stored_rows(self, slots: Array | None) -> Iterable[Chunk]:
        return self.chunks if slots is None else self._renumbered(slots.astype(np.int32))

    def _renumbered(self, slots: Array) -> Iterator[StoredRows]:
        for span in (span for chunk in self.chunks for span in spans_of([chunk])):
            rows = span.rows()
            assert rows.slots is not None
            yield rows._replace(slots=look_up(rows.slots, 0, slots))

    def without_rows(self) -> Partial:
        return replace(self, chunks=())


def _chunks(columns: _SampledColumns, groups: Array | None) -> Iterator[StoredRows]:
    step = max(1, 4 * CHUNK // max(columns.p.shape[1:], default=1))
    whole = columns.y, columns.p, columns.w, groups, columns.clusters
    for start in range(0, len(columns.p), step):
        yield StoredRows._make(cut(column, start, start + step) for column in whole).apply(_plain)


def _plain(column: Array) -> Array:
    return np.ascontiguousarray(unmarked(column), column.dtype.name)  # In the machine's byte order.


@dataclass
class _SampledTotal(Total[SampledSummary]):
    store: RowStore
    facts: RowFacts | None = None

    def partial_of(self, rows: Rows, grouping: Grouping | None) -> Partial:
        columns = rows.columns[SampledRows.name]
        assert isinstance(columns, _SampledColumns)
        largest = 1.0 if columns.w is None else float(columns.w[:].max())
        facts = RowFacts(columns.sampling, columns.are_stored, largest, [dtype_name(columns.p.dtype)])
        groups = grouping.codes if grouping is not None and columns.are_stored else None
        return _Sampled(_chunks(columns, groups), facts, borrowed=True)

    def plus(self, partial: Partial, placement: Placement | None, may_spill: bool) -> Self:
        assert isinstance(partial, _Sampled)
        facts = partial.facts if self.facts is None else self.facts.joined(partial.facts)
        chunks = partial.stored_rows(None if placement is None else placement.slots)
        # Renumbered rows may be views of another store's spill file, which is not this one's to keep.
        store = self.store.extended(chunks, partial.borrowed or placement is not None, may_spill)
        return replace(self, store=store, facts=facts)

    def snapshot(self) -> Partial:
        assert self.facts is not None
        return _Sampled(self.store.chunks(), self.facts)

    def overall(self) -> SampledSummary:
        assert self.facts is not None
        return SampledSummary(self.facts, self.store)

    def by_group(self, slots: Array) -> SampledSummary:
        return self.overall()

    def cells_per_group(self) -> int:
        return 0
