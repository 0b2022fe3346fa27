"""Naive definitions of the metrics that have no function of their own. Each takes (y, p, w)."""

from functools import partial

import numpy as np


def _weights(y, w):
    return np.ones(len(y)) if w is None else np.asarray(w, float)


def over_outputs(twin):
    return lambda y, p, w: np.mean([twin(a, b, w) for a, b in zip(y.T, p.T)])


def normalized_entropy(y, p, w=None):
    def log_loss(forecast):
        return -np.average(np.log(np.where(y == 1, forecast, 1 - forecast).clip(2.0**-52)), weights=w)

    return log_loss(p) / log_loss(np.average(y, weights=w))


def smape(y, p, w=None):
    size = abs(y) + abs(p)
    return np.average(2 * abs(y - p) / np.where(size > 0, size, 1), weights=w)


def pearson(y, p, w=None):
    y, p = y - np.average(y, weights=w), p - np.average(p, weights=w)
    return np.average(y * p, weights=w) / np.sqrt(np.average(y * y, weights=w) * np.average(p * p, weights=w))


def spearman(y, p, w=None):
    w = _weights(y, w)
    return pearson(*(((v[:, None] > v) + 0.5 * (v[:, None] == v)) @ w for v in (y, p)), w)


def kendall(y, p, w=None):
    w, of_y, of_p = _weights(y, w), np.sign(y[:, None] - y), np.sign(p[:, None] - p)
    return w @ (of_y * of_p) @ w / np.sqrt((w @ of_y**2 @ w) * (w @ of_p**2 @ w))


def over_classes(twin):
    return lambda y, p, w: np.mean([twin(y == column, scores, w) for column, scores in enumerate(p.T)])


def _curve(y, p, w):
    """TP and FP at every threshold, from the origin on."""
    w, places = _weights(y, w), np.unique(-p, return_inverse=True)[1]
    return (np.append(0, np.bincount(places, w * (y == label)).cumsum()) for label in (1, 0))


def recall_at_precision(precision, y, p, w=None):
    tp, fp = _curve(y, p, w)
    return tp[tp >= (precision - 1e-12) * (tp + fp)].max() / tp[-1]


def precision_at_recall(recall, y, p, w=None):
    tp, fp = _curve(y, p, w)
    met = (tp / tp[-1] >= recall - 1e-12) & (tp + fp > 0)
    return (tp[met] / (tp + fp)[met]).max()


def tpr_at_fpr(fpr, y, p, w=None):
    tp, fp = _curve(y, p, w)
    return tp[fp / fp[-1] <= fpr + 1e-12].max() / tp[-1]


def ks(y, p, w=None):
    tp, fp = _curve(y, p, w)
    return abs(tp / tp[-1] - fp / fp[-1]).max()


def eer(y, p, w=None):
    tp, fp = _curve(y, p, w)
    fpr, fnr = fp / fp[-1], 1 - tp / tp[-1]
    return np.interp(0, fpr - fnr, fpr)


def gini(y, p, w=None):
    tp, fp = _curve(y, p, w)
    return np.diff(fp) @ (tp[1:] + tp[:-1]) / (tp[-1] * fp[-1]) - 1


def lift(fraction, y, p, w=None):
    tp, fp = _curve(y, p, w)
    return np.interp(fraction, (tp + fp) / (tp[-1] + fp[-1]), tp / tp[-1]) / fraction


OF_SCORES = {
    "recall_at_precision(precision=0.8)": partial(recall_at_precision, 0.8),
    "precision_at_recall(recall=0.7)": partial(precision_at_recall, 0.7),
    "tpr_at_fpr(fpr=0.1)": partial(tpr_at_fpr, 0.1),
    "ks": ks,
    "eer": eer,
    "gini": gini,
    "lift(fraction=0.25)": partial(lift, 0.25),
}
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
