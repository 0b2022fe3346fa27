"""The package's error and warning."""

from __future__ import annotations

import sys
import warnings


class BadValue(ValueError):
    """A refused value, with the argument and the row where it stands."""

    def __init__(self, argument: str, found: str, row: int, rule: str = "") -> None:
        super().__init__(argument, found, row, rule)  # Unpickling calls the class with these.
        self.argument, self.found, self.row, self.rule = argument, found, row, rule

    def __str__(self) -> str:
        place = f"{self.argument} has {self.found} at row {self.row}"
        return f"{place}: {self.rule}." if self.rule else f"{place}."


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


def warn(message: str, category: type[Warning] = UndefinedMetricWarning) -> None:
    """Warn at the line that called into this package."""
    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fastmetrics."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
