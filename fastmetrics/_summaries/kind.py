"""What every kind of summary can do. Code outside this package knows kinds by this interface alone.

A kind reads a batch into ``Columns``, and summarises those into *slots*: one for all rows, one for each
group, or one for each bootstrap replicate. A formula then turns the summary into a value for each slot.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeAlias, TypeVar, cast

from fastmetrics._inputs.arrays import Column
from fastmetrics._inputs.batch import Batch, Layout, Reads, Settings
from fastmetrics._inputs.domains import Domain
from fastmetrics._summaries.resampling import AdditiveResampler, Design, Gather, Resampler, WeightedResampler
from fastmetrics._summaries.slots import Check
from fastmetrics._types import Array, Label

if TYPE_CHECKING:
    from fastmetrics._summaries.ranks.curves import Ranking
    from fastmetrics._summaries.ranks.store import RowStore
    from fastmetrics._summaries.ranks.stored import Chunk
    from fastmetrics._summaries.rows import Grouping, Rows

Json: TypeAlias = Any
"""Plain data, as the json module writes and reads it."""


class Accepted(NamedTuple):
    """Conditions under which a kind is sure to accept more rows like those that it has just read.

    An evaluator tests small batches against them, and can then put off summarising those.
    """

    truth: Domain | None = None
    """None if the column holds class labels."""
    pred: Domain | None = None
    new_classes: bool = False
    """Whether a label that has not occurred yet is fine too."""
    rows_sum_to_one: bool = False
    """Whether a matrix of predictions must also sum to 1 in each row."""


ANY_ROWS = Accepted(new_classes=True)
"""That of a kind which leaves all checks to the others."""


@dataclass
class Columns:
    """The truth ``y``, the prediction ``p`` and the weights ``w``, in the form that one kind reads."""

    y: Column
    p: Column
    w: Column | None
    check: Check
    accepted: Accepted | None
    """None if only summarising the rows can tell whether they are accepted."""

    def moved(self, move: Callable[[Column], Column]) -> Self:
        """The same columns over reordered or selected rows."""
        return replace(self, y=move(self.y), p=move(self.p), w=None if self.w is None else move(self.w))

    def part(self, start: int, stop: int) -> Self:
        return self.moved(lambda column: column[start:stop])


C = TypeVar("C", bound=Columns)
S = TypeVar("S")


class Observations(NamedTuple):
    """Sets of rows, such as queries, as the rows of another kind that gives the same summary."""

    kind: AnyKind
    columns: Columns
    bounds: Array
    """The slots' bounds among them."""
    first_rows: Callable[[], Array]
    """Gives the first of each one's rows."""


class Kind(ABC, Generic[C, S]):
    """One kind of summary, which is an ``S`` made from columns of the type ``C``.

    Most kinds derive from ``Mergeable``, which supplies all that a stream needs.
    """

    name: str
    """Metrics whose kinds have the same name share one summary. Saved files use it too."""
    reads: Reads
    needs_probabilities: ClassVar[bool] = False
    needs_class_scores: ClassVar[bool] = False
    compares_rows: ClassVar[bool] = False
    scores_clusters: ClassVar[bool] = False
    needs_all_rows: ClassVar[bool] = False
    stores_rows: ClassVar[bool] = False

    def joined(self, other: Self) -> Self:
        """One kind that serves the metrics of this and of another with the same name."""
        return self

    @abstractmethod
    def read(self, batch: Batch) -> C:
        """The columns that ``summarise`` takes."""

    @abstractmethod
    def summarise(self, columns: C, bounds: Array | None) -> S:
        """A summary with a slot for the rows ``bounds[i]:bounds[i + 1]``, or with one for all. It checks them."""

    def summarise_groups(self, columns: C, overall: S, grouping: Grouping) -> S:
        """A summary with a slot for each group, of rows that have been checked and gave ``overall``.

        By default each group's rows are brought together first. A kind that can take them in any order is faster.
        """
        return self.summarise(columns.moved(grouping.move), grouping.bounds)

    def summarise_models(self, columns: C, scores: Sequence[Array], check: Check) -> S | None:
        """A slot for each of some vectors that take the place of the checked ``columns.p``, and are of its type.

        Each gives the very values that it gives alone. None if that is no faster than one at a time.
        """
        return None

    def cells(self, summary: S) -> Array:
        """The summary's numbers, with the slots along the first axis. By default it is just that array."""
        return cast(Array, summary)

    def with_cells(self, summary: S, cells: Array) -> S:
        """A summary like this one, with other slots."""
        return cast(S, cells)

    def take(self, summary: S, slots: Array | slice) -> S:
        return self.with_cells(summary, self.cells(summary)[slots])

    def classes(self, summary: S) -> list[Label] | None:
        """The class labels that a summary has met, if it tells them apart."""
        return None

    def with_variances(self) -> Self:
        """This kind with any further sums from which a metric's variance follows in closed form."""
        return self

    def observations(self, columns: C, summary: S, bounds: Array | None) -> Observations | None:
        """What intervals count and resample, if that is not the rows themselves."""
        return None

    def observed(self, summary: S) -> tuple[Observations, Array | None]:
        """For a kind that has ``observations``: those behind a stream's summary, and any clusters that they have."""
        raise TypeError(f"The summary {self.name} is one of rows.")

    def resampler(self, columns: C, summary: S, design: Design) -> Resampler[S]:
        """How the summary changes when its rows are weighted anew, from which intervals follow.

        By default the rows are summarised again for each replicate. Most kinds know a much faster way.
        """
        return WeightedResampler(
            lambda weights, _: self.cells(self.summarise(replace(columns, w=weights), design.bounds)), design
        )  # type: ignore[return-value]

    @property
    def can_linearise(self) -> bool:
        return not self.needs_all_rows

    def landmarks(self, summary: S, gather: Gather[C], rows: int, weight: float) -> Array | None:
        """Anything that ``linearised`` must know, beside its summary, of a large slot with such rows and weight."""
        return None

    def linearised(
        self, columns: C, summary: S, design: Design, landmarks: Array | None
    ) -> AdditiveResampler[S]:
        """A piece of one large slot as terms, whose sums mean the same in all its pieces.

        It serves the metrics whose recipes have ``influence``. By default ``resampler`` must be of this type.
        """
        return cast("AdditiveResampler[S]", self.resampler(columns, summary, design))

    @abstractmethod
    def start(self, settings: Settings, store: RowStore) -> Total[S]:
        """A stream's total before any rows. A kind that stores rows puts them in ``store``."""

    @abstractmethod
    def dump(self, partial: Partial, archive: Archive) -> Json:
        """The saved form of some rows' share of a total."""

    @abstractmethod
    def load(self, entry: Json, archive: Archive, layout: Layout, groups: int | None) -> Partial:
        """The inverse of ``dump``. ``groups`` is their number, or None if the rows have none."""


