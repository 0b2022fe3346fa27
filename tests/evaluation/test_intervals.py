import math
import tracemalloc

import numpy as np
import pytest
from scipy import stats

import fastmetrics as fm
from fastmetrics._kernels.resample import add_terms
from fastmetrics.evaluation._batch import Batch
from fastmetrics.evaluation._plan import Plan
from fastmetrics.evaluation._replicates import replicate_values
from tests.evaluation.cases import CASES, same
from tests.metrics import sample, sample_weights

Z = stats.norm.ppf(0.975)


def draws(rows, lanes, w=None, counts=False):
    """Each row's weight in each replicate."""
    out = np.zeros((rows, 1, len(lanes)))
    add_terms(
        None,
        np.ones((rows, 1)),
        np.arange(rows),
        w,
        counts,
        np.arange(rows + 1),
        lanes,
        np.empty(len(lanes)),
        out,
    )
    return out[:, 0]


def lane_keys(count):
    return np.random.default_rng(0).integers(2**32, size=count, dtype=np.uint32)


def placements(y, s):
    wins = (s[y == 1, None] > s[y == 0]) + 0.5 * (s[y == 1, None] == s[y == 0])
    return wins.mean(axis=1), wins.mean(axis=0)


def delong_error(*sides):
    return math.sqrt(sum(side.var(ddof=1) / len(side) for side in sides))


@pytest.mark.parametrize("mean", [1, 3, 64, 500])
def test_draws_are_independent_with_a_poisson_mean_and_variance(mean):
    drawn = draws(2000, lane_keys(1000), np.full(2000, float(mean)), counts=True)
    z = (drawn - mean) / math.sqrt(mean)
    assert abs(z.mean()) < 0.004
    assert abs(z.var() - 1) < 0.006
    assert abs(z.sum(axis=0).var() / 2000 - 1) < 0.15
    assert abs(z.sum(axis=1).var() / 1000 - 1) < 0.15
    assert max(abs((z[1:] * z[:-1]).mean()), abs((z[:, 1:] * z[:, :-1]).mean())) < 0.004


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_replicate_is_the_metric_under_its_drawn_weights(case):
    (y, p), w, lanes = case.data(300), sample_weights(300), lane_keys(3)
    plan = Plan(case.metric, **case.options)
    if case.metric == "max_error":
        assert not fm.evaluate(y, p, case.metric, ci=0.95).intervals
        return
    batch = Batch(plan, y, p, w)
    rows, context = batch.rows._replace(bounds=np.array([0, 140, 300])), plan.context(batch.layout.flagged)
    [(_, values)] = replicate_values(plan, rows, np.arange(300), False, lanes, rows.summaries(), context)
    for group, own in enumerate((slice(140), slice(140, 300))):
        for value, weights in zip(values[0, group], draws(300, lanes, w).T, strict=True):
            assert same(value, case.value(y[own], p[own], weights[own]), 1e-10)


@pytest.mark.parametrize("rows", [300, 3000])
def test_delong_matches_its_definition_with_ties(rows):
    y, a = sample("scores", rows)
    a, b = a.round(1), (a + np.random.default_rng(1).normal(size=rows)).round()
    report = fm.evaluate(y, a, "roc_auc", ci=0.95)
    half = Z * delong_error(*placements(y, a))
    assert report.methods == {"roc_auc": "delong"}
    np.testing.assert_allclose(
        report.intervals["roc_auc"], report["roc_auc"] + np.array([-half, half]), rtol=1e-12
    )
    found = fm.compare(y, a, b, "roc_auc")["roc_auc"]
    error = delong_error(*map(np.subtract, placements(y, a), placements(y, b)))
    assert found.method == "delong"
    assert same(found.difference, fm.roc_auc_score(y, a) - fm.roc_auc_score(y, b))
    assert same(found.high - found.low, 2 * Z * error)
    assert math.isclose(found.p_value, 2 * stats.norm.sf(abs(found.difference) / error), rel_tol=1e-9)


