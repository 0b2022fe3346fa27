"""Seeded simulations: how often 95% intervals hold the truth, and how often `compare` tells equal models apart."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

import fastmetrics as fm
from bench.common import count, parser, publish, table

SHARED = 0.3
"""The share of each variance that the rows of one cluster have in common."""
POPULATION = 2_000_000
"""The rows from which a true value is computed, where no formula gives it."""
quantile = NormalDist().inv_cdf


class Task(NamedTuple):
    """A kind of data and model. ``draw`` makes the truth and a prediction from three standard normal columns."""

    name: str
    metrics: tuple[str, ...]
    draw: Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
    known: tuple[tuple[str, float], ...] = ()
    """True values that a finite population would get wrong."""

    def truth(self, population: int = POPULATION) -> dict[str, float]:
        y, p = self.draw(*np.random.default_rng(0).normal(size=(3, population)))
        return {**fm.evaluate(y, p, self.metrics), **dict(self.known)}


class Design(NamedTuple):
    rows: int
    clusters: int = 0
    weighted: bool = False

    def __str__(self) -> str:
        return f"{self.rows:,}{' weighted' if self.weighted else ''}" + (
            f" in {self.clusters} clusters" if self.clusters else ""
        )

    def draw(
        self, rng: np.random.Generator, trials: int, columns: int
    ) -> tuple[np.ndarray, dict[str, object]]:
        """Normal columns for the trials one after another, and the options that describe them."""
        normals, options = rng.normal(size=(columns, trials * self.rows)), dict[str, object]()
        if self.clusters:
            cluster = np.arange(trials * self.rows) * self.clusters // self.rows
            effects = rng.normal(size=(columns, trials * self.clusters))[:, cluster]
            normals, options["cluster"] = (
                math.sqrt(1 - SHARED) * normals + math.sqrt(SHARED) * effects,
                cluster,
            )
        if self.weighted:
            options.update(sample_weight=rng.lognormal(0, 0.7, trials * self.rows), weights_are="importance")
        return normals, options


def scores(auc: float, prevalence: float, spread: float = 1.0) -> Task:
    """Normal scores in each class. The positives' have ``spread`` times the negatives' deviation."""

    def draw(latent, noise, _):
        y = latent < quantile(prevalence)
        return y, np.where(y, quantile(auc) * math.hypot(1, spread) + spread * noise, noise)

    name = f"AUC {auc}, {prevalence:.0%} positive" + (", unequal spread" if spread != 1 else "")
    return Task(name, ("roc_auc", "average_precision", "roc_auc(max_fpr=0.2)"), draw, (("roc_auc", auc),))


def labels(hit_rate: float, prevalence: float) -> Task:
    def draw(latent, noise, _):
        y = latent < quantile(prevalence)
        return y, y == (noise < quantile(hit_rate))

    metrics = ("accuracy", "precision", "recall", "f1", "mcc", "kappa", "balanced_accuracy")
    return Task(f"{hit_rate:.0%} right, {prevalence:.0%} positive", metrics, draw)


def classes(number: int, hit_rate: float) -> Task:
    """Class k has a share in proportion to 1 / k, and a miss is a guess by those shares."""
    shares = 1 / np.arange(1, number + 1)
    edges = shares.cumsum()[:-1] / shares.sum()

    def draw(latent, noise, guess):
        y = edges.searchsorted(ndtr(latent))
        return y, np.where(noise < quantile(hit_rate), y, edges.searchsorted(ndtr(guess)))

    metrics = ("f1_macro", "precision_macro", "balanced_accuracy", "f1_weighted", "mcc")
    return Task(f"{number} skewed classes, {hit_rate:.0%} right", metrics, draw)


def probabilities(separation: float) -> Task:
    def draw(latent, noise, _):
        y = latent < 0
        return y, 1 / (1 + np.exp(-separation * (noise + separation * (y - 0.5))))

    return Task(f"Probabilities, separation {separation:g}", ("log_loss", "brier"), draw)


def errors(sigma: float = 0.0) -> Task:
    """Normal errors, or with ``sigma`` log-normal ones."""

    def draw(latent, noise, _):
        return 4 * latent, 4 * latent + (np.exp(sigma * noise) if sigma else noise)

    mse = math.exp(2 * sigma**2)
    known = (("mse", mse), ("rmse", math.sqrt(mse)), ("r2", 1 - mse / 16))
    name = f"Log-normal errors, σ = {sigma:g}" if sigma else "Normal errors"
    return Task(name, ("mse", "rmse", "mae", "r2", "median_absolute_error"), draw, known)


def curve_points(auc: float, prevalence: float) -> Task:
    metrics = (
        "recall_at_precision(precision=0.7)",
        "precision_at_recall(recall=0.8)",
        "tpr_at_fpr(fpr=0.05)",
    )
    task = scores(auc, prevalence)
    return Task(f"Curve points, {task.name}", (*metrics, "ks", "eer", "lift(fraction=0.1)"), task.draw)


def forecasts(prevalence: float) -> Task:
    def draw(latent, noise, _):
        y = latent < quantile(prevalence)
        return y, 1 / (1 + (1 - prevalence) / prevalence * np.exp(-1.5 * (noise + 1.5 * (y - 0.5))))

    return Task(
        f"Forecasts, {prevalence:.0%} positive", ("normalized_entropy", "calibration_ratio", "d2_brier"), draw
    )


def correlated(rho: float, sigma: float = 0.0) -> Task:
    """Normal columns, or with ``sigma`` log-normal ones."""

    def draw(latent, noise, _):
        p = rho * latent + math.sqrt(1 - rho * rho) * noise
        return (np.exp(sigma * latent), np.exp(sigma * p)) if sigma else (latent, p)

    if sigma:
        return Task(f"Log-normal demand, σ = {sigma:g}", ("pearson", "smape", "wape", "bias"), draw)
    return Task(f"Correlation {rho}", ("pearson", "spearman", "kendall"), draw)


def grid() -> Iterator[tuple[Task, list[Design]]]:
    def designs(*sizes: int) -> list[Design]:
        return [*map(Design, sizes), Design(sizes[1], weighted=True), Design(sizes[-1], clusters=30)]

    for auc in (0.7, 0.95, 0.98):
        yield scores(auc, 0.5), designs(40, 120, 600)
        yield scores(auc, 0.1), designs(100, 300, 600)
    yield scores(0.95, 0.1, spread=2), designs(100, 300, 600)
    for hit_rate in (0.7, 0.95):
        yield labels(hit_rate, 0.5), designs(30, 100, 600)
        yield labels(hit_rate, 0.05), designs(100, 300, 1200)
        yield classes(5, hit_rate), designs(50, 200, 600)
        yield classes(50, hit_rate), designs(200, 600, 2100)
    for separation in (1, 3):
        yield probabilities(separation), designs(50, 200, 900)
    for sigma in (0, 0.5, 1):
        yield errors(sigma), designs(50, 200, 900)
    yield curve_points(0.7, 0.5), designs(40, 120, 600)
    yield curve_points(0.95, 0.1), designs(120, 360, 600)
    yield forecasts(0.1), designs(100, 300, 900)
    for task in (correlated(0.1), correlated(0.95), correlated(0.7, sigma=0.7)):
        yield task, designs(20, 200, 600)


class Coverage(NamedTuple):
    share: float
    width: float
    """The median width over that of the middle 95% of the estimates, which is about the least that can cover."""


def coverage(task: Task, truth: dict[str, float], design: Design, trials: int) -> dict[str, Coverage]:
    """Each metric's coverage over the trials in which it is defined. An interval that is missing is a miss."""
    normals, options = design.draw(np.random.default_rng([1, *design]), trials, 3)
    trial = np.arange(trials).repeat(design.rows)
    groups = fm.evaluate(
        *task.draw(*normals), task.metrics, by=trial, ci=0.95, n_resamples=400, **options
    ).groups
    found = {}
    for name in task.metrics:
        defined = ~np.isnan(groups[name])
        values, low, high = (groups[name + end][defined] for end in ("", "_low", "_high"))
        least = np.diff(np.quantile(values, [0.025, 0.975])).item()
        holds = (low <= truth[name]) & (truth[name] <= high)
        found[name] = Coverage(holds.mean(), np.nanmedian(high - low) / least)
    return found


