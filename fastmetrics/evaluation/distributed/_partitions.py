"""Dask tasks, and Dask collections cut into partitions whose rows match by position, never by index."""

from __future__ import annotations

import functools
import operator
import sys
import uuid
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Sized
from itertools import accumulate, combinations, pairwise
from typing import Any, TypeAlias

import dask
import numpy as np
from dask.core import get_dependencies
from dask.delayed import Delayed
from dask.optimization import cull
from dask.typing import Key

from fastmetrics._inputs.arrays import library
from fastmetrics._inputs.dask_order import step_of, unordered_shuffles
from fastmetrics._kernels.pool import serial

Rows: TypeAlias = Any
"""A column or a matrix of any library: whole, lazy, or one partition of it."""

Frame: TypeAlias = Any
"""A Dask series or frame. Dask leaves their methods untyped."""

Graph: TypeAlias = Mapping[Key, object]

FAN_IN = 8


def task(function: Callable[..., object], *args: object) -> Delayed:
    """A delayed call, under a name that shows on Dask's dashboard."""
    name = f"fastmetrics{function.__name__}-{uuid.uuid4().hex}"
    return dask.delayed(_on_one_thread)(function, *args, dask_key_name=name)


def _on_one_thread(function: Callable[..., object], *args: object) -> object:
    with serial():  # Dask already runs a task on each core.
        return function(*args)


def in_a_tree(combine: Callable[..., Delayed], parts: list[Delayed]) -> Delayed:
    """Combine neighbours, a few at a time, until one is left."""
    while len(parts) > 1:
        parts = [combine(*parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN)]
    return parts[0]


def opaque(value: object) -> Delayed:
    """One object in the graph, which Dask does not look into."""
    return dask.delayed(functools.partial(_first, [value]), traverse=False)()


def _first(items: list[object]) -> object:
    return items[0]


def partitions(columns: Sequence[Rows]) -> list[tuple[Delayed, ...]]:
    """For each partition of the first Dask collection, the same rows of every column."""
    lazy = {at: column for at, column in enumerate(columns) if library(column) == "dask"}
    frames = {at: column for at, column in lazy.items() if not hasattr(column, "chunks")}
    parts, cut_alike = _partitions_of_frames(frames)
    if cut_alike and len(frames) == len(columns):
        # One reading is enough. The first column waits for a check of the lengths.
        rows = zip(*(parts[at] for at in frames))
        return [(task(_first_of_equal_lengths, number, *row), *row[1:]) for number, row in enumerate(rows)]

    arrays = [column for at, column in lazy.items() if at not in frames]
    _refuse_separate_shuffles(arrays, frames.values(), beside_memory=len(lazy) < len(columns))
    sizes: dict[int, Sequence[int | Delayed]] = {}
    for at, column in lazy.items():
        if at not in frames:
            whole_rows = (
                column.rechunk(dict.fromkeys(range(1, column.ndim), -1)) if column.ndim > 1 else column
            )
            parts[at] = list(whole_rows.to_delayed().ravel())
        if at in frames or np.isnan(column.shape[0]):
            sizes[at] = _sizes(parts[at])
        else:
            sizes[at] = column.chunks[0]
    (known_sizes,) = dask.compute(sizes)
    return _recut(columns, parts, known_sizes)


def _refuse_separate_shuffles(arrays: list[Rows], frames: Iterable[Frame], beside_memory: bool) -> None:
    """Each shuffle orders the rows anew, so they match neither those in memory nor those of another shuffle.

    An array that is taken from a shuffled frame gets a shuffle to itself.
    """
    shuffles = set()
    for array in arrays:
        # A frame's tasks arrive as one finished layer. Listing the array's other tasks would only cost time.
        layers = [layer for layer in array.dask.layers.values() if layer.is_materialized()]
        shuffles.add(unordered_shuffles(key for layer in layers for key in layer))
    if any(shuffles) or beside_memory:
        shuffles.update(unordered_shuffles(frame.dask) for frame in frames)
    if any(shuffles) and beside_memory:
        raise ValueError(
            "An argument comes from a shuffled, merged or sorted Dask frame, so its rows would not be in the "
            "order of those in memory. Pass only the frame's columns, or call persist() on it first."
        )
    if len([steps for steps in shuffles if steps]) > 1:
        raise ValueError(
            "A Dask array comes from a shuffled, merged or sorted frame, so its rows would not be in the "
            "order of the other arguments. Pass the frame's columns as series, or call persist() on it first."
        )


def _sizes(parts: list[Delayed]) -> list[Delayed]:
    return [task(len, part) for part in parts]


def _first_of_equal_lengths(number: int, *parts: Sized) -> Sized:
    lengths = [len(part) for part in parts]
    if len(set(lengths)) > 1:
        raise ValueError(f"In partition {number}: {_different_lengths(lengths)}")
    return parts[0]


def _different_lengths(lengths: list[int]) -> str:
    return f"The arguments have different lengths: {', '.join(map(str, lengths))} rows."


