"""Lasting slot numbers for group keys that arrive batch by batch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.groups import Key, is_default_name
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


class _Numbering(NamedTuple):
    """Numbers for values, by first appearance. It never changes: adding values gives a new one.

    The values lie in sorted runs of falling size, so that adding a few does not move all the others.
    """

    runs: tuple[_Run, ...] = ()
    size: int = 0
    missing: int = -1
    """The number of the missing key; -1 until a row has it."""
    categories: Array | None = None

    def with_values(self, values: Array) -> tuple[_Numbering, Array]:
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
        return _Numbering(runs, self.size + len(new), self.missing, self.categories), numbers

    def _in_common_dtype(self, values: Array) -> tuple[tuple[_Run, ...], Array]:
        if not self.runs:
            return self.runs, values
        known = self.runs[0].values
        if values.dtype == known.dtype and values.dtype.kind != "O":
            return self.runs, values
        refuse_other_family(values, "by", known, "an earlier by")
        values, *converted = in_common_dtype([values, *(run.values for run in self.runs)], "by")
        runs = tuple(_Run(array, run.numbers) for array, run in zip(converted, self.runs))
        if holds_bytes(known) and not holds_bytes(converted[0]):  # As text they may sort otherwise.
            runs = (_merged(runs),)
        return runs, values

    def with_key(self, key: Key) -> tuple[_Numbering, Array]:
        """The numbering that has this key's values too, and the number of each of its codes."""
        numbering, numbers = self.with_values(key.values)
        if numbering.missing < 0 and (key.codes == len(key.values)).any():
            numbering = numbering._replace(missing=numbering.size, size=numbering.size + 1)
        if key.categories is not None and len(key.values):
            numbering = numbering._replace(categories=_fuller_order(self.categories, key.categories))
        if numbering.categories is not None:  # Refuse now what ``key`` could not put in order later.
            in_common_dtype([numbering.categories, *(run.values for run in numbering.runs)], "by")
        return numbering, np.append(numbers, numbering.missing)[key.codes]

    def key(self, name: str, numbers: Array) -> Key:
        """The values with these numbers."""
        nothing = np.empty(0, np.int64)
        values, numbered = _merged(self.runs) if self.runs else (nothing, nothing)
        if values.dtype.kind == "O" and family_of(values) == NUMBERS:
            values = as_values(values.tolist(), "by")  # Batches may have brought different types.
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


class GroupIndex:
    """Each distinct combination of keys gets the next free slot."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._numberings = (_Numbering(),) * (2 * len(names) - 1)
        """One for each column. Then, from the second column on, one for the pairs of (the slot by the
        columns before it, its number), which are packed into one integer."""

    def __len__(self) -> int:
        return self._numberings[-1].size

    def copy(self) -> GroupIndex:
        """An index that can grow without changing this one."""
        other = GroupIndex(self.names)
        other._numberings = self._numberings
        return other

    def accepts_any(self, dtypes: Mapping[str, DType]) -> bool:
        """Whether NumPy key columns with these names and dtypes are sure to be accepted, whatever their values.

        A yes also means that many such batches can be concatenated first. So it is no for wide text,
        which would pad the others, and for floats, which may be integers that NumPy rounded.
        """
        given = list(dtypes.values())
        positions = self._positions(list(dtypes))
        if positions is None:
            return False
        return all(column.accepts_any(given[at]) for column, at in zip(self._numberings, positions))

    def slots(self, keys: list[Key]) -> Array:
        """The slot of each row of a table of distinct groups. Keys that are refused change nothing."""
        names = [key.name for key in keys]
        positions = self._positions(names)
        if positions is None:
            raise ValueError(f"by has the key columns {names}, but earlier rows had {self.names}.")
        columns, pairs, slots = list[_Numbering](), list[_Numbering](), np.empty(0, np.int64)
        for position, key in enumerate(keys[at] for at in positions):
            column, numbers = self._numberings[position].with_key(key)
            columns.append(column)
            if position == 0:
                slots = numbers
                continue
            distinct, which = np.unique(slots << 32 | numbers, return_inverse=True)
            pair, pair_numbers = self._numberings[len(self.names) + position - 1].with_values(distinct)
            pairs.append(pair)
            slots = pair_numbers[which]
        self._numberings = (*columns, *pairs)
        return slots

    def _positions(self, names: list[str]) -> list[int] | None:
        """Where each of this index's columns is among others: by name, or in order if one side has no names."""
        if sorted(names) == sorted(self.names):
            return [names.index(name) for name in self.names]
        unnamed = all(map(is_default_name, names)) or all(map(is_default_name, self.names))
        return list(range(len(names))) if unnamed and len(names) == len(self.names) else None

    def keys(self) -> list[Key]:
        """The table of groups, in the order of their slots."""
        columns, pairs = self._numberings[: len(self.names)], self._numberings[len(self.names) :]
        slots, numbers = np.arange(len(self)), list[Array]()
        for pair in reversed(pairs):
            packed = pair.key("", slots).column()
            slots = packed >> 32
            numbers.insert(0, packed & 0xFFFFFFFF)
        return list(map(_Numbering.key, columns, self.names, [slots, *numbers]))
