"""Choose each metric's interval method, and apply it."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._formulas import intervals as formulas
from fastmetrics._formulas.metrics import Metric
from fastmetrics._formulas.ranks import delong_variance
from fastmetrics._formulas.table import Context
from fastmetrics._inputs.arrays import ArrayLike, numeric, same_length
from fastmetrics._inputs.domains import LARGEST, WEIGHT, Domain
from fastmetrics._inputs.factorize import factorize
from fastmetrics._inputs.options import integer, one_of, real
from fastmetrics._kernels.compile import Array
from fastmetrics._summaries.slots import slot_count
from fastmetrics.evaluation._batch import Rows
from fastmetrics.evaluation._plan import Plan, Summaries, summary_name
from fastmetrics.evaluation._replicates import replicate_values

Method: TypeAlias = Literal["auto", "delong", "bootstrap"]
WeightsAre: TypeAlias = Literal["counts", "importance"]

MAX_RESAMPLES = 1_000_000
FEWEST_UNITS = 8
MOST_UNDEFINED = 0.05
COUNT = Domain(0.0, LARGEST, "with weights_are='counts', weights are whole numbers", whole=True)


class Interval(NamedTuple):
    """The ends in each slot. ``method`` and ``reason`` are those of the first slot."""

    low: Array
    high: Array
    method: str
    reason: str = ""


class Resampling:
    """The interval options of one call."""

    def __init__(
        self,
        ci: float,
        cluster: ArrayLike | None,
        method: str,
        weights_are: str | None,
        n_resamples: int,
        random_state: Any,
        sample_weight: ArrayLike | None,
    ) -> None:
        self.level = real(ci, "ci")
        if not 0 < self.level < 1:
            raise ValueError(f"ci must lie between 0 and 1, such as 0.95; got {ci!r}.")
        one_of(method, "method", ("auto", "delong", "bootstrap"))
        one_of(weights_are, "weights_are", (None, "counts", "importance"))
        if sample_weight is None:
            weights_are = None
        elif weights_are is None:
            raise ValueError(
                "An interval depends on what sample_weight means: pass weights_are='counts' if a row stands "
                "for that many rows, or weights_are='importance' if it is one row that matters that much."
            )
        elif weights_are == "counts":
            for domain in (WEIGHT, COUNT):
                domain.check(numeric(sample_weight, "sample_weight"), "sample_weight")
        self.z, self.method, self._cluster = formulas.normal_quantile(self.level), method, cluster
        self.counts = weights_are == "counts" and cluster is None
        self.independent = cluster is None and weights_are != "importance"
        """Whether each unit of weight is an observation of its own."""
        if method == "delong" and not self.independent:
            raise ValueError(
                "DeLong's method takes neither clusters nor importance weights: use method='auto'."
            )
        self._resamples = integer(n_resamples, "n_resamples", 20, MAX_RESAMPLES)
        self._seed = None if random_state is None else integer(random_state, "random_state", 0)

    def prepare(self, plan: Plan) -> None:
        """Have the plan's rank sums include what DeLong's variance needs."""
        if self.independent and self.method != "bootstrap":
            plan.wanted = plan.wanted._replace(spread=True)

    def units(self, rows: int) -> Array:
        """What each row is resampled with: its cluster, or itself."""
        if self._cluster is None:
            return np.arange(rows)
        codes = factorize(self._cluster, "cluster")[0]
        same_length(rows, len(codes), "cluster")
        return codes.astype(np.int64)

    def by_delong(self, metric: Metric, summaries: Summaries) -> bool:
        applies = self.independent and is_plain_auc(metric, summaries) and metric.recipe.detail != "micro"
        if self.method == "delong" and not applies:
            raise ValueError(
                f"DeLong's method is for the AUC of two classes, not for {metric}: use method='auto'."
            )
        return applies and self.method != "bootstrap"

    def replicates(
        self,
        metrics: list[Metric],
        plan: Plan,
        rows: Rows,
        units: Array,
        summaries: Summaries,
        context: Context,
    ) -> Iterator[tuple[slice, Array]]:
        """``replicate_values`` for some of a plan's metrics. Every call draws the same weights."""
        if self._seed is None:
            self._seed = int(np.random.default_rng().integers(sys.maxsize))
        lanes = np.random.RandomState(np.random.MT19937(self._seed)).randint(
            2**32, size=self._resamples, dtype=np.uint32
        )
        part = Plan(metrics, None, plan.pos_label, plan.labels)
        rows = rows._replace(sources={name: rows.sources[name] for name in part.needs})
        return replicate_values(part, rows, units, self.counts, lanes, summaries, context)

    def sizes(self, rows: Rows, units: Array) -> tuple[Array, Array | None]:
        """Each slot's effective number of units (Kish's), and each row's weight times its unit's.

        The second is None if every unit of weight is an observation.
        """
        bounds = np.array([0, len(units)]) if rows.bounds is None else rows.bounds
        if self.independent and rows.w is None:
            return np.diff(bounds).astype(float), None
        w = np.ones(len(units)) if rows.w is None else rows.w[:]
        totals = np.add.reduceat(w, bounds[:-1])
        if self.independent:
            return totals, None
        of_unit = w
        if self._cluster is not None:
            slots = np.arange(len(bounds) - 1).repeat(np.diff(bounds))
            pairs = factorize(slots * (int(units.max()) + 1) + units, "cluster")[0]
            of_unit = np.bincount(pairs, w)[pairs]
        products = w * of_unit
        return totals * totals / np.add.reduceat(products, bounds[:-1]), products

    def bootstrap(self, replicates: Array, sizes: Array) -> tuple[Array, Array, str]:
        """Percentile intervals from (slots, replicates), and why the first is NaN, if it is."""
        few = ~(sizes >= FEWEST_UNITS - 1e-9)
        undefined = np.isnan(replicates).mean(axis=1)
        low, high = formulas.percentiles(
            replicates, formulas.widened(self.z, np.where(few, FEWEST_UNITS, sizes))
        )
        unusable = few | (undefined > MOST_UNDEFINED)
        low[unusable] = high[unusable] = np.nan
        reason = ""
        if few[0]:
            kind = "rows" if self._cluster is None else "clusters"
            reason = (
                f"an interval needs at least {FEWEST_UNITS} {kind}, and in effect there are {sizes[0]:.2g}"
            )
        elif unusable[0]:
            reason = f"there is no interval, because it is undefined in {undefined[0]:.0%} of the resamples"
        return low, high, reason

    def intervals(
        self, plan: Plan, rows: Rows, units: Array, summaries: Summaries, context: Context
    ) -> dict[str, Interval]:
        """The interval of each metric that can have one, in each slot."""
        with np.errstate(all="ignore"):
            values = dict(zip(plan.metrics, plan.values(summaries, context)))
            metrics = [m for m in plan.metrics if m.name != "max_error"]
            found = {
                m: self._delong(values[m], summaries[summary_name(m.recipe)])
                for m in metrics
                if self.by_delong(m, summaries)
            }
            resampled = [m for m in metrics if m not in found]
            sizes, products = self.sizes(rows, units)
            ends, reasons = np.empty((len(resampled), 2, slot_count(rows.bounds))), dict[Metric, str]()
            for slots, block in (
                self.replicates(resampled, plan, rows, units, summaries, context) if resampled else ()
            ):
                for i, metric in enumerate(resampled):
                    ends[i, 0, slots], ends[i, 1, slots], reason = self.bootstrap(block[i], sizes[slots])
                    reasons.setdefault(metric, reason)
            for metric, (low, high) in zip(resampled, ends):
                if metric.name == "ece":  # Noise can only add to a distance, so resamples overstate it.
                    low = np.minimum(low, 2 * values[metric] - high)
                found[metric] = Interval(low, high, "bootstrap", reasons[metric])
            return {
                m.key: self._with_width(m, found[m], values[m], rows, products, summaries, context)
                for m in metrics
            }

    def _delong(self, area: Array, records: Array) -> Interval:
        variance = delong_variance(records.T)[0]
        half = self.z * np.sqrt(np.where(variance > 1e-24, variance, 0.0))
        return Interval(area - half, area + half, "delong")

    def _with_width(
        self,
        metric: Metric,
        found: Interval,
        value: Array,
        rows: Rows,
        products: Array | None,
        summaries: Summaries,
        context: Context,
    ) -> Interval:
        """Replace intervals that claim certainty by score intervals, or by NaN where there is none."""
        recipe, (low, high, method, reason) = metric.recipe, found
        least, most = recipe.bounds
        certain = (high - low <= 1e-13 * np.abs(value)) | (recipe.trials is not None) & np.isin(
            value, recipe.bounds
        )
        if certain.any():
            name = summary_name(recipe)
            squares = None if products is None else rows.sources[name].summary(products, rows.bounds)

            def effective(weigh: Any) -> Array:
                weight = weigh(summaries[name], context)
                return weight if squares is None else weight * weight / weigh(squares, context)

            ends: Any = (np.nan, np.nan)
            instead = method, "there is no interval, because every resample gives the same value"
            if is_plain_auc(metric, summaries):
                positives, negatives = (
                    effective(lambda records, _, side=side: records[:, 0, side]) for side in (0, 1)
                )
                ends, instead = formulas.newcombe(value, positives, negatives, self.z), ("newcombe", "")
            elif recipe.trials is not None:
                shares = formulas.wilson((value - least) / (most - least), effective(recipe.trials), self.z)
                ends, instead = least + (most - least) * np.array(shares), ("wilson", "")
            low, high = np.where(certain, ends[0], low), np.where(certain, ends[1], high)
            method, reason = instead if certain[0] else (method, reason)
        return Interval(np.clip(low, least, value), np.clip(high, value, most), method, reason)


def is_plain_auc(metric: Metric, summaries: Summaries) -> bool:
    """Whether the metric is the whole area of a single two-class contest."""
    recipe = metric.recipe
    return metric.name == "roc_auc" and not recipe.max_fpr and summaries[summary_name(recipe)].shape[1] == 1
