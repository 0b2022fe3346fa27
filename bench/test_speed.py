"""Time every contender of every case, once its answer agrees with ours.

pytest bench --benchmark-quiet --benchmark-json=speed.json [-k "auc and large"] [--max-rows 1e5]
"""

from functools import lru_cache, partial
from time import perf_counter

import numpy as np
import pytest

import fastmetrics as fm
from bench.cases import CASES, ONE_THREAD, OURS, PEERS, READING, SMALL
from bench.common import best_time
from tests.metrics import flatten

SECONDS = {"large": 0.3, "small": 0.1}
"""About how long a contender is timed for."""


def _runs():
    for size in ("large", "small"):
        for name, case in CASES.items():
            rivals = [c for c in case.calls if c != OURS and (size == "small" or c not in case.small_only)]
            limits = [ONE_THREAD, READING] if case.reading else [ONE_THREAD]
            for contender in [OURS, *rivals, *(limits if size == "large" else [])]:
                yield name, size, contender


@lru_cache(maxsize=1)
def _prepared(name, rows):
    case = CASES[name]
    inputs = case.inputs(rows)
    return inputs, flatten(case.answer(case.calls[OURS](*inputs)))


def _call(case, contender, inputs):
    if contender == READING:
        halves = np.ones((2, sum(column.nbytes for column in inputs) // 16))
        return partial(np.dot, *halves)
    if contender in PEERS:
        peer = PEERS[contender]
        convert = case.convert.get(contender, peer.convert)
        return partial(case.calls[contender], pytest.importorskip(peer.module), *convert(*inputs))
    return partial(case.calls[OURS if contender == ONE_THREAD else contender], *inputs)


@pytest.mark.parametrize(("name", "size", "contender"), list(_runs()))
def test_speed(benchmark, request, name, size, contender):
    case = CASES[name]
    rows = SMALL if size == "small" else min(case.rows, request.config.getoption("max_rows"))
    inputs, expected = _prepared(name, rows)
    call = _call(case, contender, inputs)
    if contender == ONE_THREAD:
        request.addfinalizer(partial(fm.set_num_threads, fm.get_num_threads()))
        fm.set_num_threads(1)

    benchmark.group, benchmark.extra_info["rows"] = f"{name}, {rows:,} rows", rows
    start = perf_counter()
    result = call()
    seconds = perf_counter() - start
    if contender != READING:
        np.testing.assert_allclose(flatten(case.answer(result)), expected, rtol=0, atol=case.tolerance(rows))

    seconds = best_time(call, rounds=3) if seconds < 0.01 else seconds
    iterations, budget = max(1, int(1e-3 / seconds)), SECONDS[size]
    rounds = max(int(budget / seconds / iterations), 5 if seconds < budget / 2 else 2 if seconds < 1 else 1)
    benchmark.pedantic(call, rounds=rounds, iterations=iterations)
