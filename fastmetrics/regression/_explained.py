"""The share of the truth's variance that a regression explains."""

from __future__ import annotations

import math
from typing import overload

import numpy as np

from fastmetrics._formulas.sums import (
    centred_residual_squares,
    comparable_truth_squares,
    residual_squares,
    share_explained,
    truth_squares,
)
from fastmetrics._inputs.errors import warn
from fastmetrics._kernels.sums import ROWS
from fastmetrics._summaries.sums.losses import MOMENTS
from fastmetrics._types import Array, ArrayLike
from fastmetrics.regression._outputs import (
    UNIFORM,
    RawValues,
    VarianceAverage,
    over_outputs,
    summarise,
)
from fastmetrics.regression._parameters import documented


def _score(
    unexplained: Array, fields: Array, multioutput: VarianceAverage | RawValues, force_finite: bool
) -> Array | float:
    """The share explained over all outputs, from their sums of squares. One output has plain numbers."""
    total = truth_squares(fields)
    scores = share_explained(unexplained, total)
    some_constant = total == 0 if isinstance(total, float) else np.count_nonzero(total) < total.size
    if some_constant:
        perfect, imperfect = (1.0, 0.0) if force_finite else (math.nan, -math.inf)
        scores = np.where(total == 0, np.where(unexplained == 0, perfect, imperfect), scores)
    return over_outputs(scores, multioutput, total if fields.ndim == 1 else comparable_truth_squares(fields))


@overload
def r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: VarianceAverage = UNIFORM,
    force_finite: bool = True,
) -> float: ...
@overload
def r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: RawValues,
    force_finite: bool = True,
) -> Array: ...
@documented
def r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: VarianceAverage | RawValues = UNIFORM,
    force_finite: bool = True,
) -> Array | float:
    """R²: 1 - the squared error / the truth's squared distance from its mean.

    A single row gives NaN, with an ``UndefinedMetricWarning``.

    Parameters
    ----------
    {targets}
    {sample_weight}
    {multioutput_by_variance}
    {force_finite}

    Returns
    -------
    {share_explained}

    Examples
    --------
    >>> fm.r2_score([0, 0, 4, 4], [1, 1, 3, 3])
    0.75
    """
    fields = summarise(MOMENTS, y_true, y_pred, sample_weight)
    rows = fields.item(ROWS) if fields.ndim == 1 else fields.item(ROWS, 0)  # All outputs have as many.
    if rows < 2:
        warn("R² is undefined for fewer than two rows.")
        return math.nan
    return _score(residual_squares(fields), fields, multioutput, force_finite)


@overload
def explained_variance_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: VarianceAverage = UNIFORM,
    force_finite: bool = True,
) -> float: ...
@overload
def explained_variance_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: RawValues,
    force_finite: bool = True,
) -> Array: ...
@documented
def explained_variance_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: VarianceAverage | RawValues = UNIFORM,
    force_finite: bool = True,
) -> Array | float:
    """1 - the errors' variance / the truth's variance: as ``r2_score``, but a constant bias costs nothing.

    Parameters
    ----------
    {targets}
    {sample_weight}
    {multioutput_by_variance}
    {force_finite}

    Returns
    -------
    {share_explained}

    Examples
    --------
    >>> fm.explained_variance_score([1, 2, 3], [11, 12, 13])
    1.0
    """
    fields = summarise(MOMENTS, y_true, y_pred, sample_weight)
    return _score(centred_residual_squares(fields), fields, multioutput, force_finite)
