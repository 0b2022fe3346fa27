"""The models' columns, and which class each column of a ``--proba`` is for."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from fastmetrics.cli._errors import UsageError, listed
from fastmetrics.cli._options import ModelOption, Options
from fastmetrics.cli._sample import ColumnSample
from fastmetrics.cli.reading._labels import ClassLabel, LabelParser, is_whole, spelling
from fastmetrics.cli.reading._lists import item_names
from fastmetrics.cli.reading._names import folded, matches


class Model(NamedTuple):
    """One model's predictions."""

    name: str
    columns: list[str]
    read_as: Literal["number", "label"] = "number"
    classes: Sequence[ClassLabel] | None = None
    """Of a ``--proba``, the class that each column scores."""
    from_list: bool = False
    """Whether the columns are the items of one column of lists."""
    from_pattern: bool = False
    aliases: tuple[str, ...] = ()
    """Other names that options may use for it."""


def with_patterns_expanded(options: Options, header: list[str]) -> Options:
    """The options with a ``--pred`` for each column that a pattern matches, and that has no other use."""
    taken = set(map(folded, [*options.named_columns, *options.prediction_columns]))
    models = []
    for model in options.models:
        if not model.is_pattern or matches(model.text, header):
            models.append(model)
            continue
        pattern = re.compile(".*".join(map(re.escape, folded(model.text).split("*"))))
        found = [name for name in header if pattern.fullmatch(folded(name)) and folded(name) not in taken]
        if not found:
            raise UsageError(f"--pred {model.text!r} matches no free column among {listed(header)}.")
        models += [ModelOption(name, per_class=False) for name in found]
    return options._replace(models=list(dict.fromkeys(models)))


def find_models(
    options: Options, header: list[str], list_widths: Mapping[str, int], taken: Sequence[str]
) -> list[Model]:
    """The models with their columns. Classes are as they were typed or matched, such as p0 and p1."""
    models = []
    for text, per_class in options.models:
        if text in list_widths:
            models.append(_list_model(text, list_widths[text], options.classes))
        elif per_class:
            models.append(_proba_model(text, header, set(map(folded, taken))))
        else:
            models.append(Model(text, [text]))
    return models


def _list_model(name: str, width: int, classes: list[str] | None) -> Model:
    if width == 1:
        return Model(name, [name])
    if classes is not None and len(classes) != width:
        raise UsageError(f"--classes names {len(classes)}, but the lists of {name!r} have {width} items.")
    by_position = [str(place) for place in range(width)]
    return Model(name, item_names(name, width), classes=classes or by_position, from_list=True)


def _proba_model(text: str, header: list[str], taken: set[str]) -> Model:
    classes, columns = [], []
    is_pattern = "*" in text and "," not in text
    if is_pattern:
        before, _, after = map(re.escape, text.partition("*"))
        for heading in header:
            match = re.fullmatch(f"{before}(.+){after}", heading.strip(), re.IGNORECASE)
            if match and folded(heading) not in taken:
                classes.append(match[1])
                columns.append(heading)
    else:
        for item in text.split(","):
            label, equals, column = item.partition("=")
            classes.append(label.strip())
            columns.append((column if equals else label).strip())
    if len(columns) < 2:
        raise UsageError(
            f"--proba {text!r} must name a column of lists, or two or more of the columns {listed(header)}."
        )
    return Model(text, columns, classes=classes, from_pattern=is_pattern)


def spell_classes(model: Model, truth: ColumnSample, samples: Mapping[str, ColumnSample]) -> Model:
    """The model with its classes as the truth spells them: p0 and p1 are 0 and 1, if no class is p0."""
    if model.classes is None:
        return model
    typed = [str(label) for label in model.classes]
    as_in_truth = {folded(label): label for label in truth.label_counts}
    true_classes = set(map(folded, truth.labels))
    if model.from_list:
        return _spell_list_classes(model, typed, truth)
    # Drop more and more of the common prefix, until every true class has a column.
    for prefix_size in range(len(typed[0]) + 1):
        if not all(label.startswith(typed[0][:prefix_size]) for label in typed):
            break
        classes = [spelling(label[prefix_size:]) or "" for label in typed]
        if true_classes and true_classes <= set(map(folded, classes)):
            if strays := _stray_columns(model, classes, truth, samples):
                raise UsageError(
                    f"--proba {model.name!r} also matches {listed(strays)}, which the first rows of "
                    f"{truth.name!r} do not have as a class. List the columns, as in --proba p0,p1,p2."
                )
            spelt = [
                label if label in truth.label_counts else as_in_truth.get(folded(label), label)
                for label in classes
            ]
            return model._replace(classes=spelt)
    classes = [spelling(label) or "" for label in typed]
    if truth.labels and not any(label in truth.label_counts for label in classes):
        raise UsageError(
            f"--proba {model.name!r} is for the classes {listed(typed)}, but {truth.name!r} has "
            f"{listed(truth.labels)}. Pair them, as in --proba 'CLASS=COLUMN,CLASS=COLUMN'."
        )
    return model._replace(classes=classes)


def _spell_list_classes(model: Model, typed: list[str], truth: ColumnSample) -> Model:
    """Lists do not name their classes, and tools order them differently, so none is ever guessed."""
    as_in_truth = {folded(label): label for label in truth.label_counts}
    classes = [spelling(label) or "" for label in typed]
    classes = [
        label if label in truth.label_counts else as_in_truth.get(folded(label), label) for label in classes
    ]
    numbers = LabelParser(numbered=True)  # To which false is 0, and true is 1.
    if not set(map(numbers.one, truth.labels)) <= set(map(numbers.one, classes)):
        raise UsageError(
            f"The lists of {model.name!r} are taken for the classes {listed(typed)}, but {truth.name!r} has "
            f"{listed(truth.labels)}. Name them in the lists' order, as in --classes cat,dog."
        )
    return model._replace(classes=classes)


def _stray_columns(
    model: Model, classes: list[str], truth: ColumnSample, samples: Mapping[str, ColumnSample]
) -> list[str]:
    """The columns that a pattern has matched though they do not look like classes, such as p_max."""
    if not model.from_pattern:
        return []
    if all(map(is_whole, truth.labels)):
        return [column for column, label in zip(model.columns, classes) if not is_whole(label)]
    total = 0.0
    for column in model.columns:
        numbers = samples[column].numbers
        if numbers is None:
            return []  # That is refused later, with its row.
        total += numbers.mean() if len(numbers) else 0
    if abs(total - 1) < 0.02:
        return []  # Probabilities that sum to 1 belong together, even if the first rows lack some class.
    seen = set(map(folded, truth.labels))
    return [column for column, label in zip(model.columns, classes) if folded(label) not in seen]


def sort_classes(model: Model, labels: LabelParser) -> Model:
    """The model with its classes as labels and its columns in their order, as the library takes them."""
    if model.classes is None:
        return model
    column_of = {
        label: column
        for text, column in zip(model.classes, model.columns)
        if (label := labels.one(text)) is not None
    }
    if len(column_of) < len(model.columns):
        raise UsageError(f"--proba {model.name!r} needs one column for each class.")
    classes = sorted(column_of)
    return model._replace(classes=classes, columns=[column_of[label] for label in classes])


def model_named(name: str, models: list[Model], flag: str) -> str:
    """The exact name of the model that the option ``flag`` refers to."""
    names = [model.name for model in models]
    found = matches(name, names) or [place for place, model in enumerate(models) if name in model.aliases]
    if len(found) != 1:
        raise UsageError(f"{flag} names {name!r}, which is not one of the models {listed(names)}.")
    return names[found[0]]
