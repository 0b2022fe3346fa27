"""One column of scores for each class, reduced to a column of row values that a sum can take."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, FLOAT64, NUMBERS, Column, Lazy, native
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.precision import epsilon
from fastmetrics._kernels import classes as loops
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._summaries import sums


def _by_rows(fill: Any, scores: Array, dtype: type) -> tuple[Array, list[Any]]:
    """Call ``fill(rows, those rows' scores, their part of the result)`` a chunk at a time."""
    column = native(scores, NUMBERS, FLOAT64)
    out: Array = np.empty(len(scores), dtype)
    step = max(1, CHUNK // scores.shape[1])
    return out, run_chunks(lambda a, b: fill(slice(a, b), column[a:b], out[a:b]), len(scores), step)


def forecast_losses(codes: Column, scores: Array, brier: bool) -> tuple[sums.Sum, Column, Array]:
    """The sum, and its two columns, for multiclass log loss or Brier loss."""
    values, errors = _by_rows(lambda rows, p, out: loops.forecasts(codes[rows], p, brier, out), scores, float)
    if max(errors) > math.sqrt(epsilon(scores.dtype)) + 1e-8 and not np.isnan(values).any():
        warn("The probabilities in a row do not sum to one.", UserWarning)
    if brier:
        return sums.GIVEN, values, values
    return sums.log_loss(scores.dtype), Lazy(lambda rows: np.ones(len(rows), bool), values), values


def top_hits(codes: Column, scores: Array, k: int) -> Array:
    """1 where the true class is among the ``k`` best, otherwise 0; NaN for a bad row."""
    return _by_rows(lambda rows, p, out: loops.in_top(codes[rows], p, k, out), scores, float)[0]


def best_classes(scores: Array) -> Array:
    """The column of each row's highest score; -1 for a bad row."""
    return _by_rows(lambda rows, p, out: loops.best_class(p, out), scores, np.int32)[0]


def largest_sum_error(scores: Array) -> float:
    """How far a row's sum gets from 1."""
    return max(_by_rows(lambda rows, p, out: loops.largest_sum_error(p), scores, bool)[1])
