"""Many models against one truth."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, TypeAlias, TypeVar, cast

import numpy as np

from fastmetrics._formulas.metrics import Metrics
from fastmetrics._inputs.arrays import CHUNK, numeric
from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.containers import as_array, as_arrow_if_offered, library
from fastmetrics._inputs.groups import KeyColumns
from fastmetrics._kernels.pool import run
from fastmetrics._types import ArrayLike, Label
from fastmetrics.evaluation._board import Leaderboard, Name, no_direction
from fastmetrics.evaluation._evaluate import report_of
from fastmetrics.evaluation._models import ModelSamples, SharedRows, located_in, rename_prediction
from fastmetrics.evaluation._parameters import documented
from fastmetrics.evaluation._plan import Plan
from fastmetrics.evaluation._report import Groups, Report
from fastmetrics.evaluation.intervals.comparison import Comparison, compare_samples
from fastmetrics.evaluation.intervals.holm import adjust
from fastmetrics.evaluation.intervals.options import (
    DEFAULT_METHOD,
    DEFAULT_RESAMPLES,
    DEFAULT_SEED,
    IntervalOptions,
    Method,
    WeightsAre,
    interval_options,
)
from fastmetrics.evaluation.intervals.paired import Difference

if TYPE_CHECKING:
    import pandas

T = TypeVar("T")
_Models: TypeAlias = "dict[Hashable, ArrayLike]"


@documented
def leaderboard(
    y_true: ArrayLike,
    predictions: Mapping[Name, ArrayLike] | ArrayLike,
    metrics: Metrics,
    *,
    baseline: Hashable | None = None,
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
) -> Leaderboard:
    """Evaluate many models on the same rows, rank them, and test each against a baseline.

    Each report is the one that ``evaluate`` gives, and each difference the one that ``compare`` gives, with a
    ``p_adjusted`` by Holm's method. Everything but the predictions is read once, and threads share the models.

    Parameters
    ----------
    {y_true}
    predictions : dict of array-like, frame, or array-like of shape (rows, models)
        Each model's prediction, as ``y_pred`` in ``evaluate``. A frame's or an array's columns are the models,
        and an array's are named by their numbers. Models with a matrix each need a dictionary.
    {metrics}
    baseline : hashable, optional
        The name of the model that the others are compared with. With ``ci``, the default is the best by the
        first metric. Since any model could have won, the correction is then for all pairs of models.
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
    Leaderboard
        Each model's ``Report`` by its name, with the ranking and the differences.

    Examples
    --------
    >>> y = np.arange(100) % 2
    >>> models = {wrong: np.where(np.arange(100) < wrong, 1 - y, y) for wrong in (30, 10, 12)}
    >>> board = fm.leaderboard(y, models, "accuracy", ci=0.95)
    >>> board.ranking(), board.baseline
    ([10, 12, 30], 10)
    >>> [board.differences[name]["accuracy"].p_adjusted < 0.05 for name in (12, 30)]
    [False, True]
    """
    plan = Plan(metrics, threshold, pos_label, labels, y_pred_is, (), flatten, ignore_label)
    if query is not None:
        plan.refuse_unused_query()
    models = _models_of(predictions)
    if baseline is not None and baseline not in models:
        raise ValueError(f"baseline={baseline!r} is not among the models {list(models)!r:.200}.")
    if ci is not None and baseline is None and plan.metrics[0].higher_is_better is None:
        raise ValueError(f"{no_direction(plan.metrics[0].key)} Name a baseline, or put another metric first.")
    elements = None
    if plan.picks_elements:
        elements = plan.elements(y_true, in_any_order=ci is None)
        elements.require_rows()
        y_true, sample_weight, by, query, cluster = elements.arguments(sample_weight, by, query, cluster)
        models = {name: elements.prediction(given, _argument(name)) for name, given in models.items()}

    with located_in(elements):
        options = interval_options(
            ci, cluster, method, weights_are, n_resamples, random_state, sample_weight, query
        )
        if options is not None:
            options.add_variances_to(plan)
        first = _naming(
            lambda name: Batch(plan.settings, y_true, models[name], sample_weight, query=query),
            next(iter(models)),
        )
        shared = SharedRows(plan, y_true, first, by, options)
        board = Leaderboard(_reports(models, shared, options), plan.metrics)
    if options is not None:
        _add_tests(board, baseline, models, shared, options)
    elif baseline is not None:
        board.baseline = baseline
        board.differences = {name: _untested(board[name], board[baseline]) for name in board}
    return board


def _reports(models: _Models, shared: SharedRows, options: IntervalOptions | None) -> dict[Hashable, Report]:
    def of_first(_: Hashable) -> Report:
        return report_of(shared.plan, shared.first, shared.grouping, shared.clusters, options)

    def of_other(name: Hashable) -> Report:
        batch = shared.batch(models[name])
        return report_of(shared.plan, batch, shared.grouping_for_model(), shared.clusters, options)

    # The first model goes alone, and leaves the truth in the order of the groups for the others.
    first, *others = models
    reports = {first: _naming(of_first, first)}
    if others and options is None and shared.grouping is None and not reports[first].reasons:
        reports |= _reports_as_slots({name: models[name] for name in others}, shared)
    reports |= _for_each(of_other, [name for name in others if name not in reports], shared.first.size)
    return {name: reports[name] for name in models}


def _reports_as_slots(models: _Models, shared: SharedRows) -> dict[Hashable, Report]:
    """The reports that can come from one summary with a slot for each model: those with nothing to explain."""
    plan, first = shared.plan, shared.first
    if first.flags is None or len(plan.kinds) > 1:
        return {}
    ((kind_name, kind),) = plan.kinds.items()
    vectors = {name: _naming(lambda name: numeric(models[name], "y_pred"), name) for name in models}
    alike = {
        name: scores
        for name, scores in vectors.items()
        if scores.shape == first.scores.shape and scores.dtype == first.scores.dtype
    }

    def check() -> None:
        for name in alike:
            _naming(lambda name: plan.summarise(shared.batch(models[name])), name)

    summary = kind.summarise_models(kind.read(first), list(alike.values()), check) if alike else None
    if summary is None:
        return {}
    keys = [metric.key for metric in plan.metrics]
    values = np.column_stack(plan.values({kind_name: summary}, plan.context(first.schema)))
    return {
        name: Report(dict(zip(keys, of_model)), first.size, {})
        for name, of_model in zip(alike, values.tolist())
        if all(map(math.isfinite, of_model))
    }


def _models_of(predictions: Mapping[Name, ArrayLike] | ArrayLike) -> _Models:
    models: _Models
    if isinstance(predictions, Mapping):
        models = {name: prediction for name, prediction in predictions.items()}
    else:
        given = as_arrow_if_offered(predictions)
        if library(given) and getattr(given, "ndim", 2) == 2 and hasattr(given, "columns"):
            frame = cast("pandas.DataFrame", given)
            names = list(getattr(frame, "column_names", frame.columns))
            if len(set(names)) < len(names):
                raise ValueError(f"The columns of predictions need distinct names, got {names!r:.200}.")
            models = {name: frame[name] for name in names}
        else:
            matrix = as_array(given, "predictions")
            if matrix.ndim != 2:
                raise ValueError(
                    "predictions must be a dictionary of models, or have a column for each model; "
                    f"got shape {matrix.shape}."
                )
            models = dict(enumerate(matrix.T))
    if not models:
        raise ValueError("predictions is empty: at least one model is needed.")
    return models


def _argument(name: Hashable) -> str:
    return f"predictions[{name!r}]"


def _naming(task: Callable[[Hashable], T], name: Hashable) -> T:
    """``task(name)``, with errors that say which model they are about."""
    try:
        return task(name)
    except Exception as error:
        argument = _argument(name)
        if not isinstance(error, ValueError):  # From a user's metric.
            error.add_note(f"This was met with {argument}.")
            raise
        rename_prediction(error, argument)
        if argument not in str(error):
            error.args = (f"{error} This was met with {argument}.",)
        raise


def _for_each(task: Callable[[Hashable], T], names: Sequence[Hashable], rows: int) -> dict[Hashable, T]:
    if rows > CHUNK:  # One model keeps all threads busy, and several at once would only take more memory.
        return {name: _naming(task, name) for name in names}
    return dict(zip(names, run(lambda index: _naming(task, names[index]), len(names))))


def _add_tests(
    board: Leaderboard,
    baseline: Hashable | None,
    models: _Models,
    shared: SharedRows,
    options: IntervalOptions,
) -> None:
    tests = len(models) - 1
    if baseline is None:
        # The winner is partly lucky, so its leads are the largest among those of all pairs. Corrected for
        # fewer tests than that, 20 equal models would be told apart in about one board of four.
        baseline, tests = board.ranking()[0], math.comb(len(models), 2)

    def samples(name: Hashable) -> ModelSamples:
        batch = shared.batch(models[name])
        return ModelSamples(shared, options, models[name], batch, shared.grouping_for_model())

    def compared(name: Hashable) -> Comparison:
        return compare_samples(
            of_baseline if name == baseline else samples(name), of_baseline, shared.plan.metrics
        )

    of_baseline = samples(baseline)
    itself = _naming(compared, baseline)  # It goes first, and leaves what all the other tests need of it.
    others = _for_each(compared, [name for name in models if name != baseline], shared.first.size)
    # With its p-value of 1, the baseline sorts last, where it changes no other model's correction.
    adjust([*others.values(), itself], tests)
    board.baseline, board.differences = baseline, {name: others.get(name, itself) for name in models}


def _untested(report: Report, baseline: Report) -> Comparison:
    reason = "there is no interval without ci"
    found = {
        key: Difference(report[key] - baseline[key], math.nan, math.nan, math.nan, "none", reason)
        for key in report
    }
    groups = Groups(report.groups, report.groups.key_names)
    if groups:
        with np.errstate(invalid="ignore"):
            groups.update({key: report.groups[key] - baseline.groups[key] for key in report})
    return Comparison(found, groups)
