"""Cross-validation, model selection, and the nested cross-validation of that selection."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Hashable, Mapping
from numbers import Integral
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from fastmetrics._formulas.metrics import ByMetric, Metric, Metrics, resolve
from fastmetrics._types import Array, ArrayLike, Label
from fastmetrics.splits._fitting import predictions_of
from fastmetrics.splits._models import Model
from fastmetrics.splits._out_of_fold import in_row_order, testing_each_row_once
from fastmetrics.splits._parameters import documented
from fastmetrics.splits._random import Seed
from fastmetrics.splits._study import Data, Folds, FoldValues, SplitsRows, Study

Name = TypeVar("Name", bound=Hashable)

ChosenModel: TypeAlias = Any
"""Candidates may be of unrelated classes, and a type checker cannot know which will win."""


class CrossValidation(NamedTuple):
    """The result of ``cross_evaluate``. Its dictionaries are by metric.

    Attributes
    ----------
    folds : dict of numpy.ndarray
        The metric's value in each fold.
    mean : dict of float
        The mean of those values; NaN if the metric is undefined in any fold.
    std : dict of float
        Their sample standard deviation; NaN for a single value.
    reasons : dict of str
        For each metric whose mean is NaN, why it is.
    predictions : numpy.ndarray or None
        With ``keep_predictions``, each row's prediction by the model that was fitted without it. They are scores
        if a metric or a threshold reads scores: of two classes the positive one's, and of more a column for each
        in sorted order. Otherwise they are those of ``predict``.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> result = fm.cross_evaluate(DummyRegressor(), np.zeros((4, 1)), [1, 3, 5, 5], "mse", cv=fm.KFold(2))
    >>> result.folds["mse"], result.mean["mse"]
    (array([10.,  9.]), 9.5)
    """

    folds: ByMetric[Array]
    mean: ByMetric[float]
    std: ByMetric[float]
    reasons: ByMetric[str]
    predictions: Array | None = None


class Selection(NamedTuple, Generic[Name]):
    """The result of ``select_model``.

    Attributes
    ----------
    name : hashable
        The best candidate's key in ``candidates``.
    model : model
        A copy of that candidate, fitted on all rows.
    scores : dict of float
        Each candidate's cross-validated mean, by name.
    folds : dict of numpy.ndarray
        Each candidate's value in each fold, by name.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> X, y = np.arange(20.0).reshape(-1, 1), np.arange(20.0)
    >>> best = fm.select_model({"loose": Ridge(1e-9), "tight": Ridge(1e3)}, X, y, "mae")
    >>> best.name, best.model.predict([[30]]).round()
    ('loose', array([30.]))
    """

    name: Name
    model: ChosenModel
    scores: dict[Name, float]
    folds: Mapping[Name, Array] = {}


class NestedCrossValidation(NamedTuple, Generic[Name]):
    """The result of ``nested_cross_evaluate``.

    Attributes
    ----------
    folds : numpy.ndarray
        The metric in each outer fold, for the model that was selected without that fold.
    mean : float
        The mean of those values.
    std : float
        Their sample standard deviation.
    chosen : list
        The name of the candidate that was selected in each outer fold.
    reason : str
        Why the mean is NaN, if it is; otherwise empty.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> X, y = np.arange(20.0).reshape(-1, 1), np.arange(20.0)
    >>> result = fm.nested_cross_evaluate({"loose": Ridge(1e-9), "tight": Ridge(1e3)}, X, y, "mae", outer=2)
    >>> result.chosen, round(result.mean, 6)
    (['loose', 'loose'], 0.0)
    """

    folds: Array
    mean: float
    std: float
    chosen: list[Name]
    reason: str = ""


@documented
def cross_evaluate(
    model: Model,
    X: ArrayLike,
    y: ArrayLike,
    metrics: Metrics,
    *,
    cv: Folds = 5,
    groups: ArrayLike | None = None,
    query: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Label | None = None,
    random_state: Seed = 0,
    threshold: float | None = None,
    n_jobs: int | None = None,
    keep_predictions: bool = False,
) -> CrossValidation:
    """Fit a fresh copy of ``model`` on each training set, and score it on the test set.

    Parameters
    ----------
    model : model
        An object with ``fit`` and ``predict``, which is itself left as it is. Metrics of scores use
        ``predict_proba``, or ``decision_function`` if they need no probabilities, and place the columns
        by ``classes_``.
    {X_and_y}
    metrics : str, Metric, or a list of them
        What to compute in each fold, as ``evaluate`` names it.
    {cv}
    {study_options}
    keep_predictions : bool, default False
        Whether to keep each row's out-of-fold prediction. Then ``cv`` must test each row exactly once.

    Returns
    -------
    CrossValidation
        Each metric's values, mean and standard deviation. If every fold has one row, there is a single
        value, from the pooled predictions.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X = np.arange(40.0).reshape(-1, 1)
    >>> result = fm.cross_evaluate(LogisticRegression(), X, X[:, 0] >= 20, ["roc_auc", "log_loss"], cv=4)
    >>> result.folds["roc_auc"]
    array([1., 1., 1., 1.])
    >>> result.mean["log_loss"] < 0.1
    True
    """
    study = Study(
        Data(X, y, sample_weight, groups, query), resolve(metrics), pos_label, random_state, threshold
    )
    study.check(model)
    folds = study.folds(cv)
    if keep_predictions:
        folds = testing_each_row_once(folds, study.rows)
    values, kept = FoldValues(study), []
    for predictions in predictions_of(study, ((model, fold) for fold in folds), n_jobs):
        values.add(predictions)
        if keep_predictions:
            kept.append(predictions)
    return _summarise(values)._replace(predictions=in_row_order(study, kept) if kept else None)


@documented
def select_model(
    candidates: Mapping[Name, Model],
    X: ArrayLike,
    y: ArrayLike,
    metric: str | Metric,
    *,
    cv: Folds = 5,
    groups: ArrayLike | None = None,
    query: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Label | None = None,
    random_state: Seed = 0,
    threshold: float | None = None,
    n_jobs: int | None = None,
) -> Selection[Name]:
    """Find the candidate with the best cross-validated metric, and fit it on all rows.

    The winner's score is optimistic, because it was chosen for being the best: see ``nested_cross_evaluate``.

    Parameters
    ----------
    {candidates}
    {X_and_y}
    {metric}
    {cv}
    {study_options}

    Returns
    -------
    Selection
        The winner's name, its fitted copy, and every candidate's score and folds. The first of equals wins,
        and a score of NaN never does.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X = np.arange(60).reshape(-1, 1) // 20
    >>> trees = {depth: DecisionTreeClassifier(max_depth=depth) for depth in (1, 2, 3)}
    >>> best = fm.select_model(trees, X, X[:, 0], "accuracy")
    >>> best.name, best.scores[best.name]
    (2, 1.0)
    """
    study = Study(
        Data(X, y, sample_weight, groups, query), _one_metric(metric), pos_label, random_state, threshold
    )
    _check_candidates(candidates, study)
    best = _best(candidates, study, cv, n_jobs)
    return best._replace(model=study.fit(best.model))


@documented
def nested_cross_evaluate(
    candidates: Mapping[Name, Model],
    X: ArrayLike,
    y: ArrayLike,
    metric: str | Metric,
    *,
    outer: Folds = 5,
    inner: int | SplitsRows = 5,
    groups: ArrayLike | None = None,
    query: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Label | None = None,
    random_state: Seed = 0,
    threshold: float | None = None,
    n_jobs: int | None = None,
) -> NestedCrossValidation[Name]:
    """Estimate how well ``select_model`` does: select on each outer training set, and score on its test set.

    Parameters
    ----------
    {candidates}
    {X_and_y}
    {metric}
    outer : int, splitter, or iterable of (train, test) rows, default 5
        The folds that test the selected models, as ``cv`` in ``cross_evaluate``.
    inner : int or splitter, default 5
        Splits each outer training set, to select a model.
    {study_options}

    Returns
    -------
    NestedCrossValidation
        The metric in each outer fold, its mean and standard deviation, and the names that were chosen.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X = np.arange(60).reshape(-1, 1) // 20
    >>> trees = {depth: DecisionTreeClassifier(max_depth=depth) for depth in (1, 2)}
    >>> result = fm.nested_cross_evaluate(trees, X, X[:, 0], "accuracy", outer=3, inner=2)
    >>> result.mean, result.chosen
    (1.0, [2, 2, 2])
    """
    if not (isinstance(inner, Integral) or hasattr(inner, "split")):
        raise ValueError(
            "inner must be a number of folds or a splitter, since it splits each outer training set."
        )
    study = Study(
        Data(X, y, sample_weight, groups, query), _one_metric(metric), pos_label, random_state, threshold
    )
    _check_candidates(candidates, study)
    values = FoldValues(study)
    chosen = []
    for fold in study.folds(outer):
        best = _best(candidates, study.within(fold.train), inner, n_jobs)
        values.add(study.predict(study.fit(best.model, fold.train), fold))
        chosen.append(best.name)
    result, key = _summarise(values), study.metrics[0].key
    return NestedCrossValidation(
        result.folds[key], result.mean[key], result.std[key], chosen, result.reasons.get(key, "")
    )


def _validate(
    models: Collection[Model], study: Study, cv: Folds, n_jobs: int | None
) -> list[CrossValidation]:
    """Cross-validate several models on the same folds."""
    tallies = [FoldValues(study) for _ in models]
    fits = ((model, fold) for fold in study.folds(cv) for model in models)
    for values, predictions in zip(itertools.cycle(tallies), predictions_of(study, fits, n_jobs)):
        values.add(predictions)
    return list(map(_summarise, tallies))


def _summarise(values: FoldValues) -> CrossValidation:
    folds = values.by_metric()
    mean, std = ByMetric[float](), ByMetric[float]()
    for key, in_folds in folds.items():
        mean[key] = float(in_folds.mean())
        std[key] = float(in_folds.std(ddof=1)) if len(in_folds) > 1 else math.nan
    return CrossValidation(folds, mean, std, values.reasons)


def _one_metric(metric: str | Metric) -> tuple[Metric, ...]:
    metrics = resolve(metric)
    if len(metrics) > 1:
        raise ValueError(f"Selection needs one metric, got {len(metrics)}.")
    if metrics[0].higher_is_better is None:
        raise ValueError(
            f"Selection cannot go by {metrics[0]}, for which neither higher nor lower is better."
        )
    return metrics


def _check_candidates(candidates: Mapping[Name, Model], study: Study) -> None:
    if not (isinstance(candidates, Mapping) and candidates):
        raise ValueError("candidates must be a dictionary of one or more models by name.")
    for model in candidates.values():
        study.check(model)


def _best(candidates: Mapping[Name, Model], study: Study, cv: Folds, n_jobs: int | None) -> Selection[Name]:
    """The selection, with a model that is yet to be fitted."""
    (metric,) = study.metrics
    results = _validate(candidates.values(), study, cv, n_jobs)
    scores = {name: result.mean[metric.key] for name, result in zip(candidates, results)}
    defined = [name for name, score in scores.items() if not math.isnan(score)]
    if not defined:
        raise ValueError(f"{metric} is undefined for every candidate: {results[0].reasons.get(metric.key)}.")
    choose = max if metric.higher_is_better else min
    winner = choose(defined, key=lambda name: scores[name])
    folds = {name: result.folds[metric.key] for name, result in zip(candidates, results)}
    return Selection(winner, candidates[winner], scores, folds)
