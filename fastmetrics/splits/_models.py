"""Fit a fresh copy of any model, and get from it the predictions that metrics need."""

from __future__ import annotations

import copy
import inspect
from typing import Any

import numpy as np

from fastmetrics._formulas.metrics import Metric
from fastmetrics._inputs.arrays import ArrayLike, numeric
from fastmetrics._inputs.labels import label_list, locate
from fastmetrics._kernels.compile import Array


def fitted(model: Any, X: ArrayLike, y: ArrayLike, w: ArrayLike | None) -> Any:
    """A fitted copy. It gets the weights if its ``fit``, or that of a pipeline's last step, names them."""
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise ValueError(f"A model must be an object with fit and predict, got {model!r:.60}.")
    fresh = model.__sklearn_clone__() if hasattr(model, "__sklearn_clone__") else copy.deepcopy(model)
    last, prefix = fresh, ""
    while w is not None and isinstance(getattr(last, "steps", None), list):
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    weighted = w is not None and "sample_weight" in inspect.signature(last.fit).parameters
    fresh.fit(X, y, **({f"{prefix}sample_weight": w} if weighted else {}))
    return fresh


def method_for(metric: Metric, model: Any) -> str:
    """The name of the model's method whose output the metric reads."""
    methods = ["predict"] if metric.reads != "scores" else ["predict_proba"]
    if metric.recipe.summary in ("ranks", "top_k"):
        methods.append("decision_function")
    for method in methods:
        if hasattr(model, method):
            return method
    raise ValueError(
        f"{metric} needs a model with {' or '.join(methods)}, which {type(model).__name__} lacks."
    )


def class_scores(
    model: Any, method: str, X: ArrayLike, trained_on: ArrayLike, classes: Array | None
) -> Array:
    """A column of scores for each of the sorted ``classes``, also for those that training never saw.

    Without ``classes``, the truth is multilabel, and there is a column for each label.
    """
    output = getattr(model, method)(X)
    if classes is None:
        return np.column_stack([p[:, -1] for p in output]) if isinstance(output, list) else output
    scores, probabilities = numeric(output, method), method == "predict_proba"
    known = label_list(model.classes_) if hasattr(model, "classes_") else np.unique(label_list(trained_on))
    if scores.ndim == 1 and (
        len(known) == 2 or not hasattr(model, "classes_")
    ):  # It scores the second of two.
        scores = scores if scores.dtype.kind == "f" else scores.astype(float)
        scores, known = (
            np.column_stack([probabilities - scores, scores]),
            known if len(known) == 2 else classes,
        )
    scores = scores.reshape(len(scores), -1)
    known = classes if scores.shape[1] == len(classes) != len(known) else known
    at = locate(known, classes)
    if len(at) != scores.shape[1] or (at < 0).any():
        raise ValueError(f"{method} gave {scores.shape[1]} columns, which do not match the classes in y.")
    dtype: Any = scores.dtype if scores.dtype.kind == "f" else np.dtype(float)
    full = np.full((len(scores), len(classes)), 0 if probabilities else np.finfo(dtype).min, dtype)
    full[:, at] = scores
    return full
