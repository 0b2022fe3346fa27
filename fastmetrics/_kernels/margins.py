"""The hinge loss of one row's decision values. It is NaN for a bad row."""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel


def hinge(y: float, p: float, unused: float) -> float:
    """For an outcome of 0 or 1, as the row losses in ``losses.py``."""
    shortfall = 1 - p if y == 1 else 1 + p
    loss = shortfall if shortfall > 0 else 0.0
    return loss if ((y == 0) | (y == 1)) & (abs(p) < np.inf) else np.nan


@kernel
def class_hinges(codes: In, scores: In, out: Out) -> None:
    """How far the score in the column ``codes`` falls short of leading all others by 1."""
    for i in range(codes.size):
        rival, finite = -np.inf, True
        for j in range(scores.shape[1]):
            score = np.float64(scores[i, j])
            other = -np.inf if j == codes[i] else score
            rival = other if other > rival else rival
            finite &= abs(scores[i, j]) < np.inf
        out[i] = max(0.0, 1 - (scores[i, codes[i]] - rival)) if finite else np.nan
