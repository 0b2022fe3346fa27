"""Turning acceleration on and off."""

from __future__ import annotations

import os
import sys
import threading
import warnings
from collections import Counter
from contextlib import ExitStack
from types import ModuleType
from typing import Self

from fastmetrics.acceleration import _tally
from fastmetrics.acceleration._imports import ImportWatcher

TESTED_SERIES = ("1.9",)
"""The releases of scikit-learn, each with its patch releases, on which tests/sklearn_suite.py has passed."""

_active: list[Acceleration] = []
"""The libraries are patched while this is not empty."""
_undo = ExitStack()
"""What takes the patches out again."""
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # A child must not inherit patches that are half made.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class Acceleration:
    """What ``accelerate_sklearn`` returns: a way to undo it, and a count of the calls made while it lasted.

    Printing it gives a report, with the reason for each call that was passed on. The counts include the
    calls in joblib's workers. At the end of a ``with`` block, things are as they were before the block.

    Attributes
    ----------
    served : dict of str to int
        The number of calls that fastmetrics answered, by the function's name.
    passed_on : dict of str to int
        The number of calls that scikit-learn's own code answered or refused, by the function's name.

    Examples
    --------
    >>> from sklearn.metrics import accuracy_score
    >>> with fm.accelerate_sklearn() as acceleration:
    ...     accuracy_score([0, 1], [0, 1]), accuracy_score([0, 1], [0, 0], sample_weight=[3, -1])
    (1.0, 1.5)
    >>> print(acceleration)
    fastmetrics served 1 of 2 calls of scikit-learn's metrics.
      accuracy_score  1  served
      accuracy_score  1  passed on: fastmetrics refuses the input
    """

    __module__ = "fastmetrics"

    def __init__(self) -> None:
        self._counts_at_start = _tally.snapshot()
        self._counts_at_end: Counter[_tally.Outcome] | None = None

    @property
    def served(self) -> dict[str, int]:
        return self._by_function(served=True)

    @property
    def passed_on(self) -> dict[str, int]:
        return self._by_function(served=False)

    def undo(self) -> None:
        """Give scikit-learn its own code back, however often ``accelerate_sklearn`` has been called."""
        with _lock:
            for acceleration in list(_active):
                acceleration._end()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._end()

    def __repr__(self) -> str:
        return _tally.as_text(self._counts())

    def _end(self) -> None:
        with _lock:
            if self in _active:
                self._counts_at_end = _tally.snapshot()
                _active.remove(self)
                if not _active:
                    _undo.close()

    def _counts(self) -> Counter[_tally.Outcome]:
        latest = _tally.snapshot() if self._counts_at_end is None else self._counts_at_end
        return latest - self._counts_at_start

    def _by_function(self, served: bool) -> dict[str, int]:
        totals: Counter[str] = Counter()
        for outcome, calls in self._counts().items():
            if (outcome.reason is None) == served:
                totals[outcome.function] += calls
        return dict(totals)


def accelerate_sklearn() -> Acceleration:
    """Let fastmetrics answer the calls of scikit-learn's metrics, from now on or within a ``with`` block.

    It reaches every function that both libraries have, however and whenever it was imported. So it also
    reaches scorers such as ``scoring="roc_auc"``, other libraries, all threads, and the workers of ``n_jobs``.
    A call is passed on to scikit-learn's own code wherever more than rounding could differ, so errors and
    warnings are scikit-learn's. Calling this again does no harm.

    A version of scikit-learn that has not been tested is left alone, with a ``RuntimeWarning``.

    Returns
    -------
    Acceleration
        It has ``undo()``, and counts the calls that were served and passed on.

    Examples
    --------
    >>> from sklearn.metrics import roc_auc_score
    >>> acceleration = fm.accelerate_sklearn()
    >>> roc_auc_score([0, 0, 1, 1], [0.2, 0.6, 0.5, 0.9])
    0.75
    >>> acceleration.undo()
    >>> acceleration.served
    {'roc_auc_score': 1}
    """
    return start(in_worker=False)


def start(in_worker: bool) -> Acceleration:
    """Patch the libraries, unless that has been done. A worker leaves any message to its parent."""
    acceleration = Acceleration()
    with _lock:
        _active.append(acceleration)
        if len(_active) == 1:
            actions = {
                "sklearn.metrics": _patch_functions,
                "sklearn.calibration": _patch_functions,
                "joblib": _patch_joblib,
            }
            if not in_worker:
                actions["sklearn"] = _warn_if_untested
            _undo.callback(ImportWatcher(actions).close)
    return acceleration


def _is_tested(sklearn: ModuleType) -> bool:
    series, _, patch = getattr(sklearn, "__version__", "").rpartition(".")
    return series in TESTED_SERIES and patch.isdigit()  # So not "1.9.dev0" or "1.9.0rc1".


def _warn_if_untested(sklearn: ModuleType) -> None:
    if _is_tested(sklearn):
        return
    message = (
        f"scikit-learn {getattr(sklearn, '__version__', 'of an unknown version')} is left as it is: "
        f"fastmetrics has been tested only with scikit-learn {', '.join(TESTED_SERIES)}."
    )
    try:
        warnings.warn(message, RuntimeWarning, stacklevel=1)
    except RuntimeWarning:  # The program turns warnings into errors, and must go on all the same.
        print(message, file=sys.stderr)


def _patch_functions(module: ModuleType) -> None:
    if _is_tested(sys.modules["sklearn"]):
        from fastmetrics.acceleration import _functions

        with _lock:
            if _active:  # Another thread may have undone it while the module was being imported.
                _functions.patch(module, _undo)


def _patch_joblib(joblib: ModuleType) -> None:
    from fastmetrics.acceleration import _workers

    with _lock:
        if _active:
            _workers.patch(joblib, _undo)
