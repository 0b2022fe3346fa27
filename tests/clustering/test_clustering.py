"""Clusterings: many clusters, and their names in ``evaluate``, streams, intervals and the command."""

import json
import math

import dask.array
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.metrics

import fastmetrics as fm
from fastmetrics.cli import main
from tests import reference_clustering as reference
from tests.evaluation.cases import assert_same_reports
from tests.metrics import assert_close
from tests.reference_clustering import NAMES


def partitions(rows, clusters, seed=0):
    """Text for the truth and scattered integers for the prediction."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, clusters, rows)
    p = np.where(rng.random(rows) < 0.7, y, rng.integers(0, clusters + 2, rows))
    return np.char.add("c", y.astype(str)), p * 10**11 - 5


def values(module, y, p):
    return [getattr(module, f"{name}_score")(y, p) for name in NAMES]


@pytest.mark.parametrize("weighted", [False, True])
def test_values_overall_and_by_group(weighted):
    (y, p), rng = partitions(600, 4), np.random.default_rng(1)
    by, times = rng.integers(0, 3, 600), rng.integers(0, 4, 600) if weighted else np.ones(600, int)
    report = fm.evaluate(y, p, NAMES, by=by, sample_weight=times if weighted else None)
    assert_close(dict(report), values(reference, y.repeat(times), p.repeat(times)))
    for group in range(3):
        rows = np.arange(600).repeat(times * (by == group))
        assert_close([report.groups[name][group] for name in NAMES], values(reference, y[rows], p[rows]))


@pytest.mark.parametrize(
    "ids", [np.int8([-128, 127, 5]), np.int64([-(2**63), 2 - 2**63, 1 - 2**63]), [0, 1, 70]]
)
def test_ids_at_the_ends_of_their_dtype(ids):
    y, p = np.random.default_rng(0).integers(0, 3, (2, 300))
    assert_close(values(fm, np.array(ids)[y], np.array(ids)[p]), values(reference, y, p))


def test_many_small_clusters():
    y, p = partitions(2000, 500)
    assert_close(values(fm, y, p), values(sklearn.metrics, y, p), rtol=1e-9)


def test_a_million_clusters_need_no_dense_table():
    y = np.arange(2_000_000) // 2
    assert values(fm, y, y[::-1])[:4] == [1, 1, 1, 1]
    assert fm.pair_confusion_matrix(y, y // 2)[:, 1].tolist() == [4_000_000, 2_000_000]
    assert fm.completeness_score(y, y // 2) == 1
    assert fm.mutual_info_score(y, y // 2) == pytest.approx(math.log(500_000), rel=1e-14)


def test_no_rows_score_as_in_scikit_learn():
    for name in set(NAMES) - {"mutual_info"}:
        assert getattr(fm, f"{name}_score")([], []) == getattr(sklearn.metrics, f"{name}_score")([], [])


def test_a_given_contingency_table():
    table = np.array([[5, 0, 1], [0, 0, 0], [2, 7, 0]])
    for form in (np.asarray, np.ndarray.tolist, scipy.sparse.csr_array, scipy.sparse.coo_matrix):
        got = fm.mutual_info_score(None, None, contingency=form(table))
        assert_close(got, sklearn.metrics.mutual_info_score(None, None, contingency=table))
    for bad, message in ((-table, "negative"), (0 * table, "no rows"), ([1, 2], "matrix")):
        with pytest.raises(ValueError, match=message):
            fm.mutual_info_score(None, None, contingency=bad)


def test_only_the_metrics_that_count_rows_refuse_fractional_weights():
    (y, p), times = partitions(200, 3), np.arange(200) % 3
    scaled, whole = (fm.evaluate(y, p, NAMES[4:], sample_weight=w) for w in (times / 7, times))
    assert_close(dict(scaled), dict(whole))
    for name in NAMES[:4]:
        with pytest.raises(fm.InputError, match=r"row 1: .*whole number"):
            fm.evaluate(y, p, ["v_measure", name], sample_weight=times / 7)


def test_undefined_values_have_a_reason():
    report = fm.evaluate([1, 1, 1], [2, 2, 2], NAMES)
    assert {name for name in NAMES if not math.isnan(report[name])} == {
        "rand",
        "fowlkes_mallows",
        "mutual_info",
    }
    assert len(report.reasons) == 6
    assert np.isnan(list(fm.evaluate([1, 2], [1, 2], NAMES, sample_weight=[0, 0]).values())).all()


@pytest.mark.parametrize("clusters", [3, 400])
def test_batches_merges_and_saved_files(clusters, tmp_path):
    (y, p), by = partitions(3000, clusters), np.random.default_rng(2).integers(0, 40, 3000)
    first, second = fm.Evaluator(NAMES), fm.Evaluator(NAMES)
    for number, rows in enumerate(np.split(np.arange(3000), [1000, 1001, 1050, 2500, 2520, 2900])):
        (first, second)[number % 2].update(y[rows], p[rows], by=by[rows]).result()
    with pytest.raises(ValueError, match="y_pred holds text"):
        first.update(y[:5], y[:5], by=by[:5])
    second.save(tmp_path / "part")
    first.merge(fm.Evaluator.load(tmp_path / "part"))
    assert_same_reports(first.result(), fm.evaluate(y, p, NAMES, by=by))


def test_dask():
    (y, p), by = partitions(3000, 30), np.arange(3000) // 700
    lazy = [dask.array.from_array(column, chunks=800) for column in (y, p, by)]
    assert_same_reports(fm.evaluate(*lazy[:2], NAMES, by=lazy[2]), fm.evaluate(y, p, NAMES, by=by))


def test_intervals_are_withheld_where_a_table_is_sparse():
    (y, p), (sparse_y, sparse_p) = partitions(600, 3), partitions(100, 40)
    y, p, by = np.append(y, sparse_y), np.append(p, sparse_p), np.arange(700) // 600
    report = fm.evaluate(y, p, NAMES, by=by, ci=0.95, n_resamples=200)
    for name in NAMES:
        low, value, high = (report.groups[name + end] for end in ("_low", "", "_high"))
        assert value[0] - 0.3 < low[0] < value[0] < high[0] < value[0] + 0.3
        assert np.isnan([low[1], high[1]]).all()
    assert "free of bias" in report.reasons["mutual_info"]
    assert "free of bias" in fm.compare(y, p, p // 2 % 7, "v_measure")["v_measure"].reason


def test_compare_ignores_what_clusters_are_called():
    y, p = partitions(600, 3)
    worse = np.where(np.arange(600) < 300, p, p[::-1])
    for name, found in fm.compare(y, p, -p, NAMES, n_resamples=200).items():
        assert found.p_value == 1, name
    for name, found in fm.compare(y, p, worse, NAMES, n_resamples=200).items():
        assert found.low > 0, name


@pytest.mark.parametrize("clusters", [2, 5])
def test_the_command(clusters, tmp_path, capsys):
    y, p = partitions(300, clusters)
    pd.DataFrame({"y": y, "p": p}).to_csv(tmp_path / "rows.csv")
    arguments = ["score", str(tmp_path / "rows.csv"), "--truth=y", "--pred=p", "--format=json"]
    assert main([*arguments, f"--metrics={','.join(NAMES)}"]) == 0
    assert_close(json.loads(capsys.readouterr().out)["models"]["p"]["metrics"], values(reference, y, p))


@pytest.mark.parametrize(("clusters", "rows", "copied"), [(3, 50, 0.97), (4, 100, 0.5), (4, 100, 0)])
def test_intervals_cover(clusters, rows, copied):
    """Each group is one sample. The true values are those of a huge table with the expected counts."""
    rng, samples = np.random.default_rng(0), 150
    y = rng.integers(0, clusters, rows * samples)
    p = np.where(rng.random(len(y)) < copied, y, rng.integers(0, clusters, len(y)))
    groups = fm.evaluate(y, p, NAMES, by=np.arange(len(y)) // rows, ci=0.95, n_resamples=100).groups
    true, predicted = np.divmod(np.arange(clusters**2), clusters)
    counts = np.round(1e8 * (copied * (true == predicted) + (1 - copied) / clusters))
    for name, value in fm.evaluate(true, predicted, NAMES, sample_weight=counts).items():
        assert np.mean((groups[f"{name}_low"] > value) | (groups[f"{name}_high"] < value)) < 0.09, name
