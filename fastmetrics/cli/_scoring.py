"""Feed batches to the library, and put its refusals in the words of the command line."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

import fastmetrics as fm
from fastmetrics._inputs.errors import BadValue
from fastmetrics._inputs.labels import show
from fastmetrics.cli._batches import Batch
from fastmetrics.cli._errors import DataError
from fastmetrics.cli._job import Job, Model
from fastmetrics.cli._values import NULLS_FIX

SAMPLE_ROWS = 5000
_FIXES = {
    "a third class": "Correct it, or pass --task multiclass or --task regression.",
    "probabilities lie": "For other scores, choose --metrics such as roc_auc, or pass --threshold.",
    "need a threshold": "Pass --threshold.",
    "not in labels": "Give it a column in --proba.",
}


@contextlib.contextmanager
def explained(job: Job, model: Model, batches: Sequence[Batch] = ()) -> Iterator[None]:
    """Turn the library's errors about these batches, taken as one, into errors about files and columns."""
    options = job.options
    names = {"y_true": options.truth, "sample_weight": options.weight, "cluster": options.cluster}
    try:
        yield
    except ValueError as error:
        at, row = job.models.index(model), getattr(error, "row", 0)
        for batch in batches:
            _refuse_third_class(job, batch, options.truth, batch.truth)
            if model.kind == "label":
                _refuse_third_class(job, batch, model.name, batch.preds[at])
            if isinstance(error, BadValue) and row < len(batch.truth):
                column = names.get(error.argument) or _culprit(model, batch.preds[at][row])
                raise batch.origin.error(column, row, _problem(error)) from None
            row -= len(batch.truth)
        words = {"y_true": repr(options.truth), "y_pred": repr(model.name), "pos_label": "--positive"}
        words["sample_weight"] = repr(options.weight)
        text = re.sub("|".join(words), lambda match: words[match[0]], str(error))
        if job.task == "binary" and len(job.pair) < 2 and not options.task:
            text += " The first rows have one class; if the task is not binary, pass --task."
        raise DataError(f"{batches[0].origin.file}: {text}" if len(batches) == 1 else text) from None


def _refuse_third_class(job: Job, batch: Batch, column: str, labels: Any) -> None:
    if len(job.pair) == 2:
        labels = np.asarray(labels)
        for row in np.flatnonzero(~np.isin(labels, job.pair))[:1].tolist():
            problem = f"{labels.item(row)!r:.60} is a third class, beside {show(job.pair)}."
            raise batch.origin.error(column, row, f"{problem} {_FIXES['a third class']}") from None


def _culprit(model: Model, values: Any) -> str:
    """The column of a row's bad prediction."""
    if model.classes is None:
        return model.columns[0]
    return model.columns[int(np.argmax(2 * ~np.isfinite(values) + ((values < 0) | (values > 1))))]


def _problem(error: BadValue) -> str:
    if "missing" in error.found:
        return NULLS_FIX
    rule = error.rule.replace("weights_are='counts'", "--weights-are counts")
    text = f"found {error.found.rstrip(',')}{', but ' if rule else ''}{rule}."
    return f"{text} {next((fix for cue, fix in _FIXES.items() if cue in text), 'Correct it.')}"


class Scores:
    """Everything that is kept of the rows: evaluators, a sample for plots, and for intervals the rows."""

    def __init__(self, job: Job) -> None:
        options = job.options
        self.job, self.rows, self.dropped = job, 0, 0
        limit = max(1, options.memory_limit * 3 // (4 * len(job.models)))  # The rest is for reading ahead.
        self.evaluators = [
            fm.Evaluator(
                job.computed(model, job.streamed),
                memory_limit=limit,
                spill_dir=options.spill_dir,
                **job.settings(model),
            )
            for model in job.models
        ]
        self.forecasts = {
            model.name: fm.Evaluator(["ece", "accuracy"], **job.settings(model))
            for model in job.models
            if options.report and job.task != "regression" and model.kind == "number"
        }
        """For the plots of the models whose scores have all been probabilities."""
        self._held: list[Batch] = []
        self.sample = np.empty((0, 2 + len(job.models)))
        """Rows of a random rank, the truth and each prediction, for the lowest ranks so far."""

    def add(self, batches: Iterable[Batch]) -> None:
        job = self.job
        for batch in batches:
            self.dropped += batch.dropped
            if not len(batch.truth):
                continue
            by = None if job.holds_rows else batch.by
            for model, evaluator, pred in zip(job.models, self.evaluators, batch.preds):
                with explained(job, model, [batch]):
                    evaluator.update(batch.truth, pred, sample_weight=batch.weight, by=by)
                if model.name in self.forecasts:
                    try:
                        self.forecasts[model.name].update(batch.truth, pred, sample_weight=batch.weight)
                    except BadValue:
                        del self.forecasts[model.name]
            if job.holds_rows:
                self._held.append(batch)
            if job.options.report and job.task == "regression":
                self._draw(batch)
            self.rows += len(batch.truth)

    def _draw(self, batch: Batch) -> None:
        ranks = np.random.default_rng(self.rows).random(len(batch.truth))
        at = np.flatnonzero(ranks < (self.sample[-1, 0] if len(self.sample) == SAMPLE_ROWS else 1))
        rows = np.vstack(
            [self.sample, np.column_stack([own[at] for own in (ranks, batch.truth, *batch.preds)])]
        )
        self.sample = rows[np.argsort(rows[:, 0])[:SAMPLE_ROWS]]

    def reports(self) -> tuple[list[fm.Report], dict[str, Any]]:
        """Each model's report, and with intervals the paired differences from the baseline by model."""
        job, options, held = self.job, self.job.options, self._held
        reports, differences = [], {}
        if not held:
            for model, evaluator in zip(job.models, self.evaluators):
                with explained(job, model):
                    reports.append(evaluator.result())
            return reports, {}
        truth = _joined([batch.truth for batch in held])
        preds = {m.name: _joined([batch.preds[at] for batch in held]) for at, m in enumerate(job.models)}
        by = {name: _joined([(batch.by or {})[name] for batch in held]) for name in options.by} or None
        shared = {
            "sample_weight": _joined([batch.weight for batch in held]),
            "cluster": _joined([batch.cluster for batch in held]),
            "ci": options.ci,
            "weights_are": options.weights_are,
            "n_resamples": options.resamples,
            "random_state": options.seed,
        }
        for model in job.models:
            pred, settings = preds[model.name], {**shared, **job.settings(model)}
            cut = job.is_scored(model) and not model.classes and any(m.reads == "labels" for m in job.metrics)
            if cut and options.threshold is None:
                settings["threshold"] = 0.5  # The evaluators have checked that the scores lie in [0, 1].
            with explained(job, model, held):
                reports.append(fm.evaluate(truth, pred, job.metrics, by=by, **settings))
                if options.ci is not None and options.baseline not in (None, model.name):
                    differences[model.name] = fm.compare(
                        truth, pred, preds[options.baseline], job.metrics, **settings
                    )
        return reports, differences

    def close(self) -> None:
        for evaluator in self.evaluators:
            evaluator.close()


def _joined(parts: list[Any]) -> Any:
    if parts[0] is None:
        return None
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    if any(part.null_count < len(part) for part in parts):  # A file without any key may give it any type.
        parts = [part if part.null_count < len(part) else pa.nulls(len(part)) for part in parts]
    try:
        return pa.concat_tables([pa.table({"key": part}) for part in parts], promote_options="permissive")[
            "key"
        ]
    except pa.ArrowException:
        raise DataError(
            "A --by or --cluster column holds text in some files and numbers in others."
        ) from None
