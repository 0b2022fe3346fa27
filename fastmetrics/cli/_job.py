"""What to compute: the options, completed by a look at the first rows."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypedDict

import fastmetrics as fm
from fastmetrics.cli._errors import UsageError
from fastmetrics.cli._metrics import check_metric, choose_metrics
from fastmetrics.cli._models import Model, model_named, sort_classes, spell_classes
from fastmetrics.cli._options import TASKS_OF_CLASSES, Options, Slicing, Task
from fastmetrics.cli._rules import Requirement
from fastmetrics.cli._sample import all_labels, sample_columns
from fastmetrics.cli._sources import Sources
from fastmetrics.cli._task import (
    TwoClasses,
    choose_label_parser,
    choose_reading,
    choose_task,
    find_two_classes,
    refuse_unrelated_labels,
    scores_only_clusters,
)
from fastmetrics.cli.reading._integers import HugeIntegers, IntegerType
from fastmetrics.cli.reading._keys import KeyParser, key_parser
from fastmetrics.cli.reading._labels import ClassLabel, LabelParser
from fastmetrics.cli.reading._names import matches
from fastmetrics.cli.reading._open import stored_types


class ColumnUse(NamedTuple):
    """A column and how it is read. One column may have several uses, say as the truth and as a key."""

    name: str
    read_as: Literal["number", "label", "key", "cluster", "query"]


class Settings(TypedDict):
    """The arguments that ``Evaluator``, ``evaluate`` and ``compare`` share."""

    threshold: float | None
    pos_label: ClassLabel | None
    labels: Sequence[ClassLabel] | None
    y_pred_is: Literal["scores"] | None


class Intervals(TypedDict):
    """Their arguments about intervals."""

    ci: float | None
    weights_are: Literal["counts", "importance"] | None
    n_resamples: int
    random_state: int


class Job(NamedTuple):
    """Everything that is needed to score any piece of any file, here or on a worker."""

    options: Options
    task: Task
    models: list[Model]
    metrics: list[fm.Metric]
    """Those that the output shows for all models."""
    left_out: dict[str, str]
    """The default metrics that these predictions cannot have, each with the reason."""
    baseline: str | None
    requirements: list[Requirement]
    """Each for one model."""
    two_classes: TwoClasses
    label_parser: LabelParser
    key_parsers: dict[str, KeyParser]
    integer_types: Mapping[str, IntegerType] = {}
    """For the ranked columns that have turned out to hold huge integers."""

    @property
    def truth(self) -> ColumnUse:
        return ColumnUse(self.options.truth, "label" if self.task in TASKS_OF_CLASSES else "number")

    @property
    def uses(self) -> list[ColumnUse]:
        options = self.options
        uses = [self.truth]
        uses += [ColumnUse(column, model.read_as) for model in self.models for column in model.columns]
        if options.weight is not None:
            uses.append(ColumnUse(options.weight, "number"))
        if options.cluster is not None:
            uses.append(ColumnUse(options.cluster, "cluster"))
        if options.query is not None:
            uses.append(ColumnUse(options.query, "query"))
        uses += [ColumnUse(name, "key") for name in options.group_columns]
        return list(dict.fromkeys(uses))

    @property
    def ranked_columns(self) -> set[str]:
        """Those in which the order of close numbers may matter."""
        predictions = {column for model in self.models for column in model.columns}
        if any(metric.needs_all_rows for metric in self.metrics):  # Such as a rank correlation.
            return predictions | {self.options.truth}
        return set() if self.task == "regression" else predictions

    def with_integers(self, found: HugeIntegers) -> Job:
        """The job that reads a column as integers, and with it any that are in the same matrix."""
        matrices = [model.columns for model in self.models if found.column in model.columns]
        columns = {found.column}.union(*matrices)
        return self._replace(
            integer_types={**self.integer_types, **dict.fromkeys(columns, found.integer_type)}
        )

    @property
    def block_rows(self) -> int:
        """How many rows are read at a time: few enough to be a small part of the memory limit."""
        affordable = self.options.memory_limit // (256 * len(self.uses))
        return min(max(affordable, 1 << 12), 1 << 20)

    def metrics_of(self, model: Model) -> list[fm.Metric]:
        """The metrics of all models, and any that only this one's requirements need."""
        required = [rule.metric for rule in self.requirements if rule.model == model.name]
        return list(dict.fromkeys(self.metrics + required))

    @property
    def ranking_metric(self) -> fm.Metric | None:
        """The first metric for which higher or lower is better."""
        return next((metric for metric in self.metrics if metric.higher_is_better is not None), None)

    def slicing_of(self, rule: Requirement) -> Slicing | None:
        """The groups that a rule with ``each`` tests. A ``--slice`` goes before a ``--by`` with the same key."""
        if rule.each is None:
            return None
        columns = self.options.group_columns
        key = columns[matches(rule.each, columns)[0]]
        return [slicing for slicing in self.options.slicings if key in slicing.keys][-1]

    @property
    def needing_all_rows(self) -> list[fm.Metric]:
        """The metrics that cannot be computed batch by batch, or whose intervals cannot."""
        metrics = dict.fromkeys(metric for model in self.models for metric in self.metrics_of(model))
        return [m for m in metrics if m.needs_all_rows or (self.options.ci and m.interval_needs_all_rows)]

    @property
    def holds_rows(self) -> bool:
        """Whether all metrics are computed at the end, from rows in memory."""
        return bool(self.needing_all_rows)

    @property
    def has_paired_tests(self) -> bool:
        return self.options.ci is not None and self.baseline is not None

    @property
    def intervals(self) -> Intervals:
        options = self.options
        return Intervals(
            ci=options.ci,
            weights_are=options.weights_are,
            n_resamples=options.resamples,
            random_state=options.seed,
        )

    @property
    def plots_classes(self) -> bool:
        """Whether a report is wanted that has curves or confusion matrices. Those take all rows together."""
        only_queries = all(metric.reads == "queries" for metric in self.metrics)
        return bool(self.options.report) and self.task in TASKS_OF_CLASSES and not only_queries

    @property
    def plots_residuals(self) -> bool:
        return bool(self.options.report) and self.task == "regression"

    def has_binary_scores(self, model: Model) -> bool:
        """Whether a model gives scores for two classes, which a threshold turns into labels."""
        return self.task == "binary" and model.read_as == "number"

    def cuts_scores(self, model: Model) -> bool:
        """Whether some metric needs those labels."""
        return self.has_binary_scores(model) and any(metric.reads == "labels" for metric in self.metrics)

    def settings(self, model: Model) -> Settings:
        return Settings(
            threshold=self.options.threshold,
            pos_label=self.two_classes.positive,
            labels=model.classes,
            y_pred_is="scores" if self.cuts_scores(model) else None,
        )


