import itertools
import math

import numpy as np
import pytest
from scipy import stats

import fastmetrics as fm
from fastmetrics.evaluation.intervals.sign_flips import flip_test
from tests.evaluation.cases import CASES
from tests.metrics import sample


def discordant(won, lost, rows=2000):
    """The truth and two models' labels, of which only a is right in ``won`` rows and only b in ``lost``."""
    row = np.arange(rows)
    y = row % 2
    both_wrong = row >= rows - 50
    return y, y ^ (both_wrong | (row >= won) & (row < won + lost)), y ^ (both_wrong | (row < won))


def share_of_flips(values):
    sums = np.array(list(itertools.product((1, -1), repeat=len(values)))) @ values
    return np.mean(np.abs(sums) >= abs(values.sum()) - 1e-12)


def agrees(found, ci=0.95):
    holds_estimate = found.low <= found.difference <= found.high
    return holds_estimate and (found.p_value < 1 - ci) == (found.low > 0 or found.high < 0)


@pytest.mark.parametrize(("won", "lost"), [(1, 0), (4, 0), (6, 0), (3, 3), (1, 8), (15, 5), (400, 345)])
def test_accuracy_gets_mcnemars_exact_test(won, lost):
    y, a, b = discordant(won, lost)
    for ci in (0.3, 0.8, 0.95, 0.999):
        found = fm.compare(y, a, b, "accuracy", ci=ci)["accuracy"]
        assert found.p_value == pytest.approx(stats.binomtest(won, won + lost).pvalue)
        assert agrees(found, ci)
        assert found.low < found.high


@pytest.mark.parametrize("method", ["auto", "bootstrap"])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_no_metric_finds_four_rows_or_clusters_significant(case, method):
    y, a = case.data(200)
    for cluster, changed in ((None, 4), (np.arange(200) // 10, 40)):
        b = a.copy()
        b[:changed] = case.data(200, seed=1)[1][:changed]
        options = {"cluster": cluster, "method": method, "n_resamples": 50, **case.options}
        (found,) = fm.compare(y, a, b, case.metric, **options).values()
        if fm.metric(case.metric).recipe.has_interval:
            assert found.p_value >= 0.125 - 1e-9
            assert agrees(found)


@pytest.mark.parametrize("cluster", [None, np.arange(12).repeat(3)], ids=["rows", "clusters"])
def test_a_mean_gets_the_exact_permutation_test_with_weights(cluster):
    rng, rows = np.random.default_rng(0), 12 if cluster is None else 36
    a, b, w = rng.normal(size=rows), 2 * rng.normal(size=rows), rng.random(rows)
    options = {"sample_weight": w, "weights_are": "importance", "cluster": cluster}
    found = fm.compare(np.zeros(rows), a, b, ["mse", "rmse"], **options)
    expected = share_of_flips((w * (a * a - b * b)).reshape(12, -1).sum(axis=1))
    assert found["mse"].p_value == pytest.approx(expected) == found["rmse"].p_value
    assert found["mse"].method == "permutation"


def test_counts_are_repeated_rows():
    y, a, b, w = np.array([[1, 1, 0, 0, 1], [1, 0, 0, 1, 1], [0, 1, 0, 1, 1], [9, 2, 70, 8, 30]])
    metrics = ["accuracy", "f1", "roc_auc", "brier"]
    short = fm.compare(y, a, b, metrics, sample_weight=w, weights_are="counts")
    long = fm.compare(y.repeat(w), a.repeat(w), b.repeat(w), metrics)
    for name in metrics:
        assert short[name][:4] == pytest.approx(long[name][:4])


def test_many_sizes_of_flips_are_approximated_closely():
    values = np.random.default_rng(0).standard_t(2, 18) + 0.7
    found = flip_test(values, None)
    assert not found.is_exact
    assert found.p_value == pytest.approx(share_of_flips(values), rel=0.02)


def test_large_samples_get_the_paired_t_test():
    rng = np.random.default_rng(0)
    a, b = 10 + rng.normal(size=(2, 50_000))
    found, expected = fm.compare(np.zeros(50_000), a, b, "mae")["mae"], stats.ttest_rel(a, b)
    assert found.p_value == pytest.approx(expected.pvalue, rel=0.01)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval(), abs=1e-5)


def test_compare_is_paired():
    y, p = sample("real", 2000)
    found = fm.compare(y, p, y + (p - y) * 1.01, ["mse", "max_error"])
    assert found["mse"].low < found["mse"].difference < found["mse"].high < 0
    assert 0 < found["mse"].p_value < 1e-6
    assert math.isnan(found["max_error"].p_value)


def test_models_that_agree_or_are_perfect():
    y, p = sample("probabilities", 200)
    for same_model in fm.compare(y, p, p, ["roc_auc", "f1", "log_loss", "max_error"]).values():
        assert same_model[:4] == (0, 0, 0, 1)
    assert fm.compare(y, p, p**3, "roc_auc")["roc_auc"][:4] == (0, 0, 0, 1)
    same_labels = fm.compare(y, p, 0.25 + p / 2, "accuracy", threshold=0.5)["accuracy"]
    assert same_labels[:4] == pytest.approx((0, -3.8415 / 200, 3.8415 / 200, 1), rel=1e-4)
    perfect = fm.compare(y, y + p, y - p / 2, "roc_auc")["roc_auc"]
    assert perfect.low < 0 < perfect.high
    opposite = fm.compare(y, y, 1 - y, "accuracy")["accuracy"]
    assert 0 < opposite.p_value < 1e-9
    assert 0.9 < opposite.low < opposite.high == 1


def test_the_scale_of_scores_and_the_type_of_labels_do_not_matter():
    y, a = sample("scores", 300)
    b = a + np.random.default_rng(0).normal(size=300)
    metrics = ["roc_auc", "average_precision"]
    assert fm.compare(y, a, b, metrics) == fm.compare(y, a, 1000 + np.exp(b), metrics)
    y, a, b = discordant(9, 2)
    assert fm.compare(y, a, b, ["f1", "mcc"]) == fm.compare(y, a == 1, b * 1.0, ["f1", "mcc"])


def test_one_cluster_gives_no_test():
    y, a, b = discordant(30, 0)
    found = fm.compare(y, a, b, "accuracy", cluster=np.zeros(2000, int))["accuracy"]
    assert math.isnan(found.p_value)
    assert "one cluster" in found.reason


def test_threads_change_nothing():
    y, a = sample("probabilities", 300_000)
    b, threads, found = np.sqrt(a * a[::-1]), fm.get_num_threads(), []
    for count in (1, 3):
        fm.set_num_threads(count)
        found.append(fm.compare(y, a, b, ["roc_auc", "brier", "f1_macro"], n_resamples=40))
    fm.set_num_threads(threads)
    assert found[0] == found[1]


def test_an_error_names_the_model():
    y, p = sample("probabilities", 200)
    with pytest.raises(ValueError, match="pred_b has NaN.* row 0"):
        fm.compare(y, p, p * np.nan, "roc_auc")


def test_models_that_predict_very_different_numbers_of_positives_are_told_apart():
    row = np.arange(4000)
    y = row % 2
    cautious = (row < 90) & (y == 1) | (row < 10)
    assert fm.compare(y, cautious, row < 2000, "precision")["precision"].p_value < 1e-4
