import math

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as sk
from sklearn.datasets import load_diabetes, load_iris, make_classification
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import mean_squared_error
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastmetrics as fm

X, Y = make_classification(200, 6, flip_y=0.2, random_state=0)
STRATIFIED = sk.StratifiedKFold(5, shuffle=True, random_state=0)


class Mean:
    """A model with nothing but fit and predict."""

    def __init__(self, shift=0.0):
        self.shift = shift

    def fit(self, X, y):
        self.mean = np.mean(y) + self.shift

    def predict(self, X):
        return np.full(len(X), self.mean)


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()], ids=type)
def test_folds_match_scikit_learn(model):
    names = ["accuracy", "f1", "roc_auc", "average_precision"]
    expected = sk.cross_validate(model, X, Y, scoring=names, cv=STRATIFIED)
    for y, options in ((Y, {}), (pd.Series(np.where(Y, "b", "a")), {"pos_label": "b"})):
        result = fm.cross_evaluate(model, pd.DataFrame(X), y, names, **options)
        for name in names:
            np.testing.assert_allclose(result.folds[name], expected[f"test_{name}"])
            assert result.mean[name] == pytest.approx(expected[f"test_{name}"].mean())
            assert result.std[name] == pytest.approx(expected[f"test_{name}"].std(ddof=1))
    assert not hasattr(model, "coef_")


def test_the_positive_class_may_be_the_first():
    flipped = sk.cross_val_score(LogisticRegression(), X, 1 - Y, scoring="average_precision", cv=STRATIFIED)
    result = fm.cross_evaluate(LogisticRegression(), X, Y, "average_precision", pos_label=0)
    np.testing.assert_allclose(result.folds["average_precision"], flipped)


def test_a_class_that_training_never_saw_has_probability_zero():
    X, y = load_iris(return_X_y=True)
    result = fm.cross_evaluate(KNeighborsClassifier(), X, y, ["log_loss", "roc_auc"], cv=fm.KFold(3))
    assert result.mean["log_loss"] == pytest.approx(52 * math.log(2))
    assert math.isnan(result.mean["roc_auc"])
    assert result.reasons["roc_auc"].startswith("in fold 0")


def test_weights_reach_the_fit_and_the_metric():
    X, y = load_diabetes(return_X_y=True)
    w, model = np.arange(len(y)) % 7, make_pipeline(StandardScaler(), Ridge())
    result = fm.cross_evaluate(model, X, y, "mse", sample_weight=w, cv=3)
    for value, (a, b) in zip(
        result.folds["mse"], sk.KFold(3, shuffle=True, random_state=0).split(X), strict=True
    ):
        predicted = model.fit(X[a], y[a], ridge__sample_weight=w[a]).predict(X[b])
        assert value == pytest.approx(mean_squared_error(y[b], predicted, sample_weight=w[b]))


def test_groups_stay_whole_so_memorising_them_does_not_pay():
    rng, groups = np.random.default_rng(0), np.arange(400) // 4
    X, y, model = rng.normal(size=(100, 5))[groups], rng.integers(0, 2, 100)[groups], KNeighborsClassifier(1)
    assert fm.cross_evaluate(model, X, y, "accuracy").mean["accuracy"] > 0.95
    assert fm.cross_evaluate(model, X, y, "accuracy", groups=groups).mean["accuracy"] < 0.65
    assert fm.nested_cross_evaluate({"knn": model}, X, y, "accuracy", groups=groups).mean < 0.65
    with pytest.raises(ValueError, match="groups on both sides"):
        fm.cross_evaluate(model, X, y, "accuracy", groups=groups, cv=list(STRATIFIED.split(X, y)))


def test_one_row_folds_are_pooled():
    y = np.array([1.0, 2, 4, 9])
    for cv in (fm.LeaveOneOut(), 4):
        result = fm.cross_evaluate(Mean(), np.zeros((4, 1)), y, ["rmse", "r2"], cv=cv)
        assert result.mean["rmse"] == pytest.approx(fm.root_mean_squared_error(y, (y.sum() - y) / 3))
        assert result.mean["r2"] == pytest.approx(1 - 16 / 9)
    with pytest.raises(ValueError, match="stratified folds"):
        fm.cross_evaluate(LogisticRegression(), X, Y, "roc_auc", cv=fm.LeaveOneOut())


def test_selection_knows_the_direction_and_refits():
    candidates = {"far": Mean(3), "near": Mean(0.1)}
    for metric in ("mse", "r2"):
        chosen = fm.select_model(candidates, X, Y, metric)
        assert (chosen.name, chosen.model.mean) == ("near", Y.mean() + 0.1)
        assert chosen.scores["far"] == fm.cross_evaluate(Mean(3), X, Y, metric).mean[metric]
    assert not hasattr(candidates["near"], "mean")


def test_nan_never_wins():
    from sklearn.dummy import DummyClassifier

    never = DummyClassifier(strategy="constant", constant=0)
    assert fm.select_model({"never": never, "model": RidgeClassifier()}, X, Y, "precision").name == "model"
    with pytest.raises(ValueError, match="undefined for every candidate"):
        fm.select_model({"never": never}, X, Y, "precision")


def test_nested_matches_a_grid_search_inside_cross_validation():
    grid = [1, 5, 25]
    search = sk.GridSearchCV(KNeighborsClassifier(), {"n_neighbors": grid}, scoring="roc_auc", cv=STRATIFIED)
    expected = sk.cross_validate(search, X, Y, scoring="roc_auc", cv=STRATIFIED, return_estimator=True)
    result = fm.nested_cross_evaluate({k: KNeighborsClassifier(k) for k in grid}, X, Y, "roc_auc")
    np.testing.assert_allclose(result.folds, expected["test_score"])
    assert result.chosen == [fit.best_params_["n_neighbors"] for fit in expected["estimator"]]


def test_refusals():
    with pytest.raises(ValueError, match="predict_proba, which RidgeClassifier lacks"):
        fm.cross_evaluate(RidgeClassifier(), X, Y, "log_loss")
    with pytest.raises(ValueError, match="different lengths"):
        fm.cross_evaluate(Mean(), X, Y[1:], "mse")
    with pytest.raises(ValueError, match="no folds"):
        fm.cross_evaluate(Mean(), X, Y, "mse", cv=[])


def test_weights_and_groups_reach_a_search_inside_the_model():
    w, groups = np.where(Y, 20.0, 1), np.arange(200) // 4
    search = sk.GridSearchCV(LogisticRegression(), {"C": [1]}, cv=fm.GroupKFold(3))
    results = [
        fm.cross_evaluate(m, X, Y, "recall", sample_weight=w, groups=groups)
        for m in (search, LogisticRegression())
    ]
    assert results[0].mean == results[1].mean


def test_a_vector_of_scores_is_that_of_the_positive_class():
    class First(Mean):
        def fit(self, X, y):
            pass

        def decision_function(self, X):
            return X[:, 0]

    y = np.where(X[:, 0] > 0, "no", "yes")
    assert fm.cross_evaluate(First(), X, y, "roc_auc", pos_label="no").mean["roc_auc"] == 1


def test_a_model_that_predicts_nan_loses():
    assert fm.select_model({"diverged": Mean(math.nan), "fine": Mean()}, X, Y, "mse").name == "fine"
    assert "predicts NaN" in fm.cross_evaluate(Mean(math.nan), X, Y, "mse").reasons["mse"]
