"""From a stream's totals to its report, and from several models' totals to their differences too."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.arrays import cut
from fastmetrics._inputs.fingerprints import fingerprints
from fastmetrics._inputs.predictions import rows_that_differ
from fastmetrics._summaries.kind import Summaries
from fastmetrics._summaries.ranks.stored import StoredRows
from fastmetrics._summaries.sampled_rows import RowReader, SampledRows
from fastmetrics._types import Array
from fastmetrics.evaluation._assembly import GroupSummaries, add_intervals, assemble, report_of_no_rows
from fastmetrics.evaluation._report import Report
from fastmetrics.evaluation._totals import Totals
from fastmetrics.evaluation.intervals.comparison import Comparison, comparison_of
from fastmetrics.evaluation.intervals.options import IntervalOptions
from fastmetrics.evaluation.intervals.streamed import Findings, Stream, findings_of


class _Finished(NamedTuple):
    """One model's summaries, and for its groups each one's place in the order of their keys."""

    totals: Totals
    overall: Summaries
    groups: GroupSummaries | None = None
    places: Array | None = None

    @classmethod
    def of(cls, totals: Totals) -> _Finished:
        # A summary that is kept only for curves or for the confusion matrix is not worth finishing.
        needed = {m.recipe.kind.name: totals.of_kind[m.recipe.kind.name] for m in totals.plan.metrics}
        overall = {name: total.overall() for name, total in needed.items()}
        if totals.group_index is None or totals.group_rows is None:
            return cls(totals, overall)
        keys = totals.group_index.keys()
        by_key = np.lexsort([key.codes for key in reversed(keys)])
        groups = GroupSummaries(
            [key._replace(codes=key.codes[by_key]) for key in keys],
            totals.group_rows.cells()[by_key],
            {name: total.by_group(by_key) for name, total in needed.items()},
        )
        places = np.empty(len(by_key), np.int32)
        places[by_key] = np.arange(len(by_key))
        return cls(totals, overall, groups, places)

    def report(self, in_groups: Findings | None = None) -> Report:
        totals, groups = self.totals, self.groups
        assert totals.schema is not None
        if groups is not None and in_groups is not None:
            groups = groups._replace(intervals=in_groups.intervals)
        return assemble(totals.plan, totals.schema, totals.rows, self.overall, groups)

    def stream(self, by_group: bool) -> Stream:
        totals, summaries, sizes, places = self.totals, self.overall, np.array([self.totals.rows]), None
        assert totals.schema is not None
        if by_group and self.groups is not None:
            summaries, sizes, places = self.groups.summaries, self.groups.rows, self.places
        context, sampled = totals.plan.context(totals.schema), totals.of_kind[SampledRows.name].overall()
        reader = RowReader(totals.plan.settings, totals.schema, sampled.facts, totals.counted_classes())
        return Stream(totals.plan, context, summaries, sampled, reader, sizes, places)


def report_of_totals(totals: Totals) -> Report:
    if totals.schema is None:
        return report_of_no_rows(totals.plan)
    if totals.plan.intervals is None:
        return _Finished.of(totals).report()
    return reports_with_intervals([totals], None)[0][0]


def reports_with_intervals(
    of_models: Sequence[Totals], baseline: int | None
) -> tuple[list[Report], list[Comparison]]:
    """Each model's report, and with the place of a ``baseline`` its differences from that."""
    models, plan = list(map(_Finished.of, of_models)), of_models[0].plan
    streams, groups = [model.stream(by_group=False) for model in models], models[0].groups
    assert plan.intervals is not None
    options = IntervalOptions(plan.intervals, streams[0].sampled.facts.sampling)
    differing = [] if baseline is None else _differing_rows(models, streams, baseline)

    overall, in_groups = findings_of(streams, options, baseline), [Findings({}, [])] * len(models)
    if groups is not None:
        in_groups = findings_of([model.stream(by_group=True) for model in models], options, baseline)
    reports, comparisons = list(map(_Finished.report, models, in_groups)), []
    for report, found in zip(reports, overall):
        in_order = {m.key: found.intervals[m.key] for m in plan.metrics if m.recipe.has_interval}
        add_intervals(report, options.level, in_order)
    for of_all, of_groups, counts in zip(overall, in_groups, differing):
        slots = [
            {m.key: slot[m.key] for m in plan.metrics} for slot in of_all.differences + of_groups.differences
        ]
        keys, rows = ([], np.empty(0)) if groups is None else (groups.keys, groups.rows)
        comparisons.append(comparison_of(slots[0], slots[1:], keys, rows, partial(np.asarray, counts)))
    return reports, comparisons


def _differing_rows(models: Sequence[_Finished], streams: Sequence[Stream], baseline: int) -> list[Array]:
    """For each model and group, the rows that it predicts otherwise than the baseline. All else must be the same."""
    first, *others = (_outline(model, stream) for model, stream in zip(models, streams))
    if not all(_are_equal(first, outline) for outline in others):
        raise _not_paired()
    if not streams[0].sampled.facts.are_stored:  # Queries show by their values whether they differ.
        return [np.ones(1) if model.groups is None else model.groups.rows for model in models]
    stored = [stream.sampled.store.pieces() for stream in streams]
    readers, places = [stream.reader for stream in streams], [model.places for model in models]
    task = partial(_differing_in_piece, readers, places, baseline)
    return list(stored[0].added_up(task, stored[1:]))


def _outline(model: _Finished, stream: Stream) -> list[Array | None]:
    """What shows without the rows whether two models have had the same ones: their groups and queries."""
    outline: list[Array | None] = [np.array([model.totals.rows, *stream.sampled.facts.sampling])]
    keys = []
    if model.groups is not None:
        outline.append(model.groups.rows)
        keys += model.groups.keys
    for metric in stream.plan.metrics:
        if metric.recipe.by_query is not None:
            summary = model.overall[metric.recipe.kind.name]
            key, rows, _ = metric.recipe.by_query(summary)
            queries, clusters = metric.recipe.kind.observed(summary)
            outline += [rows, clusters, cut(queries.columns.w, 0, len(rows))]
            keys.append(key)
            break
    return outline + [array for key in keys for array in (fingerprints(key.values), key.codes)]


def _differing_in_piece(
    readers: list[RowReader],
    places: list[Array | None],
    baseline: int,
    first_row: int,
    rows: Sequence[StoredRows],
) -> Array:
    def all_but_prediction(model: int) -> tuple[Array, Array, Array | None, Array | None]:
        ours, table = rows[model], places[model]
        slots = np.zeros(ours.size, np.int8) if table is None else table[ours.slots]
        return slots, readers[model].truth(ours), ours.weights, ours.groups

    shared, groups = all_but_prediction(baseline), places[baseline]
    counts = np.zeros((len(rows), 1 if groups is None else len(groups)), np.int64)
    for model, ours in enumerate(rows):
        if model != baseline:
            if not _are_equal(all_but_prediction(model), shared):
                raise _not_paired()
            differs = rows_that_differ(ours.scores, rows[baseline].scores)
            counts[model] = np.bincount(shared[0][differs], minlength=counts.shape[1])
    return counts


def _are_equal(ours: Sequence[Array | None], theirs: Sequence[Array | None]) -> bool:
    return len(ours) == len(theirs) and all(
        a is b if a is None or b is None else np.array_equal(a, b) for a, b in zip(ours, theirs)
    )


def _not_paired() -> ValueError:
    return ValueError(
        "The evaluators have not had the same rows in the same order: their truth, weights, groups, queries or "
        "clusters differ."
    )
