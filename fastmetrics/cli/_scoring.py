"""Feed blocks of rows to the library, in this process."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, TypedDict

import numpy as np
import pyarrow as pa

import fastmetrics as fm
from fastmetrics._types import Array
from fastmetrics.cli._blocks import Block, Values
from fastmetrics.cli._errors import DataError
from fastmetrics.cli._job import Job
from fastmetrics.cli._models import Model
from fastmetrics.cli._refusals import explained

PLOTTED_ROWS = 5000


class Outcome(NamedTuple):
    """What the library has computed, by model."""

    reports: dict[str, fm.Report]
    paired_differences: dict[str, Mapping[str, fm.Difference]]
    """From the baseline, by metric. Only intervals need rows in pairs, so without them it is empty."""
    best_thresholds: dict[str, fm.Threshold]
    dropped_rows: int


class _IntervalSettings(TypedDict):
    cluster: Values | None
    weights_are: Literal["counts", "importance"] | None
    n_resamples: int
    random_state: int


def _to_keep(job: Job, model: Model) -> list[Literal["confusion", "curves"]]:
    """What the plots and ``--best-threshold`` need of a model's rows."""
    if job.has_binary_scores(model):
        return ["curves"] if job.plots_classes or job.options.best_threshold else []
    return ["confusion"] if job.plots_classes else []


def update(evaluator: fm.Evaluator, job: Job, model: Model, block: Block) -> None:
    """Add a block to a model's evaluator, here or on a worker."""
    by = block.by if block.by and not job.holds_rows else None  # Held rows are grouped at the end.
    query = None if job.holds_rows else block.query
    with explained(job, model, [block]):
        evaluator.update(
            block.truth, block.predictions[model.name], sample_weight=block.weight, by=by, query=query
        )


class RandomRows:
    """A uniform sample of a stream's rows: each row draws a number, and the lowest draws stay."""

    def __init__(self, models: list[Model]) -> None:
        self._draws: Array = np.empty(0)
        self._rows_seen = 0
        self.truth: Array = np.empty(0)
        self.predictions: dict[str, Array] = {model.name: np.empty(0) for model in models}

    def add(self, block: Block) -> None:
        draws = np.random.default_rng(self._rows_seen).random(block.rows)
        self._rows_seen += block.rows
        highest_kept = self._draws[-1] if len(self._draws) == PLOTTED_ROWS else 1
        entrants = np.flatnonzero(draws < highest_kept)
        winners = np.argsort(np.concatenate([self._draws, draws[entrants]]))[:PLOTTED_ROWS]

        def updated(old: Array, new: Array) -> Array:
            return np.concatenate([old, new[entrants]])[winners]

        self._draws = updated(self._draws, draws)
        self.truth = updated(self.truth, block.truth)
        for name, prediction in block.predictions.items():
            self.predictions[name] = updated(self.predictions[name], prediction)


