"""Time intervals on many rows: the command with and without ``--ci``, and an evaluator beside ``evaluate``.

The part ``memory`` writes about 5 GB to a temporary folder, and spills several times as much.
"""

from __future__ import annotations

import shlex
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import fastmetrics as fm
from bench.command_line import COMMAND, run, with_peak
from bench.common import best_time, count, duration, figure, parser, publish, table

Lines = Iterator[list[str]]
MODELS = shlex.split("--truth y --pred old --pred new --baseline old --metrics roc_auc,log_loss --weight w")
INTERVALS = shlex.split("--ci 0.95 --weights-are importance --cluster user")
BATCH_ROWS = 1_000_000


def columns(rows: int, days: int = 30, seed: int = 0) -> dict[str, np.ndarray]:
    """Two similar models, with ten rows for each user."""
    random = np.random.default_rng(seed)
    user = random.integers(rows // 10, size=rows)
    logit = random.normal(-1, 1, rows // 10)[user] + random.normal(size=rows)
    old, new = (1 / (1 + np.exp(-logit - random.normal(0, noise, rows))) for noise in (0.5, 0.4))
    y = random.random(rows) < 1 / (1 + np.exp(-logit))
    w, day = random.lognormal(0, 0.5, rows), random.integers(days, size=rows)
    return {"y": y.astype(np.int64), "old": old, "new": new, "w": w, "user": user + seed * rows, "day": day}


def line(work: str, ours: float, other: str, theirs: float) -> list[str]:
    return [work, duration(ours), f"{figure(ours / theirs)}× {other}"]


def command(folder: Path, rows: int) -> Lines:
    for days in (30, 365):
        pq.write_table(pa.table(columns(rows, days)), folder / "rows.parquet")
        plain = [*COMMAND, str(folder), *MODELS, "--slice", "day"]
        without, with_intervals = run(plain, 2)[0], run([*plain, *INTERVALS], 2)[0]
        work = f"The command: two models, weights, clusters, {days} slices, paired tests"
        yield line(work, with_intervals, "that without `--ci`", without)


def streamed(
    metrics: list[str], y: np.ndarray, p: np.ndarray, weights_are: str | None, **others: np.ndarray
) -> fm.Report:
    evaluator = fm.Evaluator(metrics, ci=0.95, weights_are=weights_are)
    for start in range(0, len(y), BATCH_ROWS):
        rows = slice(start, start + BATCH_ROWS)
        evaluator.update(y[rows], p[rows], **{name: column[rows] for name, column in others.items()})
    return evaluator.result()


def evaluator(folder: Path, rows: int) -> Lines:
    data, both = columns(rows), ["roc_auc", "log_loss"]
    drawn = {"sample_weight": data["w"], "cluster": data["user"], "weights_are": "importance"}
    for work, metrics, options in (
        ("AUC", ["roc_auc"], {"weights_are": None}),
        ("AUC and log loss", both, {"weights_are": None}),
        ("the same with weights and clusters", both, drawn),
        ("the same in 30 groups", both, drawn | {"by": data["day"]}),
    ):
        whole = best_time(partial(fm.evaluate, data["y"], data["new"], metrics, ci=0.95, **options), 0.3, 3)
        batches = best_time(partial(streamed, metrics, data["y"], data["new"], **options), 0.3, 3)
        yield line(f"`Evaluator`: {work}", batches, "`evaluate`", whole)


def memory(folder: Path, rows: int) -> Lines:
    for part in range(40):
        pq.write_table(
            pa.table(columns(rows, seed=part)), folder / f"{part}.parquet", use_dictionary=["y", "day"]
        )
    measured, _ = with_peak([*COMMAND, str(folder), *MODELS, "--slice", "day", *INTERVALS])
    yield [f"The command on {40 * rows:,} rows, 30 slices", measured, ""]


def main() -> None:
    parts = {part.__name__: part for part in (command, evaluator, memory)}
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options.add_argument("--rows", type=count, default=5_000_000)
    args = options.parse_args()
    lines = []
    for name in args.parts:
        with tempfile.TemporaryDirectory() as folder:
            lines += parts[name](Path(folder), args.rows)
    publish("intervals", table([f"Intervals on {args.rows:,} rows", "Time", "Beside"], lines), args.write)


if __name__ == "__main__":
    main()
