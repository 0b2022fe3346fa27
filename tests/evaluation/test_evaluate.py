import datetime
import json
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from tests.evaluation.cases import CASES, UNCOVERED, same
from tests.metrics import sample, sample_weights


def test_every_name_in_the_table_has_a_case():
    assert not UNCOVERED


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_values_overall_and_by_group_are_those_of_the_functions(case, weighted):
    y, p = case.data(900)
    w, by = sample_weights(900) if weighted else None, np.random.default_rng(1).integers(0, 3, 900) * 7
    report = fm.evaluate(y, p, [case.metric], sample_weight=w, by=by, **case.options)
    assert type(report[case.metric]) is float
    assert same(report[case.metric], case.value(y, p, w))
    assert report.groups["group"].tolist() == [0, 7, 14]
    for key, rows, value in zip(*report.groups.values()):
        in_group = by == key
        assert rows == in_group.sum()
        assert same(value, case.value(y[in_group], p[in_group], None if w is None else w[in_group]))


@pytest.mark.parametrize("weighted", [False, True])
def test_large_and_tiny_groups_together(weighted):
    rng, rows = np.random.default_rng(2), 600_000
    y, p = sample("probabilities", rows)
    by = np.where(rng.random(rows) < 0.6, 500, rng.integers(0, 2000, rows))
    w = sample_weights(rows) if weighted else None
    metrics = ["roc_auc", "average_precision", "log_loss", "f1", "r2", "median_absolute_error"]
    groups = fm.evaluate(y, p, metrics, by=by, sample_weight=w).groups
    for key in (0, 499, 500, 501, 1999):
        in_group = by == key
        alone = fm.evaluate(
            y[in_group], p[in_group], metrics, sample_weight=None if w is None else w[in_group]
        )
        assert all(same(groups[name][key], alone[name]) for name in metrics)


def test_each_summary_is_built_once(monkeypatch):
    calls = []
    for kind in (type(fm.metric(name).recipe.kind) for name in ("f1", "roc_auc", "mse")):

        def counted(self, *args, build=kind.summarise):
            calls.append(self)
            return build(self, *args)

        monkeypatch.setattr(kind, "summarise", counted)
    metrics = ["accuracy", "f1", "mcc", "roc_auc", "average_precision", "roc_auc(max_fpr=0.1)", "mse", "rmse"]
    fm.evaluate(*sample("probabilities", 50), metrics)
    assert len(calls) == 3


def test_scores_or_labels_is_never_guessed():
    y, p = [0, 1, 1, 0], [0.2, 0.7, 0.4, 0.5]
    assert fm.evaluate(y, p, ["accuracy", "roc_auc"])["accuracy"] == 0.75
    assert fm.evaluate(y, p, "accuracy", threshold=0.3)["accuracy"] == 0.75
    assert fm.evaluate(y, np.float32([0.3, 0.4, 0.4, 0.3]), "accuracy", threshold=0.3)["accuracy"] == 1
    with pytest.raises(ValueError, match="y_pred has the value 0.2 at row 0.*continuous"):
        fm.evaluate(y, p, "accuracy")
    with pytest.raises(ValueError, match="row 1.*threshold"):
        fm.evaluate(y, [0.1, 3.0, 0.2, 0.1], ["accuracy", "roc_auc"])


def test_the_positive_class():
    y, p = ["no", "yes", "yes"], np.array([0.1, 0.9, 0.2])
    assert fm.evaluate(y, p, ["roc_auc", "recall"], pos_label="yes") == {"roc_auc": 1, "recall": 0.5}
    assert fm.evaluate(y, p, "roc_auc", pos_label="no")["roc_auc"] == 0
    assert fm.evaluate([-1, 1, 1], p, "roc_auc")["roc_auc"] == 1
    assert fm.evaluate(y, np.c_[1 - p, p], "roc_auc")["roc_auc"] == 1
    assert fm.evaluate(y, np.c_[1 - p, p], "recall", pos_label="no", threshold=0.85)["recall"] == 1
    for metric, pred in (("roc_auc", p), ("f1", y), ("average_precision", np.c_[1 - p, p])):
        with pytest.raises(ValueError, match="pos_label"):
            fm.evaluate(y, pred, metric)
    with pytest.raises(ValueError, match="f1_macro"):
        fm.evaluate([0, 1, 2], [0, 1, 1], "f1")
    for metric in ("roc_auc", "log_loss", "accuracy"):
        with pytest.raises(ValueError, match="third class, 5, at row 2"):
            fm.evaluate([0, 1, 5], p, metric, threshold=0.5)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_bad_value_is_reported_at_its_own_row_despite_groups(case):
    y, p = case.data(64)
    bad, by = p.astype(float), np.arange(64) % 5
    bad[37] = np.nan
    with pytest.raises(ValueError, match="y_pred has NaN.* at row 37"):
        fm.evaluate(y, bad, case.metric, by=by)
    with pytest.raises(ValueError, match="sample_weight has the value -1.0 at row 11"):
        fm.evaluate(y, p, case.metric, by=by, sample_weight=np.where(np.arange(64) == 11, -1.0, 1))


