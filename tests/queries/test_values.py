import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics import ndcg_score

import fastmetrics as fm
from fastmetrics._summaries.queries import lists
from tests.queries.naive import METRICS, assert_identical, by_query, searches


def assert_naive(relevance, scores, query, metrics=METRICS):
    together = fm.evaluate(relevance, scores, metrics, query=query)
    for metric in metrics:
        expected = by_query(metric, relevance, scores, query)
        np.testing.assert_allclose(together.queries[metric], expected, rtol=1e-12, atol=1e-15, err_msg=metric)
        assert together[metric] == pytest.approx(np.nanmean(expected), rel=1e-12)
        # Alone, a metric with a cut-off orders only the top of each list.
        alone = fm.evaluate(relevance, scores, metric, query=query)
        np.testing.assert_array_equal(alone.queries[metric], together.queries[metric])


@pytest.mark.parametrize("fraction", [1, 0.37])
def test_ties_give_the_mean_over_all_their_orders(fraction):
    relevance, scores, query = searches(queries=60, longest=6, decimals=0)
    assert_naive(relevance * fraction, scores, query)


SPREADS = {
    "normal": lambda x: x,
    "piled near 0": lambda x: np.exp(40 * x),
    "all magnitudes": lambda x: np.sign(x) * 10.0 ** (np.abs(x) * 977 % 616 - 308),
    "subnormal": lambda x: x.argsort() * 5e-324,
    "neighbours": lambda x: 1 + x.argsort() * 2.0**-52,
    "float32": lambda x: x.argsort().astype(np.float32),
    "nanoseconds": lambda x: x.argsort() + 2**62,
    "unretrieved": lambda x: np.where(x > 0.5, -np.inf, x),
}


@pytest.mark.parametrize("spread", SPREADS)
def test_long_lists_with_any_spread_of_scores(spread):
    rng = np.random.default_rng(1)
    query = np.repeat(np.arange(6), [1, 12, 13, 100, 300, 2500])
    relevance = rng.integers(0, 40, len(query)) * (rng.random(len(query)) < 0.3)
    scores = SPREADS[spread](rng.normal(size=len(query)))
    assert_naive(relevance, scores, query, ["ndcg(k=20)", "map", "mrr", "recall_at(k=150)", "query_auc"])


def test_long_ties_agree_with_scikit_learn_and_with_auc():
    rng = np.random.default_rng(2)
    relevance, scores = rng.integers(0, 3, (20, 200)), rng.integers(-2, 3, (20, 200)) * 1.0
    scores[:, ::2] *= -1  # Zeros of both signs are tied.
    for k in (1, 50, None):
        found = fm.evaluate(relevance, scores, fm.metric("ndcg", k=k))["ndcg"]
        assert found == pytest.approx(ndcg_score(relevance, scores, k=k), rel=1e-12)
    expected = [fm.roc_auc_score(r > 0, s) for r, s in zip(relevance, scores)]
    np.testing.assert_allclose(fm.evaluate(relevance, scores, "query_auc").queries["query_auc"], expected)


def test_one_relevant_row_in_one_long_tie():
    size = 5000
    report = fm.evaluate([np.arange(size) == 7], np.zeros((1, size)), ["mrr", "map", "hit_rate(k=50)"])
    harmonic = (1 / np.arange(1, size + 1)).sum()
    assert list(report.values()) == pytest.approx([harmonic / size, harmonic / size, 0.01], rel=1e-11)


def test_a_perfect_ranking_scores_exactly_one():
    relevance = np.random.default_rng(0).integers(0, 5, (5, 300))
    for scores in (relevance, relevance + np.linspace(0, 0.5, 300)):
        assert set(fm.evaluate(relevance, scores, ["ndcg", "mrr", "query_auc", "hit_rate"]).values()) == {1}


@pytest.mark.parametrize("fraction", [1, 0.37])
def test_row_order_pieces_and_threads_change_no_bit(fraction, monkeypatch):
    relevance, scores, query = searches(queries=200, longest=60)
    relevance, weights = relevance * np.where(query % 5, 1, fraction), np.sqrt(query)
    expected = fm.evaluate(relevance, scores, METRICS, query=query, sample_weight=weights)
    monkeypatch.setattr(lists, "PIECE_ROWS", 50)
    for rows in (
        query.argsort(),
        (query * 37 % 101).argsort(),
        (-query).argsort(),
        np.arange(len(query))[::-1],
    ):
        found = fm.evaluate(
            relevance[rows], scores[rows], METRICS, query=query[rows], sample_weight=weights[rows]
        )
        assert_identical(found, expected)


