"""Intervals and paired tests for streams, whose rows are stored in memory, in a file or on workers.

The stored rows are sorted into *runs* of groups. A run of small groups is loaded whole, and takes the route of
``evaluate``. A large group, like all rows together, is read a piece at a time. So the results are those of
``evaluate`` and ``compare``, whatever the memory limit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from fastmetrics._formulas.metrics import Metric
from fastmetrics._formulas.recipe import Context
from fastmetrics._inputs.factorize import look_up
from fastmetrics._inputs.ordering import Ordering
from fastmetrics._summaries.kind import AnyKind, Summaries
from fastmetrics._summaries.pieces import PIECE_CELLS, Addable
from fastmetrics._summaries.ranks.stored import StoredRows
from fastmetrics._summaries.ranks.stored_pieces import StoredPieces
from fastmetrics._summaries.ranks.whole_slots import SlotRanges
from fastmetrics._summaries.resampling import Design
from fastmetrics._summaries.rows import Rows
from fastmetrics._summaries.sampled_rows import RowReader, SampledSummary
from fastmetrics._summaries.slots import cuts_around, cuts_near
from fastmetrics._types import Array
from fastmetrics.evaluation._plan import Plan
from fastmetrics.evaluation.intervals.estimates import Estimates
from fastmetrics.evaluation.intervals.large import FEWEST_ROWS, LargeSample, Piece
from fastmetrics.evaluation.intervals.methods import (
    Interval,
    by_influence,
    in_closed_form,
    intervals_of,
    joined_intervals,
)
from fastmetrics.evaluation.intervals.options import IntervalOptions
from fastmetrics.evaluation.intervals.paired import Difference, by_key, differences, differences_by_influence
from fastmetrics.evaluation.intervals.sample import Sample, weight_exponent

T = TypeVar("T")


class Findings(NamedTuple):
    """One model's results in some consecutive slots."""

    intervals: dict[str, Interval]
    differences: list[dict[str, Difference]]
    """From the baseline, for each slot. Without one, there are none."""

    def plus(self, other: Findings) -> Findings:
        """With other metrics in the same slots."""
        both = [ours | theirs for ours, theirs in zip(self.differences, other.differences)]
        return Findings(self.intervals | other.intervals, both or self.differences or other.differences)


class Stream(NamedTuple):
    """One model's slots: that of all rows, or one for each group in the order of their keys."""

    plan: Plan
    context: Context
    summaries: Summaries
    sampled: SampledSummary
    reader: RowReader
    sizes: Array
    places: Array | None
    """The slot of each group, by its number in the stored rows. None if all rows are in one."""


class _Model(NamedTuple):
    """What a task needs to read one model's stored rows, here or on a worker."""

    plan: Plan
    options: IntervalOptions
    context: Context
    reader: RowReader
    exponent: int
    places: Array | None

    def piece(self, rows: StoredRows, first_row: int) -> Piece:
        if self.exponent and rows.weights is not None:
            rows = rows._replace(weights=np.ldexp(rows.weights, self.exponent))
        batch, kinds = self.reader.batch(rows), self.plan.kinds
        repeats = rows.weights is not None and self.options.repeats
        design = Design(rows.groups, rows.weights, repeats, np.array([0, rows.size], np.int64), first_row)
        return Piece(kinds, lambda name: kinds[name].read(batch), design)

    def sample(self, rows: StoredRows, known: Summaries, slots: range, first_row: int) -> Sample:
        """All the rows of some slots. ``known`` has their summaries of the kinds that need not be made again."""
        bounds = None
        if self.places is not None and len(slots) > 1:
            assert rows.slots is not None
            order = Ordering(look_up(rows.slots, 0, self.places) - np.int32(slots.start), len(slots))
            rows, bounds = rows._replace(slots=None).ordered(order, None), order.bounds
        batch, kinds = self.reader.batch(rows), _kinds_of(self.plan, self.plan.metrics_of_rows())
        columns = {name: kind.read(batch) for name, kind in kinds.items()}
        summarised = Rows(kinds, columns, batch.weights, batch.size, bounds, known)
        return Sample.of(self.options, summarised, rows.groups, self.context, first_row)

    def large_sample(self, stored: StoredPieces, summaries: Summaries) -> LargeSample:
        pieces = _ReadAgain(self, stored.for_many_passes())
        return LargeSample(self.options, self.plan.kinds, summaries, self.context, pieces)


