"""Large arrays for ``flatten`` and ``ignore_label`` as slabs, so that only one slab at a time is copied."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.containers import library
from fastmetrics._inputs.elements import array_with_mask, element_keys
from fastmetrics._inputs.groups import KeyColumns
from fastmetrics._types import Array, ArrayLike

SLAB_BYTES = 1 << 22
"""Of all the columns that a slab's elements give."""


class Slab(NamedTuple):
    """Views of the arguments, which keep all their axes."""

    y_true: Array
    y_pred: Array
    sample_weight: Array | None
    by: dict[str, Array] | None


def slabs_of(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    sample_weight: ArrayLike | None,
    by: KeyColumns | None,
    ignores: bool,
) -> list[Slab]:
    """The arguments in slabs. There are none if that would spare no large copy, or if they cannot be cut."""
    if not (_has_axes(y_true) and _has_axes(y_pred)):
        return []
    y, p = array_with_mask(y_true, "y_true"), array_with_mask(y_pred, "y_pred")
    size = y.nbytes + p.nbytes
    in_one_order = (y.flags.c_contiguous and p.flags.c_contiguous) or (np.isfortran(y) and np.isfortran(p))
    if size <= 2 * SLAB_BYTES or not y.size or p.shape[: y.ndim] != y.shape or (in_one_order and not ignores):
        return []
    if not (sample_weight is None or _is_plain(sample_weight)) or not (by is None or _are_plain(by)):
        return []
    w = None if sample_weight is None else array_with_mask(sample_weight, "sample_weight")
    keys = {} if by is None else {name: array_with_mask(key, "by") for name, key in element_keys(by).items()}
    if any(array.shape != y.shape[: array.ndim] for array in (*keys.values(), y if w is None else w)):
        return []
    if any(key.ndim == y.ndim for key in keys.values()):  # Each slab might bring millions of groups again.
        return []

    def slab(index: tuple[slice, ...]) -> Slab:
        cut_keys = {name: key[index[: key.ndim]] for name, key in keys.items()}
        return Slab(y[index], p[index], None if w is None else w[index[: w.ndim]], cut_keys or None)

    element_bytes = size // y.size + 8 * (w is not None) + 4 * len(keys)
    return [slab(index) for index in _indices(y, max(1, SLAB_BYTES // element_bytes))]


def _indices(array: Array, elements: int) -> Iterator[tuple[slice, ...]]:
    """Cut an array into blocks of at most so many elements, which lie together in memory if they can."""
    steps = [1] * array.ndim
    for axis in sorted(range(array.ndim), key=lambda axis: abs(array.strides[axis])):
        steps[axis] = min(array.shape[axis], elements)
        elements //= steps[axis]
    cuts = ([slice(at, at + step) for at in range(0, n, step)] for n, step in zip(array.shape, steps))
    return itertools.product(*cuts)


def _has_axes(value: object) -> bool:
    return isinstance(value, np.ndarray) or library(value) == "torch"


def _is_plain(value: object) -> bool:
    """Whether an array says all about it. A series may have a name and ordered categories."""
    return _has_axes(value) or isinstance(value, list | tuple | range)


def _are_plain(by: KeyColumns) -> bool:
    return (isinstance(by, dict) or _is_plain(by)) and all(map(_is_plain, element_keys(by).values()))
