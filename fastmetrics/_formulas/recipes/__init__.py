"""Recipes for the metrics of each kind of summary: a formula with its options, and the facts about it."""
