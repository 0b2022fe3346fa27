"""The share of the truth's variance that a regression explains."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fastmetrics._formulas.sums import (
    centred_residual_squares,
    residual_squares,
    share_explained,
    truth_squares,
)
from fastmetrics._inputs.arrays import ArrayLike
from fastmetrics._inputs.errors import warn
from fastmetrics._kernels.sums import ROWS
from fastmetrics._summaries.sums import MOMENTS
from fastmetrics.regression._outputs import UNIFORM, over_outputs, per_output, summarise


def _score(unexplained: Any, total: Any, multioutput: Any, force_finite: bool) -> Any:
    scores = share_explained(unexplained, total)
    if not (total if isinstance(total, float) else total.all()):
        perfect, imperfect = (1.0, 0.0) if force_finite else (math.nan, -math.inf)
        scores = np.where(total == 0, np.where(unexplained == 0, perfect, imperfect), scores)
    return over_outputs(scores, multioutput, total)


@per_output
def r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: Any = UNIFORM,
    force_finite: bool = True,
) -> Any:
    """1 - squared error / the truth's squared distance from its mean.

    A constant truth gives 1 if it is predicted exactly and otherwise 0; without ``force_finite``, NaN and -inf.
    """
    fields = summarise(MOMENTS, y_true, y_pred, sample_weight)
    if fields[ROWS : ROWS + 1].item(0) < 2:
        warn("R² is undefined for fewer than two rows.")
        return math.nan
    return _score(residual_squares(fields), truth_squares(fields), multioutput, force_finite)


@per_output
def explained_variance_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: Any = UNIFORM,
    force_finite: bool = True,
) -> Any:
    """As ``r2_score``, but a constant bias in the predictions costs nothing."""
    fields = summarise(MOMENTS, y_true, y_pred, sample_weight)
    return _score(centred_residual_squares(fields), truth_squares(fields), multioutput, force_finite)
