"""Each metric of clusterings straight from its definition, on a dense table."""

import math

import numpy as np
from scipy.stats import entropy, hypergeom

MEANS = {
    "arithmetic": lambda a, b: (a + b) / 2,
    "geometric": lambda a, b: math.sqrt(a * b),
    "min": min,
    "max": max,
}
NAMES = [
    *("rand", "adjusted_rand", "fowlkes_mallows", "adjusted_mutual_info"),
    *("mutual_info", "normalized_mutual_info", "homogeneity", "completeness", "v_measure"),
]
"""The names in ``evaluate``. The first four count rows."""


def _table(y, p):
    y, p = (np.unique(labels, return_inverse=True)[1] for labels in (y, p))
    shape = y.max() + 1, p.max() + 1
    return np.bincount(y * shape[1] + p, minlength=math.prod(shape)).reshape(shape)


def _pair_counts(y, p):
    """The pairs of rows that are together in both partitions, in the truth, in the prediction, and all pairs."""
    table = _table(y, p)
    parts = table.ravel(), table.sum(axis=1), table.sum(axis=0), [len(y)]
    return [sum(math.comb(int(size), 2) for size in sizes) for sizes in parts]


def pair_confusion_matrix(y, p):
    both, true, predicted, every = _pair_counts(y, p)
    return 2 * np.array([[every - true - predicted + both, predicted - both], [true - both, both]])


def rand_score(y, p):
    return pair_confusion_matrix(y, p).trace() / (len(y) * (len(y) - 1))


def adjusted_rand_score(y, p):
    both, true, predicted, every = _pair_counts(y, p)
    chance = true * predicted / every
    return (both - chance) / ((true + predicted) / 2 - chance)


def fowlkes_mallows_score(y, p):
    both, true, predicted, _ = _pair_counts(y, p)
    return both / math.sqrt(true * predicted)


def _entropies(y, p):
    table = _table(y, p)
    return entropy(table.sum(axis=1)), entropy(table.sum(axis=0))


def mutual_info_score(y, p):
    table = _table(y, p)
    return entropy(table.ravel(), np.outer(table.sum(axis=1), table.sum(axis=0)).ravel())


def normalized_mutual_info_score(y, p, average_method="arithmetic"):
    return mutual_info_score(y, p) / MEANS[average_method](*_entropies(y, p))


def adjusted_mutual_info_score(y, p, average_method="arithmetic"):
    table, rows, chance = _table(y, p), len(y), 0.0
    for a in table.sum(axis=1):
        for b in table.sum(axis=0):
            # Overlaps beyond 12 deviations from the mean add nothing, and SciPy is slow to say so.
            mean, reach = a * b / rows, 12 * math.sqrt(a * b / rows) + 30
            k = np.arange(max(1, int(mean - reach)), min(a, b, int(mean + reach)) + 1)
            chances = np.exp(hypergeom.logpmf(k, rows, a, b))
            total = chances.sum() + np.exp(hypergeom.logpmf(0, rows, a, b))
            chance += (chances / total * k / rows * np.log(k / mean)).sum()
    return (mutual_info_score(y, p) - chance) / (MEANS[average_method](*_entropies(y, p)) - chance)


def homogeneity_score(y, p):
    return mutual_info_score(y, p) / _entropies(y, p)[0]


def completeness_score(y, p):
    return homogeneity_score(p, y)


def v_measure_score(y, p, beta=1.0):
    return (1 + beta) / (1 / homogeneity_score(y, p) + beta / completeness_score(y, p))


def homogeneity_completeness_v_measure(y, p):
    return homogeneity_score(y, p), completeness_score(y, p), v_measure_score(y, p)
