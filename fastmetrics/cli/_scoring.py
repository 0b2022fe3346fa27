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
from fastmetrics.cli._options import Slicing
from fastmetrics.cli._refusals import explained
from fastmetrics.cli.reading._labels import ClassLabel

PLOTTED_ROWS = 5000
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


class _HeldArguments(TypedDict):
    sample_weight: Values | None
    query: Values | None
    ci: float | None
    cluster: Values | None
    weights_are: Literal["counts", "importance"] | None
    n_resamples: int
    random_state: int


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


def update(evaluator: fm.Evaluator, job: Job, model: Model, slicing: Slicing, block: Block) -> None:
    """Add a block to a model's evaluator, here or on a worker."""
    keys = () if job.holds_rows else slicing.keys  # Held rows are grouped at the end.
    by = {name: block.by[name] for name in keys} or None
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
        self._first_slicing, *others = options.slicings
        further_slicings = [] if job.holds_rows else others
        sharing = sum(
            1 + len(further_slicings) + len(_classes_with_curves(job, model)) for model in job.models
        )
        limit = max(1, options.memory_limit * 3 // (4 * sharing))  # The rest is for reading ahead.
        self.evaluators: dict[str, fm.Evaluator] = {}
        """For the first slicing's metrics, unless the rows are held, and for plots and thresholds."""
        for model in job.models:
            metrics = [] if job.holds_rows else job.metrics_of(model)
            keep = _to_keep(job, model)
            if metrics or keep:
                self.evaluators[model.name] = fm.Evaluator(
                    metrics, keep=keep, memory_limit=limit, spill_dir=options.spill_dir, **job.settings(model)
                )
        self._of_further_slicings = {
            slicing: {
                model.name: fm.Evaluator(
                    job.metrics_of(model),
                    memory_limit=limit,
                    spill_dir=options.spill_dir,
                    **job.settings(model),
                )
                for model in job.models
            }
            for slicing in further_slicings
        }
        self.class_curves = {
            model.name: {
                label: fm.Evaluator([], keep=["curves"], memory_limit=limit, spill_dir=options.spill_dir)
                for label in _classes_with_curves(job, model)
            }
            for model in job.models
        }
        """By model and class, for the plots of that class against the rest."""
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
            update(self.evaluators[model.name], self.job, model, self._first_slicing, block)
        for slicing, evaluators in self._of_further_slicings.items():
            update(evaluators[model.name], self.job, model, slicing, block)
        for column, (label, evaluator) in enumerate(self.class_curves[model.name].items()):
            scores = block.predictions[model.name][:, column]
            with explained(self.job, model, [block]):
                evaluator.update(_is_class(block.truth, label), scores, sample_weight=block.weight)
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
        else:
            for slicing, evaluators in {
                self._first_slicing: self.evaluators,
                **self._of_further_slicings,
            }.items():
                outcome.reports[slicing] = {
                    model.name: _result(job, model, evaluators[model.name]) for model in job.models
                }
        for model in job.models:
            with explained(job, model):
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
        keys = {name: _joined([block.by[name] for block in held]) for name in options.group_columns}
        weight = None if options.weight is None else _joined([block.weight for block in held])
        query = None if options.query is None else _joined([block.query for block in held])
        arguments = _HeldArguments(
            sample_weight=weight,
            query=query,
            ci=options.ci,
            cluster=None if options.cluster is None else _joined([block.cluster for block in held]),
            weights_are=options.weights_are,
            n_resamples=options.resamples,
            random_state=options.seed,
        )
        for slicing in options.slicings:
            by = {name: keys[name] for name in slicing.keys} or None
            if options.ci is not None and job.baseline is not None:
                settings = job.settings(job.models[0])  # With both options, all models are of one kind.
                with explained(job, None, held):
                    board = fm.leaderboard(
                        truth, predictions, job.metrics, baseline=job.baseline, by=by, **settings, **arguments
                    )
                outcome.reports[slicing] = {name: board[name] for name in predictions}
                outcome.paired_differences[slicing] = {name: board.differences[name] for name in predictions}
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
        for evaluators in (self.evaluators, *self._of_further_slicings.values()):
            for evaluator in evaluators.values():
                evaluator.close()
        for of_classes in self.class_curves.values():
            for evaluator in of_classes.values():
                evaluator.close()


def _result(job: Job, model: Model, evaluator: fm.Evaluator) -> fm.Report:
    with explained(job, model):
        return evaluator.result()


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
