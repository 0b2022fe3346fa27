"""Intervals by influence: against naive sandwiches, and the same in memory, in batches, spilled, saved and on Dask."""

import pickle
import uuid
from decimal import Decimal

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastmetrics as fm
from fastmetrics._inputs.fingerprints import short_fingerprints
from fastmetrics._summaries import pieces
from fastmetrics.evaluation.intervals import streamed
from tests.evaluation.cases import STREAMED
from tests.metrics import sample, sample_weights

WITH_INTERVALS = [case for case in STREAMED if not fm.metric(case.metric).interval_needs_all_rows]
BINARY = ["roc_auc", "average_precision", "log_loss", "accuracy", "mcc"]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    for module in (pieces, streamed):
        monkeypatch.setattr(module, "PIECE_CELLS", 4096)


def filled(y, p, metrics, step=1700, **options):
    columns = {name: options.pop(name, None) for name in ("sample_weight", "by", "query", "cluster")}
    evaluator = fm.Evaluator(metrics, ci=0.95, **options)
    for start in range(0, len(y), step):
        rows = slice(start, start + step)
        evaluator.update(y[rows], p[rows], **{k: v[rows] for k, v in columns.items() if v is not None})
    return evaluator


def assert_same(found, expected):
    """Two reports or comparisons, up to the error of numerical derivatives."""

    def check(ours, theirs):
        if isinstance(theirs, dict):
            assert list(ours) == list(theirs)
            for key in theirs:
                check(ours[key], theirs[key])
        elif isinstance(theirs, list | tuple):
            assert len(ours) == len(theirs)
            for pair in zip(ours, theirs):
                check(*pair)
        else:
            assert ours == (pytest.approx(theirs, rel=1e-5, abs=0) if isinstance(theirs, float) else theirs)

    check(found.to_dict(), expected.to_dict())


def mixed_groups(rows):
    """One large group, which comes first but sorts last, and three small ones."""
    return np.where(np.arange(rows) % 10, 9, np.arange(rows) % 3)[::-1]


@pytest.mark.parametrize("case", WITH_INTERVALS, ids=str)
def test_each_metric_in_a_stream(case):
    y, p = case.data(4600)
    options = {
        "sample_weight": sample_weights(4600),
        "weights_are": "importance",
        "cluster": np.arange(4600) % 700,
        "by": mixed_groups(4600),
        "n_resamples": 40,
        **case.options,
    }
    expected = fm.evaluate(y, p, case.metric, ci=0.95, **options)
    assert_same(filled(y, p, case.metric, **options).result(), expected)


@pytest.mark.parametrize(
    "case", [c for c in WITH_INTERVALS if fm.metric(c.metric).recipe.has_interval], ids=str
)
def test_influence_gives_the_width_of_the_bootstrap(case):
    y, p = case.data(4000)
    options = {"sample_weight": sample_weights(4000), "weights_are": "importance", "ci": 0.95, **case.options}
    if fm.metric(case.metric).reads == "queries":
        options.pop("sample_weight")
    linear = fm.evaluate(y, p, case.metric, **options)
    resampled = fm.evaluate(y, p, case.metric, method="bootstrap", n_resamples=400, **options)
    (key,) = linear
    assert linear.methods[key] == "influence"
    assert np.diff(linear.intervals[key]) == pytest.approx(np.diff(resampled.intervals[key]), rel=0.2)


