"""The one table of metrics that drives every sweep, and the inputs that they share."""

import contextlib
import functools
import inspect
import os
import re
from typing import NamedTuple

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics import clustering
from tests import reference, reference_clustering
from tests.evaluation import twins

THOROUGH = bool(os.environ.get("THOROUGH"))
"""Whether sweeps make all their random calls and try every combination. Each kind of check runs either way."""
CLASSES = 4
LABEL_KINDS = ("binary", "multiclass")
"""Kinds whose truth and prediction are both vectors of labels."""
SCORE_KINDS = ("scores", "probabilities", "class_probabilities")
"""Kinds whose truth is a vector of labels, and whose prediction holds numbers."""


def sample(kind, rows, seed=0):
    """(truth, prediction) of one kind. From 16 rows up, every class is both hit and missed."""
    return tuple(array.copy() for array in _sample(kind, rows, seed))


@functools.lru_cache(maxsize=24)
def _sample(kind, rows, seed):
    rng = np.random.default_rng(seed)
    if kind in ("real", "positive", "outputs"):
        shape = (rows, 3) if kind == "outputs" else rows
        y = rng.gamma(2.0, 3.0, shape) + 0.1
        p = y * rng.lognormal(0, 0.3, shape)
        return (y - 6, p - 6) if kind == "real" else (y, p)
    if kind in ("indicators", "indicator_scores"):
        y = (rng.random((rows, CLASSES)) < 0.4).astype(np.int64)
        y[np.arange(rows), np.arange(rows) % CLASSES] = 1
        y[np.arange(rows), np.arange(1, rows + 1) % CLASSES] = 0
        noisy = y + rng.normal(size=y.shape)
        said = (noisy > 0.5) | (noisy == noisy.max(axis=1, keepdims=True))
        return y, said.astype(np.int64) if kind == "indicators" else noisy.round(2)
    classes = CLASSES if kind in ("multiclass", "class_probabilities") else 2
    y = rng.integers(0, classes, rows)
    y[:16] = np.arange(16)[:rows] % classes
    if kind in LABEL_KINDS:
        p = np.where(rng.random(rows) < 0.6, y, rng.integers(0, classes, rows))
        p[:16] = np.arange(16)[:rows] // 4 % classes
        return y, p
    if kind == "scores":
        return y, (y + rng.normal(size=rows)).round(3)
    odds = np.exp(rng.normal(size=(rows, classes)) + (y[:, None] == np.arange(classes)))
    p = odds / odds.sum(axis=1, keepdims=True)
    return y, p[:, 1].copy() if kind == "probabilities" else p


def sample_weights(rows, seed=0):
    """Positive multiples of 1/64, so that their sums are exact in any order."""
    return np.random.default_rng(seed + 1000).integers(1, 200, rows) / 64


class Metric(NamedTuple):
    """A function with one choice of options, and the kind of input that it takes."""

    function: str
    kind: str
    options: dict
    name: str | None = None
    """Its name in ``evaluate``, which gives the same value with these options, if it has one."""
    symmetric: bool = False
    """Truth and prediction may swap places."""
    positive_is_one: bool = False
    """Labels other than 0 and 1 need ``pos_label``."""
    scales: bool = False
    """The result holds totals, which grow with the weights."""

    @property
    def id(self):
        return "-".join(
            [self.function, self.kind, *(f"{key}={value}" for key, value in self.options.items())]
        )

    @property
    def arguments(self):
        """The names of the function's parameters."""
        return list(inspect.signature(getattr(fm, self.function)).parameters)

    @property
    def of_clusters(self):
        return self.function in clustering.__all__

    @property
    def weighted(self):
        return "sample_weight" in self.arguments and self.options.get("multi_class") != "ovo"

    def of(self, module, y, p, w=None, **options):
        """Call the function of this name in ``module``."""
        weight = {} if w is None else {"sample_weight": w}
        return getattr(module, self.function)(y, p, **self.options | options | weight)

    def __call__(self, y, p, w=None, **options):
        return self.of(fm, y, p, w, **options)

    def reference(self, y, p, w=None, **options):
        return self.of(reference_clustering if self.of_clusters else reference, y, p, w, **options)


class Named(Metric):
    """A metric that only ``evaluate`` has. Its ``function`` is its key there, and that of its twin."""

    arguments = ("y_true", "y_pred", "sample_weight")

    def __call__(self, y, p, w=None, **options):
        return fm.evaluate(y, p, self.function, sample_weight=w, **options)[self.function]

    def reference(self, y, p, w=None):
        return _TWINS[self.kind][self.function](y, p, w)


