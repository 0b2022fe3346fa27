"""A result on standard output, in each format."""

from __future__ import annotations

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator

from fastmetrics.cli._errors import printable
from fastmetrics.cli.output._schema import DifferenceResult, MetricValues, QueryCounts, Result
from fastmetrics.cli.output._tables import Table, left_out_notes, summary, tables

SHOWN_GROUPS = 100


def write_table(result: Result) -> None:
    print(summary(result))
    for table in tables(result, SHOWN_GROUPS):
        _print_bold(f"\n{table.title}")
        print(*_aligned(table), *table.notes, sep="\n")


def _print_bold(text: str) -> None:
    if sys.stdout.isatty():
        from rich.console import Console

        Console().out(text, style="bold", highlight=False)
    else:
        print(text)


def _aligned(table: Table) -> Iterator[str]:
    """A table's lines. They are never wrapped or cut to fit the terminal, so no digit is lost."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(table.header, *table.rows)]
    rule = ["-" * width for width in widths]
    for row in (table.header, rule, *table.rows):
        cells = []
        for place, (cell, width) in enumerate(zip(row, widths)):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if place < table.name_columns else padding + cell)
        yield "  ".join(cells)


def write_json(result: Result) -> None:
    print(json.dumps(result, allow_nan=False, indent=2))


def write_csv(result: Result) -> None:
    """One value on each line. The summary, with the count of dropped rows, goes to standard error."""
    measures = ["rows", "metric", "value"]
    if result["query"] is not None:
        measures += ["queries_used", "queries_left_out"]
    if result["ci"]:
        measures += ["low", "high"]
    if result["baseline"] is not None:
        measures.append("difference")
        if result["ci"]:
            measures += ["difference_low", "difference_high", "p_value"]
    taken = ["model", "scope", *measures]
    keys = [f"by_{key}" if key in taken else key for key in result["by"]]
    header = ["model", "scope", *keys, *measures]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_spreadsheet_cell, header))
    for record in _records(result):
        padding = [None] * (len(header) - len(record))
        writer.writerow([*map(_spreadsheet_cell, record), *padding])
    print(summary(result), *left_out_notes(result), sep="\n", file=sys.stderr)


def _records(result: Result) -> Iterator[list[object]]:
    """The lines of the CSV, without the empty cells at their ends."""
    no_key = [None] * len(result["by"])
    for name, model in result["models"].items():
        first_cells: list[object] = [name, "all", *no_key, result["rows"]]
        yield from _metric_records(
            first_cells, model, model.get("query_counts"), model.get("differences", {})
        )
        uncounted: dict[str, QueryCounts] | None = None if result["query"] is None else {}
        for group in model.get("groups", ()):
            first_cells = [name, "group", *group["key"].values(), group["rows"]]
            yield from _metric_records(first_cells, group, uncounted, {})
        if best := model.get("best_threshold"):
            yield [name, "best_threshold", *no_key, result["rows"], "threshold", best["threshold"]]
            yield [name, "best_threshold", *no_key, result["rows"], best["metric"], best["value"]]


def _metric_records(
    first_cells: Iterable[object],
    values: MetricValues,
    query_counts: dict[str, QueryCounts] | None,
    differences: dict[str, DifferenceResult],
) -> Iterator[list[object]]:
    for metric, value in values["metrics"].items():
        record = [*first_cells, metric, value]
        if query_counts is not None:
            counts = query_counts.get(metric)
            record += [counts["used"], counts["skipped"]] if counts else [None, None]
        if "intervals" in values:
            record += values["intervals"].get(metric, [None, None])
        if found := differences.get(metric):
            record.append(found["difference"])
            if "p_value" in found:
                record += [found["low"], found["high"], found["p_value"]]
        yield record


def _spreadsheet_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if not isinstance(value, str) or re.fullmatch(r"-[0-9]+(\.[0-9]+)?", value):
        return value
    is_formula = value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{printable(value)}" if is_formula else printable(value)


WRITERS = {"table": write_table, "json": write_json, "csv": write_csv}
