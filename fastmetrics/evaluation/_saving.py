"""The saved form of an evaluator: a ZIP file with one JSON header and NumPy arrays. See docs/format.md."""

from __future__ import annotations

import contextlib
import json
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np

from fastmetrics._inputs.groups import Key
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

        def put(array: Array | None) -> str | None:
            if array is None:
                return None
            name = f"{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
            return name

        def put_all(summaries: Summaries) -> dict[str, Any]:
            return {
                name: {"classes": put(s.classes), "cells": put(s.cells), "square": s.square}
                if isinstance(s, Counts)
                else put(s)
                for name, s in summaries.items()
            }

        header = {
            "format": FORMAT,
            "version": VERSION,
            **plan.settings(),
            "memory_limit": memory_limit,
            "rows": 0,
        }
        if part is not None:
            header.update(
                rows=part.rows,
                facts=part.facts._asdict(),
                overall=put_all(part.overall),
                groups=put_all(part.groups),
            )
            header["keys"] = part.keys and [
                {"name": k.name, "values": put(k.values), "codes": put(k.codes)} for k in part.keys
            ]
            header["ranked"] = {
                name: [dict(zip(Kept._fields, map(put, c.part(a, b)))) for c, a, b in spans_of(list(chunks))]
                for name, chunks in part.ranked.items()
            }
        try:
            archive.writestr(HEADER, json.dumps(header, indent=1))
        except TypeError:
            raise ValueError("Only an evaluator whose labels are numbers or text can be saved.") from None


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
            plan = Plan(header["metrics"], header["threshold"], header["pos_label"], header["labels"])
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


def _part(archive: zipfile.ZipFile, header: dict[str, Any], plan: Plan) -> Part:
    def get(name: str | None) -> Any:
        if name is None:
            return None
        with archive.open(name) as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            member.read()  # Reaching the end checks the CRC.
        return np.ascontiguousarray(array, array.dtype.newbyteorder("="))

    def get_all(entries: dict[str, Any]) -> Summaries:
        return {
            name: Counts(get(e["classes"]), get(e["cells"]), e["square"]) if isinstance(e, dict) else get(e)
            for name, e in entries.items()
        }

    facts = Facts(**header["facts"])
    facts = facts._replace(layout=Layout(*facts.layout), seen=tuple(facts.seen))
    keys = header["keys"] and [Key(k["name"], get(k["values"]), get(k["codes"])) for k in header["keys"]]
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
