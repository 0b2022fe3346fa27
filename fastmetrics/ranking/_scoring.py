"""From the arguments of a ranking metric to scored rows."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import Column, numeric, same_length, weights
from fastmetrics._inputs.domains import FINITE
from fastmetrics._inputs.labels import Flags, Labels, as_labels
from fastmetrics._summaries.ranks.scores import Scored, as_scores
from fastmetrics._types import Array, ArrayLike


def labels_and_scores(
    y_true: ArrayLike, y_score: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Labels, Array, Column | None]:
    """The truth, the scores and the weights, which have the same length."""
    truth, scores = as_labels(y_true, "y_true"), numeric(y_score, "y_score")
    same_length(len(truth.codes), len(scores), "y_score")
    return truth, scores, weights(sample_weight, len(scores))


def ranks(scores: Array) -> Array:
    """Integers in the order of scores that have more digits than kernels read."""
    FINITE.check(scores, "y_score")
    return np.unique(scores, return_inverse=True)[1].reshape(scores.shape)


def scored(flags: Flags, scores: Array, w: Column | None) -> Scored:
    """One column of scores, ready to be ranked. Its values are checked as it is ranked."""
    if scores.ndim != 1:
        raise ValueError(
            f"y_score must have one value for each row, got shape {scores.shape}: pass the positive class's column."
        )
    column = as_scores(scores if scores.itemsize <= 8 else ranks(scores))
    return Scored(flags.column, column, w, lambda: flags.check_with(FINITE, scores, "y_score", w))
