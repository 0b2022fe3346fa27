"""Plots on a matplotlib ``ax``, from arrays or from an ``Evaluator``. Each function returns its ``ax``."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

try:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage
except ModuleNotFoundError:
    raise ModuleNotFoundError(
        "fastmetrics.plot needs matplotlib: pip install matplotlib", name="matplotlib"
    ) from None

from fastmetrics._docstrings import filled_from
from fastmetrics._inputs.arrays import numeric, same_length, targets, vector
from fastmetrics._inputs.domains import FINITE
from fastmetrics._inputs.labels import as_labels
from fastmetrics._inputs.matrices import class_scores, is_matrix
from fastmetrics._inputs.options import integer
from fastmetrics._types import Array, ArrayLike, Label
from fastmetrics.classification import BinaryConfusion
from fastmetrics.evaluation import Evaluator, Metric, metric

__all__ = ["calibration", "confusion_matrix", "precision_recall", "residuals", "roc"]

MAX_POINTS = 20_000
_FINE_POINTS = 1_000_000
"""The points of a precision-recall curve among which its spikes are looked for."""
_MOST_WRITTEN_CLASSES = 15
_MOST_TICKS = 30
_Style: TypeAlias = dict[str, Any]
"""Keywords for matplotlib, which checks them itself."""

_GUIDE: _Style = {"color": "0.6", "linewidth": 0.8, "linestyle": "--", "zorder": 1}

_documented = filled_from(
    {
        "scores_or_evaluator": """
            y_true : array-like of shape (rows,), or Evaluator
                The true labels. Or, with no other data, an evaluator with a ranking metric such as "roc_auc".
            y_score : array-like of shape (rows,), optional
                The scores of the positive class, or a column of probabilities for each of the two.
            """,
        "ax": """
            ax : matplotlib.axes.Axes, optional
                Where to draw. By default, pyplot's current axes.
            """,
        "max_points": """
            max_points : int or None, default 20,000
                The line goes through at most this many of the curve's exact points. None draws all.
            """,
        "line_style": """
            **style : optional
                Keywords of ``ax.plot``, such as ``color``. A ``label`` goes into a legend.
            """,
        "axes": """
            matplotlib.axes.Axes
                The axes that were drawn on.
            """,
    }
)


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # Only now, since pyplot may look for a display.

    return pyplot.gca()


def _evaluator(
    y_true: ArrayLike | Evaluator,
    y_pred: ArrayLike | None,
    needed: str | Metric,
    sample_weight: ArrayLike | None,
    pos_label: Label | None,
    threshold: float | None = None,
) -> Evaluator:
    """The caller's evaluator, or a new one of the caller's rows with the metric that the plot needs."""
    if isinstance(y_true, Evaluator):
        if any(value is not None for value in (y_pred, sample_weight, pos_label, threshold)):
            raise ValueError("An Evaluator has its own rows and options: pass it alone.")
        return y_true
    if y_pred is None:
        raise ValueError("Pass the truth and the predictions, or an Evaluator.")
    labels = None
    if is_matrix(y_pred) and not is_matrix(y_true):  # An evaluator must be told the classes of the columns.
        truth, scores = as_labels(y_true, "y_true"), numeric(y_pred, "y_pred")
        same_length(len(truth.codes), len(scores), "y_pred")
        labels = class_scores(truth, None, y_pred, scores, "y_pred").classes
    # The rows are in memory already, so nothing is gained by spilling them.
    evaluator = Evaluator(
        needed, threshold=threshold, pos_label=pos_label, labels=labels, memory_limit=sys.maxsize
    )
    return evaluator.update(y_true, y_pred, sample_weight=sample_weight)


def _line(
    ax: Axes | None,
    x: Array,
    y: Array,
    xlabel: str,
    ylabel: str,
    legend_corner: Literal["lower left", "lower right", "upper left"],
    style: _Style,
) -> Axes:
    """A line in the unit square. Its label is shown as it is, not as mathematics."""
    ax = _axes(ax)
    ax.plot(x, y, **style)
    ax.set(xlabel=xlabel, ylabel=ylabel, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    if style.get("label") is not None:
        # matplotlib calls a line without a label "_child", and would hide a label such as "_old".
        # So the legend is made with stand-ins, which the real labels then replace.
        lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
        legend = ax.legend(lines, ["line"] * len(lines), loc=legend_corner)
        for text, line in zip(legend.get_texts(), lines):
            text.set(text=line.get_label(), parse_math=False)
    return ax


def _with_diagonal(ax: Axes) -> Axes:
    if not any(line.get_gid() == "diagonal" for line in ax.lines):
        ax.plot([0, 1], [0, 1], gid="diagonal", **_GUIDE)
    return ax


@_documented
def roc(
    y_true: ArrayLike | Evaluator,
    y_score: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Label | None = None,
    max_points: int | None = MAX_POINTS,
    **style: object,
) -> Axes:
    """Draw the ROC curve, and the diagonal that chance would give.

    Parameters
    ----------
    {scores_or_evaluator}
    {ax}
    {sample_weight}
    {positive_label}
    {max_points}
    {line_style}

    Returns
    -------
    {axes}

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from fastmetrics import plot
    >>> ax = plot.roc([0, 0, 1, 1], [0.2, 0.6, 0.5, 0.9], ax=Figure().subplots(), label="forest")
    >>> ax.get_xlabel()
    'False positive rate'
    """
    evaluator = _evaluator(y_true, y_score, "roc_auc", sample_weight, pos_label)
    fpr, tpr, _ = evaluator.curve("roc", max_points=max_points)
    ax = _line(ax, fpr, tpr, "False positive rate", "True positive rate", "lower right", style)
    return _with_diagonal(ax)


def _outline(x: Array, y: Array, strips: int) -> Array:
    """The first, last, lowest and highest point in each strip of a falling ``x``, which keeps every spike."""
    strip = np.minimum(np.nan_to_num((1 - x) * strips).astype(int), strips - 1)
    firsts = np.flatnonzero(np.diff(strip, prepend=-1))
    lasts = np.append(firsts[1:], len(x)) - 1
    by_height = np.lexsort((y, strip))  # Each strip keeps its places, and is sorted within them.
    return np.unique([firsts, lasts, by_height[firsts], by_height[lasts]])


@_documented
def precision_recall(
    y_true: ArrayLike | Evaluator,
    y_score: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Label | None = None,
    max_points: int | None = MAX_POINTS,
    **style: object,
) -> Axes:
    """Draw the precision-recall curve, in the steps whose area is the average precision.

    Parameters
    ----------
    {scores_or_evaluator}
    {ax}
    {sample_weight}
    {positive_label}
    {max_points}
    {line_style}

    Returns
    -------
    {axes}

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from fastmetrics import plot
    >>> evaluator = fm.Evaluator("average_precision").update([0, 0, 1, 1], [0.2, 0.6, 0.5, 0.9])
    >>> plot.precision_recall(evaluator, ax=Figure().subplots()).get_ylabel()
    'Precision'
    """
    evaluator = _evaluator(y_true, y_score, "average_precision", sample_weight, pos_label)
    limit = None if max_points is None else integer(max_points, "max_points", 4)
    fine_points = None if limit is None else max(limit, _FINE_POINTS)
    precision, recall, _ = evaluator.curve("pr", max_points=fine_points)
    if limit is not None and len(recall) > limit:
        kept = _outline(recall, precision, limit // 4)
        precision, recall = precision[kept], recall[kept]
    style = {"drawstyle": "steps-post", **style}
    return _line(ax, recall, precision, "Recall", "Precision", "lower left", style)


@_documented
def calibration(
    y_true: ArrayLike | Evaluator,
    y_prob: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Label | None = None,
    n_bins: int = 10,
    **style: object,
) -> Axes:
    """Draw the observed share of positives against the mean forecast, in bins of probability.

    Parameters
    ----------
    y_true : array-like of shape (rows,), or Evaluator
        The true labels. Or, with no other data, an evaluator with the metric "ece".
    y_prob : array-like of shape (rows,), optional
        The probability of the positive class, or a column for each class. Of more than two classes, the
        predicted one is calibrated.
    {ax}
    {sample_weight}
    {positive_label}
    n_bins : int, default 10
        How many bins of equal width. An evaluator has the bins of its "ece" instead.
    {line_style}

    Returns
    -------
    {axes}

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from fastmetrics import plot
    >>> ax = plot.calibration([0, 0, 0, 1], [0.1, 0.3, 0.7, 0.9], n_bins=2, ax=Figure().subplots())
    >>> ax.lines[0].get_ydata()
    array([0. , 0.5])
    """
    evaluator = _evaluator(y_true, y_prob, metric("ece", n_bins=n_bins), sample_weight, pos_label)
    observed, forecast = evaluator.curve("calibration")
    style = {"marker": "o", "markersize": 4, **style}
    ax = _line(ax, forecast, observed, "Predicted probability", "Observed share", "upper left", style)
    return _with_diagonal(ax)


@_documented
def confusion_matrix(
    y_true: ArrayLike | Evaluator,
    y_pred: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    sample_weight: ArrayLike | None = None,
    threshold: float | None = None,
    pos_label: Label | None = None,
    names: Sequence[str] | None = None,
    cmap: str = "Blues",
) -> Axes:
    """Draw the counts, with true classes down and predicted ones across.

    The classes are in sorted order, but a positive class comes last.

    Parameters
    ----------
    y_true : array-like of shape (rows,), or Evaluator
        The true labels. Or, with no other data, an evaluator with a metric of labels or a threshold.
    y_pred : array-like of shape (rows,) or (rows, classes), optional
        The predicted labels, scores that ``threshold`` cuts, or a column of scores for each class.
    {ax}
    {sample_weight}
    threshold : float, optional
        A row is predicted positive if its score is above this.
    {positive_label}
    names : sequence of str, optional
        What to call the classes, in the order of the matrix.
    cmap : str, default "Blues"
        The name of a matplotlib colour map.

    Returns
    -------
    {axes}

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from fastmetrics import plot
    >>> ax = plot.confusion_matrix(["cat", "cat", "dog"], ["cat", "dog", "dog"], ax=Figure().subplots())
    >>> [text.get_text() for text in ax.texts]
    ['1', '1', '0', '1']
    """
    evaluator = _evaluator(y_true, y_pred, "accuracy", sample_weight, pos_label, threshold)
    found, classes = evaluator.confusion(), evaluator.classes
    if isinstance(found, BinaryConfusion):
        matrix = np.array([[found.tn, found.fp], [found.fn, found.tp]])
        classes = ["negative", "positive"]
    else:
        matrix = found
    names = list(map(str, classes if names is None else names))
    if len(names) != len(matrix):
        raise ValueError(f"names has {len(names)} entries for {len(matrix)} classes.")
    ax = _axes(ax)
    image = ax.imshow(matrix, cmap=cmap, vmin=0, interpolation="nearest")
    step = math.ceil(len(names) / _MOST_TICKS)
    ticks, shown = range(0, len(names), step), names[::step]
    crowded = sum(map(len, shown)) > 30
    slanted: _Style = {"rotation": 45, "ha": "right"} if crowded else {}
    ax.set_xticks(ticks, shown, parse_math=False, **slanted)
    ax.set_yticks(ticks, shown, parse_math=False)
    ax.set(xlabel="Predicted", ylabel="True")
    if len(names) > _MOST_WRITTEN_CLASSES:
        ax.figure.colorbar(image, ax=ax)
    else:
        _write_counts(ax, image, matrix)
    return ax


def _write_counts(ax: Axes, image: AxesImage, matrix: Array) -> None:
    """Write each count in its cell, in a size that fits and a colour that stands out."""
    cells = {at: f"{n:,.0f}" if n == int(n) or n >= 100 else f"{n:.3g}" for at, n in np.ndenumerate(matrix)}
    characters_across = len(matrix) * max(map(len, cells.values()))
    size = min(11, 270 / characters_across)
    for (row, column), text in cells.items():
        red, green, blue, _ = image.cmap(image.norm(matrix[row, column]))
        dark = red + green + blue < 1.6
        ax.text(column, row, text, ha="center", va="center", size=size, color="white" if dark else "black")


@_documented
def residuals(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    ax: Axes | None = None,
    max_points: int = MAX_POINTS,
    **style: object,
) -> Axes:
    """Draw truth minus prediction, against the prediction.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (rows,)
        The true and the predicted values.
    {ax}
    max_points : int, default 20,000
        Of more rows, a random sample of this size is drawn, which keeps the extremes of both axes.
    **style : optional
        Keywords of ``ax.scatter``, such as ``color``.

    Returns
    -------
    {axes}

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from fastmetrics import plot
    >>> plot.residuals([1, 2, 3], [1.5, 2, 2], ax=Figure().subplots()).get_ylabel()
    'True minus predicted'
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
    # Many points are drawn as one picture, which keeps a PDF or an SVG small.
    dots: _Style = {"s": 10, "alpha": 0.5, "linewidths": 0, "rasterized": len(pred) > 1000, **style}
    ax.scatter(pred, errors, **dots)
    ax.axhline(0, **_GUIDE)
    ax.set(xlabel="Predicted", ylabel="True minus predicted")
    return ax
