"""Fit a fresh copy of any model, and get from it the predictions that metrics need."""

from __future__ import annotations

import copy
import inspect
from typing import Any

import numpy as np

from fastmetrics._formulas.metrics import Metric
from fastmetrics._inputs.arrays import ArrayLike, numeric
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.labels import label_list, locate
from fastmetrics._kernels.compile import Array


def fitted(model: Any, X: ArrayLike, y: ArrayLike, w: ArrayLike | None, groups: ArrayLike | None) -> Any:
    """A fitted copy. It gets the weights if it can take them, and the groups if its own ``cv`` splits by them."""
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise ValueError(f"A model must be an object with fit and predict, got {model!r:.60}.")

    def fit(**options: Any) -> Any:
        fresh = model.__sklearn_clone__() if hasattr(model, "__sklearn_clone__") else copy.deepcopy(model)
        fresh.fit(X, y, **options)
        return fresh

    last, prefix = _last_step(model)
    searches_by_group = groups is not None and "Group" in type(getattr(last, "cv", None)).__name__
    options = {f"{prefix}groups": groups} if searches_by_group else {}
    parameters = {} if w is None else inspect.signature(last.fit).parameters
    if "sample_weight" in parameters:
        return fit(**options, **{f"{prefix}sample_weight": w})
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        try:
            return fit(**options, **{f"{prefix}sample_weight": w})
        except (TypeError, ValueError) as error:  # Only trying tells whether a wrapper can pass them on.
            if "sample_weight" not in str(error):
                raise
            warn(
                f"{type(last).__name__} refuses sample_weight, so it is fitted without weights.", UserWarning
            )
    return fit(**options)


def _last_step(model: Any) -> tuple[Any, str]:
    """The model at the end of any pipelines, and the prefix of its arguments."""
    prefix = ""
    while isinstance(getattr(model, "steps", None), list):
        prefix, model = f"{prefix}{model.steps[-1][0]}__", model.steps[-1][1]
    return model, prefix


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
    model: Any, method: str, X: ArrayLike, trained_on: ArrayLike, classes: Array | None, pos_label: Any
) -> Array:
    """A column of scores for each of the sorted ``classes``, also for those that training never saw.

    Without ``classes``, the truth is multilabel, and there is a column for each label.
    """
    output = getattr(model, method)(X)
    if classes is None:
        return np.column_stack([p[:, -1] for p in output]) if isinstance(output, list) else output
    scores, probabilities = numeric(output, method), method == "predict_proba"
    if (
        scores.ndim > 1
        and not probabilities
        and getattr(_last_step(model)[0], "decision_function_shape", "") == "ovo"
    ):
        raise ValueError("decision_function scores pairs of classes: set decision_function_shape='ovr'.")
    own = hasattr(model, "classes_")
    known = label_list(model.classes_) if own else np.unique(label_list(trained_on))
    if scores.ndim == 1 and (len(known) == 2 or not own):  # It scores the second of two, or else pos_label.
        scores = scores if scores.dtype.kind == "f" else scores.astype(float)
        scores = np.column_stack([probabilities - scores, scores])
        known = known if own else classes[::-1] if classes[0] == pos_label else classes
    scores = scores.reshape(len(scores), -1)
    known = classes if scores.shape[1] == len(classes) != len(known) else known
    at = locate(known, classes)
    if len(at) != scores.shape[1] or (at < 0).any():
        raise ValueError(f"{method} gave {scores.shape[1]} columns, which do not match the classes in y.")
    dtype: Any = scores.dtype if scores.dtype.kind == "f" else np.dtype(float)
    full = np.full((len(scores), len(classes)), 0 if probabilities else np.finfo(dtype).min, dtype)
    full[:, at] = scores
    return full
