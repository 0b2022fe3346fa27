"""Every splitter gives scikit-learn's indices, refuses what it refuses, and draws the same random numbers."""

from itertools import islice

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import model_selection

import fastmetrics as fm
from fastmetrics import splits
from fastmetrics._inputs.arrays import CHUNK

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FOLDS = ["KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold"]
REPEATED = ["RepeatedKFold", "RepeatedStratifiedKFold"]
SHUFFLED = ["ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit"]
FIXED = [
    "LeaveOneOut",
    "LeaveOneGroupOut",
    "LeavePOut",
    "LeavePGroupsOut",
    "TimeSeriesSplit",
    "PredefinedSplit",
]


def outcome(module, name, options, data, limit=None):
    try:
        return list(islice(getattr(module, name)(**options).split(*data), limit))
    except ValueError:
        return None


def assert_same(got, want, context=None):
    assert (got is None) == (want is None), context
    for ours, theirs in zip(got or (), want or (), strict=True):
        for part, expected in zip(ours, theirs, strict=True):
            assert part.dtype == np.int64
            assert np.array_equal(part, expected), context


def check(name, options, *data, limit=None):
    want = outcome(model_selection, name, options, data, limit)
    assert_same(outcome(splits, name, options, data, limit), want, options)
    return want is not None


def random_options(name, rng, rows):
    def one_of(*values):
        return values[rng.integers(len(values))]

    folds, seed = one_of(2, 3, 5, 5, 9, 17), int(rng.integers(2**32))
    if name in FOLDS:
        return {"n_splits": folds} | one_of({}, {"shuffle": True, "random_state": seed})
    if name in REPEATED:
        return {"n_splits": folds, "n_repeats": one_of(1, 3), "random_state": seed}
    if name in SHUFFLED:
        test, train = one_of(None, None, 0.25, 0.5, 7, rng.random()), one_of(None, None, 0.5, 0.7, 9)
        return {"n_splits": 3, "test_size": test, "train_size": train, "random_state": seed}
    if name.startswith("LeaveP"):
        return {"p" if name == "LeavePOut" else "n_groups": one_of(1, 2, 3, 11)}
    if name == "TimeSeriesSplit":
        sizes = {"max_train_size": one_of(None, 0, 4, 50), "test_size": one_of(None, 1, 6)}
        return {"n_splits": folds, "gap": one_of(0, 0, 1, 5), **sizes}
    return {"test_fold": rng.integers(-2, folds, rows) * one_of(1, 7)} if name == "PredefinedSplit" else {}


def random_labels(rng, rows, count):
    codes = [rng.integers(count, size=rows), np.arange(rows) % count, rng.geometric(1 / count, rows)]
    codes = codes[rng.integers(3)]
    forms = [codes, np.sort(codes), 5 - codes * 10**12, codes.astype(np.float32), codes.astype(str)]
    return forms[rng.integers(len(forms))]


@pytest.mark.parametrize("name", FOLDS + REPEATED + SHUFFLED + FIXED)
def test_random_cases(name):
    rng, accepted = np.random.default_rng(len(name)), 0
    cases = 60 if name == "StratifiedGroupKFold" else 150
    for _ in range(cases):
        rows = int(rng.integers(1, rng.choice([12, 100, 100, 700])))
        y = random_labels(rng, rows, rng.choice([1, 2, 3, 9]))
        groups = random_labels(rng, rows, rng.choice([2, 12, 30]))
        accepted += check(name, random_options(name, rng, rows), np.empty((rows, 1)), y, groups, limit=60)
    assert accepted > cases // 4


@pytest.mark.parametrize(
    ("classes", "folds"), [(1, 11), (2, 12), (8, 3), (21, 4), (150, 3), (300, 9), (1, 140)]
)
def test_stratified_group_ties_round_as_numpy_does(classes, folds):
    for seed in range(1 if folds > 100 else 3):
        rng = np.random.default_rng(seed)
        y = rng.permutation(np.arange(max(classes * folds, 300)) % classes)
        groups = rng.permutation(len(y)) % max(60, folds + 5)
        assert check("StratifiedGroupKFold", {"n_splits": folds}, y, y, groups)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("KFold", {"n_splits": 3}),
        ("KFold", {"n_splits": 3, "shuffle": True, "random_state": 1}),
        ("KFold", {"n_splits": 300, "shuffle": True, "random_state": 1}),
        ("StratifiedKFold", {"n_splits": 3, "shuffle": True, "random_state": 1}),
        ("StratifiedKFold", {"n_splits": 300}),
        ("GroupKFold", {"n_splits": 300}),
        ("ShuffleSplit", {"n_splits": 1, "random_state": 1}),
        ("StratifiedShuffleSplit", {"n_splits": 1, "random_state": 1}),
        ("GroupShuffleSplit", {"random_state": 1}),
        ("LeaveOneOut", {}),
        ("LeaveOneGroupOut", {}),
        ("LeavePOut", {"p": 2}),
        ("LeavePGroupsOut", {"n_groups": 2}),
        ("TimeSeriesSplit", {}),
    ],
)
def test_rows_spread_over_threads(name, options, threads):
    rng, rows, before = np.random.default_rng(0), 2 * CHUNK + 77, fm.get_num_threads()
    fm.set_num_threads(threads)
    try:
        assert check(name, options, np.empty(rows), *rng.integers([[3], [1000]], size=(2, rows)), limit=3)
    finally:
        fm.set_num_threads(before)


