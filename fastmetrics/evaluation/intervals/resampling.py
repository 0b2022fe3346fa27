"""A metric's values in the replicates of a Poisson bootstrap or of a jackknife."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics._formulas.metrics import Metric
from fastmetrics._kernels.pool import run
from fastmetrics._summaries.resampling import MAX_CELLS_PER_TASK, Replicates
from fastmetrics._types import Array
from fastmetrics.evaluation.intervals.sample import REPLICATES_PER_TASK, Sample

MOST_UNDEFINED = 0.05
"""An unbounded metric has no interval if it is undefined in a larger share of the replicates."""


class Replicated(NamedTuple):
    """One metric's replicates."""

    values: Array
    """(slots, replicates); NaN where the metric is undefined."""
    clusters: Array | None
    """The effective number of clusters behind each part of its ``trials``, if it has both."""


class _Task(NamedTuple):
    """One metric's results from one task. The sums are over its replicates, of the trials and their squares."""

    values: Array
    trial_sums: Array | None


def bootstrap(sample: Sample, metrics: Sequence[Metric]) -> dict[Metric, Replicated]:
    return replicate(sample, metrics, Replicates(sample.options.bootstrap_keys)) if metrics else {}


def replicate(sample: Sample, metrics: Sequence[Metric], replicates: Replicates) -> dict[Metric, Replicated]:
    """The metrics in these replicates, which threads share in fixed runs."""
    keys, slots = replicates.keys, len(sample.design.bounds) - 1
    at_once = min(max(MAX_CELLS_PER_TASK // sample.cells_per_slot(metrics), 1), REPLICATES_PER_TASK)
    resamplers = {metric: sample.resampler(metric) for metric in metrics}
    builders = {resampler: resampler.replicator() for resampler in set(resamplers.values())}

    def task(index: int) -> dict[Metric, _Task]:
        some = Replicates(keys[index * at_once : (index + 1) * at_once], replicates.leave_out)
        results = {}
        with np.errstate(all="ignore"):
            summaries = {resampler: build(some) for resampler, build in builders.items()}
            for metric, resampler in resamplers.items():
                recipe, summary, sums = metric.recipe, summaries[resampler], None
                if sample.design.clusters is not None and recipe.trials is not None:
                    trials = recipe.trials(summary, sample.context).reshape(slots, len(some.keys), -1)
                    sums = np.array([trials.sum(axis=1), np.square(trials).sum(axis=1)])
                results[metric] = _Task(recipe.formula(summary, sample.context).reshape(slots, -1), sums)
        return results

    values: dict[Metric, list[Array]] = {metric: [] for metric in metrics}
    trial_sums: dict[Metric, Array] = {}

    def collect(results: dict[Metric, _Task]) -> None:
        for metric, result in results.items():
            values[metric].append(result.values)
            if result.trial_sums is not None:
                trial_sums[metric] = trial_sums.get(metric, 0) + result.trial_sums

    tasks = -(-len(keys) // at_once)
    if sample.design.clusters is None:
        for results in run(task, tasks):
            collect(results)
    else:  # With many classes, the sums of all tasks would not fit in memory. So threads take turns to add theirs.
        run(task, tasks, then=collect)
    clusters = {metric: _effective_clusters(*sums / len(keys)) for metric, sums in trial_sums.items()}
    return {m: Replicated(np.concatenate(values[m], axis=1), clusters.get(m)) for m in metrics}


def _effective_clusters(mean: Array, mean_square: Array) -> Array:
    """Under Poisson draws, a total's variance is its clusters' sum of squares. That gives Kish's number."""
    return np.where(mean > 0, mean * mean / (mean_square - mean * mean), 0.0)


def mean_and_variance(values: Array) -> tuple[Array, Array]:
    """Of each slot's replicates that are defined."""
    defined = values == values
    count = defined.sum(axis=1)
    mean = np.where(defined, values, 0).sum(axis=1) / count
    return mean, np.square(np.where(defined, values - mean[:, None], 0)).sum(axis=1) / (count - 1)


def undefined_reason(share: float) -> str:
    return f"it is undefined in {share:.0%} of the resamples"
