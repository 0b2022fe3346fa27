"""Metrics made from users' own functions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from fastmetrics._docstrings import filled_from
from fastmetrics._formulas import sums
from fastmetrics._formulas.counts import Margins
from fastmetrics._formulas.metrics import Metric
from fastmetrics._formulas.recipe import ANY_NUMBER, Context, Recipe
from fastmetrics._formulas.recipes.counts import positive_margins
from fastmetrics._inputs.batch import Reads
from fastmetrics._inputs.options import one_of
from fastmetrics._summaries.counts.counting import Counts
from fastmetrics._summaries.counts.kind import ConfusionCounts
from fastmetrics._summaries.sums.row_function import RowFunction
from fastmetrics._summaries.user_functions import call_user, wrong_shape
from fastmetrics._summaries.whole_rows.function import WholeFunction
from fastmetrics._types import Array

documented = filled_from(
    {
        "name": """
            name : str
                Its key in reports and in saved files.
            """,
        "higher_is_better": """
            higher_is_better : bool
                Which direction is better, for choosing a model or a threshold.
            """,
        "reads": """
            reads : {"numbers", "scores", "labels"}, default "numbers"
                What ``y`` and ``p`` hold. Numbers are float64. With scores of two classes, ``y`` is 1 for the
                positive class and 0 for the other, and ``p`` is the positive class's score; with more classes,
                ``p`` is a matrix and ``y`` is the column of the true class. Labels come as they were given, or
                as 0 and 1 where a threshold decides.
            """,
    }
)


class UserMetric(Metric):
    """A metric that is not in the table. ``remake`` builds it again, as after pickling."""

    built_in = False

    def __init__(self, name: str, recipe: Recipe, remake: Callable[[], Metric]) -> None:
        self.name = self.key = name
        self.options, self.recipe, self._remake = {}, recipe, remake

    def __reduce__(self) -> tuple[Callable[[], Metric], tuple[()]]:
        return self._remake, ()


def _check(name: str, function: object, higher_is_better: bool, reads: str = "labels") -> None:
    if not isinstance(name, str) or not name.strip() or name == "rows" or "(" in name:
        raise ValueError(f"A metric's name must be text without brackets, and not 'rows'; got {name!r}.")
    if not callable(function):
        raise ValueError(f"The metric {name!r} needs a function, got {function!r:.60}.")
    one_of(higher_is_better, "higher_is_better", (False, True))
    one_of(reads, "reads", ("numbers", "scores", "labels"))


def _for_each_slot(name: str, function: Callable[..., object], *arrays: Array) -> Array:
    values = call_user(name, function, *arrays)
    if values.shape != arrays[0].shape:
        raise wrong_shape(name, values, f"an array like those that it is given, of shape {arrays[0].shape}")
    return values


@documented
def row_metric(
    name: str,
    function: Callable[[Array, Array], object],
    *,
    higher_is_better: bool,
    reads: Reads = "numbers",
    finish: Callable[[Array], object] | None = None,
) -> Metric:
    """Make a metric from a value for each row: their weighted mean.

    It works wherever a built-in metric does: in groups, intervals, batches, saved files and on Dask.

    Parameters
    ----------
    {name}
    function : callable
        ``function(y, p)`` takes NumPy arrays and returns a finite value for each row, or for each row and
        output. It sees a chunk of rows at a time, perhaps on several threads, so a row's value must not
        depend on other rows.
    {higher_is_better}
    {reads}
    finish : callable, optional
        A monotone function from an array of means to the metric's values, such as ``np.sqrt``.

    Returns
    -------
    Metric
        To be listed among the metrics of ``evaluate`` and its kin.

    Examples
    --------
    >>> close = fm.row_metric("close", lambda y, p: abs(y - p) <= 1, higher_is_better=True)
    >>> fm.evaluate([10, 20, 30, 40], [11, 20, 35, 39], [close, "mae"])["close"]
    0.75
    """
    _check(name, function, higher_is_better, reads)
    if finish is not None:
        _check(name, finish, higher_is_better)

    def formula(state: Array, context: Context) -> Array:
        means = sums.mean(state[:, 0].T)
        defined = ~np.isnan(means)
        if finish is not None and defined.any():
            means[defined] = _for_each_slot(name, finish, means[defined])
            if np.isnan(means[defined]).any():
                raise ValueError(f"The metric {name!r} gave NaN from its finish.")
        return means

    kind = RowFunction(name, function, reads)
    recipe = Recipe(
        kind,
        formula,
        bool(higher_is_better),
        bounds=ANY_NUMBER,
        fallible=finish is not None,
        is_mean=True,
        influence="always",
    )
    remake = partial(
        row_metric, name, function, higher_is_better=higher_is_better, reads=reads, finish=finish
    )
    return UserMetric(name, recipe, remake)


@documented
def count_metric(
    name: str, function: Callable[[Array, Array, Array, Array], object], *, higher_is_better: bool
) -> Metric:
    """Make a metric of two classes from the four confusion counts.

    It works wherever a built-in metric does, and ``best_threshold`` can optimise it.

    Parameters
    ----------
    {name}
    function : callable
        ``function(tp, fp, fn, tn)`` takes float64 arrays of weighted counts, with an entry for each group,
        resample or threshold, and returns an array like them. It may give NaN only because a count is 0,
        as in 0 / 0. The metric is then undefined there.
    {higher_is_better}

    Returns
    -------
    Metric
        To be listed among the metrics of ``evaluate`` and its kin.

    Examples
    --------
    >>> profit = fm.count_metric("profit", lambda tp, fp, fn, tn: 9 * tp - fp, higher_is_better=True)
    >>> fm.evaluate([0, 1, 1, 0], [1, 1, 0, 0], [profit])["profit"]
    8.0
    >>> fm.best_threshold([0, 1, 1, 0], [0.6, 0.9, 0.4, 0.2], maximize=profit).value
    17.0
    """
    _check(name, function, higher_is_better)

    def formula(summary: Counts, context: Context) -> Array:
        return _of_counts(name, function, positive_margins(summary, context))

    recipe = Recipe(
        ConfusionCounts(needs_total=True),
        formula,
        bool(higher_is_better),
        undefined="its function gives NaN where a count is 0",
        bounds=ANY_NUMBER,
        binary=True,
        multilabel=False,
        cuts="all",
        influence="at_size",
        fallible=True,
    )
    return UserMetric(name, recipe, partial(count_metric, name, function, higher_is_better=higher_is_better))


def _of_counts(name: str, function: Callable[..., object], m: Margins) -> Array:
    counts = np.stack([m.tp[:, 0], m.fp[:, 0], m.fn[:, 0], m.tn[:, 0]])
    values = _for_each_slot(name, function, *counts)
    suspect = counts[:, np.isnan(values)]
    if suspect.size:  # If the NaN stays when no count is 0, it is a mistake and not an undefined value.
        mistaken = np.isnan(_for_each_slot(name, function, *np.where(suspect == 0, 1, suspect)))
        for tp, fp, fn, tn in suspect.T[mistaken][:1].tolist():
            raise ValueError(
                f"The metric {name!r} gave NaN for tp={tp:g}, fp={fp:g}, fn={fn:g} and tn={tn:g}."
            )
    return values


@documented
def function_metric(
    name: str, function: Callable[..., object], *, higher_is_better: bool, reads: Reads = "numbers"
) -> Metric:
    """Make a metric from any function of the truth and the prediction.

    It needs all rows at once, so it works with groups, intervals and cross-validation, but not in batches
    or on Dask. Prefer ``row_metric`` or ``count_metric`` where they fit: they are much faster.

    Parameters
    ----------
    {name}
    function : callable
        ``function(y, p)`` takes NumPy arrays and returns one number. It is called for all rows, for each
        group and for each resample. If the rows have weights, it gets those as ``sample_weight=``.
    {higher_is_better}
    {reads}

    Returns
    -------
    Metric
        To be listed among the metrics of ``evaluate`` and its kin.

    Examples
    --------
    >>> p90 = fm.function_metric("p90", lambda y, p: np.quantile(abs(y - p), 0.9), higher_is_better=False)
    >>> fm.evaluate(np.zeros(11), np.arange(11), [p90])["p90"]
    9.0
    """
    _check(name, function, higher_is_better, reads)
    kind = WholeFunction(name, function, reads)
    recipe = Recipe(kind, lambda values, _: values[:, 0], bool(higher_is_better), bounds=ANY_NUMBER)
    remake = partial(function_metric, name, function, higher_is_better=higher_is_better, reads=reads)
    return UserMetric(name, recipe, remake)
