"""Two models on the same rows."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Literal

from fastmetrics._formulas.metrics import Metrics
from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.groups import KeyColumns
from fastmetrics._inputs.options import real
from fastmetrics._types import ArrayLike, Label
from fastmetrics.evaluation._models import ModelSamples, SharedRows, located_in, rename_prediction
from fastmetrics.evaluation._parameters import documented
from fastmetrics.evaluation._plan import Plan
from fastmetrics.evaluation.intervals.comparison import Comparison, compare_samples
from fastmetrics.evaluation.intervals.options import (
    DEFAULT_METHOD,
    DEFAULT_RESAMPLES,
    DEFAULT_SEED,
    Method,
    WeightsAre,
    interval_options,
)


@documented
def compare(
    y_true: ArrayLike,
    pred_a: ArrayLike,
    pred_b: ArrayLike,
    metrics: Metrics,
    *,
    ci: float = 0.95,
    sample_weight: ArrayLike | None = None,
    by: KeyColumns | None = None,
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
) -> Comparison:
    """For each metric, how far model a is above model b on the same rows, with an interval and a paired test.

    For accuracy, recall and mean losses, the p-value is the exact one of a permutation test when few rows or
    clusters differ. Otherwise it is the larger of that test's and Student's. The interval leaves out 0 exactly
    when the p-value is below ``1 - ci``. P-values are not corrected for several metrics or groups.

    Parameters
    ----------
    {y_true}
    pred_a, pred_b : array-like of shape (rows,) or (rows, columns)
        The two models' predictions, each as ``y_pred`` in ``evaluate``. Scores need not be on one scale.
    {metrics}
    ci : float, default 0.95
        The level of the intervals, between 0 and 1.
    {sample_weight}
    {by}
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
    Comparison
        A dictionary with each metric's ``Difference`` by its name, and with ``by`` a table of ``groups``.
        Identical predictions give 0, an interval of no width, and p = 1.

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
        y_true, sample_weight, by, query, cluster = elements.arguments(sample_weight, by, query, cluster)
        pred_a, pred_b = elements.prediction(pred_a, "pred_a"), elements.prediction(pred_b, "pred_b")
    with located_in(elements):
        options = interval_options(
            real(ci, "ci"), cluster, method, weights_are, n_resamples, random_state, sample_weight, query
        )
        assert options is not None
        if query is not None:
            plan.refuse_unused_query()
        with _calling_it("pred_a"):
            batch = Batch(plan.settings, y_true, pred_a, sample_weight, query=query)
            shared = SharedRows(plan, y_true, batch, by, options)
            a = ModelSamples(shared, options, pred_a, batch, shared.grouping)
        with _calling_it("pred_b"):
            b = ModelSamples(shared, options, pred_b, shared.batch(pred_b), shared.grouping)
    return compare_samples(a, b, plan.metrics)


@contextlib.contextmanager
def _calling_it(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        rename_prediction(error, name)
        raise
