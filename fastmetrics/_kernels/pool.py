"""One pool of threads for serial kernels. Callers fix the tasks, so the thread count changes no result."""

from __future__ import annotations

import contextlib
import operator
import os
import threading
from collections.abc import Callable, Iterator, Sized
from typing import Any, TypeVar

T = TypeVar("T")

MAX_THREADS = 1024

_threads: int | None = None
_executor: Any = None


class _Local(threading.local):
    serial = False
    stopped: Sized = ()
    """Not empty once the call that this thread is helping has failed."""


class _Abandoned(Exception):
    """Ends a long task early, because another one has failed."""


_local = _Local()


def _forget_executor() -> None:
    global _executor
    _executor = None


if hasattr(os, "register_at_fork"):  # Threads do not survive a fork.
    os.register_at_fork(after_in_child=_forget_executor)


def get_num_threads() -> int:
    """The number of threads that one call may use."""
    global _threads
    if _threads is None:
        _threads = _default_threads()
    return _threads


def set_num_threads(n: int) -> None:
    """Let each later call in this process use up to ``n`` threads. Results do not depend on it."""
    global _threads
    if not 1 <= operator.index(n) <= MAX_THREADS:
        raise ValueError(f"n must be between 1 and {MAX_THREADS}, got {n}.")
    _threads = operator.index(n)


def _default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError), open("/sys/fs/cgroup/cpu.max") as file:
        quota, period = map(int, file.read().split())  # A container's share; "max" when it has none.
        cores = min(cores, -(-quota // period))
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        value = os.environ.get(name, "").split(",")[0].strip()
        if value.isdecimal() and int(value) > 0:
            return min(int(value), cores)
    return cores


@contextlib.contextmanager
def serial() -> Iterator[None]:
    """Keep this thread's calls off the pool, for callers that already run one task on each core."""
    before, _local.serial = _local.serial, True
    try:
        yield
    finally:
        _local.serial = before


def run(task: Callable[[int], T], count: int, then: Callable[[T], object] | None = None) -> list[T]:
    """``[task(0), ..., task(count - 1)]``, started in that order by this thread and the pool's.

    With ``then``, results are not kept: each goes to ``then`` in order, on the thread that made it.
    """
    others = min(get_num_threads(), count) - 1
    results: list[Any] = []
    if others < 1 or _local.serial:
        deliver = then or results.append
        for index in range(count):
            if _local.stopped:
                raise _Abandoned
            deliver(task(index))
        return results
    results = [None] * count
    waiting = list(range(count - 1, -1, -1))
    stopped: list[bool] = []
    turns = [threading.Lock() for _ in range(count + 1 if then else 0)]
    for turn in turns[1:]:
        turn.acquire()

    def work() -> None:
        _local.serial, _local.stopped = True, stopped
        try:
            while not stopped:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                result = task(index)
                if then is None:
                    results[index] = result
                    continue
                while not turns[index].acquire(timeout=0.05):
                    if stopped:
                        return
                then(result)
                turns[index + 1].release()
        except _Abandoned:
            pass
        except BaseException:  # After an error or Ctrl-C, the other threads stop too.
            stopped.append(True)
            raise
        finally:
            _local.serial, _local.stopped = False, ()

    futures = _start(work, others)
    try:
        work()
    finally:
        errors = [future.exception() for future in futures if not future.cancel()]
    for error in errors:
        if error is not None:
            raise error
    return results


def run_chunks(task: Callable[[int, int], T], rows: int, step: int) -> list[T]:
    """``task(start, stop)`` for each ``step`` rows, in row order."""
    if rows <= step:
        return [task(0, rows)]
    return run(lambda index: task(index * step, min(rows, (index + 1) * step)), -(-rows // step))


def _start(work: Callable[[], None], copies: int) -> list[Any]:
    global _executor
    futures = []
    with contextlib.suppress(RuntimeError):  # At interpreter exit no thread starts: the caller works alone.
        if _executor is None:
            from concurrent.futures import ThreadPoolExecutor

            _executor = ThreadPoolExecutor(MAX_THREADS, "fastmetrics")
        for _ in range(copies):
            futures.append(_executor.submit(work))
    return futures
