"""What to compute: the options, completed by a look at the first rows."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

import fastmetrics as fm
from fastmetrics._inputs.labels import show
from fastmetrics._kernels.compile import Array
from fastmetrics.cli._batches import Origin, Source, column_names, raw_batches
from fastmetrics.cli._errors import BadCell, DataError, UsageError
from fastmetrics.cli._files import locate, matches, plain
from fastmetrics.cli._options import Options, Probabilities
from fastmetrics.cli._values import MISSING, WORDS, Labels, Numbers, is_whole, spelling, spellings

SAMPLE_ROWS = 1 << 16
_FRACTION = re.compile(r"\W{0,2}\d*([.,\s']\d{3})*[.,]\d+([eE][-+]?\d+)?\W{0,2}")
_OF_LABELS = ["accuracy", "precision", "recall", "f1"]
_OF_CLASSES = ["accuracy", "balanced_accuracy", "f1_macro", "mcc"]


class Model(NamedTuple):
    """``kind`` is "number" or "label". With ``classes``, there is a column of scores for each."""

    name: str
    columns: list[str]
    kind: str = "number"
    classes: list[Any] | None = None


class Job(NamedTuple):
    options: Options
    task: str
    models: list[Model]
    metrics: list[fm.Metric]
    labels: Labels
    positive: Any
    positive_name: str | None
    """The positive class as the file spells it."""
    pair: list[Any]
    """Of a binary task, the two commonest labels in the first rows."""

    def uses(self) -> list[tuple[str, str]]:
        """Each column with the kind that it is read as, the truth first."""
        options = self.options
        uses = [(options.truth, "number" if self.task == "regression" else "label")]
        uses += [(column, model.kind) for model in self.models for column in model.columns]
        uses += [
            (options.weight, "number"),
            (options.cluster, "cluster"),
            *((key, "key") for key in options.by),
        ]
        return [use for use in dict.fromkeys(uses) if use[0] is not None]

    @property
    def batch_rows(self) -> int:
        """Few enough that a batch is a small part of the memory limit."""
        return min(max(self.options.memory_limit // (256 * len(self.uses())), 1 << 12), 1 << 20)

    @property
    def streamed(self) -> list[fm.Metric]:
        return [metric for metric in self.metrics if metric.recipe.summary != "median"]

    @property
    def holds_rows(self) -> bool:
        return self.options.ci is not None or self.streamed != self.metrics

    def is_scored(self, model: Model) -> bool:
        """Whether a model gives scores for two classes, which a threshold turns into labels."""
        return self.task == "binary" and model.kind == "number"

    def settings(self, model: Model) -> dict[str, Any]:
        """The arguments for ``Evaluator``, ``evaluate`` and ``compare``."""
        return {"threshold": self.options.threshold, "pos_label": self.positive, "labels": model.classes}

    def computed(self, model: Model, metrics: list[fm.Metric]) -> list[Any]:
        """``metrics``, and those that make the library keep what the other options need."""
        options, extra = self.options, ["mae"] * (not metrics)
        if not self.is_scored(model):
            extra += ["accuracy"] * bool(options.report and self.task != "regression")
        elif options.best_threshold or options.report:
            extra.append("roc_auc")
        elif options.threshold is None and not model.classes and all(m.reads != "scores" for m in metrics):
            extra.append("brier")  # Marks the column as probabilities, which are cut at 0.5.
        return [*metrics, *extra]


class _Column:
    """What the first rows of a column look like. ``numbers`` is None unless all of them are numbers."""

    def __init__(self, name: str, raw: Any, read: Numbers, origin: Origin) -> None:
        self.name = name
        self.numbers: Array | None = None
        self.error: DataError | None = None
        try:
            values = np.asarray(read(raw))
            self.numbers = values[np.isfinite(values)]
        except BadCell as bad:
            self.error = origin.error(name, bad.index, bad.problem)
        self.fractions = self.numbers is not None and bool((self.numbers % 1).any())
        try:
            self.labels = Counter[str]() if self.fractions else spellings(raw)
        except BadCell as bad:
            raise origin.error(name, bad.index, bad.problem) from None
        self.present = {label for label in self.labels if label.lower() not in MISSING}
        if self.error and (2 * sum(bool(_FRACTION.fullmatch(x)) for x in self.present) > len(self.present)):
            raise self.error  # Numbers with a slip among them, and not classes.

    @property
    def in_unit(self) -> bool:
        return self.numbers is None or bool(((self.numbers >= 0) & (self.numbers <= 1)).all())


def _class_columns(text: str, header: list[str], taken: list[str]) -> Model:
    """The model of a ``--proba``, with its classes as they were typed."""
    if "*" in text and "," not in text:
        before, _, after = map(re.escape, text.partition("*"))
        found = [re.fullmatch(f"{before}(.+){after}", name.strip(), re.IGNORECASE) for name in header]
        pairs = [(m[1], name) for m, name in zip(found, header) if m and plain(name) not in map(plain, taken)]
    else:
        pairs = [(item.split("=")[0].strip(), item.split("=", 1)[-1].strip()) for item in text.split(",")]
    if len(pairs) < 2:
        raise UsageError(f"--proba {text!r} must name two or more of the columns {show(header)}.")
    return Model(str(text), [column for _, column in pairs], classes=[label for label, _ in pairs])


def _strays(model: Model, classes: list[str], truth: _Column, columns: dict[str, _Column]) -> list[str]:
    """The columns that a pattern has matched though they do not look like classes, such as p_max."""
    if "*" not in model.name:
        return []
    if all(map(is_whole, truth.present)):
        return [column for column, label in zip(model.columns, classes) if not is_whole(label)]
    numbers = [own for column in model.columns if (own := columns[column].numbers) is not None]
    if len(numbers) < len(classes) or abs(sum(own.mean() for own in numbers if len(own)) - 1) < 0.02:
        return []  # Probabilities that sum to 1 belong together, even if the first rows lack some class.
    seen = set(map(plain, truth.present))
    return [column for column, label in zip(model.columns, classes) if plain(label) not in seen]


def _named_classes(model: Model, truth: _Column, columns: dict[str, _Column]) -> Model:
    """Columns such as p0,p1,p2 are for the classes 0, 1 and 2, if the truth has no class p0."""
    assert model.classes is not None
    shared = next((at for at, own in enumerate(zip(*model.classes)) if len(set(own)) > 1), 0)
    known = {plain(label): label for label in truth.labels}
    for size in range(shared + 1):
        classes = [spelling(label[size:]) or "" for label in model.classes]
        if truth.present and {plain(label) for label in truth.present} <= set(map(plain, classes)):
            if odd := _strays(model, classes, truth, columns):
                raise UsageError(
                    f"--proba {model.name!r} also matches {show(odd)}, which the first rows of {truth.name!r} do "
                    "not have as a class. List the columns, as in --proba p0,p1,p2."
                )
            return model._replace(
                classes=[x if x in truth.labels else known.get(plain(x), x) for x in classes]
            )
    if not any(spelling(label) in truth.labels for label in model.classes) and truth.present:
        raise UsageError(
            f"--proba {model.name!r} is for the classes {show(model.classes)}, but {truth.name!r} has "
            f"{show(truth.present)}. Pair them, as in --proba 'CLASS=COLUMN,CLASS=COLUMN'."
        )
    return model._replace(classes=list(map(spelling, model.classes)))


def _sample(sources: Iterable[Source], options: Options) -> tuple[list[Model], dict[str, _Column]]:
    """The models' columns, and the truth and the predictions in the first batch that has a truth."""
    models: list[Model] = []
    columns: dict[str, _Column] = {}
    for source in sources:
        header = column_names(source)
        if not models:
            taken = [options.truth, options.weight, options.cluster, *options.by]
            taken = [name for name in taken + options.pred if name is not None and type(name) is str]
            models = [
                _class_columns(text, header, taken)
                if isinstance(text, Probabilities)
                else Model(text, [text])
                for text in options.pred
            ]
            for name in taken + [column for model in models for column in model.columns]:
                locate(name, header, source.file, first=True)
        names = list(
            dict.fromkeys([options.truth, *(column for model in models for column in model.columns)])
        )
        with contextlib.closing(raw_batches(source.head(), names, [], SAMPLE_ROWS)) as found:
            for raw, origin, _ in found:
                if len(raw[options.truth]):
                    columns = {
                        name: _Column(name, raw[name], Numbers(options.decimal, source.delimiter), origin)
                        for name in names
                    }
                    if columns[options.truth].fractions or columns[options.truth].present:
                        return models, columns
    if not columns:
        raise DataError(f"{source.file.name} has no rows.")
    return models, columns


