"""One-pass metrics allocate nothing of the input's size, and AUC little more than one copy of the scores."""

import tracemalloc
from functools import partial

import numpy as np

import fastmetrics as fm
from tests.metrics import READERS, each, sample, threads

ROWS = 2**22
ONE_PASS = [
    metric
    for metric in READERS
    if metric.kind in ("binary", "multiclass", "probabilities", "real", "positive")
    and metric.function not in ("median_absolute_error", "d2_absolute_error_score", "calibration_curve")
    and metric.function != "d2_tweedie_score"  # It converts a chunk of its constant at a time.
    and not metric.of_clusters
]


def _bytes_a_row(call):
    with threads(2):
        call()  # Compiles.
        tracemalloc.start()
        try:
            call()
            return tracemalloc.get_traced_memory()[1] / ROWS
        finally:
            tracemalloc.stop()


@each(ONE_PASS)
def test_one_pass_metrics(metric):
    y, p = (np.tile(array, ROWS // 1024) for array in sample(metric.kind, 1024))
    assert _bytes_a_row(lambda: metric(y, p)) < 0.5


def test_unusual_layouts_are_converted_a_chunk_at_a_time():
    y = np.arange(ROWS, dtype=">f4")
    assert _bytes_a_row(lambda: fm.mean_squared_error(y, y[::-1])) < 2


def test_ignored_pixels_and_crops_are_copied_a_slab_at_a_time(monkeypatch):
    monkeypatch.setattr("fastmetrics._inputs.slabs.SLAB_BYTES", 2**18)
    masks = np.resize(np.array([0, 1, 2, 255], np.uint8), (1, 2**11, 2**11))
    for y, ignored in ((masks, 255), (masks[:, :, 1:], None)):
        call = partial(fm.evaluate, y, y, "jaccard_macro", flatten=True, ignore_label=ignored)
        assert _bytes_a_row(call) < 0.5


def test_auc():
    rng = np.random.default_rng(0)
    y, scores = rng.integers(0, 2, ROWS), rng.random(ROWS)
    assert _bytes_a_row(lambda: fm.roc_auc_score(y, scores)) < 12
