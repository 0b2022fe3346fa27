"""The one table of metrics: each name with its summary, its formula and its direction."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._formulas import counts, ranks, sums
from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.counts import Margins, Rate, margins
from fastmetrics._inputs.labels import positive_label
from fastmetrics._inputs.options import integer, one_of, real
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.curves import NEGATIVE, POSITIVE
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
    """For a bounded metric, the weight of the rows that it rests on. It sizes an interval at a bound."""
    rate: Rate | None = None
    """The rate, if the metric is its average over classes."""
    square: bool = False
    precision: bool = False
    max_fpr: float | None = None


UNIT, SIGNED, UP_TO_ONE = (0.0, 1.0), (-1.0, 1.0), (-math.inf, 1.0)
ONE_CLASS = "y_true has only one class"
NO_POSITIVES, NO_NEGATIVES = "y_true has no positive rows", "y_true has no negative rows"
NONE_AT_ALL = "neither y_true nor y_pred has a positive row"


def _positive(summary: Counts, context: Context) -> Margins:
    return margins(summary, np.array([positive_label(summary.classes.tolist(), context.pos_label)]))


def _rarest(summary: Counts, context: Context) -> Array:
    m = margins(summary)
    return np.where(m.tp + m.fn > 0, m.tp + m.fn, np.inf).min(axis=-1)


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

    if average in ("macro", "weighted"):
        return Recipe("counts", mean, higher, bounds=UNIT, trials=_rarest, rate=rate)
    return _share(fraction, higher, per_trial)._replace(undefined=undefined, binary=average is None)


def _share(
    fraction: Callable[[Counts, Context], counts.Fraction], higher: bool, per_trial: float = 1
) -> Recipe:
    def trials(summary: Counts, context: Context) -> Array:
        return fraction(summary, context)[1] / per_trial

    return Recipe("counts", lambda s, c: ratio(*fraction(s, c)), higher, bounds=UNIT, trials=trials)


def _overall(
    formula: Callable[[Margins], Array], undefined: str, bounds: tuple[float, float] = SIGNED
) -> Recipe:
    return Recipe("counts", lambda s, _: formula(margins(s)), True, undefined, bounds=bounds, trials=_rarest)


def _fbeta(average: str | None, *, beta: float) -> Recipe:
    beta = real(beta, "beta", 0)
    return _rate(partial(counts.fbeta, beta=beta), NONE_AT_ALL, average, per_trial=1 + beta * beta)


def _balanced_accuracy(*, adjusted: bool = False) -> Recipe:
    one_of(adjusted, "adjusted", (False, True))
    return _overall(
        partial(counts.balanced_accuracy, adjusted=adjusted), ONE_CLASS, SIGNED if adjusted else UNIT
    )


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

    return recipe._replace(formula=formula, square=True)


def _likelihood_ratio(rate: Rate, undefined: str, higher: bool) -> Recipe:
    return _rate(rate, f"{NO_POSITIVES}, or {undefined}", higher=higher)._replace(
        bounds=(0.0, math.inf), trials=None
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
    return Recipe("ranks", formula, True, undefined, pairing, bool(limit), UNIT, _smaller_side, max_fpr=limit)


def _smaller_side(records: Array, context: Context) -> Array:
    sides = records[..., [POSITIVE, NEGATIVE]]
    return np.where(sides > 0, sides, np.inf).min(axis=(1, 2))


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
    return Recipe("ranks", formula, True, NO_POSITIVES, pairing, True, UNIT, _smaller_side, precision=True)


def _over_outputs(formula: Callable[[Array], Array]) -> Formula:
    def mean(state: Array, context: Context) -> Array:
        values = formula(state.T)
        return values[0] if len(values) == 1 else values.mean(axis=0)

    return mean


def _error(kind: kinds.Sum, formula: Callable[[Array], Array] = sums.mean) -> Recipe:
    return Recipe("regression", _over_outputs(formula), False, detail=kind)


def _explained(unexplained: Callable[[Array], Array]) -> Recipe:
    formula = _over_outputs(
        lambda fields: sums.share_explained(unexplained(fields), sums.truth_squares(fields))
    )
    return Recipe("regression", formula, True, "y_true is constant", kinds.MOMENTS, bounds=UP_TO_ONE)


def _top_k(*, k: int = 2) -> Recipe:
    trials = _over_outputs(lambda fields: fields[1])
    return Recipe(
        "top_k", _over_outputs(sums.mean), True, detail=integer(k, "k", 1), bounds=UNIT, trials=trials
    )


def _ece(*, n_bins: int = 10) -> Recipe:
    bins = integer(n_bins, "n_bins", 1, kinds.MAX_BINS)
    return Recipe("bins", _over_outputs(sums.calibration_error), False, detail=bins, binary=True, bounds=UNIT)


TABLE: dict[str, Any] = {
    "accuracy": lambda: _share(lambda s, _: counts.accuracy(s), True),
    "zero_one_loss": lambda: _share(lambda s, _: counts.zero_one_loss(s), False),
    "hamming_loss": lambda: _share(lambda s, _: counts.hamming_loss(s), False),
    "balanced_accuracy": _balanced_accuracy,
    "mcc": lambda: _overall(counts.matthews, "y_true or y_pred has only one class"),
    "kappa": _kappa,
    "youden": lambda: _rate(counts.youden, ONE_CLASS)._replace(bounds=SIGNED, trials=_rarest),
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
    "log_loss": lambda: Recipe("log_loss", _over_outputs(sums.mean), False),
    "brier": lambda: Recipe("brier", _over_outputs(sums.mean), False),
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
    "max_error": lambda: _error(kinds.LARGEST_ERROR, sums.largest),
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