def rejections(task: Task, design: Design, trials: int, redrawn: float = math.inf) -> dict[str, float]:
    """How often p < 0.05 for two equally good, correlated models, whose noise differs in about ``redrawn`` rows."""
    rng, rejected = np.random.default_rng([2, *design]), dict.fromkeys(task.metrics, 0)
    for _ in range(trials):
        (latent, common, first, second, guess), options = design.draw(rng, 1, 5)
        second = np.where(rng.random(design.rows) < redrawn / design.rows, second, first)
        y, a = task.draw(latent, (common + first) / math.sqrt(2), guess)
        _, b = task.draw(latent, (common + second) / math.sqrt(2), guess)
        for name, found in fm.compare(y, a, b, task.metrics, n_resamples=400, **options).items():
            assert (found.p_value < 0.05) == (found.low > 0 or found.high < 0), found
            rejected[name] += found.p_value < 0.05
    return {name: times / trials for name, times in rejected.items()}


COMPARED = (scores(0.7, 0.5), scores(0.95, 0.1), labels(0.7, 0.5), labels(0.9, 0.1), classes(50, 0.7))
COMPARED += (probabilities(3), errors(), errors(1))
COMPARED += (curve_points(0.7, 0.5), forecasts(0.1), correlated(0.6), correlated(0.7, sigma=0.7))
PAIRINGS = {
    "30 rows": (Design(30), math.inf),
    "600 rows": (Design(600), math.inf),
    "600, 10 redrawn": (Design(600), 10),
    "600, 30 redrawn": (Design(600), 30),
    "200 weighted": (Design(200, weighted=True), math.inf),
    "8 clusters": (Design(600, clusters=8), math.inf),
    "30 clusters": (Design(600, clusters=30), math.inf),
}


