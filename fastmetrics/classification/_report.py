"""The table of precision, recall and F1 for each class."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, overload

import numpy as np

from fastmetrics._formulas import counts as formulas
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.labels import as_labels, locate
from fastmetrics._inputs.options import integer
from fastmetrics._types import Array, ArrayLike
from fastmetrics.classification._averaging import Average, Rates, ZeroDivision
from fastmetrics.classification._parameters import documented

ReportDict: TypeAlias = dict[str, Any]
"""Each line's numbers by column. "accuracy" alone has a bare number, which no stricter type can tell."""

_COLUMNS = ("precision", "recall", "f1-score", "support")


class _Line(NamedTuple):
    name: str
    scores: Sequence[float]
    """Precision, recall and F1."""
    support: float


@overload
def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    target_names: Sequence[str] | Array | None = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: Literal[False] = False,
    zero_division: ZeroDivision = "warn",
) -> str: ...
@overload
def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    target_names: Sequence[str] | Array | None = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: Literal[True],
    zero_division: ZeroDivision = "warn",
) -> ReportDict: ...
@documented
def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    target_names: Sequence[str] | Array | None = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: ZeroDivision = "warn",
) -> str | ReportDict:
    """Precision, recall, F1 and support for each class and on average, as text or as a dictionary.

    Parameters
    ----------
    {labels_or_indicators}
    {chosen_labels}
    target_names : sequence of str, optional
        What to call the classes, in their order. By default, their labels.
    {sample_weight}
    digits : int, default 2
        The decimals in the text. The dictionary is not rounded.
    output_dict : bool, default False
        Whether to return the dictionary.
    {zero_division}

    Returns
    -------
    str or dict
        A line for each class and each average. In the dictionary, a line maps "precision", "recall",
        "f1-score" and "support" to their values, and "accuracy" is one number.

    Examples
    --------
    >>> print(fm.classification_report(["cat", "cat", "dog", "dog"], ["cat", "dog", "dog", "dog"]))
                  precision    recall  f1-score   support
    <BLANKLINE>
             cat       1.00      0.50      0.67         2
             dog       0.67      1.00      0.80         2
    <BLANKLINE>
        accuracy                           0.75         4
       macro avg       0.83      0.75      0.73         4
    weighted avg       0.83      0.75      0.73         4
    """
    digits = integer(digits, "digits", 0)
    rates = Rates(y_true, y_pred, labels, None, None, sample_weight, zero_division)
    present, multilabel = rates.counts.classes, rates.counts.multilabel
    classes = present if rates.classes is None else rates.classes
    if target_names is not None:
        names = list(target_names)
        if len(names) != len(classes):
            problem = f"target_names has {len(names)} names for {len(classes)} classes."
            if labels is None:
                raise ValueError(f"{problem} Pass the classes that they stand for as labels.")
            warn(problem, UserWarning)
    elif labels is None and not multilabel:
        names = [str(label) for label in _as_in_truth(classes, y_true)]
    else:
        names = [str(label) for label in classes]

    support = rates.support(sample_weight)
    lines = [_Line(*line) for line in zip(names, _scores(rates).T.tolist(), support.tolist())]

    # Over all the classes of single labels, every micro average is the accuracy.
    all_classes = labels is None or bool((locate(present, np.unique(classes)) >= 0).all())
    has_accuracy = all_classes and not multilabel
    averages: list[Average] = ["micro", "macro", "weighted"]
    if multilabel:
        averages.append("samples")
    totals = []
    for average in averages:
        if average == "samples":
            rates = Rates(y_true, y_pred, labels, None, average, sample_weight, zero_division)
        rates.average = average  # The other averages share one count of the rows.
        heading = "accuracy" if average == "micro" and has_accuracy else f"{average} avg"
        totals.append(_Line(heading, _scores(rates).tolist(), support.sum().item()))

    if not output_dict:
        return _text(lines, totals, digits, max(map(len, names)))
    report: ReportDict = {
        line.name: dict(zip(_COLUMNS, [*line.scores, float(line.support)])) for line in lines + totals
    }
    if has_accuracy:
        report["accuracy"] = report["accuracy"]["precision"]
    return report


def _as_in_truth(classes: Array, y_true: ArrayLike) -> Array:
    """A class is spelt as the truth spells it: 1, 1.0 or True."""
    if classes.dtype.kind not in "biuf":
        return classes
    truth = as_labels(y_true, "y_true")
    if truth.dtype.kind == classes.dtype.kind:
        return classes
    if truth.dtype.kind == "f":
        return classes.astype(float)
    true_classes = truth.present()
    return true_classes if len(true_classes) == len(classes) else classes


def _scores(rates: Rates) -> Array:
    """Precision, recall and F1 on the first axis."""
    precision = rates.of(formulas.precision, "precision")
    recall = rates.of(formulas.recall, "recall")
    f1 = rates.of(formulas.fbeta, "f-score")
    return np.array([precision, recall, f1])


def _text(lines: list[_Line], totals: list[_Line], digits: int, longest_name: int) -> str:
    """The table, to the character as scikit-learn lays it out."""
    width = max(longest_name, len("weighted avg"), digits)

    def row(name: str, cells: Sequence[str]) -> str:
        return f"{name:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def numbers(line: _Line, is_accuracy: bool = False) -> str:
        precision, recall, f1 = (f"{score:.{digits}f}" for score in line.scores)
        if is_accuracy:  # All three are equal, so it is shown once.
            precision = recall = ""
        return row(line.name, [precision, recall, f1, str(line.support)])

    body = "".join(numbers(line) for line in lines)
    foot = "".join(numbers(line, line.name == "accuracy") for line in totals)
    return "\n".join([row("", _COLUMNS), body, foot])
