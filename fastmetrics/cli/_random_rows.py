"""The rows that a report of regression draws."""

from __future__ import annotations

import os
import zlib

import numpy as np

from fastmetrics._types import Array
from fastmetrics.cli._blocks import Block

PLOTTED_ROWS = 5000


class RandomRows:
    """A uniform sample of a stream's rows: each row draws a number, and the lowest draws stay."""

    def __init__(self, models: list[str]) -> None:
        self._draws: Array = np.empty(0)
        self.truth: Array = np.empty(0)
        self.predictions: dict[str, Array] = {name: np.empty(0) for name in models}

    def add(self, block: Block) -> None:
        self._admit(_draws(block), block)

    def merge(self, other: RandomRows) -> None:
        self._admit(other._draws, other)

    def _admit(self, draws: Array, rows: Block | RandomRows) -> None:
        highest_kept = self._draws[-1] if len(self._draws) == PLOTTED_ROWS else 1
        entrants = np.flatnonzero(draws < highest_kept)
        winners = np.argsort(np.concatenate([self._draws, draws[entrants]]))[:PLOTTED_ROWS]

        def updated(old: Array, new: Array) -> Array:
            return np.concatenate([old, new[entrants]])[winners]

        self._draws = updated(self._draws, draws)
        self.truth = updated(self.truth, rows.truth)
        for name, prediction in rows.predictions.items():
            self.predictions[name] = updated(self.predictions[name], prediction)


def _draws(block: Block) -> Array:
    """A row's draw depends only on its file and its place there, so it is the same however the file is cut."""
    origin = block.origin
    bits = np.random.PCG64(zlib.crc32(os.fsencode(origin.file_name)))
    random = np.random.Generator(bits.advance(origin.first_row))
    return (
        random.random(block.rows) if origin.kept is None else random.random(origin.kept[-1] + 1)[origin.kept]
    )
