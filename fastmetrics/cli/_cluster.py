"""The same job on a Dask cluster, whose workers read the files."""

from __future__ import annotations

import contextlib
import operator
from collections import deque
from collections.abc import Iterable, Iterator

import dask
from distributed import Client, Future

from fastmetrics.cli._blocks import Block, read_blocks
from fastmetrics.cli._errors import DataError, Failure, UsageError, first_line
from fastmetrics.cli._job import Job
from fastmetrics.cli._refusals import explained
from fastmetrics.cli._scoring import Outcome, evaluator_metrics, nothing_left
from fastmetrics.cli.reading._reader import Reader
from fastmetrics.evaluation._dask import report_of_parts
from fastmetrics.evaluation._partitions import opaque, task
from fastmetrics.evaluation._plan import Plan
from fastmetrics.evaluation._totals import Part, Totals, part_of

PIECE_ROWS = 1 << 22


@contextlib.contextmanager
def connected(address: str) -> Iterator[Client]:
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


def _summarise(job: Job, plans: dict[str, Plan], piece: Reader) -> tuple[dict[str, Part | None], int]:
    """On a worker: each model's summary of one piece, and the number of dropped rows."""
    totals = {name: Totals(plan) for name, plan in plans.items()}
    dropped_rows = 0
    for block in read_blocks(job, piece):
        dropped_rows += block.dropped_rows
        if not block.rows:
            continue
        for model in job.models:
            total, prediction = totals[model.name], block.predictions[model.name]
            with explained(job, model, [block]):
                part = part_of(
                    total.plan, block.truth, prediction, block.weight, block.by or None, total.matrix
                )
                total.absorb(part, borrowed=True)
    return {name: total.part() for name, total in totals.items()}, dropped_rows


def score_on_workers(job: Job, pieces: Iterable[Reader]) -> Outcome:
    """The reports, with no row coming to this process."""
    plans = {model.name: Plan(evaluator_metrics(job, model), **job.settings(model)) for model in job.models}
    shared = opaque(job), opaque(plans)
    summarised = dask.persist(*(task(_summarise, *shared, opaque(piece)) for piece in pieces))
    summaries = [task(operator.getitem, pair, 0) for pair in summarised]
    dropped_rows = sum(dask.compute(*(task(operator.getitem, pair, 1) for pair in summarised)))
    reports = {}
    for model in job.models:
        parts = [task(operator.getitem, by_model, opaque(model.name)) for by_model in summaries]
        with explained(job, model):
            reports[model.name] = report_of_parts(plans[model.name], parts)
        if not reports[model.name].rows:
            raise nothing_left(dropped_rows)
    return Outcome(reports, {}, {}, dropped_rows)


def _read(job: Job, piece: Reader) -> list[Block]:
    return list(read_blocks(job, piece))


def read_on_workers(client: Client, job: Job, pieces: Iterable[Reader]) -> Iterator[Block]:
    """The blocks in order, for the results that need all rows in one place."""
    threads, shared = sum(client.nthreads().values()), opaque(job)
    waiting: deque[Future] = deque()
    for piece in pieces:
        waiting.append(client.compute(task(_read, shared, opaque(piece))))
        if len(waiting) > threads:
            yield from waiting.popleft().result()
    while waiting:
        yield from waiting.popleft().result()