_TWINS = {"scores": twins.OF_SCORES, "probabilities": twins.OF_PROBABILITIES, "real": twins.OF_NUMBERS}
NAMED = [
    Named(key, kind, {}, key, symmetric=key in ("smape", "pearson", "spearman", "kendall"))
    for kind, of_kind in _TWINS.items()
    for key in of_kind
]


def _rates():
    for name in ("precision", "recall", "f1", "fbeta", "jaccard"):
        function, options = f"{name}_score", {"beta": 2.0} if name == "fbeta" else {}
        symmetric = name in ("f1", "jaccard")
        yield Metric(function, "binary", options, name, symmetric, positive_is_one=True)
        for average in ("macro", "micro", "weighted"):
            chosen = options | {"average": average}
            yield Metric(
                function, "multiclass", chosen, f"{name}_{average}", symmetric and average != "weighted"
            )
        yield Metric(function, "indicators", options | {"average": "samples"}, None, symmetric)


METRICS = [
    Metric("accuracy_score", "multiclass", {}, "accuracy", symmetric=True),
    Metric("accuracy_score", "indicators", {"normalize": False}, symmetric=True, scales=True),
    Metric("balanced_accuracy_score", "multiclass", {}, "balanced_accuracy"),
    Metric("balanced_accuracy_score", "binary", {"adjusted": True}),
    *_rates(),
    Metric("f1_score", "indicators", {"average": None}, symmetric=True),
    Metric("matthews_corrcoef", "multiclass", {}, "mcc", symmetric=True),
    Metric("cohen_kappa_score", "multiclass", {}, "kappa", symmetric=True),
    Metric("cohen_kappa_score", "multiclass", {"weights": "quadratic"}, symmetric=True),
    Metric("hamming_loss", "multiclass", {}, "hamming_loss", symmetric=True),
    Metric("hamming_loss", "indicators", {}, symmetric=True),
    Metric("zero_one_loss", "multiclass", {}, "zero_one_loss", symmetric=True),
    Metric("class_likelihood_ratios", "binary", {}),
    Metric("confusion_matrix", "multiclass", {}, scales=True),
    Metric("multilabel_confusion_matrix", "multiclass", {}, scales=True),
    Metric("multilabel_confusion_matrix", "indicators", {}, scales=True),
    Metric("precision_recall_fscore_support", "multiclass", {}, scales=True),
    Metric("classification_report", "multiclass", {"output_dict": True}, scales=True),
    Metric("binary_confusion", "binary", {}, positive_is_one=True, scales=True),
    Metric("binary_confusion", "scores", {"threshold": 0.5}, positive_is_one=True, scales=True),
    Metric("log_loss", "probabilities", {}, "log_loss"),
    Metric("log_loss", "class_probabilities", {}, "log_loss"),
    Metric("brier_score_loss", "probabilities", {}, "brier", positive_is_one=True),
    Metric("brier_score_loss", "class_probabilities", {}, "brier"),
    Metric("calibration_curve", "probabilities", {}, positive_is_one=True),
    Metric("calibration_curve", "probabilities", {"strategy": "quantile"}, positive_is_one=True),
    Metric("roc_auc_score", "scores", {}, "roc_auc"),
    Metric("roc_auc_score", "scores", {"max_fpr": 0.3}),
    Metric("roc_auc_score", "class_probabilities", {"multi_class": "ovr"}),
    Metric("roc_auc_score", "class_probabilities", {"multi_class": "ovo", "average": "weighted"}),
    Metric("roc_auc_score", "indicator_scores", {"average": "micro"}),
    Metric("average_precision_score", "scores", {}, "average_precision", positive_is_one=True),
    Metric("average_precision_score", "class_probabilities", {"average": "weighted"}),
    Metric("average_precision_score", "indicator_scores", {"average": None}),
    Metric("roc_curve", "scores", {}, positive_is_one=True),
    Metric("precision_recall_curve", "scores", {}, positive_is_one=True),
    Metric("det_curve", "scores", {}, positive_is_one=True),
    Metric("confusion_matrix_at_thresholds", "scores", {}, positive_is_one=True, scales=True),
    Metric("top_k_accuracy_score", "class_probabilities", {}, "top_k_accuracy"),
    # Their names in evaluate take weights, which they do not. So tests/clustering has those.
    Metric("pair_confusion_matrix", "multiclass", {}, scales=True),
    Metric("rand_score", "multiclass", {}, symmetric=True),
    Metric("adjusted_rand_score", "multiclass", {}, symmetric=True),
    Metric("fowlkes_mallows_score", "multiclass", {}, symmetric=True),
    Metric("mutual_info_score", "multiclass", {}, symmetric=True),
    Metric("normalized_mutual_info_score", "multiclass", {"average_method": "geometric"}, symmetric=True),
    Metric("adjusted_mutual_info_score", "multiclass", {}, symmetric=True),
    Metric("homogeneity_score", "multiclass", {}),
    Metric("completeness_score", "multiclass", {}),
    Metric("v_measure_score", "multiclass", {"beta": 2.0}),
    Metric("homogeneity_completeness_v_measure", "multiclass", {}),
    Metric("d2_log_loss_score", "probabilities", {}, "d2_log_loss"),
    Metric("d2_log_loss_score", "class_probabilities", {}, "d2_log_loss"),
    Metric("d2_brier_score", "probabilities", {}, "d2_brier", positive_is_one=True),
    Metric("d2_brier_score", "class_probabilities", {}, "d2_brier"),
    Metric("hinge_loss", "scores", {}, "hinge_loss"),
    Metric("hinge_loss", "class_probabilities", {}, "hinge_loss"),
    Metric("dcg_score", "indicator_scores", {"log_base": 10}),
    Metric("ndcg_score", "indicator_scores", {"k": 3}),
    Metric("coverage_error", "indicator_scores", {}),
    Metric("label_ranking_average_precision_score", "indicator_scores", {}),
    Metric("label_ranking_loss", "indicator_scores", {}),
    Metric("d2_absolute_error_score", "real", {}, "d2_absolute_error"),
    Metric("d2_pinball_score", "outputs", {"alpha": 0.9}, "d2_pinball"),
    Metric("d2_tweedie_score", "positive", {"power": 1.5}, "d2_tweedie"),
    Metric("mean_squared_error", "real", {}, "mse", symmetric=True),
    Metric("root_mean_squared_error", "real", {}, "rmse", symmetric=True),
    Metric("root_mean_squared_error", "outputs", {"multioutput": "raw_values"}, symmetric=True),
    Metric("mean_absolute_error", "real", {}, "mae", symmetric=True),
    Metric("mean_absolute_percentage_error", "real", {}, "mape"),
    Metric("mean_squared_log_error", "positive", {}, "msle", symmetric=True),
    Metric("root_mean_squared_log_error", "positive", {}, "rmsle", symmetric=True),
    Metric("root_mean_squared_log_error", "outputs", {"offset": 0.0}, symmetric=True),
    Metric("r2_score", "real", {}, "r2"),
    Metric("r2_score", "outputs", {"multioutput": "variance_weighted"}),
    Metric("explained_variance_score", "real", {}, "explained_variance"),
    Metric("max_error", "real", {}, "max_error", symmetric=True),
    Metric("median_absolute_error", "real", {}, "median_absolute_error", symmetric=True),
    Metric("median_absolute_error", "outputs", {}, symmetric=True),
    Metric("mean_pinball_loss", "real", {"alpha": 0.9}, "pinball"),
    Metric("mean_poisson_deviance", "positive", {}, "poisson_deviance"),
    Metric("mean_gamma_deviance", "positive", {}, "gamma_deviance"),
    Metric("mean_tweedie_deviance", "positive", {"power": 1.5}, "tweedie_deviance"),
]


