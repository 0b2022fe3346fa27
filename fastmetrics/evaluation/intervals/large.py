"""One slot with so many rows that each unit's influence gives the variance, at a small share of a bootstrap's cost.

The rows are read a piece at a time, so they may be in memory, in a file or on workers. One pass adds up a kind's
terms, which gives each formula's gradient. A second finds each row's influence from that, and keeps only its powers.

Clusters are not numbered, but hashed into a fixed number of *buckets*. Buckets are independent as clusters are, so
their totals have the same variance.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from fastmetrics._formulas.metrics import Metric
from fastmetrics._formulas.recipe import Context, Formula
from fastmetrics._kernels.influence import SQUARED, SUMS, add_to_buckets
from fastmetrics._summaries.kind import AnyKind, Columns, Summaries, Summary
from fastmetrics._summaries.pieces import Addable
from fastmetrics._summaries.resampling import AdditiveResampler, Design
from fastmetrics._types import Array
from fastmetrics.evaluation.intervals.estimates import Spread, UnitEstimates, UnitValues, joined_powers
from fastmetrics.evaluation.intervals.options import IntervalOptions

T = TypeVar("T")

FEWEST_ROWS = 4000
"""From so many rows on, simulated intervals by influence cover as well as the bootstrap's."""
MOST_BUCKETS = 1 << 16
"""They add a random 0.3% to an interval's width, where 1,000 resamples add 2%."""
MOST_CONTRIBUTIONS = 1 << 13
"""Of one piece."""
SAFE_VALUES = (1e-100, 1e100)
"""A formula whose value is in this range has slopes that float64 holds."""


class Piece(NamedTuple):
    """Some consecutive rows of the slot. Its design's ``first_row`` is their place in it."""

    kinds: Mapping[str, AnyKind]
    columns: Callable[[str], Columns]
    """By the name of a kind."""
    design: Design

    @property
    def weights(self) -> Array | None:
        return None if self.design.weights is None else self.design.weights[:]


class Pieces(Protocol):
    """All the rows of the slot."""

    size: int

    def added_up(self, task: Callable[..., Addable], *others: Self) -> Addable:
        """The sum, in order, of a task's results for each piece. It also gets the same rows of other models."""

    def of_first(self, task: Callable[[Piece], T]) -> T: ...


class _Terms(NamedTuple):
    """How one kind turns a piece into terms."""

    name: str
    summary: Summary
    landmarks: Array | None

    def of(self, piece: Piece) -> AdditiveResampler[Summary]:
        return piece.kinds[self.name].linearised(
            piece.columns(self.name), self.summary, piece.design, self.landmarks
        )


@dataclass
class _Formula:
    """A field of a metric's recipe as a function of the summary, in a form that can go to a worker."""

    metric: Metric
    field: Literal["formula", "unexplained", "carried_by", "trials"]
    context: Context
    part: int | None = None
    """Which one of the trials."""

    def __call__(self, summary: Summary) -> Array:
        values = getattr(self.metric.recipe, self.field)(summary, self.context)
        return values if self.part is None else values[:, self.part]


class _Gradient(NamedTuple):
    """A formula's slopes by a kind's sums, in units of ``scale``."""

    slopes: Array
    mean: float
    """The rows' mean influence, which is 0 unless the formula is a total."""
    scale: float


@dataclass
class _Bucketed:
    """Some weighted values of the rows: their totals in each bucket, as (values, buckets), and in all."""

    buckets: Array
    totals: Array

    def __add__(self, other: _Bucketed) -> _Bucketed:
        return _Bucketed(self.buckets + other.buckets, self.totals + other.totals)

    def effective_clusters(self) -> Array:
        """Kish's number, for values that are weights."""
        return np.square(self.totals) / np.square(self.buckets).sum(axis=1)


class _Influence(NamedTuple):
    """What is kept of the units' influence on one formula."""

    gradient: _Gradient
    spread: Spread
    buckets: Array | None


