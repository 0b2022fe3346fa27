"""The share of a large call that only one thread can do at a time, and the gain that this allows on many cores.

The call is cut into tasks as for that many cores, and they run one after another. Time inside kernels, within
tasks, can run in parallel. All else counts as serial or as holding the GIL. That is an upper bound, since
NumPy releases the GIL in some of the work that tasks do besides kernels.

The gain is calculated, not measured: it deals the tasks out to the cores, and ignores the memory's bandwidth.
"""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from time import perf_counter

import fastmetrics as fm
from bench.common import count, duration, figure, parser, publish, table
from bench.data import keys, scores
from fastmetrics._kernels import compile, pool

DISPATCH = 2e-6
"""About the seconds that a kernel call holds the GIL for, while its arguments are unpacked."""


@dataclass
class Times:
    """The seconds of one call."""

    total: float = 0.0
    in_kernels: float = 0.0
    in_tasks: float = 0.0
    parallel: float = 0.0
    """In kernels, within tasks."""
    parallel_on_cores: float = 0.0
    """What is left of ``parallel`` when the cores share the tasks."""


class Recorder:
    """Times kernels and tasks. Make it before any metric is used, since kernels are wrapped as they are imported."""

    def __init__(self, cores: int) -> None:
        self.times = Times()
        self._kernel, compile.kernel = compile.kernel, self._timed_kernel
        pool._run_on_pool = self._run_in_turn
        fm.set_num_threads(cores)

    def _timed_kernel(self, function: Callable[..., object], **bindings: object) -> Callable[..., object]:
        compiled = self._kernel(function, **bindings)

        @wraps(function)
        def call(*args: object) -> object:
            start = perf_counter()
            result = compiled(*args)
            self.times.in_kernels += max(perf_counter() - start - DISPATCH, 0)
            return result

        return call

    def _run_in_turn(
        self,
        task: Callable[[int], object],
        tasks: int,
        then: Callable[[object], object] | None,
        after: Callable[[object], object] | None,
        helpers: int,
    ) -> list[object]:
        times, results = self.times, []
        busy_until = [0.0] * (helpers + 1)

        def timed(step: Callable[[object], object], argument: object) -> object:
            start, before = perf_counter(), times.in_kernels
            result = step(argument)
            times.in_tasks += perf_counter() - start
            times.parallel += times.in_kernels - before
            return result

        with pool.serial():
            for index in range(tasks):
                before = times.parallel
                result = timed(task, index)
                (then or results.append)(result)
                if after is not None:
                    timed(after, result)
                heapq.heapreplace(busy_until, busy_until[0] + times.parallel - before)
        times.parallel_on_cores += max(busy_until)
        return results

    def measure(self, call: Callable[[], object], rounds: int = 3) -> Times:
        """The fastest of some calls, after one that compiles."""
        measured = []
        for _ in range(1 + rounds):
            self.times, start = Times(), perf_counter()
            call()
            self.times.total = perf_counter() - start
            measured.append(self.times)
        return min(measured[1:], key=lambda times: times.total)


def calls(rows: int) -> dict[str, Callable[[], object]]:
    y, p = scores(rows)
    predicted, groups = (p > 0.5).astype(y.dtype), keys(rows, min(100_000, rows // 100))
    return {
        "AUC": partial(fm.roc_auc_score, y, p),
        "Average precision": partial(fm.average_precision_score, y, p),
        "F1": partial(fm.f1_score, y, predicted),
        "MSE": partial(fm.mean_squared_error, y, p),
        "Log loss": partial(fm.log_loss, y, p),
        "AUC in groups": partial(fm.evaluate, y, p, "roc_auc", by=groups),
        "F1 in groups": partial(fm.evaluate, y, predicted, "f1", by=groups),
        "MSE in groups": partial(fm.evaluate, y, p, "mse", by=groups),
        "fold_ids": partial(fm.fold_ids, rows, 5),
        "KFold, shuffled": lambda: sum(1 for _ in fm.KFold(5, shuffle=True, random_state=0).split(p)),
        "StratifiedKFold": lambda: sum(1 for _ in fm.StratifiedKFold(5).split(p, y)),
    }


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=count, default=10**8)
    options.add_argument("--cores", type=int, default=32)
    options.add_argument("--rounds", type=int, default=3)
    options.add_argument("--only", nargs="+", help="the names of some calls, such as AUC")
    args = options.parse_args()
    recorder, lines = Recorder(args.cores), []
    for name, call in calls(args.rows).items():
        if args.only and name not in args.only:
            continue
        times = recorder.measure(call, args.rounds)
        serial = times.total - times.parallel
        in_tasks = (times.in_tasks - times.parallel) / times.total
        share = f"{serial / times.total:.1%} ({in_tasks:.1%})"
        gain = times.total / (serial + times.parallel_on_cores)
        lines.append([name, duration(times.total), share, f"{figure(gain)}×"])
    header = [f"{args.rows:,} rows", "One thread", "Serial or holding the GIL (within tasks)"]
    publish("serial_share", table([*header, f"Gain on {args.cores} cores, calculated"], lines), args.write)


if __name__ == "__main__":
    main()
