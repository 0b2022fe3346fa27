"""A query's rows may come in any batch, evaluator, file or partition."""

import itertools
import pickle
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics._summaries.ranks import on_disk, stored
from tests.evaluation.cases import assert_same_reports
from tests.evaluation.test_whole import interrupted
from tests.queries.naive import METRICS, assert_identical, searches

RELEVANCE, SCORES, QUERY = searches(queries=300)
OPTIONS = {
    "query": np.char.mod("q%d", QUERY),
    "sample_weight": QUERY % 4 / 3,
    "by": np.arange(len(QUERY)) % 5,
}
CUTS = [slice(0, 1), slice(1, 700), slice(700, 750), slice(750, None)]


def filled(evaluator, cuts, y=RELEVANCE, p=SCORES, options=OPTIONS):
    for rows in cuts:
        evaluator.update(y[rows], p[rows], **{name: column[rows] for name, column in options.items()})
    return evaluator


def assert_as_in_one_call(report, expected):
    assert_same_reports(report, expected)
    assert dict(report) == dict(expected)
    np.testing.assert_equal(dict(report.queries), dict(expected.queries))


@pytest.fixture
def small_ranges(monkeypatch):
    monkeypatch.setattr(on_disk, "FEWEST_RANGE_ROWS", 20)  # Fewer than the longest query has.


@pytest.mark.parametrize("limit", [None, "30kB", 1])
@pytest.mark.parametrize("names", [["query"], list(OPTIONS)])
def test_batches_merges_and_files_within_any_limit(limit, names, small_ranges, tmp_path):
    options = {name: OPTIONS[name] for name in names}
    first = filled(fm.Evaluator(METRICS, memory_limit=limit), CUTS[:2], options=options)
    assert first.result().rows == 700
    second = filled(fm.Evaluator(METRICS[::-1], memory_limit=limit), CUTS[3:], options=options)
    first.merge(pickle.loads(pickle.dumps(second))).save(tmp_path / "saved")
    loaded = filled(fm.Evaluator.load(tmp_path / "saved"), CUTS[2:3], options=options)
    assert_as_in_one_call(loaded.result(), fm.evaluate(RELEVANCE, SCORES, METRICS, **options))


@pytest.mark.parametrize("limit", [None, 1])
def test_groups_whose_weights_are_far_apart(limit, small_ranges):
    metrics, group = ["map", "query_auc(weighted=True)"], QUERY % 3
    plain = {"query": QUERY, "by": group, "sample_weight": 1.0 + QUERY % 7}
    expected = fm.evaluate(RELEVANCE, SCORES, metrics, **plain).groups
    weights = plain["sample_weight"] * np.array([1e-300, 1, 1e300])[group]
    weights[np.bincount(QUERY, RELEVANCE)[QUERY] == 0] = 1e305  # These queries are left out.
    options = plain | {"sample_weight": weights}
    streamed = filled(fm.Evaluator(metrics, memory_limit=limit), CUTS, options=options).result()
    for report in (streamed, fm.evaluate(RELEVANCE, SCORES, metrics, **options)):
        for metric in metrics:
            assert report.groups[metric] == pytest.approx(expected[metric], rel=1e-13)


def test_a_result_needs_no_room_for_a_second_file(small_ranges, monkeypatch):
    def full_disk(self, rows):
        raise OSError

    evaluator = filled(fm.Evaluator(METRICS, memory_limit="60kB"), CUTS)
    monkeypatch.setattr(stored.SpillFile, "write", full_disk)
    assert_as_in_one_call(evaluator.result(), fm.evaluate(RELEVANCE, SCORES, METRICS, **OPTIONS))


def test_batches_may_differ_in_dtypes_and_reuse_their_arrays():
    evaluator = fm.Evaluator(["ndcg", "map"])
    batches = [([True, False], np.float32([1, 2]), np.int8([1, 2])), ([0.5, 300], [3, 1], [2.0, 1.0])]
    for batch in [*batches, (np.int8([0, 2]), [1.5, 0.1], [1, 2**40])]:
        y, p, query = map(np.array, batch)
        evaluator.update(y, p, query=query)
        y[:] = p[:] = query[:] = 0
    expected = fm.evaluate(
        [1, 0, 0.5, 300, 0, 2], [1, 2, 3, 1, 1.5, 0.1], ["ndcg", "map"], query=[1, 2, 2, 1, 1, 2**40]
    )
    assert_identical(evaluator.result(), expected)


def test_metrics_of_rows_share_a_stream():
    metrics, y, p = ["roc_auc", "log_loss", "ndcg(k=3)"], RELEVANCE > 0, 1 / (1 + np.exp(-SCORES))
    report = filled(fm.Evaluator(metrics, memory_limit="50kB"), CUTS, y, p).result()
    assert_same_reports(report, fm.evaluate(y, p, metrics, **OPTIONS))


