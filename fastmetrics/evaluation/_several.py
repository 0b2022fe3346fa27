"""Several evaluators together: those of one model on Dask workers, and those of rival models."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from fastmetrics.evaluation._board import Leaderboard, Name
from fastmetrics.evaluation._evaluator import Evaluator, plan_of, subtotal_for
from fastmetrics.evaluation._stream_reports import reports_with_intervals
from fastmetrics.evaluation.intervals.holm import adjust

if TYPE_CHECKING:
    from dask.delayed import Delayed


def compare_evaluators(evaluators: Mapping[Name, Evaluator], baseline: Hashable) -> Leaderboard:
    """Give what ``leaderboard`` gives with ``ci``, for models whose rows came in batches.

    Parameters
    ----------
    evaluators : dict of Evaluator
        By the model's name. All have the same metrics and options, with ``ci`` and ``keep=["rows"]``, and have
        had the same rows in the same order.
    baseline : hashable
        The name of the model that the others are compared with.

    Returns
    -------
    Leaderboard
        Each model's ``Report`` by its name, with the paired differences. It is made within the memory limits.

    Examples
    --------
    >>> evaluators = {name: fm.Evaluator("accuracy", ci=0.95, keep=["rows"]) for name in ("old", "new")}
    >>> for y in ([0, 1, 1], [1, 0, 1]):
    ...     _ = evaluators["old"].update(y, [1, 1, 1])
    ...     _ = evaluators["new"].update(y, y)
    >>> fm.compare_evaluators(evaluators, "old").differences["new"]["accuracy"].p_value
    0.5
    """
    if not isinstance(evaluators, Mapping):
        raise ValueError(
            f"evaluators must be a dictionary by the models' names, got {type(evaluators).__name__}."
        )
    names = list(evaluators)
    if baseline not in evaluators:
        raise ValueError(f"baseline={baseline!r} is not among the models {names!r:.200}.")
    place = list[Hashable](names).index(baseline)
    plans = [plan_of(evaluator) for evaluator in evaluators.values()]
    for plan in plans:
        if plan.intervals is None or "rows" not in plan.keep:
            raise ValueError("Paired tests need evaluators that were made with ci and keep=['rows'].")
        plans[0].refuse_other(plan, "be compared", but_for="keep")
    with contextlib.ExitStack() as locks:
        # In one order, so that two calls cannot deadlock.
        for evaluator in sorted(evaluators.values(), key=id):
            locks.enter_context(evaluator._lock)
        totals = [evaluator._totals() for evaluator in evaluators.values()]
        if not all(of_model.rows for of_model in totals):
            raise ValueError("An evaluator has no rows: at least one is needed.")
        reports, comparisons = reports_with_intervals(totals, place)
    # With its p-value of 1, the baseline sorts last, where it changes no other model's correction.
    adjust([*comparisons[:place], *comparisons[place + 1 :], comparisons[place]], len(names) - 1)
    board = Leaderboard(dict(zip(names, reports)), plans[0].metrics)
    board.baseline, board.differences = baseline, dict(zip(names, comparisons))
    return board


def merge_on_dask(evaluators: Sequence[Delayed]) -> Evaluator:
    """Merge many evaluators that Dask workers have filled. Their rows stay on the workers.

    This is for rows that are no Dask array or frame, such as files that each task reads batch by batch.

    Parameters
    ----------
    evaluators : list of dask.delayed
        Each gives an ``Evaluator``, and all have the same metrics and options. Make them with
        ``memory_limit=None``, since a spill file cannot move to another worker and Dask has limits of its own.

    Returns
    -------
    Evaluator
        One of all the rows. Its results, curves and thresholds are computed on the workers, so use it while
        the client is open. Saving it, merging it or adding rows brings the stored rows to this process.

    Examples
    --------
    >>> import dask
    >>> def score(y, p):
    ...     return fm.Evaluator(["roc_auc"], memory_limit=None).update(y, p)
    >>> parts = [dask.delayed(score)([0, 1], [0.1, 0.8]), dask.delayed(score)([1, 0], [0.4, 0.6])]
    >>> merged = fm.merge_on_dask(parts)
    >>> merged.result()["roc_auc"], merged.best_threshold().threshold
    (0.75, 0.25)
    """
    import dask

    from fastmetrics.evaluation.distributed._graph import totals_on_workers
    from fastmetrics.evaluation.distributed._partitions import opaque, task

    if not evaluators:
        raise ValueError("evaluators is empty: at least one is needed.")
    filled = dask.persist(*evaluators)
    plan = task(plan_of, filled[0]).compute()
    shared = opaque(plan)
    subtotals = [task(subtotal_for, shared, evaluator) for evaluator in filled]
    merged = Evaluator.__new__(Evaluator)
    merged._start(totals_on_workers(plan, subtotals), math.inf, None)
    return merged
