"""Steps on Arrow columns that numbers, labels and keys share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from types import ModuleType

import pyarrow as pa

from fastmetrics.cli._errors import BadCell


def compute() -> ModuleType:
    """Arrow's functions, which take a while to import and which plain Parquet columns do not need."""
    import pyarrow.compute

    return pyarrow.compute


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind)


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def in_batches_of(rows: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The same rows in batches of one size, but for the last."""
    waiting: list[pa.RecordBatch] = []
    room = rows
    for batch in batches:
        while len(batch) >= room:
            yield _concatenated([*waiting, batch[:room]])
            batch, waiting, room = batch[room:], [], rows
        if len(batch):
            waiting.append(batch)
            room -= len(batch)
    if waiting:
        yield _concatenated(waiting)


def _concatenated(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    if len(batches) == 1:
        return batches[0]
    columns = [column.combine_chunks() for column in pa.Table.from_batches(batches).columns]
    return pa.record_batch(columns, schema=batches[0].schema)


def as_text(column: pa.Array) -> pa.Array:
    try:
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        return column.cast(pa.string())
    except pa.ArrowException:
        raise BadCell(
            None, f"it holds {column.type}, but one number or word for each row is needed."
        ) from None


def as_dictionary(column: pa.Array) -> pa.DictionaryArray:
    """The distinct values and each row's index among them, so that work is done once for each value."""
    if pa.types.is_dictionary(column.type):
        return column
    return (column if is_numeric(column.type) else as_text(column)).dictionary_encode()


def with_values(column: pa.DictionaryArray, values: pa.Array) -> pa.DictionaryArray:
    """A dictionary column with other values, which may repeat or be null."""
    distinct = values.dictionary_encode()
    return pa.DictionaryArray.from_arrays(distinct.indices.take(column.indices), distinct.dictionary)


def refuse_first(is_bad: pa.BooleanArray, column: pa.Array, problem: str) -> None:
    if is_bad.true_count:
        index = compute().index(is_bad, True).as_py()
        raise BadCell(index, f"{column[index].as_py()!r:.60} {problem}")
