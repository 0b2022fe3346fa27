"""``evaluate`` over Dask arrays and series. Summaries merge in a tree; scored rows meet by score range."""

from __future__ import annotations

import operator
from typing import Any

import dask
import numpy as np

from fastmetrics._inputs.arrays import ArrayLike
from fastmetrics._inputs.groups import key_columns
from fastmetrics._kernels.compile import Array
from fastmetrics._summaries.exchange import Routes, sample_of
from fastmetrics._summaries.kept import Kept, common_dtypes, empty, joined, spans_of
from fastmetrics._summaries.ranked import Wanted
from fastmetrics._summaries.store import fold_slots
from fastmetrics.evaluation._group_index import GroupIndex
from fastmetrics.evaluation._partitions import opaque, partitions, task
from fastmetrics.evaluation._plan import Plan
from fastmetrics.evaluation._report import Report
from fastmetrics.evaluation._totals import Part, Totals, moved_slots, part_of

FAN_IN = 8
RANGE_ROWS = 1 << 23
FEWEST_RANGES = 16


def summarise_partition(plan: Plan, y: Any, p: Any, w: Any, by: Any) -> Part | None:
    """One partition's summaries and scored rows; None if it is empty."""
    if not len(y) and not len(p):
        return None
    totals = Totals(plan)
    totals.absorb(part_of(plan, y, p, w, by, totals.matrix), borrowed=True)
    return totals.part()


def _summarise(
    plan: Plan, index: int, weighted: bool, names: list[str], y: Any, p: Any, *rest: Any
) -> Part | None:
    try:
        return summarise_partition(
            plan, y, p, rest[0] if weighted else None, dict(zip(names, rest[weighted:])) or None
        )
    except ValueError as error:
        raise ValueError(f"In partition {index}: {error}") from None


def _without_rows(part: Part | None) -> Part | None:
    return part and part._replace(ranked={})


def _merge(plan: Plan, *parts: Part | None) -> Part | None:
    totals = Totals(plan)
    for part in filter(None, parts):
        totals.absorb(part)
    return _without_rows(totals.part())


def _describe(part: Part | None) -> dict[str, tuple[int, list[Any]]]:
    """The size and dtypes of each kind of scored rows."""
    ranked: Any = {} if part is None else part.ranked
    return {name: (sum(c.size for c in chunks), common_dtypes(chunks)) for name, chunks in ranked.items()}


def evaluate_on_dask(
    plan: Plan, y_true: ArrayLike, y_pred: ArrayLike, w: ArrayLike | None, by: ArrayLike | None
) -> Report:
    Totals(plan)  # Refuses a metric that cannot be merged before any work is sent.
    keys = {} if by is None else key_columns(by)
    aligned, shared = (
        partitions([y_true, y_pred, *([] if w is None else [w]), *keys.values()]),
        opaque(plan),
    )
    parts = [
        task(_summarise, shared, i, w is not None, list(keys), *columns) for i, columns in enumerate(aligned)
    ]
    report = report_of_parts(plan, parts)
    if not report.rows:
        raise ValueError("y_true and y_pred are empty: at least one row is needed.")
    return report


def report_of_parts(plan: Plan, parts: list[Any]) -> Report:
    """The report of delayed results of ``summarise_partition``."""
    totals, shared = Totals(plan), opaque(plan)
    if totals.stores:
        parts = list(dask.persist(*parts))  # Their scored rows are needed twice more.
    level = [task(_without_rows, part) for part in parts]
    while len(level) > 1:
        level = [task(_merge, shared, *level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
    whole, *described = dask.compute(level[0], *(task(_describe, part) for part in parts if totals.stores))
    if whole is not None:
        totals.absorb(whole)
    index = task(_index, level[0])

    def rank_sums(name: str, slots: int, modulo: bool) -> Array:
        present = [(part, *found[name]) for part, found in zip(parts, described) if found]
        kinds = [empty(0, dtypes) for _, _, dtypes in present]
        view = _View(name, totals.contests(name), slots, modulo, common_dtypes(kinds))
        return _rank_sums([(part, size) for part, size, _ in present], view, index, plan.wanted)

    return totals.report(rank_sums)


def _index(whole: Part) -> GroupIndex | None:
    """The groups' slots, numbered as ``Totals`` numbers them when it takes in ``whole`` first."""
    if whole.keys is None:
        return None
    index = GroupIndex([key.name for key in whole.keys])
    index.slots(whole.keys)
    return index


class _View:
    """How partitions' scored rows are read for one set of slots."""

    def __init__(self, name: str, contests: int, slots: int, modulo: bool, dtypes: list[Any]) -> None:
        self.name, self.contests, self.slots, self.modulo, self.dtypes = name, contests, slots, modulo, dtypes

    def rows(self, index: GroupIndex | None, *parts: Part) -> Kept:
        chunks: list[Any] = []
        for part in parts:
            own = part.ranked[self.name]
            if index is not None and part.keys is not None and not self.modulo:
                own = moved_slots(own, index.slots(part.keys), self.contests)
            chunks += own
        return fold_slots(joined(spans_of(chunks), self.dtypes), self.slots, self.modulo)


def _sample(view: _View, index: GroupIndex | None, part: Part, range_rows: int, skipped: int) -> Kept:
    return sample_of(view.rows(index, part), range_rows, skipped)


def _split(view: _View, index: GroupIndex | None, routes: Routes, *parts: Part) -> list[Any]:
    """Each range's rows, and then the ranges' class totals."""
    rows, bounds, totals = routes.split(view.rows(index, *parts))
    ends = [a if own.key is not None else b for own, a, b in zip(routes.ranges, bounds, bounds[1:])]
    return [*(rows.part(a, b).apply(np.copy) for a, b in zip(bounds, ends)), totals]


def _contexts(routes: Routes, *totals: Array) -> Array:
    return routes.contexts(np.sum(totals, axis=0))


def _finish(routes: Routes, r: int, contexts: Array, wanted: Wanted, *pieces: Kept) -> Array:
    return routes.records(r, lambda: joined(spans_of(pieces), pieces[0].dtypes), contexts[r], wanted)


def _rank_sums(parts: list[tuple[Any, int]], view: _View, index: Any, wanted: Wanted) -> Array:
    starts = np.cumsum([0] + [size for _, size in parts], dtype=np.int64).tolist()
    range_rows, shared = max(1024, min(RANGE_ROWS, starts[-1] // FEWEST_RANGES)), opaque(view)
    samples = dask.compute(
        *(task(_sample, shared, index, part, range_rows, at) for (part, _), at in zip(parts, starts))
    )
    routes = Routes(joined(spans_of(samples), samples[0].dtypes), view.slots)

    batches: dict[int, list[Any]] = {}  # Small partitions are split together, which keeps the graph small.
    for (part, _), at in zip(parts, starts):
        batches.setdefault(at // range_rows, []).append(part)
    planned, options = opaque(routes), opaque(wanted)
    splits = [task(_split, shared, index, planned, *batch) for batch in batches.values()]
    contexts = task(_contexts, planned, *(task(operator.getitem, split, -1) for split in splits))
    records = [
        task(_finish, planned, r, contexts, options, *(task(operator.getitem, split, r) for split in splits))
        for r in range(len(routes.ranges))
    ]
    return routes.assemble(dask.compute(*records))
