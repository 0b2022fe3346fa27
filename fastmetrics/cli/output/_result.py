"""The library's reports as one result of plain data."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TypeVar

import fastmetrics as fm
from fastmetrics.cli._job import Job
from fastmetrics.cli._models import Model
from fastmetrics.cli._options import Slicing
from fastmetrics.cli._rules import Requirement
from fastmetrics.cli._scoring import Outcome
from fastmetrics.cli.output._gates import check
from fastmetrics.cli.output._schema import (
    SCHEMA,
    DifferenceResult,
    GroupResult,
    ModelResult,
    Number,
    RequirementResult,
    Result,
    SliceResult,
    ThresholdResult,
)

Value = TypeVar("Value")


def make_result(job: Job, outcome: Outcome) -> Result:
    options = job.options
    models = {model.name: _model(job, model, job.metrics, outcome) for model in job.models}
    requirements = [_requirement(job, rule, models, outcome) for rule in job.requirements]
    ranked_by = job.ranking_metric if len(models) > 1 else None
    if ranked_by is not None:
        for name, rank in fm.Leaderboard(outcome.overall, [ranked_by]).ranks().items():
            models[str(name)]["rank"] = rank
    threshold = options.threshold
    if threshold is None and any(map(job.cuts_scores, job.models)):
        threshold = 0.5
    first_report = outcome.overall[job.models[0].name]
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
        slices=options.slices,
        ci=options.ci,
        resamples=options.resamples,
        cluster=options.cluster,
        baseline=job.baseline,
        ranked_by=None if ranked_by is None else ranked_by.key,
        left_out=job.left_out,
        models=models,
        requirements=requirements,
        passed=all(requirement["passed"] for requirement in requirements),
    )


def _finite(value: float) -> Number:
    return value if math.isfinite(value) else None


def _model(job: Job, model: Model, metrics: list[fm.Metric], outcome: Outcome) -> ModelResult:
    report = outcome.overall[model.name]
    data = report.to_dict()

    def requested(by_metric: Mapping[str, Value]) -> dict[str, Value]:
        """Without the metrics that only this model's requirements need."""
        return {metric.key: by_metric[metric.key] for metric in metrics if metric.key in by_metric}

    result = ModelResult(metrics=requested(data["metrics"]), reasons=requested(data["reasons"]))
    if job.options.ci is not None:
        result["intervals"] = requested(data["intervals"])
        result["methods"] = requested(data["methods"])
    if job.options.query is not None:
        result["query_counts"] = requested(data["query_counts"])
    if model.classes:
        result["classes"] = model.classes
    for slicing in job.options.slicings:
        if not slicing.keys:
            continue
        of_slicing = outcome.reports[slicing][model.name]
        sliced_data = data if of_slicing is report else of_slicing.to_dict()
        groups = _groups(
            job, slicing, metrics, of_slicing.groups, _group_differences(job, slicing, model.name, outcome)
        )
        means = requested(sliced_data["group_means"])
        if slicing.is_slice:
            result.setdefault("slices", {})[slicing.keys[0]] = SliceResult(groups=groups, group_means=means)
        else:
            result["group_means"], result["groups"] = means, groups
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


def _groups(
    job: Job,
    slicing: Slicing,
    metrics: list[fm.Metric],
    found: fm.Groups,
    differences: Mapping[str, list[DifferenceResult]],
) -> list[GroupResult]:
    """The columns of a report's table as one record for each group."""
    table = found.to_dict()
    parsers = {name: job.key_parsers[name] for name in slicing.keys}
    # The table renames a key that has the name of another of its columns.
    keys = {name: table[name_in_table] for name, name_in_table in zip(slicing.keys, found.key_names)}
    order = list(range(len(table["rows"])))
    if any(parser.spells_numbers for parser in parsers.values()):
        order.sort(key=lambda row: [parsers[name].sort_value(column[row]) for name, column in keys.items()])
        keys = {name: list(map(parsers[name].restore, column)) for name, column in keys.items()}
    names = [metric.key for metric in metrics]
    with_intervals = [metric for metric in names if f"{metric}_low" in table]
    groups = []
    for row in order:
        group = GroupResult(
            key={name: column[row] for name, column in keys.items()},
            rows=table["rows"][row],
            metrics={metric: table[metric][row] for metric in names},
        )
        if job.options.ci is not None:
            group["intervals"] = {
                metric: [table[f"{metric}_low"][row], table[f"{metric}_high"][row]]
                for metric in with_intervals
            }
            group["reasons"] = {
                metric: found.reasons[metric][row]
                for metric in with_intervals
                if row in found.reasons[metric]
            }
        if differences:
            group["differences"] = {metric: column[row] for metric, column in differences.items()}
        groups.append(group)
    return groups


def _group_differences(
    job: Job, slicing: Slicing, model: str, outcome: Outcome
) -> dict[str, list[DifferenceResult]]:
    """By metric, each group's difference from the baseline. Empty without one, and for the baseline itself."""
    if job.baseline is None or job.baseline == model:
        return {}
    if outcome.paired_differences:
        paired = outcome.paired_differences[slicing][model].groups
        return {metric.key: _tested_differences(paired, metric.key) for metric in job.metrics}
    ours, theirs = (outcome.reports[slicing][name].groups for name in (model, job.baseline))
    return {
        metric.key: [
            DifferenceResult(difference=_finite(a - b))
            for a, b in zip(ours[metric.key].tolist(), theirs[metric.key].tolist())
        ]
        for metric in job.metrics
    }


def _tested_differences(table: fm.Groups, metric: str) -> list[DifferenceResult]:
    def at(row: int, suffix: str) -> Number:
        return _finite(table[metric + suffix].item(row))

    return [
        DifferenceResult(
            difference=at(row, ""),
            low=at(row, "_low"),
            high=at(row, "_high"),
            p_value=at(row, "_p_value"),
            p_adjusted=at(row, "_p_adjusted"),
            reason=table.reasons[metric].get(row, ""),
        )
        for row in range(len(table["rows"]))
    ]


def _difference(outcome: Outcome, model: str, baseline: str, metric: fm.Metric) -> DifferenceResult:
    if not outcome.paired_differences:
        difference = outcome.overall[model][metric] - outcome.overall[baseline][metric]
        return DifferenceResult(difference=_finite(difference))
    paired = next(iter(outcome.paired_differences.values()))[model][metric.key]
    return DifferenceResult(
        difference=_finite(paired.difference),
        low=_finite(paired.low),
        high=_finite(paired.high),
        p_value=_finite(paired.p_value),
        p_adjusted=_finite(paired.p_adjusted),
        method=paired.method,
        reason=paired.reason,
    )


def _requirement(
    job: Job, rule: Requirement, shown: Mapping[str, ModelResult], outcome: Outcome
) -> RequirementResult:
    model = next(model for model in job.models if model.name == rule.model)
    values = shown[model.name] if rule.metric in job.metrics else _model(job, model, [rule.metric], outcome)
    return check(rule, values, job.slicing_of(rule))
