"""The one table of metrics: each name with its summary, its formula and its direction."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._formulas import counts, intervals, ranks, sums
from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.counts import Margins, Rate, margins
from fastmetrics._inputs.labels import positive_label
from fastmetrics._inputs.options import integer, one_of, real
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.curves import NEGATIVE, POSITIVE
from fastmetrics._kernels.sums import WEIGHT
from fastmetrics._summaries import sums as kinds
from fastmetrics._summaries.counts import Counts


class Context(NamedTuple):
    """What formulas need to know about the call."""

    pos_label: Any = None
    labels: Array | None = None
    limits: tuple[float, ...] = ()


Formula: TypeAlias = Callable[[Any, Context], Array]
"""From a summary to one value for each slot; NaN where the metric is undefined."""


class Recipe(NamedTuple):
    """How to compute one metric, with its options fixed."""

    summary: str
    """"counts", "ranks", "median", "regression", or a sum over class scores, such as "log_loss"."""
    formula: Formula
    higher_is_better: bool
    undefined: str = "the rows have no weight"
    detail: Any = None
    """Which summary of that kind: a ``Sum``, a pairing of columns, or a number."""
    binary: bool = False
    """Whether it matters which of two classes is the positive one."""
    bounds: tuple[float, float] = (0.0, math.inf)
    trials: Formula | None = None
    """For a bounded metric that is, or is like, a mean of proportions: their denominators, as (slots, parts)."""
    rate: Rate | None = None
    """The rate, if the metric is its average over classes."""
    square: bool = False
    precision: bool = False
    max_fpr: float | None = None
    has_interval: bool = True
    is_proportion: bool = False
    """Whether the metric is the share of its ``trials`` that succeed, each trial being one row."""
    is_mean: bool = False
    """Whether it is a mean of row values, or a monotone function of one, over rows that the truth chooses."""
    is_smooth: bool = False
    """Whether derivatives by the rows' weights give its variance well. Otherwise the bootstrap does."""
    noise_adds: bool = False
    """Whether sampling noise can only raise it, where its true value is near 0."""
    small_class_bias: Formula | None = None
    """For an average over classes, its bias in units of value * (1 - value) / trials. With a few rows in a
    class the bootstrap finds only part of that, since it cannot draw the rows that are missing."""
    unexplained: Formula | None = None
    """For one minus a ratio, the mean loss that is the ratio's numerator."""
    delong: Callable[[Array], Array | None] | None = None
    """DeLong's variance in each slot, or None for a summary that has none."""
    unseen_errors: intervals.UnseenErrors | None = None
    """How far it could move through classes in which no resample varies."""


UNIT, SIGNED, UP_TO_ONE = (0.0, 1.0), (-1.0, 1.0), (-math.inf, 1.0)
ONE_CLASS = "y_true has only one class"
NO_POSITIVES, NO_NEGATIVES = "y_true has no positive rows", "y_true has no negative rows"
NONE_AT_ALL = "neither y_true nor y_pred has a positive row"


def _positive(summary: Counts, context: Context) -> Margins:
    return margins(summary, np.array([positive_label(summary.classes.tolist(), context.pos_label)]))


def _supports(summary: Counts, context: Context) -> Array:
    return intervals.supports(summary)


def _largest_and_rest(summary: Counts, context: Context) -> Array:
    """Agreement beyond chance needs rows outside the largest class, but no one small class matters much."""
    supports = intervals.supports(summary)
    largest = supports.max(axis=-1)
    return np.stack([largest, supports.sum(axis=-1) - largest], axis=-1)


