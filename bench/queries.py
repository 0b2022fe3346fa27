"""Time the metrics of queries beside their peers, and on queries of every shape.

python -m bench.queries [--rows 1e7] [--streamed-rows 2e8] [--parts stream peers shapes]

Only the table of peers goes into the manual.
"""

import resource
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from time import perf_counter

import numpy as np

import fastmetrics as fm
from bench.common import beside, best_time, count, duration, figure, parser, publish, table
from fastmetrics._types import Array

NDCG = "ndcg(k=10, gain='exponential', empty=1)"
SIX = [NDCG, "map", "mrr", "precision_at(k=10)", "recall_at(k=100)", "hit_rate(k=10)"]
LENGTH, BATCH = 100, 1_000_000


def judged(rows: int, seed: int = 0) -> tuple[Array, Array]:
    """Five grades, of which half the rows have the lowest, and scores that rise with them."""
    rng = np.random.default_rng(seed)
    relevance = np.repeat(np.arange(5), [52, 32, 13, 2, 1])[rng.integers(0, 100, rows)]
    return relevance, rng.normal(size=rows) + 0.3 * relevance


# Each peer loads the rows outside the timed call that it returns. Only Polars takes shuffled rows.
def with_lightgbm(relevance: Array, scores: Array, query: Array) -> Callable[[], float]:
    lightgbm = import_module("lightgbm")
    data = lightgbm.Dataset(scores[:, None], relevance, group=np.bincount(query), init_score=scores)
    booster = lightgbm.Booster({"objective": "lambdarank", "eval_at": [10], "verbose": -1}, data)
    return lambda: booster.eval_train()[0][2]


def with_xgboost(relevance: Array, scores: Array, query: Array) -> Callable[[], float]:
    xgboost = import_module("xgboost")
    data = xgboost.DMatrix(scores[:, None], relevance, group=np.bincount(query), base_margin=scores)
    booster = xgboost.Booster({"objective": "rank:ndcg", "eval_metric": "ndcg@10"}, [data])
    return lambda: float(booster.eval(data).rpartition(":")[2])


def with_catboost(relevance: Array, scores: Array, query: Array) -> Callable[[], float]:
    evaluate = import_module("catboost.utils").eval_metric
    return lambda: evaluate(relevance, scores, "NDCG:top=10;type=Exp", group_id=query)[0]


def with_polars(relevance: Array, scores: Array, query: Array) -> Callable[[], float]:
    pl = import_module("polars")
    frame = pl.DataFrame({"gain": 2.0**relevance - 1, "score": scores, "query": query})
    gain, discounts = pl.col("gain"), 1 / np.log2(np.arange(2, 12))
    ranked, ideal = gain.top_k_by("score", 10), gain.top_k(10).sort(descending=True)

    def ndcg() -> float:
        tops = frame.group_by("query").agg(ranked=ranked, ideal=ideal)
        found, best = (tops[name].list.to_array(10).to_numpy() @ discounts for name in ("ranked", "ideal"))
        return float(np.mean(found / best))

    return ndcg


def with_ranx(relevance: Array, scores: Array, query: Array) -> Callable[[], float]:
    """ranx takes lists that are ranked already, so NumPy sorts them inside the timed call."""
    evaluate, scores = import_module("ranx").evaluate, scores.reshape(-1, LENGTH)

    def ranked(values: Array) -> Array:
        items = np.argsort(-values, axis=1)
        return np.stack([items, np.take_along_axis(values, items, axis=1)], axis=2, dtype=np.float64)

    judgements = ranked(relevance.reshape(-1, LENGTH))
    return lambda: float(evaluate(judgements, ranked(scores), "ndcg_burges@10"))


PEERS = {
    "lightgbm": with_lightgbm,
    "xgboost": with_xgboost,
    "catboost": with_catboost,
    "ranx": with_ranx,
    "polars": with_polars,
}


def our_time(relevance: Array, scores: Array, query: Array, metrics: str | list[str]) -> float:
    return best_time(lambda: fm.evaluate(relevance, scores, metrics, query=query), budget=0.3, rounds=2)


