"""Each deliberate difference from scikit-learn in docs/migration.md: what it does, and what we do."""

import math
import re
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.exceptions
import sklearn.metrics as sk
from scipy.sparse import csr_array

import fastmetrics as fm
from tests.metrics import assert_close

Y, P, SCORES = [0, 1, 1, 0], [0, 1, 0, 0], [0.2, 0.9, 0.4, 0.5]
INDICATORS, COLUMNS = np.array([[1, 0], [0, 1], [1, 1]]), [[0.2, 0.8], [0.3, 0.7], [0.5, 0.5]]

pytestmark = pytest.mark.filterwarnings("ignore")

REFUSED = {
    "negative weight": (lambda m: m.accuracy_score(Y, P, sample_weight=[1, 1, -1, 1]), "negative"),
    "negative output weight": (
        lambda m: m.mean_squared_error(INDICATORS, COLUMNS, multioutput=[2, -1]),
        "negative",
    ),
    "masked entry": (lambda m: m.mean_squared_error(np.ma.array(Y, mask=P), Y), "masked"),
    "absent pos_label": (lambda m: m.roc_curve(Y, SCORES, pos_label=2), "not a valid label"),
    "pos_label of another type": (lambda m: m.f1_score(["a"], ["a"]), "not a valid label"),
    "labels of another type": (lambda m: m.f1_score(Y, P, labels=["a"], average=None), "holds text"),
    "fractional labels": (lambda m: m.f1_score(Y, P, labels=[0.5], average=None), "whole numbers"),
    "no labels": (lambda m: m.f1_score(Y, P, labels=[], average=None), "empty"),
    "repeated labels": (lambda m: m.confusion_matrix(Y, P, labels=[1, 1, 0]), "distinct"),
    "unsorted labels": (lambda m: m.log_loss([0, 1, 1], COLUMNS, labels=[1, 0]), "sorted"),
    "other indicators": (
        lambda m: m.f1_score(2 * INDICATORS - 1, 1 - 2 * INDICATORS, average="macro"),
        "0 and 1",
    ),
    "two classes in a row": (lambda m: m.log_loss(INDICATORS, COLUMNS), "exactly one class"),
    "numbers as text": (lambda m: m.mean_squared_error(["1", "2"], [1, 3]), "real numbers"),
    "durations": (
        lambda m: m.mean_absolute_error(np.array(Y, "m8[s]"), np.array(P, "m8[s]")),
        "real numbers",
    ),
    "one class, two columns": (lambda m: m.roc_auc_score([1, 1, 1], COLUMNS), "positive class's column"),
    "names that partly match": (
        lambda m: m.log_loss(["a", "b", "b"], pd.DataFrame(COLUMNS, columns=["b", "other"])),
        "Rename the columns",
    ),
    "a hinge label that is not listed": (lambda m: m.hinge_loss(Y, SCORES, labels=[1, 2]), "not in labels"),
    "one class, no weight": (lambda m: m.roc_auc_score([1], [0.5], sample_weight=[0]), "zero in every row"),
}
ACCEPTED = {
    "column of weights": (lambda m: m.accuracy_score(Y, P, sample_weight=[[1], [1], [2], [1]]), 3 / 5),
    "two columns in top-k": (lambda m: m.top_k_accuracy_score([0, 1, 1], COLUMNS, k=1), 2 / 3),
    "one-hot truth with labels": (
        lambda m: m.log_loss(np.eye(2), np.full((2, 2), 0.5), labels=[0, 1]),
        math.log(2),
    ),
    "a named class that the truth lacks": (
        lambda m: m.log_loss(["a"], pd.DataFrame({"b": [0.75], "a": [0.25]})),
        math.log(4),
    ),
    "sparse truth for coverage": (lambda m: m.coverage_error(csr_array(INDICATORS), COLUMNS), 5 / 3),
    "a column of cluster ids": (lambda m: m.rand_score(np.c_[Y], np.c_[P]), 1 / 2),
    "NaN for Jaccard": (lambda m: m.jaccard_score([0], [0], zero_division=math.nan), math.nan),
    "None for outputs": (lambda m: m.mean_squared_error(Y, P, multioutput=None), 1 / 4),
    "None for the positive": (lambda m: m.average_precision_score(Y, SCORES, pos_label=None), 5 / 6),
}


@pytest.mark.parametrize("case", REFUSED)
def test_only_we_refuse(case):
    call, message = REFUSED[case]
    call(sk)
    with pytest.raises(ValueError, match=message):
        call(fm)


@pytest.mark.parametrize("case", ACCEPTED)
def test_only_we_accept(case):
    call, expected = ACCEPTED[case]
    assert_close(call(fm), expected)
    with pytest.raises(ValueError):
        call(sk)


