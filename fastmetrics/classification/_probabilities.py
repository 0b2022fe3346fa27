"""Metrics of predicted probabilities."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from fastmetrics._formulas.curves import calibration
from fastmetrics._inputs.arrays import (
    FLOAT64,
    FLOATS,
    Column,
    native,
    numeric,
    same_length,
    vector,
    weights,
)
from fastmetrics._inputs.domains import PROBABILITY, WEIGHT, no_weight
from fastmetrics._inputs.labels import Flags, Labels, as_labels
from fastmetrics._inputs.matrices import class_scores, is_matrix, one_hot_columns, paired_by_name, two_columns
from fastmetrics._inputs.options import integer, one_of
from fastmetrics._summaries.ranks.quantiles import quantiles
from fastmetrics._summaries.sums import losses
from fastmetrics._summaries.sums.adding import Sum, is_spoiled
from fastmetrics._summaries.sums.class_scores import forecast_losses
from fastmetrics._types import Array, ArrayLike, Label
from fastmetrics.classification._parameters import documented

Losses: TypeAlias = "tuple[Array, Column, Column | None]"
"""The state of a sum of losses, with the column of each row's true class and its weight."""


def _of_flags(kind: Sum, flags: Flags, p: Array, w: Column | None, name: str = "y_proba") -> Array:
    """The sum over one column of probabilities, which are those of the flagged class."""
    state = kind.of(flags.column, native(p, FLOATS, FLOAT64), w)
    if is_spoiled(state):
        flags.check_with(PROBABILITY, p, name, w)
    return state


def _of_columns(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    p: Array,
    labels: ArrayLike | None,
    sample_weight: ArrayLike | None,
    brier: bool,
) -> Losses:
    """The sum of log losses or of Brier losses. ``p`` holds the numbers of ``y_proba``, a matrix."""
    if is_matrix(y_true):
        p = numeric(paired_by_name(y_true, y_proba, "y_proba"), "y_proba")
        codes: Column = one_hot_columns(y_true, p, "y_proba")
    else:
        _, codes, p = class_scores(_labels(y_true, p), labels, y_proba, p, "y_proba")
    w = weights(sample_weight, len(p))
    kind, y, values = forecast_losses(codes, p, brier)
    state = kind.of(y, values, w)
    if is_spoiled(state):
        PROBABILITY.check(p, "y_proba")
        WEIGHT.check(w, "sample_weight")
    return state, codes, w


def _labels(y_true: ArrayLike, p: Array, name: str = "y_proba") -> Labels:
    truth = as_labels(y_true, "y_true")
    same_length(len(truth.codes), len(p), name)
    return truth


def mean_loss(state: Array, normalize: bool = True) -> float:
    total, weight = state.item(0), state.item(1)
    if not weight:
        raise no_weight()
    return total / weight if normalize else total


def log_losses(
    y_true: ArrayLike, y_proba: ArrayLike, p: Array, labels: ArrayLike | None, sample_weight: ArrayLike | None
) -> Losses:
    if p.ndim == 2:
        return _of_columns(y_true, y_proba, p, labels, sample_weight, brier=False)
    try:
        flags = two_columns(_labels(y_true, p), labels, "y_proba")
    except ValueError:
        if not is_matrix(y_true):  # Asked only now, so that the usual call does not pay for it.
            raise
        two_wide = np.stack([p, p], axis=1)  # The shape that a one-hot truth must have.
        flags = Flags(as_labels(one_hot_columns(y_true, two_wide, "y_proba"), "y_true"))
    w = weights(sample_weight, len(p))
    return _of_flags(losses.log_loss(p.dtype), flags, p, w), flags.column, w


def brier_losses(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    p: Array,
    labels: ArrayLike | None,
    sample_weight: ArrayLike | None,
    pos_label: Label | None,
) -> Losses:
    """Summed over the columns that ``p`` has."""
    if p.ndim == 2:
        return _of_columns(y_true, y_proba, p, labels, sample_weight, brier=True)
    truth = _labels(y_true, p)
    # As in scikit-learn, the greater of two numbers is positive, but text needs pos_label.
    flags = Flags(truth, pos_label, greater=truth.dtype.kind not in "UO")
    if pos_label is None and flags.classes in ((0,), (-1,)):  # Alone, these are still negative.
        flags = Flags(truth)
    w = weights(sample_weight, len(p))
    return _of_flags(losses.BRIER, flags, p, w), flags.column, w


