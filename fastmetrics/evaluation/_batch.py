"""One batch of rows through the gate, once, into the sources of a plan's summaries."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._formulas.table import Recipe
from fastmetrics._inputs.arrays import (
    CHUNK,
    FLOAT64,
    NUMBERS,
    ArrayLike,
    Column,
    derive,
    is_sparse,
    native,
    numeric,
    same_length,
    targets,
    weights,
)
from fastmetrics._inputs.domains import FINITE, INDICATOR, PROBABILITY, WEIGHT, Domain
from fastmetrics._inputs.labels import Flags, Labels, as_labels, positive_label
from fastmetrics._inputs.matrices import (
    class_scores,
    dense_indicators,
    is_matrix,
    one_hot_columns,
    paired_with_earlier,
    require_complementary,
    same_shape,
)
from fastmetrics._inputs.ordering import Ordering
from fastmetrics._inputs.thresholds import above_threshold
from fastmetrics._kernels.compile import Array
from fastmetrics._summaries import sums
from fastmetrics._summaries.classes import best_classes, forecast_losses, top_hits
from fastmetrics._summaries.slots import Check, refuse_size
from fastmetrics.evaluation._plan import Plan, Summaries
from fastmetrics.evaluation._sources import (
    CountSource,
    FlagSource,
    IndicatorSource,
    MedianSource,
    RankSource,
    Source,
    SumSource,
    sums_together,
)

UNCUT = Domain(0.0, 1.0, "scores outside [0, 1] need a threshold for the metrics of predicted labels")
_SINGLE_LABEL = ("balanced_accuracy", "mcc", "kappa")


class Layout(NamedTuple):
    """The columns of the truth and of the prediction (0 for a vector), and what the counts are of."""

    truth: int = 0
    pred: int = 0
    flagged: bool = False


class Rows(NamedTuple):
    """The sources of all of a plan's summaries, with their weights and the bounds of their slots."""

    sources: dict[str, Source]
    w: Column | None
    bounds: Array | None = None

    def slot_bounds(self) -> Array:
        """``bounds``, also where there is just one slot."""
        return np.array([0, len(next(iter(self.sources.values())).y)]) if self.bounds is None else self.bounds

    def summaries(self) -> Summaries:
        sums = {name: s for name, s in self.sources.items() if isinstance(s, SumSource) and s.y.ndim == 1}
        shared = len(sums) > 1 and self.bounds is None and len(next(iter(sums.values())).y) > CHUNK
        done = dict(zip(sums, sums_together(list(sums.values()), self.w))) if shared else {}
        return {
            name: done[name] if name in done else s.summary(self.w, self.bounds)
            for name, s in self.sources.items()
        }

    def moved(self, move: Callable[[Column], Array], bounds: Array | None) -> Rows:
        """These sources over reordered or selected rows. A column that several share is moved once."""
        done: dict[int, Array] = {}

        def once(column: Column) -> Array:
            if id(column) not in done:
                done[id(column)] = move(column)
            return done[id(column)]

        sources = {name: source.moved(once) for name, source in self.sources.items()}
        return Rows(sources, None if self.w is None else move(self.w), bounds)

    def grouped(self, order: Ordering, flags: Column | None) -> Rows:
        """The rows by group, once their values have been checked. ``flags`` moves as bytes."""
        narrow = flags if flags is None or flags.dtype.itemsize == 1 else derive(lambda f: f != 0, flags)
        return self.moved(lambda column: order.apply(narrow if column is flags else column), order.bounds)  # type: ignore[arg-type]


