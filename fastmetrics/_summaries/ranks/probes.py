"""Points of a curve that a record of rank sums can hold besides its sums."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeAlias

from fastmetrics._kernels import probes as loops
from fastmetrics._kernels.compile import kernel
from fastmetrics._kernels.probes import Point
from fastmetrics._summaries.ranks.points import Points
from fastmetrics._summaries.resampling import Design, Replicates, Stretch
from fastmetrics._types import Array

Reading: TypeAlias = Callable[[float, Point, Point, Point], float]


@cache
def _compiled(loop: Callable[..., None], reading: Reading) -> Callable[..., None]:
    """A kernel for each reading, so that only those in use are compiled."""
    return kernel(loop, reading=reading)


class Probe(NamedTuple):
    """The greatest value of one of the readings in ``_kernels/probes.py``."""

    reading: Reading
    level: float = 0.0

    def measure(self, points: Points, context: Array, field: int, records: Array) -> None:
        best_readings = _compiled(loops.best_readings, self.reading)
        best_readings(points.tps, points.fps, points.bounds, context, self.level, field, records)

    def replicated(
        self, flags: Array, tie_ends: Array, design: Design, replicates: Replicates, records: Array
    ) -> Array:
        """As (slots, replicates), from rows in falling order of score and their rank sums in those replicates."""
        add_readings = _compiled(loops.add_readings, self.reading)

        def add(chunk: Stretch) -> None:
            rows = flags[chunk.rows], tie_ends[chunk.rows]
            add_readings(*rows, self.level, records[chunk.slots], *chunk.draws, chunk.out)

        return design.sweep(add, replicates, loops.STATE_WIDTH)[:, loops.BEST]