def test_counts_stand_for_repeated_rows_also_on_the_large_path():
    y, a = sample("scores", 1000)
    b, w = np.where(a > 2, -a, a.round()), np.random.default_rng(0).integers(0, 400, 1000)
    y2, a2, b2 = (np.repeat(column, w) for column in (y, a, b))
    counted = {"sample_weight": w, "weights_are": "counts"}
    np.testing.assert_allclose(
        fm.compare(y, a, b, "roc_auc", **counted)["roc_auc"][:3],
        fm.compare(y2, a2, b2, "roc_auc")["roc_auc"][:3],
    )
    short, long = (
        fm.evaluate(y, a, ["roc_auc", "mae"], ci=0.9, **counted),
        fm.evaluate(y2, a2, ["roc_auc", "mae"], ci=0.9),
    )
    np.testing.assert_allclose(short.intervals["roc_auc"], long.intervals["roc_auc"])
    np.testing.assert_allclose(np.diff(short.intervals["mae"]), np.diff(long.intervals["mae"]), rtol=0.12)
    resampled = fm.evaluate(y2, a2, "roc_auc", ci=0.9, method="bootstrap", n_resamples=500)
    np.testing.assert_allclose(
        np.diff(resampled.intervals["roc_auc"]), np.diff(long.intervals["roc_auc"]), rtol=0.15
    )


def test_clusters_of_copies_are_worth_one_row_each():
    y, p = sample("probabilities", 400)
    metrics = ["roc_auc", "f1", "mse"]
    single = fm.evaluate(y, p, metrics, ci=0.95, method="bootstrap")
    copies = fm.evaluate(y.repeat(5), p.repeat(5), metrics, ci=0.95, cluster=np.arange(2000) // 5)
    assert set(copies.methods.values()) == {"bootstrap"}
    np.testing.assert_allclose(list(copies.intervals.values()), list(single.intervals.values()))


def test_few_clusters_widen_the_interval_or_refuse_it():
    errors = np.random.default_rng(0).normal(5, 1, 10)
    report = fm.evaluate(
        errors.repeat(9), np.zeros(90), "mae", ci=0.95, cluster=np.arange(90) // 9, n_resamples=20_000
    )
    expected = stats.t.interval(0.95, 9, errors.mean(), stats.sem(errors))
    assert 0.95 < np.diff(report.intervals["mae"]) / np.diff(expected) < 1.25
    report = fm.evaluate(errors, np.zeros(10), "mae", ci=0.95, cluster=np.arange(10) % 3)
    assert np.isnan(report.intervals["mae"]).all()
    assert "clusters" in report.reasons["mae"]


def test_the_seed_alone_decides_the_interval():
    y, p = sample("probabilities", 3000)
    threads, found = fm.get_num_threads(), []
    for count, seed in ((1, 5), (3, 5), (threads, 6)):
        fm.set_num_threads(count)
        found.append(
            fm.evaluate(y, p, ["f1", "average_precision", "r2"], ci=0.95, random_state=seed).intervals
        )
    assert found[0] == found[1] != found[2]


def test_an_estimate_on_its_bound_keeps_a_width():
    y = np.arange(30) % 3 == 0
    metrics = ["recall", "fpr", "roc_auc", "f1", "mcc", "average_precision", "f1_macro", "mse"]
    report = fm.evaluate(y, y * 1.0, metrics, ci=0.95)
    assert report.intervals["recall"] == pytest.approx(stats.binomtest(10, 10).proportion_ci(method="wilson"))
    assert report.intervals["fpr"] == pytest.approx(stats.binomtest(0, 20).proportion_ci(method="wilson"))
    assert (report.methods["recall"], report.methods["roc_auc"]) == ("wilson", "newcombe")
    for name in metrics[2:-1]:
        assert 0.3 < report.intervals[name][0] < 0.95
        assert report.intervals[name][1] == 1
    assert np.isnan(report.intervals["mse"]).all()
    assert "every resample" in report.reasons["mse"]
    heavy = fm.evaluate(
        y, y, "recall", ci=0.95, sample_weight=np.where(y, 100.0, 1), weights_are="importance"
    )
    assert heavy.intervals["recall"] == pytest.approx(report.intervals["recall"])


def test_too_many_undefined_replicates_give_nan_and_the_reason():
    y, p = np.arange(100) == 50, np.arange(100.0)
    report = fm.evaluate(y, p, ["average_precision", "roc_auc"], ci=0.95)
    assert np.isnan(report.intervals["average_precision"]).all()
    assert "of the resamples" in report.reasons["average_precision"]
    low, high = report.intervals["roc_auc"]
    assert low < 0.2 and high > 0.8


def test_groups_get_the_intervals_of_their_own_rows_in_bounded_memory():
    y, p = sample("probabilities", 40_000)
    by, metrics = np.arange(40_000) % 2000, ["roc_auc", "brier"]
    fm.evaluate(y[:99], p[:99], metrics, by=by[:99] % 2, ci=0.95)  # Compiles.
    peaks = []
    for resamples in (1000, 4000):
        tracemalloc.start()
        groups = fm.evaluate(y, p, metrics, by=by, ci=0.95, n_resamples=resamples).groups
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]
    assert list(groups)[2:5] == ["roc_auc", "roc_auc_low", "roc_auc_high"]
    for key in (0, 1234, 1999):
        alone = fm.evaluate(y[by == key], p[by == key], metrics, ci=0.95, n_resamples=4000).intervals
        assert (groups["roc_auc_low"][key], groups["roc_auc_high"][key]) == pytest.approx(alone["roc_auc"])
        assert (groups["brier_low"][key], groups["brier_high"][key]) == pytest.approx(
            alone["brier"], abs=0.02
        )


