"""Random calls to the functions that scikit-learn also has: tiny, tied and degenerate, and sometimes wrong."""

import inspect
import math

import numpy as np
import scipy.sparse
import sklearn.calibration
import sklearn.metrics

import fastmetrics as fm
from fastmetrics import classification, clustering, ranking, regression

ORACLES = {
    name: getattr(module, name)
    for module in (sklearn.metrics, sklearn.calibration)
    for part in (classification, clustering, ranking, regression)
    for name in part.__all__
    if hasattr(module, name)
}
NAMES = [
    np.arange(5),
    np.arange(5),
    np.arange(5),
    np.array([-1, 1, 2, 4, 8]),
    np.array([1, 2, 3, 4, 5], np.int32),
    np.array([-40, 3, 7, 10**6, 10**12]),
    np.arange(5.0),
    np.array(["a", "bb", "c", "dd", "e"]),
    np.array(["a", "bb", "c", "dd", "e"], object),
    np.array([False, True]),
]
AVERAGES = [None, "micro", "macro", "weighted", "samples"]
CHOICES = {
    "adjusted": [True, False],
    "alpha": [0, 0.1, 0.75, 1, 1.5],
    "average_method": ["min", "geometric", "arithmetic", "max", "median"],
    "contingency": [None],
    "beta": [0, 0.5, 1, 2.0, math.inf, -1],
    "digits": [0, 4, 14],
    "drop_intermediate": [True, False],
    "force_finite": [True, False],
    "k": [1, 1, 2, 3, 9, 0],
    "ignore_ties": [False],
    "log_base": [2, 10, 0.5, 0],
    "max_fpr": [None, None, None, 0.01, 0.25, 0.5, 1, 0],
    "multi_class": ["ovr", "ovr", "ovo", "ovo", "raise"],
    "n_bins": [1, 2, 4, 10, 50, 0],
    "normalize": [True, False],
    "output_dict": [True, False],
    "power": [-2, -0.5, 0, 1, 1.2, 2, 2.5, 3, 0.5],
    "samplewise": [True, False],
    "scale_by_half": [True, False, "auto"],
    "strategy": ["uniform", "quantile"],
    "warn_for": [(), ("precision",), ["recall"], {"f-score"}],
    "weights": [None, "linear", "quadratic"],
    "zero_division": ["warn", 0, 1, 0.0, 1.0, math.nan],
    ("confusion_matrix", "normalize"): [None, "true", "pred", "all"],
    ("cohen_kappa_score", "replace_undefined_by"): [math.nan, 0.0, -1, 1.0, 2.0],
    ("class_likelihood_ratios", "replace_undefined_by"): [
        math.nan,
        1.0,
        1,
        0.0,
        {"LR+": math.inf, "LR-": 0.0},
        {"LR+": math.nan, "LR-": 1.0},
        {"LR+": 2.0},
    ],
    ("roc_auc_score", "average"): AVERAGES,
    ("average_precision_score", "average"): AVERAGES,
    "average": [*AVERAGES, "binary"],
}
WITHIN_ROWS = (
    "coverage_error",
    "dcg_score",
    "label_ranking_average_precision_score",
    "label_ranking_loss",
    "ndcg_score",
)
PROBABILITIES = ("d2_log_loss_score", "d2_brier_score", "log_loss", "brier_score_loss", "calibration_curve")
WITH_COLUMNS = (
    "d2_log_loss_score",
    "d2_brier_score",
    "hinge_loss",
    "log_loss",
    "brier_score_loss",
    "roc_auc_score",
    "average_precision_score",
    "top_k_accuracy_score",
)


