"""Find the slow corners: time everything against scikit-learn, and list the worst ratios first.

One thing varies at a time: every function goes through every way in on plain input, and typical
functions meet the awkward inputs in one call. Choosing --functions or --ways lifts that restriction
for them. Each way is held against scikit-learn's one call on all rows, with no groups and no file.
A metric that it lacks is held against SciPy, or else against its definition in NumPy.

Other modes: `distributions` times AUC by score distribution, and `growth` its time per row by size.
"""

import argparse
import re
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn import model_selection

import fastmetrics as fm
from bench import jobs
from bench.common import best_time, count, duration, figure, parser, speedup, table
from bench.data import SCORES, scores
from tests.metrics import METRICS, NAMED, flatten, sample_weights

SIZES = {"functions": [100, 10**4, 10**6], "distributions": [10**7], "growth": [10**7, 3 * 10**7, 10**8]}
RIVALS = ("scikit-learn", "SciPy or NumPy")


class Result(NamedTuple):
    function: str
    way: str
    input: str
    rows: int
    ours: float
    theirs: float
    note: str = ""
    rival: str = RIVALS[0]

    def cells(self) -> list[str]:
        times = [duration(self.ours), duration(self.theirs), speedup(self.theirs, self.ours)]
        return [self.function, self.input, f"{self.rows:,}", *times, self.note]


def _measure(call: jobs.Call, budget: float, warm: bool) -> tuple[float, Any]:
    """The best time and the result. A first call that is ``warm`` and slow is the only one."""
    start = perf_counter()
    result = call()
    first = perf_counter() - start
    return first if warm and first > budget else best_time(call, budget, 1 if first > 0.2 else 3), result


def _agree(ours: Any, theirs: Any) -> bool:
    ours, theirs = flatten(ours), flatten(theirs)
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-4, atol=1e-6, equal_nan=True)


def _metric_results(args: argparse.Namespace, rows: int, folder: Path) -> Iterator[Result]:
    rival_rows = min(rows, args.rival_rows)
    chosen = sorted(
        (m for m in METRICS + NAMED if re.search(args.functions or "", m.id)), key=lambda m: m.kind
    )
    for name in args.inputs:
        plain = name == "plain"
        for metric in chosen if plain or args.functions else filter(jobs.TYPICAL.__contains__, chosen):
            one_call = "one-shot" if jobs.reaches(metric, "one-shot") else "evaluate"
            ways = [w for w in args.ways or (jobs.WAYS if plain else [one_call]) if w in jobs.WAYS]
            ways = [way for way in ways if jobs.reaches(metric, way)]
            if not (ways and jobs.applies(metric, name)):
                continue
            rival = jobs.by_sklearn(metric, *jobs.columns(metric.kind, name, rival_rows))
            theirs, expected = _measure(rival, args.budget, warm=rows > 1000)
            library = RIVALS[metric in NAMED]
            for way in ways:
                call = jobs.WAYS[way](metric, *jobs.columns(metric.kind, name, rows), folder)
                try:
                    ours, got = _measure(call, args.budget, warm=False)
                except ValueError as error:
                    print(f"Refused: {metric.id}, {way}, {name}, {rows:,} rows: {error}")
                    continue
                note = "scaled" if rival_rows < rows else "" if _agree(got, expected) else "answers differ"
                yield Result(metric.id, way, name, rows, ours, theirs * rows / rival_rows, note, library)


def _split_results(args: argparse.Namespace, rows: int) -> Iterator[Result]:
    rival_rows = min(rows, args.rival_rows)
    for name, prepare in jobs.SPLITS.items():
        if re.search(args.functions or "", name):
            ours = _measure(prepare(fm, rows), args.budget, warm=False)[0]
            theirs = _measure(prepare(model_selection, rival_rows), args.budget, warm=rows > 1000)[0]
            note = "scaled" * (rival_rows < rows)
            yield Result(name, "splits", "plain", rows, ours, theirs * rows / rival_rows, note)


def functions(args: argparse.Namespace) -> str:
    results: list[Result] = []
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for rows in args.sizes:
            results += _metric_results(args, rows, Path(folder))
            if "splits" in (args.ways or ["splits"]) and "plain" in args.inputs:
                results += _split_results(args, rows)
    results.sort(key=lambda result: (result.note != "answers differ", result.theirs / result.ours))
    tables = []
    for rival, way in product(RIVALS, [*jobs.WAYS, "splits"]):
        if of_way := [result for result in results if (result.rival, result.way) == (rival, way)]:
            median = figure(float(np.median([result.theirs / result.ours for result in of_way])))
            header = [f"{way}: worst of {len(of_way)}, median {median}×", "Input", "Rows"]
            header += ["fastmetrics", rival, "Ratio", "Note"]
            worst = [
                r for rows in args.sizes[::-1] for r in [r for r in of_way if r.rows == rows][: args.top]
            ]
            tables.append(table(header, map(Result.cells, worst)))
    return "\n\n".join(tables)


def distributions(args: argparse.Namespace) -> str:
    lines = []
    for rows in args.sizes:
        plain, weights = scores(rows), sample_weights(rows)
        uniform: list[float] = []
        for name, reshape in {"uniform": lambda y, p: (y, p), **SCORES}.items():
            y, p = reshape(*plain)
            with np.errstate(over="ignore"):
                narrow = np.nan_to_num(p.astype(np.float32))
            forms = [(p, None), (narrow, None), (p, weights)]
            times = [best_time(partial(fm.roc_auc_score, y, p, sample_weight=w), 0.2, 3) for p, w in forms]
            uniform = uniform or times
            cells = [f"{duration(seconds)} ({seconds / base:.2f})" for seconds, base in zip(times, uniform)]
            lines.append([name, f"{rows:,}", *cells])
    return table(["Scores", "Rows", "AUC, float64 (against uniform)", "float32", "Weighted"], lines)


def growth(args: argparse.Namespace) -> str:
    lines, first = [], list[float]()
    for rows in args.sizes:
        y, p = scores(rows)
        calls = partial(fm.roc_auc_score, y, p), partial(np.sort, p)
        times = [best_time(call, 0.2, 3) / rows for call in calls]
        first = first or times
        cells = [f"{figure(seconds * 1e9)} ns ({seconds / base:.2f})" for seconds, base in zip(times, first)]
        lines.append([f"{rows:,}", *cells])
    return table(["Rows", "AUC per row (against the first line)", "`np.sort` per row"], lines)


def main() -> None:
    options = parser(__doc__, writes=False)
    add = options.add_argument
    add("mode", nargs="?", choices=SIZES, default="functions")
    add("--sizes", nargs="+", type=count, help="rows, such as 100 3e7")
    add("--ways", nargs="+", choices=[*jobs.WAYS, "splits"])
    add("--inputs", nargs="+", choices=jobs.INPUTS, default=list(jobs.INPUTS))
    add("--functions", help="a regular expression; . for all")
    add("--top", type=int, default=6, help="lines to show for each way and size")
    add("--budget", type=float, default=0.01, help="seconds to repeat each call for")
    add("--rival-rows", type=count, default=10**6, help="past this, scikit-learn's time is scaled by rows")
    add("--threads", type=int, default=fm.get_num_threads())
    args = options.parse_args()
    args.sizes = args.sizes or SIZES[args.mode]
    fm.set_num_threads(args.threads)
    mode = {"functions": functions, "distributions": distributions, "growth": growth}[args.mode]
    print(mode(args))


if __name__ == "__main__":
    main()
