"""Metrics of search and recommendation on the command line."""

import csv
import io
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmetrics as fm

LISTS = "q,y,p,w\na,0,0.9,1\nb,1,0.7,3\na,1,0.5,1\nc,0,0.1,1\nb,0,0.2,3\n"
JOB = "f --truth y --pred p --query q"


def test_the_library_gives_the_same_within_a_small_memory_limit(scored, rows):
    weights = rows["user"] % 3 + 1
    pq.write_table(pa.table(rows | {"weight": weights}), "f", row_group_size=20_000)
    found = scored("f --truth w --pred new --query user --by country --weight weight --memory-limit 1MB")
    model = found["models"]["new"]
    assert list(model["metrics"]) == ["ndcg(k=10)", "map", "mrr", "precision_at(k=10)", "recall_at(k=10)"]
    expected = fm.evaluate(
        rows["w"],
        rows["new"],
        list(model["metrics"]),
        query=rows["user"],
        by=rows["country"],
        sample_weight=weights,
    )
    assert (found["task"], found["queries"]) == ("ranking", 500)
    assert model["metrics"] == pytest.approx(dict(expected))
    in_groups = [group["metrics"]["ndcg(k=10)"] for group in model["groups"]]
    assert in_groups == pytest.approx(expected.groups["ndcg(k=10)"])


def test_intervals_and_differences_are_over_queries(scored, rows):
    rows = {name: column[:2000] for name, column in rows.items()}
    pq.write_table(pa.table(rows), "f")
    job = "f --truth y --pred old --pred new --query user --baseline old --metrics map,brier --ci 0.9"
    model = scored(job)["models"]["new"]
    expected = fm.compare(rows["y"], rows["new"], rows["old"], ["map", "brier"], query=rows["user"], ci=0.9)
    for metric, found in model["differences"].items():
        assert (found["low"], found["high"]) == pytest.approx((expected[metric].low, expected[metric].high))
    assert np.diff(model["intervals"]["map"]) > 0


def test_each_format_counts_the_queries(run, scored):
    Path("f").write_text(LISTS)
    job = f"{JOB} --metrics mrr,mae --weight w"
    model = scored(job)["models"]["p"]
    assert (model["metrics"]["mrr"], model["query_counts"]) == (0.875, {"mrr": {"used": 2, "skipped": 1}})
    status, out, _ = run(job, "--require", "mrr>0.9", "--report", "out.html")
    assert status == 1 and "5 rows, 3 queries" in out
    assert ["mrr", "2", "1"] in [line.split() for line in out.splitlines()]
    page = Path("out.html").read_text("utf-8")
    assert "left out" in page and "mrr of each query" in page
    records = csv.DictReader(io.StringIO(run(job, "--format", "csv", "--by", "w").out))
    assert [(record["queries_used"], record["queries_left_out"]) for record in records][:3] == [
        ("2", "1"),
        ("", ""),
        ("", ""),
    ]


@pytest.mark.parametrize(
    "no, yes, more",
    [
        ("false", "true", "--report out.html"),
        ("skip", "click", "--positive click"),
        ("-1", "1", "--metrics mrr,roc_auc,f1 --report out.html"),
        ("0", "1", "--best-threshold f1 --ci 0.9"),
        ("0", "0.5", ""),
    ],
)
def test_spellings_of_relevance(scored, no, yes, more):
    Path("f").write_text(LISTS.replace(",0,", f",{no},").replace(",1,", f",{yes},"))
    assert scored(f"{JOB} {more}")["models"]["p"]["metrics"]["mrr"] == 0.75


def test_an_item_that_was_not_retrieved_and_scores_that_look_like_labels(scored):
    Path("f").write_text("q,y,p\na,1,-inf\na,1,1\na,0,0\n")
    assert scored(JOB)["models"]["p"]["metrics"]["map"] == 0.5


@pytest.mark.parametrize("more", ["", "--ci 0.9 --weights-are importance"])
@pytest.mark.parametrize(
    "row, column",
    [
        ("a,-1,0.5,1", "y"),
        ("a,,0.5,1", "y"),
        ("a,x,0.5,1", "y"),
        (",1,0.5,1", "q"),
        ("a,1,inf,1", "p"),
        ("a,1,0.5,2", "w"),
    ],
)
def test_bad_rows_are_named(refused, row, column, more):
    Path("f").write_text(LISTS)
    Path("g").write_text(f"q,y,p,w\nz,1,0.5,1\n{row}\n")
    assert f"g, column '{column}', row 2:" in refused(
        3, f"f g --truth y --pred p --query q --weight w {more}"
    )


@pytest.mark.parametrize(
    "words, message",
    [
        ("f --truth y --pred p --metrics ndcg", "needs --query"),
        ("f --truth y --pred p --task ranking", "needs --query"),
        (f"{JOB} --metrics roc_auc", "use --by"),
        (f"{JOB} --task multiclass", "one score for each row"),
        (f"{JOB} --threshold 0.5", "cut no scores"),
    ],
)
def test_wrong_usage(refused, words, message):
    Path("f").write_text(LISTS)
    assert message in refused(2, words)
