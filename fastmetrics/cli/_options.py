"""The arguments, and every check that needs no data."""

from __future__ import annotations

import argparse
import math
import os
import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, NoReturn, TypeAlias, TypeVar, get_args

import fastmetrics as fm
from fastmetrics.cli._errors import UsageError
from fastmetrics.cli._rules import Requirement, parse_rule
from fastmetrics.cli.reading._names import matches

Task: TypeAlias = Literal["binary", "multiclass", "regression", "ranking"]
TASKS_OF_CLASSES = ("binary", "multiclass")
Value = TypeVar("Value")

_EXAMPLES = """examples:
  fastmetrics score 'preds/*.parquet' --truth clicked --pred old --pred new --by country
  fastmetrics score preds.csv --truth y --pred old --pred new --baseline old --ci 0.95
  fastmetrics score preds.csv --truth y --pred p --require 'roc_auc>=0.8' --report out.html
  fastmetrics score preds.csv --truth y --pred 'p_*' --slice day --require 'each day roc_auc>=0.7'
  fastmetrics score digits.csv --truth digit --proba 'p*'
  fastmetrics score search.csv --truth relevance --pred score --query query
  fastmetrics score a.csv b.csv --truth-file solution.csv --id id --truth y --pred p

exit status: 0 fine, 1 a requirement failed, 2 wrong usage, 3 bad data"""


class Slicing(NamedTuple):
    """One way to cut the rows into groups: by all the keys of ``--by`` together, or by one ``--slice``."""

    keys: tuple[str, ...]
    is_slice: bool = False


class ModelOption(NamedTuple):
    """The text of a ``--pred``, or with ``per_class`` of a ``--proba``. It is also the model's name."""

    text: str
    per_class: bool

    @property
    def is_pattern(self) -> bool:
        """Whether it may stand for several models, each with one column."""
        return not self.per_class and "*" in self.text


class Options(NamedTuple):
    """The arguments as they were typed. Each field is the option of that name, or its plural, but for ``models``."""

    files: list[str]
    nulls: Literal["error", "drop"]
    encoding: str
    skip: int
    decimal: str | None
    truth_file: str | None
    ids: list[str]
    truth: str
    models: list[ModelOption]
    classes: list[str] | None
    by: list[str]
    slices: list[str]
    weight: str | None
    query: str | None
    task: Task | None
    metrics: list[fm.Metric] | None
    positive: str | None
    threshold: float | None
    best_threshold: str | None
    baseline: str | None
    ci: float | None
    cluster: str | None
    weights_are: Literal["counts", "importance"] | None
    resamples: int
    seed: int
    format: str
    report: str | None
    require: list[Requirement]
    memory_limit: int
    spill_dir: str | None
    scheduler: str | None

    @property
    def group_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.by, *self.slices]))

    @property
    def slicings(self) -> list[Slicing]:
        """Each gets a report of its own. Without groups there is one, which has no keys."""
        slices = [Slicing((name,), is_slice=True) for name in self.slices]
        return [Slicing(tuple(self.by)), *slices] if self.by or not slices else slices

    @property
    def key_columns(self) -> list[str]:
        return [name for name in (*self.group_columns, self.cluster, self.query) if name is not None]

    @property
    def named_metrics(self) -> list[fm.Metric]:
        return [*(self.metrics or ()), *(rule.metric for rule in self.require)]

    @property
    def prediction_columns(self) -> list[str]:
        """Those that are known without a header, which are all but patterns and those of ``--proba``."""
        return [model.text for model in self.models if not (model.per_class or model.is_pattern)]

    @property
    def named_columns(self) -> list[str]:
        """The columns that a file with the truth must have, as far as they are known without a header."""
        weights = [] if self.weight is None else [self.weight]
        others = self.prediction_columns if self.truth_file is None else self.ids
        return list(dict.fromkeys([self.truth, *weights, *self.key_columns, *others]))


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        sentence = message if message.endswith("?") else f"{message.rstrip('.')}."
        raise UsageError(f"{sentence} See '{self.prog} --help'.")


def _checked(convert: Callable[[str], Value]) -> Callable[[str], Value]:
    """An argument type whose error message is shown. Otherwise argparse says only "invalid value"."""

    def checked(text: str) -> Value:
        try:
            return convert(text)
        except (ValueError, LookupError) as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return checked


