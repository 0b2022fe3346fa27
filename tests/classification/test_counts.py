"""Label metrics where counts are huge, classes are many, or ``labels`` and ``pos_label`` choose among them."""

import math
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

import fastmetrics as fm
from tests import reference
from tests.metrics import LABEL_KINDS, METRICS, assert_close, each, sample, sample_weights

TAKE_LABELS = [
    m for m in METRICS if "labels" in m.arguments and m.kind in (*LABEL_KINDS, "class_probabilities")
]


@pytest.mark.parametrize("spacing", [1, 10**9])
def test_a_hundred_thousand_classes_need_no_square_matrix(spacing):
    rng, classes = np.random.default_rng(0), 100_000
    y = rng.permutation(np.arange(3 * classes) % classes) * spacing
    p = np.where(rng.random(len(y)) < 0.5, y, rng.permutation(y))
    for name, options in [
        ("f1_score", {"average": "macro"}),
        ("f1_score", {"average": None, "sample_weight": sample_weights(len(y))}),
        ("balanced_accuracy_score", {}),
        ("matthews_corrcoef", {}),
        ("multilabel_confusion_matrix", {}),
    ]:
        assert_close(getattr(fm, name)(y, p, **options), getattr(reference, name)(y, p, **options), name)
        tracemalloc.start()
        try:
            getattr(fm, name)(y, p, **options)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert peak < 1000 * classes, name


@pytest.mark.parametrize("classes", [3, 16, 17, 64, 65, 256, 257, 1025, 1026])
@pytest.mark.parametrize("rows", [900, 2**18 + 7])
def test_numbers_of_classes(classes, rows):
    rng = np.random.default_rng(classes)
    y, p = np.sort(rng.integers(-1, classes - 1, (2, rows)))  # New classes keep arriving.
    for w in (None, sample_weights(rows)):
        for name in ("confusion_matrix", "multilabel_confusion_matrix", "cohen_kappa_score"):
            assert_close(*(getattr(side, name)(y, p, sample_weight=w) for side in (fm, reference)), name)


