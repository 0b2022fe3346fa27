"""What each metric measures in one query's list."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import ClassVar

import numpy as np

from fastmetrics._inputs.domains import LARGEST, Domain
from fastmetrics._kernels import queries as loops
from fastmetrics._summaries.queries.lists import WHOLE_LIST, Lists
from fastmetrics._types import Array

RELEVANCE = Domain(0.0, LARGEST, "relevance must not be negative")
# These leave room for the sum of any number of gains.
_LINEAR_GAINS = Domain(0.0, 1e290, "sums of gains above 1e290 could overflow")
_EXPONENTIAL_GAINS = Domain(0.0, 960.0, "above 960, sums of exponential gains could overflow")
_TINY_GAIN = 2.0**-900


@dataclass(frozen=True)
class QueryMeasure(ABC):
    """A value from 0 to 1 for each query, from the first ``k`` places of its list."""

    name: ClassVar[str]
    k: int = WHOLE_LIST
    empty: float | None = None
    """The value of a query for which it is undefined. None leaves that query out."""
    by_rows: bool = False
    """Whether a query counts in the mean by its number of rows."""

    @property
    def ideal_depth(self) -> int:
        return 0

    @property
    def domain(self) -> Domain:
        """The relevance that it accepts."""
        return RELEVANCE

    def described(self) -> dict[str, object]:
        """Plain data, by which a saved file knows it."""
        return {"name": self.name, **asdict(self)}

    def of(self, lists: Lists, out: Array) -> None:
        self._measure(lists, out)
        np.minimum(out, 1.0, out=out)  # Rounding could take it a little above.
        np.putmask(out, self._undefined(lists, out), np.nan if self.empty is None else self.empty)

    @abstractmethod
    def _measure(self, lists: Lists, out: Array) -> None: ...

    def _undefined(self, lists: Lists, values: Array) -> Array:
        return lists.relevant == 0


@dataclass(frozen=True)
class NormalisedGain(QueryMeasure):
    name = "ndcg"
    exponential: bool = False

    @property
    def ideal_depth(self) -> int:
        return self.k

    @property
    def domain(self) -> Domain:
        return _EXPONENTIAL_GAINS if self.exponential else _LINEAR_GAINS

    def _measure(self, lists: Lists, out: Array) -> None:
        best = np.empty_like(out)
        for ranked, gains in ((lists.ranked, out), (lists.ideal, best)):
            loops.discounted_gain(*ranked, self.k, lists.places.discounts, self.exponential, gains)
        tiny = (best < _TINY_GAIN) & (lists.relevant > 0)
        if tiny.any():
            # Such gains lose digits, so take them again on a larger scale. Both kinds are linear here.
            enlarged = np.empty_like(out)
            for ranked, gains in ((lists.ranked, out), (lists.ideal, best)):
                ranked = ranked._replace(relevance=ranked.relevance / _TINY_GAIN)
                loops.discounted_gain(*ranked, self.k, lists.places.discounts, False, enlarged)
                gains[tiny] = enlarged[tiny]
        out /= best


@dataclass(frozen=True)
class AveragePrecision(QueryMeasure):
    name = "map"
    capped: bool = False
    """Whether it divides by no more than ``k``."""

    def _measure(self, lists: Lists, out: Array) -> None:
        loops.precision_sum(*lists.ranked, self.k, lists.places.inverses, out)
        out /= np.minimum(lists.relevant, self.k) if self.capped else lists.relevant


class ReciprocalRank(QueryMeasure):
    name = "mrr"

    def _measure(self, lists: Lists, out: Array) -> None:
        loops.first_hit(*lists.ranked, self.k, True, out)


class AnyHit(QueryMeasure):
    name = "hit_rate"

    def _measure(self, lists: Lists, out: Array) -> None:
        loops.first_hit(*lists.ranked, self.k, False, out)


class Precision(QueryMeasure):
    name = "precision_at"

    def _measure(self, lists: Lists, out: Array) -> None:
        ranked = lists.ranked
        loops.hit_count(*ranked, self.k, out)
        out /= np.maximum(ranked.ends - ranked.bounds[:-1], 1) if self.k == WHOLE_LIST else self.k


class Recall(QueryMeasure):
    name = "recall_at"

    def _measure(self, lists: Lists, out: Array) -> None:
        loops.hit_count(*lists.ranked, self.k, out)
        out /= lists.relevant


class OrderedPairs(QueryMeasure):
    name = "query_auc"

    def _measure(self, lists: Lists, out: Array) -> None:
        loops.ordered_pairs(*lists.ranked, lists.relevant, out)

    def _undefined(self, lists: Lists, values: Array) -> Array:
        return np.isnan(values)
