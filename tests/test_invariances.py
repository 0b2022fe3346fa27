"""What must not change a result, for every metric in the table."""

import numpy as np
import pytest

from fastmetrics import classification, clustering, ranking, regression
from tests.metrics import (
    LABEL_KINDS,
    METRICS,
    NAMED,
    READERS,
    SCORE_KINDS,
    THOROUGH,
    assert_close,
    assert_same,
    each,
    sample,
    sample_weights,
    threads,
)

pytestmark = pytest.mark.filterwarnings("error")

ALL = METRICS + NAMED
WEIGHTED = [metric for metric in ALL if metric.weighted]
OF_ALL_PAIRS = ("spearman", "kendall")
"""Their references take each pair of rows, so SciPy checks them at size in test_correlations.py."""
LARGE = 2**19 + 2**17 + 3


def test_the_table_covers_every_function():
    parts = (classification, clustering, ranking, regression)
    functions = {name for part in parts for name in part.__all__ if name.islower()}
    assert functions - {metric.function for metric in METRICS} == {"auc"}  # It takes a curve, not rows.


def _agrees_with_the_reference(metric, rows, weighted):
    y, p = sample(metric.kind, rows)
    w = sample_weights(rows) if weighted and metric.weighted else None
    assert_close(metric(y, p, w), metric.reference(y, p, w), f"{rows} rows, weighted: {weighted}", rtol=1e-10)


@each([metric for metric in ALL if metric.name not in OF_ALL_PAIRS])
def test_sizes_around_vector_and_block_edges(metric):
    for rows in (31, 32, 33, 1023, 1024, 1025, 8191, 8192, 8193):
        for weighted in (False, True):
            _agrees_with_the_reference(metric, rows, weighted)


@each([metric for metric in ALL if metric.name not in OF_ALL_PAIRS])
def test_sizes_around_chunk_edges(metric):
    columns = sample(metric.kind, 31)[1].size // 31  # Chunks count values, not rows.
    for edge in (2**17 // columns, 2**18 // columns):
        _agrees_with_the_reference(metric, edge, weighted=edge % 3 == 1)
        _agrees_with_the_reference(metric, edge + 1, weighted=edge % 3 != 1)


@each(READERS + NAMED)
def test_the_thread_count_changes_no_bit(metric):
    rows = LARGE if sample(metric.kind, 31)[1].ndim == 1 else 2**18 + 77
    y, p = sample(metric.kind, rows)
    for w in (None, sample_weights(rows) / 3)[: 1 + metric.weighted]:
        results = []
        for count in (1, 2, 5):
            with threads(count):
                results.append(metric(y, p, w))
        assert_same(results[1], results[0])
        assert_same(results[2], results[0])
    # The test above has the reference for two chunks. Which points the curve drops depends on how weights round.
    if THOROUGH and metric.function not in ("roc_curve", *OF_ALL_PAIRS):
        assert_close(results[0], metric.reference(y, p, w), rtol=1e-9, atol=1e-9 if metric.scales else 1e-12)


@each(ALL)
def test_row_order(metric):
    (y, p), w = sample(metric.kind, 3000), sample_weights(3000)
    for order in (np.random.default_rng(0).permutation(3000), p.reshape(3000, -1)[:, 0].argsort()):
        assert_close(metric(y[order], p[order]), metric(y, p))
        if metric.weighted:
            assert_close(metric(y[order], p[order], w[order]), metric(y, p, w))


@each(WEIGHTED)
def test_integer_weights_are_repeated_rows(metric):
    y, p = sample(metric.kind, 500)
    times = np.random.default_rng(0).integers(1, 5, 500)
    assert_close(metric(y, p, times), metric(y.repeat(times, axis=0), p.repeat(times, axis=0)))


@each(WEIGHTED)
def test_zero_weights_are_dropped_rows(metric):
    for rows in (500, 2**17 + 5000):
        (y, p), w = sample(metric.kind, rows), sample_weights(rows)
        kept = np.random.default_rng(0).random(rows) < 0.7
        kept[:40] = False
        assert_close(metric(y, p, w * kept), metric(y[kept], p[kept], w[kept]), rows)


@each([metric for metric in WEIGHTED if not metric.scales])
def test_the_unit_of_the_weights(metric):
    (y, p), w = sample(metric.kind, 500), sample_weights(500)
    for unit in (2.0**-700, 2.0**-40, 2.0**70, 2.0**700):
        assert_close(metric(y, p, w * unit), metric(y, p, w), unit)


@each([metric for metric in ALL if metric.symmetric])
def test_symmetry(metric):
    y, p = sample(metric.kind, 500)
    assert_close(metric(p, y), metric(y, p))


@pytest.mark.parametrize(
    "names",
    [
        np.array(["ant", "bee", "cicada", "żuk"]),
        np.array(["ant", "bee", "cicada", "żuk"], dtype=object),
        np.array([-7, -1, 0, 3]),
        np.array([2, 3, 4, 5]),
        np.array([256, 512, 2**32, 2**33]),
        np.array([-(2**63), -5, 10**12, 2**63 - 1]),
        np.array([0, 2**63, 2**64 - 2, 2**64 - 1], dtype=np.uint64),
        np.array([-128, 127, 126, -127], dtype=np.int8)[[0, 3, 2, 1]],
        np.array([-2.0, 5.0, 6.0, 1e15]),
    ],
    ids=lambda names: f"{names.dtype}:{names[0]}",
)
def test_renaming_the_classes_in_order(names):
    for metric in METRICS:
        if metric.kind in LABEL_KINDS + SCORE_KINDS:
            y, p = sample(metric.kind, 200)
            options = {"pos_label": names.tolist()[1]} if metric.positive_is_one else {}
            got = metric(names[y], names[p] if metric.kind in LABEL_KINDS else p, **options)
            assert_close(got, metric(y, p), metric.id)


@each(READERS + NAMED)
def test_inputs_are_not_modified(metric):
    for rows in (100, 2**18 + 1):
        inputs = [*sample(metric.kind, rows), sample_weights(rows)][: 2 + metric.weighted]
        copies = [array.copy() for array in inputs]
        results = metric(*copies[:2]), metric(*copies)
        assert all(map(np.array_equal, copies, inputs))
        for result in results:
            for part in result if isinstance(result, tuple) else [result]:
                assert not any(np.may_share_memory(part, array) for array in copies)
