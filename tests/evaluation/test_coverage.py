"""The quick form of ``bench.coverage``: its hardest cases, with limits that allow for few trials."""

import pytest

from bench.coverage import (
    Design,
    classes,
    correlated,
    coverage,
    errors,
    forecasts,
    labels,
    rejections,
    scores,
)


@pytest.mark.parametrize(
    ("task", "metric", "design", "trials", "least", "widest"),
    [
        (scores(0.95, 0.1), "roc_auc", Design(300), 1000, 0.93, 1.3),
        (scores(0.98, 0.1), "roc_auc", Design(600), 1000, 0.93, 1.5),
        (scores(0.95, 0.1, spread=2), "roc_auc", Design(600), 1000, 0.92, 1.3),
        (scores(0.7, 0.1), "average_precision", Design(300, clusters=30), 300, 0.92, 1.4),
        (labels(0.95, 0.05), "recall", Design(300), 1000, 0.93, 1.7),
        (labels(0.7, 0.5), "f1", Design(100, weighted=True), 400, 0.92, 1.2),
        (classes(50, 0.7), "f1_macro", Design(200), 200, 0.92, 1.5),
        (errors(), "mae", Design(200), 400, 0.92, 1.2),
        (errors(1), "mse", Design(200), 500, 0.9, 1.5),
        (errors(1), "r2", Design(200), 500, 0.9, 1.5),
        (forecasts(0.02), "d2_brier", Design(500), 250, 0.92, 2.5),
        (correlated(0.7, sigma=1.5), "pearson", Design(200), 250, 0.93, 1.5),
        (scores(0.95, 0.05), "roc_auc", Design(4000, clusters=30, weighted=True), 150, 0.9, 1.4),
    ],
    ids=lambda value: getattr(value, "name", str(value)),
)
def test_intervals_hold_the_truth_without_needless_width(task, metric, design, trials, least, widest):
    task = task._replace(metrics=(metric,))
    found = coverage(task, task.truth(population=300_000), design, trials)[metric]
    assert found.share >= least
    assert found.width <= widest


@pytest.mark.parametrize(
    ("task", "metrics", "design", "redrawn"),
    [
        (labels(0.7, 0.5), ("accuracy", "f1"), Design(200), 10),
        (scores(0.7, 0.5), ("roc_auc",), Design(30), 30),
        (scores(0.7, 0.5), ("roc_auc",), Design(200, clusters=8), 200),
        (errors(1), ("rmse", "r2"), Design(100, clusters=10, weighted=True), 100),
    ],
    ids=lambda value: getattr(value, "name", str(value)),
)
def test_equal_models_are_seldom_told_apart(task, metrics, design, redrawn):
    assert max(rejections(task._replace(metrics=metrics), design, 300, redrawn).values()) <= 0.075