def _task(options: Options, truth: _Column, models: list[Model], preds: list[_Column]) -> str:
    reads = {metric.reads for metric in options.metrics or ()}
    for_two = options.positive is not None or options.threshold is not None or options.best_threshold
    if options.task:
        return options.task
    if widths := [len(model.classes) for model in models if model.classes]:
        known = {label for model in models for label in model.classes or ()}
        return "binary" if max(widths) == 2 and (for_two or _has_positive(known)) else "multiclass"
    if reads == {"numbers"} or (truth.fractions and not reads and not for_two):
        return "regression"
    fractions = any(pred.fractions for pred in preds)
    words = truth.present.union(*(pred.present for pred in preds if pred.numbers is None))
    if for_two or "scores" in reads or _has_positive(words):
        return "binary"
    if len(words) <= 2 and (len(truth.present) == 2 or not reads or fractions):
        return "binary"
    amounts = fractions and not all(pred.in_unit for pred in preds)
    if truth.error and amounts and all(re.search(r"\d", label) for label, _ in truth.labels.most_common(3)):
        raise truth.error
    if truth.numbers is None or reads:
        return "binary" if fractions else "multiclass"
    if amounts:
        return "regression"
    raise UsageError(
        f"The task is unclear: {truth.name!r} has the whole numbers {show(np.unique(truth.numbers.astype(int)))}. "
        "Pass --task multiclass, --task regression or --task binary."
    )


