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
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.curves import NEGATIVE, POSITIVE
from fastmetrics._summaries.order import placements
from fastmetrics._summaries.scores import as_scores
from fastmetrics._summaries.sums import MOMENTS
from fastmetrics.evaluation._batch import Batch
from fastmetrics.evaluation._evaluate import summarise
from fastmetrics.evaluation._intervals import Evidence
from fastmetrics.evaluation._plan import Plan, summary_name
from fastmetrics.evaluation._resampling import Method, Resampling, WeightsAre


class Difference(NamedTuple):
    """Model a's value minus model b's, with its interval and two-sided p-value. ``reason`` explains NaN."""

    difference: float
    low: float
    high: float
    p_value: float
    method: str
    reason: str = ""


def _evidence(
    plan: Plan, resampling: Resampling, y_true: ArrayLike, pred: ArrayLike, name: str, w: ArrayLike | None
) -> Evidence:
    """One model's rows, with errors that call its prediction ``name``."""
    try:
        batch = Batch(plan, y_true, pred, w)
        summaries = summarise(batch)
    except BadValue as error:
        raise BadValue(error.argument.replace("y_pred", name), *error.args[1:]) from None
    except ValueError as error:
        raise ValueError(str(error).replace("y_pred", name)) from None
    return Evidence(
        resampling, batch.rows, resampling.units(batch.size), summaries, plan.context(batch.layout.flagged)
    )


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
    a = _evidence(plan, resampling, y_true, pred_a, "pred_a", sample_weight)
    b = _evidence(plan, resampling, y_true, pred_b, "pred_b", sample_weight)
    methods = {m: "delong" if resampling.by_delong(m, a.summaries) else "bootstrap" for m in plan.metrics}
    resampled = [m for m in plan.metrics if methods[m] == "bootstrap" and m.name != "max_error"]
    results, replicates = ByMetric[Difference](), {}
    with np.errstate(all="ignore"):
        if resampled:
            of_a, of_b = (
                next(resampling.replicates(resampled, m.rows, m.units, m.summaries, m.context))[1]
                for m in (a, b)
            )
            replicates = dict(zip(resampled, of_a - of_b))
        for metric, how in methods.items():
            difference = (a.value(metric) - b.value(metric)).item()
            if math.isnan(difference):
                results[metric.key] = Difference(
                    difference, math.nan, math.nan, math.nan, how, metric.recipe.undefined
                )
                continue
            if how == "delong":
                result = _from_error(difference, _delong_error(metric, a, b), resampling.z, how)
            elif metric in replicates:
                result = _from_replicates(metric, a, b, difference, replicates[metric])
            else:
                result = Difference(
                    difference, math.nan, math.nan, math.nan, "none", "an extreme has no interval"
                )
            if not result.high - result.low > 1e-13 * abs(difference):
                agree = result.low == result.high == 0 and a.value(metric).item() not in metric.recipe.bounds
                if agree or np.array_equal(to_numpy(pred_a, "pred_a"), to_numpy(pred_b, "pred_b")):
                    result = Difference(0.0, 0.0, 0.0, 1.0, result.method)
                elif not result.reason:
                    result = _unpaired(metric, a, b)
            results[metric.key] = result
    return results


def _from_replicates(
    metric: Metric, a: Evidence, b: Evidence, difference: float, replicates: Array
) -> Difference:
    size = np.minimum(a.size(metric), b.size(metric))
    found = a.resampling.percentiles(replicates, np.array([difference]), size)
    if found.reason:
        return Difference(difference, math.nan, math.nan, math.nan, "bootstrap", found.reason)
    spread = np.maximum([difference - found.low.item(), found.high.item() - difference], 0)
    deviations, stretch = replicates[replicates == replicates] - np.nanmedian(replicates), 1.0
    if spread.any():  # Where just one model has a class without errors, pairing cannot cancel those unseen.
        of_a, of_b = (np.ravel(model.unseen_errors(metric) or (0.0, 0.0)) for model in (a, b))
        extra = np.abs(of_a - of_b).max()
        stretch = float(np.hypot(spread, extra).sum() / spread.sum())
    bias = np.nanmedian(replicates) - difference
    p = max(_bootstrap_p(difference - shift + stretch * deviations) for shift in (0, bias))
    below, above = (stretch * spread).tolist()
    return Difference(
        difference, difference - below, difference + above, narrowed_p(p, size.item()), "bootstrap"
    )


def _from_error(difference: float, error: float, z: float, method: str) -> Difference:
    p = two_sided_p(difference / error) if error else math.nan
    return Difference(difference, difference - z * error, difference + z * error, p, method)


def _bootstrap_p(differences: Any) -> float:
    """Twice the smaller tail, with the observed sample counted in it so that the result is never 0."""
    return min(
        1.0, 2 * (1 + int(min((differences <= 0).sum(), (differences >= 0).sum()))) / (1 + differences.size)
    )


def _delong_error(metric: Metric, a: Evidence, b: Evidence) -> float:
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


def _unpaired(metric: Metric, a: Evidence, b: Evidence) -> Difference:
    """Where pairing shows no spread at all, square and add the two models' own intervals, after Newcombe."""
    of_a, of_b = (model.intervals((metric,))[metric.key] for model in (a, b))
    value_a, value_b = a.value(metric).item(), b.value(metric).item()
    difference = value_a - value_b
    below = math.hypot(value_a - of_a.low.item(), of_b.high.item() - value_b)
    above = math.hypot(of_a.high.item() - value_a, value_b - of_b.low.item())
    toward_zero = below if difference > 0 else above
    p = max(two_sided_p(difference / toward_zero * a.resampling.z), math.ulp(0)) if difference else 1.0
    return Difference(
        difference, difference - below, difference + above, p, "newcombe", of_a.reason or of_b.reason
    )
