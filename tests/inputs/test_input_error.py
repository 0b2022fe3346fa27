import pickle

import numpy as np
import pytest

import fastmetrics as fm

Y, P = [0, 1, 1], [0.2, 0.7, 0.9]
MATRIX = [[0.5, 0.3, 0.2], [0.1, 0.8, 0.1], [0.3, 0.3, np.inf]]
COUNTED = {"sample_weight": [1, 1.5, 1], "weights_are": "counts", "ci": 0.9}

# The problem, the argument, the row and the column of each call's error.
CASES = [
    (("missing", "y_pred", 1, None), lambda: fm.evaluate(Y, [0.2, np.nan, 0.9], "brier")),
    (("missing", "y_pred", 1, None), lambda: fm.mean_squared_error(Y, [0.2, None, 0.9])),
    (("missing", "y_true", 2, None), lambda: fm.accuracy_score(["a", "b", None], ["a", "b", "a"])),
    (("infinite", "y_pred", 2, 2), lambda: fm.evaluate([0, 1, 2], MATRIX, "accuracy")),
    (("not_probability", "pred_b", 2, None), lambda: fm.compare(Y, P, [0.2, 0.7, 2], "brier")),
    (("needs_threshold", "y_pred", 0, None), lambda: fm.evaluate(Y, [-1.0, 1, 1], "f1", y_pred_is="scores")),
    (("not_count", "sample_weight", 1, None), lambda: fm.evaluate(Y, P, "brier", **COUNTED)),
    (("third_class", "y_true", 2, None), lambda: fm.evaluate([0, 1, 2], P, "brier")),
    (("third_class", "y_true", None, None), lambda: fm.Evaluator("f1").update([0, 1, 2], Y)),
    (("unknown_class", "y_true", 2, None), lambda: fm.log_loss([0, 1, 3], np.eye(3), labels=[0, 1, 2])),
    (("needs_positive", "pos_label", None, None), lambda: fm.evaluate([2, 3, 3], P, "brier")),
    (("unknown_positive", "pos_label", None, None), lambda: fm.evaluate(Y, P, "brier", pos_label=5)),
    (("no_weight", "sample_weight", None, None), lambda: fm.accuracy_score(Y, Y, sample_weight=[0, 0, 0])),
    (("unknown_metric", "metrics", None, None), lambda: fm.metric("nothing")),
    (("invalid", "sample_weight", 0, None), lambda: fm.evaluate(P, P, "mae", sample_weight=[-1, 1, 1])),
]


@pytest.mark.parametrize(("expected", "call"), CASES, ids=[expected[0] for expected, _ in CASES])
def test_an_error_has_its_cause_and_place_as_data(expected, call):
    with pytest.raises(ValueError) as caught:
        call()
    error = pickle.loads(pickle.dumps(caught.value))
    assert type(error) is fm.InputError and str(error) == str(caught.value)
    assert (error.problem, error.argument, error.row, error.column) == expected


def test_an_evaluator_needs_a_metric_or_something_to_keep():
    evaluator = fm.Evaluator([], keep=["curves", "confusion"]).update(Y, P)
    evaluator = pickle.loads(pickle.dumps(evaluator))
    assert evaluator.best_threshold().value == 1 and evaluator.confusion().tp == 2
    assert dict(evaluator.result()) == {} and "3 rows" in repr(evaluator.result())
    with pytest.raises(ValueError, match="metrics is empty"):
        fm.Evaluator([])
