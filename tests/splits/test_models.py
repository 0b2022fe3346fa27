"""Cross-validation reads models as they describe themselves, through any wrappers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy.sparse import csr_array, issparse
from sklearn import metrics as sk_metrics
from sklearn import model_selection as sk
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import AdaBoostRegressor, BaggingRegressor
from sklearn.feature_selection import RFE
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import fastmetrics as fm

X, Y = make_classification(90, 5, n_informative=3, n_classes=3, random_state=0)
FOLDS = list(sk.StratifiedKFold(3).split(X, Y))


def search(model, cv=2, **grid):
    return sk.GridSearchCV(model, grid, cv=cv)


def piped(model):
    return make_pipeline(MinMaxScaler(), model)


class Wrapper:
    """A user's wrapper, which knows nothing of scikit-learn's protocol."""

    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, X, y, **options):
        self.estimator.fit(X, y, **options)

    def predict(self, X):
        return self.estimator.predict(X)

    def predict_proba(self, X):
        return self.estimator.predict_proba(X)


class Backwards(LogisticRegression):
    """Lists its classes, and so its columns, from last to first."""

    def fit(self, X, y):
        self.inner = LogisticRegression().fit(X, y)
        self.classes_ = self.inner.classes_[::-1]
        return self

    def predict(self, X):
        return self.inner.predict(X)

    def predict_proba(self, X):
        return self.inner.predict_proba(X)[:, ::-1]


class Named(Wrapper):
    def predict_proba(self, X):
        return pd.DataFrame(self.estimator.predict_proba(X), columns=list("abc"))[list("cab")]


class Recoding(Wrapper):
    def fit(self, X, y):
        self.estimator.fit(X, np.unique(y, return_inverse=True)[1])


@pytest.mark.parametrize(
    "model",
    [
        Backwards(),
        search(make_pipeline(Backwards())),
        Wrapper(Backwards()),
        Named(LogisticRegression()),
        Recoding(LogisticRegression()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_columns_are_placed_by_their_classes(model):
    expected = -sk.cross_val_score(LogisticRegression(), X, Y, scoring="neg_log_loss", cv=FOLDS)
    result = fm.cross_evaluate(model, X, np.array(list("abc"))[Y], "log_loss", cv=FOLDS)
    np.testing.assert_allclose(result.folds["log_loss"], expected)


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        search(piped(DecisionTreeClassifier())),
        MultiOutputClassifier(DecisionTreeClassifier()),
        Wrapper(KNeighborsClassifier(1)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_labels_that_were_never_or_always_on_in_training(model):
    x = np.arange(12) % 2
    y = np.column_stack([x, np.zeros(12, int), np.ones(12, int)])
    y[-1, 1:] = 1, 0
    scores = np.column_stack([x, np.zeros(12), np.ones(12)])[8:]
    metric = fm.metric("roc_auc", average="micro")
    result = fm.cross_evaluate(model, x[:, None], y, metric, cv=[(range(8), range(8, 12))])
    assert result.mean[metric] == pytest.approx(sk_metrics.roc_auc_score(y[8:], scores, average="micro"))


def test_two_logits_rank_by_their_difference():
    class Logits:
        classes_ = np.array([1, 0])

        def fit(self, X, y):
            pass

        def decision_function(self, X):
            return np.column_stack([X[:, 0] + 9 * X[:, 1], 9 * X[:, 1]])

    assert fm.cross_evaluate(Logits(), X, X[:, 0] > 0, "roc_auc").mean["roc_auc"] == 1


def test_scores_of_class_pairs_are_refused_inside_wrappers():
    pairs = SVC(kernel="linear", decision_function_shape="ovo")
    tuned = search(piped(SVC()), svc__decision_function_shape=["ovo"])
    for model in (pairs, piped(pairs), search(pairs), tuned, RFE(pairs)):
        with pytest.raises(ValueError, match="pairs of classes"):
            fm.cross_evaluate(model, X, Y, "top_k_accuracy", cv=FOLDS)
    for model in (OneVsRestClassifier(pairs), search(pairs, decision_function_shape=["ovr"])):
        expected = sk.cross_val_score(model, X, Y, scoring="top_k_accuracy", cv=FOLDS)
        result = fm.cross_evaluate(model, X, Y, "top_k_accuracy", cv=FOLDS)
        np.testing.assert_allclose(result.folds["top_k_accuracy"], expected)


def mse_of_a_mean(model, outputs=1, **options):
    """9 if the model was fitted with the weights, which make the mean 1; 25 without them."""
    y, weights = np.tile([[0.0], [10]], (8, outputs)).squeeze(), np.tile([9.0, 1], 8)
    cv = [(range(12), range(12, 16))]
    result = fm.cross_evaluate(model, np.zeros((16, 1)), y, "mse", sample_weight=weights, cv=cv, **options)
    return round(result.mean["mse"], 9)


@pytest.mark.parametrize(
    "model",
    [
        search(piped(DummyRegressor())),
        piped(search(piped(DummyRegressor()))),
        search(Pipeline([("last", "passthrough")]), last=[DummyRegressor()]).set_params(scoring="r2"),
        TransformedTargetRegressor(piped(DummyRegressor())),
        Wrapper(search(piped(DummyRegressor()))),
    ],
    ids=lambda model: type(model).__name__,
)
def test_weights_reach_a_pipeline_inside_wrappers(model):
    assert mse_of_a_mean(model) == 9


def test_wrappers_that_take_weights_themselves():
    assert mse_of_a_mean(MultiOutputRegressor(piped(DummyRegressor())), outputs=2) == 9
    assert mse_of_a_mean(BaggingRegressor(piped(DummyRegressor()), random_state=0)) < 12

    model, weights = CalibratedClassifierCV(piped(LogisticRegression()), cv=2), 1.0 + 9 * (X[:, 0] > 0)
    train, test = FOLDS[0]
    options = {"sample_weight": weights[train], "logisticregression__sample_weight": weights[train]}
    with pytest.warns(UserWarning, match="calibration itself"):
        scores = clone(model).fit(X[train], Y[train], **options).predict_proba(X[test])
        result = fm.cross_evaluate(model, X, Y, "log_loss", sample_weight=weights, cv=FOLDS[:1])
    assert result.mean["log_loss"] == pytest.approx(fm.log_loss(Y[test], scores, sample_weight=weights[test]))


def test_a_wrapper_that_cannot_pass_weights_on_says_so():
    with pytest.warns(UserWarning, match="GridSearchCV refuses sample_weight"):
        assert mse_of_a_mean(search(piped(KNeighborsRegressor(6)))) == 25


def test_with_metadata_routing_the_requests_decide():
    with sklearn.config_context(enable_metadata_routing=True):
        wants = LinearRegression().set_fit_request(sample_weight=True)
        declines = LinearRegression().set_fit_request(sample_weight=False)
        scorer = sk_metrics.get_scorer("r2").set_score_request(sample_weight=True)
        by_group = search(piped(wants), cv=fm.GroupKFold(2)).set_params(scoring=scorer)
        groups = np.arange(16) // 2

        for model in (wants, LinearRegression(), RidgeCV(), piped(wants), Wrapper(piped(wants)), by_group):
            assert mse_of_a_mean(model, groups=groups) == 9
        for model in (declines, piped(declines), piped(KNeighborsRegressor(12))):
            assert mse_of_a_mean(model, groups=groups) == 25
        with pytest.raises(ValueError, match="set_fit_request"):
            mse_of_a_mean(make_pipeline(StandardScaler(), LinearRegression()))
        without_routing = AdaBoostRegressor(n_estimators=2)
        assert fm.cross_evaluate(without_routing, X, Y, "mse", groups=np.arange(90), cv=2).mean["mse"] < 2


def test_groups_reach_any_splitter_that_asks_for_them():
    class BySite(sk.GroupKFold):
        pass

    inner = search(DummyRegressor(), cv=BySite(2))
    for model in (inner, piped(inner), TransformedTargetRegressor(piped(inner))):
        assert mse_of_a_mean(model, groups=np.arange(16) // 2) == 9


DISTANCES = sk_metrics.pairwise_distances(X)


@pytest.mark.parametrize("wrap", [np.asarray, np.ndarray.tolist, pd.DataFrame, pl.DataFrame, csr_array])
def test_a_square_matrix_is_cut_on_both_axes(wrap):
    class Nearest(KNeighborsClassifier):  # It ignores the names of columns.
        def fit(self, X, y):
            return super().fit(X.toarray() if issparse(X) else np.asarray(X), y)

        def predict(self, X):
            return super().predict(X.toarray() if issparse(X) else np.asarray(X))

    expected = sk.cross_val_score(KNeighborsClassifier(), X, Y, cv=FOLDS)
    result = fm.cross_evaluate(Nearest(metric="precomputed"), wrap(DISTANCES), Y, "accuracy", cv=FOLDS)
    np.testing.assert_allclose(result.folds["accuracy"], expected)


def test_pairwise_models_inside_wrappers():
    expected = fm.cross_evaluate(KernelRidge(), X, Y, "mse").mean["mse"]
    ridge = KernelRidge(kernel="precomputed")
    for model in (
        ridge,
        search(ridge),
        make_pipeline(ridge),
        TransformedTargetRegressor(ridge),
        Wrapper(ridge),
    ):
        assert fm.cross_evaluate(model, X @ X.T, Y, "mse").mean["mse"] == pytest.approx(expected)

    class WithItsKernel(Wrapper):
        def fit(self, X, y):
            self.rows = X
            super().fit(X @ X.T, y)

        def predict(self, X):
            return super().predict(X @ self.rows.T)

    assert fm.cross_evaluate(WithItsKernel(ridge), X, Y, "mse").mean["mse"] == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"must be square, but its shape is \(90, 5\)"):
        fm.cross_evaluate(ridge, X, Y, "mse")


def test_nested_selection_among_pairwise_and_other_models():
    def candidates(**options):
        return {0: DummyClassifier()} | {k: KNeighborsClassifier(k, **options) for k in (1, 9)}

    expected = fm.nested_cross_evaluate(candidates(), X, Y, "accuracy", outer=3, inner=2)
    result = fm.nested_cross_evaluate(
        candidates(metric="precomputed"), DISTANCES, Y, "accuracy", outer=3, inner=2
    )
    assert (result.chosen, result.mean) == (expected.chosen, expected.mean)


def test_a_candidate_that_changes_its_input_does_not_harm_the_next():
    class Erasing(DummyClassifier):
        def fit(self, X, y):
            X[:] = 0
            return super().fit(X, y)

    scores = fm.select_model({"erasing": Erasing(), "next": LogisticRegression()}, X, Y, "accuracy").scores
    assert scores["next"] == fm.cross_evaluate(LogisticRegression(), X, Y, "accuracy").mean["accuracy"]