@pytest.mark.parametrize("fraction", [1, 0.37])
def test_short_lists_score_the_same_beside_a_long_one(fraction):
    rng = np.random.default_rng(0)
    query = np.arange(201).repeat([*rng.integers(1, 33, 200), 50])
    relevance, scores = rng.integers(0, 4, len(query)) * fraction, rng.random(len(query)).round(1)
    scores[(scores == 0) & (relevance > 0)] = -np.inf
    short = fm.evaluate(relevance[:-50], scores[:-50], METRICS, query=query[:-50]).queries
    beside = fm.evaluate(relevance, scores, METRICS, query=query).queries
    np.testing.assert_equal(dict(short), {name: values[:-1] for name, values in dict(beside).items()})


def test_matrices_have_a_query_in_each_row():
    rng = np.random.default_rng(3)
    relevance, scores, weights = rng.integers(0, 3, (500, 6)), rng.random((500, 6)).round(1), rng.random(500)
    flat = fm.evaluate(
        relevance.ravel(),
        scores.ravel(),
        METRICS,
        query=np.arange(3000) // 6,
        sample_weight=weights.repeat(6),
    )
    for form in (np.asarray, np.asfortranarray, sparse.csr_matrix, pd.DataFrame):
        report = fm.evaluate(form(relevance), scores, METRICS, sample_weight=weights)
        np.testing.assert_equal(dict(report.queries), dict(flat.queries))
    assert dict(fm.evaluate(relevance[::-1], scores[::-1], METRICS, sample_weight=weights[::-1])) == dict(
        flat
    )


@pytest.mark.parametrize("scale", [1, 1e-320, 1e305])
def test_weights_are_those_of_queries(scale):
    relevance, scores, query = searches()
    metrics = ["map", "query_auc(weighted=True)"]
    report = fm.evaluate(relevance, scores, metrics, query=query, sample_weight=query % 3 * scale)
    table = report.queries
    for metric, shares in zip(metrics, (table["query"] % 3, table["query"] % 3 * table["rows"])):
        used = ~np.isnan(table[metric])
        assert report[metric] == pytest.approx(
            np.average(table[metric][used], weights=shares[used]), rel=1e-12
        )


@pytest.mark.parametrize("gain", ["linear", "exponential"])
def test_ndcg_of_the_smallest_relevance(gain):
    grades, scores = np.array([1, 0, 3, 2, 1]), [5, 4, 3, 3, 1]
    metric = fm.metric("ndcg", gain=gain)
    report = fm.evaluate([grades * 5e-324, grades * 1e-318, grades], [scores] * 3, metric)
    tiny = ndcg_score([grades], [scores])  # So near 0, an exponential gain is linear.
    usual = tiny if gain == "linear" else ndcg_score([2**grades - 1], [scores])
    assert report.queries[metric.key] == pytest.approx([tiny, tiny, usual], rel=1e-14)


def test_one_label_has_an_average_precision():
    assert fm.label_ranking_average_precision_score([[1], [0]], [[0.2], [0.3]]) == 1
    for y, p, message in [([1, 0], [0.2, 0.3], "matrices"), ([[1], [0]], [[0.2], [np.nan]], "NaN.* row 1")]:
        with pytest.raises(ValueError, match=message):
            fm.label_ranking_average_precision_score(y, p)


def test_queries_without_a_relevant_row_are_left_out_and_counted():
    metrics = ["mrr", "mrr(empty=0)", "mrr(empty=1)", "query_auc", "roc_auc"]
    report = fm.evaluate([0, 1, 0, 0, 1], [0.9, 0.1, 0.3, 0.2, 0.5], metrics, query=list("aabbc"))
    assert [report[key] for key in metrics[:4]] == [0.75, 0.5, 2.5 / 3, 0]
    assert [report.query_counts(key) for key in metrics[:4]] == [(2, 1), (3, 0), (3, 0), (1, 2)]
    assert list(report.queries) == ["query", "rows", *metrics[:4]]
    assert report.queries.to_pandas()["rows"].tolist() == [2, 2, 1]
    data = json.loads(json.dumps(report.to_dict()))
    assert (data["queries"], data["query_counts"]["mrr"]) == (3, {"used": 2, "skipped": 1})
    assert repr(report).splitlines()[1].split() == ["mrr", "0.75", "2", "1"]
    assert "5 rows, 3 queries" in repr(report)
    assert "no query has a relevant row" in fm.evaluate([[0, 0]], [[1, 2]], "map").reasons["map"]


@pytest.mark.parametrize("pos_label", [0, 1])
def test_matrices_refuse_pos_label(pos_label):
    with pytest.raises(ValueError, match="pos_label is for vectors"):
        fm.evaluate([[0, 1, 2]], [[0.9, 0.5, 0.1]], "mrr", pos_label=pos_label)


