"""Feed blocks of rows to the library, in this process."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

import fastmetrics as fm
from fastmetrics._types import Array
from fastmetrics.cli._blocks import Block, Values
from fastmetrics.cli._errors import DataError
from fastmetrics.cli._job import Intervals, Job
from fastmetrics.cli._models import Model
from fastmetrics.cli._options import Slicing
from fastmetrics.cli._random_rows import RandomRows
from fastmetrics.cli._refusals import explained
from fastmetrics.cli.reading._labels import ClassLabel

MOST_CLASS_CURVES = 20


class Outcome(NamedTuple):
    """What the library has computed, by slicing and by model."""

    reports: dict[Slicing, dict[str, fm.Report]]
    paired_differences: dict[Slicing, Mapping[str, fm.Comparison]]
    """From the baseline. Only intervals need rows in pairs, so without them it is empty."""
    best_thresholds: dict[str, fm.Threshold]
    dropped_rows: int

    @property
    def overall(self) -> Mapping[str, fm.Report]:
        """The reports of any one slicing, since all have the same values over all rows."""
        return next(iter(self.reports.values()))

    def add_board(self, slicing: Slicing, board: fm.Leaderboard) -> None:
        self.reports[slicing] = {str(name): report for name, report in board.items()}
        self.paired_differences[slicing] = {str(name): found for name, found in board.differences.items()}


class _HeldArguments(Intervals):
    sample_weight: Values | None
    query: Values | None
    cluster: Values | None


def _to_keep(job: Job, model: Model) -> list[Literal["confusion", "curves"]]:
    """What the plots and ``--best-threshold`` need of a model's rows."""
    if job.has_binary_scores(model):
        return ["curves"] if job.plots_classes or job.options.best_threshold else []
    return ["confusion"] if job.plots_classes else []


def _classes_with_curves(job: Job, model: Model) -> Sequence[ClassLabel]:
    """The classes, in the order of their columns, that the report draws against the rest."""
    classes = model.classes or ()
    is_wanted = job.plots_classes and job.task == "multiclass"
    return classes if is_wanted and len(classes) <= MOST_CLASS_CURVES else ()


def _is_class(truth: Values, label: ClassLabel) -> Array:
    if isinstance(truth, np.ndarray):
        return truth == label
    return (np.asarray(truth.dictionary) == label)[np.asarray(truth.indices)]


class Purpose(NamedTuple):
    """What one of a model's evaluators is for."""

    name: Literal["metrics", "class against the rest", "calibration"]
    of: Slicing | ClassLabel | None = None
    """The slicing of the metrics, or the class."""


CALIBRATION = Purpose("calibration")


