"""Summaries whose slots are bootstrap replicates, built without a resampled copy of the rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._formulas.table import Context
from fastmetrics._inputs.arrays import CHUNK, Column, cut
from fastmetrics._inputs.ordering import Ordering
from fastmetrics._kernels import resample as loops
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.counts import FN, FP, SEEN, TP
from fastmetrics._kernels.curves import NEGATIVE, PARTIAL
from fastmetrics._kernels.pool import run, run_chunks, serial
from fastmetrics._kernels.sums import MOMENTS_WIDTH, RESIDUAL, ROWS, TRUTH, WEIGHT
from fastmetrics._summaries.contests import slots_of
from fastmetrics._summaries.counts import Counts
from fastmetrics._summaries.median import errors_as_scores
from fastmetrics._summaries.order import order_of
from fastmetrics._summaries.slots import slot_count, slots_within
from fastmetrics._summaries.sums import MOMENTS
from fastmetrics.evaluation._batch import Rows
from fastmetrics.evaluation._plan import Plan, Summaries, at_slots, cells_of
from fastmetrics.evaluation._sources import CountSource, IndicatorSource, RankSource, Source, SumSource

LANES = 128
CELLS = 1 << 20
"""About how many numbers one task's summaries may hold."""

Replicator: TypeAlias = Callable[[Array], Any]
"""From lane keys to a summary with a slot for each group and lane, lanes counting fastest."""
Terms: TypeAlias = Callable[[int, int], "tuple[Array | None, Array]"]


