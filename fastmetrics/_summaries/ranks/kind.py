"""Rank sums as a kind of summary. They do not merge, so a stream stores the scored rows themselves."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self, cast

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, cut
from fastmetrics._inputs.batch import Batch, Layout, Settings
from fastmetrics._inputs.domains import FINITE, Domain
from fastmetrics._inputs.factorize import look_up
from fastmetrics._inputs.limits import refuse_size
from fastmetrics._inputs.precision import common_dtype_name, dtype_name, has_huge_integers, named_dtype
from fastmetrics._kernels.curves import PARTIAL
from fastmetrics._summaries.counts.counting import count_flags
from fastmetrics._summaries.kind import Accepted, Archive, Columns, Json, Kind, Partial, Placement, Total
from fastmetrics._summaries.ranks.batching import DIRECT_ROWS
from fastmetrics._summaries.ranks.cells import Cells, knots_of
from fastmetrics._summaries.ranks.curves import Ranking
from fastmetrics._summaries.ranks.models import records_of_models
from fastmetrics._summaries.ranks.problems import Block, Decomposition, blocks, problem_sums
from fastmetrics._summaries.ranks.records import NO_EXTRAS, ExtraSums, RankSums
from fastmetrics._summaries.ranks.resampler import RankResampler
from fastmetrics._summaries.ranks.scores import CODINGS, as_scores
from fastmetrics._summaries.ranks.store import RowStore
from fastmetrics._summaries.ranks.stored import Chunk, SlotView, StoredRows, spans_of
from fastmetrics._summaries.resampling import Design, Gather, Resampler
from fastmetrics._summaries.slots import Check, unexplained
from fastmetrics._summaries.sums.adding import is_spoiled
from fastmetrics._summaries.sums.losses import GIVEN
from fastmetrics._types import Array

if TYPE_CHECKING:
    from fastmetrics._summaries.rows import Grouping, Rows

_EXACT_AS_FLOATS = Domain(1 - 2.0**53, 2.0**53 - 1)


@dataclass
class RankColumns(Columns):
    """Flags and a vector of scores; or else true columns or indicators, and a matrix of scores."""

    problems: int
    """Into how many binary problems the rows decompose."""


class Ranks(Kind[RankColumns, RankSums]):
    """The sums over ranked rows from which areas follow, for each binary problem of a decomposition.

    ``needs_positive`` says that it matters which of two classes is the positive one.
    """

    reads, compares_rows, stores_rows = "scores", True, True

    def __init__(
        self, decomposition: Decomposition, extras: ExtraSums = NO_EXTRAS, needs_positive: bool = False
    ) -> None:
        self.name = f"ranks:{decomposition}"
        self.decomposition, self.extras, self.needs_positive = decomposition, extras, needs_positive

    def joined(self, other: Self) -> Self:
        extras = self.extras.joined(other.extras)
        return type(self)(self.decomposition, extras, self.needs_positive or other.needs_positive)

    def problems(self, layout: Layout) -> int:
        columns = layout.pred_columns
        if self.decomposition == "micro" or not columns or (columns == 2 and not layout.truth_columns):
            return 1
        return columns * columns if self.decomposition == "ovo" else columns

    def read(self, batch: Batch) -> RankColumns:
        pooled = self.decomposition == "micro" and batch.scores.ndim == 2
        two = None if pooled else batch.two_classes(either_positive=not self.needs_positive, only_ranked=True)
        truth, scores = two or (batch.truth, batch.scores)
        domain = FINITE if scores.dtype.kind == "f" else _EXACT_AS_FLOATS
        accepted = Accepted(pred=domain, rows_sum_to_one=two is not None)
        return RankColumns(
            truth, scores, batch.weights, batch.checker(FINITE), accepted, self.problems(batch.schema.layout)
        )

    def blocks(self, columns: RankColumns) -> Iterator[Block]:
        scores = cast(Array, columns.p)
        if scores.ndim == 1:
            return iter([Block(columns.y, as_scores(scores))])
        return blocks(columns.y, scores, self.decomposition)

    def summarise(self, columns: RankColumns, bounds: Array | None) -> RankSums:
        records = problem_sums(self.blocks(columns), columns.w, columns.check, self.extras, bounds)
        return RankSums(records, self.extras)

    def summarise_models(
        self, columns: RankColumns, scores: Sequence[Array], check: Check
    ) -> RankSums | None:
        if len(columns.p) > DIRECT_ROWS // 2:
            return None
        weights = None if columns.w is None else columns.w[:]
        records = records_of_models(columns.y[:], scores, weights, check, self.extras)
        return RankSums(records[:, None], self.extras)

    def cells(self, summary: RankSums) -> Array:
        return summary.records

    def with_cells(self, summary: RankSums, cells: Array) -> RankSums:
        return RankSums(cells, summary.extras)

    def with_variances(self) -> Self:
        return type(self)(self.decomposition, self.extras._replace(spread=True), self.needs_positive)

    def resampler(self, columns: RankColumns, summary: RankSums, design: Design) -> Resampler[RankSums]:
        return RankResampler(self, columns, summary.records, design)

    @property
    def can_linearise(self) -> bool:
        return self.decomposition in ("ovr", "micro")

    def landmarks(self, summary: RankSums, gather: Gather[RankColumns], rows: int, weight: float) -> Array:
        return knots_of(summary, gather, rows, weight)

    def linearised(
        self, columns: RankColumns, summary: RankSums, design: Design, landmarks: Array | None
    ) -> Cells:
        assert landmarks is not None
        return Cells(summary, landmarks, columns, design)

    def start(self, settings: Settings, store: RowStore) -> Total[RankSums]:
        return _StoredTotal(self, store)

    def dump(self, partial: Partial, archive: Archive) -> Json:
        assert isinstance(partial, _ScoredRows)
        return dump_chunks(partial.chunks, partial.scores, archive)

    def load(self, entry: Json, archive: Archive, layout: Layout, groups: int | None) -> Partial:
        problems = self.problems(layout)
        chunks = load_chunks(entry, archive, problems * (groups or 1))
        return _ScoredRows(chunks, problems, ScoreType(entry["score_dtype"], entry["huge_scores"]))


def dump_chunks(chunks: Iterable[Chunk], scores: ScoreType, archive: Archive) -> Json:
    """The saved form of scored rows."""
    return {
        "chunks": dump_rows(chunks, archive),
        "score_dtype": scores.dtype_name,
        "huge_scores": scores.huge,
    }


def dump_rows(chunks: Iterable[Chunk], archive: Archive) -> Json:
    return [
        {
            field: None if column is None else archive.put(column)
            for field, column in span.rows()._asdict().items()
        }
        for span in spans_of(chunks)
    ]


def load_chunks(entry: Json, archive: Archive, slots: int, groups: int = 0) -> Iterator[StoredRows]:
    """The inverse of ``dump_chunks``, for rows of so many slots and groups."""
    for rows in load_rows(entry["chunks"], archive, slots, groups):
        if rows.scores.dtype not in CODINGS or rows.scores.ndim + rows.flags.ndim > 2:
            raise ValueError("its scored rows do not fit together")
        yield rows


def load_rows(chunks: Json, archive: Archive, slots: int, groups: int) -> Iterator[StoredRows]:
    """A chunk at a time, so that a large file can spill as it is read."""
    for names in chunks:
        rows = StoredRows._make(
            names.get(field) and archive.get(names[field]) for field in StoredRows._fields
        )
        sizes = {len(column) for column in rows if column is not None}
        inside = all(
            codes is None or 0 <= codes.min() <= int(codes.max()) < count
            for codes, count in ((rows.slots, slots), (rows.groups, groups))
        )
        if (
            sizes != {rows.size}
            or not inside
            or any(column is not None and column.ndim != 1 for column in rows[2:])
        ):
            raise ValueError("its scored rows do not fit together")
        yield rows


class ScoreType(NamedTuple):
    """What scores were before they were stored. A threshold is given in that dtype."""

    dtype_name: str
    huge: bool
    """Whether they are integers past 2**53, which cannot be ranked among floats."""

    @classmethod
    def of(cls, scores: Array) -> ScoreType:
        return cls(dtype_name(scores.dtype), has_huge_integers(scores))

    def joined(self, other: ScoreType) -> ScoreType:
        if other == self:
            return self
        huge = self.huge or other.huge
        if huge and self.dtype_name != other.dtype_name:
            raise ValueError(
                "Integer scores beyond 2**53 cannot be ranked exactly among scores of another dtype."
            )
        return ScoreType(common_dtype_name(self.dtype_name, other.dtype_name), huge)


@dataclass
class _ScoredRows(Partial):
    chunks: Iterable[Chunk]
    problems: int
    scores: ScoreType
    borrowed: bool = False
    """Whether the chunks point into the caller's arrays."""

    def stored_rows(self, slots: Array | None) -> Iterable[Chunk]:
        return self.chunks if slots is None else self._renumbered(slots)

    def _renumbered(self, slots: Array) -> Iterator[StoredRows]:
        table = (slots[:, None] * self.problems + np.arange(self.problems)).astype(np.int32).ravel()
        for chunk in self.chunks:
            for span in spans_of([chunk]):
                rows = span.rows()
                assert rows.slots is not None
                yield rows._replace(slots=look_up(rows.slots, 0, table))

    def without_rows(self) -> Partial:
        return replace(self, chunks=())


