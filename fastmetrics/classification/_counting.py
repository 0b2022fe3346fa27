"""From the arguments of a label metric to their counts."""

from __future__ import annotations

import math

import numpy as np

from fastmetrics._inputs.arrays import ArrayLike, Column, is_sparse, same_length, weights
from fastmetrics._inputs.domains import INDICATOR, WEIGHT, no_weight
from fastmetrics._inputs.labels import as_labels, label_list, show
from fastmetrics._inputs.matrices import as_matrix, dense_indicators, is_matrix, paired_by_name, same_shape
from fastmetrics._kernels.compile import Array
from fastmetrics._summaries.counts import Counts, count, count_weights
from fastmetrics._summaries.indicators import count_dense, count_sparse


def count_labels(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sample_weight: ArrayLike | None,
    square: bool = False,
    first: str = "y_true",
    second: str = "y_pred",
) -> Counts:
    """The counts of two vectors of labels, which errors call ``first`` and ``second``."""
    truth, pred = as_labels(y_true, first), as_labels(y_pred, second)
    same_length(len(truth.codes), len(pred.codes), second, first)
    w = None if sample_weight is None else count_weights(sample_weight, len(truth.codes))
    return _with_weight(
        count(truth, pred, w, lambda: WEIGHT.check(w, "sample_weight"), None, math.inf if square else 0), w
    )


def count_indicators(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None, labels: ArrayLike | None = None
) -> tuple[Counts, Array]:
    """The counts of two indicator matrices by column, and each row's TP, FP and FN among ``labels``."""
    if not (is_matrix(y_true) and is_matrix(y_pred)):
        raise ValueError(
            "y_true and y_pred must both be matrices of label indicators, or both vectors of labels."
        )
    y_pred = as_matrix(paired_by_name(y_true, y_pred), "y_pred")
    y_true = as_matrix(y_true, "y_true")
    rows, size = same_shape(y_true, y_pred, "y_pred")
    w = weights(sample_weight, rows)

    def check() -> None:
        WEIGHT.check(w, "sample_weight")
        INDICATOR.check(y_true, "y_true")
        INDICATOR.check(y_pred, "y_pred")

    if is_sparse(y_true) or is_sparse(y_pred):
        counts, per_row = count_sparse(y_true, y_pred, (rows, size), w, check)
    else:
        counts, per_row = count_dense(
            dense_indicators(y_true, "y_true"), dense_indicators(y_pred, "y_pred"), w, check
        )
    columns = chosen_classes(counts, labels)
    if columns is not None:
        chosen = [
            matrix[:, columns if len(columns) > 1 else columns.repeat(2)] for matrix in (y_true, y_pred)
        ]
        per_row = count_indicators(chosen[0], chosen[1], None)[1] // (1 if len(columns) > 1 else 2)
    return _with_weight(counts, w), per_row


def count_any(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None) -> Counts:
    """The counts of labels or of label indicators."""
    if is_matrix(y_true) or is_matrix(y_pred):
        return count_indicators(y_true, y_pred, sample_weight)[0]
    return count_labels(y_true, y_pred, sample_weight)


def _with_weight(counts: Counts, w: Column | None) -> Counts:
    if w is not None and not counts.cells[..., :-1].any():
        raise no_weight()
    return counts


def chosen_classes(counts: Counts, labels: ArrayLike | None) -> Array | None:
    """The ``labels`` argument, checked against the data."""
    if labels is None:
        return None
    classes = label_list(labels, counts.classes.dtype)
    if not counts.multilabel:
        return classes
    if classes.min() < 0 or classes.max() >= len(counts.classes):
        raise ValueError(f"labels must be column numbers below {len(counts.classes)}, got {show(classes)}.")
    return classes.astype(np.int64)


def count_dtype(sample_weight: ArrayLike | None) -> type:
    """The dtype in which scikit-learn returns counts for each class."""
    return np.int64 if sample_weight is None else np.float64
