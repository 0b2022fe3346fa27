"""A user's function of all of a slot's rows."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from fastmetrics._inputs.arrays import cut
from fastmetrics._inputs.batch import Batch, Reads
from fastmetrics._summaries.kind import Columns
from fastmetrics._summaries.resampling import Design, Replicates, Resampler, WeightedResampler
from fastmetrics._summaries.user_functions import call_user, user_columns, wrong_shape
from fastmetrics._summaries.whole_rows.kind import WholeRows
from fastmetrics._types import Array

MAX_WHOLE = 2**52
"""Sums of whole numbers are exact in float64 up to twice this."""


class WholeFunction(WholeRows):
    def __init__(self, metric: str, function: Callable[..., object], reads: Reads) -> None:
        self.name, self.reads = f"function:{reads}:{metric}", reads
        self._metric, self._function = metric, function

    def read(self, batch: Batch) -> Columns:
        columns = user_columns(batch, self.reads)
        columns.check()
        return columns

    def summarise(self, columns: Columns, bounds: Array | None) -> Array:
        values = []
        for start, stop in pairwise([0, len(columns.y)] if bounds is None else bounds.tolist()):
            w = cut(columns.w, start, stop)
            value = self._value(columns.y[start:stop], columns.p[start:stop], w)
            if math.isnan(value) and (w is None or w.any()):
                rows = "all rows" if bounds is None else f"a group of {stop - start:,} rows"
                raise ValueError(f"The metric {self._metric!r} gave NaN for {rows}.")
            values.append(value)
        return np.array(values)[:, None]

    def resampler(self, columns: Columns, summary: Array, design: Design) -> Resampler[Array]:
        y, p = columns.y[:], columns.p[:]
        one_call_at_a_time = threading.Lock()  # The function need not be safe on several threads.

        # A row stands for so many observations, each of which has this weight.
        observations: Array = np.ones(len(y))
        weight: Array = np.ones(len(y))
        if columns.w is not None and design.repeats:
            observations = columns.w[:]
        elif columns.w is not None:
            observations, weight = columns.w[:] > 0, np.where(columns.w[:] > 0, columns.w[:], 1)

        def of_replicate(weights: Array, replicate: Replicates) -> Array:
            """Rows are repeated as often as they were drawn, unless the function takes weights anyway."""
            values, times_drawn = [], np.rint(weights / weight)
            generator = np.random.RandomState(replicate.keys[0])
            for start, stop in pairwise(design.bounds.tolist()):
                drawn = times_drawn[start:stop]
                if not replicate.leave_out:
                    drawn = _with_total(drawn, observations[start:stop].sum(), generator)
                if columns.w is None:
                    rows, w = np.arange(start, stop).repeat(drawn.astype(np.int64)), None
                else:
                    rows = start + np.flatnonzero(drawn)
                    w = drawn[drawn != 0] * weight[rows]
                with one_call_at_a_time:
                    values.append(self._value(y[rows], p[rows], w))
            return np.array(values)[:, None]

        return WeightedResampler(of_replicate, design)

    def _value(self, y: Array, p: Array, w: Array | None) -> float:
        if not (len(y) if w is None else w.any()):
            return math.nan
        result = call_user(self._metric, self._function, y, p, **({} if w is None else {"sample_weight": w}))
        if result.size != 1:
            raise wrong_shape(self._metric, result, "one number")
        return result.item()


def _with_total(drawn: Array, total: float, generator: np.random.RandomState) -> Array:
    """Drop or repeat random draws until there are ``total``.

    Poisson draws vary the number of rows, which would pass for uncertainty about a metric that is a sum.
    """
    drawn = drawn.copy()
    while drawn.any() and total < MAX_WHOLE and (missing := total - drawn.sum()):
        rows = np.flatnonzero(drawn)
        changes = generator.multinomial(int(abs(missing)), drawn[rows] / drawn.sum())
        drawn[rows] = np.maximum(drawn[rows] + np.sign(missing) * changes, 0)
    return drawn
