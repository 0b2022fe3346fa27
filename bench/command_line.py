"""Time the whole ``fastmetrics score`` process beside its peers.

The data are generated in a temporary folder: about 2 GB, and twice that again while scores spill.
"""

from __future__ import annotations

import json
import os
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

from bench.common import parser, publish, table

Lines = Iterator[tuple[str, ...]]
ROOT = Path(__file__).resolve().parent.parent
ROWS, MANY_ROWS = 20_000_000, 200_000_000
COMMAND = [sys.executable, "-m", "fastmetrics", "score"]
METRICS = [
    "--truth",
    "y",
    "--pred",
    "p",
    "--metrics",
    "roc_auc,average_precision,log_loss",
    "--format",
    "json",
]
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


def beside_peers(path: Path, title: str) -> Lines:
    ours, output = run([*COMMAND, str(path), *METRICS], 5)
    yield (f"{title} to AUC, AP and log loss, {ROWS:,} rows", "fastmetrics", f"{ours:.2f} s", "")
    for name, script in PEERS.items():
        command = [sys.executable, "-c", script.format(format=path.suffix[1:]), str(path)]
        theirs, found = run(command, 1 if "pandas" in name else 3)
        np.testing.assert_allclose(values(output), json.loads(found), rtol=1e-6)
        yield ("", name, f"{theirs:.2f} s", f"{theirs / ours:.1f}× as long")


def parquet(folder: Path) -> Lines:
    pq.write_table(predictions(ROWS), folder / "rows.parquet")
    return beside_peers(folder / "rows.parquet", "Parquet")


def csv(folder: Path) -> Lines:
    pyarrow.csv.write_csv(predictions(ROWS), folder / "rows.csv")
    return beside_peers(folder / "rows.csv", "CSV")


def memory(folder: Path) -> Lines:
    for part in range(MANY_ROWS // ROWS):
        pq.write_table(predictions(ROWS, part), folder / f"part-{part}.parquet", use_dictionary=["y"])
    command = [*COMMAND, str(folder), *METRICS, "--memory-limit"]
    seconds, output = run([sys.executable, "-c", MEASURE, *command, "512MB"], 1)
    result, _, peak = output.strip().rpartition("\n")
    unlimited = values(run([*command, "16GB"], 1)[1])
    np.testing.assert_equal(values(result)[0], unlimited[0])
    np.testing.assert_allclose(values(result), unlimited, rtol=1e-12)
    title = f"Parquet folder, {MANY_ROWS:,} rows, `--memory-limit 512MB`"
    yield (title, "fastmetrics", f"{seconds:.1f} s", f"{int(peak) / 1e9:.2f} GB at the peak")


def formats(folder: Path) -> Lines:
    for count in (ROWS // 10, ROWS):
        rows = predictions(count)
        p = np.asarray(rows["p"])
        pairs = pa.FixedSizeListArray.from_arrays(np.column_stack([1 - p, p]).ravel(), 2)
        pyarrow.feather.write_feather(rows, folder / "Feather")
        polars.DataFrame(rows).write_ndjson(folder / "JSON Lines")
        pq.write_table(pa.table({"y": rows["y"], "p": pairs}), folder / "Parquet with lists")
        for name in ("Feather", "JSON Lines", "Parquet with lists"):
            seconds, _ = run([*COMMAND, str(folder / name), *METRICS], 2)
            yield (f"{name}, {count:,} rows", "fastmetrics", f"{seconds:.2f} s", "")


def join(folder: Path) -> Lines:
    for count in (ROWS // 10, ROWS):
        rows = predictions(count).append_column("id", pa.array(np.arange(count)))
        shuffled = rows.select(["id", "p"]).take(np.random.default_rng(1).permutation(count))
        pq.write_table(rows.select(["id", "y"]), folder / "truth.parquet")
        pq.write_table(shuffled, folder / "p.parquet")
        files = [str(folder / "p.parquet"), "--truth-file", str(folder / "truth.parquet"), "--id", "id"]
        seconds, output = run([sys.executable, "-c", MEASURE, *COMMAND, *files, *METRICS], 1)
        peak = int(output.split()[-1])
        title = f"A shuffled submission joined to its truth, {count:,} rows"
        yield (title, "fastmetrics", f"{seconds:.1f} s", f"{peak / 1e9:.2f} GB at the peak")


def start(folder: Path) -> Lines:
    small = [
        *COMMAND,
        "examples/cancer.csv",
        "--truth",
        "malignant",
        "--pred",
        "logistic",
        "--pred",
        "forest",
    ]
    yield ("A small CSV file, default metrics", "fastmetrics", f"{run(small, 5)[0]:.2f} s", "")
    yield ("`--help`", "fastmetrics", f"{run([*COMMAND, '--help'], 5)[0]:.2f} s", "")


def main() -> None:
    parts = {part.__name__: part for part in (parquet, csv, formats, join, memory, start)}
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    args, lines = options.parse_args(), []
    for name in args.parts:
        with tempfile.TemporaryDirectory() as folder:
            lines += parts[name](Path(folder))
    publish("command_line", table(["Work", "Tool", "Time", "Note"], lines), args.write)


if __name__ == "__main__":
    main()
