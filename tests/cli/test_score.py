import base64
import csv
import io
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics as sk

import fastmetrics as fm
from fastmetrics._summaries.ranks.stored import SpillFile

CANCER = "--truth malignant --pred logistic --pred forest"


@pytest.fixture
def cancer(examples):
    return examples / "cancer.csv"


def test_binary_defaults_match_scikit_learn(scored, cancer):
    result, data = scored(CANCER, cancer), pd.read_csv(cancer)
    assert (result["schema"], result["rows"], result["task"]) == (1, len(data), "binary")
    for name, model in result["models"].items():
        y, p = data.malignant, data[name]
        assert model["metrics"] == pytest.approx(
            {
                "roc_auc": sk.roc_auc_score(y, p),
                "average_precision": sk.average_precision_score(y, p),
                "log_loss": sk.log_loss(y, p),
                "brier": sk.brier_score_loss(y, p),
                "accuracy": sk.accuracy_score(y, p > 0.5),
                "precision": sk.precision_score(y, p > 0.5),
                "recall": sk.recall_score(y, p > 0.5),
                "f1": sk.f1_score(y, p > 0.5),
            }
        )


@pytest.mark.parametrize(
    "columns",
    ["p*", ",".join(f"p{i}" for i in range(10)), ",".join(f"{i}=p{i}" for i in reversed(range(10)))],
)
def test_a_column_for_each_class(scored, examples, columns):
    data = pd.read_csv(examples / "digits.csv")
    y, p = data.digit, data[[f"p{i}" for i in range(10)]].to_numpy()
    found = scored("--truth digit --proba", columns, examples / "digits.csv")["models"][columns]["metrics"]
    assert found["accuracy"] == sk.accuracy_score(y, p.argmax(axis=1))
    assert found["log_loss"] == pytest.approx(-np.log(p[np.arange(len(y)), y]).mean())


def test_a_pattern_that_matches_more_than_the_classes(refused):
    Path("f.csv").write_text("y,p0,p1,pred\n0,0.8,0.2,0\n1,0.1,0.9,1\n")
    assert "also matches 'pred'" in refused(2, "f.csv --truth y --proba p*")
    Path("f.csv").write_text("y,p_cat,p_dog,p_max\ncat,0.8,0.2,0.8\ndog,0.1,0.9,0.9\n")
    assert "also matches 'p_max'" in refused(2, "f.csv --truth y --proba p_*")


def test_csv_keeps_its_columns_apart_and_negative_keys_plain(run):
    Path("f.csv").write_text("y,p,model\n1,2,-1\n1,2,-1+1\n")
    out = run("f.csv --truth y --pred p --by model --metrics mae --format csv").out
    found = [(row["model"], row["by_model"]) for row in csv.DictReader(io.StringIO(out))]
    assert found == [("p", ""), ("p", "-1"), ("p", "'-1+1"), ("p", "")]  # The last is the groups' mean.


def test_regression_with_a_median(scored, examples):
    data = pd.read_csv(examples / "diabetes.csv")
    assert scored("--truth progression --pred ridge", examples / "diabetes.csv")["task"] == "regression"
    job = "--truth progression --pred ridge --by sex --metrics median_absolute_error"
    model = scored(job, examples / "diabetes.csv")["models"]["ridge"]
    expected = [
        sk.median_absolute_error(rows.progression, rows.ridge)
        for _, rows in [(0, data), *data.groupby("sex")]
    ]
    assert [
        scope["metrics"]["median_absolute_error"] for scope in (model, *model["groups"])
    ] == pytest.approx(expected)


def test_weights_groups_and_spilling(scored, rows):
    pq.write_table(pa.table(rows), "f.parquet", row_group_size=10_000)
    job = "f.parquet --truth y --pred new --weight w --by country --threshold 0.3 --memory-limit 200KB --metrics"
    model = scored(job, "roc_auc(max_fpr=0.5, average='macro'),fbeta(beta=2)")["models"]["new"]
    for group in model["groups"]:
        y, p, w = (rows[name][rows["country"] == group["key"]["country"]] for name in ("y", "new", "w"))
        assert list(group["metrics"].values()) == pytest.approx(
            [
                sk.roc_auc_score(y, p, sample_weight=w, max_fpr=0.5),
                sk.fbeta_score(y, p > 0.3, beta=2, sample_weight=w),
            ]
        )
    assert len(model["groups"]) == 4


