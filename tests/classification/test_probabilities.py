"""Log loss, Brier loss and calibration at the ends of the range of probabilities."""

import math

import numpy as np
import pytest

import fastmetrics as fm
from tests import reference
from tests.metrics import assert_close, sample


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_certainty_is_clipped_at_the_epsilon_of_the_dtype(dtype):
    eps = float(np.finfo(dtype).eps)
    for p in (np.array([0, 1], dtype), np.eye(2, dtype=dtype)):
        assert_close(fm.log_loss([1, 0], p), -math.log(eps))
        assert_close(fm.log_loss([0, 1], p), -math.log1p(-eps), atol=0)
        assert set(p.ravel().tolist()) == {0, 1}


@pytest.mark.parametrize("p", [5e-324, 1e-15, 1e-7, 0.5, 1 - 1e-7, 1 - 2**-50])
def test_log_loss_keeps_its_digits(p):
    assert_close(fm.log_loss([1], [p], labels=[0, 1]), -math.log(max(p, 2**-52)), rtol=1e-13, atol=0)


def test_every_spelling_of_two_classes_gives_one_loss():
    y, p = sample("probabilities", 100)
    one_hot, columns = np.c_[1 - y, y], np.c_[1 - p, p]
    for pair in ((y, columns), (one_hot, columns), (one_hot, p)):
        assert_close(fm.log_loss(*pair), fm.log_loss(y, p))
    for pair in ((y, columns), (one_hot, columns)):
        assert_close(fm.brier_score_loss(*pair), fm.brier_score_loss(y, p))


@pytest.mark.parametrize("function", [fm.log_loss, fm.brier_score_loss])
def test_rows_that_do_not_sum_to_one_warn(function):
    with pytest.warns(UserWarning, match="do not sum to one"):
        function([0, 1], [[0.5, 0.5], [0.5, 0.4]])


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@pytest.mark.parametrize("n_bins", [1, 3, 10, 100])
def test_probabilities_on_the_edges_of_bins(strategy, n_bins):
    for rows in (1000, 2**18 + 5):
        y, p = sample("probabilities", rows)
        options = {"n_bins": n_bins, "strategy": strategy}
        assert_close(
            *(side.calibration_curve(y, p.round(2), **options) for side in (fm, reference)), rtol=1e-9
        )


@pytest.mark.parametrize("miss", [0.0, 1e-15, 1e-9, 0.02, 0.5, 1.0])
def test_log_loss_keeps_its_digits_in_products_of_many_rows(miss):
    p = miss * np.random.default_rng(0).uniform(0.9, 1, 5000) if miss < 1 else np.ones(5000)
    expected = -np.log1p(-p.clip(2.0**-52, 1 - 2.0**-52)).mean()
    assert fm.log_loss(np.zeros(5000, int), p, labels=[0, 1]) == pytest.approx(expected, rel=1e-14, abs=0)


def test_the_base_rates_have_no_skill():
    y = np.array([0, 1, 1, 0, 0, 1, 1])
    assert fm.d2_brier_score(y, np.full(7, 4 / 7)) == fm.d2_log_loss_score(y, np.full(7, 4 / 7)) == 0
