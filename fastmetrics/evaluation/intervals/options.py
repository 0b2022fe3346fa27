"""The options that intervals and comparisons share."""

from __future__ import annotations

import copy
import math
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._formulas.intervals import normal_quantile
from fastmetrics._formulas.metrics import Metric
from fastmetrics._inputs.arrays import numeric, same_length
from fastmetrics._inputs.domains import LARGEST, WEIGHT, Domain
from fastmetrics._inputs.factorize import look_up
from fastmetrics._inputs.fingerprints import fingerprints, short, short_fingerprints
from fastmetrics._inputs.options import integer, one_of, real
from fastmetrics._inputs.queries import Queries
from fastmetrics._summaries.resampling import Sampling
from fastmetrics._types import Array, ArrayLike

if TYPE_CHECKING:
    from fastmetrics.evaluation._plan import Plan

Method: TypeAlias = Literal["auto", "delong", "bootstrap"]
WeightsAre: TypeAlias = Literal["counts", "importance"]

DEFAULT_METHOD: Method = "auto"
DEFAULT_RESAMPLES, DEFAULT_SEED = 1000, 0
MAX_RESAMPLES = 1_000_000
COUNT = Domain(
    0.0, LARGEST, "with weights_are='counts', weights are whole numbers", whole=True, problem="not_count"
)


class IntervalSettings(NamedTuple):
    """The arguments about intervals that hold for all rows."""

    ci: float
    method: Method
    weights_are: WeightsAre | None
    n_resamples: int
    random_state: int | None


def interval_settings(
    ci: float | None,
    method: Method,
    weights_are: WeightsAre | None,
    n_resamples: int,
    random_state: int | None,
) -> IntervalSettings | None:
    """The checked settings; None without ``ci``. Bad ones are refused either way."""
    level = None if ci is None else real(ci, "ci")
    if level is not None and not 0 < level < 1:
        raise ValueError(f"ci must lie between 0 and 1, such as 0.95; got {ci!r}.")
    one_of(method, "method", ("auto", "delong", "bootstrap"))
    one_of(weights_are, "weights_are", (None, "counts", "importance"))
    resamples = integer(n_resamples, "n_resamples", 2, MAX_RESAMPLES)
    seed = None if random_state is None else integer(random_state, "random_state", 0)
    return None if level is None else IntervalSettings(level, method, weights_are, resamples, seed)


def interval_options(
    ci: float | None,
    cluster: ArrayLike | None,
    method: Method,
    weights_are: WeightsAre | None,
    n_resamples: int,
    random_state: int | None,
    sample_weight: ArrayLike | None,
    query: ArrayLike | None = None,
) -> IntervalOptions | None:
    """The options of a call; None without ``ci``."""
    # The checks would add a tenth to a small call, so one that has the defaults themselves skips them.
    if (
        ci is None
        and cluster is None
        and method is DEFAULT_METHOD
        and weights_are is None
        and n_resamples is DEFAULT_RESAMPLES
        and random_state is DEFAULT_SEED
    ):
        return None
    settings = interval_settings(ci, method, weights_are, n_resamples, random_state)
    return options_for_rows(settings, cluster, sample_weight, query)


def options_for_rows(
    settings: IntervalSettings | None,
    cluster: ArrayLike | None,
    sample_weight: ArrayLike | None,
    query: ArrayLike | None,
) -> IntervalOptions | None:
    """The options for a call or a batch with these arguments, which must suit the settings."""
    if settings is None:
        if cluster is not None:
            raise ValueError(
                "cluster only affects intervals: pass ci too, or use by for a value in each group."
            )
        return None
    sampling = Sampling(cluster is not None, sample_weight is not None, query is not None)
    options = IntervalOptions(settings, sampling, cluster)
    if sample_weight is not None and settings.weights_are == "counts":
        for domain in (WEIGHT, COUNT):
            domain.check(numeric(sample_weight, "sample_weight"), "sample_weight")
    return options


def not_for_delong(metric: Metric) -> ValueError:
    return ValueError(f"DeLong's method is for the AUC of two classes, not for {metric}: use method='auto'.")


class IntervalOptions:
    """The settings, with what they mean for rows that were sampled in some way. ``z`` is the level's quantile."""

    def __init__(
        self, settings: IntervalSettings, sampling: Sampling, cluster: ArrayLike | None = None
    ) -> None:
        if sampling.has_weights and settings.weights_are is None:
            raise ValueError(
                "An interval depends on what sample_weight means: pass weights_are='counts' if a row stands "
                "for that many rows, or weights_are='importance' if it is one row that matters that much."
            )
        self.level, self.z, self.method = settings.ci, normal_quantile(settings.ci), settings.method
        self.weights_are = settings.weights_are if sampling.has_weights else None
        self._cluster, self._resamples = cluster, settings.n_resamples
        # A fresh seed is drawn now, so that models on different threads get the same replicates.
        self._seed = (
            np.random.SeedSequence().entropy if settings.random_state is None else settings.random_state
        )
        self.has_cluster = sampling.has_cluster
        self.is_clustered = sampling.has_cluster or sampling.has_query
        """Whether rows are drawn in clusters, which by default are their queries."""
        self.unit = "cluster" if self.has_cluster else "query" if sampling.has_query else "row"
        """What messages call that which is drawn."""
        if self.method == "delong" and not self.independent:
            raise ValueError(
                "DeLong's method takes neither clusters nor importance weights, and no queries: use method='auto'."
            )

    @property
    def independent(self) -> bool:
        """Whether each unit of weight is an observation of its own."""
        return not self.is_clustered and self.weights_are != "importance"

    @property
    def repeats(self) -> bool:
        """Whether a weight is a number of identical units: rows, or whole queries."""
        return self.weights_are == "counts" and not self.has_cluster

    def allows_influence(self, metric: Metric) -> bool:
        """Whether a large slot's interval for this metric comes from its units' influence."""
        return self.method == "auto" and metric.recipe.has_interval and not metric.interval_needs_all_rows

    def add_variances_to(self, plan: Plan) -> None:
        """Have the plan's summaries include what DeLong's variance needs."""
        if self.independent and self.method != "bootstrap":
            plan.add_variances()

    @cached_property
    def of_queries(self) -> IntervalOptions:
        """These options for a sample that has one row for each query, so that queries are no clusters."""
        options = copy.copy(self)
        options.is_clustered = self.has_cluster
        return options

    def clusters(self, rows: int, queries: Queries | None = None) -> Array | None:
        """Each row's cluster, as 32 bits of its key's fingerprint. By default that is its query, if it has one."""
        if self._cluster is None:
            return None if queries is None else look_up(queries.codes, 0, short(fingerprints(queries.values)))
        clusters = short_fingerprints(self._cluster, "cluster")
        same_length(rows, len(clusters), "cluster")
        if queries is not None:
            queries.refuse_split(clusters, "cluster")
        return clusters

    def require_enough_resamples(self) -> None:
        needed = math.ceil(2 / (1 - self.level) - 1 - 1e-6)
        if self._resamples < needed:
            raise ValueError(
                f"A bootstrap interval with ci={self.level:g} needs n_resamples of at least {needed:,}."
            )

    @cached_property
    def bootstrap_keys(self) -> Array:
        """A key for each replicate. All metrics, groups and models of a call share them."""
        self.require_enough_resamples()
        # NumPy promises that RandomState's stream never changes.
        generator = np.random.RandomState(np.random.MT19937(self._seed))
        return generator.randint(2**32, size=self._resamples, dtype=np.uint32)
