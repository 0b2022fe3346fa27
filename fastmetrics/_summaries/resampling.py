"""What intervals and paired tests need from a kind of summary: how it changes when its rows are weighted anew.

A *unit* is what is drawn independently: a row, or a cluster of rows. A *replicate* gives every unit a new weight.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, Column, cut
from fastmetrics._kernels import influence as influence_loops
from fastmetrics._kernels import resample as loops
from fastmetrics._kernels.influence import MAGNITUDES, SUMS
from fastmetrics._kernels.pool import run_chunks, serial
from fastmetrics._summaries.slots import slot_of_each, slots_within
from fastmetrics._types import Array

Summary = TypeVar("Summary")
Read = TypeVar("Read", covariant=True)
T = TypeVar("T")

MAX_CELLS_PER_TASK = 1 << 20
MAX_GRADIENT_WIDTH = 1024
"""A gradient costs two replicates for each sum. Beyond this many sums, the bootstrap of few rows is cheaper."""
GRADIENT_CELLS_PER_ROW = 25
"""Bootstrapping a row takes as long as so many of a gradient's cells, which are the square of its sums."""
GRADIENT_STEP = 1e-4


class Replicates(NamedTuple):
    """Some replicates. Each key seeds a bootstrap's draws; with ``leave_out``, it is the unit to leave out."""

    keys: Array
    leave_out: bool = False


class Stretch(NamedTuple):
    """A stretch of rows for a kernel of ``_kernels/resample.py``, which adds them to ``out``."""

    rows: slice
    slots: slice
    draws: tuple[Array, Array | None, int, Array, Array, Array]
    """The kernel's arguments from ``units`` to ``drawn``."""
    out: Array


class Sampling(NamedTuple):
    """Which of the arguments that tell how rows were drawn have been given."""

    has_cluster: bool
    has_weights: bool
    has_query: bool


class Design(NamedTuple):
    """How the rows were sampled."""

    clusters: Array | None
    """Each row's unit, as a number below 2**32. With None, units are the rows, numbered from ``first_row``."""
    weights: Column | None
    repeats: bool
    """Whether a weight is a number of identical rows, each a unit of its own."""
    bounds: Array
    first_row: int = 0

    def units(self, rows: slice) -> Array:
        if self.clusters is None:
            return np.arange(self.first_row + rows.start, self.first_row + rows.stop)
        return self.clusters[rows].astype(np.int64, copy=False)

    @property
    def size(self) -> int:
        return int(self.bounds[-1])

    def slot_of_rows(self) -> Array:
        return slot_of_each(self.bounds)

    def reordered(self, rows: Array, bounds: Array) -> Design:
        units = rows + self.first_row if self.clusters is None else self.clusters[rows]
        return Design(units, None if self.weights is None else self.weights[rows], self.repeats, bounds)

    def sweep(
        self, add: Callable[[Stretch], None], replicates: Replicates, width: int, step: int = CHUNK // 4
    ) -> Array:
        """Call ``add`` on the rows in order, and return what it added up, as (slots, width, replicates)."""
        keys = replicates.keys
        out, drawn = np.zeros((len(self.bounds) - 1, width, len(keys))), np.empty(len(keys))
        scheme = loops.REPEATS * self.repeats + loops.LEAVE_OUT * replicates.leave_out

        def visit(start: int, stop: int) -> None:
            first, bounds = slots_within(self.bounds, start, stop)
            rows, slots = slice(start, stop), slice(first, first + len(bounds) - 1)
            draws = self.units(rows), cut(self.weights, start, stop), scheme, bounds, keys, drawn
            add(Stretch(rows, slots, draws, out[slots]))

        with serial():  # Threads share the replicates, not the rows.
            run_chunks(visit, self.size, step)
        return out

    def row_weights(self, replicates: Replicates) -> Array:
        """Each row's weight in each replicate, as (rows, replicates)."""

        def add(chunk: Stretch) -> None:
            loops.add_terms(None, np.ones((len(chunk.out), 1)), *chunk.draws, chunk.out)

        return self._replace(bounds=np.arange(self.size + 1)).sweep(add, replicates, 1)[:, 0]


class Resampler(Generic[Summary]):
    """One model's rows for one summary. A kind must give ``replicator``; the other two methods are optional."""

    def replicator(self) -> Callable[[Replicates], Summary]:
        """A function that gives the summary with a slot for each slot and replicate, replicates counting fastest.

        Several threads call that function at once, so work that all replicates share is done here.
        """
        raise NotImplementedError

    def influence(self, formula: Callable[[Summary], Array]) -> Array | None:
        """The derivative of each slot's value by each of its rows' weights. None leaves it to the bootstrap."""
        return None

    def contributions(self, other: Self, formula: Callable[[Summary], Array]) -> Array | None:
        """What each row adds, per unit of weight, to this model's value minus that of ``other``, in one slot.

        Its sign flips if the models swap their predictions for that row. None leaves it to the jackknife.
        """
        return None


class WeightedResampler(Resampler[Array]):
    """Serves any summary that is an array, by building it again under each replicate's row weights."""

    def __init__(self, summarise: Callable[[Array, Replicates], Array], design: Design) -> None:
        self._summarise, self._design = summarise, design

    def replicator(self) -> Callable[[Replicates], Array]:
        return self._replicate

    def _replicate(self, replicates: Replicates) -> Array:
        summaries = []
        for key in replicates.keys[:, None]:
            replicate = replicates._replace(keys=key)
            summaries.append(self._summarise(self._design.row_weights(replicate)[:, 0], replicate))
        return np.stack(summaries, axis=1).reshape(-1, *summaries[0].shape[1:])


