"""The sweep's jobs: each function and splitter, on each input, through each way in."""

import contextlib
import io
import json
from collections import deque
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy import stats
from sklearn import calibration, metrics, model_selection

import fastmetrics as fm
from bench.data import PROBABILITIES, SCORES, Pair, keys, scores
from tests.metrics import LABEL_KINDS, METRICS, SCORE_KINDS, Metric, Named, sample, sample_weights

Call = Callable[[], Any]
Columns = tuple[Any, Any, Any]
"""Truth, prediction, and weights or None."""

WORDS = np.array(["ant", "bee", "cat", "dog"])
VECTORS = (*LABEL_KINDS, "scores", "probabilities", "real", "positive")
MATRICES = ("class_probabilities", "outputs", "indicators", "indicator_scores")
FLOATS = (*SCORE_KINDS, "real", "positive", "outputs", "indicator_scores")
LABELLED = LABEL_KINDS + SCORE_KINDS
SCIPY = {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}


def _labels_as(convert: Callable[[Any], Any]) -> Callable[[Any, Any], Pair]:
    return lambda y, p: (convert(WORDS[y]), convert(WORDS[p]) if p.dtype.kind == "i" else p)


def _both(convert: Callable[[Any], Any]) -> Callable[[Any, Any], Pair]:
    return lambda y, p: (convert(y), convert(p))


