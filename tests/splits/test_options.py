"""Thresholds, out-of-fold predictions and parallel fits in cross-validation."""

import joblib
import numpy as np
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, cross_val_predict, cross_val_score

import fastmetrics as fm

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 3))
AMOUNTS = X[:, 0] + RNG.normal(size=90)
TWO, THREE = (AMOUNTS > 0).astype(int), np.digitize(AMOUNTS, [-0.5, 0.5])
WORDS = np.array(["bad", "good"])[TWO]
CV = fm.KFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()])
@pytest.mark.parametrize("positive", ["bad", "good"])
def test_a_threshold_cuts_the_positive_classs_scores(model, positive):
    found = fm.cross_evaluate(
        model, X, WORDS, ["accuracy", "roc_auc"], cv=CV, threshold=0.3, pos_label=positive
    )
    cut = FixedThresholdClassifier(model, threshold=0.3, pos_label=positive)
    assert found.folds["accuracy"] == pytest.approx(cross_val_score(cut, X, WORDS, cv=CV))
    assert found.folds["roc_auc"] == pytest.approx(cross_val_score(model, X, WORDS, cv=CV, scoring="roc_auc"))
    assert found.predictions is None


@pytest.mark.parametrize(
    ("model", "y", "metrics", "options", "method", "column"),
    [
        (Ridge(), AMOUNTS, "mae", {}, "predict", ...),
        (Ridge(), AMOUNTS, "mae", {"cv": fm.LeaveOneOut()}, "predict", ...),
        (LogisticRegression(), WORDS, "accuracy", {}, "predict", ...),
        (LogisticRegression(), TWO, ["f1", "log_loss"], {}, "predict_proba", 1),
        (LogisticRegression(), WORDS, "roc_auc", {"pos_label": "bad"}, "predict_proba", 0),
        (LogisticRegression(), THREE, "roc_auc", {}, "predict_proba", ...),
        (RidgeClassifier(), TWO, "roc_auc", {}, "decision_function", ...),
    ],
)
def test_predictions_are_out_of_fold_and_in_row_order(model, y, metrics, options, method, column):
    options = {"cv": CV} | options
    found = fm.cross_evaluate(model, X, y, metrics, keep_predictions=True, **options).predictions
    expected = cross_val_predict(model, X, y, cv=options["cv"], method=method)[:, column]
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_a_bad_number_of_jobs(n_jobs):
    with pytest.raises(ValueError, match="n_jobs must be a number of processes"):
        fm.cross_evaluate(RidgeClassifier(), X, AMOUNTS > 0, "accuracy", n_jobs=n_jobs)


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize(
    ("y", "metric", "options", "message"),
    [
        (TWO, "f1", {"keep_predictions": True, "cv": fm.TimeSeriesSplit(2)}, "never tests row 0"),
        (TWO, "f1", {"keep_predictions": True, "cv": fm.RepeatedKFold(n_repeats=2)}, "more than once"),
        (TWO, "f1", {"cv": [*CV.split(X)] * 2 + [([0, 1], [1, 2])]}, "Fold 6 .* both sides"),
        (TWO, "roc_auc", {"threshold": 0.3}, "no metric is one of predicted labels"),
        (THREE, "accuracy", {"threshold": 0.3}, "for two classes"),
    ],
)
def test_refusals(y, metric, options, message, n_jobs):
    with joblib.parallel_config("threading"), pytest.raises(ValueError, match=message):
        fm.cross_evaluate(RidgeClassifier(), X, y, metric, n_jobs=n_jobs, **options)


def test_workers_give_the_same_selection_and_follow_metadata_routing():
    options = {"cv": CV, "sample_weight": RNG.random(90) ** 4}
    huber = fm.row_metric("huber", lambda y, p: np.hypot(1, y - p), higher_is_better=False)
    with sklearn.config_context(enable_metadata_routing=True):
        candidates = {alpha: Ridge(alpha).set_fit_request(sample_weight=False) for alpha in (1, 100)}
        best = fm.select_model(candidates, X, AMOUNTS, huber, n_jobs=2, **options)
        for alpha, model in candidates.items():
            alone = fm.cross_evaluate(model, X, AMOUNTS, huber, **options)
            assert best.folds[alpha] == pytest.approx(alone.folds["huber"], rel=1e-12)
            assert best.scores[alpha] == best.folds[alpha].mean()