def test_compare_is_paired():
    y, p = sample("real", 2000)
    found = fm.compare(y, p, y + (p - y) * 1.01, ["mse", "max_error"])
    assert found["mse"].low < found["mse"].difference < found["mse"].high < 0
    assert 0 < found["mse"].p_value < 0.003
    assert math.isnan(found["max_error"].p_value)
    y, p = sample("probabilities", 200)
    for same_model in fm.compare(y, p, p, ["roc_auc", "f1", "log_loss", "max_error"]).values():
        assert same_model[:4] == (0, 0, 0, 1)
    perfect = fm.compare(y, y + p, y - p / 2, "roc_auc")["roc_auc"]
    assert perfect.low < 0 < perfect.high
    assert 0 < fm.compare(y, y, 1 - y, "accuracy")["accuracy"].p_value < 0.001
    with pytest.raises(ValueError, match="pred_b has NaN.* row 0"):
        fm.compare(y, p, p * np.nan, "roc_auc")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ci": 95}, "between 0 and 1"),
        ({"ci": 0.9, "sample_weight": [1, 2]}, "weights_are"),
        ({"ci": 0.9, "sample_weight": [1, 0.5], "weights_are": "counts"}, "whole numbers"),
        ({"cluster": [1, 2]}, "pass ci"),
        ({"ci": 0.9, "cluster": [1, None]}, "cluster has a missing value"),
        ({"ci": 0.9, "method": "delong"}, "not for mse"),
        ({"ci": 0.9, "n_resamples": 10**9}, "n_resamples"),
    ],
)
def test_refused_options(options, message):
    with pytest.raises(ValueError, match=message):
        fm.evaluate([0, 1], [0.2, 0.4], "mse", **options)


def test_a_class_without_errors_is_not_taken_for_certain():
    y = np.arange(2010) < 10
    p = np.arange(2010) < 110
    report = fm.evaluate(y, p, ["recall", "balanced_accuracy", "recall_macro", "youden"], ci=0.95)
    lowest = report.intervals["recall"][0]
    assert report.intervals["youden"][0] == pytest.approx(lowest - 0.05, abs=0.01)
    for name in ("balanced_accuracy", "recall_macro"):
        assert report.intervals[name][0] == pytest.approx((lowest + 0.95) / 2, abs=0.01)


def test_an_auc_next_to_its_bound_gets_no_narrower_interval_than_one_on_it():
    y, s = np.arange(1002) < 2, np.r_[2, 0.9985, np.arange(1000) / 1000]
    report = fm.evaluate(y, s, "roc_auc", ci=0.95)
    assert report.methods["roc_auc"] == "newcombe"
    assert report.intervals["roc_auc"][0] < 0.7
    assert fm.evaluate(y, s, "roc_auc", ci=0.95, method="delong").intervals["roc_auc"][0] > 0.99


def test_a_metric_rests_on_the_clusters_that_hold_its_rows():
    rows, cluster = np.arange(20_000), np.arange(20_000) // 100
    hit = rows % 5 > 0
    few, many = (
        fm.evaluate(y, y & hit, "recall", ci=0.95, cluster=cluster) for y in (rows < 500, rows % 200 < 5)
    )
    assert few["recall"] == many["recall"] == 0.8
    assert np.diff(few.intervals["recall"]) > 0.4


def test_the_bias_of_an_average_over_many_small_classes_is_allowed_for():
    rng, y = np.random.default_rng(0), np.arange(5000) % 1000
    report = fm.evaluate(
        y, np.where(rng.random(5000) < 0.7, y, rng.integers(0, 1000, 5000)), "f1_macro", ci=0.95
    )
    assert report.intervals["f1_macro"][0] < report["f1_macro"] < report.intervals["f1_macro"][1] - 0.02


def test_models_with_the_same_order_have_the_same_auc():
    y, s = sample("scores", 300)
    assert fm.compare(y, s, s**3, "roc_auc")["roc_auc"][:4] == (0, 0, 0, 1)


def test_a_level_needs_enough_resamples():
    with pytest.raises(ValueError, match="at least 1,999"):
        fm.evaluate([0, 1], [0.2, 0.4], "mse", ci=0.999)
