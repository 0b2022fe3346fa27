"""Find a key's range among sorted edges by table look-ups, however the edges are spread.

``edges[r]`` is the lowest key past range r. A node cuts a stretch of keys into equal bins. A bin's
entry in the table is its range, or ``~node`` if edges lie inside it and that node sorts them out.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fastmetrics._kernels.compile import In, Out, interpretable, kernel
from fastmetrics._kernels.keys import Word
from fastmetrics._kernels.rows import ONE

LOW, GAP_START, GAP_STOP, HIGH, SHIFT, OFFSET, FIRST, LAST, FIELDS = range(9)
"""A node's fields: its ``Layout``, where its bins start in the table, and its edges ``FIRST:LAST``."""
BINS_PER_EDGE = 64


class Layout(NamedTuple):
    """Bins of ``2**shift`` keys that cover ``low..high`` without the gap. Other keys join the nearest."""

    low: Word
    gap_start: Word
    gap_stop: Word
    high: Word
    shift: Word


def layout_of(node: In) -> Layout:
    return Layout(node[LOW], node[GAP_START], node[GAP_STOP], node[HIGH], node[SHIFT])


def bin_of(key: Word, layout: Layout) -> Word:
    before_gap = min(max(key, layout.low), layout.gap_start) - layout.low
    after_gap = min(max(key, layout.gap_stop), layout.high) - layout.gap_stop
    return (before_gap + after_gap) >> layout.shift


def descend(entry: int, key: Word, nodes: In, table: In) -> int:
    """The key's entry in the node that a negative ``entry`` names. Such a node has no gap."""
    node = np.uint32(~entry)
    low = nodes[node, LOW]
    place = (min(max(key, low), nodes[node, HIGH]) - low) >> nodes[node, SHIFT]
    return table[nodes[node, OFFSET] + place]


@kernel
@interpretable(lambda edges, *_: edges.size <= 32)  # Each edge brings a hundred bins.
def build(edges: In, count: int, laid_out: int, nodes: Out, table: Out) -> int:
    """Fill the table of the first ``count`` nodes, whose edges are set, and add the nodes that they need.

    The first ``laid_out`` have their layout too. Edges are distinct within a node, and above 0.
    Returns the number of nodes.
    """
    index = size = 0
    while index < count:
        node, first, last = nodes[index], np.int64(nodes[index, FIRST]), np.int64(nodes[index, LAST])
        if index >= laid_out:  # Cover just the node's edges, with no gap.
            node[LOW], node[SHIFT] = edges[first] - ONE, 0
            node[GAP_START] = node[GAP_STOP] = node[HIGH] = edges[last - 1]
            while (node[HIGH] - node[LOW]) >> node[SHIFT] >= np.uint64(BINS_PER_EDGE * (last - first)):
                node[SHIFT] += ONE
        node[OFFSET], layout = size, layout_of(node)
        for b in range(np.int64(bin_of(node[HIGH], layout)) + 1):
            if first < last and bin_of(edges[first] - ONE, layout) < b == bin_of(edges[first], layout):
                first += 1  # This edge is where the bin starts, so it does not cut it.
            stop = first
            while stop < last and bin_of(edges[stop], layout) == b:
                stop += 1
            table[size] = first if stop == first else ~count
            if stop > first:
                nodes[count, FIRST], nodes[count, LAST] = first, stop
                count += 1
            size, first = size + 1, stop
        index += 1
    return count
