"""Which classes an average takes in, when the prediction is scores."""

import numpy as np
import pytest

import fastmetrics as fm

Y, SCORES = [0, 2, 0, 2], np.array([[0.8, 0.1, 0.1], [0.1, 0.1, 0.8]] * 2)


@pytest.mark.parametrize(
    "name", ["jaccard_macro", "f1_macro", "precision_macro", "recall_macro", "average_precision"]
)
def test_a_class_does_not_count_only_because_it_has_a_column(name):
    evaluator = fm.Evaluator(name, labels=[0, 1, 2]).update(Y, SCORES, by=[1, 1, 1, 2])
    for report in (fm.evaluate(Y, SCORES, name, labels=[0, 1, 2], by=[1, 1, 1, 2]), evaluator.result()):
        assert (report[name], report.groups[name].tolist()) == (1, [1, 1])


def test_a_class_that_is_predicted_counts():
    scores = np.vstack([SCORES[:3], [0.1, 0.8, 0.1]])
    assert fm.evaluate(Y, scores, "recall_macro", labels=[0, 1, 2])["recall_macro"] == 0.5


@pytest.mark.parametrize("labels", [["yes"], ["no"], ["yes", "no"], ["no", "maybe", "yes"]])
def test_labels_choose_among_thresholded_scores_as_among_labels(labels):
    y, p = ["no", "no", "no", "yes", "yes"], np.array([0.1, 0.2, 0.7, 0.9, 0.4])
    of_scores = fm.evaluate(y, p, "f1_macro", threshold=0.5, pos_label="yes", labels=labels)
    of_labels = fm.evaluate(y, np.where(p > 0.5, "yes", "no"), "f1_macro", labels=labels)
    assert (dict(of_scores), of_scores.reasons) == (dict(of_labels), of_labels.reasons)
