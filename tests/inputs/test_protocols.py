"""Containers that are known only by a protocol, arrays on a device, and half precision."""

import pickle

import numpy as np
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics._inputs.precision import BFLOAT16, rounded
from tests.metrics import METRICS, assert_close, sample, sample_weights

pytestmark = pytest.mark.filterwarnings("error")


class DLPackOnly:
    def __init__(self, array):
        self._array = np.array(array)

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return (1, 0)


class OnDevice(DLPackOnly):
    """Says that it lies on a GPU, and leaves it only when asked for a copy on the host."""

    @property
    def shape(self):
        return self._array.shape

    def __array__(self, dtype=None, copy=None):
        raise TypeError("No implicit copy to the host.")

    def __dlpack__(self, *, dl_device=None, **options):
        if dl_device != (1, 0):
            raise BufferError("This memory is on the device.")
        return self._array.copy().__dlpack__()

    def __dlpack_device__(self):
        return (2, 0)


def _arrow(array):
    if isinstance(array, np.ndarray) and array.ndim == 2:
        return pa.record_batch({str(at): column for at, column in enumerate(array.T)})
    return pa.record_batch(array) if isinstance(array, dict) else pa.array(array)


class ArrowArray:
    def __init__(self, array):
        self._data = _arrow(array)

    def __arrow_c_array__(self, requested_schema=None):
        return self._data.__arrow_c_array__(requested_schema)


class ArrowStream:
    def __init__(self, array):
        data = _arrow(array)
        join = pa.chunked_array if isinstance(data, pa.Array) else pa.Table.from_batches
        self._data = join([data[:1], data[1:]])

    def __arrow_c_stream__(self, requested_schema=None):
        return self._data.__arrow_c_stream__(requested_schema)


class OneTimeStream(ArrowStream):
    def __arrow_c_schema__(self):
        return (getattr(self._data, "schema", None) or self._data.type).__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema=None):
        stream, self._data = self._data.__arrow_c_stream__(requested_schema), self._data[:0]
        return stream


def _torch():
    return pytest.importorskip("torch")


