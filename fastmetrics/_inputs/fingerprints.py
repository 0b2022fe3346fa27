"""Keys as 64 bits, which are the same for equal values in any batch, process and stored type.

An integer is its own fingerprint, and text has a hash. Saved evaluators hold them, so they may never change.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, INT64, native
from fastmetrics._inputs.dictionaries import Coded, read_keys
from fastmetrics._inputs.factorize import factorize_read, look_up
from fastmetrics._inputs.values import DATES, DURATIONS, NUMBERS, TEXT, UUIDS, family_of, is_whole, text_array
from fastmetrics._kernels import fold_hashes as loops
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._types import Array, ArrayLike


def short_fingerprints(keys: ArrayLike, name: str) -> Array:
    """Each row's ``short`` fingerprint. A missing key is refused."""
    column = read_keys(keys, name, nullable=True)
    if not isinstance(column, Coded) and column.dtype.kind in "iu":
        return short(column)
    codes, values = factorize_read(column, name)
    return look_up(codes, 0, short(fingerprints(values)))


def short(integers: Array) -> Array:
    """Hashes of 32 bits. That now and then two clusters count as one does no harm: the units stay independent."""
    column, out = native(integers, (INT64,), INT64), np.empty(len(integers), np.uint32)
    run_chunks(lambda a, b: loops.words_of_integers(column[a:b], out[a:b]), len(out), CHUNK)
    return out


def fingerprints(values: Array) -> Array:
    """Those of values as ``factorize`` gives them, as int64."""
    if not len(values):
        return np.empty(0, np.int64)
    family = family_of(values)
    if family == NUMBERS:
        return _of_numbers(values)
    if family in (DATES, DURATIONS):  # Nanoseconds that wrap around, where a cast would overflow.
        seconds = values.astype(f"{values.dtype.kind}8[s]")
        return seconds.view(np.int64) * 10**9 + (values - seconds).astype("m8[ns]").view(np.int64)
    if family not in (TEXT, UUIDS):
        values = text_array([str(value) for value in values])
    out = np.empty(len(values), np.uint64)
    hash_text(values, loops.words_of_text, out)
    return out.view(np.int64)


def _of_numbers(values: Array) -> Array:
    """A whole number of 64 bits counts as that integer. Any other is spelt out."""
    kind = values.dtype.kind
    if kind in "biu" or (kind == "f" and ((values == np.floor(values)) & (np.abs(values) < 2.0**63)).all()):
        return values.astype(np.int64)
    numbers = [int(number) if is_whole(number) else float(number) for number in values.tolist()]
    fits = np.array([isinstance(number, int) and -(2**63) <= number < 2**64 for number in numbers])
    out = np.array([number % 2**64 if fit else 0 for number, fit in zip(numbers, fits)], np.uint64).view(
        np.int64
    )
    out[~fits] = fingerprints(text_array([str(number) for number, fit in zip(numbers, fits) if not fit]))
    return out


def hash_text(values: Array, loop: Callable[[Array, Array], None], out: Array) -> None:
    """Fill ``out`` by a ``loop`` over rows of code points. Bytes count as UTF-8 text, and a UUID as its 16 bytes."""
    if values.dtype.kind == "O":
        items = [value.bytes for value in values] if family_of(values) == UUIDS else values.tolist()
        # The kernel reads text of one width, so only keys of about the same length go together.
        sizes = np.array([len(item).bit_length() for item in items])
        for size in np.unique(sizes):
            at = np.flatnonzero(sizes == size)
            part = np.empty(len(at), out.dtype)
            hash_text(np.array([items[i] for i in at.tolist()]), loop, part)
            out[at] = part
        return
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "surrogateescape")

    def fill(start: int, stop: int) -> None:
        text = np.require(values[start:stop], values.dtype.newbyteorder("="), ["C", "A"])
        loop(text.view(np.uint32).reshape(stop - start, -1), out[start:stop])

    run_chunks(fill, len(out), CHUNK // 4)
