"""A function, ``evaluate`` and ``Evaluator`` accept and refuse the same input, and agree on its value."""

import decimal
import math
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import sklearn.metrics

import fastmetrics as fm
from fastmetrics._inputs.matrices import is_matrix
from tests.metrics import CLASSES, METRICS, Metric, assert_close, each, sample, sample_weights

ROWS = 24
REFUSED = "refused"

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("sums_read_float64")]

NAMED = [metric for metric in METRICS if metric.name] + [
    Metric("accuracy_score", "indicators", {}, "accuracy"),
    Metric("f1_score", "indicators", {"average": "macro"}, "f1_macro"),
    Metric("roc_auc_score", "class_probabilities", {"multi_class": "ovr"}, "roc_auc"),
    Metric("roc_auc_score", "indicator_scores", {}, "roc_auc"),
    Metric("average_precision_score", "class_probabilities", {}, "average_precision"),
    Metric("r2_score", "outputs", {}, "r2"),
]


def with_entry(value):
    """Put one odd value into a column."""

    def change(column):
        column = column.astype(float if isinstance(value, float) else object)
        column.flat[-1] = value
        return column

    return change


def by_dimensions(of_vector, of_matrix):
    return lambda column: of_vector(column) if column.ndim == 1 else of_matrix(column)


def named_columns(matrix):
    return {f"c{j}": column for j, column in enumerate(matrix.T)}


CHANGES = {
    "list": np.ndarray.tolist,
    "tuple": lambda column: tuple(column.tolist()),
    "pandas": by_dimensions(pd.Series, pd.DataFrame),
    "nullable pandas": lambda column: pd.DataFrame(column).convert_dtypes(),
    "categorical": by_dimensions(pd.Categorical, pd.DataFrame),
    "polars": by_dimensions(pl.Series, pl.DataFrame),
    "arrow": by_dimensions(pa.array, lambda matrix: pa.table(named_columns(matrix))),
    "sparse": lambda column: scipy.sparse.csr_array(column.reshape(ROWS, -1)),
    "generator": lambda column: (value for value in column),
    "dictionary": lambda column: dict(enumerate(column)),
    "none": lambda column: None,
    "scalar": lambda column: column.flat[0],
    "objects": lambda column: column.astype(object),
    "float32": lambda column: column.astype(np.float32),
    "long double": lambda column: column.astype(np.longdouble),
    "big-endian": lambda column: column.astype(column.dtype.newbyteorder(">")),
    "complex": lambda column: column.astype(complex),
    "text": lambda column: column.astype(str),
    "strided": lambda column: np.repeat(column, 2, axis=0)[::2],
    "unmasked": np.ma.array,
    "masked": lambda column: np.ma.masked_equal(column, column.flat[0]),
    "one column": lambda column: column.reshape(ROWS, -1)[:, :1],
    "three dimensions": lambda column: column.reshape(ROWS, -1, 1),
    "shorter": lambda column: column[1:],
    "empty": lambda column: column[:0],
    "NaN": with_entry(math.nan),
    "infinity": with_entry(math.inf),
    "negative": with_entry(-2.0),
    "fraction": with_entry(0.25),
    "seven": with_entry(7.0),
    "missing": with_entry(None),
    "word": with_entry("word"),
    "decimal": with_entry(decimal.Decimal(1)),
}
WEIGHT_CHANGES = CHANGES | {
    "integers": lambda w: np.ceil(w).astype(np.int8),
    "booleans": lambda w: w > 0.5,
    "all zero": np.zeros_like,
    "two columns": lambda w: np.c_[w, w],
}
NUMBERS = [0, 1, 2, 0.5, 1.5, -1, np.float32(0.5), np.int64(3), True, math.inf, math.nan, "1", None]
OPTIONS = {
    "beta": NUMBERS,
    "alpha": NUMBERS,
    "power": NUMBERS,
    "offset": NUMBERS,
    "k": NUMBERS,
    "max_fpr": NUMBERS,
    "adjusted": [True, False, np.True_, 1, 2, "yes", None],
    "weights": [None, "linear", "quadratic", "cubic", 1],
    "pos_label": [0, 1, True, np.int64(0), 1.0, 2, "1"],
}