@pytest.mark.parametrize(("count", "tested"), [(6, 1), (6, 5), (45, 1), (256, 2)])
def test_many_or_few_groups_left_out(count, tested):
    groups = np.random.default_rng(0).permutation(700) % count
    assert check("LeavePGroupsOut", {"n_groups": tested}, np.empty(700), None, groups, limit=300)


@pytest.mark.parametrize("p", [1, 3, 11])
def test_every_choice_of_rows_to_the_last(p):
    assert check("LeavePOut", {"p": p}, np.empty(12))


def test_a_shuffle_that_takes_several_kernel_calls():
    X = np.empty(4_500_000, bool)
    assert check("ShuffleSplit", {"n_splits": 1, "random_state": 2}, X)
    assert check("KFold", {"n_splits": 20, "shuffle": True, "random_state": 2}, X, limit=1)


@pytest.mark.parametrize("kind", ["twister", "pcg", "global"])
@pytest.mark.parametrize("name", FOLDS + REPEATED + SHUFFLED)
def test_a_random_state_advances_identically(name, kind):
    y, groups = np.arange(1300) % 7, np.arange(1300) % 23

    def trace(module):
        np.random.seed(3)
        state = {"twister": np.random.RandomState(3), "pcg": np.random.RandomState(np.random.PCG64(3))}.get(
            kind
        )
        source = state or np.random
        splitter = getattr(module, name)(random_state=state, **({"shuffle": True} if name in FOLDS else {}))
        pending, parts = splitter.split(y, y, groups), []
        draws = [source.normal()]  # Leaves a second normal number waiting in the state.
        for split in islice(pending, 12):
            parts.append(split)
            draws.append(source.randint(2**31))
        return [*parts, next(splitter.split(y, y, groups))], [*draws, source.normal(), source.rand()]

    (got, our_draws), (want, their_draws) = trace(splits), trace(model_selection)
    assert_same(got, want)
    assert our_draws == their_draws


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        pd.Series,
        pl.Series,
        pa.array,
        lambda words: words.astype(object),
        lambda words: words[:, None],
        lambda words: pd.Categorical(words, categories=[*np.unique(words)[::-1], "unused"]),
    ],
)
@pytest.mark.parametrize("name", ["StratifiedGroupKFold", "StratifiedShuffleSplit", "LeaveOneGroupOut"])
def test_containers_of_labels(name, wrap):
    y, groups = np.random.default_rng(0).integers([[3], [12]], size=(2, 90)).astype("U2")
    options = {"random_state": 0} if "Shuffle" in name else {}
    want = list(getattr(model_selection, name)(**options).split(y, y, groups))
    assert_same(outcome(splits, name, options, (y, wrap(y), wrap(groups))), want)


def test_rows_of_a_label_matrix_are_classes():
    y = np.random.default_rng(0).choice([2, 10, -1], (400, 3))
    for labels in (y, y.tolist(), y > 2, y / 4, pd.DataFrame({"a": y[:, 0], "b": y[:, 1].astype(str)})):
        assert check("StratifiedShuffleSplit", {"test_size": 0.3, "random_state": 0}, y, labels)


def test_train_test_split():
    rng, accepted = np.random.default_rng(0), 0
    for _ in range(200):
        rows = int(rng.integers(1, 200))
        options = random_options("ShuffleSplit", rng, rows)
        del options["n_splits"]
        options["shuffle"] = bool(rng.random() < 0.8)
        options["stratify"] = random_labels(rng, rows, 3) if rng.random() < 0.5 else None
        arrays = np.arange(rows), rng.integers(99, size=(rows, 2))
        try:
            want = model_selection.train_test_split(*arrays, **options)
        except ValueError:
            with pytest.raises(ValueError):
                splits.train_test_split(*arrays, **options)
        else:
            assert_same([splits.train_test_split(*arrays, **options)], [want], options)
            accepted += 1
    assert accepted > 80
