"""Formulas over confusion counts. Arrays have classes on their last axis."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from fastmetrics._formulas.arithmetic import others, ratio, weighted_mean
from fastmetrics._inputs.labels import locate
from fastmetrics._inputs.options import real
from fastmetrics._kernels.counts import FN, FP, SEEN, TP
from fastmetrics._summaries.counts.counting import Counts
from fastmetrics._types import Array

KAPPA_POWERS = {"linear": 1, "quadratic": 2}


class Margins:
    """Each class against the rest. ``counted`` marks the classes that an average takes in; None is all."""

    __slots__ = ("_tn", "counted", "fn", "fp", "tp")

    def __init__(
        self, tp: Array, fp: Array, fn: Array, tn: Callable[[], Array], counted: Array | None = None
    ) -> None:
        self.tp, self.fp, self.fn, self._tn, self.counted = tp, fp, fn, tn, counted

    @property
    def tn(self) -> Array:
        return self._tn()


def margins(counts: Counts, classes: Array | None = None, dtype: type | None = float) -> Margins:
    """The margins of ``classes``; by default, of the classes that occur in each slot."""
    given = counts.as_margins().cells
    wanted = np.dtype(dtype or given.dtype)
    size, multilabel = len(counts.classes), counts.multilabel
    at = None if classes is None else locate(classes, counts.classes)
    if at is None:
        chosen = given[:, :size].astype(wanted, copy=False)
    elif len(at) == 1 and at[0] >= 0:  # A slice spares many groups a copy.
        chosen = given[:, at[0], None].astype(wanted, copy=False)
    else:
        chosen = given.take(at, axis=1).astype(wanted, copy=False)
        chosen[:, at < 0] = 0  # A class that never occurred is located at -1.

    def tn() -> Array:  # Few rates need it, so it is computed on demand.
        cells = given.astype(wanted, copy=False)
        rows = cells[:, size:] if multilabel else cells
        total = (rows[..., TP] + rows[..., FN]).sum(axis=-1, keepdims=True)
        tp, fp, fn = cells[:, :size, TP], cells[:, :size, FP], cells[:, :size, FN]
        # Where it can, TN comes from the other classes' cells: taken from the total, it could lose its digits.
        negatives = total - tp - fp - fn if multilabel else others(tp) + (others(fn) - fp)
        result = np.maximum(negatives, 0)
        return result if at is None else np.where(at >= 0, result[:, at], total)

    counted = chosen[..., SEEN] > 0 if at is None else None
    return Margins(chosen[..., TP], chosen[..., FP], chosen[..., FN], tn, counted)


def with_errors(counts: Counts, shares: Array) -> Counts:
    """The counts if each class missed this share of its hits; for a negative share, hit that of its misses."""
    cells, size = counts.as_margins().cells.astype(float), len(counts.classes)
    tp, fp, fn = (cells[:, :size, field] for field in (TP, FP, FN))
    missed = shares * np.where(shares > 0, tp, fn)
    if not counts.multilabel:  # A miss is another class's false positive.
        basis = tp + fn if shares.max() > 0 else fp
        fp += basis * others(ratio(missed, others(basis), 0.0))
    tp -= missed
    fn += missed
    return Counts(counts.classes, np.maximum(cells, 0), False)


Fraction: TypeAlias = "tuple[Array, Array]"
Rate: TypeAlias = Callable[[Margins], Fraction]
"""A rate gives its numerator and its denominator, so that a micro average can pool them."""


def precision(m: Margins) -> Fraction:
    return m.tp, m.tp + m.fp


def recall(m: Margins) -> Fraction:
    return m.tp, m.tp + m.fn


def specificity(m: Margins) -> Fraction:
    tn = m.tn
    return tn, tn + m.fp


def false_positive_rate(m: Margins) -> Fraction:
    return m.fp, m.fp + m.tn


def false_negative_rate(m: Margins) -> Fraction:
    return m.fn, m.fn + m.tp


def negative_predictive_value(m: Margins) -> Fraction:
    tn = m.tn
    return tn, tn + m.fn


def jaccard(m: Margins) -> Fraction:
    return m.tp, m.tp + m.fp + m.fn


def checked_beta(beta: float) -> float:
    """The option of an F-score. Infinity, which gives recall, is allowed."""
    return math.inf if beta == math.inf else real(beta, "beta", 0)


def fbeta(m: Margins, beta: float = 1.0) -> Fraction:
    beta_squared = beta * beta
    if beta_squared == math.inf:
        return recall(m)
    hits = (1 + beta_squared) * m.tp
    return hits, hits + beta_squared * m.fn + m.fp


def youden(m: Margins) -> Fraction:
    """TPR - FPR."""
    tp, fp, fn, tn = _scaled(m)
    return tp * tn - fp * fn, (tp + fn) * (tn + fp)


def positive_likelihood_ratio(m: Margins) -> Fraction:
    return ratio(*recall(m)), ratio(*false_positive_rate(m), 0.0)


def negative_likelihood_ratio(m: Margins) -> Fraction:
    return ratio(*false_negative_rate(m)), ratio(*specificity(m), 0.0)


def pooled(fraction: Fraction, counted: Array | None = None) -> Fraction:
    """One fraction for all classes together."""
    a, b = fraction if counted is None else (fraction[0] * counted, fraction[1] * counted)
    return a.sum(axis=-1), b.sum(axis=-1)


def mean_over_classes(values: Array, counted: Array | None, weights: Array | None = None) -> Array:
    """The mean of the values that are not NaN. If those have no weight, it is their plain mean."""
    usable = ~np.isnan(values)
    if counted is not None:
        usable = usable & counted
    plain = weighted_mean(values, usable)
    if weights is None:
        return plain
    weighted = weighted_mean(values, weights * usable)
    return np.where(np.isnan(weighted), plain, weighted)


def right_and_wrong(counts: Counts) -> Fraction:
    """The weight of the rows predicted rightly (every label of them), and of the others."""
    cells = counts.as_margins().cells
    sums = cells[:, -1] if counts.multilabel else cells.sum(axis=1)
    return sums[:, TP], sums[:, FN]


def accuracy(counts: Counts) -> Fraction:
    right, wrong = right_and_wrong(counts)
    return right, right + wrong


def zero_one_loss(counts: Counts) -> Fraction:
    right, wrong = right_and_wrong(counts)
    return wrong, right + wrong


def hamming_loss(counts: Counts) -> Fraction:
    wrong, total = zero_one_loss(counts)
    if not counts.multilabel:
        return wrong, total
    m = margins(counts)
    return (m.fp + m.fn).sum(axis=-1), total * len(counts.classes)


def balanced_accuracy(m: Margins, adjusted: bool = False) -> Array:
    """The mean recall of the classes in the truth. ``adjusted`` moves chance to 0."""
    hits, support = recall(m)
    classes = np.count_nonzero(support, axis=-1)
    total = ratio(hits, support, 0.0).sum(axis=-1)
    return ratio(total - 1, classes - 1) if adjusted else ratio(total, classes)


def _scaled(m: Margins) -> tuple[Array, Array, Array, Array]:
    """TP, FP, FN and TN over a power of two near the total, so that their products stay in range."""
    shift = -np.frexp((m.tp + m.fn).sum(axis=-1, keepdims=True))[1]
    return np.ldexp(m.tp, shift), np.ldexp(m.fp, shift), np.ldexp(m.fn, shift), np.ldexp(m.tn, shift)


def matthews(m: Margins) -> Array:
    """The correlation of the one-hot truth and prediction, from terms that do not cancel."""
    tp, fp, fn, tn = _scaled(m)
    of_truth, of_prediction = ((tp + fn) * (tn + fp)).sum(axis=-1), ((tp + fp) * (tn + fn)).sum(axis=-1)
    covariance = (tp * tn - fp * fn).sum(axis=-1)
    return ratio(covariance, np.sqrt(of_truth * of_prediction)).clip(-1, 1)


def kappa(m: Margins) -> Array:
    """1 - observed disagreement / disagreement by chance."""
    tp, fp, fn, tn = _scaled(m)
    return ratio((tp * tn - fp * fn).sum(axis=-1), ((tp + fn) * (tn + fn)).sum(axis=-1))


def weighted_kappa(counts: Counts, power: int, places: Array | None = None) -> Array:
    """Kappa where a disagreement costs the classes' distance in order to this power.

    ``places`` are theirs on the scale. By default, a class that a slot lacks takes up no place.
    """
    matrix = counts.matrix.astype(float)
    matrix = ratio(matrix, matrix.sum(axis=(1, 2), keepdims=True))
    place = (counts.cells[..., -1] > 0).cumsum(axis=-1) if places is None else places[None]
    cost = np.abs(place[:, :, None] - place[:, None, :]) ** power
    by_chance = matrix.sum(axis=2, keepdims=True) * matrix.sum(axis=1, keepdims=True)
    return 1 - ratio((cost * matrix).sum(axis=(1, 2)), (cost * by_chance).sum(axis=(1, 2)))
