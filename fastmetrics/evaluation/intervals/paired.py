"""The interval and the p-value of a difference between two models.

Two tests are made. A sign-flip test is exact if the models are interchangeable, however few units differ.
Student's test, whose inversion is the interval, also holds for models that are equally good in different ways.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics._formulas import intervals as formulas
from fastmetrics._formulas.metrics import Metric
from fastmetrics._inputs.predictions import rows_that_differ
from fastmetrics._summaries.resampling import Replicates
from fastmetrics._types import Array
from fastmetrics.evaluation.intervals.estimates import DF_PER_CARRIER, Estimates, UnitEstimates, UnitValues
from fastmetrics.evaluation.intervals.large import LargeSample
from fastmetrics.evaluation.intervals.methods import (
    ROUNDING,
    delong_variance,
    shortage,
    trial_sizes,
    unseen_bias,
)
from fastmetrics.evaluation.intervals.options import IntervalOptions
from fastmetrics.evaluation.intervals.resampling import (
    MOST_UNDEFINED,
    Replicated,
    bootstrap,
    mean_and_variance,
    replicate,
    undefined_reason,
)
from fastmetrics.evaluation.intervals.sample import Sample
from fastmetrics.evaluation.intervals.sign_flips import FlipTest, flip_test

MAX_JACKKNIFED = 128
"""The most differing units that are left out in turn, for a metric whose kind does not know their contributions."""
MAX_CARRIERS_OF_MEAN, MAX_CARRIERS = 2000, 30
"""Signs are flipped while the variance is shared among at most so many units. Beyond that, Student's test is as
good. Metrics other than means stop early, since their contributions mislead where the models differ much."""


class Difference(NamedTuple):
    """How far one model is above another by one metric, as ``compare`` finds it.

    Attributes
    ----------
    difference : float
        The value of model a minus that of model b.
    low, high : float
        The ends of the difference's confidence interval. It leaves out 0 exactly when ``p_value < 1 - ci``.
    p_value : float
        The two-sided p-value of the hypothesis that both models are equally good.
    method : str
        ``"permutation"`` if the sign-flip test gave the p-value. Otherwise Student's test did, with a variance from
        the units' ``"influence"`` or from the ``"bootstrap"``. ``"delong"`` if that was asked for, and ``"none"``
        where there is no test.
    reason : str
        Why a field is NaN; otherwise empty.
    p_adjusted : float
        In a ``leaderboard``, the p-value with Holm's correction for testing many models. Otherwise ``p_value``.

    Examples
    --------
    >>> found = fm.compare([1] * 8, [1] * 8, [0] * 6 + [1] * 2, "accuracy")["accuracy"]
    >>> found.difference, round(found.p_value, 5), found.low > 0
    (0.75, 0.03125, True)
    """

    difference: float
    low: float
    high: float
    p_value: float
    method: str
    reason: str = ""
    p_adjusted: float = math.nan


class _Estimate(NamedTuple):
    """What is known of the sampling error of a difference."""

    deviation: float
    skewness: float
    df: float
    method: str
    flips: FlipTest | None


def differences(a: Sample, b: Sample, metrics: Sequence[Metric]) -> list[dict[str, Difference]]:
    """For each slot, each metric's difference between two models on the same rows, by its key.

    Which test suits a slot depends on its rows, so they go one by one.
    """
    found: list[dict[Metric, Difference]] = [{} for _ in a.design.bounds[1:]]
    for (part_a, of_part), (part_b, _) in zip(a.parts(metrics), b.parts(metrics)):
        for slot, in_slot in enumerate(found):
            large_a, large_b = part_a.large(slot), part_b.large(slot)
            if large_a is not None and large_b is not None:
                in_slot |= differences_by_influence(large_a, large_b, of_part)
            if rest := [metric for metric in of_part if metric not in in_slot]:
                in_slot |= _differences_of_part(part_a.slot(slot), part_b.slot(slot), rest)
    return [by_key(in_slot, metrics) for in_slot in found]


def by_key(found: dict[Metric, Difference], metrics: Sequence[Metric]) -> dict[str, Difference]:
    return {metric.key: found[metric]._replace(p_adjusted=found[metric].p_value) for metric in metrics}


def differences_by_influence(
    a: LargeSample, b: LargeSample, metrics: Sequence[Metric]
) -> dict[Metric, Difference]:
    """Those that need neither resamples nor all rows at once."""
    found: dict[Metric, Difference] = {}
    with np.errstate(all="ignore"):
        measured = set(a.measure(metrics)) & set(b.measure(metrics))
        for metric in metrics:
            if metric in measured or not metric.recipe.has_interval:
                found[metric] = _untestable(a, b, metric) or _of_large_samples(a, b, metric)
    return found


def _of_large_samples(a: LargeSample, b: LargeSample, metric: Metric) -> Difference:
    spread, recipe, contributions = a.spread_of_difference(b, metric), metric.recipe, None
    deviation, carriers = spread.deviation.item(), spread.carriers.item()
    clusters = None if recipe.trials is None else a.clusters_behind(metric, trial_sizes(a, metric))
    df = _degrees_of_freedom(a, b, metric, clusters)
    # The sign-flip test takes two more passes. With many carriers, it is exact only if all have the same size.
    have_one_size = recipe.is_mean and metric.reads == "labels" and a.options.independent
    if carriers <= (MAX_CARRIERS_OF_MEAN if have_one_size else MAX_CARRIERS) and _difference(a, b, metric):
        contributions = a.contributions(b, metric)
    if contributions is None and deviation:
        # With so few degrees of freedom, Student's test is as careful as the other would be.
        df = min(df, DF_PER_CARRIER * carriers)
    if recipe.has_leverage and deviation:
        df = min(df, carriers)
    if df > 0:
        deviation *= math.sqrt(1 + 1 / df)
    if recipe.influence == "at_size":
        deviation *= math.sqrt(_for_tiny_parts(a, metric))
    flips = _flip_test(metric, contributions)
    return _conclude(a, b, metric, _Estimate(deviation, spread.skewness.item(), df, "influence", flips))


def _differences_of_part(a: Sample, b: Sample, metrics: list[Metric]) -> dict[Metric, Difference]:
    found: dict[Metric, Difference] = {}
    with np.errstate(all="ignore"):
        for metric in metrics:
            result = _without_resampling(a, b, metric)
            if result is not None:
                found[metric] = result
        resampled = [metric for metric in metrics if metric not in found]
        of_a, of_b = _replicates(a, resampled), _replicates(b, resampled)
        for metric in resampled:
            found[metric] = _by_bootstrap(a, b, metric, of_a[metric], of_b[metric])
    return found


def _replicates(sample: Sample, metrics: list[Metric]) -> dict[Metric, Replicated]:
    """The sample keeps them, since a baseline meets many models."""
    sample.replicates |= bootstrap(sample, [metric for metric in metrics if metric not in sample.replicates])
    return sample.replicates


def _difference(a: Estimates, b: Estimates, metric: Metric) -> float:
    return (a.value(metric) - b.value(metric)).item()


def _no_test(difference: float, reason: str) -> Difference:
    return Difference(difference, math.nan, math.nan, math.nan, "none", reason)


def _untestable(a: Estimates, b: Estimates, metric: Metric) -> Difference | None:
    difference = _difference(a, b, metric)
    if not math.isfinite(difference):
        return _no_test(difference, metric.recipe.why_undefined(a.context))
    return None if metric.recipe.has_interval else _no_test(difference, "an extreme has no interval")


def _without_resampling(a: Sample, b: Sample, metric: Metric) -> Difference | None:
    method, difference = a.options.method, _difference(a, b, metric)
    if method == "delong":
        for model in (a, b):
            delong_variance(model, metric)  # Only to refuse a metric that has none.
    if (untestable := _untestable(a, b, metric)) is not None:
        return untestable
    if reasons := shortage(a, metric).reasons or shortage(b, metric).reasons:
        return _no_test(difference, reasons[0])
    if method == "bootstrap":
        return None
    of_a = a.influence(metric, metric.recipe.formula)
    of_b = None if of_a is None else b.influence(metric, metric.recipe.formula)
    if of_a is None or of_b is None:
        return None
    influence = of_a - of_b
    if method == "delong" and (textbook := _by_delong(a, b, metric, influence)) is not None:
        return textbook

    spread = a.by_unit(influence).spread()
    deviation, df = spread.deviation.item(), _degrees_of_freedom(a, b, metric)
    if metric.recipe.has_leverage and deviation:
        df = min(df, spread.carriers.item())
    # Influence only approximates the contributions, so it saves looking at them only by a wide margin.
    has_few_carriers = spread.carriers.item() <= 10 * _max_carriers(metric)
    flips = _flip_test(metric, _contributions(a, b, metric)) if has_few_carriers else None
    if df > 0:
        deviation *= math.sqrt(1 + 1 / df)  # Influence is measured from the estimate, not from the truth.
    return _conclude(a, b, metric, _Estimate(deviation, spread.skewness.item(), df, "influence", flips))


def _by_delong(a: Sample, b: Sample, metric: Metric, influence: Array) -> Difference | None:
    """The textbook's paired test, unless it would claim certainty."""
    positives, negatives = trial_sizes(a, metric)[0].tolist()
    if min(positives, negatives) < 2:
        return None
    squares = np.square(influence, out=influence)
    if a.design.weights is not None:
        squares *= a.design.weights[:]
    of_positives = np.einsum("i,i", squares, a.truth(metric) != 0)
    variance = of_positives / (1 - 1 / positives) + (squares.sum() - of_positives) / (1 - 1 / negatives)
    if not variance > ROUNDING**2:
        return None
    difference, error = _difference(a, b, metric), math.sqrt(variance)
    half = a.options.z * error
    p_value = formulas.two_sided_p(difference / error)
    return Difference(difference, difference - half, difference + half, p_value, "delong")


