"""Time ``leaderboard`` against a loop over ``roc_auc_score``, and measure the level of its corrected tests.

python -m bench.leaderboard [--models 500] [--rows 2e4] [--boards 1000]
"""

from functools import partial

import numpy as np

import fastmetrics as fm
from bench.common import beside, best_time, count, duration, parser, publish, table
from fastmetrics._types import Array


def loop(y: Array, columns: list[Array]) -> list[float]:
    return [fm.roc_auc_score(y, column) for column in columns]


def speed(models: int, rows: int) -> str:
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, rows)
    scores = rng.random((models, rows)) * 0.8 + 0.2 * y
    matrix = np.ascontiguousarray(scores.T)
    layouts = {"A dictionary": (dict(enumerate(scores)), scores), "A row-major array": (matrix, matrix.T)}
    lines = []
    for name, (predictions, columns) in layouts.items():
        looped = best_time(partial(loop, y, list(columns)), 0.7, 3)
        ours = best_time(partial(fm.leaderboard, y, predictions, "roc_auc"), 0.7, 3)
        lines.append([name, duration(ours), beside(looped, ours)])
    header = [f"AUC of {models} models on {rows:,} rows", "`leaderboard`", "A loop over our `roc_auc_score`"]
    return table(header, lines)


def level(boards: int, models: int = 20, rows: int = 400) -> str:
    """How often any of some equally good models is told from the baseline at 5%."""
    rng, lines = np.random.default_rng(0), []
    for name, baseline in {"named beforehand": 0, "the best": None}.items():
        alarms = 0
        for _ in range(boards):
            y = rng.integers(0, 2, rows)
            scores = y[:, None] + rng.normal(size=(rows, models))
            board = fm.leaderboard(y, scores, "roc_auc", baseline=baseline, ci=0.95)
            alarms += any(found["roc_auc"].p_adjusted < 0.05 for found in board.differences.values())
        lines.append([name, f"{alarms / boards:.1%}"])
    return table(
        [f"baseline among {models} equal models", f"of {boards:,} boards, those with a false alarm"], lines
    )


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--models", type=count, default=500)
    options.add_argument("--rows", type=count, default=20_000)
    options.add_argument("--boards", type=count, default=1000, help="0 leaves the simulation out")
    args = options.parse_args()
    publish("leaderboard", speed(args.models, args.rows), args.write)
    if args.boards:
        print(level(args.boards))


if __name__ == "__main__":
    main()
