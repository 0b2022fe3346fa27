"""Top-k accuracy."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import ArrayLike
from fastmetrics._inputs.domains import FINITE, WEIGHT, no_weight
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.matrices import class_columns, class_scores
from fastmetrics._inputs.options import integer
from fastmetrics._summaries import sums
from fastmetrics._summaries.classes import top_hits
from fastmetrics.ranking._scoring import labels_and_scores, ranks

_TOO_WIDE = "LQg"
"""uint64 and long double, whose close scores would tie as float64."""


def top_k_accuracy_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """The share, or the weight, of rows whose true class is among the ``k`` best scored.

    Of equal scores, the later column ranks higher. Two classes take one score for each row, which is
    cut at 0.5 if all lie in [0, 1] and otherwise at 0.
    """
    k = integer(k, "k", 1)
    truth, scores, w = labels_and_scores(y_true, y_score, sample_weight)
    if scores.ndim == 1:
        classes, codes = class_columns(truth, labels, 2, "y_score")
    else:
        classes, codes, scores = class_scores(truth, labels, y_score, scores, "y_score")
    if k >= len(classes):
        warn(f"k={k} covers all {len(classes)} classes, so every row is a hit.")
    if scores.ndim == 2:
        hits = top_hits(
            codes, ranks(scores) if scores.dtype.char in _TOO_WIDE else scores, min(k, len(classes))
        )
    else:
        low, high = scores.min(), scores.max()
        if not (np.isfinite(low) and np.isfinite(high)):
            FINITE.check(scores, "y_score")
        hits = ((scores > (0.5 if low >= 0 and high <= 1 else 0)) == codes[:]) | (k > 1)
    state = sums.GIVEN.of(hits, hits, w)
    if sums.is_spoiled(state):
        FINITE.check(scores, "y_score")
        WEIGHT.check(w, "sample_weight")
    total, weight = state[0, 0].tolist()
    if not weight:
        raise no_weight()
    return total / weight if normalize else total
