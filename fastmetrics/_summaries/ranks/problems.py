"""Ranking with several columns of scores, as binary problems that each take a slot."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._inputs.arrays import Column
from fastmetrics._inputs.limits import refuse_size
from fastmetrics._inputs.ordering import Ordering
from fastmetrics._summaries.ranks.batching import DIRECT_ROWS
from fastmetrics._summaries.ranks.records import ExtraSums, rank_sums
from fastmetrics._summaries.ranks.scores import Scored, as_scores
from fastmetrics._summaries.slots import Check, slot_count, slot_of_each
from fastmetrics._types import Array

Decomposition: TypeAlias = Literal["ovr", "ovo", "micro", "samples"]
"""A binary problem for each column, for each pair of columns, for all cells together, or for each row."""


class Block(NamedTuple):
    """The entries of ``size`` consecutive problems."""

    flags: Column
    scores: Column
    size: int = 1
    problems: Array | None = None
    """Each entry's problem; None if there is one."""
    spread: Callable[[Array], Array] | None = None
    """Gives each entry the value of its row; None if entries are the rows."""

    def of_rows(self, column: Column | None) -> Column | None:
        return column if column is None or self.spread is None else self.spread(column[:])


def blocks(truth: Column, scores: Array, decomposition: Decomposition) -> Iterator[Block]:
    """The problems of a matrix of scores. ``truth`` holds indicators, or each row's true column.

    One-vs-one has a problem for each ordered pair of columns, with an empty one on the diagonal.
    """
    rows, columns = scores.shape
    truth = truth[:]

    def flags(first: int, last: int) -> Array:
        return truth[:, first:last] if truth.ndim == 2 else truth[:, None] == np.arange(first, last)

    if decomposition in ("micro", "samples"):
        spread = partial(np.repeat, repeats=columns)
        count, problems = (1, None) if decomposition == "micro" else (rows, spread(np.arange(rows)))
        yield Block(flags(0, columns).ravel(), as_scores(scores.ravel()), count, problems, spread)
    elif decomposition == "ovo":
        refuse_size(8 * columns * columns, f"One-vs-one problems among {columns:,} classes")
        for j in range(columns):  # Class j meets each rival in turn, so its rows are repeated.
            members, others = np.flatnonzero(truth == j), np.flatnonzero(truth != j)
            at = np.concatenate([others, np.tile(members, columns - 1)])
            rivals = np.concatenate([truth[others], np.delete(np.arange(columns), j).repeat(len(members))])
            positive = np.arange(len(at)) >= len(others)
            yield Block(positive, as_scores(scores[:, j][at]), columns, rivals, partial(np.take, indices=at))
    else:
        width = max(1, DIRECT_ROWS // rows)  # Short columns share a block, to save calls.
        for j in range(0, columns, width):
            count = min(width, columns - j)
            entries = flags(j, j + count).ravel("F"), as_scores(scores[:, j : j + count].ravel("F"))
            if count == 1:
                yield Block(*entries)
            else:
                yield Block(*entries, count, np.arange(count).repeat(rows), partial(np.tile, reps=count))


def by_slot(rows: Scored, slots: Array, size: int) -> tuple[Scored, Array]:
    """The rows in the order of their slots, and the slots' bounds."""
    order = Ordering(slots, size)
    weights = None if rows.weights is None else order.apply(rows.weights)
    return Scored(order.apply(rows.flags), order.apply(rows.scores), weights, rows.check), order.bounds


def slots_of(block: Block, bounds: Array | None) -> Array | None:
    """Each entry's slot, counting through a group's problems first; None if there is one slot."""
    if bounds is None:
        return block.problems
    groups = block.of_rows(slot_of_each(bounds))
    assert groups is not None
    return groups[:] if block.problems is None else groups[:] * block.size + block.problems


def problem_sums(
    blocks: Iterator[Block], w: Column | None, check: Check, extras: ExtraSums, bounds: Array | None = None
) -> Array:
    """Records of rank sums, with shape (slots, problems, fields)."""
    parts: list[Array] = []
    groups = slot_count(bounds)
    for block in blocks:
        rows, local = Scored(block.flags, block.scores, block.of_rows(w), check), bounds
        slots = None if block.spread is None else slots_of(block, bounds)
        if slots is not None:
            refuse_size(8 * groups * block.size * (len(parts) + 1), "Rank sums for each group and class")
            rows, local = by_slot(rows, slots, groups * block.size)
        parts.append(rank_sums(rows, extras, local).reshape(groups, block.size, -1))
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
