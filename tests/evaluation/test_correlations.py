import numpy as np
import pytest
from scipy import stats

import fastmetrics as fm
from fastmetrics._summaries.whole_rows.rank_pairs import RankPairs
from tests.evaluation import twins
from tests.metrics import sample, sample_weights

NAMES = ["pearson", "spearman", "kendall"]


def by_scipy(y, p):
    return [f(y, p).statistic for f in (stats.pearsonr, stats.spearmanr, stats.kendalltau)]


@pytest.mark.parametrize("decimals", [(0, 0), (0, 9), (9, 0)])
def test_ties_in_groups_and_weights_as_repeats(decimals):
    y, p = (column.round(places) for column, places in zip(sample("real", 600), decimals))
    w, by = np.random.default_rng(0).integers(0, 4, 600), np.arange(600) % 3
    groups = fm.evaluate(y, p, NAMES, sample_weight=w, by=by).groups
    for key in range(3):
        rows = np.flatnonzero(by == key).repeat(w[by == key])
        np.testing.assert_allclose(
            [groups[name][key] for name in NAMES], by_scipy(y[rows], p[rows]), rtol=1e-12
        )


def test_a_group_that_is_too_large_for_one_tree():
    y, p = (column.round(4) for column in sample("real", 150_000))
    w, by = np.arange(150_000) % 3, np.arange(150_000) >= 5000
    report = fm.evaluate(y, p, NAMES, sample_weight=w, by=by)
    rows = np.flatnonzero(by).repeat(w[by])
    np.testing.assert_allclose(
        [report.groups[name][1] for name in NAMES], by_scipy(y[rows], p[rows]), rtol=1e-12
    )


@pytest.mark.parametrize(
    ("offset", "y_scale", "p_scale"), [(1e9, 1, 1), (0, 1e300, 1e-300), (0, 1e-170, 1), (0, 1e306, 1e306)]
)
def test_pearson_at_any_offset_and_scale(offset, y_scale, p_scale):
    y, p = ((column * 4).round() for column in sample("real", 9000))
    expected = twins.pearson(y, p)
    y, p = y * y_scale + offset, p * p_scale - offset
    evaluator = fm.Evaluator("pearson")
    for part in (slice(1), slice(1, 5000), slice(5000, None)):
        evaluator.merge(fm.Evaluator("pearson").update(y[part], p[part]))
    report = fm.evaluate(y, p, "pearson", ci=0.95, n_resamples=50)
    assert [report["pearson"], evaluator.result()["pearson"]] == pytest.approx([expected] * 2, rel=1e-13)
    assert expected - 0.03 < report.intervals["pearson"][0] < expected


def test_a_constant_is_undefined_whatever_the_rows_without_weight_hold():
    y, p, w = np.array([1e300, 0.1, 0.1, 0.1, 5, 1]), np.arange(6.0), [0, 0.3, 0.7, 0.1, 0, 0]
    report = fm.evaluate(y, p, NAMES, sample_weight=w, by=[0, 0, 0, 0, 1, 2])
    assert report.reasons == dict.fromkeys(NAMES, "the truth or the prediction is constant")
    assert np.isnan([report.groups[name] for name in NAMES]).all()


def test_a_group_of_tiny_weights_beside_another():
    y, p = sample("real", 40)
    w, by = np.repeat([1, 1e-120], 40), np.repeat([0, 1], 40)
    groups = fm.evaluate(np.tile(y, 2), np.tile(p, 2), NAMES, sample_weight=w, by=by).groups
    np.testing.assert_allclose([groups[name][1] for name in NAMES], by_scipy(y, p), rtol=1e-12)


@pytest.mark.parametrize("name", ["spearman", "kendall"])
def test_pseudovalues_follow_the_derivative_by_each_weight(name):
    (y, p), w = (column.round() for column in sample("real", 30)), sample_weights(30)
    twin, step = twins.OF_NUMBERS[name], 1e-6 * np.eye(30)
    slopes = np.array([twin(y, p, w + change) - twin(y, p, w - change) for change in step]) / 2e-6
    found = getattr(RankPairs(y, p, w, np.array([0, 30])), f"{name}_pseudovalues")()
    np.testing.assert_allclose(found, twin(y, p, w) + w.sum() * slopes, atol=1e-6)


def test_a_perfect_correlation_claims_no_certainty():
    y, _ = sample("real", 50)
    report = fm.evaluate(y, 2 * y, NAMES, ci=0.95)
    assert list(report.values()) == [1, 1, 1]
    assert np.isnan(list(report.intervals.values())).all()
