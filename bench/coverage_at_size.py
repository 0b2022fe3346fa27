"""Seeded simulations of the intervals and tests that come from the units' influence.

With ``--rows`` below 4,000 they are forced on samples that would be bootstrapped, which shows where to switch.
"""

from __future__ import annotations

import math
from unittest import mock

import fastmetrics as fm
from bench.common import count, parser, publish, table
from bench.coverage import Design, Task, classes, coverage, errors, labels, probabilities, rejections, scores
from fastmetrics.evaluation.intervals import large, methods, sample

TASKS = (scores(0.7, 0.5), scores(0.95, 0.05), labels(0.9, 0.1), classes(50, 0.7), probabilities(1), errors())
SCARCE = (scores(0.9, 0.004)._replace(name="AUC 0.9, 0.4% positive"), probabilities(3), errors(1))
"""Few errors, or heavy tails, for which intervals are meant to be careful."""


def by_influence(task: Task) -> Task:
    return task._replace(
        metrics=tuple(name for name in task.metrics if not fm.metric(name).interval_needs_all_rows)
    )


def designs(rows: int) -> dict[str, Design]:
    return {
        "Plain": Design(rows),
        "Weighted": Design(rows, weighted=True),
        "Weighted clusters of 10": Design(rows, rows // 10, weighted=True),
        "30 clusters": Design(rows, 30),
    }


def coverage_table(rows: int, trials: int) -> str:
    lines = []
    for task in map(by_influence, TASKS + SCARCE):
        truth, cells = task.truth(), []
        for design in designs(rows).values():
            shares = [100 * found.share for found in coverage(task, truth, design, trials).values()]
            cells.append(f"{min(shares):.1f} to {max(shares):.1f}%")
        lines.append([task.name, *cells])
    return table([f"Coverage with {rows:,} rows", *designs(rows)], lines)


def rejection_table(rows: int, trials: int) -> str:
    pairings = {name: (design, math.inf) for name, design in designs(rows).items()}
    pairings["30 rows redrawn"] = Design(rows), 30
    lines = []
    for task in map(by_influence, (*TASKS[:3], TASKS[4], SCARCE[2])):
        found = [rejections(task, design, trials, redrawn) for design, redrawn in pairings.values()]
        lines.append([task.name, *(f"{max(shares.values()):.1%}" for shares in found)])
    return table(["Equal models told apart", *pairings], lines)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=count, default=large.FEWEST_ROWS)
    options.add_argument("--trials", type=count, default=2000)
    options.add_argument("--comparisons", type=count, default=1000, help="0 leaves their table out")
    args = options.parse_args()
    switch = min(args.rows, large.FEWEST_ROWS)
    with mock.patch.object(methods, "FEWEST_ROWS", switch), mock.patch.object(sample, "FEWEST_ROWS", switch):
        parts = [coverage_table(args.rows, args.trials)]
        if args.comparisons:
            parts.append(rejection_table(args.rows, args.comparisons))
    parts.append(f"{args.trials:,} trials and {args.comparisons:,} comparisons for each cell.")
    publish("coverage_at_size", "\n\n".join(parts), args.write)


if __name__ == "__main__":
    main()
