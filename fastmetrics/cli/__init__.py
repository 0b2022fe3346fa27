"""The ``fastmetrics`` command. See docs/cli.md.

A run goes through these modules, in the order that ``_command`` calls them:

1. ``_options`` parses the arguments (``_rules`` the gates), and ``reading`` finds and opens the files.
   ``_sources`` finds the models in them, and joins them to a ``--truth-file``.
2. ``_sample`` reads the first rows. From them ``_models`` and ``_task`` work out what the columns hold, and
   ``_metrics`` what to compute. The outcome is a ``Job``.
3. ``_blocks`` reads all rows as the job needs them, and ``_scoring`` or ``_cluster`` feeds them to the library.
   ``_refusals`` puts the library's errors in terms of files, columns and rows.
4. ``output`` turns the reports into one result, tests the gates on it, and writes that in each format.

The other subcommand, ``run``, is all in ``_run``.
"""

from __future__ import annotations

import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from fastmetrics.cli._errors import DataError, Failure, UsageError, printable
from fastmetrics.cli._options import Options, parse
from fastmetrics.cli._run import find_program, run_accelerated

# The extra of pyproject.toml that brings each optional library.
_EXTRAS = {
    "dask": "dask",
    "distributed": "dask",
    "duckdb": "cli",
    "jinja2": "cli",
    "matplotlib": "cli",
    "pyarrow": "cli",
    "rich": "cli",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. Without ``argv``, the process is taken to exist for it alone."""
    arguments = sys.argv[1:] if argv is None else argv
    if arguments and arguments[0] == "run":
        return _run(arguments[1:])
    try:
        options = parse(argv)
        if argv is None:
            _prepare_process(options)
        from fastmetrics.cli._command import score  # Only now, so that --help needs no heavy library.

        return score(options)
    except Failure as error:
        return _fail(error)
    except ModuleNotFoundError as error:
        name = (error.name or "").partition(".")[0]
        if name not in _EXTRAS:
            raise
        return _fail(UsageError(f"This needs {name}, of the extra '{_EXTRAS[name]}': pip install {name}"))
    except BrokenPipeError:  # The reader, such as head, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(DataError(str(error)))
    except MemoryError:
        return _fail(
            DataError("Out of memory. Lower --memory-limit, or leave out metrics that need all rows.")
        )
    except KeyboardInterrupt:
        return 130
    finally:
        if argv is None:
            gc.freeze()  # Or leaving would search all of Numba for cycles.


def _run(arguments: Sequence[str]) -> int:
    """The process belongs to the user's program, so its errors, signals and warnings are left as they are."""
    try:
        program = find_program(arguments)
    except UsageError as error:
        return _fail(error)
    run_accelerated(program)
    return 0


class _HideUnusedLibraries:
    """Hides pandas and SciPy, which PyArrow and Numba import wherever they are installed."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in ("pandas", "scipy"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def _prepare_process(options: Options) -> None:
    """Clean up when terminated, and spare a short run what would take a third of its time."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    warnings.formatwarning = lambda message, *_, **__: f"fastmetrics: warning: {printable(str(message))}\n"
    gc.set_threshold(200_000)
    if options.scheduler is None:
        sys.meta_path.insert(0, _HideUnusedLibraries())


def _fail(error: Failure) -> int:
    print(f"fastmetrics: {printable(str(error))}", file=sys.stderr)
    return error.status