class Sample(NamedTuple):
    """Rows to resample: each one's unit and weight, and the bounds of their slots."""

    units: Array
    w: Column | None
    counts: bool
    bounds: Array

    def reordered(self, rows: Array, bounds: Array) -> Sample:
        return Sample(self.units[rows], None if self.w is None else self.w[rows], self.counts, bounds)

    def sweep(self, add: Callable[..., None], lanes: Array, width: int, step: int = CHUNK // 4) -> Array:
        """``add(start, stop, slots, the kernel's middle arguments, its last ones)`` over the rows in order."""
        out, drawn = np.zeros((len(self.bounds) - 1, width, len(lanes))), np.empty(len(lanes))

        def chunk(start: int, stop: int) -> None:
            first, local = slots_within(self.bounds, start, stop)
            slots = slice(first, first + len(local) - 1)
            middle = self.units[start:stop], cut(self.w, start, stop), self.counts, local, lanes
            add(start, stop, slots, middle, (drawn, out[slots]))

        run_chunks(chunk, len(self.units), step)  # In order, since the caller has turned threads off.
        return out

    def add_up(self, terms: Terms, lanes: Array, width: int, per_row: int = 2) -> Array:
        """Sums of the rows' terms, with shape (slots, width, lanes)."""

        def add(start: int, stop: int, slots: slice, middle: Any, last: Any) -> None:
            loops.add_terms(*terms(start, stop), *middle, *last)

        return self.sweep(add, lanes, width, max(16, CHUNK // 2 // per_row))


def _as_slots(sums: Array, *shape: int) -> Array:
    """From (slots, width, lanes) to (slots times lanes, *shape)."""
    return np.ascontiguousarray(sums.transpose(0, 2, 1)).reshape(-1, *shape)


def _each_row(source: Source, start: int, stop: int) -> Any:
    """An unweighted summary with each of these rows in a slot of its own."""
    return source.moved(lambda column: column[start:stop]).summary(None, np.arange(stop - start + 1))


def _sums(source: SumSource, sample: Sample, state: Array) -> Replicator:
    _, outputs, width = state.shape

    def terms(start: int, stop: int) -> tuple[None, Array]:
        return None, _each_row(source, start, stop).reshape(stop - start, -1)

    return lambda lanes: _as_slots(
        sample.add_up(terms, lanes, outputs * width, outputs * width), outputs, width
    )


def _moments(source: SumSource, sample: Sample, state: Array) -> Replicator:
    """Plain sums around each slot's own means, from which a replicate's centred moments follow."""
    outputs, sides = state.shape[1], [TRUTH, RESIDUAL]
    means = state[..., sides] + state[..., [TRUTH + 1, RESIDUAL + 1]]
    slots = np.arange(len(state)).repeat(np.diff(sample.bounds)) if len(state) > 1 else None

    def terms(start: int, stop: int) -> tuple[None, Array]:
        y, p = (column[start:stop].astype(float).reshape(-1, outputs) for column in (source.y, source.p))
        centre = means if slots is None else means[slots[start:stop]]
        a, b = y - centre[..., 0], y - p - centre[..., 1]
        return None, np.stack([np.ones_like(a), a, b, a * a, b * b], axis=-1).reshape(stop - start, -1)

    def replicate(lanes: Array) -> Array:
        sums = _as_slots(sample.add_up(terms, lanes, 5 * outputs, 5 * outputs), outputs, 5)
        states = np.zeros((len(sums), outputs, MOMENTS_WIDTH))
        states[..., WEIGHT] = states[..., ROWS] = sums[..., 0]
        for side, at in enumerate(sides):
            offset, raw = sums[..., 1 + side] / sums[..., 0], sums[..., 3 + side]
            squares = raw - offset * sums[..., 1 + side]
            states[..., at], states[..., at + 1] = means[..., side].repeat(len(lanes), axis=0), offset
            states[..., at + 2] = np.where(squares > 1e-13 * raw, squares, 0.0)  # Less is rounding.
        return states

    return replicate


def _counts(source: CountSource, sample: Sample, counts: Counts, needs_matrix: float) -> Replicator:
    classes, size = counts.classes, len(counts.classes)
    t, p = (labels.positions(classes)[:].astype(np.int64) for labels in source.labels())
    square = size <= max(needs_matrix, 4)
    width = size + 1 if square else 4

    def terms(start: int, stop: int) -> tuple[Array, Array]:
        a, b = t[start:stop], p[start:stop]
        if square:
            return (a * width + b)[:, None], np.ones((len(a), 1))
        wrong = a != b
        return np.stack([4 * a + np.where(wrong, FN, TP), 4 * b + FP], 1), np.stack(
            [np.ones(len(a)), wrong], 1
        )

    def replicate(lanes: Array) -> Counts:
        cells = _as_slots(sample.add_up(terms, lanes, size * width), size, width)
        cells[..., -1] = cells.sum(axis=2) + (cells[..., :-1].sum(axis=1) if square else 0)
        return Counts(classes, cells, square)

    return replicate


def _indicators(source: Source, sample: Sample, counts: Counts) -> Replicator:
    lines = counts.cells.shape[1]

    def terms(start: int, stop: int) -> tuple[None, Array]:
        return None, _each_row(source, start, stop).cells[..., :SEEN].reshape(stop - start, -1)

    def replicate(lanes: Array) -> Counts:
        cells = _as_slots(sample.add_up(terms, lanes, 3 * lines, 3 * lines), lines, 3)
        return Counts(counts.classes, np.dstack([cells, np.ones(cells.shape[:2])]), False)

    return replicate


def _ranks(source: RankSource, sample: Sample) -> Replicator:
    wanted, groups, prepared = source.wanted, len(sample.bounds) - 1, []
    for block in source.blocks():
        flags, scores, bounds = block.flags, block.scores, sample.bounds
        rows = np.arange(len(sample.units))
        if block.spread is not None:
            rows = block.spread(rows)
            by_slot = Ordering(slots_of(block, bounds), groups * block.size)  # type: ignore[arg-type]
            flags, scores, rows = map(by_slot.apply, (flags, scores, rows))
            bounds = by_slot.bounds
        order = order_of(flags, scores, bounds)
        prepared.append((order.flags, order.ends, sample.reordered(rows[order.rows], bounds)))

    def records(flags: Array, ends: Array, ordered: Sample, lanes: Array, limits: Array) -> Array:
        def add(start: int, stop: int, slots: slice, middle: Any, last: Any) -> None:
            rows = flags[start:stop], ends[start:stop]
            loops.add_ranks(*rows, *middle, wanted.precision, limits[slots], *last)  # type: ignore[call-arg]

        return ordered.sweep(add, lanes, PARTIAL + limits.shape[1])

    def replicate(lanes: Array) -> Array:
        parts = []
        for block in prepared:
            sums = records(*block, lanes, np.empty((len(block[2].bounds) - 1, 0, len(lanes))))
            if wanted.limits:  # A second sweep, now that each replicate's negatives are known.
                sums = records(*block, lanes, sums[:, NEGATIVE, None] * np.array(wanted.limits)[:, None])
            parts.append(sums.reshape(groups, -1, len(lanes)))
        fields = PARTIAL + len(wanted.limits)
        return _as_slots(np.hstack(parts), sum(part.shape[1] for part in parts) // fields, fields)

    return replicate


def _medians(source: Source, sample: Sample) -> Replicator:
    prepared = []
    for y, p in zip(*(column.reshape(len(column), -1).T for column in (source.y, source.p))):
        flags, errors, *_ = errors_as_scores(y, p, None, source.check)
        rows = order_of(flags, errors, sample.bounds).rows
        prepared.append((errors[rows], sample.reordered(rows, sample.bounds)))

    def medians(errors: Array, ordered: Sample, lanes: Array) -> Array:
        totals = ordered.add_up(lambda start, stop: (None, np.ones((stop - start, 1))), lanes, 1)

        def add(start: int, stop: int, slots: slice, middle: Any, last: Any) -> None:
            loops.add_middles(errors[start:stop], *middle, totals[slots], *last)  # type: ignore[call-arg]

        return np.where(totals[:, 0] > 0, ordered.sweep(add, lanes, 3)[:, 1:].mean(axis=1), np.nan).ravel()

    return lambda lanes: np.stack([medians(*output, lanes) for output in prepared], axis=1)


def _replicator(source: Source, sample: Sample, summary: Any, plan: Plan) -> Replicator:
    if isinstance(source, SumSource):
        return (_moments if source.kind is MOMENTS else _sums)(source, sample, summary)
    if isinstance(source, CountSource):
        return _counts(source, sample, summary, plan.square)
    if isinstance(source, IndicatorSource):
        return _indicators(source, sample, summary)
    return _ranks(source, sample) if isinstance(source, RankSource) else _medians(source, sample)


def replicate_values(
    plan: Plan, rows: Rows, units: Array, counts: bool, lanes: Array, summaries: Summaries, context: Context
) -> Iterator[tuple[slice, Array]]:
    """For a few groups at a time: those groups, and values with shape (metrics, groups, replicates)."""
    bounds = rows.slot_bounds()
    groups = slot_count(bounds)
    width = sum(cells_of(summaries[name])[0].size for name in plan.needs)
    at_once = min(max(CELLS // width, 1), LANES)
    step = max(1, min(CELLS // (width * at_once), CELLS // (len(lanes) * len(plan.metrics))))
    for first in range(0, groups, step):
        slots = slice(first, min(groups, first + step))
        local = bounds[first : slots.stop + 1]
        own = slice(int(local[0]), int(local[-1]))
        part = rows.moved(lambda column, own=own: column[own], local - local[0])  # type: ignore[misc]
        sample = Sample(units[own], part.w, counts, local - local[0])
        replicators = {
            name: _replicator(part.sources[name], sample, at_slots(summaries[name], slots), plan)
            for name in plan.needs
        }
        yield slots, _values(plan, replicators, lanes, at_once, context)


def _values(
    plan: Plan, replicators: dict[str, Replicator], lanes: Array, at_once: int, context: Context
) -> Array:
    def task(index: int) -> Array:
        own = lanes[index * at_once : (index + 1) * at_once]
        with serial(), np.errstate(all="ignore"):
            values = plan.values({name: replicate(own) for name, replicate in replicators.items()}, context)
        return np.reshape(values, (len(values), -1, len(own)))

    return np.concatenate(run(task, -(-len(lanes) // at_once)), axis=2)
