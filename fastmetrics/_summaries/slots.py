"""Build a state from fixed chunks of rows on threads, and merge them in row order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np

from fastmetrics._kernels.pool import run_chunks
from fastmetrics._types import Array

Merge: TypeAlias = Callable[[Array, Array], Array]
Check: TypeAlias = Callable[[], None]
"""Called when a kernel has met a bad value, to find it and raise the error."""
INPUT_CHANGED = "The input changed while it was being read."


def slot_count(bounds: Array | None) -> int:
    return 1 if bounds is None else len(bounds) - 1


def slot_of_each(bounds: Array) -> Array:
    """The slot of each row that the bounds cover."""
    return np.arange(len(bounds) - 1, dtype=np.int64).repeat(np.diff(bounds))


def bounds_of(ordered_slots: Array, slots: int) -> Array:
    """The reverse of ``slot_of_each``."""
    return ordered_slots.searchsorted(np.arange(slots + 1)).astype(np.int64, copy=False)


def slots_within(bounds: Array, start: int, stop: int) -> tuple[int, Array]:
    """The first slot that has rows in ``start..stop``, and the bounds of those slots counted from ``start``."""
    first, last = int(bounds.searchsorted(start, "right")) - 1, bounds.searchsorted(stop)
    return first, bounds[first : last + 1].clip(start, stop) - start


def merge_slots(states: Array, merge: Merge) -> Array:
    """All slots merged into one, neighbour with neighbour. That takes few calls, and keeps rounding small."""
    while len(states) > 1:
        pairs = merge(states[:-1:2], states[1::2])
        states = np.concatenate([pairs, states[-1:]]) if len(states) % 2 else pairs
    return states


def fold_chunks(
    build: Callable[[int, int, Array | None], Array], rows: int, bounds: Array | None, step: int, merge: Merge
) -> Array:
    """Merge ``build(start, stop, that chunk's bounds)`` over all chunks. A state of zeros must be empty."""
    if rows <= step:
        return build(0, rows, bounds)
    if bounds is None:
        return reduce(merge, run_chunks(lambda start, stop: build(start, stop, None), rows, step))

    def part(start: int, stop: int) -> tuple[int, Array]:
        first, local = slots_within(bounds, start, stop)
        return first, build(start, stop, local)

    parts = run_chunks(part, rows, step)
    whole = np.zeros((len(bounds) - 1, *parts[0][1].shape[1:]), parts[0][1].dtype)
    for first, state in parts:  # Only a chunk's first slot can have begun in an earlier one.
        state[:1] = merge(whole[first : first + 1], state[:1])
        whole[first : first + len(state)] = state
    return whole


def unexplained(check: Check) -> RuntimeError:
    """Raise the error for the bad value that a kernel met. If it is gone, return an error for that."""
    check()
    return RuntimeError(INPUT_CHANGED)


def cuts_near(bounds: Array, rows: int) -> list[int]:
    """The first slot of each run of whole slots with about so many rows, and then the number of slots."""
    if bounds[-1] <= rows:
        return [0, len(bounds) - 1]
    firsts = bounds.searchsorted(np.arange(0, bounds[-1], rows), "right") - 1
    return [*np.unique(firsts).tolist(), len(bounds) - 1]


def cuts_around(alone: Array, bounds: Array, cuts: Sequence[int] | Array = ()) -> list[int]:
    """The first slot of each run, and then the number of slots. Runs start at ``cuts``, and some slots go ``alone``."""
    ends = [0, len(bounds) - 1]
    return np.unique(np.concatenate([ends, np.asarray(cuts, np.int64), alone, alone + 1])).tolist()
