"""Folds and fingerprints computed from a row's number or key alone. Users store them: no constant here may change."""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel

BLOCK = 1024
MAX_FOLDS = 1 << 24


def _mix32(value: np.uint32, key: np.uint32) -> np.uint32:
    """A keyed hash whose high bits are well mixed. The casts keep it in 32-bit lanes."""
    word = np.uint32(np.uint32(value ^ key) * np.uint32(0x9E3779B1))
    return np.uint32(np.uint32(word ^ (word >> np.uint32(15))) * np.uint32(0x85EBCA6B))


def _scramble(high: Out, low: Out, start: int, stop: int, height: int, bits: int, keys: In) -> None:
    """A Feistel network: a keyed permutation of the pairs (high < height, low < 2**bits).

    ``keys`` has two for each turn, and then ``32 - bits``: only a shift that is read in 32 bits keeps such lanes.
    """
    limit = np.uint32(height)
    for turn in range(keys.size // 2):
        first, second, shift = keys[2 * turn], keys[2 * turn + 1], keys[-1] & 31
        for i in range(stop - start):
            at = np.uint64(start + i)
            # Each half moves by a hash of the other. Multiplying and shifting scales a hash to 0..limit.
            step = np.uint32((np.uint64(_mix32(low[at], first)) * np.uint64(limit)) >> np.uint64(32))
            moved = np.uint32(high[at] + step)
            moved = min(moved, np.uint32(moved - limit))  # Modulo limit: a negative difference wraps around.
            high[at] = moved
            low[at] = np.uint32(low[at] + (_mix32(moved, second) >> shift)) & np.uint32((1 << bits) - 1)


@kernel
def permuted(first: int, rows: int, bits: int, folds: int, keys: In, high: Out, low: Out, out: Out) -> None:
    """``permutation(row) % folds`` from row ``first`` on, for a keyed permutation of ``rows`` rows.

    The few places past the last row are permuted again until they land on a row.
    """
    height = ((rows - 1) >> bits) + 1  # The rows fill a grid of height × width, but for its last line.
    width = float(1 << bits)
    inverse = 1.0 / folds
    for start in range(0, out.size, BLOCK):
        size = min(BLOCK, out.size - start)
        for i in range(size):
            high[i] = (first + start + i) >> bits
            low[i] = (first + start + i) & ((1 << bits) - 1)
        _scramble(high, low, 0, size, height, bits, keys)
        highest = np.uint32(0)
        for i in range(size):
            highest = max(highest, high[i])
        if highest == height - 1:  # Only the last line has places that are no rows.
            for i in range(size):
                while (np.int64(high[i]) << bits) + low[i] >= rows:
                    _scramble(high, low, i, i + 1, height, bits, keys)
        for i in range(size):  # Floats hold these integers exactly, and divide them in vectors.
            place = np.int32(high[i]) * width + np.int32(low[i])
            out[np.uint64(start + i)] = np.int32(place - np.floor((place + 0.5) * inverse) * folds)


def _mix64(word: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64: each bit of the word changes about half the bits of the result."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


def _fold(state: np.uint64, salt: np.uint64, folds: int) -> np.uint64:
    """Scale 40 bits of a hash to ``0..folds``, which leaves room for the 24 bits of ``folds``."""
    return ((_mix64(state + salt) >> np.uint64(24)) * np.uint64(folds)) >> np.uint64(40)


@kernel
def of_integers(values: In, salts: In, folds: int, out: Out) -> None:
    """The fold of each 64-bit integer."""
    inner, outer = salts[0], salts[1]
    for i in range(values.size):
        out[i] = _fold(_mix64(np.uint64(values[i]) ^ inner), outer, folds)


def _text_state(points: In, row: int, salt: np.uint64) -> np.uint64:
    """The hash of a row of code points. Zeros at the end are padding, and change nothing."""
    size = points.shape[1]
    while size and not points[row, size - 1]:
        size -= 1
    state = _mix64(salt + np.uint64(size))
    for i in range(0, size, 3):  # A code point has 21 bits.
        word = np.uint64(0)
        for j in range(i, min(i + 3, size)):
            word = (word << np.uint64(21)) | np.uint64(points[row, j])
        state = _mix64(state ^ word)
    return state


@kernel
def of_text(points: In, salts: In, folds: int, out: Out) -> None:
    """The fold of each row of code points."""
    for row in range(out.size):
        out[row] = _fold(_text_state(points, row, salts[0]), salts[1], folds)


@kernel
def words_of_integers(values: In, out: Out) -> None:
    """The hash of each 64-bit integer."""
    for i in range(values.size):
        out[i] = _mix64(np.uint64(values[i]))


@kernel
def words_of_text(points: In, out: Out) -> None:
    """The hash of each row of code points."""
    for row in range(out.size):
        out[row] = _text_state(points, row, np.uint64(1))
