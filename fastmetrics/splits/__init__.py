"""Splitters with scikit-learn's exact indices, hold-out splits and fold ids."""

from fastmetrics.splits.fixed import LeaveOneGroupOut, LeaveOneOut, PredefinedSplit, TimeSeriesSplit
from fastmetrics.splits.holdout import train_test_split, train_validation_test_split
from fastmetrics.splits.ids import fold_ids, fold_ids_by_key
from fastmetrics.splits.kfold import (
    GroupKFold,
    KFold,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    StratifiedKFold,
)
from fastmetrics.splits.shuffled import GroupShuffleSplit, ShuffleSplit, StratifiedShuffleSplit

__all__ = [
    "GroupKFold",
    "GroupShuffleSplit",
    "KFold",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "PredefinedSplit",
    "RepeatedKFold",
    "RepeatedStratifiedKFold",
    "ShuffleSplit",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
    "fold_ids",
    "fold_ids_by_key",
    "train_test_split",
    "train_validation_test_split",
]
