"""Folds that any process can compute on its own, from a row's number or from its key."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, INT64, native
from fastmetrics._inputs.dictionaries import Coded, read_keys
from fastmetrics._inputs.domains import Domain
from fastmetrics._inputs.factorize import refuse_missing
from fastmetrics._inputs.fingerprints import hash_text
from fastmetrics._inputs.options import integer
from fastmetrics._inputs.values import PERIODS, TEXT, UUIDS, family_of
from fastmetrics._kernels import fold_hashes as loops
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._types import Array, ArrayLike

MAX_ROWS = 1 << 48


def fold_ids(
    n_rows: int, n_splits: int, *, random_state: int = 0, start: int = 0, stop: int | None = None
) -> Array:
    """Give each row a random fold, such that any slice of the rows can be computed by itself.

    Workers that each compute their own slice agree without talking. The results are safe to store.

    Parameters
    ----------
    n_rows : int
        The number of all rows, up to 2**48. Another number gives unrelated folds.
    n_splits : int
        The number of folds, from 2 to 2**24. Their sizes differ by at most one.
    random_state : int, default 0
        The seed, from 0 up.
    start : int, default 0
        The first row to compute.
    stop : int, optional
        The row after the last to compute. By default ``n_rows``.

    Returns
    -------
    numpy.ndarray of shape (stop - start,)
        Each row's fold, from 0 on, in the smallest unsigned dtype.

    Examples
    --------
    >>> folds = fm.fold_ids(1000, 4)
    >>> np.bincount(folds)
    array([250, 250, 250, 250])
    >>> np.array_equal(fm.fold_ids(1000, 4, start=500, stop=600), folds[500:600])
    True
    """
    rows = integer(n_rows, "n_rows", 1)
    folds = _folds(n_splits)
    start = integer(start, "start", 0)
    stop = rows if stop is None else integer(stop, "stop", 0)
    if not folds <= rows <= MAX_ROWS:
        raise ValueError(f"n_rows must be between n_splits={folds} and 2**48, got {rows}.")
    if not start <= stop <= rows:
        raise ValueError(f"start={start} and stop={stop} must be in order, and at most n_rows={rows}.")
    # A Feistel network permutes the row numbers, as two halves of their bits.
    turns = 3 if rows > 1 << 14 else 12  # A small network needs more turns to look random.
    keys = _salts(f"rows {rows}", random_state, 2 * turns + 1, "u4")
    low_bits = rows.bit_length() // 2
    keys[-1] = 32 - low_bits
    out = np.empty(stop - start, np.min_scalar_type(folds - 1))

    def fill(first: int, last: int) -> None:
        high, low = np.empty(loops.BLOCK, np.uint32), np.empty(loops.BLOCK, np.uint32)
        loops.permuted(start + first, rows, low_bits, folds, keys, high, low, out[first:last])

    run_chunks(fill, len(out), CHUNK)
    return out


def fold_ids_by_key(keys: ArrayLike, n_splits: int, *, random_state: int = 0) -> Array:
    """Give each key a random fold, which follows from its value and the seed alone.

    Equal keys share a fold in any container, process or later batch, so a key keeps its fold as data grows.

    Parameters
    ----------
    keys : array-like of shape (rows,)
        Integers of up to 64 bits, strings or UUIDs. ``7`` and ``"7"`` are different keys.
    n_splits : int
        The number of folds, from 2 to 2**24. They are even only on average.
    random_state : int, default 0
        The seed, from 0 up.

    Returns
    -------
    numpy.ndarray of shape (rows,)
        Each row's fold, from 0 on, in the smallest unsigned dtype.

    Examples
    --------
    >>> folds = fm.fold_ids_by_key(["ann", "bob", "ann"], 5)
    >>> bool(folds[0] == folds[2] == fm.fold_ids_by_key(["ann"], 5)[0])
    True
    """
    folds = _folds(n_splits)
    codes, values = _read_keys(keys)
    out = np.empty(len(values), np.min_scalar_type(folds - 1))
    if not len(values):
        return out
    if family_of(values) in (TEXT, UUIDS):
        salts = _salts("text", random_state, 2, "u8")
        hash_text(values, lambda points, part: loops.of_text(points, salts, folds, part), out)
        return out if codes is None else out[codes]
    if codes is not None:
        values = values[codes]  # Only keys that occur may be refused below, and with their rows.
        out = np.empty(len(codes), out.dtype)
    if values.dtype.kind == "f":
        exact = 2.0 ** min(np.finfo(values.dtype).nmant + 1, 53) - 1
        rule = "a float key must be a whole number that is too small to have been rounded"
        Domain(-exact, exact, rule, whole=True).check(values, "keys")
    elif values.dtype.kind not in "biu":
        raise ValueError(f"keys must hold integers or strings, got dtype {values.dtype}.")
    salts = _salts("integers", random_state, 2, "u8")
    column = native(values, (INT64,), INT64)

    def fill(start: int, stop: int) -> None:
        loops.of_integers(column[start:stop], salts, folds, out[start:stop])

    run_chunks(fill, len(out), CHUNK)
    return out


def _folds(n_splits: int) -> int:
    if integer(n_splits, "n_splits", 2) > loops.MAX_FOLDS:
        raise ValueError(f"n_splits must be at most {loops.MAX_FOLDS}, got {n_splits}.")
    return int(n_splits)


def _salts(purpose: str, random_state: int, count: int, dtype: str) -> Array:
    """Unrelated words for each seed, the same on every machine."""
    import hashlib

    text = f"{purpose} {integer(random_state, 'random_state', 0)}"
    digest = hashlib.shake_128(text.encode()).digest(8 * count)
    return np.frombuffer(digest, f"<{dtype}", count).astype(dtype)


def _read_keys(keys: ArrayLike) -> tuple[Array | None, Array]:
    """(None, each row's key), or (codes, the keys that they stand for)."""
    if type(keys) is not np.ndarray and isinstance(keys, Sequence) and len(keys):
        flat_list = isinstance(keys, list | tuple) and not isinstance(keys[0], list | tuple)
        # A key's fold never changes, and in other sequences NumPy spells out the numbers among text.
        keys = keys if flat_list else np.asarray(keys)
    column = read_keys(keys, "keys", nullable=True)
    if not isinstance(column, Coded):
        return None, column
    codes, values = column
    refuse_missing(codes, "keys")
    if len(values) and family_of(values) == PERIODS:  # They count as the integers that store them.
        return codes, np.array([period.ordinal for period in values], np.int64)
    if values.dtype.kind == "O" and len(values) and isinstance(values[0], int):
        # No dtype holds both negative integers and those from 2**63 on. Their 64 bits are what is hashed.
        if not all(isinstance(key, int) and -(2**63) <= key < 2**64 for key in values):
            raise ValueError("keys must fit in 64 bits: pass longer integers as strings.")
        values = np.array([key % 2**64 for key in values], np.uint64)
    return codes, values
