"""Every name in the table with each kind of input that it takes, and its value by the one-shot functions."""

import math
import warnings
from typing import NamedTuple

import numpy as np

import fastmetrics as fm
from fastmetrics._formulas.table import TABLE
from tests import reference_clustering
from tests.evaluation import twins
from tests.metrics import CLASSES, METRICS, NAMED, sample
from tests.queries import naive


class Case(NamedTuple):
    metric: str
    kind: str
    expected: object
    """A function of (y, p, w)."""

    def __str__(self):
        return f"{self.metric}-{self.kind}"

    @property
    def options(self):
        return {"labels": list(range(CLASSES))} if self.kind == "class_probabilities" else {}

    def data(self, rows, seed=0):
        return sample(self.kind, rows, seed)

    def value(self, y, p, w=None):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return self.expected(y, p, w)


def _function(function, **options):
    return lambda y, p, w: function(y, p, sample_weight=w, **options)


def _rate(name):
    return lambda y, p, w: getattr(fm.binary_confusion(y, p, sample_weight=w), name)


def _specificity(average):
    def specificity(y, p, w):
        tn, fp, fn, tp = fm.multilabel_confusion_matrix(y, p, sample_weight=w).reshape(-1, 4).T
        weights = {"macro": None, "micro": tn + fp, "weighted": tp + fn}[average]
        return np.average(tn / (tn + fp), weights=weights)

    return specificity


def _ece(y, p, w):
    y, p = (y, p) if p.ndim == 1 else (p.argmax(axis=1) == y, p.max(axis=1))
    w, bins = np.ones(len(y)) if w is None else w, np.searchsorted(np.linspace(0, 1, 11)[1:-1], p)
    return sum(abs((w * (y - p))[bins == b].sum()) for b in range(10)) / w.sum()


def _one_vs_one(y, p, w):
    pairs = [(a, (y == a) | (y == b)) for a in np.unique(y) for b in np.unique(y) if a != b]
    w = np.ones(len(y)) if w is None else w
    return np.mean([fm.roc_auc_score(y[at] == a, p[at, a], sample_weight=w[at]) for a, at in pairs])


def _largest(y, p, w):
    return np.abs(y - p)[slice(None) if w is None else w > 0].max()


def _key(metric):
    options = {k: v for k, v in metric.options.items() if not (k == "average" and metric.name.endswith(v))}
    return fm.metric(metric.name, **options).key


CASES = [
    *(Case(_key(m), m.kind, m if m.weighted else _largest) for m in METRICS if m.name),
    *(Case(name, "binary", _rate(name)) for name in ("fpr", "fnr", "npv")),
    Case("specificity", "binary", _rate("tnr")),
    *(Case(f"specificity_{a}", "multiclass", _specificity(a)) for a in ("macro", "micro", "weighted")),
    Case("youden", "binary", _function(fm.balanced_accuracy_score, adjusted=True)),
    Case("positive_likelihood_ratio", "binary", lambda *a: _function(fm.class_likelihood_ratios)(*a)[0]),
    Case("negative_likelihood_ratio", "binary", lambda *a: _function(fm.class_likelihood_ratios)(*a)[1]),
    Case("kappa(weights='linear')", "multiclass", _function(fm.cohen_kappa_score, weights="linear")),
    Case("ece", "probabilities", _ece),
    Case("ece", "class_probabilities", _ece),
    Case("roc_auc(max_fpr=0.3)", "scores", _function(fm.roc_auc_score, max_fpr=0.3)),
    Case("roc_auc", "class_probabilities", _function(fm.roc_auc_score, multi_class="ovr")),
    Case("roc_auc(multi_class='ovo')", "class_probabilities", _one_vs_one),
    Case("roc_auc(average='micro')", "indicator_scores", _function(fm.roc_auc_score, average="micro")),
    Case("average_precision", "indicator_scores", _function(fm.average_precision_score)),
    Case(
        "f1_macro",
        "class_probabilities",
        lambda y, p, w: fm.f1_score(y, p.argmax(1), average="macro", sample_weight=w),
    ),
    Case("f1_macro", "indicators", _function(fm.f1_score, average="macro")),
    Case("accuracy", "indicators", _function(fm.accuracy_score)),
    Case("hamming_loss", "indicators", _function(fm.hamming_loss)),
    Case("r2", "outputs", _function(fm.r2_score)),
    Case("rmse", "outputs", _function(fm.root_mean_squared_error)),
    Case("median_absolute_error", "outputs", _function(fm.median_absolute_error)),
    *(Case(m.name, m.kind, m.reference) for m in NAMED),
    Case("eer", "class_probabilities", twins.over_classes(twins.eer)),
    *(
        Case(name, "outputs", twins.over_outputs(twins.OF_NUMBERS[name]))
        for name in ("wape", "pearson", "kendall")
    ),
]
STREAMED = [case for case in CASES if not fm.metric(case.metric).needs_all_rows]
UNCOVERED = set(TABLE) - {
    fm.metric(key).name
    for key in [*(case.metric for case in CASES), *naive.METRICS, *reference_clustering.NAMES]
}


def same(a, b, rel=1e-12):
    return math.isclose(a, b, rel_tol=rel, abs_tol=rel) or (math.isnan(a) and math.isnan(b))


def assert_same_reports(a, b):
    assert a.rows == b.rows
    assert list(a) == list(b)
    assert all(same(a[key], b[key]) for key in a), (dict(a), dict(b))
    assert list(a.groups) == list(b.groups)
    for name in a.groups:
        if name in a:
            np.testing.assert_allclose(a.groups[name], b.groups[name], rtol=1e-12, atol=1e-12)
        else:
            np.testing.assert_array_equal(a.groups[name], b.groups[name])
