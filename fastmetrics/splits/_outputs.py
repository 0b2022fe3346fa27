"""Get from a fitted model the predictions that metrics need, with each column of scores in its place."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from fastmetrics._formulas.metrics import Metric
from fastmetrics._inputs.arrays import is_sparse, numeric, to_numpy
from fastmetrics._inputs.labels import as_labels, label_list
from fastmetrics._inputs.matrices import column_names, is_matrix
from fastmetrics._types import Array, ArrayLike, DType, Label
from fastmetrics.splits._models import pipeline_steps, wrapped

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


RANKING = "ranking"
"""Stands for a method, where ``ranking_scores`` chooses one."""


def method_for(metric: Metric, model: object, has_threshold: bool) -> str:
    """The name of the model's method whose output the metric reads. With a threshold, labels are cut from scores."""
    if metric.reads == "queries":
        return RANKING
    if metric.reads == "numbers" or (metric.reads == "labels" and not has_threshold):
        methods = ["predict"]
    elif metric.needs_probabilities:
        methods = ["predict_proba"]
    else:
        methods = ["predict_proba", "decision_function"]
    for method in methods:
        if hasattr(model, method):
            return method
    raise ValueError(
        f"{metric} needs a model with {' or '.join(methods)}, which {type(model).__name__} lacks."
    )


def dense(values: ArrayLike, name: str) -> Array:
    return to_numpy(cast("csr_matrix", values).toarray() if is_sparse(values) else values, name)


def label_scores(model: object, method: str, X: ArrayLike, trained_on: ArrayLike) -> ArrayLike:
    """For a multilabel truth: a column for each label, which scores that the label is on."""
    output = getattr(model, method)(X)
    if not isinstance(output, list) or np.ndim(output[0]) < 2:
        return dense(output, method) if is_sparse(output) else output

    # A list holds a matrix for each label, with a column for each value that the label had in training.
    stated = next(_stated_classes(model), None)
    if not isinstance(stated, list):
        stated = [np.unique(column) for column in dense(trained_on, "y").T]
    columns = []
    for scores, values in zip(output, stated, strict=True):
        matrix = numeric(scores, method).reshape(len(scores), -1)
        known = np.asarray(values).tolist() if matrix.shape[1] == len(values) else [0, 1]
        columns.append(_placed(matrix, known, [0, 1], method)[:, 1])
    return np.column_stack(columns)


def ranking_scores(model: object, X: ArrayLike, trained_on: ArrayLike, pos_label: Label | None) -> ArrayLike:
    """Scores that rise with relevance. A classifier's labels would tie, so it gives its expected relevance."""
    method = next(filter(partial(hasattr, model), ["predict_proba", "decision_function"]), "predict")
    if method == "predict" or is_matrix(trained_on):
        return label_scores(model, method, X, trained_on)
    classes = as_labels(trained_on, "y").present()
    if method == "decision_function" and len(classes) > 2:
        return label_scores(model, "predict", X, trained_on)
    grades = classes if pos_label is None else classes == pos_label
    return class_scores(model, method, X, trained_on, classes, pos_label) @ numeric(grades, "y")


def class_scores(
    model: object, method: str, X: ArrayLike, trained_on: ArrayLike, classes: Array, pos_label: Label | None
) -> Array:
    """A column of scores for each of the sorted ``classes``, also for those that training never saw."""
    output = getattr(model, method)(X)
    scores, all_classes = numeric(output, method), classes.tolist()
    if method == "decision_function" and scores.ndim > 1 and _scores_pairs_of_classes(model):
        raise ValueError("decision_function scores pairs of classes: set decision_function_shape='ovr'.")

    known = _classes_named_by(output, all_classes) or _classes_of(model, all_classes)
    if scores.ndim == 1 and (known is None or len(known) == 2):
        scores = scores if scores.dtype.kind == "f" else scores.astype(float)
        other_class = 1 - scores if method == "predict_proba" else np.zeros_like(scores)
        scores = np.column_stack([other_class, scores])
        if known is None:  # A vector scores the second of the model's classes, or else the positive class.
            known = all_classes[::-1] if all_classes[0] == pos_label else all_classes
    scores = scores.reshape(len(scores), -1)
    if known is None:
        known = np.unique(label_list(trained_on)).tolist()
    if len(known) != scores.shape[1] == len(all_classes):  # Boosters give two columns even for one class.
        known = all_classes
    return _placed(scores, known, all_classes, method)


def _placed(scores: Array, known: list[Label], all_classes: list[Label], method: str) -> Array:
    """Move the columns of the ``known`` classes to their places. The others get the lowest score."""
    places = {label: place for place, label in enumerate(all_classes)}
    if len(known) != scores.shape[1] or not all(label in places for label in known):
        raise ValueError(f"{method} gave {scores.shape[1]} columns, which do not match the classes in y.")
    dtype: DType = scores.dtype if scores.dtype.kind == "f" else np.dtype(float)
    lowest = 0 if method == "predict_proba" else np.finfo(dtype).min
    placed = np.full((len(scores), len(all_classes)), lowest, dtype)
    placed[:, [places[label] for label in known]] = scores
    if method == "decision_function" and len(all_classes) == 2:
        # Neither of two logits says anything alone. Their difference is the score.
        margin = placed[:, 1].astype(float) - placed[:, 0]
        return np.column_stack([-margin, margin])
    return placed


def _classes_named_by(output: object, all_classes: list[Label]) -> list[Label] | None:
    """The classes that a frame's columns are named after, if they all are."""
    names = column_names(output)
    if names is None or names == list(range(len(names))):  # pandas numbers the columns that have no names.
        return None
    by_text = {str(label): label for label in all_classes}
    return [by_text[str(name)] for name in names] if all(str(name) in by_text for name in names) else None


def _classes_of(model: object, all_classes: list[Label]) -> list[Label] | None:
    """The model's ``classes_``, or those of a model inside it; None if there are none."""
    stated = next(_stated_classes(model), None)
    if stated is None:
        return None
    known = label_list(stated).tolist()
    # A wrapper that recodes the labels leaves classes inside that mean nothing here.
    return known if hasattr(model, "classes_") or set(known) <= set(all_classes) else None


def _stated_classes(model: object) -> Iterator[ArrayLike]:
    return (layer.classes_ for layer in _layers(model) if hasattr(layer, "classes_"))


def _scores_pairs_of_classes(model: object) -> bool:
    return any(getattr(layer, "decision_function_shape", None) == "ovo" for layer in _layers(model))


def _layers(model: object) -> Iterator[object]:
    """A fitted model, and then each model whose output the one before passes on."""
    yield model
    steps = pipeline_steps(model)
    fitted_inside = [
        name for name in ("best_estimator_", "final_estimator_", "estimator_") if hasattr(model, name)
    ]
    if steps:
        inner = steps[-1][1]
    elif fitted_inside:
        inner = getattr(model, fitted_inside[0])
    elif hasattr(model, "estimators_"):  # It combines many models, each fitted on a task of its own.
        inner = None
    else:
        inner = wrapped(model)
    if inner is not None:
        yield from _layers(inner)
