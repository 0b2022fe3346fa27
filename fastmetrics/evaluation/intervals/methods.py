"""Choose each metric's interval method, and apply it to all slots at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics._formulas import intervals as formulas
from fastmetrics._formulas.intervals import Margin
from fastmetrics._formulas.metrics import Metric
from fastmetrics._kernels.pool import run
from fastmetrics._summaries.pieces import PIECE_CELLS
from fastmetrics._types import Array
from fastmetrics.evaluation.intervals.estimates import Estimates, UnitEstimates
from fastmetrics.evaluation.intervals.large import FEWEST_ROWS, LargeSample
from fastmetrics.evaluation.intervals.options import not_for_delong
from fastmetrics.evaluation.intervals.resampling import (
    MOST_UNDEFINED,
    Replicated,
    bootstrap,
    mean_and_variance,
    undefined_reason,
)
from fastmetrics.evaluation.intervals.sample import Sample

FEWEST_UNITS = 8
"""An unbounded metric has no interval on fewer units."""
FEWEST_DEGREES = 3
"""Below so many degrees of freedom, the approximation of Student's t is far too large."""
PRIOR_ERRORS = 3.0
"""A bounded metric's own variance counts as much as a proportion's when it rests on this many errors."""
MAXIMUM_BIAS = 3.0
"""How far a maximum over thresholds may lie too high, in units of the bias that resamples show. Theory gives 1.7 for
the mean where the peak is clear. The rest, fitted by simulation, allows for flat peaks."""
ROUNDING = 1e-12
"""A spread below this share of a value is rounding."""
SLOPE_ERROR = 1e-7
"""Units whose influence on a bounded metric adds up to less have none: it is the error of numerical derivatives."""


class Interval(NamedTuple):
    """The ends in each slot. ``method`` is that of the first slot."""

    low: Array
    high: Array
    method: str
    reasons: Mapping[int, str] = {}
    """Why some slots have no interval, by their numbers."""


def intervals_of(sample: Sample, metrics: Sequence[Metric]) -> dict[str, Interval]:
    """The interval of each metric that can have one, by its key."""
    metrics = [metric for metric in metrics if metric.recipe.has_interval]
    found: dict[str, Interval] = {}
    for part, of_part in sample.parts(metrics):
        found |= _intervals_of_part(part, of_part)
    return {metric.key: found[metric.key] for metric in metrics}


def _intervals_of_part(sample: Sample, metrics: list[Metric]) -> dict[str, Interval]:
    found = in_closed_form(sample, metrics)
    rest = [metric for metric in metrics if metric.key not in found]
    linear = [metric for metric in rest if sample.options.allows_influence(metric)]
    if sample.design.size < FEWEST_ROWS or not linear:
        return found | _bootstrapped(sample, rest)

    runs = sample.runs()
    large = [sample.large(slots.start) for slots in runs]

    def of_large(index: int) -> dict[str, Interval]:
        return {} if (slot := large[index]) is None else by_influence(slot, linear)

    # Threads share the pieces of a long slot, and otherwise the slots.
    has_long_slots = np.diff(sample.design.bounds).max() > 4 * PIECE_CELLS
    by_run = list(map(of_large, range(len(runs)))) if has_long_slots else run(of_large, len(runs))
    for slots, of_run in zip(runs, by_run):
        if others := [metric for metric in linear if metric.key not in of_run]:
            of_run |= _bootstrapped(sample.at(slots), others)
    found |= joined_intervals(by_run)
    return found | _bootstrapped(sample, [metric for metric in rest if metric not in linear])


def in_closed_form(estimates: Estimates, metrics: Sequence[Metric]) -> dict[str, Interval]:
    """The intervals that follow from the summaries alone."""
    with np.errstate(all="ignore"):
        found = {
            metric.key: _without_resampling(estimates, metric)
            for metric in metrics
            if metric.recipe.has_interval
        }
    return {key: interval for key, interval in found.items() if interval is not None}


def by_influence(sample: LargeSample, metrics: Sequence[Metric]) -> dict[str, Interval]:
    """The intervals of those metrics on which the units' influence can be found."""
    with np.errstate(all="ignore"):
        return {metric.key: _from_influence(sample, metric) for metric in sample.measure(metrics)}


def _bootstrapped(sample: Sample, metrics: list[Metric]) -> dict[str, Interval]:
    with np.errstate(all="ignore"):
        return (
            joined_intervals([_by_bootstrap(block, metrics) for block in sample.blocks(metrics)])
            if metrics
            else {}
        )


