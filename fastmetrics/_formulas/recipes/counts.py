"""Recipes for the metrics of confusion counts."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from fastmetrics._formulas import counts, intervals
from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.counts import Fraction, Margins, Rate, margins
from fastmetrics._formulas.recipe import SIGNED, UNIT, Context, Recipe
from fastmetrics._inputs.labels import locate, positive_label, show
from fastmetrics._inputs.options import one_of
from fastmetrics._summaries.counts.counting import Counts
from fastmetrics._summaries.counts.kind import ConfusionCounts
from fastmetrics._types import Array, Label

COUNTS = ConfusionCounts()

ONE_CLASS = "the truth has only one class"
NO_POSITIVES, NO_NEGATIVES = "the truth has no positive rows", "the truth has no negative rows"
NONE_AT_ALL = "neither the truth nor the prediction has a positive row"

_OF_A_TRUE_CLASS = (counts.recall, counts.specificity, counts.false_positive_rate, counts.false_negative_rate)
_OF_PREDICTED_ROWS = (counts.precision, counts.negative_predictive_value, counts.jaccard)
"""Rates that are the share of some rows: of those that the truth chooses, and of those that the model helps to."""


def positive_margins(summary: Counts, context: Context) -> Margins:
    """The positive class against the other."""
    return margins(summary, np.array([positive_label(summary.classes.tolist(), context.positive)]))


def share(fraction: Callable[[Counts, Context], Fraction], higher: bool, per_trial: float = 1) -> Recipe:
    """A quotient between 0 and 1, whose denominator grows by ``per_trial`` with each row that it rests on."""

    def formula(summary: Counts, context: Context) -> Array:
        return ratio(*fraction(summary, context))

    def trials(summary: Counts, context: Context) -> Array:
        return fraction(summary, context)[1][:, None] / per_trial

    return Recipe(
        COUNTS,
        formula,
        higher,
        bounds=UNIT,
        cuts="corners" if higher else None,
        trials=trials,
        influence="always",
    )


def share_of_rows(fraction: Callable[[Counts], Fraction], higher: bool) -> Recipe:
    return share(lambda summary, _: fraction(summary), higher)._replace(is_proportion=True, is_mean=True)


def hamming_loss() -> Recipe:
    return share(lambda summary, _: counts.hamming_loss(summary), False)._replace(is_mean=True)


def rate(
    of: Rate, undefined: str, average: str | None = None, higher: bool = True, per_trial: float = 1
) -> Recipe:
    """A rate of the positive class, or its "micro", "macro" or "weighted" average over classes."""
    if average in ("macro", "weighted"):
        return _mean_over_classes(of, average == "weighted", higher, per_trial)

    def fraction(summary: Counts, context: Context) -> Fraction:
        m = positive_margins(summary, context) if average is None else margins(summary, context.averaged)
        return counts.pooled(of(m), m.counted)

    def f_score_trials(summary: Counts, context: Context) -> Array:
        """Near 1, an error moves an F-score less than it moves recall: F1 by half as much."""
        hits, total = fraction(summary, context)
        return (hits / max(per_trial - 1, 1) + (total - hits) / per_trial)[:, None]

    recipe = share(fraction, higher, per_trial)
    return recipe._replace(
        trials=f_score_trials if average is None and per_trial > 1 else recipe.trials,
        undefined=undefined,
        binary=average is None,
        multilabel=average is not None,
        is_proportion=average is None and of in _OF_A_TRUE_CLASS + _OF_PREDICTED_ROWS,
        is_mean=of in _OF_A_TRUE_CLASS,
    )


def _mean_over_classes(of: Rate, weighted: bool, higher: bool, per_trial: float) -> Recipe:
    """A class whose rate is undefined counts as 0, as in scikit-learn."""

    def formula(summary: Counts, context: Context) -> Array:
        m = margins(summary, context.averaged)
        values = counts.mean_over_classes(ratio(*of(m), 0.0), m.counted, m.tp + m.fn if weighted else None)
        return np.where(counts.accuracy(summary)[1] > 0, values, np.nan)

    def trials(summary: Counts, context: Context) -> Array:
        m = margins(summary, context.averaged)
        if weighted:
            return (m.tp + m.fn).sum(axis=-1, keepdims=True)
        return of(m)[1] / per_trial * (1 if m.counted is None else m.counted)

    def bias(summary: Counts, context: Context) -> Array:
        # F-scores are concave and an undefined rate counts as 0, which lowers a macro average. A class that
        # happens to have more rows gets both more weight and more precision, which raises a weighted one.
        m = margins(summary, context.averaged)
        return np.count_nonzero(m.tp + m.fp + m.fn, axis=-1) * (0.5 if weighted else -0.5)

    def note(summary: Counts, context: Context) -> str | None:
        classes = summary.classes if context.averaged is None else context.averaged
        undefined = classes[of(margins(summary, context.averaged))[1][0] == 0].tolist()
        if not undefined:
            return None
        if context.schema.layout.thresholded:
            undefined = _labels_of_flags(undefined, context)
        return f"it is undefined for these classes, which count as 0 in the average: {show(undefined)}"

    return Recipe(
        COUNTS,
        formula,
        higher,
        bounds=UNIT,
        note=note,
        trials=trials,
        influence="at_size",
        small_class_bias=bias if not weighted or of is counts.precision else None,
        unseen_errors=intervals.unseen_errors,
    )


def _labels_of_flags(flags: list[int], context: Context) -> list[Label]:
    if context.labels is not None and context.averaged is not None:
        return context.labels[np.isin(context.averaged, flags)].tolist()
    labels = context.schema.binary_labels
    positive = positive_label(labels, context.pos_label)
    negative = next((label for label in labels if label != positive), "negative")
    return [positive if flag else negative for flag in flags]


def fbeta(average: str | None, *, beta: float) -> Recipe:
    beta = counts.checked_beta(beta)
    if beta * beta == math.inf:
        return rate(counts.recall, NO_POSITIVES, average)
    return rate(partial(counts.fbeta, beta=beta), NONE_AT_ALL, average, per_trial=1 + beta * beta)


def youden() -> Recipe:
    recipe = rate(counts.youden, ONE_CLASS)
    return recipe._replace(bounds=SIGNED, trials=_supports, unseen_errors=intervals.unseen_errors)


def likelihood_ratio(of: Rate, undefined: str, higher: bool) -> Recipe:
    recipe = rate(of, f"{NO_POSITIVES}, or {undefined}", higher=higher)
    # The positive ratio divides by a count of errors, which is often too small for derivatives to serve.
    return recipe._replace(
        bounds=(0.0, math.inf),
        trials=None,
        influence="at_size" if higher else "always",
        unseen_errors=intervals.unseen_errors,
    )


def agreement(
    formula: Callable[[Margins], Array], undefined: str, bounds: tuple[float, float] = SIGNED
) -> Recipe:
    """A metric of all classes together, for rows that have one label each."""
    return Recipe(
        COUNTS,
        lambda summary, _: formula(margins(summary)),
        True,
        undefined,
        bounds,
        multilabel=False,
        cuts="corners",
        trials=_largest_and_rest,
        influence="at_size",
        unseen_errors=intervals.unseen_errors,
    )


def balanced_accuracy(*, adjusted: bool = False) -> Recipe:
    one_of(adjusted, "adjusted", (False, True))
    formula = partial(counts.balanced_accuracy, adjusted=adjusted)
    return agreement(formula, ONE_CLASS, SIGNED if adjusted else UNIT)._replace(trials=_supports)


def kappa(*, weights: str | None = None) -> Recipe:
    one_of(weights, "weights", (None, *counts.KAPPA_POWERS))
    recipe = agreement(counts.kappa, "the truth and the prediction have only one class between them")
    if weights is None:
        return recipe
    power = counts.KAPPA_POWERS[weights]

    def formula(summary: Counts, context: Context) -> Array:
        if context.scale is None:
            return counts.weighted_kappa(summary, power)
        # A grade that nobody got needs no cells: it only sets the others further apart.
        places = np.flatnonzero(locate(context.scale, summary.classes) >= 0)
        return counts.weighted_kappa(summary.select(context.scale[places]), power, places)

    return recipe._replace(
        kind=ConfusionCounts(needs_matrix=True), formula=formula, cuts=None, unseen_errors=None
    )


def _supports(summary: Counts, context: Context) -> Array:
    return intervals.supports(summary)


def _largest_and_rest(summary: Counts, context: Context) -> Array:
    """Agreement beyond chance needs rows outside the largest class, but no one small class matters much."""
    supports = intervals.supports(summary)
    largest = supports.max(axis=-1)
    return np.stack([largest, supports.sum(axis=-1) - largest], axis=-1)
