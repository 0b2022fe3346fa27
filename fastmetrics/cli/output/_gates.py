"""Whether a model meets a rule of ``--require``, and how a failure is told."""

from __future__ import annotations

import math

from fastmetrics.cli._options import Slicing
from fastmetrics.cli._rules import COMPARISONS, Requirement
from fastmetrics.cli.output._cells import group_name, number
from fastmetrics.cli.output._schema import (
    FailedGroup,
    MetricValues,
    ModelResult,
    Number,
    RequirementResult,
    sliced,
)

_NAMED_GROUPS = 8


def check(rule: Requirement, model: ModelResult, slicing: Slicing | None) -> RequirementResult:
    """``slicing`` has the groups of a rule with ``each``, whose value is then that of the worst group."""
    assert rule.model is not None
    if slicing is None:
        value = _tested(rule, model)
        return _outcome(rule, rule.model, value)
    groups = [
        FailedGroup(key=group["key"], value=_tested(rule, group))
        for group in sliced(model, slicing)["groups"]
    ]
    sign = 1 if rule.comparison.startswith(">") else -1
    groups.sort(key=lambda group: -math.inf if group["value"] is None else sign * group["value"])
    result = _outcome(rule, rule.model, groups[0]["value"])
    result["groups"] = len(groups)
    result["failed_groups"] = [group for group in groups if not _holds(rule, group["value"])]
    return result


def _outcome(rule: Requirement, model: str, value: Number) -> RequirementResult:
    return RequirementResult(
        model=model, rule=str(rule), metric=rule.metric.key, value=value, passed=_holds(rule, value)
    )


def _holds(rule: Requirement, value: Number) -> bool:
    return value is not None and COMPARISONS[rule.comparison](value, rule.bound)


def _tested(rule: Requirement, values: MetricValues) -> Number:
    key = rule.metric.key
    if rule.part is None:
        return values["metrics"][key]
    if not rule.needs_baseline:
        low, high = values["intervals"].get(key, [None, None])
        return low if rule.part == "low" else high
    found = values["differences"][key]
    if rule.part == "difference":
        return found["difference"]
    return found["low"] if rule.part == "difference_low" else found["high"]


def failure(check: RequirementResult) -> str:
    """One sentence on a requirement that failed."""
    start = f"{check['model']} fails {check['rule']}"
    if "failed_groups" not in check:
        return f"{start}: it is {'undefined' if check['value'] is None else check['value']}."
    failed = check["failed_groups"]
    # Groups that have a value come first, so that many undefined ones cannot hide them.
    named = sorted(failed, key=lambda group: group["value"] is None)[:_NAMED_GROUPS]
    names = ", ".join(f"{group_name(group['key']):.80} ({number(group['value'])})" for group in named)
    more = f" and {len(failed) - len(named):,} more" if len(failed) > len(named) else ""
    return f"{start} in {len(failed):,} of {check['groups']:,} groups: {names}{more}."
