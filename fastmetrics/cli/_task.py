"""The task, and what its columns hold, from the options and the first rows."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from fastmetrics.cli._errors import DataError, UsageError, listed
from fastmetrics.cli._models import Model
from fastmetrics.cli._options import TASKS_OF_CLASSES, Options, Task
from fastmetrics.cli._sample import ColumnSample
from fastmetrics.cli.reading._labels import ClassLabel, LabelParser, is_whole, positive_is_obvious, spelling
from fastmetrics.cli.reading._missing import MISSING_WORDS
from fastmetrics.cli.reading._names import matches


class TwoClasses(NamedTuple):
    """What is known of a binary task's classes. For other tasks, nothing is."""

    positive: ClassLabel | None = None
    """None if the library's default is right."""
    positive_name: str | None = None
    """The positive class as the user or the file spells it."""
    commonest: tuple[ClassLabel, ...] = ()
    """The two commonest labels of the first rows, or as many as they have."""


def choose_task(options: Options, models: list[Model], samples: Mapping[str, ColumnSample]) -> Task:
    task = options.task or _guess_task(options, models, samples)
    if task in TASKS_OF_CLASSES and samples[options.truth].has_fractions:
        raise UsageError(f"{options.truth!r} has fractions, not classes. See --task and --metrics.")
    return task


def scores_only_clusters(options: Options) -> bool:
    """Whether all metrics are of clusterings, so that predicted labels need not be the true ones."""
    return bool(options.metrics) and all(metric.scores_clusters for metric in options.named_metrics)


def _guess_task(options: Options, models: list[Model], samples: Mapping[str, ColumnSample]) -> Task:
    truth = samples[options.truth]
    metrics_read = {metric.reads for metric in options.metrics or ()}
    has_binary_option = any(
        option is not None for option in (options.positive, options.threshold, options.best_threshold)
    )

    if class_lists := [model.classes for model in models if model.classes]:
        classes = {str(label) for labels in class_lists for label in labels}
        two_columns = max(map(len, class_lists)) == 2
        return (
            "binary" if two_columns and (has_binary_option or positive_is_obvious(classes)) else "multiclass"
        )

    if options.query is not None:
        # Relevance is a number, unless it has to be read as two classes.
        needs_classes = any(metric.reads in ("labels", "scores") for metric in options.named_metrics)
        has_two_words = truth.numbers is None and len(truth.labels) <= 2
        return "binary" if has_binary_option or needs_classes or has_two_words else "ranking"

    if scores_only_clusters(options) and not has_binary_option:
        return "multiclass"
    if metrics_read == {"numbers"} or (truth.has_fractions and not metrics_read and not has_binary_option):
        return "regression"

    preds = [samples[model.columns[0]] for model in models]
    predicts_fractions = any(pred.has_fractions for pred in preds)
    classes = truth.labels.union(*(pred.labels for pred in preds if pred.numbers is None))
    if has_binary_option or "scores" in metrics_read or positive_is_obvious(classes):
        return "binary"
    # Sorted rows may begin with one class of many. Then metrics for labels are no sign of a binary task.
    if len(classes) <= 2 and (len(truth.labels) == 2 or not metrics_read or predicts_fractions):
        return "binary"

    has_other_words = any(pred.numbers is None and pred.labels.isdisjoint(truth.labels) for pred in preds)
    if has_other_words and not predicts_fractions:
        return "multiclass"  # Words are no amounts. That they are none of the classes is the error to give.

    # The truth has three or more values: classes, or whole amounts.
    predicts_amounts = predicts_fractions and any(pred.non_probability for pred in preds)
    has_digits = all(re.search(r"\d", label) for label, _ in truth.label_counts.most_common(3))
    if truth.number_error and predicts_amounts and has_digits:
        raise truth.number_error  # Amounts in a spelling such as $10.
    if truth.numbers is None or metrics_read:
        return "binary" if predicts_fractions else "multiclass"
    if predicts_amounts:
        return "regression"
    whole_numbers = np.unique(truth.numbers.astype(int)).tolist()
    raise UsageError(
        f"The task is unclear: {truth.name!r} has the whole numbers {listed(whole_numbers)}. "
        "Pass --task multiclass, --task regression or --task binary."
    )


