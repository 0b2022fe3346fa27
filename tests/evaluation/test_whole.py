"""An evaluator takes a batch wholly or not at all, and never takes one that it cannot report or save."""

import linecache
import sys
import warnings
from itertools import count

import numpy as np
import pytest

import fastmetrics as fm
from tests.evaluation.cases import assert_same_reports
from tests.metrics import THOROUGH, sample

METRICS = ["roc_auc", "log_loss", "f1", "r2"]
FILES = (
    "_evaluator.py",
    "_totals.py",
    "_staging.py",
    "mergeable.py",
    "store.py",
    "stored.py",
    "_group_index.py",
    "numbering.py",
    "stream.py",
)


def interrupted(call, at_line):
    """Run ``call``, with Ctrl-C before the ``at_line``-th line of the code that holds state. Whether that came."""
    lines = count()

    def trace(frame, event, argument):
        if event == "line" and next(lines) == at_line and "with self._lock" not in source_of(frame):
            raise KeyboardInterrupt
        return trace if frame.f_code.co_filename.endswith(FILES) else None

    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return next(lines) > at_line


def source_of(frame):
    """A real interrupt cannot come between a ``with`` block and its exit, but one from a tracer can."""
    return linecache.getline(frame.f_code.co_filename, frame.f_lineno)


@pytest.mark.parametrize("step", ["staged", "update", "merge", "result"])
def test_ctrl_c_at_any_line(step):
    (y, p), by = sample("probabilities", 40), np.arange(40) % 5
    added = {
        "staged": (y, p, by + 2),
        "update": (y == 1, p, by + 3),
        "merge": (y, p, by + 3),
        "result": None,
    }[step]

    def prepared():
        return fm.Evaluator(METRICS, memory_limit=2000).update(y, p, by=by).update(y, p, by=by + 1)

    def act(evaluator):
        if step == "result":
            return evaluator.result()
        return evaluator.merge(other) if step == "merge" else evaluator.update(*added[:2], by=added[2])

    other = fm.Evaluator(METRICS).update(y, p, by=by + 3)
    before, done = prepared().result(), prepared()
    act(done)
    after = done.result()
    for line in count(0, 2 if THOROUGH else 7):
        evaluator = prepared()
        came = interrupted(lambda evaluator=evaluator: act(evaluator), line)
        report = evaluator.result()
        assert_same_reports(report, before if report.rows == before.rows else after)
        if not came:
            break
    assert line > 10 and report.rows == after.rows


def test_a_warning_comes_with_its_batch_and_never_with_the_result():
    evaluator = fm.Evaluator("log_loss", labels=[0, 1, 2]).update([0], [[0.5, 0.25, 0.25]])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(UserWarning, match="sum to one"):
            evaluator.update([0], [[0.5, 0.5, 0.5]])
        assert evaluator.result().rows == 1


def test_a_long_scale_of_grades_costs_groups_nothing():
    by = np.arange(400).repeat(2)
    evaluator = fm.Evaluator("kappa(weights='linear')", labels=np.arange(1000))
    assert evaluator.update([0, 9] * 400, [0, 9] * 400, by=by).result().groups["kappa"].tolist() == [1] * 400


def test_keep_serves_methods_that_no_metric_needs():
    y, p = sample("probabilities", 50)
    evaluator = fm.Evaluator("log_loss", keep=["confusion", "curves"]).update(y, p)
    assert list(evaluator.result()) == ["log_loss"]
    assert evaluator.confusion() == fm.binary_confusion(y, p, threshold=0.5)
    assert evaluator.best_threshold() == fm.best_threshold(y, p)


def test_y_pred_can_be_declared_to_be_scores():
    assert fm.evaluate([0, 1], [0.2, 0.4], "recall", y_pred_is="scores")["recall"] == 0
    with pytest.raises(ValueError, match="row 1.*need a threshold"):
        fm.Evaluator("recall", y_pred_is="scores").update([0, 1], [0.2, 4])
