"""Several metrics at once: in one call, in batches or on a cluster, with groups and intervals."""

import sys

from fastmetrics._formulas.metrics import Metric, metric, metric_names
from fastmetrics._formulas.user_metrics import count_metric, function_metric, row_metric
from fastmetrics.evaluation._at_thresholds import metric_at_thresholds
from fastmetrics.evaluation._board import Leaderboard
from fastmetrics.evaluation._evaluate import evaluate
from fastmetrics.evaluation._evaluator import Evaluator
from fastmetrics.evaluation._leaderboard import leaderboard
from fastmetrics.evaluation._report import Groups, Report
from fastmetrics.evaluation._resources import parse_size
from fastmetrics.evaluation._several import compare_evaluators, merge_on_dask
from fastmetrics.evaluation._threshold import Threshold, best_threshold
from fastmetrics.evaluation._warmup import warmup
from fastmetrics.evaluation.intervals.compare import compare
from fastmetrics.evaluation.intervals.comparison import Comparison
from fastmetrics.evaluation.intervals.paired import Difference

__all__ = [
    "Comparison",
    "Difference",
    "Evaluator",
    "Groups",
    "Leaderboard",
    "Metric",
    "Report",
    "Threshold",
    "best_threshold",
    "compare",
    "compare_evaluators",
    "count_metric",
    "evaluate",
    "function_metric",
    "leaderboard",
    "merge_on_dask",
    "metric",
    "metric_at_thresholds",
    "metric_names",
    "parse_size",
    "row_metric",
    "warmup",
]

# Pickles from 0.1.0, such as those of scorers, look for some of these names in a module that is gone.
sys.modules[f"{__name__}._compare"] = sys.modules[__name__]
