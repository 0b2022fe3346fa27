"""The rules of ``--require``, as they are written."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

import fastmetrics as fm

COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}

_RULE = re.compile(
    r"""
    (?: \s* each \s+ (?: "(?P<quoted_key>[^"]+)" | (?P<key>[^\s:]+) ) (?: \s* : | \s ) \s* )?
    (?: (?P<model>.+) : )?
    (?P<metric>[^:<>]+?)
    (?: \. (?P<part>[a-z_]+) \s* )?
    (?P<comparison>[<>]=?) \s*
    (?P<bound>[-+]? (?:\d+\.?\d*|\.\d+) (?:[eE][-+]?\d+)?) \s*
    """,
    re.VERBOSE,
)
_PARTS = ("low", "high", "difference", "difference_low", "difference_high")


class Requirement(NamedTuple):
    """A gate on one model, or with ``model`` None on all."""

    model: str | None
    metric: fm.Metric
    comparison: str
    bound: float
    part: str | None
    """What is tested in place of the value, such as "difference_low"."""
    each: str | None
    """The key whose groups are tested in place of all rows together."""

    @property
    def needs_baseline(self) -> bool:
        return self.part in ("difference", "difference_low", "difference_high")

    @property
    def needs_interval(self) -> bool:
        return self.part not in (None, "difference")

    def __str__(self) -> str:
        each = "" if self.each is None else f"each {self.each} "
        part = "" if self.part is None else f".{self.part}"
        return f"{each}{self.metric}{part}{self.comparison}{self.bound:.15g}"


def parse_rule(text: str, metric_named: Callable[[str], fm.Metric]) -> Requirement:
    match = _RULE.fullmatch(text)
    if not match:
        raise ValueError(
            f"write {text!r} like 'roc_auc>=0.8', 'MODEL:rmse<5' or 'each KEY MODEL:f1.low>0.5', in quotes"
        )
    if match["part"] not in (None, *_PARTS):
        raise ValueError(f"{text!r} tests .{match['part']}, which is none of .{', .'.join(_PARTS)}")
    return Requirement(
        model=match["model"],
        metric=metric_named(match["metric"]),
        comparison=match["comparison"],
        bound=float(match["bound"]),
        part=match["part"],
        each=match["quoted_key"] or match["key"],
    )
