"""Metrics of search and recommendation: a value for each query's ranked list, and their mean."""
