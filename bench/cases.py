"""The one table of benchmark cases: each job's inputs, and how every library does it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from scipy import special, stats
from sklearn import metrics, model_selection

import fastmetrics as fm
from bench.data import keys, scores
from fastmetrics._types import Array
from tests import reference
from tests.metrics import sample, sample_weights

if TYPE_CHECKING:
    import polars

OURS, ONE_THREAD = "fastmetrics", "fastmetrics_1"
SKLEARN, NAIVE, READING = "sklearn", "naive", "reading"
SMALL, LARGE = 1_000, 10_000_000


def _frame(*columns: Any) -> tuple[Any]:
    return (import_module("polars").DataFrame(dict(zip("ypg", columns))),)


def _tensors(*columns: Any) -> list[Any]:
    return [import_module("torch").from_numpy(column).double() for column in columns]


def _lightgbm_booster(
    y: Array, p: Array, w: Array | None = None, objective: str = "binary", metric: str = "auc"
) -> tuple[object]:
    """A booster with no trees, whose predictions for its loaded rows are the scores."""
    lightgbm, options = import_module("lightgbm"), {"objective": objective, "metric": metric, "verbose": -1}
    rows = lightgbm.Dataset(np.zeros((len(y), 1), np.float32), y, weight=w, init_score=p, params=options)
    return (lightgbm.Booster(options, rows),)


def _xgboost_booster(
    y: Array, p: Array, w: Array | None = None, objective: str = "binary:logitraw", metric: str = "auc"
) -> tuple[object, object]:
    """The same for XGBoost, with its loaded rows."""
    xgboost = import_module("xgboost")
    rows = xgboost.DMatrix(np.zeros((len(y), 1), np.float32), y, weight=w, base_margin=p)
    return xgboost.Booster({"objective": objective, "eval_metric": metric}, [rows]), rows


_BOOSTERS_AUC = {
    "catboost": lambda m, y, p, w=None: m.eval_metric(
        y, p, "AUC:use_weights=true" if w is not None else "AUC", w
    )[0],
    "lightgbm": lambda m, booster: booster.eval_train()[0][2],
    "xgboost": lambda m, booster, rows: float(booster.eval(rows).rpartition(":")[2]),
}


class Peer(NamedTuple):
    package: str
    module: str
    convert: Callable[..., Any] = lambda *columns: columns
    """Turns the inputs into the form that suits it best, outside the timed call."""


PEERS = {
    "catboost": Peer("catboost", "catboost.utils"),
    "fast_stats": Peer("fast-stats", "fast_stats"),
    "lightgbm": Peer("lightgbm", "lightgbm", _lightgbm_booster),
    "mmu": Peer("mmu", "mmu"),
    "numkong": Peer("numkong", "numkong"),
    "numpy": Peer("numpy", "numpy"),
    "polars": Peer("polars", "polars", _frame),
    "polars_streaming": Peer("polars", "polars", _frame),
    "polars_ds": Peer("polars-ds", "polars_ds", _frame),
    "rapidstats": Peer("rapidstats", "rapidstats.metrics"),
    "scors": Peer("scors", "scors", lambda y, *rest: (y.astype(np.uint8), *rest)),
    "torch": Peer("torch", "torch", _tensors),
    "xgboost": Peer("xgboost", "xgboost", _xgboost_booster),
}


class Case(NamedTuple):
    """A job, timed on ``rows`` rows and on ``SMALL`` rows."""

    title: str
    inputs: Callable[[int], tuple[Any, ...]]
    calls: dict[str, Callable[..., Any]]
    """By contender. A peer's call gets its module before the inputs."""
    rows: int = LARGE
    reading: bool = False
    """Whether reading the inputs is the limit."""
    small_only: tuple[str, ...] = (NAIVE,)
    answer: Callable[[Any], Any] = lambda result: result
    """The numbers in a result that all contenders must agree on."""
    tolerance: Callable[[int], float] = lambda rows: 1e-6
    convert: Mapping[str, Callable[..., tuple[object, ...]]] = {}
    """By peer, what takes the place of its usual ``convert``."""


def _metric(title: str, function: str, inputs: Callable[[int], Any], **peers: Any) -> Case:
    """A function that carries scikit-learn's name, and costs no more than reading its inputs should."""
    modules = {OURS: fm, SKLEARN: metrics, NAIVE: reference}
    calls = {name: getattr(module, function) for name, module in modules.items()}
    return Case(title, inputs, calls | peers, reading=True, small_only=())


