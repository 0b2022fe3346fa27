"""``evaluate`` for large images: a slab at a time, through the totals of a stream."""

from __future__ import annotations

from fastmetrics._inputs.groups import KeyColumns
from fastmetrics._inputs.slabs import slabs_of
from fastmetrics._kernels.pool import run
from fastmetrics._types import ArrayLike
from fastmetrics.evaluation._plan import Plan
from fastmetrics.evaluation._report import Report
from fastmetrics.evaluation._stream_reports import report_of_totals
from fastmetrics.evaluation._subtotal import Subtotal
from fastmetrics.evaluation._totals import Totals, local_totals


def report_in_slabs(
    plan: Plan, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None, by: KeyColumns | None
) -> Report | None:
    """The report, without intervals; None if the rows must be read all at once."""
    slabs = slabs_of(y_true, y_pred, sample_weight, by, plan.ignore_label is not None)
    if not slabs or any(kind.stores_rows for kind in plan.kinds.values()):
        return None
    totals: Totals

    def subtotal_of(index: int) -> Subtotal | None:
        y, p, w, keys = slabs[index]
        elements = plan.elements(y)
        if elements.all_ignored:
            return None
        rows, empty = elements.arguments(w, keys, None, None), local_totals(plan)
        batch = empty.read(rows.y_true, elements.prediction(p, "y_pred"), rows.sample_weight, None, None)
        return empty.subtotal_of(batch, plan.rows_of(batch), rows.by)

    def add(subtotal: Subtotal | None) -> None:
        nonlocal totals
        if subtotal is not None:
            totals = totals.plus(subtotal)

    try:
        totals = local_totals(plan)
        run(subtotal_of, len(slabs), then=add)
        return report_of_totals(totals) if totals.rows else None
    except ValueError:
        # A stream takes less than one call does, and would name a bad value's place in a slab.
        return None
