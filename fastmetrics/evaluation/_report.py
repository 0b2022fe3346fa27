"""The result of an evaluation."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastmetrics._formulas.arithmetic import weighted_mean
from fastmetrics._formulas.metrics import ByMetric, Metric
from fastmetrics._formulas.text import table
from fastmetrics._inputs.groups import Key
from fastmetrics._inputs.labels import positive_label
from fastmetrics._kernels.compile import Array
from fastmetrics.evaluation._batch import Layout
from fastmetrics.evaluation._key_output import for_pandas, for_polars, json_keys, printed_key
from fastmetrics.evaluation._plan import Plan, Summaries, zeros_note

SHOWN_GROUPS = 10


class Groups(ByMetric[Array]):
    """A table with a row for each group, as columns: the keys, ``"rows"``, and one for each metric."""

    key_names: tuple[str, ...] = ()

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame({name: for_pandas(column) for name, column in self.items()})

    def to_polars(self) -> Any:
        import polars

        return polars.DataFrame({name: for_polars(column) for name, column in self.items()})

    def __repr__(self) -> str:
        if not self:
            return "no groups"
        size = len(self["rows"])
        cells = [
            list(map(printed_key if name in self.key_names else _text, column[:SHOWN_GROUPS]))
            for name, column in self.items()
        ]
        more = [f"... and {size - SHOWN_GROUPS:,} more groups"] if size > SHOWN_GROUPS else []
        return "\n".join(table([list(self), *map(list, zip(*cells))]) + more)


class Report(Mapping[str, float]):
    """Each metric's value by name: NaN where it is undefined.

    ``reasons`` says why a value or an interval is undefined, and which classes counted as zero in
    an average. ``intervals`` and ``methods`` are filled by ``ci=``, and ``groups`` by ``by=``.
    """

    def __init__(self, values: Mapping[str, float], rows: int, reasons: Mapping[str, str]) -> None:
        self._values = ByMetric(values)
        self._groups: Groups | None = None
        self.rows = rows
        self.reasons: ByMetric[str] = ByMetric(reasons)
        self.ci: float | None = None
        self.intervals: ByMetric[tuple[float, float]] = ByMetric()
        self.methods: ByMetric[str] = ByMetric()

    def __getitem__(self, metric: str | Metric) -> float:
        return self._values[metric]  # type: ignore[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    @property
    def groups(self) -> Groups:
        """The table of groups, sorted by key with missing keys last. It is empty without ``by=``."""
        return Groups() if self._groups is None else self._groups

    def group_mean(self, metric: str | Metric, *, weighted: bool = False) -> float:
        """The mean over the groups where the metric is defined: plain, or weighted by their rows."""
        values = self._by_group(metric)
        return float(weighted_mean(values, ~np.isnan(values) * (self.groups["rows"] if weighted else 1)))

    def group_counts(self, metric: str | Metric) -> tuple[int, int]:
        """How many groups ``group_mean`` uses, and how many it skips."""
        values = self._by_group(metric)
        skipped = int(np.isnan(values).sum())
        return len(values) - skipped, skipped

    def _by_group(self, metric: Any) -> Array:
        if self._groups is None:
            raise ValueError("This report has no groups: pass by= to get them.")
        return self._groups[metric]

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain data that JSON can hold: None for NaN and infinity, and dates as text."""
        data: dict[str, Any] = {"rows": self.rows, "metrics": dict(zip(self, _plain(list(self.values()))))}
        data["reasons"] = dict(self.reasons)
        if self.ci is not None:
            intervals = {key: _plain(interval) for key, interval in self.intervals.items()}
            data.update(ci=self.ci, intervals=intervals, methods=dict(self.methods))
        if self._groups is not None:
            data["groups"] = {
                name: json_keys(column) if name in self._groups.key_names else _plain(column)
                for name, column in self._groups.items()
            }
            data["group_means"] = {
                key: dict(
                    zip(
                        ("mean", "used", "skipped"),
                        (*_plain([self.group_mean(key)]), *self.group_counts(key)),
                    )
                )
                for key in self
            }
        return data

    def __repr__(self) -> str:
        lines = [["metric", "value"]] + [[key, _text(value)] for key, value in self.items()]
        if self.ci is not None:
            lines[0] += [f"{self.ci * 100:g}% interval", "method"]
            for line in lines[1:]:
                interval = self.intervals.get(line[0])
                line += (
                    [f"{_text(interval[0])} to {_text(interval[1])}", self.methods[line[0]]]
                    if interval
                    else ["", ""]
                )
        if self._groups is not None:
            lines[0] += ["group mean", "groups used", "skipped"]
            for line in lines[1:]:
                line += [_text(self.group_mean(line[0])), *map(_text, self.group_counts(line[0]))]
        notes = [f"{self.rows:,} rows"] + [f"{key}: {reason}" for key, reason in self.reasons.items()]
        return "\n".join(table(lines) + notes + ([] if self._groups is None else ["", repr(self._groups)]))


def _plain(values: Any) -> list[Any]:
    array = np.asarray(values)
    if array.dtype.kind == "f":
        return np.where(np.isfinite(array), array.astype(object), None).tolist()  # type: ignore[call-overload]
    return array.tolist()


def _text(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else f"{value:,}"


def report_of(
    plan: Plan,
    summaries: Summaries,
    rows: int,
    layout: Layout,
    seen: tuple[Any, ...],
    classes: list[Any] | None,
) -> Report:
    """The report of one slot. ``seen`` and ``classes`` are as in ``Batch``."""
    context, values, reasons = plan.context(layout.flagged), {}, {}
    for metric, name, value in zip(plan.metrics, plan.names, plan.values(summaries, context)):
        values[metric.key] = value.item()
        if math.isnan(values[metric.key]):
            reasons[metric.key] = metric.recipe.undefined
        elif metric.recipe.rate is not None or metric.recipe.precision:
            names = classes if name != "counts" else _flag_names(plan, seen) if layout.flagged else None
            note = zeros_note(metric, summaries[name], context, names)
            if note is not None:
                reasons[metric.key] = note
    return Report(values, rows, reasons)


def _flag_names(plan: Plan, seen: tuple[Any, ...]) -> list[Any]:
    positive = positive_label(seen, plan.pos_label)
    return [next((label for label in seen if label != positive), "negative"), positive]


def add_groups(report: Report, keys: list[Key], rows: Array, columns: dict[str, Array]) -> None:
    """Give a report its table of groups. A key named like another column gets ``_key`` added."""
    groups = Groups({k.name + "_key" * (k.name == "rows" or k.name in columns): k.column() for k in keys})
    groups.key_names = tuple(groups)
    groups.update(rows=rows, **columns)
    report._groups = groups
