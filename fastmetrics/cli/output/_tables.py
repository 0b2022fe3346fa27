"""A result as tables of plain text cells, which the terminal and the HTML report share."""

from __future__ import annotations

from typing import NamedTuple

from fastmetrics.cli._errors import printable
from fastmetrics.cli.output._schema import DifferenceResult, MetricValues, Number, Result


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    name_columns: int = 1
    """How many of the first columns hold names. The others hold numbers."""
    of_groups: bool = False


def summary(result: Result) -> str:
    """One line on the rows, the task and the options that shaped the numbers."""
    rows = "1 row" if result["rows"] == 1 else f"{result['rows']:,} rows"
    if result["dropped_rows"]:
        rows += f" ({result['dropped_rows']:,} more dropped for missing values)"
    if result["queries"] is not None:
        rows += ", 1 query" if result["queries"] == 1 else f", {result['queries']:,} queries"
    settings = {
        "task": result["task"],
        "truth": result["truth"],
        "positive": result["positive"],
        "threshold": result["threshold"],
        "weight": result["weight"],
        "query": result["query"],
        "cluster": result["cluster"],
    }
    parts = [f"{name}: {value}" for name, value in settings.items() if value is not None]
    return printable(", ".join([rows, *parts]))


def left_out_notes(result: Result) -> list[str]:
    """One line for each reason why default metrics are left out."""
    by_reason: dict[str, list[str]] = {}
    for metric, reason in result["left_out"].items():
        by_reason.setdefault(reason, []).append(metric)
    return [printable(f"Left out {', '.join(metrics)}: {reason}") for reason, metrics in by_reason.items()]


def tables(result: Result, most_groups: int) -> list[Table]:
    first_model = next(iter(result["models"].values()))
    metrics = list(first_model["metrics"])
    found = [_overall(result, metrics)]
    if result["query"] is not None:
        found.append(_queries(result))
    for name, model in result["models"].items():
        if "differences" in model:
            found.append(_differences(result, name, model["differences"]))
    if "best_threshold" in first_model:
        found.append(_thresholds(result))
    if result["by"]:
        found.append(_groups(result, metrics, most_groups))
    if result["requirements"]:
        found.append(_requirements(result))
    return list(map(_printable_table, found))


def _printable_table(table: Table) -> Table:
    return table._replace(
        title=printable(table.title),
        header=list(map(printable, table.header)),
        rows=[list(map(printable, row)) for row in table.rows],
        notes=list(map(printable, table.notes)),
    )


def _number(value: Number, sign: str = "") -> str:
    if value is None:
        return "undefined"
    if abs(value) >= 1e12 or 0 < abs(value) < 1e-3:
        return f"{value:{sign}.2e}"
    decimals = 4 if abs(value) < 1000 else 1
    return f"{value:{sign},.{decimals}f}"


def _count(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else _number(value)


def _interval(low: Number, high: Number, sign: str = "") -> str:
    if low is None or high is None:
        return "[no interval]"
    return f"[{_number(low, sign)}, {_number(high, sign)}]"


def _cell(values: MetricValues, metric: str) -> str:
    value = values["metrics"][metric]
    if value is None or metric not in values.get("intervals", {}):
        return _number(value)
    low, high = values["intervals"][metric]
    return f"{_number(value)} {_interval(low, high)}"


def _overall(result: Result, metrics: list[str]) -> Table:
    models = result["models"]
    notes = [
        f"{name}, {metric}: {reason.replace('y_true', 'the truth').replace('y_pred', 'the prediction')}"
        for name, model in models.items()
        for metric, reason in model["reasons"].items()
    ]
    title = f"Metrics, with {result['ci'] * 100:g}% intervals" if result["ci"] else "Metrics"
    rows = [[metric, *(_cell(model, metric) for model in models.values())] for metric in metrics]
    return Table(title, ["metric", *models], rows, notes + left_out_notes(result))


def _queries(result: Result) -> Table:
    """How many queries each mean is over. That is shown for each model only if they differ."""
    counts = {name: model["query_counts"] for name, model in result["models"].items()}
    first = next(iter(counts.values()))
    if all(found == first for found in counts.values()):
        names, named = ["metric"], [([metric], count) for metric, count in first.items()]
    else:
        names = ["metric", "model"]
        named = [([metric, name], counts[name][metric]) for metric in first for name in counts]
    rows = [[*cells, f"{count['used']:,}", f"{count['skipped']:,}"] for cells, count in named]
    notes = []
    if any(count["skipped"] for _, count in named):
        notes.append(
            "A metric leaves out the queries where it is undefined, as those without a relevant row."
        )
    return Table("Queries", [*names, "used", "left out"], rows, notes, name_columns=len(names))


def _differences(result: Result, name: str, differences: dict[str, DifferenceResult]) -> Table:
    header = ["metric", "difference"]
    if result["ci"]:
        header += [f"{result['ci'] * 100:g}% interval", "p-value", "method"]
    rows, notes = [], []
    for metric, found in differences.items():
        row = [metric, _number(found["difference"], "+")]
        if result["ci"]:
            p_value = "undefined" if found["p_value"] is None else f"{found['p_value']:.2g}"
            row += [_interval(found["low"], found["high"], "+"), p_value, found["method"]]
        rows.append(row)
        if found.get("reason"):
            notes.append(f"{metric}: {found['reason']}")
    return Table(f"{name} minus {result['baseline']}", header, rows, notes)


def _thresholds(result: Result) -> Table:
    rows = []
    for name, model in result["models"].items():
        best = model["best_threshold"]
        cut = "-inf" if best["threshold"] is None else repr(best["threshold"])  # In full, to be passed back.
        rows.append([name, cut, _number(best["value"]), *map(_count, best["confusion"].values())])
    header = ["model", "threshold", best["metric"], "TP", "FP", "FN", "TN"]
    return Table(f"Best threshold for {best['metric']}", header, rows, [])


def _groups(result: Result, metrics: list[str], most: int) -> Table:
    models, by = result["models"], result["by"]
    count = len(next(iter(models.values()))["groups"])  # All models have the same groups.
    rows = []
    for index in range(min(count, most)):
        for name, model in models.items():
            group = model["groups"][index]
            key = ["(missing)" if value is None else str(value) for value in group["key"].values()]
            rows.append([*key, name, f"{group['rows']:,}", *(_cell(group, metric) for metric in metrics)])
    notes = (
        [f"The first {most:,} of {count:,} groups. --format csv and json have all."] if count > most else []
    )
    header = [*by, "model", "rows", *metrics]
    return Table(f"By {', '.join(by)}", header, rows, notes, name_columns=len(by) + 1, of_groups=True)


def _requirements(result: Result) -> Table:
    rows = [
        [check["model"], check["rule"], _number(check["value"]), "passed" if check["passed"] else "FAILED"]
        for check in result["requirements"]
    ]
    return Table("Requirements", ["model", "rule", "value", "outcome"], rows, [], name_columns=2)
