"""The package's own error and warning."""

from __future__ import annotations

import sys
import warnings


class BadValue(ValueError):
    """A refused value, with the argument and the row where it stands."""

    def __init__(self, argument: str, found: str, row: int, rule: str = "") -> None:
        super().__init__(argument, found, row, rule)
        self.argument, self.found, self.row, self.rule = argument, found, row, rule

    def __str__(self) -> str:
        return f"{self.argument} has {self.found} at row {self.row}{': ' if self.rule else ''}{self.rule}."


class UndefinedMetricWarning(UserWarning):
    """A metric has no defined value for this input, so a stand-in was returned."""

    __module__ = "fastmetrics"


def warn(message: str, category: type[Warning] = UndefinedMetricWarning) -> None:
    """Warn at the line that called into this package."""
    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fastmetrics."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
