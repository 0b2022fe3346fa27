"""Every metric reads the columns and frames of other libraries as it reads NumPy arrays."""

import collections
import enum
import functools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import fastmetrics as fm
from tests.metrics import LABEL_KINDS, METRICS, SCORE_KINDS, assert_close, sample, sample_weights

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 120
NAMES = np.array(["ant", "bee", "cicada", "żuk"])
SHUFFLED = ["żuk", "unused", "bee", "ant", "cicada"]
"""Categories in another order than their names', and one that no row has."""


def _pandas(array):
    return (pd.Series if array.ndim == 1 else pd.DataFrame)(array, index=np.arange(len(array))[::-1] * 2)


def _pandas_as(integers, floats):
    return lambda array: _pandas(array).astype(integers if array.dtype.kind == "i" else floats)


def _table(array):
    return pa.table({str(at): column for at, column in enumerate(array.reshape(len(array), -1).T)})


def _vectors(convert):
    return lambda array: convert(array) if array.ndim == 1 else _table(array)


class _ArrayOnly:
    """Has no shape, and gives an array when asked."""

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


CONTAINERS = {
    "array protocol": _ArrayOnly,
    "deque": collections.deque,
    "list": np.ndarray.tolist,
    "tuple of NumPy values": tuple,
    "nested column": lambda array: array.reshape(len(array), -1).tolist(),
    "pandas": _pandas,
    "pandas frame": pd.DataFrame,
    "pandas index": _vectors(pd.Index),
    "pandas array": _vectors(pd.array),
    "pandas objects": _pandas_as(object, object),
    "pandas nullable": _pandas_as("Int64", "Float64"),
    "pandas Arrow": _pandas_as("int64[pyarrow]", "double[pyarrow]"),
    "pandas categorical": _pandas_as("category", "category"),
    "pandas sparse": _pandas_as("Sparse[int64]", "Sparse[float64]"),
    "Polars": lambda array: pl.Series(array) if array.ndim == 1 else pl.DataFrame(array),
    "Polars frame": pl.DataFrame,
    "Polars chunks": _vectors(lambda a: pl.concat([pl.Series(a[:7]), pl.Series(a[7:])], rechunk=False)),
    "Polars array column": pl.Series,
    "Arrow": _vectors(pa.array),
    "Arrow slice": _vectors(lambda a: pa.array(np.r_[a[-3:], a])[3:]),
    "Arrow chunks": _vectors(lambda a: pa.chunked_array([a[:7], a[:0], a[7:]])),
    "Arrow dictionary": _vectors(lambda a: pa.array(a).dictionary_encode()),
    "Arrow table": _table,
}


def _reads(convert):
    for metric in METRICS:
        inputs = [*sample(metric.kind, ROWS), sample_weights(ROWS)][: 2 + metric.weighted]
        expected = metric(*inputs)
        assert_close(metric(*map(convert, inputs)), expected, metric.id)
        assert_close(metric(convert(inputs[0]), *inputs[1:]), expected, metric.id)


@pytest.mark.parametrize("container", CONTAINERS)
def test_numbers(container):
    _reads(CONTAINERS[container])


def test_tensors():
    torch = pytest.importorskip("torch")
    _reads(torch.tensor)
    _reads(lambda array: torch.tensor(array, requires_grad=array.dtype.kind == "f"))
    y, scores = sample("scores", ROWS)
    short = torch.tensor(scores).bfloat16()
    assert fm.roc_auc_score(torch.tensor(y).bool(), short) == fm.roc_auc_score(y, short.double().numpy())
    assert fm.accuracy_score(list(torch.tensor(y)), y) == 1


def _arrow_dictionary(text):
    return pa.DictionaryArray.from_arrays(pa.array(map(SHUFFLED.index, text), pa.int8()), SHUFFLED)


Insect = enum.Enum("Insect", {f"CLASS_{at}": name for at, name in enumerate(NAMES.tolist())}, type=str)

