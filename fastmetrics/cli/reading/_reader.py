"""What a reader of any format offers, and its columns by name."""

from __future__ import annotations

from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from fastmetrics._types import Array
from fastmetrics.cli._errors import DataError
from fastmetrics.cli.reading._files import File
from fastmetrics.cli.reading._names import locate, matches


class StoredRows(NamedTuple):
    """Some consecutive rows of a file, with the types that the file gives them."""

    columns: list[pa.Array]
    is_empty: Array | None
    """For each row, whether all its fields are empty; None if no row is."""
    file_share: float
    """About how much of the file these rows are, for the progress bar."""


class Reader(Protocol):
    """One file, or a piece of one. It holds nothing open, so it can be sent to a worker."""

    file: File
    header: list[str]
    first_row: int
    """How many of the file's rows lie before this piece."""
    delimiter: str
    """Empty unless the file is delimited text."""
    decimal: str | None
    """The decimal mark of numbers that are stored as text, if the user has named it."""

    def split(self, rows: int) -> Iterator[Reader]:
        """Pieces that can be read side by side, of about ``rows`` rows where the format allows."""

    def head(self, rows: int) -> Reader:
        """A reader that is quick to start, and may stop after about ``rows`` rows."""

    def read(self, places: list[int], categorical: Collection[int], rows: int) -> Iterator[StoredRows]:
        """The columns at ``places``, ``rows`` at a time. The categorical ones may come as dictionaries."""


class Origin(NamedTuple):
    """Where some rows are from, so that an error can name a row as the file counts it."""

    file_name: str
    first_row: int
    kept: Array | None = None
    """Each row's distance from ``first_row``, if some were left out."""
    joined: Mapping[str, JoinedColumn] = {}
    """The columns that come from other files."""

    def keeping(self, rows: Array) -> Origin:
        joined = {name: each._replace(origin=each.origin.keeping(rows)) for name, each in self.joined.items()}
        return self._replace(kept=rows if self.kept is None else self.kept[rows], joined=joined)

    def cell(self, column: str, index: int | None) -> str:
        if other := self.joined.get(column):
            return other.origin.cell(other.name, index)
        if index is None:
            return f"{self.file_name}, column {column!r}"
        distance = index if self.kept is None else int(self.kept[index])
        return f"{self.file_name}, column {column!r}, row {self.first_row + distance + 1}"

    def error(self, column: str, index: int | None, problem: str) -> DataError:
        return DataError(f"{self.cell(column, index)}: {problem}")


class JoinedColumn(NamedTuple):
    name: str
    """In its own file."""
    origin: Origin


class NamedRows(NamedTuple):
    """Like ``StoredRows``, but by the names that were typed, and without the empty rows."""

    columns: dict[str, pa.Array]
    origin: Origin
    file_share: float

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values())))


def column_names(reader: Reader) -> list[str]:
    """The stored columns, and then those that only the file's folders give."""
    from_folders = [name for name in reader.file.partition if not matches(name, reader.header)]
    return reader.header + from_folders


def read_named(
    reader: Reader, names: Sequence[str], categorical: Collection[str], rows: int
) -> Generator[NamedRows]:
    """The named columns, ``rows`` at a time."""
    file, header = reader.file, column_names(reader)
    stored: dict[str, int] = {}
    constant: dict[str, pa.Array] = {}
    for name in names:
        place = locate(name, header, file.name)
        if place < len(reader.header):
            stored[name] = place
        else:
            constant[name] = pa.array([file.partition[header[place]]], pa.string())
    places = list(stored.values()) or [0]  # One column at least is needed to count the rows.
    first_row = reader.first_row
    for found in reader.read(places, [stored[name] for name in categorical if name in stored], rows):
        size = len(found.columns[0])
        columns = dict(zip(stored, found.columns))
        for name, value in constant.items():
            columns[name] = pa.DictionaryArray.from_arrays(np.zeros(size, np.int32), value)
        origin = Origin(file.name, first_row)
        if found.is_empty is not None:
            kept = np.flatnonzero(~found.is_empty)
            columns = {name: column.take(kept) for name, column in columns.items()}
            origin = origin.keeping(kept)
        yield NamedRows(columns, origin, found.file_share)
        first_row += size
