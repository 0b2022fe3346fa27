"""Recipes for the D² scores and the normalized entropy."""

from __future__ import annotations

from collections.abc import Callable

from fastmetrics._formulas import baselines, sums
from fastmetrics._formulas.arithmetic import ratio
from fastmetrics._formulas.recipe import UP_TO_ONE, Context, Formula, Recipe
from fastmetrics._formulas.recipes.sums import explained, over_outputs
from fastmetrics._inputs.options import real
from fastmetrics._summaries.baselines.forecasts import FIRST_CLASS, WithBaseRates
from fastmetrics._summaries.baselines.numbers import LOSS, Deviances, PinballLosses
from fastmetrics._summaries.kind import AnyKind
from fastmetrics._summaries.sums.kind import Sums
from fastmetrics._types import Array


def _d2(kind: AnyKind, formula: Formula, loss: Formula, undefined: str) -> Recipe:
    return Recipe(kind, formula, True, undefined, UP_TO_ONE, influence="always", unexplained=loss)


def _forecast_loss(state: Array, context: Context) -> Array:
    return over_outputs(lambda fields: sums.mean(fields[:FIRST_CLASS]))(state, context)


def over_base_rates(kind: Sums, base_rate_loss: Callable[[Array], Array]) -> Recipe:
    """A loss of probabilities over that of always forecasting each class's share."""

    def formula(state: Array, context: Context) -> Array:
        return ratio(_forecast_loss(state, context), base_rate_loss(state))

    return Recipe(
        WithBaseRates(kind),
        formula,
        False,
        "the truth has only one class",
        influence="always",
        carried_by=lambda state, _: base_rate_loss(state),
    )


def of_forecasts(kind: Sums, base_rate_loss: Callable[[Array], Array]) -> Recipe:
    """Rare positives make both losses skewed, and cancel in their ratio. So it has no ``unexplained``."""
    left = over_base_rates(kind, base_rate_loss)
    return left._replace(
        formula=lambda state, context: 1 - left.formula(state, context),
        higher_is_better=True,
        bounds=UP_TO_ONE,
    )


def _of_numbers(kind: AnyKind, undefined: str) -> Recipe:
    return _d2(
        kind,
        lambda state, _: baselines.share_removed(state).mean(axis=1),
        lambda state, _: state[..., LOSS].mean(axis=1),
        undefined,
    )


def pinball(*, alpha: float = 0.5) -> Recipe:
    return _of_numbers(PinballLosses(alpha), "a constant predicts the truth without loss")


def tweedie(*, power: float = 0) -> Recipe:
    if real(power, "power") == 0:
        return explained(sums.residual_squares)
    return _of_numbers(Deviances(power), "the truth is constant, or its mean is not positive")
