"""One data set under cross-validation: its folds, and each model's values in them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import NamedTuple, Protocol, TypeAlias, cast

import numpy as np

from fastmetrics._formulas.metrics import ByMetric, Metric
from fastmetrics._inputs.arrays import weights
from fastmetrics._inputs.domains import WEIGHT
from fastmetrics._inputs.errors import InputError, relocate
from fastmetrics._inputs.factorize import factorize
from fastmetrics._inputs.labels import as_labels, positive_label, show
from fastmetrics._inputs.matrices import is_matrix
from fastmetrics._inputs.queries import Queries
from fastmetrics._inputs.thresholds import checked_threshold
from fastmetrics._types import Array, ArrayLike, Label
from fastmetrics.evaluation import evaluate
from fastmetrics.splits._models import Model, fitted, holds_pairwise, is_pairwise, query_keyword
from fastmetrics.splits._outputs import RANKING, class_scores, dense, label_scores, method_for, ranking_scores
from fastmetrics.splits._random import Seed
from fastmetrics.splits._rows import common_rows, take_columns, take_rows
from fastmetrics.splits.fixed import LeaveOneOut
from fastmetrics.splits.kfold import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

RowPairs: TypeAlias = "Iterable[tuple[ArrayLike, ArrayLike]]"


class SplitsRows(Protocol):
    """A splitter of this package or of scikit-learn."""

    def split(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None, /) -> RowPairs: ...


Folds: TypeAlias = "int | SplitsRows | RowPairs"


class Data(NamedTuple):
    X: ArrayLike
    y: ArrayLike
    weights: ArrayLike | None
    groups: ArrayLike | None
    query: ArrayLike | None = None


class Fold(NamedTuple):
    """The positions of the training rows and of the test rows."""

    train: Array
    test: Array


class Origin(NamedTuple):
    """Where a study's rows stand among all rows, and how many those are."""

    positions: Array
    rows: int


class Predictions(NamedTuple):
    """The truth of some test rows, and the output of each of a model's methods for them."""

    positions: Array
    """Where they stand among all rows."""
    y: ArrayLike
    weights: ArrayLike | None
    outputs: dict[str, ArrayLike]
    methods: dict[Metric, str]
    query: ArrayLike | None = None


