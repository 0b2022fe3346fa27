"""Metrics of predicted labels and probabilities, under scikit-learn's names, and ``binary_confusion``."""

import sys

from fastmetrics.classification._agreement import (
    accuracy_score,
    balanced_accuracy_score,
    class_likelihood_ratios,
    cohen_kappa_score,
    hamming_loss,
    matthews_corrcoef,
    zero_one_loss,
)
from fastmetrics.classification._binary import BinaryConfusion, binary_confusion
from fastmetrics.classification._d2 import d2_brier_score, d2_log_loss_score
from fastmetrics.classification._f_scores import f1_score, fbeta_score, precision_recall_fscore_support
from fastmetrics.classification._hinge import hinge_loss
from fastmetrics.classification._matrices import confusion_matrix, multilabel_confusion_matrix
from fastmetrics.classification._precision_recall import jaccard_score, precision_score, recall_score
from fastmetrics.classification._probabilities import brier_score_loss, calibration_curve, log_loss
from fastmetrics.classification._report import classification_report

__all__ = [
    "BinaryConfusion",
    "accuracy_score",
    "balanced_accuracy_score",
    "binary_confusion",
    "brier_score_loss",
    "calibration_curve",
    "class_likelihood_ratios",
    "classification_report",
    "cohen_kappa_score",
    "confusion_matrix",
    "d2_brier_score",
    "d2_log_loss_score",
    "f1_score",
    "fbeta_score",
    "hamming_loss",
    "hinge_loss",
    "jaccard_score",
    "log_loss",
    "matthews_corrcoef",
    "multilabel_confusion_matrix",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
    "zero_one_loss",
]

# Pickles from 0.1.0, such as those of scorers, look for some of these names in a module that is gone.
sys.modules[f"{__name__}._rates"] = sys.modules[__name__]
