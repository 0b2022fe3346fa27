"""The same job on a Dask cluster, whose workers read the files."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import dask
from distributed import Client, Future

import fastmetrics as fm
from fastmetrics.cli._blocks import Block, read_blocks
from fastmetrics.cli._errors import DataError, Failure, UsageError, first_line
from fastmetrics.cli._job import Job
from fastmetrics.cli._models import Model
from fastmetrics.cli._options import Slicing
from fastmetrics.cli._refusals import explained
from fastmetrics.cli._scoring import Outcome, nothing_left, update
from fastmetrics.cli.reading._source import Source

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


class _Scored(NamedTuple):
    """What a worker has made of one piece."""

    evaluators: list[fm.Evaluator]
    """One for each of ``_slicings_and_models``."""
    dropped_rows: int


def _slicings_and_models(job: Job) -> list[tuple[Slicing, Model]]:
    return [(slicing, model) for slicing in job.options.slicings for model in job.models]


def _score_piece(job: Job, piece: Source) -> _Scored:
    pairs = _slicings_and_models(job)
    evaluators = [
        fm.Evaluator(job.metrics_of(model), memory_limit=None, **job.settings(model)) for _, model in pairs
    ]
    dropped_rows = 0
    for block in read_blocks(job, piece):
        dropped_rows += block.dropped_rows
        for (slicing, model), evaluator in zip(pairs, evaluators):
            update(evaluator, job, model, slicing, block)
    return _Scored(evaluators, dropped_rows)


def score_on_workers(job: Job, pieces: Iterable[Source]) -> Outcome:
    """The reports, with no row coming to this process."""
    # Inside a partial, the job is safe from Dask, which would take its tuples and strings for parts of a graph.
    scored = dask.persist(*(dask.delayed(partial(_score_piece, job, piece))() for piece in pieces))
    dropped_rows = sum(dask.compute(*(piece.dropped_rows for piece in scored)))
    reports: dict[Slicing, dict[str, fm.Report]] = {slicing: {} for slicing in job.options.slicings}
    for place, (slicing, model) in enumerate(_slicings_and_models(job)):
        with explained(job, model):
            reports[slicing][model.name] = fm.merge_on_dask([piece.evaluators[place] for piece in scored])
        if not reports[slicing][model.name].rows:
            raise nothing_left(dropped_rows)
    return Outcome(reports, {}, {}, dropped_rows)


def _read_piece(job: Job, piece: Source) -> list[Block]:
    return list(read_blocks(job, piece))


def read_on_workers(client: Client, job: Job, pieces: Iterable[Source]) -> Iterator[Block]:
    """The blocks in order, for the results that need all rows in one place."""
    threads = sum(client.nthreads().values())
    waiting: deque[Future] = deque()
    for piece in pieces:
        waiting.append(client.submit(partial(_read_piece, job, piece), pure=False))
        if len(waiting) > threads:
            yield from waiting.popleft().result()
    while waiting:
        yield from waiting.popleft().result()
