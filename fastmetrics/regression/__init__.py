"""Regression metrics under scikit-learn's names."""

import sys

from fastmetrics.regression._absolute import (
    max_error,
    mean_absolute_error,
    mean_absolute_percentage_error,
    mean_pinball_loss,
    median_absolute_error,
)
from fastmetrics.regression._d2 import d2_absolute_error_score, d2_pinball_score, d2_tweedie_score
from fastmetrics.regression._deviances import (
    mean_gamma_deviance,
    mean_poisson_deviance,
    mean_tweedie_deviance,
)
from fastmetrics.regression._explained import explained_variance_score, r2_score
from fastmetrics.regression._squared import (
    mean_squared_error,
    mean_squared_log_error,
    root_mean_squared_error,
    root_mean_squared_log_error,
)

__all__ = [
    "d2_absolute_error_score",
    "d2_pinball_score",
    "d2_tweedie_score",
    "explained_variance_score",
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
    "r2_score",
    "root_mean_squared_error",
    "root_mean_squared_log_error",
]

# Pickles from 0.1.0, such as those of scorers, look for some of these names in a module that is gone.
sys.modules[f"{__name__}._errors"] = sys.modules[__name__]
