"""Several metrics from one reading of the rows."""

from __future__ import annotations

from typing import Literal

import numpy as np

from fastmetrics._formulas.metrics import Metrics
from fastmetrics._inputs.arrays import library
from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.errors import InputError
from fastmetrics._inputs.groups import KeyColumns
from fastmetrics._summaries.rows import Grouping
from fastmetrics._types import Array, ArrayLike, Label
from fastmetrics.evaluation._assembly import GroupSummaries, add_intervals, assemble
from fastmetrics.evaluation._in_slabs import report_in_slabs
from fastmetrics.evaluation._parameters import documented
from fastmetrics.evaluation._plan import Plan
from fastmetrics.evaluation._report import Report
from fastmetrics.evaluation.intervals.methods import intervals_of
from fastmetrics.evaluation.intervals.options import (
    DEFAULT_METHOD,
    DEFAULT_RESAMPLES,
    DEFAULT_SEED,
    IntervalOptions,
    Method,
    WeightsAre,
    interval_options,
    interval_settings,
)
from fastmetrics.evaluation.intervals.sample import Sample


@documented
def evaluate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    metrics: Metrics,
    *,
    sample_weight: ArrayLike | None = None,
    by: KeyColumns | None = None,
    query: ArrayLike | None = None,
    threshold: float | None = None,
    pos_label: Label | None = None,
    labels: ArrayLike | None = None,
    y_pred_is: Literal["scores"] | None = None,
    flatten: bool = False,
    ignore_label: Label | None = None,
    ci: float | None = None,
    cluster: ArrayLike | None = None,
    method: Method = DEFAULT_METHOD,
    weights_are: WeightsAre | None = None,
    n_resamples: int = DEFAULT_RESAMPLES,
    random_state: int | None = DEFAULT_SEED,
) -> Report:
    """Compute several metrics: overall, for each group, and with confidence intervals.

    The input is checked once, and each summary is built once for all the metrics that need it. Dask arrays,
    series and frames are evaluated on the current scheduler.

    Parameters
    ----------
    {y_true}
    {y_pred}
    {metrics}
    {sample_weight}
    {by}
    {query}
    {threshold}
    {pos_label}
    {labels}
    {y_pred_is}
    {flatten}
    {ignore_label}
    {ci}
    {cluster}
    {method}
    {weights_are}
    {n_resamples}
    {random_state}

    Returns
    -------
    Report
        Each metric's value by its name, with any intervals and groups.

    Examples
    --------
    >>> y, scores = [0, 1, 1, 0, 1, 0], [0.1, 0.8, 0.4, 0.6, 0.9, 0.2]
    >>> report = fm.evaluate(y, scores, ["roc_auc", "recall"], by=["a", "a", "b", "b", "b", "b"])
    >>> round(report["roc_auc"], 3)
    0.889
    >>> report.groups["recall"].tolist()
    [1.0, 0.5]
    """
    plan = Plan(metrics, threshold, pos_label, labels, y_pred_is, (), flatten, ignore_label)
    on_dask = not (type(y_true) is type(y_pred) is np.ndarray) and "dask" in (
        library(y_true),
        library(y_pred),
    )
    if query is not None:
        plan.refuse_unused_query()
    if plan.picks_elements and ci is None and cluster is None and query is None:
        interval_settings(None, method, weights_are, n_resamples, random_state)  # Only checks them.
        if (report := report_in_slabs(plan, y_true, y_pred, sample_weight, by)) is not None:
            return report
    elements = None
    if plan.picks_elements and not on_dask:
        elements = plan.elements(y_true, in_any_order=ci is None)
        elements.require_rows()
        y_pred = elements.prediction(y_pred, "y_pred")
        y_true, sample_weight, by, query, cluster = elements.arguments(sample_weight, by, query, cluster)
    if on_dask:
        from fastmetrics.evaluation.distributed._graph import evaluate_on_dask

        intervals = interval_settings(ci, method, weights_are, n_resamples, random_state)
        plan = Plan(metrics, threshold, pos_label, labels, y_pred_is, (), flatten, ignore_label, intervals)
        return evaluate_on_dask(plan, y_true, y_pred, sample_weight, by, query, cluster)
    try:
        options = interval_options(
            ci, cluster, method, weights_are, n_resamples, random_state, sample_weight, query
        )
        if options is not None:
            options.add_variances_to(plan)
        batch = Batch(plan.settings, y_true, y_pred, sample_weight, query=query)
        grouping = None if by is None else Grouping(by, batch)
        clusters = None if options is None else options.clusters(batch.size, batch.queries)
        return report_of(plan, batch, grouping, clusters, options)
    except InputError as error:
        if elements is not None:
            elements.locate(error)
        raise


def report_of(
    plan: Plan,
    batch: Batch,
    grouping: Grouping | None,
    clusters: Array | None,
    options: IntervalOptions | None,
) -> Report:
    """Summarise all rows in one slot, and then with a slot for each group. Intervals take the same two steps."""
    rows = plan.summarise(batch)

    groups = None
    if grouping is not None:
        grouped = rows.grouped(grouping)
        groups = GroupSummaries(grouping.keys, grouping.sizes(), grouped.summaries())
        if options is not None:
            grouped_clusters = None if clusters is None else grouping.move(clusters)
            sample = Sample.of(options, grouped, grouped_clusters, plan.context(batch.schema))
            groups = groups._replace(intervals=intervals_of(sample, plan.metrics))

    report = assemble(plan, batch.schema, batch.size, rows.summaries(), groups)
    if options is not None:
        sample = Sample.of(options, rows, clusters, plan.context(batch.schema))
        add_intervals(report, options.level, intervals_of(sample, plan.metrics))
    return report
