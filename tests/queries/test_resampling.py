"""Intervals, paired tests and folds take whole queries."""

import itertools

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import fastmetrics as fm
from tests.queries.naive import searches

METRICS = ["ndcg(k=5)", "mrr", "query_auc(weighted=True)"]


def test_an_interval_is_that_of_a_mean_over_queries():
    relevance, scores, query = searches(queries=600)
    report = fm.evaluate(relevance, scores, METRICS, query=query, ci=0.95)
    for metric in METRICS:
        used = ~np.isnan(report.queries[metric])
        shares = report.queries["rows"][used] if "weighted" in metric else np.ones(used.sum())
        error = np.linalg.norm(shares * (report.queries[metric][used] - report[metric])) / shares.sum()
        low, high = report.intervals[metric]
        assert low < report[metric] < high
        assert high - low == pytest.approx(2 * 1.96 * error, rel=0.12)
    backward = fm.evaluate(relevance[::-1], scores[::-1], METRICS, query=query[::-1], ci=0.95)
    assert backward.intervals == report.intervals


def test_copies_of_queries_narrow_an_interval_unless_they_are_one_cluster():
    relevance, scores, query = searches(queries=1500, longest=10)

    def width(*columns, **options):
        low, high = fm.evaluate(*columns, "map", ci=0.95, **options).intervals["map"]
        return high - low

    once, copies = width(relevance, scores, query=query), [np.tile(c, 4) for c in (relevance, scores, query)]
    distinct, fours = copies[2] + np.arange(4).repeat(len(query)), np.full(len(query), 4)
    assert width(*copies[:2], query=distinct) == pytest.approx(once / 2, rel=0.12)
    assert width(*copies[:2], query=distinct, cluster=copies[2]) == pytest.approx(once, rel=0.05)
    for meaning, expected in (("counts", once / 2), ("importance", once)):
        found = width(relevance, scores, query=query, sample_weight=fours, weights_are=meaning)
        assert found == pytest.approx(expected, rel=0.12)
    with pytest.raises(fm.InputError, match="cluster has a second value for one query at row 3"):
        width([0, 1, 0, 1], [1, 2, 3, 4], query=[1, 2, 1, 2], cluster=[5, 6, 5, 7])


@pytest.mark.parametrize("clustered", [False, True])
def test_metrics_of_rows_are_clustered_by_query_and_groups_get_intervals(clustered):
    relevance, scores, query = searches(queries=200)
    clicked, scores, by = relevance > 0, np.maximum(scores, -9), np.arange(len(query)) % 2
    cluster = query // 21 if clustered else None
    both = fm.evaluate(clicked, scores, ["roc_auc", "map"], query=query, by=by, ci=0.9, cluster=cluster)
    alone = fm.evaluate(clicked, scores, "roc_auc", by=by, ci=0.9, cluster=cluster if clustered else query)
    assert both.intervals["roc_auc"] == alone.intervals["roc_auc"]
    assert both.groups["roc_auc_low"].tolist() == alone.groups["roc_auc_low"].tolist()
    odd = fm.evaluate(
        clicked[1::2],
        scores[1::2],
        "map",
        query=query[1::2],
        ci=0.9,
        cluster=cluster[1::2] if clustered else None,
    )
    assert (both.groups["map_low"][1], both.groups["map_high"][1]) == pytest.approx(
        odd.intervals["map"], abs=0.01
    )


def test_compare_flips_whole_queries():
    rng = np.random.default_rng(4)
    relevance = np.tile([2, 1, 0, 0, 0], (10, 1))
    a, b = rng.normal(size=(2, 10, 5)) + [relevance, 0 * relevance]
    gains = (
        fm.evaluate(relevance, a, "ndcg").queries["ndcg"] - fm.evaluate(relevance, b, "ndcg").queries["ndcg"]
    )
    flipped = np.array(list(itertools.product([1, -1], repeat=10))) @ gains
    query = np.arange(50) // 5
    found = fm.compare(relevance.ravel(), a.ravel(), b.ravel(), "ndcg", query=query)["ndcg"]
    assert found.difference == pytest.approx(gains.mean())
    assert found.p_value == pytest.approx((np.abs(flipped) >= abs(gains.sum()) - 1e-12).mean())
    assert found == fm.compare(relevance, a, b, "ndcg")["ndcg"]
    assert "one query" in fm.compare([0, 1], [1, 2], [2, 1], "mrr", query=[7, 7])["mrr"].reason


