"""Scored rows as the ranking kernels take them, and the order-keeping map between scores and keys."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.arrays import FLOAT32, FLOAT64, INT64, UINT64, Column, cut, derive, native
from fastmetrics._inputs.precision import unmarked
from fastmetrics._kernels import keys as loops
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._summaries.slots import Check
from fastmetrics._types import Array, DType

STEP = 1 << 19


class Coding:
    """How the bits of one dtype become keys that rise as the scores fall."""

    def __init__(self, dtype: DType) -> None:
        self.dtype, self.key_dtype = dtype, np.dtype(f"u{dtype.itemsize}")
        self.top = top = 1 << 8 * dtype.itemsize - 1
        if dtype.kind == "f":  # A negative float's bits already rise as it falls.
            infinity = int(np.array(np.inf, dtype).view(self.key_dtype))
            codes = {"flip_low": top - 1, "flip_high": 0, "infinity": infinity, "minus_zero": top}
        else:  # No magnitude reaches the top bit, so every integer is finite.
            flip = top - 1 if dtype.kind == "i" else 2 * top - 1
            codes = {"flip_low": flip, "flip_high": flip, "infinity": top, "minus_zero": 0}
        codes["top"] = top
        self.codes = np.array([codes[field] for field in loops.Codes._fields], self.key_dtype)

    def keys(self, scores: Array) -> Array:
        keys = np.empty(len(scores), self.key_dtype)
        loops.to_keys(scores.view(self.key_dtype), self.codes, keys)
        return keys

    def into_scores(self, keys: Array) -> Array:
        """Overwrite keys with their scores."""
        run_chunks(lambda a, b: loops.to_scores(keys[a:b], self.codes, keys[a:b]), len(keys), STEP)
        return keys.view(self.dtype)


CODINGS = {dtype: Coding(dtype) for dtype in (FLOAT64, FLOAT32, INT64, UINT64)}


def as_scores(array: Array) -> Column:
    """Scores in one of the dtypes that have a coding, without loss."""
    dtype = array.dtype
    if dtype in CODINGS:
        return native(unmarked(array), CODINGS, FLOAT64)
    if dtype.itemsize > 8:
        return derive(_exact_doubles, array)
    return native(array, CODINGS, FLOAT32 if dtype.itemsize <= 2 else FLOAT64)


def _exact_doubles(rows: Array) -> Array:
    doubles = rows.astype(np.float64)
    if ((doubles != rows) & (rows == rows)).any():
        raise ValueError(
            "The scores have more digits than float64 holds: round them with .astype(float) first."
        )
    return doubles


class Scored(NamedTuple):
    """Rows to be ranked. ``scores`` comes from ``as_scores``."""

    flags: Column
    scores: Column
    weights: Column | None
    check: Check
    disposable: bool = False
    """Whether ranking may overwrite the scores."""

    def part(self, start: int, stop: int) -> Scored:
        """These rows only. Lazy columns are computed."""
        return Scored(
            self.flags[start:stop], self.scores[start:stop], cut(self.weights, start, stop), self.check
        )

    def scaled(self, scale: float) -> Scored:
        """These rows with their weights multiplied."""
        if self.weights is None or scale == 1:
            return self
        return self._replace(weights=derive(lambda weights: weights * scale, self.weights))
