"""Several metrics at once: in one call, in batches or on a cluster, with groups and intervals."""

from fastmetrics._formulas.metrics import Metric, metric
from fastmetrics.evaluation._compare import Difference, compare
from fastmetrics.evaluation._evaluate import evaluate
from fastmetrics.evaluation._evaluator import Evaluator
from fastmetrics.evaluation._report import Groups, Report
from fastmetrics.evaluation._threshold import Threshold, best_threshold
from fastmetrics.evaluation._warmup import warmup

__all__ = [
    "Difference",
    "Evaluator",
    "Groups",
    "Metric",
    "Report",
    "Threshold",
    "best_threshold",
    "compare",
    "evaluate",
    "metric",
    "warmup",
]
