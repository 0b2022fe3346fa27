"""Splitters inside scikit-learn, their errors, and taking rows from containers."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import sklearn
from sklearn import model_selection
from sklearn.base import BaseEstimator, ClassifierMixin

from fastmetrics import splits
from fastmetrics.splits._rows import take_rows

X = np.random.default_rng(0).normal(size=(24, 2))
Y, GROUPS = np.arange(24) % 2, np.arange(24) // 4
OPTIONS = {
    name: {"n_splits": 3, "random_state": 0} if "Shuffle" in name or "Repeated" in name else {}
    for name in splits.__all__
    if name.endswith(("Fold", "Split", "Out"))
} | {
    "PredefinedSplit": {"test_fold": np.arange(24) % 3},
    "LeavePOut": {"p": 1},
    "LeavePGroupsOut": {"n_groups": 2},
    "RepeatedKFold": {"n_repeats": 2, "random_state": 0},
}


class Fingerprint(ClassifierMixin, BaseEstimator):
    """Its score depends on each row of both parts, and costs nothing."""

    def fit(self, X, y):
        self.total_ = X[:, 0].sum()
        return self

    def score(self, X, y):
        return self.total_ + X[:, 1].sum()


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("name", OPTIONS)
def test_as_cv_after_pickling(name, routing):
    extra = {"groups": GROUPS} if "Group" in name else {}

    def scores(module):
        cv = pickle.loads(pickle.dumps(getattr(module, name)(**OPTIONS[name])))
        search = model_selection.GridSearchCV(Fingerprint(), {}, cv=cv).fit(X, Y, **extra)
        given = {"params": extra} if routing else extra
        return search.best_score_, *model_selection.cross_val_score(Fingerprint(), X, Y, cv=cv, **given)

    with sklearn.config_context(enable_metadata_routing=routing):
        assert scores(splits) == scores(model_selection)


def test_repr():
    assert repr(splits.KFold(3)) == "KFold(n_splits=3, random_state=None, shuffle=False)"
    assert repr(splits.LeaveOneOut()) == "LeaveOneOut()"
    assert len(repr(splits.PredefinedSplit(np.arange(999) % 2))) < 100


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: splits.KFold(1), "n_splits"),
        (lambda: splits.KFold(random_state=0), "shuffle=True"),
        (lambda: splits.KFold(25).split(X), "number of rows"),
        (lambda: splits.KFold().split(X, Y[1:]), "different lengths"),
        (lambda: splits.KFold(shuffle=True, random_state=-1).split(X), "random_state"),
        (lambda: splits.ShuffleSplit().split(range(2**32)), "can be shuffled"),
        (lambda: splits.StratifiedKFold().split(X, X[:, 0]), "continuous"),
        (lambda: splits.GroupKFold().split(X), "groups is None"),
        (lambda: splits.GroupKFold(7).split(X, Y, GROUPS), "7 groups"),
        (lambda: splits.GroupKFold(2).split(X[:3], groups=["a", None, "b"]), "missing value at row 1"),
        (lambda: splits.TimeSeriesSplit(gap=-1), "gap"),
        (lambda: splits.PredefinedSplit([0.5, 1]), "whole"),
        (lambda: splits.PredefinedSplit([0, 1]).split(X), "different lengths"),
        (lambda: splits.train_test_split(X, train_size=0.01), "training part empty"),
    ],
)
def test_errors_name_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        list(call())


def test_warnings():
    with pytest.warns(UserWarning, match="ignored by KFold"):
        splits.KFold().split(X, groups=GROUPS)
    with pytest.warns(UserWarning, match="least populated"):
        next(splits.StratifiedKFold().split(X, np.arange(24) < 2))


@pytest.mark.parametrize(
    "wrap",
    [
        np.array,
        np.asfortranarray,
        np.ma.array,
        np.ndarray.tolist,
        scipy.sparse.csr_array,
        lambda rows: pd.DataFrame(rows, index=np.arange(24)[::-1]),
        pl.DataFrame,
        lambda rows: pa.table({"a": rows[:, 0], "b": rows[:, 1]}),
        lambda rows: pytest.importorskip("torch").tensor(rows),
    ],
)
def test_taken_rows_keep_their_container(wrap):
    data = wrap(X)
    for indices in ([5, 0, 5], Y == 1):
        part = take_rows(data, indices)
        assert type(part) is type(data)
        part = part.toarray() if scipy.sparse.issparse(part) else part
        assert np.array_equal(np.asarray(part), X[indices])


def test_taking_many_rows():
    data, at = np.arange(400_000).reshape(-1, 2), np.random.default_rng(0).permutation(200_000)
    assert np.array_equal(take_rows(data, at), data[at])
    assert np.array_equal(take_rows(data, -at), data[-at])
    with pytest.raises(IndexError):
        take_rows(data, at + 1)