def joined_intervals(runs: Sequence[Mapping[str, Interval]]) -> dict[str, Interval]:
    """Each metric's interval in all slots, from those in consecutive runs of them."""
    return {key: _joined([of_run[key] for of_run in runs]) for key in runs[0]}


def _joined(parts: list[Interval]) -> Interval:
    lows, highs = [part.low for part in parts], [part.high for part in parts]
    firsts = np.cumsum([0, *map(len, lows)]).tolist()
    reasons = {
        first + slot: text for first, part in zip(firsts, parts) for slot, text in part.reasons.items()
    }
    return Interval(np.concatenate(lows), np.concatenate(highs), parts[0].method, reasons)


def delong_variance(sample: Estimates, metric: Metric) -> Array | None:
    """DeLong's variance if the metric has it and the options allow it. Refuses ``method="delong"`` otherwise."""
    options, formula = sample.options, metric.recipe.delong
    allowed = options.independent and options.method != "bootstrap"
    variance = formula(sample.summary(metric)) if formula is not None and allowed else None
    if variance is None and options.method == "delong":
        raise not_for_delong(metric)
    return variance


def _without_resampling(sample: Estimates, metric: Metric) -> Interval | None:
    options, variance = sample.options, delong_variance(sample, metric)
    if variance is not None:
        value = sample.value(metric)
        rows = trial_sizes(sample, metric).sum(axis=1)
        margin = _score_margin(sample, metric, value, variance, rows)
        varies = variance > ROUNDING**2
        if options.method == "delong":  # The textbook's interval, unless it would claim certainty.
            half = options.z * np.sqrt(variance)
            margin = Margin(np.where(varies, half, margin.below), np.where(varies, half, margin.above))
        return _around(
            metric, value, margin, "delong" if options.method == "delong" and varies[0] else "score"
        )
    if metric.recipe.is_proportion and options.independent and options.method == "auto":
        value = sample.value(metric)
        margin = formulas.proportion_margin(value, trial_sizes(sample, metric)[:, 0], options.z)
        return _around(metric, value, margin, "score")
    return None


def _by_bootstrap(sample: Sample, metrics: list[Metric]) -> dict[str, Interval]:
    shortages = {metric: shortage(sample, metric) for metric in metrics}
    replicates = bootstrap(sample, [metric for metric in metrics if not shortages[metric].slots.all()])
    intervals = {}
    for metric, (too_few, reasons) in shortages.items():
        found = Interval(np.full(len(too_few), np.nan), np.full(len(too_few), np.nan), "bootstrap")
        if metric in replicates:
            found = _from_replicates(sample, metric, replicates[metric])
        low, high = np.where(too_few, np.nan, [found.low, found.high])
        if metric.recipe.unseen_bias is not None:
            low = np.maximum(low - unseen_bias(sample, metric), np.minimum(low, metric.recipe.bounds[0]))
        intervals[metric.key] = Interval(low, high, found.method, {**found.reasons, **reasons})
    return intervals


def unseen_bias(sample: Sample, metric: Metric) -> Array:
    """How much too high each slot's value may be, beyond what the resamples show."""
    if metric.recipe.unseen_bias is None:
        return np.zeros_like(sample.units)
    return metric.recipe.unseen_bias(sample.summary(metric), sample.context) / sample.units


class Shortage(NamedTuple):
    """Which slots have too few units for a metric's interval, and the reason for each of those."""

    slots: Array
    reasons: Mapping[int, str] = {}


def shortage(sample: Sample, metric: Metric) -> Shortage:
    if metric.recipe.fewest_units is None:
        return Shortage(np.zeros(len(sample.design.bounds) - 1, bool))
    needed = metric.recipe.fewest_units(sample.summary(metric), sample.context)
    too_few = ~(sample.units >= needed - 1e-9)
    noun = "sampled clusters" if sample.options.is_clustered else "rows"
    reasons = {
        slot: f"there is no interval, because with so many labels it needs {needed[slot]:,.0f} {noun} to be free "
        f"of bias, and it rests in effect on {sample.units[slot]:,.0f}"
        for slot in np.flatnonzero(too_few).tolist()
    }
    return Shortage(too_few, reasons)


def _around(metric: Metric, value: Array, margin: Margin, method: str) -> Interval:
    least, most = metric.recipe.bounds
    # A partial AUC can lie below its nominal range, and an interval always holds its estimate.
    low = np.minimum(np.maximum(value - margin.below, least), value)
    high = np.maximum(np.minimum(value + margin.above, most), value)
    return Interval(low, high, method)


def trial_sizes(sample: Estimates, metric: Metric) -> Array:
    """The effective number of rows behind each part of a bounded metric, as (slots, parts)."""
    assert metric.recipe.trials is not None
    return sample.effective_rows(metric, sample.bound(metric.recipe.trials))


