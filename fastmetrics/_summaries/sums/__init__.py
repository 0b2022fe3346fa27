"""Sums over rows: the summary behind errors, R², log loss and calibration."""
