"""Choose each metric's interval method, and apply it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._formulas import intervals as formulas
from fastmetrics._formulas.counts import margins, with_errors
from fastmetrics._formulas.metrics import Metric
from fastmetrics._formulas.ranks import delong_variance
from fastmetrics._formulas.table import Context
from fastmetrics._inputs.factorize import factorize
from fastmetrics._kernels.compile import Array
from fastmetrics._kernels.curves import NEGATIVE, POSITIVE
from fastmetrics._summaries.counts import Counts
from fastmetrics.evaluation._batch import Rows
from fastmetrics.evaluation._plan import Summaries, summary_name
from fastmetrics.evaluation._resampling import Resampling, is_plain_auc

NEAR_BOUND = 0.5
"""An AUC this few rows of its smaller class away from 0 or 1 has too few errors for DeLong's variance."""


class Interval(NamedTuple):
    """The ends in each slot. ``method`` and ``reason`` are those of the first slot."""

    low: Array
    high: Array
    method: str
    reason: str = ""


class Evidence:
    """Summarised rows, and how many independent observations they are worth in each slot."""

    def __init__(
        self, resampling: Resampling, rows: Rows, units: Array, summaries: Summaries, context: Context
    ) -> None:
        self.resampling, self.rows, self.units = resampling, rows, units
        self.summaries, self.context = summaries, context
        self._bounds = rows.slot_bounds()
        self._squares: Summaries = {}

    def _products(self, cells: Any = 0) -> Array:
        """Each row's weight times that of the rows in its cell that are resampled with it."""
        w = np.ones(len(self.units)) if self.rows.w is None else self.rows.w[:]
        if self.resampling.cluster is None:
            return w * w
        slots = np.arange(len(self._bounds) - 1).repeat(np.diff(self._bounds))
        together = factorize(4 * (slots * (int(self.units.max()) + 1) + self.units) + cells, "cluster")[0]
        return w * np.bincount(together, w)[together]

    @cached_property
    def _size(self) -> Array:
        """Kish's effective number of units."""
        w, starts = self.rows.w, self._bounds[:-1]
        totals = np.diff(self._bounds).astype(float) if w is None else np.add.reduceat(w[:], starts)
        return (
            totals
            if self.resampling.independent
            else totals * totals / np.add.reduceat(self._products(), starts)
        )

    def _has_two_classes(self, name: str) -> bool:
        summary, source = self.summaries[name], self.rows.sources[name]
        if isinstance(summary, Counts):
            return len(summary.classes) <= 2 and not summary.multilabel
        return name.startswith("ranks") and source.p.ndim == 1

    def effective(self, name: str, weigh: Callable[[Any, Context], Array]) -> Array:
        """The effective number of observations in the part of a summary that ``weigh`` weighs."""
        weight = weigh(self.summaries[name], self.context)
        if self.resampling.independent:
            return weight
        if name not in self._squares:
            source = self.rows.sources[name]
            sides = [source.y, source.p][: (1 + (name == "counts")) * self._has_two_classes(name)]
            cells = sum((side[:] == side[:1]) * (1 + i) for i, side in enumerate(sides))
            self._squares[name] = source.summary(self._products(cells), self.rows.bounds)
        return np.minimum(
            weight * weight / weigh(self._squares[name], self.context),
            self._size[(..., *[None] * (weight.ndim - 1))],
        )

    def size(self, metric: Metric) -> Array:
        """The units that a metric rests on, such as the clusters that have positives."""
        name, trials = summary_name(metric.recipe), metric.recipe.trials
        if trials is None or not self._has_two_classes(name):
            return self._size
        return np.fmin(self._size, self.effective(name, trials))

    def value(self, metric: Metric, summary: Any = None) -> Array:
        recipe = metric.recipe
        return recipe.formula(
            self.summaries[summary_name(recipe)] if summary is None else summary, self.context
        )

    def unseen_errors(self, metric: Metric) -> tuple[Array, Array] | None:
        """How far the metric could fall and rise through classes whose rows are all right, or all wrong.

        No resample changes such a class, so each gets the other end of its Wilson interval instead.
        """
        recipe = metric.recipe
        if recipe.summary != "counts" or recipe.square:
            return None
        counts, z, value = self.summaries["counts"], self.resampling.z, self.value(metric)
        m = margins(counts)
        fixed = [(m.fn == 0) & (m.tp > 0), (m.tp == 0) & (m.fn > 0)]
        if not np.any(fixed):
            return None
        shares = z * z / (z * z + self.effective("counts", lambda s, _: margins(s).tp + margins(s).fn))
        changes = []
        for classes, sign in zip(fixed, (1, -1)):
            own = np.where(classes, shares, 0.0)
            independent = np.sqrt((own * own).sum(axis=1)) / own.sum(
                axis=1
            )  # Classes err apart, not at once.
            changes.append(
                np.nan_to_num((self.value(metric, with_errors(counts, sign * own)) - value) * independent)
            )
        return np.maximum(-np.minimum(*changes), 0), np.maximum(np.maximum(*changes), 0)

    def intervals(self, metrics: tuple[Metric, ...]) -> dict[str, Interval]:
        """The interval of each metric that can have one."""
        metrics = tuple(metric for metric in metrics if metric.name != "max_error")
        with np.errstate(all="ignore"):
            found = {m: self._delong(m) for m in metrics if self.resampling.by_delong(m, self.summaries)}
            found.update(self._bootstrap([metric for metric in metrics if metric not in found]))
            return {metric.key: self._with_width(metric, *found[metric]) for metric in metrics}

    def _delong(self, metric: Metric) -> tuple[Interval, Array]:
        fields, area = self.summaries[summary_name(metric.recipe)].T, self.value(metric)
        variance = delong_variance(fields)[0]
        half = self.resampling.z * np.sqrt(np.where(variance > 1e-24, variance, 0.0))
        errors = np.minimum(fields[POSITIVE, 0], fields[NEGATIVE, 0]) * np.minimum(area, 1 - area)
        return Interval(area - half, area + half, "delong"), (errors < NEAR_BOUND) & (
            self.resampling.method == "auto"
        )

    def _bootstrap(self, metrics: list[Metric]) -> dict[Metric, tuple[Interval, Array]]:
        if not metrics:
            return {}
        values, sizes = list(map(self.value, metrics)), list(map(self.size, metrics))
        blocks = [
            [
                self.resampling.percentiles(own, value[slots], size[slots])
                for own, value, size in zip(block, values, sizes)
            ]
            for slots, block in self.resampling.replicates(
                metrics, self.rows, self.units, self.summaries, self.context
            )
        ]
        found = {}
        for metric, value, parts in zip(metrics, values, zip(*blocks)):
            low, high, few = (np.concatenate([part[field] for part in parts]) for field in range(3))
            unseen, varies = self.unseen_errors(metric), high > low
            if unseen is not None:
                low = np.where(varies, value - np.hypot(value - low, unseen[0]), low)
                high = np.where(varies, value + np.hypot(high - value, unseen[1]), high)
            if metric.name == "ece":  # Where the true gaps are near 0, all noise adds to their sum.
                low = value - (high - low)
            found[metric] = Interval(low, high, "bootstrap", parts[0].reason), few
        return found

    def _with_width(self, metric: Metric, found: Interval, thin: Array) -> Interval:
        """Put a score interval where this one claims certainty or the evidence is ``thin``; NaN if there is none."""
        recipe, value, (low, high, method, reason) = metric.recipe, self.value(metric), found
        (least, most), name, z = recipe.bounds, summary_name(recipe), self.resampling.z
        replaced = high - low <= 1e-13 * np.abs(value)
        if recipe.trials is not None:
            replaced |= (thin & ~np.isnan(value)) | np.isin(value, recipe.bounds)
        if replaced.any():
            ends: Any = (np.nan, np.nan)
            instead = method, "there is no interval, because every resample gives the same value"
            if is_plain_auc(metric, self.summaries):
                sides = self.effective(name, lambda records, _: records[:, 0, [POSITIVE, NEGATIVE]])
                ends, instead = formulas.newcombe(value, sides[:, 0], sides[:, 1], z), ("newcombe", "")
            elif recipe.trials is not None:
                shares = formulas.wilson(
                    (value - least) / (most - least), self.effective(name, recipe.trials), z
                )
                ends, instead = least + (most - least) * np.array(shares), ("wilson", "")
            low, high = np.where(replaced, ends[0], low), np.where(replaced, ends[1], high)
            method, reason = instead if replaced[0] else (method, reason)
        return Interval(np.clip(low, least, value), np.clip(high, value, most), method, reason)
