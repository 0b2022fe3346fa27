"""Exact model-evaluation metrics and data splits on Numba kernels, with scikit-learn's names."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastmetrics._inputs.errors import InputError, UndefinedMetricWarning
    from fastmetrics._kernels.pool import get_num_threads, set_num_threads
    from fastmetrics.acceleration import *
    from fastmetrics.classification import *
    from fastmetrics.clustering import *
    from fastmetrics.evaluation import *
    from fastmetrics.ranking import *
    from fastmetrics.regression import *
    from fastmetrics.splits import *
else:
    _PARTS = (
        "acceleration",  # First, because it must be found without importing NumPy.
        "_kernels.pool",
        "_inputs.errors",
        "regression",
        "ranking",
        "classification",
        "clustering",
        "evaluation",
        "splits",
    )

    def __getattr__(name: str) -> object:
        """Import the part that has a name when it is first used, so that importing the package is free."""
        if name in __all__:
            for part in _PARTS:
                module = _import_module(f"fastmetrics.{part}")
                if hasattr(module, name):
                    return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module 'fastmetrics' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


__version__ = "0.1.0"

__all__ = [
    "Acceleration",
    "BinaryConfusion",
    "Comparison",
    "CrossValidation",
    "Difference",
    "Evaluator",
    "GroupKFold",
    "GroupShuffleSplit",
    "Groups",
    "InputError",
    "KFold",
    "Leaderboard",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "LeavePGroupsOut",
    "LeavePOut",
    "Metric",
    "NestedCrossValidation",
    "PredefinedSplit",
    "RepeatedKFold",
    "RepeatedStratifiedKFold",
    "Report",
    "Selection",
    "ShuffleSplit",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "Threshold",
    "TimeSeriesSplit",
    "UndefinedMetricWarning",
    "accelerate_sklearn",
    "accuracy_score",
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "auc",
    "average_precision_score",
    "balanced_accuracy_score",
    "best_threshold",
    "binary_confusion",
    "brier_score_loss",
    "calibration_curve",
    "class_likelihood_ratios",
    "classification_report",
    "cohen_kappa_score",
    "compare",
    "compare_evaluators",
    "completeness_score",
    "confusion_matrix",
    "confusion_matrix_at_thresholds",
    "count_metric",
    "coverage_error",
    "cross_evaluate",
    "d2_absolute_error_score",
    "d2_brier_score",
    "d2_log_loss_score",
    "d2_pinball_score",
    "d2_tweedie_score",
    "dcg_score",
    "det_curve",
    "evaluate",
    "explained_variance_score",
    "f1_score",
    "fbeta_score",
    "fold_ids",
    "fold_ids_by_key",
    "fowlkes_mallows_score",
    "function_metric",
    "get_num_threads",
    "hamming_loss",
    "hinge_loss",
    "homogeneity_completeness_v_measure",
    "homogeneity_score",
    "jaccard_score",
    "label_ranking_average_precision_score",
    "label_ranking_loss",
    "leaderboard",
    "log_loss",
    "matthews_corrcoef",
    "max_error",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "mean_gamma_deviance",
    "mean_pinball_loss",
    "mean_poisson_deviance",
    "mean_squared_error",
    "mean_squared_log_error",
    "mean_tweedie_deviance",
    "median_absolute_error",
    "merge_on_dask",
    "metric",
    "metric_at_thresholds",
    "metric_names",
    "multilabel_confusion_matrix",
    "mutual_info_score",
    "ndcg_score",
    "nested_cross_evaluate",
    "normalized_mutual_info_score",
    "pair_confusion_matrix",
    "parse_size",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "r2_score",
    "rand_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "root_mean_squared_error",
    "root_mean_squared_log_error",
    "row_metric",
    "select_model",
    "set_num_threads",
    "top_k_accuracy_score",
    "train_test_split",
    "train_validation_test_split",
    "v_measure_score",
    "warmup",
    "zero_one_loss",
]
