"""Correlations against SciPy, and points on the curves against our own AUC."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import stats

import fastmetrics as fm
from bench.common import best_time, count, duration, machine, parser, publish, speedup, table
from bench.data import SCORES, scores

SCIPY = {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}
POINTS = (
    "recall_at_precision(precision=0.9)",
    "precision_at_recall(recall=0.9)",
    "tpr_at_fpr(fpr=0.01)",
    "ks",
    "eer",
    "gini",
    "lift",
)


def pairs(rows: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    y, noise = np.random.default_rng(0).normal(size=(2, rows))
    p = y + noise
    yield "normal", y, p
    yield "ratings from 1 to 5 against scores", np.clip(y.round() + 3, 1, 5).astype(np.int64), p
    yield "heavy ties in both", y.round(1), p.round(1)
    yield "sorted truth, strided", *np.stack([y, p], axis=1)[y.argsort()].T


def correlations(rows: int) -> str:
    lines = []
    for name, y, p in pairs(rows):
        cells = []
        for metric, theirs in SCIPY.items():
            ours = best_time(partial(fm.evaluate, y, p, metric), rounds=3)
            cells.append(f"{duration(ours)}, {speedup(best_time(partial(theirs, y, p)), ours)}")
        lines.append([name, *cells])
    return table([f"{rows:,} rows, against SciPy", *SCIPY], lines)


def curve_points(rows: int) -> str:
    lines = []
    for name, reshape in {"plain": lambda y, p: (y, p), **SCORES}.items():
        y, p = reshape(*scores(rows))
        auc, *each, together = (
            best_time(partial(fm.evaluate, y, p, metrics), rounds=3)
            for metrics in ("roc_auc", *POINTS, POINTS)
        )
        lines.append([name, duration(auc), f"{max(each) / auc:.2f}×", f"{together / auc:.2f}×"])
    return table([f"{rows:,} scores", "AUC", "The slowest point, as long", "All seven, as long"], lines)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=count, default=10_000_000)
    args = options.parse_args()
    parts = correlations(args.rows), curve_points(args.rows), machine("scipy")
    publish("more_metrics", "\n\n".join(parts), args.write)


if __name__ == "__main__":
    main()