def _rate(
    rate: Rate, undefined: str, average: str | None = None, higher: bool = True, per_trial: float = 1
) -> Recipe:
    """A rate of the positive class, or its average over classes, in which an undefined one counts as 0."""

    def fraction(summary: Counts, context: Context) -> counts.Fraction:
        m = _positive(summary, context) if average is None else margins(summary, context.labels)
        return counts.pooled(rate(m), m.counted)

    def mean(summary: Counts, context: Context) -> Array:
        m = margins(summary, context.labels)
        support = m.tp + m.fn if average == "weighted" else None
        values = counts.mean_over_classes(ratio(*rate(m), 0.0), m.counted, support)
        return np.where(counts.accuracy(summary)[1] > 0, values, np.nan)

    def trials(summary: Counts, context: Context) -> Array:
        m = margins(summary, context.labels)
        if average == "weighted":
            return (m.tp + m.fn).sum(axis=-1, keepdims=True)
        return rate(m)[1] / per_trial * (1 if m.counted is None else m.counted)

    def bias(summary: Counts, context: Context) -> Array:
        # F-scores are concave and an undefined rate counts as 0, which lowers a macro average. A class that
        # happens to have more rows gets both more weight and more precision, which raises a weighted one.
        m = margins(summary, context.labels)
        classes = np.count_nonzero(m.tp + m.fp + m.fn, axis=-1)
        return classes * (-0.5 if average == "macro" else 0.5)

    if average in ("macro", "weighted"):
        is_biased = average == "macro" or rate is counts.precision
        recipe = Recipe("counts", mean, higher, bounds=UNIT, trials=trials, rate=rate)
        return recipe._replace(
            unseen_errors=intervals.unseen_errors, small_class_bias=bias if is_biased else None
        )
    recipe = _share(fraction, higher, per_trial)._replace(undefined=undefined, binary=average is None)
    if average is None and per_trial > 1:
        recipe = recipe._replace(trials=partial(_f_score_trials, fraction, per_trial))
    of_true_class = (
        counts.recall,
        counts.specificity,
        counts.false_positive_rate,
        counts.false_negative_rate,
    )
    of_chosen_rows = (counts.precision, counts.negative_predictive_value, counts.jaccard)
    return recipe._replace(
        is_proportion=average is None and rate in of_true_class + of_chosen_rows,
        is_mean=rate in of_true_class,
    )


def _share(
    fraction: Callable[[Counts, Context], counts.Fraction], higher: bool, per_trial: float = 1
) -> Recipe:
    def trials(summary: Counts, context: Context) -> Array:
        return fraction(summary, context)[1][:, None] / per_trial

    def share(summary: Counts, context: Context) -> Array:
        return ratio(*fraction(summary, context))

    return Recipe("counts", share, higher, bounds=UNIT, trials=trials, is_smooth=True)


def _f_score_trials(
    fraction: Callable[[Counts, Context], counts.Fraction],
    per_trial: float,
    summary: Counts,
    context: Context,
) -> Array:
    """Near 1, an error moves an F-score less than it moves recall: F1 by half as much."""
    hits, total = fraction(summary, context)
    return (hits / max(per_trial - 1, 1) + (total - hits) / per_trial)[:, None]


def _share_of_rows(fraction: Callable[[Counts], counts.Fraction], higher: bool) -> Recipe:
    return _share(lambda summary, _: fraction(summary), higher)._replace(is_proportion=True, is_mean=True)


def _overall(
    formula: Callable[[Margins], Array], undefined: str, bounds: tuple[float, float] = SIGNED
) -> Recipe:
    recipe = Recipe("counts", lambda s, _: formula(margins(s)), True, undefined, bounds=bounds)
    return recipe._replace(trials=_largest_and_rest, unseen_errors=intervals.unseen_errors)


def _fbeta(average: str | None, *, beta: float) -> Recipe:
    beta = real(beta, "beta", 0)
    return _rate(partial(counts.fbeta, beta=beta), NONE_AT_ALL, average, per_trial=1 + beta * beta)


def _balanced_accuracy(*, adjusted: bool = False) -> Recipe:
    one_of(adjusted, "adjusted", (False, True))
    return _overall(
        partial(counts.balanced_accuracy, adjusted=adjusted), ONE_CLASS, SIGNED if adjusted else UNIT
    )._replace(trials=_supports)


def _youden() -> Recipe:
    recipe = _rate(counts.youden, ONE_CLASS)
    return recipe._replace(bounds=SIGNED, trials=_supports, unseen_errors=intervals.unseen_errors)


