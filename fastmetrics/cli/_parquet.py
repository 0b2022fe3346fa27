"""Parquet files as Arrow batches."""

from __future__ import annotations

import contextlib
import copy
import os
from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fastmetrics.cli._errors import DataError, first_line
from fastmetrics.cli._files import File


@contextlib.contextmanager
def _opened(file: File) -> Iterator[Any]:
    try:
        with pa.OSFile(os.fsencode(file.path)) as stream:
            yield stream
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{file.name} is not whole Parquet; write it again. {first_line(error)}.") from None


class Parquet:
    """One file, or some of its row groups, which begin at the row ``start``."""

    delimiter = ""

    def __init__(self, file: File) -> None:
        self.file, self.start = file, 0
        with _opened(file) as stream:
            self._metadata = pq.read_metadata(stream)
            self.header: list[str] = self._metadata.schema.to_arrow_schema().names
        self._groups = range(self._metadata.num_row_groups)

    def split(self, rows: int) -> Iterator[Parquet]:
        """Runs of row groups with up to about ``rows`` rows, which can be read side by side."""
        sizes = [self._metadata.row_group(group).num_rows for group in self._groups]
        first = start = size = 0
        for stop, (own, following) in enumerate(zip(sizes, [*sizes[1:], rows + 1]), 1):
            size += own
            if size and size + following > rows:
                piece = copy.copy(self)
                piece._groups, piece.start = range(first, stop), start
                yield piece
                first, start, size = stop, start + size, 0

    def head(self) -> Parquet:
        return self

    def read(
        self, places: list[int], coded: Collection[int], rows: int
    ) -> Iterator[tuple[list[Any], Any, float]]:
        """For each batch: the columns at ``places``, its empty rows (none), and its share of the file.

        Text at the places in ``coded`` stays dictionary-encoded.
        """
        names = [self.header[at] for at in places]
        schema = self._metadata.schema
        leaves = {schema.column(at).path for at in range(len(schema))}
        coded_names = [self.header[at] for at in coded if self.header[at] in leaves]
        with (
            _opened(self.file) as stream,
            pq.ParquetFile(
                stream,
                metadata=self._metadata,
                read_dictionary=coded_names,
                buffer_size=1 << 20,
                pre_buffer=False,
                page_checksum_verification=True,
            ) as source,
        ):
            for batch in source.iter_batches(
                rows, self._groups, list(dict.fromkeys(names)), use_threads=False
            ):
                yield [batch.column(name) for name in names], None, len(batch) / self._metadata.num_rows
