"""From summaries to a report, for one call, a stream and a cluster alike."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastmetrics._formulas.recipe import Context
from fastmetrics._inputs.batch import Schema
from fastmetrics._inputs.groups import Key
from fastmetrics._summaries.kind import Summaries
from fastmetrics._types import Array
from fastmetrics.evaluation._plan import Plan
from fastmetrics.evaluation._report import Groups, Report, add_columns

if TYPE_CHECKING:
    from fastmetrics.evaluation.intervals.methods import Interval

BEYOND_FLOAT64 = "it is beyond the range of float64"


class GroupSummaries(NamedTuple):
    """Groups in the order of their keys: each one's number of rows, slot in the summaries, and intervals by metric."""

    keys: list[Key]
    rows: Array
    summaries: Summaries
    intervals: Mapping[str, Interval] = {}


def assemble(
    plan: Plan, schema: Schema, rows: int, overall: Summaries, groups: GroupSummaries | None
) -> Report:
    context, values, reasons = plan.context(schema), {}, {}
    for metric, slots in zip(plan.metrics, plan.values(overall, context)):
        values[metric.key] = value = slots.item()
        recipe = metric.recipe
        if math.isnan(value):
            reasons[metric.key] = recipe.why_undefined(context)
        elif math.isinf(value):
            reasons[metric.key] = BEYOND_FLOAT64
        elif recipe.note is not None and (note := recipe.note(overall[recipe.kind.name], context)):
            reasons[metric.key] = note
    table = None if groups is None else _table(plan, context, groups)
    queries = _queries(plan, overall) if "queries" in plan.settings.reads else None
    return Report(values, rows, reasons, table, queries)


def _queries(plan: Plan, overall: Summaries) -> Groups:
    found = {m.key: m.recipe.by_query(overall[m.recipe.kind.name]) for m in plan.metrics if m.recipe.by_query}
    key, rows, _ = next(iter(found.values()))
    return keyed_table([key], {"rows": rows} | {name: by_query.values for name, by_query in found.items()})


def _table(plan: Plan, context: Context, groups: GroupSummaries) -> Groups:
    columns, reasons = {"rows": groups.rows}, {}
    for metric, values in zip(plan.metrics, plan.values(groups.summaries, context)):
        added = {metric.key: values}
        if metric.key in groups.intervals:
            interval = groups.intervals[metric.key]
            added[f"{metric.key}_low"], added[f"{metric.key}_high"] = interval.low, interval.high
            places = np.flatnonzero(np.isnan(values)).tolist()
            undefined = dict.fromkeys(places, metric.recipe.why_undefined(context))
            infinite = dict.fromkeys(np.flatnonzero(np.isinf(values)).tolist(), BEYOND_FLOAT64)
            reasons[metric.key] = {**interval.reasons, **undefined, **infinite}
        add_columns(columns, added)
    return keyed_table(groups.keys, columns, reasons)


def keyed_table(
    keys: list[Key], columns: dict[str, Array], reasons: Mapping[str, dict[int, str]] | None = None
) -> Groups:
    named: dict[str, Array] = {}
    for key in keys:
        name = key.name
        while name in columns or name in named:
            name += "_key"
        named[name] = key.column()
    return Groups(named | columns, tuple(named), reasons)


def add_intervals(report: Report, level: float, intervals: Mapping[str, Interval]) -> None:
    report.ci = level
    for key, interval in intervals.items():
        report.intervals[key], report.methods[key] = (
            (interval.low.item(), interval.high.item()),
            interval.method,
        )
        if interval.reasons:
            report.reasons.setdefault(key, interval.reasons[0])


def report_of_no_rows(plan: Plan) -> Report:
    keys = [metric.key for metric in plan.metrics]
    return Report(dict.fromkeys(keys, math.nan), 0, dict.fromkeys(keys, "there are no rows"))
