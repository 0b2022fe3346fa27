"""Row losses of a matrix with a column of scores for each class."""

from __future__ import annotations

import math

import numpy as np

from fastmetrics._inputs.arrays import Column, Lazy
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.precision import epsilon
from fastmetrics._inputs.predictions import over_score_rows
from fastmetrics._kernels import classes as loops
from fastmetrics._summaries.sums import losses
from fastmetrics._summaries.sums.adding import Sum
from fastmetrics._types import Array


def forecast_losses(
    codes: Column, scores: Array, brier: bool, warns: bool = True
) -> tuple[Sum, Column, Array]:
    """The sum, and its two columns, for multiclass log loss or Brier loss. It ``warns`` of sums other than 1."""
    values = np.empty(len(scores))
    sum_errors = over_score_rows(
        lambda rows, chunk: loops.forecasts(codes[rows], chunk, brier, values[rows]), scores
    )
    if warns and max(sum_errors) > math.sqrt(epsilon(scores.dtype)) + 1e-8 and not np.isnan(values).any():
        warn("The probabilities in a row do not sum to one.", UserWarning)
    if brier:
        return losses.GIVEN, values, values
    # The values are the true class's probabilities: forecasts of an event that always happened.
    return losses.log_loss(scores.dtype), Lazy(lambda rows: np.ones(len(rows), bool), values), values


def top_hits(codes: Column, scores: Array, k: int) -> Array:
    """1 where the true class is among the ``k`` best, otherwise 0; NaN for a bad row."""
    hits = np.empty(len(scores))
    over_score_rows(lambda rows, chunk: loops.in_top(codes[rows], chunk, k, hits[rows]), scores)
    return hits
