"""The shape of the JSON output, from which every other format is made. docs/cli.md explains each field."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NotRequired, TypeAlias, TypedDict

from fastmetrics.cli.reading._keys import Key
from fastmetrics.cli.reading._labels import ClassLabel

SCHEMA = 1

Number: TypeAlias = float | None
"""None where it is undefined or infinite."""


class MetricValues(TypedDict):
    metrics: dict[str, Number]
    intervals: NotRequired[dict[str, list[Number]]]


class GroupResult(MetricValues):
    key: dict[str, Key]
    rows: int


class DifferenceResult(TypedDict):
    difference: Number
    low: NotRequired[Number]
    high: NotRequired[Number]
    p_value: NotRequired[Number]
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
    differences: NotRequired[dict[str, DifferenceResult]]


class RequirementResult(TypedDict):
    model: str
    rule: str
    metric: str
    value: Number
    passed: bool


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
    ci: float | None
    cluster: str | None
    baseline: str | None
    left_out: dict[str, str]
    models: dict[str, ModelResult]
    requirements: list[RequirementResult]
    passed: bool
