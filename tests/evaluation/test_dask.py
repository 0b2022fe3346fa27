import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import fastmetrics as fm
from fastmetrics.evaluation.distributed._exchange import WorkersStore
from fastmetrics.evaluation.distributed._shuffle import shuffled
from tests.evaluation.cases import STREAMED, assert_same_reports
from tests.metrics import sample, sample_weights

METRICS = ["roc_auc", "average_precision", "roc_auc(max_fpr=0.1)", "f1", "log_loss", "r2"]


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.mark.parametrize("case", STREAMED, ids=str)
def test_arrays_on_the_local_scheduler(case):
    (y, p), w, by = case.data(2500), sample_weights(2500), np.arange(2500) // 900
    lazy = da.from_array(y, chunks=700), da.from_array(p, chunks=(1000, 2)[: p.ndim])
    report = fm.evaluate(*lazy, case.metric, sample_weight=w, by=da.from_array(by), **case.options)
    assert_same_reports(report, fm.evaluate(y, p, case.metric, sample_weight=w, by=by, **case.options))


def test_series_on_a_cluster_with_groups_and_empty_partitions(client):
    y, p = sample("probabilities", 60_000)
    lands = np.random.default_rng(0).choice(["se", "de", None], 60_000, p=[0.9, 0.09, 0.01])
    frame = pd.DataFrame({"y": y, "p": np.where(p < 0.5, 0.25, p), "land": lands, "row": range(60_000)})
    lazy = dd.from_pandas(frame, npartitions=12).query("row >= 11_000")
    frame = frame.query("row >= 11_000")
    with client.as_current():
        report = fm.evaluate(lazy.y, lazy.p, METRICS, by=lazy.land)
    expected = fm.evaluate(frame.y, frame.p, METRICS, by=frame.land)
    assert_same_reports(report, expected)
    assert report["roc_auc"] == expected["roc_auc"]
    assert any(prefix.startswith("fastmetrics") for prefix in client.cluster.scheduler.task_prefixes)


@pytest.mark.parametrize("weighted", [False, True])
def test_merged_evaluators_give_curves_and_thresholds_from_the_workers(client, monkeypatch, weighted):
    y, p = sample("probabilities", 6000)
    p = np.where(abs(p - 0.5) < 0.25, 0.5, p)  # One score fills a range by itself.
    w, by = np.arange(6000) % 3 if weighted else None, np.arange(6000) // 2500

    def filled(rows):
        evaluator = fm.Evaluator(["ece"], keep=["curves", "confusion"], memory_limit=None)
        return evaluator.update(y[rows], p[rows], sample_weight=w if w is None else w[rows], by=by[rows])

    monkeypatch.setattr(WorkersStore, "chunks", lambda _: pytest.fail("The rows were fetched."))
    whole = filled(slice(None))
    with client.as_current():
        merged = fm.merge_on_dask(
            [dask.delayed(filled)(slice(at, at + 2000)) for at in (4000, 6000, 0, 2000)]
        )
        for kind, points in [("roc", 50), ("pr", None)]:
            np.testing.assert_equal(
                merged.curve(kind, max_points=points), whole.curve(kind, max_points=points)
            )
        assert merged.best_threshold(min_precision=0.8) == whole.best_threshold(min_precision=0.8)
    np.testing.assert_allclose(merged.curve("calibration"), whole.curve("calibration"), rtol=1e-12)
    assert merged.confusion() == whole.confusion()


def test_a_workers_range_that_is_sorted_in_parts(monkeypatch):
    monkeypatch.setattr("fastmetrics.evaluation.distributed._exchange.FEWEST_RANGES", 1)
    whole = fm.Evaluator("roc_auc").update(*sample("probabilities", 300_000))
    with dask.config.set(scheduler="synchronous"):
        merged = fm.merge_on_dask([dask.delayed(lambda: whole)()])
        np.testing.assert_equal(merged.curve(max_points=None), whole.curve(max_points=None))


def test_merged_evaluators_can_be_saved_and_take_more_rows(tmp_path):
    (y, p), by = sample("probabilities", 3000), np.arange(3000) // 700

    def add(evaluator, start):
        return evaluator.update(y[start : start + 1000], p[start : start + 1000], by=by[start : start + 1000])

    with dask.config.set(scheduler="synchronous"):
        merged = fm.merge_on_dask([dask.delayed(add)(fm.Evaluator(METRICS), start) for start in (2000, 1000)])
        merged.save(tmp_path / "saved")
        for evaluator in (merged, fm.Evaluator.load(tmp_path / "saved")):
            assert_same_reports(add(evaluator, 0).result(), fm.evaluate(y, p, METRICS, by=by))


