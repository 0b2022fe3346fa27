"""Scores that are integers beyond 2**53, which floats would tie."""

import json
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

Y = [0, 0, 1, 1]
TIME = 1_700_000_000_000_000_000
JOB = "--truth y --pred p --metrics roc_auc"


def write_csv(name, scores, y=Y):
    Path(name).write_text("y;p\n" + "".join(f"{label};{score}\n" for label, score in zip(y, scores)))


def write_lines(name, scores):
    Path(name).write_text("".join(json.dumps({"y": y, "p": p}) + "\n" for y, p in zip(Y, scores)))


WRITERS = {
    "text": write_csv,
    "untidy text": lambda name, scores: write_csv(name, [f" {score:+},00" for score in scores]),
    "JSON Lines": write_lines,
    "lists of one": lambda name, scores: write_lines(name, [[score] for score in scores]),
    "decimals": lambda name, scores: pq.write_table(
        pa.table({"y": Y, "p": list(map(Decimal, scores))}), name
    ),
    "Feather": lambda name, scores: pyarrow.feather.write_feather(
        pa.table({"y": Y, "p": pa.array(scores, "uint64" if scores[0] > 0 else "int64")}), name
    ),
}


@pytest.mark.parametrize("first", [2**53 - 2, -TIME, 2**64 - 4])
@pytest.mark.parametrize("kind", WRITERS)
def test_neighbours_are_told_apart(scored, kind, first):
    WRITERS[kind]("file", range(first, first + 4))
    model = scored(f"file {JOB},accuracy --best-threshold f1 --threshold={first + 1}")["models"]["p"]
    assert model["metrics"] == {"roc_auc": 1, "accuracy": 1}
    assert model["best_threshold"]["threshold"] == first + 1


@pytest.mark.parametrize("metrics", ["roc_auc", "roc_auc,spearman"])
def test_huge_integers_after_small_ones_and_beside_other_types(scored, metrics):
    write_csv("a.csv", [3, "NaN"], y=[0, 1])
    pq.write_table(pa.table({"y": Y, "p": range(TIME, TIME + 4)}), "b.parquet")
    write_csv("c.csv", [2**63], y=[1])
    result = scored("a.csv b.parquet c.csv --truth y --pred p --nulls drop --metrics", metrics)
    assert (result["rows"], result["models"]["p"]["metrics"]["roc_auc"]) == (6, 1)


def test_a_rank_correlation_with_a_huge_truth(scored):
    write_csv("a.csv", [0.5, 1.5, 2.5], y=range(TIME, TIME + 3))
    assert scored("a.csv --truth y --pred p --metrics kendall")["models"]["p"]["metrics"]["kendall"] == 1


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ([0.5, TIME + 1], [1, 2], "a.csv, column 'p', row 2: '1700000000000000001' would be rounded"),
        ([1, 10**30 + 1], [1, 2], "a.csv, column 'p', row 2"),
        ([1, 0.5], [TIME, 2], "a.csv, column 'p', row 2: '0.5' cannot be ranked exactly"),
        ([1, -1], [2**63, 2], "a.csv, column 'p', row 2: '-1' cannot be ranked exactly"),
    ],
)
def test_what_no_type_holds_is_refused(refused, first, second, message):
    write_csv("a.csv", first, y=[0, 1])
    write_csv("b.csv", second, y=[0, 1])
    assert message in refused(3, f"a.csv b.csv {JOB}")


def test_floats_that_are_written_out_and_amounts_stay_floats(scored):
    write_csv("a.csv", [0.5, 1e20, "123456789012345680000", f"{1e30:f}"])
    assert scored(f"a.csv {JOB}")["models"]["p"]["metrics"]["roc_auc"] == 1
    write_csv("a.csv", [0.5, TIME + 1], y=[0.5, 0])
    assert scored("a.csv --truth y --pred p --metrics mae")["models"]["p"]["metrics"]["mae"] == TIME / 2
