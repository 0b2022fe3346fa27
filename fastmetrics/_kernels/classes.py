"""Loops that reduce each row of per-class scores to one number: NaN (or -1) for a bad row.

``codes`` holds the column of each row's true class.
"""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel, reorder


@reorder
def _row_sums(scores: In, i: int, skipped: int) -> tuple[float, float]:
    """A row's sum (NaN unless it holds probabilities), and its sum of squares without one column."""
    total = squares = 0.0
    for j in range(scores.shape[1]):
        p = np.float64(scores[i, j])
        total += p if (p >= 0) & (p <= 1) else np.nan
        squares += 0.0 if j == skipped else p * p
    return total, squares


@kernel
def forecasts(codes: In, scores: In, brier: bool, out: Out) -> float:
    """The true class's probability, or the row's Brier loss. Returns the largest |row sum - 1|."""
    worst = 0.0
    for i in range(codes.size):
        total, squares = _row_sums(scores, i, codes[i])
        p = np.float64(scores[i, codes[i]])
        out[i] = (squares + (1 - p) * (1 - p) if brier else p) + total * 0.0  # NaN if the total is.
        worst = max(worst, abs(total - 1))
    return worst


@kernel
def largest_sum_error(scores: In) -> float:
    """The largest |row sum - 1|."""
    worst = 0.0
    for i in range(scores.shape[0]):
        total = 0.0
        for j in range(scores.shape[1]):
            total += scores[i, j]
        worst = max(worst, abs(total - 1))
    return worst


@kernel
def in_top(codes: In, scores: In, k: int, out: Out) -> None:
    """1 if the true class is among the ``k`` best. Of equal scores, the later column ranks higher."""
    for i in range(codes.size):
        code = codes[i]
        true_score, better, finite = scores[i, code], 0, True
        for j in range(scores.shape[1]):
            score = scores[i, j]
            better += (score > true_score) | ((score == true_score) & (j > code))
            finite &= abs(score) < np.inf
        out[i] = np.float64(better < k) if finite else np.nan


@kernel
def best_class(scores: In, out: Out) -> None:
    """The first column with the row's highest score."""
    for i in range(scores.shape[0]):
        best, highest, finite = 0, scores[i, 0], True
        for j in range(scores.shape[1]):
            score = scores[i, j]
            best = j if score > highest else best
            highest = max(highest, score)
            finite &= abs(score) < np.inf
        out[i] = best if finite else -1
