"""JSON Lines, Arrow, and columns of lists."""

import gzip
import io
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmetrics as fm
from fastmetrics.cli.reading._files import find_files
from fastmetrics.cli.reading._parquet import ParquetReader

Y = [0, 1, 1, 0, 1, 0]
P = [0.1, 0.8, 0.4, 0.6, 0.9, 0.2]
LINES = "".join(json.dumps({"y": y, "p": p}) + "\n" for y, p in zip(Y, P))
JOB = "--truth y --pred p --metrics roc_auc"
VECTOR = pa.struct(
    {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
)
CLASSES = [0, 2, 1, 2]
SCORES = [[0.5, 0.25, 0.25], [0.0, 0.25, 0.75], [0.5, 0.5, 0.0], [0.125, 0.75, 0.125]]


def value(result, metric="roc_auc"):
    (model,) = result["models"].values()
    return model["metrics"][metric]


def write_lines(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.mark.parametrize(
    "content",
    [
        LINES.encode(),
        gzip.compress(LINES.encode()),
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.replace('"y": 1', '"y": true').replace('"y": 0', '"y": false').strip().encode(),
        LINES.replace('"p"', '"P": "other", "x": {"p": []}, "p"').encode(),
        LINES.replace("\n", "\r").encode(),
    ],
    ids=["plain", "gzip", "windows", "booleans", "other keys", "CR"],
)
def test_json_lines_in_a_file_and_on_standard_input(scored, monkeypatch, content):
    Path("it's [1]").write_bytes(content)
    assert value(scored(JOB, "it's [1]")) == 8 / 9
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert value(scored(JOB)) == 8 / 9


def test_json_keys_stay_text_and_numbers_keep_their_point(scored):
    key = 'p\'}); SELECT "x" --'
    write_lines("f.jsonl", [{"y": 0.5, key: 1.125}, {"y": 0.5, key: 1.125}])
    assert value(scored("f.jsonl --truth y --metrics mae --decimal , --pred", key), "mae") == 0.625


def test_json_text_is_read_as_that_of_other_text_files(scored, refused):
    write_lines(
        "f.jsonl", [{"y": 0, "p": ["0.75", "0.25"], "g": "Zo\xeb"}, {"y": 1, "p": [0, 1], "g": "Zoe\u0308"}]
    )
    (group,) = scored(f"f.jsonl {JOB} --by g")["models"]["p"]["groups"]
    assert (group["rows"], group["metrics"]["roc_auc"]) == (2, 1)
    Path("f.jsonl").write_text(f"// exported\n{LINES}")
    assert "line 1" in refused(3, f"f.jsonl {JOB}")


def test_labels_in_brackets_are_no_lists(scored):
    Path("f.csv").write_text('y,p\n"[0, 1]","[0, 1]"\n"(1, 2]","(1, 2]"\n[UNK],"(1, 2]"\n')
    assert value(scored("f.csv --truth y --pred p"), "accuracy") == 2 / 3


@pytest.mark.parametrize(
    "cell, message", [("[0.5, oops]", "'p[1]', row 3: 'oops'"), ("(2,[0],[1.0])", "'p', row 3")]
)
def test_lists_as_python_prints_them_and_a_slip_among_them(scored, refused, cell, message):
    text = 'y,p\n1E+00,"[0.25, 0.75]"\n0E+00,"[np.float32(0.5), np.float32(0.5)]"\n'
    Path("f.csv").write_text(text)
    assert value(scored("f.csv --truth y --pred p"), "brier") == (0.25**2 + 0.5**2) / 2
    Path("f.csv").write_text(f'{text}1,"{cell}"\n')
    assert message in refused(3, "f.csv --truth y --pred p")


def test_the_cause_is_named_for_objects_and_for_old_feather(refused):
    write_lines("f.jsonl", [{"y": y, "p": {"score": p}} for y, p in zip(Y, P)])
    assert "'p' has '{" in refused(3, "f.jsonl --truth y --pred p")
    Path("f.feather").write_bytes(b"FEA1" + bytes(64))
    assert "Feather 1" in refused(3, f"f.feather {JOB}")


def test_a_folder_of_sparks_json_whose_first_rows_lack_a_key(scored):
    Path("out").mkdir()
    Path("out/part-00000-a.json").write_text('{"y": 1}\n' * 300 + LINES)
    Path("out/settings.json").write_text('{"y": 1, "p": 0}')
    found = scored(f"out {JOB} --nulls drop")
    assert (value(found), found["rows"], found["dropped_rows"]) == (8 / 9, 6, 300)


@pytest.mark.parametrize(
    "last, message",
    [
        ('{"y": 1, "p": 0.', "line 302"),
        ("[1, 2]", "line 302"),
        ('{"y": 1, "p": 0.5}{"y": 1, "p": 0.5}', "line 302"),
        ('{"y": 1}', "column 'p', row 301: the value is missing"),
        ('{"y": 1, "p": NaN}', "column 'p', row 301: the value is missing"),
        ('{"y": 1, "p": "high"}', "column 'p', row 301: 'high' is not a number"),
        ('{"y": 1, "p": 0.5, "p": 0.2}', "uplicate key"),
    ],
)
def test_bad_json_lines_are_named(refused, last, message):
    Path("f.jsonl").write_text(LINES * 50 + "\n" + last)
    assert message in refused(3, f"f.jsonl {JOB}")


@pytest.mark.parametrize("indent", [None, 2])
def test_one_json_array_is_explained(refused, indent):
    Path("f.json").write_text(json.dumps([{"y": 1, "p": 0.5}], indent=indent))
    assert "one whole object on each line" in refused(3, f"f.json {JOB}")


@pytest.mark.parametrize("new_writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_arrow_gives_the_result_of_parquet(scored, refused, rows, new_writer):
    table = pa.table(rows | {"country": pa.array(rows["country"]).dictionary_encode()})
    pq.write_table(table, "f.parquet")
    with new_writer("f", table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(table, 7000)
    job = "--truth y --pred new --by country --metrics roc_auc,f1 --memory-limit 8MB"
    assert scored(f"f {job}") == scored(f"f.parquet {job}")
    Path("f").write_bytes(Path("f").read_bytes()[:-50_000])
    assert "not whole Arrow" in refused(3, f"f {job}")


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 18, reason="Older Arrow cannot convert views.")
def test_arrow_from_polars(scored):
    polars = pytest.importorskip("polars")
    words = ["yes" if y else "no" for y in Y]
    frame = polars.DataFrame(
        {"y": words, "p": [[1 - p, p] for p in P], "g": list("aaabbb"), "h": list("aaabbb")}
    )
    frame.cast({"g": polars.Categorical}).write_ipc("f.arrow")
    found = scored(f"f.arrow {JOB} --by g --by h")
    assert value(found) == 8 / 9
    assert [group["key"]["g"] for group in found["models"]["p"]["groups"]] == ["a", "b"]


def spark_vectors():
    vectors = [{"type": 1, "values": row} for row in SCORES]
    vectors[1] = {"type": 0, "size": 3, "indices": [1, 2], "values": [0.25, 0.75]}
    return vectors


@pytest.mark.parametrize("form", ["list", "large", "spark", "json", "spark json", "csv", "numpy csv"])
def test_class_scores_in_one_column(scored, refused, form):
    classes = [*CLASSES[:2], 1, *CLASSES[2:]]
    lists = spark_vectors() if "spark" in form else list(SCORES)
    lists.insert(2, None)
    if "json" in form:
        write_lines("f", [{"y": y, "p": p} for y, p in zip(classes, lists)])
    elif "csv" in form:
        cells = ["" if p is None else str(np.array(p) if "numpy" in form else p) for p in lists]
        Path("f").write_text("y,p\n" + "".join(f'{y},"{cell}"\n' for y, cell in zip(classes, cells)))
    else:
        kind = {"list": pa.list_(pa.float64()), "large": pa.large_list(pa.float32()), "spark": VECTOR}[form]
        pq.write_table(pa.table({"y": classes, "p": pa.array(lists, kind)}), "f")
    for flag in ("--pred", "--proba"):
        found = scored(f"f --truth y {flag} p --nulls drop")
        assert (found["task"], found["dropped_rows"]) == ("multiclass", 1)
        assert value(found, "log_loss") == pytest.approx(fm.log_loss(CLASSES, SCORES))
    assert "row 3: the value is missing" in refused(3, "f --truth y --pred p")


def test_the_classes_of_lists_are_named_and_never_guessed(scored, refused):
    words = ["z", "a", "m"]
    fixed = pa.array(SCORES, pa.list_(pa.float64(), 3))
    pq.write_table(pa.table({"y": [words[y] for y in CLASSES], "one": [1, 2, 3, 3], "p": fixed}), "f")
    found = scored("f --truth y --pred p --classes z,a,m")
    assert value(found, "log_loss") == pytest.approx(fm.log_loss(CLASSES, SCORES))
    assert "--classes" in refused(2, "f --truth y --pred p")
    assert "--classes" in refused(2, "f --truth one --pred p")
    assert "have 3 items" in refused(2, "f --truth y --pred p --classes z,a")


def test_a_list_of_one_number_is_that_number(scored):
    pq.write_table(pa.table({"y": Y, "p": [[p] for p in P]}), "f")
    assert value(scored(f"f {JOB}")) == 8 / 9


@pytest.mark.parametrize(
    "vector, message",
    [
        ({"type": 1, "values": [0.25] * 4}, "length 4"),
        ({"type": 0, "size": 4, "indices": [0], "values": [1]}, "length 4"),
        ({"type": 0, "size": 3, "indices": [3], "values": [1]}, "below 3"),
        ({"type": 0, "size": 3, "indices": [1, 1], "values": [0.5, 0.5]}, "must rise"),
        ({"type": 0, "size": 3, "indices": [1], "values": [0.5, 0.5]}, "one index for each value"),
    ],
)
def test_a_bad_vector_is_named(refused, vector, message):
    pq.write_table(pa.table({"y": [*CLASSES, 0], "p": pa.array([*spark_vectors(), vector], VECTOR)}), "f")
    error = refused(3, "f --truth y --pred p")
    assert "f, column 'p', row 5" in error and message in error


def test_a_piece_travels_without_the_files_footer(tmp_path):
    sizes = []
    for groups in (2, 200):
        pq.write_table(pa.table({"y": range(groups)}), tmp_path / "f", row_group_size=1)
        (file,) = find_files([str(tmp_path / "f")], str(tmp_path))
        sent = pickle.dumps(list(ParquetReader(file, None).split(1))[-1])
        (found,) = pickle.loads(sent).read([0], [], 10)
        assert found.columns[0].to_pylist() == [groups - 1]
        sizes.append(len(sent))
    assert sizes[1] < sizes[0] + 20
