"""A whole new kind of summary in one module, for test_new_kind.py: the smallest absolute error."""

from functools import partial

import numpy as np

from fastmetrics._summaries.kind import Columns
from fastmetrics._summaries.mergeable import Mergeable
from fastmetrics._summaries.sums.losses import ABSOLUTE


class Closeness(Mergeable):
    """Each slot's largest 1 / (1 + error), so that a slot without rows holds 0."""

    name, reads = "closeness", "numbers"

    def read(self, batch):
        y, p = batch.numbers
        return Columns(y, p, batch.weights, partial(ABSOLUTE.check, y, p, batch.weights), accepted=None)

    def summarise(self, columns, bounds):
        columns.check()
        weights = np.ones(len(columns.y)) if columns.w is None else columns.w[:]
        closeness = (weights > 0) / (1 + np.abs(columns.y[:] - columns.p[:]))
        return np.maximum.reduceat(closeness, [0] if bounds is None else bounds[:-1])

    def add(self, a, b):
        return np.maximum(a, b)


def smallest_error(closeness, context):
    return 1 / closeness - 1
