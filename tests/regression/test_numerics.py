"""Regression metrics where narrow dtypes, large offsets and the edges of a domain break simple code."""

import math
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest

import fastmetrics as fm
from tests.metrics import METRICS, THOROUGH, assert_close, each, sample, sample_weights

pytestmark = pytest.mark.filterwarnings("error")

REAL = [metric for metric in METRICS if metric.kind == "real"]
REGRESSION = [metric for metric in METRICS if metric.kind in ("real", "positive")]
_ONE_OF_EACH_LOOP = ("mse", "r2", "max_error", "median_absolute_error", "d2_absolute_error")
LOOPS = [metric for metric in REGRESSION if THOROUGH or metric.name in _ONE_OF_EACH_LOOP]
"""For checks of how a loop reads its numbers. The other metrics put another loss into one of these loops."""
EXPLAINED = (fm.r2_score, fm.explained_variance_score)
LOG_ERRORS = (fm.mean_squared_log_error, fm.root_mean_squared_log_error)


@each(REAL)
def test_integer_differences_do_not_wrap(metric):
    for dtype in (np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        y, p = np.array([low + 1, high, high, 3], dtype), np.array([high, low, 1, high], dtype)
        assert_close(metric(y, p), metric.reference(y, p), dtype)


@each(LOOPS)
def test_neither_side_is_rounded_to_the_other(metric):
    exact = 2**26 + np.array([1, 3, 10, 23])
    for other in (np.full(4, 2**26, np.float32), np.array([1, 2, 3, 4], np.uint8), exact + 0.25):
        for y, p in ((exact, other), (other + np.arange(4, dtype=other.dtype) * 8, exact)):
            assert_close(metric(y, p), metric(y.astype(float), p.astype(float)), other.dtype, atol=0)


@each(REGRESSION)
def test_many_float32_rows_are_summed_in_float64(metric):
    y, p = (array.astype(np.float32) for array in sample(metric.kind, 7))
    expected = metric.reference(y, p)
    assert_close(metric(np.tile(y, 90_001), np.tile(p, 90_001)), expected)
    if "multioutput" in metric.arguments and metric in LOOPS:
        assert_close(metric(*(np.tile(array[:, None], (50_001, 2)) for array in (y, p))), expected)


@pytest.mark.parametrize("function", EXPLAINED)
@pytest.mark.parametrize("rows", [50, 2**18 + 50])
def test_a_large_offset_changes_nothing(function, rows):
    y, p = (np.round(array * 8) / 8 for array in sample("outputs", rows))
    for w in (None, sample_weights(rows)):
        for offset in (1e9, -1e13):
            for columns in (0, slice(None)):
                pair = y[:, columns], p[:, columns]
                got = function(pair[0] + offset, pair[1] + offset, sample_weight=w)
                assert_close(got, function(*pair, sample_weight=w))


def test_a_large_bias_does_not_change_explained_variance():
    y, p = (np.round(array * 8) / 8 for array in sample("real", 5000))
    assert_close(fm.explained_variance_score(y, p + 1e12), fm.explained_variance_score(y, p))


@each([metric for metric in REAL if metric.weighted])
def test_an_outlier_without_weight_changes_nothing(metric):
    for row in (0, 1024, 4999):
        (y, p), w = sample("real", 5000), sample_weights(5000)
        w[row] = 0
        expected = metric(y, p, w)
        y[row] = 1e15
        assert_close(metric(y, p, w), expected, row)


@pytest.mark.parametrize("function", EXPLAINED)
@pytest.mark.parametrize("rows", [3, 49, 1025, 2**18 + 3])
def test_a_constant_truth_is_seen_as_constant(function, rows):
    for value in (0.7, 1 / 3, 1e9 + 0.1):
        y = np.full(rows, value)
        p = y + np.arange(rows) % 2
        for w in (None, sample_weights(rows) / 3):
            assert [function(y, guess, sample_weight=w) for guess in (y, p)] == [1, 0]
            assert math.isnan(function(y, y, sample_weight=w, force_finite=False))
            assert function(y, p, sample_weight=w, force_finite=False) == -math.inf


@each(REGRESSION)
def test_a_column_does_not_broadcast_against_a_vector(metric):
    y, p = sample(metric.kind, 20)
    assert metric(y[:, None], p) == metric(y, p[:, None]) == metric(y, p)
    with pytest.raises(ValueError, match="different numbers of outputs"):
        metric(np.c_[y, y], p)


@each([metric for metric in REGRESSION if "multioutput" in metric.arguments])
def test_outputs_are_scored_first_and_averaged_last(metric):
    y, p = sample("outputs", 40)
    alone = [metric(*pair) for pair in zip(y.T, p.T)]
    assert_close(metric(y, p, multioutput="raw_values"), alone)
    assert_close(metric(y, p), np.mean(alone))
    assert_close(metric(y, p, multioutput=[1, 0, 3]), (alone[0] + 3 * alone[2]) / 4)


@each(REGRESSION)
def test_a_perfect_prediction_scores_perfectly(metric):
    y = sample(metric.kind, 1000)[0]
    assert_close(metric(y, y), metric.function.endswith("_score"))


@pytest.mark.parametrize("function", LOG_ERRORS)
def test_the_domain_of_log_errors(function):
    power = 2 if function is fm.mean_squared_log_error else 1
    assert_close(function([-1 + 2**-53], [0]), (53 * math.log(2)) ** power)
    assert_close(function([2.0**-1074], [1], offset=0), (1074 * math.log(2)) ** power)
    assert_close(function([1e-18], [3e-18]), 2e-18**power, atol=0)
    for offset in (1, 0, 2.5):
        for name, pair in (("y_true", ([1, -offset], [1, 1])), ("y_pred", ([1, 1], [1, -offset]))):
            with pytest.raises(ValueError, match=f"^{name} has the value .* at row 1"):
                function(*pair, offset=offset)


@pytest.mark.parametrize(
    ("power", "y", "p", "name"),
    [
        (-1, -1, 0, "y_pred"),
        (1, -1e-9, 1, "y_true"),
        (1, 0, 0, "y_pred"),
        (1.5, -1, 1, "y_true"),
        (2, 0, 1, "y_true"),
    ],
)
def test_the_domain_of_deviances(power, y, p, name):
    with pytest.raises(ValueError, match=f"^{name} has the value .* at row 2"):
        fm.mean_tweedie_deviance([1.0, 1.0, y], [1.0, 1.0, p], power=power)


def test_errors_beyond_float64():
    y, p = [1e308, 1, 1], [-1e308, 0, 0]
    assert fm.max_error(y, p) == math.inf
    assert fm.mean_absolute_error(y, p) == pytest.approx(1e308 / 3 * 2)
    assert fm.median_absolute_error(y, p) == 1


@pytest.mark.parametrize("rows", [6, 2**17 + 2])
def test_the_median_between_two_distant_halves(rows):
    errors = np.where(np.arange(rows) % 2, 1e-9, 1e9)
    middle = (Fraction(1e-9) + Fraction(1e9)) / 2
    for w in (None, np.full(rows, 3), np.full(rows, 0.25)):
        assert_close(fm.median_absolute_error(errors, 0 * errors, sample_weight=w), middle)


@pytest.mark.parametrize("gap", [1e-12, 1e-6, 0.0199, -0.0199, 0.021, 5.0])
@pytest.mark.parametrize("scale", [1e-305, 1.0, 1e305])
def test_logarithmic_losses_keep_their_digits_at_any_distance_and_scale(gap, scale):
    y, p = scale * (1 + gap), scale
    with localcontext(prec=80):
        a, b = Decimal(y), Decimal(p)
        log = (a / b).ln()
        gamma, poisson = float(2 * (a / b - 1 - log)), float(2 * (a * log - a + b))
    assert fm.mean_gamma_deviance([y], [p]) == pytest.approx(gamma, rel=1e-12, abs=0)
    assert fm.mean_poisson_deviance([y], [p]) == pytest.approx(poisson, rel=1e-12, abs=1e-320)
    assert fm.root_mean_squared_log_error([y], [p], offset=0) == pytest.approx(
        abs(float(log)), rel=1e-14, abs=0
    )


@pytest.mark.parametrize("power", [-9, -1, 1.2, 1.5, 2.5, 3, 9])
@pytest.mark.parametrize("scale", [1e-31, 1e-29, 1.0, 1e20])
def test_tweedie_deviance_on_both_sides_of_its_quick_range(power, scale):
    y, p = 3 * scale, 1.25 * scale
    with localcontext(prec=80):
        truth, pred, a, b = Decimal(y), Decimal(p), 1 - Decimal(power), 2 - Decimal(power)
        expected = float(2 * (truth**b / (a * b) - truth * pred**a / a + pred**b / b))
    assert fm.mean_tweedie_deviance([y], [p], power=power) == pytest.approx(expected, rel=1e-12, abs=1e-320)


@pytest.mark.parametrize("rows", [2**18 + 1, 5 * 2**18 + 3])
def test_a_sum_has_the_same_bits_alone_and_beside_others(rows):
    y, p = sample("real", rows)
    together = fm.evaluate(y, p, ["mse", "r2"])
    assert (together["mse"], together["r2"]) == (fm.mean_squared_error(y, p), fm.r2_score(y, p))


@pytest.mark.parametrize("weighted", [False, True])
def test_many_outputs_are_scored_as_each_alone(weighted):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(703, 19))
    y[:, 1] += 1e12
    y[:, 2], y[0, 3], y[512, 4] = 0.7, 1e9, -1e9  # A constant, and outliers where the pivots are taken.
    p = y + rng.normal(size=y.shape)
    w = np.where(np.arange(703) < 513, 0, rng.random(703)) if weighted else None
    alone = [fm.r2_score(a, b, sample_weight=w) for a, b in zip(y.T, p.T)]
    for layout in (np.ascontiguousarray, np.asfortranarray):
        assert_close(fm.r2_score(layout(y), layout(p), sample_weight=w, multioutput="raw_values"), alone)
    p[200, 18] = np.nan
    with pytest.raises(ValueError, match="y_pred has .* at row 200"):
        fm.r2_score(y, p, sample_weight=w)
