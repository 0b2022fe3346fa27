"""Queries in a stream.

A query with a key may get more rows at any time. So its rows are stored, with its number as their slot, and ranked
when a result is wanted. A row of matrices is a whole query, so only its values are kept.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial as bind
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, cut
from fastmetrics._inputs.errors import bad_value
from fastmetrics._inputs.factorize import look_up
from fastmetrics._inputs.groups import Key
from fastmetrics._inputs.numbering import Numbering
from fastmetrics._inputs.ordering import Ordering
from fastmetrics._inputs.queries import VARYING_WEIGHT, WHOLE_QUERIES, Queries, row_numbers, within_slots
from fastmetrics._summaries.kind import Columns, Partial, Placement, Total
from fastmetrics._summaries.mergeable import GroupTable
from fastmetrics._summaries.queries.means import QuerySums, ScaledSums, Scored, sums_of
from fastmetrics._summaries.ranks.kind import ScoreType
from fastmetrics._summaries.ranks.scores import as_scores
from fastmetrics._summaries.ranks.store import RowStore
from fastmetrics._summaries.ranks.stored import Chunk, StoredRows, spans_of
from fastmetrics._types import Array

if TYPE_CHECKING:
    from fastmetrics._summaries.queries.kind import QueryColumns, QueryMeans
    from fastmetrics._summaries.rows import Grouping, Rows

SIZE, WEIGHT, GROUP, VALUES = range(4)
"""The columns of a table of finished queries. The measures' values come last, from VALUES on."""


@dataclass
class Finished(Partial):
    """Queries that came as rows of matrices."""

    table: Array
    clusters: Array | None = None


@dataclass
class Unfinished(Partial):
    """Rows, whose slots are their queries' places in ``key``, ``sizes``, ``weights`` and ``clusters``."""

    key: Key
    sizes: Array
    weights: Array | None
    clusters: Array | None
    chunks: Iterable[Chunk]
    scores: ScoreType
    first_rows: Callable[[], Array] | None = None
    """For a batch, gives each query's first row, which an error can name."""
    numbers: Array | None = None
    """The slots that its queries' rows are to have instead."""

    def stored_rows(self, slots: Array | None) -> Iterable[Chunk]:
        return self.chunks if slots is None and self.numbers is None else self._renumbered(slots)

    def _renumbered(self, slots: Array | None) -> Iterator[StoredRows]:
        numbers, groups = (
            None if table is None else table.astype(np.int32) for table in (self.numbers, slots)
        )
        for chunk in self.chunks:
            for span in spans_of([chunk]):
                rows = span.rows()
                yield rows._replace(
                    slots=_looked_up(rows.slots, numbers), groups=_looked_up(rows.groups, groups)
                )

    def without_rows(self) -> Partial:
        return replace(self, chunks=())

    def numbered_as(self, whole: Partial) -> Partial:
        assert isinstance(whole, Unfinished)
        numbering, _ = Numbering("query").with_key(whole.key)
        return replace(self, numbers=numbering.with_key(self.key)[1])


def _looked_up(codes: Array | None, table: Array | None) -> Array | None:
    return codes if codes is None or table is None else look_up(codes, 0, table)


def _chunks(columns: Columns, codes: Array, groups: Array | None) -> Iterator[StoredRows]:
    """A batch as stored rows, a bounded number at a time."""
    for start in range(0, len(codes), 4 * CHUNK):
        rows = slice(start, start + 4 * CHUNK)
        relevance = columns.y[rows]
        grades = np.minimum(relevance, np.uint8(255)).astype(np.uint8)
        if not (grades == relevance).all():
            grades = relevance.astype(np.float64)
        of_groups = cut(groups, rows.start, rows.stop)
        yield StoredRows(grades, as_scores(columns.p[rows])[:], None, codes[rows], of_groups)