CORRECTED = {
    "only positive rows in the hinge loss": (lambda m: m.hinge_loss([1, 1], [2.0, 3.0]), 0),
    "ignored ties": (lambda m: m.ndcg_score([[1, 0]], [[5, 5]], k=1, ignore_ties=True), 0.5),
    "fractions in a contingency table": (
        lambda m: m.mutual_info_score(None, None, contingency=np.array([[1.5, 0.5], [0.5, 1.5]])),
        0.75 * math.log(1.5) + 0.25 * math.log(0.5),
    ),
    "float32": (lambda m: m.mean_absolute_error(np.float32([2**24, 1]), np.float32([0, 0])), 2**23 + 0.5),
    "columns named as classes": (
        lambda m: m.brier_score_loss(["a", "b"], pd.DataFrame({"b": [0, 1], "a": [1, 0]})),
        0,
    ),
    "outputs in another order": (
        lambda m: m.mean_absolute_error(pd.DataFrame({"a": Y, "b": P}), pd.DataFrame({"b": P, "a": Y})),
        0,
    ),
    "integer wrap": (lambda m: m.auc(np.uint8([0, 2]), np.uint8([200, 200])), 400),
    "int64 wrap": (lambda m: m.confusion_matrix(Y, Y, sample_weight=[2**62] * 4)[0, 0], 2.0**63),
    "narrow weights": (
        lambda m: m.accuracy_score(Y, Y, sample_weight=np.uint8([200] * 4), normalize=False),
        800,
    ),
    "weights with an index": (
        lambda m: m.label_ranking_average_precision_score(
            INDICATORS, COLUMNS, sample_weight=pd.Series([2, 1, 1], index=[2, 1, 0])
        ),
        3 / 4,
    ),
    "boolean weights": (lambda m: m.accuracy_score(Y, P, sample_weight=[True] * 4, normalize=False), 3),
    "constant truth": (lambda m: m.r2_score([0.1] * 3, [0.1, 0.1, 0.2]), 0),
    "cancellation": (
        lambda m: m.matthews_corrcoef([0, 0, 1, 1], [0, 1, 0, 1], sample_weight=[1e17, 1, 1, 3]),
        0.75,
    ),
}


@pytest.mark.parametrize("case", CORRECTED)
def test_only_our_number_is_right(case):
    call, expected = CORRECTED[case]
    assert call(fm) == pytest.approx(expected, rel=1e-12)
    assert call(sk) != pytest.approx(expected, rel=1e-12)


def test_no_division_by_zero():
    for call, expected in [
        (lambda m: m.d2_tweedie_score([2, 2], [1, 3]), math.nan),
        (lambda m: m.v_measure_score([0, 0], [0, 1], beta=0), 1),
    ]:
        assert_close(call(fm), expected)
        with pytest.raises(ZeroDivisionError):
            call(sk)


def test_regression_reads_huge_integers_as_float64():
    assert [m.max_error([2**60 + 1], [2**60]) for m in (sk, fm)] == [1, 0]


def test_results_are_float64_and_scalars_are_python_floats():
    y, p = np.float32(Y), np.float32(SCORES)
    assert [m.mean_squared_error(y, p, multioutput="raw_values").dtype for m in (sk, fm)] == ["f4", "f8"]
    types = [type(m.zero_one_loss(Y, P, sample_weight=SCORES, normalize=False)) for m in (sk, fm)]
    assert types == [np.float64, float]


def test_the_dtype_of_counts_does_not_depend_on_their_values():
    nothing = 0 * INDICATORS
    dtypes = [
        m.multilabel_confusion_matrix(nothing, nothing, sample_weight=[1, 2, 3]).dtype for m in (sk, fm)
    ]
    assert dtypes == ["i8", "f8"]
    assert [m.multilabel_confusion_matrix([0], [1]).dtype for m in (sk, fm)] == ["f8", "i8"]
    assert [m.classification_report([0], [1]).split()[-1] for m in (sk, fm)] == ["1.0", "1"]


def test_a_report_keeps_the_labels_of_a_nullable_column():
    y = pd.Series(Y, dtype="Int64")
    assert [next(iter(m.classification_report(y, y, output_dict=True))) for m in (sk, fm)] == ["0.0", "0"]


def _warns(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    return [warning.category for warning in caught]


def test_the_warning_is_our_own_class():
    assert _warns(lambda: fm.precision_score([0, 1], [0, 0])) == [fm.UndefinedMetricWarning]
    assert not issubclass(fm.UndefinedMetricWarning, sklearn.exceptions.UndefinedMetricWarning)


def test_warnings_follow_the_stand_ins():
    def undefined(m):
        return m.fbeta_score([0, 1], [0, 0], beta=0)

    def defined(m):
        return m.recall_score(INDICATORS, INDICATORS, average="samples", sample_weight=[1, 1, 0])

    assert _warns(lambda: undefined(fm)) and not _warns(lambda: undefined(sk))
    assert _warns(lambda: defined(sk)) and not _warns(lambda: defined(fm))


def test_a_bad_option_is_a_plain_value_error():
    for module in (sk, fm):
        with pytest.raises(ValueError, match="average") as caught:
            module.f1_score(Y, P, average="mean")
        assert isinstance(caught.value, TypeError) == (module is sk)


def test_deprecated_spellings_are_left_out():
    assert sk.log_loss(Y, y_pred=SCORES) == pytest.approx(fm.log_loss(Y, y_proba=SCORES))
    with pytest.raises(TypeError, match="y_pred"):
        fm.log_loss(Y, y_pred=SCORES)


def test_log_errors_take_an_offset():
    assert_close(fm.root_mean_squared_log_error([math.e], [1], offset=0), 1)
    with pytest.raises(TypeError, match="offset"):
        sk.root_mean_squared_log_error([math.e], [1], offset=0)


def test_the_page_places_every_name(pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "migration.md").read_text(encoding="utf-8")
    covered, missing = (
        set(re.findall(r"`(\w+)`", part)) & set(sk.__all__) for part in page.split("\n## ")[1:3]
    )
    assert covered == {name for name in sk.__all__ if hasattr(fm, name)}
    assert missing == set(sk.__all__) - covered
