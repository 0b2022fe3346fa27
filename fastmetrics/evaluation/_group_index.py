"""Lasting slot numbers for group keys that arrive batch by batch."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from fastmetrics._inputs.groups import Key, is_default_name
from fastmetrics._inputs.numbering import Numbering
from fastmetrics._types import Array, DType


class GroupIndex:
    """Each distinct combination of keys gets the next free slot."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._numberings = (Numbering("by"),) * (2 * len(names) - 1)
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
        columns, pairs, slots = list[Numbering](), list[Numbering](), np.empty(0, np.int64)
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
        return list(map(Numbering.key, columns, self.names, [slots, *numbers]))
