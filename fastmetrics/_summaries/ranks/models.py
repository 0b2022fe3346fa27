"""Many models' scores for the same few rows, ranked as the slots of a few kernel calls."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastmetrics._kernels.pool import run_chunks
from fastmetrics._summaries.ranks.batching import DIRECT_ROWS
from fastmetrics._summaries.ranks.points import points_of
from fastmetrics._summaries.ranks.records import ExtraSums, safe_scale
from fastmetrics._summaries.ranks.scores import Scored, as_scores
from fastmetrics._summaries.slots import Check
from fastmetrics._types import Array


def records_of_models(
    flags: Array, scores: Sequence[Array], weights: Array | None, check: Check, extras: ExtraSums
) -> Array:
    """A record for each model. One by one, their kernels are so short that threads would queue for the GIL."""
    rows = len(flags)
    at_once = min(DIRECT_ROWS // rows, len(scores))
    all_flags = np.tile(flags.astype(np.uint8), at_once)
    all_weights = None if weights is None else np.tile(weights * safe_scale(weights.max()), at_once)
    bounds = np.arange(at_once + 1, dtype=np.int64) * rows

    def of_some(first: int, last: int) -> Array:
        joined = as_scores(np.concatenate(scores[first:last]))
        scored = Scored(all_flags, joined, all_weights, check).part(0, len(joined))
        return extras.measure(points_of(scored, bounds[: last - first + 1], with_keys=False))

    return np.concatenate(run_chunks(of_some, len(scores), at_once))
