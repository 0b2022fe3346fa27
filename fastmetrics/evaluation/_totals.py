"""The summaries of all the rows so far, which grow by whole parts or not at all."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, ArrayLike, Column, cut
from fastmetrics._inputs.factorize import look_up
from fastmetrics._inputs.groups import Key, groups_of
from fastmetrics._inputs.labels import same_family, show, union
from fastmetrics._inputs.matrices import column_order
from fastmetrics._inputs.ordering import Ordering
from fastmetrics._inputs.precision import common_dtype_name, dtype_name
from fastmetrics._kernels.compile import Array
from fastmetrics._summaries import sums
from fastmetrics._summaries.counts import Counts, count_flags
from fastmetrics._summaries.kept import Chunk, Kept, spans_of
from fastmetrics._summaries.scores import as_scores
from fastmetrics._summaries.slots import MAX_CELLS, refuse_size, unexplained
from fastmetrics._summaries.store import Store
from fastmetrics.evaluation._batch import Batch, Layout, Rows
from fastmetrics.evaluation._group_index import GroupIndex
from fastmetrics.evaluation._plan import Plan, Summaries, at_slots, cells_of
from fastmetrics.evaluation._report import Report, add_groups, report_of
from fastmetrics.evaluation._sources import CountSource, RankSource

ROWS = "rows"
"""The name, among the groups' summaries, of their numbers of rows."""


class Facts(NamedTuple):
    """What later rows must agree with."""

    layout: Layout
    seen: tuple[Any, ...]
    classes: list[Any] | None
    score_dtype: str | None = None
    huge_scores: bool = False
    """Whether integer scores go past 2**53, so that they cannot be ranked among floats."""
    columns: list[str] | None = None
    """The names of the indicators or outputs, if they came in a frame."""


class Part(NamedTuple):
    """Some rows' summaries. ``ranked`` has their scored rows, in slots of (group, contest)."""

    rows: int
    facts: Facts
    overall: Summaries
    keys: list[Key] | None
    groups: Summaries
    ranked: dict[str, Iterable[Chunk]]


def contests_in(facts: Facts, pairing: str) -> int:
    columns = facts.layout.pred
    if pairing == "micro" or not columns or (columns == 2 and not facts.layout.truth):
        return 1
    return columns * columns if pairing == "ovo" else columns


def part_of(
    plan: Plan,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sample_weight: ArrayLike | None,
    by: ArrayLike | None,
    matrix: int,
    columns: list[str] | None = None,
) -> Part:
    """Check and summarise one batch. Its ranked rows still point into the caller's arrays.

    Counts keep a whole matrix for up to ``matrix`` classes.
    """
    batch = Batch(plan, y_true, y_pred, sample_weight, streaming=True, columns=columns)
    sources, w = batch.rows.sources, batch.w
    groups, keys = (None, None) if by is None else groups_of(by, batch.size)
    merged, ranked, facts = {}, {}, Facts(batch.layout, batch.seen, batch.classes, columns=batch.columns)
    for name, source in sources.items():
        if isinstance(source, RankSource):
            facts = facts._replace(
                score_dtype=dtype_name(source.p.dtype), huge_scores=_check_scores(source, w)
            )
            ranked[name] = _kept(source, w, groups, contests_in(facts, source.pairing))
        else:
            merged[name] = source.up_to(matrix) if type(source) is CountSource else source
    overall, by_group = Rows(merged, w).summaries(), {}
    if groups is not None and keys is not None:
        if overall:
            order = Ordering(groups, len(keys[0].codes))
            by_group = (
                Rows({name: sources[name] for name in overall}, w).grouped(order, batch.flags).summaries()
            )
        by_group[ROWS] = np.bincount(groups)
    return Part(batch.size, facts, overall, keys, by_group, ranked)  # type: ignore[arg-type]


def _check_scores(source: RankSource, w: Column | None) -> bool:
    """Check rows that no kernel is going to read yet. Returns whether they have huge integer scores."""
    truth, scores = source.y, source.p
    if scores.ndim == 1 and scores.itemsize > 8:
        as_scores(scores)[:]  # Refuses digits that float64 would lose.
    if scores.ndim == 1 and count_flags(truth, truth, w) is None:
        raise unexplained(source.check)
    if scores.ndim > 1 or sums.is_spoiled(sums.GIVEN.of_numbers(scores, scores, None)):
        source.check()
    return (
        scores.dtype.kind in "iu"
        and scores.itemsize == 8
        and max(-int(scores.min()), int(scores.max())) > 2**53
    )


