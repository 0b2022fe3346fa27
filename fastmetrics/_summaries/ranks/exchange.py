"""Rank rows that do not fit in one place, by sending each to a range that can be finished alone.

A range holds several small slots whole, or one stretch of scores of a large slot.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.arrays import CHUNK
from fastmetrics._inputs.ordering import Ordering
from fastmetrics._kernels import ranges as loops
from fastmetrics._kernels.pool import run_chunks
from fastmetrics._summaries.ranks.curves import walk
from fastmetrics._summaries.ranks.points import Points
from fastmetrics._summaries.ranks.problems import by_slot
from fastmetrics._summaries.ranks.ranges import edges_from, sample_rows, single_score, trie_of
from fastmetrics._summaries.ranks.records import (
    WHOLE,
    ExtraSums,
    class_totals,
    contexts_of,
    join,
    lifts_of,
    range_records,
    rank_sums,
    safe_scale,
)
from fastmetrics._summaries.ranks.scores import CODINGS
from fastmetrics._summaries.ranks.stored import StoredRows
from fastmetrics._types import Array

SAMPLES = 128
"""Sampled rows for each range: enough to keep a range within half as much again as planned."""
_TOTALS, _SCALE = slice(len(WHOLE), -1), -1
"""What ``Routes.contexts`` puts after each context."""


def sample_of(rows: StoredRows, range_rows: int, skipped: int) -> StoredRows:
    """This part's share of a sample of all rows, when ``skipped`` rows come before it."""
    count = (skipped + rows.size) * SAMPLES // range_rows - skipped * SAMPLES // range_rows
    at = sample_rows(rows.size, min(count, rows.size))
    return rows.apply(lambda column: column[at])


def slot_sums(rows: StoredRows, first: int, count: int, extras: ExtraSums) -> Array:
    """The records of the ``count`` slots from ``first`` on, which hold all these rows."""
    if rows.slots is None:
        return rank_sums(rows.scored(), extras)
    scored, bounds = by_slot(rows.scored(), rows.slots - first if first else rows.slots, count)
    return rank_sums(scored, extras, bounds)


class Range(NamedTuple):
    first: int
    slots: int
    """How many whole slots it holds, from ``first`` on; 0 for a stretch of the slot ``first``."""
    key: int | None = None
    """The key of its only score, if it has just one. Then its class totals say all about it."""


class Split(NamedTuple):
    """Some rows in the order of their ranges, with each range's bounds among them and its class totals."""

    rows: StoredRows
    bounds: Array
    totals: Array


class Routes:
    """The ranges that a sample suggests for ``slots`` slots."""

    def __init__(self, sample: StoredRows, slots: int) -> None:
        self.coding = coding = CODINGS[sample.scores.dtype]
        self.weighted = sample.weights is not None
        by_slot = Ordering(np.zeros(sample.size, np.int32) if sample.slots is None else sample.slots, slots)
        keys, sampled = by_slot.apply(coding.keys(sample.scores)), by_slot.bounds
        large = (np.diff(sampled) > SAMPLES // 2) | (slots == 1)
        starts = np.flatnonzero(
            np.diff(sampled[:-1] // SAMPLES, prepend=-1) | large | np.roll(large, 1)
        ).tolist()
        self.ranges: list[Range] = []
        self._entries, edges, roots = np.empty(slots, np.int32), list[int](), list[tuple[int, int]]()
        for start, stop in zip(starts, [*starts[1:], slots]):
            slot_edges: list[int] = []
            if large[start]:
                slot_edges = edges_from(np.sort(keys[sampled[start] : sampled[stop]]), SAMPLES).tolist()
            self._entries[start:stop] = ~len(roots) if slot_edges else len(edges)
            if slot_edges:
                roots.append((len(edges), len(edges) + len(slot_edges)))
            edges += [*slot_edges, 0]
            for low, high in pairwise([0, *slot_edges, 2 * coding.top]):
                self.ranges.append(
                    Range(start, 0 if large[start] else stop - start, low if high == low + 1 else None)
                )
        self._trie = trie_of(np.array(edges, coding.key_dtype), roots)

    def split(self, rows: StoredRows, room: StoredRows | None = None, ranges: Array | None = None) -> Split:
        """Bring the rows of each range together.

        ``room`` is memory for those rows, and ``ranges`` for each one's int32 range.
        """
        bits = rows.scores.view(self.coding.key_dtype)
        out = np.empty(rows.size, np.int32) if ranges is None else ranges[: rows.size]

        def route(start: int, stop: int) -> None:
            tables = self.coding.codes, self._entries, *self._trie, np.empty(stop - start, np.uint32)
            loops.route(bits[start:stop], rows.part(start, stop).slots, *tables, out[start:stop])

        run_chunks(route, rows.size, CHUNK)
        order = Ordering(out, len(self.ranges))
        ordered = rows.ordered(order, room)
        return Split(ordered, order.bounds, class_totals(ordered.scored(), order.bounds))

    def contexts(self, totals: Array) -> Array:
        """For each range: its context within its slot, its own class totals, and the weights' scale."""
        scale = safe_scale(totals.max())
        contexts = np.column_stack(
            [np.tile(WHOLE, (len(totals), 1)), totals * scale, np.full(len(totals), scale)]
        )
        for part in self._stretches():
            contexts[part, len(WHOLE) :] *= lifts_of(contexts[part, _TOTALS].sum())
            contexts[part, : len(WHOLE)] = contexts_of(contexts[part, _TOTALS])
        return contexts

    def _stretches(self) -> list[slice]:
        """For each large slot, and each batch of small ones, its ranges."""
        first_slots = [score_range.first for score_range in self.ranges]
        starts = [r for r, slot in enumerate(first_slots) if r == 0 or slot != first_slots[r - 1]]
        return list(map(slice, starts, [*starts[1:], len(self.ranges)]))

    def records(self, r: int, load: Callable[[], StoredRows], context: Array, extras: ExtraSums) -> Array:
        """One range's records: one for each of its slots, or for each part of its stretch. ``load`` gives a copy."""
        score_range = self.ranges[r]
        if score_range.slots:
            return slot_sums(load(), score_range.first, score_range.slots, extras)
        if score_range.key is not None or not context[_TOTALS].any():
            return extras.measure(
                single_score(score_range.key or 0, self.coding.key_dtype, *context[_TOTALS]), context
            )
        return range_records(load().scored(disposable=True).scaled(context[_SCALE]), extras, context)

    def assemble(self, records: Sequence[Array], extras: ExtraSums) -> Array:
        """A record for each slot, from the records of all ranges."""
        return np.concatenate(
            [
                records[part.start]
                if self.ranges[part.start].slots
                else join(np.concatenate(records[part]), self.weighted, extras)[None]
                for part in self._stretches()
            ]
        )

    def walk(
        self, r: int, load: Callable[[], StoredRows], totals: Array, visit: Callable[[Points], object]
    ) -> None:
        """Show ``visit`` one stretch's points in order."""
        key = self.ranges[r].key
        if totals.any() and key is not None:
            visit(single_score(key, self.coding.key_dtype, *totals))
        elif totals.any():
            walk(load().scored(disposable=True), visit)
