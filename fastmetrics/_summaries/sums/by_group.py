"""Sums of row losses for each group, from rows in any order."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import FLOAT64, Column, converted_if_few
from fastmetrics._inputs.limits import refuse_size
from fastmetrics._inputs.tables import filled_table
from fastmetrics._kernels import groups as loops
from fastmetrics._kernels import losses
from fastmetrics._summaries.slots import INPUT_CHANGED
from fastmetrics._summaries.sums.adding import WITH_LOGARITHMS, Sum, compiled
from fastmetrics._types import Array


def losses_by_group(of: Sum, y: Column, p: Column, w: Column | None, groups: Column, sizes: Array) -> Array:
    """The state of checked, native vectors with a slot for each group. See ``needs_more_care``."""
    refuse_size(len(sizes) * of.width, "A sum for each group and output")
    param, in_two_steps = of.params.item(0), of.loss in WITH_LOGARITHMS
    add = compiled(loops.losses_by_group, loss=losses.given if in_two_steps else of.loss)

    def fill(rows: slice, table: Array) -> None:
        truth, pred = converted_if_few(y[rows], FLOAT64), converted_if_few(p[rows], FLOAT64)
        if in_two_steps:
            values = np.empty(len(pred))
            compiled(loops.each_loss, **of.bindings[0])(truth, pred, param, values)
            truth = pred = values
        if not add(groups[rows], truth, pred, None if w is None else w[rows], param, table):
            raise RuntimeError(INPUT_CHANGED)

    table = filled_table(fill, len(y), (len(sizes), 2 if w is None else 4), FLOAT64)
    state = np.empty((len(sizes), 1, 2))
    with np.errstate(all="ignore"):
        state[:, 0, 0] = table[:, 0] + table[:, 1]
        state[:, 0, 1] = sizes if w is None else table[:, 2] + table[:, 3]
    return state


def needs_more_care(of: Sum, state: Array) -> Array:
    """Which groups of such a state have values so extreme that their rows must be summed the usual way."""
    fields = state[:, 0].T
    fine = np.isfinite(fields[0]) if of.scaling is None else of.scaling.safe(fields)
    return ~(fine & np.isfinite(fields[1]))