def test_intervals_within_a_tiny_memory_limit_are_the_librarys(scored, rows, monkeypatch):
    spilled, write = [], SpillFile.write
    monkeypatch.setattr(SpillFile, "write", lambda file, part: spilled.append(part.size) or write(file, part))
    pq.write_table(pa.table(rows), "f.parquet", row_group_size=10_000)
    job = "f.parquet --truth y --pred old --pred new --baseline old --metrics roc_auc,log_loss --by country"
    model = scored(f"{job} --ci 0.9 --cluster user --memory-limit 1MB")["models"]["new"]
    assert sum(spilled) > len(rows["y"])
    models, names = {name: rows[name] for name in ("old", "new")}, ["roc_auc", "log_loss"]
    board = fm.leaderboard(rows["y"], models, names, baseline="old", ci=0.9, cluster=rows["user"])
    for name in names:
        assert model["intervals"][name] == pytest.approx(board["new"].intervals[name], rel=1e-6)
        assert list(model["differences"][name].values())[:4] == pytest.approx(
            board.differences["new"][name][:4]
        )


def test_held_rows_get_a_note_and_the_bootstrap_a_floor(run, rows):
    y = rows["y"][:300]
    pq.write_table(pa.table({"y": y, "old": rows["old"][:300], "new": y + rows["new"][:300]}), "f.parquet")
    job = "f.parquet --truth y --pred old --pred new --baseline old --ci 0.9 --resamples 99 --metrics"
    status, out, err = run(job, "roc_auc,ks")
    assert err == "fastmetrics: note: all rows are held in memory, whatever the limit, for 'ks'.\n"
    assert status == 0 and "≤0.02" in out
    status, out, err = run(job, "roc_auc")
    assert (status, err) == (0, "") and "≤0.02" not in out


def test_intervals_differences_and_thresholds_are_the_librarys(scored, rows):
    pq.write_table(pa.table(rows), "f.parquet", row_group_size=40_000)
    job = "f.parquet --truth y --pred old --pred new --baseline old --metrics roc_auc,f1 --best-threshold mcc"
    model = scored(f"{job} --ci 0.9 --cluster user --resamples 50 --weight w --weights-are importance")[
        "models"
    ]["new"]
    y, names = rows["y"], ["roc_auc", "f1"]
    options = dict(
        ci=0.9, cluster=rows["user"], n_resamples=50, sample_weight=rows["w"], weights_are="importance"
    )
    assert model["intervals"] == {
        k: list(v) for k, v in fm.evaluate(y, rows["new"], names, **options).intervals.items()
    }
    paired = fm.compare(y, rows["new"], rows["old"], names, **options)
    assert model["differences"] == {name: paired[name]._asdict() for name in names}
    best = fm.best_threshold(y, rows["new"], maximize="mcc", sample_weight=rows["w"])
    assert model["best_threshold"]["threshold"] == best.threshold
    plain = scored(job)["models"]
    assert plain["new"]["differences"]["f1"] == {
        "difference": plain["new"]["metrics"]["f1"] - plain["old"]["metrics"]["f1"]
    }


