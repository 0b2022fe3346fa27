"""Splitters with scikit-learn's exact indices, hold-out splits, fold ids and cross-validation."""

from fastmetrics.splits.exhaustive import LeavePGroupsOut, LeavePOut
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
from fastmetrics.splits.protocol import (
    CrossValidation,
    NestedCrossValidation,
    Selection,
    cross_evaluate,
    nested_cross_evaluate,
    select_model,
)
from fastmetrics.splits.shuffled import GroupShuffleSplit, ShuffleSplit, StratifiedShuffleSplit

__all__ = [
    "CrossValidation",
    "GroupKFold",
    "GroupShuffleSplit",
    "KFold",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "LeavePGroupsOut",
    "LeavePOut",
    "NestedCrossValidation",
    "PredefinedSplit",
    "RepeatedKFold",
    "RepeatedStratifiedKFold",
    "Selection",
    "ShuffleSplit",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
    "cross_evaluate",
    "fold_ids",
    "fold_ids_by_key",
    "nested_cross_evaluate",
    "select_model",
    "train_test_split",
    "train_validation_test_split",
]
