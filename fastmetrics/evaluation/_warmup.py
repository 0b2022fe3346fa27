"""Compile the common kernels ahead of their first use."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator

import numpy as np

from fastmetrics._inputs.arrays import CHUNK
from fastmetrics._kernels.compile import stop_interpreting
from fastmetrics._kernels.pool import get_num_threads
from fastmetrics.classification import confusion_matrix
from fastmetrics.evaluation._evaluate import evaluate
from fastmetrics.evaluation._evaluator import Evaluator
from fastmetrics.ranking import roc_auc_score, roc_curve

_SCORES = ["roc_auc", "average_precision", "log_loss", "brier", "accuracy", "f1"]
_NUMBERS = ["mse", "mae", "r2", "rmsle"]


def warmup() -> None:
    """Compile and cache the kernels of the common metrics, as a container's build step might.

    It covers int64 and boolean labels, float64 and float32 predictions, weights and groups. If the cache is
    empty and ``get_num_threads()`` is above 1, a second Python process compiles half of them.

    Examples
    --------
    >>> fm.warmup()
    """
    with _weighted_kernels_meanwhile():
        _call_all(weighted=False)
    _call_all(weighted=True)  # It loads what the other process has cached, and compiles any rest.


def _call_all(weighted: bool) -> None:
    stop_interpreting()
    rows = np.arange(CHUNK + 1)
    classes, w = rows % 3, np.ones(len(rows)) if weighted else None
    for truth in (rows % 2, rows % 2 == 1):
        confusion_matrix(truth, truth, sample_weight=w)
        for dtype in (np.float64, np.float32):
            scores = (rows / len(rows)).astype(dtype)
            evaluate(truth, scores, _SCORES, sample_weight=w, by=classes)
            for function in (roc_auc_score, roc_curve):
                function(truth[:9], scores[:9], sample_weight=None if w is None else w[:9])
            evaluate(scores, scores, _NUMBERS, sample_weight=w)
            evaluator = Evaluator(_SCORES)
            for _ in range(2):
                evaluator.update(truth[:9], scores[:9], sample_weight=None if w is None else w[:9])
    for labels in (classes, rows % 1000):
        evaluate(labels, labels, "f1_macro", sample_weight=w)


@contextlib.contextmanager
def _weighted_kernels_meanwhile() -> Iterator[None]:
    """Let a second process fill half of a new cache, since threads cannot compile at once. It may fail."""
    import subprocess

    from fastmetrics._kernels import cache

    # In a frozen or an embedding program, the executable is that program.
    is_python = os.path.basename(sys.executable or "").startswith("python") and not hasattr(sys, "frozen")
    other = None
    if is_python and get_num_threads() > 1 and cache.is_new():
        code = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _call_all; _call_all(True)"
        command, nowhere = [sys.executable, "-c", code, *map(str, sys.path)], subprocess.DEVNULL
        with contextlib.suppress(OSError):
            other = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
    try:
        yield
        if other is not None:
            other.wait()
    finally:
        if other is not None:
            other.kill()  # It is still running only after an error or Ctrl-C.
            other.wait()