def _ranking(title: str, function: str, inputs: Callable[[int], Any], **peers: Any) -> Case:
    return _metric(title, function, inputs, **peers)._replace(reading=False, small_only=(NAIVE,))


def _with_boosters(case: Case, catboost: str, lightgbm: str, xgboost: str) -> Case:
    """The case with the boosters' built-in metrics of these names. They take logits, and keep float32."""
    of_classes, of_root = catboost == "Logloss", catboost == "RMSE"
    power = 2 if of_root else 1  # Only LightGBM has the MSE itself.

    def raw(y: Array, p: Array) -> tuple[Array, Array]:
        return y, special.logit(p) if of_classes else p

    lightgbm_objective = "binary" if of_classes else "regression"
    xgboost_objective = "binary:logistic" if of_classes else "reg:squarederror"
    convert = {
        "catboost": raw,
        "lightgbm": lambda y, p: _lightgbm_booster(*raw(y, p), None, lightgbm_objective, lightgbm),
        "xgboost": lambda y, p: _xgboost_booster(*raw(y, p), None, xgboost_objective, xgboost),
    }
    calls = {
        "catboost": lambda m, y, p: m.eval_metric(y, p, catboost)[0] ** power,
        "lightgbm": lambda m, booster: booster.eval_train()[0][2],
        "xgboost": lambda m, booster, rows: float(booster.eval(rows).rpartition(":")[2]) ** power,
    }
    return case._replace(calls=case.calls | calls, convert=convert, tolerance=lambda rows: 1e-5)


def _query(name: str) -> Callable[..., Any]:
    return lambda pds, frame: frame.select(getattr(pds, name)("y", "p")).item()


def _auc(title: str, dtype: type) -> Case:
    def inputs(rows: int) -> tuple[Any, ...]:
        y, p = scores(rows)
        return y, p.astype(dtype)

    return _ranking(
        title,
        "roc_auc_score",
        inputs,
        naive=reference.roc_auc_score_quadratic,
        rapidstats=lambda m, y, p: m.roc_auc(y, p),
        polars_ds=_query("query_roc_auc"),
        scors=lambda m, y, p: m.roc_auc(y, p),
        **_BOOSTERS_AUC,
    )


def _polars_curve(pds: Any, frame: Any) -> Any:
    curve = frame.select(pds.query_tpr_fpr("y", "p")).to_series().struct.unnest()
    return curve["fpr"], curve["tpr"]


def _labels(rows: int, classes: int, dtype: type) -> tuple[Any, ...]:
    y, noise = keys(2 * rows, classes).reshape(2, rows)
    return y.astype(dtype), np.where(scores(rows)[1] < 0.6, y, noise).astype(dtype)


def _confusion(title: str, classes: int, dtype: type) -> Case:
    def by_bincount(np: Any, y: Any, p: Any) -> Any:
        return np.bincount(y * classes + p, minlength=classes**2)

    def by_counting(np: Any, y: Any, p: Any) -> Any:
        both, true, said = np.count_nonzero(y & p), np.count_nonzero(y), np.count_nonzero(p)
        return len(y) - true - said + both, said - both, true - both, both

    peers: dict[str, Any] = {"numpy": by_counting if classes == 2 else by_bincount}
    peers["fast_stats"] = lambda m, y, p: m.confusion_matrix(y, p)
    if classes == 2:
        peers["fast_stats"] = lambda m, y, p: _cells(len(y), *m.binary_tp_fp_fn(y, p))
        peers["mmu"] = lambda m, y, p: m.confusion_matrix(y, p)
    case = _metric(title, "confusion_matrix", lambda rows: _labels(rows, classes, dtype), **peers)
    return case._replace(small_only=(NAIVE,))


def _cells(rows: int, tp: int, fp: int, fn: int) -> tuple[int, ...]:
    return rows - tp - fp - fn, fp, fn, tp


def _numbers(rows: int) -> tuple[Any, ...]:
    return sample("positive", rows)


def _r2_by_hand(np: Any, y: Any, p: Any) -> Any:
    errors, spread = y - p, y - y.mean()
    return 1 - (errors @ errors) / (spread @ spread)


