"""JSON Lines as Arrow columns of text. DuckDB parses them, and guesses no type."""

from __future__ import annotations

import contextlib
import copy
import itertools
import json
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence

import duckdb
import pyarrow as pa

from fastmetrics.cli._errors import DataError, first_line
from fastmetrics.cli.reading._decoding import is_utf8, open_text
from fastmetrics.cli.reading._duckdb import can_name, parsing_cursor, sql_path, sql_text
from fastmetrics.cli.reading._files import File
from fastmetrics.cli.reading._lists import SPARK_FIELDS
from fastmetrics.cli.reading._names import matches
from fastmetrics.cli.reading._reader import StoredRows

_FIRST_LINES = 256
_MOST_SEARCHED_LINES = 1 << 16
_SPARK_VECTOR = 'STRUCT(type TINYINT, size INTEGER, indices INTEGER[], "values" DOUBLE[])'
_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)?\{\s*["}]')
_ONE_ON_EACH_LINE = (
    "JSON Lines has one whole object on each line, as from to_json(orient='records', lines=True)."
)


def is_json(file: File, encoding: str) -> bool:
    with open_text(file, encoding) as text:
        start = text.read(4096).removeprefix("\ufeff")
    is_named_so = file.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    return bool(_STARTS_AS_JSON.match(start) or (is_named_so and start.strip()))


class JsonLinesReader:
    """The ``Reader`` of a file with an object on each line. ``wanted`` are keys that it should have."""

    def __init__(self, file: File, wanted: Sequence[str], encoding: str, scratch: str | None) -> None:
        self.file = file
        self.first_row = 0
        self.delimiter = ""
        self.decimal: str | None = None  # JSON has its own decimal mark, whatever other files use.
        self._encoding, self._scratch = encoding, scratch
        self._head_lines: int | None = None
        self._sql_types: dict[str, str] = {}
        size = count = 0
        for count, (line, record) in enumerate(self._records(), 1):
            size += len(line)
            for key, value in record.items():
                is_vector = isinstance(value, dict) and {"type", "values"} <= value.keys() <= SPARK_FIELDS
                if is_vector or key not in self._sql_types:
                    self._sql_types[key] = _SPARK_VECTOR if is_vector else "VARCHAR"
            # Writers may leave out a key whose value is null, so a wanted one may come late.
            if count % _FIRST_LINES == 0:
                has_all = all(matches(name, list(self._sql_types)) for name in wanted)
                if has_all or count >= _MOST_SEARCHED_LINES:
                    break
        self.header = list(self._sql_types)
        self._typical_line = size / count

    def _records(self) -> Iterator[tuple[str, dict[str, object]]]:
        """Each line with its object. This is slow, but names the line that is at fault."""
        with open_text(self.file, self._encoding) as text:
            for number, line in enumerate(text, 1):
                if not line.strip():
                    continue
                try:
                    record = json.loads(line.removeprefix("\ufeff"))
                except (ValueError, RecursionError):
                    record = None
                if not isinstance(record, dict):
                    raise DataError(
                        f"{self.file.name}, line {number} ({line.strip()!r:.60}): it is not one JSON object. "
                        + _ONE_ON_EACH_LINE
                    )
                yield line, record

    def split(self, rows: int) -> Iterator[JsonLinesReader]:
        yield self

    def head(self, rows: int) -> JsonLinesReader:
        if self._is_plain():
            return self
        head = copy.copy(self)
        head._head_lines = rows
        return head

    def _is_plain(self) -> bool:
        """Whether DuckDB can read the file as it is: unpacked UTF-8, with no byte-order mark or lone CR."""
        with open(self.file.path, "rb") as stream:
            start = stream.readline(1 << 20).strip()
        starts_plain = start.startswith(b"{") and b"\r" not in start
        return starts_plain and is_utf8(self._encoding) and can_name(self.file.path)

    @contextlib.contextmanager
    def _plain_path(self) -> Iterator[str]:
        if self._is_plain():
            yield self.file.path
            return
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            path = os.path.join(folder, "rows.jsonl")
            with open_text(self.file, self._encoding) as text, open(path, "w", encoding="utf-8") as plain:
                if self._head_lines is None:
                    shutil.copyfileobj(text, plain, 1 << 20)
                else:
                    plain.writelines(itertools.islice(text, self._head_lines))
            yield path

    def read(self, places: list[int], categorical: Collection[int], rows: int) -> Iterator[StoredRows]:
        keys = list(dict.fromkeys(self.header[place] for place in places))
        columns = ", ".join(f"{sql_text(key)}: {sql_text(self._sql_types[key])}" for key in keys)
        with self._plain_path() as path, parsing_cursor() as cursor:
            query = f"""
                SELECT * FROM read_json(
                    {sql_path(path)}, format='newline_delimited', records='true', columns={{{columns}}},
                    compression='uncompressed', auto_detect=false, hive_partitioning=false
                )"""
            row_share = self._typical_line / max(os.path.getsize(path), 1)
            try:
                for batch in cursor.sql(query).arrow(rows):
                    found = [batch.column(keys.index(self.header[place])) for place in places]
                    yield StoredRows(found, None, row_share * len(batch))
            except (duckdb.Error, pa.ArrowException, OSError) as error:
                for _ in self._records():  # DuckDB's line numbers are not the file's.
                    pass
                problem = re.sub(r'.* in file ".*?", [^:]*: ', "", first_line(error))
                raise DataError(f"{self.file.name} is not regular JSON Lines: {problem:.200}.") from None