def _has_positive(labels: set[str]) -> bool:
    numbers = {str(WORDS.get(label, label)) for label in labels}
    return numbers <= {"0", "1"} or numbers <= {"-1", "1"}


def _kind(options: Options, task: str, truth: _Column, pred: _Column) -> str:
    """Whether a model's one column holds numbers or labels."""
    if task != "binary":
        return "number" if task == "regression" else "label"
    wanted = [*(options.metrics or ()), *(rule.metric for rule in options.require)]
    if options.threshold is not None or options.best_threshold or any(m.reads == "scores" for m in wanted):
        return "number"
    like_truth = pred.present <= truth.present or _has_positive(pred.present | truth.present)
    return (
        "label" if not pred.fractions and pred.present and (pred.numbers is None or like_truth) else "number"
    )


def _labels(options: Options, task: str, models: list[Model], columns: dict[str, _Column]) -> Labels:
    truth, named = columns[options.truth], spelling(options.positive) or ""
    # In sorted rows the positive class may be yet to come, unless "none" is likelier to be the second one.
    awaited = named.lower() not in MISSING and "none" not in map(str.lower, truth.labels)
    known = truth.present | {named} if awaited else truth.present
    classes = {label for model in models for label in model.classes or ()}
    predicted = [columns[model.name].present for model in models if model.kind == "label"]
    seen = truth.present.union(classes, *predicted)
    if _has_positive(seen) or all(map(is_whole, seen)):
        return Labels(True)
    if classes or (task == "binary" and len(known) >= 2):  # Then NA cannot be a class.
        return Labels(False, tuple(set(MISSING) - {label.lower() for label in classes}))
    return Labels(False, ("",))


def _positive(options: Options, task: str, truth: _Column, labels: Labels) -> tuple[Any, str | None]:
    if task != "binary":
        return None, None
    present = {labels.one(label) for label in truth.labels} - {None}
    if options.positive is None:
        if (not labels.numbered and len(present) <= 2) or (
            len(present) == 2 and not _has_positive(truth.present)
        ):
            raise UsageError(
                f"{truth.name!r} has the labels {show(present)}. Name the positive one with --positive, "
                "or pass --task if there are not just two classes."
            )
        return None, min((label for label in truth.present if labels.one(label) == 1), default="1")
    positive = labels.one(options.positive)
    if positive not in present and (len(present) >= 2 or isinstance(positive, int) != labels.numbered):
        raise UsageError(f"--positive {options.positive!r} is not among the labels {show(truth.labels)}.")
    return positive, options.positive


def _default_metrics(
    options: Options, task: str, models: list[Model], columns: dict[str, _Column]
) -> list[str]:
    if task == "regression":
        return ["rmse", "mae", "r2"]
    if any(model.kind == "label" for model in models):
        return [*_OF_LABELS, "mcc"] if task == "binary" else _OF_CLASSES
    forecasts = ["log_loss", "brier"] * all(
        columns[name].in_unit for model in models for name in model.columns
    )
    if task == "multiclass":
        return [*_OF_CLASSES, "roc_auc", *forecasts]
    return [
        "roc_auc",
        "average_precision",
        *forecasts,
        *_OF_LABELS * bool(forecasts or options.threshold is not None),
    ]