class Call:
    """One random call of the function ``name``: ``y``, ``p`` and ``options``."""

    def __init__(self, name, seed):
        self.name, self.rng = name, np.random.default_rng(seed)
        self.rows = self.pick([1, 2, 3, 4, 6, 9, 15, 15, 40, 40, 130])
        self.names = self.pick(NAMES)
        self.columns = min(len(self.names), self.pick([2, 2, 2, 3, 3, 4]))
        if name == "auc":
            self.y, self.p = self.line()
        elif name in fm.regression.__all__:
            self.y, self.p = self.targets()
        elif name in clustering.__all__:
            self.y, self.p = self.partition(), self.partition()
        elif name in WITHIN_ROWS:
            self.y, self.p = self.ranked_rows()
        elif name in (*fm.ranking.__all__, *PROBABILITIES, "hinge_loss"):
            self.y, self.p = self.scores()
        else:
            self.y, self.p = self.predictions()
        parameters = list(inspect.signature(getattr(fm, name)).parameters.values())[2:]
        self.options = {
            parameter.name: self.option(parameter.name)
            for parameter in parameters
            if parameter.name != "offset" and (parameter.default is parameter.empty or self.chance(0.55))
        }

    def __repr__(self):
        return f"{self.name}({self.y!r}, {self.p!r}, **{self.options})"

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, probability):
        return self.rng.random() < probability

    def labels(self):
        codes = self.rng.integers(0, self.columns, self.rows)
        return self.names[codes[[0] * self.rows] if self.chance(0.08) else codes]

    def indicators(self):
        self.names = np.arange(5)
        flags = self.rng.random((self.rows, self.columns)) < self.pick([0.1, 0.5, 0.5, 0.9])
        return flags.astype(self.pick([int, int, bool, float]))

    def predictions(self):
        if self.chance(0.25):
            wrap = self.pick([np.asarray, np.asarray, scipy.sparse.csr_array])
            return wrap(self.indicators()), wrap(self.indicators())
        y = self.labels()
        p = y.copy() if self.chance(0.08) else self.labels()
        if y.dtype.kind in "bif" and self.chance(0.15):
            p = p.astype(self.pick([int, float]))
        return y, p

    def scores(self):
        several = self.name in WITH_COLUMNS and self.chance(0.6)
        if not several and self.chance(0.85):
            self.columns = 2
        shape = (self.rows, self.columns if several else 2)
        odds = self.rng.random(shape) if self.chance(0.4) else self.rng.integers(0, 4, shape) + 0.0
        odds[odds.sum(axis=1) == 0] = 1
        p = odds / odds.sum(axis=1, keepdims=True) if self.chance(0.9) else odds / 4
        if self.name not in PROBABILITIES and self.chance(0.15):
            p = self.pick([p * 8 - 3, (p * 8).astype(int) - 3, p > 0.5])
        p = p if several else p[:, 1:] if self.chance(0.1) else p[:, 1]
        if not (several and self.chance(0.3)):
            return self.labels(), p
        y = self.indicators()
        return np.eye(self.columns, dtype=int)[y.argmax(axis=1)] if self.name in PROBABILITIES else y, p

    def partition(self):
        ids = self.pick([*NAMES, np.arange(40), np.arange(4) / 2])
        return ids[self.rng.integers(0, self.pick([1, 2, len(ids), len(ids)]), self.rows)]

    def ranked_rows(self):
        self.columns = self.pick([2, 3, 7, 40])
        y = self.indicators()
        if "dcg" in self.name and self.chance(0.7):
            y = y * self.pick([self.rng.integers(1, 5, y.shape), self.rng.random(y.shape), -1])
        return y, self.pick([self.rng.integers(-1, 3, y.shape), self.rng.normal(size=y.shape)])

    def targets(self):
        self.columns = self.pick([1, 1, 1, 2, 3])
        shape = self.rows if self.columns == 1 and self.chance(0.8) else (self.rows, self.columns)
        low = self.pick([-3, 0, 1, 1])

        def draw():
            whole = self.rng.integers(low, 6, shape)
            return self.pick([whole, whole / 4, whole + self.rng.random(shape)])

        y, p = draw(), draw()
        if self.chance(0.2):
            y.reshape(self.rows, -1)[:, : self.pick([1, 3])] = 2
        return y, y.copy() if self.chance(0.1) else p

    def line(self):
        x = self.pick([self.rng.integers(0, 9, self.rows), self.rng.normal(size=self.rows)])
        return self.pick([x, np.sort(x), np.sort(x)[::-1]]), self.rng.normal(size=self.rows)

    def option(self, name):
        for key in ((self.name, name), name):
            if key in CHOICES:
                return self.pick(CHOICES[key])
        return getattr(self, f"any_{name}")()

    def any_sample_weight(self):
        whole = self.rng.integers(self.pick([0, 1]), 4, self.rows)
        return self.pick(
            [whole, whole / 4, whole.tolist(), whole > 0, self.rng.integers(1, 99, self.rows) / 32]
        )

    def any_pos_label(self):
        return self.pick([None, *self.names[[0, 1, 0, 1, -1]].tolist()])

    def any_labels(self):
        if self.name in WITH_COLUMNS and self.chance(0.8):
            return self.names[: self.columns]
        chosen = self.rng.permutation(self.names[: self.columns + 1])[: self.pick([1, 2, 2, 3, 5])]
        return self.pick([chosen, chosen.tolist()])

    def any_target_names(self):
        return ["first", "the second of the classes", "x", "y"][: self.pick([self.columns] * 3 + [2])]

    def any_multioutput(self):
        shares = self.rng.integers(1, 4, self.pick([self.columns] * 5 + [2]))
        return self.pick(
            ["raw_values", "uniform_average", "variance_weighted", shares, list(shares / 3), None]
        )
