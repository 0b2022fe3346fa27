"""Metrics over a stream of batches."""

from __future__ import annotations

import io
import math
import os
import threading
from collections.abc import Iterable, Sized
from typing import IO, Literal, NamedTuple, overload

import numpy as np

from fastmetrics._formulas import curves
from fastmetrics._formulas.metrics import Metric, Metrics, resolve
from fastmetrics._formulas.recipes.counts import COUNTS
from fastmetrics._inputs.arrays import is_sparse
from fastmetrics._inputs.errors import InputError
from fastmetrics._inputs.groups import KeyColumns, key_columns
from fastmetrics._inputs.labels import positive_label
from fastmetrics._inputs.options import integer, one_of
from fastmetrics._summaries.ranks.curves import Ranking, sampled_curve
from fastmetrics._types import Array, ArrayLike, Label
from fastmetrics.classification._binary import BinaryConfusion, confusion_of
from fastmetrics.evaluation._parameters import documented
from fastmetrics.evaluation._plan import Keep, Plan
from fastmetrics.evaluation._report import Report
from fastmetrics.evaluation._resources import Folder, existing_folder, parse_size
from fastmetrics.evaluation._staging import Stage, as_small, stage_after
from fastmetrics.evaluation._stream_reports import report_of_totals
from fastmetrics.evaluation._subtotal import Subtotal
from fastmetrics.evaluation._threshold import Goal, Threshold, search
from fastmetrics.evaluation._totals import Totals, local_totals
from fastmetrics.evaluation.intervals.options import (
    DEFAULT_METHOD,
    DEFAULT_RESAMPLES,
    DEFAULT_SEED,
    Method,
    WeightsAre,
    interval_settings,
)

_CURVES = {
    "roc": curves.roc,
    "pr": curves.precision_recall,
    "precision_recall": curves.precision_recall,
    "det": curves.det,
}


class _State(NamedTuple):
    """All of an evaluator's rows. It is replaced in one assignment, so Ctrl-C finds it before or after a change."""

    totals: Totals
    stage: Stage | None = None
    """Small batches that are not in the totals yet."""


