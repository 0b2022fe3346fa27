"""Plots on a matplotlib ``ax``, from arrays or from an ``Evaluator``. Each function returns its ``ax``."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

try:
    from matplotlib.axes import Axes
except ModuleNotFoundError:
    raise ModuleNotFoundError(
        "fastmetrics.plot needs matplotlib: pip install matplotlib", name="matplotlib"
    ) from None

from fastmetrics._inputs.arrays import ArrayLike, targets, vector
from fastmetrics._inputs.domains import FINITE
from fastmetrics._inputs.options import integer
from fastmetrics.classification import BinaryConfusion
from fastmetrics.evaluation import Evaluator, metric

__all__ = ["calibration", "confusion_matrix", "precision_recall", "residuals", "roc"]

MAX_POINTS = 20_000
_FINE_POINTS = 1_000_000
_MOST_WRITTEN_CLASSES = 15
_MOST_TICKS = 30
_GUIDE: Any = {"color": "0.6", "linewidth": 0.8, "linestyle": "--", "zorder": 1}


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.gca()


def _evaluator(
    y_true: ArrayLike, y_pred: ArrayLike, wanted: Any, sample_weight: Any, **options: Any
) -> Evaluator:
    if isinstance(y_true, Evaluator):
        if any(value is not None for value in (y_pred, sample_weight, *options.values())):
            raise ValueError("An Evaluator has its own rows and options: pass it alone.")
        return y_true
    if y_pred is None:
        raise ValueError("Pass the truth and the predictions, or an Evaluator.")
    return Evaluator(wanted, memory_limit=sys.maxsize, **options).update(
        y_true, y_pred, sample_weight=sample_weight
    )


def _line(
    ax: Axes | None, x: Any, y: Any, names: tuple[str, str], corner: Any, style: dict[str, Any]
) -> Axes:
    """A line in the unit square. Its label is shown as it is, not as mathematics."""
    ax = _axes(ax)
    ax.plot(x, y, **style)
    ax.set(xlabel=names[0], ylabel=names[1], xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    if style.get("label") is not None:
        lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
        legend = ax.legend(lines, ["line"] * len(lines), loc=corner)  # It would hide a label such as "_old".
        for text, line in zip(legend.get_texts(), lines):
            text.set(text=line.get_label(), parse_math=False)
    return ax


def _with_diagonal(ax: Axes) -> Axes:
    if not any(line.get_gid() == "diagonal" for line in ax.lines):
        ax.plot([0, 1], [0, 1], gid="diagonal", **_GUIDE)
    return ax


def roc(
    y_true: ArrayLike | Evaluator,
    y_score: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    max_points: int | None = MAX_POINTS,
    **style: Any,
) -> Axes:
    """The ROC curve, through up to ``max_points`` of its exact points. ``style`` goes to ``ax.plot``."""
    evaluator = _evaluator(y_true, y_score, "roc_auc", sample_weight, pos_label=pos_label)
    fpr, tpr, _ = evaluator.curve("roc", max_points=max_points)
    return _with_diagonal(
        _line(ax, fpr, tpr, ("False positive rate", "True positive rate"), "lower right", style)
    )


def _outline(x: Any, y: Any, strips: int) -> Any:
    """The first, last, lowest and highest point in each strip of a falling ``x``, which keeps every spike."""
    strip = np.minimum(np.nan_to_num((1 - x) * strips).astype(int), strips - 1)
    firsts = np.flatnonzero(np.diff(strip, prepend=-1))
    lasts, by_height = np.append(firsts[1:], len(x)) - 1, np.lexsort((y, strip))
    return np.unique([firsts, lasts, by_height[firsts], by_height[lasts]])


def precision_recall(
    y_true: ArrayLike | Evaluator,
    y_score: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    max_points: int | None = MAX_POINTS,
    **style: Any,
) -> Axes:
    """The precision-recall curve, in the steps whose area is the average precision."""
    evaluator = _evaluator(y_true, y_score, "average_precision", sample_weight, pos_label=pos_label)
    limit = None if max_points is None else integer(max_points, "max_points", 4)
    precision, recall, _ = evaluator.curve("pr", max_points=limit and max(limit, _FINE_POINTS))
    if limit and len(recall) > limit:
        kept = _outline(recall, precision, limit // 4)
        precision, recall = precision[kept], recall[kept]
    return _line(
        ax, recall, precision, ("Recall", "Precision"), "lower left", {"drawstyle": "steps-post", **style}
    )


def calibration(
    y_true: ArrayLike | Evaluator,
    y_prob: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    n_bins: int = 10,
    **style: Any,
) -> Axes:
    """The observed share against the mean forecast in equal bins. An evaluator has the bins of its ``ece``."""
    evaluator = _evaluator(y_true, y_prob, metric("ece", n_bins=n_bins), sample_weight, pos_label=pos_label)
    observed, forecast = evaluator.curve("calibration")
    names, style = ("Predicted probability", "Observed share"), {"marker": "o", "markersize": 4, **style}
    return _with_diagonal(_line(ax, forecast, observed, names, "upper left", style))


def confusion_matrix(
    y_true: ArrayLike | Evaluator,
    y_pred: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    sample_weight: ArrayLike | None = None,
    threshold: float | None = None,
    pos_label: Any = None,
    names: Sequence[str] | None = None,
    cmap: str = "Blues",
) -> Axes:
    """True classes down, predicted ones across, and a positive class last. ``names`` replaces their labels."""
    evaluator = _evaluator(
        y_true, y_pred, "accuracy", sample_weight, threshold=threshold, pos_label=pos_label
    )
    found, classes = evaluator.confusion(), evaluator.classes
    if isinstance(found, BinaryConfusion):
        matrix, classes = np.array([[found.tn, found.fp], [found.fn, found.tp]]), ["negative", "positive"]
    else:
        matrix = found
    names = list(map(str, classes if names is None else names))
    if len(names) != len(matrix):
        raise ValueError(f"names has {len(names)} entries for {len(matrix)} classes.")
    ax, step = _axes(ax), -(-len(names) // _MOST_TICKS)
    image = ax.imshow(matrix, cmap=cmap, vmin=0, interpolation="nearest")
    slanted: Any = {"rotation": 45, "ha": "right"} if sum(map(len, names[::step])) > 30 else {}
    ax.set_xticks(range(0, len(names), step), names[::step], parse_math=False, **slanted)
    ax.set_yticks(range(0, len(names), step), names[::step], parse_math=False)
    ax.set(xlabel="Predicted", ylabel="True")
    if len(names) > _MOST_WRITTEN_CLASSES:
        ax.figure.colorbar(image, ax=ax)
        return ax
    cells = {at: f"{n:,.0f}" if n == int(n) or n >= 100 else f"{n:.3g}" for at, n in np.ndenumerate(matrix)}
    size = min(11, 270 / (len(names) * max(map(len, cells.values()))))
    for (row, column), text in cells.items():
        dark = sum(image.cmap(image.norm(matrix[row, column]))[:3]) < 1.6
        ax.text(column, row, text, ha="center", va="center", size=size, color="white" if dark else "black")
    return ax


def residuals(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    ax: Axes | None = None,
    max_points: int = MAX_POINTS,
    **style: Any,
) -> Axes:
    """Truth minus prediction, against the prediction. ``style`` goes to ``ax.scatter``.

    More than ``max_points`` rows are sampled at random, and the extremes of both axes are kept.
    """
    truth, pred = targets(y_true, y_pred)
    FINITE.check(vector(truth, "y_true"), "y_true")
    FINITE.check(pred, "y_pred")
    errors = np.subtract(truth, pred, dtype=float)
    if len(pred) > integer(max_points, "max_points", 4):
        drawn = np.random.default_rng(0).choice(len(pred), max_points - 4, replace=False)
        rows = np.union1d(drawn, [errors.argmin(), errors.argmax(), pred.argmin(), pred.argmax()])
        pred, errors = pred[rows], errors[rows]
    ax = _axes(ax)
    ax.scatter(
        pred, errors, **{"s": 10, "alpha": 0.5, "linewidths": 0, "rasterized": len(pred) > 1000, **style}
    )
    ax.axhline(0, **_GUIDE)
    ax.set(xlabel="Predicted", ylabel="True minus predicted")
    return ax
