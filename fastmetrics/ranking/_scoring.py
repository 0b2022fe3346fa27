"""From the arguments of a ranking metric to scored rows."""

from __future__ import annotations

from fastmetrics._inputs.arrays import ArrayLike, Column, numeric, same_length, weights
from fastmetrics._inputs.domains import FINITE
from fastmetrics._inputs.labels import Flags, Labels, as_labels
from fastmetrics._kernels.compile import Array
from fastmetrics._summaries.scores import Scored, as_scores


def labels_and_scores(
    y_true: ArrayLike, y_score: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Labels, Array, Column | None]:
    truth, scores = as_labels(y_true, "y_true"), numeric(y_score, "y_score")
    same_length(len(truth.codes), len(scores), "y_score")
    return truth, scores, weights(sample_weight, len(scores))


def scored(flags: Flags, scores: Array, w: Column | None) -> Scored:
    if scores.ndim != 1:
        raise ValueError(
            f"y_score must have one value for each row, got shape {scores.shape}: pass the positive class's column."
        )
    return Scored(flags.column, as_scores(scores), w, lambda: flags.check_with(FINITE, scores, "y_score", w))
