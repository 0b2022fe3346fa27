"""Several metrics from one reading of the rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics._formulas.metrics import Metrics
from fastmetrics._inputs.arrays import ArrayLike, library
from fastmetrics._inputs.groups import groups_of
from fastmetrics._inputs.ordering import Ordering
from fastmetrics.evaluation._batch import Batch
from fastmetrics.evaluation._plan import Plan, Summaries
from fastmetrics.evaluation._report import Report, add_groups, report_of
from fastmetrics.evaluation.intervals.methods import intervals_of
from fastmetrics.evaluation.intervals.options import (
    DEFAULT_METHOD,
    DEFAULT_RESAMPLES,
    DEFAULT_SEED,
    Method,
    WeightsAre,
    interval_options,
)
from fastmetrics.evaluation.intervals.sample import Sample


def summarise(batch: Batch) -> Summaries:
    """The summaries of all of a batch's rows, which checks their values and their classes."""
    summaries = batch.rows.summaries()
    if batch.plan.binary and not batch.layout.flagged:
        batch.plan.check_classes(batch.classes or summaries["counts"].classes.tolist(), False)
    return summaries


def evaluate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    metrics: Metrics,
    *,
    sample_weight: ArrayLike | None = None,
    by: ArrayLike | None = None,
    threshold: float | None = None,
    pos_label: Any = None,
    labels: ArrayLike | None = None,
    ci: float | None = None,
    cluster: ArrayLike | None = None,
    method: Method = DEFAULT_METHOD,
    weights_are: WeightsAre | None = None,
    n_resamples: int = DEFAULT_RESAMPLES,
    random_state: int | None = DEFAULT_SEED,
) -> Report:
    """Compute the named metrics, overall and for each group of ``by``, with intervals at the level ``ci``.

    ``y_pred`` is a score if ``threshold`` is given or a metric needs scores, and otherwise a label.
    Scores above the threshold, by default 0.5, predict the positive class. Dask arrays and series
    are evaluated on the current scheduler.
    """
    plan = Plan(metrics, threshold, pos_label, labels)
    options = interval_options(ci, cluster, method, weights_are, n_resamples, random_state, sample_weight)
    if not (type(y_true) is type(y_pred) is np.ndarray) and "dask" in (library(y_true), library(y_pred)):
        from fastmetrics.evaluation._dask import evaluate_on_dask

        if options is not None:
            raise ValueError("Intervals need the rows in memory: compute the Dask input first.")
        return evaluate_on_dask(plan, y_true, y_pred, sample_weight, by)
    if options is not None:
        options.prepare(plan)

    batch = Batch(plan, y_true, y_pred, sample_weight)
    grouping = None if by is None else groups_of(by, batch.size)
    summaries, context = summarise(batch), plan.context(batch.layout.flagged)
    report = report_of(plan, summaries, batch.size, batch.layout, batch.seen, batch.classes)
    if options is not None:
        report.ci, clusters = options.level, options.clusters(batch.size)
        sample = Sample.of(options, batch.rows, clusters, summaries, context)
        for key, found in intervals_of(sample, plan.metrics).items():
            report.intervals[key], report.methods[key] = (found.low.item(), found.high.item()), found.method
            if found.reason:
                report.reasons.setdefault(key, found.reason)
    if grouping is None:
        return report

    groups, keys = grouping
    order = Ordering(groups, len(keys[0].codes))
    rows = batch.rows.grouped(order, batch.flags)
    summaries = rows.summaries()
    intervals = {}
    if options is not None:
        clusters = None if clusters is None else order.apply(clusters)
        intervals = intervals_of(Sample.of(options, rows, clusters, summaries, context), plan.metrics)
    columns = {}
    for key, values in zip(report, plan.values(summaries, context)):
        columns[key] = values
        if key in intervals:
            columns[f"{key}_low"], columns[f"{key}_high"] = intervals[key].low, intervals[key].high
    add_groups(report, keys, np.diff(order.bounds), columns)
    return report
