"""Top-k accuracy."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.domains import FINITE, WEIGHT, no_weight
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.matrices import class_columns, class_scores
from fastmetrics._inputs.options import integer
from fastmetrics._summaries.sums import losses
from fastmetrics._summaries.sums.adding import is_spoiled
from fastmetrics._summaries.sums.class_scores import top_hits
from fastmetrics._types import Array, ArrayLike
from fastmetrics.ranking._parameters import documented
from fastmetrics.ranking._scoring import labels_and_scores, ranks

_TOO_WIDE = "LQg"
"""uint64 and long double, whose close scores would tie as float64."""


def _hits_of_two_classes(codes: Array, scores: Array, k: int) -> Array:
    """Whether each row is a hit, given only the scores of the greater class."""
    low, high = scores.min(), scores.max()
    if not (np.isfinite(low) and np.isfinite(high)):
        FINITE.check(scores, "y_score")
    if k > 1:
        return np.ones(len(scores), bool)
    probabilities = low >= 0 and high <= 1
    return (scores > (0.5 if probabilities else 0)) == codes


@documented
def top_k_accuracy_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """The share of rows whose true class is among the ``k`` best scored.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
        The true labels.
    y_score : array-like of shape (rows, classes) or (rows,)
        A column of scores for each class, in sorted order or named as the classes. Of equal scores, that of
        the greater class ranks higher. Two classes may have one score for each row instead, which is cut at
        0.5 if all lie in [0, 1] and otherwise at 0.
    k : int, default 2
        How many of the best scored classes count as a hit.
    normalize : bool, default True
        With False, return the weight of the hits and not their share.
    {sample_weight}
    {column_labels}

    Returns
    -------
    float
        The share, or the weight, of the hits.

    Examples
    --------
    >>> scores = [[0.3, 0.6, 0.1], [0.1, 0.8, 0.1], [0.5, 0.3, 0.2], [0.1, 0.2, 0.7]]
    >>> fm.top_k_accuracy_score([0, 1, 2, 2], scores, k=2)
    0.75
    """
    k = integer(k, "k", 1)
    truth, scores, w = labels_and_scores(y_true, y_score, sample_weight)
    if scores.ndim == 1:
        classes, codes = class_columns(truth, labels, 2, "y_score")
    else:
        classes, codes, scores = class_scores(truth, labels, y_score, scores, "y_score")
    if k >= len(classes):
        warn(f"k={k} covers all {len(classes)} classes, so every row is a hit.")
    if scores.ndim == 1:
        hits = _hits_of_two_classes(codes[:], scores, k)
    else:
        comparable = ranks(scores) if scores.dtype.char in _TOO_WIDE else scores
        hits = top_hits(codes, comparable, min(k, len(classes)))
    state = losses.GIVEN.of(hits, hits, w)
    if is_spoiled(state):
        FINITE.check(scores, "y_score")
        WEIGHT.check(w, "sample_weight")
    total, weight = state[0, 0].tolist()
    if not weight:
        raise no_weight()
    return total / weight if normalize else total
