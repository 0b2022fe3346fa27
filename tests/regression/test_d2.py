"""D² of deviances in batches, where the baseline is the mean of rows that no batch has seen together."""

import math

import numpy as np
import pytest
import sklearn.metrics

import fastmetrics as fm


def streamed(y, p, power):
    evaluator = fm.Evaluator(fm.metric("d2_tweedie", power=power))
    for rows in np.array_split(np.arange(len(y)), 6):
        evaluator.update(y[rows], p[rows]).result()
    return evaluator.result()["d2_tweedie"]


@pytest.mark.parametrize(("power", "first"), [(1, 0), (1.9, 0), (-1, -2), (2, 3), (3, 3)])
def test_batches_that_are_constant_or_have_no_valid_mean(power, first):
    y, p = np.random.default_rng(0).gamma(2, 3, (2, 60))
    y[:20] = first
    assert streamed(y, p, power) == pytest.approx(
        sklearn.metrics.d2_tweedie_score(y, p, power=power), rel=1e-12
    )


def test_a_small_spread_about_a_large_mean():
    y = 1e9 + np.random.default_rng(0).normal(size=60)
    p = y + np.random.default_rng(1).normal(size=60) / 2
    assert streamed(y, p, 1) == pytest.approx(fm.r2_score(y, p), rel=1e-6)


def test_a_constant_truth_is_undefined():
    y, p = np.full(60, 0.1), np.linspace(1, 2, 60)
    assert math.isnan(streamed(y, p, 1.5))
    with pytest.warns(fm.UndefinedMetricWarning):
        assert math.isnan(fm.d2_tweedie_score(y, p, power=1.5))


@pytest.mark.parametrize("alpha", [0.001, 0.5, 0.9999])
def test_a_quantile_that_a_sample_of_the_rows_would_miss(alpha):
    y, p = np.random.default_rng(0).normal(size=(2, 50_001))
    w = np.where(np.arange(len(y)) == 12_345, 3e4, 1)
    expected = sklearn.metrics.d2_pinball_score(y, p, sample_weight=w, alpha=alpha)
    assert fm.d2_pinball_score(y, p, sample_weight=w, alpha=alpha) == pytest.approx(expected, rel=1e-11)
