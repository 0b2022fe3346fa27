"""Cross-validation, model selection, and the nested cross-validation of that selection."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._formulas.metrics import ByMetric, Metric, Metrics, resolve
from fastmetrics._inputs.arrays import ArrayLike, to_numpy, weights
from fastmetrics._inputs.domains import WEIGHT
from fastmetrics._inputs.errors import BadValue
from fastmetrics._inputs.factorize import factorize
from fastmetrics._inputs.labels import as_labels
from fastmetrics._inputs.matrices import is_matrix
from fastmetrics._kernels.compile import Array
from fastmetrics.evaluation import Report, evaluate
from fastmetrics.splits._models import class_scores, fitted, method_for
from fastmetrics.splits._rows import common_rows, take_rows
from fastmetrics.splits.fixed import LeaveOneOut
from fastmetrics.splits.kfold import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold


class CrossValidation(NamedTuple):
    """By metric: its value in each fold, their mean, and their sample standard deviation.

    A metric that is undefined in a fold has a NaN mean, and ``reasons`` says why.
    """

    folds: ByMetric[Array]
    mean: ByMetric[float]
    std: ByMetric[float]
    reasons: ByMetric[str]


class Selection(NamedTuple):
    """The best candidate's name, a copy of it fitted on all rows, and each candidate's cross-validated mean."""

    name: Any
    model: Any
    scores: dict[Any, float]


class NestedCrossValidation(NamedTuple):
    """The selected model's value in each outer fold, their mean and standard deviation, and the names chosen."""

    folds: Array
    mean: float
    std: float
    chosen: list[Any]
    reason: str = ""
    """Why the mean is NaN, if it is."""


class _Data(NamedTuple):
    X: Any
    y: Any
    w: Any
    groups: Any

    def take(self, rows: Array) -> _Data:
        return _Data._make(take_rows(column, rows) for column in self)


class _Study:
    """One data set with its metrics."""

    def __init__(self, data: _Data, metrics: tuple[Metric, ...], pos_label: Any, random_state: Any) -> None:
        self.rows = common_rows(dict(zip(("X", "y", "sample_weight", "groups"), data)))
        WEIGHT.check(weights(data.w, self.rows), "sample_weight")
        self.data, self.metrics, self.pos_label, self.random_state = data, metrics, pos_label, random_state
        classifies = any(metric.reads != "numbers" for metric in metrics) and not is_matrix(data.y)
        self.classes = as_labels(data.y, "y").present() if classifies else None

    def splits(self, cv: Any) -> Iterator[tuple[_Data, _Data]]:
        X, y, _, groups = self.data
        if isinstance(cv, Integral) and cv == self.rows and groups is None:
            cv = LeaveOneOut()
        elif isinstance(cv, Integral):
            kinds = (KFold, GroupKFold) if self.classes is None else (StratifiedKFold, StratifiedGroupKFold)
            cv = kinds[groups is not None](int(cv), shuffle=True, random_state=self.random_state)
        one_id_a_row = np.ndim(cv) == 1 if isinstance(cv, np.ndarray) else False
        if (
            isinstance(cv, str | type)
            or one_id_a_row
            or not (hasattr(cv, "split") or isinstance(cv, Iterable))
        ):
            raise ValueError(
                f"cv must be a number of folds, a splitter, or pairs of (train, test) rows; got {cv!r:.60}. "
                "For a fold id in each row, use PredefinedSplit(ids)."
            )
        units = np.arange(self.rows) if groups is None else factorize(groups, "groups")[0]
        for fold, (train, test) in enumerate(cv.split(X, y, groups) if hasattr(cv, "split") else cv):
            trained, tested = np.zeros(self.rows, bool), take_rows(units, test)
            trained[take_rows(units, train)] = True
            if trained[tested].any():
                what = "rows" if groups is None else "groups"
                raise ValueError(
                    f"Fold {fold} of cv has {what} on both sides, which would leak its test data."
                )
            if not (len(tested) and trained.any()):
                raise ValueError(f"Fold {fold} of cv has no training rows or no test rows.")
            for metric in self.metrics if len(tested) == 1 else ():
                if metric.recipe.summary == "ranks":
                    raise ValueError(
                        f"{metric} cannot come from folds of one row: pooled over them, a model without skill "
                        "gets an AUC of 0. Use stratified folds, such as cv=5."
                    )
            yield self.data.take(train), self.data.take(test)


