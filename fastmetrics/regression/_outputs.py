"""What the regression functions share: the summary of their arguments, and the ``multioutput`` option."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, Literal, TypeAlias

import numpy as np

from fastmetrics._inputs.arrays import numeric, targets, vector, weights
from fastmetrics._inputs.domains import WEIGHT, no_weight
from fastmetrics._inputs.matrices import paired_by_name
from fastmetrics._inputs.options import one_of
from fastmetrics._summaries.sums.adding import Sum
from fastmetrics._types import Array, ArrayLike, HasArray

RawValues: TypeAlias = Literal["raw_values"]
OutputAverage: TypeAlias = Literal["uniform_average"] | Sequence[float] | HasArray | None
VarianceAverage: TypeAlias = Literal["variance_weighted"] | OutputAverage

UNIFORM: Final = "uniform_average"


def summarise(kind: Sum, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None) -> Array:
    """The fields of a sum: numbers for one output, and otherwise arrays with a value for each."""
    if type(y_pred) is not np.ndarray:  # Spares plain arrays a call, which shows on 1,000 rows.
        y_pred = paired_by_name(y_true, y_pred)
    y, p = targets(y_true, y_pred)
    w = None if sample_weight is None else weights(sample_weight, len(y))
    state = kind.checked(y, p, w)
    total_weight = state.item(1)
    if not total_weight:
        raise no_weight()
    return state[0, 0] if y.ndim == 1 else state[0].T


def single_output(fields: Array, metric: str) -> Array:
    """Refuse the summary of several outputs, for a metric that has no ``multioutput``."""
    if fields.ndim > 1:
        raise ValueError(f"{metric} takes one output, but y_true has {fields.shape[1]} columns.")
    return fields


def over_outputs(
    values: Array | float,
    multioutput: VarianceAverage | RawValues,
    variances: Array | float | None = None,
    fewest_weighted: int = 2,
) -> Array | float:
    """Combine the outputs' values as ``multioutput`` says.

    Only a metric with ``variances`` can be weighted by them. An array of weights needs at least
    ``fewest_weighted`` outputs, since beside one output it is probably meant for the rows.
    """
    if multioutput is UNIFORM and isinstance(values, float):
        return float(values)
    values = np.atleast_1d(values)
    shares = None
    if isinstance(multioutput, str):
        choices = ["raw_values", UNIFORM]
        if variances is not None:
            choices.append("variance_weighted")
        one_of(multioutput, "multioutput", choices)
        if multioutput == "raw_values":
            return values
        # If every truth is constant, no output outweighs another.
        if multioutput == "variance_weighted" and variances is not None and np.count_nonzero(variances):
            shares = np.atleast_1d(variances)
    elif multioutput is not None:
        shares = _output_weights(multioutput, len(values), fewest_weighted)
    if shares is None:
        return float(values.sum()) / len(values)
    with np.errstate(invalid="ignore"):  # A score of -inf may meet a weight of 0.
        return float((values * shares).sum() / shares.sum())


def _output_weights(multioutput: ArrayLike, outputs: int, fewest: int) -> Array:
    shares = vector(numeric(multioutput, "multioutput"), "multioutput").astype(float)
    if len(shares) != outputs or outputs < fewest:
        raise ValueError(
            f"multioutput needs a weight for each of several outputs, got {len(shares)} for {outputs}."
        )
    WEIGHT.check(shares, "multioutput")
    if not shares.any():
        raise ValueError("multioutput is zero for every output: at least one weight must be positive.")
    return shares
