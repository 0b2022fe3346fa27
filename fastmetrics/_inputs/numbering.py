"""Lasting numbers for the values of one key column that arrives batch by batch."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.groups import Key
from fastmetrics._inputs.values import (
    NUMBERS,
    TEXT,
    as_values,
    dtype_family,
    family_of,
    holds_bytes,
    in_common_dtype,
    is_wide,
    refuse_other_family,
)
from fastmetrics._types import Array, DType


class _Run(NamedTuple):
    """Some sorted values, and the number that each was given."""

    values: Array
    numbers: Array


def _merged(runs: tuple[_Run, ...]) -> _Run:
    values = np.concatenate([run.values for run in runs])
    numbers = np.concatenate([run.numbers for run in runs])
    order = values.argsort(kind="stable")  # It merges the sorted stretches that it finds.
    return _Run(values[order], numbers[order])


class Numbering(NamedTuple):
    """Numbers for values, by first appearance. It never changes: adding values gives a new one.

    The values lie in sorted runs of falling size, so that adding a few does not move all the others.
    """

    argument: str
    """What errors call the values."""
    runs: tuple[_Run, ...] = ()
    size: int = 0
    missing: int = -1
    """The number of the missing key; -1 until a row has it."""
    categories: Array | None = None

    def with_values(self, values: Array) -> tuple[Numbering, Array]:
        """The numbering that has these distinct values too, and their numbers."""
        runs, values = self._in_common_dtype(values)
        numbers, new = np.empty(len(values), np.int64), np.arange(len(values))
        for run in runs:
            wanted = values[new]
            at = np.minimum(run.values.searchsorted(wanted), len(run.values) - 1)
            numbers[new] = run.numbers[at]
            new = new[run.values[at] != wanted]
        if len(new):
            numbers[new] = np.arange(self.size, self.size + len(new))
            runs += (_merged((_Run(values[new], numbers[new]),)),)
            while len(runs) > 1 and 4 * len(runs[-1].values) >= len(runs[-2].values):
                runs = (*runs[:-2], _merged(runs[-2:]))
        return Numbering(self.argument, runs, self.size + len(new), self.missing, self.categories), numbers

    def _in_common_dtype(self, values: Array) -> tuple[tuple[_Run, ...], Array]:
        if not self.runs:
            return self.runs, values
        known = self.runs[0].values
        if values.dtype == known.dtype and values.dtype.kind != "O":
            return self.runs, values
        refuse_other_family(values, self.argument, known, f"an earlier {self.argument}")
        values, *converted = in_common_dtype([values, *(run.values for run in self.runs)], self.argument)
        runs = tuple(_Run(array, run.numbers) for array, run in zip(converted, self.runs))
        if holds_bytes(known) and not holds_bytes(converted[0]):  # As text they may sort otherwise.
            runs = (_merged(runs),)
        return runs, values

    def with_key(self, key: Key) -> tuple[Numbering, Array]:
        """The numbering that has this key's values too, and the number of each of its codes."""
        numbering, numbers = self.with_values(key.values)
        if numbering.missing < 0 and (key.codes == len(key.values)).any():
            numbering = numbering._replace(missing=numbering.size, size=numbering.size + 1)
        if key.categories is not None and len(key.values):
            numbering = numbering._replace(categories=_fuller_order(self.categories, key.categories))
        if numbering.categories is not None:  # Refuse now what ``key`` could not put in order later.
            in_common_dtype([numbering.categories, *(run.values for run in numbering.runs)], self.argument)
        return numbering, np.append(numbers, numbering.missing)[key.codes]

    def key(self, name: str, numbers: Array) -> Key:
        """The values with these numbers."""
        nothing = np.empty(0, np.int64)
        values, numbered = _merged(self.runs) if self.runs else (nothing, nothing)
        if values.dtype.kind == "O" and family_of(values) == NUMBERS:
            values = as_values(values.tolist(), self.argument)  # Batches may have brought different types.
        codes = np.full(self.size, len(values))
        codes[numbered] = np.arange(len(values))
        return Key(name, values, codes[numbers]).in_order_of(self.categories)

    def accepts_any(self, dtype: DType) -> bool:
        if not self.runs or dtype.kind == "f" or is_wide(dtype):
            return False
        family, known = dtype_family(dtype), self.runs[0].values
        if family != family_of(known):
            return False
        if family == NUMBERS:  # Python's numbers hold what no dtype does, except extended-precision floats.
            return known.itemsize <= 8
        return family == TEXT or (dtype == known.dtype and self.categories is None)


def _fuller_order(old: Array | None, new: Array) -> Array:
    """Of two lists of categories, the longer. The choice does not depend on which came first."""
    if old is None:
        return new
    if len(old) != len(new):
        return max(old, new, key=len)
    old_values, new_values = in_common_dtype([old, new], "by")
    return old if old_values.tolist() <= new_values.tolist() else new
