"""The library's errors, in terms of files, columns, rows and options."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence

import numpy as np

from fastmetrics._inputs.errors import BadValue
from fastmetrics._inputs.labels import show
from fastmetrics._types import Array
from fastmetrics.cli._blocks import Block, Values
from fastmetrics.cli._errors import DataError
from fastmetrics.cli._job import Job
from fastmetrics.cli._models import Model
from fastmetrics.cli.reading._missing import MISSING_PROBLEM

# What to do about a bad value, by some words of the library's message.
_FIXES = {
    "a third class": "Correct it, or pass --task multiclass or --task regression.",
    "probabilities lie": "For other scores, choose --metrics such as roc_auc, or pass --threshold.",
    "need a threshold": "Pass --threshold.",
    "not in labels": "Give it a column in --proba.",
}


@contextlib.contextmanager
def explained(job: Job, model: Model, blocks: Sequence[Block] = ()) -> Iterator[None]:
    """Turn an error about these blocks, which the library was given as one batch, into a ``DataError``."""
    try:
        yield
    except ValueError as error:
        raise _explanation(error, job, model, blocks) from None


def _explanation(error: ValueError, job: Job, model: Model, blocks: Sequence[Block]) -> DataError:
    options = job.options
    rows_before = 0
    for block in blocks:
        if found := _third_class(job, block, options.truth, block.truth):
            return found
        prediction = block.predictions[model.name]
        if model.read_as == "label" and (found := _third_class(job, block, model.name, prediction)):
            return found
        if isinstance(error, BadValue) and (row := error.row - rows_before) < block.rows:
            columns = {"y_true": options.truth, "sample_weight": options.weight, "cluster": options.cluster}
            column = columns.get(error.argument) or _column_at_fault(model, prediction[row])
            return block.origin.error(column, row, _problem(error))
        rows_before += block.rows

    names = {
        "y_true": repr(options.truth),
        "y_pred": repr(model.name),
        "pos_label": "--positive",
        "sample_weight": repr(options.weight),
    }
    text = re.sub("|".join(names), lambda match: names[match[0]], str(error))
    if job.task == "binary" and len(job.two_classes.commonest) < 2 and not options.task:
        text += " The first rows have one class; if the task is not binary, pass --task."
    return DataError(f"{blocks[0].origin.file_name}: {text}" if len(blocks) == 1 else text)


def _third_class(job: Job, block: Block, column: str, labels: Values) -> DataError | None:
    """The error for the first label that is neither of a binary task's classes, if there is one."""
    classes = job.two_classes.commonest
    if len(classes) < 2:
        return None
    labels = np.asarray(labels)
    is_third = ~np.isin(labels, classes)
    if not is_third.any():
        return None
    row = int(is_third.argmax())
    problem = f"{labels.item(row)!r:.60} is a third class, beside {show(classes)}."
    return block.origin.error(column, row, f"{problem} {_FIXES['a third class']}")


def _column_at_fault(model: Model, row: Array) -> str:
    """The column that makes a row's prediction bad."""
    if model.classes is not None:
        for is_bad in (~np.isfinite(row), (row < 0) | (row > 1)):
            if is_bad.any():
                return model.columns[int(is_bad.argmax())]
    return model.name


def _problem(error: BadValue) -> str:
    if "missing" in error.found:
        return MISSING_PROBLEM
    text = f"found {error.found.rstrip(',')}"
    if error.rule:
        text += ", but " + error.rule.replace("weights_are='counts'", "--weights-are counts")
    if ". " in error.rule:
        return f"{text}."  # It goes on to say what to do.
    fix = next((fix for cue, fix in _FIXES.items() if cue in text), "Correct it.")
    return f"{text}. {fix}"
