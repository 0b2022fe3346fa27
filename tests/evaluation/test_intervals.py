import math
import tracemalloc

import numpy as np
import pytest
from scipy import stats

import fastmetrics as fm
from fastmetrics._inputs.batch import Batch
from fastmetrics._summaries.resampling import Design, Replicates, WeightedResampler
from fastmetrics.evaluation._plan import Plan
from fastmetrics.evaluation.intervals.options import interval_options
from fastmetrics.evaluation.intervals.resampling import replicate
from fastmetrics.evaluation.intervals.sample import Sample
from tests.evaluation.cases import CASES, same
from tests.metrics import sample, sample_weights

Z = stats.norm.ppf(0.975)


def draws(rows, replicates, w=None, repeats=False):
    """Each row's weight in each replicate."""
    return Design(None, w, repeats, np.array([0, rows])).row_weights(replicates)


def bootstrap_replicates(count):
    return Replicates(np.random.default_rng(0).integers(2**32, size=count, dtype=np.uint32))


def weighted_sample(case, y, p, w, bounds):
    plan = Plan(case.metric, **case.options)
    batch, options = (
        Batch(plan.settings, y, p, w),
        interval_options(0.95, None, "auto", "importance", 1000, 0, w),
    )
    rows = plan.rows_of(batch)
    rows.bounds = bounds
    return Sample.of(options, rows, None, plan.context(batch.schema))


def placements(y, s):
    wins = (s[y == 1, None] > s[y == 0]) + 0.5 * (s[y == 1, None] == s[y == 0])
    return wins.mean(axis=1), wins.mean(axis=0)


def delong_error(*sides):
    return math.sqrt(sum(side.var(ddof=1) / len(side) for side in sides))


@pytest.mark.parametrize("mean", [1, 3, 64, 500])
def test_draws_are_independent_with_a_poisson_mean_and_variance(mean):
    drawn = draws(2000, bootstrap_replicates(1000), np.full(2000, float(mean)), repeats=True)
    z = (drawn - mean) / math.sqrt(mean)
    assert abs(z.mean()) < 0.004
    assert abs(z.var() - 1) < 0.006
    assert abs(z.sum(axis=0).var() / 2000 - 1) < 0.15
    assert abs(z.sum(axis=1).var() / 1000 - 1) < 0.15
    assert max(abs((z[1:] * z[:-1]).mean()), abs((z[:, 1:] * z[:, :-1]).mean())) < 0.004


@pytest.mark.parametrize("case", CASES, ids=str)
def test_replicates_and_influence_follow_the_metric_under_other_weights(case):
    (y, p), w, metric = case.data(300), sample_weights(300), fm.metric(case.metric)
    if not metric.recipe.has_interval:
        assert not fm.evaluate(y, p, metric, ci=0.95).intervals
        return
    grouped = weighted_sample(case, y, p, w, np.array([0, 140, 300]))
    right_to_first_order = {"spearman": 0.02, "kendall": 0.02, "d2_absolute_error": 0.05, "d2_pinball": 0.05}
    tolerance = right_to_first_order.get(metric.name, 1e-10)
    for replicates in (bootstrap_replicates(2), Replicates(np.array([5, 200], np.uint32), leave_out=True)):
        values = replicate(grouped, [metric], replicates)[metric].values
        for group, rows in enumerate((slice(140), slice(140, 300))):
            for value, weights in zip(values[group], draws(300, replicates, w).T, strict=True):
                assert same(value, case.value(y[rows], p[rows], weights[rows]), tolerance)
    with np.errstate(all="ignore"):
        influence = weighted_sample(case, y, p, w, None).influence(metric, metric.recipe.formula)
    if influence is not None:
        row = w.argmax()
        nudge = 1e-3 * (np.arange(300) == row)
        slope = (case.value(y, p, w + nudge) - case.value(y, p, w - nudge)) / 2e-3
        assert influence[row] == pytest.approx(slope, rel=1e-5, abs=1e-10)