class _Keyed(NamedTuple):
    """The queries so far, numbered as they came, with each one's rows and weight."""

    name: str
    scores: ScoreType
    numbering: Numbering
    sizes: GroupTable
    weights: GroupTable | None = None
    """None until a batch has weights."""
    clusters: GroupTable | None = None

    def plus(self, added: Unfinished) -> tuple[_Keyed, Array]:
        """These queries and some more, and the numbers of those."""
        numbering, numbers = self.numbering.with_key(added.key)
        sizes = self.sizes.with_room(numbering.size, "queries")
        sizes = sizes.changed(numbers, sizes.cells()[numbers] + added.sizes)
        weights = None
        if self.weights is not None or added.weights is not None:
            weights = (self.weights or GroupTable(np.ones(self.numbering.size))).with_room(numbering.size)
            given = np.ones(len(numbers)) if added.weights is None else added.weights
            earlier = weights.cells()[numbers]
            differs = np.flatnonzero((numbers < self.numbering.size) & (given != earlier))
            if len(differs):
                raise _varying_weight(added, differs, given, earlier)
            weights = weights.changed(numbers, given.copy())
        clusters = None
        if added.clusters is not None:
            clusters = (self.clusters or GroupTable(added.clusters[:0])).with_room(numbering.size)
            is_split = (numbers < self.numbering.size) & (added.clusters != clusters.cells()[numbers])
            if self.clusters is not None and is_split.any():
                raise _split_query(added, np.flatnonzero(is_split))
            clusters = clusters.changed(numbers, added.clusters.copy())
        return _Keyed(
            self.name, self.scores.joined(added.scores), numbering, sizes, weights, clusters
        ), numbers

    def key(self) -> Key:
        return self.numbering.key(self.name, np.arange(self.numbering.size))

    def columns(self) -> tuple[Array, Array | None, Array | None]:
        """Copies of the sizes, the weights and the clusters."""
        count = self.numbering.size
        return self.sizes.cells()[:count].copy(), _first(self.weights, count), _first(self.clusters, count)


def _first(table: GroupTable | None, count: int) -> Array | None:
    return None if table is None else table.cells()[:count].copy()


def _split_query(added: Unfinished, split: Array) -> ValueError:
    if added.first_rows is None:
        return ValueError(f"The query {added.key.column()[split[0]]} has two clusters: {WHOLE_QUERIES}.")
    return bad_value(
        "cluster", "a second value for one query", int(added.first_rows()[split].min()), WHOLE_QUERIES
    )


def _varying_weight(added: Unfinished, differs: Array, given: Array, earlier: Array) -> ValueError:
    if added.first_rows is None:
        query = differs[0]
        return ValueError(
            f"The query {added.key.column()[query]} has the weights {earlier[query]} and {given[query]}: "
            f"{VARYING_WEIGHT}."
        )
    rows = added.first_rows()
    query = differs[rows[differs].argmin()]
    advice = f"Its earlier rows had {earlier[query]}."
    return bad_value(
        "sample_weight", f"the value {given[query]}", int(rows[query]), VARYING_WEIGHT, advice=advice
    )


