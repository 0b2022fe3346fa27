"""Summaries that need all rows at once, and so cannot be built in batches."""
