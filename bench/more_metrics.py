"""Correlations against SciPy, points on the curves against our own AUC, and a user's metric against NumPy.

`--details` prints the first two for inputs of many shapes instead, and metric_at_thresholds against scikit-learn's.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn import metrics as sk

import fastmetrics as fm
from bench.common import beside, best_time, count, duration, parser, publish, speedup, table
from bench.data import SCORES, scores
from bench.jobs import SCIPY
from fastmetrics._types import Array

POINTS = (
    "recall_at_precision(precision=0.9)",
    "precision_at_recall(recall=0.9)",
    "tpr_at_fpr(fpr=0.01)",
    "ks",
    "eer",
    "gini",
    "lift",
)


def pairs(rows: int) -> Iterator[tuple[str, Array, Array]]:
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


def at_thresholds() -> str:
    """scikit-learn reads all the rows at each threshold, so these inputs are small."""
    lines = []
    for rows, thresholds in [(1000, 1000), (100_000, 100)]:
        y, p = scores(rows)
        p = p.argsort().argsort() * thresholds // rows
        ours, theirs = (partial(module.metric_at_thresholds, y, p, module.f1_score) for module in (fm, sk))
        np.testing.assert_allclose(ours(), theirs())
        seconds = best_time(ours, rounds=3)
        title = f"{rows:,} rows, {thresholds:,} thresholds"
        lines.append([title, duration(seconds), beside(best_time(theirs), seconds)])
    return table(["`metric_at_thresholds` of F1", "fastmetrics", "scikit-learn"], lines)


def huber(y: Array, p: Array) -> Array:
    error = np.abs(y - p)
    return np.where(error < 1, 0.5 * error * error, error - 0.5)


def headlines(rows: int) -> str:
    _, y, p = next(pairs(rows))
    lines = []
    for metric, theirs in SCIPY.items():
        np.testing.assert_allclose(fm.evaluate(y, p, metric)[metric], theirs(y, p).statistic)
        ours = best_time(partial(fm.evaluate, y, p, metric), rounds=3)
        rival = best_time(partial(theirs, y, p), budget=0.5)
        lines.append([f"`{metric}`", duration(ours), f"SciPy {beside(rival, ours)}"])

    own = partial(fm.evaluate, y, p, fm.row_metric("huber", huber, higher_is_better=False))
    np.testing.assert_allclose(own()["huber"], huber(y, p).mean())
    ours, rival = best_time(own, rounds=3), best_time(lambda: huber(y, p).mean(), rounds=3)
    lines.append(["Huber loss as a `row_metric`", duration(ours), f"Its NumPy code {beside(rival, ours)}"])

    y, p = scores(rows)
    auc, *each = (best_time(partial(fm.evaluate, y, p, name), rounds=5) for name in ("roc_auc", *POINTS))
    title = "The slowest of `ks`, `eer`, `lift` and the points on curves"
    lines.append([title, duration(max(each)), f"{max(each) / auc:.2f}× as long as our AUC"])
    return table([f"{rows:,} rows", "fastmetrics", "Against"], lines)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=count, default=10_000_000)
    options.add_argument("--details", action="store_true")
    args = options.parse_args()
    if args.details:
        print(correlations(args.rows), curve_points(args.rows), at_thresholds(), sep="\n\n")
    else:
        publish("more_metrics", headlines(args.rows), args.write)


if __name__ == "__main__":
    main()
