"""Keys and labels as JSON data and plain arrays, and back. See docs/format.md."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from fastmetrics._inputs.groups import Key
from fastmetrics._inputs.values import (
    INTERVALS,
    NUMBERS,
    PERIODS,
    TEXT,
    TIMES_OF_DAY,
    UUIDS,
    as_values,
    describe,
    family_of,
    holds_bytes,
    object_array,
    text_array,
    uuid_array,
)
from fastmetrics._types import Array

Entry: TypeAlias = "str | Mapping[str, Entry]"
"""JSON data: the name of a plain array, or the ``type`` of some values with their parts."""

Put: TypeAlias = Callable[[Array], str]
"""Stores a plain array, and returns the name that ``Get`` finds it by."""
Get: TypeAlias = Callable[[str], Array]


def dump_key(key: Key, put: Put) -> Entry:
    """The saved form of a key column."""
    entry = {"name": key.name, "values": dump_values(key.values, put), "codes": put(key.codes)}
    if key.categories is not None:
        entry["categories"] = dump_values(key.categories, put)
    return entry


def load_key(entry: Entry, get: Get) -> Key:
    """The reverse of ``dump_key``. It reads format 1 too."""
    if isinstance(entry, str):
        raise ValueError("a key has no values")
    categories = load_values(entry["categories"], get) if "categories" in entry else None
    return Key(str(entry["name"]), load_values(entry["values"], get), get(str(entry["codes"])), categories)


def dump_labels(labels: object, put: Put) -> object:
    """JSON data for None, one label or a list of labels. Numbers and text stand as they are."""
    if isinstance(labels, list):
        return [dump_labels(label, put) for label in labels]
    if labels is None or isinstance(labels, int | float | str):
        return labels
    if describe(labels) is None:
        raise ValueError(f"{labels!r:.60} cannot be a class label.")
    return {"label": dump_values(as_values([labels], "labels"), put)}


def load_labels(data: object, get: Get) -> object:
    """The reverse of ``dump_labels``."""
    if isinstance(data, list):
        return [load_labels(item, get) for item in data]
    return load_values(data["label"], get).item(0) if isinstance(data, dict) else data


def dump_values(values: Array, put: Put) -> Entry:
    """The saved form of an array of keys or labels, whose size follows their total length."""
    if not len(values):
        return put(np.empty(0, np.int64))
    if values.dtype.kind not in "OSU":
        return put(values.view(values.dtype.str))  # The view drops the dtype's metadata.
    family, items = family_of(values), values.tolist()
    if family == TEXT and holds_bytes(values):
        return _dump_bytes("bytes", items, put)
    if family == TEXT:
        return _dump_bytes("text", [item.encode("utf-8", "surrogatepass") for item in items], put)
    if family == UUIDS:
        return _dump_bytes("uuid", [item.bytes for item in items], put)
    if family == TIMES_OF_DAY:
        return _dump_bytes("time", [item.isoformat().encode() for item in items], put)
    if family == NUMBERS:
        return _dump_bytes("number", [_spell_number(item).encode() for item in items], put)
    if family == PERIODS:
        ordinals = np.array([item.ordinal for item in items], np.int64)
        return {"type": "period", "frequency": items[0].freqstr, "ordinals": put(ordinals)}
    assert family == INTERVALS
    ends = {
        side: dump_values(as_values([getattr(item, side) for item in items], "by"), put)
        for side in ("left", "right", "closed")
    }
    return {"type": "interval", **ends}


def load_values(entry: Entry, get: Get) -> Array:
    """The reverse of ``dump_values``. Only intervals and periods need pandas."""
    if isinstance(entry, str):
        return get(entry)
    kind = entry["type"]
    if kind in ("period", "interval"):
        return _load_pandas_values(entry, get)
    data, ends = get(str(entry["data"])).tobytes(), get(str(entry["ends"])).tolist()
    items = [data[start:stop] for start, stop in pairwise([0, *ends])]
    if kind == "bytes":
        return text_array(items)
    if kind == "text":
        return text_array([item.decode("utf-8", "surrogatepass") for item in items])
    if kind == "uuid":
        return uuid_array(items)
    if kind == "time":
        return object_array([datetime.time.fromisoformat(item.decode()) for item in items])
    if kind == "number":
        return object_array([_read_number(item.decode()) for item in items])
    raise ValueError(f"it has keys of the unknown type {kind!r}")


def _dump_bytes(kind: str, items: list[bytes], put: Put) -> Entry:
    """Items of any length, end to end."""
    data = np.frombuffer(b"".join(items), np.uint8)
    ends = np.cumsum(list(map(len, items)), dtype=np.int64)
    return {"type": kind, "data": put(data), "ends": put(ends)}


def _spell_number(number: object) -> str:
    """A letter for the type, then the digits. Python limits the length of decimal integers, but not of these."""
    if isinstance(number, int):
        return f"i{number:x}"
    return f"f{number.hex()}" if isinstance(number, float) else f"d{number}"


def _read_number(text: str) -> object:
    from decimal import Decimal, InvalidOperation

    letter, digits = text[0], text[1:]
    if letter == "i":
        return int(digits, 16)
    if letter == "f":
        return float.fromhex(digits)
    try:
        return Decimal(digits)
    except InvalidOperation:
        raise ValueError(f"{text!r:.60} is not a number") from None


def _load_pandas_values(entry: Mapping[str, Entry], get: Get) -> Array:
    import pandas

    if entry["type"] == "period":
        ordinals = get(str(entry["ordinals"])).tolist()
        return object_array([pandas.Period(ordinal=at, freq=entry["frequency"]) for at in ordinals])
    # An index gives times as pandas' scalars, which an interval needs.
    parts = [pandas.Index(load_values(entry[side], get)).tolist() for side in ("left", "right", "closed")]
    return object_array([pandas.Interval(*interval) for interval in zip(*parts)])
