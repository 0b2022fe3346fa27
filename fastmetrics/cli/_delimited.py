"""CSV and TSV files as Arrow batches of text. DuckDB parses them, with nothing left to its guesses."""

from __future__ import annotations

import contextlib
import copy
import csv
import functools
import glob
import gzip
import os
import shutil
import tempfile
import zlib
from collections.abc import Collection, Iterator
from typing import Any, TextIO

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmetrics._kernels.pool import get_num_threads
from fastmetrics.cli._errors import DataError, first_line
from fastmetrics.cli._files import File, matches

DELIMITERS = ",;\t|"
_BLANK = DELIMITERS + ' "\r\n\ufeff'
_HEAD_LINES = 64
_HEAD_BYTES = 1 << 26
_LONGEST_LINE = 1 << 21
_MOST_REJECTS = 100_000
_ENCODING_FIX = "Name its encoding, as in --encoding cp1252 or --encoding utf-16."
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"BZh9": "compressed with bzip2",
    b"\xfd7zX": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
}
_REJECTS = {
    "MISSING COLUMNS": "it has fewer fields than the header. Complete or remove it.",
    "TOO MANY COLUMNS": "it has more fields than the header. Quote the values that hold the separator.",
    "UNQUOTED VALUE": "a quote is not closed. Inside a quoted value, write it twice.",
    "INVALID ENCODING": f"it is not UTF-8. {_ENCODING_FIX}",
}


@functools.cache
def _database() -> Any:
    settings: Any = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    return duckdb.connect(config={**settings, "threads": get_num_threads(), "temp_directory": ""})


