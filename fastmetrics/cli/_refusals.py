"""The library's errors, in terms of files, columns, rows and options."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

import fastmetrics as fm
from fastmetrics.cli._blocks import Block, Values
from fastmetrics.cli._errors import DataError, UsageError, listed
from fastmetrics.cli._job import Job
from fastmetrics.cli._models import Model
from fastmetrics.cli.reading._missing import MISSING_PROBLEM

# What to do, by ``InputError.problem``.
_ADVICE = {
    "third_class": "Correct it, or pass --task multiclass or --task regression.",
    "not_probability": "For other scores, choose --metrics such as roc_auc, or pass --threshold.",
    "needs_threshold": "Pass --threshold.",
    "unknown_class": "Give it a column in --proba, or for lists a place in --classes.",
    "needs_positive": "Name the positive one with --positive.",
    "unknown_positive": "Name one of them with --positive.",
}


@contextlib.contextmanager
def explained(job: Job, model: Model | None, blocks: Sequence[Block] = ()) -> Iterator[None]:
    """Turn an error about these blocks, which the library was given as one batch, into a ``DataError``.

    ``model`` is None if the library was given all models at once.
    """
    try:
        yield
    except ValueError as error:
        # Only the library knows which metrics it resamples, so this option cannot be checked with the others.
        if not isinstance(error, fm.InputError) and "needs n_resamples" in str(error):
            raise UsageError(
                str(error).replace("n_resamples", "--resamples").replace("ci=", "--ci ")
            ) from None
        raise _explanation(error, job, [model] if model else _suspects(error, job), blocks) from None


def _suspects(error: ValueError, job: Job) -> list[Model]:
    """The model of a leaderboard whose prediction was refused, or else all."""
    argument = error.argument if isinstance(error, fm.InputError) else None
    return [model for model in job.models if argument == f"predictions[{model.name!r}]"] or job.models


def _explanation(error: ValueError, job: Job, models: list[Model], blocks: Sequence[Block]) -> DataError:
    model, rows_before = models[0], 0
    for block in blocks:
        # The library takes the first two labels for the classes. The commonest two point to the real slip.
        if found := _third_class(job, block, job.options.truth, block.truth):
            return found
        for suspect in models:
            prediction = block.predictions[suspect.name]
            if suspect.read_as == "label" and (
                found := _third_class(job, block, suspect.columns[0], prediction)
            ):
                return found
        if isinstance(error, fm.InputError) and error.row is not None:
            row = error.row - rows_before
            if row < block.rows:
                return block.origin.error(_column_name(error, job, model), row, _problem(error))
        rows_before += block.rows

    if isinstance(error, fm.InputError):
        text = f"column {_column_name(error, job, model)!r}: {_problem(error)}"
    else:
        text = str(error)
    if job.task == "binary" and len(job.two_classes.commonest) < 2 and not job.options.task:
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
    problem = f"{labels.item(row)!r:.60} is a third class, beside {listed(classes)}."
    if job.options.query is not None:
        return block.origin.error(
            column, row, f"{problem} Grades of relevance take only metrics such as ndcg."
        )
    return block.origin.error(column, row, f"{problem} {_ADVICE['third_class']}")


def _column_name(error: fm.InputError, job: Job, model: Model) -> str:
    """The file's column that the library was given as the refused argument."""
    options = job.options
    columns = {
        "y_true": options.truth,
        "pos_label": options.truth,
        "sample_weight": options.weight,
        "cluster": options.cluster,
        "query": options.query,
    }
    if name := columns.get(error.argument):
        return name
    if error.column is None and model.classes and not model.aliases:
        return model.name  # A row's scores are at fault together.
    return model.columns[error.column or 0]


def _problem(error: fm.InputError) -> str:
    """What is wrong, and what to do about it."""
    if error.problem == "missing":
        return MISSING_PROBLEM
    rule = error.rule
    if error.problem == "not_count":  # The library's rule names its own keyword.
        rule = "with --weights-are counts, weights are whole numbers"
    text = f"found {error.found}, but {rule}" if rule else f"found {error.found}"
    advice = error.advice or _ADVICE.get(error.problem, "Correct it.")
    return f"{text}. {advice}"
