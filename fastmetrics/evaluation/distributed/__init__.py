"""Evaluation on Dask: summarise each partition, merge in a tree, and exchange stored rows by score range.

Importing its modules imports Dask.
"""
