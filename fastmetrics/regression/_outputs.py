"""What the regression functions share: the summary of their arguments, and the ``multioutput`` option."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, TypeAlias, overload

import numpy as np

from fastmetrics._inputs.arrays import ArrayLike, numeric, targets, vector, weights
from fastmetrics._inputs.domains import WEIGHT, no_weight
from fastmetrics._inputs.matrices import paired_by_name
from fastmetrics._inputs.options import one_of
from fastmetrics._kernels.compile import Array
from fastmetrics._summaries.sums import Sum, is_spoiled

Averaged: TypeAlias = 'Literal["uniform_average", "variance_weighted"] | Sequence[float] | Array | None'
UNIFORM: Any = "uniform_average"


class PerOutput(Protocol):
    """A metric that returns an array for ``multioutput="raw_values"``, and otherwise a float."""

    __name__: str

    @overload
    def __call__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        multioutput: Literal["raw_values"],
        sample_weight: ArrayLike | None = None,
        **options: float,
    ) -> Array: ...
    @overload
    def __call__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        multioutput: Averaged = ...,
        sample_weight: ArrayLike | None = None,
        **options: float,
    ) -> float: ...


def per_output(function: Callable[..., Any]) -> PerOutput:
    """Tells type checkers how the result follows from ``multioutput``."""
    return function


def summarise(kind: Sum, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None) -> Array:
    """The fields of a sum: numbers for one output, and otherwise arrays with a value for each."""
    if type(y_pred) is not np.ndarray:
        y_pred = paired_by_name(y_true, y_pred)
    y, p = targets(y_true, y_pred)
    w = None if sample_weight is None else weights(sample_weight, len(y))
    state = kind.of_numbers(y, p, w)
    if is_spoiled(state):
        kind.check(y, p, w)
    if not state.item(1):
        raise no_weight()
    return state[0, 0] if y.ndim == 1 else state[0].T


def single_output(fields: Array, metric: str) -> Array:
    if fields.ndim > 1:
        raise ValueError(f"{metric} takes one output, but y_true has {fields.shape[1]} columns.")
    return fields


def over_outputs(values: Any, multioutput: Any, variances: Any = None, fewest: int = 2) -> Any:
    """Combine the outputs' values as ``multioutput`` says. Weights need at least ``fewest`` outputs."""
    if multioutput is UNIFORM and isinstance(values, float):
        return float(values)
    values, shares = np.atleast_1d(values), None
    if isinstance(multioutput, str):
        one_of(
            multioutput,
            "multioutput",
            ("raw_values", UNIFORM, "variance_weighted")[: 2 + (variances is not None)],
        )
        if multioutput == "raw_values":
            return values
        if multioutput == "variance_weighted" and np.any(variances):
            shares = np.atleast_1d(variances)
    elif multioutput is not None:
        shares = vector(numeric(multioutput, "multioutput"), "multioutput").astype(float)
        if len(shares) != len(values) or len(values) < fewest:
            raise ValueError(
                f"multioutput needs a weight for each of several outputs, got {len(shares)} for {len(values)}."
            )
        WEIGHT.check(shares, "multioutput")
        if not shares.any():
            raise ValueError("multioutput is zero for every output: at least one weight must be positive.")
    if shares is None:
        return float(values.sum()) / len(values)
    with np.errstate(invalid="ignore"):
        return float((values * shares).sum()) / math.fsum(shares)