def test_the_variance_is_the_sandwich_of_exact_placements():
    rows, rng = 60_000, np.random.default_rng(0)
    cluster = rng.integers(6000, size=rows)
    y, w = rng.random(rows) < 0.3, rng.lognormal(0, 0.5, rows)
    a = y * rng.normal(1, 1, 6000)[cluster] + rng.normal(size=rows)
    b = a + rng.normal(0, 0.3, rows)

    def influence(scores):
        order, effects = scores.argsort(), np.empty(rows)
        positive, negative = (w * y)[order], (w * ~y)[order]
        below, above = negative.cumsum() / negative.sum(), 1 - positive.cumsum() / positive.sum()
        auc = np.average(below, weights=positive)
        effects[order] = positive * (below - auc) / positive.sum() + negative * (above - auc) / negative.sum()
        return effects

    options = {"sample_weight": w, "weights_are": "importance", "ci": 0.95}
    for units in (None, cluster):
        alone = fm.evaluate(y, a, "roc_auc", cluster=units, **options).intervals["roc_auc"]
        paired = fm.compare(y, a, b, "roc_auc", cluster=units, **options)["roc_auc"]
        for (low, high), effects in ((alone, influence(a)), (paired[1:3], influence(a) - influence(b))):
            totals = effects if units is None else np.bincount(units, effects)
            assert (high - low) / 2 == pytest.approx(1.96 * np.linalg.norm(totals), rel=0.015)


DESIGNS = {
    "plain": {},
    "counts": {"sample_weight": np.arange(9000) % 4, "weights_are": "counts"},
    "tiny weights": {"sample_weight": 1e-200 * sample_weights(9000), "weights_are": "importance"},
    "text clusters": {"cluster": np.array([f"user {i}" for i in range(300)])[np.arange(9000) % 300]},
    "queries": {"query": np.arange(9000) % 450},
    "queries in clusters": {"query": np.arange(9000) % 450, "cluster": np.arange(9000) % 90},
}


@pytest.mark.parametrize("name", DESIGNS)
def test_spilled_merged_saved_and_compared(name, tmp_path):
    y, a = sample("probabilities", 9000)
    by = mixed_groups(9000)
    models = {"a": a, "b": np.where(by == 1, a, (a + sample("probabilities", 9000, 1)[1] / 4) / 1.25)}
    options = {"by": by, "n_resamples": 40, **DESIGNS[name]}
    metrics = BINARY + ["ndcg(k=3)", "query_auc"] * ("query" in options)
    expected = fm.leaderboard(y, models, metrics, baseline="a", ci=0.95, **options)

    def part(p, rows):
        cut = {key: value[rows] if isinstance(value, np.ndarray) else value for key, value in options.items()}
        return filled(y[rows], p[rows], metrics, keep=["rows"], memory_limit="20KB", **cut)

    part(a, slice(4000)).merge(part(a, slice(4000, None))).save(tmp_path / "a")
    evaluators = {"a": fm.Evaluator.load(tmp_path / "a"), "b": part(models["b"], slice(None))}
    board = fm.compare_evaluators(evaluators, "a")
    for model in models:
        assert_same(board[model], expected[model])
        assert_same(board.differences[model], expected.differences[model])
    assert_same(pickle.loads(pickle.dumps(evaluators["b"])).result(), expected["b"])


@pytest.mark.parametrize("name", ["plain", "text clusters", "queries in clusters"])
def test_on_dask(name):
    (y, p), options = (
        sample("probabilities", 9000),
        {"by": mixed_groups(9000), "n_resamples": 40, **DESIGNS[name]},
    )
    metrics = BINARY + ["map"] * ("query" in options)
    lazy = fm.evaluate(da.from_array(y, chunks=2500), da.from_array(p), metrics, ci=0.95, **options)
    assert_same(lazy, fm.evaluate(y, p, metrics, ci=0.95, **options))


def test_evaluators_on_dask_are_compared_there():
    (y, a), b = sample("probabilities", 9000), sample("probabilities", 9000, 1)[1]

    def merged(p, step=3000):
        fill = dask.delayed(lambda rows: filled(y[rows], p[rows], BINARY, keep=["rows"], memory_limit=None))
        return fm.merge_on_dask([fill(np.arange(start, start + step)) for start in range(0, 9000, step)])

    board = fm.compare_evaluators({"a": merged(a), "b": merged(b)}, "a")
    assert_same(board.differences["b"], fm.compare(y, b, a, BINARY))
    with pytest.raises(ValueError, match="same partitions"):
        fm.compare_evaluators({"a": merged(a), "b": merged(b, 4500)}, "a")


