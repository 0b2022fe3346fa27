"""Plots with a line for each group or model: its value as a point, and its interval as a bar."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

import fastmetrics as fm
from fastmetrics.cli._errors import printable
from fastmetrics.cli._job import Job
from fastmetrics.cli._options import Slicing
from fastmetrics.cli.output._cells import group_name
from fastmetrics.cli.output._schema import FEW_MODELS, MetricValues, Result, shown_order, sliced

_MOST_GROUPS, _MOST_MODELS = 25, 50
_LONGEST_LABEL = 28


class Estimate(NamedTuple):
    """NaN where it is undefined, or has no interval."""

    value: float
    low: float
    high: float


class Series(NamedTuple):
    name: str
    color: str
    estimates: list[Estimate]


def forest_plots(job: Job, result: Result, colors: Mapping[str, str]) -> Iterator[tuple[str, Figure]]:
    """The ranks of many models, and each slicing by the leading metric and by those that gate its groups."""
    leading = job.ranking_metric or job.metrics[0]
    if len(job.models) > FEW_MODELS and job.ranking_metric is not None:
        yield _ranks(result, leading)
    for slicing in job.options.slicings:
        if slicing.keys:
            gated = [rule.metric for rule in job.requirements if job.slicing_of(rule) == slicing]
            for metric in dict.fromkeys([leading, *gated]):
                if metric in job.metrics:
                    yield _groups(result, slicing, metric, colors)


def _estimate(values: MetricValues, metric: fm.Metric, as_difference: bool) -> Estimate:
    if as_difference:
        found = values["differences"][metric.key]
        numbers = [found["difference"], found.get("low"), found.get("high")]
    else:
        numbers = [values["metrics"][metric.key], *values.get("intervals", {}).get(metric.key, [None, None])]
    return Estimate._make(math.nan if number is None else number for number in numbers)


def _ranks(result: Result, metric: fm.Metric) -> tuple[str, Figure]:
    models, names = result["models"], shown_order(result)[:_MOST_MODELS]
    labels = [f"{models[name]['rank']}. {name}" for name in names]
    series = Series("", "C0", [_estimate(models[name], metric, as_difference=False) for name in names])
    caption, guides = f"Models by {metric}, best first", {}
    if len(names) < len(models):
        caption += f" ({len(names)} of {len(models):,})"
    if (baseline := result["baseline"]) is not None:
        caption += f". The line is {printable(baseline)}"
        guides["0.4"] = _estimate(models[baseline], metric, as_difference=False).value
    return caption, _forest(labels, [series], guides, metric.key)


def _groups(
    result: Result, slicing: Slicing, metric: fm.Metric, colors: Mapping[str, str]
) -> tuple[str, Figure]:
    baseline, models = result["baseline"], result["models"]
    groups = {name: sliced(models[name], slicing)["groups"] for name in colors if name != baseline}
    estimates = {
        name: [_estimate(group, metric, baseline is not None) for group in of_model]
        for name, of_model in groups.items()
    }
    labels = [group_name(group["key"]) for group in next(iter(groups.values()))]

    def goodness(index: int) -> float:
        """That of the worst model. Groups without a value come last."""
        values = [found[index].value for found in estimates.values() if not math.isnan(found[index].value)]
        if metric.higher_is_better is None:  # Then the groups furthest from all rows are the odd ones.
            values = [abs(value - center) for value in values]
        return min((value if metric.higher_is_better else -value for value in values), default=math.inf)

    if baseline is None:
        guides = {colors[name]: _estimate(models[name], metric, as_difference=False).value for name in groups}
        what, legend = metric.key, ". Lines are the values over all rows"
    else:
        guides, what, legend = {"0.4": 0.0}, f"{metric} minus {baseline}", ""
    center = next(iter(guides.values()))
    order = sorted(range(len(labels)), key=goodness)[:_MOST_GROUPS]
    series = [
        Series(name, colors[name], [found[index] for index in order]) for name, found in estimates.items()
    ]
    first = "furthest out first" if metric.higher_is_better is None else "worst first"
    some = f" ({len(order)} of {len(labels):,})" if len(order) < len(labels) else ""
    caption = printable(f"{what} by {', '.join(slicing.keys)}, {first}{some}{legend}")
    return caption, _forest([labels[index] for index in order], series, guides, what)


def _forest(labels: list[str], series: list[Series], guides: Mapping[str, float], x_label: str) -> Figure:
    """``guides`` has the place of a vertical line for each of some colours."""
    line_height = 0.12 + 0.07 * len(series)
    figure = Figure(figsize=(5.6, 1.2 + line_height * len(labels)), layout="constrained")
    ax, marks = figure.add_subplot(), []
    for place, (_, color, estimates) in enumerate(series):
        shift = 0.7 * (place - (len(series) - 1) / 2) / len(series)
        heights = [line + shift for line in range(len(labels))]
        values, lows, highs = zip(*estimates)
        ax.hlines(heights, lows, highs, color=color, linewidth=1.5)
        marks += ax.plot(values, heights, "o", color=color, markersize=4)
    for color, value in guides.items():
        ax.axvline(value, color=color, linewidth=0.8, linestyle="--", zorder=1)
    ax.set_yticks(range(len(labels)), list(map(_label, labels)), parse_math=False)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.set_xlabel(printable(x_label), parse_math=False)
    ax.locator_params(axis="x", nbins=6)  # Differences have long labels, which would run together.
    if series[0].name:
        add_legend(figure, marks, [each.name for each in series])
    return figure


def add_legend(figure: Figure, marks: list[Line2D], names: list[str]) -> None:
    """The models' names above the plot, where they hide nothing."""
    legend = figure.legend(marks, ["model"] * len(marks), loc="outside upper center", ncols=2)
    for text, name in zip(legend.get_texts(), names):  # Only now, or a name such as _old would be hidden.
        text.set(text=_label(name), parse_math=False)


def _label(text: str) -> str:
    return printable(text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…")
