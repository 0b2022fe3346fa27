"""Which metrics a task gets by default, and which it cannot have."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import fastmetrics as fm
from fastmetrics.cli._errors import UsageError
from fastmetrics.cli._models import Model
from fastmetrics.cli._options import TASKS_OF_CLASSES, Options, Task
from fastmetrics.cli._sample import ColumnSample

_OF_TWO_LABELS = ["accuracy", "precision", "recall", "f1"]
_OF_MANY_LABELS = ["accuracy", "balanced_accuracy", "f1_macro", "mcc"]
_OF_QUERIES = ["ndcg(k=10)", "map", "mrr", "precision_at(k=10)", "recall_at(k=10)"]
_OF_PROBABILITIES = ["log_loss", "brier"]


class ChosenMetrics(NamedTuple):
    metrics: list[fm.Metric]
    left_out: dict[str, str]
    """The default metrics that these predictions cannot have, each with the reason."""


def choose_metrics(
    options: Options, task: Task, models: list[Model], samples: Mapping[str, ColumnSample]
) -> ChosenMetrics:
    """Those of ``--metrics`` or else the defaults, and then those of ``--require`` that all models can have."""
    left_out: dict[str, str] = {}
    if options.metrics:
        chosen = options.metrics
    elif options.query is not None:
        chosen = list(map(fm.metric, _OF_QUERIES))
    else:
        left_out = _unfit_defaults(options, task, models, samples)
        defaults = _defaults(task, models)
        left_out = {name: left_out[name] for name in defaults if name in left_out}
        chosen = [fm.metric(name) for name in defaults if name not in left_out]
    # A model of labels cannot share a metric of scores that is required of another model.
    has_labels = any(model.read_as == "label" for model in models)
    shared = [
        rule for rule in options.require if not (has_labels and rule.model and rule.metric.reads == "scores")
    ]
    metrics = list(dict.fromkeys([*chosen, *(rule.metric for rule in shared)]))
    for metric in metrics:
        left_out.pop(metric.key, None)
    return ChosenMetrics(metrics, left_out)


def _defaults(task: Task, models: list[Model]) -> list[str]:
    """What the models would get one by one, if all their scores were probabilities."""
    if task == "regression":
        return ["rmse", "mae", "r2"]
    readings = {model.read_as for model in models}
    if task == "multiclass":
        of_scores = ["roc_auc", *_OF_PROBABILITIES] if "number" in readings else []
        return _OF_MANY_LABELS + of_scores
    of_scores = ["roc_auc", "average_precision", *_OF_PROBABILITIES] if "number" in readings else []
    return of_scores + _OF_TWO_LABELS + (["mcc"] if "label" in readings else [])


def _unfit_defaults(
    options: Options, task: Task, models: list[Model], samples: Mapping[str, ColumnSample]
) -> dict[str, str]:
    """The metrics that some model cannot have, each with the reason."""
    for model in models:
        if model.read_as == "label":
            reason = f"{model.name!r} holds labels, not scores."
            return dict.fromkeys(["roc_auc", "average_precision", *_OF_PROBABILITIES], reason)
    for column in (column for model in models for column in model.columns):
        if found := samples[column].non_probability:
            reason = f"{found}, so the scores are not probabilities."
            unfit = dict.fromkeys(_OF_PROBABILITIES, reason)
            if task == "binary" and options.threshold is None:
                unfit |= dict.fromkeys(_OF_TWO_LABELS, f"{reason} Pass --threshold to cut them.")
            return unfit
    return {}


def check_metric(metric: fm.Metric, task: Task, model: Model, numbered_labels: bool) -> None:
    """Refuse a metric that does not fit the task or the model."""
    if metric.reads == "queries":
        if task == "multiclass":
            raise UsageError(f"{metric} needs one score for each row, but the task is multiclass.")
    elif task not in TASKS_OF_CLASSES:
        if metric.reads != "numbers":
            raise UsageError(f"{metric} is for classes, but the task is {task}. See --task.")
    elif metric.reads == "numbers":
        if model.classes or not numbered_labels:
            raise UsageError(f"{metric} is for numbers, but the task is {task}. See --task.")
    elif task == "multiclass":
        if metric.reads == "labels" and metric.needs_positive_class:
            raise UsageError(f"{metric} is for two classes. Use an average over classes, such as f1_macro.")
        if metric.reads == "scores" and not model.classes:
            raise _needs_proba(metric)
    elif metric.needs_class_scores and not model.classes:
        raise _needs_proba(metric)


def _needs_proba(metric: fm.Metric) -> UsageError:
    return UsageError(f"{metric} needs a column of scores for each class: name them with --proba.")
