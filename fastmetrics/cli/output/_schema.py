"""The shape of the JSON output, from which every other format is made. docs/cli.md explains each field."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NotRequired, TypeAlias, TypedDict

from fastmetrics.cli._options import Slicing
from fastmetrics.cli.reading._keys import Key
from fastmetrics.cli.reading._labels import ClassLabel

SCHEMA = 1
FEW_MODELS = 4
"""Up to so many models are shown side by side. More are ranked."""

Number: TypeAlias = float | None
"""None where it is undefined or infinite."""


class MetricValues(TypedDict):
    metrics: dict[str, Number]
    intervals: NotRequired[dict[str, list[Number]]]
    differences: NotRequired[dict[str, DifferenceResult]]


class GroupResult(MetricValues):
    key: dict[str, Key]
    rows: int
    reasons: NotRequired[dict[str, str]]


class SliceResult(TypedDict):
    groups: list[GroupResult]
    group_means: dict[str, dict[str, Number]]


class DifferenceResult(TypedDict):
    difference: Number
    low: NotRequired[Number]
    high: NotRequired[Number]
    p_value: NotRequired[Number]
    p_adjusted: NotRequired[Number]
    method: NotRequired[str]
    reason: NotRequired[str]


class ThresholdResult(TypedDict):
    metric: str
    threshold: Number
    value: Number
    confusion: dict[str, float]


class QueryCounts(TypedDict):
    used: int
    skipped: int


class ModelResult(MetricValues):
    reasons: dict[str, str]
    methods: NotRequired[dict[str, str]]
    group_means: NotRequired[dict[str, dict[str, Number]]]
    query_counts: NotRequired[dict[str, QueryCounts]]
    classes: NotRequired[Sequence[ClassLabel]]
    groups: NotRequired[list[GroupResult]]
    best_threshold: NotRequired[ThresholdResult]
    slices: NotRequired[dict[str, SliceResult]]
    rank: NotRequired[int]


class FailedGroup(TypedDict):
    key: dict[str, Key]
    value: Number


class RequirementResult(TypedDict):
    model: str
    rule: str
    metric: str
    value: Number
    passed: bool
    groups: NotRequired[int]
    failed_groups: NotRequired[list[FailedGroup]]


class Result(TypedDict):
    schema: int
    rows: int
    dropped_rows: int
    task: str
    truth: str
    positive: str | None
    threshold: float | None
    weight: str | None
    query: str | None
    queries: int | None
    by: list[str]
    slices: list[str]
    ci: float | None
    resamples: int
    cluster: str | None
    baseline: str | None
    ranked_by: str | None
    left_out: dict[str, str]
    models: dict[str, ModelResult]
    requirements: list[RequirementResult]
    passed: bool


def slicings(result: Result) -> list[Slicing]:
    """Those that have groups."""
    by = [Slicing(tuple(result["by"]))] if result["by"] else []
    return by + [Slicing((name,), is_slice=True) for name in result["slices"]]


def sliced(model: ModelResult, slicing: Slicing) -> SliceResult:
    if slicing.is_slice:
        return model["slices"][slicing.keys[0]]
    return SliceResult(groups=model["groups"], group_means=model["group_means"])


def shown_order(result: Result) -> list[str]:
    """The models' names: a few as they were given, and more by their ranks."""
    models = result["models"]
    if len(models) <= FEW_MODELS:
        return list(models)
    return sorted(models, key=lambda name: models[name].get("rank", 0))