AnyKind: TypeAlias = Kind[Any, Any]
Summary: TypeAlias = Any
"""A summary of any kind. Only its kind and its metrics' formulas look inside."""
Summaries: TypeAlias = Mapping[str, Summary]
"""Summaries by the names of their kinds."""


class Archive(Protocol):
    """The arrays of a saved file."""

    def put(self, array: Array) -> str:
        """Write an array, and return the name under which ``get`` finds it."""

    def get(self, name: str) -> Array: ...


class Partial:
    """One kind's share of some rows: of a batch, a partition, a saved file or another evaluator.

    Its groups are numbered from 0, whatever their slots are in the total that it joins.
    """

    def stored_rows(self, slots: Array | None) -> Iterable[Chunk]:
        """The rows that it keeps one by one, if any. With ``slots``, group g becomes group ``slots[g]``."""
        return ()

    def without_rows(self) -> Partial:
        """What is left for merging when those rows stay on a worker."""
        return self

    def numbered_as(self, whole: Partial) -> Partial:
        """This part of ``whole``, with any slots of its own as a total of just ``whole`` numbers them."""
        return self


class Placement(NamedTuple):
    """Where a partial's groups go in a total."""

    slots: Array
    groups: int
    """How many groups the total has afterwards."""


class Total(ABC, Generic[S]):
    """One kind's share of all the rows of a stream so far.

    Adding rows gives a new total, so that an error or Ctrl-C on the way leaves the old one whole.
    The two share memory: once the new one's groups are read or added to, the old one must be dropped.
    """

    @abstractmethod
    def partial_of(self, rows: Rows, grouping: Grouping | None) -> Partial:
        """Check and summarise one batch."""

    @abstractmethod
    def plus(self, partial: Partial, placement: Placement | None, may_spill: bool) -> Total[S]:
        """The total with more rows. Without ``may_spill``, it stores them in memory, which cannot fail."""

    @abstractmethod
    def snapshot(self) -> Partial:
        """All the rows so far, as a partial that later rows do not change."""

    @abstractmethod
    def overall(self) -> S:
        """The summary of all rows, in one slot."""

    @abstractmethod
    def by_group(self, slots: Array) -> S:
        """The summary of these groups."""

    @abstractmethod
    def cells_per_group(self) -> int:
        """What one more group adds to the size of the summary."""

    def latest_groups(self) -> S | None:
        """The summary of the groups that ``plus`` has just changed, if it is at hand. The old total stays whole."""
        return None

    def classes(self) -> list[Label] | None:
        """As ``Kind.classes``."""
        return None

    def ranking(self) -> Ranking | None:
        """The rows in order of their scores, if it keeps those of two classes."""
        return None