@dataclass
class _StoredTotal(Total[RankSums]):
    kind: Ranks
    store: RowStore
    problems: int = 1
    groups: int = 0
    scores: ScoreType | None = None

    def partial_of(self, rows: Rows, grouping: Grouping | None) -> Partial:
        columns = cast(RankColumns, rows.columns[self.kind.name])
        scores = _checked_scores(columns)
        chunks = self._chunks(columns, None if grouping is None else grouping.codes)
        return _ScoredRows(chunks, columns.problems, scores, borrowed=True)

    def _chunks(self, columns: RankColumns, groups: Array | None) -> Iterator[StoredRows]:
        """Each row's entry in each of its problems, a bounded number at a time."""
        step = max(1, 4 * CHUNK // math.prod(columns.p.shape[1:]))
        for start in range(0, len(columns.p), step):
            part, first_problem = columns.part(start, start + step), 0
            for block in self.kind.blocks(part):
                flags, slots = block.flags[:], None
                weights, group = block.of_rows(part.w), block.of_rows(cut(groups, start, start + step))
                if columns.problems > 1 or group is not None:
                    slots = np.full(len(flags), first_problem, np.int32)
                    slots += 0 if block.problems is None else block.problems
                    slots += 0 if group is None else group[:] * columns.problems
                flags = flags.view(np.uint8) if flags.itemsize == 1 else flags.astype(np.uint8)
                yield StoredRows(flags, block.scores[:], None if weights is None else weights[:], slots)
                first_problem += block.size

    def plus(self, partial: Partial, placement: Placement | None, may_spill: bool) -> Self:
        assert isinstance(partial, _ScoredRows)
        scores = partial.scores if self.scores is None else self.scores.joined(partial.scores)
        slots, groups = placement or (None, 0)
        total = replace(self, problems=partial.problems, groups=groups, scores=scores)
        refuse_size(max(groups, 1) * total.cells_per_group(), "Rank sums for each group and class")
        # Renumbered rows may be views of another store's spill file, which is not this one's to keep.
        total.store = self.store.extended(
            partial.stored_rows(slots), partial.borrowed or groups > 0, may_spill
        )
        return total

    def snapshot(self) -> Partial:
        assert self.scores is not None
        return _ScoredRows(self.store.chunks(), self.problems, self.scores)

    def overall(self) -> RankSums:
        records = self.store.rank_sums(self.kind.extras, SlotView(self.problems, pooled=self.groups > 0))
        return RankSums(records[None], self.kind.extras)

    def by_group(self, slots: Array) -> RankSums:
        records = self.store.rank_sums(self.kind.extras, SlotView(self.groups * self.problems, pooled=False))
        return RankSums(records.reshape(self.groups, self.problems, -1)[slots], self.kind.extras)

    def cells_per_group(self) -> int:
        return (PARTIAL + 1 + len(self.kind.extras.probes)) * self.problems

    def ranking(self) -> Ranking | None:
        if self.problems > 1 or self.scores is None:
            return None
        return self.store.ranking()._replace(score_dtype=named_dtype(self.scores.dtype_name))


def _checked_scores(columns: RankColumns) -> ScoreType:
    """Check rows that no kernel is going to read yet."""
    scores = cast(Array, columns.p)
    if scores.itemsize > 8:
        as_scores(scores.ravel())[:]  # Refuses digits that float64 would lose.
    if scores.ndim == 1 and count_flags(columns.y, columns.y, columns.w) is None:
        raise unexplained(columns.check)
    if scores.ndim > 1 or is_spoiled(GIVEN.of_numbers(scores, scores, None)):
        columns.check()
    return ScoreType.of(scores)