def model_named(name: str, models: list[Model], flag: str) -> str:
    names = [model.name for model in models]
    found = matches(name, names)
    if len(found) != 1:
        raise UsageError(f"{flag} names {name!r}, which is not one of the models {show(names)}.")
    return names[found[0]]


def _check(job: Job) -> None:
    """Refuse options that do not fit the task."""
    options, task = job.options, job.task
    for flag in ("positive", "threshold", "best_threshold"):
        if task != "binary" and getattr(options, flag) is not None:
            raise UsageError(f"--{flag.replace('_', '-')} is for two classes, but the task is {task}.")
    for model in job.models:
        if model.classes and (task == "regression" or (task == "binary" and len(model.classes) > 2)):
            raise UsageError(
                f"--proba {model.name!r} has {len(model.classes)} classes, but the task is {task}."
            )
        for metric in job.metrics:
            if task == "regression" and metric.reads != "numbers":
                raise UsageError(f"{metric} is for classes, but the task is regression. See --task.")
            if (
                metric.reads == "numbers"
                and task != "regression"
                and (model.classes or not job.labels.numbered)
            ):
                raise UsageError(f"{metric} is for numbers, but the task is {task}. See --task.")
            if task == "multiclass" and metric.reads == "labels" and metric.recipe.binary:
                raise UsageError(
                    f"{metric} is for two classes. Use an average over classes, such as f1_macro."
                )
            if task == "multiclass" and metric.reads == "scores" and not model.classes:
                raise UsageError(f"{metric} needs a column of scores for each class: name them with --proba.")
    if options.ci and options.baseline and len({(m.kind, str(m.classes)) for m in job.models}) > 1:
        raise UsageError("--baseline with --ci needs models of one kind: all labels, or all scores.")


def make_job(options: Options, sources: Iterable[Source]) -> Job:
    models, columns = _sample(sources, options)
    truth = columns[options.truth]
    models = [_named_classes(model, truth, columns) if model.classes else model for model in models]
    task = _task(options, truth, models, [columns[model.name] for model in models if not model.classes])
    if task != "regression" and truth.fractions:
        raise UsageError(f"{truth.name!r} has fractions, not classes. See --task and --metrics.")
    models = [
        m if m.classes else m._replace(kind=_kind(options, task, truth, columns[m.name])) for m in models
    ]
    for model in models:
        if model.kind == "label" and columns[model.name].fractions:
            raise UsageError(
                f"{model.name!r} has fractions, not classes. Name a column per class with --proba."
            )
    labels = _labels(options, task, models, columns)
    for pred in (columns[model.name] for model in models if model.kind == "label"):
        true, predicted = ({labels.one(label) for label in own.present} for own in (truth, pred))
        if len(true) > 1 and len(predicted) > 1 and not true & predicted:
            raise DataError(
                f"{pred.name!r} has {show(predicted)}, but {truth.name!r} has {show(true)}. "
                "Write the classes the same way in both."
            )
    for at, model in enumerate(models):
        if model.classes:
            pairs: Any = dict(zip(map(labels.one, model.classes), model.columns))
            if len(pairs) < len(model.columns) or None in pairs:
                raise UsageError(f"--proba {model.name!r} needs one column for each class.")
            models[at] = model._replace(
                classes=sorted(pairs), columns=[pairs[label] for label in sorted(pairs)]
            )
    if options.baseline is not None:
        options.baseline = model_named(options.baseline, models, "--baseline")
    options.require = [
        rule._replace(model=name)
        for rule in options.require
        for name in (
            [model_named(rule.model, models, "--require")] if rule.model else [m.name for m in models]
        )
    ]
    chosen = options.metrics or list(map(fm.metric, _default_metrics(options, task, models, columns)))
    metrics = list(dict.fromkeys([*chosen, *(rule.metric for rule in options.require)]))
    common = dict.fromkeys(labels.one(label) for label, _ in truth.labels.most_common(16))
    pair = [label for label in common if label is not None][: 2 * (task == "binary")]
    job = Job(options, task, models, metrics, labels, *_positive(options, task, truth, labels), pair)
    _check(job)
    return job
