"""Compiled kernels on disk, one file for each, under a name that hashes all that the code depends on.

Numba's own cache would not serve a container image. It is ignored where it cannot be written to, and when
a source file's time changes, as it does when an image's layers are packed.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import numba
from numba.misc.appdirs import user_cache_dir


def _folders() -> list[Path]:
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "fastmetrics")]
    return [Path(__file__).parent / "__pycache__", Path(user_cache_dir("numba", False), "fastmetrics")]


def is_new() -> bool:
    """Whether no kernel has been kept yet, and one could be."""
    writable = False
    for folder in _folders():
        with contextlib.suppress(OSError):
            if any(folder.glob("*.nbc")):
                return False
            if not writable:
                folder.mkdir(parents=True, exist_ok=True)
                writable = os.access(folder, os.W_OK)
    return writable


def read(name: str) -> Iterator[bytes]:
    """The contents of each file of this name."""
    for folder in _folders():
        with contextlib.suppress(OSError):
            yield (folder / name).read_bytes()


def write(name: str, contents: bytes) -> None:
    """Keep a file in the first folder that takes it. If none does, the next process compiles again."""
    for folder in _folders():
        partial = folder / f"{name}.{os.urandom(8).hex()}"  # No other process may see half a file.
        try:
            folder.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(contents)
            partial.replace(folder / name)
            return
        except OSError:
            with contextlib.suppress(OSError):
                partial.unlink()