@pytest.mark.parametrize(
    ("content", "flags", "task", "accuracy"),
    [
        ("cat,cat dog,cat dog,dog NA,NA", "--task multiclass", "multiclass", 0.75),
        ("1,1.0 2.000,2 3e0,3e0 3,1", "--task multiclass", "multiclass", 0.75),
        ("1,1 2,2 3,3 3,1", "--metrics accuracy", "multiclass", 0.75),
        ("yes,1 no,0 YES,0 No,0", "", "binary", 0.75),
        ("a,a b,b a,b b,b", "--positive b", "binary", 0.75),
        ("a,0.1 b,0.9 a,0.6 b,0.7 NA,0.2", "--positive b --nulls drop", "binary", 0.75),
        ("0,0.9 1,0.1 0,0.4 1,0.2", "--positive 0 --metrics accuracy", "binary", 0.75),
        ("0,0.9 1,0.1 0,0.4 1,0.2", "--positive 0 --metrics accuracy --ci 0.9", "binary", 0.75),
        ("1,3 0,-2 1,-1 0,-4", "--threshold 0", "binary", 0.75),
        ("1,3.5 0,-2", "", "binary", None),
        ("1.5,2 2.5,2", "", "regression", None),
    ],
)
def test_the_task_is_read_off_the_rows(scored, content, flags, task, accuracy):
    Path("f.csv").write_text("y,p\n" + content.replace(" ", "\n"))
    result = scored(f"f.csv --truth y --pred p {flags}")
    assert (result["task"], result["models"]["p"]["metrics"].get("accuracy")) == (task, accuracy)


@pytest.mark.parametrize(
    ("content", "flags", "status", "message"),
    [
        ("1,1 2,2 3,1", "", 2, "--task"),
        ("0,0.1 1,0.2 2,0.7", "", 2, "--task"),
        ("a,0.1 b,0.2", "", 2, "--positive"),
        ("1,0.1 2,0.2", "", 2, "--positive"),
        ("a,0.1 b,0.2", "--positive c", 2, "'a', 'b'"),
        ("a,0.1 none,0.2", "--positive c --nulls drop", 2, "'a', 'none'"),
        ("a,a b,b c,c", "--metrics f1", 2, "f1_macro"),
        ("1.5,1 2,2", "--metrics roc_auc", 2, "fractions"),
        ("0,0 1,2 2,2", "--metrics top_k_accuracy", 2, "--proba"),
        ("a,a b,c c,c", "--metrics top_k_accuracy", 2, "--proba"),
        ("1,3.5 0,-2", "--metrics f1 --ci 0.9", 3, "row 1: found the value 3.5"),
        ("0,0.1 1,0.2", "--metrics brier --ci 0.999", 2, "--ci 0.999 needs --resamples of at least 1,999"),
        ("a,0 b,1 c,2", "", 3, "the same way"),
        ("1,3.5 0,-2", "--metrics f1", 3, "--threshold"),
        ("$10,11.5 $20,19.5 $30,1", "", 3, "'$10' is not a number"),
        ("1,NA 0,", "--nulls drop", 3, "all 2"),
    ],
)
def test_doubts_are_asked_about(refused, content, flags, status, message):
    Path("f.csv").write_text("y,p\n" + content.replace(" ", "\n"))
    assert message in refused(status, f"f.csv --truth y --pred p {flags}")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--pred logistik", "Nearest: 'logistic'"),
        ("--metrics auc", "Did you mean 'roc_auc'"),
        ("--metrics goodness", "--list-metrics"),
        ("--require goodness>1", "--list-metrics"),
        ("--metrics top_k_accuracy", "--proba"),
        ("--task binary --metrics mae --threshold 0.5", "regression"),
        ("--require roc_auc", "in quotes"),
        ("--require other:f1>0", "not one of the models"),
        ("--baseline size", "not one of the models"),
        ("--ci 95", "0.95"),
        ("--cluster size", "--ci"),
        ("--ci 0.9 --weight forest", "--weights-are"),
        ("--memory-limit lots", "512MB"),
        ("--encoding klingon", "unknown encoding"),
        ("--best-threshold rmse", "f1"),
        ("--report nowhere/r.html", "folder"),
        ("--task regression --threshold 0.5", "two classes"),
        ("--proba x*", "two or more"),
    ],
)
def test_wrong_usage(refused, cancer, flags, message):
    assert message in refused(2, f"{cancer} {CANCER} {flags}")


def test_missing_files_and_overwriting(refused):
    assert "no such file" in refused(2, "nothing*.csv --truth y --pred p")
    Path("f.csv").write_text("y,p\n1,0.5\n")
    assert "overwrite" in refused(2, "f.csv --truth y --pred p --report f.csv")


