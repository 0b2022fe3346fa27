"""Where acceleration reaches, how it ends, and what it leaves behind."""

import inspect
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import sklearn
from sklearn.datasets import make_classification
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, get_scorer, precision_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score

import fastmetrics as fm

X, Y = make_classification(random_state=0)


def is_served():
    """Whether this process's calls reach us, told by the result: only we add float32 values in float64."""
    return sklearn.metrics.mean_absolute_error(np.float32([2**24, 1]), np.float32([0, 0])) == 2**23 + 0.5


def test_earlier_imports_scorers_and_score_methods_are_served():
    model = LogisticRegression().fit(X, Y)
    scorer = get_scorer("neg_log_loss")

    def scores():
        folds = cross_val_score(model, X, Y, scoring="roc_auc", cv=3)
        return [*folds, scorer(model, X, Y), model.score(X, Y), accuracy_score(Y, Y)]

    expected = scores()
    with fm.accelerate_sklearn() as acceleration:
        assert scores() == pytest.approx(expected, rel=1e-12)
    scores()
    assert acceleration.served == {"roc_auc_score": 3, "log_loss": 1, "accuracy_score": 2}
    assert acceleration.passed_on == {}


def test_a_block_restores_what_was_before_and_undo_ends_it_all():
    assert not is_served()
    first = fm.accelerate_sklearn()
    with pytest.raises(KeyError), fm.accelerate_sklearn() as inner:
        assert is_served()
        raise KeyError
    assert is_served()
    fm.accelerate_sklearn().undo()
    assert not is_served()
    first.undo()
    assert (first.served, inner.served) == ({"mean_absolute_error": 2}, {"mean_absolute_error": 1})


def test_a_call_that_is_passed_on_counts_once_and_warns_once():
    with fm.accelerate_sklearn() as acceleration, pytest.warns(UndefinedMetricWarning) as caught:
        precision_score([0, 1], [0, 0])
    assert len(caught) == 1
    assert (acceleration.served, acceleration.passed_on) == ({}, {"precision_score": 1})
    assert "precision_score  1  passed on: it needs a warning" in str(acceleration)


def test_our_own_functions_warn_as_before():
    with fm.accelerate_sklearn(), pytest.warns(fm.UndefinedMetricWarning):
        accuracy_score(Y, Y)
        fm.precision_score([0, 1], [0, 0])


def test_signatures_routing_and_pickles_are_scikit_learns():
    signature, scorer = inspect.signature(roc_auc_score), pickle.dumps(get_scorer("roc_auc"))
    weights = np.arange(len(Y)) % 3

    def search():
        with sklearn.config_context(enable_metadata_routing=True):
            model = LogisticRegression().set_fit_request(sample_weight=False)
            scoring = get_scorer("roc_auc").set_score_request(sample_weight=True)
            return GridSearchCV(model, {"C": [1]}, scoring=scoring, cv=2).fit(X, Y, sample_weight=weights)

    with fm.accelerate_sklearn() as acceleration:
        assert inspect.signature(sklearn.metrics.roc_auc_score) == signature
        assert pickle.dumps(get_scorer("roc_auc")) == scorer
        fitted = search()
        assert b"fastmetrics" not in pickle.dumps(fitted)
    assert acceleration.served == {"roc_auc_score": 2}
    assert fitted.best_score_ == pytest.approx(search().best_score_, rel=1e-12)


def test_threads_are_served_and_passed_on_independently():
    def call(weight):
        return accuracy_score([0, 1], [0, 0], sample_weight=[3, weight])

    with fm.accelerate_sklearn() as acceleration, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, [1, -1] * 50)) == [0.75, 1.5] * 50
    assert acceleration.served == acceleration.passed_on == {"accuracy_score": 50}


def test_workers_follow_their_parent_whenever_they_were_started():
    def served_in_workers():
        return set(joblib.Parallel(n_jobs=2)(joblib.delayed(is_served)() for _ in range(4)))

    def scores():
        return cross_val_score(LogisticRegression(), X, Y, scoring="roc_auc", cv=3, n_jobs=2)

    expected = scores()
    with fm.accelerate_sklearn() as acceleration:
        assert scores() == pytest.approx(expected, rel=1e-12)
        assert served_in_workers() == {True}
        with pytest.raises(ValueError, match="inconsistent numbers"):
            joblib.Parallel(n_jobs=2)([joblib.delayed(accuracy_score)([0], [0, 1])])
    assert acceleration.served == {"roc_auc_score": 3, "mean_absolute_error": 4}
    assert served_in_workers() == {False}


def test_array_api_dispatch_is_left_to_scikit_learn(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    with fm.accelerate_sklearn(), sklearn.config_context(array_api_dispatch=True):
        assert not is_served()


def test_a_function_that_someone_else_replaced_is_left_alone(monkeypatch):
    monkeypatch.setattr(sklearn.metrics, "r2_score", lambda y, p: "theirs")
    with fm.accelerate_sklearn():
        assert sklearn.metrics.r2_score(Y, Y) == "theirs"
        assert is_served()


@pytest.mark.parametrize("version", ["1.8.2", "1.90.0", "1.9.dev0", "1.9.0rc1", "2.0.0"])
def test_an_untested_version_is_left_alone(version, monkeypatch, capsys):
    monkeypatch.setattr(sklearn, "__version__", version)
    with pytest.warns(RuntimeWarning, match=f"{version} is left as it is"), fm.accelerate_sklearn():
        assert not is_served()
    with warnings.catch_warnings(action="error"), fm.accelerate_sklearn():
        assert "is left as it is" in capsys.readouterr().err
