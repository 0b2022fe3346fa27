"""``fastmetrics run``: a Python program, started as ``python`` would start it, under acceleration."""

from __future__ import annotations

import argparse
import atexit
import builtins
import os
import runpy
import sys
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import fastmetrics as fm
from fastmetrics.cli._errors import UsageError
from fastmetrics.cli._options import Parser


class Program(NamedTuple):
    """A script's path or a module's name, with the arguments for it."""

    target: str
    is_module: bool
    arguments: list[str]
    report: bool


def find_program(argv: Sequence[str]) -> Program:
    parser = Parser(
        prog="fastmetrics run",
        usage="fastmetrics run [--report] (SCRIPT | -m MODULE) [ARGS...]",
        description="Run a Python program with fastmetrics behind scikit-learn's metrics and scorers.",
        epilog="The exit status is the program's.",
        allow_abbrev=False,
    )
    parser.add_argument("--report", action="store_true", help="at the end, list the calls on standard error")
    parser.add_argument("-m", action="store_true", dest="is_module", help="run a module, as python -m does")
    parser.add_argument("words", metavar="SCRIPT ARGS", nargs=argparse.REMAINDER, help="handed on unchanged")
    parsed = parser.parse_args(argv)
    words = parsed.words[1:] if parsed.words[:1] == ["--"] else parsed.words
    if not words:
        parser.error("Name the script to run")
    target, *arguments = words
    if not parsed.is_module and (os.path.isdir(target) or not os.access(target, os.R_OK)):
        raise UsageError(f"{target} is not a file that can be read.")
    return Program(target, parsed.is_module, arguments, parsed.report)


def run_accelerated(program: Program) -> None:
    """Acceleration is never undone, because the program's threads and exit handlers outlive this call."""
    acceleration = fm.accelerate_sklearn()
    if program.report:
        atexit.register(lambda: print(acceleration, file=sys.stderr))
    sys.argv = [program.target, *program.arguments]
    if program.is_module:
        _search_first(Path.cwd())
        runpy.run_module(program.target, run_name="__main__", alter_sys=True)
    else:
        _search_first(Path(program.target).resolve().parent)
        _run_script(os.path.abspath(program.target))


def _search_first(folder: Path) -> None:
    """Put the program's folder where Python has put this command's."""
    if sys.flags.safe_path:
        return
    replaced, sys.path[0] = sys.path[0], str(folder)
    if Path(replaced, "fastmetrics").is_dir():  # A clone that is not installed: workers must still find it.
        sys.path.append(replaced)


def _run_script(path: str) -> None:
    """``runpy.run_path`` would take ``__main__`` away again, while threads and exit handlers may need it."""
    loader = SourceFileLoader("__main__", path)
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins)
    exec(loader.source_to_code(loader.get_data(path), path), vars(main))
