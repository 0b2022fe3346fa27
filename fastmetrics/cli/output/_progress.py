"""Signs of life on standard error, if that is a terminal."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator

from fastmetrics.cli._blocks import Block
from fastmetrics.cli.reading._files import File


def with_progress(blocks: Iterator[Block], files: list[File]) -> Iterator[Block]:
    if not sys.stderr.isatty():
        yield from blocks
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        bar = progress.add_task("Reading", total=sum(file.size for file in files))
        rows = 0
        for block in blocks:
            yield block
            rows += block.rows
            progress.update(bar, advance=block.file_bytes, description=f"Read {rows:,} rows")


@contextlib.contextmanager
def status(text: str) -> Iterator[None]:
    """For a step whose length is unknown."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), text, TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        progress.add_task(text, total=None)
        yield
