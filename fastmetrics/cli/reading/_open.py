"""Each file's reader. A format's library is imported only if a file needs it."""

from __future__ import annotations

from collections.abc import Iterable

import pyarrow as pa

from fastmetrics.cli._options import Options
from fastmetrics.cli.reading._files import File
from fastmetrics.cli.reading._names import matches
from fastmetrics.cli.reading._reader import Reader


def open_reader(file: File, options: Options, scratch: str | None) -> Reader:
    """``scratch`` is a folder for temporary files; None for the system's."""
    if file.is_parquet:
        from fastmetrics.cli.reading._parquet import ParquetReader

        return ParquetReader(file)
    from fastmetrics.cli.reading._text import TextReader

    return TextReader(file, options.named_columns, options.encoding, options.skip, scratch)


def stored_types(files: Iterable[File], names: list[str]) -> dict[str, list[pa.DataType]]:
    """The distinct types that each named column has in the files that store types, in the files' order."""
    types: dict[str, list[pa.DataType]] = {name: [] for name in names}
    for file in files:
        if names and file.is_parquet:
            from fastmetrics.cli.reading._parquet import ParquetReader

            schema = ParquetReader(file).schema
            for name in types:
                types[name] += [schema.field(place).type for place in matches(name, schema.names)]
    return {name: list(dict.fromkeys(found)) for name, found in types.items()}
