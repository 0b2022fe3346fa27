"""A column as numbers, however the file spells them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import pyarrow as pa

from fastmetrics.cli.reading._arrow import as_text, compute, is_numeric, refuse_first
from fastmetrics.cli.reading._missing import MISSING_WORDS

_DECIMAL_FIX = "--decimal , or --decimal ."
_GROUP_SPACES = r"'’ \x{a0}\x{202f}"
"""What stands between thousands, besides a point or a comma."""


def _to_numbers(column: pa.Array) -> pa.Array:
    return column if is_numeric(column.type) else column.cast(pa.float64())


class NumberParser:
    """Reads the numbers of one file, which must agree on their decimal mark."""

    def __init__(self, decimal: str | None, delimiter: str) -> None:
        self._given_mark = decimal
        self._mark = decimal
        self._delimiter = delimiter

    def read(self, column: pa.Array, convert: Callable[[pa.Array], pa.Array] = _to_numbers) -> pa.Array:
        """A column of integers or floats, with its nulls.

        ``convert`` is the last step. It gets numbers or text, and fails as Arrow's cast does unless that is tidy.
        """
        if is_numeric(column.type):
            return convert(column)
        if pa.types.is_boolean(column.type):
            return convert(column.cast(pa.int8()))
        text, pc = as_text(column), compute()
        if pa.types.is_decimal(column.type):
            return convert(text)  # Arrow's direct cast does not always round to the nearest.
        with contextlib.suppress(pa.ArrowInvalid):  # Most columns need no more than a cast.
            if self._mark != ",":
                values = convert(text)
                if self._mark is None and pc.match_substring(text, ".").true_count:
                    self._settle_mark(".", text)
                return values
            if not pc.match_substring(text, ".").true_count:
                return convert(pc.replace_substring(text, ",", "."))
        return convert(self._tidied(text))

    def _settle_mark(self, mark: str, text: pa.Array) -> None:
        """Take the first mark as the decimal one, unless this kind of file would group thousands so."""
        pc = compute()
        thousands_mark = "." if self._delimiter == ";" else ","
        if mark == thousands_mark:
            grouped = pc.match_substring_regex(text, rf"^[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+$")
            if grouped.true_count == pc.match_substring(text, mark).true_count:
                refuse_first(grouped, text, f"may be thousands or a fraction. Pass {_DECIMAL_FIX}")
        self._mark = mark

    def _tidied(self, original: pa.Array) -> pa.Array:
        """Plain text, from numbers with spaces, words for missing values, decimal commas or groups of thousands."""
        pc = compute()
        text = pc.replace_substring(pc.utf8_trim_whitespace(original), "−", "-")
        text = pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(MISSING_WORDS)), None, text)
        if self._given_mark is None:
            self._check_marks(text, original)
        else:
            text = self._without_thousands(text)
        spaced = pc.match_substring_regex(text, rf"^[-+]?\d{{1,3}}([{_GROUP_SPACES}]\d{{3}})+([.,]\d*)?$")
        refuse_first(spaced, original, f"is in groups of thousands. Pass {_DECIMAL_FIX}")
        mark = self._mark or "."
        number = rf"(?i)^[-+]?((\d+\{mark}?\d*|\{mark}\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
        problem = "is not a number. Write a plain number, or leave it empty and pass --nulls drop."
        refuse_first(pc.invert(pc.match_substring_regex(text, number)), original, problem)
        return pc.replace_substring(text, ",", ".")

    def _check_marks(self, text: pa.Array, original: pa.Array) -> None:
        """Settle the decimal mark if a number has one, and refuse a number that has the other."""
        pc = compute()
        numeric = pc.match_substring_regex(text, r"^[-+]?[\d.,]+([eE][-+]?\d+)?$")
        has_point = pc.and_(numeric, pc.match_substring(text, "."))
        has_comma = pc.and_(numeric, pc.match_substring(text, ","))
        if self._mark is None and (has_point.true_count or has_comma.true_count):
            self._settle_mark("." if has_point.true_count else ",", text)
        problem = (
            "does not have the decimal mark of the file's other numbers. "
            f"If one mark separates thousands, name the other with {_DECIMAL_FIX}"
        )
        refuse_first(has_point if self._mark == "," else has_comma, original, problem)

    def _without_thousands(self, text: pa.Array) -> pa.Array:
        pc = compute()
        other_mark = "," if self._mark == "." else "."
        separator = f"[{other_mark}{_GROUP_SPACES}]"
        in_groups = rf"^[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+(\{self._mark}\d*)?$"
        joined = pc.replace_substring_regex(text, separator, "")
        return pc.if_else(pc.match_substring_regex(text, in_groups), joined, text)
