"""Every metric reads every dtype and memory layout as it reads plain 64-bit arrays."""

import numpy as np
import pytest

import fastmetrics as fm
from tests.metrics import METRICS, READERS, THOROUGH, assert_close, each, sample, sample_weights

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 300


def _strided(array):
    wide = np.full((len(array) * 3, *array.shape[1:]), 99, array.dtype)
    wide[::3] = array
    return wide[::3]


def _read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def _unaligned(array):
    result = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    result[...] = array
    assert not result.flags.aligned
    return result


def _field(array):
    records = np.zeros(array.shape, [("tag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


def _swapped(array):
    return array.astype(array.dtype.newbyteorder())


LAYOUTS = {
    "strided": _strided,
    "reversed": lambda array: array[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "read-only": _read_only,
    "unaligned": _unaligned,
    "field": _field,
    "swapped": _swapped,
    "column": lambda array: array.reshape(len(array), -1),
    "unmasked": lambda array: np.ma.array(array, mask=np.zeros(array.shape, bool)),
    "objects": lambda array: array.astype(object),
}


def _inputs(metric, rows=ROWS):
    return [*sample(metric.kind, rows), sample_weights(rows)][: 2 + metric.weighted]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    for metric in METRICS:
        inputs = _inputs(metric)
        expected, changed = metric(*inputs), [LAYOUTS[layout](array) for array in inputs]
        assert_close(metric(*changed), expected, metric.id)
        assert_close(metric(*changed[:2]), metric(*inputs[:2]), metric.id)
        for at in range(len(inputs)):
            assert_close(metric(*inputs[:at], changed[at], *inputs[at + 1 :]), expected, (metric.id, at))


@each(READERS)
def test_layouts_that_are_converted_a_chunk_at_a_time(metric):
    inputs = _inputs(metric, 2**18 + 1)
    changed = [
        _swapped(inputs[0])[::-1].copy()[::-1],
        _field(_swapped(inputs[1])),
        *map(_strided, inputs[2:]),
    ]
    assert_close(metric(*changed), metric(*inputs))


@pytest.mark.parametrize("rows", [70_001, 2**18 + 1])
def test_long_strided_vectors_give_the_same_bits(rows):
    (y, p), w = sample("real", rows), sample_weights(rows) / 3
    assert fm.mean_squared_error(_strided(y), p) == fm.mean_squared_error(y, p)
    backwards = LAYOUTS["reversed"](p)
    assert fm.r2_score(y, backwards, sample_weight=_strided(w)) == fm.r2_score(y, p, sample_weight=w)
    y[-1] = np.nan
    with pytest.raises(fm.InputError, match=f"row {rows - 1}"):
        fm.mean_squared_error(_strided(y), p)


def test_memory_maps(tmp_path):
    for index, metric in enumerate(METRICS):
        inputs = _inputs(metric)
        paths = [tmp_path / f"{index}-{at}.npy" for at in range(len(inputs))]
        for path, array in zip(paths, inputs):
            np.save(path, array)
        assert_close(metric(*(np.load(path, mmap_mode="r") for path in paths)), metric(*inputs), metric.id)


def test_one_weight_broadcast_to_every_row():
    for metric in METRICS:
        if metric.weighted:
            y, p = sample(metric.kind, ROWS)
            assert_close(metric(y, p, np.broadcast_to(1.0, ROWS)), metric(y, p), metric.id)


def _cast(array, dtype, probabilities):
    """The same kind of data in ``dtype``; unchanged if that cannot hold it."""
    dtype = np.dtype(dtype)
    if array.dtype.kind == "i":
        return array if dtype.kind == "b" and array.max() > 1 else array.astype(dtype)
    if dtype.kind == "f":
        return array if probabilities and array.ndim == 2 and dtype.itemsize < 4 else array.astype(dtype)
    if probabilities or dtype.kind == "b":
        return array
    return (1 + (array - array.min()) / np.ptp(array) * 120).astype(dtype)


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "g", ">i2", ">u4", ">f4"]
)
def test_dtypes(dtype):
    # Weights double the kernels to compile for these. Other dtypes check that integer weights are read rightly.
    weighted = THOROUGH or dtype not in ("i1", "i4", "i8")
    for metric in METRICS:
        inputs = [_cast(array, dtype, "probabilities" in metric.kind) for array in _inputs(metric)]
        for given in (inputs[:2], inputs) if weighted else (inputs[:2],):
            assert_close(metric(*given), metric.reference(*given), metric.id)


MIXED = [("u1", "f4"), ("u8", "i1")]
if THOROUGH:  # regression/test_numerics.py has this pair for each loop.
    MIXED.append(("f4", "i8"))


@pytest.mark.parametrize("dtypes", MIXED, ids="-".join)
def test_truth_and_prediction_of_different_dtypes(dtypes):
    for metric in METRICS:
        y, p = (_cast(*pair, "probabilities" in metric.kind) for pair in zip(_inputs(metric), dtypes))
        assert_close(metric(y, p), metric.reference(y, p), metric.id)
