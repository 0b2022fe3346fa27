import dask.array as da
import numpy as np
import pytest
from scipy import stats

import fastmetrics as fm
from tests.evaluation import twins
from tests.metrics import sample, sample_weights

NAMES = [*twins.OF_SCORES, "roc_auc(max_fpr=0.5)"]


@pytest.mark.parametrize("weighted", [False, True])
def test_ranges_in_memory_on_disk_and_on_dask(weighted):
    y, p = sample("scores", 200_000)
    p[(p > 0.3) & (p < 1.3)] = 0.5  # The interpolated points lie in a tie that is a range by itself.
    w, by = sample_weights(len(y)) if weighted else None, np.arange(len(y)) % 50 > 0
    spilled = fm.Evaluator(NAMES, memory_limit="1MB").update(y, p, sample_weight=w, by=by).result()
    on_dask = fm.evaluate(da.from_array(y, 70_000), p, NAMES, sample_weight=w, by=by)
    for report in (fm.evaluate(y, p, NAMES, sample_weight=w, by=by), spilled, on_dask):
        for name, twin in twins.OF_SCORES.items():
            expected = [twin(y[rows], p[rows], w[rows] if weighted else None) for rows in (..., ~by, by)]
            np.testing.assert_allclose([report[name], *report.groups[name]], expected, rtol=1e-12)


@pytest.mark.parametrize("weight", [1, 0.1, 1e-200])
def test_a_limit_that_is_met_up_to_rounding_is_met(weight):
    y, p, w = np.array([0] * 3 + [1] * 7 + [0] * 7 + [1] * 3), -np.arange(20.0), np.full(20, weight)
    metrics = [
        fm.metric("recall_at_precision", precision=0.1 * 7),
        fm.metric("precision_at_recall", recall=0.1 * 7),
        fm.metric("tpr_at_fpr", fpr=0.7 - 0.4),
        fm.metric("tpr_at_fpr", fpr=np.float32(0.3)),
    ]
    assert list(fm.evaluate(y, p, metrics, sample_weight=w).values()) == pytest.approx([0.7] * 4)
    assert fm.evaluate(y, p, "recall_at_precision(precision=0.71)")["recall_at_precision"] == 0


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([4, 3, 2, 1], [1, 1, 1, 1, 0, 1, 2]),
        ([1, 1, 1, 1], [0, 0.5, 0, 0, 0.5, 0, 1]),
        ([1, 2, 3, 4], [0, 0.5, 0, 1, 1, -1, 0]),
    ],
)
def test_perfect_constant_and_reversed_scores(scores, expected):
    assert list(fm.evaluate([1, 1, 0, 0], scores, list(twins.OF_SCORES)).values()) == expected


def test_groups_of_one_class_or_without_weight():
    groups = fm.evaluate([1, 0, 1], [1, 2, 3], NAMES, by=[0, 1, 2], sample_weight=[1, 1, 0]).groups
    only_positives = [1, 1, np.nan, np.nan, np.nan, np.nan, 1]
    found = np.array([groups[name] for name in twins.OF_SCORES]).T
    np.testing.assert_array_equal(found, [only_positives, [np.nan] * 7, [np.nan] * 7])


def test_a_group_whose_weights_would_underflow_gets_its_rate():
    w, by = np.repeat([1, 1e-170], 4), np.repeat([0, 1], 4)
    found = fm.evaluate([0, 1, 1, 0] * 2, [1, 3, 2, 2.5] * 2, "eer", sample_weight=w, by=by).groups["eer"]
    np.testing.assert_allclose(found, [0.5, 0.5], rtol=1e-12)


def test_the_top_of_a_lift_must_hold_rows():
    with pytest.raises(ValueError, match="fraction must be above 0"):
        fm.metric("lift", fraction=0)


def test_intervals_cover_with_five_positives():
    rng, samples = np.random.default_rng(0), 300
    y = np.tile(np.arange(100) < 5, samples)
    p, by = rng.normal(size=len(y)) + 1.5 * y, np.arange(len(y)) // 100
    truths = {
        "tpr_at_fpr(fpr=0.1)": stats.norm.sf(stats.norm.isf(0.1) - 1.5),
        "precision_at_recall(recall=0.5)": 2.5 / (2.5 + 95 * stats.norm.sf(1.5)),
    }
    groups = fm.evaluate(y, p, list(truths), by=by, ci=0.95, n_resamples=200).groups
    for key, truth in truths.items():
        assert np.mean((groups[f"{key}_low"] <= truth) & (truth <= groups[f"{key}_high"])) > 0.95


def test_ks_and_gini_agree_with_their_relatives():
    y, p = sample("scores", 300)
    report = fm.evaluate(y, p, ["ks", "gini", "roc_auc"], ci=0.95)
    assert report["ks"] == pytest.approx(stats.ks_2samp(p[y == 1], p[y == 0]).statistic)
    assert report.intervals["gini"] == pytest.approx([2 * end - 1 for end in report.intervals["roc_auc"]])
    found = fm.compare(y, p, p + np.sin(np.arange(300)), ["gini", "roc_auc"])
    assert found["gini"].p_value == pytest.approx(found["roc_auc"].p_value)
