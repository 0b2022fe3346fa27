"""The same job on a Dask cluster, whose workers read the files."""

from __future__ import annotations

import contextlib
import copy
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
from fastmetrics.cli._random_rows import RandomRows
from fastmetrics.cli._refusals import explained
from fastmetrics.cli._scoring import CALIBRATION, Purpose, Scorer
from fastmetrics.cli.reading._integers import HugeIntegers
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
        except (Failure, HugeIntegers):
            raise
        except Exception as error:
            raise DataError(
                f"The cluster failed: {first_line(error)}. Its workers need this fastmetrics and the same paths."
            ) from None


class _Outline(NamedTuple):
    """All that the client needs of a worker's ``Scorer``, but for the evaluators."""

    rows: int
    dropped_rows: int
    calibrated_models: set[str]


def _score_piece(job: Job, piece: Source) -> Scorer:
    scorer = Scorer(job, on_worker=True)
    scorer.add(read_blocks(job, piece))
    return scorer


def _outline(scorer: Scorer) -> _Outline:
    return _Outline(scorer.rows, scorer.dropped_rows, set(scorer.calibrations))


def _evaluator(model: str, purpose: Purpose, scorer: Scorer) -> fm.Evaluator:
    return scorer.evaluators[model][purpose]


def _one_sample(first: RandomRows, *others: RandomRows) -> RandomRows:
    sample = copy.deepcopy(first)
    for other in others:
        sample.merge(other)
    return sample


def score_on_workers(scorer: Scorer, pieces: Iterable[Source]) -> None:
    """Fill a new scorer with the sum of the workers' scorers. The rows stay with them."""
    job = scorer.job
    # Inside a partial, the job is safe from Dask, which would take its tuples and strings for parts of a graph.
    scorers = dask.persist(*(dask.delayed(partial(_score_piece, job, piece))() for piece in pieces))
    outlines = dask.compute(*map(dask.delayed(_outline), scorers))
    scorer.rows = sum(outline.rows for outline in outlines)
    scorer.dropped_rows = sum(outline.dropped_rows for outline in outlines)
    if job.plots_residuals:
        scorer.random_rows = dask.delayed(_one_sample)(*(each.random_rows for each in scorers)).compute()
    for model in job.models:
        evaluators = scorer.evaluators[model.name]
        if not all(model.name in outline.calibrated_models for outline in outlines):
            evaluators.pop(CALIBRATION, None)
        for purpose in evaluators:
            pick = dask.delayed(partial(_evaluator, model.name, purpose))
            with explained(job, model):
                evaluators[purpose] = fm.merge_on_dask([pick(each) for each in scorers])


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