class LargeSample(UnitEstimates):
    """One model's rows in one slot. ``measure`` must come before any question about a metric's units."""

    def __init__(
        self,
        options: IntervalOptions,
        kinds: Mapping[str, AnyKind],
        summaries: Summaries,
        context: Context,
        pieces: Pieces,
    ) -> None:
        super().__init__(options, summaries, context)
        self._kinds, self.pieces = kinds, pieces
        self._buckets = min(1 << (2 * pieces.size).bit_length(), MOST_BUCKETS) if options.is_clustered else 0
        self._terms: dict[str, _Terms] = {}
        self._totals: dict[str, Array | None] = {}
        self._reweighted: dict[str, tuple[Summary, Summary]] = {}
        self._influence: dict[tuple[Metric, Formula], _Influence] = {}
        self._clusters_per_row: dict[Metric, float] = {}

    @cached_property
    def _weight_and_units(self) -> tuple[float, float]:
        if self.options.weights_are is None and not self._buckets:
            return self.pieces.size, self.pieces.size
        if self._buckets:
            weights = self.pieces.added_up(partial(_weights_in_buckets, self._buckets))
            return weights.totals.item(), weights.effective_clusters().item()
        weight, squares = self.pieces.added_up(_weight_and_squares)
        return weight, weight if self.options.independent else weight * weight / squares

    @property
    def units(self) -> Array:
        return np.array([self._weight_and_units[1]], float)

    def measure(self, metrics: Sequence[Metric]) -> list[Metric]:
        """Find the units' influence on those of the metrics for which that can be done, and list them."""
        by_kind: dict[str, list[Metric]] = {}
        for metric in filter(self.options.allows_influence, metrics):
            by_kind.setdefault(metric.recipe.kind.name, []).append(metric)
        measured = []
        for name, of_kind in by_kind.items():
            defined = [metric for metric in of_kind if math.isfinite(self.value(metric).item())]
            new = [metric for metric in defined if (metric, metric.recipe.formula) not in self._influence]
            if not new or self._measure_kind(self._kinds[name], new):
                measured += of_kind
        return measured

    def _measure_kind(self, kind: AnyKind, metrics: list[Metric]) -> bool:
        totals = self._totals_of(kind)
        if totals is None:
            return False
        terms, weight = self._terms[kind.name], self._weight_and_units[0]
        functions = [_Formula(metric, "formula", self.context) for metric in metrics]
        functions += [_Formula(m, "unexplained", self.context) for m in metrics if m.recipe.unexplained]
        functions += [_Formula(m, "carried_by", self.context) for m in metrics if m.recipe.carried_by]
        wanted = [
            (function.metric, getattr(function.metric.recipe, function.field)) for function in functions
        ]
        # Of a bounded metric's parts, such as its positives, the smallest has the fewest clusters behind it.
        bounded = [metric for metric in metrics if self._buckets and metric.recipe.trials is not None]
        parts = [self._smallest_part(metric) for metric in bounded]

        task = partial(_gradients, terms, totals, weight, functions, [part for part, _ in parts])
        gradients = self.pieces.of_first(task)
        if self._buckets:
            found = self.pieces.added_up(partial(_in_buckets, terms, gradients, self._buckets))
            buckets = found.buckets[: len(wanted)]
            powers = [UnitValues.in_one_slot(values).powers() for values in buckets]
            for metric, (_, rows), clusters in zip(bounded, parts, found.effective_clusters()[len(wanted) :]):
                self._clusters_per_row[metric] = clusters / rows
        else:
            powers = list(joined_powers(np.array(self.pieces.added_up(partial(_powers, terms, gradients)))))
        for index, key in enumerate(wanted):
            spread = _scaled(Spread.of(powers[index]), gradients[index].scale)
            self._influence[key] = _Influence(
                gradients[index], spread, buckets[index] if self._buckets else None
            )
        return True

    def _totals_of(self, kind: AnyKind) -> Array | None:
        """Those of a kind's terms; None if they are so many that a gradient would cost more than the bootstrap."""
        name, pieces = kind.name, self.pieces
        if name not in self._totals:

            def gather(task: Callable[[Columns, Design], T]) -> list[T]:
                return pieces.added_up(partial(_listed, name, task))

            landmarks = kind.landmarks(self.summaries[name], gather, pieces.size, self._weight_and_units[0])
            terms = self._terms[name] = _Terms(name, self.summaries[name], landmarks)
            has_gradient = pieces.of_first(partial(_has_gradient, terms, pieces.size))
            self._totals[name] = pieces.added_up(partial(_totals, terms)) if has_gradient else None
        return self._totals[name]

    def _smallest_part(self, metric: Metric) -> tuple[_Formula, float]:
        """The weight of the smallest of a metric's trials, as a function of the summary, and its effective rows."""
        trials = _Formula(metric, "trials", self.context)
        sizes = self.effective_rows(metric, trials)[0]
        part = int(np.where(sizes > 0, sizes, np.inf).argmin())
        return replace(trials, part=part), sizes[part]

    def _under_weights_and_squares(self, name: str) -> tuple[Summary, Summary]:
        if name not in self._reweighted:
            totals = self._totals[name]
            assert totals is not None
            self._reweighted[name] = self.pieces.of_first(partial(_reweighted, self._terms[name], totals))
        return self._reweighted[name]

    def spread(self, metric: Metric, formula: Formula) -> Spread:
        return self._influence[metric, formula].spread

    def clusters_behind(self, metric: Metric, sizes: Array) -> Array | None:
        """About how many clusters there are in effect behind trials of these sizes; None without clusters."""
        if metric not in self._clusters_per_row:
            return None
        return np.fmin(sizes * min(self._clusters_per_row[metric], 1), self.units)

    def spread_of_difference(self, other: LargeSample, metric: Metric) -> Spread:
        """That of the units' influence on this model's value minus another's."""
        a, b = (sample._influence[metric, metric.recipe.formula] for sample in (self, other))
        scale = max(a.gradient.scale, b.gradient.scale)
        shares = a.gradient.scale / scale, b.gradient.scale / scale
        if a.buckets is not None and b.buckets is not None:
            return _scaled(
                UnitValues.in_one_slot(shares[0] * a.buckets - shares[1] * b.buckets).spread(), scale
            )
        terms = self._terms[metric.recipe.kind.name], other._terms[metric.recipe.kind.name]
        task = partial(_powers_of_difference, terms, (a.gradient, b.gradient), shares)
        return _scaled(Spread.of(joined_powers(np.array(self.pieces.added_up(task, other.pieces)))), scale)

    def contributions(self, other: LargeSample, metric: Metric) -> UnitValues | None:
        """As ``Resampler.contributions``, for the units that have any; None if they are unknown or too many."""
        if self._buckets and self.options.repeats:
            return None
        terms = self._terms[metric.recipe.kind.name], other._terms[metric.recipe.kind.name]
        totals = self.pieces.added_up(partial(_aligned_totals, terms), other.pieces)
        if np.isnan(totals).any():
            return None
        formula = _Formula(metric, "formula", self.context)
        task = partial(_contributions, terms, formula, totals / 2)
        repeats = None
        if self._buckets:
            values = self.pieces.added_up(partial(_bucketed, task, self._buckets), other.pieces)
        else:
            by_piece = self.pieces.added_up(partial(_differing, task), other.pieces)
            values, repeats = np.concatenate(by_piece, axis=1)
        return UnitValues.in_one_slot(values, repeats) if np.isfinite(values).all() else None


