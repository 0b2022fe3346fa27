"""What `accelerate_sklearn` gains in scikit-learn's programs, and what it costs. The table is in docs/accelerate.md."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import metrics
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_val_score
from sklearn.naive_bayes import GaussianNB

import fastmetrics as fm
from bench.common import best_time, duration, machine, speedup, table

SHORT_SCRIPT = """
import numpy as np
from sklearn.metrics import f1_score, log_loss, roc_auc_score
p = np.arange({rows}) * 0.618 % 1
y = np.arange({rows}) % 2
roc_auc_score(y, p), f1_score(y, p > 0.5), log_loss(y, p)
"""


def work():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 1_000_000)
    X = rng.normal(size=(len(y), 1)) + y[:, None]
    scoring = ["roc_auc", "average_precision", "f1", "neg_log_loss"]
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1e-3]}, scoring=scoring, refit=False)
    few, scores, negative = y[:100], X[:100, 0], np.r_[-1.0, np.ones(99)]
    return {
        '`cross_val_score(scoring="roc_auc")`, a million rows': partial(
            cross_val_score, GaussianNB(), X, y, scoring="roc_auc"
        ),
        "`GridSearchCV` with four scorers, 200,000 rows": partial(search.fit, X[:200_000], y[:200_000]),
        "`TunedThresholdClassifierCV`, 100,000 rows": partial(
            TunedThresholdClassifierCV(GaussianNB()).fit, X[:100_000], y[:100_000]
        ),
        "`roc_auc_score`, a million rows": partial(metrics.roc_auc_score, y, X[:, 0]),
        "`roc_auc_score`, 100 rows": partial(metrics.roc_auc_score, few, scores),
        "`mean_squared_error`, 100 rows": partial(metrics.mean_squared_error, few, scores),
        "The same, passed on for a negative weight": partial(
            metrics.mean_squared_error, few, scores, sample_weight=negative
        ),
    }


def main() -> None:
    times = {}
    for name, call in work().items():
        plain = best_time(call, budget=0.1)
        with fm.accelerate_sklearn():
            times[name] = plain, best_time(call, budget=0.1, rounds=2)
    for rows in (1000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            script = Path(folder, "short.py")
            script.write_text(SHORT_SCRIPT.format(rows=rows))
            times[f"A whole process with three calls on {rows:,} rows"] = [
                best_time(partial(subprocess.check_call, [sys.executable, *launcher, script]), rounds=2)
                for launcher in ([], ["-m", "fastmetrics", "run"])
            ]
    lines = [[name, *map(duration, pair), speedup(*pair)] for name, pair in times.items()]
    print(table(["Work", "scikit-learn", "Accelerated", "Gain"], lines), machine("scikit-learn"), sep="\n\n")


if __name__ == "__main__":
    main()
