"""Comparing names, and finding the columns that were typed in a file's header."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

from fastmetrics.cli._errors import DataError, UsageError


def folded(name: str) -> str:
    """A name without its case and its stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def as_seen(text: str) -> str:
    """Text without two differences that nobody can see: how an accent is coded, and the no-break space."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def matches(name: str, header: Sequence[str]) -> list[int]:
    """The places of the columns with exactly this name, or else of those that differ in case and spaces."""
    exact = [place for place, heading in enumerate(header) if heading == name]
    if exact:
        return exact
    wanted = folded(name)
    return [place for place, heading in enumerate(header) if folded(heading) == wanted]


def locate(name: str, header: Sequence[str], file_name: str, *, first_file: bool = False) -> int:
    """A column's place. That the first file lacks it is a slip in the command, not in the data."""
    found = matches(name, header)
    if len(found) > 1:
        raise DataError(f"{file_name} has {len(found)} columns named {name!r}. Rename all but one.")
    if not found:
        from difflib import get_close_matches

        headings = {folded(heading): heading for heading in header}
        nearest = get_close_matches(folded(name), headings, n=4, cutoff=0)
        listed = ", ".join(f"{headings[near]!r:.60}" for near in nearest)
        failure = UsageError if first_file else DataError
        raise failure(f"{file_name} has no column {name!r}. Nearest: {listed}.")
    return found[0]