def test_undefined_values_are_nan_with_a_reason():
    report = fm.evaluate([0, 0, 0], [0.1, 0.2, 0.3], ["roc_auc", "precision", "r2", "accuracy"])
    assert [math.isnan(value) for value in report.values()] == [True, True, True, False]
    assert report.reasons["precision"] == "no row is predicted positive"
    assert set(report.reasons) == {"roc_auc", "precision", "r2"}
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["metrics"]["roc_auc"] is None
    macro = fm.evaluate(["a", "b", "c"], ["a", "b", "b"], "precision_macro")
    assert macro["precision_macro"] == 0.5
    assert macro.reasons["precision_macro"].endswith("'c'")


def test_metric_names_and_options():
    f2 = fm.metric("fbeta", beta=2)
    report = fm.evaluate([0, 1, 1], [0, 1, 0], [f2, "accuracy"])
    assert list(report) == ["fbeta(beta=2)", "accuracy"]
    assert report[f2] == report["fbeta"] == report["fbeta(beta=2)"] == 5 / 9
    assert pickle.loads(pickle.dumps(f2)) == fm.metric("fbeta(beta=2)")
    assert pickle.loads(pickle.dumps(report)) == report
    assert "0.555556" in repr(report)
    for name, message in [
        ("roc_acu", "Did you mean 'roc_auc'"),
        ("mean_squared_error", "Did you mean 'mse'"),
        ("fbeta", "needs its option beta"),
        ("f1(beta=2)", "no option 'beta'"),
        ("fbeta(2)", "Cannot read"),
    ]:
        with pytest.raises(ValueError, match=message):
            fm.evaluate([0, 1], [0, 1], [name])


DAYS = [datetime.date(2024, 1, 2), None, datetime.date(2023, 5, 1), datetime.date(2024, 1, 2)]


@pytest.mark.parametrize(
    ("by", "keys"),
    [
        (["NA", None, "007", "NA"], ["007", "NA", None]),
        (pd.Series(["b", None, "a", "b"], dtype="category"), ["a", "b", None]),
        (pd.array([2**60 + 1, None, 2**60, 2**60 + 1], dtype="Int64"), [2**60, 2**60 + 1, None]),
        (pl.Series([5, None, -1, 5]), [-1, 5, None]),
        (pa.array(["b", None, "a", "b"]), ["a", "b", None]),
        (pl.Series(DAYS), [DAYS[2], DAYS[0], None]),
        (DAYS, [DAYS[2], DAYS[0], None]),
    ],
)
def test_missing_keys_form_the_last_group(by, keys):
    report = fm.evaluate([1.0, 2, 3, 4], [0.0, 0, 0, 0], "mae", by=by)
    assert report.groups["group"].tolist() == keys
    assert report.groups["mae"].tolist() == [3, 2.5, 2]
    assert report.groups.to_polars()["group"].to_list() == keys
    assert report.groups.to_pandas()["group"].isna().tolist() == [False, False, True]
    json.dumps(report.to_dict(), allow_nan=False)


@pytest.mark.parametrize("form", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_several_key_columns(form):
    by = form({"land": ["b", "a", "b", "a", "b"], "rows": [1, 2, 0, 2, 1]})
    groups = fm.evaluate([1.0, 2, 3, 4, 5], np.zeros(5), "mae", by=by).groups
    expected = {"land": ["a", "b", "b"], "rows_key": [2, 0, 1], "rows": [2, 1, 2], "mae": [3, 3, 3]}
    assert {name: column.tolist() for name, column in groups.items()} == expected


def test_group_means_skip_undefined_groups():
    y, p, by = [0, 1, 1, 0, 0, 1, 1], [0.1, 0.9, 0.2, 0.3, 0.4, 0.5, 0.6], [1, 1, 2, 2, 2, 3, 3]
    report = fm.evaluate(y, p, "roc_auc", by=by)
    assert report.group_mean("roc_auc") == 0.5
    assert report.group_mean("roc_auc", weighted=True) == 0.4
    assert report.group_counts("roc_auc") == (2, 1)
    assert "skipped" in repr(report)


def test_a_macro_average_takes_the_classes_of_its_own_group():
    groups = fm.evaluate([0, 1, 2, 3], [0, 1, 2, 2], "recall_macro", by=[0, 0, 1, 1]).groups
    assert groups["recall_macro"].tolist() == [1, 0.5]
