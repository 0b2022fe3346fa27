"""Parquet files as Arrow columns."""

from __future__ import annotations

import contextlib
import copy
import functools
import os
from collections.abc import Collection, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from fastmetrics.cli._errors import DataError, first_line
from fastmetrics.cli.reading._files import File
from fastmetrics.cli.reading._reader import StoredRows


@contextlib.contextmanager
def _opened(file: File) -> Iterator[pa.NativeFile]:
    try:
        with pa.OSFile(os.fsencode(file.path)) as stream:
            yield stream
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{file.name} is not whole Parquet; write it again. {first_line(error)}.") from None


@functools.lru_cache(maxsize=8)
def _footer(path: str, size: int, changed: int) -> pq.FileMetaData:
    """A worker gets many pieces of one file, and parses its footer once, unless the file has changed."""
    with pa.OSFile(os.fsencode(path)) as stream:
        return pq.read_metadata(stream)


class ParquetReader:
    """The ``Reader`` of a Parquet file, or of a run of its row groups."""

    def __init__(self, file: File, decimal: str | None) -> None:
        self.file = file
        self.first_row = 0
        self.delimiter = ""
        self.decimal = decimal
        with _opened(file) as stream:
            self._metadata = pq.read_metadata(stream)
            self.header: list[str] = self.schema.names
        self._row_groups = range(self._metadata.num_row_groups)

    @functools.cached_property
    def _metadata(self) -> pq.FileMetaData:
        """The footer, for a piece that has come without it."""
        with _opened(self.file):
            status = os.stat(self.file.path)
            return _footer(self.file.path, status.st_size, status.st_ctime_ns)

    def __getstate__(self) -> dict[str, object]:
        """A piece travels without the footer, which grows with the whole file."""
        return {name: value for name, value in vars(self).items() if name != "_metadata"}

    @property
    def schema(self) -> pa.Schema:
        return self._metadata.schema.to_arrow_schema()

    def split(self, rows: int) -> Iterator[ParquetReader]:
        first_group = first_row = piece_rows = 0
        for group in self._row_groups:
            group_rows = self._metadata.row_group(group).num_rows
            if piece_rows and piece_rows + group_rows > rows:
                yield self._piece(range(first_group, group), first_row)
                first_group, first_row, piece_rows = group, first_row + piece_rows, 0
            piece_rows += group_rows
        if piece_rows:
            yield self._piece(range(first_group, self._row_groups.stop), first_row)

    def _piece(self, row_groups: range, first_row: int) -> ParquetReader:
        piece = copy.copy(self)
        piece._metadata = self._metadata
        piece._row_groups, piece.first_row = row_groups, first_row
        return piece

    def head(self, rows: int) -> ParquetReader:
        return self

    def read(self, places: list[int], categorical: Collection[int], rows: int) -> Iterator[StoredRows]:
        names = [self.header[place] for place in places]
        schema = self._metadata.schema
        # PyArrow fails if it is asked to keep the dictionary of a nested column.
        flat = {schema.column(leaf).path for leaf in range(len(schema))}
        dictionaries = [self.header[place] for place in categorical if self.header[place] in flat]
        with (
            _opened(self.file) as stream,
            pq.ParquetFile(
                stream,
                metadata=self._metadata,
                read_dictionary=dictionaries,
                buffer_size=1 << 20,
                pre_buffer=False,
                page_checksum_verification=True,
            ) as parquet,
        ):
            distinct = list(dict.fromkeys(names))
            for batch in parquet.iter_batches(rows, self._row_groups, distinct, use_threads=False):
                columns = [batch.column(name) for name in names]
                yield StoredRows(columns, None, len(batch) / self._metadata.num_rows)
