"""Summarise partitions on the workers, and merge their subtotals in a tree."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import dask

from fastmetrics._inputs.elements import RowArguments, element_keys
from fastmetrics._inputs.groups import KeyColumns, key_columns
from fastmetrics._types import ArrayLike
from fastmetrics.evaluation._models import located_in
from fastmetrics.evaluation._plan import Plan
from fastmetrics.evaluation._report import Report
from fastmetrics.evaluation._stream_reports import report_of_totals
from fastmetrics.evaluation._subtotal import Subtotal
from fastmetrics.evaluation._totals import Totals, local_totals, no_totals
from fastmetrics.evaluation.distributed._exchange import WorkersStore, describe_rows
from fastmetrics.evaluation.distributed._partitions import in_a_tree, opaque, partitions, task

if TYPE_CHECKING:
    from dask.delayed import Delayed


def evaluate_on_dask(
    plan: Plan,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    w: ArrayLike | None,
    by: KeyColumns | None,
    query: ArrayLike | None,
    cluster: ArrayLike | None,
) -> Report:
    local_totals(plan)  # Refuses a metric that cannot be merged before any work is sent.
    keys = {} if by is None else element_keys(by) if plan.flatten else key_columns(by)
    given = {"sample_weight": w, "query": query, "cluster": cluster}
    optional = {name: column for name, column in given.items() if column is not None}
    shared = opaque(plan)
    subtotals = [
        task(_summarise, shared, number, list(keys), list(optional), *columns)
        for number, columns in enumerate(partitions([y_true, y_pred, *keys.values(), *optional.values()]))
    ]
    report = report_of_totals(totals_on_workers(plan, subtotals))
    if not report.rows:
        raise ValueError("y_true and y_pred are empty: at least one row is needed.")
    return report


def _summarise(
    plan: Plan,
    number: int,
    key_names: list[str],
    optional_names: list[str],
    y: Sequence[object],
    p: Sequence[object],
    *columns: ArrayLike,
) -> Subtotal | None:
    """One partition's subtotal; None if it is empty. ``columns`` has the keys, and then the optional arguments."""
    if not len(y) and not len(p):
        return None
    by = dict(zip(key_names, columns)) or None
    optional = dict(zip(optional_names, columns[len(key_names) :]))
    w, query, cluster = map(optional.get, ("sample_weight", "query", "cluster"))
    try:
        return _subtotal(plan, RowArguments(y, w, by, query, cluster), p)
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from None


def _subtotal(plan: Plan, given: RowArguments, p: ArrayLike) -> Subtotal | None:
    elements = None
    if plan.picks_elements:
        elements = plan.elements(given.y_true, in_any_order=plan.intervals is None)
        p, given = elements.prediction(p, "y_pred"), elements.arguments(*given[1:])
        if elements.all_ignored:
            return None
    y, w, by, query, cluster = given
    with located_in(elements):
        return local_totals(plan).plus_batch(y, p, w, by, query=query, cluster=cluster).snapshot()


def _without_rows(subtotal: Subtotal | None) -> Subtotal | None:
    return None if subtotal is None else subtotal.without_rows()


def _merge(plan: Plan, *subtotals: Subtotal | None) -> Subtotal | None:
    totals = local_totals(plan)
    for subtotal in filter(None, subtotals):
        totals = totals.plus(subtotal)
    return totals.snapshot()


def totals_on_workers(plan: Plan, subtotals: list[Delayed]) -> Totals:
    """The sum of delayed subtotals, whose stored rows stay where they are."""
    stores_rows, shared = any(kind.stores_rows for kind in plan.kinds.values()), opaque(plan)
    if stores_rows:
        subtotals = list(dask.persist(*subtotals))  # Their rows are needed twice more.
    whole = in_a_tree(
        partial(task, _merge, shared), [task(_without_rows, subtotal) for subtotal in subtotals]
    )
    descriptions = [task(describe_rows, subtotal) for subtotal in subtotals if stores_rows]
    merged, *described = dask.compute(whole, *descriptions)

    totals = no_totals(plan, lambda name: WorkersStore(name, subtotals, described, whole))
    return totals if merged is None else totals.plus(merged)
