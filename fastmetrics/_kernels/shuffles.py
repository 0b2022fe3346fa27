"""NumPy's legacy shuffle in two steps: draw every row's partner, then swap.

A generator's state is the Mersenne Twister's 624 words, followed by the number of them used.
"""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel

WORDS = 624
_LAG = 397


@kernel
def seed(value: int, state: Out) -> None:
    """The state of ``RandomState(value)``."""
    for i in range(WORDS):
        state[i] = value
        value = (1812433253 * (value ^ (value >> 30)) + i + 1) & 0xFFFFFFFF
    state[WORDS] = WORDS


def _twist(word: int, following: int) -> int:
    """The twist of MT19937: the top bit of one word joins the rest of the next, and is multiplied by its matrix."""
    return (((word & 0x80000000) | (following & 0x7FFFFFFF)) >> 1) ^ (-(following & 1) & 0x9908B0DF)


@kernel
def draw(state: Out, words: Out, runs: In, run: int, left: int, partners: Out) -> tuple[int, int]:
    """Give each row, last first, a partner at or before it in its run; ``runs`` holds (start, size) pairs.

    Stops after some millions of words, and returns the run reached and its rows left, to resume
    from. Begin with -1 and 0; the work is done when the run is past the last.
    """
    used = int(np.int64(state[WORDS]))
    for _ in range(4096):
        for i in range(WORDS):  # Temper the whole state into output words at once, which vectorises.
            word = np.uint32(state[i] ^ (state[i] >> 11))
            word = np.uint32(word ^ ((word << 7) & 0x9D2C5680))
            word = np.uint32(word ^ ((word << 15) & 0xEFC60000))
            words[i] = word ^ (word >> 18)
        while left <= 1 or used < WORDS:
            if left <= 1:  # A run's first row can only be its own partner: go on to the next run.
                run += 1
                if run == runs.shape[0]:
                    state[WORDS] = used
                    return run, 0
                left = runs[run, 1]
                if left > 0:
                    partners[runs[run, 0]] = runs[run, 0]
                continue
            start, top = runs[run, 0], left - 1
            # NumPy masks a word to the bits of ``top``, and draws again if it is still above ``top``.
            mask = top | (top >> 1)
            mask |= mask >> 2
            mask |= mask >> 4
            mask |= mask >> 8
            mask |= mask >> 16
            # No branch on rejection: a partner above the row is overwritten by the next word.
            while used < WORDS and top > mask >> 1:
                partner = words[np.uint64(used)] & mask
                partners[np.uint64(start + top)] = start + partner
                top -= int(np.uint64(partner) <= np.uint64(top))
                used += 1
            left = top + 1
        # All words are used: make the next state, in three stretches so that no index needs a modulo.
        for i in range(WORDS - _LAG):
            state[i] = state[i + _LAG] ^ _twist(state[i], state[i + 1])
        for i in range(WORDS - _LAG, WORDS - 1):
            state[i] = state[np.uint64(i + _LAG - WORDS)] ^ _twist(state[i], state[i + 1])
        state[WORDS - 1] = state[_LAG - 1] ^ _twist(state[WORDS - 1], state[0])
        used = 0
    state[WORDS] = used
    return run, left


@kernel
def swap(values: Out, partners: In, first: int, count: int, step: int) -> None:
    """Swap ``count`` rows with their partners. Going down shuffles; going up undoes that shuffle."""
    for i in range(count):
        row = np.uint64(first + i * step)
        partner = partners[row]
        values[row], values[partner] = values[partner], values[row]
