"""``fastmetrics score`` from start to finish."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from fastmetrics._kernels.pool import get_num_threads
from fastmetrics.cli._batches import Batch, Source, batches, open_source, read_ahead
from fastmetrics.cli._errors import DataError, UsageError, printable
from fastmetrics.cli._files import File, find_files
from fastmetrics.cli._job import Job, make_job
from fastmetrics.cli._options import Options
from fastmetrics.cli._output import WRITERS
from fastmetrics.cli._result import make_result
from fastmetrics.cli._scoring import Scores

MOST_AHEAD = 16


def score(options: Options) -> int:
    if options.report:
        from fastmetrics.cli._html import write_report  # A missing library is named before the work.
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="fastmetrics-", dir=options.spill_dir)
        )
        files = find_files(options.files, scratch)
        _check_paths(options, files, scratch)
        job = make_job(options, (open_source(file, options, scratch) for file in files))
        scores = stack.enter_context(contextlib.closing(Scores(job)))
        reports, paired = None, dict[str, Any]()
        if options.scheduler is None:
            _score_here(job, files, scratch, scores)
        else:
            from fastmetrics.cli import _cluster

            with _cluster.connected(options.scheduler) as client:
                pieces = _pieces(options, files, None, _cluster.PIECE_ROWS)
                if job.holds_rows or options.report or options.best_threshold:
                    scores.add(_with_progress(_cluster.fetched(client, job, pieces), files))
                else:
                    reports, scores.dropped = _cluster.reports(job, pieces)
        if not (reports[0].rows if reports else scores.rows):
            raise DataError(f"No row is left to score: all {scores.dropped:,} have a missing value.")
        if reports is None:
            with _status("Computing"):
                reports, paired = scores.reports()
        result = make_result(job, reports, paired, scores.dropped, scores.evaluators)
        if options.report:
            with _status("Drawing"):
                write_report(options.report, result, scores, files)
    WRITERS[options.format](result)
    sys.stdout.flush()
    for own in result["requirements"]:
        if not own["passed"]:
            value = "undefined" if own["value"] is None else own["value"]
            print(
                printable(f"fastmetrics: {own['model']} fails {own['rule']}: it is {value}."), file=sys.stderr
            )
    return 0 if result["passed"] else 1


def _check_paths(options: Options, files: list[File], scratch: str) -> None:
    for file in files:
        if options.report and os.path.exists(options.report) and os.path.samefile(options.report, file.path):
            raise UsageError(f"--report {options.report} would overwrite the input. Name another file.")
        if options.scheduler is not None and os.path.dirname(file.path) == os.path.realpath(scratch):
            raise UsageError(f"A cluster cannot read {file.name}. Name files that its workers can see.")


def _pieces(options: Options, files: list[File], scratch: str | None, rows: int) -> Iterator[Source]:
    for file in files:
        yield from open_source(file, options, scratch).split(rows)


def _score_here(job: Job, files: list[File], scratch: str, scores: Scores) -> None:
    streams = (batches(job, piece) for piece in _pieces(job.options, files, scratch, job.batch_rows))
    parquet = all(file.is_parquet for file in files)  # DuckDB has threads of its own.
    batch_bytes = 8 * job.batch_rows * len(job.uses())
    window = min(max(job.options.memory_limit // (4 * batch_bytes), 2), MOST_AHEAD) if parquet else 2
    with read_ahead(streams, get_num_threads() if parquet else 2, window) as found:
        importlib.import_module("numba")  # It takes as long as reading millions of rows, so do both at once.
        scores.add(_with_progress(found, files))


def _with_progress(found: Iterator[Batch], files: list[File]) -> Iterator[Batch]:
    if not sys.stderr.isatty():
        yield from found
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        bar, rows = progress.add_task("Reading", total=sum(file.size for file in files)), 0
        for batch in found:
            yield batch
            rows += len(batch.truth)
            progress.update(bar, advance=batch.size, description=f"Read {rows:,} rows")


def _status(text: str) -> contextlib.AbstractContextManager[object]:
    if not sys.stderr.isatty():
        return contextlib.nullcontext()
    from rich.console import Console

    return Console(stderr=True).status(text)
