"""Score the example files, then time a large generated case. Needs only fastmetrics and NumPy."""

import sys
import timeit
from pathlib import Path

import numpy as np

import fastmetrics as fm


def read(name: str) -> np.ndarray:
    return np.genfromtxt(
        Path(__file__).with_name(name), delimiter=",", names=True, dtype=None, encoding="utf-8"
    )


def show(title: str, result: object) -> None:
    print(f"\n== {title}\n{result}", flush=True)


def score_files() -> None:
    cancer, digits, diabetes = read("cancer.csv"), read("digits.csv"), read("diabetes.csv")
    y, p = cancer["malignant"], cancer["logistic"]
    show("Is a tumour malignant? Logistic regression", fm.evaluate(y, p, ["roc_auc", "log_loss", "f1"]))
    show("Its decisions at a threshold of 0.5", fm.binary_confusion(y, p, threshold=0.5))
    gap = fm.compare(y, p, cancer["forest"], "roc_auc")["roc_auc"]
    show(
        "Is it better than a random forest?",
        f"AUC differs by {gap.difference:+.4f} (95%: {gap.low:+.4f} to {gap.high:+.4f}), p = {gap.p_value:.2f}",
    )
    guesses = np.argmax([digits[f"p{digit}"] for digit in range(10)], axis=0)
    show("Which digit is it?", fm.evaluate(digits["digit"], guesses, ["accuracy", "f1_macro"]))
    report = fm.evaluate(diabetes["progression"], diabetes["ridge"], ["rmse", "r2"], by=diabetes["sex"])
    show("How far will diabetes progress? Ridge regression, by sex", report)


def time_generated(rows: int) -> None:
    rng = np.random.default_rng(0)
    p = rng.random(rows)
    y = rng.random(rows) < p
    print(f"\n== {rows:,} generated rows on {fm.get_num_threads()} threads, best of three calls")
    calls = {
        "exact AUC": lambda: fm.roc_auc_score(y, p),
        "log loss": lambda: fm.log_loss(y, p),
        "F1 at 0.5": lambda: fm.binary_confusion(y, p, threshold=0.5).f1,
        "for scale: median by np.sort": lambda: np.sort(p)[rows // 2],
    }
    for name, call in calls.items():
        print(
            f"{name:30}{call():.6f}{min(timeit.repeat(call, number=1, repeat=3)) * 1e3:10.1f} ms", flush=True
        )


if __name__ == "__main__":
    print("The first run compiles its kernels; later runs load them from a cache.")
    score_files()
    time_generated(int(float(sys.argv[1])) if len(sys.argv) > 1 else 10_000_000)
