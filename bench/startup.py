"""Time to the first result in a fresh process, with an empty kernel cache and with a full one."""

import os
import subprocess
import sys
import tempfile
import time

from bench.common import ROOT, count, duration, parser, publish, speedup, table

CALLS = {
    "roc_auc_score": "roc_auc_score(y, p)",
    "weighted_auc": "roc_auc_score(y, p, sample_weight=p)",
    "average_precision_score": "average_precision_score(y, p)",
    "roc_curve": "roc_curve(y, p)",
    "confusion_matrix": "confusion_matrix(y, y)",
    "f1_score": "f1_score(k, k, average='macro')",
    "log_loss": "log_loss(y, p)",
    "mean_squared_error": "mean_squared_error(p, p)",
    "r2_score": "r2_score(p, p)",
    "evaluate": "evaluate(y, p, ['roc_auc', 'f1', 'log_loss'])",
    "KFold": "KFold(shuffle=True, random_state=0).split(p).__next__()",
    "warmup": "warmup()",
}
HEADLINES = ["roc_auc_score", "mean_squared_error", "evaluate", "warmup"]
PROGRAM = """
import time
import numpy as np
p = np.arange({rows}) * 0.618 % 1
k = np.arange({rows}) % 10
y = k % 2
start = time.perf_counter()
import fastmetrics
fastmetrics.{call}
print(time.perf_counter() - start)
"""
SHORT_SCRIPT = """
import numpy as np
import {library} as metrics
random = np.random.default_rng(0)
p = random.random({rows})
y = (random.random({rows}) < p).astype(np.int64)
metrics.roc_auc_score(y, p)
metrics.f1_score(y, (p > 0.5).astype(np.int64))
metrics.log_loss(y, p)
metrics.mean_squared_error(p, p * p)
"""


def python(program: str, cache: str) -> bytes:
    """A program's output, with this kernel cache. Python's own bytecode is cached, as after an install."""
    environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
    return subprocess.check_output([sys.executable, "-c", program], env=environment, cwd=ROOT)


def script_seconds(library: str, rows: int) -> tuple[float, float]:
    """The whole process of a short script: its first run, with an empty cache, and its second."""
    times = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(2):
            start = time.perf_counter()
            python(SHORT_SCRIPT.format(library=library, rows=rows), cache)
            times.append(time.perf_counter() - start)
    return times[0], times[1]


def against_scikit_learn(sizes: list[int]) -> str:
    lines = []
    for rows in sizes:
        empty, full = map(min, zip(*(script_seconds("fastmetrics", rows) for _ in range(2))))
        rival = min(script_seconds("sklearn.metrics", rows))
        ours = [f"{duration(taken)} ({speedup(rival, taken)})" for taken in (empty, full)]
        lines.append([f"{rows:,} rows", duration(rival), *ours])
    return table(
        ["A process with AUC, F1, log loss and MSE", "scikit-learn", "Empty cache", "Full cache"], lines
    )


def seconds(call: str, rows: int, cache: str) -> float:
    """From ``import fastmetrics`` to the end of the call. NumPy is imported before the clock starts."""
    return float(python(PROGRAM.format(call=call, rows=rows), cache))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--calls", nargs="*", choices=CALLS, default=HEADLINES)
    options.add_argument("--rows", type=count, default=10**6, help="large inputs need more kernels")
    args = options.parse_args()
    importing = min(seconds("__version__", 0, tempfile.gettempdir()) for _ in range(7))
    lines = [["`import fastmetrics` alone, after NumPy", "", duration(importing)]]
    for call in (CALLS[name] for name in args.calls):
        with tempfile.TemporaryDirectory() as cache:
            cold, *warm = (seconds(call, args.rows, cache) for _ in range(3))
        lines.append([f"`{call.removesuffix('.__next__()')}`", duration(cold), duration(min(warm))])
    header = [f"Import and first call, {args.rows:,} rows", "Empty cache", "Full cache"]
    tables = against_scikit_learn([1000, args.rows]), table(header, lines)
    publish("startup", "\n\n".join(tables), args.write)


if __name__ == "__main__":
    main()