class _ReadAgain:
    """The ``Pieces`` of one slot's stored rows."""

    def __init__(self, model: _Model, stored: StoredPieces) -> None:
        self._model, self._stored, self.size = model, stored, stored.size

    def added_up(self, task: Callable[..., Addable], *others: _ReadAgain) -> Addable:
        models = [pieces._model for pieces in (self, *others)]
        return self._stored.added_up(partial(_on_pieces, task, models), [other._stored for other in others])

    def of_first(self, task: Callable[[Piece], T]) -> T:
        return self._stored.of_first(partial(_on_first, task, self._model))


def _on_pieces(task: Callable[..., T], models: list[_Model], first_row: int, rows: Sequence[StoredRows]) -> T:
    return task(*(model.piece(of_model, first_row) for model, of_model in zip(models, rows)))


def _on_first(task: Callable[[Piece], T], model: _Model, rows: StoredRows) -> T:
    with np.errstate(all="ignore"):
        return task(model.piece(rows, 0))


def _kinds_of(plan: Plan, metrics: Sequence[Metric]) -> dict[str, AnyKind]:
    return {metric.recipe.kind.name: plan.kinds[metric.recipe.kind.name] for metric in metrics}


def findings_of(streams: Sequence[Stream], options: IntervalOptions, baseline: int | None) -> list[Findings]:
    """Each model's intervals, and its differences from the one at the place ``baseline``. All have the same rows."""
    plan = streams[0].plan
    of_rows = plan.metrics_of_rows()
    found = [Findings({}, [])] * len(streams)
    if of_rows and streams[0].sampled.facts.are_stored:
        found = _of_stored_rows(streams, options, baseline)
    elif of_rows:
        estimates = (Estimates(options, stream.summaries, stream.context) for stream in streams)
        found = [Findings(in_closed_form(of_model, of_rows), []) for of_model in estimates]

    of_queries = [metric for metric in plan.metrics if metric not in of_rows]
    for name, kind in _kinds_of(plan, of_queries).items():
        samples = [
            partial(Sample.of_observations, options, *kind.observed(stream.summaries[name]), stream.context)
            for stream in streams
        ]
        of_kind = [metric for metric in of_queries if metric.recipe.kind.name == name]
        found = list(map(Findings.plus, found, _of_samples(samples, of_kind, baseline)))
    return found


def _beside_baseline(
    samples: Sequence[Callable[[], T]], baseline: int | None
) -> Iterator[tuple[T, T | None]]:
    """Each model's sample and the baseline's. They are made in turn, so that memory does not grow with the models."""
    of_baseline = None if baseline is None else samples[baseline]()
    for model, make in enumerate(samples):
        yield of_baseline if of_baseline is not None and model == baseline else make(), of_baseline


def _of_samples(
    samples: Sequence[Callable[[], Sample]], metrics: list[Metric], baseline: int | None
) -> list[Findings]:
    return [
        Findings(intervals_of(ours, metrics), [] if theirs is None else differences(ours, theirs, metrics))
        for ours, theirs in _beside_baseline(samples, baseline)
    ]