class Scorer:
    """Everything that is kept of the rows: evaluators, a sample for plots, and for some metrics the rows.

    On a worker nothing spills, since Dask has limits of its own.
    """

    def __init__(self, job: Job, on_worker: bool = False) -> None:
        self.job = job
        self.rows = 0
        self.dropped_rows = 0
        slicings = job.options.slicings[:1] if job.holds_rows else job.options.slicings
        sharing = sum(len(slicings) + len(_classes_with_curves(job, model)) for model in job.models)
        share = max(1, job.options.memory_limit * 3 // (4 * sharing))  # The rest is for reading ahead.
        limit, folder = (None, None) if on_worker else (share, job.options.spill_dir)
        new = partial(fm.Evaluator, memory_limit=limit, spill_dir=folder)
        self.evaluators = {model.name: dict(_evaluators(job, model, slicings, new)) for model in job.models}
        """By model and purpose."""
        self.random_rows = RandomRows([model.name for model in job.models])
        self._held: list[Block] = []

    def main_evaluator(self, model: str) -> fm.Evaluator:
        """That of the first slicing, which also keeps what the plots and thresholds need."""
        return self.evaluators[model][Purpose("metrics", self.job.options.slicings[0])]

    def class_curves(self, model: Model) -> dict[ClassLabel, fm.Evaluator]:
        """For the plots of each class against the rest."""
        evaluators, classes = self.evaluators[model.name], _classes_with_curves(self.job, model)
        return {label: evaluators[Purpose("class against the rest", label)] for label in classes}

    @property
    def calibrations(self) -> dict[str, fm.Evaluator]:
        """For the plots of the models whose scores have all been probabilities."""
        return {model: kept[CALIBRATION] for model, kept in self.evaluators.items() if CALIBRATION in kept}

    def add(self, blocks: Iterable[Block]) -> None:
        job = self.job
        for block in blocks:
            self.dropped_rows += block.dropped_rows
            if not block.rows:
                continue
            for model in job.models:
                with explained(job, model, [block]):
                    self._update(model, block)
            if job.holds_rows:
                self._held.append(block)
            if job.plots_residuals:
                self.random_rows.add(block)
            self.rows += block.rows

    def _update(self, model: Model, block: Block) -> None:
        job, evaluators, prediction = self.job, self.evaluators[model.name], block.predictions[model.name]
        for slicing in job.options.slicings:
            if evaluator := evaluators.get(Purpose("metrics", slicing)):
                if job.holds_rows:  # Then it serves only plots and thresholds.
                    evaluator.update(block.truth, prediction, sample_weight=block.weight)
                    continue
                by = {name: block.by[name] for name in slicing.keys} or None
                evaluator.update(
                    block.truth,
                    prediction,
                    sample_weight=block.weight,
                    by=by,
                    query=block.query,
                    cluster=block.cluster,
                )
        for column, (label, evaluator) in enumerate(self.class_curves(model).items()):
            evaluator.update(_is_class(block.truth, label), prediction[:, column], sample_weight=block.weight)
        if CALIBRATION in evaluators:
            try:
                evaluators[CALIBRATION].update(block.truth, prediction, sample_weight=block.weight)
            except fm.InputError:  # Such as a score that is no probability. Then there is no such plot.
                del evaluators[CALIBRATION]

    def finish(self) -> Outcome:
        job = self.job
        if not self.rows:
            raise DataError(f"No row is left to score: all {self.dropped_rows:,} have a missing value.")
        outcome = Outcome({}, {}, {}, self.dropped_rows)
        if job.holds_rows:
            self._score_held_rows(outcome)
        else:
            for slicing in job.options.slicings:
                self._score_evaluators(slicing, outcome)
        if goal := job.options.best_threshold:
            for model in job.models:
                with explained(job, model):
                    best = self.main_evaluator(model.name).best_threshold(maximize=goal)
                outcome.best_thresholds[model.name] = best
        return outcome

    def _score_evaluators(self, slicing: Slicing, outcome: Outcome) -> None:
        job = self.job
        evaluators = {name: kept[Purpose("metrics", slicing)] for name, kept in self.evaluators.items()}
        if job.has_paired_tests:
            with explained(job, None):
                outcome.add_board(slicing, fm.compare_evaluators(evaluators, job.baseline))
            return
        outcome.reports[slicing] = {}
        for model in job.models:
            with explained(job, model):
                outcome.reports[slicing][model.name] = evaluators[model.name].result()

    def _score_held_rows(self, outcome: Outcome) -> None:
        job, options, held = self.job, self.job.options, self._held
        truth = _joined([block.truth for block in held])
        predictions = {
            name: _joined([block.predictions[name] for block in held]) for name in held[0].predictions
        }
        keys = {name: _joined([block.by[name] for block in held]) for name in options.group_columns}
        weight = None if options.weight is None else _joined([block.weight for block in held])
        query = None if options.query is None else _joined([block.query for block in held])
        arguments = _HeldArguments(
            sample_weight=weight,
            query=query,
            cluster=None if options.cluster is None else _joined([block.cluster for block in held]),
            **job.intervals,
        )
        for slicing in options.slicings:
            by = {name: keys[name] for name in slicing.keys} or None
            if job.has_paired_tests:
                settings = job.settings(job.models[0])  # With both options, all models are of one kind.
                with explained(job, None, held):
                    board = fm.leaderboard(
                        truth, predictions, job.metrics, baseline=job.baseline, by=by, **settings, **arguments
                    )
                outcome.add_board(slicing, board)
                continue
            outcome.reports[slicing] = reports = {}
            for model in job.models:
                with explained(job, model, held):
                    reports[model.name] = fm.evaluate(
                        truth,
                        predictions[model.name],
                        job.metrics_of(model),
                        by=by,
                        **job.settings(model),
                        **arguments,
                    )

    def close(self) -> None:
        for of_model in self.evaluators.values():
            for evaluator in of_model.values():
                evaluator.close()


def _evaluators(
    job: Job, model: Model, slicings: Sequence[Slicing], new: Callable[..., fm.Evaluator]
) -> Iterator[tuple[Purpose, fm.Evaluator]]:
    metrics = [] if job.holds_rows else job.metrics_of(model)
    for slicing in slicings:
        keep = _to_keep(job, model) if slicing == slicings[0] else []
        if metrics:
            for_tests = ["rows"] if job.has_paired_tests else []
            evaluator = new(metrics, keep=keep + for_tests, **job.settings(model), **job.intervals)
            yield Purpose("metrics", slicing), evaluator
        elif keep:
            yield Purpose("metrics", slicing), new([], keep=keep, **job.settings(model))
    for label in _classes_with_curves(job, model):
        yield Purpose("class against the rest", label), new([], keep=["curves"])
    if job.plots_classes and model.read_as == "number":
        yield CALIBRATION, new(["ece"], keep=["confusion"], **job.settings(model))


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