class Study:
    """One data set with its metrics. It has an ``origin`` if it is a part of another."""

    def __init__(
        self,
        data: Data,
        metrics: tuple[Metric, ...],
        pos_label: Label | None,
        random_state: Seed,
        threshold: float | None,
        origin: Origin | None = None,
    ) -> None:
        named = {"X": data.X, "y": data.y, "sample_weight": data.weights, "groups": data.groups}
        self.rows = common_rows(named | {"query": data.query})
        WEIGHT.check(weights(data.weights, self.rows), "sample_weight")
        if data.query is not None:
            data = _with_whole_queries(data)
        elif any(metric.reads == "queries" for metric in metrics) and not is_matrix(data.y):
            raise ValueError("Metrics of queries need query, or else a matrix y with one query in each row.")
        self.data = data
        self.metrics = metrics
        self.pos_label = pos_label
        self.random_state = random_state
        self._origin = origin or Origin(np.arange(self.rows, dtype=np.int64), self.rows)
        classifies = any(metric.reads in ("labels", "scores") for metric in metrics) and not is_matrix(data.y)
        self.classes = as_labels(data.y, "y").present() if classifies else None
        self.threshold = threshold
        if threshold is not None:
            self._check_threshold(threshold)

    def _check_threshold(self, threshold: float) -> None:
        checked_threshold(threshold)
        if not any(metric.reads == "labels" for metric in self.metrics):
            raise ValueError("threshold is given, but no metric is one of predicted labels, such as 'f1'.")
        if self.classes is not None:
            if len(self.classes) > 2:
                raise ValueError(f"threshold is for two classes, but y has {show(self.classes)}.")
            positive_label(self.classes.tolist(), self.pos_label)

    def of_positive_class(self, scores: Array) -> Array:
        """Two classes' scores as a vector: that of ``pos_label``, or else of the greater class. Others stay."""
        if self.classes is None or len(self.classes) != 2:
            return scores
        return scores[:, 0 if self.classes.item(0) == self.pos_label else 1]

    def within(self, rows: Array) -> Study:
        """The study of some of the rows. X keeps all its columns, as only some models may be pairwise."""
        data = Data._make(take_rows(column, rows) for column in self.data)
        return Study(
            data, self.metrics, self.pos_label, self.random_state, self.threshold, Origin(rows, self.rows)
        )

    def folds(self, cv: Folds) -> Iterator[Fold]:
        """The folds of ``cv``, each checked for leaks."""
        groups = self.data.groups
        positions = np.arange(self.rows, dtype=np.int64)
        units = positions if groups is None else factorize(groups, "groups")[0]
        for number, (train, test) in enumerate(self._row_pairs(cv)):
            fold = Fold(take_rows(positions, train), take_rows(positions, test))  # Masks become positions.
            trained = np.zeros(self.rows, bool)
            trained[units[fold.train]] = True
            if trained[units[fold.test]].any():
                what = "rows" if groups is None else "groups"
                if self.data.query is not None:
                    what = "queries or their groups"
                raise ValueError(
                    f"Fold {number} of cv has {what} on both sides, which would leak its test data."
                )
            if not (len(fold.train) and len(fold.test)):
                raise ValueError(f"Fold {number} of cv has no training rows or no test rows.")
            if len(fold.test) == 1:
                self._refuse_ranking()
            yield fold

    def _row_pairs(self, cv: Folds) -> RowPairs:
        splitter = self._default_splitter(int(cv)) if isinstance(cv, int | Integral) else cv
        is_fold_ids = isinstance(splitter, np.ndarray) and splitter.ndim == 1
        if not (isinstance(splitter, str | type) or is_fold_ids):
            if hasattr(splitter, "split"):
                return splitter.split(self.data.X, self.data.y, self.data.groups)
            if isinstance(splitter, Iterable):
                return splitter
        raise ValueError(
            f"cv must be a number of folds, a splitter, or pairs of (train, test) rows; got {cv!r:.60}. "
            "For a fold id in each row, use PredefinedSplit(ids)."
        )

    def _default_splitter(self, folds: int) -> SplitsRows:
        stratified = self.classes is not None
        if self.data.groups is not None:
            kind = StratifiedGroupKFold if stratified else GroupKFold
            return kind(folds, shuffle=True, random_state=self.random_state)
        if folds == self.rows:
            return LeaveOneOut()
        return (StratifiedKFold if stratified else KFold)(folds, shuffle=True, random_state=self.random_state)

    def _refuse_ranking(self) -> None:
        for metric in self.metrics:
            if metric.compares_rows and metric.reads != "queries":  # Those compare within a fold.
                raise ValueError(
                    f"{metric} cannot come from folds of one row: pooled over them, a model without skill "
                    "gets an AUC of 0. Use stratified folds, such as cv=5."
                )

    def fit(self, model: Model, train: Array | None = None) -> Model:
        """A copy of ``model`` that is fitted on the rows ``train``, or on all."""
        X, y, weights, groups, query = self.data
        if query is not None and (keyword := query_keyword(model)):
            return self._fit_ranker(model, np.arange(self.rows) if train is None else train, keyword)
        if train is None:
            return fitted(model, X, y, weights, groups)
        X = self._features(model, train, train)
        return fitted(model, X, take_rows(y, train), take_rows(weights, train), take_rows(groups, train))

    def _fit_ranker(self, model: Model, train: Array, keyword: str) -> Model:
        """Rankers need each query's rows together, and the queries in order."""
        codes = cast(Array, self.data.query)
        X, y, row_weights, groups, query = (
            take_rows(column, train[codes[train].argsort(kind="stable")]) for column in self.data
        )
        _, firsts, sizes = np.unique(cast(Array, query), return_index=True, return_counts=True)
        extra = {keyword: sizes if keyword.endswith("group") else query}
        if keyword.endswith("qid"):  # XGBoost takes one weight for each query.
            row_weights = take_rows(row_weights, firsts)
        elif keyword.endswith("group_id") and row_weights is not None:
            # CatBoost's pairwise losses ignore sample_weight.
            extra[keyword.removesuffix("id") + "weight"] = row_weights
            row_weights = None
        return fitted(model, X, y, row_weights, groups, extra)

    def predict(self, model: Model, fold: Fold) -> Predictions:
        """What the metrics need from a model that was fitted on the fold's training rows."""
        X = self._features(model, fold.test, fold.train)
        trained_on = take_rows(self.data.y, fold.train)
        methods = {metric: method_for(metric, model, self.threshold is not None) for metric in self.metrics}
        outputs = {}
        for method in dict.fromkeys(methods.values()):
            if method == "predict":
                outputs[method] = getattr(model, method)(X)
            elif method == RANKING:
                outputs[method] = ranking_scores(model, X, trained_on, self.pos_label)
            elif self.classes is None:
                outputs[method] = label_scores(model, method, X, trained_on)
            else:
                outputs[method] = class_scores(model, method, X, trained_on, self.classes, self.pos_label)
        y, weights = take_rows(self.data.y, fold.test), take_rows(self.data.weights, fold.test)
        positions = self._origin.positions[fold.test]
        return Predictions(positions, y, weights, outputs, methods, take_rows(self.data.query, fold.test))

    def _features(self, model: Model, rows: Array, train: Array) -> ArrayLike:
        X = self.data.X
        # With another X than a square one, a wrapper must be computing the distances by itself.
        if holds_pairwise(model) and np.shape(cast(Array, X))[1:] == (self._origin.rows,):
            return take_columns(take_rows(X, rows), self._origin.positions[train])
        return take_rows(X, rows)

    def check(self, model: Model) -> None:
        """Refuse what is no model, or cannot take this X."""
        if isinstance(model, type) or not hasattr(model, "fit"):
            raise ValueError(f"A model must be an object with fit and predict, got {model!r:.60}.")
        if is_pairwise(model) and (shape := np.shape(cast(Array, self.data.X))) != (self.rows, self.rows):
            raise ValueError(
                f"{type(model).__name__} takes precomputed distances or a kernel, so X must be square, "
                f"but its shape is {shape}."
            )


