"""One call's truth, prediction and weights, read once for all of its metrics."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias, cast

import numpy as np

from fastmetrics._inputs.arrays import Column, derive, is_sparse, numeric, same_length, targets, weights
from fastmetrics._inputs.domains import FINITE, INDICATOR, WEIGHT, Domain
from fastmetrics._inputs.labels import Flags, Labels, as_labels, label_list, positive_label
from fastmetrics._inputs.limits import refuse_size
from fastmetrics._inputs.matrices import (
    class_scores,
    column_numbers,
    dense_indicators,
    is_matrix,
    paired_with_earlier,
    require_complementary,
    same_shape,
)
from fastmetrics._inputs.predictions import best_classes
from fastmetrics._inputs.queries import Queries
from fastmetrics._inputs.thresholds import above_threshold
from fastmetrics._types import Array, ArrayLike, Label

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Reads: TypeAlias = Literal["labels", "scores", "numbers", "queries"]
"""What a metric takes as its prediction. With "queries", that is a score which ranks the rows of one query."""

ANY_WIDTH = -1
"""The columns of matrices that only metrics of queries read, whose batches may differ in width."""
_CUT_AT_HALF = Domain(
    0.0,
    1.0,
    "scores outside [0, 1] need a threshold for the metrics of predicted labels",
    problem="needs_threshold",
)


class Settings(NamedTuple):
    """How a call's rows are to be read."""

    reads: frozenset[Reads]
    threshold: float | None = None
    pos_label: Label | None = None
    labels: Array | None = None


class Layout(NamedTuple):
    """The shape of the rows, which all batches of a stream must share."""

    truth_columns: int = 0
    """0 for a vector."""
    pred_columns: int = 0
    thresholded: bool = False
    """Whether a threshold decides between two classes, so that counts are of the flags 0 and 1."""

    @property
    def has_many_problems(self) -> bool:
        """Whether scores pose several binary problems: one for each label, or for each of more than two classes."""
        return self.truth_columns > 0 or self.pred_columns > 2


class Schema(NamedTuple):
    """What some rows have shown about their task."""

    layout: Layout
    binary_labels: tuple[Label, ...] = ()
    """The one or two labels that the flags 0 and 1 stand for, in no order."""
    column_classes: list[Label] | None = None
    """The class of each column of scores."""
    column_names: list[str] | None = None
    """The names of indicators or outputs, if they came in a frame."""
    weightless: bool = False
    """Whether all the rows have the weight 0, which is then why a metric is undefined."""


