import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

from fastmetrics.splits import fold_ids, fold_ids_by_key

WORDS = ["", "a", "ab", "user-17", "user-18", "größe", "数据", "🙂🙂🙂🙂"]


def test_outputs_never_change():
    assert fold_ids(12, 3).tolist() == [0, 0, 1, 2, 2, 1, 1, 0, 2, 0, 2, 1]
    assert fold_ids(10**12, 100, random_state=7, start=10**11, stop=10**11 + 8).tolist() == [
        61,
        61,
        79,
        1,
        32,
        50,
        41,
        0,
    ]
    assert fold_ids_by_key([0, 1, 2, -1, 2**40, 2**64 - 2], 100).tolist() == [6, 77, 74, 5, 25, 0]
    assert fold_ids_by_key(WORDS, 100, random_state=7).tolist() == [0, 30, 31, 66, 3, 32, 50, 92]


@pytest.mark.parametrize("rows", [2, 3, 5, 64, 65, 1000, 16_385, 600_001])
def test_folds_are_even_and_slices_agree(rows):
    for folds in {min(rows, count) for count in (2, 7, 49, 256, 257, 70_000)}:
        ids = fold_ids(rows, folds)
        assert ids.dtype == np.min_scalar_type(folds - 1)
        counts = np.bincount(ids)
        assert len(counts) == folds
        assert np.ptp(counts) <= 1
        assert np.array_equal(fold_ids(rows, folds, start=rows // 3, stop=rows - 1), ids[rows // 3 : -1])


def assert_unrelated(a, b):
    table = np.bincount(a.astype(int) * (int(b.max()) + 1) + b).reshape(int(a.max()) + 1, -1)
    assert 1e-5 < stats.chi2_contingency(table).pvalue < 1 - 1e-5  # Too even is a pattern as well.


@pytest.mark.parametrize("folds", [4, 5])
@pytest.mark.parametrize("kind", ["rows", "integers", "text"])
def test_no_pattern_by_position_or_seed(kind, folds):
    rows = np.arange(200_000)
    keys = rows.astype("U6") if kind == "text" else rows
    ids, other = (
        fold_ids(len(rows), folds, random_state=seed)
        if kind == "rows"
        else fold_ids_by_key(keys, folds, random_state=seed)
        for seed in (0, 1)
    )
    assert_unrelated(ids, other)
    for lag in (1, 2, 10, 512, 1024):
        assert_unrelated(ids[lag:], ids[:-lag])
    for position in (rows % 5, rows % 512, rows // 512, rows // 20_000):
        assert_unrelated(ids, position)


def test_every_small_assignment_is_equally_likely():
    counts = np.unique(
        [fold_ids(6, 3, random_state=seed) for seed in range(4000)], axis=0, return_counts=True
    )[1]
    assert len(counts) == 90
    assert stats.chisquare(counts).pvalue > 1e-4


def test_a_key_has_one_fold_in_any_container():
    numbers = np.arange(100)
    typed = [numbers.astype(dtype) for dtype in ("u1", ">i4", "u8", "f4", "O")]
    words = np.array(WORDS)
    text = [
        words.astype(">U30"),
        words.astype("O"),
        np.char.encode(words),
        pl.Series(WORDS, dtype=pl.Categorical),
    ]
    for keys, forms in ((numbers.tolist(), typed), (WORDS, text)):
        want = fold_ids_by_key(keys, 200)
        for form in (
            *forms,
            np.array(keys),
            pd.Series(keys),
            pd.Categorical(keys),
            pl.Series(keys),
            pa.array(keys),
        ):
            assert np.array_equal(fold_ids_by_key(form, 200), want)
        assert np.array_equal(fold_ids_by_key(keys[:3], 200), want[:3])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fold_ids(3, 4), "n_rows"),
        (lambda: fold_ids(9, 3, stop=10), "stop"),
        (lambda: fold_ids(9, 3, random_state=None), "random_state"),
        (lambda: fold_ids_by_key([1, None], 3), "missing value at row 1"),
        (lambda: fold_ids_by_key(pl.Series([1, None]), 3), "missing value at row 1"),
        (lambda: fold_ids_by_key([1.5], 3), "whole number"),
        (lambda: fold_ids_by_key(np.array([2.0**60]), 3), "rounded"),
        (lambda: fold_ids_by_key([2**70], 3), "64 bits"),
        (lambda: fold_ids_by_key(["a", 1], 3), "mixed"),
    ],
)
def test_errors_name_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
