"""From the arguments of a clustering metric to its contingency table, and from a formula to its result."""

from __future__ import annotations

import math

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, same_length
from fastmetrics._inputs.dictionaries import Coded, read_keys
from fastmetrics._inputs.domains import FINITE
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.factorize import factorize_read
from fastmetrics._inputs.labels import as_labels
from fastmetrics._kernels.pool import run
from fastmetrics._summaries.contingency.table import Clusters, Contingency, clusters_of, count
from fastmetrics._types import Array, ArrayLike

_ONE_ROW = Clusters(np.zeros(1, np.int64), 0, np.zeros(1, np.int64))


def _clusters(labels: ArrayLike, name: str, side_by_side: int = 1) -> Clusters:
    """As in scikit-learn, fractions are ids too, with a warning."""
    column = read_keys(labels, name)
    if not isinstance(column, Coded) and len(column):
        if column.dtype.kind == "f" and not np.isfinite(column).all():
            FINITE.check(column, name)
        if column.dtype.kind in "biu":
            return clusters_of(as_labels(column, name), side_by_side)
    codes, ids = factorize_read(column, name)
    if ids.dtype.kind == "f" and (ids != np.floor(ids)).any():
        warn(f"{name} has fractions. Each distinct value is taken for a cluster.", UserWarning)
    return Clusters(codes, 0, ids)


def _are_many_integers(labels: ArrayLike) -> bool:
    return isinstance(labels, np.ndarray) and labels.dtype.kind in "iu" and labels.size > CHUNK


def table_of(labels_true: ArrayLike, labels_pred: ArrayLike) -> Contingency:
    sides = (labels_true, "labels_true"), (labels_pred, "labels_pred")
    if _are_many_integers(labels_true) and _are_many_integers(labels_pred):
        # A thread for each side hashes quicker than two threads that must then agree on their codes.
        truth, pred = run(lambda side: _clusters(*sides[side], side_by_side=2), 2)
    else:
        truth, pred = _clusters(*sides[0]), _clusters(*sides[1])
    if not len(truth.codes) and not len(pred.codes):  # scikit-learn scores no rows just as it does one.
        return count(_ONE_ROW, _ONE_ROW)
    same_length(len(truth.codes), len(pred.codes), "labels_pred", "labels_true")
    return count(truth, pred)


def or_else(values: Array, stand_in: float) -> float:
    """The one slot's value, or scikit-learn's stand-in where it is undefined."""
    value = values.item()
    return stand_in if math.isnan(value) else value
