"""Ranking on scores that are awkward to cut into ranges, on both sides of the size where cutting starts."""

import numpy as np
import pytest

import fastmetrics as fm
from tests import reference
from tests.metrics import assert_close, assert_same, sample_weights, threads

pytestmark = pytest.mark.filterwarnings("error")

LARGE = 2**17 + 4321
HUGE = np.finfo(np.float64).max


def _mixed(rng, rows, share, common, rare):
    return np.where(rng.random(rows) < share, common, rare)


def _neighbours(rng, rows, value, spread):
    bits = np.dtype(f"i{value.itemsize}")
    return (value.view(bits) + rng.integers(0, spread, rows).astype(bits)).view(value.dtype)


def _near_limits(rng, rows, dtype):
    limits, step = np.iinfo(dtype), rng.integers(0, 900, rows).astype(dtype)
    return _mixed(rng, rows, 0.5, dtype(limits.min) + step, dtype(limits.max) - step)


SCORES = {
    "constant": lambda rng, n: np.full(n, 0.25),
    "two values": lambda rng, n: rng.integers(0, 2, n) / 3,
    "few ties": lambda rng, n: rng.integers(0, n, n) / 7,
    "many ties": lambda rng, n: rng.integers(0, 300, n) / 7,
    "one dominant": lambda rng, n: _mixed(rng, n, 0.97, 0.5, rng.random(n)),
    "all but one row": lambda rng, n: np.where(np.arange(n) == n // 3, 0.75, 0.5),
    "both signs": lambda rng, n: rng.normal(size=n),
    "negative": lambda rng, n: -rng.exponential(size=n),
    "signed zeros": lambda rng, n: rng.choice([-0.0, 0.0, -5e-324, 5e-324], n),
    "zeros among others": lambda rng, n: _mixed(rng, n, 0.4, rng.choice([-0.0, 0.0], n), rng.normal(size=n)),
    "subnormals": lambda rng, n: rng.integers(-5000, 5000, n) * 5e-324,
    "outliers": lambda rng, n: _mixed(rng, n, 0.999, rng.random(n), rng.choice([-HUGE, HUGE, 1e200], n)),
    "every magnitude": lambda rng, n: rng.choice([-1, 1], n) * 10 ** rng.uniform(-320, 308, n),
    "saturated": lambda rng, n: 1 / (1 + np.exp(rng.normal(0, 40, n))),
    "neighbours": lambda rng, n: _neighbours(rng, n, np.float64(0.3), 3),
    "dense neighbours": lambda rng, n: _neighbours(rng, n, np.float64(-2.0), n),
    "neighbours among others": lambda rng, n: _mixed(
        rng, n, 0.9, _neighbours(rng, n, np.float64(0.3), 5000), rng.normal(0, 1e9, n)
    ),
    "rising": lambda rng, n: np.sort(rng.normal(size=n)),
    "falling": lambda rng, n: np.sort(rng.normal(size=n).round(3))[::-1],
    "periodic": lambda rng, n: np.arange(n) % 64 * 1000 + rng.random(n),
    "float32": lambda rng, n: rng.normal(size=n).astype(np.float32),
    "float32 neighbours": lambda rng, n: _neighbours(rng, n, np.float32(1 - 2**-20), 40),
    "float32 extremes": lambda rng, n: rng.choice(np.float32([-3.4e38, -1e-45, -0.0, 0, 1e-45, 3.4e38]), n),
    "float16": lambda rng, n: rng.normal(size=n).astype(np.float16),
    "long double": lambda rng, n: 1 + rng.integers(0, 5000, n) * np.finfo(np.longdouble).eps,
    "booleans": lambda rng, n: rng.random(n) < 0.3,
    "int8": lambda rng, n: rng.integers(-128, 128, n, np.int8),
    "int32 limits": lambda rng, n: _near_limits(rng, n, np.int32),
    "int64 limits": lambda rng, n: _near_limits(rng, n, np.int64),
    "uint64 limits": lambda rng, n: _near_limits(rng, n, np.uint64),
    "int64": lambda rng, n: rng.integers(-(2**63), 2**63, n),
    "uint64 around the sign bit": lambda rng, n: rng.integers(2**63 - 999, 2**63 + 999, n, np.uint64),
}
WEIGHTS = {
    "tiny": lambda rng, n: rng.random(n) * 1e-300,
    "huge": lambda rng, n: rng.random(n) * 1e290,
    "every magnitude": lambda rng, n: 10 ** rng.uniform(-100, 100, n),
    "one dominant": lambda rng, n: np.where(np.arange(n) == n // 2, 1e18, rng.random(n)),
    "nearly all zero": lambda rng, n: (np.arange(n) % (n // 40) == 0) * rng.random(n),
    "large integers": lambda rng, n: rng.integers(2**61, 2**62, n),
}


def _check(y, scores, w):
    for name, options in (
        ("roc_auc_score", {}),
        ("roc_auc_score", {"max_fpr": 0.2}),
        ("average_precision_score", {}),
    ):
        got, expected = (
            getattr(side, name)(y, scores, sample_weight=w, **options) for side in (fm, reference)
        )
        assert_close(got, expected, name, rtol=1e-10)
    got, expected = (
        side.confusion_matrix_at_thresholds(y, scores, sample_weight=w) for side in (fm, reference)
    )
    assert np.array_equal(got[4], expected[4]) and got[4].dtype == scores.dtype
    assert_close(got[1::2], expected[1::2], rtol=1e-10, atol=0)


@pytest.mark.parametrize("rows", [700, LARGE])
@pytest.mark.parametrize("name", SCORES)
def test_awkward_scores(name, rows):
    rng = np.random.default_rng(rows)
    scores = SCORES[name](rng, rows)
    y = rng.random(rows) < np.where(scores > scores[0], 0.6, 0.3)
    for w in (None, sample_weights(rows)):
        _check(y, scores, w)
        assert_close(
            fm.roc_curve(y, scores, sample_weight=w), reference.roc_curve(y, scores, sample_weight=w)
        )
        if rows < 1000:
            pairs = reference.roc_auc_score_quadratic(y, scores, sample_weight=w)
            assert_close(fm.roc_auc_score(y, scores, sample_weight=w), pairs)


@pytest.mark.parametrize(
    "name", ["constant", "one dominant", "neighbours among others", "rising", "int64 limits"]
)
def test_awkward_scores_over_many_ranges(name):
    rng, rows = np.random.default_rng(1), 2**20 + 11
    scores, y = SCORES[name](rng, rows), rng.random(rows) < 0.4
    for w in (None, rng.random(rows)):
        results = []
        for count in (1, 5):
            with threads(count):
                results.append(
                    [f(y, scores, sample_weight=w) for f in (fm.roc_auc_score, fm.average_precision_score)]
                )
        assert_same(*results)
        assert_close(results[0][0], reference.roc_auc_score(y, scores, sample_weight=w), rtol=1e-10)


@pytest.mark.parametrize("rows", [700, LARGE])
@pytest.mark.parametrize("name", WEIGHTS)
def test_extreme_weights(name, rows):
    rng = np.random.default_rng(rows)
    y = rng.random(rows) < 0.5
    _check(y, (y + rng.normal(size=rows)).round(4), WEIGHTS[name](rng, rows))


@pytest.mark.parametrize("positives", [[0], [LARGE - 1], slice(LARGE // 2, None), slice(1, None)], ids=str)
def test_lopsided_and_sorted_labels(positives):
    y = np.zeros(LARGE, np.int64)
    y[positives] = 1
    for scores in (np.arange(LARGE) / 7, np.random.default_rng(0).random(LARGE)):
        _check(y, scores, None)


def test_a_perfect_ranking_scores_exactly_one():
    for rows in (1000, LARGE):
        scores = np.random.default_rng(0).random(rows)
        for w in (None, np.random.default_rng(1).random(rows)):
            assert fm.roc_auc_score(scores > 0.3, scores, sample_weight=w) == 1
            assert fm.roc_auc_score(scores > 0.3, -scores, sample_weight=w) == 0
            assert 1 - 1e-12 < fm.average_precision_score(scores > 0.3, scores, sample_weight=w) <= 1
            assert [rates[-1] for rates in fm.roc_curve(scores > 0.3, scores, sample_weight=w)[:2]] == [1, 1]


@pytest.mark.parametrize(
    "name", ["constant", "signed zeros", "outliers", "float32 extremes", "int64 limits", "long double"]
)
@pytest.mark.parametrize("average", [None, "micro", "samples"])
def test_awkward_scores_in_columns(name, average):
    rng, rows = np.random.default_rng(2), 60 if average == "samples" else LARGE // 2
    scores, y = (
        SCORES[name](rng, 3 * rows).reshape(rows, 3),
        rng.permuted(np.tile([0, 1, 1], (rows, 1)), axis=1),
    )
    for function in ("roc_auc_score", "average_precision_score"):
        assert_close(*(getattr(side, function)(y, scores, average=average) for side in (fm, reference)))
