"""Collect small batches, so that the fixed cost of summarising is paid once for many of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.arrays import FLOAT32, FLOAT64, ArrayLike
from fastmetrics._inputs.dictionaries import lossless_array
from fastmetrics._inputs.domains import FINITE, PROBABILITY, WEIGHT, Domain
from fastmetrics._inputs.factorize import INTEGERS
from fastmetrics._inputs.groups import key_columns
from fastmetrics._inputs.matrices import column_names, sums_to_one
from fastmetrics._inputs.precision import concatenated
from fastmetrics._inputs.values import is_wide
from fastmetrics._kernels.codes import within
from fastmetrics._kernels.compile import Array
from fastmetrics._types import DType
from fastmetrics.evaluation._totals import Totals

SMALL_VALUES = 4096
FULL_VALUES = 1 << 16
MOST_BATCHES = 1024
_READABLE = INTEGERS | {FLOAT64, FLOAT32}

Test = Callable[[Array], bool]


class Small(NamedTuple):
    """A small batch as plain arrays: truth, prediction, weights or None, and then any key columns."""

    columns: list[Any]
    key_names: tuple[str, ...]

    def signature(self) -> list[Any]:
        """What batches must share to be joined. Short text may differ in width."""
        kinds = [c if c is None else (_joining_dtype(c.dtype), c.shape[1:]) for c in self.columns]
        return [self.key_names, *kinds]


def _joining_dtype(dtype: DType) -> object:
    if dtype.kind == "U" and not is_wide(dtype):
        return "short text"
    return dtype, dtype.metadata  # Only its metadata tells bfloat16 from float32.


def as_small(y_true: ArrayLike, y_pred: ArrayLike, w: ArrayLike | None, by: ArrayLike | None) -> Small | None:
    """The batch as plain arrays; None if it is large, or in a form that only the gate can read."""
    keys = {} if by is None else key_columns(by)
    columns: list[Any] = [y_true, y_pred, w, *keys.values()]
    for index, column in enumerate(columns):
        if type(column) is np.ndarray and column.ndim == 1:
            if len(column) > SMALL_VALUES:
                return None
        elif column is not None or index != 2:
            if column_names(column) is not None:  # A plain array would lose the names.
                return None
            try:
                if len(column) > SMALL_VALUES:
                    return None
            except TypeError:
                return None
            array = columns[index] = lossless_array(column)
            if array is None or array.size > 4 * SMALL_VALUES:
                return None
    return Small(columns, tuple(keys))


def _is_text(items: Any) -> bool:
    return set(map(type, items)) == {str}


class Stage:
    """Copies of batches like one that was accepted, whose values are sure to be accepted too.

    Any doubt sends a batch the usual way, so these tests may be strict but never lenient.
    """

    def __init__(self, totals: Totals, accepted: Small) -> None:
        self._signature, self._key_names = accepted.signature(), accepted.key_names
        self._tests = _tests(totals, accepted.key_names, *accepted.columns)
        self._batches: list[list[Any]] = []
        self._values = self.rows = 0

    def take(self, batch: Small) -> bool:
        """Keep a copy of the batch, or return False."""
        full = self._values >= FULL_VALUES or len(self._batches) >= MOST_BATCHES
        if full or self._tests is None or batch.signature() != self._signature:
            return False
        rows = len(batch.columns[0])
        copies: list[Any] = [c if c is None else c.copy() for c in batch.columns]
        for index, test in self._tests:
            if len(copies[index]) != rows or not test(copies[index]):
                return False
        self._batches.append(copies)
        self._values, self.rows = self._values + copies[1].size, self.rows + rows
        return True

    def joined(self) -> tuple[Any, Any, Any, Any]:
        """Truth, prediction, weights and ``by`` of all the batches."""
        y, p, w, *keys = (None if c[0] is None else concatenated(c) for c in zip(*self._batches))
        return y, p, w, dict(zip(self._key_names, keys)) or None


def _tests(
    totals: Totals, key_names: tuple[str, ...], y: Any, p: Any, w: Any, *keys: Any
) -> list[tuple[int, Test]] | None:
    """For each column, the tests that it must pass; None if such batches cannot be checked cheaply."""
    plan, facts = totals.plan, totals.facts
    assert facts is not None
    kinds = {recipe.summary for recipe in plan.needs.values()}
    forecasts = bool(kinds & {"log_loss", "brier", "bins"})
    domains: list[tuple[int, Domain]] = [] if w is None else [(2, WEIGHT)]
    tests: list[tuple[int, Test]] = []
    for recipe in plan.needs.values():
        if recipe.summary == "regression":
            domains += [(0, recipe.detail.truth), (1, recipe.detail.pred)]
    if plan.classifies:
        scores = plan.scores or (p.ndim == 2 and y.ndim == 1)
        if scores:
            cut_at_half = "counts" in kinds and plan.threshold is None and (p.ndim == 1 or y.ndim == 2)
            exact = FINITE if p.dtype.kind == "f" else Domain(1 - 2.0**53, 2.0**53 - 1)
            domains.append((1, PROBABILITY if forecasts or cut_at_half else exact))
            one_column_decides = bool(kinds & {"ranks", "bins"}) or plan.threshold is not None
            if y.ndim == 1 and p.shape[1:] == (2,) and one_column_decides:
                tests.append((1, lambda scores: bool(sums_to_one(scores).all())))
        for index, column in enumerate([y] if scores else [y, p]):
            if column.ndim == 2:
                if forecasts or "top_k" in kinds:
                    return None
                tests.append((index, _among({0, 1})))
            elif scores or keys or plan.binary or plan.square or column.dtype.kind not in "ibU":
                known = facts.classes or facts.seen or totals.overall["counts"].classes.tolist()
                tests.append((index, _among(set(known))))
            else:
                tests.append((index, lambda column: True))
    for index, key in enumerate(keys, 3):
        if key.ndim > 1:
            return None
        if key.dtype == object and not _is_text(key):
            return None
        tests.append((index, _is_text if key.dtype == object else lambda column: True))
    dtypes = {name: np.dtype(str) if key.dtype == object else key.dtype for name, key in zip(key_names, keys)}
    if totals.index is not None and not totals.index.accepts_any(dtypes):
        return None
    if keys and not totals.has_room_for(FULL_VALUES + SMALL_VALUES):
        return None
    for index in {index for index, _ in domains}:
        if (y, p, w)[index].dtype not in _READABLE:
            return None
        own = [domain for at, domain in domains if at == index]
        tests.append((index, _inside(max(d.low for d in own), min(d.high for d in own))))
    return tests


def _inside(low: float, high: float) -> Test:
    return lambda column: within(column if column.ndim == 1 else column.ravel(), low, high)


def _among(known: set[Any]) -> Test:
    def test(column: Array) -> bool:
        try:
            return known.issuperset((column if column.ndim == 1 else column.ravel()).tolist())
        except TypeError:  # Something that cannot be hashed is no label.
            return False

    return test
