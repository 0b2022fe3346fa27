"""Means over queries as a kind of summary."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from fastmetrics._inputs.arrays import INT64, Column, derive, native
from fastmetrics._inputs.batch import Batch, Layout, Settings
from fastmetrics._inputs.domains import LARGEST, WEIGHT, Domain
from fastmetrics._inputs.factorize import INTEGERS, span
from fastmetrics._inputs.queries import Queries, row_numbers, within_slots
from fastmetrics._inputs.saved_values import dump_key, load_key
from fastmetrics._summaries.kind import Archive, Columns, Json, Kind, Observations, Partial, Total
from fastmetrics._summaries.queries.lists import measured
from fastmetrics._summaries.queries.means import QueryResampler, QuerySums, Scored, sums_of
from fastmetrics._summaries.queries.measures import RELEVANCE, QueryMeasure
from fastmetrics._summaries.queries.stream import VALUES, Finished, QueryTotal, Unfinished
from fastmetrics._summaries.ranks.kind import ScoreType, dump_chunks, load_chunks
from fastmetrics._summaries.ranks.scores import as_scores
from fastmetrics._summaries.resampling import Design, Resampler
from fastmetrics._summaries.slots import bounds_of, slot_of_each
from fastmetrics._types import Array

if TYPE_CHECKING:
    from fastmetrics._summaries.ranks.store import RowStore

SCORE = Domain(-np.inf, LARGEST)
"""A score of -inf marks an item that was not retrieved."""


@dataclass
class QueryColumns(Columns):
    """Relevance and scores: two vectors with their queries, or two matrices with a query in each row."""

    queries: Queries | None
    """Those of the batch's rows, in their own order."""
    moved_codes: Column | None = None
    """Each row's query, once rows have been reordered or selected."""
    clusters: Array | None = None
    """In a stream, those of the batch's rows, if they were given."""

    def moved(self, move: Callable[[Column], Column]) -> Self:
        if self.queries is None:
            return super().moved(move)
        codes = self.queries.codes if self.moved_codes is None else self.moved_codes
        return replace(super().moved(move), moved_codes=move(codes))

    def in_slots(self, bounds: Array | None) -> tuple[Queries | None, Array | None]:
        """The queries, each being its rows within one slot, and the slots' bounds among them."""
        if self.queries is None or (bounds is None and self.moved_codes is None):
            return self.queries, bounds
        codes = (self.queries.codes if self.moved_codes is None else self.moved_codes)[:]
        if bounds is None:
            return Queries(codes), None
        pairs, slot_of_pairs, _ = within_slots(codes, slot_of_each(bounds))
        return pairs, bounds_of(slot_of_pairs, len(bounds) - 1)


