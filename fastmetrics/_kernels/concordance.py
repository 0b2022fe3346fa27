"""Loops of the rank correlations, over rows that are in the order of one of the two columns."""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel
from fastmetrics._kernels.rows import ONE, Index, rows


def _amount(amounts: In | None, i: Index) -> float:
    if amounts is None:
        return 1.0
    return amounts[i]


@kernel
def around_ties(ends: In, amounts: In | None, bounds: In, factor: float, out: Out) -> None:
    """For each row, its slot's amounts before its tie, plus ``factor`` times those after. ``ends`` ends ties."""
    for slot in range(bounds.size - 1):
        start, stop = bounds[slot], bounds[slot + 1]
        before = so_far = 0.0
        for i in rows(start, stop):
            out[i] = before
            so_far += _amount(amounts, i)
            before = so_far if ends[i] else before
        after = so_far = 0.0
        for back in rows(0, stop - start):
            row = np.uint64(stop - 1) - back
            after = so_far if ends[row] else after
            out[row] += factor * after
            so_far += _amount(amounts, row)


@kernel
def lead_over_earlier(ranks: In, shift: int, ties: In, w: In | None, bounds: In, tree: Out, out: Out) -> None:
    """For each row, the weight of its slot's earlier rows with a lower rank, less that with a higher one.

    A rank counts without its lowest ``shift`` bits, and rows with the same number in ``ties`` do not count for
    each other. ``tree`` is room for a binary tree of weights, with a leaf for each rank: node n has the children
    2n and 2n + 1. The ranks that differ from a row's lie under the siblings on its way to the root.
    """
    for slot in range(bounds.size - 1):
        start, stop = bounds[slot], bounds[slot + 1]
        lowest, highest = 1 << 62, 0
        for i in rows(start, stop):
            lowest, highest = min(lowest, ranks[i] >> shift), max(highest, ranks[i] >> shift)
        depth = 0
        while 1 << depth <= highest - lowest:
            depth += 1
        for node in range(2 << depth):
            tree[node] = 0.0
        first_leaf, tie_start = (1 << depth) - lowest, np.uint64(start)
        for i in rows(start, stop):
            if ties[i] != ties[tie_start]:
                for j in rows(tie_start, i):
                    _add(tree, np.uint64(first_leaf + (ranks[j] >> shift)), depth, _amount(w, j))
                tie_start = np.uint64(i)
            out[i] = _lead(tree, np.uint64(first_leaf + (ranks[i] >> shift)), depth)


def _add(tree: Out, node: np.uint64, depth: int, amount: float) -> None:
    for _ in range(depth):
        tree[node] += amount
        node >>= ONE


def _lead(tree: In, node: np.uint64, depth: int) -> float:
    lead = 0.0
    for _ in range(depth):  # An odd node's sibling has lower ranks. A branch on that would be random.
        lead += tree[node ^ ONE] * (2 * np.int64(node & ONE) - 1)
        node >>= ONE
    return lead