def test_a_metric_is_found_as_it_was_spelt():
    spelt = "ndcg(k=1,gain=exponential)"
    report = fm.evaluate([[1, 2]], [[2, 1]], [spelt, "ndcg"])
    assert report[spelt] == report.queries[spelt][0] == 1 / 3


def test_in_a_group_a_query_is_its_rows_there():
    relevance, scores, query = searches()
    by = np.arange(len(query)) % 3
    report = fm.evaluate(relevance, scores, METRICS, query=query, by=by, sample_weight=query)
    assert dict(report) == dict(fm.evaluate(relevance, scores, METRICS, query=query, sample_weight=query))
    for group in range(3):
        rows = by == group
        alone = fm.evaluate(
            relevance[rows], scores[rows], METRICS, query=query[rows], sample_weight=query[rows]
        )
        assert [report.groups[metric][group] for metric in METRICS] == list(alone.values())


def test_metrics_of_rows_share_the_call():
    relevance, scores, query = searches()
    clicked, chances, of_rows = relevance > 0, 1 / (1 + np.exp(-scores)), ["roc_auc", "log_loss", "f1", "mse"]
    expected = {
        **fm.evaluate(clicked, chances, of_rows),
        **fm.evaluate(clicked, chances, "ndcg", query=query),
    }
    assert dict(fm.evaluate(clicked, chances, [*of_rows, "ndcg"], query=query)) == expected
    assert fm.evaluate(clicked, chances, ["f1", "ndcg"], query=query)["f1"] == expected["f1"]
    words = np.where(clicked, "click", "skip")
    assert fm.evaluate(words, chances, "ndcg", query=query, pos_label="click")["ndcg"] == expected["ndcg"]
    with pytest.raises(ValueError, match="y_pred has infinity at row"):
        fm.evaluate(clicked, scores, ["ndcg", "roc_auc"], query=query)


@pytest.mark.parametrize("adjacent", [False, True])
def test_keys_of_any_type(adjacent):
    relevance, scores, query = searches()
    rows = (-query).argsort() if adjacent else slice(None)
    relevance, scores, query = relevance[rows], scores[rows], query[rows]
    expected, text = fm.evaluate(relevance, scores, "map", query=query), np.char.mod("q%04d", query)
    forms = [text, text.tolist(), pd.Categorical(text), pl.Series(text), query * 2**50, query / 4]
    for keys in (*forms, query.astype("M8[D]"), query.astype(">i4")):
        np.testing.assert_array_equal(
            fm.evaluate(relevance, scores, "map", query=keys).queries["map"], expected.queries["map"]
        )
    assert fm.evaluate(relevance, scores, "map", query=pd.Series(text, name="user")).queries.key_names == (
        "user",
    )


@pytest.mark.parametrize("query", [[1, 1, 2, 2], [2, 1, 2, 1]])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y_true": [0, 1, -1, 0]}, "y_true has the value -1 at row 2: relevance must not be negative"),
        ({"y_true": [0, np.nan, 1, 0]}, "y_true has NaN or a missing value at row 1"),
        ({"y_true": [0, 1, 1, None]}, "y_true has a missing value at row 3"),
        ({"y_true": [0, 1e308, 1, 0]}, "at row 1: sums of gains above 1e290 could overflow"),
        ({"y_true": [0, 1, 1024, 0], "metrics": "ndcg(gain=exponential)"}, "1024 at row 2: .* overflow"),
        ({"y_pred": [-np.inf, 1, np.nan, 0]}, "y_pred has NaN or a missing value at row 2"),
        ({"y_pred": [0, np.inf, 1, 0]}, "y_pred has infinity at row 1"),
        (
            {"sample_weight": [1, 1, 1, 2]},
            "sample_weight has the value 2.0 at row 3: a weight is its query's",
        ),
        ({"sample_weight": [-1, -1, -1, -1]}, "at row 0: weights must not be negative"),
        ({"query": [1, 1, 1, None]}, "query has a missing value at row 3"),
        ({"query": np.array([1, 1, np.nan, 2])}, "query has a missing value at row 2"),
        ({"query": [1, 1, 2]}, "y_true and query have different lengths"),
        ({"query": []}, "y_true and query have different lengths"),
        ({"query": None}, "need query"),
        ({"y_true": np.eye(4), "y_pred": np.eye(4)}, "each row is a query already"),
        ({"y_pred": np.eye(4)}, "must have the same shape"),
        ({"metrics": "roc_auc"}, "no metric is one of queries"),
        ({"metrics": "map(k=0)"}, "k must be an integer of at least 1"),
    ],
)
def test_bad_input_is_refused_with_its_row(query, change, message):
    arguments = {"y_true": [0, 1, 1, 0], "y_pred": [4, 3, 2, 1], "metrics": "ndcg", "query": query}
    with pytest.raises(ValueError, match=message):
        fm.evaluate(**arguments | change)
