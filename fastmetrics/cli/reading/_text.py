"""CSV and TSV files as Arrow columns of text. DuckDB parses them, with nothing left to its guesses."""

from __future__ import annotations

import contextlib
import copy
import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from typing import IO, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmetrics.cli._errors import DataError, first_line
from fastmetrics.cli.reading._decoding import ENCODING_FIX, is_utf8, open_text
from fastmetrics.cli.reading._duckdb import can_name, parsing_cursor, sql_path
from fastmetrics.cli.reading._files import File
from fastmetrics.cli.reading._header import BLANK, ends_in_totals, find_header
from fastmetrics.cli.reading._reader import StoredRows
from fastmetrics.cli.reading._survey import Survey, has_only, whole_lines

_HEADER_SEARCH_LINES = 256
_HEADER_SEARCH_CHARACTERS = 1 << 20
_HEAD_BYTES = 1 << 26
_SMALLEST_BUFFER = 1 << 23
_MOST_REJECTS = 100_000
_REJECTS = {
    "MISSING COLUMNS": "it has fewer fields than the header. Complete or remove it.",
    "TOO MANY COLUMNS": "it has more fields than the header. Quote the values that hold the separator.",
    "UNQUOTED VALUE": "a quote is not closed. Inside a quoted value, write it twice.",
    "INVALID ENCODING": f"it is not UTF-8. {ENCODING_FIX}",
}


class _PlainFile(NamedTuple):
    """Rows as DuckDB needs them: unpacked UTF-8 with one kind of line end, below one line of header."""

    path: str
    survey: Survey


