"""What a user's own function gets to see of the rows, and how its failures are reported."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fastmetrics._inputs.arrays import Column, derive
from fastmetrics._inputs.batch import Batch, Reads
from fastmetrics._inputs.domains import FINITE, WEIGHT
from fastmetrics._summaries.kind import Columns
from fastmetrics._types import Array


def user_columns(batch: Batch, reads: Reads) -> Columns:
    """The rows as docs/own-metrics.md describes them. Labels are checked already; numbers and scores are not."""
    if reads == "numbers":
        y, p = batch.numbers

        def check() -> None:
            FINITE.check(y, "y_true")
            FINITE.check(p, "y_pred")
            WEIGHT.check(batch.weights, "sample_weight")

        return Columns(_as(y, np.float64), _as(p, np.float64), batch.weights, check, None)
    if reads == "scores":
        batch.check(None)
        truth, scores = batch.two_classes(only_ranked=True) or (batch.truth, batch.scores)
        return Columns(
            _as(truth, np.int64), _as(scores, np.float64), batch.weights, batch.checker(FINITE), None
        )
    if batch.multilabel:
        indicators, domain = batch.predicted_indicators()
        batch.check(domain)
        return Columns(
            _as(batch.truth, np.int64), _as(indicators, np.int64), batch.weights, batch.checker(domain), None
        )
    true, predicted, score_domain = batch.predicted_labels()
    batch.check(score_domain)
    labels = derive(true.decode, true.codes), derive(predicted.decode, predicted.codes)
    return Columns(*labels, batch.weights, batch.checker(score_domain), None)


def _as(column: Column, dtype: type) -> Column:
    return derive(lambda rows: np.ascontiguousarray(rows, dtype), column)


def call_user(name: str, function: Callable[..., object], *arrays: Array, **keywords: Array) -> Array:
    """The function's result as floats. It gets copies, so that it cannot change anything of its caller's."""
    try:
        with np.errstate(all="ignore"):  # What matters is whether the result is finite.
            result = function(
                *map(np.array, arrays), **{key: np.array(array) for key, array in keywords.items()}
            )
    except Exception as error:
        raise ValueError(f"The metric {name!r} raised {type(error).__name__}: {error}") from error
    try:
        values = np.asarray(result).astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise ValueError(
            f"The metric {name!r} must return real numbers, but returned {result!r:.60}."
        ) from None
    # Behind a mask lies a number that means nothing.
    return np.where(result.mask, np.nan, values) if isinstance(result, np.ma.MaskedArray) else values


def wrong_shape(name: str, result: Array, expected: str) -> ValueError:
    return ValueError(f"The metric {name!r} must return {expected}, but returned the shape {result.shape}.")
