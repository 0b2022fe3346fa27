"""Confusion matrices."""

from __future__ import annotations

from typing import Literal

import numpy as np

from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.counts import margins
from fastmetrics._inputs.arrays import ArrayLike, numeric
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.labels import as_labels, label_list, locate, show
from fastmetrics._inputs.matrices import is_matrix
from fastmetrics._inputs.options import one_of
from fastmetrics._kernels.compile import Array
from fastmetrics._summaries.counts import Counts
from fastmetrics.classification._counting import (
    chosen_classes,
    count_any,
    count_dtype,
    count_indicators,
    count_labels,
)

_AXES = {"true": 1, "pred": 0, "all": None}


def square_counts(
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
    label_list(classes, pred.dtype if len(pred.codes) else None)
    places = [column.positions(wanted)[:] if len(column.codes) else () for column in (truth, pred)]
    counts = count_labels(
        places[0], places[1], sample_weight, True, first, second
    )  # Other labels count as -1.
    return Counts(classes, counts.select(wanted.searchsorted(classes)).cells, True)


def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: Literal["true", "pred", "all"] | None = None,
) -> Array:
    """Rows counted by true class (down) and predicted class (across), in sorted order or that of ``labels``.

    ``normalize`` divides by the total of each true class, of each predicted class, or of all.
    """
    matrix = square_counts(y_true, y_pred, labels, sample_weight).cells[0, :, :-1].copy()
    if normalize is not None:
        one_of(normalize, "normalize", _AXES)
        matrix = ratio(matrix, matrix.sum(axis=_AXES[normalize], keepdims=True), 0.0)
    if len(matrix) == 1:
        warn(
            "Only one label occurs, so the confusion matrix has one cell. Pass all classes as labels.",
            UserWarning,
        )
    return matrix


def multilabel_confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    samplewise: bool = False,
) -> Array:
    """``[[tn, fp], [fn, tp]]`` for each class against the rest, or with ``samplewise`` for each row."""
    w = None if sample_weight is None else numeric(sample_weight, "sample_weight")
    if not samplewise:
        counts = count_any(y_true, y_pred, w)
        m = margins(counts, chosen_classes(counts, labels), dtype=None)
        cells: Array = np.stack([m.tn[0], m.fp[0], m.fn[0], m.tp[0]], axis=-1).astype(
            count_dtype(w), copy=False
        )
    elif is_matrix(y_true):
        counts, (tp, fp, fn) = count_indicators(y_true, y_pred, w, labels)
        size = len(counts.classes if labels is None else labels)
        cells = np.stack([size - tp - fp - fn, fp, fn, tp], axis=-1)
        whole = w is None or (w.dtype.kind != "f" and int(w.max()) * size < 2**63)
        cells = cells.astype(np.int64 if whole else np.float64, copy=False)
        cells = cells if w is None else cells * w[:, None].astype(cells.dtype)
    else:
        raise ValueError(
            "samplewise=True needs matrices of label indicators, but y_true is a vector of labels."
        )
    return cells.reshape(-1, 2, 2)
