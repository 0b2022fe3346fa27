"""The options that intervals and comparisons share."""

from __future__ import annotations

import copy
import math
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from fastmetrics._formulas.intervals import normal_quantile
from fastmetrics._inputs.arrays import numeric, same_length
from fastmetrics._inputs.domains import LARGEST, WEIGHT, Domain
from fastmetrics._inputs.factorize import factorize
from fastmetrics._inputs.options import integer, one_of, real
from fastmetrics._inputs.queries import Queries
from fastmetrics._types import Array, ArrayLike
from fastmetrics.evaluation._plan import Plan

Method: TypeAlias = Literal["auto", "delong", "bootstrap"]
WeightsAre: TypeAlias = Literal["counts", "importance"]

DEFAULT_METHOD: Method = "auto"
DEFAULT_RESAMPLES, DEFAULT_SEED = 1000, 0
MAX_RESAMPLES = 1_000_000
COUNT = Domain(
    0.0, LARGEST, "with weights_are='counts', weights are whole numbers", whole=True, problem="not_count"
)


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
    """The options of a call; None without ``ci``. Bad ones are refused either way."""
    if ci is not None:
        return IntervalOptions(
            ci, cluster, method, weights_are, n_resamples, random_state, sample_weight, query
        )
    if cluster is not None:
        raise ValueError("cluster only affects intervals: pass ci too, or use by for a value in each group.")
    # The checks would add a tenth to a small call, so one that has the defaults themselves skips them.
    if not (
        method is DEFAULT_METHOD
        and weights_are is None
        and n_resamples is DEFAULT_RESAMPLES
        and random_state is DEFAULT_SEED
    ):
        _check(method, weights_are, n_resamples, random_state)
    return None


def _check(method: str, weights_are: str | None, n_resamples: int, random_state: int | None) -> None:
    one_of(method, "method", ("auto", "delong", "bootstrap"))
    one_of(weights_are, "weights_are", (None, "counts", "importance"))
    integer(n_resamples, "n_resamples", 2, MAX_RESAMPLES)
    if random_state is not None:
        integer(random_state, "random_state", 0)


class IntervalOptions:
    """Checked options. ``z`` is the normal quantile of ``level``."""

    def __init__(
        self,
        ci: float,
        cluster: ArrayLike | None,
        method: Method,
        weights_are: WeightsAre | None,
        n_resamples: int,
        random_state: int | None,
        sample_weight: ArrayLike | None,
        query: ArrayLike | None = None,
    ) -> None:
        self.level = real(ci, "ci")
        if not 0 < self.level < 1:
            raise ValueError(f"ci must lie between 0 and 1, such as 0.95; got {ci!r}.")
        _check(method, weights_are, n_resamples, random_state)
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
        self.z, self.method, self.weights_are = normal_quantile(self.level), method, weights_are
        self._cluster, self._resamples = cluster, int(n_resamples)
        # A fresh seed is drawn now, so that models on different threads get the same replicates.
        self._seed = np.random.SeedSequence().entropy if random_state is None else int(random_state)
        self.independent = cluster is None and query is None and weights_are != "importance"
        """Whether each unit of weight is an observation of its own."""
        self.has_cluster = cluster is not None
        self.unit = "cluster" if self.has_cluster else "row" if query is None else "query"
        """What messages call that which is drawn."""
        if method == "delong" and not self.independent:
            raise ValueError(
                "DeLong's method takes neither clusters nor importance weights, and no queries: use method='auto'."
            )

    def add_variances_to(self, plan: Plan) -> None:
        """Have the plan's summaries include what DeLong's variance needs."""
        if self.independent and self.method != "bootstrap":
            plan.kinds = {name: kind.with_variances() for name, kind in plan.kinds.items()}

    @cached_property
    def of_queries(self) -> IntervalOptions:
        """These options for a sample that has one row for each query, so that queries are no clusters."""
        options = copy.copy(self)
        options.independent = not self.has_cluster and self.weights_are != "importance"
        return options

    def clusters(self, rows: int, queries: Queries | None = None) -> Array | None:
        """Each row's cluster, as a number from 0 up. By default that is its query, if it has one."""
        if self._cluster is None:
            return None if queries is None else queries.codes.astype(np.int64)
        codes = factorize(self._cluster, "cluster")[0]
        same_length(rows, len(codes), "cluster")
        if queries is not None:
            queries.refuse_split(codes, "cluster")
        return codes.astype(np.int64)

    @cached_property
    def bootstrap_keys(self) -> Array:
        """A key for each replicate. All metrics, groups and models of a call share them."""
        needed = math.ceil(2 / (1 - self.level) - 1 - 1e-6)
        if self._resamples < needed:
            raise ValueError(
                f"A bootstrap interval with ci={self.level:g} needs n_resamples of at least {needed:,}."
            )
        # NumPy promises that RandomState's stream never changes.
        generator = np.random.RandomState(np.random.MT19937(self._seed))
        return generator.randint(2**32, size=self._resamples, dtype=np.uint32)
