"""A result as tables of plain text cells, which the terminal and the HTML report share."""

from __future__ import annotations

from fastmetrics.cli._errors import printable
from fastmetrics.cli.output._cells import (
    Table,
    difference_cell,
    interval,
    number,
    p_cell,
    value_cell,
)
from fastmetrics.cli.output._gates import failure
from fastmetrics.cli.output._group_tables import group_tables
from fastmetrics.cli.output._schema import FEW_MODELS, DifferenceResult, Result, shown_order, slicings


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
    if len(result["models"]) <= FEW_MODELS:
        for name, model in result["models"].items():
            if "differences" in model:
                found.append(_differences(result, name, model["differences"]))
    elif result["baseline"] is not None:
        found.append(_ranked_differences(result, metrics))
    if "best_threshold" in first_model:
        found.append(_thresholds(result))
    for slicing in slicings(result):
        found += group_tables(result, slicing, metrics, most_groups)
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


def _count(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else number(value)


def _overall(result: Result, metrics: list[str]) -> Table:
    models = result["models"]
    notes = [
        f"{name}, {metric}: {reason}"
        for name, model in models.items()
        for metric, reason in model["reasons"].items()
    ]
    title = f"Metrics, with {result['ci'] * 100:g}% intervals" if result["ci"] else "Metrics"
    if len(models) > FEW_MODELS:
        rows = [
            [name, *(value_cell(models[name], metric) for metric in metrics)] for name in shown_order(result)
        ]
        if result["ranked_by"] is None:
            return Table(title, ["model", *metrics], rows, notes + left_out_notes(result))
        rows = [[str(models[row[0]]["rank"]), *row] for row in rows]
        title += f", ranked by {result['ranked_by']}"
        return Table(title, ["rank", "model", *metrics], rows, notes + left_out_notes(result), name_columns=2)
    rows = [[metric, *(value_cell(model, metric) for model in models.values())] for metric in metrics]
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
    is_one_of_several_tests = bool(result["ci"]) and len(result["models"]) > 2
    if is_one_of_several_tests:
        header.append("adjusted p")
    rows, notes = [], []
    for metric, found in differences.items():
        row = [metric, number(found["difference"], "+")]
        if result["ci"]:
            row += [interval(found["low"], found["high"], "+"), p_cell(result, found), found["method"]]
        if is_one_of_several_tests:
            row.append(p_cell(result, found, adjusted=True))
        rows.append(row)
        if found.get("reason"):
            notes.append(f"{metric}: {found['reason']}")
    return Table(f"{name} minus {result['baseline']}", header, rows, notes)


def _ranked_differences(result: Result, metrics: list[str]) -> Table:
    """A row for each model. Only the metric that ranks has room for its p-value."""
    tested = (result["ranked_by"] or metrics[0]) if result["ci"] else None
    rows, notes = [], []
    for name in shown_order(result):
        if differences := result["models"][name].get("differences"):
            p_cells = [] if tested is None else [p_cell(result, differences[tested], adjusted=True)]
            rows.append([name, *p_cells, *(difference_cell(differences[metric]) for metric in metrics)])
            notes += [
                f"{name}, {metric}: {found['reason']}"
                for metric, found in differences.items()
                if found.get("reason")
            ]
    p_header = [] if tested is None else [f"adjusted p of {tested}"]
    return Table(f"Each model minus {result['baseline']}", ["model", *p_header, *metrics], rows, notes)


def _thresholds(result: Result) -> Table:
    rows = []
    for name, model in result["models"].items():
        best = model["best_threshold"]
        cut = "-inf" if best["threshold"] is None else repr(best["threshold"])  # In full, to be passed back.
        rows.append([name, cut, number(best["value"]), *map(_count, best["confusion"].values())])
    header = ["model", "threshold", best["metric"], "TP", "FP", "FN", "TN"]
    return Table(f"Best threshold for {best['metric']}", header, rows, [])


def _requirements(result: Result) -> Table:
    rows = [
        [check["model"], check["rule"], number(check["value"]), "passed" if check["passed"] else "FAILED"]
        for check in result["requirements"]
    ]
    notes = [failure(check) for check in result["requirements"] if check.get("failed_groups")]
    return Table("Requirements", ["model", "rule", "value", "outcome"], rows, notes, name_columns=2)