@pytest.mark.parametrize("rows", [300, 5000])
def test_labels_of_any_type_are_read_again(rows):
    (y, p), scores = sample("multiclass", rows), sample("class_probabilities", rows)[1]
    names = np.array(["dog", "ant", "cat", "bee"])
    options = {"by": np.arange(rows) // 4200, "n_resamples": 40}
    for labels in (names, np.array(["2020", "1969", "2400", "1999"], "M8[D]"), np.array([5.0, -1, 2, 1e15])):
        arguments = labels[y], labels[p], ["f1_macro", "kappa(weights='linear')"]
        assert_same(
            filled(*arguments, step=7 * rows // 50, **options).result(),
            fm.evaluate(*arguments, ci=0.95, **options),
        )
    for arguments, more in (
        ((names[y], scores, ["roc_auc", "mcc"]), {"labels": sorted(names)}),
        (
            (names[y % 2], scores[:, 0].astype(np.float16), ["f1", "brier"]),
            {"pos_label": "ant", "threshold": 0.1},
        ),
    ):
        assert_same(
            filled(*arguments, **options, **more).result(),
            fm.evaluate(*arguments, ci=0.95, **options, **more),
        )


@pytest.mark.parametrize("rows", [300, 5000])
def test_a_users_function_gets_the_labels_themselves(rows):
    names = np.array(["dog", "ant", "cat", "bee"])
    y, p = (names[codes] for codes in sample("multiclass", rows))
    missed = [
        fm.row_metric("missed", lambda y, p: (y == "dog") & (p != y), higher_is_better=False, reads="labels")
    ]
    assert_same(
        filled(y, p, missed, n_resamples=40).result(), fm.evaluate(y, p, missed, ci=0.95, n_resamples=40)
    )


@pytest.mark.parametrize("columns", [1, 2])
def test_each_batch_keeps_the_meaning_of_its_precision(columns):
    y, p = sample("probabilities", 300)
    p = p.round(1) if columns == 1 else np.column_stack([1 - p.round(1), p.round(1)])
    options = {"threshold": 0.3, "labels": [0, 1], "n_resamples": 40}
    mixed = (
        filled(y[:200], p[:200].astype(np.float16), ["f1", "brier"], **options)
        .update(y[200:], p[200:])
        .result()
    )
    expected = fm.evaluate(y, p, ["f1", "brier"], ci=0.95, **options)
    assert mixed.intervals["f1"] == pytest.approx(expected.intervals["f1"])
    assert mixed.intervals["brier"] == pytest.approx(expected.intervals["brier"], rel=0.01)


def test_predictions_of_different_forms_are_compared():
    (y, p), other = sample("probabilities", 300), sample("probabilities", 300, 1)[1]
    names, matrix = np.array(["no", "yes"]), np.column_stack([1 - other, other])
    options = {"labels": names, "pos_label": "no", "n_resamples": 40}
    for first, metrics in ((1 - p, ["roc_auc", "f1"]), (names[(p > 0.5) * 1], ["f1"])):
        a, b = (filled(names[y], given, metrics, keep=["rows"], **options) for given in (first, matrix))
        expected = fm.compare(names[y], matrix, first, metrics, **options)
        assert_same(fm.compare_evaluators({"a": a, "b": b}, "a").differences["b"], expected)
        with pytest.raises(ValueError, match="same rows"):
            fm.compare_evaluators(
                {"a": a, "b": filled(names[1 - y], matrix, metrics, keep=["rows"], **options)}, "a"
            )


def test_named_columns_in_another_order_are_the_same_prediction():
    y, p = sample("class_probabilities", 100)
    frame = pd.DataFrame(p, columns=list("abcd"))
    found = fm.compare(frame.columns[y], frame, frame[list("dcba")], "accuracy")["accuracy"]
    assert found[:4] == (0, 0, 0, 1)


def test_a_group_beyond_float64_has_a_reason():
    y = np.arange(4020.0)
    groups = fm.evaluate(y, y * np.where(y < 4000, 1e200, 2), "mse", by=y >= 4000, ci=0.95).groups
    assert groups.reasons["mse"] == {0: "it is beyond the range of float64"}


def test_closed_forms_store_no_rows(tmp_path):
    y, p = sample("probabilities", 20_000)
    for step in (20_000, 50):
        evaluator = filled(y, p, ["accuracy", "recall"], step, threshold=0.5, by=y.cumsum() % 3)
        assert_same(
            evaluator.result(),
            fm.evaluate(y, p, ["accuracy", "recall"], threshold=0.5, by=y.cumsum() % 3, ci=0.95),
        )
    evaluator.save(tmp_path / "saved")
    assert (tmp_path / "saved").stat().st_size < 5000
    assert_same(
        filled(y, p, "roc_auc", method="delong").result(),
        fm.evaluate(y, p, "roc_auc", ci=0.95, method="delong"),
    )


@pytest.mark.parametrize("clustered", [False, True])
def test_a_few_differing_rows_among_many_get_the_exact_test(clustered):
    row = np.arange(20_000)
    y, cluster = row % 2, row // 4 if clustered else None
    a, b = (
        np.where(row % 7 == 0, 1 - y, y),
        np.where((row % 7 == 0) | np.isin(row, [1, 6001, 12001, 18001]), 1 - y, y),
    )
    evaluators = {
        name: filled(y, p, "accuracy", keep=["rows"], cluster=cluster) for name, p in enumerate([a, b])
    }
    found = fm.compare_evaluators(evaluators, 1).differences[0]["accuracy"]
    assert found.p_value == pytest.approx(stats.binomtest(4, 4).pvalue) and found.low < 0


@pytest.mark.parametrize("queries", [150, 1000])
def test_a_count_stands_for_independent_copies_of_a_query(queries):
    y, p = sample("probabilities", 5 * queries)
    query, counts = np.arange(5 * queries) // 5, np.arange(queries).repeat(5) ** 2 % 7
    copies = np.concatenate([np.flatnonzero(counts > copy) for copy in range(7)])
    copy_of_query = np.append(0, np.diff(query[copies]) != 0).cumsum()
    metrics, other = ["roc_auc", "brier", "map"], p.round(1)
    counted = {"query": query, "sample_weight": counts, "weights_are": "counts"}
    short = fm.leaderboard(y, {0: p, 1: other}, metrics, baseline=0, ci=0.95, **counted)
    long = fm.leaderboard(
        y[copies], {0: p[copies], 1: other[copies]}, metrics, baseline=0, ci=0.95, query=copy_of_query
    )
    for key in metrics:
        assert np.diff(short[0].intervals[key]) == pytest.approx(np.diff(long[0].intervals[key]), rel=0.1)
        assert np.diff(short.differences[1][key][1:3]) == pytest.approx(
            np.diff(long.differences[1][key][1:3]), rel=0.1
        )


def test_thousands_of_classes_fall_back_on_the_bootstrap():
    y = np.arange(5000) % 1000
    p = np.where(np.arange(5000) % 3, y, 0)
    report = filled(y, p, "f1_macro", n_resamples=40).result()
    assert report.methods["f1_macro"] == "bootstrap"
    assert_same(report, fm.evaluate(y, p, "f1_macro", ci=0.95, n_resamples=40))


def test_a_total_has_the_interval_of_the_same_number_of_rows():
    profit = fm.count_metric("profit", lambda tp, fp, fn, tn: 9 * tp - fp, higher_is_better=True)
    y, p = sample("binary", 8000)
    low, high = filled(y, p, [profit]).result().intervals["profit"]
    assert (high - low) / 2 == pytest.approx(1.96 * np.std(9 * y * p - (1 - y) * p) * 8000**0.5, rel=0.03)


def test_equal_clusters_are_one_whatever_their_type():
    alike = [
        ([7, -1], np.array([7.0, -1]), [Decimal("7.0"), Decimal(-1)], pd.Categorical([7, -1])),
        ([0.5, 2**70], [Decimal("0.50"), 2.0**70]),
        (["a", "é" * 99], np.array([b"a", "é".encode() * 99]), pd.Series(["a", "é" * 99], dtype="string")),
        (np.array(["2020", "2021"], "M8[D]"), pd.to_datetime(["2020", "2021"]).as_unit("ns")),
        ([uuid.UUID(int=1), uuid.UUID(int=2**64 + 1)],),
    ]
    for spellings in alike:
        first, *others = (short_fingerprints(keys, "cluster").tolist() for keys in spellings)
        assert first[0] != first[1] and all(other == first for other in others)
    # Saved files hold these.
    assert short_fingerprints([1], "cluster").item() == 269157861
    assert short_fingerprints(["user"], "cluster").item() == 796057109


def test_refusals():
    for options, message in (
        ({"metrics": "ks"}, "interval of ks needs all rows"),
        ({"metrics": "mse", "method": "bootstrap"}, "needs all rows"),
        ({"metrics": "mse", "method": "delong"}, "DeLong"),
        ({"metrics": "mse", "ci": 95}, "between 0 and 1"),
        ({"metrics": "mse", "ci": None, "keep": ["rows"]}, "need ci"),
    ):
        with pytest.raises(ValueError, match=message):
            fm.Evaluator(**{"ci": 0.95, **options})
    y, p = np.array([0, 1, 1, 0]), np.array([0.1, 0.9, 0.4, 0.6])
    evaluator = fm.Evaluator(["brier", "map"], ci=0.95, weights_are="counts")
    before = evaluator.update(y, p, query=[1, 1, 2, 2], cluster=[1, 1, 2, 2]).result().to_dict()
    for arguments, message in (
        ({"query": y}, "all rows or with none"),
        ({"query": [3, 3, 2, 2], "cluster": [3] * 4}, "row 2.*query whole"),
        ({"query": y + 5, "cluster": [5, None, 6, 5]}, "missing"),
        ({"query": y + 5, "cluster": y, "sample_weight": [0.5] * 4}, "whole numbers"),
    ):
        with pytest.raises(ValueError, match=message):
            evaluator.update(y, p, **arguments)
    assert evaluator.result().to_dict() == before
    with pytest.raises(ValueError, match="pass ci too"):
        fm.Evaluator("brier").update(y, p, cluster=y)
    with pytest.raises(ValueError, match="weights_are"):
        fm.Evaluator("brier", ci=0.95).update(y, p).update(y, p, sample_weight=p)
    with pytest.raises(ValueError, match="n_resamples of at least 1,999"):
        fm.Evaluator("brier", ci=0.999).update(y, p)
    assert fm.Evaluator(["roc_auc", "recall"], ci=0.999).update(y, p).result().intervals["roc_auc"][0] > 0
    with pytest.raises(ValueError, match="different intervals"):
        fm.Evaluator("brier", ci=0.9).merge(fm.Evaluator("brier"))


def test_only_the_same_rows_are_compared():
    y, p = sample("probabilities", 100)
    row = np.arange(100)
    ours = {
        "sample_weight": 1 + row,
        "weights_are": "counts",
        "by": row % 2,
        "cluster": row % 9,
        "keep": ["rows"],
    }
    first = filled(y, p, "brier", **ours)
    for truth, change in (
        (1 - y, {}),
        (y[:99], {"step": 99, "by": row[:99]}),
        (y, {"sample_weight": 2 + row}),
        (y, {"by": 1 - row % 2}),
        (y, {"by": 5 + row % 2}),
        (y, {"cluster": row % 8}),
    ):
        with pytest.raises(ValueError, match="same rows"):
            fm.compare_evaluators({0: first, 1: filled(truth, p, "brier", **ours | change)}, 0)
    with pytest.raises(ValueError, match=r"keep=\['rows'\]"):
        fm.compare_evaluators({0: first, 1: filled(y, p, "brier")}, 0)


@pytest.mark.parametrize("argument", ["cluster", "sample_weight"])
def test_only_the_same_queries_are_compared(argument):
    (y, p), query = sample("probabilities", 100), np.arange(100) // 5
    options = {"query": query, "keep": ["rows"], "weights_are": "counts"}
    evaluators = {step: filled(y, p, "map", **options, **{argument: query // step}) for step in (1, 2)}
    with pytest.raises(ValueError, match="same rows"):
        fm.compare_evaluators(evaluators, 1)
