"""A result as tables of plain text cells, which the terminal and the HTML report share."""

from __future__ import annotations

from typing import Any, NamedTuple

from fastmetrics.cli._errors import printable
from fastmetrics.cli._result import Result


class Table(NamedTuple):
    """The first ``labels`` columns hold names, and the others numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1
    notes: tuple[str, ...] = ()
    of_groups: bool = False


def number(value: float | None, sign: str = "") -> str:
    if value is None:
        return "undefined"
    if abs(value) >= 1e12 or 0 < abs(value) < 1e-3:
        return f"{value:{sign}.2e}"
    return f"{value:{sign},.{4 if abs(value) < 1000 else 1}f}"


def _count(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else number(value)


def _interval(ends: Any, sign: str = "") -> str:
    return "[no interval]" if None in ends else f"[{number(ends[0], sign)}, {number(ends[1], sign)}]"


def _cell(scope: Result, metric: str) -> str:
    value, ends = scope["metrics"][metric], scope.get("intervals", {}).get(metric)
    return number(value) + (f" {_interval(ends)}" if ends and value is not None else "")


def summary(result: Result) -> str:
    """One line on the rows, the task and the options that shaped the numbers."""
    parts = [f"{result['rows']:,} row{'s' * (result['rows'] != 1)}"]
    if result["dropped_rows"]:
        parts[0] += f" ({result['dropped_rows']:,} more dropped for missing values)"
    parts += [f"task: {result['task']}"]
    parts += [
        f"{key}: {result[key]}"
        for key in ("truth", "positive", "threshold", "weight", "cluster")
        if result[key] is not None
    ]
    return printable(", ".join(parts))


def _overall(result: Result, metrics: list[str]) -> Table:
    models = result["models"]
    notes = [
        f"{name}, {metric}: {reason.replace('y_true', 'the truth').replace('y_pred', 'the prediction')}"
        for name, model in models.items()
        for metric, reason in model["reasons"].items()
    ]
    title = f"Metrics, with {result['ci'] * 100:g}% intervals" if result["ci"] else "Metrics"
    rows = [[metric, *(_cell(model, metric) for model in models.values())] for metric in metrics]
    return Table(title, ["metric", *models], rows, notes=tuple(notes))


def _differences(result: Result, name: str, differences: Result) -> Table:
    header, rows = ["metric", "difference"], []
    for metric, own in differences.items():
        rows.append([metric, number(own["difference"], "+")])
        if result["ci"]:
            p = "undefined" if own["p_value"] is None else f"{own['p_value']:.2g}"
            rows[-1] += [_interval((own["low"], own["high"]), "+"), p, own["method"]]
    header += [f"{result['ci'] * 100:g}% interval", "p-value", "method"] if result["ci"] else []
    notes = tuple(f"{metric}: {own['reason']}" for metric, own in differences.items() if own.get("reason"))
    return Table(f"{name} minus {result['baseline']}", header, rows, notes=notes)


def _thresholds(result: Result) -> Table:
    rows = []
    for name, model in result["models"].items():
        best = model["best_threshold"]
        cut = "-inf" if best["threshold"] is None else repr(best["threshold"])  # In full, to be passed back.
        rows.append([name, cut, number(best["value"]), *map(_count, best["confusion"].values())])
    return Table(
        f"Best threshold for {best['metric']}",
        ["model", "threshold", best["metric"], "TP", "FP", "FN", "TN"],
        rows,
    )


def _groups(result: Result, metrics: list[str], most: int) -> Table:
    models, rows = result["models"], []
    groups = list(zip(*(model["groups"] for model in models.values())))
    for same in groups[:most]:
        key = ["(missing)" if value is None else str(value) for value in same[0]["key"].values()]
        for name, group in zip(models, same):
            rows.append([*key, name, f"{group['rows']:,}", *(_cell(group, metric) for metric in metrics)])
    notes = [f"The first {most:,} of {len(groups):,} groups. --format csv and json have all."] * (
        len(groups) > most
    )
    by = result["by"]
    return Table(
        f"By {', '.join(by)}", [*by, "model", "rows", *metrics], rows, len(by) + 1, tuple(notes), True
    )


def _requirements(result: Result) -> Table:
    rows = [
        [own["model"], own["rule"], number(own["value"]), "passed" if own["passed"] else "FAILED"]
        for own in result["requirements"]
    ]
    return Table("Requirements", ["model", "rule", "value", "outcome"], rows, 2)


def tables(result: Result, most_groups: int) -> list[Table]:
    models = result["models"]
    first = next(iter(models.values()))
    metrics = list(first["metrics"])
    found = [_overall(result, metrics)]
    found += [
        _differences(result, name, own["differences"]) for name, own in models.items() if "differences" in own
    ]
    found += [_thresholds(result)] if "best_threshold" in first else []
    found += [_groups(result, metrics, most_groups)] if result["by"] else []
    found += [_requirements(result)] if result["requirements"] else []
    return [
        Table(
            printable(title),
            list(map(printable, header)),
            [list(map(printable, row)) for row in rows],
            labels,
            tuple(map(printable, notes)),
            of_groups,
        )
        for title, header, rows, labels, notes, of_groups in found
    ]