class Batch:
    """Rows in the forms that summaries read. Their values are checked as they are summarised.

    A classification's rows take one of four forms:

    ====================  =========================  ==============================
    Form                  ``truth``                  ``pred``
    ====================  =========================  ==============================
    Predicted labels      their codes                their codes
    One score             flags: 1 if positive       the positive class's scores
    A score per class     the true class's column    a matrix
    Multilabel            a matrix of indicators     a matrix of indicators or scores
    ====================  =========================  ==============================

    ``scores`` is ``pred`` where that holds scores, and ``numbers`` holds a regression's truth and prediction.
    ``lists`` holds relevance and scores: vectors that have ``queries``, or matrices with a query in each row.
    """

    truth: Column
    pred: Column
    scores: Array
    numbers: tuple[Array, Array]
    lists: tuple[Column, Array]
    queries: Queries | None = None
    clusters: Array | None = None
    """In a stream with intervals, each row's cluster, which is its query unless it ``has_cluster``."""
    has_cluster = False
    is_read_again = False
    """Whether these are a stream's stored rows. Their sums were checked to the precision that they came in."""
    _true_labels: Labels | None = None
    _predicted_labels: Labels | None = None
    _true_flags: Flags | None = None

    def __init__(
        self,
        settings: Settings,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None,
        streaming: bool = False,
        column_names: list[str] | None = None,
        query: ArrayLike | None = None,
    ) -> None:
        """``column_names`` are those of earlier batches, into whose order a frame's columns are brought."""
        names = None
        if not (type(y_true) is type(y_pred) is np.ndarray):
            y_true, y_pred, names = paired_with_earlier(y_true, y_pred, column_names)
        self.settings, self._streaming = settings, streaming
        self.has_scores = "scores" in settings.reads
        self.multilabel = False
        self.flags: Flags | None = None
        self._label_pair: tuple[Labels, Labels] | None = None
        if "numbers" in settings.reads:
            self.numbers = targets(y_true, y_pred)
        if settings.reads == _ONLY_QUERIES:
            self._read_lists(y_true, y_pred)
            self.size = len(self.lists[1])
            self.schema = _VECTORS if self.lists[1].ndim == 1 else _LISTS
        elif settings.reads <= _NO_CLASSES:
            shape = self.numbers[0].shape
            self.size = shape[0]
            self.schema = _VECTORS if len(shape) == 1 else Schema(Layout(shape[1], shape[1]))
        elif is_matrix(y_true):
            self._read_indicators(y_true, y_pred)
        else:
            self._read_classes(y_true, y_pred)
        if query is not None or "queries" in settings.reads:
            self._read_queries(y_true, y_pred, query)
        if names is not None:
            self.schema = self.schema._replace(column_names=names)
        self.given_weights = None if sample_weight is None else numeric(sample_weight, "sample_weight")
        """The weights in their own dtype. ``weights`` has them as float64."""
        self.weights = None if sample_weight is None else weights(self.given_weights, self.size)
        if self.given_weights is not None and _all_zero(self.given_weights):
            self.schema = self.schema._replace(weightless=True)

    @classmethod
    def of_labels(cls, settings: Settings, truth: Labels, pred: Labels | Array, w: Array | None) -> Batch:
        """A stream's batch, whose labels have been read already."""
        batch = cls.__new__(cls)
        batch._true_labels = truth
        if isinstance(pred, Labels):
            batch._predicted_labels, pred = pred, pred.codes[:]
        cls.__init__(batch, settings, truth.codes[:], pred, w, streaming=True)
        return batch

    def with_prediction(self, y_true: ArrayLike, y_pred: ArrayLike) -> Batch:
        """Another model's batch. ``y_true`` is this one's, and what has been read of it is not read again."""
        other = Batch.__new__(Batch)
        other._true_labels, other._true_flags, other.queries = self._true_labels, self.flags, self.queries
        if self.schema.column_names is None:  # A frame stays one, so that its columns are paired by name.
            if "numbers" in self.settings.reads:
                y_true = self.numbers[0]
            elif self.settings.reads == _ONLY_QUERIES:
                y_true = self.lists[0]
        Batch.__init__(other, self.settings, y_true, y_pred, None)
        other.given_weights, other.weights = self.given_weights, self.weights
        if self.schema.weightless:
            other.schema = other.schema._replace(weightless=True)
        return other

    def _read_lists(self, y_true: ArrayLike, y_pred: ArrayLike) -> None:
        if self.flags is not None and self.settings.pos_label is not None:
            self.flags.check()
            self.lists = self.flags.column, self.scores
            return
        _refuse_large_sparse(y_true)
        dense = cast("csr_matrix", y_true).toarray() if is_sparse(y_true) else y_true
        self.lists = numeric(dense, "y_true"), numeric(y_pred, "y_pred")
        same_shape(*self.lists, "y_pred")

    def _read_queries(self, y_true: ArrayLike, y_pred: ArrayLike, query: ArrayLike | None) -> None:
        if "queries" in self.settings.reads:
            if self.settings.reads != _ONLY_QUERIES:
                self._read_lists(y_true, y_pred)
            if self.lists[1].ndim == 1 and query is None and self.queries is None:
                raise ValueError(
                    "Metrics of queries need query, which says to which query each row belongs, "
                    "or else matrices with one query in each row."
                )
            if self.lists[1].ndim == 2 and query is not None:
                raise ValueError("query is for vectors: in matrices, each row is a query already.")
            if self.lists[1].ndim == 2 and self.settings.pos_label is not None:
                raise ValueError("pos_label is for vectors: for matrices, pass y_true == pos_label instead.")
        if query is not None:
            self.queries = Queries(query)
            same_length(self.size, self.queries.size, "query")

    def _read_indicators(self, y_true: ArrayLike, y_pred: ArrayLike) -> None:
        _refuse_large_sparse(y_true, y_pred)
        self.multilabel = True
        self.truth = dense_indicators(y_true, "y_true")
        if self.has_scores:
            self.pred = self.scores = numeric(y_pred, "y_pred")
        else:
            self.pred = dense_indicators(y_pred, "y_pred")
        self.size, columns = same_shape(self.truth, self.pred, "y_pred")
        self.schema = Schema(Layout(columns, columns))
        if self.settings.labels is not None and "labels" in self.settings.reads:
            column_numbers(label_list(self.settings.labels, _FLAG), columns)

    def _read_classes(self, y_true: ArrayLike, y_pred: ArrayLike) -> None:
        settings = self.settings
        truth = self._true_labels = self._true_labels or as_labels(y_true, "y_true")
        self.size = len(truth.codes)
        if settings.labels is not None and self.size:
            truth.refuse_other_family(settings.labels, "labels")
        self.has_scores = self.has_scores or is_matrix(y_pred)
        if not self.has_scores:
            pred = self._predicted_labels or as_labels(y_pred, "y_pred")
            same_length(self.size, len(pred.codes), "y_pred")
            self.truth, self.pred, self._label_pair = truth.codes, pred.codes, (truth, pred)
            self.schema = _VECTORS
            return
        self.pred = self.scores = numeric(y_pred, "y_pred")
        same_length(self.size, len(self.scores), "y_pred")
        if self.scores.ndim == 1:
            self.flags = self._true_flags or Flags(truth, settings.pos_label)
            self.truth = self.flags.column
            self.schema = Schema(_ONE_SCORE, self.flags.classes)
        else:
            self._read_class_scores(truth, y_pred)

    def _read_class_scores(self, truth: Labels, y_pred: ArrayLike) -> None:
        settings = self.settings
        if self._streaming and settings.labels is None:
            raise ValueError("Scores for each class need labels, since a batch may lack some classes.")
        self._classes, self.truth, self.scores = class_scores(
            truth, settings.labels, y_pred, self.scores, "y_pred"
        )
        self.pred = self.scores
        classes, thresholded = self._classes.tolist(), settings.threshold is not None
        if thresholded and len(classes) > 2:
            raise ValueError(f"threshold is for two classes, but y_pred has scores for {len(classes)}.")
        self.schema = Schema(
            Layout(0, len(classes), thresholded), tuple(classes) if thresholded else (), classes
        )

    def check(self, pred_domain: Domain | None) -> None:
        """Raise for a classification's first bad label, prediction outside ``pred_domain``, or bad weight."""
        if self.flags is not None:
            self.flags.check()
        elif self.multilabel:
            INDICATOR.check(self.truth, "y_true")
        if pred_domain is not None:
            pred_domain.check(self.pred, "y_pred")
        WEIGHT.check(self.weights, "sample_weight")

    def checker(self, pred_domain: Domain | None) -> Callable[[], None]:
        """``check``, for a kernel to call when it has met a bad value."""
        return partial(self.check, pred_domain)

    def two_classes(
        self, either_positive: bool = False, only_ranked: bool = False
    ) -> tuple[Column, Array] | None:
        """Flags and the positive class's scores; None unless there are two classes.

        With ``either_positive`` the metric is the same for both, so none needs to be named.
        With ``only_ranked`` just the order of the scores matters.
        """
        scores, classes = self.scores, self.schema.column_classes
        if scores.ndim == 1:
            return self.truth, scores
        if classes is None or len(classes) > 2:
            return None
        if either_positive and self.settings.pos_label is None:
            column = 1
        else:
            column = classes.index(positive_label(classes, self.settings.pos_label))
        if not self.is_read_again:
            require_complementary(scores, "y_pred", only_ranked)
        return derive(lambda codes: codes == column, self.truth), scores[:, column]

    def predicted_labels(self) -> tuple[Labels, Labels, Domain | None]:
        """The true and the predicted labels of a single-label task, and the domain of any scores behind them.

        If a threshold decides, the labels are flags, and one that is neither 0 nor 1 marks a bad row.
        """
        if self._label_pair is not None:
            return *self._label_pair, None
        if self.schema.layout.thresholded:
            two = self.two_classes()
            assert two is not None
            threshold, domain = self._threshold()
            predicted = above_threshold(two[1], threshold, domain)
            return Labels("y_true", two[0], _FLAG), Labels("y_pred", predicted, _FLAG), domain
        best, names = best_classes(self.scores), self._classes
        if best.min() < 0:
            self.check(FINITE)
        return (
            Labels("y_true", self.truth, names.dtype, names),
            Labels("y_pred", best, names.dtype, names),
            FINITE,
        )

    def predicted_indicators(self) -> tuple[Column, Domain]:
        """The predicted indicators of a multilabel task, and the domain of the values behind them."""
        if not self.has_scores:
            return self.pred, INDICATOR
        threshold, domain = self._threshold()

        def above(rows: Array) -> Array:
            return above_threshold(rows.ravel(), threshold, domain)[:].reshape(rows.shape)

        return derive(above, self.pred), domain

    def _threshold(self) -> tuple[float, Domain]:
        threshold = self.settings.threshold
        return (0.5, _CUT_AT_HALF) if threshold is None else (threshold, FINITE)


def _refuse_large_sparse(*values: ArrayLike) -> None:
    for matrix in filter(is_sparse, values):
        refuse_size(math.prod(np.shape(matrix)), "As a dense matrix, the sparse input")  # type: ignore[arg-type]


_ONLY_QUERIES, _NO_CLASSES = frozenset(["queries"]), frozenset(["numbers", "queries"])


def _all_zero(values: Array) -> bool:
    """``any`` would read every value, so the first ones are tried before it."""
    return not (values.size and (values.item(0) or values[:1024].any() or values.any()))


_VECTORS = Schema(Layout())
_LISTS = Schema(Layout(ANY_WIDTH, ANY_WIDTH))
_ONE_SCORE = Layout(0, 0, True)
_FLAG = np.dtype(np.int64)
