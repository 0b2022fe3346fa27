"""Collect small batches, so that the fixed cost of summarising is paid once for many of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmetrics._inputs.arrays import FLOAT32, FLOAT64
from fastmetrics._inputs.domains import FINITE, PROBABILITY, WEIGHT, Domain
from fastmetrics._inputs.factorize import INTEGERS
from fastmetrics._kernels.codes import within
from fastmetrics._kernels.compile import Array
from fastmetrics.evaluation._totals import Totals

SMALL_VALUES = 4096
FULL_VALUES = 1 << 16
MOST_BATCHES = 1024
_READABLE = INTEGERS | {FLOAT64, FLOAT32}

Test = Callable[[Array], bool]


def signature(columns: list[Array | None]) -> list[Any]:
    """What batches must share to be joined. Text may differ in width."""
    return [
        c if c is None else (c.dtype.kind if c.dtype.kind == "U" else c.dtype, c.shape[1:]) for c in columns
    ]


class Stage:
    """Copies of batches like one that was accepted, whose values are sure to be accepted too.

    Any doubt sends a batch the usual way, so these tests may be strict but never lenient.
    """

    def __init__(self, totals: Totals, columns: list[Array | None]) -> None:
        self._signature = signature(columns)
        self._tests = _tests(totals, *columns)
        self._batches: list[list[Any]] = []
        self._values = self.rows = 0

    @property
    def full(self) -> bool:
        return self._values >= FULL_VALUES or len(self._batches) >= MOST_BATCHES

    def take(self, columns: list[Any]) -> bool:
        """Keep a copy of (truth, prediction, weights, keys), or return False."""
        if self._tests is None or signature(columns) != self._signature:
            return False
        rows = len(columns[0])
        copies: list[Any] = [c if c is None else c.copy() for c in columns]
        for index, test in self._tests:
            if len(copies[index]) != rows or not test(copies[index]):
                return False
        self._batches.append(copies)
        self._values, self.rows = self._values + columns[1].size, self.rows + rows
        return True

    def joined(self) -> list[Any]:
        return [None if parts[0] is None else np.concatenate(parts) for parts in zip(*self._batches)]

    def clear(self) -> None:
        self._batches, self._values, self.rows = [], 0, 0


def _tests(totals: Totals, y: Any, p: Any, w: Any, by: Any) -> list[tuple[int, Test]] | None:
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
        for index, column in enumerate([y] if scores else [y, p]):
            if column.ndim == 2:
                if forecasts or "top_k" in kinds:
                    return None
                tests.append((index, _among({0, 1})))
            elif scores or plan.binary or plan.square or column.dtype.kind not in "ibU":
                known = facts.classes or facts.seen or totals.overall["counts"].classes.tolist()
                tests.append((index, _among(set(known))))
            else:
                tests.append((index, lambda column: True))
    if by is not None:
        if by.dtype.kind not in "ibUM" or by.ndim > 1:
            return None
        tests.append((3, lambda column: True))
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