_FORMULAS = re.compile(
    "(precision|recall|fbeta|jaccard|rand|fowlkes_mallows|homogeneity|completeness|v_measure)_score"
    "|normalized_mutual_info|homogeneity_completeness|matthews|balanced_accuracy|zero_one|classification_report"
)
READERS = [metric for metric in METRICS if THOROUGH or not _FORMULAS.match(metric.function)]
"""For sweeps of how many rows are read: without metrics that only put another formula on the same summary."""


def each(metrics):
    """Run a test once for each of these rows of the table."""
    return pytest.mark.parametrize("metric", metrics, ids=lambda metric: metric.id)


@contextlib.contextmanager
def threads(count):
    before = fm.get_num_threads()
    fm.set_num_threads(count)
    try:
        yield
    finally:
        fm.set_num_threads(before)


def flatten(result):
    """Every number in a result, in order."""
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, tuple | list):
        return np.concatenate([flatten(part) for part in result if part is not None])
    return np.asarray(result, dtype=np.float64).ravel()


def assert_close(got, expected, note="", rtol=1e-11, atol=1e-13):
    np.testing.assert_allclose(flatten(got), flatten(expected), rtol=rtol, atol=atol, err_msg=str(note))


def assert_same(got, expected, note=""):
    np.testing.assert_array_equal(flatten(got), flatten(expected), err_msg=str(note))
