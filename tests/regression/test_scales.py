"""Values whose squares, or whose sums, leave the range of float64."""

import math

import numpy as np
import pytest

import fastmetrics as fm
from tests.metrics import sample

DEGREES = {"rmse": 1, "mae": 1, "r2": 0, "explained_variance": 0}
SCALES = [1e160, 1e-160, 1e-300, 1e305]
Y, P = sample("real", 300)
W = np.arange(300) % 4


def expected(report, scale):
    return pytest.approx(
        {name: report[name] * scale**degree for name, degree in DEGREES.items()}, rel=1e-12, abs=0
    )


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("w", [None, W], ids=["plain", "weighted"])
def test_functions_calls_batches_and_files(scale, w, tmp_path):
    y, p, right = Y * scale, P * scale, expected(fm.evaluate(Y, P, DEGREES, sample_weight=w), scale)
    functions = fm.root_mean_squared_error, fm.mean_absolute_error, fm.r2_score, fm.explained_variance_score
    assert dict(zip(DEGREES, (function(y, p, sample_weight=w) for function in functions))) == right
    assert dict(fm.evaluate(y, p, DEGREES, sample_weight=w)) == right
    merged = fm.Evaluator(DEGREES)
    for rows in np.split(np.arange(300), [1, 2, 3, 100]):
        merged.merge(
            fm.Evaluator(DEGREES).update(y[rows], p[rows], sample_weight=None if w is None else w[rows])
        )
    merged.save(tmp_path / "state")
    assert dict(fm.Evaluator.load(tmp_path / "state").result()) == right


def test_each_group_and_output_has_its_own_scale():
    scales, plain = np.array([1, 1e160, 1e-300]), fm.evaluate(Y, P, DEGREES)
    y, p, evaluator = np.outer(Y, scales), np.outer(P, scales), fm.Evaluator(DEGREES)
    for group in range(3):
        evaluator.update(y[:, group], p[:, group], by=np.full(300, group))
    for report in (evaluator.result(), fm.evaluate(y.ravel(), p.ravel(), DEGREES, by=np.arange(900) % 3)):
        for group, scale in enumerate(scales):
            assert {name: report.groups[name][group] for name in DEGREES} == expected(plain, scale)
    assert fm.r2_score(y, p, multioutput="raw_values") == pytest.approx([plain["r2"]] * 3)
    p[:, 0] = y[:, 0]  # The output that varies most decides.
    assert fm.r2_score(y, p, multioutput="variance_weighted") == pytest.approx(plain["r2"])


@pytest.mark.parametrize("scale", [1e160, 1e-300])
def test_intervals_scale_too(scale):
    plain, scaled = (fm.evaluate(Y * s, P * s, ["rmse", "r2"], ci=0.95).intervals for s in (1, scale))
    assert np.divide(scaled["rmse"], scale) == pytest.approx(plain["rmse"], rel=1e-6)
    assert scaled["r2"] == pytest.approx(plain["r2"], rel=1e-6)
    plain, scaled = (fm.compare(Y * s, P * s, P * s / 2, "rmse")["rmse"] for s in (1, scale))
    assert np.divide(scaled[:3], scale) == pytest.approx(plain[:3], rel=0.05)


def test_exact_rows_and_rows_without_weight_set_no_scale():
    assert fm.root_mean_squared_error([1e300, 0], [1e300, 2e-300]) == pytest.approx(
        2**0.5 * 1e-300, rel=1e-14, abs=0
    )
    assert fm.root_mean_squared_error([1e300, 0], [0, 2e-300], sample_weight=[0, 1]) == pytest.approx(
        2e-300, rel=1e-14, abs=0
    )
    assert fm.root_mean_squared_error([1e308, 0, 0, 0], [-1e308, 0, 0, 0]) == pytest.approx(1e308)


def test_a_value_beyond_float64_says_so():
    report = fm.evaluate([1e160], [0], ["mse", "r2"])
    assert report["mse"] == math.inf and "beyond the range" in report.reasons["mse"]
    assert report.reasons["r2"] == "the truth is constant"


@pytest.mark.parametrize(("scale", "weight"), [(1, 1e300), (1e100, 1e200), (1e-300, 1e300), (1e160, 1e-300)])
def test_extreme_weights_change_nothing(scale, weight):
    y, p, w = Y * scale, P * scale, W * weight
    right = expected(fm.evaluate(Y, P, DEGREES, sample_weight=W), scale)
    assert dict(fm.evaluate(y, p, DEGREES, sample_weight=w)) == right
    evaluator = fm.Evaluator(DEGREES)
    for rows in np.split(np.arange(300), [1, 2, 100]):
        evaluator.merge(fm.Evaluator(DEGREES).update(y[rows], p[rows], sample_weight=w[rows]))
    assert dict(evaluator.result()) == right
