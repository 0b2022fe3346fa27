"""Loops that turn scores into unsigned keys, which rise as scores fall.

A *packed* key is shifted left to make room for the label in its lowest bit. The top bit that it
loses is the same for all keys of one *cell*, so no score loses a bit. ``bits`` is the scores' memory
read as unsigned integers, and ``coding`` holds the ``Codes`` of their dtype.
"""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np

from fastmetrics._kernels.compile import Bounds, In, Out, interpretable, kernel
from fastmetrics._kernels.rows import ONE, bad_weight, rows, slot_rows

Word: TypeAlias = "np.uint32 | np.uint64"
"""A key, or the bits of a score."""


class Codes(NamedTuple):
    """How the bits of one dtype become keys."""

    top: Word
    """The top bit."""
    flip_low: Word
    """The bits to flip in a score without the top bit."""
    flip_high: Word
    """The bits to flip in a score with it."""
    infinity: Word
    """The least magnitude that is no finite number."""
    minus_zero: Word
    """The bits that must rank as zero does."""


def codes_of(coding: In) -> Codes:
    """Read the codes before a loop. Inside it, they would be read again after every write."""
    return Codes(coding[0], coding[1], coding[2], coding[3], coding[4])


def flipped(word: Word, codes: Codes) -> Word:
    """A score's key, and also a key's score. The cast keeps float32's keys in 32-bit vector lanes."""
    return type(word)(word ^ (codes.flip_high if word >= codes.top else codes.flip_low))


def key_of(word: Word, codes: Codes) -> Word:
    return flipped(type(word)(0) if word == codes.minus_zero else word, codes)


def packed_key(key: Word, flag: int) -> np.uint64:
    return np.uint64(key) << ONE | np.uint64(flag)


def is_bad(bits: In, flags: In, w: In | None, i: int, codes: Codes) -> bool:
    not_finite = bits.dtype.type(bits[i] & ~codes.top) >= codes.infinity
    not_a_flag = np.int64(flags[i]) >> 1 != 0
    return not_finite | not_a_flag | bad_weight(w, i)


@kernel
@interpretable(lambda *_: True)
def to_keys(bits: In, coding: In, keys: Out) -> None:
    codes = codes_of(coding)
    for i in range(bits.size):
        keys[i] = key_of(bits[i], codes)


@kernel
def to_scores(keys: In, coding: In, bits: Out) -> None:
    """The inverse of ``to_keys``. It may work in place."""
    codes = codes_of(coding)
    for i in range(keys.size):
        bits[i] = flipped(keys[i], codes)


@kernel
@interpretable(lambda bits, flags, w, *_: w is None)
def pack(
    bits: In, flags: In, w: In | None, bounds: Bounds, coding: In, keys: Out, out_w: Out | None, cells: Out
) -> bool:
    """Pack each slot's rows into two cells, by their keys' top bit. Returns False for a bad row."""
    codes, bad = codes_of(coding), False
    cells[0] = 0
    for slot in range(cells.size // 2):
        start, stop = slot_rows(bounds, slot, bits.size)
        high = 0
        for i in rows(start, stop):  # Scores mostly have one sign, and then this vector loop is all it takes.
            key = key_of(bits[i], codes)
            keys[i] = packed_key(key, flags[i])
            high += int(key >= codes.top)
            bad |= is_bad(bits, flags, w, i, codes)
            if w is not None and out_w is not None:
                out_w[i] = w[i]
        cells[2 * slot + 1], cells[2 * slot + 2] = stop - high, stop
        if 0 < high < stop - start:
            front, back = np.uint64(start), np.uint64(stop - high)
            for i in rows(start, stop):
                key = key_of(bits[i], codes)
                is_high = np.uint64(key >= codes.top)
                to = back if is_high else front
                front, back = front + ONE - is_high, back + is_high
                keys[to] = packed_key(key, flags[i])
                if w is not None and out_w is not None:
                    out_w[to] = w[i]
    return not bad
