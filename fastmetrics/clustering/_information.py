"""Metrics of the information that two partitions share."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np

from fastmetrics._formulas import partitions
from fastmetrics._formulas.partitions import AverageMethod, information
from fastmetrics._inputs.arrays import is_sparse, numeric
from fastmetrics._inputs.domains import WEIGHT
from fastmetrics._inputs.options import real
from fastmetrics._summaries.contingency.table import Contingency, Sizes
from fastmetrics._types import Array, ArrayLike
from fastmetrics.clustering._parameters import documented
from fastmetrics.clustering._tables import or_else, table_of

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


def _given_table(contingency: ArrayLike) -> Contingency:
    if is_sparse(contingency):
        cells = cast("csr_matrix", contingency).tocoo(copy=True)
        cells.sum_duplicates()
        truth, pred, counts, shape = cells.row, cells.col, cells.data, cells.shape
        WEIGHT.check(counts, "The stored part of contingency")
    else:
        matrix = numeric(contingency, "contingency")
        if matrix.ndim == 1 and np.ndim(cast(Array, contingency)) == 1:
            raise ValueError(f"contingency must be a matrix, got shape {matrix.shape}.")
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        WEIGHT.check(matrix, "contingency")
        truth, pred = matrix.nonzero()
        counts, shape = matrix[truth, pred], matrix.shape
    if not counts.any():
        raise ValueError("contingency has no rows: at least one count must be positive.")
    sizes = Sizes(counts.astype(np.float64), np.array([0, len(counts)]))
    return Contingency(sizes, truth, pred, np.arange(shape[0]), np.arange(shape[1]))


def _both_single(found: partitions.Information) -> bool:
    """Whether both partitions have only one cluster."""
    return not (found.true.item() or found.predicted.item())


@documented
def mutual_info_score(
    labels_true: ArrayLike | None, labels_pred: ArrayLike | None, *, contingency: ArrayLike | None = None
) -> float:
    """How much a row's predicted cluster tells about its true one.

    It grows with the number of clusters even for random ones, which ``adjusted_mutual_info_score`` allows for.

    Parameters
    ----------
    {partitions}
    contingency : array-like or sparse matrix of shape (true clusters, predicted clusters), optional
        The rows that each pair of clusters shares. With it, the labels are ignored and may be None.

    Returns
    -------
    float
        The mutual information in nats, from 0 up.

    Examples
    --------
    >>> round(fm.mutual_info_score([0, 0, 1, 1], ["a", "a", "b", "c"]), 4)
    0.6931
    """
    if contingency is not None:
        return information(_given_table(contingency)).mutual.item()
    if labels_true is None or labels_pred is None:
        raise ValueError("labels_true and labels_pred are both needed, unless contingency is given.")
    return information(table_of(labels_true, labels_pred)).mutual.item()


@documented
def normalized_mutual_info_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, average_method: AverageMethod = "arithmetic"
) -> float:
    """The mutual information as a share of a mean of the two partitions' entropies.

    Parameters
    ----------
    {partitions}
    {average_method}

    Returns
    -------
    float
        From 0 to 1. A single cluster scores 1 against another, and otherwise 0.

    Examples
    --------
    >>> round(fm.normalized_mutual_info_score([0, 0, 1, 1], ["a", "a", "b", "c"]), 4)
    0.8
    """
    average = partitions.average_named(average_method)
    found = information(table_of(labels_true, labels_pred))
    return or_else(partitions.normalized_mutual_info(found, average), float(_both_single(found)))


@documented
def adjusted_mutual_info_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, average_method: AverageMethod = "arithmetic"
) -> float:
    """The mutual information, rescaled so that random clusters of the same sizes score 0 on average.

    Parameters
    ----------
    {partitions}
    {average_method}

    Returns
    -------
    float
        At most 1, which equal partitions score. A single cluster scores 0 against any other partition.

    Examples
    --------
    >>> round(fm.adjusted_mutual_info_score([0, 0, 1, 1], ["a", "a", "b", "c"]), 4)
    0.5714
    """
    average = partitions.average_named(average_method)
    table = table_of(labels_true, labels_pred)
    if (np.count_nonzero(table.true_sizes.values) == 1) != (
        np.count_nonzero(table.predicted_sizes.values) == 1
    ):
        return 0.0
    return or_else(partitions.adjusted_mutual_info(table, average), 1.0)


@documented
def homogeneity_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """How far each predicted cluster holds only one true one: mutual information / the truth's entropy.

    Parameters
    ----------
    {partitions}

    Returns
    -------
    float
        From 0 to 1. It is 1 if the truth has a single cluster.

    Examples
    --------
    >>> fm.homogeneity_score([0, 0, 1, 1], ["a", "a", "b", "c"])
    1.0
    """
    return or_else(partitions.homogeneity(information(table_of(labels_true, labels_pred))), 1.0)


@documented
def completeness_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """How far each true cluster lies in one predicted one: mutual information / the prediction's entropy.

    Parameters
    ----------
    {partitions}

    Returns
    -------
    float
        From 0 to 1. It is 1 if the prediction has a single cluster.

    Examples
    --------
    >>> round(fm.completeness_score([0, 0, 1, 1], ["a", "a", "b", "c"]), 4)
    0.6667
    """
    return or_else(partitions.completeness(information(table_of(labels_true, labels_pred))), 1.0)


@documented
def v_measure_score(labels_true: ArrayLike, labels_pred: ArrayLike, *, beta: float = 1.0) -> float:
    """The weighted harmonic mean of homogeneity and completeness.

    Parameters
    ----------
    {partitions}
    {beta}

    Returns
    -------
    float
        From 0 to 1. With ``beta=1``, it equals the default ``normalized_mutual_info_score``.

    Examples
    --------
    >>> round(fm.v_measure_score([0, 0, 1, 1], ["a", "a", "b", "c"]), 4)
    0.8
    """
    return homogeneity_completeness_v_measure(labels_true, labels_pred, beta=beta)[2]


@documented
def homogeneity_completeness_v_measure(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, beta: float = 1.0
) -> tuple[float, float, float]:
    """Homogeneity, completeness and the V-measure, from one pass over the rows.

    Parameters
    ----------
    {partitions}
    {beta}

    Returns
    -------
    homogeneity, completeness, v_measure : float
        Each from 0 to 1, as their own functions give them.

    Examples
    --------
    >>> np.round(fm.homogeneity_completeness_v_measure([0, 0, 1, 1], ["a", "a", "b", "c"]), 2)
    array([1.  , 0.67, 0.8 ])
    """
    beta = real(beta, "beta", 0)
    found = information(table_of(labels_true, labels_pred))
    return (
        or_else(partitions.homogeneity(found), 1.0),
        or_else(partitions.completeness(found), 1.0),
        or_else(partitions.v_measure(found, beta), 1.0),
    )
