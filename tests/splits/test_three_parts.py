import numpy as np
import pandas as pd
import pytest

from fastmetrics.splits import train_validation_test_split as three

RNG, ROWS = np.random.default_rng(0), np.arange(1000)
CLASSES, TARGET, KEYS = RNG.geometric(0.4, 1000), RNG.lognormal(size=1000), RNG.integers(100, size=1000)
MODES = [
    {},
    {"shuffle": False},
    {"stratify": CLASSES},
    {"stratify": TARGET},
    {"groups": KEYS},
    {"groups": KEYS.astype(str), "shuffle": False},
    {"order_by": KEYS},
]


@pytest.mark.parametrize("options", MODES)
def test_parts_cover_the_rows_and_the_test_part_is_cut_first(options):
    parts = three(ROWS, validation_size=0.1, **options)
    assert np.array_equal(np.sort(np.concatenate(parts)), ROWS)
    slack = 20 if {"groups", "order_by"} & set(options) else 0
    assert np.allclose(list(map(len, parts)), [700, 100, 200], rtol=0, atol=slack)
    assert np.array_equal(three(ROWS, validation_size=333, **options)[2], parts[2])


@pytest.mark.parametrize("seed", range(5))
def test_shares_of_classes_and_quantiles(seed):
    for target, cells in ((CLASSES, CLASSES), (TARGET, TARGET.argsort().argsort() // 100)):
        counts = np.bincount(cells)
        parts = three(cells, stratify=target, random_state=seed)
        for part, share in zip(parts, (0.6, 0.2, 0.2)):
            assert np.abs(np.bincount(part, minlength=len(counts)) - share * counts).max() < 2


def test_no_group_is_on_two_sides():
    assert sum(len(set(part)) for part in three(KEYS, groups=KEYS)) == len(set(KEYS))
    with pytest.warns(UserWarning, match="1 validation and 1 test rows, where 200 and 200"):
        assert all(map(len, three(ROWS, groups=np.minimum(ROWS, 2))))


def test_time_runs_forward_and_frames_stay_frames():
    days = pd.Series(np.datetime64("2020-01-01") + KEYS)
    for times in (days, days.dt.tz_localize("UTC"), days.astype(str), KEYS / 7):
        train, validation, test = three(pd.DataFrame({"key": KEYS}), order_by=times)
        assert train.key.max() < validation.key.min() <= validation.key.max() < test.key.min()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"stratify": CLASSES, "groups": KEYS}, "cannot be combined"),
        ({"stratify": CLASSES, "shuffle": False}, "shuffle=True"),
        ({"validation_size": 0.5, "test_size": 0.5}, "training part empty"),
        ({"validation_size": 0}, "validation_size"),
        ({"groups": ROWS % 2}, "3 distinct"),
        ({"order_by": ["9/1/2024", "10/1/2024"] * 500}, "ISO 8601"),
        ({"order_by": np.where(ROWS == 7, np.nan, ROWS)}, "row 7"),
        ({"stratify": np.where(ROWS == 7, np.nan, TARGET)}, "row 7"),
    ],
)
def test_errors_name_the_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        three(ROWS, **options)
