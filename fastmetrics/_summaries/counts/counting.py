"""Confusion counts by label: whole matrices when they are small or wanted, otherwise margins."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, INT64, Column, cut, native, numeric, step_for, weights
from fastmetrics._inputs.factorize import span
from fastmetrics._inputs.labels import Labels, common_dtype, locate, share_names, union
from fastmetrics._inputs.limits import refuse_size
from fastmetrics._kernels import counts as loops
from fastmetrics._summaries.slots import Check, fold_chunks, slot_count, unexplained
from fastmetrics._types import Array, ArrayLike, DType

SMALL_MATRIX = 4096
"""Up to this many cells, one update of a matrix is cheaper than two of the margins."""
ZERO_ONE = np.arange(2)


class Counts:
    """``cells`` has shape (slots, classes, width), laid out as ``_kernels/counts.py`` says.

    For label indicators the classes are column numbers, and one more line of cells holds the weight
    of the rows that are wholly right (as TP) and of the others (as FN).
    """

    __slots__ = ("cells", "classes", "has_matrix")

    def __init__(self, classes: Array, cells: Array, has_matrix: bool) -> None:
        self.classes, self.cells, self.has_matrix = classes, cells, has_matrix

    @property
    def multilabel(self) -> bool:
        return self.cells.shape[1] > len(self.classes)

    @property
    def matrix(self) -> Array:
        """(slots, truth, prediction). Only counts with ``has_matrix`` have it."""
        return self.cells[:, :, :-1]

    def as_margins(self) -> Counts:
        if not self.has_matrix:
            return self
        margins = np.zeros((*self.cells.shape[:2], 4), self.cells.dtype)
        loops.margins_of(np.ascontiguousarray(self.cells), margins)
        return Counts(self.classes, margins, False)

    def select(self, classes: Array) -> Counts:
        """The counts of these classes, in their order; zeros for one that never occurred."""
        if classes is self.classes:
            return self
        at = locate(classes, self.classes)
        refuse_size(
            len(self.cells) * len(at) * (len(at) + 1 if self.has_matrix else 4),
            _what(len(at), self.has_matrix),
        )
        cells = self.cells[:, at]
        cells[:, at < 0] = 0
        if self.has_matrix:
            cells = cells[:, :, np.append(at, -1)]
            cells[:, :, :-1][:, :, at < 0] = 0
        return Counts(classes, cells, self.has_matrix)

    def aligned(self, other: Counts) -> tuple[Counts, Counts]:
        """Both with the same classes, matched by value, and the same layout, so that their cells add."""
        a, b = (
            (self, other) if self.has_matrix == other.has_matrix else (self.as_margins(), other.as_margins())
        )
        classes = union(a.classes, b.classes)
        a, b = (
            Counts(classes, side.cells, side.has_matrix)
            if len(side.classes) == len(classes)
            else side.select(classes)
            for side in (a, b)
        )
        return a, b


class _Outside(Exception):
    """A kernel met a label that has no cells, or a bad weight."""


def _what(classes: int, has_matrix: bool) -> str:
    return f"{'A confusion matrix' if has_matrix else 'Counts'} of {classes:,} classes"


def is_small_matrix(classes: int, slots: int) -> bool:
    return classes * (classes + 1) * min(slots, 256) <= SMALL_MATRIX


def cells_for(slots: int, classes: int, has_matrix: bool, dtype: DType) -> Array:
    """Cells of zeros, unless they would be too many."""
    width = classes + 1 if has_matrix else 4
    refuse_size(slots * classes * width, _what(classes, has_matrix))
    return np.zeros((slots, classes, width), dtype)


def count_weights(value: ArrayLike | None, rows: int) -> Column | None:
    """``sample_weight``, as int64 if it holds integers whose sum fits, so that counts stay exact."""
    if value is None:
        return None
    array = numeric(value, "sample_weight")
    checked = weights(array, rows)
    if array.dtype.kind == "f" or int(array.max()) * rows >= 2**62:
        return checked
    return native(array, (INT64,), INT64)


def count_flags(t: Column, p: Column, w: Column | None, bounds: Array | None = None) -> Array | None:
    """The cells of labels 0 and 1; None if there is another label or a bad weight."""
    dtype, rows = INT64 if w is None else w.dtype, len(t)
    if bounds is None and rows <= CHUNK and type(t) is type(p) is np.ndarray:
        cells = np.zeros((1, 2, 3), dtype)
        return cells if loops.count_binary(t, p, w, None, cells) else None  # type: ignore[arg-type]

    def build(start: int, stop: int, bounds: Array | None) -> Array:
        cells = np.zeros((slot_count(bounds), 2, 3), dtype)
        if not loops.count_binary(t[start:stop], p[start:stop], cut(w, start, stop), bounds, cells):
            raise _Outside
        return cells

    in_place = w is None and type(t) is type(p) is np.ndarray
    step = step_for(rows, t, p, w) * (16 // (t.dtype.itemsize + p.dtype.itemsize) if in_place else 1)
    try:
        return fold_chunks(build, rows, bounds, step, np.add)
    except _Outside:
        return None


def _count_span(
    t: Column, p: Column, w: Column | None, bounds: Array | None, low: int, size: int, has_matrix: bool
) -> Array | None:
    """The cells of the ``size`` labels from ``low`` on; None if there is another or a bad weight."""
    loop, width = (loops.count_pairs, size + 1) if has_matrix else (loops.count_margins, 4)
    dtype = INT64 if w is None else w.dtype
    refuse_size(slot_count(bounds) * size * width, _what(size, has_matrix))

    def build(start: int, stop: int, bounds: Array | None) -> Array:
        cells = np.zeros((slot_count(bounds), size, width), dtype)
        lost = np.zeros(cells.size) if dtype.kind == "f" else None
        if not loop(t[start:stop], p[start:stop], cut(w, start, stop), bounds, low, cells, lost):
            raise _Outside
        if lost is not None:
            cells += lost.reshape(cells.shape)
        return cells

    try:
        return fold_chunks(build, len(t), bounds, max(step_for(len(t), t, p, w), 4 * size * width), np.add)
    except _Outside:
        return None


def count(
    truth: Labels,
    pred: Labels,
    w: Column | None,
    check: Check,
    bounds: Array | None = None,
    matrix_classes: float = 0,
) -> Counts:
    """The counts of two columns of labels. They have a matrix if it is small, or has up to ``matrix_classes``."""
    if truth.names is not None or pred.names is not None:
        truth, pred = share_names(truth, pred)
    t, p, names = truth.codes, pred.codes, truth.names
    dtype = common_dtype(truth.dtype, pred.dtype)
    if names is None or len(names) == 2:
        cells = count_flags(t, p, w, bounds)
        if cells is not None:
            classes = names if names is not None else ZERO_ONE if dtype is INT64 else ZERO_ONE.astype(dtype)
            return _without_absent(classes, cells, True)
    slots = slot_count(bounds)
    for rows in (4096, None):  # The first rows usually show the labels' range, which saves a pass.
        if names is None:
            spans = [span(column[:rows] if rows else column) for column in (t, p)]
            low, high = min(spans)[0], max(spans[0][1], spans[1][1])
        else:
            low, high = 0, len(names) - 1
        size = high - low + 1
        small = is_small_matrix(size, slots)
        if (
            slots * size * (size if matrix_classes else 4) > max(16 * SMALL_MATRIX, len(t) // 2)
            or 0 < matrix_classes < size
        ):
            truth, pred = share_names(truth, pred)  # Leave out the labels that do not occur.
            names = union(truth.present(), pred.present())
            t, p, low, size = truth.positions(names), pred.positions(names), 0, len(names)
        as_matrix = small or size <= matrix_classes
        cells = _count_span(t, p, w, bounds, low, size, as_matrix)
        if cells is not None:
            classes = (np.arange(size, dtype=np.int64) + low).astype(dtype) if names is None else names
            return _without_absent(classes, cells, as_matrix)
    raise unexplained(check)


def _without_absent(classes: Array, cells: Array, has_matrix: bool) -> Counts:
    counts = Counts(classes, cells, has_matrix)
    if len(classes) == 2 and cells.item(0, 0, -1) and cells.item(0, 1, -1):
        return counts
    present = cells[:, :, -1].any(axis=0)
    return counts if present.all() else counts.select(classes[present])
