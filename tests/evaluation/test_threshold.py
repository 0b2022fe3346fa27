import math

import numpy as np
import pytest

import fastmetrics as fm
from tests.metrics import sample, sample_weights

GOALS = {
    "f1": lambda c: c.f1,
    "fbeta(beta=2)": lambda c: 5 * c.tp / (5 * c.tp + 4 * c.fn + c.fp),
    "accuracy": lambda c: c.accuracy,
    "balanced_accuracy": lambda c: (c.tpr + c.tnr) / 2,
    "youden": lambda c: c.tpr - c.fpr,
    "mcc": lambda c: (
        math.sqrt(c.ppv * c.tpr * c.tnr * c.npv) - math.sqrt((1 - c.ppv) * c.fnr * c.fpr * (1 - c.npv))
    ),
    "recall": lambda c: c.tpr,
    "precision": lambda c: c.ppv,
}
LIMITS = [{}, {"min_precision": 0.8}, {"min_recall": 0.9}, {"max_fpr": 0.2, "min_recall": 0.3}]


@pytest.mark.parametrize("limits", LIMITS, ids=str)
@pytest.mark.parametrize("goal", GOALS)
def test_the_optimum_is_that_of_trying_every_cut(goal, limits):
    for seed, dtype in enumerate((np.float64, np.float32, np.float16, np.int16)):
        y, s = sample("scores", 150, seed)
        s, w = (s * 10).round(seed % 2).astype(dtype), sample_weights(150) if seed % 2 else None
        cuts = [
            fm.binary_confusion(y, s, threshold=t, sample_weight=w)
            for t in [-math.inf, *np.unique(s).tolist()]
        ]
        allowed = [
            c
            for c in cuts
            if not c.ppv < limits.get("min_precision", 0) and (c.tp or "min_precision" not in limits)
            if c.tpr >= limits.get("min_recall", 0) and c.fpr <= limits.get("max_fpr", 1)
        ]
        best = fm.best_threshold(y, s, maximize=goal, sample_weight=w, **limits)
        assert best.value == pytest.approx(np.nanmax([GOALS[goal](c) for c in allowed]), abs=1e-12)
        assert best.value == pytest.approx(GOALS[goal](best.confusion), abs=1e-12)
        assert best.confusion in allowed
        assert fm.binary_confusion(y, s, threshold=best.threshold, sample_weight=w) == best.confusion


def test_many_rows_across_ranges():
    y, s = sample("probabilities", 400_000)
    best = fm.best_threshold(y, s, cost_fp=1, cost_fn=4)
    _, fps, fns, _, _ = fm.confusion_matrix_at_thresholds(y, s)
    assert best.value == (fps + 4 * fns).min()
    assert fm.binary_confusion(y, s, threshold=best.threshold) == best.confusion


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_threshold_lies_between_neighbouring_scores(dtype):
    low, huge = dtype(0.3), np.finfo(dtype).max
    assert fm.best_threshold([0, 1], np.array([low, np.nextafter(low, dtype(1))])).threshold == low
    assert fm.best_threshold([0, 1], dtype([0.25, 0.75])).threshold == 0.5
    assert huge / 2 < fm.best_threshold([0, 1], np.array([huge / 2, huge], dtype)).threshold < huge
    assert fm.best_threshold([1, 1, 0], dtype([1, 2, 3])).threshold == -math.inf
    assert fm.best_threshold([1, 0, 0], dtype([1, 2, 3]), maximize="accuracy").threshold == 3
    assert fm.best_threshold([0, 1], [2**60, 2**60 + 1]).threshold == 2**60


def test_an_unreachable_constraint_says_what_can_be_reached():
    y, s = [0, 1, 1, 0, 1], [0.9, 0.8, 0.7, 0.6, 0.5]
    with pytest.raises(ValueError, match="min_precision=0.9: the highest precision is 0.666667"):
        fm.best_threshold(y, s, min_precision=0.9)
    with pytest.raises(ValueError, match="highest recall under the other constraints is 0.666667"):
        fm.best_threshold(y, s, min_recall=0.9, max_fpr=0.5)
    for options in ({"maximize": "roc_auc"}, {"maximize": "f1", "cost_fp": 1, "cost_fn": 1}, {"cost_fp": 1}):
        with pytest.raises(ValueError, match="maximize|cost_fn"):
            fm.best_threshold(y, s, **options)


def test_scores_worse_than_chance_still_have_a_best_cut():
    assert fm.best_threshold([1, 1, 0, 0], [0.1, 0.2, 0.3, 0.4], maximize="mcc").value == pytest.approx(
        -(3**-0.5)
    )


@pytest.mark.parametrize("weight", [None, 3, 0.1, 1 / 3])
@pytest.mark.parametrize(
    ("goal", "name", "rounded", "exact"),
    [
        ("precision", "min_recall", 0.1 * 3, 0.3),
        ("precision", "min_recall", np.float32(0.3), 0.3),
        ("recall", "max_fpr", 1 - 0.9, 0.1),
        ("recall", "min_precision", 0.2 * 3, 0.6),
    ],
)
def test_a_constraint_that_is_met_up_to_rounding_is_met(goal, name, rounded, exact, weight):
    y, s = np.tile([1, 0], 10), -np.arange(20)
    w = None if weight is None else np.full(20, weight)
    rate = {"min_recall": "tpr", "max_fpr": "fpr", "min_precision": "ppv"}[name]
    best = fm.best_threshold(y, s, maximize=goal, sample_weight=w, **{name: rounded})
    assert getattr(best.confusion, rate) == pytest.approx(exact)
    evaluator = fm.Evaluator("roc_auc").update(y, s, sample_weight=w)
    assert evaluator.best_threshold(maximize=goal, **{name: rounded}) == best
    stricter = exact + (1e-9 if name.startswith("min") else -1e-9)
    assert fm.best_threshold(y, s, maximize=goal, sample_weight=w, **{name: stricter}) != best


def test_a_limit_of_zero_allows_no_light_false_positive():
    best = fm.best_threshold([1, 0, 1, 0], [4, 3, 2, 1], max_fpr=0, sample_weight=[1, 1e-13, 1, 1])
    assert best.confusion.fp == 0
