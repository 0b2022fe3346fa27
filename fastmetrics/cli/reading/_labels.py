"""A column as class labels, however the file spells them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from fastmetrics.cli.reading._arrow import as_dictionary, as_text, is_numeric, refuse_first, with_values
from fastmetrics.cli.reading._missing import MISSING_WORDS
from fastmetrics.cli.reading._names import as_seen

ClassLabel: TypeAlias = int | str

_YES_AND_NO = {"true": 1, "yes": 1, "false": 0, "no": 0}
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})[.,][0-9]+([eE][-+]?[0-9]{1,2})?|0E-[0-9]{1,2}")
_SCIENTIFIC = re.compile(r"[-+]?[0-9][eE]\+[0-9]{2}")
"""As in 1E+00. Without the sign and two digits, it may be a code such as 2E1."""


def spelling(value: object) -> str | None:
    """A label in the one spelling that it is compared in: 1.0 is "1" and TRUE is "true", but "007" stays."""
    if value is None or value != value:
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value).strip()
    if _WHOLE.fullmatch(text) or _DECIMAL.fullmatch(text) or _SCIENTIFIC.fullmatch(text):
        number = Decimal(text.replace(",", "."))
        return str(int(number)) if number == int(number) else text
    if text.lower() in _YES_AND_NO:
        return text.lower()
    return as_seen(text) or None


def is_whole(label: str) -> bool:
    return _WHOLE.fullmatch(label) is not None


def positive_is_obvious(labels: Iterable[str]) -> bool:
    """Whether the spellings are among 0 and 1, or -1 and 1, where yes and no stand for 1 and 0."""
    numbers = {str(_YES_AND_NO.get(label, label)) for label in labels}
    return numbers <= {"0", "1"} or numbers <= {"-1", "1"}


def count_labels(column: pa.Array) -> Counter[str]:
    """How often each spelling occurs."""
    if is_numeric(column.type) and not column.null_count:
        values, counts = (part.tolist() for part in np.unique(np.asarray(column), return_counts=True))
    else:
        values, counts = (part.to_pylist() for part in as_text(column).value_counts().flatten())
    found = Counter[str]()
    for label, count in zip(map(spelling, values), counts):
        if label is not None:
            found[label] += count
    return found


class LabelParser(NamedTuple):
    """Reads the labels of all files in one way."""

    numbered: bool
    """Whether they are integers, with 1 and 0 for yes and no. Otherwise they are text."""
    missing_words: tuple[str, ...] = MISSING_WORDS

    def one(self, value: object) -> ClassLabel | None:
        """One label; None if it is missing. Text among numbered labels comes back as it is."""
        label = spelling(value)
        if label is None or label.lower() in self.missing_words:
            return None
        if self.numbered and label in _YES_AND_NO:
            return _YES_AND_NO[label]
        return int(label) if self.numbered and is_whole(label) else label

    def read(self, column: pa.Array) -> pa.Array:
        """A column of integers, or a dictionary of text, with its nulls."""
        if self.numbered and pa.types.is_integer(column.type):
            return column
        coded = as_dictionary(column)
        values = coded.dictionary if is_numeric(coded.dictionary.type) else as_text(coded.dictionary)
        labels = [self.one(value) for value in values.to_pylist()]
        if not self.numbered:
            return with_values(coded, pa.array(labels, pa.string()))
        is_text = np.array([isinstance(label, str) for label in labels], bool)
        if is_text.any():
            problem = (
                "is not a class like those of the first rows. Correct it, or say what the column "
                "holds with --task, or with --threshold if it is a score."
            )
            refuse_first(pa.array(is_text).take(coded.indices), column, problem)
            # No row has that text: a Parquet dictionary may hold values that these rows do not use.
            labels = [None if isinstance(label, str) else label for label in labels]
        return pa.array(labels, pa.int64()).take(coded.indices)
