"""Rank sums: the summary behind AUC, average precision, curves and thresholds."""
