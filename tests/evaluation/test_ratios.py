"""The metrics that hold errors or forecasts against the truth's own size, and those that have no direction."""

import math

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor

import fastmetrics as fm
from tests.evaluation import twins
from tests.metrics import sample


@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**1018])
def test_any_scale_in_one_call_and_in_batches(scale):
    y, p = sample("real", 200)
    names = ["smape", "wape", "bias"]
    expected = [twins.OF_NUMBERS[name](y, p) * (scale if name == "bias" else 1) for name in names]
    evaluator = fm.Evaluator(names)
    for part in (slice(3), slice(3, 200)):
        evaluator.update(y[part] * scale, p[part] * scale)
    for report in (fm.evaluate(y * scale, p * scale, names), evaluator.result()):
        np.testing.assert_allclose(list(report.values()), expected, rtol=1e-12)


def test_zeros_and_one_class():
    report = fm.evaluate([0.0, 0, 0, 0], [0.0, 0, 0, -3], ["smape", "wape", "bias"])
    assert (report["smape"], report["bias"]) == (0.5, -0.75)
    assert math.isnan(report["wape"])
    report = fm.evaluate([0, 0], [0.1, 0.2], ["normalized_entropy", "calibration_ratio"])
    assert np.isnan(list(report.values())).all()
    assert report.reasons["normalized_entropy"] == "the truth has only one class"


def test_forecasts_are_of_the_positive_one_of_two_classes():
    y, p = ["no", "yes", "no", "no"], np.array([0.25, 0.75, 0.5, 0.5])
    assert fm.evaluate(y, p, "calibration_ratio", pos_label="yes")["calibration_ratio"] == 2
    assert fm.evaluate(y, np.c_[1 - p, p], "calibration_ratio", pos_label="no")["calibration_ratio"] == 2 / 3
    with pytest.raises(ValueError, match="for two classes"):
        fm.evaluate(*sample("class_probabilities", 20), "calibration_ratio")


@pytest.mark.parametrize("kind", ["probabilities", "class_probabilities"])
def test_normalized_entropy_is_what_d2_leaves(kind):
    y, p = sample(kind, 50)
    found = fm.evaluate(y, p, "normalized_entropy")["normalized_entropy"]
    assert found == pytest.approx(1 - fm.d2_log_loss_score(y, p), rel=1e-12)


def test_the_entropy_of_a_tiny_base_rate_keeps_its_digits():
    report = fm.evaluate([0, 1], [0.5, 0.5], "normalized_entropy", sample_weight=[1, 1e-20])
    assert report["normalized_entropy"] == pytest.approx(
        math.log(2) / (1e-20 * (1 - math.log(1e-20))), rel=1e-12
    )


@pytest.mark.parametrize("name", ["bias", "calibration_ratio"])
def test_nothing_is_chosen_by_a_metric_without_a_direction(name):
    X, y, models = np.zeros((20, 1)), np.arange(20) % 2, {"mean": DummyRegressor()}
    assert fm.metric(name).higher_is_better is None
    for choose in (fm.select_model, fm.nested_cross_evaluate):
        with pytest.raises(ValueError, match="neither higher nor lower"):
            choose(models, X, y, name)
    with pytest.raises(ValueError, match=f"got {name}"):
        fm.best_threshold(y, y / 2, maximize=name)