TEXT = {
    "enum members": lambda text: list(map(Insect, text)),
    "NumPy enum members": lambda text: np.array(list(map(Insect, text)), object),
    "list": np.ndarray.tolist,
    "nested column": lambda text: text[:, None].tolist(),
    "NumPy wide": lambda text: text.astype("U11"),
    "NumPy swapped": lambda text: text.astype(">U6"),
    "NumPy strided": lambda text: text.repeat(2)[::2],
    "NumPy objects": lambda text: text.astype(object)[:, None],
    "pandas": pd.Series,
    "pandas frame": pd.DataFrame,
    "pandas objects": lambda text: pd.Series(text, dtype=object),
    "pandas string": lambda text: pd.Series(text, dtype="string[python]"),
    "pandas Arrow": lambda text: pd.Series(text, dtype=pd.ArrowDtype(pa.string())),
    "pandas Arrow dictionary": lambda text: pd.Series(pd.arrays.ArrowExtensionArray(_arrow_dictionary(text))),
    "pandas categorical": lambda text: pd.Series(pd.Categorical(text, SHUFFLED, ordered=True)),
    "pandas bare categorical": pd.Categorical,
    "Polars": pl.Series,
    "Polars frame": pl.DataFrame,
    "Polars enum": lambda text: pl.Series(text, dtype=pl.Enum(SHUFFLED)),
    "Polars categorical": lambda text: pl.Series(text, dtype=pl.Categorical),
    "Arrow": pa.array,
    "Arrow large": lambda text: pa.array(text.tolist(), pa.large_string()),
    "Arrow view": lambda text: pa.array(text.tolist(), pa.string_view()),
    "Arrow chunks": lambda text: pa.chunked_array([text[:1], text[1:]]),
    "Arrow dictionary": _arrow_dictionary,
    "Arrow dictionaries": lambda text: pa.chunked_array(
        [pa.array(part).dictionary_encode() for part in (text[:3], text[3:])]
    ),
}
if hasattr(np.dtypes, "StringDType"):
    TEXT["NumPy variable width"] = lambda text: text.astype(np.dtypes.StringDType())


@pytest.mark.parametrize("container", TEXT)
def test_text_labels(container):
    convert = TEXT[container]
    for metric in METRICS:
        if metric.kind in LABEL_KINDS + SCORE_KINDS:
            y, p = sample(metric.kind, ROWS)
            options = {"pos_label": "bee"} if metric.positive_is_one else {}
            for pred in (convert(NAMES[p]), NAMES[p]) if metric.kind in LABEL_KINDS else [p]:
                assert_close(metric(convert(NAMES[y]), pred, **options), metric(y, p), metric.id)


def test_an_enum_member_as_the_positive_label():
    for metric in METRICS:
        if metric.positive_is_one:
            y, p = sample(metric.kind, ROWS)
            got = metric(NAMES[y], NAMES[p] if metric.kind == "binary" else p, pos_label=Insect.CLASS_1)
            assert_close(got, metric(y, p), metric.id)


@pytest.mark.parametrize("container", ["NumPy wide", "pandas categorical", "Polars enum", "Arrow chunks"])
def test_text_labels_over_several_chunks(container):
    y, p = sample("multiclass", 2**18 + 9)
    y = np.sort(y)[::-1]  # The first class in order appears last.
    got = fm.confusion_matrix(TEXT[container](NAMES[y]), TEXT[container](NAMES[p]))
    assert (got == fm.confusion_matrix(y, p)).all()


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        lambda flags: flags.astype(object),
        lambda flags: pd.Series(flags, dtype="boolean"),
        lambda flags: pd.Series(flags, dtype="bool[pyarrow]"),
        lambda flags: pd.Series(flags, dtype="category"),
        lambda flags: (flags.view(np.uint8) * np.uint8(255)).view(bool),
        pl.Series,
        pa.array,
    ],
)
def test_boolean_labels(convert):
    for metric in METRICS:
        if metric.kind in ("binary", "scores", "probabilities"):
            y, p = sample(metric.kind, ROWS)
            pred = convert(p == 1) if metric.kind == "binary" else p
            assert_close(metric(convert(y == 1), pred), metric(y, p), metric.id)
    y, p = sample("probabilities", ROWS)
    for function in (fm.log_loss, fm.brier_score_loss, functools.partial(fm.top_k_accuracy_score, k=1)):
        assert function(convert(y == 1), np.c_[1 - p, p]) == function(y, np.c_[1 - p, p])


def _stored_zeros(dense):
    matrix = scipy.sparse.csr_array(np.ones_like(dense))
    matrix.data[:] = dense.ravel()
    return matrix


@pytest.mark.parametrize(
    "convert",
    [
        scipy.sparse.csr_matrix,
        scipy.sparse.csc_array,
        scipy.sparse.coo_array,
        scipy.sparse.lil_matrix,
        lambda dense: scipy.sparse.csr_array(dense.astype(bool)),
        lambda dense: scipy.sparse.csr_array(dense[:, ::-1].astype(float))[:, ::-1],
        _stored_zeros,
    ],
)
def test_sparse_indicators(convert):
    for metric in METRICS:
        if metric.kind.startswith("indicator") and "dcg" not in metric.function:  # Gains are no indicators.
            (y, p), w = sample(metric.kind, ROWS), sample_weights(ROWS)
            truth = convert(y)
            stored = truth.nnz
            pairs = [(truth, p), (truth, convert(p)), (y, convert(p))] if p.dtype == int else [(truth, p)]
            for pair in pairs:
                assert_close(metric(*pair), metric(y, p), metric.id)
                assert_close(metric(*pair, w), metric(y, p, w), metric.id)
            assert truth.nnz == stored
