"""What the table says about a metric, and what its formula knows about the call."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._formulas.intervals import UnseenErrors
from fastmetrics._inputs.batch import Layout, Schema
from fastmetrics._inputs.groups import Key
from fastmetrics._inputs.labels import positive_label
from fastmetrics._summaries.kind import AnyKind, Summary
from fastmetrics._types import Array, Label

UNIT, SIGNED, UP_TO_ONE, ANY_NUMBER = (0.0, 1.0), (-1.0, 1.0), (-math.inf, 1.0), (-math.inf, math.inf)
"""The bounds of metrics."""
NO_WEIGHT = "the rows have no weight"


class Context(NamedTuple):
    """What formulas need to know about the call."""

    pos_label: Label | None = None
    labels: Array | None = None
    schema: Schema = Schema(Layout())

    @property
    def positive(self) -> Label | None:
        """The positive class among the counted labels, which are flags if a threshold decided them."""
        return 1 if self.schema.layout.thresholded else self.pos_label

    @property
    def scale(self) -> Array | None:
        """All the counted labels that could occur, in order; None if only those that do are known."""
        return None if self.schema.layout.thresholded else self.labels

    @property
    def averaged(self) -> Array | None:
        """The counted labels that an average takes in; None for those that are true or predicted in some row."""
        # Beside a matrix, labels only names the columns.
        if self.labels is None or self.schema.column_classes:
            return None
        if not self.schema.layout.thresholded:
            return self.labels
        positive = positive_label(self.schema.binary_labels, self.pos_label)
        listed = self.labels.tolist()
        others = [label for label in (*self.schema.binary_labels, *listed) if label != positive]
        # A label that is neither of the two classes gets a flag that no row has.
        return np.array([1 if label == positive else 0 if label == others[0] else 2 for label in listed])


class ByQuery(NamedTuple):
    """Each query's key, its number of rows, and a metric's value for it, which is NaN if it is left out."""

    key: Key
    rows: Array
    values: Array


Formula: TypeAlias = Callable[[Summary, Context], Array]
"""From a summary to one value for each slot; NaN where the metric is undefined."""


class Recipe(NamedTuple):
    """How to compute one metric with its options fixed, and every fact about it that other code needs."""

    kind: AnyKind
    formula: Formula
    higher_is_better: bool | None
    """None if the best value lies in between, so that no model can be chosen by it."""
    undefined: str = NO_WEIGHT
    """Why its value is NaN, when it is."""
    bounds: tuple[float, float] = (0.0, math.inf)
    binary: bool = False
    """Whether it matters which of two classes is the positive one."""
    multilabel: bool = True
    """Whether it is defined for label indicators."""
    note: Callable[[Summary, Context], str | None] | None = None
    """Says what a reader should know about the value of the first slot."""
    cuts: Literal["corners", "all"] | None = None
    """Which thresholds can be the best: the corners of the ROC curve, or any. None if it cannot choose one."""
    calibration_curve: Callable[[Summary], tuple[Array, Array]] | None = None
    by_query: Callable[[Summary], ByQuery] | None = None
    """For a mean over queries, the values behind the summary of all rows."""
    fallible: bool = False
    """Whether the formula is a user's code, which may raise."""

    # The rest decides how its intervals and paired tests are made.
    has_interval: bool = True
    trials: Formula | None = None
    """For a bounded metric that is, or is like, a mean of proportions: their denominators, as (slots, parts)."""
    is_proportion: bool = False
    """Whether the metric is the share of its ``trials`` that succeed, each trial being one row."""
    is_mean: bool = False
    """Whether it is a mean of row values, or a monotone function of one, over rows that the truth chooses."""
    influence: Literal["always", "at_size"] | None = None
    """When derivatives by the rows' weights give its variance well: always, or only with thousands of rows.
    Otherwise the bootstrap does, which needs all rows at once."""
    has_leverage: bool = False
    """Whether outlying rows pull it toward themselves and so hide their influence, as in a fitted line. Then only
    the units that carry the variance of a difference count as degrees of freedom."""
    carried_by: Formula | None = None
    """The denominator of a ratio, which a few units can decide. Then only those count as degrees of freedom."""
    noise_adds: bool = False
    """Whether sampling noise can only raise it, where its true value is near 0."""
    fewest_units: Formula | None = None
    """For a metric that resampling biases, the rows or clusters that each slot needs for an interval or a test."""
    unseen_bias: Formula | None = None
    """How much too high it may be in a way that no resample shows, times the number of units."""
    is_best_of_many: bool = False
    """Whether it is the greatest of many noisy values, one for each threshold, and so biased upward."""
    small_class_bias: Formula | None = None
    """For an average over classes, its bias in units of value * (1 - value) / trials. With a few rows in a
    class the bootstrap finds only part of that, since it cannot draw the rows that are missing."""
    unexplained: Formula | None = None
    """For one minus a ratio, the mean loss that is the ratio's numerator."""
    delong: Callable[[Summary], Array | None] | None = None
    """DeLong's variance in each slot, or None for a summary that has none."""
    unseen_errors: UnseenErrors | None = None
    """How far it could move through classes in which no resample varies."""

    def why_undefined(self, context: Context) -> str:
        return NO_WEIGHT if context.schema.weightless else self.undefined