def _partitions_of_frames(frames: Mapping[int, Frame]) -> tuple[dict[int, list[Delayed]], bool]:
    """Each frame's partitions, and whether all frames take their cuts from one source.

    Dask's optimiser drops unused columns early, which saves much reading. But it may do so by giving two
    columns a shuffle each, and two shuffles order the rows differently. Then the frames run as written.
    """
    if not frames:
        return {}, False
    as_written = {at: frame.to_delayed(optimize_graph=False) for at, frame in frames.items()}
    graph = {key: step for parts in as_written.values() for key, step in parts[0].dask.items()}
    ancestries = [_ancestry(graph, [part.key for part in parts]) for parts in as_written.values()]
    mixers = [_mixing_steps(ancestry) for ancestry in ancestries]

    counts = [len(parts) for parts in as_written.values()]
    shared_tasks = set.intersection(*map(set, ancestries))
    one_source = len(shared_tasks) >= counts[0]  # A source has a task for each partition.
    cut_alike = one_source and _all_equal(mixers) and _all_equal(counts)

    share_a_shuffle = any(first & second for first, second in combinations(mixers, 2))
    optimised = _optimised_together(frames, same_mixers=cut_alike or share_a_shuffle)
    if optimised is not None:
        return optimised, cut_alike
    if not any(first.keys() & second.keys() for first, second in combinations(ancestries, 2)):
        return {at: frame.to_delayed() for at, frame in frames.items()}, False
    for at, frame in frames.items():
        _refuse_lost_rows(frame, as_written[at])
    return as_written, cut_alike


def _refuse_lost_rows(frame: Frame, parts: list[Delayed]) -> None:
    """Unoptimised, Dask's ``repartition(partition_size=...)`` can skip whole partitions of its input."""
    graph = dict(parts[0].dask)
    if len(_ancestry(graph, [part.key for part in parts])) == len(graph):
        return  # Every task is used, so no rows need to be counted.
    found, expected = dask.compute(_sizes(parts), _sizes(frame.to_delayed()))
    if sum(found) != sum(expected):
        raise ValueError("Dask cannot compute these columns together: call persist() on their frame first.")


def _optimised_together(frames: Mapping[int, Frame], same_mixers: bool) -> dict[int, list[Delayed]] | None:
    """Each frame's partitions without the unused columns; None if optimising would pull their rows apart.

    With ``same_mixers``, all frames must still come through the same mixing steps.
    """
    from dask.dataframe import map_partitions

    parts: dict[int, list[Delayed]] = {}
    mixers = []
    for count in {frame.npartitions for frame in frames.values()}:
        members = {at: frame for at, frame in frames.items() if frame.npartitions == count}
        # In one expression, the columns share what they read. A tuple keeps their indexes from aligning.
        joined = map_partitions(
            _as_tuple, *members.values(), meta=(None, object), enforce_metadata=False, clear_divisions=True
        )
        # Unfused, each column is still a step that can be looked at.
        tuples = joined.optimize(fuse=False).to_delayed(optimize_graph=False)
        graph = dict(tuples[0].dask)
        for step in map(step_of, get_dependencies(graph, tuples[0].key)):
            keys = [key for key in graph if step_of(key) == step]
            if len(keys) != len(tuples):  # Small files were merged, but not alike for all columns.
                return None
            mixers.append(_mixing_steps(_ancestry(graph, keys)))
        for place, at in enumerate(members):
            parts[at] = [task(operator.getitem, row, place) for row in tuples]
    return None if same_mixers and not _all_equal(mixers) else parts


def _as_tuple(*parts: Rows) -> tuple[Rows, ...]:
    return parts


def _ancestry(graph: Graph, keys: list[Key]) -> Mapping[Key, Iterable[Key]]:
    """The tasks that ``keys`` need, each with its direct inputs."""
    _, inputs = cull(graph, keys)
    return inputs


def _mixing_steps(ancestry: Mapping[Key, Iterable[Key]]) -> frozenset[Hashable]:
    """The steps that read several partitions of another step, as a shuffle or a repartition does."""
    mixers = set()
    for key, inputs in ancestry.items():
        steps = [step_of(source) for source in inputs]
        if len(set(steps)) < len(steps):
            mixers.add(step_of(key))
    return frozenset(mixers)


def _all_equal(values: Iterable[object]) -> bool:
    return len(set(values)) == 1


def _recut(
    columns: Sequence[Rows], parts: Mapping[int, list[Delayed]], sizes: Mapping[int, Sequence[int]]
) -> list[tuple[Delayed, ...]]:
    """Cut every column where the first Dask collection is cut. Columns without ``parts`` are in memory."""
    cuts = {at: [0, *accumulate(map(int, sizes[at]))] for at in parts}
    lengths = [cuts[at][-1] if at in cuts else len(column) for at, column in enumerate(columns)]
    if not _all_equal(lengths):
        raise ValueError(_different_lengths(lengths))
    if not lengths[0]:
        raise ValueError("y_true and y_pred are empty: at least one row is needed.")

    def rows_of(at: int, start: int, stop: int) -> Delayed:
        if at in parts:
            return _delayed_rows(parts[at], cuts[at], start, stop)
        return opaque(_slice(columns[at], start, stop))

    ranges = pairwise(sorted(set(cuts[min(cuts)])))  # The set drops empty partitions.
    return [tuple(rows_of(at, start, stop) for at in range(len(columns))) for start, stop in ranges]


def _delayed_rows(parts: list[Delayed], cuts: list[int], start: int, stop: int) -> Delayed:
    """The rows ``start:stop`` of delayed parts that begin at ``cuts``."""
    first, last = bisect_right(cuts, start) - 1, bisect_left(cuts, stop)
    if last == first + 1 and (cuts[first], cuts[last]) == (start, stop):
        return parts[first]
    pieces = [task(_slice, parts[k], max(0, start - cuts[k]), stop - cuts[k]) for k in range(first, last)]
    return task(_joined, *pieces)


def _slice(rows: Rows, start: int, stop: int) -> Rows:
    return rows.iloc[start:stop] if hasattr(rows, "iloc") else rows[start:stop]


def _joined(*pieces: Rows) -> Rows:
    if library(pieces[0]) == "pandas":
        return sys.modules["pandas"].concat(pieces)
    return np.concatenate(pieces)
