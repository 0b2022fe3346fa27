"""From the arguments to a list of files, and from the names that were typed to a file's columns."""

from __future__ import annotations

import glob
import os
import shutil
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import IO, NamedTuple
from urllib.parse import unquote

from fastmetrics.cli._errors import DataError, UsageError

_NOT_DATA = (".crc", ".html", ".json", ".log", ".md", ".png", ".yaml", ".yml")


class File(NamedTuple):
    """``name`` is for messages. ``partition`` has the columns that folders such as ``day=3`` stand for."""

    name: str
    path: str
    size: int
    magic: bytes
    partition: dict[str, str | None]

    @property
    def is_parquet(self) -> bool:
        return self.magic == b"PAR1" or self.name.lower().endswith(".parquet")


def find_files(arguments: list[str], scratch: str) -> list[File]:
    """Each file that is not empty, once. Pipes are copied to ``scratch``, as readers need to seek."""
    if not arguments and sys.stdin.isatty():
        raise UsageError("Name a file to score, or pipe one in.")
    files: dict[str, File] = {}
    for argument in dict.fromkeys(arguments or ["-"]):
        if len(arguments) > 1 and PurePath(argument).name in ("_temporary", "_delta_log"):
            continue  # From a glob that the shell has expanded.
        spool = os.path.join(scratch, f"pipe-{len(files)}")
        if argument == "-":
            found = [_spooled("standard input", sys.stdin.buffer, spool)]
        elif os.path.exists(argument) and not (os.path.isfile(argument) or os.path.isdir(argument)):
            with open(argument, "rb") as pipe:
                found = [_spooled(argument, pipe, spool)]
        else:
            found = [_file(name, name) for name in _expand(argument)]
        if not found:
            raise UsageError(f"{argument}: no such file, or no data file in it.")
        for file in found:
            files.setdefault(file.path, file)
    for folder in {up for file in files.values() if file.is_parquet for up in PurePath(file.path).parents}:
        if os.path.isdir(folder / "_delta_log"):
            raise DataError(f"{folder} is a Delta table, whose files include deleted rows. Export it first.")
    if not any(file.size for file in files.values()):
        raise DataError(f"{next(iter(files.values())).name if files else arguments[0]} is empty.")
    return [file for file in files.values() if file.size or file.is_parquet]


def _spooled(name: str, pipe: IO[bytes], path: str) -> File:
    with open(path, "wb") as copy:
        shutil.copyfileobj(pipe, copy)
    return _file(name, path)


def _file(name: str, path: str) -> File:
    with open(path, "rb") as file:
        magic = file.read(4)
    pairs = [folder.split("=", 1) for folder in PurePath(name).parts[:-1] if "=" in folder]
    partition = {unquote(k): None if v == "__HIVE_DEFAULT_PARTITION__" else unquote(v) for k, v in pairs}
    return File(name, os.path.realpath(path), os.path.getsize(path), magic, partition)


def _is_hidden(name: str) -> bool:
    """Writers keep unfinished and auxiliary files under such names, as in ``_temporary`` and ``_SUCCESS``."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _expand(argument: str) -> Iterator[str]:
    typed = PurePath(argument).parts
    for match in [argument] if os.path.exists(argument) else sorted(glob.glob(argument, recursive=True)):
        if not any(_is_hidden(part) for part in PurePath(match).parts if part not in typed):
            if os.path.isdir(match):
                yield from _walk(match)
            elif not (argument.endswith("*") and match.lower().endswith(_NOT_DATA)):
                yield match


def _walk(folder: str) -> Iterator[str]:
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if _is_hidden(name):
            continue
        if os.path.isdir(path):
            yield from _walk(path)
        elif not name.lower().endswith(_NOT_DATA):
            yield path


def plain(name: str) -> str:
    """A column name without its case and its stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def matches(name: str, header: Sequence[str]) -> list[int]:
    """The places of the columns with exactly this name, or else of those that differ in case and spaces."""
    exact = [at for at, own in enumerate(header) if own == name]
    return exact or [at for at, own in enumerate(header) if plain(own) == plain(name)]


def locate(name: str, header: Sequence[str], file: File, first: bool = False) -> int:
    """A column's place. That the ``first`` file lacks it is a slip in the command, not in the data."""
    found = matches(name, header)
    if len(found) > 1:
        raise DataError(f"{file.name} has {len(found)} columns named {name!r}. Rename all but one.")
    if not found:
        from difflib import get_close_matches

        names = {plain(own): own for own in header}
        near = ", ".join(f"{names[own]!r:.60}" for own in get_close_matches(plain(name), names, 4, 0))
        raise (UsageError if first else DataError)(f"{file.name} has no column {name!r}. Nearest: {near}.")
    return found[0]
