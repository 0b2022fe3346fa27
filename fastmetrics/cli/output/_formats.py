"""A result on standard output, in each format."""

from __future__ import annotations

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping

from fastmetrics.cli._errors import printable
from fastmetrics.cli.output._cells import Table
from fastmetrics.cli.output._schema import MetricValues, QueryCounts, Result, sliced, slicings
from fastmetrics.cli.output._tables import left_out_notes, summary, tables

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
            if len(result["models"]) > 2:
                measures.append("p_adjusted")
    first = ["model", "scope", "slice"] if result["slices"] else ["model", "scope"]
    keys = [f"by_{key}" if key in first + measures else key for key in _key_names(result)]
    header = [*first, *keys, *measures]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_spreadsheet_cell, header))
    for record in _records(result):
        padding = [None] * (len(header) - len(record))
        writer.writerow([*map(_spreadsheet_cell, record[: len(header)]), *padding])
    print(summary(result), *left_out_notes(result), sep="\n", file=sys.stderr)


def _key_names(result: Result) -> list[str]:
    return list(dict.fromkeys(result["by"] + result["slices"]))


def _records(result: Result) -> Iterator[list[object]]:
    """The lines of the CSV, without the empty cells at their ends."""
    key_names = _key_names(result)

    def place(slice_name: str | None, key: Mapping[str, object]) -> list[object]:
        """The cells between the scope and the rows."""
        cells = [key.get(name) for name in key_names]
        return [slice_name, *cells] if result["slices"] else cells

    all_rows = [*place(None, {}), result["rows"]]
    uncounted: dict[str, QueryCounts] | None = None if result["query"] is None else {}
    for name, model in result["models"].items():
        yield from _metric_records([name, "all", *all_rows], model, model.get("query_counts"))
        for slicing in slicings(result):
            found, slice_name = sliced(model, slicing), slicing.keys[0] if slicing.is_slice else None
            for group in found["groups"]:
                first_cells = [name, "group", *place(slice_name, group["key"]), group["rows"]]
                yield from _metric_records(first_cells, group, uncounted)
            for metric, mean in found["group_means"].items():
                yield [name, "group_mean", *place(slice_name, {}), result["rows"], metric, mean["mean"]]
        if best := model.get("best_threshold"):
            yield [name, "best_threshold", *all_rows, "threshold", best["threshold"]]
            yield [name, "best_threshold", *all_rows, best["metric"], best["value"]]


def _metric_records(
    first_cells: Iterable[object], values: MetricValues, query_counts: dict[str, QueryCounts] | None
) -> Iterator[list[object]]:
    for metric, value in values["metrics"].items():
        record = [*first_cells, metric, value]
        if query_counts is not None:
            counts = query_counts.get(metric)
            record += [counts["used"], counts["skipped"]] if counts else [None, None]
        if "intervals" in values:
            record += values["intervals"].get(metric, [None, None])
        if found := values.get("differences", {}).get(metric):
            record.append(found["difference"])
            if "p_value" in found:
                record += [found["low"], found["high"], found["p_value"], found["p_adjusted"]]
        yield record


def _spreadsheet_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if not isinstance(value, str) or re.fullmatch(r"-[0-9]+(\.[0-9]+)?", value):
        return value
    is_formula = value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{printable(value)}" if is_formula else printable(value)


WRITERS = {"table": write_table, "json": write_json, "csv": write_csv}