def _score_margin(
    sample: Estimates,
    metric: Metric,
    value: Array,
    variance: Array,
    units: Array,
    clusters: Array | None = None,
) -> Margin:
    """Treat a bounded metric as a proportion of as many trials as would give it this variance.

    Such an interval leans away from the nearer bound, where the variance is larger.
    """
    z, (least, most) = sample.options.z, metric.recipe.bounds
    span, sizes = most - least, trial_sizes(sample, metric)
    share, unit_sizes = (value - least) / span, sizes if clusters is None else clusters
    binomial = share * (1 - share)
    varies = (variance > ROUNDING**2) & (binomial > 0)

    def margin_for(trials: Array) -> Margin:
        below, above = formulas.proportion_margin(share, trials, z)
        return Margin(below * span, above * span)

    # An estimated variance is itself uncertain, by Student's t. That of scores comes mostly from the few rows
    # that are ranked worst.
    trials = formulas.pooled_trials(sizes)
    errors = trials * binomial
    df = formulas.degrees_of_freedom(unit_sizes, units)
    if metric.reads != "labels":
        df = np.minimum(df, PRIOR_ERRORS + 2 * errors)
    quantile = formulas.student_quantile(z, df)
    observed_trials = binomial / (variance * (quantile / z / span) ** 2)
    observed = _with_unseen_errors(sample, metric, margin_for(observed_trials))

    # With few errors, a sample that flatters the model shows too little variance too. So that variance is
    # blended with a true proportion's. Where nothing varies, all the rows of a cluster are one trial.
    blended_trials = (errors + PRIOR_ERRORS) / (errors / observed_trials + PRIOR_ERRORS / trials)
    blended = margin_for(np.where(varies, blended_trials, formulas.pooled_trials(unit_sizes)))
    return Margin(
        np.maximum(blended.below, np.where(varies, observed.below, 0.0)),
        np.maximum(blended.above, np.where(varies, observed.above, 0.0)),
    )


def _from_replicates(sample: Sample, metric: Metric, replicated: Replicated) -> Interval:
    value = sample.value(metric)
    if metric.recipe.trials is None:  # Percentiles, centred on the estimate and stretched against their bias.
        low, median, high = formulas.percentiles(replicated.values, _quantile(sample))
        bias = median - value
        margin = Margin(median - low + np.maximum(bias, 0), high - median + np.maximum(-bias, 0))
        return _unbounded(sample, metric, margin, np.isnan(replicated.values).mean(axis=1), "bootstrap")

    mean, variance = mean_and_variance(replicated.values)
    varies = variance > ROUNDING**2
    margin = _score_margin(sample, metric, value, variance, sample.units, replicated.clusters)
    against_bias = _against_bias(sample, metric, np.where(varies, mean - value, 0.0), replicated.clusters)
    if metric.recipe.is_best_of_many:
        # Its resamples jump between thresholds that are far apart, which their variance does not show.
        low, _, high = formulas.percentiles(replicated.values, np.full(len(value), sample.options.z))
        margin = Margin(np.fmax(margin.below, value - low), np.fmax(margin.above, high - value))
        against_bias = against_bias._replace(below=MAXIMUM_BIAS * against_bias.below)
    return _around(metric, value, margin.plus(against_bias), "bootstrap" if varies[0] else "score")


def _from_influence(sample: LargeSample, metric: Metric) -> Interval:
    value = sample.value(metric)
    if not np.isfinite(value).all():
        return Interval(value * np.nan, value * np.nan, "influence")
    spread = sample.spread(metric, metric.recipe.formula)
    deviation = spread.deviation
    if metric.recipe.trials is None:
        half = deviation * _quantile(sample)
        return _unbounded(sample, metric, Margin(half, half), np.zeros(1), "influence")

    clusters = sample.clusters_behind(metric, trial_sizes(sample, metric))
    # Each unit pulls the estimate toward itself, which hides its share of its influence, as a jackknife would show.
    fewest = sample.units if clusters is None else clusters[clusters > 0].min(keepdims=True)
    variance = np.square(deviation * (1 + 1 / np.maximum(fewest - 1, FEWEST_UNITS)))
    variance = np.where(deviation * np.sqrt(spread.carriers) > SLOPE_ERROR, variance, 0.0)
    margin = _score_margin(sample, metric, value, variance, sample.units, clusters)
    margin = margin.plus(_against_bias(sample, metric, np.zeros(1), clusters))
    return _around(metric, value, margin, "influence" if variance[0] > ROUNDING**2 else "score")