def _by_bootstrap(a: Sample, b: Sample, metric: Metric, of_a: Replicated, of_b: Replicated) -> Difference:
    values = of_a.values - of_b.values
    undefined = np.isnan(values).mean()
    if metric.recipe.trials is None and undefined > MOST_UNDEFINED:
        reason = f"there is no interval, because {undefined_reason(undefined)}"
        return _no_test(_difference(a, b, metric), reason)
    # In units of the largest replicate, so that no square overflows.
    scale = np.abs(np.nan_to_num(values)).max() or 1.0
    mean, variance = (moment.item() for moment in mean_and_variance(values / scale))
    if metric.recipe.fewest_units is not None:  # The two models' biases need not cancel.
        unseen = (unseen_bias(a, metric) - unseen_bias(b, metric)).item()
        variance += (mean + (unseen - _difference(a, b, metric)) / scale) ** 2
    df = _degrees_of_freedom(a, b, metric, of_a.clusters)
    variance *= _for_tiny_parts(a, metric)
    flips = _flip_test(metric, _contributions(a, b, metric))
    influence_a, influence_b = (model.influence(metric, metric.recipe.formula) for model in (a, b))
    skewness = 0.0
    if influence_a is not None and influence_b is not None:
        skewness = a.by_unit(influence_a - influence_b).spread().skewness.item()
    return _conclude(a, b, metric, _Estimate(scale * math.sqrt(variance), skewness, df, "bootstrap", flips))


