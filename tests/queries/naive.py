"""The metrics of queries by their definitions: of one list in a given order, and over all orders of its ties."""

import itertools
import math

import numpy as np

import fastmetrics as fm

METRICS = [
    "ndcg",
    "ndcg(k=3)",
    "ndcg(gain='exponential', k=4)",
    "map",
    "map(k=3)",
    "map(divide='min', k=2)",
    "mrr",
    "mrr(k=2)",
    "precision_at(k=3)",
    "precision_at",
    "recall_at(k=2)",
    "hit_rate(k=2)",
    "query_auc",
]


def of_list(metric, listed, relevance):
    """``listed`` has the relevance of the retrieved rows, best first, and ``relevance`` that of all rows."""
    name, options = metric.name, metric.options
    k, relevant = options.get("k") or math.inf, sum(r > 0 for r in relevance)
    hits = [place for place, r in enumerate(listed, 1) if r > 0 and place <= k]
    negatives = [place for place, r in enumerate(listed, 1) if r == 0]
    if not relevant or (name == "query_auc" and not negatives):
        return options.get("empty", math.nan)

    def dcg(grades):
        gains = [2.0**r - 1 for r in grades] if options.get("gain") == "exponential" else grades
        return sum(gain / math.log2(place + 1) for place, gain in enumerate(gains, 1) if place <= k)

    if name == "ndcg":
        return dcg(listed) / dcg(sorted(relevance, reverse=True))
    if name == "map":
        total = sum(found / place for found, place in enumerate(hits, 1))
        return total / (min(relevant, k) if options.get("divide") == "min" else relevant)
    if name == "query_auc":
        return (len(negatives) - np.searchsorted(negatives, hits)).sum() / (relevant * len(negatives))
    return {
        "mrr": 1 / hits[0] if hits else 0,
        "precision_at": len(hits) / (options.get("k") or len(listed) or 1),
        "recall_at": len(hits) / relevant,
        "hit_rate": float(bool(hits)),
    }[name]


def of_query(metric, relevance, scores):
    """The mean over every order of the tied rows."""
    metric, relevance = fm.metric(metric), [float(r) for r in relevance]
    retrieved = sorted((pair for pair in zip(scores, relevance) if pair[0] > -math.inf), reverse=True)
    ties = [[r for _, r in tie] for _, tie in itertools.groupby(retrieved, key=lambda pair: pair[0])]
    orders = itertools.product(*map(itertools.permutations, ties))
    return np.mean([of_list(metric, list(itertools.chain(*order)), relevance) for order in orders])


def by_query(metric, relevance, scores, query):
    return np.array([of_query(metric, relevance[query == q], scores[query == q]) for q in np.unique(query)])


def searches(queries=40, longest=30, seed=0, decimals=1):
    """Shuffled rows with ties, queries without a relevant row, and rows that were not retrieved."""
    rng = np.random.default_rng(seed)
    query = rng.permutation(np.repeat(np.arange(queries) * 7, rng.integers(1, longest + 1, queries)))
    relevance = rng.integers(1, 4, len(query)) * (rng.random(len(query)) < 0.35)
    scores = (rng.normal(size=len(query)) + relevance / 3).round(decimals)
    scores[rng.random(len(query)) < 0.05] = -np.inf
    return relevance, scores, query


def assert_identical(a, b):
    """Two reports agree in every bit."""
    np.testing.assert_equal(a.to_dict(), b.to_dict())
    np.testing.assert_equal(dict(a.queries), dict(b.queries))
