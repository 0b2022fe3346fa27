"""Formulas over records of rank sums, transposed so that ``fields[i]`` is a number or an array."""

from __future__ import annotations

import numpy as np

from fastmetrics._formulas.arithmetic import ratio, weighted_mean
from fastmetrics._kernels.curves import (
    CONCORDANT,
    DISCORDANT,
    NEGATIVE,
    PARTIAL,
    POSITIVE,
    PRECISION,
    SPREAD_NEGATIVE,
    SPREAD_POSITIVE,
)
from fastmetrics._types import Array


def roc_auc(fields: Array) -> Array:
    """The chance that a positive outranks a negative, with half credit for a tie."""
    right = fields[CONCORDANT]
    return ratio(right, right + fields[DISCORDANT])


def partial_auc(fields: Array, max_fpr: float, index: int = 0) -> Array:
    """The area up to ``max_fpr``, scaled after McClish so that chance gives 0.5 and perfection 1."""
    area = np.minimum(ratio(fields[PARTIAL + index], fields[POSITIVE] * fields[NEGATIVE]), max_fpr)
    chance = 0.5 * max_fpr * max_fpr
    return 0.5 + 0.5 * (area - chance) / (max_fpr - chance)


def average_precision(fields: Array) -> Array:
    """The mean, over positives, of the precision at their score."""
    return np.minimum(ratio(fields[PRECISION], fields[POSITIVE]), 1.0)


def delong_variance(fields: Array) -> Array:
    """DeLong's variance of the AUC, from the spread of each row's share of the other class above it."""
    positive, negative, area = fields[POSITIVE], fields[NEGATIVE], roc_auc(fields)
    of_positives = ratio(fields[SPREAD_POSITIVE], positive * negative**2) - (1 - area) ** 2
    of_negatives = ratio(fields[SPREAD_NEGATIVE], negative * positive**2) - area**2
    return ratio(of_positives, positive - 1) + ratio(of_negatives, negative - 1)


def mean_over_problems(values: Array, fields: Array, weighted: bool, one_vs_one: bool = False) -> Array:
    """The mean of (binary problems, slots) values. One-vs-one leaves out the classes that do not occur."""
    if len(values) == 1:
        return values[0]
    positive, negative = fields[POSITIVE], fields[NEGATIVE]
    if one_vs_one:
        weights = ((positive > 0) & (negative > 0)) * (positive + negative if weighted else 1.0)
        return weighted_mean(values.T, weights.T)
    return weighted_mean(values.T, positive.T) if weighted else values.mean(axis=0)