def _number(kind: Callable[[str], Value], fits: Callable[[Value], bool], rule: str) -> Callable[[str], Value]:
    def convert(text: str) -> Value:
        try:
            if fits(value := kind(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {rule}")

    return convert


_count = _number(int, lambda n: n >= 0, "a whole number of 0 or more")
_finite = _number(float, math.isfinite, "a finite number")
_level = _number(float, lambda x: 0 < x < 1, "a level between 0 and 1, such as 0.95")
_resamples = _number(int, lambda n: 20 <= n <= 1_000_000, "a whole number from 20 to 1000000")


def _threshold(text: str) -> float:
    """An integer that a float would round stays an integer."""
    number = _finite(text)
    return int(text) if text.lstrip("+-").isdecimal() and int(text) != number else number


def _metric(text: str) -> fm.Metric:
    try:
        return fm.metric(text.strip())
    except fm.InputError as error:
        if error.problem != "unknown_metric":
            raise
        sentences = [
            f"Unknown metric {error.found}.",
            error.advice,
            "'fastmetrics score --list-metrics' lists the names.",
        ]
        raise UsageError(" ".join(filter(None, sentences))) from None


class _ListMetrics(argparse.Action):
    """Prints the names and exits, as ``--help`` does, so that no other option is needed."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        print("\n".join(fm.metric_names()))
        parser.exit()


@_checked
def _metrics(text: str) -> list[fm.Metric]:
    names = re.split(r",(?![^(]*\))", text.strip(", "))  # At the commas outside brackets.
    return [_metric(name) for name in names]


@_checked
def _requirement(text: str) -> Requirement:
    return parse_rule(text, _metric)


@_checked
def _goal(text: str) -> str:
    metric = _metric(text)
    if not metric.chooses_threshold:
        raise ValueError(f"it takes a two-class metric that grows as errors fall, such as 'f1'; got {metric}")
    return metric.key


@_checked
def _size(text: str) -> int:
    return fm.parse_size(text)


@_checked
def _encoding(text: str) -> str:
    "".encode(text)  # Refuses unknown names, and codecs that are not for text.
    return text


def _parser() -> argparse.ArgumentParser:
    top = Parser(prog="fastmetrics", description="Exact metrics for files of predictions.")
    top.add_argument("--version", action="version", version=f"fastmetrics {fm.__version__}")
    commands = top.add_subparsers(dest="command", metavar="COMMAND", required=True)
    # Only listed here: _run.py parses its arguments.
    commands.add_parser("run", help="run a Python script with scikit-learn's metrics accelerated")
    score = commands.add_parser(
        "score",
        help="score models from files of predictions",
        usage="fastmetrics score FILE... --truth COLUMN --pred COLUMN [options]",
        description="Score one or more models from files of predictions, which may be larger than memory.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )

    add = score.add_argument_group("input").add_argument
    add(
        "files",
        metavar="FILE",
        nargs="*",
        help="Parquet, Arrow, CSV, TSV or JSON Lines, a folder, a glob, or - for stdin",
    )
    add("--truth-file", metavar="FILE", help="has the truth and the keys; each other file is then a model")
    add(
        "--id",
        metavar="COLUMN",
        dest="ids",
        action="append",
        default=[],
        help="pairs rows with those of --truth-file; repeat for an id of several columns",
    )
    add("--nulls", choices=("error", "drop"), default="error", help="what a missing value does (error)")
    add("--encoding", metavar="NAME", type=_encoding, default="utf-8", help="of text files (utf-8)")
    add("--skip", metavar="N", type=_count, default=0, help="lines above the header, where that is in doubt")
    add("--decimal", metavar="MARK", choices=(".", ","), help="'.' or ',', where numbers leave it in doubt")

    add = score.add_argument_group("columns").add_argument
    add("--truth", metavar="COLUMN", required=True, help="the true labels or values")
    add(
        "--pred",
        metavar="COLUMN",
        dest="models",
        action="append",
        default=[],
        type=lambda text: ModelOption(text, per_class=False),
        help="a model's scores, labels, values or lists of class scores; repeat it, or write 'p_*', to compare",
    )
    add(
        "--proba",
        metavar="COLUMNS",
        dest="models",
        action="append",
        type=lambda text: ModelOption(text, per_class=True),
        help="a model with a column per class: 'p_*' (* is the class), 'cat,dog' or 'cat=p0,dog=p1'",
    )
    add(
        "--classes",
        metavar="A,B",
        type=lambda text: text.split(","),
        help="the classes of a column of lists, in their order (0,1,...)",
    )
    add(
        "--by",
        metavar="COLUMN",
        action="append",
        default=[],
        help="also score each group; repeat for several keys",
    )
    add(
        "--slice",
        metavar="COLUMN",
        dest="slices",
        action="append",
        default=[],
        help="also score each group of this key alone; repeat for other keys, each by itself",
    )
    add("--weight", metavar="COLUMN", help="row weights")
    add("--query", metavar="COLUMN", help="the query or user whose list a row is in, for ndcg, map and so on")

    add = score.add_argument_group("metrics").add_argument
    add("--task", choices=get_args(Task), help="by default read off the first rows")
    add(
        "--metrics",
        metavar="A,B",
        type=_metrics,
        action="extend",
        help="such as 'roc_auc,fbeta(beta=2)'; see --list-metrics",
    )
    add("--list-metrics", action=_ListMetrics, nargs=0, help="print the names of all metrics and exit")
    add("--positive", metavar="LABEL", help="the positive class, unless it is 1, true or yes")
    add("--threshold", metavar="T", type=_threshold, help="scores above it predict the positive class (0.5)")
    add("--best-threshold", metavar="METRIC", type=_goal, help="also find the threshold that maximises it")

    add = score.add_argument_group("comparisons and intervals").add_argument
    add("--baseline", metavar="MODEL", help="show how the other models differ from this one")
    add("--ci", metavar="LEVEL", type=_level, help="confidence intervals, such as 0.95")
    add("--cluster", metavar="COLUMN", help="rows with the same value are resampled together")
    add("--weights-are", choices=("counts", "importance"), help="what weights mean; needed with --ci")
    add("--resamples", metavar="N", type=_resamples, default=1000, help="of the bootstrap (1000)")
    add("--seed", metavar="N", type=_count, default=0, help="of the bootstrap (0)")

    add = score.add_argument_group("output").add_argument
    add("--format", choices=("table", "csv", "json"), default="table", help="of standard output (table)")
    add("--report", metavar="FILE", help="also write a self-contained HTML report with plots")
    add(
        "--require",
        metavar="RULE",
        type=_requirement,
        action="append",
        default=[],
        help="exit with 1 unless it holds, as in 'roc_auc>=0.8', 'MODEL:rmse.high<5', "
        "'MODEL:f1.difference_low>-0.01' or 'each KEY roc_auc>=0.7'; repeatable",
    )

    add = score.add_argument_group("resources").add_argument
    add("--memory-limit", metavar="SIZE", type=_size, default="1GB", help="for rows; more go to disk (1GB)")
    add("--spill-dir", metavar="FOLDER", help="for temporary files (the system's)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, whose workers see the same paths")
    return top


def parse(argv: Sequence[str] | None) -> Options:
    parsed = _parser().parse_args(argv)
    parsed.by = list(dict.fromkeys(parsed.by))
    parsed.slices = list(dict.fromkeys(parsed.slices))
    parsed.ids = list(dict.fromkeys(parsed.ids))
    options = Options(*(getattr(parsed, field) for field in Options._fields))
    _check(options)
    return options


def _check(options: Options) -> None:
    names = [model.text for model in options.models]
    if not names:
        raise UsageError("Name a model's column with --pred, or its columns for each class with --proba.")
    if len(set(names)) < len(names):
        raise UsageError("The same model is named twice.")
    may_be_several = len(names) > 1 or options.truth_file is not None or options.models[0].is_pattern
    if options.baseline is not None and not may_be_several:
        raise UsageError("--baseline needs a second --pred.")
    if (options.truth_file is None) == bool(options.ids):
        raise UsageError(
            "--truth-file and --id go together: the one has the truth, and the other pairs rows."
        )
    if options.truth_file is not None and options.scheduler is not None:
        raise UsageError("--truth-file joins in this process, within --memory-limit. Leave out --scheduler.")
    if options.truth_file == "-" and "-" in (options.files or ["-"]):
        raise UsageError("Standard input can be the truth or a file of predictions, but not both.")
    _check_query(options)
    _check_rules(options)
    if options.cluster is not None and options.ci is None:
        raise UsageError("--cluster only affects intervals: add --ci 0.95.")
    if options.weights_are and options.weight is None:
        raise UsageError("--weights-are needs --weight.")
    if options.weight is not None and options.ci is not None and not options.weights_are:
        raise UsageError(
            "With --ci, say what weights mean: --weights-are counts if a row stands for that many rows, "
            "or --weights-are importance if it is one row that matters that much."
        )
    if options.spill_dir is not None and not os.path.isdir(options.spill_dir):
        raise UsageError(f"--spill-dir {options.spill_dir} is not a folder.")
    if options.report is not None:
        folder = os.path.dirname(options.report) or "."
        if os.path.isdir(options.report or ".") or not os.path.isdir(folder):
            raise UsageError(f"--report {options.report} must name a file in a folder that exists.")


def _check_rules(options: Options) -> None:
    for rule in options.require:
        if rule.needs_baseline and options.baseline is None:
            raise UsageError(f"--require '{rule}' needs --baseline, the model to differ from.")
        if rule.needs_interval and options.ci is None:
            raise UsageError(f"--require '{rule}' tests an interval: add --ci 0.95.")
        if rule.each is not None and len(matches(rule.each, options.group_columns)) != 1:
            raise UsageError(f"--require '{rule}' needs those groups: add --slice {rule.each!r}.")


def _check_query(options: Options) -> None:
    of_queries = [metric for metric in options.named_metrics if metric.reads == "queries"]
    if options.query is None and (of_queries or options.task == "ranking"):
        needs_it = of_queries[0] if of_queries else "--task ranking"
        raise UsageError(f"{needs_it} needs --query, the column that says which list a row is in.")
    if options.query is not None and options.metrics and not of_queries:
        raise UsageError(
            "--query is given, but no metric is one of queries, such as ndcg or query_auc. "
            "For other metrics in each query, use --by."
        )
