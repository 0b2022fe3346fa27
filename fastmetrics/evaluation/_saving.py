"""The saved form of an evaluator: a ZIP file with one JSON header and NumPy arrays. See docs/format.md."""

from __future__ import annotations

import contextlib
import json
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np

from fastmetrics._formulas.metrics import Metric
from fastmetrics._inputs.batch import Layout, Schema
from fastmetrics._inputs.saved_values import dump_key, dump_labels, load_key, load_labels
from fastmetrics._summaries.kind import Json
from fastmetrics._types import Array
from fastmetrics.evaluation._migrations import migrated
from fastmetrics.evaluation._plan import Plan
from fastmetrics.evaluation._subtotal import Subtotal
from fastmetrics.evaluation._totals import Totals, local_totals
from fastmetrics.evaluation.intervals.options import interval_settings

FORMAT, VERSION, HEADER = "fastmetrics-evaluator", 2, "fastmetrics.json"
_LABEL_FIELDS = ("pos_label", "labels", "ignore_label")
_PLAN_FIELDS = ("threshold", "pos_label", "labels", "y_pred_is", "keep", "flatten", "ignore_label")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, LookupError, TypeError, ValueError)


class _Arrays:
    """The ``Archive`` in which kinds keep their arrays."""

    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file = file

    def put(self, array: Array) -> str:
        name = f"{len(self._file.filelist)}.npy"
        with self._file.open(name, "w", force_zip64=True) as member:
            np.lib.format.write_array(member, array, allow_pickle=False)
        return name

    def get(self, name: str) -> Array:
        with self._file.open(name) as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            member.read()  # Reaching the end checks the CRC.
        return np.ascontiguousarray(array, array.dtype.newbyteorder("="))


def write(file: IO[bytes], plan: Plan, subtotal: Subtotal | None, memory_limit: float) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        arrays = _Arrays(archive)
        header = {
            "format": FORMAT,
            "version": VERSION,
            **plan.describe(),
            "memory_limit": memory_limit,
            "rows": 0,
        }
        header.update({field: dump_labels(header[field], arrays.put) for field in _LABEL_FIELDS})
        if subtotal is not None:
            header.update(_dump(subtotal, plan, arrays))
        archive.writestr(HEADER, json.dumps(header, indent=1))


def _dump(subtotal: Subtotal, plan: Plan, arrays: _Arrays) -> Json:
    schema = subtotal.schema._asdict()
    schema["binary_labels"] = dump_labels(list(schema["binary_labels"]), arrays.put)
    schema["column_classes"] = dump_labels(schema["column_classes"], arrays.put)
    return {
        "rows": subtotal.rows,
        "schema": schema,
        "keys": subtotal.keys and [dump_key(key, arrays.put) for key in subtotal.keys],
        "group_rows": None if subtotal.group_rows is None else arrays.put(subtotal.group_rows),
        "summaries": {
            name: plan.kinds[name].dump(partial, arrays) for name, partial in subtotal.partials.items()
        },
    }


def write_atomically(path: str | os.PathLike[str], fill: Callable[[IO[bytes]], None]) -> None:
    """Replace ``path`` by a complete file, or leave it as it is."""
    target = os.path.realpath(path)
    unfinished = f"{target}.{os.urandom(6).hex()}.partial"
    mode = os.stat(target).st_mode & 0o777 if os.path.exists(target) else 0o666
    try:
        with open(unfinished, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            fill(file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(unfinished, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(unfinished)


class Loaded(NamedTuple):
    totals: Totals
    memory_limit: float


def read(
    file: IO[bytes],
    name: str,
    user_metrics: Sequence[Metric],
    memory_limit: float | None,
    spill_dir: str | None,
) -> Loaded:
    """What a file holds, which messages call ``name``. The memory limit is by default the saved one."""
    with _damage_named(name):
        archive = zipfile.ZipFile(file)
        header = json.loads(archive.read(HEADER))
        if header["format"] != FORMAT:
            raise KeyError(FORMAT)
        is_newer = header["version"] > VERSION
    if is_newer:
        raise ValueError(
            f"{name} has format version {header['version']}, which is newer than {VERSION}: upgrade fastmetrics."
        )
    with _damage_named(name):
        header = migrated(header)
        wanted = dict(header["user_metrics"])
    given = _matched(wanted, user_metrics, name)
    with _damage_named(name), archive:
        arrays = _Arrays(archive)
        header.update({field: load_labels(header[field], arrays.get) for field in _LABEL_FIELDS})
        metrics = [given.get(key, key) for key in header["metrics"]]
        intervals = interval_settings(**header["intervals"]) if header.get("intervals") else None
        plan = Plan(metrics, **{field: header[field] for field in _PLAN_FIELDS}, intervals=intervals)
        limit = memory_limit or header["memory_limit"]
        totals = local_totals(plan, limit, spill_dir)
        if header["rows"]:
            totals = totals.plus(_load(header, plan, arrays))
    return Loaded(totals, limit)


@contextlib.contextmanager
def _damage_named(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(
            f"{name} is truncated, damaged or not a saved fastmetrics evaluator ({error})."
        ) from None


def _matched(wanted: dict[str, str], given: Sequence[Metric], name: str) -> dict[str, Metric]:
    """The users' metrics that a file names, each beside the name of the summary that it holds for them."""
    by_key = {metric.key: metric for metric in given if not metric.built_in}
    for key, summary in wanted.items():
        if key not in by_key:
            raise ValueError(
                f"{name} has the metric {key!r}, whose code no file holds: pass it to load, as in metrics=[{key}]."
            )
        if by_key[key].recipe.kind.name != summary:
            raise ValueError(
                f"{name} has a metric {key!r} of another kind, or that reads other input, than this one."
            )
    return {key: by_key[key] for key in wanted}


def _load(header: Json, plan: Plan, arrays: _Arrays) -> Subtotal:
    if header["summaries"].keys() != plan.kinds.keys():
        raise ValueError("its summaries are not those of its metrics")
    saved = header["schema"]
    saved.update(
        {field: load_labels(saved[field], arrays.get) for field in ("binary_labels", "column_classes")}
    )
    schema = Schema(**saved)
    schema = schema._replace(layout=Layout(*schema.layout), binary_labels=tuple(schema.binary_labels))
    keys = group_rows = groups = None
    if header["keys"]:
        keys = [load_key(entry, arrays.get) for entry in header["keys"]]
        group_rows = arrays.get(header["group_rows"])
        groups = len(group_rows)
    partials = {
        name: kind.load(header["summaries"][name], arrays, schema.layout, groups)
        for name, kind in plan.kinds.items()
    }
    return Subtotal(header["rows"], schema, partials, keys, group_rows)
