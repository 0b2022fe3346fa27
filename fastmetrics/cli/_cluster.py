"""The same job on a Dask cluster, whose workers read the files."""

from __future__ import annotations

import contextlib
import operator
from collections import deque
from collections.abc import Iterable, Iterator

import dask
from distributed import Client, Future

import fastmetrics as fm
from fastmetrics.cli._blocks import Block, read_blocks
from fastmetrics.cli._errors import DataError, Failure, UsageError, first_line
from fastmetrics.cli._job import Job
from fastmetrics.cli._refusals import explained
from fastmetrics.cli._scoring import Outcome, evaluator_metrics, nothing_left
from fastmetrics.cli.reading._reader import Reader
from fastmetrics.evaluation.distributed._partitions import opaque, task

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


def _fill(job: Job, piece: Reader) -> tuple[dict[str, fm.Evaluator], int]:
    """On a worker: each model's evaluator of one piece, and the number of dropped rows."""
    evaluators = {
        model.name: fm.Evaluator(evaluator_metrics(job, model), memory_limit=None, **job.settings(model))
        for model in job.models
    }
    dropped_rows = 0
    for block in read_blocks(job, piece):
        dropped_rows += block.dropped_rows
        for model in job.models:
            with explained(job, model, [block]):
                evaluators[model.name].update(
                    block.truth,
                    block.predictions[model.name],
                    sample_weight=block.weight,
                    by=block.by or None,
                )
    return evaluators, dropped_rows


def score_on_workers(job: Job, pieces: Iterable[Reader]) -> Outcome:
    """The reports, with no row coming to this process."""
    shared = opaque(job)
    filled = dask.persist(*(task(_fill, shared, opaque(piece)) for piece in pieces))
    by_model = [task(operator.getitem, pair, 0) for pair in filled]
    dropped_rows = sum(dask.compute(*(task(operator.getitem, pair, 1) for pair in filled)))
    reports = {}
    for model in job.models:
        evaluators = [task(operator.getitem, of_piece, opaque(model.name)) for of_piece in by_model]
        with explained(job, model):
            reports[model.name] = fm.merge_on_dask(evaluators)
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
