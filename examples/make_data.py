"""Write the example files: out-of-fold predictions for three data sets that scikit-learn bundles."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import datasets
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def out_of_fold(
    model: BaseEstimator, features: ArrayLike, target: ArrayLike, method: str = "predict"
) -> np.ndarray:
    """Predict each row with a model that was fitted without it."""
    pipeline = make_pipeline(StandardScaler(), model)
    folds = KFold(5, shuffle=True, random_state=0)
    return cross_val_predict(pipeline, features, target, cv=folds, method=method)


def cancer() -> pd.DataFrame:
    """Two models' probabilities that a tumour is malignant."""
    features, benign = datasets.load_breast_cancer(return_X_y=True, as_frame=True)
    table = pd.DataFrame({"malignant": 1 - benign})
    models = {"logistic": LogisticRegression(), "forest": RandomForestClassifier(random_state=0)}
    for name, model in models.items():
        scores = out_of_fold(model, features, table["malignant"], "predict_proba")[:, 1]
        table[name] = scores.round(4).clip(0.0001, 0.9999)  # keeps log loss finite
    table["size"] = pd.qcut(features["mean radius"], 3, labels=["small", "medium", "large"])
    return table


def digits() -> pd.DataFrame:
    """One model's probability for each of ten digits."""
    features, digit = datasets.load_digits(return_X_y=True)
    scores = out_of_fold(LogisticRegression(C=0.05), features, digit, "predict_proba")[:500]
    scores = scores.round(4).clip(0.0001)
    # The likeliest class absorbs the rounding, so that each row still sums to 1.
    scores[np.arange(len(scores)), scores.argmax(axis=1)] += 1 - scores.sum(axis=1)
    columns = {f"p{label}": column.round(4) for label, column in enumerate(scores.T)}
    return pd.DataFrame({"digit": digit[: len(scores)], **columns})


def diabetes() -> pd.DataFrame:
    """Two models' predictions of disease progression after a year."""
    features, target = datasets.load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    table = pd.DataFrame({"progression": target.astype(int)})
    for name, model in {"ridge": Ridge(), "forest": RandomForestRegressor(random_state=0)}.items():
        table[name] = out_of_fold(model, features, target).round(1)
    table["sex"] = features["sex"].astype(int)
    return table


if __name__ == "__main__":
    for make in (cancer, digits, diabetes):
        make().to_csv(Path(__file__).with_name(f"{make.__name__}.csv"), index=False)
