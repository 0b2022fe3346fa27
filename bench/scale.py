"""Memory and time at scale. Each part runs in a fresh process, and checks its answer. Linux only."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import fastmetrics as fm
from bench.common import apart, best_time, count, duration, figure, parser, publish, table
from bench.data import SCORES, Pair, scores
from fastmetrics._summaries.ranks import on_disk as disk_exchange
from fastmetrics._summaries.ranks.stored import SpillFile
from fastmetrics._types import Array

Lines = list[tuple[str, str]]
BATCH = 1_000_000


def _process_counter(file: str, field: str) -> int:
    """One of this process's counters."""
    return int(Path("/proc/self", file).read_text().split(f"{field}:")[1].split()[0])


def _peak_bytes() -> int:
    return _process_counter("status", "VmHWM") * 1024


def _constructed(rows: int) -> Iterator[Pair]:
    """Batches of distinct scores in scattered order. One in four is positive, and three in the upper half."""
    stride = next(s for s in range(int(rows * 0.618), rows) if math.gcd(s, rows) == 1)
    for start in range(0, rows, BATCH):
        ranks = np.arange(start, min(start + BATCH, rows)) * stride % rows
        yield (ranks & 3 == 0) != (ranks >= rows // 2), ranks / rows


def _constructed_auc(rows: int) -> float:
    """From the positives' ranks, which are arithmetic progressions. ``rows`` is a multiple of 8."""
    ranks = [range(0, rows // 2, 4), *(range(rows // 2 + step, rows, 4) for step in (1, 2, 3))]
    positives, total = sum(map(len, ranks)), sum(len(r) * (r[0] + r[-1]) // 2 for r in ranks)
    return (total - positives * (positives - 1) // 2) / (positives * (rows - positives))


def _in_memory(rows: int) -> tuple[float, float]:
    """Seconds and extra bytes, each for one row."""
    fm.roc_auc_score(*next(_constructed(min(rows, BATCH))))
    y, p = np.empty(rows, bool), np.empty(rows)
    for start, batch in zip(range(0, rows, BATCH), _constructed(rows)):
        y[start : start + BATCH], p[start : start + BATCH] = batch
    before = _process_counter("status", "VmRSS") * 1024
    assert_allclose(fm.roc_auc_score(y, p), _constructed_auc(rows), rtol=1e-15)
    extra = _peak_bytes() - before
    return best_time(partial(fm.roc_auc_score, y, p), rounds=2) / rows, extra / rows


def memory(shrink: int) -> Lines:
    rows = 10**8 // shrink // 8 * 8
    return [(f"AUC of {rows:,} rows: extra memory", f"{figure(_in_memory(rows)[1])} bytes a row")]


def _streamed(rows: int, limit: int) -> tuple[float, float]:
    """Seconds in the evaluator, without those that make the rows, and those of them spent on the disk."""
    on_disk: list[float] = []

    def timed(owner: Any, name: str) -> Any:
        function = getattr(owner, name)

        def call(*arguments: Any) -> Any:
            start, result = perf_counter(), function(*arguments)
            on_disk.append(perf_counter() - start)
            return result

        return patch.object(owner, name, call)

    with (
        timed(SpillFile, "write"),
        timed(disk_exchange, "joined"),
        fm.Evaluator("roc_auc", memory_limit=limit) as evaluator,
    ):
        seconds = sum(best_time(partial(evaluator.update, *batch)) for batch in _constructed(rows))
        start = perf_counter()
        assert_allclose(evaluator.result()["roc_auc"], _constructed_auc(rows), rtol=1e-15)
        return seconds + perf_counter() - start, sum(on_disk)


def billion(shrink: int) -> Lines:
    rows, limit = 10**9 // shrink // 8 * 8, 512 * 10**6 // shrink
    in_memory = apart(_in_memory, rows // 80 * 8)[0]
    apart(_streamed, 4 * BATCH, 20 * BATCH)  # Fills the kernel cache.
    _streamed(8000, limit)
    before = _process_counter("io", "wchar")
    seconds, disk = _streamed(rows, limit)
    written, peak = _process_counter("io", "wchar") - before, _peak_bytes()

    without_disk = (seconds - disk) / rows / in_memory
    return [
        (f'Exact AUC of {rows:,} rows, `memory_limit="{limit / 1e6:g}MB"`', duration(seconds)),
        ("Peak resident memory", f"{figure(peak / 1e6)} MB"),
        (f"Of the time, writing {figure(written / 1e9)} GB to disk and copying it back", duration(disk)),
        (
            f"The rest, for each row, against {rows // 80 * 8:,} rows in memory",
            f"{figure(without_disk)}× as long",
        ),
    ]


def huge(shrink: int) -> Lines:
    rows = (2**31 + 2**27) // shrink
    y, p = np.ones(rows, np.uint8), np.ones(rows, np.uint8)
    y[-3:], p[-5:-1] = 0, 0
    assert_array_equal(fm.confusion_matrix(y, p), [[2, 1], [2, rows - 5]])
    assert_allclose(fm.accuracy_score(y, p), (rows - 3) / rows, rtol=1e-15)
    seconds = best_time(partial(fm.confusion_matrix, y, p))
    return [(f"Confusion matrix of {rows:,} one-byte labels", duration(seconds))]


def _in_batches(metric: Any, y: Any, p: Any, size: int) -> fm.Report:
    with fm.Evaluator(metric) as evaluator:
        for start in range(0, len(y), size):
            evaluator.update(y[start : start + size], p[start : start + size])
        return evaluator.result()


def _streaming_times(rows: int, size: int) -> tuple[Array, Array]:
    """For each of a few metrics, seconds in batches and in one call."""
    y, p = scores(rows)
    inputs = {
        "f1": (y, (p > 0.5).astype(y.dtype)),
        "mse": (y * 1.0, p),
        "r2": (y * 1.0, p),
        "log_loss": (y, p),
    }
    in_batches, in_one_call = [], []
    for metric, pair in (inputs | ({"roc_auc": (y, p)} if size < 1000 else {})).items():
        streamed, whole = partial(_in_batches, metric, *pair, size), partial(fm.evaluate, *pair, metric)
        assert_allclose(streamed()[metric], whole()[metric], rtol=1e-12)
        in_batches.append(best_time(streamed, 0.3))
        in_one_call.append(best_time(whole, 0.1))
    return np.array(in_batches), np.array(in_one_call)


def streaming(shrink: int) -> Lines:
    rows = 10**7 // shrink
    ratios = np.divide(*_streaming_times(rows, 100_000))
    title = f"F1, MSE, R² or log loss of {rows:,} rows in batches of 100,000"
    return [(title, f"{figure(ratios.min())} to {figure(ratios.max())}× as long as one call")]


def updates(shrink: int) -> Lines:
    times = 10**5 // shrink
    each = _streaming_times(32 * times, 32)[0] / times
    title = "An `update` of 32 rows: F1, MSE, R², log loss or AUC"
    return [(title, f"{duration(each.min())} to {duration(each.max())}")]


def spreads(shrink: int) -> Lines:
    plain = scores(10**7 // shrink)

    def seconds(y: Array, p: Array) -> float:
        return best_time(partial(fm.roc_auc_score, y, p), rounds=4)

    slowest, name = max((seconds(*reshape(*plain)), name) for name, reshape in SCORES.items())
    title = (
        f"AUC of {len(plain[0]):,} rows, the slowest of {len(SCORES)} orders and spreads of scores ({name})"
    )
    return [(title, f"{figure(slowest / seconds(*plain))}× as long as uniform")]


def groups(shrink: int) -> Lines:
    size = 10**6 // shrink
    (y, p), by = scores(10 * size), np.random.default_rng(2).permutation(10 * size) % size
    y[by == size - 1] = np.arange(10) % 2
    call = partial(fm.evaluate, y, p, ["roc_auc", "f1", "log_loss"], by=by)
    assert_allclose(
        call().groups["roc_auc"][size - 1], fm.roc_auc_score(y[by == size - 1], p[by == size - 1])
    )
    return [(f"AUC, F1 and log loss in {size:,} groups of 10 rows", duration(best_time(call, rounds=2)))]


def delong(shrink: int) -> Lines:
    y, p = scores(10**7 // shrink)
    calls = (partial(fm.evaluate, y, p, "roc_auc", ci=ci) for ci in (0.95, None))
    both, alone = (best_time(call, rounds=5) for call in calls)
    return [
        (f"AUC of {len(y):,} rows with DeLong's interval", f"{duration(both)}, {figure(both / alone)}× AUC")
    ]


PARTS = {part.__name__: part for part in (memory, spreads, delong, groups, huge, streaming, updates, billion)}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options.add_argument("--shrink", type=count, default=1, help="divide every size by this")
    args = options.parse_args()
    blocks: dict[str, Lines] = defaultdict(list)
    for part in args.parts:  # The billion rows take minutes, so their table can be written by itself.
        blocks["billion" if part == "billion" else "scale"] += apart(PARTS[part], args.shrink)
    for block, lines in blocks.items():
        publish(block, table(["Work", "Measured"], lines), args.write)


if __name__ == "__main__":
    main()