def _of_stored_rows(
    streams: Sequence[Stream], options: IntervalOptions, baseline: int | None
) -> list[Findings]:
    first = streams[0]
    exponent = 0 if options.repeats else weight_exponent(first.sampled.facts.largest_weight)
    models = [_Model(s.plan, options, s.context, s.reader, exponent, s.places) for s in streams]
    bounds = np.append(0, first.sizes.cumsum(dtype=np.int64))
    cuts = _cuts(bounds, sum(max(stream.context.schema.layout.pred_columns, 1) for stream in streams))
    by_model = [_by_run(stream, cuts) for stream in streams]

    kinds, waiting = _kinds_of(first.plan, first.plan.metrics_of_rows()), []
    for (start, stop), stored in zip(pairwise(cuts), zip(*by_model)):
        summaries = [
            {name: kind.take(stream.summaries[name], slice(start, stop)) for name, kind in kinds.items()}
            for stream in streams
        ]
        waiting.append(_of_run(models, stored, summaries, range(start, stop), int(bounds[start]), baseline))
    runs = [wait() for wait in waiting]
    return [
        Findings(
            joined_intervals([run[model].intervals for run in runs]),
            [in_slot for run in runs for in_slot in run[model].differences],
        )
        for model in range(len(streams))
    ]


def _cuts(bounds: Array, columns: int) -> list[int]:
    """The first slot of each run, and then the number of slots. ``columns`` counts those of all models."""
    rows = max(PIECE_CELLS // columns, FEWEST_ROWS)
    large = np.flatnonzero(np.diff(bounds) >= rows)
    return cuts_around(large, bounds, cuts_near(bounds, rows))


def _by_run(stream: Stream, cuts: list[int]) -> Sequence[StoredPieces]:
    if stream.places is None or len(cuts) == 2:
        return [stream.sampled.store.pieces()]
    return stream.sampled.store.pieces_by_range(SlotRanges(cuts, stream.places))


def _of_run(
    models: list[_Model],
    stored: Sequence[StoredPieces],
    summaries: Sequence[Summaries],
    slots: range,
    first_row: int,
    baseline: int | None,
) -> Callable[[], list[Findings]]:
    """Start on a run. The function that is returned waits for each model's findings."""
    if len(slots) == 1 and stored[0].size >= FEWEST_ROWS:
        samples = [partial(model.large_sample, stored[at], summaries[at]) for at, model in enumerate(models)]
        found = _of_large_samples(samples, models[0].plan.metrics_of_rows(), baseline)
        if found is not None:
            return lambda: found
    # By themselves these rows may have fewer classes, and all their summaries must agree on those.
    kinds = models[0].plan.kinds
    known = [
        {name: summary for name, summary in of_model.items() if kinds[name].classes(summary) is None}
        for of_model in summaries
    ]
    return stored[0].of_all(partial(_of_whole_run, models, known, slots, first_row, baseline), stored[1:])


def _of_large_samples(
    samples: Sequence[Callable[[], LargeSample]], metrics: list[Metric], baseline: int | None
) -> list[Findings] | None:
    """None if some metric needs all the rows at once, as with tens of thousands of classes."""
    wanted, found = [metric for metric in metrics if metric.recipe.has_interval], []
    for sample, of_baseline in _beside_baseline(samples, baseline):
        intervals = in_closed_form(sample, wanted)
        intervals |= by_influence(sample, [metric for metric in wanted if metric.key not in intervals])
        paired = None if of_baseline is None else differences_by_influence(sample, of_baseline, metrics)
        if len(intervals) < len(wanted) or (paired is not None and len(paired) < len(metrics)):
            return None
        found.append(Findings(intervals, [] if paired is None else [by_key(paired, metrics)]))
    return found


def _of_whole_run(
    models: list[_Model],
    known: Sequence[Summaries],
    slots: range,
    first_row: int,
    baseline: int | None,
    rows: Sequence[StoredRows],
) -> list[Findings]:
    samples = [
        partial(model.sample, rows[at], known[at], slots, first_row) for at, model in enumerate(models)
    ]
    return _of_samples(samples, models[0].plan.metrics_of_rows(), baseline)
