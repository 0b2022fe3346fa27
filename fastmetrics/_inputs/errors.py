"""The package's error and its warning."""

from __future__ import annotations

import sys
import warnings
from contextvars import ContextVar
from typing import Literal, TypeAlias

Problem: TypeAlias = Literal[
    "missing",
    "infinite",
    "not_probability",
    "needs_threshold",
    "not_count",
    "third_class",
    "unknown_class",
    "needs_positive",
    "unknown_positive",
    "no_weight",
    "unknown_metric",
    "invalid",
]


class InputError(ValueError):
    """A refused value, with its place and its cause as data, so that a program need not read the message.

    Wrong shapes and wrong options raise a plain ``ValueError``.

    Attributes
    ----------
    argument : str
        The argument that holds the value, such as "y_true", "y_pred", "sample_weight" or "cluster".
    problem : str
        The cause in one word, such as "missing" or "third_class". docs/definitions.md lists them.
    row : int or None
        The first bad row of the call or the batch, counted from 0. None if no single row is at fault.
    column : int or None
        The column of a matrix, counted from 0, after any matching by name. None if no single one is at fault.
    found : str
        What is there, as a phrase for your own message, such as "the value 1.5".
    rule : str
        What should hold, as a clause. It is empty where that goes without saying.
    advice : str
        Sentences on what to do, if more can be said than ``problem`` implies. Otherwise it is empty.

    Examples
    --------
    >>> try:
    ...     fm.evaluate([0, 1, 1], [0.2, 1.5, 0.9], "log_loss")
    ... except fm.InputError as error:
    ...     print(error.argument, error.row, error.problem)
    ...     print(f"Found {error.found}, but {error.rule}.")
    y_pred 1 not_probability
    Found the value 1.5, but probabilities lie between 0 and 1.
    """

    __module__ = "fastmetrics"

    # Unpickling passes only the message and then restores the attributes, so all of them need defaults.
    def __init__(
        self,
        message: str,
        *,
        argument: str = "",
        problem: Problem = "invalid",
        row: int | None = None,
        column: int | None = None,
        found: str = "",
        rule: str = "",
        advice: str = "",
    ) -> None:
        super().__init__(message)
        self.argument, self.problem = argument, problem
        self.row, self.column = row, column
        self.found, self.rule, self.advice = found, rule, advice


def bad_value(
    argument: str,
    found: str,
    row: int,
    rule: str = "",
    *,
    problem: Problem = "invalid",
    column: int | None = None,
    advice: str = "",
) -> InputError:
    """The error for one row of an argument."""
    closing_comma = "," if ", " in found else ""  # As in "a third class, 2, at row 5".
    place = f"{argument} has {found}{closing_comma} at row {row}"
    sentence = f"{place}: {rule}." if rule else f"{place}."
    return InputError(
        f"{sentence} {advice}".rstrip(),
        argument=argument,
        problem=problem,
        row=row,
        column=column,
        found=found,
        rule=rule,
        advice=advice,
    )


def relocate(error: InputError, row: int, place: str = "") -> None:
    """Make an error about a row of some selection name that row's place in what the user gave."""
    error.args = (str(error).replace(f"at row {error.row}", place or f"at row {row}"),)
    error.row = row


class UndefinedMetricWarning(UserWarning):
    """A metric has no defined value for this input, so a stand-in was returned.

    The functions with scikit-learn's names issue it, for example for the precision of a model that
    predicts no positive. ``evaluate`` never does: it gives NaN, and the cause in ``Report.reasons``.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", fm.UndefinedMetricWarning)
    ...     fm.precision_score([0, 1, 1], [0, 0, 0])
    0.0
    """

    __module__ = "fastmetrics"


warnings_raise = ContextVar("warnings_raise", default=False)
"""Makes ``warn`` raise its warning. Unlike a filter of ``warnings``, it holds for one thread only."""


def warn(message: str, category: type[Warning] = UndefinedMetricWarning) -> None:
    """Warn at the line that called into this package."""
    if warnings_raise.get():
        raise category(message)
    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fastmetrics."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
