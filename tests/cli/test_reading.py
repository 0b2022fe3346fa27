import bz2
import gzip
import io
import sys
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

CLEAN = "y,p,key,note\n1,0.9,NA,a\n0,0.25,007,b\n1,0.125,é,c\n0,0.5,NA,d\n1,0.75,7,e\n0,0.0,é,f\n"
JOB = "f.csv --truth y --pred p --by key"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
GZIP = gzip.compress(CLEAN.encode(), mtime=0)


def with_row_names(text, template):
    header, *lines = text.splitlines(keepends=True)
    return header + "".join(template.format(number) + line for number, line in enumerate(lines, 1))


def relabelled(one, zero):
    return CLEAN.replace("\n1,", f"\n{one},").replace("\n0,", f"\n{zero},")


def write(content, name="f.csv"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


SPELLINGS = {
    "spreadsheet": "\ufeff" + GERMAN.replace("\n0", "\n;;;\n\n0").replace("\n", "\r\n") + ";;;\r\n",
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "gzip": GZIP,
    "gzip in two members": gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
    "gzip with a comment": GZIP[:3] + b"\x10" + GZIP[4:10] + b"about\0" + GZIP[10:],
    "gzip marked as text": GZIP[:3] + b"\x01" + GZIP[4:],
    "gzip padded with zeros": GZIP + bytes(512),
    "a title": 'Results "2024\n\n' + CLEAN,
    "a title in gzip": gzip.compress(("Title\n" + CLEAN).encode(), mtime=0),
    "a title that names columns": "y against p, by key\nkey\n" + CLEAN,
    "a spreadsheet's titles": "Results,,,\nExported:,2024-01-02,by,Ann\nTruth:,y,,\n,,,\n" + CLEAN,
    "many comments": "# setting: 1\n" * 100 + CLEAN,
    "a sep line": "\ufeffsep=;\n" + GERMAN,
    "a sep line with a rare separator": '"sep=^"\n' + CLEAN.replace(",", "^"),
    "row names": with_row_names(CLEAN, '"{}",'),
    "row names of a subset": with_row_names(CLEAN, '"{0}{0}",'),
    "row names without quotes": with_row_names(CLEAN, "{},"),
    "row names as words": with_row_names(CLEAN, "case {},").replace(",", "\t"),
    "write.table": with_row_names(CLEAN, '"{}",')
    .replace("y,p,key,note", '"y","p","key","note"')
    .replace(",", " "),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "a separator after each row": CLEAN.replace("\n", ",\n").replace("note,", "note"),
    "zero as a decimal type prints it": relabelled("1.000000000000000000", "0E-18"),
    "no last line end": CLEAN.strip(),
    "blank lines": "\n,,,\n" + CLEAN.replace("\n0", "\n   \n0") + "\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "header case": CLEAN.replace("y,p,key", " Y,P ,KEY"),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "quoted line ends": CLEAN.replace(",a", ',"a\n""b"",c"').replace("note", '"two\nlines"'),
    "hash and apostrophe": CLEAN.replace(",a", ",#a").replace(",b", ",'b").replace(",d", ",d'"),
    "decomposed accent": CLEAN.replace("é", "e\u0301", 1),
    "exponents": CLEAN.replace("0.25", "+2.5E-1"),
    "true": relabelled("TRUE", "False"),
    "yes": relabelled("Yes", "NO"),
    "minus one": relabelled("+1", "-1"),
    "floats": relabelled("1.000000e+00", "0.0"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_gives_the_clean_result(scored, name):
    write(CLEAN)
    clean = scored(JOB)
    assert clean["models"]["p"]["metrics"]["roc_auc"] == 7 / 9
    assert [group["key"]["key"] for group in clean["models"]["p"]["groups"]] == ["007", "7", "NA", "é"]
    write(SPELLINGS[name])
    assert scored(JOB) | {"positive": "1"} == clean


@pytest.mark.parametrize(
    ("content", "flag"),
    [
        ("1,0.5,x,y\n\n" + CLEAN, "--skip 2"),
        ("1,NA,x,y\n" + CLEAN, "--skip 1"),
        ("y,old\n1,0.5\n" + CLEAN, "--skip 2"),
        (CLEAN.encode("cp1252"), "--encoding cp1252"),
        (CLEAN.encode("utf-16"), "--encoding utf-16"),
    ],
)
def test_the_message_names_a_flag_that_works(scored, refused, content, flag):
    write(CLEAN)
    clean = scored(JOB)
    write(content)
    assert flag in refused(3, JOB)
    assert scored(f"{JOB} {flag}") == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "1,0.5\n", "line 8 ('1,0.5'): it has fewer fields"),
        (CLEAN + "1,0,5,x,y\n", "line 8 ('1,0,5,x,y'): it has more fields"),
        (CLEAN + "1,0,5,x,\n", "line 8 ('1,0,5,x,'): it has more fields"),
        ("y,p,key\n1,0,9,a\n0,0,2,b\n1,0,7,c\n", "line 2 ('1,0,9,a'): it has more fields"),
        ("key,y,p\n1,1,0,9\n2,0,0,2\n3,1,0,7\n", "line 2 ('1,1,0,9'): it has more fields"),
        ("y;p;key\n1.5;1;a;x\n2.5;3;b;x\n3.5;2;c;x\n", "line 2 ('1.5;1;a;x'): it has more fields"),
        ("Title\n" + CLEAN + "1,0.5\n", "line 9 ('1,0.5'): it has fewer fields"),
        (CLEAN.replace(",c", ',"c') + ",,,\n\n", "quote"),
        (bz2.compress(CLEAN.encode()), "bzip2"),
        (CLEAN.replace(",c", ',"c'), "quote"),
        (CLEAN + ",,,only a note\n", "column 'y', row 7: the value is missing"),
        (CLEAN + ",,,\n1,NA,x,y\n", "column 'p', row 8: the value is missing"),
        (CLEAN + "1,inf,x,y\n", "column 'p', row 7: found infinity"),
        (CLEAN + "1,12%,x,y\n", "column 'p', row 7: '12%' is not a number"),
        (CLEAN + "maybe,0.5,x,y\n", "column 'y', row 7: 'maybe' is a third class"),
        (GERMAN + "1;0.5;x;y\n", "decimal mark"),
        (CLEAN + CLEAN, "repeats its header"),
        (CLEAN.replace("note", "p"), "2 columns named 'p'"),
        ("y,p,key\n", "no rows"),
        ("", "is empty"),
        (gzip.compress(CLEAN.encode())[:-6], "damaged"),
        (b"PAR1 and no more", "not whole Parquet"),
        (b"PK\x03\x04", "workbook"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_bad_data_is_named(refused, content, message):
    write(content)
    found = refused(3, JOB)
    assert "f.csv" in found and message in found


def test_thousands_need_the_decimal_mark(scored, refused):
    job = "f.csv --truth y --pred p --metrics mae"
    write('y,p\n"1,250",1\n')
    assert "--decimal" in refused(3, job)
    for mark, mae in ((".", 1249), (",", 0.25)):
        assert scored(job, "--decimal", mark)["models"]["p"]["metrics"]["mae"] == mae
    write("y;p\n1.250;980\n")
    assert "--decimal" in refused(3, job)
    write("y;p\n1.250;980,5\n")
    assert "--decimal" in refused(3, job)
    assert scored(job, "--decimal", ",")["models"]["p"]["metrics"]["mae"] == 269.5


@pytest.mark.parametrize(
    "save", [pyarrow.csv.write_csv, lambda t, p: pq.write_table(t, p, row_group_size=7000)]
)
def test_rows_are_counted_across_batches(refused, scored, rows, save):
    job = "f --truth y --pred old --pred new --memory-limit 1MB"
    gaps = np.isin(np.arange(90_000), [70_000, 80_000])
    columns = rows | {
        "new": pa.array(rows["new"], mask=gaps),
        "y": pa.array(rows["y"], mask=np.roll(gaps, 10_000) & gaps),
    }
    save(pa.table(columns), "f")
    assert "column 'new', row 70001: the value is missing" in refused(3, job)
    result = scored(f"{job} --nulls drop")
    assert (result["rows"], result["dropped_rows"]) == (89_998, 2)
    assert result["models"]["old"]["metrics"]["roc_auc"] == pytest.approx(
        roc_auc_score(rows["y"][~gaps], rows["old"][~gaps]), rel=1e-13
    )
    rows["old"][80_005] = 1.5
    save(pa.table(columns), "f")
    assert "column 'old', row 80006: found the value 1.5" in refused(3, f"{job} --nulls drop")


@pytest.mark.parametrize(
    ("line", "message"), [("1,0.5,3\n", "line 200002"), ("2,0.5\n", "row 200001: 2 is a third")]
)
def test_a_late_bad_line_is_refused(refused, line, message):
    write("y,p\n" + "1,0.75\n0,0.25\n" * 100_000 + line)
    assert message in refused(3, "f.csv --truth y --pred p --memory-limit 1MB")


def test_a_late_empty_row_loses_and_repeats_nothing(scored):
    write("y,p\n" + "1,0.75\n" * 100_000 + ",\n" + "0,0.75\n" * 25_000)
    result = scored("f.csv --truth y --pred p --memory-limit 1MB")
    assert (result["rows"], result["models"]["p"]["metrics"]["accuracy"]) == (125_000, 0.8)


def test_partitioned_folders_and_globs(scored):
    tables = {
        "country=NA/a.parquet": {"y": [1, 0], "p": [0.9, 0.1]},
        "country=007/a.parquet": {"extra": ["a", "b"], "p": np.float32([0.25, 0.5]), "y": [True, False]},
        "country=a%2Fb/a.parquet": {"y": ["yes"], "p": [Decimal("0.75")]},
        "country=__HIVE_DEFAULT_PARTITION__/a.parquet": {"y": [0.0], "p": ["0.2"]},
        "country=none/a.parquet": {"y": pa.array([], pa.int8()), "p": pa.array([], pa.float64())},
        "_temporary/0/country=NA/a.parquet": {"y": [1], "p": [0.0]},
    }
    for name, columns in tables.items():
        write("", f"data/{name}")
        pq.write_table(pa.table(columns), f"data/{name}")
    write("", "data/_SUCCESS")
    write("About", "data/README.md")
    for files in ("data", "data/**/*.parquet", "data/*", "data data/country=NA/a.parquet"):
        model = scored(f"{files} --truth y --pred p --by country")["models"]["p"]
        assert model["metrics"]["roc_auc"] == 8 / 9
        assert [(g["key"]["country"], g["rows"]) for g in model["groups"]] == [
            ("007", 2),
            ("NA", 2),
            ("a/b", 1),
            (None, 1),
        ]


def test_a_later_file_without_the_column(refused):
    write(CLEAN, "a.csv")
    write(CLEAN.replace("y,p", "y,prob"), "b.csv")
    assert "b.csv has no column 'p'" in refused(3, "*.csv --truth y --pred p")


def test_names_stay_text(scored):
    name = "p\"; SELECT 1 --'"
    write(CLEAN.replace(",p,", ',"' + name.replace('"', '""') + '",'), "it's[1]*.csv")
    write("y,p\n1,0.5\n", "it's1.csv")
    assert scored("it's[1]*.csv --truth y --pred", name)["models"][name]["metrics"]["roc_auc"] == 7 / 9


@pytest.mark.parametrize("kind", ["text", "gzip", "parquet"])
def test_standard_input(scored, monkeypatch, kind):
    parquet = io.BytesIO()
    pq.write_table(pyarrow.csv.read_csv(io.BytesIO(CLEAN.encode())), parquet)
    data = {"text": CLEAN.encode(), "gzip": gzip.compress(CLEAN.encode()), "parquet": parquet.getvalue()}[
        kind
    ]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert scored("- --truth y --pred p")["models"]["p"]["metrics"]["roc_auc"] == 7 / 9


def test_parquet_types(scored, refused):
    columns = {
        "y": pa.array(["a", "b", "a", None]).dictionary_encode(),
        "p": [0.9, 0.1, float("nan"), 0.5],
        "day": np.array(["2024-01-02"] * 4, "M8[D]"),
        "nested": [{"p": 0.1}] * 4,
    }
    pq.write_table(pa.table(columns), "f.parquet")
    result = scored("f.parquet --truth y --pred p --positive a --by day --nulls drop")
    assert (result["rows"], result["models"]["p"]["groups"][0]["key"]) == (2, {"day": "2024-01-02"})
    assert "column 'nested'" in refused(3, "f.parquet --truth y --pred nested")


def test_keys_of_other_types_in_other_files(refused):
    for name, key in (("a", [1, 2]), ("b", ["1", "x"])):
        pq.write_table(pa.table({"y": [0, 1], "p": [0.2, 0.7], "k": key}), f"{name}.parquet")
    for more in ("", "--ci 0.9"):
        assert "text" in refused(3, f". --truth y --pred p --by k {more}")


def test_a_file_without_any_key(scored):
    for name, key in (("a", [1, 2]), ("b", pa.nulls(2, pa.string()))):
        pq.write_table(pa.table({"y": [0, 1], "p": [0.2, 0.7], "k": key}), f"{name}.parquet")
    for more in ("", "--ci 0.9"):
        groups = scored(f". --truth y --pred p --by k {more}")["models"]["p"]["groups"]
        assert [group["key"]["k"] for group in groups] == [1, 2, None]


@pytest.mark.parametrize(("first", "late"), [("\n", "\r\n"), ("\r\n", "\n"), ("\n", "\r")])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_line_ends_that_change_late(scored, first, late, pack):
    row = "1,0.75," + "x" * 90 + first
    write(pack((f"y,p,note{first}" + row * 200_000 + f'0,0.75,"a"{late}' * 50_000).encode()))
    result = scored("f.csv --truth y --pred p --memory-limit 4MB")
    assert (result["rows"], result["models"]["p"]["metrics"]["accuracy"]) == (250_000, 0.8)


@pytest.mark.parametrize("header", ["\ufeffy,p", '\ufeff"y","p"', "y, p", " y ,p "])
def test_a_repeated_header_is_not_a_class(refused, header):
    write(f"{header}\na,a\nb,c\nc,c\n" * 2)
    assert "repeats its header" in refused(3, "f.csv --truth y --pred p")


def test_a_byte_order_mark_with_the_order_named(scored):
    write(("\ufeff" + CLEAN).encode("utf-16-le"))
    assert scored(f"{JOB} --encoding utf-16-le")["rows"] == 6


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
@pytest.mark.parametrize("name", ["a\\b[1]", "\udce9"])
def test_odd_file_names(scored, name):
    write(CLEAN, name)
    assert scored(f"{name} --truth y --pred p")["rows"] == 6
    with open(name, "wb") as file:
        pq.write_table(pa.table({"y": [0, 1], "p": [0.2, 0.7]}), file)
    assert scored(f"{name} --truth y --pred p")["rows"] == 2


@pytest.mark.parametrize(
    ("table", "marker"),
    [
        ("Delta", "_delta_log/0.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
        ("Iceberg", "metadata/v1.metadata.json"),
        ("Iceberg", "metadata/00001-5f2d.gz.metadata.json"),
    ],
)
def test_unfinished_and_deleted_rows_are_not_scored(scored, refused, table, marker):
    for name in ("t/day=1/a.parquet", "t/_temporary/a.parquet"):
        write("", name)
        pq.write_table(pa.table({"y": [0, 1], "p": [0.2, 0.7]}), name)
    assert scored("t/_temporary t/day=1 --truth y --pred p")["rows"] == 2
    write("{}", f"t/{marker}")
    for files in ("t", "t/*", "t/**/*.parquet", "t/day=1", "t/day=1/a.parquet"):
        assert f"{table} table" in refused(3, f"{files} --truth y --pred p")


def test_labels_stored_as_bytes(scored, refused):
    for name, truth in (("a", ["a", "b", "c"]), ("b", [b"a", b"b", b"c"]), ("c", [b"\xff"] * 3)):
        pq.write_table(pa.table({"y": truth, "p": ["a", "b", "c"]}), name)
    for files in ("a b", "b a"):
        assert scored(f"{files} --truth y --pred p")["models"]["p"]["metrics"]["accuracy"] == 1
    assert "column 'y'" in refused(3, "c --truth y --pred p")


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="Older PyArrow lacks Parquet's UUIDs.")
def test_uuids_are_keys_but_not_labels(scored, refused):
    ids = [UUID(int=255), UUID(int=254)]
    columns = {"y": [0, 1], "p": [0.2, 0.7], "k": pa.array([key.bytes for key in ids], pa.uuid())}
    pq.write_table(pa.table(columns), "f")
    groups = scored("f --truth y --pred p --by k")["models"]["p"]["groups"]
    assert [group["key"]["k"] for group in groups] == sorted(map(str, ids))
    assert "column 'k'" in refused(3, "f --truth k --pred p")


@pytest.mark.parametrize(("rows", "flags"), [("a,0.7\nb,0.2", "--positive a"), ("1.5,2\n2.5,2", "")])
def test_a_first_file_without_any_truth(scored, rows, flags):
    write("y,p\n,0.5\n,0.25\n", "a.csv")
    write(f"y,p\n{rows}\n", "b.csv")
    result = scored(f"*.csv --truth y --pred p --nulls drop {flags}")
    assert (result["rows"], result["dropped_rows"]) == (2, 2)


def test_sorted_truth(scored, refused):
    write("y,p\nNA,0.5\n" + "ham,0.25\n" * 70_000 + "spam,0.75\n")
    result = scored("f.csv --truth y --pred p --positive spam --nulls drop")
    assert (result["dropped_rows"], result["models"]["p"]["metrics"]["roc_auc"]) == (1, 1)
    write("y,p\n" + "0,0\n" * 70_000 + "1,1\n2,2\n")
    assert "--task" in refused(3, "f.csv --truth y --pred p")


def test_a_shell_glob_over_a_writers_folder(scored):
    table = pa.table({"y": [0, 1], "p": [0.2, 0.7]})
    write("{}", "t/_SUCCESS")
    write("{}", "t/_committed_17")
    write(CLEAN, "t/_temporary/0.csv")
    write(CLEAN, "t/_mine.csv")
    pq.write_table(table, "t/part.0.parquet")
    pq.write_metadata(table.schema, "t/_common_metadata")
    pq.write_metadata(table.schema, "t/_metadata", [pq.read_metadata("t/part.0.parquet")])
    assert scored("--truth y --pred p", *Path("t").iterdir(), "t/_temporary/0.csv")["rows"] == 2 + 6
    assert scored("t/_temporary/0.csv --truth y --pred p")["rows"] == 6


@pytest.mark.parametrize(
    ("text", "megabytes", "rows_before"),
    [("x", 1, 0), ("x", 18, 300), ("x", 18, 0), ('1,0.5,""' + "x" * 99 + "\n", 18, 300)],
    ids=["first lines", "later line", "first row", "many lines"],
)
def test_a_long_field_is_read(scored, text, megabytes, rows_before):
    field = text * (megabytes * 10**6 // len(text))
    if "\n" in field:
        field = f'"{field}"'
    write("y,p,note\n" + "0,0.25,a\n" * rows_before + f"1,0.125,{field}\n" + "1,0.75,b\n" * 9)
    result = scored("f.csv --truth y --pred p --metrics recall")
    assert (result["rows"], result["models"]["p"]["metrics"]["recall"]) == (rows_before + 10, 0.9)


def test_a_row_is_not_taken_for_the_header(refused):
    write("truth,guess\ncat,cat\ncat,dog\ndog,bird\n")
    assert "below what look like rows" in refused(3, "f.csv --truth cat --pred dog")


def test_a_truth_that_starts_late(scored):
    write("y,p\n" + ",0.5\n" * 140_000 + "1.5,1\n2.5,2\n")
    result = scored("f.csv --truth y --pred p --nulls drop")
    assert (result["task"], result["rows"], result["dropped_rows"]) == ("regression", 2, 140_000)


def test_a_no_break_space_is_a_space(scored):
    write("y,p\nbig cat,big\xa0cat\nbig\xa0cat,big cat\ndog,dog\nfox,fox\n")
    model = scored("f.csv --truth y --pred p --by y")["models"]["p"]
    assert (model["metrics"]["accuracy"], [group["rows"] for group in model["groups"]]) == (1, [2, 1, 1])


def test_a_row_of_totals_is_not_scored(scored, refused):
    job, content = "f.csv --truth y --pred p", "shop,y,p\na,1.5,1\nb,2,3\nTotal,3.5,4\n"
    write(content)
    assert "row of totals" in refused(3, job)
    assert scored(f"{job} --by shop")["rows"] == 3
    write(content + "a,1,1\nTotal,1,1\n")
    assert scored(job)["rows"] == 5