def _kappa(*, weights: str | None = None) -> Recipe:
    one_of(weights, "weights", (None, *counts.KAPPA_POWERS))
    recipe = _overall(counts.kappa, "y_true and y_pred have only one class between them")
    if weights is None:
        return recipe
    power = counts.KAPPA_POWERS[weights]

    def formula(summary: Counts, context: Context) -> Array:
        if context.labels is None:
            return counts.weighted_kappa(summary, power)
        return counts.weighted_kappa(summary.select(context.labels), power, all_classes=True)

    return recipe._replace(formula=formula, square=True, unseen_errors=None)


def _likelihood_ratio(rate: Rate, undefined: str, higher: bool) -> Recipe:
    recipe = _rate(rate, f"{NO_POSITIVES}, or {undefined}", higher=higher)
    # The positive ratio divides by a count of errors, which is too small for derivatives to serve.
    return recipe._replace(
        bounds=(0.0, math.inf), trials=None, is_smooth=not higher, unseen_errors=intervals.unseen_errors
    )


def _roc_auc(*, average: str = "macro", multi_class: str = "ovr", max_fpr: float | None = None) -> Recipe:
    one_of(multi_class, "multi_class", ("ovr", "ovo"))
    one_of(average, "average", ("macro", "weighted", "micro")[: 2 if multi_class == "ovo" else 3])
    limit = None if max_fpr in (None, 1) else real(max_fpr, "max_fpr", math.ulp(0), 1)

    def formula(records: Array, context: Context) -> Array:
        fields = records.T
        values = (
            ranks.partial_auc(fields, limit, context.limits.index(limit)) if limit else ranks.roc_auc(fields)
        )
        return ranks.mean_over_contests(values, fields, average == "weighted", multi_class == "ovo")

    pairing = "micro" if average == "micro" else multi_class
    undefined = "y_true has only one class, or lacks one that has scores"
    recipe = Recipe("ranks", formula, True, undefined, pairing, bool(limit), UNIT, _both_sides, max_fpr=limit)
    return recipe if limit or pairing == "micro" else recipe._replace(is_smooth=True, delong=_delong)


def _delong(records: Array) -> Array | None:
    return ranks.delong_variance(records.T)[0] if records.shape[1] == 1 else None


def _both_sides(records: Array, context: Context) -> Array:
    return records[..., [POSITIVE, NEGATIVE]].reshape(len(records), -1)


def _positives(records: Array, context: Context) -> Array:
    return records[..., POSITIVE]


def _average_precision(*, average: str = "macro") -> Recipe:
    one_of(average, "average", ("macro", "weighted", "micro"))

    def formula(records: Array, context: Context) -> Array:
        fields = records.T
        values = ranks.average_precision(fields)
        if len(values) == 1:
            return values[0]
        mean = ranks.mean_over_contests(np.nan_to_num(values), fields, average == "weighted")
        return np.where(fields[POSITIVE].any(axis=0), mean, np.nan)

    pairing = "micro" if average == "micro" else "ovr"
    return Recipe("ranks", formula, True, NO_POSITIVES, pairing, True, UNIT, _positives, precision=True)


def _over_outputs(formula: Callable[[Array], Array]) -> Formula:
    def mean(state: Array, context: Context) -> Array:
        values = formula(state.T)
        return values[0] if len(values) == 1 else values.mean(axis=0)

    return mean


def _error(kind: kinds.Sum, formula: Callable[[Array], Array] = sums.mean) -> Recipe:
    return Recipe("regression", _over_outputs(formula), False, detail=kind, is_mean=True, is_smooth=True)


def _largest_error() -> Recipe:
    formula = _over_outputs(sums.largest)
    return Recipe("regression", formula, False, detail=kinds.LARGEST_ERROR, has_interval=False)


def _mean_loss(summary: str) -> Recipe:
    return Recipe(summary, _over_outputs(sums.mean), False, is_mean=True, is_smooth=True)


def _explained(unexplained: Callable[[Array], Array]) -> Recipe:
    formula = _over_outputs(
        lambda fields: sums.share_explained(unexplained(fields), sums.truth_squares(fields))
    )
    recipe = Recipe("regression", formula, True, "y_true is constant", kinds.MOMENTS, bounds=UP_TO_ONE)
    loss = _over_outputs(lambda fields: ratio(unexplained(fields), fields[WEIGHT]))
    return recipe._replace(is_smooth=True, unexplained=loss)


