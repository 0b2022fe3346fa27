"""Metrics of the pairs of rows that share a cluster."""

from __future__ import annotations

import numpy as np

from fastmetrics._formulas import partitions
from fastmetrics._types import Array, ArrayLike
from fastmetrics.clustering._parameters import documented
from fastmetrics.clustering._tables import or_else, table_of


@documented
def pair_confusion_matrix(labels_true: ArrayLike, labels_pred: ArrayLike) -> Array:
    """Count the ordered pairs of rows by whether they share a true cluster, and a predicted one.

    Parameters
    ----------
    {partitions}

    Returns
    -------
    ndarray of shape (2, 2)
        Line 1 has the pairs that are together in the truth, and column 1 those that are in the prediction.

    Examples
    --------
    >>> fm.pair_confusion_matrix([0, 0, 1, 1], ["a", "a", "b", "c"]).tolist()
    [[8, 0], [2, 2]]
    """
    found = partitions.pairs(table_of(labels_true, labels_pred), np.int64)
    return np.concatenate([found.neither, found.only_predicted, found.only_true, found.both]).reshape(2, 2)


@documented
def rand_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The Rand index: the share of pairs of rows that both partitions put together, or both apart.

    Parameters
    ----------
    {partitions}

    Returns
    -------
    float
        The share, from 0 to 1. Without any pair it is 1.

    Examples
    --------
    >>> round(fm.rand_score([0, 0, 1, 1], ["a", "a", "b", "c"]), 4)
    0.8333
    """
    return or_else(partitions.rand(table_of(labels_true, labels_pred)), 1.0)


@documented
def adjusted_rand_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The Rand index, rescaled so that random clusters of the same sizes score 0 on average.

    Parameters
    ----------
    {partitions}

    Returns
    -------
    float
        From -0.5 to 1, which equal partitions score.

    Examples
    --------
    >>> round(fm.adjusted_rand_score([0, 0, 1, 1], ["a", "a", "b", "c"]), 4)
    0.5714
    """
    return or_else(partitions.adjusted_rand(table_of(labels_true, labels_pred)), 1.0)


@documented
def fowlkes_mallows_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The geometric mean of precision and recall, among the pairs of rows that share a cluster.

    Parameters
    ----------
    {partitions}

    Returns
    -------
    float
        From 0 to 1. It is 0 if either partition has no such pair.

    Examples
    --------
    >>> round(fm.fowlkes_mallows_score([0, 0, 1, 1], ["a", "a", "b", "c"]), 4)
    0.7071
    """
    return or_else(partitions.fowlkes_mallows(table_of(labels_true, labels_pred)), 0.0)
