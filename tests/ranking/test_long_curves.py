"""Curves that threads put together from score ranges, and the sort beneath them."""

import numpy as np
import pytest
from sklearn import metrics

import fastmetrics as fm
from fastmetrics._inputs.ordering import Ordering
from tests import reference
from tests.metrics import assert_close, assert_same, threads

ROWS = 2**17 + 999


def _scores(name, rng):
    if name == "one point in each range":
        return rng.integers(0, 3, ROWS) / 2
    if name == "sawtooth":
        return np.arange(ROWS) % 1024 / 1024
    return rng.normal(size=ROWS)


@pytest.mark.parametrize("function", ["roc_curve", "precision_recall_curve", "det_curve"])
@pytest.mark.parametrize("name", ["one point in each range", "sawtooth", "distinct"])
def test_points_are_dropped_alike_across_the_edges_of_ranges(function, name):
    rng = np.random.default_rng(0)
    scores = _scores(name, rng)
    y = rng.random(ROWS) < 0.001  # Long flat stretches cross the edges.
    for w in (None, rng.integers(0, 3, ROWS) * (np.abs(scores - 0.7) > 0.25)):
        options = {"sample_weight": w, "drop_intermediate": True}
        with threads(1):
            alone = getattr(fm, function)(y, scores, **options)
        with threads(4):
            assert_same(getattr(fm, function)(y, scores, **options), alone)
        assert_close(alone, getattr(metrics, function)(y, scores, **options))


@pytest.mark.parametrize("rows", [13, 26, 300, 20_000])
def test_clusters_within_clusters(rows):
    """Each level of clusters looks like a tie to the sort of the level above."""
    rng = np.random.default_rng(rows)
    scores = sum(rng.integers(0, 2, rows) << bits for bits in (60, 40, 20)) + rng.integers(0, 200, rows)
    y = np.arange(rows) % 3 == 0
    for w in (None, rng.integers(1, 9, rows)):
        got, expected = (
            m.confusion_matrix_at_thresholds(y, scores, sample_weight=w) for m in (fm, reference)
        )
        assert all(map(np.array_equal, got, expected))


@pytest.mark.parametrize("pos_label", [None, 1, 2])
def test_a_det_curve_names_a_third_class(pos_label):
    with pytest.raises(ValueError, match="third class, 2"):
        fm.det_curve([0, 1, 1, 2], [0.1, 0.2, 0.3, 0.4], pos_label)


def test_grouping_keeps_the_order_of_rows_with_any_number_of_threads():
    codes = np.random.default_rng(0).integers(0, 2000, 3 * 2**18 + 5, np.int32)
    expected = codes.argsort(kind="stable")
    for count in (1, 3):
        with threads(count):
            assert np.array_equal(Ordering(codes, 2000).apply(np.arange(len(codes))), expected)