def beside_peers(rows: int) -> str:
    adjacent = (*judged(rows), np.arange(rows) // LENGTH)
    order = np.random.default_rng(1).permutation(rows)
    shuffled = tuple(column[order] for column in adjacent)
    expected = fm.evaluate(*adjacent[:2], NDCG, query=adjacent[2])[NDCG]
    lines = []
    for title, columns, peers in (("Adjacent", adjacent, PEERS), ("Shuffled", shuffled, ["polars"])):
        ours, cells = our_time(*columns, NDCG), dict.fromkeys(PEERS, "")
        for peer in filter(find_spec, peers):
            call = PEERS[peer](*columns)
            np.testing.assert_allclose(call(), expected, rtol=1e-5)
            theirs = best_time(call, budget=0.5)
            cells[peer] = beside(theirs, ours)
        lines.append([title, duration(ours), duration(our_time(*columns, SIX)), *cells.values()])
    title = f"NDCG@10, {rows // LENGTH:,} queries of {LENGTH} rows"
    return table([title, "fastmetrics", "With five more metrics", *PEERS], lines)


def shapes(rows: int) -> Iterator[tuple[str, Array, Array, Array]]:
    relevance, scores = judged(rows)
    rng, numbers = np.random.default_rng(2), np.arange(rows)
    query = numbers // LENGTH
    yield f"Queries of {LENGTH} rows", relevance, scores, query
    yield "The same with heavy ties", relevance, scores.round(), query
    yield "With scores piled up near 0", relevance, np.exp(8 * scores - 40), query
    yield "With 1% of the rows relevant", relevance == 4, scores, query
    yield "With fractional relevance", relevance * rng.random(rows), scores, query
    lengths = np.exp(rng.uniform(0, np.log(100_000), rows // 1000)).astype(np.int64)
    yield "Lengths from 1 to 100,000", relevance, scores, lengths.cumsum().searchsorted(numbers, "right")
    yield "One query", relevance, scores, np.zeros(rows, np.int64)
    yield "Queries of 3 rows", relevance, scores, numbers // 3
    yield "Queries of 3 rows", *judged(3 * rows), np.arange(3 * rows) // 3


def by_shape(rows: int) -> str:
    lines = []
    for title, *columns in shapes(rows):
        alone, six = our_time(*columns, NDCG), our_time(*columns, SIX)
        lines.append(
            [title, f"{len(columns[0]):,}", duration(alone), f"{duration(six)} ({figure(six / alone)}×)"]
        )
    return table(["Input", "Rows", "NDCG@10", "Six metrics, MAP of the whole list among them"], lines)


def streamed(rows: int) -> str:
    """Memory is the process's peak, so this part runs first."""
    rng, seconds, evaluator = np.random.default_rng(3), 0.0, fm.Evaluator(SIX, memory_limit="512MB")
    for seed in range(rows // BATCH):
        batch, query = judged(BATCH, seed), rng.integers(0, rows // LENGTH, BATCH)
        start = perf_counter()
        evaluator.update(*batch, query=query)
        seconds += perf_counter() - start
    finishing = best_time(evaluator.result)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3  # Linux counts kilobytes.
    line = [f"{rows:,} shuffled rows of {rows // LENGTH:,} queries", duration(seconds), duration(finishing)]
    return table(
        ['Six metrics, `memory_limit="512MB"`', "Updates", "Result", "Peak memory"],
        [[*line, f"{peak:,.0f} MB"]],
    )


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=count, default=10_000_000)
    options.add_argument("--streamed-rows", type=count, default=200_000_000)
    parts = ["stream", "peers", "shapes"]
    options.add_argument("--parts", nargs="+", choices=parts, default=parts)
    args = options.parse_args()
    if "stream" in args.parts:
        print(streamed(args.streamed_rows), end="\n\n")
    if "peers" in args.parts:
        publish("queries", beside_peers(args.rows), args.write)
    if "shapes" in args.parts:
        print(by_shape(args.rows))


if __name__ == "__main__":
    main()
