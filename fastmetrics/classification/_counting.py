"""From the arguments of a label metric to their counts."""

from __future__ import annotations

import math

import numpy as np

from fastmetrics._inputs.arrays import is_sparse, same_length, weights
from fastmetrics._inputs.domains import INDICATOR, WEIGHT, no_weight
from fastmetrics._inputs.labels import as_labels, label_list
from fastmetrics._inputs.matrices import (
    as_matrix,
    column_numbers,
    dense_indicators,
    is_matrix,
    paired_by_name,
    same_shape,
)
from fastmetrics._summaries.counts.counting import Counts, count, count_weights
from fastmetrics._summaries.counts.indicators import count_dense, count_sparse
from fastmetrics._types import Array, ArrayLike


def count_labels(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sample_weight: ArrayLike | None,
    whole_matrix: bool = False,
    first: str = "y_true",
    second: str = "y_pred",
) -> Counts:
    """The counts of two vectors of labels, which errors call ``first`` and ``second``."""
    truth, pred = as_labels(y_true, first), as_labels(y_pred, second)
    same_length(len(truth.codes), len(pred.codes), second, first)
    w = None if sample_weight is None else count_weights(sample_weight, len(truth.codes))
    most_classes_in_matrix = math.inf if whole_matrix else 0
    counts = count(truth, pred, w, lambda: WEIGHT.check(w, "sample_weight"), None, most_classes_in_matrix)
    return counts if w is None else _require_weight(counts)


def count_indicators(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None, labels: ArrayLike | None = None
) -> tuple[Counts, Array]:
    """The counts of two indicator matrices by column, and each row's TP, FP and FN among ``labels``."""
    if not (is_matrix(y_true) and is_matrix(y_pred)):
        raise ValueError(
            "y_true and y_pred must both be matrices of label indicators, or both vectors of labels."
        )
    truth = as_matrix(y_true, "y_true")
    pred = as_matrix(paired_by_name(y_true, y_pred), "y_pred")
    rows, size = same_shape(truth, pred, "y_pred")
    w = weights(sample_weight, rows)

    def check() -> None:
        WEIGHT.check(w, "sample_weight")
        INDICATOR.check(truth, "y_true")
        INDICATOR.check(pred, "y_pred")

    if is_sparse(truth) or is_sparse(pred):
        counts, per_row = count_sparse(truth, pred, (rows, size), w, check)
    else:
        counts, per_row = count_dense(
            dense_indicators(truth, "y_true"), dense_indicators(pred, "y_pred"), w, check
        )
    columns = chosen_classes(counts, labels)
    if columns is not None:
        # One column alone would be read as a vector of labels, so it is counted twice and halved.
        copies = 2 if len(columns) == 1 else 1
        columns = columns.repeat(copies)
        _, per_row = count_indicators(truth[:, columns], pred[:, columns], None)
        per_row //= copies
    return counts if w is None else _require_weight(counts), per_row


def count_any(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None) -> Counts:
    """The counts of labels or of label indicators."""
    if is_matrix(y_true) or is_matrix(y_pred):
        return count_indicators(y_true, y_pred, sample_weight)[0]
    return count_labels(y_true, y_pred, sample_weight)


def _require_weight(counts: Counts) -> Counts:
    if not counts.cells[..., :-1].any():  # The last cell only marks a class as seen.
        raise no_weight()
    return counts


def chosen_classes(counts: Counts, labels: ArrayLike | None) -> Array | None:
    """The ``labels`` argument, checked against the data."""
    if labels is None:
        return None
    classes = label_list(labels, counts.classes.dtype)
    return column_numbers(classes, len(counts.classes)) if counts.multilabel else classes


def count_dtype(sample_weight: ArrayLike | None) -> type:
    """The dtype in which scikit-learn returns counts for each class."""
    return np.int64 if sample_weight is None else np.float64
