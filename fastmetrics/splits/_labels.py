"""Classes and groups as codes."""

from __future__ import annotations

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, to_numpy
from fastmetrics._inputs.containers import shape_of
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.factorize import factorize
from fastmetrics._inputs.labels import refuse_fractions
from fastmetrics._inputs.ordering import Ordering
from fastmetrics._kernels import folds as loops
from fastmetrics._kernels.pool import run
from fastmetrics._types import Array, ArrayLike


class Grouping(Ordering):
    """An ordering that knows its sizes and can be undone."""

    def __init__(self, codes: Array, size: int) -> None:
        super().__init__(codes, size)
        self.starts = self.bounds[:-1]
        self.sizes = self.bounds[1:] - self.starts

    def restore(self, ordered: Array) -> Array:
        """The column that ``apply`` would turn into ``ordered``."""
        out = np.empty_like(ordered)

        def move(part: int) -> None:
            cursors = self._cursors(part)
            for rows in self._chunks(part):
                loops.pick(self._codes[rows], cursors, ordered, out[rows])

        run(move, self._parts)
        return out


def by_appearance(codes: Array, size: int) -> Array:
    """The codes 0 to ``size - 1``, all of which occur, in the order of their first rows."""
    seen, order = np.zeros(size, np.bool_), np.empty(size, np.int64)
    found = start = 0
    while found < size:
        found = loops.appear(codes[start : start + CHUNK], seen, found, order)
        start += CHUNK
    return order


def group_codes(groups: ArrayLike | None, needed: int = 0) -> tuple[Array, int]:
    """(codes, number of groups), where ``needed`` splits must each get a group."""
    if groups is None:
        raise ValueError("groups is None, but this splitter needs each row's group.")
    codes, values = factorize(groups, "groups")
    if len(values) < needed:
        raise ValueError(f"{needed} folds need at least {needed} groups, but groups has {len(values)}.")
    return codes, len(values)


def class_codes(y: ArrayLike | None) -> tuple[Array, int]:
    """(codes, number of classes) for stratified folds, which refuse a continuous target."""
    if y is None:
        raise ValueError("y is None, but a stratified splitter needs each row's class.")
    codes, values = factorize(y, "y")
    refuse_fractions(codes, values, "y", "stratified folds need class labels, not a continuous target")
    return codes, len(values)


def check_class_sizes(sizes: Array, folds: int) -> None:
    """Warn if some class cannot be in every fold, and refuse if none can."""
    least = sizes.min()
    if least >= folds:
        return
    if sizes.max() < folds:
        raise ValueError(
            f"n_splits={folds} is more than the rows of any class: the largest has {sizes.max()}."
        )
    warn(
        f"The least populated class in y has only {least} of the {folds} rows needed to be in every fold.",
        UserWarning,
    )


def strata(y: ArrayLike | None, name: str) -> tuple[Array, Array]:
    """(codes, values) of labels, where a row of a matrix is one label, ordered as its text is."""
    if y is None:
        raise ValueError(f"{name} is None, but a stratified splitter needs each row's class.")
    shape = shape_of(y[:1] if isinstance(y, list | tuple) else y, name)
    if len(shape) != 2 or shape[1] == 1:
        return factorize(y, name)
    matrix = to_numpy(y, name)
    codes = np.zeros(len(matrix), np.int32)
    for column in matrix.T:  # Number the combinations of the columns so far, which keeps the codes small.
        column_codes, values = factorize(column, name)
        codes, combinations = factorize(codes * np.int64(len(values)) + column_codes, name)
    # scikit-learn orders the combinations by their text. One example row of each is enough to spell it.
    examples = np.empty(len(combinations), np.int64)
    examples[codes] = np.arange(len(codes))
    ranks, values = factorize([" ".join(row) for row in matrix[examples].astype(str).tolist()], name)
    return ranks[codes], values
