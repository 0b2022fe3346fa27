"""The cells of a sparse contingency table, from its rows' sorted keys."""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel
from fastmetrics._kernels.rows import ONE, rows


@kernel
def cells_of_sorted(keys: In, width: int, truth: Out, pred: Out, counts: Out) -> None:
    """Each distinct key's two codes and its number of rows. A key is ``truth * width + pred``.

    The outputs have a place for each distinct key.
    """
    cell, previous = np.uint64(0), keys[0]
    for i in rows(0, keys.size):  # Without a branch, each cell is left with its key and with where it ends.
        cell += np.uint64(keys[i] != previous)
        previous = keys[i]
        pred[cell], counts[cell] = previous, i + ONE
    start = 0.0
    for i in rows(0, counts.size):
        key, stop = np.uint64(pred[i]), counts[i]
        truth[i], pred[i] = key // np.uint64(width), key % np.uint64(width)
        counts[i], start = stop - start, stop
