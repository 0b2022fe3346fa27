"""Holm's correction of p-values for testing many models."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastmetrics._types import Array
from fastmetrics.evaluation._report import add_columns
from fastmetrics.evaluation.intervals.comparison import Comparison


def holm(p_values: Array, tests: int) -> Array:
    """Adjust along the first axis, in a family of so many ``tests``. Those that are not given count as p = 1."""
    order = np.argsort(p_values, axis=0)  # NaN comes last, so it spoils no other.
    factors = np.maximum(tests - np.arange(len(p_values)), 1)
    scaled = (np.take_along_axis(p_values, order, axis=0).T * factors).T
    adjusted = np.empty_like(p_values)
    np.put_along_axis(adjusted, order, np.minimum(np.maximum.accumulate(scaled, axis=0), 1.0), axis=0)
    return adjusted


def adjust(comparisons: Sequence[Comparison], tests: int) -> None:
    """Correct over the models. Each metric, and each group, is a family of its own."""
    first = comparisons[0]
    for key in list(first):
        overall = holm(np.array([comparison[key].p_value for comparison in comparisons]), tests)
        for comparison, p_adjusted in zip(comparisons, overall.tolist()):
            comparison[key] = comparison[key]._replace(p_adjusted=p_adjusted)
        if first.groups:
            p_values = np.array([comparison.groups[f"{key}_p_value"] for comparison in comparisons])
            for comparison, column in zip(comparisons, holm(p_values, tests)):
                add_columns(comparison.groups, {f"{key}_p_adjusted": column})