def _for_tiny_parts(sample: Estimates, metric: Metric) -> float:
    """The factor by which the variance falls short where a bounded metric has parts of only a row or two."""
    if metric.recipe.trials is None:
        return 1.0
    sizes = trial_sizes(sample, metric)
    inverses = 1 / np.maximum(sizes[sizes > 0], 1)
    return 1 + (inverses**3).sum() / inverses.sum()


def _degrees_of_freedom(
    a: UnitEstimates, b: UnitEstimates, metric: Metric, clusters: Array | None = None
) -> float:
    if metric.recipe.trials is None:
        return min(model.degrees_of_freedom(metric).item() for model in (a, b))
    sizes = [trial_sizes(a, metric), trial_sizes(b, metric)] if clusters is None else [clusters]
    return min(formulas.degrees_of_freedom(size, a.units).item() for size in sizes)


def _max_carriers(metric: Metric) -> int:
    return MAX_CARRIERS_OF_MEAN if metric.recipe.is_mean else MAX_CARRIERS


def _flip_test(metric: Metric, contributions: UnitValues | None) -> FlipTest | None:
    if contributions is None or contributions.spread().carriers.item() > _max_carriers(metric):
        return None
    return flip_test(contributions.values, contributions.repeats)


def _contributions(a: Sample, b: Sample, metric: Metric) -> UnitValues | None:
    """What each unit adds to the difference; None if too many units differ to find that out."""
    by_row = a.resampler(metric).contributions(b.resampler(metric), a.bound(metric.recipe.formula))
    if by_row is not None and np.isfinite(by_row).all():
        return a.by_unit(by_row)
    return _jackknifed_contributions(a, b, metric)


def _jackknifed_contributions(a: Sample, b: Sample, metric: Metric) -> UnitValues | None:
    design, differs = a.design, rows_that_differ(a.predictions(metric), b.predictions(metric))
    if design.weights is not None:
        differs &= design.weights[:] > 0
    units = rows = np.flatnonzero(differs)
    if design.clusters is not None:
        units, firsts = np.unique(design.clusters[rows], return_index=True)
        rows = rows[firsts]
    if not 0 < len(units) <= MAX_JACKKNIFED:
        return None
    left_out = Replicates(units.astype(np.uint32), leave_out=True)
    without_a, without_b = (replicate(model, [metric], left_out)[metric].values[0] for model in (a, b))
    difference = _difference(a, b, metric)
    # A unit without which the metric is undefined carries the whole difference.
    values = difference - np.nan_to_num(without_a - without_b)
    repeats: Array = np.ones(len(units))
    if design.weights is not None and design.repeats:
        repeats = design.weights[rows]
    # The jackknife measures each unit against the mean one. That mean is put back, so that they add up.
    values += (difference - (values * repeats).sum()) / repeats.sum()
    return UnitValues.in_one_slot(values, repeats)


