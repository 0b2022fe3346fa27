"""Metrics of matrices in which each row is ranked by itself: a query's documents, or a sample's labels."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.arrays import Column, numeric, weights
from fastmetrics._inputs.containers import shape_of
from fastmetrics._inputs.domains import FINITE, INDICATOR, WEIGHT, Domain, no_weight
from fastmetrics._inputs.matrices import dense_indicators, paired_by_name, same_shape
from fastmetrics._inputs.options import integer, one_of, real
from fastmetrics._inputs.precision import has_huge_integers
from fastmetrics._inputs.predictions import over_score_rows
from fastmetrics._kernels import label_ranks as loops
from fastmetrics._kernels.codes import within
from fastmetrics._kernels.queries import discounted_gain
from fastmetrics._summaries.queries.lists import WHOLE_LIST, Lists, Measure, measured
from fastmetrics._summaries.queries.measures import RELEVANCE, NormalisedGain
from fastmetrics._summaries.sums.adding import is_spoiled
from fastmetrics._summaries.sums.losses import GIVEN
from fastmetrics._types import Array, ArrayLike
from fastmetrics.ranking._parameters import documented
from fastmetrics.ranking._scoring import ranks


class _Gain(NamedTuple):
    """A list's DCG, with logarithms to the base 2."""

    k: int
    ideal_depth: int = 0

    def of(self, lists: Lists, out: Array) -> None:
        discounted_gain(*lists.ranked, self.k, lists.places.discounts, False, out)


class _LabelRanks(NamedTuple):
    """A list's label ranking loss, or else its average precision."""

    loss: bool
    k: int = WHOLE_LIST
    ideal_depth: int = 0

    def of(self, lists: Lists, out: Array) -> None:
        unused = np.empty_like(out)
        precision, loss = (unused, out) if self.loss else (out, unused)
        loops.precision_and_loss(*lists.ranked, lists.relevant, precision, loss)


def _scores_beside(truth: Column, y_true: ArrayLike, y_score: ArrayLike, one_column: bool = False) -> Array:
    """The scores as a matrix with the shape of the truth, in a dtype whose order float64 keeps.

    With ``one_column``, matrices of one column pass too.
    """
    scores = numeric(paired_by_name(y_true, y_score, "y_score"), "y_score")
    same_shape(truth, scores, "y_score")
    if (
        scores.ndim == 1
        and one_column
        and len(shape_of(y_true, "y_true")) == len(shape_of(y_score, "y_score")) == 2
    ):
        scores = scores[:, None]
    if scores.ndim == 1:
        raise ValueError(
            "y_true and y_score must be matrices with two or more columns, since each row is ranked by itself."
        )
    return ranks(scores) if has_huge_integers(scores) or scores.itemsize > 8 else scores


def _checker(truth: Column, scores: Array, *domains: Domain) -> Callable[[], None]:
    def check() -> None:
        for domain in domains:
            domain.check(truth, "y_true")
        FINITE.check(scores, "y_score")

    return check


def _of_rows(measure: Measure, truth: Array, scores: Array, *domains: Domain) -> Array:
    """The measure of each row. The truth must lie in all the domains, of which the last is the narrowest."""
    check = _checker(truth, scores, *domains)
    # Ranking would take -inf for an item that was not retrieved.
    if not all(over_score_rows(lambda _, chunk: within(chunk.ravel(), FINITE.low, FINITE.high), scores)):
        check()
    bounds = np.arange(0, scores.size + 1, scores.shape[1], dtype=np.int64)
    return measured(truth.ravel(), scores.ravel(), bounds, [measure], domains[-1], check)[0]


def _mean(values: Array, sample_weight: ArrayLike | None) -> float:
    w = weights(sample_weight, len(values))
    state = GIVEN.of(values, values, w)
    if is_spoiled(state):
        WEIGHT.check(w, "sample_weight")
    if not state.item(1):
        raise no_weight()
    return state.item(0) / state.item(1)


def _cut_off(k: int | None, ignore_ties: bool) -> int:
    """Check the options that both gains share, and return the number of places that count."""
    if not isinstance(ignore_ties, np.bool_):
        one_of(ignore_ties, "ignore_ties", (False, True))
    return WHOLE_LIST if k is None else min(integer(k, "k", 1), WHOLE_LIST)


