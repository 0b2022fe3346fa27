"""The same job on a Dask cluster, whose workers read the files."""

from __future__ import annotations

import contextlib
import operator
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import dask
from distributed import Client

import fastmetrics as fm
from fastmetrics.cli._batches import Batch, Source, batches
from fastmetrics.cli._errors import DataError, Failure, UsageError, first_line
from fastmetrics.cli._job import Job
from fastmetrics.cli._scoring import explained
from fastmetrics.evaluation._dask import report_of_parts
from fastmetrics.evaluation._partitions import opaque, task
from fastmetrics.evaluation._plan import Plan
from fastmetrics.evaluation._totals import Totals, part_of

PIECE_ROWS = 1 << 22


@contextlib.contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        client = Client(address)
    except (OSError, ValueError) as error:
        raise UsageError(f"--scheduler {address} cannot be reached: {first_line(error)}.") from None
    with client:
        if not client.nthreads():
            raise UsageError(f"--scheduler {address} has no workers. Start some first.")
        try:
            yield client
        except Failure:
            raise
        except Exception as error:
            raise DataError(
                f"The cluster failed: {first_line(error)}. Its workers need this fastmetrics and the same paths."
            ) from None


def _summarise(job: Job, plans: list[Plan], piece: Source) -> list[Any]:
    """Each model's part, and then the number of dropped rows."""
    totals, dropped = [Totals(plan) for plan in plans], 0
    for batch in batches(job, piece):
        dropped += batch.dropped
        for model, own, pred in zip(job.models, totals, batch.preds) if len(batch.truth) else ():
            with explained(job, model, [batch]):
                own.absorb(
                    part_of(own.plan, batch.truth, pred, batch.weight, batch.by, own.matrix), borrowed=True
                )
    return [*(own.part() for own in totals), dropped]


def reports(job: Job, pieces: Iterable[Source]) -> tuple[list[fm.Report], int]:
    """Each model's report and the number of dropped rows. No row comes to this process."""
    plans = [Plan(job.computed(model, job.metrics), **job.settings(model)) for model in job.models]
    shared = opaque(job), opaque(plans)
    done = dask.persist(*(task(_summarise, *shared, opaque(piece)) for piece in pieces))
    dropped = sum(dask.compute(*(task(operator.getitem, own, -1) for own in done)))
    found = []
    for at, (model, plan) in enumerate(zip(job.models, plans)):
        with explained(job, model):
            found.append(report_of_parts(plan, [task(operator.getitem, own, at) for own in done]))
    return found, dropped


def _read(job: Job, piece: Source) -> list[Batch]:
    return list(batches(job, piece))


def fetched(client: Any, job: Job, pieces: Iterable[Source]) -> Iterator[Batch]:
    """The batches in order, for the results that need all rows in one place."""
    window, shared = sum(client.nthreads().values()), opaque(job)
    waiting: deque[Any] = deque()
    for piece in pieces:
        waiting.append(client.compute(task(_read, shared, opaque(piece))))
        if len(waiting) > window:
            yield from waiting.popleft().result()
    while waiting:
        yield from waiting.popleft().result()