def choose_reading(model: Model, options: Options, task: Task, samples: Mapping[str, ColumnSample]) -> Model:
    """The model, marked if its one column holds labels and not numbers."""
    if model.classes or task not in TASKS_OF_CLASSES or options.query is not None:
        return model
    pred = samples[model.columns[0]]
    if task == "binary" and not _holds_two_labels(options, model, samples[options.truth], pred):
        return model
    if pred.has_fractions:
        raise UsageError(f"{model.name!r} has fractions, not classes. Name a column per class with --proba.")
    return model._replace(read_as="label")


def _holds_two_labels(options: Options, model: Model, truth: ColumnSample, pred: ColumnSample) -> bool:
    is_text = pred.numbers is None
    rules = options.require
    if is_text:  # Words are no scores, whatever is required of another model.
        rules = [
            rule for rule in rules if not rule.model or matches(rule.model, [model.name, *model.aliases])
        ]
    metrics = [*(options.metrics or ()), *(rule.metric for rule in rules)]
    if options.threshold is not None or options.best_threshold or any(m.reads == "scores" for m in metrics):
        return False
    if pred.has_fractions or not pred.labels:
        return False
    return is_text or pred.labels <= truth.labels or positive_is_obvious(pred.labels | truth.labels)


def choose_label_parser(
    options: Options,
    task: Task,
    models: list[Model],
    samples: Mapping[str, ColumnSample],
    all_truth: Iterable[str],
) -> LabelParser:
    """Whether labels are numbers or text, and for text, whether a word such as NA is a class.

    ``all_truth`` reads the true labels of all files. It is used only where the first rows leave that in doubt.
    """
    truth = samples[options.truth]
    scored_classes = {str(label) for model in models for label in model.classes or ()}
    predicted = [samples[model.columns[0]].labels for model in models if model.read_as == "label"]
    seen = truth.labels.union(scored_classes, *predicted)
    if positive_is_obvious(seen) or all(map(is_whole, seen)):
        return LabelParser(numbered=True)

    # In sorted rows the positive class may be yet to come, unless "none" is likelier to be the second one.
    true_classes = set(truth.labels)
    positive = spelling(options.positive) or ""
    if positive.lower() not in MISSING_WORDS and "none" not in map(str.lower, truth.label_counts):
        true_classes.add(positive)
    if task == "binary" and positive and not scored_classes and len(true_classes) < 2:
        # A later NA may be the second class, or stand for a missing value beside it.
        for label in all_truth:
            true_classes.add(label)
            if len(true_classes) == 2:
                break
    all_classes_known = bool(scored_classes) or (task == "binary" and len(true_classes) >= 2)
    if not all_classes_known:
        return LabelParser(numbered=False, missing_words=("",))
    missing_words = set(MISSING_WORDS) - {label.lower() for label in scored_classes}
    return LabelParser(numbered=False, missing_words=tuple(missing_words))


def refuse_unrelated_labels(truth: ColumnSample, pred: ColumnSample, labels: LabelParser) -> None:
    """Predictions such as 0, 1, 2 for the classes a, b, c would all count as wrong."""
    true = {labels.one(label) for label in truth.labels}
    predicted = {labels.one(label) for label in pred.labels}
    if len(true) > 1 and len(predicted) > 1 and true.isdisjoint(predicted):
        raise DataError(
            f"{pred.name!r} has {listed(predicted)}, but {truth.name!r} has {listed(true)}. "
            "Write the classes the same way in both."
        )


def find_two_classes(options: Options, truth: ColumnSample, labels: LabelParser) -> TwoClasses:
    by_frequency = dict.fromkeys(labels.one(label) for label, _ in truth.label_counts.most_common())
    present = [label for label in by_frequency if label is not None]
    commonest = tuple(present[:2])
    if options.positive is None:
        two_words = not labels.numbered and len(present) <= 2
        if two_words or (len(present) == 2 and not positive_is_obvious(truth.labels)):
            raise UsageError(
                f"{truth.name!r} has the labels {listed(set(present))}. Name the positive one with --positive, "
                "or pass --task if there are not just two classes."
            )
        spellings_of_one = [label for label in truth.labels if labels.one(label) == 1]
        # Told of no positive class, the library would take the labels for grades of relevance.
        return TwoClasses(None if options.query is None else 1, min(spellings_of_one, default="1"), commonest)
    positive = labels.one(options.positive)
    may_come_later = len(present) < 2 and isinstance(positive, int) == labels.numbered
    if positive not in present and not may_come_later:
        raise UsageError(
            f"--positive {options.positive!r} is not among the labels {listed(truth.label_counts)}."
        )
    return TwoClasses(positive, options.positive, commonest)
