"""A quick pass over a text file's bytes, for what DuckDB must be told or cannot read."""

from __future__ import annotations

from typing import IO, AnyStr

import numpy as np

_CHUNK_SIZE = 1 << 18


def whole_lines(stream: IO[AnyStr]) -> AnyStr:
    """The next chunk of a file, which stops at a line end."""
    return stream.read(_CHUNK_SIZE) + stream.readline()


def has_only(line_end: str, chunk: bytes) -> bool:
    """Whether all of a chunk's lines end in the same way, in ``"\\n"`` or in ``"\\r\\n"``."""
    if line_end == "\n":
        return b"\r" not in chunk
    codes = np.frombuffer(b" " + chunk + b" ", np.uint8)
    return bool(((codes[:-1] == ord("\r")) == (codes[1:] == ord("\n"))).all())


class Survey:
    """The size of a file and of its longest row, from chunks of whole lines."""

    def __init__(self, delimiter: str) -> None:
        self.size = 0
        self.longest_row = 0
        """Never less than the bytes of a line, or of a quoted field that spans lines."""
        self.in_quotes = False
        """Whether the last chunk may have stopped inside a field."""
        self.last_chunk = b""
        self._before_field = (b"", b"\n", b" ", delimiter.encode())
        self._open_bytes = 0

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self.last_chunk = chunk
        self._open_bytes += len(chunk)
        # Inside a field quotes are doubled, so only a single one can open or close it.
        singles = chunk.replace(b'""', b"") if b'"' in chunk else b""
        last_quote = singles.rfind(b'"')
        if self.in_quotes and last_quote < 0:
            return  # A field that never closes is not counted, or one stray quote could ask for any memory.
        self.longest_row = max(self.longest_row, self._open_bytes)
        self.in_quotes = (
            last_quote >= 0 and singles[max(last_quote - 1, 0) : last_quote] in self._before_field
        )
        self._open_bytes = len(chunk) if self.in_quotes else 0
