"""The saved form of an evaluator: a ZIP file with one JSON header and NumPy arrays. See docs/format.md."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, cast

import numpy as np

from fastmetrics._inputs.saved_values import (
    dump_key,
    dump_labels,
    dump_values,
    load_key,
    load_labels,
    load_values,
)
from fastmetrics._kernels.compile import Array
from fastmetrics._summaries.counts import Counts
from fastmetrics._summaries.kept import Kept, spans_of
from fastmetrics._summaries.scores import CODINGS
from fastmetrics.evaluation._batch import Layout
from fastmetrics.evaluation._plan import Plan, Summaries
from fastmetrics.evaluation._totals import ROWS, Facts, Part, Totals, contests_in

FORMAT, VERSION, HEADER = "fastmetrics-evaluator", 1, "fastmetrics.json"


def write(file: IO[bytes], plan: Plan, part: Part | None, memory_limit: int) -> None:
    with zipfile.ZipFile(file, "w") as archive:

        def put(array: Array) -> str:
            name = f"{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
            return name

        def put_all(summaries: Summaries) -> dict[str, Any]:
            return {
                name: {"classes": dump_values(s.classes, put), "cells": put(s.cells), "square": s.square}
                if isinstance(s, Counts)
                else put(s)
                for name, s in summaries.items()
            }

        def put_rows(rows: Kept) -> dict[str, str | None]:
            return {name: None if column is None else put(column) for name, column in rows._asdict().items()}

        header = {
            "format": FORMAT,
            "version": VERSION,
            **plan.settings(),
            "memory_limit": memory_limit,
            "rows": 0,
            "labels": dump_labels(None if plan.labels is None else plan.labels.tolist(), put),
            "pos_label": dump_labels(plan.pos_label, put),
        }
        if part is not None:
            header.update(
                rows=part.rows,
                facts={
                    **part.facts._asdict(),
                    "seen": dump_labels(list(part.facts.seen), put),
                    "classes": dump_labels(part.facts.classes, put),
                },
                overall=put_all(part.overall),
                groups=put_all(part.groups),
            )
            header["keys"] = part.keys and [dump_key(key, put) for key in part.keys]
            header["ranked"] = {
                name: [put_rows(c.part(a, b)) for c, a, b in spans_of(list(chunks))]
                for name, chunks in part.ranked.items()
            }
        archive.writestr(HEADER, json.dumps(header, indent=1))


def write_atomically(path: str | os.PathLike[str], fill: Callable[[IO[bytes]], None]) -> None:
    """Replace ``path`` by a complete file, or leave it as it is."""
    target = os.path.realpath(path)
    partial = f"{target}.{os.urandom(6).hex()}.partial"
    mode = os.stat(target).st_mode & 0o777 if os.path.exists(target) else 0o666
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            fill(file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(partial)


class _Newer(Exception):
    pass


def read(file: IO[bytes], name: str, make: Callable[[Plan, int], Totals]) -> None:
    """Fill ``make(plan, the saved memory limit)`` from a file, which messages call ``name``."""
    try:
        with zipfile.ZipFile(file) as archive:
            header = json.loads(archive.read(HEADER))
            if header["format"] != FORMAT:
                raise KeyError(FORMAT)
            if header["version"] > VERSION:
                raise _Newer(header["version"])
            get = functools.partial(_get, archive)
            pos_label, labels = load_labels(header["pos_label"], get), load_labels(header["labels"], get)
            plan = Plan(
                header["metrics"], header["threshold"], pos_label, cast("list[object] | None", labels)
            )
            totals = make(plan, header["memory_limit"])
            if header["rows"]:
                totals.absorb(_part(archive, header, plan))
    except _Newer as error:
        raise ValueError(
            f"{name} has format version {error}, which is newer than {VERSION}: upgrade fastmetrics."
        ) from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        NotImplementedError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(
            f"{name} is truncated, damaged or not a saved fastmetrics evaluator ({error})."
        ) from None


def _get(archive: zipfile.ZipFile, name: str | None) -> Any:
    if name is None:
        return None
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        member.read()  # Reaching the end checks the CRC.
    return np.ascontiguousarray(array, array.dtype.newbyteorder("="))


def _part(archive: zipfile.ZipFile, header: dict[str, Any], plan: Plan) -> Part:
    get = functools.partial(_get, archive)

    def get_all(entries: dict[str, Any]) -> Summaries:
        return {
            name: Counts(load_values(e["classes"], get), get(e["cells"]), e["square"])
            if isinstance(e, dict)
            else get(e)
            for name, e in entries.items()
        }

    labels = {name: load_labels(header["facts"][name], get) for name in ("seen", "classes")}
    facts = Facts(**{**header["facts"], **labels})
    facts = facts._replace(layout=Layout(*facts.layout), seen=tuple(facts.seen))
    keys = header["keys"] and [load_key(entry, get) for entry in header["keys"]]
    overall, groups = get_all(header["overall"]), get_all(header["groups"])
    if {*overall, *header["ranked"]} != plan.needs.keys():
        raise ValueError("its summaries are not those of its metrics")

    def rows(name: str) -> Iterator[Kept]:
        slots = contests_in(facts, plan.needs[name].detail) * (len(groups[ROWS]) if keys else 1)
        for entry in header["ranked"][name]:
            kept = Kept(*(get(entry[field]) for field in Kept._fields))
            sizes = {column.shape for column in kept if column is not None}
            inside = kept.slots is None or 0 <= kept.slots.min() <= kept.slots.max() < slots
            if sizes != {(kept.size,)} or kept.scores.dtype not in CODINGS or not inside:
                raise ValueError("its scored rows do not fit together")
            yield kept

    return Part(header["rows"], facts, overall, keys, groups, {name: rows(name) for name in header["ranked"]})
