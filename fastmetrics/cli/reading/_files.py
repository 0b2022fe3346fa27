"""From the arguments to a list of files."""

from __future__ import annotations

import glob
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import IO, Literal, NamedTuple
from urllib.parse import unquote

from fastmetrics.cli._errors import DataError, UsageError

ARROW_STREAM = b"\xff\xff\xff\xff"
FEATHER_1 = b"FEA1"

_NOT_DATA = (".crc", ".html", ".json", ".log", ".md", ".png", ".yaml", ".yml")

# What Spark, Hadoop, Dask and PyArrow leave beside their output.
_BOOKKEEPING = re.compile(
    r"_(SUCCESS|metadata|common_metadata|spark_metadata|temporary|delta_log|(started|committed)_\w+)"
)

# These formats keep deleted and replaced rows in their files. Each is known by a path in the table's folder.
_TABLE_MARKERS = {
    "a Delta table": "_delta_log",
    "a Hudi table": ".hoodie",
    "an Iceberg table": "metadata/[v0-9]*.metadata.json*",
}


class File(NamedTuple):
    """One input file."""

    name: str
    """As it was typed or found, for messages."""
    path: str
    size: int
    magic: bytes
    """Its first four bytes, or the six that mark an Arrow file."""
    partition: dict[str, str | None]
    """The columns that folders such as ``day=3`` stand for."""

    @property
    def is_parquet(self) -> bool:
        return self.magic == b"PAR1" or self.name.lower().endswith(".parquet")

    @property
    def is_arrow(self) -> bool:
        return self.magic in (b"ARROW1", ARROW_STREAM) or self.name.lower().endswith((".arrow", ".feather"))

    @property
    def is_text(self) -> bool:
        return not (self.is_parquet or self.is_arrow)

    @property
    def is_gzip(self) -> bool:
        return self.magic.startswith(b"\x1f\x8b")


def find_files(
    arguments: list[str], scratch: str, role: Literal["rows", "truth", "models"] = "rows"
) -> list[File]:
    """Each file that is not empty, once.

    Pipes are copied to ``scratch``, as readers need to seek. ``role`` keeps two calls' copies apart.
    Where each file is a model, none that could be one is passed over, since nobody would miss it.
    """
    if not arguments and sys.stdin.isatty():
        raise UsageError("Name a file to score, or pipe one in.")
    by_path: dict[str, File] = {}
    for argument in _without_bookkeeping(arguments or ["-"]):
        spool = os.path.join(scratch, f"{role}-pipe-{len(by_path)}")
        if argument == "-":
            found = [_spooled("standard input", sys.stdin.buffer, spool)]
        elif os.path.exists(argument) and not (os.path.isfile(argument) or os.path.isdir(argument)):
            with open(argument, "rb") as pipe:
                found = [_spooled(argument, pipe, spool)]
        else:
            found = [_describe(name, name) for name in _expand(argument, all_json=role == "models")]
        if not found:
            raise UsageError(f"{argument}: no such file, or no data file in it.")
        for file in found:
            by_path.setdefault(file.path, file)
    files = list(by_path.values())
    _refuse_table_formats(files)
    empty = [file for file in files if not file.size]
    if empty and (role == "models" or len(empty) == len(files)):
        raise DataError(f"{empty[0].name} is empty.")
    # An empty text file has no rows, but an empty binary file is unfinished, and its reader says so.
    return [file for file in files if file.size or not file.is_text]


def _without_bookkeeping(arguments: list[str]) -> list[str]:
    """The distinct arguments, less what only a shell's glob would name, such as ``out/_metadata``."""
    distinct = list(dict.fromkeys(arguments))
    data = [name for name in distinct if not any(map(_BOOKKEEPING.fullmatch, PurePath(name).parts))]
    return data or distinct


def _refuse_table_formats(files: Iterable[File]) -> None:
    folders = {folder for file in files if file.is_parquet for folder in PurePath(file.path).parents}
    for folder in sorted(folders):
        for table, marker in _TABLE_MARKERS.items():
            if glob.glob(marker, root_dir=folder):
                raise DataError(f"{folder} is {table}, whose files include deleted rows. Export it first.")


def _spooled(name: str, pipe: IO[bytes], path: str) -> File:
    with open(path, "wb") as copy:
        shutil.copyfileobj(pipe, copy)
    return _describe(name, path)


def _describe(name: str, path: str) -> File:
    with open(path, "rb") as file:
        start = file.read(6)
    magic = start if start == b"ARROW1" else start[:4]  # A header, too, may begin with ARRO.
    partition: dict[str, str | None] = {}
    for folder in PurePath(name).parts[:-1]:
        column, equals, value = folder.partition("=")
        if equals:
            partition[unquote(column)] = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
    return File(name, os.path.realpath(path), os.path.getsize(path), magic, partition)


def _is_hidden(name: str) -> bool:
    """Writers keep unfinished and auxiliary files under such names, as in ``_temporary`` and ``_SUCCESS``."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _may_be_data(name: str, all_json: bool) -> bool:
    """Most files that end in .json are settings or results, but Spark names its JSON Lines so."""
    if name.lower().endswith(".json") and (all_json or re.fullmatch(r"part-\d+.*\.json", name)):
        return True
    return not name.lower().endswith(_NOT_DATA)


def _expand(argument: str, all_json: bool) -> Iterator[str]:
    """The data files that a name, a folder or a glob stands for."""
    typed = PurePath(argument).parts
    found = [argument] if os.path.exists(argument) else sorted(glob.glob(argument, recursive=True))
    for path in found:
        if any(_is_hidden(part) for part in PurePath(path).parts if part not in typed):
            continue
        if os.path.isdir(path):
            yield from _walk(path, all_json)
        elif _may_be_data(os.path.basename(path), all_json) or not argument.endswith("*"):
            yield path


def _walk(folder: str, all_json: bool) -> Iterator[str]:
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if _is_hidden(name):
            continue
        if os.path.isdir(path):
            yield from _walk(path, all_json)
        elif _may_be_data(name, all_json):
            yield path
