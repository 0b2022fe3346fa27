"""The functions among other libraries: scorers, pickles, and what importing them brings along."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score

import fastmetrics as fm
from tests.metrics import METRICS, assert_close, assert_same, sample

PROBA = {"response_method": "predict_proba"}


@pytest.mark.parametrize(
    ("classes", "function", "options", "scoring"),
    [
        (2, fm.f1_score, {}, "f1"),
        (2, fm.roc_auc_score, {"response_method": "decision_function"}, "roc_auc"),
        (2, fm.average_precision_score, PROBA, "average_precision"),
        (2, fm.brier_score_loss, PROBA | {"greater_is_better": False}, "neg_brier_score"),
        (3, fm.recall_score, {"average": "macro"}, "recall_macro"),
        (3, fm.matthews_corrcoef, {}, "matthews_corrcoef"),
        (3, fm.roc_auc_score, PROBA | {"multi_class": "ovo"}, "roc_auc_ovo"),
        (3, fm.log_loss, PROBA | {"greater_is_better": False}, "neg_log_loss"),
        (0, fm.r2_score, {}, "r2"),
        (0, fm.root_mean_squared_error, {"greater_is_better": False}, "neg_root_mean_squared_error"),
    ],
)
def test_scorers_in_cross_validation(classes, function, options, scoring):
    if classes:
        model, data = (
            LogisticRegression(),
            make_classification(n_classes=classes, n_informative=4, random_state=0),
        )
    else:
        model, data = Ridge(), make_regression(n_features=5, noise=20, random_state=0)
    ours, theirs = (
        cross_val_score(model, *data, scoring=scorer, cv=3, error_score="raise")
        for scorer in (make_scorer(function, **options), scoring)
    )
    assert_close(ours, theirs)


def test_scorers_in_a_search_on_two_processes():
    X, y = make_classification(random_state=0)
    scoring = {"ours": make_scorer(fm.roc_auc_score, **PROBA), "theirs": "roc_auc"}
    search = GridSearchCV(
        LogisticRegression(),
        {"C": [0.01, 1]},
        scoring=scoring,
        refit="ours",
        cv=3,
        n_jobs=2,
        error_score="raise",
    ).fit(X, np.array(["ham", "spam"])[y])
    assert_close(search.cv_results_["mean_test_ours"], search.cv_results_["mean_test_theirs"])
    assert pickle.loads(pickle.dumps(search)).best_score_ == search.best_score_


def test_functions_results_and_errors_pickle():
    for metric in METRICS:
        function, result = getattr(fm, metric.function), metric(*sample(metric.kind, 50))
        assert pickle.loads(pickle.dumps(function)) is function
        copy = pickle.loads(pickle.dumps(result))
        assert type(copy) is type(result)
        assert_same(copy, result)
    with pytest.raises(ValueError) as caught:
        fm.mean_squared_error([1, 2], [1, np.nan])
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert pickle.loads(pickle.dumps(fm.UndefinedMetricWarning)) is fm.UndefinedMetricWarning


def test_no_other_data_library_is_imported(pytestconfig):
    """Numba itself looks for SciPy, so the check is on who asks for a module."""
    program = """
import builtins, sys
asked, plain_import = set(), builtins.__import__
def spy(name, globals=None, *args, **options):
    if (globals or {}).get("__name__", "").startswith("fastmetrics"):
        asked.add(name.partition(".")[0])
    return plain_import(name, globals, *args, **options)
builtins.__import__ = spy
import fastmetrics
others = {"sklearn", "pandas", "polars", "pyarrow", "torch", "scipy"}
assert not (others | {"numba"}) & set(sys.modules)
from tests.metrics import METRICS, sample
for metric in METRICS:
    metric(*(array.tolist() for array in sample(metric.kind, 50)))
assert "numba" in asked and not others & asked, asked
assert not (others - {"scipy"}) & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], cwd=pytestconfig.rootpath, check=True)