def other_forms():
    """Whole inputs, each of which some metric takes."""
    for kind in ("multiclass", "probabilities", "class_probabilities", "indicators", "outputs"):
        yield kind, sample(kind, ROWS)
    y, p = sample("probabilities", ROWS)
    yield "two columns", (y, np.c_[1 - p, p])
    yield "one-hot truth and a vector", (np.eye(2)[y], p)
    yield "classes 1 and 2", (y + 1, p)
    yield "three classes and a vector", (np.arange(ROWS) % 3, p)
    y, p = sample("class_probabilities", ROWS)
    yield "one-hot truth", (np.eye(CLASSES)[y], p)


class Difference(NamedTuple):
    """Where a function keeps to scikit-learn and not to ``evaluate``. Both fields are patterns."""

    metrics: str
    cases: str


OF_LABELS = (
    "accuracy|balanced_accuracy|hamming_loss|zero_one_loss|kappa|mcc|(precision|recall|f1|fbeta|jaccard).*"
)
ONLY_FUNCTIONS_REFUSE = {
    "no weight at all, where evaluate gives NaN and a reason": Difference(".*", "weights: all zero"),
    "columns of scores as predicted labels": Difference(OF_LABELS, "class_probabilities|two columns"),
    "two columns for two classes": Difference("roc_auc|average_precision|hinge_loss", "two columns"),
    "multiclass AUC without multi_class, with max_fpr, or of rows that do not sum to 1": Difference(
        "roc_auc", "class_probabilities|max_fpr=.*|prediction: (decimal|fraction|negative|seven)"
    ),
    "a one-hot truth in top-k": Difference("top_k_accuracy", "one-hot truth"),
    "several outputs": Difference(
        "max_error|.*_deviance|d2_tweedie", "class_probabilities|indicators|outputs|one-hot truth"
    ),
}
ONLY_FUNCTIONS_ACCEPT = {
    "any two classes without pos_label": Difference(
        "roc_auc|average_precision|(d2_)?(log_loss|brier)|hinge_loss", "truth: text|classes 1 and 2"
    ),
    "a vector of scores in top-k": Difference("top_k_accuracy", "probabilities|classes 1 and 2"),
    "bad labels where two classes, or indicators, do not need them": Difference(
        "precision|recall|f1|fbeta|jaccard|(d2_)?brier|roc_auc", r"labels=\[(|'a'|0.5)\]"
    ),
    "unsorted labels in the hinge loss": Difference("hinge_loss", r"labels=\[3, 2, 1, 0\]"),
    "a one-hot truth beside a vector": Difference("(d2_)?log_loss", "one-hot truth and a vector"),
}


def outcome(call, refusals=ValueError):
    try:
        return call()
    except refusals:
        return REFUSED


def agree(first, second):
    if REFUSED in (first, second):
        return first == second
    return first == pytest.approx(second, rel=1e-9, nan_ok=True)


def is_listed(differences, metric, case):
    return any(
        re.fullmatch(listed.metrics, metric.name) and re.fullmatch(listed.cases, case)
        for listed in differences.values()
    )


def assert_one_way(metric, case, y, p, w=None, **options):
    """Give the same arguments to all three."""
    settings = {name: options[name] for name in ("pos_label", "labels") if name in options}
    # An average is part of the name.
    of_metric = {k: v for k, v in (metric.options | options).items() if k not in ("average", *settings)}

    def by_evaluate():
        return fm.evaluate(y, p, fm.metric(metric.name, **of_metric), sample_weight=w, **settings)[
            metric.name
        ]

    def by_evaluator():
        told = settings
        if is_matrix(p) and not is_matrix(y):  # A stream must be told the classes of its columns.
            told = {"labels": fm.Evaluator("accuracy").update(y, y).classes} | settings
        evaluator = fm.Evaluator(fm.metric(metric.name, **of_metric), **told)
        for _ in range(2):  # A small batch after the first is checked by other code.
            evaluator.update(y, p, sample_weight=w)
        return evaluator.result()[metric.name]

    direct, whole = outcome(lambda: metric(y, p, w, **options)), outcome(by_evaluate)
    if metric.name not in ("median_absolute_error", "d2_absolute_error", "d2_pinball"):  # They need all rows.
        assert agree(outcome(by_evaluator), whole), case
    if (direct == REFUSED) == (whole == REFUSED):
        no_baseline_loss = metric.name == "d2_pinball" and options.get("alpha") in (0, 1)
        assert agree(np.nan if no_baseline_loss else direct, whole), case
        return
    listed = ONLY_FUNCTIONS_REFUSE if direct == REFUSED else ONLY_FUNCTIONS_ACCEPT
    assert is_listed(listed, metric, case), f"{case}: the function gives {direct}, and evaluate {whole}"
    theirs = outcome(lambda: metric.of(sklearn.metrics, y, p, w, **options), (ValueError, ZeroDivisionError))
    assert (theirs == REFUSED) == (direct == REFUSED), f"{case}: scikit-learn does not force this"