def test_a_summary_needs_only_row_weights_to_be_resampled():
    values, replicates = np.arange(10.0), bootstrap_replicates(3)
    design = Design(np.arange(10) // 2, None, False, np.array([0, 4, 10]))
    resampler = WeightedResampler(lambda w, _: np.add.reduceat(w * values, [0, 4]), design)
    weights = draws(5, replicates).repeat(2, axis=0)
    expected = [values[:4] @ weights[:4], values[4:] @ weights[4:]]
    np.testing.assert_array_equal(resampler.replicator()(replicates), np.ravel(expected))


@pytest.mark.parametrize("rows", [300, 3000])
def test_delong_matches_its_definition_with_ties(rows):
    y, a = sample("scores", rows)
    a, b = a.round(1), (a + np.random.default_rng(1).normal(size=rows)).round()
    report = fm.evaluate(y, a, "roc_auc", ci=0.95, method="delong")
    half = Z * delong_error(*placements(y, a))
    assert report.methods == {"roc_auc": "delong"}
    np.testing.assert_allclose(
        report.intervals["roc_auc"], report["roc_auc"] + np.array([-half, half]), rtol=1e-12
    )
    found = fm.compare(y, a, b, "roc_auc", method="delong")["roc_auc"]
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
        rtol=1e-5,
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
    single = fm.evaluate(y, p, metrics, ci=0.95, cluster=np.arange(400))
    copies = fm.evaluate(y.repeat(5), p.repeat(5), metrics, ci=0.95, cluster=np.arange(2000) // 5)
    assert set(copies.methods.values()) == {"bootstrap"}
    np.testing.assert_allclose(list(copies.intervals.values()), list(single.intervals.values()), rtol=2e-3)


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
    assert (report.methods["recall"], report.methods["roc_auc"]) == ("score", "score")
    for name in metrics[2:-1]:
        assert 0.3 < report.intervals[name][0] < 0.95
        assert report.intervals[name][1] == 1
    assert np.isnan(report.intervals["mse"]).all()
    assert "every resample" in report.reasons["mse"]
    heavy = fm.evaluate(
        y, y, "recall", ci=0.95, sample_weight=np.where(y, 100.0, 1), weights_are="importance"
    )
    assert heavy.intervals["recall"] == pytest.approx(report.intervals["recall"])


def test_one_positive_gives_a_wide_interval_or_the_reason_for_none():
    y, p = np.arange(100) == 50, np.arange(100.0)
    metrics = ["average_precision", "roc_auc", "positive_likelihood_ratio"]
    report = fm.evaluate(y, p, metrics, ci=0.95, threshold=40)
    assert report.intervals["average_precision"][1] > 0.7
    low, high = report.intervals["roc_auc"]
    assert low < 0.2 and high > 0.8
    assert np.isnan(report.intervals["positive_likelihood_ratio"]).all()
    assert "of the resamples" in report.reasons["positive_likelihood_ratio"]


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
        ({"method": "bca"}, "method must be one of"),
        ({"weights_are": "frequencies"}, "weights_are must be one of"),
        ({"n_resamples": 1000.0}, "n_resamples must be an integer"),
        ({"random_state": -1}, "random_state must be an integer"),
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
    assert report.intervals["youden"][0] == pytest.approx(lowest - 0.05, abs=0.02)
    ratio = fm.evaluate(y, p, "negative_likelihood_ratio", ci=0.95).intervals["negative_likelihood_ratio"]
    assert ratio == pytest.approx((0, (1 - lowest) / 0.95), abs=0.01)
    for name in ("balanced_accuracy", "recall_macro"):
        assert report.intervals[name][0] == pytest.approx((lowest + 0.95) / 2, abs=0.02)


def test_an_auc_next_to_its_bound_gets_no_narrower_interval_than_one_on_it():
    y, s = np.arange(1002) < 2, np.r_[2, 0.9985, np.arange(1000) / 1000]
    report = fm.evaluate(y, s, "roc_auc", ci=0.95)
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


def test_a_level_needs_enough_resamples():
    with pytest.raises(ValueError, match="at least 1,999"):
        fm.evaluate([0, 1], [0.2, 0.4], "mse", ci=0.999)


@pytest.mark.parametrize("scale", [1e-200, 1e-7, 3.0, 1e200])
@pytest.mark.parametrize("cluster", [None, np.arange(300) // 6], ids=["rows", "clusters"])
def test_the_scale_of_importance_weights_changes_nothing(scale, cluster):
    (y, p), w = sample("probabilities", 300), sample_weights(300)
    metrics = ["roc_auc", "average_precision", "recall", "f1_macro", "log_loss", "r2"]
    options = {"ci": 0.9, "weights_are": "importance", "cluster": cluster, "n_resamples": 100}
    results = []
    for weights in (w, w * scale):
        report = fm.evaluate(y, p, metrics, sample_weight=weights, by=np.arange(300) % 2, **options)
        differences = fm.compare(y, p, np.sqrt(p * p[::-1]), metrics, sample_weight=weights, **options)
        results.append(
            [(*report.intervals[m], *report.groups[f"{m}_low"], *differences[m][:4]) for m in metrics]
        )
    assert np.isfinite(results[0]).all()
    np.testing.assert_allclose(*results, rtol=1e-5)
