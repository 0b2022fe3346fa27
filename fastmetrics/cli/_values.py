"""The one layer that turns a file's columns into numbers, labels and keys."""

from __future__ import annotations

import contextlib
import re
import unicodedata
from collections import Counter
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastmetrics._kernels.compile import Array
from fastmetrics.cli._errors import BadCell

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n")
WORDS = {"true": 1, "yes": 1, "false": 0, "no": 0}
NULLS_FIX = "the value is missing. Fill it in, or pass --nulls drop."
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})[.,][0-9]+([eE][-+]?[0-9]{1,2})?|0E-[0-9]{1,2}")


def _compute() -> Any:
    """Arrow's functions, which take a while to import and which plain Parquet columns do not need."""
    import pyarrow.compute

    return pyarrow.compute


def is_numeric(column: Any) -> bool:
    return pa.types.is_floating(column.type) or pa.types.is_integer(column.type)


def _text(column: Any) -> Any:
    try:
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        return column.cast(pa.string())
    except pa.ArrowException:
        raise BadCell(0, f"it holds {column.type}, but one number or word for each row is needed.") from None


def _refuse_first(mask: Any, column: Any, problem: str) -> None:
    if mask.true_count:
        index = _compute().index(mask, True).as_py()
        raise BadCell(index, f"{column[index].as_py()!r:.60} {problem}")


class Numbers:
    """Reads the numbers of one file, which must agree on their decimal mark."""

    def __init__(self, decimal: str | None, delimiter: str) -> None:
        self._given, self._mark, self._delimiter = decimal, decimal, delimiter

    def __call__(self, column: Any) -> Any:
        """An Arrow column of integers or floats, with its nulls."""
        if is_numeric(column):
            return column
        if pa.types.is_boolean(column.type):
            return column.cast(pa.int8())
        text, pc = _text(column), _compute()
        if pa.types.is_decimal(column.type):
            return text.cast(pa.float64())
        with contextlib.suppress(pa.ArrowInvalid):
            if self._mark != ",":
                values = text.cast(pa.float64())
                if self._mark is None and pc.match_substring(text, ".").true_count:
                    self._settle(".", text)
                return values
            if not pc.match_substring(text, ".").true_count:
                return pc.replace_substring(text, ",", ".").cast(pa.float64())
        return self._spelt_otherwise(text)

    def _settle(self, mark: str, text: Any) -> None:
        """Take the first mark as the decimal one, unless this kind of file would group thousands so."""
        pc = _compute()
        if (mark == ".") == (self._delimiter == ";"):
            grouped = pc.match_substring_regex(text, rf"^[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+$")
            if grouped.true_count == pc.match_substring(text, mark).true_count:
                _refuse_first(
                    grouped, text, "may be thousands or a fraction. Pass --decimal , or --decimal ."
                )
        self._mark = mark

    def _spelt_otherwise(self, original: Any) -> Any:
        pc = _compute()
        text = pc.replace_substring(pc.utf8_trim_whitespace(original), "−", "-")
        text = pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(MISSING)), None, text)
        marks = pc.match_substring_regex(text, r"^[-+]?[\d.,]+([eE][-+]?\d+)?$")
        points, commas = (pc.and_(marks, pc.match_substring(text, mark)) for mark in ".,")
        if self._mark is None and (points.true_count or commas.true_count):
            self._settle("." if points.true_count else ",", text)
        if self._given is None:
            problem = "does not have the decimal mark of the file's other numbers. If one mark separates "
            problem += "thousands, name the other with --decimal , or --decimal ."
            _refuse_first(points if self._mark == "," else commas, original, problem)
        else:
            other = r"[,'’ \x{a0}\x{202f}]" if self._given == "." else r"[.'’ \x{a0}\x{202f}]"
            grouped = pc.match_substring_regex(
                text, rf"^[-+]?[1-9]\d{{0,2}}({other}\d{{3}})+(\{self._given}\d*)?$"
            )
            text = pc.if_else(grouped, pc.replace_substring_regex(text, other, ""), text)
        number = rf"(?i)^[-+]?((\d+\{self._mark or '.'}?\d*|\{self._mark or '.'}\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
        spaced = pc.match_substring_regex(text, r"^[-+]?\d{1,3}(['’ \x{a0}\x{202f}]\d{3})+([.,]\d*)?$")
        _refuse_first(spaced, original, "is in groups of thousands. Pass --decimal , or --decimal .")
        problem = "is not a number. Write a plain number, or leave it empty and pass --nulls drop."
        _refuse_first(pc.invert(pc.match_substring_regex(text, number)), original, problem)
        return pc.replace_substring(text, ",", ".").cast(pa.float64())