@each(NAMED)
def test_the_same_truths_and_predictions(metric):
    y, p = sample(metric.kind, ROWS)
    for name, change in CHANGES.items():
        assert_one_way(metric, f"truth: {name}", change(y), p)
        assert_one_way(metric, f"prediction: {name}", y, change(p))


@each(NAMED)
def test_the_same_shapes(metric):
    for name, (y, p) in other_forms():
        assert_one_way(metric, name, y, p)


@each([metric for metric in NAMED if metric.weighted])
def test_the_same_weights(metric):
    y, p = sample(metric.kind, ROWS)
    for name, change in WEIGHT_CHANGES.items():
        assert_one_way(metric, f"weights: {name}", y, p, change(sample_weights(ROWS)))


def options_of(metric):
    """The options that both forms take. The functions ignore ``pos_label`` beyond two classes."""
    names = [option for option in OPTIONS if option in metric.arguments]
    two_classes = metric.kind in ("binary", "scores", "probabilities")
    return [option for option in names if option != "pos_label" or two_classes]


@each([metric for metric in NAMED if options_of(metric)])
def test_the_same_options(metric):
    y, p = sample(metric.kind, ROWS)
    for option in options_of(metric):
        for value in OPTIONS[option]:
            assert_one_way(metric, f"{option}={value!r}", y, p, **{option: value})


# In a call with several metrics, labels is there for the averages: those of all rows stay as they are.
OF_ALL_ROWS = [
    ("kappa", "multiclass"),
    ("log_loss", "probabilities"),
    ("d2_log_loss", "probabilities"),
    ("hinge_loss", "scores"),
]


@each([m for m in NAMED if "labels" in m.arguments and (m.name, m.kind) not in OF_ALL_ROWS])
def test_the_same_labels(metric):
    y, p = sample(metric.kind, ROWS)
    for labels in ([0, 1], [1, 0], [0, 1, 2, 3], [3, 2, 1, 0], [0, 1, 2, 3, 9], [], ["a"], [0.5]):
        assert_one_way(metric, f"labels={labels}", y, p, labels=labels)


@each(NAMED)
def test_no_rows_are_refused(metric):
    y, p = (column[:0] for column in sample(metric.kind, ROWS))
    with pytest.raises(ValueError, match="empty"):
        metric(y, p)
    with pytest.raises(ValueError, match="empty"):
        fm.evaluate(y, p, fm.metric(metric.name, **({"beta": 2} if "beta" in metric.options else {})))


@pytest.mark.parametrize(
    "weights",
    [
        None,
        np.arange(ROWS),
        sample_weights(ROWS),
    ],
    ids=["none", "integers", "floats"],
)
@pytest.mark.parametrize(("kind", "threshold"), [("binary", None), ("scores", 0.5)])
def test_confusion_counts_have_the_same_type(kind, threshold, weights):
    y, p = sample(kind, ROWS)
    direct = fm.binary_confusion(y, p, threshold=threshold, sample_weight=weights)
    streamed = fm.Evaluator("f1", threshold=threshold).update(y, p, sample_weight=weights).confusion()
    assert_close(streamed, direct)
    assert list(map(type, streamed)) == list(map(type, direct))