def test_a_worker_that_dies_while_ranges_are_finished(client, tmp_path):
    marker = str(tmp_path / "died")

    def die_at_the_first_range():
        from fastmetrics._summaries.ranks.exchange import Routes

        records = Routes.records

        def dying(*args):
            if not os.path.exists(marker):
                open(marker, "w").close()
                os._exit(1)
            return records(*args)

        Routes.records = dying

    y, p = sample("probabilities", 80_000)
    client.run(die_at_the_first_range)
    with client.as_current():
        report = fm.evaluate(da.from_array(y, chunks=10_000), da.from_array(p, chunks=10_000), METRICS)
    assert os.path.exists(marker)
    assert_same_reports(report, fm.evaluate(y, p, METRICS))


def test_refusals():
    y, p = (
        da.from_array(np.array([0, 1, 0, 1]), chunks=2),
        da.from_array(np.array([0, 1, 0, np.nan]), chunks=2),
    )
    for arguments, options, message in [
        ((y, p, "roc_auc"), {}, "partition 1: y_pred has NaN.* row 1"),
        ((y, p[:3], "mse"), {}, "different lengths"),
        ((y, y, "median_absolute_error"), {}, "all rows at once"),
        ((y, y, "ks"), {"ci": 0.95}, "all rows at once"),
    ]:
        with pytest.raises(ValueError, match=message):
            fm.evaluate(*arguments, **options)


def test_columns_of_a_shuffled_frame_keep_their_rows_together():
    y, p = sample("probabilities", 40_000)
    frame = dd.from_pandas(pd.DataFrame({"id": range(40_000), "y": y, "p": p}), npartitions=8)
    merged = frame[["id", "y"]].merge(frame[["id", "p"]], on="id", broadcast=False)
    report = fm.evaluate(merged.y, merged.p, ["roc_auc", "mse"], by=merged.id % 2)
    assert report["roc_auc"] == fm.roc_auc_score(y, p)
    assert report.groups["roc_auc"][1] == fm.roc_auc_score(y[1::2], p[1::2])


def test_arguments_that_are_cut_differently_match_by_position(tmp_path):
    y, p = sample("class_probabilities", 4000)
    frame = pd.DataFrame(p, columns=list("abcd")).assign(y=np.array(list("abcd"))[y])
    dd.from_pandas(frame, npartitions=8).to_parquet(tmp_path)
    read, other = (
        dd.read_parquet(tmp_path),
        dd.from_pandas(frame.set_axis(frame.index[::-1]), npartitions=3, sort=False),
    )
    for pred in (
        read[list("abcd")],
        other[list("abcd")],
        p,
        da.from_array(p, chunks=999),
        other[list("abcd")].values,
    ):
        report = fm.evaluate(read.y, pred, "log_loss", labels=list("abcd"))
        assert report["log_loss"] == pytest.approx(fm.log_loss(y, p), rel=1e-12)
    assert fm.evaluate(read.a, read.a + read.b, "mae")["mae"] == pytest.approx(p[:, 1].mean())


@pytest.mark.parametrize("kind", ["probabilities", "ties"])
def test_many_ranges_travel_in_stages(kind, monkeypatch):
    monkeypatch.setattr("fastmetrics.evaluation.distributed._exchange.RANGE_ROWS", 1024)
    monkeypatch.setattr("fastmetrics.evaluation.distributed._shuffle.MOST_PIECES", 4)
    y, p = sample("probabilities", 20_000)
    p, metrics, query = p.round(1) if kind == "ties" else p, ["roc_auc", "ndcg(k=3)"], np.arange(20_000) % 999
    with dask.config.set(scheduler="synchronous"):
        report = fm.evaluate(da.from_array(y, 1000), da.from_array(p, 1000), metrics, query=query)
    assert dict(report) == pytest.approx(dict(fm.evaluate(y, p, metrics, query=query)), rel=1e-12)


def test_the_exchange_takes_far_fewer_tasks_than_ranges_squared():
    by_range = shuffled([dask.delayed(int)(i) for i in range(64)], 64)
    tasks = {key for parcels in by_range for parcel in parcels for key in parcel.dask}
    assert len(by_range) == 64 and len(tasks) <= 64 * 18
