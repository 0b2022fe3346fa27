"""Naive definitions of the metrics that have no function of their own. Each takes (y, p, w)."""

import numpy as np


def _weights(y, w):
    return np.ones(len(y)) if w is None else np.asarray(w, float)


def over_outputs(twin):
    return lambda y, p, w: np.mean([twin(a, b, w) for a, b in zip(y.T, p.T)])


def normalized_entropy(y, p, w=None):
    def log_loss(forecast):
        return -np.average(np.log(np.where(y == 1, forecast, 1 - forecast)), weights=w)

    return log_loss(p) / log_loss(np.average(y, weights=w))


def smape(y, p, w=None):
    return np.average([2 * abs(a - b) / (abs(a) + abs(b)) if a or b else 0 for a, b in zip(y, p)], weights=w)


def pearson(y, p, w=None):
    y, p = y - np.average(y, weights=w), p - np.average(p, weights=w)
    return np.average(y * p, weights=w) / np.sqrt(np.average(y * y, weights=w) * np.average(p * p, weights=w))


def spearman(y, p, w=None):
    w = _weights(y, w)
    return pearson(*(((v[:, None] > v) + 0.5 * (v[:, None] == v)) @ w for v in (y, p)), w)


def kendall(y, p, w=None):
    w, of_y, of_p = _weights(y, w), np.sign(y[:, None] - y), np.sign(p[:, None] - p)
    return w @ (of_y * of_p) @ w / np.sqrt((w @ of_y**2 @ w) * (w @ of_p**2 @ w))


OF_PROBABILITIES = {
    "normalized_entropy": normalized_entropy,
    "calibration_ratio": lambda y, p, w=None: np.average(p, weights=w) / np.average(y, weights=w),
}
OF_NUMBERS = {
    "smape": smape,
    "wape": lambda y, p, w=None: np.average(abs(y - p), weights=w) / np.average(abs(y), weights=w),
    "bias": lambda y, p, w=None: np.average(p - y, weights=w),
    "pearson": pearson,
    "spearman": spearman,
    "kendall": kendall,
}