class _Folds:
    """One model's values, fold by fold. Folds of one row are held back, to be pooled if all are such."""

    def __init__(self, study: _Study) -> None:
        self._study = study
        self._values: list[dict[str, float]] = []
        self._held: list[tuple[Any, Any, dict[Metric, Any]]] = []
        self._reasons = ByMetric[str]()

    def add(self, model: Any, train: _Data, test: _Data) -> None:
        """Score a fitted model."""
        methods = {metric: method_for(metric, model) for metric in self._study.metrics}
        outputs = {
            name: model.predict(test.X)
            if name == "predict"
            else class_scores(model, name, test.X, train.y, self._study.classes, self._study.pos_label)
            for name in dict.fromkeys(methods.values())
        }
        self._held.append((test.y, test.w, {metric: outputs[name] for metric, name in methods.items()}))
        if self._values or common_rows({"y": test.y}) > 1:
            for fold in self._held:
                self._score(*fold)
            self._held = []

    def _score(self, y: Any, w: Any, outputs: dict[Metric, Any]) -> None:
        study, values = self._study, dict[str, float]()
        for output in {id(output): output for output in outputs.values()}.values():
            metrics = [metric for metric in outputs if outputs[metric] is output]
            labels = study.classes if metrics[0].reads == "scores" else None
            try:
                report = evaluate(
                    y, output, metrics, sample_weight=w, pos_label=study.pos_label, labels=labels
                )
            except BadValue as error:  # A model that has diverged must lose, not end the whole search.
                if error.argument != "y_pred" or error.rule:
                    raise
                reasons = {metric.key: f"the model predicts {error.found}" for metric in metrics}
                report = Report(dict.fromkeys(reasons, math.nan), 0, reasons)
            values.update(report)
            for key in (key for key in report if math.isnan(report[key])):
                self._reasons.setdefault(key, f"in fold {len(self._values)}, {report.reasons[key]}")
        self._values.append(values)

    def result(self) -> CrossValidation:
        if self._held:
            y, w, outputs = zip(*self._held)
            pooled = {metric: _pooled([fold[metric] for fold in outputs]) for metric in outputs[0]}
            self._score(_pooled(y), None if w[0] is None else _pooled(w), pooled)
        if not self._values:
            raise ValueError("cv gave no folds. A generator of splits can be used only once.")
        folds = ByMetric(
            {m.key: np.array([fold[m.key] for fold in self._values]) for m in self._study.metrics}
        )
        mean = ByMetric({key: float(values.mean()) for key, values in folds.items()})
        std = ByMetric({key: float(v.std(ddof=1)) if len(v) > 1 else math.nan for key, v in folds.items()})
        return CrossValidation(folds, mean, std, self._reasons)


def _pooled(parts: Iterable[ArrayLike]) -> Array:
    return np.concatenate(
        [to_numpy(part.toarray() if hasattr(part, "toarray") else part, "y") for part in parts]
    )


def _validate(models: list[Any], study: _Study, cv: Any) -> list[CrossValidation]:
    """Cross-validate several models on the same folds."""
    folds = [_Folds(study) for _ in models]
    for train, test in study.splits(cv):
        for model, own in zip(models, folds):
            own.add(fitted(model, *train), train, test)
    return [own.result() for own in folds]


def cross_evaluate(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    metrics: Metrics,
    *,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    random_state: Any = 0,
) -> CrossValidation:
    """Fit a fresh copy of ``model`` on each training set, and score it on the test set.

    An integer ``cv`` means shuffled folds, stratified for classification metrics, that keep ``groups``
    whole. If every fold has one row, there is one value, from the pooled predictions.
    """
    study = _Study(_Data(X, y, sample_weight, groups), resolve(metrics), pos_label, random_state)
    return _validate([model], study, cv)[0]


def _one_metric(metric: str | Metric) -> tuple[Metric, ...]:
    metrics = resolve(metric)
    if len(metrics) > 1:
        raise ValueError(f"Selection needs one metric, got {len(metrics)}.")
    return metrics


def _select(candidates: Mapping[Any, Any], study: _Study, cv: Any) -> Selection:
    if not (isinstance(candidates, Mapping) and candidates):
        raise ValueError("candidates must be a dictionary of one or more models by name.")
    (metric,), results = study.metrics, _validate(list(candidates.values()), study, cv)
    scores = {name: result.mean[metric.key] for name, result in zip(candidates, results)}
    defined = [name for name, score in scores.items() if not math.isnan(score)]
    if not defined:
        raise ValueError(f"{metric} is undefined for every candidate: {results[0].reasons.get(metric.key)}.")
    best = (max if metric.higher_is_better else min)(defined, key=scores.__getitem__)
    return Selection(best, fitted(candidates[best], *study.data), scores)


def select_model(
    candidates: Mapping[Any, Any],
    X: ArrayLike,
    y: ArrayLike,
    metric: str | Metric,
    *,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    random_state: Any = 0,
) -> Selection:
    """The candidate with the best cross-validated metric (the first, of equals), refitted on all rows.

    Its score is optimistic, because it was chosen for being the best: see ``nested_cross_evaluate``.
    """
    return _select(
        candidates,
        _Study(_Data(X, y, sample_weight, groups), _one_metric(metric), pos_label, random_state),
        cv,
    )


def nested_cross_evaluate(
    candidates: Mapping[Any, Any],
    X: ArrayLike,
    y: ArrayLike,
    metric: str | Metric,
    *,
    outer: Any = 5,
    inner: Any = 5,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    random_state: Any = 0,
) -> NestedCrossValidation:
    """Estimate how well ``select_model`` does: select on each outer training set, and score on its test set."""
    if not (isinstance(inner, Integral) or hasattr(inner, "split")):
        raise ValueError(
            "inner must be a number of folds or a splitter, since it splits each outer training set."
        )
    study = _Study(_Data(X, y, sample_weight, groups), _one_metric(metric), pos_label, random_state)
    folds, chosen = _Folds(study), []
    for train, test in study.splits(outer):
        selection = _select(candidates, _Study(train, study.metrics, pos_label, random_state), inner)
        folds.add(selection.model, train, test)
        chosen.append(selection.name)
    result, key = folds.result(), study.metrics[0].key
    return NestedCrossValidation(
        result.folds[key], result.mean[key], result.std[key], chosen, result.reasons.get(key, "")
    )