def _many_classes(y: Any, p: Any) -> Pair:
    """1,000 classes. Class scores get fewer rows, to keep the number of values down."""
    if p.ndim == 1:
        return keys(len(y), 1000), np.where(y == p, keys(len(y), 1000), keys(len(y), 1000)[::-1])
    odds = np.random.default_rng(0).random((max(len(y) // 250, 1000), 1000))
    return np.arange(len(odds)) % 1000, odds / odds.sum(axis=1, keepdims=True)


def _many_outputs(y: Any, p: Any) -> Pair:
    """1,000 columns, and about as many values as before."""
    shape = (max(y.size // 1000, 16), 1000)
    y, p = (np.resize(values.T, shape[::-1]).T.copy() for values in (y, p))
    return y, p


INPUTS: dict[str, tuple[tuple[str, ...], Callable[[Any, Any], Pair]]] = {
    "plain": (VECTORS + MATRICES, lambda y, p: (y, p)),
    "weights": (VECTORS + MATRICES, lambda y, p: (y, p)),
    **{name: (("scores",), reshape) for name, reshape in SCORES.items()},
    **{name: (("scores", "probabilities"), reshape) for name, reshape in PROBABILITIES.items()},
    "outliers": (("scores", "real"), SCORES["outliers"]),
    "float32": (FLOATS, _both(lambda a: a.astype(np.float32) if a.dtype.kind == "f" else a)),
    "strided": (VECTORS, _both(lambda a: np.stack([a, a], axis=1)[:, 0])),
    "fortran": (MATRICES, _both(np.asfortranarray)),
    "strings": (LABELLED, _labels_as(np.asarray)),
    "pandas-strings": (LABELLED, _labels_as(pd.Series)),
    "pandas-categories": (LABELLED, _labels_as(partial(pd.Series, dtype="category"))),
    "polars-strings": (LABEL_KINDS, _labels_as(pl.Series)),
    "pandas": (VECTORS + MATRICES, _both(lambda a: pd.Series(a) if a.ndim == 1 else pd.DataFrame(a))),
    "polars": (VECTORS, _both(pl.Series)),
    "1000-classes": (("multiclass", "class_probabilities"), _many_classes),
    "1000-outputs": (MATRICES[1:], _many_outputs),
}
"""By name: the kinds of input that it applies to, and how it is made from the plain one."""


def applies(metric: Metric, input_name: str) -> bool:
    pairs_explode = input_name == "1000-classes" and metric.options.get("multi_class") == "ovo"
    unweighted = input_name == "weights" and (not metric.weighted or metric.name in SCIPY)
    return metric.kind in INPUTS[input_name][0] and not pairs_explode and not unweighted


@lru_cache(maxsize=2)
def _plain(kind: str, rows: int) -> Pair:
    return scores(rows) if kind == "scores" else sample(kind, rows)


@lru_cache(maxsize=2)
def columns(kind: str, input_name: str, rows: int) -> Columns:
    y, p = INPUTS[input_name][1](*_plain(kind, rows))
    return y, p, sample_weights(rows) if input_name == "weights" else None


def _positive(metric: Metric, y: Any) -> dict[str, Any]:
    is_text = isinstance(np.asarray(y[:1]).flat[0], str)
    return {"pos_label": str(WORDS[1])} if is_text and metric.positive_is_one else {}


def by_sklearn(metric: Metric, y: Any, p: Any, w: Any) -> Call:
    """The same work in scikit-learn, or the nearest thing to it."""
    if metric.name in SCIPY:
        return lambda: SCIPY[metric.function](y, p).statistic
    if isinstance(metric, Named):  # Its definition in NumPy.
        positive = _positive(metric._replace(positive_is_one=True), y)
        truth = np.asarray(y) == positive["pos_label"] if positive else np.asarray(y)
        return partial(metric.reference, truth, np.asarray(p), w)
    if metric.function == "binary_confusion":
        if "threshold" in metric.options:
            y, p = np.asarray(y) == _positive(metric, y).get("pos_label", 1), np.asarray(p) > 0.5
        return lambda: metrics.confusion_matrix(y, p, sample_weight=w).ravel()[::-1][[0, 2, 1, 3]]
    if "offset" in metric.options:
        y, p, metric = y - 1.0, p - 1.0, metric._replace(options={})
    module = calibration if metric.function == "calibration_curve" else metrics
    return partial(metric.of, module, y, p, w, **_positive(metric, y))


def _one_shot(metric: Metric, y: Any, p: Any, w: Any, folder: Path) -> Call:
    options = metric.options | _positive(metric, y) | ({} if w is None else {"sample_weight": w})
    return partial(getattr(fm, metric.function), y, p, **options)


def _as_named(metric: Metric) -> Any:
    return fm.metric(str(metric.name), **{k: v for k, v in metric.options.items() if k != "average"})


def _named(metric: Metric, y: Any, p: Any) -> tuple[Any, dict[str, Any]]:
    """The metric as ``evaluate`` knows it, and the options that this input needs."""
    named = _as_named(metric)
    two_classes = metric.kind in ("binary", "scores", "probabilities")
    options = _positive(metric._replace(positive_is_one=two_classes), y)
    return named, options | ({"labels": np.unique(y)} if metric.kind == "class_probabilities" else {})


def _evaluate(metric: Metric, y: Any, p: Any, w: Any, folder: Path, by: Any = None) -> Call:
    named, options = _named(metric, y, p)
    return lambda: fm.evaluate(y, p, named, sample_weight=w, by=by, **options)[named]


def _by(metric: Metric, y: Any, p: Any, w: Any, folder: Path) -> Call:
    return _evaluate(metric, y, p, w, folder, keys(len(y), min(1000, len(y) // 50 + 1)))


def _evaluator(metric: Metric, y: Any, p: Any, w: Any, folder: Path) -> Call:
    named, options = _named(metric, y, p)
    parts = [slice(start, start + 100_000) for start in range(0, len(y), 100_000)]
    batches = [(y[part], p[part], None if w is None else w[part]) for part in parts]

    def call() -> float:
        with fm.Evaluator(named, **options) as evaluator:
            for y, p, w in batches:
                evaluator.update(y, p, sample_weight=w)
            return evaluator.result()[named]

    return call


def _dask(metric: Metric, y: Any, p: Any, w: Any, folder: Path) -> Call:
    from dask.array import from_array

    named, options = _named(metric, y, p)
    y, p = (from_array(a, chunks=(1_000_000, -1)[: a.ndim]) for a in map(np.asarray, (y, p)))
    return lambda: fm.evaluate(y, p, named, sample_weight=w, **options)[named]


def _command_line(metric: Metric, y: Any, p: Any, w: Any, folder: Path) -> Call:
    """From a Parquet file, inside this process: start-up is not counted."""
    from fastmetrics.cli import main

    named, options = _named(metric, y, p)
    path = folder / "predictions.parquet"
    pd.DataFrame({"y": np.asarray(y), "p": np.asarray(p), "w": 1 if w is None else w}).to_parquet(path)
    arguments = ["score", str(path), "--truth=y", "--pred=p", f"--metrics={named}", "--format=json"]
    arguments += ["--weight=w"] * (w is not None) + [f"--positive={label}" for label in options.values()]

    def call() -> float:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            if main(arguments):
                raise ValueError("the command failed")
        return json.loads(output.getvalue())["models"]["p"]["metrics"][str(named)]

    return call


WAYS = {
    "one-shot": _one_shot,
    "evaluate": _evaluate,
    "evaluator": _evaluator,
    "by": _by,
    "dask": _dask,
    "cli": _command_line,
}


def reaches(metric: Metric, way: str) -> bool:
    """Whether the metric can be asked for in this way."""
    if way == "one-shot":
        return not isinstance(metric, Named)
    if metric.name is None or way in ("evaluate", "by"):
        return metric.name is not None
    return not _as_named(metric).needs_all_rows and (way != "cli" or metric.kind in VECTORS)


_TYPICAL = (
    *("f1_score-binary", "f1_score-multiclass-average=macro", "confusion_matrix-multiclass"),
    *("f1_score-indicators-average=None", "roc_auc_score-scores", "roc_curve-scores"),
    *("roc_auc_score-class_probabilities-multi_class=ovr", "average_precision_score-scores"),
    *("average_precision_score-indicator_scores-average=None", "top_k_accuracy_score-class_probabilities"),
    *("log_loss-probabilities", "log_loss-class_probabilities", "median_absolute_error-real"),
    *("mean_squared_error-real", "root_mean_squared_log_error-positive"),
    "r2_score-outputs-multioutput=variance_weighted",
)
TYPICAL = [{metric.id: metric for metric in METRICS}[name] for name in _TYPICAL]
"""One metric for each kind of summary and input. By default only these meet the awkward inputs."""


@lru_cache(maxsize=2)
def _split_columns(rows: int) -> dict[str, Any]:
    groups, y = keys(rows, min(1000, rows // 10)), scores(rows)[0]
    return {
        "X": np.zeros((rows, 4), np.float32),
        "labels": y,
        "float-labels": y.astype(float),
        "many-labels": np.arange(rows) % min(1000, rows // 20),
        "groups": groups,
        "few-groups": groups % 10,
        "many-groups": keys(rows, rows // 10),
        "text-groups": np.char.add("user", np.arange(1000).astype("U3"))[groups],
    }


def _splitter(name: str, y: str = "", groups: str = "", first: int | None = None, **options: Any) -> Any:
    def prepare(module: Any, rows: int) -> Call:
        data = _split_columns(rows)
        make = partial(getattr(module, name), **options)
        return lambda: deque(islice(make().split(data["X"], data.get(y), data.get(groups)), first), 0)

    shown = [name, y, groups, *(f"{key}={value}" for key, value in options.items() if key != "random_state")]
    return "-".join(filter(None, shown)), prepare


def _predefined(module: Any, rows: int) -> Call:
    folds = _split_columns(rows)["few-groups"]
    return lambda: deque(module.PredefinedSplit(folds).split(), 0)


def _holdout(module: Any, rows: int, stratify: str = "", **options: Any) -> Call:
    data = _split_columns(rows)
    split = partial(module.train_test_split, stratify=data.get(stratify), random_state=0, **options)
    return partial(split, data["X"], data["labels"])


def _three_parts(module: Any, rows: int) -> Call:
    X = _split_columns(rows)["X"]
    if module is fm:
        return partial(fm.train_validation_test_split, X)
    split = partial(model_selection.train_test_split, random_state=0)
    return lambda: split(split(X, test_size=0.2)[0], test_size=0.25)


def _fold_ids(module: Any, rows: int) -> Call:
    return partial(fm.fold_ids, rows, 5) if module is fm else SPLITS["KFold-shuffle=True"](module, rows)


def _fold_ids_by_key(module: Any, rows: int) -> Call:
    groups = _split_columns(rows)["groups"]
    return (
        partial(fm.fold_ids_by_key, groups, 5) if module is fm else SPLITS["GroupKFold-groups"](module, rows)
    )


_SHUFFLED: dict[str, Any] = {"shuffle": True, "random_state": 0}
SPLITS: dict[str, Callable[[Any, int], Call]] = dict(
    [
        _splitter("KFold"),
        _splitter("KFold", **_SHUFFLED),
        _splitter("KFold", n_splits=100, first=10, **_SHUFFLED),
        _splitter("StratifiedKFold", "labels"),
        *(_splitter("StratifiedKFold", y, **_SHUFFLED) for y in ("labels", "float-labels", "many-labels")),
        *(_splitter("GroupKFold", groups=groups) for groups in ("groups", "many-groups", "text-groups")),
        _splitter("GroupKFold", groups="groups", **_SHUFFLED),
        _splitter("StratifiedGroupKFold", "labels", "groups"),
        _splitter("RepeatedKFold", n_repeats=2, random_state=0),
        _splitter("RepeatedStratifiedKFold", "labels", n_repeats=2, random_state=0),
        _splitter("LeaveOneOut", first=20),
        _splitter("LeavePOut", p=2, first=20),
        _splitter("LeavePGroupsOut", groups="groups", n_groups=2, first=20),
        *(_splitter("LeaveOneGroupOut", groups=groups, first=20) for groups in ("few-groups", "groups")),
        _splitter("ShuffleSplit", random_state=0),
        *(_splitter("StratifiedShuffleSplit", y, first=2, random_state=0) for y in ("labels", "many-labels")),
        _splitter("GroupShuffleSplit", groups="groups", random_state=0),
        _splitter("TimeSeriesSplit"),
        ("PredefinedSplit", _predefined),
        ("train_test_split", _holdout),
        ("train_test_split-stratify", partial(_holdout, stratify="labels")),
        ("train_test_split-shuffle=False", partial(_holdout, shuffle=False)),
        ("train_validation_test_split", _three_parts),
        ("fold_ids", _fold_ids),
        ("fold_ids_by_key", _fold_ids_by_key),
    ]
)
"""By name: from (fastmetrics or ``sklearn.model_selection``, rows) to the call to time."""
