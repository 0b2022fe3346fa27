"""The options of an interval, and the bootstrap that they describe."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._formulas import intervals as formulas
from fastmetrics._formulas.metrics import Metric
from fastmetrics._formulas.table import Context
from fastmetrics._inputs.arrays import ArrayLike, numeric, same_length
from fastmetrics._inputs.domains import LARGEST, WEIGHT, Domain
from fastmetrics._inputs.factorize import factorize
from fastmetrics._inputs.options import integer, one_of, real
from fastmetrics._kernels.compile import Array
from fastmetrics.evaluation._batch import Rows
from fastmetrics.evaluation._plan import Plan, Summaries, summary_name
from fastmetrics.evaluation._replicates import replicate_values

Method: TypeAlias = Literal["auto", "delong", "bootstrap"]
WeightsAre: TypeAlias = Literal["counts", "importance"]

MAX_RESAMPLES = 1_000_000
FEWEST_UNITS = 8
MOST_UNDEFINED = 0.05
COUNT = Domain(0.0, LARGEST, "with weights_are='counts', weights are whole numbers", whole=True)


class Percentiles(NamedTuple):
    """The ends in each slot, where they are NaN for want of units alone, and why the first slot's are NaN."""

    low: Array
    high: Array
    few: Array
    reason: str


class Resampling:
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
        self.z, self.method, self.cluster = formulas.normal_quantile(self.level), method, cluster
        self._counts = weights_are == "counts" and cluster is None
        self.independent = cluster is None and weights_are != "importance"
        """Whether each unit of weight is an observation of its own."""
        if method == "delong" and not self.independent:
            raise ValueError(
                "DeLong's method takes neither clusters nor importance weights: use method='auto'."
            )
        self._resamples = integer(n_resamples, "n_resamples", 2, MAX_RESAMPLES)
        self._seed = None if random_state is None else integer(random_state, "random_state", 0)

    def prepare(self, plan: Plan) -> None:
        """Have the plan's rank sums include what DeLong's variance needs."""
        if self.independent and self.method != "bootstrap":
            plan.wanted = plan.wanted._replace(spread=True)

    def units(self, rows: int) -> Array:
        """What each row is resampled with: its cluster, or itself."""
        if self.cluster is None:
            return np.arange(rows)
        codes = factorize(self.cluster, "cluster")[0]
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
        self, metrics: list[Metric], rows: Rows, units: Array, summaries: Summaries, context: Context
    ) -> Iterator[tuple[slice, Array]]:
        """``replicate_values`` for these metrics. Every call draws the same weights."""
        needed = math.ceil(2 / (1 - self.level) - 1 - 1e-6)
        if self._resamples < needed:
            raise ValueError(
                f"A bootstrap interval with ci={self.level:g} needs n_resamples of at least {needed:,}."
            )
        if self._seed is None:
            self._seed = int(np.random.default_rng().integers(sys.maxsize))
        generator = np.random.RandomState(np.random.MT19937(self._seed))
        lanes, plan = generator.randint(2**32, size=self._resamples, dtype=np.uint32), Plan(metrics)
        rows = rows._replace(sources={name: rows.sources[name] for name in plan.needs})
        return replicate_values(plan, rows, units, self._counts, lanes, summaries, context)

    def percentiles(self, replicates: Array, estimates: Array, sizes: Array) -> Percentiles:
        """Intervals from (slots, replicates) and each slot's effective number of units.

        Resamples lie off the estimate about as far as that lies off the truth. So an interval is
        centred on the estimate, and then stretched by that bias toward the truth.
        """
        few, undefined = ~(sizes >= FEWEST_UNITS - 1e-9), np.isnan(replicates).mean(axis=1)
        z = formulas.widened(self.z, np.where(few, FEWEST_UNITS, sizes))
        low, middle, high = formulas.percentiles(replicates, z)
        bias, broken = middle - estimates, undefined > MOST_UNDEFINED
        low, high = low - bias - np.maximum(bias, 0), high - bias - np.minimum(bias, 0)
        low[few | broken] = high[few | broken] = np.nan
        kind, causes = "rows" if self.cluster is None else "clusters", []
        if few[0]:
            causes.append(f"it rests in effect on {sizes[0]:.2g} {kind}, fewer than {FEWEST_UNITS}")
        if broken[0]:
            causes.append(f"it is undefined in {undefined[0]:.0%} of the resamples")
        reason = f"there is no interval, because {' and '.join(causes)}" if causes else ""
        return Percentiles(low, high, few & ~broken, reason)


def is_plain_auc(metric: Metric, summaries: Summaries) -> bool:
    """Whether the metric is the whole area of a single two-class contest."""
    recipe = metric.recipe
    return metric.name == "roc_auc" and not recipe.max_fpr and summaries[summary_name(recipe)].shape[1] == 1