CONTAINERS = {
    "DLPack": DLPackOnly,
    "device": OnDevice,
    "list of DLPack rows": lambda array: list(map(DLPackOnly, array)),
    "list of device rows": lambda array: list(map(OnDevice, array)),
    "Arrow array": ArrowArray,
    "Arrow stream": ArrowStream,
    "list of tensors": lambda array: list(_torch().tensor(array, requires_grad=array.dtype.kind == "f")),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_metric(container):
    for metric in METRICS:
        inputs = [*sample(metric.kind, 40), sample_weights(40)][: 2 + metric.weighted]
        assert_close(metric(*map(CONTAINERS[container], inputs)), metric(*inputs), metric.id)


@pytest.mark.parametrize("container", CONTAINERS)
def test_evaluation_and_splits(container):
    arrays = (*sample("probabilities", 40), np.arange(40) % 4)
    results = []
    for y, p, keys in (arrays, map(CONTAINERS[container], arrays)):
        evaluator = fm.Evaluator("roc_auc").update(y, p, by=keys).update(y, p, by=keys)
        results.append(
            [
                fm.evaluate(y, p, ["roc_auc", "f1"], by=[keys, y]).to_dict(),
                fm.evaluate(y, p, "brier", ci=0.9, cluster=keys).to_dict(),
                evaluator.result().to_dict(),
                [test.tolist() for _, test in fm.StratifiedGroupKFold(2).split(p, y, keys)],
                fm.train_test_split(np.arange(40), p, stratify=y, random_state=0)[0].tolist(),
                fm.fold_ids_by_key(keys, 9).tolist(),
            ]
        )
    assert results[0] == results[1]


@pytest.mark.parametrize(
    "offer", [ArrowArray, ArrowStream, OneTimeStream, lambda data: pa.table(data).to_reader()]
)
def test_an_offered_table_keeps_its_names_and_its_nulls(offer):
    by = offer({"id": [2**60 + 1, None, 2**60], "land": ["a", "b", None]})
    groups = fm.evaluate([0, 0, 0], [1, 2, 3], "mae", by=by).groups
    assert groups["id"].tolist() == [2**60, 2**60 + 1, None] and groups["land"].tolist() == [None, "a", "b"]
    assert fm.evaluate(["a", "b"], offer({"b": [0.1, 0.8], "a": [0.9, 0.2]}), "accuracy")["accuracy"] == 1


def test_a_stream_is_read_once():
    y, p = sample("binary", 40)
    assert fm.f1_score(OneTimeStream(y), OneTimeStream(p)) == fm.f1_score(y, p)
    report = fm.Evaluator("f1").update(OneTimeStream(y), OneTimeStream(p), by=OneTimeStream(y)).result()
    assert report.to_dict() == fm.evaluate(y, p, "f1", by=y).to_dict()


def test_containers_that_cannot_be_read():
    with pytest.raises(ValueError, match="y_true is a list of tensors with different shapes"):
        fm.mean_squared_error([DLPackOnly([1, 2]), DLPackOnly([3])], [1, 2, 3])
    with pytest.raises(ValueError, match="y_true cannot be read through DLPack"):
        fm.mean_squared_error(DLPackOnly(["a"]), [1])


def _marked(values):
    return np.float32([rounded(value, BFLOAT16) for value in values]).view(BFLOAT16)


HALVES = {
    "bfloat16 without PyTorch": _marked,
    "bfloat16": lambda values: _torch().tensor(values).bfloat16(),
    "list of bfloat16": lambda values: list(_torch().tensor(values).bfloat16()),
    "float16": lambda values: _torch().tensor(values).half(),
}


@pytest.mark.parametrize("half", HALVES)
def test_half_precision_is_cut_in_its_dtype(half):
    y, scores = [0, 1], HALVES[half]([0.3, 0.9])  # Both kinds round 0.3 up.
    assert fm.binary_confusion(y, scores, threshold=0.3).fp == 0
    assert fm.evaluate(y, scores, "accuracy", threshold=0.3, by=[0, 1]).groups["accuracy"].tolist() == [1, 1]
    evaluator = fm.Evaluator("accuracy", threshold=0.3)
    for batch in [np.float32([0.3, 0.9]), scores, scores, scores, np.float32([0.3, 0.3001])] * 2:
        evaluator.update(y, batch)
    assert evaluator.result()["accuracy"] == 1


@pytest.mark.parametrize("half", HALVES)
def test_the_best_threshold_separates_neighbouring_halves(half):
    step = 2.0**-11 if half == "float16" else 2.0**-8
    y, scores = [0, 1], HALVES[half]([0.5 + step, 0.5 + 2 * step])  # Their midpoint rounds to the higher.
    evaluator = fm.Evaluator("roc_auc").update(y, scores).update(y, scores).update(y, scores)
    found = [fm.best_threshold(y, scores), evaluator.best_threshold()]
    found.append(pickle.loads(pickle.dumps(evaluator)).best_threshold())
    assert [best.threshold for best in found] == [0.5 + step] * 3


@pytest.mark.parametrize("half", HALVES)
def test_half_precision_probabilities_need_only_sum_to_one_in_their_dtype(half):
    rows = [HALVES[half](np.roll([0.7, 0.2, 0.1], shift).tolist()) for shift in range(3)]
    scores = np.stack(rows).view(BFLOAT16) if isinstance(rows[0], np.ndarray) else rows
    assert fm.roc_auc_score([0, 1, 2], scores, multi_class="ovr") == 1
    assert fm.log_loss([0, 1, 2], scores) == pytest.approx(-np.log(0.7), abs=0.01)


def test_rounding_to_bfloat16():
    # Each bfloat16 from 1 to 2, and the ties between them, which go to the even one.
    for n in range(128):
        low, high = 1 + n / 128, 1 + (n + 1) / 128
        assert rounded(-low, BFLOAT16) == -low
        assert rounded(low + 1 / 256, BFLOAT16) == (high if n % 2 else low)
        assert rounded(low + 1 / 255, BFLOAT16) == high
    assert rounded(1e39, BFLOAT16) == 1e39
