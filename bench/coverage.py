"""A seeded simulation: how often 95% intervals hold the truth, and how often `compare` tells equals apart."""

from collections import Counter
from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

import numpy as np

import fastmetrics as fm
from bench.common import count, parser, publish, table

PREVALENCE, SEPARATION, THRESHOLD, NOISE = 0.3, 1.2, 0.8, 0.6
SHARED = 0.3
"""The share of each variance that the rows of one cluster have in common."""

_NORMAL = NormalDist()
_TP, _FP = PREVALENCE * _NORMAL.cdf(SEPARATION - THRESHOLD), (1 - PREVALENCE) * _NORMAL.cdf(-THRESHOLD)
TRUTH = {
    "roc_auc": _NORMAL.cdf(SEPARATION / 2**0.5),
    "f1": 2 * _TP / (_TP + _FP + PREVALENCE),
    "mse": NOISE**2,
    "r2": 1 - NOISE**2,
}


def trial(seed: int, rows: int, clusters: int) -> Iterator[tuple[str, str, bool, bool]]:
    """For each metric: its name, the method, whether the interval holds the truth, and whether p < 0.05."""
    rng = np.random.default_rng([seed, clusters])
    normals = rng.normal(size=(4, rows))
    options: dict[str, Any] = {"ci": 0.95, "random_state": seed}
    if clusters:
        options["cluster"] = np.arange(rows) % clusters
        effects = rng.normal(size=(4, clusters))[:, options["cluster"]]
        normals = (1 - SHARED) ** 0.5 * normals + SHARED**0.5 * effects
    latent, errors = normals[0], (normals[1] + normals[2:]) / 2**0.5  # Two equal, correlated models.
    labels = latent < _NORMAL.inv_cdf(PREVALENCE)
    for metrics, y, (a, b), threshold in [
        (["roc_auc", "f1"], labels, SEPARATION * labels + errors, THRESHOLD),
        (["mse", "r2"], latent, latent + NOISE * errors, None),
    ]:
        report = fm.evaluate(y, a, metrics, threshold=threshold, **options)
        differences = fm.compare(y, a, b, metrics, threshold=threshold, **options)
        for name in metrics:
            low, high = report.intervals[name]
            yield name, report.methods[name], low <= TRUTH[name] <= high, differences[name].p_value < 0.05


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--trials", type=count, default=2000)
    options.add_argument("--rows", type=count, default=2000)
    options.add_argument("--clusters", nargs="+", type=count, default=[0, 200], help="0 for independent rows")
    args = options.parse_args()
    lines = []
    for clusters in args.clusters:
        covered, rejected, methods = Counter[str](), Counter[str](), dict[str, str]()
        for seed in range(args.trials):
            for name, method, holds, differs in trial(seed, args.rows, clusters):
                covered[name] += holds
                rejected[name] += differs
                methods.setdefault(name, method)
        design = f"{args.rows:,} in {clusters:,} clusters" if clusters else f"{args.rows:,} independent"
        for name, method in methods.items():
            shares = (f"{tally[name] / args.trials:.1%}" for tally in (covered, rejected))
            lines.append([f"`{name}`", design, method, *shares])
    header = ["Metric", "Rows", "Method", "Interval holds the truth", "`compare` rejects equal models"]
    note = (
        f"{args.trials:,} trials each: a standard error of {100 * (0.0475 / args.trials) ** 0.5:.1f} points."
    )
    publish("coverage", f"{table(header, lines)}\n\n{note}", args.write)


if __name__ == "__main__":
    main()