def spelling(value: Any) -> str | None:
    """A label in the one spelling that it is compared in: 1.0 is "1" and TRUE is "true", but "007" stays."""
    if value is None or value != value:
        return None
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    if _WHOLE.fullmatch(text) or _DECIMAL.fullmatch(text):
        number = Decimal(text.replace(",", "."))
        return str(int(number)) if number == int(number) else text
    return text.lower() if text.lower() in WORDS else unicodedata.normalize("NFC", text) or None


def is_whole(label: str) -> bool:
    return _WHOLE.fullmatch(label) is not None


def _coded(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        return column
    return (column if is_numeric(column) else _text(column)).dictionary_encode()


def spellings(column: Any) -> Counter[str]:
    """How often each label occurs."""
    if is_numeric(column) and not column.null_count:
        values, counts = (own.tolist() for own in np.unique(np.asarray(column), return_counts=True))
    else:
        values, counts = (own.to_pylist() for own in _text(column).value_counts().flatten())
    found = Counter[str]()
    for label, count in zip(map(spelling, values), counts):
        if label is not None:
            found[label] += count
    return found


class Labels(NamedTuple):
    """How labels are read: as integers, with 1 and 0 for yes and no, or else as text."""

    numbered: bool
    missing: tuple[str, ...] = MISSING

    def one(self, value: Any) -> int | str | None:
        """One label; None if it is missing. Text among numbered labels comes back as it is."""
        label = spelling(value)
        if label is None or label.lower() in self.missing:
            return None
        if self.numbered and label in WORDS:
            return WORDS[label]
        return int(label) if self.numbered and is_whole(label) else label

    def read(self, column: Any) -> Any:
        """An Arrow column of integers, or a dictionary of text, with its nulls."""
        if self.numbered and pa.types.is_integer(column.type):
            return column
        coded = _coded(column)
        values = coded.dictionary if is_numeric(coded.dictionary) else _text(coded.dictionary)
        labels = list(map(self.one, values.to_pylist()))
        if not self.numbered:
            return _recoded(coded, pa.array(labels, pa.string()))
        strange = np.array([isinstance(label, str) for label in labels], bool)
        if strange.any():
            problem = "is not a class like those of the first rows. Correct it, or say what the column "
            problem += "holds with --task, or with --threshold if it is a score."
            _refuse_first(pa.array(strange).take(coded.indices), column, problem)
            labels = [None if isinstance(label, str) else label for label in labels]
        return pa.array(labels, pa.int64()).take(coded.indices)


def _recoded(coded: Any, values: Any) -> Any:
    """A dictionary column with other values, which may repeat or be null."""
    distinct = values.dictionary_encode()
    return pa.DictionaryArray.from_arrays(distinct.indices.take(coded.indices), distinct.dictionary)


def keys(column: Any, trim: bool) -> Any:
    """Keys of groups or clusters. Text stays text, and with ``trim`` is tidied as typed text must be."""
    if is_numeric(column) or pa.types.is_boolean(column.type):
        return column
    if getattr(column.type, "extension_name", None) == "arrow.uuid":
        coded = column.storage.dictionary_encode()
        return _recoded(
            coded, pa.array(map(str, coded.dictionary.cast(column.type).to_pylist()), pa.string())
        )
    coded, pc = _coded(column), _compute()
    values = _text(coded.dictionary)
    if trim:
        values = pc.utf8_trim_whitespace(values)
        if pc.string_is_ascii(values).false_count:  # An accent has two spellings that look the same.
            values = pa.array([unicodedata.normalize("NFC", text) for text in values.to_pylist()])
        values = pc.if_else(pc.equal(values, ""), None, values)
    return _recoded(coded, values)


def gaps(column: Any, nan: bool) -> Array | None:
    """A mask of the nulls, and with ``nan`` of the NaNs too; None if there can be none."""
    if column.null_count or (nan and pa.types.is_floating(column.type)):
        return np.asarray(column.is_null(nan_is_null=True))
    return None
