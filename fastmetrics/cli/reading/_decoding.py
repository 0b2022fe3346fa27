"""A file's bytes as text."""

from __future__ import annotations

import contextlib
import gzip
import zlib
from collections.abc import Iterator
from typing import IO

from fastmetrics.cli._errors import DataError, first_line
from fastmetrics.cli.reading._files import File

ENCODING_FIX = "Name its encoding, as in --encoding cp1252 or --encoding utf-16."

_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"BZh9": "compressed with bzip2",
    b"\xfd7zX": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"FEA1": "in version 1 of Feather",
}


def is_utf8(encoding: str) -> bool:
    return encoding.lower().replace("-", "").replace("_", "") in ("utf8", "utf8sig")


@contextlib.contextmanager
def open_text(file: File, encoding: str) -> Iterator[IO[str]]:
    """The file, unpacked and decoded, with every line end as ``"\\n"``."""
    if file.magic in _NOT_TEXT:
        raise DataError(f"{file.name} is {_NOT_TEXT[file.magic]}. Save it as CSV, or unpack it.")
    opener = gzip.open if file.is_gzip else open
    try:
        with opener(file.path, "rt", encoding="utf-8-sig" if is_utf8(encoding) else encoding) as text:
            yield text
    except UnicodeError:
        raise DataError(f"{file.name} is not {encoding} text. {ENCODING_FIX}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"{file.name} is damaged; write it again. {first_line(error)}.") from None
