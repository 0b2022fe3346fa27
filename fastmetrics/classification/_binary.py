"""The four counts of a two-class prediction, and their rates."""

from __future__ import annotations

from typing import NamedTuple, cast

from fastmetrics._formulas import counts as formulas
from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.text import table
from fastmetrics._inputs.arrays import numeric, same_length, vector
from fastmetrics._inputs.domains import FINITE, WEIGHT
from fastmetrics._inputs.labels import Flags, as_labels, positive_label
from fastmetrics._inputs.thresholds import above_threshold, checked_threshold
from fastmetrics._kernels.counts import FN, FP, TP
from fastmetrics._summaries.counts.counting import ZERO_ONE, Counts, count, count_flags, count_weights
from fastmetrics._summaries.slots import unexplained
from fastmetrics._types import ArrayLike, Label
from fastmetrics.classification._parameters import documented


class BinaryConfusion(NamedTuple):
    """The four counts of a two-class prediction, and their rates. A rate with no denominator is NaN.

    Attributes
    ----------
    tp, fp, fn, tn : int or float
        True positives, false positives, false negatives and true negatives. They are floats only with float
        weights.
    tpr, fpr, fnr, tnr, ppv, npv, f1, accuracy : float
        The rates.

    Examples
    --------
    >>> counts = fm.BinaryConfusion(tp=30, fp=10, fn=20, tn=40)
    >>> counts.tpr, counts.ppv
    (0.6, 0.75)
    """

    tp: float
    fp: float
    fn: float
    tn: float

    def _rate(self, rate: formulas.Rate) -> float:
        margins = cast(formulas.Margins, self)  # It has the same four fields, as numbers.
        return float(ratio(*rate(margins)))

    @property
    def tpr(self) -> float:
        """TP / (TP + FN): recall, or sensitivity."""
        return self._rate(formulas.recall)

    @property
    def fpr(self) -> float:
        """FP / (FP + TN)."""
        return self._rate(formulas.false_positive_rate)

    @property
    def fnr(self) -> float:
        """FN / (TP + FN)."""
        return self._rate(formulas.false_negative_rate)

    @property
    def tnr(self) -> float:
        """TN / (FP + TN): specificity."""
        return self._rate(formulas.specificity)

    @property
    def ppv(self) -> float:
        """TP / (TP + FP): precision."""
        return self._rate(formulas.precision)

    @property
    def npv(self) -> float:
        """TN / (TN + FN)."""
        return self._rate(formulas.negative_predictive_value)

    @property
    def f1(self) -> float:
        """2 TP / (2 TP + FP + FN)."""
        return self._rate(formulas.fbeta)

    @property
    def accuracy(self) -> float:
        """(TP + TN) / all."""
        return ratio(self.tp + self.tn, sum(self))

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


def confusion_of(counts: Counts, pos_label: Label | None) -> BinaryConfusion:
    """The first slot of counts that have at most two classes."""
    classes = counts.classes.tolist()
    positive = positive_label(classes, pos_label)
    cells = counts.as_margins().cells[0].tolist()
    zero = type(cells[0][TP])(0)  # An integer or a float, as the counts are.
    tp = fp = fn = tn = zero
    for label, margins in zip(classes, cells):
        if label == positive:
            tp, fp, fn = margins[TP], margins[FP], margins[FN]
        else:
            tn = margins[TP]  # The hits of the other class.
    return BinaryConfusion(tp, fp, fn, tn)


@documented
def binary_confusion(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    threshold: float | None = None,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
) -> BinaryConfusion:
    """Count the four outcomes of a two-class prediction.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
        The true labels, of at most two classes.
    y_pred : array-like of shape (rows,)
        The predicted labels, or scores if ``threshold`` is given.
    threshold : float, optional
        A row is predicted positive if its score is above this.
    {positive_label}
    {sample_weight}

    Returns
    -------
    BinaryConfusion
        TP, FP, FN and TN, with their rates as attributes.

    Examples
    --------
    >>> counts = fm.binary_confusion([0, 1, 1, 0, 1], [0.1, 0.8, 0.4, 0.6, 0.9], threshold=0.5)
    >>> tuple(counts), counts.fpr
    ((2, 1, 1, 1), 0.5)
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
    if cells is None:  # The kernel met a bad label, score or weight.
        raise unexplained(lambda: flags.check_with(FINITE, scores, "y_pred", w))
    return confusion_of(Counts(ZERO_ONE, cells, True), 1)
