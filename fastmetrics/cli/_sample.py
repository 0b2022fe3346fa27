"""A look at the first rows, from which the task and the default metrics are chosen."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator

import numpy as np
import pyarrow as pa

from fastmetrics._types import Array
from fastmetrics.cli._errors import BadCell, DataError
from fastmetrics.cli.reading._labels import count_labels
from fastmetrics.cli.reading._lists import list_width
from fastmetrics.cli.reading._missing import MISSING_WORDS
from fastmetrics.cli.reading._numbers import NumberParser
from fastmetrics.cli.reading._reader import NamedRows, Origin, Reader
from fastmetrics.cli.reading._source import Source

SAMPLE_ROWS = 1 << 16
_PEEKED_ROWS = 1 << 12

# A fraction in any spelling, with room for a currency or a percent sign.
_LOOKS_LIKE_FRACTION = re.compile(r"\W{0,2}\d*([.,\s']\d{3})*[.,]\d+([eE][-+]?\d+)?\W{0,2}")


class ColumnSample:
    """What the first rows of a column look like, both as numbers and as labels."""

    def __init__(self, name: str, column: pa.Array, parser: NumberParser, origin: Origin) -> None:
        self.name = name
        self.numbers: Array | None = None
        """The finite values; None unless the whole column can be read as numbers."""
        self.number_error: DataError | None = None
        """Why it cannot."""
        self.non_probability: str | None = None
        """The place and the value of the first number outside [0, 1], for a message."""
        try:
            values = np.asarray(parser.read(column))
        except BadCell as bad:
            self.number_error = origin.error(name, bad.index, bad.problem)
        else:
            finite = np.isfinite(values)
            self.numbers = values[finite]
            outside = finite & ((values < 0) | (values > 1))
            if outside.any():
                row = int(outside.argmax())
                self.non_probability = f"{origin.cell(name, row)} has {values[row]}"

        self.has_fractions = self.numbers is not None and bool((self.numbers % 1).any())
        try:
            self.label_counts = Counter[str]() if self.has_fractions else count_labels(column)
        except BadCell as bad:
            raise origin.error(name, bad.index, bad.problem) from None
        self.labels = {label for label in self.label_counts if label.lower() not in MISSING_WORDS}
        """The distinct spellings, without those that may stand for a missing value."""

        if self.number_error:
            fractions = [label for label in self.labels if _LOOKS_LIKE_FRACTION.fullmatch(label)]
            if len(fractions) > len(self.labels) / 2:
                raise self.number_error  # Numbers with a slip among them, and not classes.


def list_widths(readers: Iterable[Reader], names: list[str]) -> dict[str, int]:
    """Which of the named columns hold lists, each with the length of its first list."""
    widths: dict[str, int] = {}
    for reader in readers if names else ():
        for rows in _first_rows(Source(reader), names, _PEEKED_ROWS):
            for name in names:
                if name not in widths and (width := list_width(rows.columns[name])) is not None:
                    widths[name] = width
            if len(widths) == len(names):
                return {name: width for name, width in widths.items() if width}
    return {name: width for name, width in widths.items() if width}


def sample_columns(sources: Iterable[Source], truth: str, predictions: list[str]) -> dict[str, ColumnSample]:
    """The named columns in the first stretch of rows that has a truth, or else in the last."""
    names = list(dict.fromkeys([truth, *predictions]))
    samples: dict[str, ColumnSample] = {}
    for source in sources:
        for rows in _first_rows(source, names, SAMPLE_ROWS):
            for name in names:
                parser = source.number_parsers([name])[name]  # A new one, as the column may hold labels.
                samples[name] = ColumnSample(name, rows.columns[name], parser, rows.origin)
            if samples[truth].has_fractions or samples[truth].labels:
                return samples
    if not samples:
        raise DataError(f"{source.reader.file.name} has no rows.")
    return samples


def all_labels(sources: Iterable[Source], name: str) -> Generator[str]:
    """A column's spellings, as in ``ColumnSample.labels``, for one stretch of rows after another."""
    for source in sources:
        with contextlib.closing(source.read([name], [name], SAMPLE_ROWS)) as stretches:
            for rows in stretches:
                try:
                    labels = count_labels(rows.columns[name])
                except BadCell as bad:
                    raise rows.origin.error(name, bad.index, bad.problem) from None
                yield from (label for label in labels if label.lower() not in MISSING_WORDS)


def _first_rows(source: Source, names: list[str], rows: int) -> Iterator[NamedRows]:
    """The file's head, and for a caller who is not content with that, the whole file."""
    head = source.reader.head(rows)
    for reader in [head] if head is source.reader else [head, source.reader]:
        yield from source._replace(reader=reader).read(names, [], rows)
