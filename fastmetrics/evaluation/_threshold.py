"""The exact best cut of two-class scores."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.metrics import Metric, metric
from fastmetrics._formulas.recipe import Context
from fastmetrics._inputs.arrays import vector
from fastmetrics._inputs.domains import no_weight
from fastmetrics._inputs.labels import Flags
from fastmetrics._inputs.options import plain, real
from fastmetrics._inputs.precision import rounded
from fastmetrics._inputs.thresholds import rate_tolerance
from fastmetrics._kernels.counts import FN, FP, SEEN, TP
from fastmetrics._summaries.counts.counting import ZERO_ONE, Counts
from fastmetrics._summaries.ranks.curves import Ranking, ranking_of
from fastmetrics._summaries.ranks.points import Points
from fastmetrics._types import Array, ArrayLike, DType, Label
from fastmetrics.classification import BinaryConfusion
from fastmetrics.evaluation._parameters import documented
from fastmetrics.ranking._scoring import labels_and_scores, scored

ROUNDING = 1e-12
"""Float weights are summed in several orders, so less than this share of a class is none of it."""


class Threshold(NamedTuple):
    """The best cut that ``best_threshold`` found.

    Attributes
    ----------
    threshold : float
        Rows with ``score > threshold`` are predicted positive. It lies midway between two neighbouring
        scores, and is -inf if every row is positive.
    value : float
        The metric, or the total cost, at this cut.
    confusion : BinaryConfusion
        The counts at this cut.

    Examples
    --------
    >>> best = fm.best_threshold([0, 0, 1, 1], [0.0, 0.25, 0.75, 1.0])
    >>> best.threshold, best.value, best.confusion.tp
    (0.5, 1.0, 2)
    """

    threshold: float
    value: float
    confusion: BinaryConfusion


class Cuts(NamedTuple):
    """The confusion counts at several thresholds."""

    tp: Array
    fp: Array
    fn: Array
    tn: Array


_CONSTRAINED_RATES: dict[str, Callable[[Cuts], Array]] = {
    "min_precision": lambda cuts: ratio(cuts.tp, cuts.tp + cuts.fp),
    "min_recall": lambda cuts: ratio(cuts.tp, cuts.tp + cuts.fn),
    "max_fpr": lambda cuts: ratio(cuts.fp, cuts.fp + cuts.tn),
}


class Constraint:
    """A limit on one rate. ``name`` is its option: "min_precision", "min_recall" or "max_fpr"."""

    def __init__(self, name: str, limit: float) -> None:
        self.name, self.limit = name, real(plain(limit), name, 0, 1)
        side, self.rate_name = name.split("_")
        self.is_minimum = side == "min"

    def rates(self, cuts: Cuts) -> Array:
        return _CONSTRAINED_RATES[self.name](cuts)

    def is_met(self, rates: Array) -> Array:
        """Whether each rate meets the limit, up to rounding. NaN does not."""
        tolerance = rate_tolerance(self.limit)
        return rates >= self.limit - tolerance if self.is_minimum else rates <= self.limit + tolerance

    def nearest(self, rates: Array, so_far: float) -> float:
        """The best of some rates and an earlier best; NaN if none is defined."""
        better = np.fmax if self.is_minimum else np.fmin
        return float(better.reduce(rates, initial=so_far))


class Goal:
    """What to optimise and under which constraints. The arguments are those of ``best_threshold``."""

    def __init__(
        self,
        maximize: str | Metric | None = None,
        beta: float | None = None,
        cost_fp: float | None = None,
        cost_fn: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        max_fpr: float | None = None,
    ) -> None:
        limits = {"min_precision": min_precision, "min_recall": min_recall, "max_fpr": max_fpr}
        self.constraints = [Constraint(name, limit) for name, limit in limits.items() if limit is not None]
        self.costs, self.name, self.corners_suffice = None, "the cost", True
        self.sign = -1
        """Turns a value into a gain, of which more is better, and back."""
        if cost_fp is not None or cost_fn is not None:
            if maximize is not None or beta is not None:
                raise ValueError("Give either a metric to maximize, or cost_fp and cost_fn to minimise.")
            self.costs = real(cost_fp, "cost_fp", 0), real(cost_fn, "cost_fn", 0)
            return
        options = {} if beta is None else {"beta": beta}
        default = "f1" if beta is None else "fbeta"
        if isinstance(maximize, Metric) and not maximize.built_in:
            if options:
                raise ValueError(f"{maximize} has no option 'beta'.")
            self._metric = maximize
        else:
            self._metric = metric(str(maximize or default), **options)
        self.name = self._metric.key
        self.sign = 1 if self._metric.higher_is_better else -1
        self.corners_suffice = self._metric.recipe.cuts == "corners"
        if not self._metric.chooses_threshold:
            raise ValueError(
                f"maximize takes a two-class metric that grows as errors fall, such as 'f1'; got {self.name}."
            )

    def gain(self, cuts: Cuts) -> Array:
        """How good each cut is."""
        tp, fp, fn, tn = cuts
        if self.costs is not None:
            cost_fp, cost_fn = self.costs
            return -(cost_fp * fp + cost_fn * fn)
        # Each cut is a slot with the margins of class 0 and class 1. They are filled transposed, so that
        # the formulas read contiguous rows.
        cells = np.empty((4, 2, len(tp)))
        cells[TP] = tn, tp
        cells[FP] = fn, fp
        cells[FN] = fp, fn
        cells[SEEN] = 1
        return self.sign * self._metric.recipe.formula(Counts(ZERO_ONE, cells.T, False), Context(1))


def _corners(tps: Array, fps: Array, with_origin: bool) -> Array:
    """The points of a range that can be the best cut. Any other has a neighbour with more TP or fewer FP."""
    corner = np.ones(len(tps), bool)
    corner[0] = with_origin  # A later range starts on the last point of the one before.
    corner[1:-1] = (tps[1:-1] > tps[:-2]) & (fps[2:] > fps[1:-1])
    # That neighbour may be an end of the curve, where some metrics are undefined.
    corner[1] = corner[max(1, len(tps) - 2)] = True
    return np.flatnonzero(corner)


class _Search:
    """Visits a curve's ranges from the highest scores down, and keeps the best cut."""

    def __init__(self, goal: Goal, ranking: Ranking) -> None:
        self._goal = goal
        self._positives, self._negatives = ranking.totals
        self._rounding = ROUNDING if ranking.weighted else 0.0
        self._at_origin = True
        self._tp_so_far = self._fp_so_far = 0.0

        self.gain = -math.inf
        self.confusion: BinaryConfusion | None = None
        self.key_above: np.generic | None = None
        """The key of the lowest score above the best cut, if there is one."""
        self.key_below: np.generic | None = None
        """The key of the highest score below it."""

        # To explain a failure: each rate's best value at any cut, and where the other constraints are met.
        self._nearest_alone = dict.fromkeys(goal.constraints, math.nan)
        self._nearest_together = dict.fromkeys(goal.constraints, math.nan)

    def __call__(self, points: Points) -> None:
        size = int(points.bounds[1])
        if size < 2:  # A range without rows has only its starting point.
            return
        if self.confusion is not None and self.key_below is None:  # The best cut ended the last range.
            self.key_below = points.keys[1]
        if self._goal.corners_suffice:
            at = _corners(points.tps[:size], points.fps[:size], self._at_origin)
        else:
            at = np.arange(0 if self._at_origin else 1, size)
        tp, fp = points.tps[at] + self._tp_so_far, points.fps[at] + self._fp_so_far
        self._tp_so_far, self._fp_so_far, self._at_origin = tp[-1], fp[-1], False
        cuts = Cuts(tp, fp, self._rest(self._positives, tp), self._rest(self._negatives, fp))

        with np.errstate(all="ignore"):
            gains = np.where(self._allowed(cuts), self._goal.gain(cuts), np.nan)
        if np.isnan(gains).all():
            return
        # Of equal gains, take the fewest false positives, and then the most true positives.
        ties = np.flatnonzero(gains == np.nanmax(gains))
        best = ties[fp[ties] == fp[ties[0]]][-1]
        as_good = self.confusion is not None and gains[best] == self.gain and fp[best] == self.confusion.fp
        if gains[best] > self.gain or as_good:
            self.gain = gains[best].item()
            self.confusion = BinaryConfusion(*(counts[best].item() for counts in cuts))
            point = at[best]
            self.key_above = points.keys[point] if point > 0 else None
            self.key_below = points.keys[point + 1] if point + 1 < size else None

    def _rest(self, total: float, above: Array) -> Array:
        """A class's weight below each cut."""
        rest = total - above
        return np.where(rest > self._rounding * total, rest, 0)

    def _allowed(self, cuts: Cuts) -> Array:
        """Whether each cut meets every constraint."""
        rates = {constraint: constraint.rates(cuts) for constraint in self._goal.constraints}
        missed = {constraint: ~constraint.is_met(values) for constraint, values in rates.items()}
        misses = sum(missed.values(), np.zeros(len(cuts.tp), np.int8))
        for constraint, values in rates.items():
            others_met = misses == missed[constraint]
            self._nearest_alone[constraint] = constraint.nearest(values, self._nearest_alone[constraint])
            self._nearest_together[constraint] = constraint.nearest(
                values[others_met], self._nearest_together[constraint]
            )
        return misses == 0

    def failure(self) -> ValueError:
        """Why no cut was found, and what can be reached instead."""
        constraints, reachable = self._goal.constraints, []
        for constraint in constraints:
            rate, scope = self._nearest_together[constraint], " under the other constraints"
            if math.isnan(rate):  # The others are never met.
                rate, scope = self._nearest_alone[constraint], " by itself"
            elif constraint.is_met(np.array(rate)):
                continue
            if math.isnan(rate):
                continue
            extreme = "highest" if constraint.is_minimum else "lowest"
            scope = scope if len(constraints) > 1 else ""
            reachable.append(f"the {extreme} {constraint.rate_name}{scope} is {rate:.6g}")
        if not reachable:
            return ValueError(
                f"{self._goal.name} or a constraint is undefined at every cut: are both classes present?"
            )
        asked = " and ".join(f"{constraint.name}={constraint.limit:g}" for constraint in constraints)
        return ValueError(f"No threshold meets {asked}: {'; '.join(reachable)}.")


