"""The options that precision, recall, the F-scores and the Jaccard index share: which classes, which average."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.counts import Margins, Rate, margins, mean_over_classes, pooled
from fastmetrics._inputs.arrays import numeric
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.labels import positive_label, show
from fastmetrics._inputs.matrices import is_matrix
from fastmetrics._inputs.options import one_of
from fastmetrics._summaries.counts.counting import Counts
from fastmetrics._types import Array, ArrayLike, Label
from fastmetrics.classification._counting import chosen_classes, count_any, count_dtype, count_indicators

Average: TypeAlias = Literal["binary", "micro", "macro", "weighted", "samples"]
ZeroDivision: TypeAlias = Literal["warn"] | float

_NEEDED = {
    "precision": "predicted",
    "recall": "true",
    "f-score": "true or predicted",
    "jaccard": "true or predicted",
}
"""The rows without which each rate is undefined."""


class Rates:
    """The margins that one choice of ``labels`` and ``average`` refers to, and any rate of them."""

    def __init__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        labels: ArrayLike | None,
        pos_label: Label | None,
        average: Average | None,
        sample_weight: ArrayLike | None,
        zero_division: ZeroDivision,
    ) -> None:
        one_of(average, "average", (None, "binary", "micro", "macro", "weighted", "samples"))
        is_nan = zero_division != zero_division
        if not (zero_division in ("warn", 0, 1) or is_nan):
            raise ValueError(f"zero_division must be 'warn', 0, 1 or NaN, got {zero_division!r}.")
        if average != "binary" and pos_label not in (None, 1):
            warn(
                f"pos_label is ignored with average={average!r}. To score one class, use labels.", UserWarning
            )
        self.average, self._zero_division = average, zero_division
        self._row_weights: Array | None = None
        self.classes: Array | None = None
        """The classes that ``labels`` chose, if it did."""

        if average == "samples":
            self.counts, self.margins = _margins_of_rows(y_true, y_pred, sample_weight, labels)
            if sample_weight is not None:
                self._row_weights = numeric(sample_weight, "sample_weight").astype(float)
            return
        self.counts = count_any(y_true, y_pred, sample_weight)
        if average == "binary":
            self.margins = margins(self.counts, _positive_class(self.counts, pos_label))
        else:
            self.classes = chosen_classes(self.counts, labels)
            self.margins = margins(self.counts, self.classes)

    def of(self, rate: Rate, name: str, warns: bool = True) -> Array | float:
        """One rate: an array if ``average`` is None, and otherwise a float."""
        m, average = self.margins, self.average
        numerator, denominator = pooled(rate(m)) if average == "micro" else rate(m)
        fill = 0.0 if self._zero_division == "warn" else float(self._zero_division)
        if warns and self._zero_division == "warn" and not denominator.all():
            where = "in rows with no {} labels" if average == "samples" else "for classes with no {} rows"
            warn(
                f"{name.capitalize()} is ill-defined {where.format(_NEEDED[name])}, and is set to 0 there. "
                "Choose the value with zero_division."
            )
        values = ratio(numerator, denominator, fill)
        if average is None:
            return values[0]
        if average in ("binary", "micro"):
            return values.item()
        weights = m.tp + m.fn if average == "weighted" else self._row_weights
        return mean_over_classes(values, None, weights).item()

    def support(self, sample_weight: ArrayLike | None) -> Array:
        """The weight of each class in the truth."""
        return (self.margins.tp + self.margins.fn)[0].astype(count_dtype(sample_weight))


def _positive_class(counts: Counts, pos_label: Label | None) -> Array:
    """The one class that ``average="binary"`` scores, in an array."""
    classes = counts.classes.tolist()
    if counts.multilabel or len(classes) > 2:
        kind = "multilabel" if counts.multilabel else f"multiclass ({show(counts.classes)})"
        raise ValueError(f"The labels are {kind}, but average='binary'. Choose another average, or None.")
    if pos_label is None and len(classes) == 2:
        raise ValueError(f"pos_label=None is not a valid label: the labels are {show(classes)}.")
    positive = positive_label(classes, pos_label)
    if positive not in classes:
        return np.array([positive])
    at = classes.index(positive)
    return counts.classes[at : at + 1]  # In the dtype of the other classes, it is found faster.


def _margins_of_rows(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None, labels: ArrayLike | None
) -> tuple[Counts, Margins]:
    """The counts by column, and margins in which each row stands where a class would."""
    if not is_matrix(y_true):
        raise ValueError("average='samples' needs matrices of label indicators, but y_true is not one.")
    counts, per_row = count_indicators(y_true, y_pred, sample_weight, labels)
    tp, fp, fn = per_row[:, None]
    return counts, Margins(tp, fp, fn, lambda: len(counts.classes) - tp - fp - fn)