def _unseen_step(a: UnitEstimates, b: UnitEstimates, metric: Metric, deviation: float) -> float:
    """By how much the variance may grow for each unit of distance, through differences that no row has shown.

    It is one row's effect on a bounded metric, and fades as the sample shows more rows of that kind.
    """
    if metric.recipe.trials is None:
        return 0.0
    least, most = metric.recipe.bounds
    trials = min(formulas.pooled_trials(trial_sizes(model, metric)).item() for model in (a, b))
    if not trials:
        return most - least
    if not deviation:  # Then nothing shows that the rows of a cluster differ.
        return (most - least) / (min(trials, a.units.item()) if a.options.is_clustered else trials)
    step = (most - least) / trials
    if metric.reads == "labels":  # A label changes by a whole step or not at all.
        return step * 2 / (2 + (deviation / step) ** 2)
    shares = [(model.value(metric).item() - least) / (most - least) for model in (a, b)]
    errors = trials * min(abs(share * (1 - share)) for share in shares)
    return step / (1 + errors) ** 2


def _conclude(a: UnitEstimates, b: UnitEstimates, metric: Metric, estimate: _Estimate) -> Difference:
    """Make both tests, and an interval that agrees with the one that counts."""
    recipe, options, flips = metric.recipe, a.options, estimate.flips
    difference, value = _difference(a, b, metric), a.value(metric).item()
    noise = ROUNDING * max(abs(value), abs(value - difference))
    difference = difference if abs(difference) > noise else 0.0
    deviation = estimate.deviation if estimate.deviation > noise else 0.0
    if not (difference or deviation) and metric.reads != "labels" and value not in recipe.bounds:
        return Difference(0.0, 0.0, 0.0, 1.0, estimate.method)  # Such as scores in the same order.
    if not estimate.df > ROUNDING:
        return _no_test(difference, f"there is no interval, because it rests on one {options.unit}")

    step = _unseen_step(a, b, metric, deviation)
    if deviation:
        below, above, p_value = _student_test(difference, estimate, step, recipe.trials is None, options.z)
    else:  # The score interval of a rare event that has not been seen.
        below = above = step * options.z**2
        p_value = formulas.two_sided_p(math.sqrt(abs(difference) / step)) if step else float(not difference)

    method = estimate.method
    if flips is not None and difference and (flips.p_value >= p_value or (flips.is_exact and recipe.is_mean)):
        p_value, method = flips.p_value, "permutation"
    p_value = max(p_value, math.ulp(0))

    below, above = _agreeing(difference, below, above, p_value, options)
    span = max(recipe.bounds[1] - recipe.bounds[0], abs(difference))
    return Difference(
        difference, max(difference - below, -span), min(difference + above, span), p_value, method
    )


class _Test(NamedTuple):
    """How far an interval reaches below and above the difference, and the p-value that it implies."""

    below: float
    above: float
    p_value: float


def _student_test(difference: float, estimate: _Estimate, step: float, is_unbounded: bool, z: float) -> _Test:
    """Student's test, with a variance that grows toward a heavy tail and by at least ``step`` on both sides."""
    deviation, df = estimate.deviation, max(estimate.df, 1.0)
    skewness = np.array([-estimate.skewness, estimate.skewness])
    growth = np.maximum(formulas.tail_growth(skewness) if is_unbounded else skewness, step / deviation)
    below, above = deviation * formulas.score_reach(formulas.student_quantile(z, np.array(df)), growth)
    distance = abs(difference) / deviation
    toward_zero = growth[0] if difference > 0 else growth[1]
    p_value = formulas.student_p(distance / math.sqrt(1 + toward_zero * distance), df)
    return _Test(float(below), float(above), p_value)


def _agreeing(
    difference: float, below: float, above: float, p_value: float, options: IntervalOptions
) -> tuple[float, float]:
    """The interval's reach, changed where it contradicts the p-value to that of a normal estimate with that p."""
    distance, level = abs(difference), options.level
    implied = distance * options.z / formulas.normal_score(min(p_value, 1 - level / 2))
    if not (below or above):
        return implied, implied
    toward_zero = below if difference > 0 else above
    if (toward_zero < distance) == (p_value < 1 - level):
        return below, above
    return (implied, above) if difference > 0 else (below, implied)
