"""Collect small batches, so that the fixed cost of summarising is paid once for many of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sized
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from fastmetrics._inputs.arrays import FLOAT32, FLOAT64, is_sparse
from fastmetrics._inputs.dictionaries import lossless_array
from fastmetrics._inputs.domains import WEIGHT, Domain
from fastmetrics._inputs.factorize import INTEGERS
from fastmetrics._inputs.groups import KeyColumns, key_columns
from fastmetrics._inputs.matrices import column_names
from fastmetrics._inputs.precision import concatenated, epsilon
from fastmetrics._inputs.predictions import largest_sum_error
from fastmetrics._inputs.values import is_wide
from fastmetrics._kernels.codes import within
from fastmetrics._summaries.kind import ANY_ROWS
from fastmetrics._summaries.rows import Rows
from fastmetrics._types import Array, ArrayLike, Label
from fastmetrics.evaluation._totals import Totals

SMALL_ROWS = 4096
FULL_VALUES = 1 << 16
MOST_BATCHES = 1024
TRUTH, PRED, WEIGHTS, KEYS = range(4)
"""Places among a small batch's columns. The key columns come last, from KEYS on."""
_READABLE = INTEGERS | {FLOAT64, FLOAT32}

Test: TypeAlias = Callable[[Array], bool]


class SmallBatch(NamedTuple):
    """A batch as plain arrays, of which the weights may be None."""

    columns: list[Array]
    key_names: tuple[str, ...]

    def signature(self) -> list[object]:
        """What batches must share to be joined. Short text may differ in width."""
        parts: list[object] = [self.key_names]
        for column in self.columns:
            if column is None:
                parts.append(None)
            elif (dtype := column.dtype).kind == "U" and not is_wide(dtype):
                parts.append(("short text", column.shape[1:]))
            else:  # Only its metadata tells bfloat16 from float32.
                parts.append((dtype, dtype.metadata, column.shape[1:]))
        return parts


def as_small(
    y_true: ArrayLike, y_pred: ArrayLike, w: ArrayLike | None, by: KeyColumns | None
) -> SmallBatch | None:
    """The batch as plain arrays; None if it is large, or in a form that only the gate can read."""
    keys = {} if by is None else key_columns(by)
    columns = [y_true, y_pred, w, *keys.values()]
    for place, column in enumerate(columns):
        if type(column) is np.ndarray and column.ndim == 1:
            if len(column) > SMALL_ROWS:
                return None
        elif column is not None or place != WEIGHTS:
            columns[place] = _small_array(column)
            if columns[place] is None:
                return None
    return SmallBatch(columns, tuple(keys))  # type: ignore[arg-type]


def _small_array(column: ArrayLike | None) -> Array | None:
    """None if the column is large or bad, or would mean something else as a plain array."""
    if (
        not isinstance(column, Sized)
        or getattr(column, "ndim", 1) == 0
        or is_sparse(column)
        or len(column) > SMALL_ROWS
    ):
        return None
    array = None if column_names(column) is not None else lossless_array(column)
    return None if array is None or array.size > 4 * SMALL_ROWS else array


def _is_text(column: Array) -> bool:
    return set(map(type, column)) == {str}