class Terms(NamedTuple):
    """What some rows add to the sums, per unit of weight: ``values[row, j]`` goes to ``cells[row, j]``."""

    values: Array
    cells: Array | None = None
    """None if every row has a value for every sum, in order."""


class AdditiveResampler(Resampler[Summary]):
    """Serves a summary that follows from ``width`` weighted sums over the rows."""

    def __init__(self, design: Design, width: int, terms_per_row: int) -> None:
        self.design, self.width = design, width
        self._step = max(16, CHUNK // 2 // terms_per_row)

    def terms(self, rows: slice) -> Terms:
        raise NotImplementedError

    def from_sums(self, sums: Array) -> Summary:
        """The summary of sums with shape (slots times replicates, width)."""
        raise NotImplementedError

    def aligned(self, other: Self) -> tuple[Self, Self] | None:
        """Both models' rows with sums that mean the same, if they can have them."""
        return (self, other) if self.width == other.width else None

    def replicator(self) -> Callable[[Replicates], Summary]:
        return self._replicate

    def _replicate(self, replicates: Replicates) -> Summary:
        def add(chunk: Stretch) -> None:
            terms = self.terms(chunk.rows)
            loops.add_terms(terms.cells, terms.values, *chunk.draws, chunk.out)

        return self.from_sums(by_replicate(self.design.sweep(add, replicates, self.width, self._step)))

    def has_gradient(self, rows: int) -> bool:
        """Whether a gradient is cheaper than the bootstrap of so many rows."""
        return self.width <= MAX_GRADIENT_WIDTH or self.width**2 <= GRADIENT_CELLS_PER_ROW * rows

    def influence(self, formula: Callable[[Summary], Array]) -> Array | None:
        if self.width > MAX_GRADIENT_WIDTH:
            return None
        return self.effects([self.gradient(formula, self.totals)])[0]

    def contributions(self, other: Self, formula: Callable[[Summary], Array]) -> Array | None:
        pair = self.aligned(other)
        if pair is None or pair[0].width > MAX_GRADIENT_WIDTH:
            return None
        a, b = pair
        # No swap changes the two models' mean, so a gradient taken there makes the permutation test exact.
        gradient = a.gradient(formula, (a.totals + b.totals) / 2)
        return a.effects([gradient])[0] - b.effects([gradient])[0]

    def _slots_of(self, rows: slice) -> tuple[slice, Array]:
        """The slots that have some of these rows, and their bounds among them."""
        first, bounds = slots_within(self.design.bounds, rows.start, rows.stop)
        return slice(first, first + len(bounds) - 1), bounds

    @cached_property
    def totals(self) -> Array:
        """Those that ``_kernels/influence.py`` names, as (slots, width, 3). They add up over pieces of a slot."""
        totals = np.zeros((len(self.design.bounds) - 1, self.width, 3))
        for start in range(0, self.design.size, self._step):
            rows = slice(start, min(start + self._step, self.design.size))
            terms, (slots, bounds) = self.terms(rows), self._slots_of(rows)
            weights = cut(self.design.weights, rows.start, rows.stop)
            influence_loops.add_totals(terms.cells, terms.values, weights, bounds, totals[slots])
        return totals

    def gradient(self, formula: Callable[[Summary], Array], totals: Array) -> Array:
        """The formula's derivative by each sum, as (slots, width)."""
        return slopes_of(
            lambda sums: formula(self.from_sums(sums)), totals[..., SUMS], totals[..., MAGNITUDES]
        )

    def effects(self, gradients: Sequence[Array]) -> Array:
        """Each row's terms times each gradient, as (gradients, rows)."""
        effects = np.empty((len(gradients), self.design.size))

        def fill(start: int, stop: int) -> None:
            rows = slice(start, stop)
            terms, (slots, bounds) = self.terms(rows), self._slots_of(rows)
            for gradient, out in zip(gradients, effects):
                influence_loops.effects(terms.cells, terms.values, bounds, gradient[slots], out[rows])

        run_chunks(fill, self.design.size, self._step)
        return effects


class Gather(Protocol[Read]):
    def __call__(self, task: Callable[[Read, Design], T]) -> list[T]:
        """The task's result for each piece of a slot's rows."""


def slopes_of(function: Callable[[Array], Array], points: Array, scales: Array) -> Array:
    """A function's derivatives at (slots, width) points, from central differences. They are 0 where a scale is."""
    steps, slopes, width = GRADIENT_STEP * scales, np.empty(points.shape), points.shape[1]
    at_once = max(1, MAX_CELLS_PER_TASK // points.size)
    for first in range(0, width, at_once):
        cells = slice(first, first + at_once)
        shifts = steps[:, :, None] * np.eye(width, min(at_once, width - first), -first)
        up = function(by_replicate(points[:, :, None] + shifts))
        down = function(by_replicate(points[:, :, None] - shifts))
        slopes[:, cells] = (up - down).reshape(len(points), -1) / (2 * steps[:, cells])
    return np.where(steps > 0, slopes, 0.0)


def by_replicate(sums: Array) -> Array:
    """From (slots, width, replicates) to (slots times replicates, width)."""
    return np.ascontiguousarray(sums.transpose(0, 2, 1)).reshape(-1, sums.shape[1])
