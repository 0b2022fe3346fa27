"""Precision, recall, F-scores and the Jaccard index, for each class or averaged."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from functools import partial
from numbers import Real
from typing import Any, Literal, Protocol, TypeAlias, overload

import numpy as np

from fastmetrics._formulas import counts as formulas
from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.counts import Margins, Rate, margins, mean_over_classes, pooled
from fastmetrics._inputs.arrays import ArrayLike, numeric
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.labels import positive_label, show
from fastmetrics._inputs.matrices import is_matrix
from fastmetrics._inputs.options import one_of
from fastmetrics._kernels.compile import Array
from fastmetrics.classification._counting import chosen_classes, count_any, count_dtype, count_indicators

Average: TypeAlias = Literal["binary", "micro", "macro", "weighted", "samples"]
ZeroDivision: TypeAlias = 'Literal["warn"] | float'

_WITHOUT = {
    "precision": "predicted",
    "recall": "true",
    "f-score": "true or predicted",
    "jaccard": "true or predicted",
}


class Rates:
    """The margins that one choice of ``labels`` and ``average`` refers to, and any rate of them."""

    def __init__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        labels: ArrayLike | None,
        pos_label: Any,
        average: str | None,
        sample_weight: ArrayLike | None,
        zero_division: Any,
    ) -> None:
        one_of(average, "average", (None, "binary", "micro", "macro", "weighted", "samples"))
        if not (zero_division in ("warn", 0, 1) or zero_division != zero_division):
            raise ValueError(f"zero_division must be 'warn', 0, 1 or NaN, got {zero_division!r}.")
        if average != "binary" and pos_label not in (None, 1):
            warn(
                f"pos_label is ignored with average={average!r}. To score one class, use labels.", UserWarning
            )
        self.average, self.zero_division, self.shares = average, zero_division, None
        if average == "samples":
            if not is_matrix(y_true):
                raise ValueError(
                    "average='samples' needs matrices of label indicators, but y_true is not one."
                )
            self.counts, per_row = count_indicators(y_true, y_pred, sample_weight, labels)
            tp, fp, fn = per_row[:, None]
            self.margins = Margins(tp, fp, fn, lambda: len(self.counts.classes) - tp - fp - fn)
            self.shares = (
                None if sample_weight is None else numeric(sample_weight, "sample_weight").astype(float)
            )
            return
        self.counts = counts = count_any(y_true, y_pred, sample_weight)
        if average != "binary":
            self.classes = chosen_classes(counts, labels)
            self.margins = margins(counts, self.classes)
            return
        classes = counts.classes.tolist()
        if counts.multilabel or len(classes) > 2:
            kind = "multilabel" if counts.multilabel else f"multiclass ({show(counts.classes)})"
            raise ValueError(f"The labels are {kind}, but average='binary'. Choose another average, or None.")
        if pos_label is None and len(classes) == 2:
            raise ValueError(f"pos_label=None is not a valid label: the labels are {show(classes)}.")
        positive = positive_label(classes, pos_label)
        at = classes.index(positive) if positive in classes else -1
        self.margins = margins(counts, np.array([positive]) if at < 0 else counts.classes[at : at + 1])

    def of(self, rate: Rate, name: str, warns: bool = True) -> Any:
        """One rate: an array if ``average`` is None, and otherwise a float."""
        m, average = self.margins, self.average
        numerator, denominator = pooled(rate(m)) if average == "micro" else rate(m)
        fill = 0.0 if self.zero_division == "warn" else float(self.zero_division)
        if warns and self.zero_division == "warn" and not denominator.all():
            where = "in rows with no {} labels" if average == "samples" else "for classes with no {} rows"
            warn(
                f"{name.capitalize()} is ill-defined {where.format(_WITHOUT[name])}, and is set to 0 there. "
                "Choose the value with zero_division."
            )
        values = ratio(numerator, denominator, fill)
        if average is None:
            return values[0]
        if average in ("binary", "micro"):
            return values.item()
        return mean_over_classes(values, None, m.tp + m.fn if average == "weighted" else self.shares).item()

    def support(self, sample_weight: ArrayLike | None) -> Array:
        """The weight of each class in the truth."""
        return (self.margins.tp + self.margins.fn)[0].astype(count_dtype(sample_weight))


class Averaged(Protocol):
    """A metric that returns an array for ``average=None``, and otherwise a float."""

    __name__: str

    @overload
    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Any) -> Array: ...
    @overload
    def __call__(
        self, y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Any
    ) -> float: ...


def averaged(function: Callable[..., Any]) -> Averaged:
    """Tells type checkers how the result follows from ``average``."""
    return function


def _fbeta(beta: Any) -> Rate:
    if not (isinstance(beta, Real) and 0 <= float(beta) <= math.inf):
        raise ValueError(f"beta must be a number from 0 to infinity, got {beta!r}.")
    return partial(formulas.fbeta, beta=float(beta))


@averaged
def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """TP / (TP + FP): the share of predicted positives that are right."""
    rates = Rates(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return rates.of(formulas.precision, "precision")


@averaged
def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """TP / (TP + FN): the share of true positives that are found."""
    rates = Rates(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return rates.of(formulas.recall, "recall")


@averaged
def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """2 TP / (2 TP + FP + FN): the harmonic mean of precision and recall."""
    rates = Rates(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return rates.of(formulas.fbeta, "f-score")


@averaged
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """The harmonic mean of precision and recall in which recall weighs beta² times as much."""
    rates = Rates(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return rates.of(_fbeta(beta), "f-score")


@averaged
def jaccard_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """TP / (TP + FP + FN): the overlap of the true and the predicted positives over their union."""
    rates = Rates(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return rates.of(formulas.jaccard, "jaccard")


@overload
def precision_recall_fscore_support(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None = None, **options: Any
) -> tuple[Array, Array, Array, Array]: ...
@overload
def precision_recall_fscore_support(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average, **options: Any
) -> tuple[float, float, float, None]: ...
def precision_recall_fscore_support(  # type: ignore[misc]
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float = 1.0,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Precision, recall, F-beta and each class's weight in the truth, from one count of the rows."""
    rates = Rates(y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)
    return (
        rates.of(formulas.precision, "precision", "precision" in warn_for),
        rates.of(formulas.recall, "recall", "recall" in warn_for),
        rates.of(_fbeta(beta), "f-score", "f-score" in warn_for),
        rates.support(sample_weight) if average is None else None,
    )
