"""Fit models on folds and take their predictions, here or in joblib's workers."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral

from fastmetrics.splits._models import Model
from fastmetrics.splits._study import Fold, Predictions, Study


def predictions_of(
    study: Study, fits: Iterable[tuple[Model, Fold]], n_jobs: int | None
) -> Iterator[Predictions]:
    """What a fresh copy of each model predicts for its fold, in the order of ``fits``."""
    if n_jobs is None:
        return (_fit_and_predict(study, model, fold) for model, fold in fits)
    if not (isinstance(n_jobs, int | Integral) and n_jobs):
        raise ValueError(f"n_jobs must be a number of processes, or -1 for one on each core; got {n_jobs!r}.")
    try:
        import joblib
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            "n_jobs needs joblib, of the extra 'parallel': pip install joblib", name="joblib"
        ) from None

    # scikit-learn's settings, such as metadata routing, belong to one thread and would not reach a worker.
    settings = sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else None
    tasks = (joblib.delayed(_fit_and_predict)(study, model, fold, settings) for model, fold in fits)
    return joblib.Parallel(n_jobs, return_as="generator")(tasks)


def _fit_and_predict(
    study: Study, model: Model, fold: Fold, sklearn_settings: Mapping[str, object] | None = None
) -> Predictions:
    with contextlib.ExitStack() as stack:
        if sklearn_settings is not None:
            stack.enter_context(importlib.import_module("sklearn").config_context(**sklearn_settings))
        return study.predict(study.fit(model, fold.train), fold)