def make_job(sources: Sources, scratch: str) -> Job:
    options, models = sources.options, sources.models
    predictions = [column for model in models for column in model.columns]
    samples = sample_columns(sources.open(scratch), options.truth, predictions)
    truth = samples[options.truth]
    models = [spell_classes(model, truth, samples) for model in models]
    task = choose_task(options, models, samples)
    models = [choose_reading(model, options, task, samples) for model in models]
    with contextlib.closing(all_labels(sources.open(scratch), options.truth)) as all_truth:
        label_parser = choose_label_parser(options, task, models, samples, all_truth)
    models = [sort_classes(model, label_parser) for model in models]
    for model in models:
        if model.read_as == "label" and not scores_only_clusters(options):
            refuse_unrelated_labels(truth, samples[model.columns[0]], label_parser)

    chosen = choose_metrics(options, task, models, samples)
    key_types = stored_types(sources.files, options.key_columns)
    baseline = None if options.baseline is None else model_named(options.baseline, models, "--baseline")
    job = Job(
        options=options,
        task=task,
        models=models,
        metrics=chosen.metrics,
        left_out=chosen.left_out,
        baseline=baseline,
        requirements=_for_each_model(options.require, models, baseline),
        two_classes=find_two_classes(options, truth, label_parser) if task == "binary" else TwoClasses(),
        label_parser=label_parser,
        key_parsers={name: key_parser(types) for name, types in key_types.items()},
    )
    _check(job)
    return job


def _for_each_model(rules: list[Requirement], models: list[Model], baseline: str | None) -> list[Requirement]:
    found = []
    for rule in rules:
        if rule.model:
            found.append(rule._replace(model=model_named(rule.model, models, "--require")))
        else:
            names = [model.name for model in models if not (rule.needs_baseline and model.name == baseline)]
            found += [rule._replace(model=name) for name in names]
    return found


def _check(job: Job) -> None:
    """Refuse options that do not fit the task."""
    options, task = job.options, job.task
    if options.classes is not None and not any(model.from_list for model in job.models):
        raise UsageError("--classes is for a column of lists, but no model has one.")
    if options.baseline is not None and len(job.models) < 2:
        raise UsageError("--baseline needs a second model.")
    for rule in job.requirements:
        if rule.needs_baseline and rule.model == job.baseline:
            raise UsageError(f"--require '{rule}' is for a model other than the baseline {job.baseline!r}.")
        if rule.needs_baseline and rule.metric not in job.metrics:
            raise UsageError(f"--require '{rule}' needs {rule.metric} of all models, but one holds labels.")
    binary_options = {
        "--positive": options.positive,
        "--threshold": options.threshold,
        "--best-threshold": options.best_threshold,
    }
    for flag, value in binary_options.items():
        if task != "binary" and value is not None:
            raise UsageError(f"{flag} is for two classes, but the task is {task}.")
    for model in job.models:
        if model.classes and (task not in TASKS_OF_CLASSES or (task == "binary" and len(model.classes) > 2)):
            raise UsageError(
                f"The model {model.name!r} has {len(model.classes)} classes, but the task is {task}."
            )
        for metric in job.metrics_of(model):
            check_metric(metric, task, model, job.label_parser.numbered)
    if options.threshold is not None and all(metric.reads == "numbers" for metric in job.metrics):
        raise UsageError("--threshold is given, but all the metrics are for regression.")
    if options.threshold is not None and all(metric.reads == "queries" for metric in job.metrics):
        raise UsageError("--threshold is given, but metrics of queries cut no scores. Add one such as f1.")
    first = job.models[0]
    alike = all(model.read_as == first.read_as and model.classes == first.classes for model in job.models)
    if job.has_paired_tests and not alike:
        raise UsageError(
            "--baseline with --ci needs models of one kind: all labels, all one score in each row, "
            "or all a score for each of the same classes."
        )
