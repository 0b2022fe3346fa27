"""What surrounds a text file's rows: titles, the header, row names and totals."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from fastmetrics.cli._errors import DataError
from fastmetrics.cli.reading._missing import MISSING_WORDS
from fastmetrics.cli.reading._names import folded, matches

DELIMITERS = ",;\t|"
BLANK = DELIMITERS + ' "\r\n\ufeff'
"""A line of nothing but these characters is an empty row."""

_DECLARED_DELIMITER = re.compile(r'"?sep=([,;\t|:^~#! ])', re.IGNORECASE)  # Excel's hint.
_SPACED_NAMES = re.compile(r'"[^"]*"( "[^"]*")+\s*')  # As R's write.table has them by default.
_TOTAL = re.compile(rf'"?((grand )?totals?|sum):?"?[{DELIMITERS}]', re.IGNORECASE)
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*")


class Header(NamedTuple):
    """A text file's column names, and the shape of the rows below them."""

    names: list[str]
    """One for each field of a row. That of R's row names is empty."""
    delimiter: str
    end: int
    """The number of the header's last line."""
    trailing_delimiter: bool
    """Whether the rows end in a separator that the header lacks."""
    wanted_places: list[int]


class _Candidate(NamedTuple):
    """One way to read one line as the header."""

    start: int
    stop: int
    delimiter: str
    names: list[str]
    wanted_places: list[int]


def find_header(lines: list[str], skipped: int, wanted: Sequence[str], file_name: str) -> Header:
    """The header is the first line that has the most of the ``wanted`` names.

    ``lines`` come after ``skipped`` others, and may stop in the middle of a row.
    """
    csv.field_size_limit(2**31 - 1)  # The default refuses a field of 128 KiB.
    best = _best_candidate(lines, wanted)
    rows = _complete_rows(lines[best.stop :], best.delimiter)
    if any(_could_be_a_row(line, best, rows) for line in lines[: best.start]):
        raise DataError(
            f"{file_name} has the named columns on line {skipped + best.start + 1}, below what look like "
            f"rows. If that line is the header, pass --skip {skipped + best.start}."
        )
    width = len(best.names)
    trailing_delimiter = bool(rows) and all(row[width:] == [""] for row in rows)
    names, places = best.names, best.wanted_places
    if not trailing_delimiter and _has_row_names(lines[best.stop :], best, rows):
        names, places = ["", *names], [place + 1 for place in places]
    return Header(names, best.delimiter, skipped + best.stop, trailing_delimiter, places)


def ends_in_totals(last_lines: str, header: Header) -> bool:
    """Whether a file ends in a spreadsheet's row of totals, which would pass for one more prediction."""
    earlier, _, last = last_lines.rstrip(BLANK).rpartition("\n")
    match = _TOTAL.match(last)
    if not match or 0 in header.wanted_places or f"\n{match[0]}" in earlier:
        return False  # The word is a class or a key, or other rows have it too.
    fields = next(csv.reader([last], delimiter=header.delimiter))
    return all(place < len(fields) and fields[place].strip() for place in header.wanted_places)


def _best_candidate(lines: list[str], wanted: Sequence[str]) -> _Candidate:
    declared = _DECLARED_DELIMITER.match(lines[0])
    delimiters = DELIMITERS + declared[1] if declared else DELIMITERS
    first = 1 if declared and len(lines) > 1 else 0

    def merit(candidate: _Candidate) -> tuple[int, bool]:
        return len(candidate.wanted_places), len(candidate.names) > 1

    best = _read_as_header(lines, first, delimiters, wanted)
    for start in range(first + 1, len(lines)):
        if merit(best) == (len(wanted), True):
            break
        line = folded(lines[start])
        if any(folded(name) in line for name in wanted):  # Far cheaper than splitting it in every way.
            candidate = _read_as_header(lines, start, delimiters, wanted)
            if candidate.wanted_places and merit(candidate) > merit(best):
                best = candidate
    return best


def _read_as_header(lines: list[str], start: int, delimiters: str, wanted: Sequence[str]) -> _Candidate:
    """A line, split at the separator that finds the most wanted names, or else the most fields."""
    if _SPACED_NAMES.fullmatch(lines[start]):
        delimiters += " "
    candidates = []
    for delimiter in delimiters:
        reader = csv.reader(itertools.islice(lines, start, None), delimiter=delimiter, skipinitialspace=True)
        names = next(reader)
        places = [found[0] for name in wanted if (found := matches(name, names))]
        candidates.append(_Candidate(start, start + reader.line_num, delimiter, names, places))
    return max(candidates, key=lambda each: (len(each.wanted_places), len(each.names), each.delimiter))


def _complete_rows(lines: list[str], delimiter: str) -> list[list[str]]:
    """The fields of the rows that are not empty, without a last one that stops inside quotes."""
    # One more line end makes an empty row, unless an open quote swallows it.
    rows = list(csv.reader([*lines, "\n"], delimiter=delimiter))[:-1]
    return [row for row in rows if any(field.strip() for field in row)]


def _could_be_a_row(line: str, header: _Candidate, rows: list[list[str]]) -> bool:
    """Whether a line above the header is like the rows below it, and so cannot be dropped as a title."""
    fields = next(csv.reader([line], delimiter=header.delimiter))
    filled = [field for field in fields if field.strip()]
    if len(filled) < 2:
        return False
    if sum(map(_is_number, filled)) > len(filled) / 2:
        return True
    if len(fields) != len(header.names) or not any(fields[place].strip() for place in header.wanted_places):
        return False
    # What gives a title away is a word above a column of numbers.
    full_rows = [row for row in rows if len(row) >= len(fields)]
    return not any(
        _is_word(fields[place]) and not any(_is_word(row[place]) for row in full_rows)
        for place in header.wanted_places
    )


def _is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def _is_word(field: str) -> bool:
    return not _is_number(field) and field.strip().lower() not in MISSING_WORDS


def _has_row_names(lines: list[str], header: _Candidate, rows: list[list[str]]) -> bool:
    """Whether each row begins with a name that has no heading, as R writes them.

    A surplus field could also be the last one, or half of a number with a comma. Reading those as row
    names would shift every column, so in doubt the answer is no, and the rows are refused.
    """
    if not rows or any(len(row) != len(header.names) + 1 for row in rows):
        return False
    first_fields = [row[0] for row in rows]
    if len(set(first_fields)) < len(rows):
        return False
    if lines[0].startswith('"'):
        return True
    # R was told not to quote, so only the values are evidence.
    has_decimal_points = any("." in field and _is_number(field) for row in rows for field in row)
    if len(rows) < 3 or (header.delimiter == "," and not has_decimal_points):
        return False
    if first_fields == [str(number) for number in range(1, len(rows) + 1)]:
        return True
    # Words that never repeat cannot be the labels or the numbers of a first column that is wanted.
    return 0 in header.wanted_places and all(map(_is_word, first_fields))