class QueryMeans(Kind[QueryColumns, QuerySums]):
    """The means of some measures over queries. All of them share one grouping and one ordering of the rows."""

    name, reads, compares_rows, stores_rows = "queries", "queries", True, True
    keeps_queries = False
    """Whether a stream's summary of groups has the queries behind it, as intervals need."""

    def __init__(self, *measures: QueryMeasure) -> None:
        # The order is fixed, so that evaluators merge however they list their metrics.
        self.measures = tuple(sorted(set(measures), key=lambda measure: str(measure.described())))
        self.domain = min((measure.domain for measure in measures), key=lambda domain: domain.high)

    def joined(self, other: Self) -> Self:
        return type(self)(*self.measures, *other.measures)

    def read(self, batch: Batch) -> QueryColumns:
        relevance, scores = batch.lists
        if scores.itemsize > 8:
            scores = as_scores(scores.ravel())[:].reshape(scores.shape)  # Refuses digits that would be lost.
        check = partial(self._check, relevance, scores)
        clusters = batch.clusters if batch.has_cluster else None
        return QueryColumns(relevance, scores, batch.weights, check, None, batch.queries, None, clusters)

    def _check(self, relevance: Column, scores: Array) -> None:
        RELEVANCE.check(relevance, "y_true")
        self.domain.check(relevance, "y_true")
        SCORE.check(scores, "y_pred")

    def scored(self, columns: Columns, queries: Queries | None) -> Scored:
        """Check the rows, and measure each query. Without ``queries``, each row of the matrices is one."""
        if queries is None:
            WEIGHT.check(columns.w, "sample_weight")
            rows, width = columns.p.shape
            relevance, scores = flattened(columns.y), flattened(columns.p)
            bounds = np.arange(rows + 1, dtype=np.int64) * width
            values = measured(relevance, scores, bounds, self.measures, self.domain, columns.check)
            return Scored(values, np.diff(bounds), None if columns.w is None else columns.w[:].copy())
        relevance, scores = queries.together(narrowed(columns.y, queries)), queries.together(columns.p)
        values = measured(relevance, scores, queries.bounds, self.measures, self.domain, columns.check)
        return Scored(queries.by_number(values), queries.sizes(), queries.weights(columns.w))

    def summarise(self, columns: QueryColumns, bounds: Array | None) -> QuerySums:
        queries, slots = columns.in_slots(bounds)
        summary = sums_of(self.scored(columns, queries), self.measures, slots)
        if bounds is not None:
            return summary
        return summary._replace(key=row_numbers(len(columns.p)) if queries is None else queries.key())

    def cells(self, summary: QuerySums) -> Array:
        return summary.sums

    def with_cells(self, summary: QuerySums, cells: Array) -> QuerySums:
        return QuerySums(cells, self.measures)

    def observations(self, columns: QueryColumns, summary: QuerySums, bounds: Array | None) -> Observations:
        assert summary.scored is not None and summary.bounds is not None
        values, rows, weights, _ = summary.scored

        def first_rows() -> Array:
            queries, _ = columns.in_slots(bounds)
            return np.arange(len(rows)) if queries is None else queries.first_rows()

        as_rows = QueryColumns(rows, values.T, weights, columns.check, None, None)
        return Observations(_ScoredQueries(*self.measures), as_rows, summary.bounds, first_rows)

    def observed(self, summary: QuerySums) -> tuple[Observations, Array | None]:
        assert summary.scored is not None
        matrices = QueryColumns(summary.scored.rows, summary.scored.values, None, lambda: None, None, None)
        return self.observations(matrices, summary, None), summary.scored.clusters

    def with_variances(self) -> Self:
        kind = type(self)(*self.measures)
        kind.keeps_queries = True
        return kind

    def start(self, settings: Settings, store: RowStore) -> Total[QuerySums]:
        return QueryTotal(self, store)

    def _described(self) -> Json:
        return [measure.described() for measure in self.measures]

    def dump(self, partial: Partial, archive: Archive) -> Json:
        assert isinstance(partial, Finished | Unfinished)
        clusters = None if partial.clusters is None else archive.put(partial.clusters)
        if isinstance(partial, Finished):
            return {"measures": self._described(), "table": archive.put(partial.table), "clusters": clusters}
        return {
            "key": dump_key(partial.key, archive.put),
            "sizes": archive.put(partial.sizes),
            "weights": None if partial.weights is None else archive.put(partial.weights),
            "clusters": clusters,
            **dump_chunks(partial.chunks, partial.scores, archive),
        }

    def load(self, entry: Json, archive: Archive, layout: Layout, groups: int | None) -> Partial:
        clusters = entry.get("clusters") and archive.get(entry["clusters"])
        if "table" in entry:
            table = archive.get(entry["table"])
            if entry["measures"] != self._described() or table.shape[1:] != (VALUES + len(self.measures),):
                raise ValueError("its table of queries is not that of its metrics")
            return Finished(table, clusters)
        key, sizes = load_key(entry["key"], archive.get), archive.get(entry["sizes"])
        weights = entry["weights"] and archive.get(entry["weights"])
        chunks = load_chunks(entry, archive, len(key.codes), groups or 0)
        return Unfinished(
            key, sizes, weights, clusters, chunks, ScoreType(entry["score_dtype"], entry["huge_scores"])
        )


class _ScoredQueries(QueryMeans):
    """The same summary from a row for each query, which has its size in ``y`` and its values in ``p``."""

    def summarise(self, columns: QueryColumns, bounds: Array | None) -> QuerySums:
        return sums_of(_as_scored(columns), self.measures, bounds)

    def resampler(self, columns: QueryColumns, summary: QuerySums, design: Design) -> Resampler[QuerySums]:
        return QueryResampler(_as_scored(columns), self.measures, design)


def _as_scored(columns: Columns) -> Scored:
    weights = None if columns.w is None else columns.w[:]
    return Scored(np.ascontiguousarray(columns.p[:].T), columns.y[:], weights)


def flattened(matrix: Column) -> Column:
    return matrix[:].reshape(-1)


def narrowed(relevance: Column, queries: Queries) -> Column:
    """Small grades as bytes if rows must be moved, since those move several times as fast."""
    if queries.adjacent or relevance.dtype.kind not in "iu" or relevance.dtype.itemsize == 1:
        return relevance
    low, high = span(native(relevance[:], INTEGERS, INT64))
    return derive(lambda grades: grades.astype(np.uint8), relevance) if 0 <= low <= high < 256 else relevance
