"""The library's reports as one result of plain data."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TypeVar

import fastmetrics as fm
from fastmetrics.cli._job import Job
from fastmetrics.cli._models import Model
from fastmetrics.cli._options import COMPARISONS, Requirement
from fastmetrics.cli._scoring import Outcome
from fastmetrics.cli.output._schema import (
    SCHEMA,
    DifferenceResult,
    GroupResult,
    ModelResult,
    Number,
    RequirementResult,
    Result,
    ThresholdResult,
)

Value = TypeVar("Value")


def make_result(job: Job, outcome: Outcome) -> Result:
    options = job.options
    models = {model.name: _model(job, model, outcome) for model in job.models}
    requirements = [_requirement(rule, outcome.reports) for rule in job.requirements]
    threshold = options.threshold
    if threshold is None and any(map(job.cuts_scores, job.models)):
        threshold = 0.5
    first_report = outcome.reports[job.models[0].name]
    return Result(
        schema=SCHEMA,
        rows=first_report.rows,
        dropped_rows=outcome.dropped_rows,
        task=job.task,
        truth=options.truth,
        positive=job.two_classes.positive_name,
        threshold=threshold,
        weight=options.weight,
        query=options.query,
        queries=None if options.query is None else len(first_report.queries["rows"]),
        by=options.by,
        ci=options.ci,
        cluster=options.cluster,
        baseline=job.baseline,
        left_out=job.left_out,
        models=models,
        requirements=requirements,
        passed=all(requirement["passed"] for requirement in requirements),
    )


def _finite(value: float) -> Number:
    return value if math.isfinite(value) else None


def _model(job: Job, model: Model, outcome: Outcome) -> ModelResult:
    report = outcome.reports[model.name]
    data = report.to_dict()

    def requested(by_metric: Mapping[str, Value]) -> dict[str, Value]:
        """Without the metrics that only this model's requirements need."""
        return {metric.key: by_metric[metric.key] for metric in job.metrics if metric.key in by_metric}

    result = ModelResult(metrics=requested(data["metrics"]), reasons=requested(data["reasons"]))
    if job.options.ci is not None:
        result["intervals"] = requested(data["intervals"])
        result["methods"] = requested(data["methods"])
    if job.options.query is not None:
        result["query_counts"] = requested(data["query_counts"])
    if model.classes:
        result["classes"] = model.classes
    if job.options.by:
        result["group_means"] = requested(data["group_means"])
        result["groups"] = _groups(job, data["groups"], report.groups.key_names)
    if goal := job.options.best_threshold:
        best = outcome.best_thresholds[model.name]
        result["best_threshold"] = ThresholdResult(
            metric=goal,
            threshold=_finite(best.threshold),
            value=_finite(best.value),
            confusion=best.confusion._asdict(),
        )
    if job.baseline is not None and job.baseline != model.name:
        result["differences"] = {
            metric.key: _difference(outcome, model.name, job.baseline, metric) for metric in job.metrics
        }
    return result


def _groups(job: Job, table: Mapping[str, list], key_names: tuple[str, ...]) -> list[GroupResult]:
    """The columns of a report's table as one record for each group."""
    parsers = {name: job.key_parsers[name] for name in job.options.by}
    # The table renames a key that has the name of another of its columns.
    keys = {name: table[name_in_table] for name, name_in_table in zip(job.options.by, key_names)}
    order = list(range(len(table["rows"])))
    if any(parser.spells_numbers for parser in parsers.values()):
        order.sort(key=lambda row: [parsers[name].sort_value(column[row]) for name, column in keys.items()])
        keys = {name: list(map(parsers[name].restore, column)) for name, column in keys.items()}
    metrics = [metric.key for metric in job.metrics]
    with_intervals = [metric for metric in metrics if f"{metric}_low" in table]
    groups = []
    for row in order:
        group = GroupResult(
            key={name: column[row] for name, column in keys.items()},
            rows=table["rows"][row],
            metrics={metric: table[metric][row] for metric in metrics},
        )
        if job.options.ci is not None:
            group["intervals"] = {
                metric: [table[f"{metric}_low"][row], table[f"{metric}_high"][row]]
                for metric in with_intervals
            }
        groups.append(group)
    return groups


def _difference(outcome: Outcome, model: str, baseline: str, metric: fm.Metric) -> DifferenceResult:
    if model not in outcome.paired_differences:
        difference = outcome.reports[model][metric] - outcome.reports[baseline][metric]
        return DifferenceResult(difference=_finite(difference))
    paired = outcome.paired_differences[model][metric.key]
    return DifferenceResult(
        difference=_finite(paired.difference),
        low=_finite(paired.low),
        high=_finite(paired.high),
        p_value=_finite(paired.p_value),
        method=paired.method,
        reason=paired.reason,
    )


def _requirement(rule: Requirement, reports: Mapping[str, fm.Report]) -> RequirementResult:
    assert rule.model is not None
    value = _finite(reports[rule.model][rule.metric])
    return RequirementResult(
        model=rule.model,
        rule=f"{rule.metric}{rule.comparison}{rule.bound:.15g}",
        metric=rule.metric.key,
        value=value,
        passed=value is not None and COMPARISONS[rule.comparison](value, rule.bound),
    )