@documented
def dcg_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    log_base: float = 2,
    sample_weight: ArrayLike | None = None,
    ignore_ties: bool = False,
) -> float:
    """Discounted cumulative gain: the mean over rows of the sum of relevance / log(rank + 1).

    Parameters
    ----------
    {graded_rows}
    {cut_off}
    log_base : float, default 2
        The base of the logarithm, above 0.
    {sample_weight}
    {ignore_ties}

    Returns
    -------
    float
        The gain, in the unit of the relevance, which may be negative.

    Examples
    --------
    >>> fm.dcg_score([[4, 0, 2]], [[0.1, 0.5, 0.9]])
    4.0
    """
    measure = _Gain(_cut_off(k, ignore_ties))
    if real(log_base, "log_base") <= 0:
        raise ValueError(f"log_base must be above 0, got {log_base!r}.")
    truth = numeric(y_true, "y_true")
    gains = _of_rows(measure, truth, _scores_beside(truth, y_true, y_score), FINITE)
    return _mean(gains, sample_weight) * math.log2(log_base)


@documented
def ndcg_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    sample_weight: ArrayLike | None = None,
    ignore_ties: bool = False,
) -> float:
    """The mean over rows of the DCG, as a share of that of the best order.

    Relevance must not be negative. A row without any scores 0, whereas ``evaluate`` leaves it out by default.

    Parameters
    ----------
    {graded_rows}
    {cut_off}
    {sample_weight}
    {ignore_ties}

    Returns
    -------
    float
        The share, from 0 to 1.

    Examples
    --------
    >>> fm.ndcg_score([[4, 0, 2]], [[0.1, 0.5, 0.9]], k=1)
    0.5
    """
    measure = NormalisedGain(_cut_off(k, ignore_ties), empty=0.0)
    truth = numeric(y_true, "y_true")
    scores = _scores_beside(truth, y_true, y_score)
    return _mean(_of_rows(measure, truth, scores, RELEVANCE, measure.domain), sample_weight)


@documented
def coverage_error(y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """How far down a row's ranking one must go to take in all its true labels, on average.

    Parameters
    ----------
    {labelled_rows}
    {sample_weight}

    Returns
    -------
    float
        The mean rank of the worst true label, which is 0 for a row without any.

    Examples
    --------
    >>> fm.coverage_error([[1, 0, 0], [0, 1, 1]], [[0.9, 0.5, 0.1], [0.5, 0.9, 0.1]])
    2.0
    """
    truth = dense_indicators(y_true, "y_true")
    scores = _scores_beside(truth, y_true, y_score)
    depths = np.empty(len(scores))
    over_score_rows(lambda rows, chunk: loops.coverage(truth[rows], chunk, depths[rows]), scores)
    if math.isnan(depths.sum()):
        _checker(truth, scores, INDICATOR)()
    return _mean(depths, sample_weight)


def _label_ranks(y_true: ArrayLike, y_score: ArrayLike, loss: bool) -> Array:
    truth = dense_indicators(y_true, "y_true")[:]
    scores = _scores_beside(truth, y_true, y_score, one_column=not loss)  # As in scikit-learn.
    return _of_rows(_LabelRanks(loss), truth, scores, INDICATOR)


@documented
def label_ranking_average_precision_score(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Of the labels that are ranked as high as a true one, the share that are true.

    That is averaged over a row's true labels, and then over rows. A row of only ones or only zeros scores 1.

    Parameters
    ----------
    {labelled_rows}
    {sample_weight}

    Returns
    -------
    float
        The precision, above 0 and at most 1.

    Examples
    --------
    >>> fm.label_ranking_average_precision_score([[1, 0, 0], [0, 1, 0]], [[9, 5, 1], [9, 5, 1]])
    0.75
    """
    return _mean(_label_ranks(y_true, y_score, loss=False), sample_weight)


@documented
def label_ranking_loss(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Of a row's pairs of a true and a false label, the share in which the true one is not higher.

    That is averaged over rows. A row of only ones or only zeros loses nothing.

    Parameters
    ----------
    {labelled_rows}
    {sample_weight}

    Returns
    -------
    float
        The loss, from 0 to 1.

    Examples
    --------
    >>> fm.label_ranking_loss([[1, 0, 0], [0, 1, 0]], [[9, 5, 1], [9, 5, 1]])
    0.25
    """
    return _mean(_label_ranks(y_true, y_score, loss=True), sample_weight)
