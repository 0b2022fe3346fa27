"""Confusion matrices."""

from __future__ import annotations

from typing import Literal

import numpy as np

from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.counts import margins
from fastmetrics._inputs.arrays import numeric
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.labels import as_labels, label_list, locate, same_family, show
from fastmetrics._inputs.matrices import is_matrix
from fastmetrics._inputs.options import one_of
from fastmetrics._summaries.counts.counting import Counts
from fastmetrics._types import Array, ArrayLike
from fastmetrics.classification._counting import (
    chosen_classes,
    count_any,
    count_dtype,
    count_indicators,
    count_labels,
)
from fastmetrics.classification._parameters import documented

_AXES = {"true": 1, "pred": 0, "all": None}


def matrix_counts(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    labels: ArrayLike | None,
    sample_weight: ArrayLike | None,
    first: str = "y_true",
    second: str = "y_pred",
) -> Counts:
    """Counts with a matrix, of the rows whose truth and prediction are both among ``labels``."""
    if labels is None:
        return count_labels(y_true, y_pred, sample_weight, True, first, second)
    truth, pred = as_labels(y_true, first), as_labels(y_pred, second)
    classes = label_list(labels, truth.dtype if len(truth.codes) else None)
    wanted = np.unique(classes)
    if len(wanted) < len(classes):
        raise ValueError(f"labels must be distinct, got {show(classes)}.")
    if len(truth.codes) and (locate(wanted, truth.present()) < 0).all():
        raise ValueError(f"None of labels ({show(classes)}) occurs in {first}.")
    if len(pred.codes):
        same_family(classes.dtype, "labels", pred.dtype, second)
    # Each label becomes its place in `wanted`. All others become -1, which is left out after the count.
    true_places = truth.positions(wanted)[:] if len(truth.codes) else ()
    predicted_places = pred.positions(wanted)[:] if len(pred.codes) else ()
    counts = count_labels(true_places, predicted_places, sample_weight, True, first, second)
    return Counts(classes, counts.select(wanted.searchsorted(classes)).cells, True)


def _without_last_column(cells: Array) -> Array:
    """The contiguous matrix. A large one takes the cells' own memory, as new memory is slow to touch."""
    size = len(cells)
    if size <= 256 or not cells.flags.c_contiguous:
        return cells[:, :-1].copy()
    matrix = cells.reshape(-1)[: size * size].reshape(size, size)
    for start in range(0, size, 16):  # NumPy copies overlapping rows through a buffer, so they must be few.
        matrix[start : start + 16] = cells[start : start + 16, :-1]
    return matrix


@documented
def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: Literal["true", "pred", "all"] | None = None,
) -> Array:
    """Rows counted by true class (down) and predicted class (across).

    Parameters
    ----------
    {label_vectors}
    labels : array-like, optional
        The classes, in the order of the matrix. Rows with another label are left out. By default, all that
        occur, sorted.
    {sample_weight}
    normalize : {"true", "pred", "all"}, optional
        Divide by the total of each true class, of each predicted class, or of all rows.

    Returns
    -------
    ndarray of shape (classes, classes)
        The counts: integers, unless they are normalised or the weights are floats.

    Examples
    --------
    >>> fm.confusion_matrix(["a", "a", "b", "b"], ["a", "b", "b", "b"])
    array([[1, 1],
           [0, 2]])
    """
    matrix = _without_last_column(matrix_counts(y_true, y_pred, labels, sample_weight).cells[0])
    if normalize is not None:
        one_of(normalize, "normalize", _AXES)
        matrix = ratio(matrix, matrix.sum(axis=_AXES[normalize], keepdims=True), 0.0)
    if len(matrix) == 1:
        warn(
            "Only one label occurs, so the confusion matrix has one cell. Pass all classes as labels.",
            UserWarning,
        )
    return matrix


@documented
def multilabel_confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    samplewise: bool = False,
) -> Array:
    """A two-class confusion matrix for each class against the rest.

    Parameters
    ----------
    {labels_or_indicators}
    {sample_weight}
    {chosen_labels}
    samplewise : bool, default False
        Give a matrix for each row of indicators, and not for each column.

    Returns
    -------
    ndarray of shape (classes, 2, 2) or (rows, 2, 2)
        ``[[tn, fp], [fn, tp]]`` for each.

    Examples
    --------
    >>> fm.multilabel_confusion_matrix(["a", "a", "b", "b"], ["a", "b", "b", "b"]).tolist()
    [[[2, 0], [1, 1]], [[1, 1], [0, 2]]]
    """
    if samplewise:
        return _matrices_of_rows(y_true, y_pred, sample_weight, labels)
    counts = count_any(y_true, y_pred, sample_weight)
    m = margins(counts, chosen_classes(counts, labels), dtype=None)
    cells = np.stack([m.tn[0], m.fp[0], m.fn[0], m.tp[0]], axis=-1)
    return cells.astype(count_dtype(sample_weight), copy=False).reshape(-1, 2, 2)


def _matrices_of_rows(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None, labels: ArrayLike | None
) -> Array:
    if not is_matrix(y_true):
        raise ValueError(
            "samplewise=True needs matrices of label indicators, but y_true is a vector of labels."
        )
    counts, (tp, fp, fn) = count_indicators(y_true, y_pred, sample_weight, labels)
    chosen = chosen_classes(counts, labels)
    columns = len(counts.classes if chosen is None else chosen)
    cells = np.stack([columns - tp - fp - fn, fp, fn, tp], axis=-1).reshape(-1, 2, 2)
    if sample_weight is None:
        return cells.astype(np.int64)
    w = numeric(sample_weight, "sample_weight")
    fits_integers = w.dtype.kind != "f" and int(w.max()) * columns < 2**63
    return cells * w[:, None, None].astype(np.int64 if fits_integers else np.float64)
