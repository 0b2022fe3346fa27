"""Two models on the same rows."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._formulas.intervals import narrowed_p, two_sided_p
from fastmetrics._formulas.metrics import ByMetric, Metric, Metrics
from fastmetrics._formulas.sums import centred_residual_squares
from fastmetrics._inputs.arrays import ArrayLike, Column, derive, to_numpy
from fastmetrics._inputs.errors import BadValue
from fastmetrics._kernels.curves import NEGATIVE, POSITIVE
from fastmetrics._summaries.order import placements
from fastmetrics._summaries.scores import as_scores
from fastmetrics._summaries.sums import MOMENTS
from fastmetrics.evaluation._batch import Batch
from fastmetrics.evaluation._evaluate import summarise
from fastmetrics.evaluation._intervals import Method, Resampling, WeightsAre
from fastmetrics.evaluation._plan import Plan, summary_name


class Difference(NamedTuple):
    """Model a's value minus model b's, with its interval and two-sided p-value. ``reason`` explains NaN."""

    difference: float
    low: float
    high: float
    p_value: float
    method: str
    reason: str = ""


class _Model:
    def __init__(
        self, plan: Plan, y_true: ArrayLike, pred: ArrayLike, name: str, sample_weight: ArrayLike | None
    ) -> None:
        try:
            batch = Batch(plan, y_true, pred, sample_weight)
            self.summaries = summarise(batch)
        except BadValue as error:
            raise BadValue(error.argument.replace("y_pred", name), *error.args[1:]) from None
        except ValueError as error:
            raise ValueError(str(error).replace("y_pred", name)) from None
        self.size, self.rows, self.context = batch.size, batch.rows, plan.context(batch.layout.flagged)
        self.values = {m: v.item() for m, v in zip(plan.metrics, plan.values(self.summaries, self.context))}


def compare(
    y_true: ArrayLike,
    pred_a: ArrayLike,
    pred_b: ArrayLike,
    metrics: Metrics,
    *,
    ci: float = 0.95,
    sample_weight: ArrayLike | None = None,
    threshold: float | None = None,
    pos_label: Any = None,
    labels: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    method: Method = "auto",
    weights_are: WeightsAre | None = None,
    n_resamples: int = 1000,
    random_state: int = 0,
) -> ByMetric[Difference]:
    """For each metric, how far model a is above model b, by a paired test. Options are those of ``evaluate``."""
    plan = Plan(metrics, threshold, pos_label, labels)
    resampling = Resampling(ci, cluster, method, weights_are, n_resamples, random_state, sample_weight)
    resampling.prepare(plan)
    a, b = models = [
        _Model(plan, y_true, p, name, sample_weight) for p, name in ((pred_a, "pred_a"), (pred_b, "pred_b"))
    ]
    units, results = resampling.units(a.size), ByMetric[Difference]()
    methods = {m: "delong" if resampling.by_delong(m, a.summaries) else "bootstrap" for m in plan.metrics}
    resampled = [m for m in plan.metrics if methods[m] == "bootstrap" and m.name != "max_error"]
    with np.errstate(all="ignore"):
        if resampled:
            sizes = resampling.sizes(a.rows, units)[0]
            of_a, of_b = (
                next(resampling.replicates(resampled, plan, m.rows, units, m.summaries, m.context))[1]
                for m in models
            )
            replicates = dict(zip(resampled, of_a - of_b))
        for metric, how in methods.items():
            difference = a.values[metric] - b.values[metric]
            if math.isnan(difference):
                result = Difference(difference, math.nan, math.nan, math.nan, how, metric.recipe.undefined)
            elif how == "delong":
                result = _from_error(difference, _delong_error(metric, a, b), resampling.z, how)
            elif metric in resampled:
                low, high, reason = resampling.bootstrap(replicates[metric], sizes)
                p = math.nan if reason else narrowed_p(_bootstrap_p(replicates[metric]), sizes.item())
                ends = np.minimum(low, difference).item(), np.maximum(high, difference).item()
                result = Difference(difference, *ends, p, how, reason)
            else:
                result = Difference(
                    difference, math.nan, math.nan, math.nan, "none", "an extreme has no interval"
                )
            if not result.high - result.low > 1e-13 * abs(difference) and not math.isnan(difference):
                if np.array_equal(to_numpy(pred_a, "pred_a"), to_numpy(pred_b, "pred_b")):
                    result = Difference(0.0, 0.0, 0.0, 1.0, result.method)
                elif not result.reason:
                    result = _unpaired(metric, plan, models, resampling, units)
            results[metric.key] = result
    return results


def _from_error(difference: float, error: float, z: float, method: str) -> Difference:
    p = two_sided_p(difference / error) if error else math.nan
    return Difference(difference, difference - z * error, difference + z * error, p, method)


def _bootstrap_p(differences: Any) -> float:
    """Twice the smaller tail, with the observed sample counted in it so that the result is never 0."""
    defined = differences[differences == differences]
    return min(1.0, 2 * (1 + int(min((defined <= 0).sum(), (defined >= 0).sum()))) / (1 + defined.size))


def _delong_error(metric: Metric, a: _Model, b: _Model) -> float:
    """The standard error of a difference of AUCs, from the spread of the rows' differences in placement."""
    name, w = summary_name(metric.recipe), a.rows.w
    flags = a.rows.sources[name].y
    above = [placements(flags, as_scores(model.rows.sources[name].p), w) for model in (a, b)]
    totals, variance = a.summaries[name][0, 0, [NEGATIVE, POSITIVE]].tolist(), 0.0
    if min(totals) <= 1:
        return 0.0
    for side in (0, 1):
        columns: list[Column] = [flags] if w is None else [flags, w]
        own = derive(lambda flag, w=1.0, side=side: (flag == side) * w, *columns)
        squares = centred_residual_squares(MOMENTS.of(above[0], above[1], own)[0, 0])
        variance += squares / (totals[1 - side] ** 2 * totals[side] * (totals[side] - 1))
    return math.sqrt(variance)


def _unpaired(
    metric: Metric, plan: Plan, models: list[_Model], resampling: Resampling, units: Any
) -> Difference:
    """Where pairing shows no spread at all, square and add the two models' own intervals, after Newcombe."""
    alone = Plan(metric, None, plan.pos_label, plan.labels)
    a, b = (resampling.intervals(alone, m.rows, units, m.summaries, m.context)[metric.key] for m in models)
    value_a, value_b = (model.values[metric] for model in models)
    difference = value_a - value_b
    below = math.hypot(value_a - a.low.item(), b.high.item() - value_b)
    above = math.hypot(a.high.item() - value_a, value_b - b.low.item())
    toward_zero = below if difference > 0 else above
    p = max(two_sided_p(difference / toward_zero * resampling.z), math.ulp(0)) if difference else 1.0
    return Difference(difference, difference - below, difference + above, p, "newcombe", a.reason or b.reason)
