"""Recipes for the metrics of sums over rows."""

from __future__ import annotations

from collections.abc import Callable

from fastmetrics._formulas import curves, sums
from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.recipe import ANY_NUMBER, UNIT, UP_TO_ONE, Context, Formula, Recipe
from fastmetrics._inputs.options import integer
from fastmetrics._kernels.sums import WEIGHT
from fastmetrics._summaries.sums import losses
from fastmetrics._summaries.sums.adding import Sum
from fastmetrics._summaries.sums.kind import CalibrationBins, Forecasts, RegressionSums, Sums, TopHits
from fastmetrics._types import Array


def over_outputs(of_fields: Callable[[Array], Array]) -> Formula:
    """The plain mean, over a state's outputs, of a formula of its fields."""

    def formula(state: Array, context: Context) -> Array:
        values = of_fields(state.T)
        return values[0] if len(values) == 1 else values.mean(axis=0)

    return formula


def mean_loss(kind: Sums, of_fields: Callable[[Array], Array] = sums.mean) -> Recipe:
    return Recipe(kind, over_outputs(of_fields), False, is_mean=True, influence="always")


def mean_error(of: Sum, of_fields: Callable[[Array], Array] = sums.mean) -> Recipe:
    """A regression's mean loss, or with ``of_fields`` its root."""
    return mean_loss(RegressionSums(of), of_fields)


def log_error(of_fields: Callable[[Array], Array], *, offset: float = 1.0) -> Recipe:
    return mean_error(losses.squared_log(offset), of_fields)


def pinball(*, alpha: float = 0.5) -> Recipe:
    return mean_error(losses.pinball(alpha))


def tweedie_deviance(*, power: float = 0) -> Recipe:
    return mean_error(losses.tweedie(power))


def smape() -> Recipe:
    return mean_error(losses.SYMMETRIC_PERCENTAGE)._replace(bounds=(0.0, 2.0))


def wape() -> Recipe:
    kind = RegressionSums(losses.ERRORS_AND_TRUTHS)
    return Recipe(
        kind, over_outputs(sums.over_truth), False, "the truth is 0 in all rows", influence="always"
    )


def bias() -> Recipe:
    return mean_error(losses.SIGNED)._replace(higher_is_better=None, bounds=ANY_NUMBER)


def calibration_ratio() -> Recipe:
    formula, undefined = over_outputs(sums.over_truth), "the truth has no positive rows"
    return Recipe(Forecasts(), formula, None, undefined, binary=True, multilabel=False, influence="always")


def max_error() -> Recipe:
    return Recipe(RegressionSums(losses.LARGEST_ERROR), over_outputs(sums.largest), False, has_interval=False)


def explained(unexplained: Callable[[Array], Array]) -> Recipe:
    formula = over_outputs(
        lambda fields: sums.share_explained(unexplained(fields), sums.truth_squares(fields))
    )
    loss = over_outputs(lambda fields: ratio(unexplained(fields), fields[WEIGHT]))
    kind = RegressionSums(losses.MOMENTS)
    return Recipe(
        kind, formula, True, "the truth is constant", UP_TO_ONE, influence="always", unexplained=loss
    )


def top_k_accuracy(*, k: int = 2) -> Recipe:
    recipe = mean_loss(TopHits(integer(k, "k", 1)))
    return recipe._replace(
        higher_is_better=True, bounds=UNIT, trials=lambda state, _: state[..., 1], is_proportion=True
    )


def calibration_error(*, n_bins: int = 10) -> Recipe:
    return Recipe(
        CalibrationBins(integer(n_bins, "n_bins", 1, losses.MAX_BINS)),
        over_outputs(sums.calibration_error),
        False,
        bounds=UNIT,
        binary=True,
        calibration_curve=curves.calibration,
        noise_adds=True,
    )
