"""Several models' predictions for the same rows, of which everything else is read once."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from functools import cached_property

from fastmetrics._inputs.arrays import to_numpy
from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.elements import Elements
from fastmetrics._inputs.errors import InputError
from fastmetrics._inputs.groups import KeyColumns
from fastmetrics._inputs.lists import as_matrix_if_lists
from fastmetrics._inputs.predictions import rows_that_differ
from fastmetrics._summaries.rows import Grouping
from fastmetrics._types import Array, ArrayLike
from fastmetrics.evaluation._plan import Plan
from fastmetrics.evaluation.intervals.options import IntervalOptions
from fastmetrics.evaluation.intervals.sample import Sample


class SharedRows:
    """The truth, weights, queries, groups and clusters, as they were read with the ``first`` model's batch."""

    def __init__(
        self,
        plan: Plan,
        y_true: ArrayLike,
        first: Batch,
        by: KeyColumns | None,
        options: IntervalOptions | None,
    ) -> None:
        self.plan, self.first, self._y_true = plan, first, y_true
        self.grouping = None if by is None else Grouping(by, first)
        self.clusters = None if options is None else options.clusters(first.size, first.queries)

    def batch(self, y_pred: ArrayLike) -> Batch:
        return self.first.with_prediction(self._y_true, y_pred)

    def grouping_for_model(self) -> Grouping | None:
        """The groups, for one more model. What that model moves is dropped with it."""
        return None if self.grouping is None else self.grouping.copy()


class ModelSamples:
    """One model's rows, checked and ready for paired tests: all together, and with a slot for each group."""

    def __init__(
        self,
        shared: SharedRows,
        options: IntervalOptions,
        y_pred: ArrayLike,
        batch: Batch,
        grouping: Grouping | None,
    ) -> None:
        rows, context = shared.plan.summarise(batch), shared.plan.context(batch.schema)
        self.grouping = grouping
        self._y_pred = batch.scores if batch.has_scores else y_pred  # Named columns are in order there.
        self.overall = Sample.of(options, rows, shared.clusters, context)
        self.grouped = None
        if grouping is not None:
            clusters = None if shared.clusters is None else grouping.move(shared.clusters)
            self.grouped = Sample.of(options, rows.grouped(grouping), clusters, context)

    @cached_property
    def _as_given(self) -> Array:
        return to_numpy(as_matrix_if_lists(self._y_pred, "y_pred"), "y_pred")

    def differing_rows(self, other: ModelSamples) -> Array:
        """A mask of the rows for which two models were given different predictions."""
        return rows_that_differ(self._as_given, other._as_given)


@contextlib.contextmanager
def located_in(elements: Elements | None) -> Iterator[None]:
    """Have an error name its place in the argument as that was given, before ``elements`` made rows of it."""
    try:
        yield
    except InputError as error:
        if elements is not None:
            elements.locate(error)
        raise


def rename_prediction(error: ValueError, name: str) -> None:
    """Have an error call the prediction ``name`` where it says y_pred."""
    error.args = (re.sub(r"\by_pred\b", lambda _: name, str(error)),)
    if isinstance(error, InputError) and error.argument == "y_pred":
        error.argument = name