class TextReader:
    """The ``Reader`` of a delimited file. ``wanted`` are names that its header should have."""

    def __init__(
        self,
        file: File,
        wanted: Sequence[str],
        encoding: str,
        skip: int,
        decimal: str | None,
        scratch: str | None,
    ) -> None:
        self.file = file
        self.first_row = 0
        self.decimal = decimal
        self._scratch = scratch
        self._head_lines: int | None = None
        self._encoding = encoding
        with open_text(file, encoding) as text:
            skipped = 0
            while (line := text.readline()) and (skipped < skip or not line.strip(BLANK)):
                skipped += 1
            if not line:
                raise DataError(f"{file.name} has no header{' after --skip' if skip else ''}.")
            if "\0" in line:
                raise DataError(f"{file.name} is not Parquet, Arrow or {encoding} text. {ENCODING_FIX}")
            lines = [line.removeprefix("\ufeff"), *_next_lines(text)]
            self._line_end = getattr(text, "newlines", None)  # A tuple, if it has met several kinds.
        self._header = find_header(lines, skipped, wanted, file.name)
        self.header, self.delimiter = self._header.names, self._header.delimiter
        self._typical_line = sum(map(len, lines)) / len(lines)

    def split(self, rows: int) -> Iterator[TextReader]:
        yield self

    def head(self, rows: int) -> TextReader:
        head = copy.copy(self)
        head._head_lines = rows
        return head

    def read(self, places: list[int], categorical: Collection[int], rows: int) -> Iterator[StoredRows]:
        with self._plain_file() as plain:
            last_lines = plain.survey.last_chunk.decode(errors="replace")
            if not self._head_lines and ends_in_totals(last_lines, self._header):
                raise DataError(
                    f"{self.file.name} ends in a row of totals. Remove it, or rename it if it is to be scored."
                )
            row_share = self._typical_line / plain.survey.size
            done = 0
            for columns in self._scan(plain, places, rows):
                if all(map(_has_blank, columns)):
                    break
                yield StoredRows(columns, None, row_share * len(columns[0]))
                done += len(columns[0])
            else:
                return
            # A row may lack all the wanted values. Only the other columns can tell whether it is empty,
            # and reading them is slow, so that starts here.
            for *columns, is_empty in self._scan(plain, places, rows, offset=done, flag_empty=True):
                yield StoredRows(columns, np.asarray(is_empty), row_share * len(is_empty))

    @contextlib.contextmanager
    def _plain_file(self) -> Iterator[_PlainFile]:
        """The file itself if it is plain, and otherwise a temporary copy that is."""
        if (survey := self._survey_if_plain()) is not None:
            yield _PlainFile(self.file.path, survey)
            return
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            path = os.path.join(folder, "rows.csv")
            yield _PlainFile(path, self._copy_to(path))

    def _survey_if_plain(self) -> Survey | None:
        path = self.file.path
        starts_plain = is_utf8(self._encoding) and not self.file.is_gzip and self._header.end == 1
        if self._head_lines or not (can_name(path) and starts_plain and self._line_end in ("\n", "\r\n")):
            return None
        survey = Survey(self.delimiter)
        with open(path, "rb") as stream:
            while chunk := whole_lines(stream):
                if not has_only(str(self._line_end), chunk):
                    return None
                survey.add(chunk)
        return survey

    def _copy_to(self, path: str) -> Survey:
        survey, lines = Survey(self.delimiter), 0
        with open_text(self.file, self._encoding) as text, open(path, "wb") as plain:
            for _ in range(self._header.end):
                text.readline()
            chunk = (self.delimiter.join("c" * len(self.header)) + "\n").encode()
            while chunk:
                plain.write(chunk)
                survey.add(chunk)
                if self._head_lines:
                    lines += chunk.count(b"\n")
                    if survey.size > _HEAD_BYTES or (lines > self._head_lines and not survey.in_quotes):
                        break
                chunk = whole_lines(text).encode()
        return survey

    def _scan(
        self, plain: _PlainFile, places: list[int], rows: int, offset: int = 0, flag_empty: bool = False
    ) -> Iterator[list[pa.Array]]:
        """The columns from the row ``offset`` on. With ``flag_empty``, a last one marks the empty rows."""
        names = [f"c{place}" for place in range(len(self.header))]  # No name from the file reaches the SQL.
        chosen = [f"nullif({names[place]}, '')" for place in places]
        if flag_empty:
            chosen.append(f"trim(concat({', '.join(names)})) = ''")
        # DuckDB overlooks a surplus field that is null, so "" is null only if the rows end in a separator.
        null = "" if self._header.trailing_delimiter else "\x1a"
        # It drops a line that spans three of its buffers without a word, so every row must fit in one.
        buffer_size = max(_SMALLEST_BUFFER, 4 * plain.survey.longest_row)
        query = f"""
            SELECT {", ".join(chosen)} FROM read_csv(
                {sql_path(plain.path)}, delim='{self.delimiter}', compression='none',
                columns={dict.fromkeys(names, "VARCHAR")}, auto_detect=false, nullstr='{null}',
                header=true, quote='"', escape='"', comment='', skip=0, strict_mode=true,
                hive_partitioning=false, store_rejects=true, rejects_limit={_MOST_REJECTS},
                buffer_size={buffer_size}
            ) {f"OFFSET {offset}" if offset else ""}"""
        try:
            with parsing_cursor() as cursor:
                for batch in cursor.sql(query).arrow(rows):
                    self._refuse_repeated_header(batch.columns, places)
                    yield batch.columns
                if not self._head_lines:  # A head may stop inside a row. The whole file is checked later.
                    self._refuse_rejected_lines(cursor)
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            raise DataError(
                f"{self.file.name} is not regular CSV; check its quotes and line ends. {first_line(error)}."
            ) from None

    def _refuse_repeated_header(self, columns: list[pa.Array], places: list[int]) -> None:
        """Narrow the rows down, a column at a time, to those that hold each column's heading."""
        for index, place in enumerate(places):
            heading = self.header[place]
            if not any(pc.ends_with(columns[index], end).true_count for end in (heading, '"')):
                return  # Cheaper than trimming.
            is_heading = pc.equal(pc.utf8_trim(columns[index], BLANK), heading.strip(BLANK))
            columns = [column.filter(is_heading) for column in columns]
        if len(columns[0]):
            raise DataError(
                f"{self.file.name} repeats its header among the rows. Pass joined files one by one."
            )

    def _refuse_rejected_lines(self, cursor: duckdb.DuckDBPyConnection) -> None:
        query = "SELECT line, error_type, csv_line FROM reject_errors ORDER BY line"
        rejects = cursor.execute(query).fetchall()
        for line, kind, text in rejects:
            # An empty row may have any number of fields. After an open quote, the text is not the row's.
            is_empty_row = kind in ("MISSING COLUMNS", "TOO MANY COLUMNS") and not text.strip(BLANK)
            if not is_empty_row or len(rejects) >= _MOST_REJECTS:
                problem = _REJECTS.get(kind, f"{kind.lower()}.")
                raise DataError(
                    f"{self.file.name}, line {line + self._header.end - 1} ({text.strip()!r:.60}): {problem}"
                )


def _has_blank(column: pa.Array) -> bool:
    """Whether some field is empty or holds only spaces."""
    return bool(column.null_count or pc.ascii_is_space(column).true_count)


def _next_lines(text: IO[str]) -> list[str]:
    """Enough lines to find a header among, and to see the shape of the rows."""
    lines: list[str] = []
    size = 0
    while (
        len(lines) < _HEADER_SEARCH_LINES and size < _HEADER_SEARCH_CHARACTERS and (line := text.readline())
    ):
        lines.append(line)
        size += len(line)
    return lines