def _top_k(*, k: int = 2) -> Recipe:
    recipe = Recipe("top_k", _over_outputs(sums.mean), True, detail=integer(k, "k", 1), bounds=UNIT)
    return recipe._replace(
        trials=lambda state, _: state[..., 1], is_proportion=True, is_mean=True, is_smooth=True
    )


def _ece(*, n_bins: int = 10) -> Recipe:
    bins = integer(n_bins, "n_bins", 1, kinds.MAX_BINS)
    formula = _over_outputs(sums.calibration_error)
    return Recipe("bins", formula, False, detail=bins, binary=True, bounds=UNIT, noise_adds=True)


TABLE: dict[str, Any] = {
    "accuracy": lambda: _share_of_rows(counts.accuracy, True),
    "zero_one_loss": lambda: _share_of_rows(counts.zero_one_loss, False),
    "hamming_loss": lambda: _share(lambda s, _: counts.hamming_loss(s), False)._replace(is_mean=True),
    "balanced_accuracy": _balanced_accuracy,
    "mcc": lambda: _overall(counts.matthews, "y_true or y_pred has only one class"),
    "kappa": _kappa,
    "youden": _youden,
    "fpr": lambda: _rate(counts.false_positive_rate, NO_NEGATIVES, higher=False),
    "fnr": lambda: _rate(counts.false_negative_rate, NO_POSITIVES, higher=False),
    "npv": lambda: _rate(counts.negative_predictive_value, "no row is predicted negative"),
    "positive_likelihood_ratio": lambda: _likelihood_ratio(counts.positive_likelihood_ratio, "FP is 0", True),
    "negative_likelihood_ratio": lambda: _likelihood_ratio(
        counts.negative_likelihood_ratio, "TN is 0", False
    ),
    "roc_auc": _roc_auc,
    "average_precision": _average_precision,
    "top_k_accuracy": _top_k,
    "log_loss": lambda: _mean_loss("log_loss"),
    "brier": lambda: _mean_loss("brier"),
    "ece": _ece,
    "mse": lambda: _error(kinds.SQUARED),
    "rmse": lambda: _error(kinds.SQUARED, sums.root_mean),
    "mae": lambda: _error(kinds.ABSOLUTE),
    "mape": lambda: _error(kinds.PERCENTAGE),
    "msle": lambda *, offset=1.0: _error(kinds.squared_log(offset)),
    "rmsle": lambda *, offset=1.0: _error(kinds.squared_log(offset), sums.root_mean),
    "pinball": lambda *, alpha=0.5: _error(kinds.pinball(alpha)),
    "poisson_deviance": lambda: _error(kinds.tweedie(1)),
    "gamma_deviance": lambda: _error(kinds.tweedie(2)),
    "tweedie_deviance": lambda *, power=0: _error(kinds.tweedie(power)),
    "max_error": _largest_error,
    "median_absolute_error": lambda: Recipe("median", lambda medians, _: medians.mean(axis=1), False),
    "r2": lambda: _explained(sums.residual_squares),
    "explained_variance": lambda: _explained(sums.centred_residual_squares),
}
"""Each name's function from keyword options to a recipe."""
for _average in (None, "macro", "micro", "weighted"):
    _suffix = f"_{_average}" if _average else ""
    TABLE["precision" + _suffix] = partial(_rate, counts.precision, "no row is predicted positive", _average)
    TABLE["recall" + _suffix] = partial(_rate, counts.recall, NO_POSITIVES, _average)
    TABLE["specificity" + _suffix] = partial(_rate, counts.specificity, NO_NEGATIVES, _average)
    TABLE["jaccard" + _suffix] = partial(_rate, counts.jaccard, NONE_AT_ALL, _average)
    TABLE["f1" + _suffix] = partial(_rate, counts.fbeta, NONE_AT_ALL, _average, True, 2)
    TABLE["fbeta" + _suffix] = partial(_fbeta, _average)
