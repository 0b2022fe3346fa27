"""The hinge loss of decision values."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import numeric, same_length, weights
from fastmetrics._inputs.domains import FINITE, WEIGHT, no_weight
from fastmetrics._inputs.labels import Flags, Labels, as_labels, label_list
from fastmetrics._inputs.matrices import class_scores, two_columns
from fastmetrics._summaries.sums.adding import is_spoiled
from fastmetrics._summaries.sums.hinge import hinge_terms
from fastmetrics._types import Array, ArrayLike
from fastmetrics.classification._parameters import documented

_NAME = "pred_decision"


def _flags(truth: Labels, classes: Array | None) -> Flags:
    """The greater of two classes is positive. Alone, and without ``classes``, only 1 or True is."""
    if classes is not None and len(classes) > 1:
        return two_columns(truth, classes, _NAME)
    flags = Flags(truth, greater=True)
    if len(flags.classes) == 2 or flags.classes == (1,):
        return flags
    return Flags(as_labels(np.zeros(len(truth.codes), bool), "y_true"))


@documented
def hinge_loss(
    y_true: ArrayLike,
    pred_decision: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean of how far each row's margin falls short of 1.

    Of two classes, the margin is the decision value, negated for the lesser class. Of more, it is the true
    class's value minus the highest other one.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
        The true labels.
    pred_decision : array-like of shape (rows,) or (rows, classes)
        For two classes, the greater one's decision value. Otherwise a column for each class, in sorted order
        or named as the classes.
    labels : array-like, optional
        All the classes, in any order, if the truth may lack some.
    {sample_weight}

    Returns
    -------
    float
        The loss, from 0 up.

    Examples
    --------
    >>> fm.hinge_loss([-1, 1], [-2.0, 0.5])
    0.25
    """
    truth, scores = as_labels(y_true, "y_true"), numeric(pred_decision, _NAME)
    same_length(len(truth.codes), len(scores), _NAME)
    classes = None if labels is None else np.unique(label_list(labels, truth.dtype))
    flags = None
    if scores.ndim == 1:
        flags = _flags(truth, classes)
        codes = flags.column
    elif scores.shape[1] == 2:
        raise ValueError(f"{_NAME} has two columns: for two classes, pass the positive class's column.")
    else:
        _, codes, scores = class_scores(truth, classes, pred_decision, scores, _NAME)
    w = weights(sample_weight, len(scores))
    of, y, p = hinge_terms(codes, scores)
    state = of.of(y, p, w)
    if is_spoiled(state):
        if flags is not None:
            flags.check()
        FINITE.check(scores, _NAME)
        WEIGHT.check(w, "sample_weight")
    if not state.item(1):
        raise no_weight()
    return state.item(0) / state.item(1)
