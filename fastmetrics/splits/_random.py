"""Shuffles that equal ``RandomState.shuffle``, and leave a RandomState in the state that it would."""

from __future__ import annotations

import contextlib
from numbers import Integral
from typing import TypeAlias

import numpy as np

from fastmetrics._inputs.arrays import CHUNK
from fastmetrics._kernels import shuffles
from fastmetrics._kernels.pool import run
from fastmetrics._types import Array
from fastmetrics.splits._indices import count_up, deal_folds, id_dtype

Seed: TypeAlias = "int | np.random.RandomState | None"

MAX_ROWS = 2**32 - 1
_STEP = 1 << 22
"""Swaps in one call of a kernel: few enough for Ctrl-C not to wait."""
_NO_LOCK = contextlib.nullcontext()


def as_runs(starts: Array, sizes: Array) -> Array:
    """Stretches of rows as the (start, size) pairs that a shuffle takes."""
    runs = np.empty((len(starts), 2), np.int64)
    runs[:, 0], runs[:, 1] = starts, sizes
    return runs


def check_shuffled(rows: int) -> None:
    if rows > MAX_ROWS:
        raise ValueError(f"At most {MAX_ROWS} rows can be shuffled, got {rows}. fold_ids takes more.")


class Stream:
    """The random numbers of a ``random_state``: a seed, a RandomState, or None for NumPy's global one."""

    def __init__(self, random_state: Seed) -> None:
        self._words = np.empty(shuffles.WORDS, np.uint32)
        self._state: Array | None = None
        self._lock: contextlib.AbstractContextManager[object] = _NO_LOCK
        if type(random_state) is int or isinstance(random_state, Integral):  # The first test is quicker.
            if not 0 <= int(random_state) < 2**32:
                raise ValueError(f"random_state must be between 0 and 2**32 - 1, got {random_state}.")
            self._state = np.empty(shuffles.WORDS + 1, np.uint32)
            shuffles.seed(int(random_state), self._state)
            return
        if random_state is None or random_state is np.random:
            random_state = np.random.mtrand._rand
        if not isinstance(random_state, np.random.RandomState):
            raise ValueError(f"random_state must be an integer, a RandomState or None, got {random_state!r}.")
        self._generator = random_state
        self._bits = bits = random_state._bit_generator  # Held, because it owns the memory viewed below.
        if type(bits) is np.random.MT19937:
            import ctypes

            # The state is advanced where it lies, under its own lock. A copy written back later would
            # cost more than a small shuffle, and would make other threads draw their numbers twice.
            memory = (ctypes.c_uint32 * (shuffles.WORDS + 1)).from_address(bits.ctypes.state_address)
            self._state = np.frombuffer(memoryview(memory), np.uint32)
            self._lock = bits.lock

    def _partners(self, rows: int, runs: Array) -> Array:
        """For each row, the row at or before it in its run with which a Fisher-Yates shuffle swaps it."""
        partners = np.empty(rows, np.uint32)
        if self._state is None:  # A RandomState on another generator than the Mersenne Twister.
            for start, size in runs.tolist():
                drawn = self._generator.randint(np.arange(size, 0, -1), dtype=np.int64)
                partners[start : start + size] = start + drawn[::-1]
            return partners
        current_run, rows_left = -1, 0
        with self._lock:
            while current_run < len(runs):
                current_run, rows_left = shuffles.draw(
                    self._state, self._words, runs, current_run, rows_left, partners
                )
        return partners

    def shuffle(self, values: Array, runs: Array) -> None:
        """Shuffle each run in place, drawing for them in the order given. The runs must tile ``values``."""
        rows = len(values)
        partners = self._partners(rows, runs)
        if rows <= CHUNK:
            shuffles.swap(values, partners, rows - 1, rows, -1)
            return
        # No swap leaves its run, so threads can share the runs. A task starts at the first run of a chunk.
        starts = np.sort(runs[:, 0])
        _, first_in_chunk = np.unique(starts // CHUNK, return_index=True)
        cuts = [*starts[first_in_chunk].tolist(), rows]

        def swap(part: int) -> None:
            for stop in range(cuts[part + 1], cuts[part], -_STEP):
                shuffles.swap(values, partners, stop - 1, min(_STEP, stop - cuts[part]), -1)

        run(swap, len(cuts) - 1)

    def permutation(self, rows: int) -> Array:
        """``RandomState.permutation(rows)``, as uint32: half the memory to jump around in."""
        check_shuffled(rows)
        values = count_up(rows, np.uint32)
        self.shuffle(values, np.array(((0, rows),), np.int64))
        return values

    def folds(self, rows: int, count: int) -> Array:
        """Each row's fold, when a permutation of the rows is cut into ``count`` even folds.

        Undoing the shuffle on the folds themselves moves a byte for each row, where shuffling moves an index.
        """
        check_shuffled(rows)
        ids = np.empty(rows, id_dtype(count))
        runs = np.array(((0, rows),), np.int64)
        deal_folds(runs, count, ids)
        partners = self._partners(rows, runs)
        for start in range(rows // count, rows, _STEP):  # Swaps inside the first fold change nothing.
            shuffles.swap(ids, partners, start, min(_STEP, rows - start), 1)
        return ids