def _scaled(spread: Spread, scale: float) -> Spread:
    return spread._replace(deviation=spread.deviation * scale)


# Each function below is a task for one piece, which may run on a worker.


def _listed(name: str, task: Callable[[Columns, Design], T], piece: Piece) -> list[T]:
    return [task(piece.columns(name), piece.design)]


def _weights_in_buckets(buckets: int, piece: Piece) -> _Bucketed:
    return _by_bucket(np.ones((1, piece.design.size)), piece, buckets)


def _weight_and_squares(piece: Piece) -> Array:
    assert piece.weights is not None
    return np.array([piece.weights.sum(), np.square(piece.weights).sum()])


def _has_gradient(terms: _Terms, rows: int, piece: Piece) -> bool:
    return terms.of(piece).has_gradient(rows)


def _totals(terms: _Terms, piece: Piece) -> Array:
    return terms.of(piece).totals


def _reweighted(terms: _Terms, totals: Array, piece: Piece) -> tuple[Summary, Summary]:
    resampler = terms.of(piece)
    return resampler.from_sums(totals[..., SUMS].copy()), resampler.from_sums(totals[..., SQUARED].copy())


def _gradients(
    terms: _Terms,
    totals: Array,
    weight: float,
    formulas: list[_Formula],
    weights_of_parts: list[_Formula],
    piece: Piece,
) -> list[_Gradient]:
    resampler, sums = terms.of(piece), totals[..., SUMS]
    summary = resampler.from_sums(sums.copy())

    def centred(formula: Callable[[Summary], Array]) -> _Gradient:
        size = abs(formula(summary).item())
        scale = 1.0 if not size or SAFE_VALUES[0] < size < SAFE_VALUES[1] else size
        slopes = resampler.gradient(lambda summary: formula(summary) / scale, totals)
        return _Gradient(slopes, (slopes * sums).sum() / weight, scale)

    of_parts = [_Gradient(resampler.gradient(part, totals), 0.0, 1.0) for part in weights_of_parts]
    return [*map(centred, formulas), *of_parts]


