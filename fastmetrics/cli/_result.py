"""The result as plain data. It is the JSON output, and every other format is made from it."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import fastmetrics as fm
from fastmetrics.cli._job import Job, Model
from fastmetrics.cli._options import COMPARISONS
from fastmetrics.cli._scoring import explained

SCHEMA = 1
Result: TypeAlias = dict[str, Any]


def _strict(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _groups(job: Job, report: fm.Report, table: dict[str, list[Any]]) -> list[Result]:
    keys = [table[name] for name in report.groups.key_names]
    names = [metric.key for metric in job.metrics]
    groups = []
    for at, rows in enumerate(table["rows"]):
        group = {"key": {name: column[at] for name, column in zip(dict.fromkeys(job.options.by), keys)}}
        group |= {"rows": rows, "metrics": {name: table[name][at] for name in names}}
        if report.ci is not None:
            ends = [name for name in names if f"{name}_low" in table]
            group["intervals"] = {
                name: [table[f"{name}_low"][at], table[f"{name}_high"][at]] for name in ends
            }
        groups.append(group)
    return groups


def _model(job: Job, model: Model, report: fm.Report) -> Result:
    data, names = report.to_dict(), [metric.key for metric in job.metrics]
    sections = [
        name for name in ("metrics", "reasons", "intervals", "methods", "group_means") if name in data
    ]
    own = {
        section: {name: data[section][name] for name in names if name in data[section]}
        for section in sections
    }
    found: Result = own | ({"classes": model.classes} if model.classes else {})
    return found | ({"groups": _groups(job, report, data["groups"])} if job.options.by else {})


def _best_threshold(job: Job, model: Model, evaluator: fm.Evaluator) -> Result:
    with explained(job, model):
        best = evaluator.best_threshold(maximize=job.options.best_threshold)
    return {
        "metric": job.options.best_threshold,
        "threshold": _strict(best.threshold),
        "value": _strict(best.value),
        "confusion": best.confusion._asdict(),
    }


def make_result(
    job: Job, reports: list[fm.Report], paired: dict[str, Any], dropped: int, evaluators: list[fm.Evaluator]
) -> Result:
    options, by_name = job.options, {model.name: report for model, report in zip(job.models, reports)}
    models = {model.name: _model(job, model, report) for model, report in zip(job.models, reports)}
    for model, evaluator in zip(job.models, evaluators) if options.best_threshold else ():
        models[model.name]["best_threshold"] = _best_threshold(job, model, evaluator)
    for name, report in by_name.items():
        if options.baseline not in (None, name):
            found = {
                m.key: paired[name][m.key]._asdict()
                if paired
                else {"difference": report[m] - by_name[options.baseline][m]}
                for m in job.metrics
            }
            models[name]["differences"] = {
                key: {k: _strict(v) for k, v in own.items()} for key, own in found.items()
            }
    requirements = []
    for name, metric, comparison, bound in options.require:
        value = models[name]["metrics"][metric.key]
        passed = value is not None and COMPARISONS[comparison](value, bound)
        rule = f"{metric}{comparison}{bound:.15g}"
        requirements.append(
            {"model": name, "rule": rule, "metric": metric.key, "value": value, "passed": passed}
        )
    cut = any(map(job.is_scored, job.models)) and any(metric.reads == "labels" for metric in job.metrics)
    return {
        "schema": SCHEMA,
        "rows": reports[0].rows,
        "dropped_rows": dropped,
        "task": job.task,
        "truth": options.truth,
        "positive": job.positive_name,
        "threshold": 0.5 if cut and options.threshold is None else options.threshold,
        "weight": options.weight,
        "by": list(dict.fromkeys(options.by)),
        "ci": options.ci,
        "cluster": options.cluster,
        "baseline": options.baseline,
        "models": models,
        "requirements": requirements,
        "passed": all(own["passed"] for own in requirements),
    }