def _between(high: float, low: float, dtype: DType) -> float:
    """The midpoint of two neighbouring scores in their dtype, or the lower one if nothing lies between."""
    if dtype.kind != "f":
        return (int(high) + int(low)) // 2
    middle = rounded(high / 2 + low / 2, dtype)  # Halved first, since their sum may overflow.
    return middle if low <= middle < high else float(low)


def search(goal: Goal, ranking: Ranking) -> Threshold:
    """The best cut of some ranked rows."""
    if not any(ranking.totals):
        raise no_weight()
    found = ranking.walk(_Search(goal, ranking))
    if found.confusion is None:
        raise found.failure()

    if found.key_below is None:  # Every row is positive.
        threshold = -math.inf
    else:
        # If no row is positive, the threshold is the highest score itself.
        key_above = found.key_below if found.key_above is None else found.key_above
        keys = np.array([key_above, found.key_below], ranking.coding.key_dtype)
        high, low = ranking.coding.into_scores(keys).tolist()
        threshold = _between(high, low, ranking.score_dtype)
    confusion = found.confusion if ranking.weighted else BinaryConfusion(*map(int, found.confusion))
    value = goal.sign * found.gain + 0.0  # The sum turns -0.0 into 0.0.
    return Threshold(threshold, value, confusion)


@documented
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
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
) -> Threshold:
    """The cut ``y_score > threshold`` that maximises a metric, or minimises a cost, among all possible cuts.

    Of equally good cuts, it is the one with the fewest false positives.

    Parameters
    ----------
    {binary_scores}
    {goal}
    {positive_label}
    {sample_weight}

    Returns
    -------
    Threshold
        The threshold, the metric or the cost there, and the confusion counts.

    Examples
    --------
    >>> y, scores = [0, 1, 0, 1, 1], [1.0, 2.0, 3.0, 4.0, 5.0]
    >>> fm.best_threshold(y, scores).threshold
    1.5
    >>> fm.best_threshold(y, scores, maximize="recall", min_precision=0.9).threshold
    3.5
    """
    goal = Goal(maximize, beta, cost_fp, cost_fn, min_precision, min_recall, max_fpr)
    truth, scores, w = labels_and_scores(y_true, y_score, sample_weight)
    rows = scored(Flags(truth, pos_label), vector(scores, "y_score"), w)
    return search(goal, ranking_of(rows)._replace(score_dtype=scores.dtype))
