"""Lasting slot numbers for group keys that arrive batch by batch."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastmetrics._inputs.groups import Key, is_default_name
from fastmetrics._inputs.labels import same_family
from fastmetrics._kernels.compile import Array


class _Numbering:
    """Numbers values by first appearance. They lie in sorted levels of falling size, so adding stays cheap."""

    def __init__(self) -> None:
        self.levels: list[tuple[Array, Array]] = []
        self.size, self.missing = 0, -1

    def numbers(self, values: Array, missing: bool = False) -> Array:
        """The numbers of sorted, distinct values, and then that of the missing value."""
        values = self._in_common_dtype(values)
        numbers, new = np.empty(len(values), np.int64), np.arange(len(values))
        for known, own in self.levels:
            wanted = values[new]
            at = np.minimum(known.searchsorted(wanted), len(known) - 1)
            numbers[new] = own[at]
            new = new[known[at] != wanted]
        if len(new):
            numbers[new] = np.arange(self.size, self.size + len(new))
            self.size += len(new)
            self.levels.append((values[new], numbers[new]))
            while len(self.levels) > 1 and 4 * len(self.levels[-1][0]) >= len(self.levels[-2][0]):
                self.levels[-2:] = [_merged(self.levels[-2:])]
        if missing and self.missing < 0:
            self.missing, self.size = self.size, self.size + 1
        return np.append(numbers, self.missing)

    def _in_common_dtype(self, values: Array) -> Array:
        if not (self.levels and len(values)) or values.dtype == self.levels[0][0].dtype:
            return values
        sides = [values, *(known for known, _ in self.levels)]
        same_family(values.dtype, "by", sides[1].dtype, "an earlier by")
        dtype: Any = np.result_type(values.dtype, sides[1].dtype)
        if dtype.kind == "f" and {values.dtype.kind, sides[1].dtype.kind} != {
            "f"
        }:  # Floats would round integers.
            whole = [d for d in (np.int64, np.uint64, float) if all(_fits(side, d) for side in sides)]
            if not whole:
                raise ValueError("by mixes large integers with numbers of a kind that cannot hold them.")
            dtype = np.dtype(whole[0])
        if dtype.kind in "mM" and any(
            (side.astype(dtype).astype(side.dtype) != side).any() for side in sides
        ):
            raise ValueError(f"by mixes units of time, and {dtype} cannot hold all of its dates.")
        self.levels = [(known.astype(dtype, copy=False), own) for known, own in self.levels]
        return values.astype(dtype)

    def key(self, name: str, numbers: Array) -> Key:
        """The values with these numbers."""
        values, own = _merged(self.levels) if self.levels else (np.empty(0, np.int64),) * 2
        ranks = np.full(self.size, len(values))
        ranks[own] = np.arange(len(values))
        return Key(name, values, ranks[numbers])


def _fits(values: Array, dtype: Any) -> bool:
    with np.errstate(invalid="ignore"):
        return values.astype(dtype).tolist() == values.tolist()


def _merged(levels: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    values, numbers = map(np.concatenate, zip(*levels))
    order = values.argsort(kind="stable")  # It merges the sorted runs that it finds.
    return values[order], numbers[order]


class GroupIndex:
    """Each distinct combination of keys gets the next free slot."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._columns = [_Numbering() for _ in names]
        self._pairs = [_Numbering() for _ in names[1:]]
        """Numbers each pair of (the columns so far, the next column)."""

    def __len__(self) -> int:
        return (self._pairs or self._columns)[-1].size

    def copy(self) -> GroupIndex:
        """An index that can grow without changing this one. Levels are never changed, so they are shared."""
        other = GroupIndex(self.names)
        for new, old in zip(other._columns + other._pairs, self._columns + self._pairs):
            new.levels, new.size, new.missing = list(old.levels), old.size, old.missing
        return other

    def slots(self, keys: list[Key]) -> Array:
        """The slot of each row of a table of distinct groups."""
        names = [key.name for key in keys]
        unnamed = any(all(map(is_default_name, side)) for side in (names, self.names))
        if len(names) != len(self.names) or not (unnamed or sorted(names) == sorted(self.names)):
            raise ValueError(f"by has the key columns {names}, but earlier rows had {self.names}.")
        if sorted(names) == sorted(self.names):
            keys = [keys[names.index(name)] for name in self.names]
        slots, *others = (
            column.numbers(key.values, bool((key.codes == len(key.values)).any()))[key.codes]
            for column, key in zip(self._columns, keys)
        )
        for pairs, numbers in zip(self._pairs, others):
            distinct, which = np.unique(slots << 32 | numbers, return_inverse=True)
            slots = pairs.numbers(distinct)[which]
        return slots

    def keys(self) -> list[Key]:
        """The table of groups, in the order of their slots."""
        slots, numbers = np.arange(len(self)), list[Array]()
        for pairs in reversed(self._pairs):
            both = pairs.key("", slots).column()
            slots = both >> 32
            numbers.insert(0, both & 0xFFFFFFFF)
        return list(map(_Numbering.key, self._columns, self.names, [slots, *numbers]))
