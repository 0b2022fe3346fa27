"""``fastmetrics score`` from start to finish."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import tempfile
from collections.abc import Iterator

import fastmetrics as fm
from fastmetrics.cli._blocks import read_blocks
from fastmetrics.cli._errors import UsageError, listed, printable
from fastmetrics.cli._job import Job, make_job
from fastmetrics.cli._options import Options
from fastmetrics.cli._scoring import Scorer
from fastmetrics.cli._sources import Sources, joined_sources, plain_sources
from fastmetrics.cli.output._formats import WRITERS
from fastmetrics.cli.output._gates import failure
from fastmetrics.cli.output._progress import status, with_progress
from fastmetrics.cli.output._result import make_result
from fastmetrics.cli.output._schema import Result
from fastmetrics.cli.reading._ahead import read_ahead
from fastmetrics.cli.reading._files import File, find_files
from fastmetrics.cli.reading._integers import HugeIntegers
from fastmetrics.cli.reading._source import Source

_MOST_PIECES_AHEAD = 16


def score(options: Options) -> int:
    """Write the results, and return the exit status."""
    if options.report:  # A missing library is named before the work.
        importlib.import_module("fastmetrics.cli.output._html")
    with tempfile.TemporaryDirectory(prefix="fastmetrics-", dir=options.spill_dir) as scratch:
        files = find_files(options.files, scratch, "rows" if options.truth_file is None else "models")
        sources = _sources(options, files, scratch)
        job, result = make_job(sources, scratch), None
        if options.ci and job.holds_rows:
            names = listed([metric.key for metric in job.needing_all_rows])
            print(
                printable(
                    f"fastmetrics: note: all rows are held in memory, whatever the limit, for {names}."
                ),
                file=sys.stderr,
            )
        while result is None:
            try:
                result = _result(job, sources, scratch, files)
            except HugeIntegers as found:
                job = job.with_integers(found)
    WRITERS[options.format](result)
    sys.stdout.flush()
    for check in result["requirements"]:
        if not check["passed"]:
            print(printable(f"fastmetrics: {failure(check)}"), file=sys.stderr)
    return 0 if result["passed"] else 1


def _result(job: Job, sources: Sources, scratch: str, files: list[File]) -> Result:
    """Score all rows, and write any report."""
    options = job.options
    with contextlib.closing(Scorer(job)) as scorer, contextlib.ExitStack() as connection:
        if options.scheduler is None:
            _score_here(job, sources, scratch, scorer)
        else:
            _score_on_cluster(job, sources, options.scheduler, scorer, connection)
        with status("Computing intervals" if options.ci else "Computing"):
            outcome = scorer.finish()
        result = make_result(job, outcome)
        if options.report:
            from fastmetrics.cli.output._html import write_report

            with status("Drawing"):
                write_report(options.report, result, scorer, outcome.overall, files)
    return result


def _sources(options: Options, files: list[File], scratch: str) -> Sources:
    _check_paths(options, files, scratch)
    if options.truth_file is None:
        return plain_sources(options, files, scratch)
    truth_files = find_files([options.truth_file], scratch, role="truth")
    _check_paths(options, truth_files, scratch)
    with status("Joining"):
        return joined_sources(options, truth_files, files, scratch)


def _check_paths(options: Options, files: list[File], scratch: str) -> None:
    for file in files:
        if options.report and os.path.exists(options.report) and os.path.samefile(options.report, file.path):
            raise UsageError(f"--report {options.report} would overwrite the input. Name another file.")
        is_piped = os.path.dirname(file.path) == os.path.realpath(scratch)
        if options.scheduler is not None and is_piped:
            raise UsageError(f"A cluster cannot read {file.name}. Name files that its workers can see.")


def _pieces(sources: Sources, scratch: str | None, rows: int) -> Iterator[Source]:
    for source in sources.open(scratch):
        yield from source.split(rows)


def _score_here(job: Job, sources: Sources, scratch: str, scorer: Scorer) -> None:
    files = sources.files
    if not any(file.is_text for file in files):
        block_bytes = 8 * job.block_rows * len(job.uses)
        affordable = job.options.memory_limit // 4 // block_bytes
        threads, window = fm.get_num_threads(), min(max(affordable, 2), _MOST_PIECES_AHEAD)
    else:
        threads, window = 2, 2  # DuckDB brings threads to each file.
    streams = (read_blocks(job, piece) for piece in _pieces(sources, scratch, job.block_rows))
    with read_ahead(streams, threads, window) as blocks:
        importlib.import_module("numba")  # It takes as long as reading millions of rows, so do both at once.
        scorer.add(with_progress(blocks, files))


def _score_on_cluster(
    job: Job, sources: Sources, address: str, scorer: Scorer, connection: contextlib.ExitStack
) -> None:
    """The connection is left open, since results and plots are computed from rows on the workers."""
    from fastmetrics.cli import _cluster

    client = connection.enter_context(_cluster.connected(address))
    pieces = _pieces(sources, None, _cluster.PIECE_ROWS)
    if job.holds_rows:
        scorer.add(with_progress(_cluster.read_on_workers(client, job, pieces), sources.files))
    else:
        with status("Scoring on the cluster"):
            _cluster.score_on_workers(scorer, pieces)
