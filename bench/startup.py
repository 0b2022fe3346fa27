"""Time to the first result in a fresh process, with an empty kernel cache and with a full one."""

import os
import subprocess
import sys
import tempfile

from bench.common import PAGE, count, duration, parser, publish, table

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


def seconds(call: str, rows: int, cache: str) -> float:
    """From ``import fastmetrics`` to the end of the call. NumPy is imported before the clock starts."""
    command = [sys.executable, "-c", PROGRAM.format(call=call, rows=rows)]
    environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
    return float(subprocess.check_output(command, env=environment, cwd=PAGE.parents[1]))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--calls", nargs="*", choices=CALLS, default=list(CALLS))
    options.add_argument("--rows", type=count, default=10**6, help="large inputs need more kernels")
    args = options.parse_args()
    importing = min(seconds("__version__", 0, tempfile.gettempdir()) for _ in range(7))
    lines = [["`import fastmetrics` alone, after NumPy", "", duration(importing)]]
    for call in (CALLS[name] for name in args.calls):
        with tempfile.TemporaryDirectory() as cache:
            cold, *warm = (seconds(call, args.rows, cache) for _ in range(3))
        lines.append([f"`{call.removesuffix('.__next__()')}`", duration(cold), duration(min(warm))])
    header = [f"Import and first call, {args.rows:,} rows", "Empty cache", "Full cache"]
    publish("startup", table(header, lines), args.write)


if __name__ == "__main__":
    main()