@each([metric for metric in METRICS if metric.kind == "multiclass"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_class_that_occurs_only_in_the_last_row(metric):
    for side, label in ((0, 70), (1, -(2**40))):
        pair = sample("multiclass", 2**18 + 1)
        pair[side][-1] = label
        assert_close(metric(*pair), metric.reference(*pair))


@pytest.mark.parametrize("big", [2**31, 2**53, 10**18])
def test_agreement_beside_one_huge_cell(big):
    y, p, (tn, fp, fn, tp) = [0, 0, 1, 1], [0, 1, 0, 1], (big, 2, 7, 11)
    covariance = tp * tn - fp * fn
    mcc = covariance / math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    kappa = Fraction(2 * covariance, (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))
    ratios = Fraction(tp * (fp + tn), fp * (tp + fn)), Fraction(fn * (fp + tn), tn * (tp + fn))
    for dtype in (int, float):
        w = np.array([tn, fp, fn, tp], dtype)
        assert_close(fm.matthews_corrcoef(y, p, sample_weight=w), mcc)
        for weights in (None, "linear", "quadratic"):
            assert_close(fm.cohen_kappa_score(y, p, sample_weight=w, weights=weights), kappa)
        assert_close(fm.class_likelihood_ratios(y, p, sample_weight=w), ratios)
        assert fm.multilabel_confusion_matrix(y, p, sample_weight=w)[0, 0].tolist() == [tp, fn]
        assert fm.binary_confusion(y, p, sample_weight=w, pos_label=0) == (tn, fn, fp, tp)
        assert_close(fm.zero_one_loss(y, p, sample_weight=w), Fraction(9, big + 20), atol=0)


@pytest.mark.parametrize(("dtype", "big"), [("f2", 2**11), ("f4", 2**25), ("u1", 255), ("i4", 2**31 - 1)])
def test_totals_outgrow_the_dtype_of_the_weights(dtype, big):
    y, w = [1] * 6 + [0], np.array([big] + [1] * 6, dtype)
    assert fm.confusion_matrix(y, y, sample_weight=w)[1, 1].item() == big + 5
    assert fm.multilabel_confusion_matrix(y, y, sample_weight=w)[1, 1, 1].item() == big + 5
    assert fm.precision_recall_fscore_support(y, y, sample_weight=w)[3][1].item() == big + 5
    assert fm.binary_confusion(y, y, sample_weight=w).tp == big + 5
    assert fm.confusion_matrix_at_thresholds(y, y, sample_weight=w)[3][0].item() == big + 5
    assert fm.accuracy_score(y, y, sample_weight=w, normalize=False) == big + 6


def test_totals_of_indicators_outgrow_int64():
    y, w = np.ones((3, 2), int), [2**62] * 3
    assert fm.multilabel_confusion_matrix(y, y, sample_weight=w)[0, 1, 1] == 3 * 2.0**62
    assert fm.precision_recall_fscore_support(y, y, sample_weight=w)[3][0] == 3 * 2.0**62
    assert fm.multilabel_confusion_matrix(y, y, sample_weight=w, samplewise=True)[0, 1, 1] == 2.0**63


def test_labels_are_not_narrowed_to_the_other_side():
    narrow = np.array([1, 2, 3], np.uint8)
    assert fm.accuracy_score(narrow, np.array([257, 2, 3 - 2**32])) == 1 / 3
    assert fm.accuracy_score(np.array([-1, 2], np.int8), np.array([255, 2], np.uint8)) == 1 / 2
    assert fm.accuracy_score(np.array([2**53 + 1, 2]), np.array([2.0**53, 2])) == 1 / 2
    assert fm.accuracy_score(np.array(["a", "b"]), np.array(["ab", "b"])) == 1 / 2
    assert fm.recall_score(narrow, narrow, labels=[258, 2], average=None, zero_division=0).tolist() == [0, 1]


def test_results_by_class_follow_labels():
    y, p = sample("multiclass", 200)
    order = [2, 0, 3, 1]
    for names in (np.array([5, 17, 400, 10**7]), np.array(["n", "o", "p", "q"])):
        given = {"y_true": names[y], "y_pred": names[p], "labels": names[order]}
        for function in (fm.precision_score, fm.recall_score, fm.f1_score, fm.jaccard_score):
            assert (function(**given, average=None) == function(y, p, average=None)[order]).all()
        assert (fm.confusion_matrix(**given) == fm.confusion_matrix(y, p)[np.ix_(order, order)]).all()
        assert (fm.multilabel_confusion_matrix(**given) == fm.multilabel_confusion_matrix(y, p)[order]).all()
        assert list(fm.classification_report(**given, output_dict=True))[:4] == list(map(str, names[order]))


def test_labels_give_a_matrix_its_shape():
    assert fm.confusion_matrix(["b"] * 4, ["b"] * 4, labels=["b", "a"]).tolist() == [[4, 0], [0, 0]]
    assert fm.multilabel_confusion_matrix([0], [0], labels=[1, 0]).tolist() == [
        [[1, 0], [0, 0]],
        [[0, 0], [0, 1]],
    ]
    assert fm.binary_confusion([0, 0], [0, 0]) == (0, 0, 0, 2)
    with pytest.warns(UserWarning, match="one label"):
        assert fm.confusion_matrix(["b"] * 4, ["b"] * 4).tolist() == [[4]]


@each([metric for metric in TAKE_LABELS if not metric.positive_is_one])
def test_labels_of_another_type_than_the_data(metric):
    y, p = sample(metric.kind, 50)
    with pytest.raises(ValueError, match="labels holds text"):
        metric(y, p, labels=np.unique(y).astype(str))
    with pytest.raises(ValueError, match="labels holds numbers"):
        metric(y.astype(str), p.astype(str) if metric.kind in LABEL_KINDS else p, labels=np.unique(y))


@each([metric for metric in TAKE_LABELS if metric.kind == "class_probabilities"])
def test_labels_of_columns_must_be_sorted_and_complete(metric):
    y, p = sample(metric.kind, 50)
    assert metric(y, p, labels=[0, 1, 2, 3]) == metric(y, p)
    if metric.function == "hinge_loss":  # scikit-learn takes its labels as a set, without a warning.
        assert metric(y, p, labels=[0, 2, 1, 3, 3]) == metric(y, p)
    else:
        with pytest.raises(ValueError, match="labels must be sorted"):
            metric(y, p, labels=[0, 2, 1, 3])
    with pytest.raises(ValueError, match="y_true has the label 3 at row 3"):
        metric(y, p, labels=[0, 1, 2, 4])


@each([metric for metric in METRICS if metric.positive_is_one])
def test_a_positive_label_that_is_neither_class(metric):
    for pos_label in (2, -1, "1"):
        with pytest.raises(ValueError, match=f"pos_label={pos_label!r} is not a valid label"):
            metric(*sample(metric.kind, 50), pos_label=pos_label)


@pytest.mark.parametrize(
    ("true", "pred", "names"),
    [
        (float, int, ["0.0", "1.0"]),
        (int, float, ["0", "1"]),
        (bool, int, ["False", "True"]),
        (int, bool, ["0", "1"]),
    ],
)
def test_a_report_spells_classes_as_the_truth_does(true, pred, names):
    y, p = sample("binary", 50)
    assert list(fm.classification_report(y.astype(true), p.astype(pred), output_dict=True))[:2] == names


def test_a_warning_points_at_the_caller():
    with pytest.warns(fm.UndefinedMetricWarning, match="no predicted rows") as caught:
        assert fm.precision_score([0, 1], [0, 0]) == 0
    assert caught[0].filename == __file__
