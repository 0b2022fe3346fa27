"""Dask tasks, and Dask collections cut into partitions whose rows match by position."""

from __future__ import annotations

import functools
import sys
import uuid
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import dask
import numpy as np

from fastmetrics._inputs.arrays import library
from fastmetrics._kernels.pool import serial


def _on_one_thread(function: Callable[..., Any], *args: Any) -> Any:
    with serial():  # Dask already runs a task on each core.
        return function(*args)


def task(function: Callable[..., Any], *args: Any) -> Any:
    name = f"fastmetrics{function.__name__}-{uuid.uuid4().hex}"
    return dask.delayed(_on_one_thread)(function, *args, dask_key_name=name)


def opaque(value: Any) -> Any:
    """One object in the graph, which Dask does not look into."""
    return dask.delayed(functools.partial(_first, [value]), traverse=False)()


def _first(items: list[Any]) -> Any:
    return items[0]


def partitions(columns: list[Any]) -> list[tuple[Any, ...]]:
    """For each partition of the first Dask collection, its rows of each column."""
    sources = _of_one_frame(
        {i: c for i, c in enumerate(columns) if library(c) == "dask" and not hasattr(c, "chunks")}
    )
    if len(sources) == len(columns):
        return list(zip(*sources.values()))
    known: dict[int, Any] = {}
    for i, column in enumerate(columns):
        if library(column) != "dask" or i in sources:
            continue
        if hasattr(column, "chunks"):
            column = column.rechunk({1: -1}) if column.ndim > 1 else column
            known.update({} if np.isnan(column.shape[0]) else {i: column.chunks[0]})
        sources[i] = list(column.to_delayed().ravel() if hasattr(column, "chunks") else column.to_delayed())
    (sizes,) = dask.compute(
        {i: known.get(i) or [task(len, part) for part in parts] for i, parts in sources.items()}
    )
    cuts = {i: np.cumsum([0, *own]).tolist() for i, own in sizes.items()}
    lengths = [cuts[i][-1] if i in cuts else len(column) for i, column in enumerate(columns)]
    if len(set(lengths)) > 1:
        raise ValueError(f"The arguments have different lengths: {', '.join(map(str, lengths))} rows.")
    return [
        tuple(
            _rows(sources[i], cuts[i], a, b) if i in cuts else opaque(_slice(c, a, b))
            for i, c in enumerate(columns)
        )
        for a, b in pairwise(sorted(set(cuts[min(cuts)])))
    ]


def _of_one_frame(columns: dict[int, Any]) -> dict[int, list[Any]]:
    """The partitions of series and frames that stem from one frame; none if they do not.

    They must be computed together: each by itself would redo any shuffle, in another row order.
    """
    if not columns:
        return {}
    from dask.dataframe.dask_expr._expr import are_co_aligned

    if not are_co_aligned(*(column.expr for column in columns.values())):
        return {}
    series = {i: [c] if c.ndim == 1 else [c[name] for name in c.columns] for i, c in columns.items()}
    named = {f"{i}.{j}": column for i, own in series.items() for j, column in enumerate(own)}
    parts = next(iter(named.values())).to_frame("first").assign(**named).to_delayed()
    return {i: [task(_pick, part, i, len(own)) for part in parts] for i, own in series.items()}


def _pick(frame: Any, argument: int, columns: int) -> Any:
    names = [f"{argument}.{j}" for j in range(columns)]
    return frame[names if columns > 1 else names[0]]


def _rows(parts: list[Any], cuts: list[int], start: int, stop: int) -> Any:
    """The rows ``start:stop`` of delayed parts that begin at ``cuts``."""
    first, last = bisect_right(cuts, start) - 1, bisect_left(cuts, stop)
    if last == first + 1 and (cuts[first], cuts[last]) == (start, stop):
        return parts[first]
    return task(
        _joined,
        *(task(_slice, parts[k], max(0, start - cuts[k]), stop - cuts[k]) for k in range(first, last)),
    )


def _slice(part: Any, start: int, stop: int) -> Any:
    return getattr(part, "iloc", part)[start:stop]


def _joined(*parts: Any) -> Any:
    return sys.modules["pandas"].concat(parts) if library(parts[0]) == "pandas" else np.concatenate(parts)