class Stage:
    """Copies of batches like one that was accepted, whose values are sure to be accepted too.

    Any doubt sends a batch the usual way, so ``tests`` may be strict but never lenient.
    """

    def __init__(self, accepted: SmallBatch, tests: list[tuple[int, Test]]) -> None:
        self._signature, self._key_names, self._tests = accepted.signature(), accepted.key_names, tests
        self._batches: list[list[Array]] = []
        self._values = 0

    @property
    def rows(self) -> int:
        return sum(len(batch[TRUTH]) for batch in self._batches)

    def take(self, batch: SmallBatch) -> bool:
        """Keep a copy of the batch, or return False."""
        full = self._values >= FULL_VALUES or len(self._batches) >= MOST_BATCHES
        if full or batch.signature() != self._signature:
            return False
        rows = len(batch.columns[TRUTH])
        copies = [column if column is None else column.copy() for column in batch.columns]
        for place, test in self._tests:
            if len(copies[place]) != rows or not test(copies[place]):
                return False
        self._values += copies[PRED].size
        self._batches.append(copies)  # This one step takes the batch in, so Ctrl-C cannot leave half of it.
        return True

    def added_to(self, totals: Totals, may_spill: bool) -> Totals:
        """The totals with all the staged rows."""
        if not self.rows:
            return totals
        y, p, w, *keys = (
            None if pieces[0] is None else concatenated(pieces) for pieces in zip(*self._batches)
        )
        assert y is not None and p is not None
        return totals.plus_batch(
            y, p, w, dict(zip(self._key_names, cast("list[Array]", keys))) or None, may_spill
        )


def stage_after(batch: SmallBatch, rows: Rows, totals: Totals) -> Stage | None:
    """A stage for batches like this one, whose ``rows`` are in the totals; None if they cannot be checked cheaply."""
    checked = [columns for columns in rows.columns.values() if columns.accepted is not ANY_ROWS]
    conditions = [columns.accepted for columns in checked if columns.accepted is not None]
    if len(conditions) < len(checked) or any(metric.recipe.fallible for metric in totals.plan.metrics):
        return None
    y, p, w, *keys = batch.columns
    if keys and not totals.has_room_for(FULL_VALUES + SMALL_ROWS):
        return None
    # A new class would widen every group's counts, and could be a third one for a binary metric.
    any_class = not (keys or totals.plan.binary_of_labels) and all(c.new_classes for c in conditions)
    domains = {TRUTH: [c.truth for c in conditions], PRED: [c.pred for c in conditions]}
    if w is not None:
        domains[WEIGHTS] = [WEIGHT]

    tests: list[tuple[int, Test]] = []
    for place, wanted in domains.items():
        column, of_numbers = batch.columns[place], [domain for domain in wanted if domain is not None]
        if of_numbers:
            if column.dtype not in _READABLE:
                return None
            tests.append((place, _inside(of_numbers)))
        if len(of_numbers) < len(wanted):
            open_ended = any_class and column.ndim == 1 and column.dtype.kind in "ibU"
            tests.append((place, _anything if open_ended else _among(_known_labels(totals))))
    if y.ndim == 1 and p.ndim == 2 and any(c.rows_sum_to_one for c in conditions):
        tests.append((PRED, _sums_to_one))
    for place, key in enumerate(keys, KEYS):
        if key.ndim > 1 or (key.dtype == object and not _is_text(key)):
            return None
        tests.append((place, _is_text if key.dtype == object else _anything))
    dtypes = {
        name: np.dtype(str) if key.dtype == object else key.dtype for name, key in zip(batch.key_names, keys)
    }
    if totals.group_index is not None and not totals.group_index.accepts_any(dtypes):
        return None
    return Stage(batch, tests)


def _known_labels(totals: Totals) -> set[Label]:
    schema = totals.schema
    assert schema is not None
    if schema.layout.truth_columns:
        return {0, 1}
    return set(schema.column_classes or schema.binary_labels or totals.counted_classes())


def _anything(column: Array) -> bool:
    return True


def _inside(domains: list[Domain]) -> Test:
    low, high = max(domain.low for domain in domains), min(domain.high for domain in domains)
    return lambda column: within(column if column.ndim == 1 else column.ravel(), low, high)


def _among(known: set[Label]) -> Test:
    def test(column: Array) -> bool:
        try:
            return known.issuperset((column if column.ndim == 1 else column.ravel()).tolist())
        except TypeError:  # Something that cannot be hashed is no label.
            return False

    return test


def _sums_to_one(scores: Array) -> bool:
    """So closely that they get neither a refusal nor a warning."""
    return largest_sum_error(scores) <= math.sqrt(epsilon(scores.dtype))
