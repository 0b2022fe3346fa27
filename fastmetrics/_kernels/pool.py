"""One pool of threads for serial kernels. Callers fix the tasks, so the thread count changes no result."""

from __future__ import annotations

import contextlib
import operator
import os
import threading
from collections.abc import Callable, Iterator, Sized
from functools import partial
from queue import SimpleQueue
from typing import TypeVar, cast

from fastmetrics._kernels.cores import default_threads

T = TypeVar("T")

MAX_THREADS = 1024

_threads: int | None = None
_jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
_workers: list[threading.Thread] = []


class _Local(threading.local):
    serial = False
    """Whether this thread keeps its calls off the pool, as it must while it runs one of the pool's tasks."""
    errors: Sized = ()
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
    """The number of threads that one call may use.

    It starts as the number of cores that the process may run on, within a container's CPU quota, and
    lowered by ``NUMBA_NUM_THREADS`` or else ``OMP_NUM_THREADS``.

    Returns
    -------
    int
        The limit, which counts the calling thread.

    Examples
    --------
    >>> fm.get_num_threads() >= 1
    True
    """
    global _threads
    if _threads is None:
        _threads = default_threads()
    return _threads


def set_num_threads(n: int) -> None:
    """Let each later call in this process use up to ``n`` threads. Results do not depend on it.

    Parameters
    ----------
    n : int
        From 1 to 1,024. With 1, all work is done on the calling thread.

    Examples
    --------
    >>> before = fm.get_num_threads()
    >>> fm.set_num_threads(1)
    >>> fm.get_num_threads()
    1
    >>> fm.set_num_threads(before)
    """
    global _threads
    if not 1 <= operator.index(n) <= MAX_THREADS:
        raise ValueError(f"n must be between 1 and {MAX_THREADS}, got {n}.")
    _threads = operator.index(n)


@contextlib.contextmanager
def serial() -> Iterator[None]:
    """Keep this thread's calls off the pool, for callers that already run one task on each core."""
    before, _local.serial = _local.serial, True
    try:
        yield
    finally:
        _local.serial = before


def run(
    task: Callable[[int], T],
    count: int,
    then: Callable[[T], object] | None = None,
    after: Callable[[T], object] | None = None,
) -> list[T]:
    """``[task(0), ..., task(count - 1)]``, started in that order by this thread and the pool's.

    With ``then``, results are not kept: each goes to ``then`` in order, on the thread that made it. It
    goes on to ``after``, while the next has its turn.
    """
    helpers = min(get_num_threads(), count) - 1
    if helpers > 0 and not _local.serial:
        return _run_on_pool(task, count, then, after, helpers)
    results: list[T] = []
    deliver = then or results.append
    for index in range(count):
        if _local.errors:
            raise _Abandoned
        result = task(index)
        deliver(result)
        if after is not None:
            after(result)
    return results


def _run_on_pool(
    task: Callable[[int], T],
    count: int,
    then: Callable[[T], object] | None,
    after: Callable[[T], object] | None,
    helpers: int,
) -> list[T]:
    results: list[T | None] = [None] * count
    waiting = list(range(count - 1, -1, -1))  # Popping from a list is atomic, so it needs no lock.
    errors: list[BaseException] = []
    # Lock i opens once result i - 1 has been delivered, which keeps the calls of ``then`` in order.
    turns = [threading.Lock() for _ in range(count + 1 if then else 0)]
    for turn in turns[1:]:
        turn.acquire()

    def work() -> None:
        _local.serial, _local.errors = True, errors
        try:
            while not errors:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                result = task(index)
                if then is None:
                    results[index] = result
                    continue
                while not turns[index].acquire(timeout=0.05):  # After an error, the turn may never come.
                    if errors:
                        return
                then(result)
                turns[index + 1].release()
                if after is not None:
                    after(result)
        except _Abandoned:
            pass
        except BaseException as error:  # After an error or Ctrl-C, the other threads stop too.
            errors.append(error)
        finally:
            _local.serial, _local.errors = False, ()

    claims = [threading.Lock() for _ in range(helpers)]
    try:
        _offer(work, claims)
        work()
        for claim in claims:  # Waits for a thread that has started, and turns away one that has not.
            claim.acquire()
    except BaseException as error:
        errors.append(error)
        raise
    if errors:
        raise errors.pop(0)
    return cast("list[T]", results)


def run_chunks(task: Callable[[int, int], T], rows: int, step: int) -> list[T]:
    """``task(start, stop)`` for each ``step`` rows, in row order."""
    if rows <= step:
        return [task(0, rows)]
    chunks = (rows + step - 1) // step
    return run(lambda index: task(index * step, min(rows, (index + 1) * step)), chunks)


def run_apart(task: Callable[[int, int], T], rows: int, step: int) -> list[T]:
    """``run_chunks`` for tasks that fill new memory. Those that run at the same time lie far apart.

    Otherwise two threads often touch a new huge page together, and the system clears one for each.
    """
    chunks = (rows + step - 1) // step
    share = -(-chunks // get_num_threads())
    order = sorted(range(chunks), key=lambda chunk: chunk % share)
    results = run(lambda turn: task(order[turn] * step, min(rows, (order[turn] + 1) * step)), chunks)
    by_chunk = dict(zip(order, results))
    return [by_chunk[chunk] for chunk in range(chunks)]


def run_tapering(task: Callable[[int, int], object], count: int, most: int) -> None:
    """``task(start, stop)`` for up to ``most`` of ``count`` items at a time, and fewer toward the end.

    So there are few calls, and yet all threads end together. The cuts depend on the number of threads:
    each item must have a result of its own.
    """
    cuts = [0]
    while left := count - cuts[-1]:
        cuts.append(cuts[-1] + min(max(left // (2 * get_num_threads()), 1), most))
    run(lambda index: task(cuts[index], cuts[index + 1]), len(cuts) - 1)


def _offer(work: Callable[[], None], claims: list[threading.Lock]) -> None:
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


def _if_unclaimed(claim: threading.Lock, work: Callable[[], None]) -> None:
    if claim.acquire(blocking=False):
        try:
            work()
        finally:
            claim.release()
