"""binary_confusion: its rates, thresholds, positive class and table."""

import math

import numpy as np
import pytest

import fastmetrics as fm

TRUTH, SAID = [1] * 8 + [0] * 12, [1] * 5 + [0] * 3 + [1] * 2 + [0] * 10


def test_counts_and_rates():
    c = fm.binary_confusion(TRUTH, SAID)
    assert (c.tp, c.fp, c.fn, c.tn) == (5, 2, 3, 10) and all(type(cell) is int for cell in c)
    assert (c.tpr, c.fnr, c.fpr, c.tnr) == (5 / 8, 3 / 8, 2 / 12, 10 / 12)
    assert (c.ppv, c.npv, c.accuracy, c.f1) == (5 / 7, 10 / 13, 15 / 20, 10 / 15)


def test_the_table_has_labels_and_margins():
    lines = [" ".join(line.split()) for line in repr(fm.binary_confusion(TRUTH, SAID)).splitlines()]
    assert lines[1:4] == ["actual positive TP 5 FN 3 8", "actual negative FP 2 TN 10 12", "total 7 13 20"]


@pytest.mark.filterwarnings("error")
def test_a_rate_without_a_denominator_is_nan():
    c = fm.binary_confusion([0, 0], [0, 0])
    assert all(map(math.isnan, (c.tpr, c.fnr, c.ppv, c.f1))) and c.tnr == 1
    assert math.isnan(fm.binary_confusion([0, 1], [0, 1], sample_weight=[0, 0]).accuracy)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4"])
def test_a_score_at_the_threshold_is_negative_in_its_own_dtype(dtype):
    at = np.dtype(dtype).type(0.3)
    scores = np.array([np.nextafter(at, -at), at, np.nextafter(at, at + at)], dtype)
    assert fm.binary_confusion([1, 1, 1], scores, threshold=0.3) == (1, 0, 2, 0)


def test_thresholds_on_integers_and_at_infinity():
    assert fm.binary_confusion([0, 1], [2**62, 2**62 + 1], threshold=2**62) == (1, 0, 0, 1)
    assert fm.binary_confusion([0, 1], [-1, 0], threshold=-0.5) == (1, 0, 0, 1)
    assert fm.binary_confusion([0, 1], np.array([0, 255], np.uint8), threshold=-1) == (1, 1, 0, 0)
    assert fm.binary_confusion([0, 1], [0.2, 0.7], threshold=-math.inf) == (1, 1, 0, 0)
    assert fm.binary_confusion([0, 1], [0.2, 0.7], threshold=math.inf) == (0, 0, 1, 1)
    with pytest.raises(ValueError, match="threshold must be a number"):
        fm.binary_confusion([0, 1], [0.2, 0.7], threshold=math.nan)


def test_the_positive_class():
    assert fm.binary_confusion([-1, 1, 1], [1, 1, 1]) == (2, 1, 0, 0)
    assert fm.binary_confusion([0, 1, 1], [0.9] * 3, threshold=0.5, pos_label=0) == (1, 2, 0, 0)
    for labels in ([1, 2], ["no", "yes"]):
        with pytest.raises(ValueError, match="name the positive one with pos_label"):
            fm.binary_confusion(labels, labels)
    with pytest.raises(ValueError, match="Two classes are needed"):
        fm.binary_confusion([0, 1], [1, 2])
