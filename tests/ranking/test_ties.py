"""Ranking metrics on small cases that can be counted by hand."""

import itertools
import math

import numpy as np
import pytest

import fastmetrics as fm
from tests.metrics import assert_close, sample


def test_ties_get_half_credit_in_every_row_order():
    y, scores = np.array([1, 1, 0, 0, 0]), np.array([3, 2, 3, 2, 2])
    for order in map(list, itertools.permutations(range(5))):
        assert fm.roc_auc_score(y[order], scores[order]) == 3.5 / 6
        assert_close(fm.average_precision_score(y[order], scores[order]), (1 / 2 + 2 / 5) / 2)
        assert_close(fm.roc_curve(y[order], scores[order]), ([0, 1 / 3, 1], [0, 1 / 2, 1], [math.inf, 3, 2]))


def test_one_score_for_all_rows_is_chance():
    y, scores = np.arange(60) % 3, np.full((60, 3), 1 / 3)
    assert fm.roc_auc_score(y == 0, scores[:, 0], max_fpr=0.25) == 0.5
    assert fm.roc_auc_score(y, scores, multi_class="ovo") == 0.5
    assert_close(fm.average_precision_score(y, scores, average=None), [1 / 3] * 3)
    assert_close(fm.top_k_accuracy_score(y, scores), 2 / 3)


@pytest.mark.parametrize("half", [2**16, 2**17 + 1])
def test_more_pairs_than_32_bits_hold(half):
    scores = np.arange(2 * half, dtype=np.float32)
    assert fm.roc_auc_score(scores % 2 == 0, scores) == (half - 1) / (2 * half)


@pytest.mark.parametrize(
    "pair",
    [
        np.array([1e300, math.nextafter(1e300, math.inf)]),
        np.array([-5e-324, 0.0]),
        np.array([2**63 - 2, 2**63 - 1]),
        np.array([2**64 - 2, 2**64 - 1], np.uint64),
        np.array([2**24, 2**24 + 1], np.int32),
    ],
    ids=str,
)
def test_the_closest_scores_are_not_tied(pair):
    scores = np.array([pair[::-1], pair])
    assert fm.precision_recall_curve([0, 1], pair)[2].tolist() == pair.tolist()
    assert fm.top_k_accuracy_score([0, 1], scores, k=1) == 1
    for average in ("macro", "micro", "samples"):
        assert fm.roc_auc_score(np.eye(2), scores, average=average) == 1


@pytest.mark.parametrize("dtype", ["f2", "f4", "u1"])
def test_rates_are_float64_whatever_the_scores_are(dtype):
    y, scores = [1, 0, 1, 1, 0, 0], np.arange(6, dtype=dtype)
    for curve in (fm.roc_curve, fm.precision_recall_curve, fm.det_curve, fm.confusion_matrix_at_thresholds):
        for got, expected in zip(curve(y, scores)[:2], curve(y, scores.astype(float))):
            assert got.dtype == np.float64 and (got == expected).all()


@pytest.mark.parametrize("rows", [4, 2**17 + 1])
def test_the_area_of_one_class_is_undefined(rows):
    scores, alternating = np.linspace(0, 1, rows), np.arange(rows) % 2
    for y, w in ((np.zeros(rows), None), (np.ones(rows), None), (alternating, alternating)):
        for max_fpr in (None, 0.5):
            with pytest.warns(fm.UndefinedMetricWarning, match="one class"):
                assert math.isnan(fm.roc_auc_score(y, scores, sample_weight=w, max_fpr=max_fpr))


def test_the_area_under_the_curve_is_the_score():
    y, scores = sample("scores", 2**18 + 3)
    fpr, tpr, _ = fm.roc_curve(y, scores + np.linspace(0, 1e-4, len(y)), drop_intermediate=False)
    expected = fm.roc_auc_score(y, scores + np.linspace(0, 1e-4, len(y)))
    assert_close([fm.auc(fpr, tpr), fm.auc(fpr[::-1], tpr[::-1])], [expected] * 2)
    with pytest.raises(ValueError, match="neither increasing nor decreasing"):
        fm.auc(np.r_[fpr, 0], np.r_[tpr, 0])


def test_half_precision_probabilities_sum_to_one_closely_enough():
    assert fm.roc_auc_score([0, 1, 2], np.full((3, 3), 1 / 3, np.float16), multi_class="ovr") == 0.5
