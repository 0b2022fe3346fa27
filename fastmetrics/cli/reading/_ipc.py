"""Arrow's own files and streams, which Feather is another name for."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterator

import pyarrow as pa

from fastmetrics.cli._errors import DataError, first_line
from fastmetrics.cli.reading._arrow import in_batches_of
from fastmetrics.cli.reading._files import ARROW_STREAM, FEATHER_1, File
from fastmetrics.cli.reading._reader import StoredRows


class ArrowReader:
    """The ``Reader`` of an Arrow file. Its row counts are not known before it is read, so it is one piece."""

    def __init__(self, file: File, decimal: str | None) -> None:
        self.file = file
        self.first_row = 0
        self.delimiter = ""
        self.decimal = decimal
        if file.magic == FEATHER_1:
            raise DataError(
                f"{file.name} is Feather 1. Write it again as Feather 2, which is today's default."
            )
        with self._opened() as stream:
            open_format = pa.ipc.open_stream if file.magic == ARROW_STREAM else pa.ipc.open_file
            self.schema: pa.Schema = open_format(stream).schema
        self.header: list[str] = self.schema.names

    @contextlib.contextmanager
    def _opened(self) -> Iterator[pa.NativeFile]:
        try:
            with pa.OSFile(os.fsencode(self.file.path)) as stream:
                yield stream
        except (pa.ArrowException, OSError) as error:
            raise DataError(
                f"{self.file.name} is not whole Arrow; write it again. {first_line(error)}."
            ) from None

    def split(self, rows: int) -> Iterator[ArrowReader]:
        yield self

    def head(self, rows: int) -> ArrowReader:
        return self

    def read(self, places: list[int], categorical: Collection[int], rows: int) -> Iterator[StoredRows]:
        fields = sorted(set(places))
        with self._opened() as stream:
            for batch in in_batches_of(rows, self._batches(stream, fields)):
                share = batch.nbytes / self.file.size  # Rough: it ignores compression and other columns.
                yield StoredRows([batch.column(fields.index(place)) for place in places], None, share)

    def _batches(self, stream: pa.NativeFile, fields: list[int]) -> Iterator[pa.RecordBatch]:
        """The batches as they are stored, with only these columns."""
        options = pa.ipc.IpcReadOptions(included_fields=fields)
        if self.file.magic == ARROW_STREAM:
            batches = pa.ipc.open_stream(stream, options=options)
        else:
            reader = pa.ipc.open_file(stream, options=options)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        for batch in batches:
            batch.validate(full=True)  # Arrow trusts a file's offsets, and damaged ones would crash it.
            yield pa.record_batch(list(map(_without_views, batch.columns)), batch.schema.names)


def _without_views(column: pa.Array) -> pa.Array:
    """Polars writes text as views, which few of Arrow's functions take."""
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, _without_views(column.dictionary))
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column
