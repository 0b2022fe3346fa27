"""Each file's reader. A format's library is imported only if a file needs it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from fastmetrics.cli._options import Options
from fastmetrics.cli.reading._files import File
from fastmetrics.cli.reading._ipc import ArrowReader
from fastmetrics.cli.reading._names import matches
from fastmetrics.cli.reading._reader import Reader

if TYPE_CHECKING:
    from fastmetrics.cli.reading._parquet import ParquetReader


def open_reader(file: File, wanted: Sequence[str], options: Options, scratch: str | None) -> Reader:
    """``wanted`` are columns that the file should have. ``scratch`` is a folder; None for the system's."""
    if not file.is_text:
        return _typed_reader(file, options.decimal)
    from fastmetrics.cli.reading._json_lines import JsonLinesReader, is_json
    from fastmetrics.cli.reading._text import TextReader

    if not options.skip and is_json(file, options.encoding):
        return JsonLinesReader(file, wanted, options.encoding, scratch)
    return TextReader(file, wanted, options.encoding, options.skip, options.decimal, scratch)


def _typed_reader(file: File, decimal: str | None) -> ParquetReader | ArrowReader:
    if not file.is_parquet:
        return ArrowReader(file, decimal)
    from fastmetrics.cli.reading._parquet import ParquetReader

    return ParquetReader(file, decimal)


def stored_types(files: Iterable[File], names: list[str]) -> dict[str, list[pa.DataType]]:
    """The distinct types that each named column has in the files that store types, in the files' order."""
    types: dict[str, list[pa.DataType]] = {name: [] for name in names}
    for file in files:
        if names and not file.is_text:
            schema = _typed_reader(file, None).schema
            for name in types:
                types[name] += [schema.field(place).type for place in matches(name, schema.names)]
    return {name: list(dict.fromkeys(found)) for name, found in types.items()}
