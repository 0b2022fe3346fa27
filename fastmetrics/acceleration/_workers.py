"""Acceleration in joblib's worker processes, which serve every ``n_jobs`` of scikit-learn.

joblib keeps its workers for later jobs. So each batch of tasks turns acceleration on for just as long as
it runs, and it does not matter when a worker was started. Other backends are left alone: threads need
nothing, and the machines of a cluster may not have this package.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from types import ModuleType
from typing import NamedTuple

from fastmetrics.acceleration import _switch, _tally


def patch(joblib: ModuleType, undo: ExitStack) -> None:
    """Make the backends with local processes send accelerated batches, until ``undo`` is closed."""
    for backend in (joblib.parallel.LokyBackend, joblib.parallel.MultiprocessingBackend):
        name = "submit" if hasattr(backend, "submit") else "apply_async"  # Its name before joblib 1.5.
        submit = getattr(backend, name)
        setattr(backend, name, _accelerating(submit))
        undo.callback(setattr, backend, name, submit)


def _accelerating(submit: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(submit)
    def submit_accelerated(backend: object, func: Callable[[], object], callback: object = None) -> object:
        return submit(backend, functools.partial(_run_in_worker, func), callback)

    return submit_accelerated


def _run_in_worker(batch: Callable[[], object]) -> _Reply:
    counts_before = _tally.snapshot()
    with _switch.start(in_worker=True):
        results = batch()
    return _Reply(results, _tally.snapshot() - counts_before)


class _Reply(NamedTuple):
    """A batch's results and counts. Unpickling it in the parent adds the counts, and leaves only the results."""

    results: object
    counts: Counter[_tally.Outcome]

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        return _receive, (self.results, self.counts)


def _receive(results: object, counts: Counter[_tally.Outcome]) -> object:
    for outcome, calls in counts.items():
        _tally.add(outcome, calls)
    return results