def _kept(source: RankSource, w: Column | None, groups: Array | None, contests: int) -> Iterator[Kept]:
    """The source's entries, a bounded number at a time."""
    step = max(1, 4 * CHUNK // math.prod(source.p.shape[1:]))
    for start in range(0, len(source.p), step):
        rows, first = slice(start, start + step), 0
        for block in source.moved(lambda column, rows=rows: column[rows]).blocks():  # type: ignore[misc, attr-defined]
            flags, slots = block.flags[:], None
            weights, own = (block.of_rows(cut(column, start, start + step)) for column in (w, groups))
            if contests > 1 or own is not None:
                slots = np.full(len(flags), first, np.int32)
                slots += 0 if block.contests is None else block.contests
                slots += 0 if own is None else own * contests
            flags = flags.view(np.uint8) if flags.itemsize == 1 else flags.astype(np.uint8)
            yield Kept(flags, block.scores[:], weights, slots)
            first += block.size


def moved_slots(chunks: Iterable[Chunk], slots: Array, contests: int) -> Iterator[Kept]:
    """The chunks with group g renumbered to ``slots[g]``."""
    refuse_size(8 * (int(slots.max()) + 1) * contests, "Rank sums for each group and class")
    table = (slots[:, None] * contests + np.arange(contests)).astype(np.int32).ravel()
    for whole in chunks:
        for chunk, start, stop in spans_of([whole]):
            rows = chunk.part(start, stop)
            assert rows.slots is not None
            yield rows._replace(slots=look_up(rows.slots, 0, table))


class Totals:
    """The mergeable state of a plan. ``absorb`` either takes a whole part in or changes nothing."""

    def __init__(self, plan: Plan, memory_limit: float = math.inf, spill_dir: Any = None) -> None:
        for metric in plan.metrics:
            if metric.recipe.summary == "median":
                raise ValueError(f"{metric} needs all rows at once, so it cannot be computed in batches.")
        self.plan, self.rows = plan, 0
        self.facts: Facts | None = None
        self.overall: Summaries = {}
        self.index: GroupIndex | None = None
        self._groups: Summaries = {}
        """Arrays with room for more slots than are in use."""
        ranked = [name for name, recipe in plan.needs.items() if recipe.summary == "ranks"]
        self.stores = {name: Store(memory_limit / len(ranked), spill_dir) for name in ranked}
        self._merges = {name: getattr(recipe.detail, "merge", np.add) for name, recipe in plan.needs.items()}
        listed = 0 if plan.labels is None or len(plan.labels) > 4096 else len(plan.labels)
        self.matrix = max(256, listed)
        """The most classes for which counts keep a whole matrix; 0 once there are more."""

    def absorb(self, part: Part, borrowed: bool = False, spill: bool = True) -> None:
        facts = part.facts if self.facts is None or part.facts == self.facts else self._agreed(part.facts)
        if self.rows and (part.keys is None) != (self.index is None):
            raise ValueError("by must be given with all rows or with none.")
        overall = {name: self._merged(name, self.overall.get(name), s) for name, s in part.overall.items()}
        if facts is not self.facts and facts.seen:
            self.plan.check_classes(facts.seen, True)
        elif self.plan.binary and not facts.layout.flagged:
            self.plan.check_classes(facts.classes or overall["counts"].classes.tolist(), False)

        index, ranked, updates = self.index, part.ranked, {}
        if part.keys is not None:
            index = GroupIndex([key.name for key in part.keys]) if index is None else index.copy()
            slots = index.slots(part.keys)
            updates = {name: self._grown(name, own, slots, len(index)) for name, own in part.groups.items()}
            ranked = {name: moved_slots(c, slots, self.contests(name, facts)) for name, c in ranked.items()}
        borrowed |= part.keys is not None
        ready = {name: self.stores[name].prepare(chunks, borrowed, spill) for name, chunks in ranked.items()}

        for name, (summary, values) in updates.items():  # Nothing below can be refused.
            cells_of(summary)[slots] = values
            self._groups[name] = summary
        for name, chunks in ready.items():
            self.stores[name].add(chunks)
        self.rows, self.facts, self.overall, self.index = self.rows + part.rows, facts, overall, index
        if "counts" in overall and not overall["counts"].square:
            self.matrix = 0

    def _agreed(self, new: Facts) -> Facts:
        old = self.facts
        assert old is not None
        if new.layout != old.layout:
            shapes = [
                f"{f.layout.truth or 1} in y_true and {f.layout.pred or 1} in y_pred" for f in (new, old)
            ]
            raise ValueError(f"These rows have other columns ({shapes[0]}) than earlier ones ({shapes[1]}).")
        if (
            new.columns
            and old.columns
            and column_order(new.columns, "This part", old.columns, "an earlier one")
        ):
            raise ValueError("These rows have their columns in another order than earlier ones.")
        seen = tuple(dict.fromkeys(old.seen + new.seen))
        if len({isinstance(label, str) for label in seen}) > 1:
            raise ValueError(
                f"y_true has the labels {show(new.seen)}, but earlier rows had {show(old.seen)}."
            )
        dtype, huge = old.score_dtype, old.huge_scores or new.huge_scores
        if dtype is not None and new.score_dtype is not None and new.score_dtype != dtype:
            if huge:
                raise ValueError(
                    "Integer scores beyond 2**53 cannot be ranked exactly among scores of another dtype."
                )
            dtype = common_dtype_name(dtype, new.score_dtype)
        return Facts(old.layout, seen, old.classes, dtype, huge, old.columns or new.columns)

    def _merged(self, name: str, old: Any, new: Any) -> Any:
        if old is None:
            return new
        if not isinstance(old, Counts):
            return self._merges[name](old, new)
        same_family(new.classes.dtype, "y_true", old.classes.dtype, "an earlier y_true")
        most = max(self.plan.square, self.matrix)
        if old.square and len(old.classes) + len(new.classes) > most < len(union(old.classes, new.classes)):
            old = old.as_margins()
        old, new = old.aligned(new)
        return Counts(old.classes, _add_cells(old.cells, new.cells), old.square)

    def _grown(self, name: str, new: Any, slots: Array, size: int) -> tuple[Any, Array]:
        """The groups' summary with room for ``size`` slots, and what its ``slots`` are to become."""
        old = self._groups.get(name)
        if not isinstance(new, Counts):
            state = _with_room(new[:0] if old is None else old, size)
            return state, self._merges.get(name, np.add)(state[slots], new)
        new = new if self.plan.square else new.as_margins()
        old, new = (Counts(new.classes, new.cells[:0], new.square), new) if old is None else old.aligned(new)
        cells = _with_room(old.cells, size)
        values = _add_cells(cells[slots], new.cells)
        return Counts(old.classes, cells.astype(values.dtype, copy=False), old.square), values

    def contests(self, name: str, facts: Facts | None = None) -> int:
        facts = facts or self.facts
        assert facts is not None
        return contests_in(facts, self.plan.needs[name].detail)

    def part(self) -> Part | None:
        """A snapshot of everything so far; None if there are no rows."""
        if self.facts is None:
            return None
        keys, groups = None, {}
        if self.index is not None:
            keys = self.index.keys()
            groups = {name: at_slots(s, np.arange(len(self.index))) for name, s in self._groups.items()}
        return Part(
            self.rows,
            self.facts,
            self.overall,
            keys,
            groups,
            {n: list(s.chunks) for n, s in self.stores.items()},
        )

    def has_room_for(self, groups: int) -> bool:
        """Whether so many new groups, with no new class, are sure to stay within the limit on a summary."""
        widths = [math.prod(cells_of(summary).shape[1:]) for summary in self._groups.values()]
        widths += [8 * self.contests(name) for name in self.stores]
        return 2 * (len(self.index or ()) + groups) * max(widths) <= MAX_CELLS

    def report(self, rank_sums: Callable[[str, int, bool], Array] | None = None) -> Report:
        """``rank_sums(name, slots, modulo)`` stands in for the stores, for rows that are kept elsewhere."""
        plan, facts = self.plan, self.facts
        if facts is None:
            return Report(
                {m.key: math.nan for m in plan.metrics}, 0, {m.key: "there are no rows" for m in plan.metrics}
            )
        rank = rank_sums or (
            lambda name, slots, modulo: self.stores[name].rank_sums(plan.wanted, slots, modulo)
        )
        ranked = {name: rank(name, self.contests(name), self.index is not None)[None] for name in self.stores}
        report = report_of(
            plan, {**self.overall, **ranked}, self.rows, facts.layout, facts.seen, facts.classes
        )
        if self.index is not None:
            size, keys, summaries = len(self.index), self.index.keys(), dict(self._groups)
            for name in self.stores:
                summaries[name] = rank(name, size * self.contests(name), False).reshape(
                    size, self.contests(name), -1
                )
            order = np.lexsort([key.codes for key in reversed(keys)])
            summaries = {name: at_slots(summary, order) for name, summary in summaries.items()}
            columns = dict(zip(report, plan.values(summaries, plan.context(facts.layout.flagged))))
            add_groups(
                report, [key._replace(codes=key.codes[order]) for key in keys], summaries[ROWS], columns
            )
        return report


def _add_cells(a: Array, b: Array) -> Array:
    total = a + b
    return np.add(a, b, dtype=float) if total.dtype.kind == "i" and total.max() >= 2**61 else total


def _with_room(state: Array, size: int) -> Array:
    if len(state) >= size:
        return state
    refuse_size(size * math.prod(state.shape[1:]), f"A summary for each of {size:,} groups")
    grown = np.zeros((max(size, len(state) * 3 // 2), *state.shape[1:]), state.dtype)
    grown[: len(state)] = state
    return grown
