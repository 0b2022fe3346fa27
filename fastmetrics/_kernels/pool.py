"""One pool of threads for serial kernels. Callers fix the tasks, so the thread count changes no result."""

from __future__ import annotations

import contextlib
import operator
import os
import threading
from collections.abc import Callable, Iterator, Sized
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

MAX_THREADS = 1024

_threads: int | None = None
_jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
_workers: list[threading.Thread] = []


class _Local(threading.local):
    serial = False
    stopped: Sized = ()
    """Not empty once the call that this thread is helping has failed."""


class _Abandoned(Exception):
    """Ends a long task early, because another one has failed."""


_local = _Local()


def _forget_workers() -> None:
    global _jobs, _workers
    _jobs, _workers = SimpleQueue(), []


if hasattr(os, "register_at_fork"):  # Threads do not survive a fork.
    os.register_at_fork(after_in_child=_forget_workers)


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
    stopped: list[BaseException] = []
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
        except BaseException as error:  # After an error or Ctrl-C, the other threads stop too.
            stopped.append(error)
        finally:
            _local.serial, _local.stopped = False, ()

    claims = [threading.Lock() for _ in range(others)]
    try:
        _offer(work, claims)
        work()
        for claim in claims:  # Waits for a thread that has started, and turns away one that has not.
            claim.acquire()
    except BaseException as error:
        stopped.append(error)
        raise
    if stopped:
        raise stopped.pop(0)
    return results


def run_chunks(task: Callable[[int, int], T], rows: int, step: int) -> list[T]:
    """``task(start, stop)`` for each ``step`` rows, in row order."""
    if rows <= step:
        return [task(0, rows)]
    return run(lambda index: task(index * step, min(rows, (index + 1) * step)), -(-rows // step))


def _offer(work: Callable[[], None], claims: list[Any]) -> None:
    """Offer ``work`` to one thread for each claim. This is half the cost of a hand-off through futures."""
    with contextlib.suppress(RuntimeError):  # At interpreter exit no thread starts: the caller works alone.
        while len(_workers) < len(claims):
            worker = threading.Thread(target=_serve, args=(_jobs,), name="fastmetrics", daemon=True)
            worker.start()
            _workers.append(worker)
        for claim in claims:
            _jobs.put(partial(_if_unclaimed, claim, work))


def _serve(jobs: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        jobs.get()()


def _if_unclaimed(claim: Any, work: Callable[[], None]) -> None:
    if claim.acquire(blocking=False):
        try:
            work()
        finally:
            claim.release()
