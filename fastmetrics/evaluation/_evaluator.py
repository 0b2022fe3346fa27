"""Metrics over a stream of batches."""

from __future__ import annotations

import io
import math
import os
import re
import threading
from typing import IO, Any, Literal, overload

import numpy as np

from fastmetrics._formulas import curves
from fastmetrics._formulas.metrics import Metrics
from fastmetrics._inputs.arrays import ArrayLike, is_sparse
from fastmetrics._inputs.groups import key_columns
from fastmetrics._inputs.labels import positive_label
from fastmetrics._inputs.options import integer, one_of
from fastmetrics._inputs.precision import named_dtype
from fastmetrics._kernels.compile import Array
from fastmetrics._summaries.counts import Counts
from fastmetrics._summaries.ranked import Ranking
from fastmetrics._summaries.thinned import thinned_curve
from fastmetrics.classification._binary import BinaryConfusion, confusion_of
from fastmetrics.evaluation._plan import Plan
from fastmetrics.evaluation._report import Report
from fastmetrics.evaluation._staging import Stage, as_small
from fastmetrics.evaluation._threshold import Goal, Threshold, search
from fastmetrics.evaluation._totals import Totals, part_of

_CURVES = {
    "roc": curves.roc,
    "pr": curves.precision_recall,
    "precision_recall": curves.precision_recall,
    "det": curves.det,
}


def parse_size(size: int | float | str) -> int:
    """Bytes from a number, or from text such as "512MB" or "2 GiB"."""
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e\+?\d+)?)\s*(?:([kmgt])(i?))?b?\s*", str(size), re.IGNORECASE)
    count = match and float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(
        (match[2] or " ").lower()
    )
    if not count or not 1 <= count < math.inf:
        raise ValueError(
            f"memory_limit must be a positive size, such as '512MB' or a number of bytes; got {size!r}."
        )
    return int(count)


def _folder(spill_dir: Any) -> str | None:
    if spill_dir is not None and not os.path.isdir(spill_dir):
        raise ValueError(f"spill_dir {os.fspath(spill_dir)!r} is not a folder.")
    return None if spill_dir is None else os.path.abspath(spill_dir)


