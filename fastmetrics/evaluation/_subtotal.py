"""The summaries of some of a stream's rows, and whether two such lots belong to the same task."""

from __future__ import annotations

from typing import NamedTuple

from fastmetrics._inputs.batch import ANY_WIDTH, Layout, Schema
from fastmetrics._inputs.groups import Key
from fastmetrics._inputs.labels import show
from fastmetrics._inputs.matrices import column_order
from fastmetrics._summaries.kind import Partial
from fastmetrics._types import Array


class Subtotal(NamedTuple):
    """What a batch, a partition, a saved file or another evaluator adds to the totals."""

    rows: int
    schema: Schema
    partials: dict[str, Partial]
    """Each kind's share, by its name."""
    keys: list[Key] | None = None
    """The groups, in the order in which the partials have them."""
    group_rows: Array | None = None

    def without_rows(self) -> Subtotal:
        """What is left when the rows that are stored one by one stay behind."""
        return self._replace(
            partials={name: partial.without_rows() for name, partial in self.partials.items()}
        )


def joined_schema(earlier: Schema, new: Schema) -> Schema:
    """The schema of both lots of rows together. It refuses rows of another shape or family of labels."""
    if new.layout != earlier.layout:
        raise ValueError(
            f"These rows have other columns ({_columns(new.layout)}) than earlier ones ({_columns(earlier.layout)})."
        )
    names, earlier_names = new.column_names, earlier.column_names
    if names and earlier_names and column_order(names, "This part", earlier_names, "an earlier one"):
        raise ValueError("These rows have their columns in another order than earlier ones.")
    labels = tuple(dict.fromkeys(earlier.binary_labels + new.binary_labels))
    if len({isinstance(label, str) for label in labels}) > 1:
        raise ValueError(
            f"y_true has the labels {show(new.binary_labels)}, but earlier rows had {show(earlier.binary_labels)}."
        )
    weightless = earlier.weightless and new.weightless
    return earlier._replace(binary_labels=labels, column_names=earlier_names or names, weightless=weightless)


def _columns(layout: Layout) -> str:
    if layout.truth_columns == ANY_WIDTH:
        return "a query in each row"
    return f"{layout.truth_columns or 1} in y_true and {layout.pred_columns or 1} in y_pred"
