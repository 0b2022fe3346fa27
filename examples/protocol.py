"""How much does selection flatter the winner? Repeat it on many data sets with pure-noise labels.

docs/protocol.md walks through the protocol itself. This needs only fastmetrics and NumPy, and
shows how little a model needs in order to take part.
"""

import numpy as np

import fastmetrics as fm

ROWS, DATA_SETS = 100, 20


class OneFeature:
    """Predicts the class whose mean is nearer, in one column."""

    def __init__(self, column: int) -> None:
        self.column = column

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.means = np.array([X[y == label, self.column].mean() for label in (0, 1)])

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.abs(X[:, [self.column]] - self.means).argmin(axis=1)


def estimates(size: int, seed: int) -> tuple[float, float, float]:
    """The winner of ``size`` candidates: its own score, the nested estimate, and its score on fresh rows."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(11 * ROWS, size)), rng.integers(2, size=11 * ROWS)
    candidates = {column: OneFeature(column) for column in range(size)}
    best = fm.select_model(candidates, X[:ROWS], y[:ROWS], "accuracy")
    nested = fm.nested_cross_evaluate(candidates, X[:ROWS], y[:ROWS], "accuracy")
    return best.scores[best.name], nested.mean, fm.accuracy_score(y[ROWS:], best.model.predict(X[ROWS:]))


if __name__ == "__main__":
    print(f"Mean accuracy over {DATA_SETS} data sets of {ROWS} rows. No model can beat 0.5.\n")
    print("candidates  own score  nested  fresh rows")
    for size in (1, 10, 50):
        selection_score, nested, fresh = np.mean([estimates(size, seed) for seed in range(DATA_SETS)], axis=0)
        print(f"{size:10}{selection_score:11.3f}{nested:8.3f}{fresh:12.3f}")