def _splits(title: str, splitter: str, **options: Any) -> Case:
    def call(module: Any) -> Callable[..., Any]:
        def all_splits(X: Any, y: Any, groups: Any) -> Any:
            splits = getattr(module, splitter)(5, **options).split(X, y, None if options else groups)
            return [(train[::997].sum(), test[::997].sum(), len(test)) for train, test in splits]

        return all_splits

    def inputs(rows: int) -> tuple[Any, ...]:
        return np.empty((rows, 1)), scores(rows)[0], keys(rows, min(1000, rows // 10))

    return Case(title, inputs, {OURS: call(fm), SKLEARN: call(model_selection)}, tolerance=lambda rows: 0)


def _fold_sizes(result: Any) -> Any:
    return sorted(np.bincount(result) if isinstance(result, np.ndarray) else [split[-1] for split in result])


def _each_group(metric: Callable[..., Any]) -> Callable[..., Any]:
    return lambda y, p, groups: [metric(y[groups == g], p[groups == g]) for g in np.unique(groups)]


def _polars_group_auc(pl: Any, frame: Any) -> Any:
    positives = pl.col("y").sum()
    wins = (pl.col("p").rank() * pl.col("y")).sum() - positives * (positives + 1) / 2
    return frame.group_by("g").agg(auc=wins / (positives * (pl.len() - positives))).sort("g")["auc"]


def _in_groups(title: str, metric: str, inputs: Callable[[int], tuple[Array, ...]], groups: int) -> Case:
    """MSE or F1 for each key, with both of Polars' engines. Small inputs get groups of about 100 rows."""

    def by_polars(
        engine: Literal["in-memory", "streaming"], pl: ModuleType, frame: polars.DataFrame
    ) -> object:
        y, p = pl.col("y"), pl.col("p")
        value = ((y - p) ** 2).mean() if metric == "mse" else 2 * (y * p).sum() / (y.sum() + p.sum())
        return frame.lazy().group_by("g").agg(value=value).sort("g").collect(engine=engine)["value"]

    function = metrics.mean_squared_error if metric == "mse" else metrics.f1_score
    return Case(
        f"{title} in each of {groups:,} groups",
        lambda rows: (*inputs(rows), keys(rows, min(groups, rows // 100))),
        {
            OURS: lambda y, p, by: fm.evaluate(y, p, metric, by=by).groups[metric],
            SKLEARN: _each_group(function),
            "polars": partial(by_polars, "in-memory"),
            "polars_streaming": partial(by_polars, "streaming"),
        },
        reading=True,
        small_only=(SKLEARN,),
    )


def _predicted_labels(rows: int) -> tuple[Array, Array]:
    y, p = scores(rows)
    return y, (p > 0.5).astype(y.dtype)


def _scipy_bootstrap(auc: Callable[..., Any]) -> Callable[..., Any]:
    options = {"paired": True, "vectorized": False, "n_resamples": 1000, "method": "percentile", "batch": 10}
    return lambda y, p: tuple(stats.bootstrap((y, p), auc, rng=0, **options).confidence_interval)


_KFOLD = _splits("`KFold(5, shuffle=True)`, all splits", "KFold", shuffle=True, random_state=0)

CASES = {
    "auc_float64": _auc("AUC, float64", np.float64),
    "auc_float32": _auc("AUC, float32", np.float32),
    "auc_weighted": Case(
        "AUC, weighted",
        lambda rows: (*scores(rows), sample_weights(rows)),
        {
            OURS: lambda y, p, w: fm.roc_auc_score(y, p, sample_weight=w),
            SKLEARN: lambda y, p, w: metrics.roc_auc_score(y, p, sample_weight=w),
            NAIVE: lambda y, p, w: reference.roc_auc_score_quadratic(y, p, sample_weight=w),
            "rapidstats": lambda m, y, p, w: m.roc_auc(y, p, w),
            "scors": lambda m, y, p, w: m.roc_auc(y, p, weights=w),
            **_BOOSTERS_AUC,
        },
    ),
    "average_precision": _ranking(
        "Average precision",
        "average_precision_score",
        scores,
        rapidstats=lambda m, y, p: m.average_precision(y, p),
        scors=lambda m, y, p: m.average_precision(y, p),
    ),
    "roc_curve": _ranking("ROC curve", "roc_curve", scores, polars_ds=_polars_curve)._replace(
        answer=lambda curve: reference.auc(*curve[:2])
    ),
    "confusion_int64": _confusion("Confusion matrix, 2 classes, int64", 2, np.int64),
    "confusion_bool": _confusion("Confusion matrix, bool", 2, bool),
    "confusion_10": _confusion("Confusion matrix, 10 classes", 10, np.int64),
    "mse": _metric(
        "MSE",
        "mean_squared_error",
        _numbers,
        numkong=lambda m, y, p: m.sqeuclidean(y, p) / len(y),
        polars_ds=_query("query_l2"),
        rapidstats=lambda m, y, p: m.mean_squared_error(y, p),
        torch=lambda m, y, p: m.nn.functional.mse_loss(p, y).item(),
    ),
    "mae": _metric(
        "MAE",
        "mean_absolute_error",
        _numbers,
        numpy=lambda m, y, p: m.abs(y - p).mean(),
        polars_ds=_query("query_l1"),
        torch=lambda m, y, p: m.nn.functional.l1_loss(p, y).item(),
    ),
    "r2": _metric(
        "R²",
        "r2_score",
        _numbers,
        numpy=_r2_by_hand,
        polars_ds=_query("query_r2"),
        rapidstats=lambda m, y, p: m.r2(y, p),
    ),
    "rmsle": _metric(
        "RMSLE",
        "root_mean_squared_log_error",
        _numbers,
        numpy=lambda m, y, p: m.sqrt(m.square(m.log1p(y) - m.log1p(p)).mean()),
        polars_ds=lambda m, frame: _query("query_msle")(m, frame) ** 0.5,
    ),
    "log_loss": _metric(
        "Log loss",
        "log_loss",
        scores,
        numpy=lambda m, y, p: -m.log(m.where(y, p, 1 - p)).mean(),
        polars_ds=_query("query_log_loss"),
        torch=lambda m, y, p: m.nn.functional.binary_cross_entropy(p, y).item(),
    )._replace(small_only=(NAIVE,)),
    "kfold": _KFOLD,
    "stratified_kfold": _splits(
        "`StratifiedKFold`, shuffled", "StratifiedKFold", shuffle=True, random_state=0
    ),
    "group_kfold": _splits("`GroupKFold`", "GroupKFold"),
    "fold_ids": _KFOLD._replace(
        title="`fold_ids`, against that `KFold`",
        calls=_KFOLD.calls | {OURS: lambda X, y, groups: fm.fold_ids(len(X), 5)},
        answer=_fold_sizes,
    ),
    "grouped_auc": Case(
        "AUC in each group of 100 rows",
        lambda rows: (*scores(rows), keys(rows, rows // 100)),
        {
            OURS: lambda y, p, groups: fm.evaluate(y, p, "roc_auc", by=groups).groups["roc_auc"],
            SKLEARN: _each_group(metrics.roc_auc_score),
            NAIVE: _each_group(reference.roc_auc_score_quadratic),
            "polars": _polars_group_auc,
        },
        small_only=(NAIVE, SKLEARN),
    ),
    "grouped_mse_1000": _in_groups("MSE", "mse", _numbers, 1000),
    "grouped_mse_100000": _in_groups("MSE", "mse", _numbers, 100_000),
    "grouped_f1_1000": _in_groups("F1", "f1", _predicted_labels, 1000),
    "grouped_f1_100000": _in_groups("F1", "f1", _predicted_labels, 100_000),
    "bootstrap": Case(
        "AUC, 1,000 bootstrap replicates",
        scores,
        {
            OURS: lambda y, p: fm.evaluate(y, p, "roc_auc", ci=0.95, method="bootstrap").intervals["roc_auc"],
            SKLEARN: _scipy_bootstrap(metrics.roc_auc_score),
            NAIVE: _scipy_bootstrap(reference.roc_auc_score),
        },
        rows=100_000,
        tolerance=lambda rows: 0.25 / rows**0.5,  # Each draws its own replicates.
    ),
}
CASES["mse"] = _with_boosters(CASES["mse"], "RMSE", "l2", "rmse")
CASES["mae"] = _with_boosters(CASES["mae"], "MAE", "l1", "mae")
CASES["log_loss"] = _with_boosters(CASES["log_loss"], "Logloss", "binary_logloss", "logloss")