@dataclass
class QueryTotal(Total[QuerySums]):
    """All batches have ``keyed`` queries, or all have ``finished`` ones."""

    kind: QueryMeans
    store: RowStore
    groups: int = 0
    keyed: _Keyed | None = None
    finished: GroupTable = field(default_factory=lambda: GroupTable(np.zeros((0, 0))))
    finished_clusters: GroupTable | None = None

    def partial_of(self, rows: Rows, grouping: Grouping | None) -> Partial:
        columns: QueryColumns = rows.columns[self.kind.name]  # type: ignore[assignment]
        groups, queries = None if grouping is None else grouping.codes, columns.queries
        if queries is None:
            scored = self.kind.scored(columns, None)
            table = np.empty((rows.size, VALUES + len(scored.values)))
            table[:, SIZE], table[:, VALUES:] = scored.rows, scored.values.T
            table[:, WEIGHT] = 1 if scored.weights is None else scored.weights
            table[:, GROUP] = 0 if groups is None else groups
            return Finished(table, columns.clusters)
        relevance, scores = columns.y[:], columns.p[:]
        if not (
            relevance.min() >= 0 and float(relevance.max()) <= self.kind.domain.high and scores.max() < np.inf
        ):
            columns.check()
        return Unfinished(
            queries.key(),
            queries.sizes(),
            queries.weights(columns.w),
            None if columns.clusters is None else columns.clusters[queries.first_rows()],
            _chunks(columns, queries.codes, groups),
            ScoreType.of(scores),
            queries.first_rows,
        )

    def plus(self, partial: Partial, placement: Placement | None, may_spill: bool) -> Self:
        slots, groups = placement or (None, 0)
        if isinstance(partial, Finished):
            added = partial.table.copy()
            if slots is not None:
                added[:, GROUP] = slots[added[:, GROUP].astype(np.int64)]
            clusters = (
                None if partial.clusters is None else _longer(self.finished_clusters, partial.clusters.copy())
            )
            return replace(
                self, groups=groups, finished=_longer(self.finished, added), finished_clusters=clusters
            )
        assert isinstance(partial, Unfinished)
        earlier = self.keyed or _Keyed(
            partial.key.name, partial.scores, Numbering("query"), GroupTable(np.zeros(0, np.int64))
        )
        keyed, numbers = earlier.plus(partial)
        chunks = replace(partial, numbers=numbers).stored_rows(slots)
        return replace(self, groups=groups, keyed=keyed, store=self.store.extended(chunks, True, may_spill))

    def _scored(self) -> Scored:
        table, clusters = self._finished(), _first(self.finished_clusters, self.finished.groups)
        return Scored(
            table[:, VALUES:].T.copy(), table[:, SIZE].astype(np.int64), table[:, WEIGHT].copy(), clusters
        )

    def _finished(self) -> Array:
        return self.finished.cells()[: self.finished.groups]

    def snapshot(self) -> Partial:
        if self.keyed is None:
            return Finished(self._finished().copy(), _first(self.finished_clusters, self.finished.groups))
        return Unfinished(self.keyed.key(), *self.keyed.columns(), self.store.chunks(), self.keyed.scores)

    def overall(self) -> QuerySums:
        if self.keyed is None:
            scored, key = self._scored(), row_numbers(self.finished.groups)
        else:
            (sizes, weights, clusters), key = self.keyed.columns(), self.keyed.key()
            values = self.store.by_whole_slots(sizes, bind(_values_of, self.kind))
            by_key = key.codes.argsort()
            scored = Scored(np.concatenate(values, axis=1), sizes, weights, clusters).take(by_key)
            key = key._replace(codes=key.codes[by_key])
        return sums_of(scored, self.kind.measures)._replace(key=key)

    def by_group(self, slots: Array) -> QuerySums:
        if self.keyed is None:
            return self._by_group(self._scored(), self._finished()[:, GROUP].astype(np.int32), slots)
        sizes, weights, clusters = self.keyed.columns()
        if self.kind.keeps_queries:
            ranges = self.store.by_whole_slots(sizes, bind(_in_groups, self.kind))
            values, rows, groups, numbers = (np.concatenate(parts, axis=-1) for parts in zip(*ranges))
            by_key = self.keyed.key().codes[numbers].argsort(kind="stable")
            of_queries = Scored(np.empty((0, len(sizes))), sizes, weights, clusters).take(numbers)
            return self._by_group(
                of_queries._replace(values=values, rows=rows).take(by_key), groups[by_key], slots
            )
        total = ScaledSums.zeros(self.groups, len(self.kind.measures))
        for groups, of_range in self.store.by_whole_slots(sizes, bind(_sums_by_group, self.kind, weights)):
            total.add(groups, of_range)
        return QuerySums(total.in_range()[slots], self.kind.measures)

    def _by_group(self, scored: Scored, groups: Array, slots: Array) -> QuerySums:
        """The summary of these slots, which are all the groups in some order."""
        order = Ordering(look_up(groups, 0, slots.argsort().astype(np.int32)), self.groups)
        return sums_of(scored.take(order.apply(np.arange(len(groups)))), self.kind.measures, order.bounds)

    def cells_per_group(self) -> int:
        return 3 * len(self.kind.measures)


def _longer(table: GroupTable | None, added: Array) -> GroupTable:
    table = table if table is not None and table.groups else GroupTable(added[:0])
    places = np.arange(table.groups, table.groups + len(added))
    return table.with_room(table.groups + len(added), "queries").changed(places, added)


def _scored(kind: QueryMeans, rows: StoredRows, queries: Queries) -> Scored:
    return kind.scored(Columns(rows.flags, rows.scores, None, lambda: None, None), queries)


def _values_of(kind: QueryMeans, rows: StoredRows) -> Array:
    """The measures of the queries that these rows make up, in the order of their numbers."""
    assert rows.slots is not None
    return _scored(kind, rows, Queries(rows.slots - rows.slots.min())).values


def _in_groups(kind: QueryMeans, rows: StoredRows) -> tuple[Array, Array, Array, Array]:
    """For each query within a group: its measures, its rows, the group and the query's number."""
    assert rows.slots is not None and rows.groups is not None
    pairs, groups, numbers = within_slots(rows.slots, rows.groups)
    scored = _scored(kind, rows, pairs)
    return scored.values, scored.rows, groups, numbers


def _sums_by_group(kind: QueryMeans, weights: Array | None, rows: StoredRows) -> tuple[Array, ScaledSums]:
    """The groups that these whole queries have rows in, and what the queries add to their sums."""
    values, sizes, groups, numbers = _in_groups(kind, rows)
    scored = Scored(values, sizes, None if weights is None else weights[numbers])
    present, starts = np.unique(groups, return_index=True)
    return present, ScaledSums.of(scored, kind.measures, np.append(starts, len(groups)))
