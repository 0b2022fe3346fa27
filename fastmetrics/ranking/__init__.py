"""Metrics of the order of scores, under scikit-learn's names."""

from fastmetrics.ranking._areas import auc, average_precision_score, roc_auc_score
from fastmetrics.ranking._curves import (
    confusion_matrix_at_thresholds,
    det_curve,
    precision_recall_curve,
    roc_curve,
)
from fastmetrics.ranking._top_k import top_k_accuracy_score
from fastmetrics.ranking._within_rows import (
    coverage_error,
    dcg_score,
    label_ranking_average_precision_score,
    label_ranking_loss,
    ndcg_score,
)

__all__ = [
    "auc",
    "average_precision_score",
    "confusion_matrix_at_thresholds",
    "coverage_error",
    "dcg_score",
    "det_curve",
    "label_ranking_average_precision_score",
    "label_ranking_loss",
    "ndcg_score",
    "precision_recall_curve",
    "roc_auc_score",
    "roc_curve",
    "top_k_accuracy_score",
]