class Batch:
    """``rows`` is ready to be summarised; values are checked as it is.

    ``seen`` holds the labels that a binary task has met, and ``classes`` names flags or columns.
    ``columns`` has the names of a frame of indicators or outputs; the argument, those of earlier batches.
    """

    def __init__(
        self,
        plan: Plan,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None,
        streaming: bool = False,
        columns: list[str] | None = None,
    ) -> None:
        self.columns = None
        if not (type(y_true) is type(y_pred) is np.ndarray):
            y_true, y_pred, self.columns = paired_with_earlier(y_true, y_pred, columns)
        self.plan, self.layout, self._streaming = plan, Layout(), streaming
        self.seen: tuple[Any, ...] = ()
        self.classes: list[Any] | None = None
        self._flags: Flags | None = None
        self._numbers = None if plan.classifies and not plan.regresses else targets(y_true, y_pred)
        if not plan.classifies:
            assert self._numbers is not None
            self.size, outputs = len(self._numbers[0]), sum(self._numbers[0].shape[1:])
            self.layout = Layout(outputs, outputs) if outputs else self.layout
        elif is_matrix(y_true):
            self._read_indicators(y_true, y_pred)
        else:
            self._read_labels(y_true, y_pred)
        self.w = None if sample_weight is None else weights(sample_weight, self.size)
        self.flags = None if self._flags is None else self._flags.column
        self.rows = Rows({name: self._source(recipe) for name, recipe in plan.needs.items()}, self.w)

    def _read_indicators(self, y_true: ArrayLike, y_pred: ArrayLike) -> None:
        plan = self.plan
        for metric in plan.metrics:
            if metric.key in plan.binary or metric.name in _SINGLE_LABEL or metric.recipe.detail == "ovo":
                raise ValueError(
                    f"{metric} is not defined for multilabel input. Averages such as 'f1_macro' are."
                )
        for matrix in filter(is_sparse, (y_true, y_pred)):
            refuse_size(math.prod(matrix.shape), "As a dense matrix, the sparse input")
        self._truth: Any = dense_indicators(y_true, "y_true")
        self._pred: Any = numeric(y_pred, "y_pred") if plan.scores else dense_indicators(y_pred, "y_pred")
        self.size, columns = same_shape(self._truth, self._pred, "y_pred")
        self.layout = Layout(columns, columns)

    def _read_labels(self, y_true: ArrayLike, y_pred: ArrayLike) -> None:
        plan, truth = self.plan, as_labels(y_true, "y_true")
        self.size = len(truth.codes)
        if plan.labels is not None and self.size:
            truth.refuse_other_family(plan.labels, "labels")
        if not (plan.scores or is_matrix(y_pred)):
            self._truth, self._pred = truth, as_labels(y_pred, "y_pred")
            same_length(self.size, len(self._pred.codes), "y_pred")
            return
        self._pred = scores = numeric(y_pred, "y_pred")
        same_length(self.size, len(scores), "y_pred")
        if scores.ndim == 1:
            self._flags = Flags(truth, plan.pos_label)
            self._truth, self.seen, self.layout = self._flags.column, self._flags.classes, Layout(0, 0, True)
            return
        if self._streaming and plan.labels is None:
            raise ValueError("Scores for each class need labels, since a batch may lack some classes.")
        names, self._truth, self._pred = class_scores(truth, plan.labels, y_pred, scores, "y_pred")
        self._names, self.classes = names, names.tolist()
        self.layout = Layout(0, len(names), plan.threshold is not None)
        if plan.threshold is not None and len(names) > 2:
            raise ValueError(f"threshold is for two classes, but y_pred has scores for {len(names)}.")

    def _check(self, domain: Domain | None) -> Check:
        truth, pred, flags, w = self._truth, self._pred, self._flags, self.w

        def check() -> None:
            if flags is not None:
                flags.check()
            elif not isinstance(truth, Labels) and truth.ndim == 2:
                INDICATOR.check(truth, "y_true")
            if domain is not None:
                domain.check(pred, "y_pred")
            WEIGHT.check(w, "sample_weight")

        return check

    def _two_classes(self, symmetric: bool = False, only_ranked: bool = False) -> tuple[Column, Array] | None:
        """Flags and the positive class's scores, if there are two classes."""
        if self._pred.ndim == 1:
            return self._truth, self._pred
        if self.classes is None or len(self.classes) > 2:
            return None
        if symmetric and self.plan.pos_label is None:
            column = 1
        else:
            column = self.classes.index(positive_label(self.classes, self.plan.pos_label))
        require_complementary(self._pred, "y_pred", only_ranked)
        return derive(lambda codes: codes == column, self._truth), self._pred[:, column]

    def _source(self, recipe: Recipe) -> Source:
        kind = recipe.summary
        if kind in ("regression", "median"):
            assert self._numbers is not None
            (y, p), w, of = self._numbers, self.w, recipe.detail or sums.ABSOLUTE
            if kind == "median":
                return MedianSource(y, p, lambda: of.check(y, p, w))
            return SumSource(of, y, p, lambda: of.check(y, p, w), raw=True)
        if kind == "counts":
            return self._counts()
        if kind == "ranks":
            symmetric = not any(m.recipe.binary for m in self.plan.metrics if m.recipe.summary == kind)
            pooled = recipe.detail == "micro" and self._pred.ndim == 2
            two = None if pooled else self._two_classes(symmetric, only_ranked=True)
            flags, scores = two or (self._truth, self._pred)
            return RankSource(flags, scores, self._check(FINITE), recipe.detail, self.plan.wanted)
        return self._forecasts(kind, recipe.detail)

    def _counts(self) -> Source:
        plan, pred = self.plan, self._pred
        if isinstance(pred, Labels):
            return CountSource(self._truth, pred, self._check(None), plan.square)
        threshold, domain = (0.5, UNCUT) if plan.threshold is None else (plan.threshold, FINITE)
        if self.layout.truth:
            if not plan.scores:
                return IndicatorSource(self._truth, pred, self._check(INDICATOR))
            flags = derive(
                lambda rows: above_threshold(rows.ravel(), threshold, domain)[:].reshape(rows.shape), pred
            )
            return IndicatorSource(self._truth, flags, self._check(domain))
        if self.layout.flagged:
            truth, scores = self._two_classes() or (None, pred)
            assert truth is not None
            self.seen = self.seen or tuple(self.classes or ())
            return FlagSource(truth, above_threshold(scores, threshold, domain), self._check(domain))
        best = best_classes(pred)
        if best.min() < 0:
            self._check(FINITE)()
        names = self._names
        labels = Labels("y_true", self._truth, names.dtype, names), Labels("y_pred", best, names.dtype, names)
        return CountSource(*labels, self._check(None), plan.square)

    def _forecasts(self, kind: str, detail: Any) -> Source:
        """A sum over probabilities or per-class scores."""
        pred, check = self._pred, self._check(FINITE if kind == "top_k" else PROBABILITY)
        if kind == "top_k" and pred.ndim == 1:
            raise ValueError("top_k_accuracy needs a column of scores for each class.")
        two = self._two_classes() if pred.ndim == 1 or kind == "bins" else None
        if two is not None:
            of = (
                sums.equal_bins(detail)
                if kind == "bins"
                else sums.BRIER
                if kind == "brier"
                else sums.log_loss(pred.dtype)
            )
            return SumSource(of, two[0], native(two[1], NUMBERS, FLOAT64), check)
        codes = one_hot_columns(self._truth[:], pred, "y_pred") if self.layout.truth else self._truth
        if kind == "top_k":
            hits = top_hits(codes, pred, min(detail, pred.shape[1]))
            return SumSource(sums.GIVEN, hits, hits, check)
        if kind == "bins":  # Of more classes, the one that is predicted is calibrated.
            best = best_classes(pred)
            if best.min() < 0 or pred.min() < 0:
                check()
            confidence = pred[np.arange(self.size), best].astype(float)
            return SumSource(sums.equal_bins(detail), best == codes[:], confidence, check)
        of, y, values = forecast_losses(codes, pred, kind == "brier")
        if kind == "brier" and pred.shape[1] == 2:
            values /= 2
        return SumSource(of, y, values, check)
