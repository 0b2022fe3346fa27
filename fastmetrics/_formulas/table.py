"""The one table of metrics. Each row makes a recipe, and its keyword-only parameters are the metric's options."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from fastmetrics._formulas import baselines, counts, partitions, sums
from fastmetrics._formulas.recipe import Recipe
from fastmetrics._formulas.recipes import baselines as of_baselines
from fastmetrics._formulas.recipes import correlations, curve_points
from fastmetrics._formulas.recipes import counts as of_counts
from fastmetrics._formulas.recipes import partitions as of_partitions
from fastmetrics._formulas.recipes import queries as of_queries
from fastmetrics._formulas.recipes import ranks as of_ranks
from fastmetrics._formulas.recipes import sums as of_sums
from fastmetrics._formulas.recipes.counts import (
    NO_NEGATIVES,
    NO_POSITIVES,
    NONE_AT_ALL,
    likelihood_ratio,
    rate,
)
from fastmetrics._formulas.recipes.sums import mean_error, mean_loss
from fastmetrics._summaries.queries import measures
from fastmetrics._summaries.sums import losses
from fastmetrics._summaries.sums.hinge import HingeLoss
from fastmetrics._summaries.sums.kind import BrierLoss, LogLoss
from fastmetrics._summaries.whole_rows.kind import MedianErrors

TABLE: dict[str, Callable[..., Recipe]] = {
    # Of predicted labels. The rates that can be averaged over classes follow below.
    "accuracy": lambda: of_counts.share_of_rows(counts.accuracy, higher=True),
    "zero_one_loss": lambda: of_counts.share_of_rows(counts.zero_one_loss, higher=False),
    "hamming_loss": of_counts.hamming_loss,
    "balanced_accuracy": of_counts.balanced_accuracy,
    "mcc": lambda: of_counts.agreement(counts.matthews, "the truth or the prediction has only one class"),
    "kappa": of_counts.kappa,
    "youden": of_counts.youden,
    "fpr": lambda: rate(counts.false_positive_rate, NO_NEGATIVES, higher=False),
    "fnr": lambda: rate(counts.false_negative_rate, NO_POSITIVES, higher=False),
    "npv": lambda: rate(counts.negative_predictive_value, "no row is predicted negative"),
    "positive_likelihood_ratio": lambda: likelihood_ratio(counts.positive_likelihood_ratio, "FP is 0", True),
    "negative_likelihood_ratio": lambda: likelihood_ratio(counts.negative_likelihood_ratio, "TN is 0", False),
    # Of clusters, whose ids need not match the truth's.
    "rand": of_partitions.rand,
    "adjusted_rand": of_partitions.adjusted_rand,
    "fowlkes_mallows": of_partitions.fowlkes_mallows,
    "mutual_info": of_partitions.mutual_info,
    "normalized_mutual_info": of_partitions.normalized_mutual_info,
    "adjusted_mutual_info": of_partitions.adjusted_mutual_info,
    "homogeneity": lambda: of_partitions.of_information(partitions.homogeneity),
    "completeness": lambda: of_partitions.of_information(partitions.completeness),
    "v_measure": of_partitions.v_measure,
    # Of scores.
    "roc_auc": of_ranks.roc_auc,
    "average_precision": of_ranks.average_precision,
    "gini": of_ranks.gini,
    "recall_at_precision": curve_points.recall_at_precision,
    "precision_at_recall": curve_points.precision_at_recall,
    "tpr_at_fpr": curve_points.tpr_at_fpr,
    "ks": curve_points.ks,
    "eer": curve_points.eer,
    "lift": curve_points.lift,
    "top_k_accuracy": of_sums.top_k_accuracy,
    "log_loss": lambda: mean_loss(LogLoss()),
    "brier": lambda: mean_loss(BrierLoss()),
    "d2_log_loss": lambda: of_baselines.of_forecasts(LogLoss(), baselines.base_rate_log_loss),
    "d2_brier": lambda: of_baselines.of_forecasts(BrierLoss(), baselines.base_rate_brier),
    "hinge_loss": lambda: mean_loss(HingeLoss())._replace(multilabel=False),
    "ece": of_sums.calibration_error,
    "normalized_entropy": lambda: of_baselines.over_base_rates(LogLoss(), baselines.base_rate_log_loss),
    "calibration_ratio": of_sums.calibration_ratio,
    # Of each query's ranked list.
    "ndcg": of_queries.ndcg,
    "map": of_queries.mean_average_precision,
    "mrr": partial(of_queries.at_cut_off, measures.ReciprocalRank),
    "precision_at": partial(of_queries.at_cut_off, measures.Precision),
    "recall_at": partial(of_queries.at_cut_off, measures.Recall),
    "hit_rate": partial(of_queries.at_cut_off, measures.AnyHit),
    "query_auc": of_queries.query_auc,
    # Of numbers.
    "mse": lambda: mean_error(losses.SQUARED),
    "rmse": lambda: mean_error(losses.SQUARED, sums.root_mean),
    "mae": lambda: mean_error(losses.ABSOLUTE),
    "mape": lambda: mean_error(losses.PERCENTAGE),
    "smape": of_sums.smape,
    "wape": of_sums.wape,
    "bias": of_sums.bias,
    "msle": partial(of_sums.log_error, sums.mean),
    "rmsle": partial(of_sums.log_error, sums.root_mean),
    "pinball": of_sums.pinball,
    "poisson_deviance": lambda: mean_error(losses.tweedie(1)),
    "gamma_deviance": lambda: mean_error(losses.tweedie(2)),
    "tweedie_deviance": of_sums.tweedie_deviance,
    "max_error": of_sums.max_error,
    "median_absolute_error": lambda: Recipe(MedianErrors(), lambda medians, _: medians.mean(axis=1), False),
    "r2": lambda: of_sums.explained(sums.residual_squares),
    "d2_absolute_error": lambda: of_baselines.pinball(alpha=0.5),
    "d2_pinball": of_baselines.pinball,
    "d2_tweedie": of_baselines.tweedie,
    "explained_variance": lambda: of_sums.explained(sums.centred_residual_squares),
    "pearson": correlations.pearson,
    "spearman": correlations.spearman,
    "kendall": correlations.kendall,
}

for _average in (None, "macro", "micro", "weighted"):
    _suffix = f"_{_average}" if _average else ""
    TABLE["precision" + _suffix] = partial(rate, counts.precision, "no row is predicted positive", _average)
    TABLE["recall" + _suffix] = partial(rate, counts.recall, NO_POSITIVES, _average)
    TABLE["specificity" + _suffix] = partial(rate, counts.specificity, NO_NEGATIVES, _average)
    TABLE["jaccard" + _suffix] = partial(rate, counts.jaccard, NONE_AT_ALL, _average)
    TABLE["f1" + _suffix] = partial(rate, counts.fbeta, NONE_AT_ALL, _average, True, 2)
    TABLE["fbeta" + _suffix] = partial(of_counts.fbeta, _average)