def _effects(terms: _Terms, gradients: Sequence[_Gradient], piece: Piece) -> Array:
    """Each row's influence per unit of weight, as (gradients, rows)."""
    effects = terms.of(piece).effects([gradient.slopes for gradient in gradients])
    effects -= np.array([[gradient.mean] for gradient in gradients])
    return effects


def _by_bucket(per_weight: Array, piece: Piece, buckets: int) -> _Bucketed:
    clusters, weights = piece.design.clusters, piece.weights
    assert clusters is not None
    factors, sums = weights, np.zeros((len(per_weight), buckets))
    if weights is not None and piece.design.repeats:
        # The copies of a query are independent. One copy times the root of their number, with a random sign, adds
        # the same variance.
        factors = np.sqrt(weights) * np.where(clusters >> 31, 1.0, -1.0)
    for of_rows, of_buckets in zip(per_weight, sums):
        add_to_buckets(of_rows, factors, clusters, of_buckets)
    if factors is weights:
        return _Bucketed(sums, sums.sum(axis=1))
    return _Bucketed(sums, (per_weight * weights).sum(axis=1))


def _in_buckets(terms: _Terms, gradients: list[_Gradient], buckets: int, piece: Piece) -> _Bucketed:
    return _by_bucket(_effects(terms, gradients, piece), piece, buckets)


def _by_row(per_weight: Array, piece: Piece) -> UnitValues:
    if piece.design.repeats or piece.weights is None:
        return UnitValues.in_one_slot(per_weight, piece.weights)
    return UnitValues.in_one_slot(per_weight * piece.weights)


def _powers(terms: _Terms, gradients: list[_Gradient], piece: Piece) -> list[list[Array]]:
    return [[_by_row(effects, piece).powers() for effects in _effects(terms, gradients, piece)]]


def _powers_of_difference(
    terms: Sequence[_Terms], gradients: Sequence[_Gradient], shares: Sequence[float], *pieces: Piece
) -> list[Array]:
    a, b = (
        _effects(terms[model], [gradients[model]], pieces[model])[0] * shares[model] for model in range(2)
    )
    return [_by_row(a - b, pieces[0]).powers()]


def _aligned_totals(terms: Sequence[_Terms], a: Piece, b: Piece) -> Array:
    """Both models' totals together; NaN if their sums cannot mean the same."""
    pair = terms[0].of(a).aligned(terms[1].of(b))
    return np.array(np.nan) if pair is None else pair[0].totals + pair[1].totals


def _contributions(
    terms: Sequence[_Terms], formula: Callable[[Summary], Array], totals: Array, a: Piece, b: Piece
) -> Array:
    pair = terms[0].of(a).aligned(terms[1].of(b))
    assert pair is not None
    gradients = [pair[0].gradient(formula, totals)]
    return (pair[0].effects(gradients) - pair[1].effects(gradients))[0]


def _bucketed(of_rows: Callable[[Piece, Piece], Array], buckets: int, a: Piece, b: Piece) -> Array:
    return _by_bucket(of_rows(a, b)[None], a, buckets).buckets[0]


def _differing(of_rows: Callable[[Piece, Piece], Array], a: Piece, b: Piece) -> list[Array]:
    """The values that are not 0, above their repeats; NaN if they are too many to keep."""
    values, repeats, _ = _by_row(of_rows(a, b), a)
    differing = np.flatnonzero(values)
    if len(differing) > MOST_CONTRIBUTIONS:
        return [np.full((2, 1), np.nan)]
    return [np.stack([values[differing], np.ones(len(differing)) if repeats is None else repeats[differing]])]