def test_gates(run, cancer):
    assert run(f"{cancer} {CANCER} --require roc_auc>=0.9 --require logistic:mcc>0.9").status == 0
    status, out, err = run(f"{cancer} {CANCER} --require log_loss<0.1")
    assert status == 1 and "FAILED" in out and "forest fails log_loss<0.1" in err and "logistic" not in err
    Path("f.csv").write_text("y,p\n1,0.5\n1,0.7\n")
    for rule in ("roc_auc>=0", "roc_auc<=1"):
        status, out, err = run(f"f.csv --truth y --pred p --format json --require {rule}")
        assert status == 1 and '"roc_auc": null' in out and "undefined" in err


def test_names_stay_text_in_every_format(run):
    name, keys = "_<b>$x^$[/red]", ["=1+1", "<script>", "\x1b[31m"]
    rows = [["y", name, "k"], *([y, p, key] for key in keys for y, p in ((0, 0.2), (1, 0.7)))]
    Path("f.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    job = f"f.csv --truth y --pred {name} --by k"
    table = run(f"{job} --report r.html").out
    assert name in table and "\x1b" not in table and "\\x1b[31m" in table
    cells = {row["k"] for row in csv.DictReader(io.StringIO(run(f"{job} --format csv").out))}
    assert cells == {"", "'=1+1", "<script>", "\\x1b[31m"}
    page = Path("r.html").read_text("utf-8")
    assert "<script" not in page and "<b>" not in page and "&lt;script&gt;" in page
    picture = ElementTree.fromstring(base64.b64decode(re.search(r'base64,([^"]+)', page)[1]))
    assert name in picture.itertext()


@pytest.mark.parametrize(
    ("job", "captions"),
    [
        ("--truth y --pred new --metrics roc_auc", ["ROC", "Precision", "Calibration", "Confusion"]),
        ("--truth y --pred user --metrics roc_auc", ["ROC", "Precision"]),
        ("--truth country --pred country --metrics accuracy --ci 0.9", ["Confusion"]),
        ("--truth country --pred country", ["Confusion"]),
        ("--truth old --pred new", ["Residuals of new, 5,000 rows"]),
    ],
)
def test_the_report_is_self_contained(scored, rows, job, captions):
    pq.write_table(pa.table(rows), "f.parquet")
    assert scored(f"f.parquet {job} --memory-limit 200KB --report r.html") == scored(
        f"f.parquet {job} --memory-limit 200KB"
    )
    page = Path("r.html").read_text("utf-8")
    found = re.findall("<figcaption>(.*?)<", page)
    assert len(found) == len(captions) and all(map(str.startswith, found, captions))
    assert not re.search('http[s:]|href=|src="(?!data:)', page)


def test_as_a_process(cancer):
    def call(*words):
        return subprocess.run([sys.executable, *words], capture_output=True, text=True, cwd=cancer.parents[1])

    done = call(
        "-m", "fastmetrics", "score", str(cancer), *CANCER.split(), "--by", "size", "--require", "f1>1"
    )
    assert done.returncode == 1 and "task: binary" in done.stdout and "Traceback" not in done.stderr
    done = call("-X", "importtime", "-m", "fastmetrics", "score", "--help")
    assert "--truth" in done.stdout and not re.search("numba|duckdb|pyarrow|rich|matplotlib", done.stderr)
    without = "import sys; sys.modules['duckdb'] = None; from fastmetrics.cli import main; sys.exit(main())"
    done = call("-c", without, "score", str(cancer), *CANCER.split())
    assert done.returncode == 2 and "pip install duckdb" in done.stderr


def test_default_metrics_that_are_left_out_are_explained(run, scored):
    Path("f.csv").write_text("y,p,label\n0,0.25,0\n1,1.00001,1\n")
    job, cause = "f.csv --truth y --pred p", "f.csv, column 'p', row 2 has 1.00001"
    left_out = scored(job)["left_out"]
    assert list(left_out) == ["log_loss", "brier", "accuracy", "precision", "recall", "f1"]
    assert cause in left_out["brier"] and "--threshold" in left_out["f1"]
    assert cause in run(f"{job} --report r.html").out and cause in run(f"{job} --format csv").err
    assert "1.00001" in Path("r.html").read_text("utf-8")
    assert list(scored(f"{job} --threshold 0.5")["left_out"]) == ["log_loss", "brier"]
    assert scored(f"{job} --metrics roc_auc")["left_out"] == {}
    assert scored("f.csv --truth y --pred label")["left_out"] == {}
    Path("f.csv").write_text("y,p,label\n0,0.25,0\n1,0.75,1\n")
    assert "'label' holds labels" in scored(f"{job} --pred label")["left_out"]["roc_auc"]


@pytest.mark.parametrize("content", ["0,6,4 1,-3,-1", "0,0.6,0.5 1,0.1,0.3"], ids=["logits", "two models"])
@pytest.mark.parametrize("flags", ["", "--task multiclass", "--metrics f1 --threshold 0.4"])
def test_two_columns_are_not_ranked_by_the_second(refused, content, flags):
    Path("f.csv").write_text("y,p0,p1\n" + content.replace(" ", "\n"))
    message = refused(3, f"f.csv --truth y --proba p0,p1 {flags}")
    assert "row 1" in message and "sum to" in message


def test_a_class_with_only_a_column_is_not_averaged(scored):
    Path("f.csv").write_text("y,a,b,c\na,0.8,0.1,0.1\nc,0.1,0.1,0.8\n")
    found = scored("f.csv --truth y --proba a,b,c")["models"]["a,b,c"]
    assert (found["metrics"]["f1_macro"], found["classes"]) == (1, ["a", "b", "c"])


def test_the_names_of_metrics_are_listed(run, capsys):
    with pytest.raises(SystemExit) as stopped:
        run("--list-metrics")
    assert (stopped.value.code, capsys.readouterr().out.split()) == (0, fm.metric_names())


def test_a_row_of_spaces_and_separators_is_empty(scored, refused):
    Path("f.csv").write_text("y,p,k\n1,0.8,a\n , , \n0,0.2,b\n")
    result = scored("f.csv --truth y --pred p")
    assert (result["rows"], result["dropped_rows"]) == (2, 0)
    Path("f.csv").write_text("y,p,k\n1,0.8,a\n , ,c\n0,0.2,b\n")
    assert "row 2: the value is missing" in refused(3, "f.csv --truth y --pred p")


def test_a_late_na_is_missing_only_beside_a_second_class(scored, refused):
    Path("1.csv").write_text("y,p\nEU,0.8\n")
    Path("2.csv").write_text("y,p\nNA,0.3\n")
    Path("3.csv").write_text("y,p\nAS,0.1\n")
    job = "--truth y --pred p --positive EU 1.csv 2.csv"
    assert scored(f"{job} --nulls drop")["dropped_rows"] == 0
    assert scored(f"{job} 3.csv --nulls drop")["dropped_rows"] == 1
    assert "2.csv, column 'y', row 1: the value is missing" in refused(3, f"{job} 3.csv")


def test_a_rule_for_one_models_scores_beside_a_model_of_words(run, scored):
    Path("f.csv").write_text("y,p,label\ncat,0.8,cat\ndog,0.2,cat\n")
    job = "f.csv --truth y --pred p --pred label --positive cat"
    result = scored(f"{job} --require p:roc_auc>0.9")
    assert result["requirements"][0]["value"] == 1
    assert result["models"] == scored(job)["models"]
    assert run(f"{job} --require p:brier<0.01 --ci 0.9").status == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--pred a --pred b --baseline b --metrics brier", "2.csv, column 'b', row 2: found the value 1.5"),
        ("--proba 0=a,1=b --metrics roc_auc --task multiclass", "2.csv, column '0=a,1=b', row 2: found two"),
        (
            "--pred a --weight b --weights-are counts",
            "1.csv, column 'b', row 1: found the value 0.8, but with --w",
        ),
    ],
)
def test_errors_in_held_rows_name_their_file_and_column(refused, flags, message):
    Path("1.csv").write_text("y,a,b\n0,0.2,0.8\n1,0.7,0.3\n")
    Path("2.csv").write_text("y,a,b\n0,0.2,0.8\n1,0.7,1.5\n")
    assert message in refused(3, f"1.csv 2.csv --truth y --ci 0.9 {flags}")