@documented
def log_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """The mean of -log of the probability given to the true class.

    Probabilities are clipped at the epsilon of their dtype, so that the loss stays finite.

    Parameters
    ----------
    {probabilities}
    {normalize}
    {sample_weight}
    {column_labels}

    Returns
    -------
    float
        The loss in nats, from 0 up.

    Examples
    --------
    >>> round(fm.log_loss([0, 1], [0.2, 0.8]), 4)
    0.2231
    >>> round(fm.log_loss(["b"], [[0.25, 0.5, 0.25]], labels=["a", "b", "c"]), 4)
    0.6931
    """
    state, _, _ = log_losses(y_true, y_proba, numeric(y_proba, "y_proba"), labels, sample_weight)
    return mean_loss(state, normalize)


@documented
def brier_score_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Label | None = None,
    labels: ArrayLike | None = None,
    scale_by_half: bool | Literal["auto"] = "auto",
) -> float:
    """The mean squared distance of the probabilities from the one-hot truth.

    Parameters
    ----------
    {probabilities}
    {sample_weight}
    pos_label : label, optional
        The class that a vector of probabilities belongs to. Labels of text need it.
    {column_labels}
    scale_by_half : bool or "auto", default "auto"
        Whether to halve the loss, which puts it between 0 and 1. "auto" does so for two classes.

    Returns
    -------
    float
        The loss, from 0 to 2, or to 1 if it is halved.

    Examples
    --------
    >>> fm.brier_score_loss([0, 1], [0.5, 1.0])
    0.125
    """
    if not isinstance(scale_by_half, np.bool_):
        one_of(scale_by_half, "scale_by_half", ("auto", True, False))
    p = numeric(y_proba, "y_proba")
    state, _, _ = brier_losses(y_true, y_proba, p, labels, sample_weight, pos_label)
    loss = mean_loss(state) if p.ndim == 2 else 2 * mean_loss(state)  # The other class's column errs as much.
    halve = (p.ndim == 1 or p.shape[1] == 2) if scale_by_half == "auto" else scale_by_half
    return loss / 2 if halve else loss


@documented
def calibration_curve(
    y_true: ArrayLike,
    y_prob: ArrayLike,
    *,
    pos_label: Label | None = None,
    n_bins: int = 5,
    strategy: Literal["uniform", "quantile"] = "uniform",
) -> tuple[Array, Array]:
    """How often the positive class occurs among rows with like probabilities.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
        The true labels, of at most two classes.
    y_prob : array-like of shape (rows,)
        The probability of the positive class.
    {positive_label}
    n_bins : int, default 5
        How many bins to cut the probabilities into. One on an edge belongs to the bin below.
    strategy : {"uniform", "quantile"}, default "uniform"
        Whether the bins have equal widths, or equal numbers of rows.

    Returns
    -------
    prob_true, prob_pred : ndarray
        The share of positives and the mean probability, in each bin that has rows.

    Examples
    --------
    >>> fm.calibration_curve([0, 0, 0, 1], [0.1, 0.3, 0.7, 0.9], n_bins=2)
    (array([0. , 0.5]), array([0.2, 0.8]))
    """
    one_of(strategy, "strategy", ("uniform", "quantile"))
    bins = losses.equal_bins(integer(n_bins, "n_bins", 1, losses.MAX_BINS))
    p = vector(numeric(y_prob, "y_prob"), "y_prob")
    flags = Flags(_labels(y_true, p, "y_prob"), pos_label)
    if strategy == "quantile":
        shares = bins.params * 100 / 100  # Rounded as scikit-learn's percentiles are, for the same edges.
        bins = losses.bins(quantiles(p, shares, lambda: PROBABILITY.check(p, "y_prob")))
    return calibration(_of_flags(bins, flags, p, None, "y_prob"))
