"""The four counts of a two-class prediction, and their rates."""

from __future__ import annotations

from typing import Any, NamedTuple

from fastmetrics._formulas import counts as formulas
from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.text import table
from fastmetrics._inputs.arrays import ArrayLike, numeric, same_length, vector
from fastmetrics._inputs.domains import FINITE, WEIGHT
from fastmetrics._inputs.labels import Flags, as_labels, positive_label
from fastmetrics._inputs.thresholds import above_threshold, checked_threshold
from fastmetrics._kernels.counts import FN, FP, TP
from fastmetrics._summaries.counts import ZERO_ONE, Counts, count, count_flags, count_weights
from fastmetrics._summaries.slots import unexplained


def _rate(rate: Any, doc: str) -> Any:
    return property(lambda self: ratio(*rate(self)), doc=doc)


class _Cells(NamedTuple):
    tp: float
    fp: float
    fn: float
    tn: float


class BinaryConfusion(_Cells):
    """TP, FP, FN and TN: integers, or floats with float weights. A rate with no denominator is NaN."""

    __slots__ = ()
    tpr: float = _rate(formulas.recall, "TP / (TP + FN): recall, or sensitivity.")
    fpr: float = _rate(formulas.false_positive_rate, "FP / (FP + TN).")
    fnr: float = _rate(formulas.false_negative_rate, "FN / (TP + FN).")
    tnr: float = _rate(formulas.specificity, "TN / (FP + TN): specificity.")
    ppv: float = _rate(formulas.precision, "TP / (TP + FP): precision.")
    npv: float = _rate(formulas.negative_predictive_value, "TN / (TN + FN).")
    f1: float = _rate(formulas.fbeta, "2 TP / (2 TP + FP + FN).")
    accuracy: float = _rate(lambda c: (c.tp + c.tn, sum(c)), "(TP + TN) / all.")

    def __repr__(self) -> str:
        tp, fp, fn, tn = self
        number = "{:,}".format if isinstance(tp, int) else "{:,.6g}".format
        lines = [
            ("", "predicted positive", "predicted negative", "total"),
            ("actual positive", f"TP {number(tp)}", f"FN {number(fn)}", number(tp + fn)),
            ("actual negative", f"FP {number(fp)}", f"TN {number(tn)}", number(fp + tn)),
            ("total", number(tp + fp), number(fn + tn), number(sum(self))),
        ]
        names = ("tpr", "fpr", "fnr", "tnr", "ppv", "npv", "accuracy", "f1")
        rates = [f"{name} {getattr(self, name):.4f}" for name in names]
        return "\n".join([*table(lines), "", "  ".join(rates[:4]), "  ".join(rates[4:])])


def confusion_of(counts: Counts, pos_label: Any) -> BinaryConfusion:
    """The first slot of counts that have at most two classes."""
    classes = counts.classes.tolist()
    positive = positive_label(classes, pos_label)
    cells = counts.as_margins().cells[0].tolist()
    nothing = [cells[0][TP] * 0] * 4
    own = cells.pop(classes.index(positive)) if positive in classes else nothing
    return BinaryConfusion(own[TP], own[FP], own[FN], (cells[0] if cells else nothing)[TP])


def binary_confusion(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    threshold: float | None = None,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
) -> BinaryConfusion:
    """Count a two-class prediction. ``y_pred`` holds labels, or scores that are positive above ``threshold``.

    The positive class is 1 or True for 0/1, -1/1 and booleans; ``pos_label`` names any other.
    """
    truth = as_labels(y_true, "y_true")
    w = count_weights(sample_weight, len(truth.codes))
    if threshold is None:
        pred = as_labels(y_pred, "y_pred")
        same_length(len(truth.codes), len(pred.codes), "y_pred")
        return confusion_of(count(truth, pred, w, lambda: WEIGHT.check(w, "sample_weight")), pos_label)
    scores = vector(numeric(y_pred, "y_pred"), "y_pred")
    same_length(len(truth.codes), len(scores), "y_pred")
    flags = Flags(truth, pos_label)
    cells = count_flags(flags.column, above_threshold(scores, checked_threshold(threshold)), w)
    if cells is None:
        raise unexplained(lambda: flags.check_with(FINITE, scores, "y_pred", w))
    return confusion_of(Counts(ZERO_ONE, cells, True), 1)
