import numpy as np
import pytest
import sklearn.metrics

import fastmetrics as fm
from fastmetrics.evaluation._at_thresholds import _OF_COUNTS
from tests.metrics import assert_close

pytestmark = pytest.mark.filterwarnings("ignore")

RNG = np.random.default_rng(0)
Y, SCORES, WEIGHTS = RNG.integers(0, 2, 40), RNG.integers(0, 5, 40) / 4, RNG.integers(0, 4, 40) / 2


@pytest.mark.parametrize("w", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "name", [function.__name__ for function in _OF_COUNTS] + ["multilabel_confusion_matrix"]
)
def test_our_functions_give_what_scikit_learns_do(name, w):
    options = {"beta": 2, "average": "macro"} if name == "fbeta_score" else None
    ours, theirs = (
        module.metric_at_thresholds(Y, SCORES, getattr(module, name), sample_weight=w, metric_params=options)
        for module in (fm, sklearn.metrics)
    )
    assert [(a.shape, a.dtype) for a in ours] == [(a.shape, a.dtype) for a in theirs]
    assert_close(ours, theirs)


def test_any_other_function_gets_the_same_rows_in_the_same_order():
    def rows(y, p, sample_weight):
        return y, p, sample_weight

    y = np.arange(40) % 3
    ours, theirs = (
        m.metric_at_thresholds(y, SCORES, rows, sample_weight=WEIGHTS) for m in (fm, sklearn.metrics)
    )
    assert_close(ours, theirs)


def test_bad_input():
    for scores, w, function, message in [
        ([0.1, np.nan], None, max, "y_score has NaN"),
        ([0.1, 0.2], [1, -1], max, "negative"),
        ([0.1, 0.2], [0, 0], max, "sample_weight is zero"),
        ([0.1, 0.2], None, "f1", "metric_func"),
    ]:
        with pytest.raises(ValueError, match=message):
            fm.metric_at_thresholds([0, 1], scores, function, sample_weight=w)
