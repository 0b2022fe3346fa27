"""Metrics of predicted probabilities."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from fastmetrics._formulas.curves import calibration
from fastmetrics._inputs.arrays import (
    FLOAT64,
    NUMBERS,
    ArrayLike,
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
from fastmetrics._kernels.compile import Array
from fastmetrics._summaries import sums
from fastmetrics._summaries.classes import forecast_losses
from fastmetrics._summaries.ranked import quantiles


def _of_flags(kind: sums.Sum, flags: Flags, p: Array, w: Column | None, name: str = "y_proba") -> Array:
    state = kind.of(flags.column, native(p, NUMBERS, FLOAT64), w)
    if sums.is_spoiled(state):
        flags.check_with(PROBABILITY, p, name, w)
    return state


def _of_columns(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    p: Array,
    labels: ArrayLike | None,
    sample_weight: ArrayLike | None,
    brier: bool,
) -> Array:
    if is_matrix(y_true):
        p = numeric(paired_by_name(y_true, y_proba, "y_proba"), "y_proba")
        codes: Column = one_hot_columns(y_true, p, "y_proba")
    else:
        _, codes, p = class_scores(_labels(y_true, p), labels, y_proba, p, "y_proba")
    w = weights(sample_weight, len(p))
    kind, y, values = forecast_losses(codes, p, brier)
    state = kind.of(y, values, w)
    if sums.is_spoiled(state):
        PROBABILITY.check(p, "y_proba")
        WEIGHT.check(w, "sample_weight")
    return state


def _labels(y_true: ArrayLike, p: Array, name: str = "y_proba") -> Labels:
    truth = as_labels(y_true, "y_true")
    same_length(len(truth.codes), len(p), name)
    return truth


def _mean(state: Array, normalize: bool = True) -> float:
    weight = state.item(1)
    if not weight:
        raise no_weight()
    return state.item(0) / weight if normalize else state.item(0)


def log_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """The mean, or the sum, of -log of the probability given to the true class.

    ``y_proba`` has a column for each class in sorted order, or is the probability of the greater of two.
    """
    p = numeric(y_proba, "y_proba")
    if p.ndim == 2:
        return _mean(_of_columns(y_true, y_proba, p, labels, sample_weight, brier=False), normalize)
    try:
        flags = two_columns(_labels(y_true, p), labels, "y_proba")
    except ValueError:
        if not is_matrix(y_true):
            raise
        flags = Flags(as_labels(one_hot_columns(y_true, np.stack([p, p], axis=1), "y_proba"), "y_true"))
    return _mean(_of_flags(sums.log_loss(p.dtype), flags, p, weights(sample_weight, len(p))), normalize)


def brier_score_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    labels: ArrayLike | None = None,
    scale_by_half: bool | Literal["auto"] = "auto",
) -> float:
    """The mean squared distance of the probabilities from the one-hot truth; by default halved for two classes."""
    if not isinstance(scale_by_half, np.bool_):
        one_of(scale_by_half, "scale_by_half", ("auto", True, False))
    p = numeric(y_proba, "y_proba")
    if p.ndim == 2:
        loss = _mean(_of_columns(y_true, y_proba, p, labels, sample_weight, brier=True))
    else:
        truth = _labels(y_true, p)
        flags = Flags(truth, pos_label, greater=truth.dtype.kind not in "UO")
        if pos_label is None and flags.classes in ((0,), (-1,)):
            flags = Flags(truth)
        loss = 2 * _mean(_of_flags(sums.BRIER, flags, p, weights(sample_weight, len(p))))
    halve = (p.ndim == 1 or p.shape[1] == 2) if scale_by_half == "auto" else scale_by_half
    return loss / 2 if halve else loss


def calibration_curve(
    y_true: ArrayLike,
    y_prob: ArrayLike,
    *,
    pos_label: Any = None,
    n_bins: int = 5,
    strategy: Literal["uniform", "quantile"] = "uniform",
) -> tuple[Array, Array]:
    """The share of positives and the mean probability in each bin that has rows.

    Bins have equal widths, or with ``strategy="quantile"`` equal numbers of rows.
    """
    one_of(strategy, "strategy", ("uniform", "quantile"))
    bins = sums.equal_bins(integer(n_bins, "n_bins", 1, sums.MAX_BINS))
    p = vector(numeric(y_prob, "y_prob"), "y_prob")
    flags = Flags(_labels(y_true, p, "y_prob"), pos_label)
    if strategy == "quantile":
        bins = sums.bins(quantiles(p, bins.params * 100 / 100, lambda: PROBABILITY.check(p, "y_prob")))
    return calibration(_of_flags(bins, flags, p, None, "y_prob"))