def features():
    relevance, scores, query = searches(queries=60)
    return np.column_stack([np.maximum(scores, -3), query % 5]), relevance, query


@pytest.mark.parametrize(
    ("model", "grades", "scores_of"),
    [
        (LinearRegression(), 4, lambda model, X: model.predict(X)),
        (LogisticRegression(), 4, lambda model, X: model.predict_proba(X) @ np.arange(4)),
        (LinearSVC(dual=False), 2, lambda model, X: model.decision_function(X)),
    ],
)
def test_folds_keep_queries_whole(model, grades, scores_of):
    X, relevance, query = features()
    y = np.minimum(relevance, grades - 1)
    found = fm.cross_evaluate(model, X, y, "ndcg", cv=3, query=query).folds["ndcg"]
    folds = fm.GroupKFold(3, shuffle=True, random_state=0).split(X, y, query)
    for value, (train, test) in zip(found, folds, strict=True):
        scores = scores_of(model.fit(X[train], y[train]), X[test])
        assert value == pytest.approx(fm.evaluate(y[test], scores, "ndcg", query=query[test])["ndcg"])


@pytest.mark.parametrize("metric", ["ndcg", "msle"])
def test_a_bad_value_in_a_fold_is_named_by_its_row_among_all(metric):
    X, y, query = features()
    row = len(y) - 2
    y[row] = -2
    model = DummyRegressor()
    for study in (
        lambda: fm.cross_evaluate(model, X, y, metric, query=query),
        lambda: fm.nested_cross_evaluate({"mean": model}, X, y, metric, query=query),
    ):
        with pytest.raises(fm.InputError, match=f"at row {row}:") as raised:
            study()
        assert raised.value.row == row


def test_folds_that_split_a_query_are_refused():
    X, y, query = features()
    for options, message in [
        ({"query": query, "cv": fm.KFold(3).split(X)}, "on both sides"),
        ({"query": query, "groups": np.arange(len(y))}, "groups has a second value for one query"),
        ({}, "need query"),
    ]:
        with pytest.raises(ValueError, match=message):
            fm.cross_evaluate(LinearRegression(), X, y, "map", **options)


class TakesIds(LinearRegression):
    def fit(self, X, y, qid=None, sample_weight=None):
        assert (np.diff(qid) >= 0).all()
        assert len(sample_weight) == len(set(qid))
        return super().fit(X, y)


class TakesSizes(LinearRegression):
    def fit(self, X, y, group=None, sample_weight=None):
        assert all(len(set(of_query)) == 1 for of_query in np.split(X[:, 1], group.cumsum()[:-1]))
        return super().fit(X, y, sample_weight)


def test_rankers_get_their_queries():
    X, y, query = features()
    rankers = {
        "ids": TakesIds(),
        "sizes": make_pipeline(StandardScaler(), TakesSizes()),
        "plain": LinearRegression(),
    }
    options = {"query": query, "sample_weight": np.ones(len(y))}
    scores = fm.select_model(rankers, X, y, "map", cv=2, **options).scores
    assert scores["ids"] == scores["sizes"] == scores["plain"]
    nested = fm.nested_cross_evaluate(rankers, X, y, "map", outer=2, inner=2, **options)
    assert nested.mean == scores["ids"]


def test_a_ranker_like_catboosts_gets_the_weights_as_those_of_its_queries():
    given = []

    class Ranker:
        def fit(self, X, y, group_id, sample_weight=None, group_weight=None):
            given.append((sample_weight, group_weight - group_id))

        def predict(self, X):
            return X[:, 0]

    X, y, query = features()
    codes = np.unique(query, return_inverse=True)[1]
    fm.cross_evaluate(Ranker(), X, y, "ndcg", cv=2, query=codes, sample_weight=codes + 1)
    assert [(weights, set(offsets)) for weights, offsets in given] == [(None, {1})] * 2
