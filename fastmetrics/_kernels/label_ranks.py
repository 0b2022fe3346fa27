"""Loops that judge how a row's true labels are ranked among its others. A tie always counts against them."""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel
from fastmetrics._kernels.queries import _tie


@kernel
def precision_and_loss(
    scores: In, relevance: In, bounds: In, ends: In, relevant: In, precision: Out, loss: Out
) -> None:
    """Each ranked list's mean precision at its true labels, and its share of pairs that are not in order."""
    for query in range(precision.size):
        start, end = np.uint64(bounds[query]), np.uint64(ends[query])
        rank = found = wrong_pairs = 0
        precisions = 0.0
        while start < end:
            start, size, hits = _tie(scores, relevance, start, end)
            rank, found = rank + size, found + hits
            precisions += hits * found / rank
            wrong_pairs += hits * (rank - found)
        pairs = relevant[query] * (rank - relevant[query])
        precision[query] = precisions / relevant[query] if pairs else 1.0
        loss[query] = wrong_pairs / pairs if pairs else 0.0


@kernel
def coverage(truth: In, scores: In, out: Out) -> None:
    """How many of each row's scores reach that of its worst true label; NaN for a bad row. It needs no order."""
    for i in range(scores.shape[0]):
        worst, fine = np.inf, True
        for j in range(scores.shape[1]):
            score = np.float64(scores[i, j])
            candidate = score if truth[i, j] else np.inf
            worst = candidate if candidate < worst else worst
            fine &= (abs(score) < np.inf) & ((truth[i, j] == 0) | (truth[i, j] == 1))
        count = 0
        for j in range(scores.shape[1]):
            count += scores[i, j] >= worst
        out[i] = count if fine else np.nan