class Evaluator:
    """The metrics of ``evaluate`` over any number of batches, with the same results.

    Ranking metrics keep each score: in memory within ``memory_limit``, and past it in a private,
    nameless file in ``spill_dir`` (by default the system's temporary folder).
    """

    def __init__(
        self,
        metrics: Metrics,
        *,
        threshold: float | None = None,
        pos_label: Any = None,
        labels: ArrayLike | None = None,
        memory_limit: int | str = "1GB",
        spill_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        self._start(Plan(metrics, threshold, pos_label, labels), memory_limit, spill_dir)

    def _start(self, plan: Plan, memory_limit: int | str, spill_dir: Any) -> Totals:
        self._plan, self._limit, self._spill_dir = plan, parse_size(memory_limit), _folder(spill_dir)
        totals = Totals(plan, self._limit, self._spill_dir)
        self._totals: Totals | None = totals
        self._stage: Stage | None = None
        self._lock = threading.RLock()
        return totals

    def _settled(self, spill: bool = False) -> Totals:
        """The totals, with the staged batches in them."""
        totals, stage = self._totals, self._stage
        if totals is None:
            raise ValueError("This evaluator is closed.")
        if stage is not None and stage.rows:
            totals.absorb(part_of(self._plan, *stage.joined(), totals.matrix), spill=spill)
        self._stage = None  # The next batch goes the usual way, which also spills what must be.
        return totals

    def update(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        by: ArrayLike | None = None,
    ) -> Evaluator:
        """Add a batch, whose arrays may be reused afterwards. A batch that is refused changes nothing."""
        if by is not None and type(by) is not np.ndarray:
            by = key_columns(by)  # A stream can be read only once.
        with self._lock:
            small = as_small(y_true, y_pred, sample_weight, by)
            if small is not None and self._stage is not None and self._stage.take(small):
                return self
            totals = self._settled(spill=True)
            if not (_is_empty(y_true) and _is_empty(y_pred)):
                columns = None if totals.facts is None else totals.facts.columns
                part = part_of(self._plan, y_true, y_pred, sample_weight, by, totals.matrix, columns)
                totals.absorb(part, borrowed=True)
                self._stage = None if small is None else Stage(totals, small)
            return self

    def merge(self, other: Evaluator) -> Evaluator:
        """Add the rows of an evaluator with the same metrics and options, which stays as it is."""
        if not isinstance(other, Evaluator):
            raise ValueError(f"Only an Evaluator can be merged, got {type(other).__name__}.")
        own, theirs = self._plan.settings(), other._plan.settings()
        for name in own:
            if set(own[name]) != set(theirs[name]) if name == "metrics" else own[name] != theirs[name]:
                raise ValueError(
                    f"Evaluators with different {name} cannot merge: {own[name]!r:.80} and {theirs[name]!r:.80}."
                )
        with other._lock:
            part = other._settled().part()
        with self._lock:
            totals = self._settled(spill=True)
            if part is not None:
                totals.absorb(part)
        return self

    def result(self) -> Report:
        """The report of all the rows so far. More may be added afterwards."""
        with self._lock:
            return self._settled().report()

    def _counts(self) -> tuple[Counts, Any]:
        totals = self._settled()
        if totals.facts is None or "counts" not in totals.overall:
            raise ValueError(
                "Confusion counts need rows, and a metric of predicted labels (such as 'accuracy') or a threshold."
            )
        return totals.overall["counts"], self._plan.context(totals.facts.layout.flagged).pos_label

    @property
    def classes(self) -> list[Any]:
        """The labels so far in sorted order, which is that of ``confusion``'s matrix."""
        with self._lock:
            totals = self._settled()
            if totals.facts is None:
                return []
            counted = totals.overall["counts"].classes.tolist() if "counts" in totals.overall else []
            listed = [] if self._plan.labels is None else self._plan.labels.tolist()
            return sorted(totals.facts.seen) or sorted({*counted, *listed})

    def confusion(self) -> BinaryConfusion | Array:
        """A ``BinaryConfusion`` for two classes with a known positive one, and otherwise the confusion matrix."""
        with self._lock:
            counts, positive = self._counts()
            if counts.multilabel or not counts.square:
                raise ValueError(
                    "A confusion matrix is kept for single labels of up to 256 classes, or 4,096 if labels lists them."
                )
            try:
                positive_label(self.classes, self._plan.pos_label)
            except ValueError:
                return counts.select(np.array(self.classes)).matrix[0].copy()
            return confusion_of(counts, positive)

    def _ranking(self) -> tuple[Ranking, np.dtype[Any]]:
        totals = self._settled()
        for name, store in totals.stores.items() if totals.facts else ():
            assert totals.facts is not None
            if totals.contests(name) == 1:
                return store.ranking(), named_dtype(str(totals.facts.score_dtype))
        raise ValueError(
            "Curves and thresholds need rows of two classes, and a ranking metric such as 'roc_auc'."
        )

    @overload
    def curve(self, kind: Literal["calibration"]) -> tuple[Array, Array]: ...
    @overload
    def curve(
        self, kind: Literal["roc", "pr", "precision_recall", "det"] = "roc", *, max_points: int | None = 2000
    ) -> tuple[Array, Array, Array]: ...
    def curve(self, kind: str = "roc", *, max_points: int | None = 2000) -> Any:
        """Exact points in the form of ``roc_curve`` and its kin: all of them, or ``max_points`` spread evenly.

        The calibration curve has the bins of the metric ``ece``.
        """
        one_of(kind, "kind", (*_CURVES, "calibration"))
        limit = math.inf if max_points is None else integer(max_points, "max_points", 2)
        with self._lock:
            if kind != "calibration":
                return _CURVES[kind](*thinned_curve(self._ranking()[0], limit))
            for name, state in self._settled().overall.items():
                if self._plan.needs[name].summary == "bins":
                    return curves.calibration(state)
        raise ValueError("A calibration curve needs rows, and the metric 'ece'.")

    def best_threshold(self, **options: Any) -> Threshold:
        """As the function ``best_threshold``, with its options, over all the rows so far."""
        goal = Goal(**options)
        with self._lock:
            return search(goal, *self._ranking())

    def _write(self, file: IO[bytes]) -> None:
        from fastmetrics.evaluation import _saving

        with self._lock:
            part = self._settled().part()
        _saving.write(file, self._plan, part, self._limit)

    def _read(self, file: IO[bytes], name: str, memory_limit: int | str | None, spill_dir: Any) -> None:
        from fastmetrics.evaluation import _saving

        limit, folder = memory_limit and parse_size(memory_limit), _folder(spill_dir)
        _saving.read(file, name, lambda plan, saved: self._start(plan, limit or saved, folder))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything, spilled rows included, to one file. It appears whole or not at all."""
        from fastmetrics.evaluation._saving import write_atomically

        write_atomically(path, self._write)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        memory_limit: int | str | None = None,
        spill_dir: str | os.PathLike[str] | None = None,
    ) -> Evaluator:
        """Read what ``save`` wrote. By default it keeps the memory limit that it had."""
        evaluator = cls.__new__(cls)
        with open(path, "rb") as file:
            evaluator._read(file, os.fspath(path), memory_limit, spill_dir)
        return evaluator

    def __getstate__(self) -> tuple[bytes, str | None]:
        file = io.BytesIO()
        self._write(file)
        return file.getvalue(), self._spill_dir

    def __setstate__(self, state: tuple[bytes, str | None]) -> None:
        data, folder = state
        self._read(io.BytesIO(data), "The pickle", None, folder if folder and os.path.isdir(folder) else None)

    def close(self) -> None:
        """Free the rows, in memory and on disk. The evaluator cannot be used afterwards."""
        with self._lock:
            self._totals = self._stage = None

    def __enter__(self) -> Evaluator:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        rows = (
            "closed"
            if self._totals is None
            else f"{self._totals.rows + (self._stage.rows if self._stage else 0):,} rows"
        )
        return f"<Evaluator of {', '.join(m.key for m in self._plan.metrics)}: {rows}>"


def _is_empty(value: ArrayLike) -> bool:
    return (
        not is_sparse(value)
        and hasattr(value, "__len__")
        and getattr(value, "ndim", 1) > 0
        and not len(value)
    )