def _fields(lines: list[str], delimiter: str) -> tuple[list[str], int]:
    """The first record, and the number of lines that it takes."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return next(reader), reader.line_num


class Delimited:
    """One file. Its separator is the one that finds the most ``wanted`` names in the header."""

    start, _whole = 0, True

    def __init__(self, file: File, wanted: list[str], encoding: str, skip: int, scratch: str | None) -> None:
        self.file, self._scratch = file, scratch
        self._gzip = file.magic.startswith(b"\x1f\x8b")
        utf8 = encoding.lower().replace("-", "").replace("_", "") in ("utf8", "utf8sig")
        self._encoding = "utf-8-sig" if utf8 else encoding
        if file.magic in _NOT_TEXT:
            raise DataError(f"{file.name} is {_NOT_TEXT[file.magic]}. Save it as CSV, or unpack it.")
        with self._text() as text:
            skipped = 0
            while (line := text.readline(_LONGEST_LINE)) and (skipped < skip or not line.strip(_BLANK)):
                skipped += 1
            lines = [line.removeprefix("\ufeff"), *(text.readline(_LONGEST_LINE) for _ in range(_HEAD_LINES))]
            if not line:
                raise DataError(f"{file.name} has no header{' after --skip' if skip else ''}.")
            if "\0" in line:
                raise DataError(f"{file.name} is neither Parquet nor {encoding} text. {_ENCODING_FIX}")
            self._find_header(lines, wanted, skipped)
            self._line_end = getattr(text, "newlines", None)
        nameable = file.path.isprintable() and "\\" not in file.path.replace(os.sep, "/")  # To DuckDB.
        self._plain = utf8 and nameable and self._above == 1 and self._line_end in ("\n", "\r\n")
        self._line_size = max(1, sum(map(len, lines[1:])) / _HEAD_LINES)

    def _find_header(self, lines: list[str], wanted: list[str], skipped: int) -> None:
        def best(at: int) -> tuple[int, int, str]:
            splits = [(_fields(lines[at:], mark)[0], mark) for mark in DELIMITERS]
            return max(
                (sum(bool(matches(name, own)) for name in wanted), len(own), mark) for own, mark in splits
            )

        found, width, self.delimiter = best(0)
        if found < len(wanted) and not (found and width > 1):
            for at in range(1, len(lines)):
                if lines[at].strip() and best(at)[0] > found:
                    raise DataError(
                        f"{self.file.name} has its header on line {skipped + at + 1}, below other text. "
                        f"Pass --skip {skipped + at}."
                    )
        self.header, own = _fields(lines, self.delimiter)
        self._above = skipped + own
        records = filter(any, csv.reader(lines[own:], delimiter=self.delimiter))
        self._trailing = all(record[len(self.header) :] == [""] for record in records)

    @contextlib.contextmanager
    def _text(self) -> Iterator[TextIO]:
        opener: Any = gzip.open if self._gzip else open
        try:
            with opener(self.file.path, "rt", encoding=self._encoding) as text:
                yield text
        except UnicodeError:
            name = self._encoding.removesuffix("-sig")
            raise DataError(f"{self.file.name} is not {name} text. {_ENCODING_FIX}") from None
        except (EOFError, zlib.error, gzip.BadGzipFile, csv.Error) as error:
            raise DataError(f"{self.file.name} is damaged; write it again. {first_line(error)}.") from None

    def split(self, rows: int) -> Iterator[Delimited]:
        yield self

    def head(self) -> Delimited:
        """A reader for a look at the first batch, which does not prepare the whole file."""
        head = copy.copy(self)
        head._whole = False
        return head

    def _regular_size(self) -> int | None:
        """The unpacked size, or None if the kind of line end changes. Reading verifies gzip's checksum."""
        size = 0
        with self._text() as text:
            while (self._whole or size < _HEAD_BYTES) and (chunk := text.buffer.read(1 << 18)):
                chunk += text.buffer.read(chunk.endswith(b"\r"))
                size += len(chunk)
                if self._line_end == "\n":
                    if b"\r" in chunk:
                        return None
                else:
                    codes = np.frombuffer(b" " + chunk + b" ", np.uint8)
                    if ((codes[:-1] == ord("\r")) != (codes[1:] == ord("\n"))).any():
                        return None
        return size

    @contextlib.contextmanager
    def _clean(self) -> Iterator[tuple[str, int]]:
        """The path and the size of the rows as UTF-8 with one kind of line end, below one line of header."""
        if self._plain and (size := self._regular_size()):
            yield self.file.path, size
            return
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            path = os.path.join(folder, "rows.csv")
            with self._text() as text, open(path, "w", encoding="utf-8", newline="") as clean:
                for _ in range(self._above):
                    text.readline()
                clean.write(self.delimiter.join("c" * len(self.header)) + "\n")
                if self._whole:
                    shutil.copyfileobj(text, clean, 1 << 20)
                else:
                    clean.writelines(text.readlines(1 << 23))
            yield path, os.path.getsize(path)

    def read(
        self, places: list[int], coded: Collection[int], rows: int
    ) -> Iterator[tuple[list[Any], Any, float]]:
        """For each batch: the columns at ``places``, a mask of empty rows or None, and its share of the file."""
        with self._clean() as (path, size):
            share, done = self._line_size / size, 0
            for columns in self._scan(path, places, rows):
                if all(column.null_count for column in columns):
                    break  # Only the other columns can tell an empty row from missing values.
                yield columns, None, share * len(columns[0])
                done += len(columns[0])
            else:
                return
            for *columns, empty in self._scan(path, places, rows, done):
                yield columns, np.asarray(empty), share * len(empty)

    def _scan(
        self, path: str, places: list[int], rows: int, resume: int | None = None
    ) -> Iterator[list[Any]]:
        """From the row ``resume`` on, a last column says whether each row is empty."""
        names = [f"c{at}" for at in range(len(self.header))]  # No name from the file reaches the SQL.
        chosen = [f"nullif({names[at]}, '')" for at in places]
        # DuckDB overlooks a surplus field that is null, so "" is null only if the rows end in a separator.
        null = "" if self._trailing else "\x1a"
        if resume is not None:
            chosen.append(f"trim(concat({', '.join(names)})) = ''")
        literal = glob.escape(path).replace("'", "''")
        compression = "gzip" if self._gzip and path == self.file.path else "none"
        query = f"""
            SELECT {", ".join(chosen)} FROM read_csv(
                '{literal}', delim='{self.delimiter}', compression='{compression}',
                columns={dict.fromkeys(names, "VARCHAR")}, auto_detect=false, nullstr='{null}',
                header=true, quote='"', escape='"', comment='', skip=0, strict_mode=true,
                hive_partitioning=false, store_rejects=true, rejects_limit={_MOST_REJECTS}, buffer_size={1 << 23}
            ) {f"OFFSET {resume}" if resume else ""}"""
        try:
            with _database().cursor() as cursor:
                cursor.execute("SET enable_progress_bar = false")
                for batch in cursor.sql(query).arrow(rows):
                    self._refuse_header(batch.columns, places)
                    yield batch.columns
                self._refuse_rejects(cursor)
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            raise DataError(
                f"{self.file.name} is not regular CSV; check its quotes and line ends. {first_line(error)}."
            ) from None

    def _refuse_header(self, columns: list[Any], places: list[int]) -> None:
        for at, place in enumerate(places):
            name = self.header[place].strip(_BLANK)
            if not any(pc.ends_with(columns[at], end).true_count for end in (self.header[place], '"')):
                return  # Cheaper than trimming.
            same = pc.equal(pc.utf8_trim(columns[at], _BLANK), name)
            columns = [column.filter(same) for column in columns]
        if not len(columns[0]):
            return
        raise DataError(f"{self.file.name} repeats its header among the rows. Pass joined files one by one.")

    def _refuse_rejects(self, cursor: Any) -> None:
        rejects = cursor.execute(
            "SELECT line, error_type, csv_line FROM reject_errors ORDER BY line"
        ).fetchall()
        for line, kind, text in rejects:
            if text.strip(_BLANK) or len(rejects) >= _MOST_REJECTS:
                problem = _REJECTS.get(kind, f"{kind.lower()}.")
                raise DataError(
                    f"{self.file.name}, line {line + self._above - 1} ({text.strip()!r:.60}): {problem}"
                )
