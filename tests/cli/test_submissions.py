"""Files of predictions that are joined to a file with the truth."""

import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

JOB = "--truth-file truth --id id --truth y --pred p"


def write(name, ids, column="p", values=(0.25, 0.5, 2)):
    """A CSV file for ids in one string, and otherwise Parquet."""
    if isinstance(ids, str):
        Path(name).write_text(
            f"id,{column}\n" + "".join(f"{a},{b}\n" for a, b in zip(ids.split(","), values))
        )
    else:
        pq.write_table(pa.table({"id": ids, column: values}), name)


def test_each_file_is_a_model_with_the_results_of_one_table(scored, rows):
    table = pa.table(rows | {"id": np.arange(len(rows["y"]))})
    pq.write_table(table, "all.parquet")
    Path("truth").mkdir()
    truth = table.select(["id", "y", "w", "country"])
    pq.write_table(truth[:70_000], "truth/a.parquet", row_group_size=9000)
    pyarrow.csv.write_csv(truth[70_000:], "truth/b.csv")
    shuffled = table.take(np.random.default_rng(0).permutation(len(table)))
    pyarrow.csv.write_csv(pa.table({"id": shuffled["id"], "p": shuffled["old"]}), "old.csv")
    pq.write_table(pa.table({"p": shuffled["new"], "ID": shuffled["id"]}), "new.parquet")
    more = "--by country --weight w --metrics roc_auc,f1 --memory-limit 8MB"
    joined = scored(f"old.csv new.parquet {JOB} {more} --baseline old.csv")
    assert joined == scored(f"all.parquet --truth y --pred old --pred new {more} --baseline old")


@pytest.mark.parametrize(
    "true_ids, ids",
    [
        ("9,8,7", [7, 8, 9]),
        ([9, 8, 7], "7.0, 8.00 ,9"),
        ([1e15, 8.5, 7.0], "7,8.5,1000000000000000"),
        ([Decimal("9.0"), Decimal("8.0"), Decimal("7.0")], pa.array([7, 8, 9], pa.uint8())),
        ("007,07,7", ["7", "07", "007"]),
        ("NA,1.10,1.1", "1.1,1.10,NA"),
        ([2**63 - 1, 2**63 - 2, 2**63 - 3], f"{2**63 - 3},{2**63 - 2},{2**63 - 1}"),
        ([datetime.datetime(2024, 1, day) for day in (3, 2, 1)], "2024-01-01,2024-01-02T00:00,2024-01-03"),
    ],
)
def test_equal_ids_pair_whatever_their_type(scored, true_ids, ids):
    write("truth", true_ids, "y", (2, 0.5, 0.25))
    write("a", ids)
    assert scored(f"a {JOB}")["models"]["a"]["metrics"]["mae"] == 0


@pytest.mark.parametrize(
    "true_ids, ids, message",
    [
        ("1,2,3", "3,1", "it lacks 1 id: '2' (truth, row 2)."),
        ("1", "3,1,2", "the truth lacks 2 ids, such as '3' (a, row 1)."),
        ("1,2", "1,2,1", "it repeats 1 id: '1' (a, row 3)."),
        ("1,2,3", "1,2,2", "it lacks 1 id: '3' (truth, row 3); it repeats 1 id: '2' (a, row 3)."),
        ("1,1,2", "1,2,3", "The truth repeats 1 id: '1' (truth, row 2)."),
        ("1,1", "1,1", "The truth repeats"),
        ("007,8,9", [7, 8, 9], "it lacks 1 id: '007' (truth, row 1); the truth lacks 1 id: '7' (a, row 1)."),
        ("1,2,3", "1,,3", "a, column 'id', row 2: the id is missing"),
        ("1,2,3", [1.0, float("nan"), 3.0], "a, column 'id', row 2: the id is missing"),
        ("1,2,3", [1.0, 2.0, 2.0**53], "row 3: 9007199254740992.0 may have been rounded"),
    ],
)
def test_ids_that_do_not_pair_are_counted_and_shown(refused, true_ids, ids, message):
    write("truth", true_ids, "y")
    write("a", ids)
    assert message in refused(3, f"a {JOB} --nulls drop")


@pytest.mark.parametrize("bad", ["high", "", "1.5"])
def test_a_bad_prediction_is_named_in_its_own_file(refused, bad):
    write("truth", "1,2,3", "y", (0, 1, 1))
    write("a", "1,2,3", values=(0.5, 0.5, 0.5))
    write("b", "3,1,2", values=(bad, 0.5, 0.5))
    assert "b, column 'p', row 1:" in refused(3, f"a b {JOB} --metrics log_loss")


def test_ids_of_two_columns_with_any_names_and_each_files_decimal_mark(scored):
    name = "x'); DROP TABLE truth; --"
    Path("truth").write_text(f"id,{name},y\n1,11,0.5\n\n11,1,1.5\n")
    Path("it's *.csv").write_text(f'y;id;"{name}"\n1,25;11;1\n0,25;1;11\n')
    found = scored("--truth-file truth --id id --truth y --pred y --id", name, "it's *.csv", "truth")
    assert {name: model["metrics"]["mae"] for name, model in found["models"].items()} == {"it's *": 0.25}


def test_files_of_lists_and_of_labels_with_one_name(scored):
    write("truth", "1,2,3", "y", (0, 1, 2))
    write("a.parquet", [3, 2, 1], values=[[0.0, 0.25, 0.75], [0.0, 1.0, 0.0], [0.25, 0.75, 0.0]])
    write("a.csv", "2,3,1", values=(1, 2, 0))
    models = scored(f"a.parquet a.csv {JOB}")["models"]
    assert {name: model["metrics"]["accuracy"] for name, model in models.items()} == {
        "a.parquet": 2 / 3,
        "a.csv": 1,
    }


@pytest.mark.parametrize(
    "words, message",
    [
        ("a --truth-file truth --truth y --pred p", "go together"),
        ("a --id id --truth y --pred p", "go together"),
        (f"truth {JOB}", "the only file"),
        (f"a {JOB} --baseline a", "second model"),
        (f"a {JOB} --by country", "truth has no column 'country'"),
        (f"a {JOB} --report truth", "overwrite"),
        (f"a {JOB} --scheduler nowhere", "Leave out --scheduler"),
    ],
)
def test_wrong_usage(refused, words, message):
    write("truth", "1,2,3", "y")
    write("a", "1,2,3")
    assert message in refused(2, words)


def test_no_submission_in_a_folder_is_passed_over(scored, refused):
    write("truth", "7,8,9", "y", (0, 1, 1))
    Path("teams").mkdir()
    write("teams/a.csv", "7,8,9")
    Path("teams/b.json").write_text("".join(f'{{"id": {id}, "p": {id}}}\n' for id in (7, 8, 9)))
    assert list(scored(f"teams {JOB}")["models"]) == ["a", "b"]
    Path("teams/c.csv").touch()
    assert "c.csv is empty" in refused(3, f"teams {JOB}")
