import io
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

distributed = pytest.importorskip("distributed")

JOB = "a.parquet b.csv --truth y --pred old --pred new --by country --weight w --metrics roc_auc,log_loss,f1"


@pytest.fixture(scope="module")
def address():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster.scheduler_address


def save(rows):
    table = pa.table(rows)
    pq.write_table(table[:60_000], "a.parquet", row_group_size=10_000)
    pyarrow.csv.write_csv(table[60_000:], "b.csv")


def flat(value, close=False, rel=1e-12):
    if isinstance(value, dict | list):
        return [
            leaf
            for item in (value.values() if isinstance(value, dict) else value)
            for leaf in flat(item, close, rel)
        ]
    return [pytest.approx(value, rel=rel) if close and isinstance(value, float) else value]


@pytest.fixture
def rows_stay(monkeypatch):
    """Fails a test in which this process scores or fetches rows. The workers are other processes."""

    def forbid():
        for name in ("cli._scoring.Scorer.add", "evaluation.distributed._exchange.WorkersStore.chunks"):
            monkeypatch.setattr(f"fastmetrics.{name}", lambda *_: pytest.fail("Rows came to the client."))
        monkeypatch.setattr("fastmetrics.cli._cluster.PIECE_ROWS", 1000)

    return forbid


@pytest.mark.parametrize(
    "job",
    [
        "--truth y --pred score --pred wide --metrics roc_auc --best-threshold f1",
        "--truth kind --proba p_* --metrics accuracy",
        "--truth score --pred wide --nulls drop",
    ],
)
def test_a_report_is_drawn_from_rows_that_stay_on_the_workers(
    scored, rows, address, rows_stay, monkeypatch, job
):
    monkeypatch.setattr("fastmetrics.evaluation.distributed._exchange.FEWEST_RANGES", 3)
    score, size = rows["new"][:6000], 6000
    wide = np.append(score[:-1] / 2, 7)  # Only the last piece shows that these are no probabilities.
    if "--nulls" in job:
        wide[::100] = np.nan
    table = {"y": rows["y"][:size], "score": score, "wide": wide, "kind": rows["w"][:size]}
    table |= {"p_1": score, "p_2": (1 - score) / 2, "p_3": (1 - score) / 2}
    pq.write_table(pa.table(table), "a.parquet", row_group_size=2000)
    local = scored(f"a.parquet {job} --report here.html")
    rows_stay()
    assert flat(scored(f"a.parquet {job} --report there.html --scheduler", address)) == flat(
        local, close=True
    )
    assert Path("there.html").read_text("utf-8") == Path("here.html").read_text("utf-8")


def test_intervals_and_paired_tests_leave_the_rows_on_the_workers(scored, rows, address, rows_stay):
    table = pa.table(rows | {"shop": np.where(rows["user"] < 50, "small", "large")})
    pq.write_table(table[:5000], "a.parquet", row_group_size=2500)
    job = "a.parquet --truth y --pred old --pred new --baseline old --metrics roc_auc --slice shop"
    job += " --ci 0.9 --resamples 40 --cluster user"
    local = scored(job)
    rows_stay()
    assert flat(scored(job, "--scheduler", address)) == flat(local, close=True, rel=1e-5)


@pytest.mark.parametrize("more", ["", "--metrics spearman"])
def test_a_cluster_gives_the_local_result(scored, rows, address, more):
    rows["new"][[5, 70_000]] = float("nan")
    save(rows | {"shop": [f"s{user % 5}" for user in rows["user"]]})
    job = f"{JOB} --slice shop --nulls drop {more}"
    local = scored(job)
    assert local["dropped_rows"] == 2
    assert flat(scored(job, "--scheduler", address)) == flat(local, close=True)


def test_a_querys_rows_may_be_on_several_workers(scored, rows, address):
    save(rows | {"user": [f"u{user}" for user in rows["user"]]})
    job = "a.parquet b.csv --truth w --pred old --pred new --query user --by country"
    assert flat(scored(job, "--scheduler", address)) == flat(scored(job), close=True)


def test_a_worker_names_the_row(refused, rows, address):
    rows["w"][50_000] = -1
    save(rows)
    assert "a.parquet, column 'w', row 50001" in refused(3, JOB, "--scheduler", address)


def test_a_cluster_cannot_read_a_pipe(refused, monkeypatch, address):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"y,p\n1,0.5\n")))
    assert "standard input" in refused(2, "- --truth y --pred p --scheduler", address)


def test_a_worker_finds_huge_integers(scored, address):
    Path("a.csv").write_text(f"y,p\n0,{2**60}\n1,{2**60 + 1}\n")
    result = scored("a.csv --truth y --pred p --metrics roc_auc --scheduler", address)
    assert result["models"]["p"]["metrics"] == {"roc_auc": 1}
