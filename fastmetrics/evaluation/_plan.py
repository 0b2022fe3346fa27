"""What one set of metrics and options needs from the rows, and how its summaries become values."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np

from fastmetrics._formulas.counts import margins
from fastmetrics._formulas.metrics import Metric, Metrics, resolve
from fastmetrics._formulas.table import Context, Recipe
from fastmetrics._inputs.arrays import ArrayLike
from fastmetrics._inputs.labels import label_list, positive_label, show
from fastmetrics._inputs.thresholds import checked_threshold
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.curves import POSITIVE
from fastmetrics._summaries.counts import Counts
from fastmetrics._summaries.ranked import Wanted

Summaries: TypeAlias = dict[str, Any]
"""Each summary that a plan needs, by name."""


def cells_of(summary: Any) -> Array:
    """A summary's array, whose first axis is its slots."""
    return summary.cells if isinstance(summary, Counts) else summary


def at_slots(summary: Any, slots: Array | slice) -> Any:
    """The summary of some of its slots."""
    cells = cells_of(summary)[slots]
    return Counts(summary.classes, cells, summary.square) if isinstance(summary, Counts) else cells


def summary_name(recipe: Recipe) -> str:
    detail = getattr(recipe.detail, "name", recipe.detail)
    return recipe.summary if detail is None else f"{recipe.summary}:{detail}"


class Plan:
    """The settings that ``evaluate`` and ``Evaluator`` share."""

    def __init__(
        self, metrics: Metrics, threshold: Any = None, pos_label: Any = None, labels: ArrayLike | None = None
    ) -> None:
        self.metrics = resolve(metrics)
        self.threshold = None if threshold is None else checked_threshold(threshold)
        self.pos_label = pos_label.item() if isinstance(pos_label, np.generic) else pos_label
        self.labels = None if labels is None else label_list(labels)
        self.names = [summary_name(m.recipe) for m in self.metrics]
        self.needs = {name: m.recipe for name, m in zip(self.names, self.metrics)}
        """One recipe for each summary, to say how it is built."""
        reads = {m.reads for m in self.metrics}
        if threshold is not None and reads == {"numbers"}:
            raise ValueError("threshold is given, but all the metrics are for regression.")
        if threshold is not None:  # Then an evaluator's confusion counts are there whatever its metrics.
            self.needs.setdefault("counts", resolve("accuracy")[0].recipe)
        self.scores = threshold is not None or "scores" in reads
        self.classifies, self.regresses = reads != {"numbers"}, "numbers" in reads
        self.binary = [m.key for m in self.metrics if m.recipe.binary and m.reads == "labels"]
        self.square = math.inf if any(m.recipe.square for m in self.metrics) else 0
        """For how many classes the counts must have a whole matrix."""
        self.limits = tuple({m.recipe.max_fpr: 0 for m in self.metrics if m.recipe.max_fpr})
        self.wanted = Wanted(any(m.recipe.precision for m in self.metrics), False, self.limits)

    def settings(self) -> dict[str, Any]:
        """The arguments that make this plan again, as plain data."""
        labels = None if self.labels is None else self.labels.tolist()
        keys = [m.key for m in self.metrics]
        return {"metrics": keys, "threshold": self.threshold, "pos_label": self.pos_label, "labels": labels}

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self.metrics, self.threshold, self.pos_label, self.labels)

    def check_classes(self, classes: Collection[Any], flagged: bool) -> None:
        """Refuse labels that the binary metrics cannot take. ``flagged`` is whether a score decides."""
        if self.binary and not flagged and len(classes) > 2:
            raise ValueError(
                f"{self.binary[0]} is for two classes, but the labels are {show(classes)}. "
                "Use an average over classes, such as 'f1_macro'."
            )
        if self.binary or flagged:
            positive_label(classes, self.pos_label)

    def context(self, flagged: bool) -> Context:
        """With ``flagged``, counts are of the flags 0 and 1, not of the labels themselves."""
        return Context(1, None, self.limits) if flagged else Context(self.pos_label, self.labels, self.limits)

    def values(self, summaries: Summaries, context: Context) -> list[Array]:
        """Each metric's value in each slot."""
        with np.errstate(all="ignore"):
            return [m.recipe.formula(summaries[name], context) for m, name in zip(self.metrics, self.names)]


def zeros_note(metric: Metric, summary: Any, context: Context, classes: list[Any] | None) -> str | None:
    """Which classes counted as zero in an average. ``classes`` names the flags or the columns of scores."""
    recipe = metric.recipe
    if recipe.rate is not None:
        names = summary.classes if context.labels is None else context.labels
        zero = names[recipe.rate(margins(summary, context.labels))[1][0] == 0].tolist()
    elif recipe.precision and summary.shape[1] > 1:
        zero = np.flatnonzero(summary[0, :, POSITIVE] == 0).tolist()
    else:
        return None
    zero = zero if classes is None else [classes[code] for code in zero]
    return (
        f"it is undefined for these classes, which count as 0 in the average: {show(zero)}" if zero else None
    )
