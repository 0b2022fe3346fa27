"""Each row's prediction by the model that was fitted without it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from fastmetrics._types import Array
from fastmetrics.splits._outputs import RANKING, dense
from fastmetrics.splits._study import Fold, Predictions, Study

_MOST_TELLING_FIRST = ("predict_proba", "decision_function", RANKING, "predict")
_RULE = "keep_predictions needs each row in exactly one test set"


def testing_each_row_once(folds: Iterable[Fold], rows: int) -> Iterator[Fold]:
    """The same folds, with an error as soon as it is clear that they do not."""
    tested = np.zeros(rows, np.int64)
    for fold in folds:
        np.add.at(tested, fold.test, 1)
        if tested[fold.test].max() > 1:
            raise ValueError(f"{_RULE}, but cv tests row {tested.argmax()} more than once.")
        yield fold
    if not tested.all():
        raise ValueError(f"{_RULE}, but cv never tests row {tested.argmin()}.")


def in_row_order(study: Study, folds: list[Predictions]) -> Array:
    method = next(method for method in _MOST_TELLING_FIRST if method in folds[0].outputs)
    joined = np.concatenate([dense(fold.outputs[method], method) for fold in folds])
    if method not in ("predict", RANKING):
        joined = study.of_positive_class(joined)
    return joined[np.concatenate([fold.positions for fold in folds]).argsort()]
