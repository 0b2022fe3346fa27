"""Confusion counts: the summary behind accuracy, precision, recall and their kin."""
