"""The ways in which the command fails, each with its exit status."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import cast

_MOST_LISTED = 8
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Failure(Exception):
    """Its text is the whole message."""

    status: int


class UsageError(Failure):
    status = 2


class DataError(Failure):
    status = 3


class BadCell(Exception):
    """A refused value, by its place in a column. Whoever knows the file turns it into a ``DataError``.

    The place is None if the column as a whole is refused.
    """

    def __init__(self, index: int | None, problem: str) -> None:
        self.index, self.problem = index, problem


def printable(text: str) -> str:
    """The text with control characters spelt out, so that a file cannot steer the terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def listed(values: Collection[object]) -> str:
    """The first few labels or names in sorted order, for a message."""
    first = sorted(cast("Collection[str]", values))[:_MOST_LISTED]
    text = ", ".join(f"{value!r:.80}" for value in first)
    return text if len(first) == len(values) else f"{text} and {len(values) - len(first)} more"


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
