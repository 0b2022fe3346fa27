"""Two models on the same rows."""

from __future__ import annotations

from typing import Literal

import numpy as np

from fastmetrics._formulas.metrics import ByMetric, Metrics
from fastmetrics._inputs.arrays import to_numpy
from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.errors import InputError
from fastmetrics._summaries.rows import Rows
from fastmetrics._types import ArrayLike, Label
from fastmetrics.evaluation._parameters import documented
from fastmetrics.evaluation._plan import Plan
from fastmetrics.evaluation.intervals.options import (
    DEFAULT_METHOD,
    DEFAULT_RESAMPLES,
    DEFAULT_SEED,
    IntervalOptions,
    Method,
    WeightsAre,
)
from fastmetrics.evaluation.intervals.paired import Difference, differences
from fastmetrics.evaluation.intervals.sample import Sample


@documented
def compare(
    y_true: ArrayLike,
    pred_a: ArrayLike,
    pred_b: ArrayLike,
    metrics: Metrics,
    *,
    ci: float = 0.95,
    sample_weight: ArrayLike | None = None,
    query: ArrayLike | None = None,
    threshold: float | None = None,
    pos_label: Label | None = None,
    labels: ArrayLike | None = None,
    y_pred_is: Literal["scores"] | None = None,
    flatten: bool = False,
    ignore_label: Label | None = None,
    cluster: ArrayLike | None = None,
    method: Method = DEFAULT_METHOD,
    weights_are: WeightsAre | None = None,
    n_resamples: int = DEFAULT_RESAMPLES,
    random_state: int | None = DEFAULT_SEED,
) -> ByMetric[Difference]:
    """For each metric, how far model a is above model b on the same rows, with an interval and a paired test.

    For accuracy, recall and mean losses, the p-value is the exact one of a permutation test when few rows or
    clusters differ. Otherwise it is the larger of that test's and Student's. The interval leaves out 0 exactly
    when the p-value is below ``1 - ci``. P-values are not corrected for testing several metrics.

    Parameters
    ----------
    {y_true}
    pred_a, pred_b : array-like of shape (rows,) or (rows, columns)
        The two models' predictions, each as ``y_pred`` in ``evaluate``. Scores need not be on one scale.
    {metrics}
    ci : float, default 0.95
        The level of the intervals, between 0 and 1.
    {sample_weight}
    {query}
    {threshold}
    {pos_label}
    {labels}
    {y_pred_is}
    {flatten}
    {ignore_label}
    {cluster}
    {method}
    {weights_are}
    {n_resamples}
    {random_state}

    Returns
    -------
    dict of str to Difference
        Each metric's result, by its name. Identical predictions give 0, an interval of no width, and p = 1.

    Examples
    --------
    Four rows won and none lost are four equal tosses of a coin, which is no surprise.

    >>> y = np.arange(200) % 2
    >>> a, b = np.where(np.arange(200) < 30, 1 - y, y), np.where(np.arange(200) < 34, 1 - y, y)
    >>> found = fm.compare(y, a, b, "accuracy")["accuracy"]
    >>> round(found.difference, 3), round(found.p_value, 3), found.low < 0 < found.high
    (0.02, 0.125, True)
    """
    plan = Plan(metrics, threshold, pos_label, labels, y_pred_is, (), flatten, ignore_label)
    elements = None
    if plan.picks_elements:
        elements = plan.elements(y_true, in_any_order=False)
        elements.require_rows()
        y_true = elements.truth
        pred_a, pred_b = elements.prediction(pred_a, "pred_a"), elements.prediction(pred_b, "pred_b")
        sample_weight = elements.column(sample_weight, "sample_weight")
        cluster, query = elements.column(cluster, "cluster"), elements.column(query, "query")
    try:
        options = IntervalOptions(
            ci, cluster, method, weights_are, n_resamples, random_state, sample_weight, query
        )
        if query is not None:
            plan.refuse_unused_query()
        batch_a, rows_a = _read(plan, y_true, pred_a, "pred_a", sample_weight, query)
        batch_b, rows_b = _read(plan, y_true, pred_b, "pred_b", sample_weight, query)
        clusters = options.clusters(batch_a.size, batch_a.queries)
    except InputError as error:
        if elements is not None:
            elements.locate(error)
        raise
    a = Sample.of(options, rows_a, clusters, plan.context(batch_a.schema))
    b = Sample.of(options, rows_b, clusters, plan.context(batch_b.schema))
    results = ByMetric(differences(a, b, plan.metrics))
    ties = [key for key, result in results.items() if result.difference == 0]
    if ties and np.array_equal(to_numpy(pred_a, "pred_a"), to_numpy(pred_b, "pred_b")):
        for key in ties:
            results[key] = Difference(0.0, 0.0, 0.0, 1.0, results[key].method)
    return results


def _read(
    plan: Plan,
    y_true: ArrayLike,
    pred: ArrayLike,
    name: str,
    sample_weight: ArrayLike | None,
    query: ArrayLike | None,
) -> tuple[Batch, Rows]:
    """One model's rows and their summaries, with errors that call its prediction ``name``."""
    try:
        batch = Batch(plan.settings, y_true, pred, sample_weight, query=query)
        return batch, plan.summarise(batch)
    except ValueError as error:
        error.args = (str(error).replace("y_pred", name),)
        if isinstance(error, InputError) and error.argument == "y_pred":
            error.argument = name
        raise
