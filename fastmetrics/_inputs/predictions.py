"""A matrix with a column of scores for each class, reduced to one number for each row."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, FLOAT64, NUMBERS, native
from fastmetrics._kernels import classes as loops
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._types import Array

T = TypeVar("T")


def over_score_rows(task: Callable[[slice, Array], T], scores: Array) -> list[T]:
    """``task(some rows, their scores)`` for each chunk of a matrix, on threads."""
    column = native(scores, NUMBERS, FLOAT64)
    step = max(1, CHUNK // scores.shape[1])
    return run_chunks(lambda start, stop: task(slice(start, stop), column[start:stop]), len(scores), step)


def best_classes(scores: Array) -> Array:
    """The column of each row's highest score; -1 for a bad row."""
    best = np.empty(len(scores), np.int32)
    over_score_rows(lambda rows, chunk: loops.best_class(chunk, best[rows]), scores)
    return best


def largest_sum_error(scores: Array) -> float:
    """How far a row's sum gets from 1."""
    return max(over_score_rows(lambda rows, chunk: loops.largest_sum_error(chunk), scores))


def rows_that_differ(a: Array, b: Array) -> Array:
    """A mask of the rows on which two predictions differ. If they have different forms, that is all rows."""
    if a.shape != b.shape:
        return np.ones(len(a), bool)
    return (a != b).reshape(len(a), -1).any(axis=1)
