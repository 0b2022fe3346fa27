"""Any function of predicted labels, at every threshold of some scores."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

import numpy as np

from fastmetrics import classification
from fastmetrics._docstrings import filled_from
from fastmetrics._inputs.arrays import Column, to_numpy, vector
from fastmetrics._inputs.domains import FINITE, WEIGHT, no_weight
from fastmetrics._types import Array, ArrayLike
from fastmetrics.ranking import confusion_matrix_at_thresholds
from fastmetrics.ranking._scoring import labels_and_scores

_OF_COUNTS = (
    classification.accuracy_score,
    classification.balanced_accuracy_score,
    classification.class_likelihood_ratios,
    classification.cohen_kappa_score,
    classification.confusion_matrix,
    classification.f1_score,
    classification.fbeta_score,
    classification.hamming_loss,
    classification.jaccard_score,
    classification.matthews_corrcoef,
    classification.precision_score,
    classification.recall_score,
    classification.zero_one_loss,
)
"""These give the same for four weighted rows, one for each confusion count, as for all the rows."""

Rows: TypeAlias = "tuple[Array, Array, Array | None]"
"""The truth, the prediction and the weights for one call."""


def _as_counts(y: Array, scores: Array, w: Array | None) -> tuple[Iterator[Rows], Array]:
    *counts, thresholds = confusion_matrix_at_thresholds(y, scores, sample_weight=w)
    table = np.stack(counts, axis=1).astype(np.int64 if w is None else np.float64)
    truth, pred = np.array([0, 0, 1, 1], y.dtype), np.array([0, 1, 0, 1], np.int32)
    # A cell without rows is left out, since it would bring in its labels.
    return ((truth[used], pred[used], line[used]) for line, used in zip(table, table > 0)), thresholds


def _as_rows(y: Array, scores: Array, w: Array | None) -> tuple[Iterator[Rows], Array]:
    """The rows from the highest score down, with equal scores in their order."""
    order = len(scores) - 1 - scores[::-1].argsort(kind="stable")[::-1]
    y, scores, w = y[order], scores[order], None if w is None else w[order]
    ends = np.flatnonzero(np.append(scores[1:] != scores[:-1], True)) + 1
    flags = np.repeat(np.array([1, 0], np.int32), len(y))  # Each prediction is a window on these.
    return ((y, flags[len(y) - end : 2 * len(y) - end].copy(), w) for end in ends), scores[ends - 1]


def _checked_weights(w: Column | None) -> Array | None:
    WEIGHT.check(w, "sample_weight")
    if w is not None and not w[:].any():
        raise no_weight()
    return None if w is None else w[:]


@filled_from({})
def metric_at_thresholds(
    y_true: ArrayLike,
    y_score: ArrayLike,
    metric_func: Callable[..., object],
    *,
    sample_weight: ArrayLike | None = None,
    metric_params: Mapping[str, object] | None = None,
) -> tuple[Array, Array]:
    """A function of predicted labels at each distinct score, where ``y_score >= threshold`` is predicted as 1.

    This package's functions of labels, such as ``f1_score``, need only the confusion counts at each threshold.
    Any other function reads all the rows each time, so that its cost grows as their square.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
        The true labels.
    y_score : array-like of shape (rows,)
        The scores of the class 1.
    metric_func : callable
        It is called as ``metric_func(y_true, y_pred, **metric_params)``, and with ``sample_weight`` if there is
        one. Rows without weight are left out.
    {sample_weight}
    metric_params : dict, optional
        Further keywords for ``metric_func``.

    Returns
    -------
    metric_values : ndarray
        What the function gave, with the thresholds along the first axis.
    thresholds : ndarray
        The distinct scores from the highest down.

    Examples
    --------
    >>> fm.metric_at_thresholds([0, 1, 1], [0.2, 0.6, 0.9], fm.recall_score)
    (array([0.5, 1. , 1. ]), array([0.9, 0.6, 0.2]))
    """
    if not callable(metric_func):
        raise ValueError(
            f"metric_func must be a function of the truth and a prediction, got {metric_func!r}."
        )
    truth, scores, given_weights = labels_and_scores(y_true, y_score, sample_weight)
    FINITE.check(vector(scores, "y_score"), "y_score")
    y, w, options = to_numpy(y_true, "y_true"), _checked_weights(given_weights), dict(metric_params or {})
    if w is not None and not w.all():
        y, scores, w = y[w > 0], scores[w > 0], w[w > 0]
    is_binary = y.dtype.kind in "biuf" and {0, 1}.issuperset(truth.present().tolist())
    by_counts = is_binary and metric_func in _OF_COUNTS and "sample_weight" not in options
    calls, thresholds = _as_counts(y, scores, w) if by_counts else _as_rows(y, scores, w)
    values = [
        metric_func(truths, preds, **(options if weights is None else options | {"sample_weight": weights}))
        for truths, preds, weights in calls
    ]
    return np.asarray(values), thresholds
