"""A sparse contingency table for each slot, from rows or from other such tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.arrays import Column, derive
from fastmetrics._inputs.factorize import code_by_hashing, factorize, histogram, span
from fastmetrics._inputs.labels import Labels
from fastmetrics._inputs.values import in_common_dtype, sorted_distinct
from fastmetrics._kernels.contingency import cells_of_sorted
from fastmetrics._summaries.slots import bounds_of, slot_of_each
from fastmetrics._types import Array

_FEW_CELLS = 4096
"""A dense table is used on the way if it has no more cells than this, plus two for each row."""


class Sizes(NamedTuple):
    """The weights of some parts of the rows. Slot s has the parts ``bounds[s]:bounds[s + 1]``, at least one."""

    values: Array
    bounds: Array

    def total(self, of_parts: Array) -> Array:
        """Each slot's sum of a number for each part."""
        return np.add.reduceat(of_parts, self.bounds[:-1], dtype=np.float64)

    def slots(self) -> Array:
        return slot_of_each(self.bounds)

    def per_part(self, of_slots: Array) -> Array:
        return of_slots if len(of_slots) == 1 else of_slots.repeat(np.diff(self.bounds))


@dataclass
class Contingency:
    """Each cell has its weight in ``cells``, and its two clusters as codes into ``truth_ids`` and ``pred_ids``."""

    cells: Sizes
    truth: Array
    pred: Array
    truth_ids: Array
    pred_ids: Array

    @cached_property
    def rows(self) -> Array:
        """Each slot's weight."""
        return self.cells.total(self.cells.values)

    @cached_property
    def true_sizes(self) -> Sizes:
        return self._margin(self.truth, len(self.truth_ids))

    @cached_property
    def predicted_sizes(self) -> Sizes:
        return self._margin(self.pred, len(self.pred_ids))

    def _margin(self, codes: Array, size: int) -> Sizes:
        slots = len(self.cells.bounds) - 1
        if slots == 1:  # Ids without rows get a size of 0, which no formula counts.
            return Sizes(np.bincount(codes, self.cells.values, size), np.array([0, size]))
        parts, slot_of_parts, _ = distinct_pairs(self.cells.slots(), codes, size)
        return Sizes(np.bincount(parts, self.cells.values), bounds_of(slot_of_parts, slots))

    def take(self, slots: Array | slice) -> Contingency:
        starts, stops = self.cells.bounds[:-1][slots], self.cells.bounds[1:][slots]
        bounds = np.append(0, (stops - starts).cumsum(dtype=np.int64))
        at = np.arange(bounds[-1]) + (starts - bounds[:-1]).repeat(stops - starts)
        return replace(
            self, cells=Sizes(self.cells.values[at], bounds), truth=self.truth[at], pred=self.pred[at]
        )


class Clusters(NamedTuple):
    """One partition of the rows: ``codes - low`` indexes the distinct ``ids``, of which some may have no rows."""

    codes: Column
    low: int
    ids: Array

    def from_zero(self) -> Array:
        return np.subtract(self.codes[:], self.low, dtype=np.int64)


def clusters_of(labels: Labels, side_by_side: int = 1) -> Clusters:
    if labels.names is not None:
        return Clusters(labels.codes, 0, labels.names)
    low, high = span(labels.codes)
    if high - low > len(labels.codes) + 64:
        codes, ids = code_by_hashing(labels.codes[:], side_by_side)
        return Clusters(codes, 0, ids.astype(labels.dtype, copy=False))
    ids = np.arange(high - low + 1, dtype=np.int64) + low
    return Clusters(labels.codes, low, ids.astype(labels.dtype, copy=False))


def distinct_pairs(first: Array, second: Array, size: int) -> tuple[Array, Array, Array]:
    """Number the pairs that occur, in sorted order: each entry's number, and both halves of each pair.

    ``second`` holds codes below ``size``.
    """
    numbers, keys = factorize(first.astype(np.int64, copy=False) * size + second, "the clusters")
    return numbers, *np.divmod(keys, size)


def tabulate(
    truth: Clusters, pred: Clusters, w: Array | None, slots: Array | None = None, slot_count: int = 1
) -> tuple[Contingency, Array]:
    """The table of rows that lie in these slots, in any order, and each row's cell in it."""
    cells, true_codes, pred_codes = distinct_pairs(truth.from_zero(), pred.from_zero(), len(pred.ids))
    bounds = np.array([0, len(true_codes)])
    if slots is not None:  # A second step, since one key of all three could overflow.
        cells, slot_of_cells, pairs = distinct_pairs(slots, cells, len(true_codes))
        true_codes, pred_codes, bounds = (
            true_codes[pairs],
            pred_codes[pairs],
            bounds_of(slot_of_cells, slot_count),
        )
    sizes = Sizes(np.bincount(cells, w).astype(np.float64, copy=False), bounds)
    return Contingency(sizes, true_codes, pred_codes, truth.ids, pred.ids), cells


def count(truth: Clusters, pred: Clusters) -> Contingency:
    """The table of rows in one slot and without weights, for which it need not know each row's cell."""
    width = len(pred.ids)
    size = len(truth.ids) * width
    # Lowest codes are taken off in the keys' own dtype, where they wrap around just as the codes do.
    dtype = np.uint32 if size < 2**32 else np.uint64
    offset = dtype((truth.low * width + pred.low) % (int(np.iinfo(dtype).max) + 1))

    def keys_of(true_codes: Array, pred_codes: Array) -> Array:
        keys: Array = true_codes.astype(dtype)
        keys *= dtype(width)
        np.add(keys, pred_codes, out=keys, dtype=dtype, casting="unsafe")
        keys -= offset
        return keys

    keys = derive(keys_of, truth.codes, pred.codes)
    if size <= min(2 * len(keys) + _FEW_CELLS, 2**31):
        dense = histogram(derive(lambda rows: rows.view(np.int32), keys), 0, size)
        used = (dense > 0).nonzero()[0]
        true_codes = used // width
        pred_codes, counts = used - true_codes * width, dense[used].astype(np.float64)
    else:
        ordered = keys[:]
        ordered.sort()
        cells = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
        true_codes, pred_codes, counts = np.empty(cells, np.int64), np.empty(cells, np.int64), np.empty(cells)
        cells_of_sorted(ordered, width, true_codes, pred_codes, counts)
    sizes = Sizes(counts, np.array([0, len(counts)]))
    return Contingency(sizes, true_codes, pred_codes, truth.ids, pred.ids)


def merged(tables: Sequence[Contingency], places: Sequence[Array], slot_count: int) -> Contingency:
    """The sum of tables, whose ids are matched by value. Slot s of table i goes to ``places[i][s]``."""
    truth = _with_common_ids(
        [table.truth for table in tables], [table.truth_ids for table in tables], "y_true"
    )
    pred = _with_common_ids([table.pred for table in tables], [table.pred_ids for table in tables], "y_pred")
    w = np.concatenate([table.cells.values for table in tables])
    if slot_count == 1:
        return tabulate(truth, pred, w)[0]
    slots = np.concatenate([place[table.cells.slots()] for table, place in zip(tables, places)])
    return tabulate(truth, pred, w, slots, slot_count)[0]


def _with_common_ids(codes: list[Array], ids: list[Array], name: str) -> Clusters:
    common, ranks = sorted_distinct(np.concatenate(in_common_dtype(ids, name)))
    starts = np.cumsum([0, *map(len, ids)], dtype=np.int64)
    return Clusters(ranks[np.concatenate([part + start for part, start in zip(codes, starts)])], 0, common)
