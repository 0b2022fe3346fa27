"""The tables of one ``--by`` or ``--slice``: the groups' values, their differences, and their means."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from fastmetrics.cli._options import Slicing
from fastmetrics.cli.output._cells import (
    Table,
    difference_cell,
    group_name,
    key_cells,
    number,
    value_cell,
)
from fastmetrics.cli.output._schema import FEW_MODELS, GroupResult, Number, Result, shown_order, sliced

_SHOWN_REASONS = 5


def group_tables(result: Result, slicing: Slicing, metrics: list[str], most_groups: int) -> Iterator[Table]:
    models = {name: sliced(result["models"][name], slicing) for name in shown_order(result)}
    count = len(next(iter(models.values()))["groups"])  # All models have the same groups.
    shown = min(count, most_groups, max(1, most_groups * FEW_MODELS // len(models)))
    lines = [(name, model["groups"][index]) for index in range(shown) for name, model in models.items()]
    cut = (
        [f"The first {shown:,} of {count:,} groups. --format csv and json have all."] if count > shown else []
    )
    keys, header = ", ".join(slicing.keys), [*slicing.keys, "model", "rows", *metrics]

    def table(title: str, rows: list[list[str]], reasons: list[str]) -> Table:
        return Table(title, header, rows, _first_few(reasons) + cut, len(slicing.keys) + 1, of_groups=True)

    yield table(
        f"By {keys}",
        [
            _first_cells(name, group) + [value_cell(group, metric) for metric in metrics]
            for name, group in lines
        ],
        [_note(name, group, *reason) for name, group in lines for reason in group.get("reasons", {}).items()],
    )
    if compared := [(name, group) for name, group in lines if "differences" in group]:
        yield table(
            f"By {keys}, minus {result['baseline']}",
            [
                _first_cells(name, group) + list(map(difference_cell, group["differences"].values()))
                for name, group in compared
            ],
            [
                _note(name, group, metric, found["reason"])
                for name, group in compared
                for metric, found in group["differences"].items()
                if found.get("reason")
            ],
        )
    means = [
        [name, *(_mean_cell(model["group_means"][metric]) for metric in metrics)]
        for name, model in models.items()
    ]
    yield Table(f"Mean over the groups of {keys}", ["model", *metrics], means, [], of_groups=True)


def _first_cells(model: str, group: GroupResult) -> list[str]:
    return [*key_cells(group["key"]), model, f"{group['rows']:,}"]


def _note(model: str, group: GroupResult, metric: str, reason: str) -> str:
    return f"{group_name(group['key'])}, {model}, {metric}: {reason}"


def _first_few(reasons: list[str]) -> list[str]:
    if len(reasons) <= _SHOWN_REASONS:
        return reasons
    return [*reasons[:_SHOWN_REASONS], f"--format json has {len(reasons) - _SHOWN_REASONS:,} more reasons."]


def _mean_cell(mean: Mapping[str, Number]) -> str:
    text = number(mean["mean"])
    return f"{text} (without {mean['skipped']:,} undefined)" if mean["skipped"] and mean["used"] else text
