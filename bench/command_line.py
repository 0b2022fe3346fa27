"""Time the whole ``fastmetrics score`` process beside its peers.

The data are generated in a temporary folder: about 2 GB, and twice that again while scores spill.
"""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq

import fastmetrics as fm
from bench.common import ROOT, beside, count, duration, parser, publish, table

Lines = Iterator[tuple[str, ...]]
"""The work, our time, and the peers' times."""
COMMAND = [sys.executable, "-m", "fastmetrics", "score"]
METRICS = shlex.split("--truth y --pred p --metrics roc_auc,average_precision,log_loss --format json")
PEERS = {
    "pandas + scikit-learn": """
import sys, pandas
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score
rows = pandas.read_{format}(sys.argv[1])
print([f(rows.y, rows.p) for f in (roc_auc_score, average_precision_score, log_loss)])
""",
    "Polars + polars-ds": """
import sys, polars as pl, polars_ds as pds
rows = pl.read_{format}(sys.argv[1])
ranked, loss = rows.select(pds.query_binary_metrics("y", "p"), pds.query_log_loss("y", "p").alias("loss")).row(0)
print([ranked["roc_auc"], ranked["avg_precision"], loss])
""",
}
# A small parent, because a child's peak memory starts from that of the process that made it.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def predictions(rows: int, seed: int = 0) -> pa.Table:
    random = np.random.default_rng(seed)
    p = 1 / (1 + np.exp(-random.normal(-1, 1.5, rows)))
    return pa.table({"y": (random.random(rows) < p).astype(np.int64), "p": p})


def run(command: list[str], repeats: int) -> tuple[float, str]:
    """The best time of some runs, with bytecode cached as it is after an installation, and the output."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        done = subprocess.run(
            command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True, check=True
        )
        times.append(time.perf_counter() - start)
    return min(times), done.stdout


def values(output: str) -> list[float]:
    return list(json.loads(output)["models"]["p"]["metrics"].values())


def with_peak(command: list[str]) -> tuple[str, str]:
    """One run's time and peak memory, and its output."""
    seconds, output = run([sys.executable, "-c", MEASURE, *command], 1)
    result, _, peak = output.strip().rpartition("\n")
    return f"{duration(seconds)}, {int(peak) / 1e9:.2f} GB at the peak", result


def beside_peers(path: Path, title: str) -> Lines:
    ours, output = run([*COMMAND, str(path), *METRICS], 3)
    cells = []
    for name, script in PEERS.items():
        command = [sys.executable, "-c", script.format(format=path.suffix[1:]), str(path)]
        theirs, found = run(command, 1 if "pandas" in name else 2)
        np.testing.assert_allclose(values(output), json.loads(found), rtol=1e-6)
        cells.append(beside(theirs, ours))
    yield (title, duration(ours), *cells)


def parquet(folder: Path, rows: int) -> Lines:
    pq.write_table(predictions(rows), folder / "rows.parquet")
    return beside_peers(folder / "rows.parquet", "Parquet")


def csv(folder: Path, rows: int) -> Lines:
    pyarrow.csv.write_csv(predictions(rows), folder / "rows.csv")
    return beside_peers(folder / "rows.csv", "CSV")


def formats(folder: Path, rows: int) -> Lines:
    data = predictions(rows)
    p = np.asarray(data["p"])
    pairs = pa.FixedSizeListArray.from_arrays(np.column_stack([1 - p, p]).ravel(), 2)
    pyarrow.feather.write_feather(data, folder / "Feather")
    polars.DataFrame(data).write_ndjson(folder / "JSON Lines")
    pq.write_table(pa.table({"y": data["y"], "p": pairs}), folder / "Parquet with lists")
    for name in ("Feather", "JSON Lines", "Parquet with lists"):
        seconds, output = run([*COMMAND, str(folder / name), *METRICS], 2)
        np.testing.assert_allclose(values(output)[0], fm.roc_auc_score(data["y"], p))
        yield (name, duration(seconds))


def join(folder: Path, rows: int) -> Lines:
    data = predictions(rows).append_column("id", pa.array(np.arange(rows)))
    shuffled = data.select(["id", "p"]).take(np.random.default_rng(1).permutation(rows))
    pq.write_table(data.select(["id", "y"]), folder / "truth.parquet")
    pq.write_table(shuffled, folder / "p.parquet")
    files = [str(folder / "p.parquet"), "--truth-file", str(folder / "truth.parquet"), "--id", "id"]
    measured, output = with_peak([*COMMAND, *files, *METRICS])
    np.testing.assert_allclose(values(output)[0], fm.roc_auc_score(data["y"], data["p"]))
    yield ("Parquet, shuffled and joined to a `--truth-file`", measured)


def memory(folder: Path, rows: int) -> Lines:
    for part in range(10):
        pq.write_table(predictions(rows, part), folder / f"part-{part}.parquet", use_dictionary=["y"])
    command = [*COMMAND, str(folder), *METRICS, "--memory-limit"]
    unlimited = values(run([*command, "16GB"], 1)[1])
    measured, output = with_peak([*command, "512MB"])
    np.testing.assert_equal(values(output)[0], unlimited[0])
    np.testing.assert_allclose(values(output), unlimited, rtol=1e-12)
    yield (f"Parquet, {10 * rows:,} rows, `--memory-limit 512MB`", measured)


def start(folder: Path, rows: int) -> Lines:
    small = shlex.split("examples/cancer.csv --truth malignant --pred logistic --pred forest")
    yield ("A small CSV file, default metrics", duration(run([*COMMAND, *small], 5)[0]))
    yield ("`--help`", duration(run([*COMMAND, "--help"], 5)[0]))


def main() -> None:
    parts = {part.__name__: part for part in (parquet, csv, formats, join, memory, start)}
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options.add_argument("--rows", type=count, default=20_000_000)
    args = options.parse_args()
    header, lines = [f"AUC, AP and log loss of {args.rows:,} rows", "fastmetrics", *PEERS], []
    for name in args.parts:
        with tempfile.TemporaryDirectory() as folder:
            lines += [[*line, "", ""][: len(header)] for line in parts[name](Path(folder), args.rows)]
    publish("command_line", table(header, lines), args.write)


if __name__ == "__main__":
    main()
