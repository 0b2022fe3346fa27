"""The exact best cut of two-class scores."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.metrics import Metric, metric
from fastmetrics._formulas.table import Context
from fastmetrics._inputs.arrays import ArrayLike, vector
from fastmetrics._inputs.domains import no_weight
from fastmetrics._inputs.labels import Flags
from fastmetrics._inputs.options import real
from fastmetrics._inputs.precision import rounded
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.counts import FN, FP, SEEN, TP
from fastmetrics._summaries.counts import ZERO_ONE, Counts
from fastmetrics._summaries.points import Points
from fastmetrics._summaries.ranked import Ranking, ranking_of
from fastmetrics.classification import BinaryConfusion
from fastmetrics.ranking._scoring import labels_and_scores, scored

ROUNDING = 1e-12
"""Float weights are summed in several orders, so shares this close count as equal."""


def _limit(value: float, name: str) -> float:
    """A constraint's limit. A float32 stands for the short decimal that it prints as, such as 0.3."""
    return real(float(str(value)) if isinstance(value, np.floating) else value, name, 0, 1)


def _tolerance(limit: float) -> float:
    """By how much a rate may miss its limit through rounding alone.

    The first term covers long sums of weights, and the second a limit that is computed, such as 1 - 0.9999.
    Both are far below the share of one row, and a limit of 0 still allows no error of any real weight.
    """
    return 1e-11 * limit + 1e-15


class Threshold(NamedTuple):
    """Rows with ``score > threshold`` give ``confusion``, whose metric or total cost is ``value``."""

    threshold: float
    value: float
    confusion: BinaryConfusion


