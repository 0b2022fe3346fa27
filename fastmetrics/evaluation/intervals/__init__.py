"""Confidence intervals and paired tests. What they need to know of a metric is in its recipe."""