def coverage_table(trials: int, details: bool) -> str:
    lines = []
    for task, designs in grid():
        truth = task.truth()
        results = [coverage(task, truth, design, trials) for design in designs]
        for name in task.metrics if details else ():
            cells = [f"{found[name].share:.1%} {found[name].width:.2f}×" for found in results]
            print(f"{task.name:45}{name:22}", *cells, sep="  ", flush=True)
        cells = []
        for design, found in zip(designs, results):
            shares = [100 * result.share for result in found.values()]
            cells.append(f"{design.rows:,}: {min(shares):.0f} to {max(shares):.0f}%")
        widths = [result.width for found in results for result in found.values()]
        lines.append([task.name, *cells, f"{np.median(widths):.2f}×"])
    return table(["Data", "Small", "Medium", "Large", "Weighted", "30 clusters", "Width"], lines)


def rejection_table(trials: int, details: bool) -> str:
    lines = []
    for task in COMPARED:
        results = [rejections(task, design, trials, redrawn) for design, redrawn in PAIRINGS.values()]
        for name in task.metrics if details else ():
            print(
                f"{task.name:45}{name:22}", *(f"{found[name]:.1%}" for found in results), sep="  ", flush=True
            )
        lines.append([task.name, *(f"{max(found.values()):.1%}" for found in results)])
    return table(["Data", *PAIRINGS], lines)


def unequal_tails(trials: int) -> str:
    """The worst case for a paired test: equal means, of which one has a tail that small samples miss."""
    rng, results = np.random.default_rng(3), []
    for rows in (30, 200, 1000):
        pairs = ((rng.lognormal(size=rows), math.e * rng.normal(size=rows)) for _ in range(trials))
        share = np.mean([fm.compare(np.zeros(rows), a, b, "mse")["mse"].p_value < 0.05 for a, b in pairs])
        results.append(f"{share:.1%} with {rows:,} rows")
    return f"For equal MSE, where only one model's errors are log-normal: {', '.join(results)}."


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--trials", type=count, default=2000)
    options.add_argument("--details", action="store_true", help="also print each metric's figures")
    args = options.parse_args()
    error = 100 * math.sqrt(0.05 * 0.95 / args.trials)
    parts = [
        "Each cell has the rows, and the least and the greatest coverage among that kind of data's metrics. The width "
        "is\nthe median interval's, over the range of the middle 95% of the estimates.",
        coverage_table(args.trials, args.details),
        "How often `compare` gives p < 0.05 for equally good models, by the metric for which it does so most often:",
        rejection_table(args.trials, args.details),
        unequal_tails(args.trials),
        f"{args.trials:,} trials of 400 resamples each: a standard error of {error:.1f} points.",
    ]
    publish("coverage", "\n\n".join(parts), args.write)


if __name__ == "__main__":
    main()