def test_matrices_of_any_width(tmp_path):
    y, p = RELEVANCE[:3000].reshape(-1, 10).copy(), SCORES[:3000].reshape(-1, 10).copy()
    options = {"sample_weight": np.arange(300.0), "by": np.arange(300)[::-1] // 70}
    expected = fm.evaluate(y, p, METRICS, **options)
    filled(fm.Evaluator(METRICS), [slice(1), slice(1, 90)], y, p, options).save(tmp_path / "saved")
    rest = filled(fm.Evaluator(METRICS[::-1]), [slice(90, None)], y, p, options)
    assert_identical(fm.Evaluator.load(tmp_path / "saved").merge(rest).result(), expected)
    with dask.config.set(scheduler="synchronous"):
        assert_identical(fm.evaluate(da.from_array(y, (20, 5)), p, METRICS, **options), expected)

    evaluator = fm.Evaluator("mrr").update([[0, 1]], [[2, 1]]).update([[0, 0, 0, 1]], [[4, 3, 2, 1]])
    assert evaluator.result().queries["mrr"].tolist() == [0.5, 0.25]
    with pytest.raises(ValueError, match=r"earlier ones \(a query in each row\)"):
        evaluator.update([0, 1], [2, 1], query=[1, 1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"sample_weight": [5, 2, 4]},
            "value 4.0 at row 2: a weight is its query's.* Its earlier rows had 3.0",
        ),
        ({"sample_weight": None}, "value 1.0 at row 1: a weight is its query's"),
        ({"y_true": [1, -1, 0]}, "y_true has the value -1 at row 1"),
        ({"y_true": [1, 0, 1e300]}, "at row 2: sums of gains"),
        ({"y_pred": [1, 2, np.nan]}, "y_pred has NaN or a missing value at row 2"),
        ({"y_pred": [1, 2, 2**60]}, r"beyond 2\*\*53"),
        ({"query": ["c", "b", "a"]}, "query holds text but an earlier query holds numbers"),
        ({"query": None}, "need query"),
    ],
)
def test_a_refused_batch_changes_nothing(change, message):
    evaluator = fm.Evaluator("ndcg").update([0, 1], [0.5, 0.2], query=[1, 2], sample_weight=[3, 2])
    before = evaluator.result()
    batch = {"y_true": [1, 0, 1], "y_pred": [0.1, 0.3, 0.2], "query": [3, 2, 1], "sample_weight": [5, 2, 3]}
    with pytest.raises(ValueError, match=message):
        evaluator.update(**batch | change)
    assert_identical(evaluator.result(), before)
    assert evaluator.update(**batch).result().queries["rows"].tolist() == [2, 2, 1]


@pytest.mark.parametrize("keyed", [False, True])
def test_ctrl_c_leaves_a_batch_wholly_in_or_out(keyed):
    y, p, options = RELEVANCE[:60], SCORES[:60], {"query": QUERY[:60] % 25, "sample_weight": QUERY[:60] % 25}
    if not keyed:
        y, p, options = np.c_[y, y], np.c_[p, -np.abs(p)], {}
    reports = {
        n: fm.evaluate(y[:n], p[:n], "map", **{k: v[:n] for k, v in options.items()}) for n in (20, 60)
    }
    for line in itertools.count(0, 2):
        evaluator = filled(fm.Evaluator("map", memory_limit=1000), [slice(20)], y, p, options)
        came = interrupted(partial(filled, evaluator, [slice(20, 60)], y, p, options), line)
        report = evaluator.result()
        assert_identical(report, reports[report.rows])
        if not came:
            break
    assert line > 10 and report.rows == 60


def test_a_merge_refuses_another_weight_and_metrics_of_rows_refuse_a_query():
    plain = fm.Evaluator("map").update([1], [1], query=["a"])
    with pytest.raises(ValueError, match=r"The query a has the weights 1\.0 and 2\.0"):
        plain.merge(fm.Evaluator("map").update([1], [1], query=["a"], sample_weight=[2]))
    with pytest.raises(ValueError, match="no metric is one of queries"):
        fm.Evaluator("roc_auc").update([0, 1], [1, 2]).update([0, 1], [1, 2], query=[1, 1])


def test_dask_partitions_and_evaluators():
    expected = fm.evaluate(RELEVANCE, SCORES, METRICS, **OPTIONS)
    frame = dd.from_pandas(pd.DataFrame({"y": RELEVANCE, "p": SCORES, **OPTIONS}), npartitions=10)
    with dask.config.set(scheduler="synchronous"):
        options = {"query": frame["query"], "sample_weight": frame.sample_weight, "by": {"group": frame.by}}
        assert_as_in_one_call(fm.evaluate(frame.y, frame.p, METRICS, **options), expected)
        alone = fm.evaluate(da.from_array(RELEVANCE, -1), SCORES, "map", query=QUERY)
        assert_identical(alone, fm.evaluate(RELEVANCE, SCORES, "map", query=QUERY))
        parts = [dask.delayed(filled)(fm.Evaluator(METRICS, memory_limit=None), CUTS[i::2]) for i in (1, 0)]
        merged = fm.merge_on_dask(parts)
        assert_as_in_one_call(merged.result(), expected)
        assert_as_in_one_call(fm.Evaluator(METRICS).merge(merged).result(), expected)
