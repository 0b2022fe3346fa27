"""Compile the common kernels ahead of their first use."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import CHUNK
from fastmetrics._kernels.compile import stop_interpreting
from fastmetrics.classification import confusion_matrix
from fastmetrics.evaluation._evaluate import evaluate
from fastmetrics.evaluation._evaluator import Evaluator
from fastmetrics.ranking import roc_auc_score, roc_curve

_SCORES = ["roc_auc", "average_precision", "log_loss", "brier", "accuracy", "f1"]
_NUMBERS = ["mse", "mae", "r2", "rmsle"]


def warmup() -> None:
    """Compile and cache the kernels of the common metrics, as a container's build step might.

    It covers int64 and boolean labels, float64 and float32 predictions, weights and groups.

    Examples
    --------
    >>> fm.warmup()
    """
    stop_interpreting()
    rows = np.arange(CHUNK + 1)
    classes = rows % 3
    for w in (None, np.ones(len(rows))):
        for truth in (rows % 2, rows % 2 == 1):
            confusion_matrix(truth, truth, sample_weight=w)
            for dtype in (np.float64, np.float32):
                scores = (rows / len(rows)).astype(dtype)
                evaluate(truth, scores, _SCORES, sample_weight=w, by=classes)
                roc_auc_score(truth[:9], scores[:9])
                roc_curve(truth[:9], scores[:9], sample_weight=None if w is None else w[:9])
                evaluate(scores, scores, _NUMBERS, sample_weight=w)
                evaluator = Evaluator(_SCORES)
                for _ in range(2):
                    evaluator.update(truth[:9], scores[:9], sample_weight=None if w is None else w[:9])
        for labels in (classes, rows % 1000):
            evaluate(labels, labels, "f1_macro", sample_weight=w)