@documented
class Evaluator:
    """The metrics of ``evaluate`` over any number of batches, with the same results.

    Counts and sums take constant memory. Ranking metrics, and most intervals, keep each row: in memory within
    ``memory_limit``, and past it in a private, nameless file.
    A change is made wholly or not at all, even after Ctrl-C.
    A query's rows may come in any batches.

    Parameters
    ----------
    {metrics}
    {threshold}
    {pos_label}
    {labels}
    {y_pred_is}
    {flatten}
    {ignore_label}
    {ci}
    method : {"auto", "delong"}, default "auto"
        As in ``evaluate``. A bootstrap of all rows needs them at once.
    {weights_are}
    {n_resamples}
    {random_state}
    keep : list of {"confusion", "curves", "rows"}, optional
        What to keep beyond the metrics' needs: counts for ``confusion``, scores for ``curve`` and
        ``best_threshold``, or rows for ``compare_evaluators``. With the first two, ``metrics`` may be empty.
    memory_limit : int, str or None, default "1GB"
        The bytes for stored rows and for ranking them, as a number or as text such as "512MB". None is no limit.
    {spill_dir}

    Examples
    --------
    >>> evaluator = fm.Evaluator(["roc_auc", "accuracy"])
    >>> for y, scores in [([0, 1], [0.1, 0.8]), ([1, 0], [0.4, 0.6])]:
    ...     _ = evaluator.update(y, scores)
    >>> dict(evaluator.result())
    {'roc_auc': 0.75, 'accuracy': 0.5}
    """

    def __init__(
        self,
        metrics: Metrics,
        *,
        threshold: float | None = None,
        pos_label: Label | None = None,
        labels: ArrayLike | None = None,
        y_pred_is: Literal["scores"] | None = None,
        flatten: bool = False,
        ignore_label: Label | None = None,
        ci: float | None = None,
        method: Method = DEFAULT_METHOD,
        weights_are: WeightsAre | None = None,
        n_resamples: int = DEFAULT_RESAMPLES,
        random_state: int | None = DEFAULT_SEED,
        keep: Iterable[Keep] = (),
        memory_limit: int | str | None = "1GB",
        spill_dir: Folder | None = None,
    ) -> None:
        intervals = interval_settings(ci, method, weights_are, n_resamples, random_state)
        plan = Plan(metrics, threshold, pos_label, labels, y_pred_is, keep, flatten, ignore_label, intervals)
        limit, folder = (
            math.inf if memory_limit is None else parse_size(memory_limit),
            existing_folder(spill_dir),
        )
        self._start(local_totals(plan, limit, folder), limit, folder)

    def _start(self, totals: Totals, memory_limit: float, spill_dir: str | None) -> None:
        self._plan, self._memory_limit, self._spill_dir = totals.plan, memory_limit, spill_dir
        self._state: _State | None = _State(totals)
        self._lock = threading.RLock()

    def _totals(self, may_spill: bool = False) -> Totals:
        """The totals, with the staged batches in them. Only a call that adds rows may fail for a full disk."""
        if self._state is None:
            raise ValueError("This evaluator is closed.")
        totals, stage = self._state
        if stage is not None:
            totals = stage.added_to(totals, may_spill)
            self._state = _State(totals)  # The next batch goes the usual way, which also spills what must be.
        return totals

    def _snapshot(self) -> Subtotal | None:
        with self._lock:
            return self._totals().snapshot()

    @documented
    def update(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        by: KeyColumns | None = None,
        query: ArrayLike | None = None,
        cluster: ArrayLike | None = None,
    ) -> Evaluator:
        """Add a batch, whose arrays may be reused afterwards. A batch that is refused changes nothing.

        Parameters
        ----------
        {y_true}
        {y_pred}
        {sample_weight}
        {by}
        {query}
        {cluster}

        Returns
        -------
        Evaluator
            This one, so that calls can be chained.
        """
        if query is not None:
            self._plan.refuse_unused_query()
        elements = None
        if self._plan.picks_elements:
            elements = self._plan.elements(y_true, in_any_order=self._plan.intervals is None)
            y_pred = elements.prediction(y_pred, "y_pred")
            y_true, sample_weight, by, query, cluster = elements.arguments(sample_weight, by, query, cluster)
        if by is not None and type(by) is not np.ndarray:
            by = key_columns(by)  # An Arrow stream can be read only once.
        with self._lock:
            small = as_small(y_true, y_pred, sample_weight, by) if cluster is None else None
            state = self._state
            if (
                small is not None
                and state is not None
                and state.stage is not None
                and state.stage.take(small)
            ):
                return self
            totals = self._totals(may_spill=True)
            if not (_is_empty(y_true) and _is_empty(y_pred)):
                try:
                    batch = totals.read(y_true, y_pred, sample_weight, query, cluster)
                    rows = self._plan.rows_of(batch)
                    totals = totals.plus(totals.subtotal_of(batch, rows, by))
                except InputError as error:
                    if elements is not None:
                        elements.locate(error)
                    raise
                totals.try_formulas()
                self._state = _State(totals, None if small is None else stage_after(small, rows, totals))
            return self

    def merge(self, other: Evaluator) -> Evaluator:
        """Add the rows of another evaluator, which stays as it is.

        Parameters
        ----------
        other : Evaluator
            One with the same metrics and options, but for its memory limit and folder.

        Returns
        -------
        Evaluator
            This one.
        """
        subtotal = subtotal_for(self._plan, other)
        with self._lock:
            totals = self._totals(may_spill=True)
            if subtotal is not None:
                totals = totals.plus(subtotal)
                totals.try_formulas()
                self._state = _State(totals)
        return self

    def result(self) -> Report:
        """Compute the metrics of all the rows so far. More may be added afterwards.

        Returns
        -------
        Report
            As from ``evaluate``.
        """
        with self._lock:
            return report_of_totals(self._totals())

    @property
    def classes(self) -> list[Label]:
        """The labels so far in sorted order, which is that of ``confusion``'s matrix."""
        with self._lock:
            totals = self._totals()
        if totals.schema is None:
            return []
        labels = self._plan.settings.labels
        listed = [] if labels is None else labels.tolist()
        return sorted(totals.schema.binary_labels or {*totals.counted_classes(), *listed})  # type: ignore[type-var]

    def confusion(self) -> BinaryConfusion | Array:
        """Count true against predicted labels. It needs a metric of labels, a threshold, or ``keep=["confusion"]``.

        Returns
        -------
        BinaryConfusion or ndarray of shape (classes, classes)
            The four counts for two classes with a known positive one. Otherwise the matrix, with a row for each
            true class, in the order of ``classes``.
        """
        with self._lock:
            totals, classes = self._totals(), self.classes
        if totals.schema is None or COUNTS.name not in totals.of_kind:
            raise ValueError(
                "Confusion counts need rows, and a metric of predicted labels (such as 'accuracy'), a threshold "
                "or keep=['confusion']."
            )
        counts = totals.of_kind[COUNTS.name].overall()
        if counts.multilabel or not counts.has_matrix:
            raise ValueError(
                "A confusion matrix is kept for single labels of up to 256 classes, or 4,096 if labels lists them."
            )
        try:
            positive_label(classes, self._plan.settings.pos_label)
        except ValueError:
            return counts.select(np.array(classes)).matrix[0].copy()
        return confusion_of(counts, self._plan.context(totals.schema).positive)

    def _ranking(self) -> Ranking:
        for total in self._totals().of_kind.values():
            if (ranking := total.ranking()) is not None:
                return ranking
        raise ValueError(
            "Curves and thresholds need rows of two classes, and a ranking metric (such as 'roc_auc') "
            "or keep=['curves']."
        )

    @overload
    def curve(self, kind: Literal["calibration"]) -> tuple[Array, Array]: ...
    @overload
    def curve(
        self, kind: Literal["roc", "pr", "precision_recall", "det"] = "roc", *, max_points: int | None = 2000
    ) -> tuple[Array, Array, Array]: ...
    def curve(self, kind: str = "roc", *, max_points: int | None = 2000) -> tuple[Array, ...]:
        """Give exact points of a curve. It needs a ranking metric or ``keep=["curves"]``; calibration needs ``ece``.

        Parameters
        ----------
        kind : {"roc", "pr", "det", "calibration"}, default "roc"
            Which curve. "precision_recall" is the same as "pr". The calibration curve has the bins of ``ece``.
        max_points : int or None, default 2000
            If the curve has more points, so many are spread evenly along it. None gives all.

        Returns
        -------
        tuple of ndarray
            As from ``roc_curve``, ``precision_recall_curve``, ``det_curve`` or ``calibration_curve``.
        """
        one_of(kind, "kind", (*_CURVES, "calibration"))
        limit = math.inf if max_points is None else integer(max_points, "max_points", 2)
        with self._lock:
            if kind != "calibration":
                return _CURVES[kind](*sampled_curve(self._ranking(), limit))
            totals = self._totals()
        for recipe in (metric.recipe for metric in self._plan.metrics):
            if recipe.calibration_curve is not None and totals.rows:
                return recipe.calibration_curve(totals.of_kind[recipe.kind.name].overall())
        raise ValueError("A calibration curve needs rows, and the metric 'ece'.")

    @documented
    def best_threshold(
        self,
        *,
        maximize: str | Metric | None = None,
        beta: float | None = None,
        cost_fp: float | None = None,
        cost_fn: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        max_fpr: float | None = None,
    ) -> Threshold:
        """Find the best cut of all the scores so far. It needs a ranking metric or ``keep=["curves"]``.

        Parameters
        ----------
        {goal}

        Returns
        -------
        Threshold
            As from the function ``best_threshold``.
        """
        goal = Goal(maximize, beta, cost_fp, cost_fn, min_precision, min_recall, max_fpr)
        with self._lock:
            return search(goal, self._ranking())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything, spilled rows included, to one file. It appears whole or not at all.

        Parameters
        ----------
        path : str or path
            The file, which is replaced if it exists. It holds the names of users' own metrics, never their code.
        """
        from fastmetrics.evaluation._saving import write_atomically

        write_atomically(path, self._write)

    def _write(self, file: IO[bytes]) -> None:
        from fastmetrics.evaluation import _saving

        _saving.write(file, self._plan, self._snapshot(), self._memory_limit)

    @classmethod
    @documented
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        metrics: Metrics | None = None,
        memory_limit: int | str | None = None,
        spill_dir: Folder | None = None,
    ) -> Evaluator:
        """Read what ``save`` wrote, in this or any earlier version.

        Parameters
        ----------
        path : str or path
            The file.
        metrics : list of Metric, optional
            The users' own metrics that the file names. Any others in the list are ignored.
        memory_limit : int or str, optional
            As for a new evaluator. By default it is the limit that the saved one had.
        {spill_dir}

        Returns
        -------
        Evaluator
            It can take more rows.
        """
        from fastmetrics.evaluation import _saving

        limit, folder = None if memory_limit is None else parse_size(memory_limit), existing_folder(spill_dir)
        evaluator = cls.__new__(cls)
        with open(path, "rb") as file:
            loaded = _saving.read(file, os.fspath(path), resolve(metrics) if metrics else (), limit, folder)
        evaluator._start(*loaded, folder)
        return evaluator

    def __getstate__(self) -> tuple[object, ...]:
        file = io.BytesIO()
        self._write(file)
        return (
            file.getvalue(),
            self._spill_dir,
            *(metric for metric in self._plan.metrics if not metric.built_in),
        )

    def __setstate__(self, state: tuple[bytes, str | None, *tuple[Metric, ...]]) -> None:
        from fastmetrics.evaluation import _saving

        data, folder, *user_metrics = state
        folder = folder if folder and os.path.isdir(folder) else None  # This may be another machine.
        self._start(*_saving.read(io.BytesIO(data), "The pickle", user_metrics, None, folder), folder)

    def close(self) -> None:
        """Free the rows, in memory and on disk. The evaluator cannot be used afterwards."""
        with self._lock:
            self._state = None

    def __enter__(self) -> Evaluator:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        metrics, state = ", ".join(metric.key for metric in self._plan.metrics), self._state
        if state is None:
            return f"<Evaluator of {metrics}: closed>"
        staged = 0 if state.stage is None else state.stage.rows
        return f"<Evaluator of {metrics}: {state.totals.rows + staged:,} rows>"


def _is_empty(value: ArrayLike) -> bool:
    if type(value) is np.ndarray and value.size:
        return False
    return (
        not is_sparse(value) and isinstance(value, Sized) and getattr(value, "ndim", 1) > 0 and not len(value)
    )


def subtotal_for(plan: Plan, evaluator: Evaluator) -> Subtotal | None:
    """An evaluator's rows, to be added to totals that have this plan."""
    plan.refuse_other(plan_of(evaluator), "merge")
    return evaluator._snapshot()


def plan_of(evaluator: Evaluator) -> Plan:
    if not isinstance(evaluator, Evaluator):
        raise ValueError(f"An Evaluator is needed, got {type(evaluator).__name__}.")
    return evaluator._plan
