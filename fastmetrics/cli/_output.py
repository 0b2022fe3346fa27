"""A result on standard output, in each format."""

from __future__ import annotations

import csv
import json
import re
import sys
from collections.abc import Iterator
from typing import Any

from fastmetrics.cli._errors import printable
from fastmetrics.cli._result import Result
from fastmetrics.cli._tables import summary, tables

SHOWN_GROUPS = 100


def write_table(result: Result) -> None:
    """Lines are never wrapped or cut to fit, so no digit is lost."""
    from rich.cells import cell_len

    def show(text: str, bold: bool = False) -> None:
        if bold and sys.stdout.isatty():
            from rich.console import Console

            Console().out(text, style="bold", highlight=False)
        else:
            print(text)

    show(summary(result))
    for table in tables(result, SHOWN_GROUPS):
        widths = [max(map(cell_len, column)) for column in zip(table.header, *table.rows)]
        show(f"\n{table.title}", bold=True)
        for row in (table.header, ["-" * width for width in widths], *table.rows):
            gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths)]
            show(
                "  ".join(
                    c + gap if at < table.labels else gap + c for at, (c, gap) in enumerate(zip(row, gaps))
                )
            )
        for note in table.notes:
            show(note)


def write_json(result: Result) -> None:
    print(json.dumps(result, allow_nan=False, indent=2))


def _spreadsheet_cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if not isinstance(value, str) or re.fullmatch(r"-[0-9]+(\.[0-9]+)?", value):
        return value
    return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)


def _records(result: Result) -> Iterator[list[Any]]:
    no_key = [None] * len(result["by"])
    for name, model in result["models"].items():
        scopes = [("all", no_key, result["rows"], model)]
        scopes += [
            ("group", group["key"].values(), group["rows"], group) for group in model.get("groups", ())
        ]
        for scope, key, rows, own in scopes:
            for metric, value in own["metrics"].items():
                record = [name, scope, *key, rows, metric, value]
                if result["ci"]:
                    record += own["intervals"].get(metric, [None, None])
                if result["baseline"] is not None:
                    difference = own.get("differences", {}).get(metric, {})
                    record += map(
                        difference.get, ["difference", *["low", "high", "p_value"] * bool(result["ci"])]
                    )
                yield record
        if best := model.get("best_threshold"):
            yield [name, "best_threshold", *no_key, result["rows"], "threshold", best["threshold"]]
            yield [name, "best_threshold", *no_key, result["rows"], best["metric"], best["value"]]


def write_csv(result: Result) -> None:
    """One value on each line. The summary, with the count of dropped rows, goes to standard error."""
    header = ["model", "scope", "rows", "metric", "value", *["low", "high"] * bool(result["ci"])]
    if result["baseline"] is not None:
        header += ["difference", *["difference_low", "difference_high", "p_value"] * bool(result["ci"])]
    header[2:2] = [f"by_{key}" if key in header else key for key in result["by"]]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_spreadsheet_cell, header))
    writer.writerows(
        [*map(_spreadsheet_cell, own), *[None] * (len(header) - len(own))] for own in _records(result)
    )
    print(summary(result), file=sys.stderr)


WRITERS = {"table": write_table, "json": write_json, "csv": write_csv}