def _against_bias(sample: Estimates, metric: Metric, bias: Array, clusters: Array | None) -> Margin:
    """How much further a bounded metric's interval reaches. Resamples lie off the estimate by ``bias``, and so
    about as far as that lies off the truth."""
    expected = np.zeros_like(bias)
    if metric.recipe.small_class_bias is not None:
        value, sizes = sample.value(metric), trial_sizes(sample, metric) if clusters is None else clusters
        per_trial = metric.recipe.small_class_bias(sample.summary(metric), sample.context)
        expected = per_trial / formulas.pooled_trials(sizes) * value * (1 - value)
    return Margin(np.maximum(np.fmax(bias, expected), 0), np.maximum(np.fmax(-bias, -expected), 0))


def _quantile(sample: UnitEstimates) -> Array:
    """Student's t, times the factor by which the units' variance about their own mean falls short."""
    units = np.fmax(sample.units, FEWEST_UNITS)
    return formulas.student_quantile(sample.options.z, units - 1) * np.sqrt(units / (units - 1))


def _unbounded(
    sample: UnitEstimates, metric: Metric, margin: Margin, undefined: Array, method: str
) -> Interval:
    """Stretch a margin toward a heavy tail. The metric is ``undefined`` in that share of each slot's resamples."""
    value, too_few = sample.value(metric), ~(sample.units >= FEWEST_UNITS - 1e-9)
    margin = _with_unseen_errors(sample, metric, _with_heavy_tail(sample, metric, margin))
    if metric.recipe.noise_adds:
        margin = Margin(margin.below + margin.above, margin.above)
    varies = margin.below + margin.above > ROUNDING * np.abs(value)
    noun = "clusters" if sample.options.is_clustered else "rows"

    def reason(slot: int) -> str:
        causes = []
        if too_few[slot]:
            causes.append(f"it rests in effect on {sample.units[slot]:.2g} {noun}, fewer than {FEWEST_UNITS}")
        if undefined[slot] > MOST_UNDEFINED:
            causes.append(undefined_reason(undefined[slot]))
        return (
            f"there is no interval, because {' and '.join(causes) or 'every resample gives the same value'}"
        )

    usable = varies & ~too_few & (undefined <= MOST_UNDEFINED)
    interval = _around(metric, np.where(usable, value, np.nan), margin, method)
    return interval._replace(reasons={slot: reason(slot) for slot in np.flatnonzero(~usable).tolist()})


def _with_heavy_tail(sample: UnitEstimates, metric: Metric, margin: Margin) -> Margin:
    """A sample that misses the tail has both a low mean and a low variance, which its spread alone cannot tell."""
    spread, quantile = sample.spread(metric, metric.recipe.formula), _quantile(sample)
    if spread is None:
        return margin
    if metric.recipe.carried_by is not None:
        df = np.fmax(sample.degrees_of_freedom(metric), FEWEST_DEGREES)
        wider = np.fmax(formulas.student_quantile(sample.options.z, df) / quantile, 1.0)
        margin, quantile = Margin(margin.below * wider, margin.above * wider), quantile * wider
    tail_deviation, skewness = spread.deviation, spread.skewness
    if metric.recipe.unexplained is not None:
        # In a ratio, the tails of its two terms hide each other. So that of the loss is taken by itself.
        of_loss, loss = (
            sample.spread(metric, metric.recipe.unexplained),
            sample.bound(metric.recipe.unexplained),
        )
        assert of_loss is not None
        tail_deviation = of_loss.deviation / loss(sample.summary(metric)) * (1 - sample.value(metric))
        skewness = -of_loss.skewness
    extra = formulas.score_reach(quantile, formulas.tail_growth(np.abs(skewness))) - quantile
    reach = spread.deviation * quantile + tail_deviation * extra
    # Where no resample varies, as for a perfect correlation, the influence is only the error of a derivative.
    reach = np.where(margin.below + margin.above > ROUNDING * np.abs(sample.value(metric)), reach, 0.0)
    return Margin(
        np.where(skewness < 0, np.fmax(margin.below, reach), margin.below),
        np.where(skewness > 0, np.fmax(margin.above, reach), margin.above),
    )


def _with_unseen_errors(sample: Estimates, metric: Metric, margin: Margin) -> Margin:
    recipe = metric.recipe
    if recipe.unseen_errors is None:
        return margin
    formula, effective_rows = sample.bound(recipe.formula), partial(sample.effective_rows, metric)
    unseen = recipe.unseen_errors(sample.summary(metric), formula, effective_rows, sample.options.z)
    if unseen is None:
        return margin
    return Margin(np.hypot(margin.below, unseen.below), np.hypot(margin.above, unseen.above))
