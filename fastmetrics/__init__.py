"""Exact model-evaluation metrics and data splits on Numba kernels, with scikit-learn's names."""

from fastmetrics._inputs.errors import UndefinedMetricWarning
from fastmetrics._kernels.pool import get_num_threads, set_num_threads

__version__ = "0.1.0"

__all__ = ["UndefinedMetricWarning", "get_num_threads", "set_num_threads"]