class Scorer:
    """Everything that is kept of the rows: evaluators, a sample for plots, and for intervals the rows."""

    def __init__(self, job: Job) -> None:
        options = job.options
        self.job = job
        self.rows = 0
        self.dropped_rows = 0
        limit = max(1, options.memory_limit * 3 // (4 * len(job.models)))  # The rest is for reading ahead.
        self.evaluators: dict[str, fm.Evaluator] = {}
        """For the metrics, unless the rows are held, and for plots and thresholds."""
        for model in job.models:
            metrics = [] if job.holds_rows else job.metrics_of(model)
            keep = _to_keep(job, model)
            if metrics or keep:
                self.evaluators[model.name] = fm.Evaluator(
                    metrics, keep=keep, memory_limit=limit, spill_dir=options.spill_dir, **job.settings(model)
                )
        self.calibrations = {
            model.name: fm.Evaluator(["ece"], keep=["confusion"], **job.settings(model))
            for model in job.models
            if job.plots_classes and model.read_as == "number"
        }
        """For the plots of the models whose scores have all been probabilities."""
        self.random_rows = RandomRows(job.models)
        self._held: list[Block] = []

    def add(self, blocks: Iterable[Block]) -> None:
        job = self.job
        for block in blocks:
            self.dropped_rows += block.dropped_rows
            if not block.rows:
                continue
            for model in job.models:
                self._update(model, block)
            if job.holds_rows:
                self._held.append(block)
            if job.options.report and job.task == "regression":
                self.random_rows.add(block)
            self.rows += block.rows

    def _update(self, model: Model, block: Block) -> None:
        if model.name in self.evaluators:
            update(self.evaluators[model.name], self.job, model, block)
        if model.name in self.calibrations:
            prediction = block.predictions[model.name]
            try:
                self.calibrations[model.name].update(block.truth, prediction, sample_weight=block.weight)
            except fm.InputError:  # Such as a score that is no probability. Then there is no such plot.
                del self.calibrations[model.name]

    def finish(self) -> Outcome:
        job = self.job
        if not self.rows:
            raise nothing_left(self.dropped_rows)
        outcome = Outcome({}, {}, {}, self.dropped_rows)
        if job.holds_rows:
            self._score_held_rows(outcome)
        for model in job.models:
            with explained(job, model):
                if not job.holds_rows:
                    outcome.reports[model.name] = self.evaluators[model.name].result()
                if goal := job.options.best_threshold:
                    outcome.best_thresholds[model.name] = self.evaluators[model.name].best_threshold(
                        maximize=goal
                    )
        return outcome

    def _score_held_rows(self, outcome: Outcome) -> None:
        job, options, held = self.job, self.job.options, self._held
        truth = _joined([block.truth for block in held])
        predictions = {
            name: _joined([block.predictions[name] for block in held]) for name in held[0].predictions
        }
        by = {name: _joined([block.by[name] for block in held]) for name in options.by} or None
        weight = None if options.weight is None else _joined([block.weight for block in held])
        query = None if options.query is None else _joined([block.query for block in held])
        intervals = _IntervalSettings(
            cluster=None if options.cluster is None else _joined([block.cluster for block in held]),
            weights_are=options.weights_are,
            n_resamples=options.resamples,
            random_state=options.seed,
        )
        for model in job.models:
            with explained(job, model, held):
                outcome.reports[model.name] = fm.evaluate(
                    truth,
                    predictions[model.name],
                    job.metrics_of(model),
                    sample_weight=weight,
                    by=by,
                    query=query,
                    ci=options.ci,
                    **job.settings(model),
                    **intervals,
                )
        if options.ci is None or job.baseline is None:
            return
        # Only now that all rows are checked, or a bad value of the baseline would be laid to another model.
        for model in job.models:
            if model.name != job.baseline:
                with explained(job, model, held):
                    outcome.paired_differences[model.name] = fm.compare(
                        truth,
                        predictions[model.name],
                        predictions[job.baseline],
                        job.metrics,
                        sample_weight=weight,
                        query=query,
                        ci=options.ci,
                        **job.settings(model),
                        **intervals,
                    )

    def close(self) -> None:
        for evaluator in self.evaluators.values():
            evaluator.close()


def nothing_left(dropped_rows: int) -> DataError:
    return DataError(f"No row is left to score: all {dropped_rows:,} have a missing value.")


def _joined(parts: Sequence[Array | pa.Array]) -> Array | pa.ChunkedArray:
    """One column from its part in each block."""
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    arrays: Sequence[pa.Array] = parts
    if any(part.null_count < len(part) for part in arrays):  # A file without any key may give it any type.
        arrays = [part if part.null_count < len(part) else pa.nulls(len(part)) for part in arrays]
    tables = [pa.table({"values": part}) for part in arrays]
    try:
        return pa.concat_tables(tables, promote_options="permissive")["values"]
    except pa.ArrowException:
        raise DataError(
            "A --by, --cluster or --query column holds text in some files and numbers in others."
        ) from None