def _with_whole_queries(data: Data) -> Data:
    """The data with its queries as codes, and with groups that keep them whole."""
    assert data.query is not None
    queries = Queries(data.query)
    if data.groups is None:
        return data._replace(groups=queries.codes, query=queries.codes)
    queries.refuse_split(factorize(data.groups, "groups")[0], "groups")
    return data._replace(query=queries.codes)


class FoldValues:
    """One model's values, fold by fold. Folds of one row are held back, to be pooled if all are such."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._values: list[dict[str, float]] = []
        self._held: list[Predictions] = []
        self.reasons = ByMetric[str]()

    def add(self, fold: Predictions) -> None:
        """Score the next fold."""
        self._held.append(fold)
        if self._values or len(fold.positions) > 1:
            for predictions in self._held:
                self._score(predictions)
            self._held = []

    def by_metric(self) -> ByMetric[Array]:
        """Each metric's value in each fold, once all have been added."""
        if self._held:
            self._score(_pooled(self._held))
            self._held = []
        if not self._values:
            raise ValueError("cv gave no folds. A generator of splits can be used only once.")
        keys = [metric.key for metric in self._study.metrics]
        return ByMetric({key: np.array([fold[key] for fold in self._values]) for key in keys})

    def _score(self, predictions: Predictions) -> None:
        values: dict[str, float] = {}
        calls: dict[tuple[str, float | None], list[Metric]] = {}
        for metric, method in predictions.methods.items():
            threshold = self._study.threshold if metric.reads == "labels" else None
            calls.setdefault((method, threshold), []).append(metric)
        for (method, threshold), metrics in calls.items():
            found, reasons = self._evaluate(predictions, method, threshold, metrics)
            values.update(found)
            for key, value in found.items():
                if math.isnan(value):
                    self.reasons.setdefault(key, f"in fold {len(self._values)}, {reasons[key]}")
        self._values.append(values)

    def _evaluate(
        self, predictions: Predictions, method: str, threshold: float | None, metrics: list[Metric]
    ) -> tuple[dict[str, float], dict[str, str]]:
        """The metrics' values, and the reasons for those that are NaN."""
        output = predictions.outputs[method]
        labels = None if method in ("predict", RANKING) else self._study.classes
        if threshold is not None:
            output, labels = self._study.of_positive_class(dense(output, method)), None
        try:
            report = evaluate(
                predictions.y,
                output,
                metrics,
                sample_weight=predictions.weights,
                pos_label=self._study.pos_label,
                query=predictions.query if method == RANKING else None,
                labels=labels,
                threshold=threshold,
            )
        except InputError as error:  # A model that has diverged must lose, not end the whole search.
            if error.argument != "y_pred" or error.problem not in ("missing", "infinite"):
                if error.row is not None:
                    relocate(error, int(predictions.positions[error.row]))
                raise
            keys = [metric.key for metric in metrics]
            return dict.fromkeys(keys, math.nan), dict.fromkeys(keys, f"the model predicts {error.found}")
        return dict(report), report.reasons


def _pooled(folds: list[Predictions]) -> Predictions:
    def joined(parts: Iterable[ArrayLike]) -> Array:
        return np.concatenate([dense(part, "y") for part in parts])

    methods = folds[0].methods
    weights = [fold.weights for fold in folds if fold.weights is not None]
    queries = [fold.query for fold in folds if fold.query is not None]
    outputs: dict[str, ArrayLike] = {}
    for method in folds[0].outputs:
        outputs[method] = joined(fold.outputs[method] for fold in folds)
    return Predictions(
        joined(fold.positions for fold in folds),
        joined(fold.y for fold in folds),
        joined(weights) if weights else None,
        outputs,
        methods,
        joined(queries) if queries else None,
    )