class Goal:
    """What to optimise and under which constraints. The arguments are those of ``best_threshold``."""

    def __init__(
        self,
        *,
        maximize: str | Metric | None = None,
        beta: float | None = None,
        cost_fp: float | None = None,
        cost_fn: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        max_fpr: float | None = None,
    ) -> None:
        limits = {"min_precision": min_precision, "min_recall": min_recall, "max_fpr": max_fpr}
        self.limits = {name: _limit(value, name) for name, value in limits.items() if value is not None}
        self.costs, self.name = None, "the cost"
        if cost_fp is not None or cost_fn is not None:
            if maximize is not None or beta is not None:
                raise ValueError("Give either a metric to maximize, or cost_fp and cost_fn to minimise.")
            self.costs = real(cost_fp, "cost_fp", 0), real(cost_fn, "cost_fn", 0)
            return
        options = {} if beta is None else {"beta": beta}
        self._metric = metric(str(maximize or ("fbeta" if options else "f1")), **options)
        self.name = self._metric.key
        recipe = self._metric.recipe
        if recipe.summary != "counts" or recipe.rate or recipe.square or not recipe.higher_is_better:
            raise ValueError(
                f"maximize takes a two-class metric that grows as errors fall, such as 'f1'; got {self.name}."
            )

    def gain(self, tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
        if self.costs is not None:
            return -(self.costs[0] * fp + self.costs[1] * fn)
        cells = np.empty((4, 2, len(tp)))  # Transposed, so that the formulas read contiguous rows.
        cells[TP], cells[FP], cells[FN], cells[SEEN] = (tn, tp), (fn, fp), (fp, fn), 1
        return self._metric.recipe.formula(Counts(ZERO_ONE, cells.T, False), Context(1))

    def slack(self, tp: Array, fp: Array, fn: Array, tn: Array) -> dict[str, Array]:
        """By how much each constraint is met, rounding allowed for; negative, or NaN, where it is not."""
        rates: dict[str, Callable[[float], Array]] = {
            "min_precision": lambda limit: ratio(tp, tp + fp) - limit,
            "min_recall": lambda limit: ratio(tp, tp + fn) - limit,
            "max_fpr": lambda limit: limit - ratio(fp, fp + tn),
        }
        return {name: rates[name](limit) + _tolerance(limit) for name, limit in self.limits.items()}


class _Search:
    """Visits a curve's ranges in order, and keeps the best cut and the scores on both sides of it."""

    def __init__(self, goal: Goal, ranking: Ranking) -> None:
        self.goal, self.totals = goal, ranking.totals
        self.rounding = ROUNDING if ranking.weighted else 0.0
        self.tp = self.fp = 0.0
        self.gain, self.cells = -math.inf, (0.0, math.nan, 0.0, 0.0)
        self.keys: list[Any] = []
        """The lowest score above the best cut (None if there is none), then the highest below it."""
        self.reach = {name: [-math.inf, -math.inf] for name in goal.limits}
        """For each constraint, its best slack under the others and by itself."""
        self.first = True

    def visit(self, points: Points) -> None:
        size = int(points.bounds[1])
        if size < 2:
            return
        if len(self.keys) == 1:
            self.keys.append(points.keys[1])
        tps, fps = points.tps[:size], points.fps[:size]
        corner = np.ones(size, bool)  # Any other cut has a neighbour with more TP or fewer FP.
        corner[0], corner[1:-1] = self.first, (tps[1:-1] > tps[:-2]) & (fps[2:] > fps[1:-1])
        corner[[1, max(1, size - 2)]] = (
            True  # Unless that neighbour is an end, where some metrics are undefined.
        )
        at = np.flatnonzero(corner)
        tp, fp = tps[at] + self.tp, fps[at] + self.fp
        fn, tn = (
            np.where(total - part > self.rounding * total, total - part, 0)
            for total, part in zip(self.totals, (tp, fp))
        )
        self.tp, self.fp, self.first = tp[-1], fp[-1], False

        gains = np.where(
            self._allowed(self.goal.slack(tp, fp, fn, tn)), self.goal.gain(tp, fp, fn, tn), np.nan
        )
        if np.isnan(gains).all():
            return
        ties = np.flatnonzero(gains == np.nanmax(gains))
        best = ties[fp[ties] == fp[ties[0]]][-1]
        if gains[best] > self.gain or (gains[best] == self.gain and fp[best] == self.cells[1]):
            self.gain, self.cells = gains[best].item(), (tp[best], fp[best], fn[best], tn[best])
            self.keys = [points.keys[at[best]] if at[best] else None, *points.keys[at[best] + 1 : size][:1]]

    def _allowed(self, slack: dict[str, Array]) -> Any:
        met = {name: values >= 0 for name, values in slack.items()}
        for name, values in slack.items():
            others = np.logical_and.reduce([met[other] for other in met if other != name])
            self.reach[name] = np.fmax(
                self.reach[name], [np.fmax.reduce(values, where=ok, initial=-np.inf) for ok in (others, True)]
            ).tolist()
        return np.logical_and.reduce(list(met.values()))

    def failure(self) -> ValueError:
        """Why no cut was found, and what can be reached instead."""
        limits, parts = self.goal.limits, []
        for name, (together, alone) in self.reach.items():
            slack = together if together > -math.inf else alone
            if -math.inf < slack < 0 or together == -math.inf < alone:
                exact = slack - _tolerance(limits[name])
                value = round(limits[name] + (exact if name.startswith("min") else -exact), 14)
                scope = (
                    ""
                    if len(limits) == 1
                    else " under the other constraints"
                    if slack == together
                    else " by itself"
                )
                parts.append(
                    f"the {'highest' if name.startswith('min') else 'lowest'} {name[4:]}{scope} is {value:.6g}"
                )
        if not parts:
            return ValueError(
                f"{self.goal.name} or a constraint is undefined at every cut: are both classes present?"
            )
        asked = " and ".join(f"{name}={limit:g}" for name, limit in limits.items())
        return ValueError(f"No threshold meets {asked}: {'; '.join(parts)}.")


def _between(high: Any, low: Any, dtype: np.dtype[Any]) -> float:
    """The midpoint of two neighbouring scores in their dtype, or the lower one if nothing lies between."""
    if dtype.kind != "f":
        return (int(high) + int(low)) // 2
    middle = rounded(float(high) / 2 + float(low) / 2, dtype)
    return middle if low <= middle < high else float(low)


def search(goal: Goal, ranking: Ranking, dtype: np.dtype[Any]) -> Threshold:
    """The best cut of some ranked rows, whose scores came in ``dtype``."""
    if not any(ranking.totals):
        raise no_weight()
    found = _Search(goal, ranking)

    def visit(points: Points) -> None:
        with np.errstate(all="ignore"):
            found.visit(points)

    ranking.walk(visit)
    if not found.keys:
        raise found.failure()
    keys = [found.keys[-1] if key is None else key for key in found.keys]
    scores = ranking.coding.into_scores(np.array(keys, ranking.coding.key_dtype)).tolist()
    threshold = _between(scores[0], scores[1], dtype) if len(scores) == 2 else -math.inf
    confusion = BinaryConfusion(*map(float if ranking.weighted else int, found.cells))
    return Threshold(threshold, found.gain if goal.costs is None else abs(found.gain), confusion)


def best_threshold(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    maximize: str | Metric | None = None,
    beta: float | None = None,
    cost_fp: float | None = None,
    cost_fn: float | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    max_fpr: float | None = None,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
) -> Threshold:
    """The cut ``y_score > threshold`` that maximises a metric (F1 by default), or minimises a cost.

    The cost is ``cost_fp`` for each false positive plus ``cost_fn`` for each false negative. Of
    equally good cuts, it is the one with the fewest false positives.
    """
    limits = {"min_precision": min_precision, "min_recall": min_recall, "max_fpr": max_fpr}
    goal = Goal(maximize=maximize, beta=beta, cost_fp=cost_fp, cost_fn=cost_fn, **limits)
    truth, scores, w = labels_and_scores(y_true, y_score, sample_weight)
    return search(
        goal, ranking_of(scored(Flags(truth, pos_label), vector(scores, "y_score"), w)), scores.dtype
    )
