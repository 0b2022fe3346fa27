"""The table of precision, recall and F1 for each class."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, overload

from fastmetrics._formulas import counts as formulas
from fastmetrics._inputs.arrays import ArrayLike
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.labels import as_labels, locate
from fastmetrics._inputs.options import integer
from fastmetrics._kernels.compile import Array
from fastmetrics.classification._rates import Rates, ZeroDivision

_COLUMNS = ("precision", "recall", "f1-score", "support")
_Line = tuple[str, tuple[Any, ...]]


@overload
def classification_report(
    y_true: ArrayLike, y_pred: ArrayLike, *, output_dict: Literal[False] = False, **options: Any
) -> str: ...
@overload
def classification_report(
    y_true: ArrayLike, y_pred: ArrayLike, *, output_dict: Literal[True], **options: Any
) -> dict[str, Any]: ...
def classification_report(  # type: ignore[misc]
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    target_names: Sequence[str] | None = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Precision, recall, F1 and support for each class and on average, as text or as a dictionary."""
    digits = integer(digits, "digits", 0)
    rates = Rates(y_true, y_pred, labels, None, None, sample_weight, zero_division)
    present = rates.counts.classes
    classes = present if rates.classes is None else rates.classes
    if target_names is not None and len(target_names) != len(classes):
        problem = f"target_names has {len(target_names)} names for {len(classes)} classes."
        if labels is None:
            raise ValueError(f"{problem} Pass the classes that they stand for as labels.")
        warn(problem, UserWarning)

    support = rates.support(sample_weight)
    if (
        labels is None
        and target_names is None
        and classes.dtype.kind in "biuf"
        and not rates.counts.multilabel
    ):
        classes = _as_in_truth(classes, y_true)
    names = list(map(str, classes) if target_names is None else target_names)
    lines = list(zip(names, zip(*_three(rates), support)))
    complete = not rates.counts.multilabel and len(set(locate(classes, present).tolist()) - {-1}) == len(
        present
    )
    totals = []
    for average in ("micro", "macro", "weighted", "samples")[: 3 + rates.counts.multilabel]:
        if average == "samples":
            rates = Rates(y_true, y_pred, labels, None, average, sample_weight, zero_division)
        rates.average = average
        heading = "accuracy" if average == "micro" and complete else f"{average} avg"
        totals.append((heading, (*_three(rates), support.sum())))
    if not output_dict:
        return _text(lines, totals, digits, max(map(len, names)))
    report: dict[str, Any] = {
        name: dict(zip(_COLUMNS, map(float, values))) for name, values in lines + totals
    }
    if complete:
        report["accuracy"] = report["accuracy"]["precision"]
    return report


def _as_in_truth(classes: Array, y_true: ArrayLike) -> Array:
    """A class is spelt as the truth spells it: 1, 1.0 or True."""
    truth = as_labels(y_true, "y_true")
    if truth.dtype.kind == classes.dtype.kind:
        return classes
    if truth.dtype.kind == "f":
        return classes.astype(float)
    own = truth.present()
    return own if len(own) == len(classes) else classes


def _three(rates: Rates) -> list[Any]:
    named = {"precision": formulas.precision, "recall": formulas.recall, "f-score": formulas.fbeta}
    return [rates.of(rate, name) for name, rate in named.items()]


def _text(lines: list[_Line], totals: list[_Line], digits: int, longest: int) -> str:
    width = max(longest, len("weighted avg"), digits)

    def row(name: str, cells: Sequence[str]) -> str:
        return f"{name:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def numbers(name: str, values: tuple[Any, ...], blank: int = 0) -> str:
        return row(
            name, [""] * blank + [f"{value:.{digits}f}" for value in values[blank:3]] + [f"{values[3]}"]
        )

    body = "".join(numbers(*line) for line in lines)
    foot = "".join(numbers(name, values, 2 if name == "accuracy" else 0) for name, values in totals)
    return "\n".join([row("", _COLUMNS), body, foot])
