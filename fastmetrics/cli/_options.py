"""The arguments, and every check that needs no data."""

from __future__ import annotations

import argparse
import math
import operator
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias

import fastmetrics as fm
from fastmetrics.cli._errors import UsageError
from fastmetrics.evaluation._evaluator import parse_size
from fastmetrics.evaluation._threshold import Goal

Options: TypeAlias = argparse.Namespace

COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}

_EXAMPLES = """examples:
  fastmetrics score 'preds/*.parquet' --truth clicked --pred old --pred new --by country
  fastmetrics score preds.csv --truth y --pred old --pred new --baseline old --ci 0.95
  fastmetrics score preds.csv --truth y --pred p --require 'roc_auc>=0.8' --report out.html
  fastmetrics score digits.csv --truth digit --proba 'p*'

exit status: 0 fine, 1 a requirement failed, 2 wrong usage, 3 bad data"""


class Requirement(NamedTuple):
    """A gate on one model, or with ``model`` None on all."""

    model: str | None
    metric: fm.Metric
    comparison: str
    bound: float


class Probabilities(str):
    """The text of a ``--proba``, among the column names of ``--pred``."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message.rstrip('.')}{'.' * (message[-1] != '?')} See '{self.prog} --help'.")


def _checked(convert: Callable[[str], Any]) -> Callable[[str], Any]:
    """An argument type whose own error message is shown."""

    def checked(text: str) -> Any:
        try:
            return convert(text)
        except (ValueError, LookupError) as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return checked


def _number(kind: type, fits: Callable[[float], bool], rule: str) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            if fits(value := kind(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {rule}")

    return convert


def _metrics(text: str) -> list[fm.Metric]:
    return [fm.metric(name.strip()) for name in re.split(r",(?![^(]*\))", text.strip(", "))]


def _requirement(text: str) -> Requirement:
    match = re.fullmatch(
        r"(?:(.+):)?([^:<>]+)([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*", text
    )
    if not match:
        raise ValueError(f"write {text!r} like 'roc_auc>=0.8' or 'MODEL:rmse<5', in quotes")
    return Requirement(match[1], fm.metric(match[2].strip()), match[3], float(match[4]))


def _goal(text: str) -> str:
    return Goal(maximize=fm.metric(text)).name


def _encoding(text: str) -> str:
    "".encode(text)  # Refuses unknown names, and codecs that are not for text.
    return text


def _parser() -> argparse.ArgumentParser:
    top = _Parser(prog="fastmetrics", description="Exact metrics for files of predictions.")
    top.add_argument("--version", action="version", version=f"fastmetrics {fm.__version__}")
    score = top.add_subparsers(dest="command", metavar="COMMAND", required=True).add_parser(
        "score",
        help="score models from Parquet or CSV files",
        usage="fastmetrics score FILE... --truth COLUMN --pred COLUMN [options]",
        description="Score one or more models from files of predictions, which may be larger than memory.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    group: Any = None

    def add(flag: str, metavar: str | None, text: str, **how: Any) -> None:
        group.add_argument(flag, metavar=metavar, help=text, **how)

    count = _number(int, lambda n: n >= 0, "a whole number of 0 or more")
    group = score.add_argument_group("input")
    add("files", "FILE", "Parquet, CSV or TSV (also gzipped), a folder, a glob, or - for stdin", nargs="*")
    add("--nulls", None, "what a missing value does (error)", choices=("error", "drop"), default="error")
    add("--encoding", "NAME", "of text files (utf-8)", type=_checked(_encoding), default="utf-8")
    add("--skip", "N", "lines above the header", type=count, default=0)
    add("--decimal", "MARK", "'.' or ',', where numbers leave it in doubt", choices=(".", ","))

    group = score.add_argument_group("columns")
    add("--truth", "COLUMN", "the true labels or values", required=True)
    add(
        "--pred",
        "COLUMN",
        "a model's scores, labels or values; repeat to compare",
        action="append",
        default=[],
    )
    add(
        "--proba",
        "COLUMNS",
        "a model with a column per class: 'p_*' (* is the class), 'cat,dog' or 'cat=p0,dog=p1'",
        action="append",
        dest="pred",
        type=Probabilities,
    )
    add("--by", "COLUMN", "also score each group; repeat for several keys", action="append", default=[])
    add("--weight", "COLUMN", "row weights")

    group = score.add_argument_group("metrics")
    add("--task", None, "by default read off the first rows", choices=("binary", "multiclass", "regression"))
    add("--metrics", "A,B", "such as 'roc_auc,fbeta(beta=2)'", type=_checked(_metrics), action="extend")
    add("--positive", "LABEL", "the positive class, unless it is 1, true or yes")
    finite = _number(float, math.isfinite, "a finite number")
    add("--threshold", "T", "scores above it predict the positive class (0.5)", type=finite)
    add("--best-threshold", "METRIC", "also find the threshold that maximises it", type=_checked(_goal))

    group = score.add_argument_group("comparisons and intervals")
    add("--baseline", "MODEL", "show how the other models differ from this one")
    level = _number(float, lambda x: 0 < x < 1, "a level between 0 and 1, such as 0.95")
    add("--ci", "LEVEL", "confidence intervals, such as 0.95; holds the columns in memory", type=level)
    add("--cluster", "COLUMN", "rows with the same value are resampled together")
    add("--weights-are", None, "what weights mean; needed with --ci", choices=("counts", "importance"))
    resamples = _number(int, lambda n: 20 <= n <= 1_000_000, "a whole number from 20 to 1000000")
    add("--resamples", "N", "of the bootstrap (1000)", type=resamples, default=1000)
    add("--seed", "N", "of the bootstrap (0)", type=count, default=0)

    group = score.add_argument_group("output")
    add("--format", None, "of standard output (table)", choices=("table", "csv", "json"), default="table")
    add("--report", "FILE", "also write a self-contained HTML report with plots")
    gate = "exit with 1 unless it holds, as in 'roc_auc>=0.8' or 'MODEL:rmse<5'; repeatable"
    add("--require", "RULE", gate, type=_checked(_requirement), action="append", default=[])

    group = score.add_argument_group("resources")
    add("--memory-limit", "SIZE", "for rows; more go to disk (1GB)", type=_checked(parse_size), default="1GB")
    add("--spill-dir", "FOLDER", "for temporary files (the system's)")
    add("--scheduler", "ADDRESS", "run on this Dask cluster, whose workers see the same paths")
    return top


def parse(argv: Sequence[str] | None) -> Options:
    options = _parser().parse_args(argv)
    weighted, intervals, report = options.weight is not None, options.ci is not None, options.report
    for wrong, message in (
        (not options.pred, "Name a model's column with --pred, or its columns for each class with --proba."),
        (len(set(options.pred)) < len(options.pred), "The same model is named twice."),
        (options.baseline is not None and len(options.pred) < 2, "--baseline needs a second --pred."),
        (options.cluster is not None and not intervals, "--cluster only affects intervals: add --ci 0.95."),
        (options.weights_are and not weighted, "--weights-are needs --weight."),
        (
            weighted and intervals and not options.weights_are,
            "With --ci, say what weights mean: --weights-are counts if a row stands for that many rows, "
            "or --weights-are importance if it is one row that matters that much.",
        ),
        (
            options.spill_dir is not None and not os.path.isdir(options.spill_dir),
            f"--spill-dir {options.spill_dir} is not a folder.",
        ),
        (
            report is not None
            and (os.path.isdir(report or ".") or not os.path.isdir(os.path.dirname(report) or ".")),
            f"--report {report} must name a file in a folder that exists.",
        ),
    ):
        if wrong:
            raise UsageError(message)
    return options
