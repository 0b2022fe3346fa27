"""From a file's columns to blocks of rows that the library can score."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from fastmetrics._types import Array
from fastmetrics.cli._errors import BadCell
from fastmetrics.cli._job import ColumnUse, Job
from fastmetrics.cli._models import Model
from fastmetrics.cli.reading._integers import HugeIntegers, to_rank
from fastmetrics.cli.reading._missing import MISSING_PROBLEM, missing_rows
from fastmetrics.cli.reading._reader import NamedRows, Origin
from fastmetrics.cli.reading._source import Source

Values: TypeAlias = "Array | pa.DictionaryArray"
"""Numbers, or text labels."""


class Block(NamedTuple):
    """Some consecutive rows of one file, with a prediction from each model."""

    truth: Values
    predictions: dict[str, Values]
    weight: Array | None
    by: dict[str, pa.Array]
    cluster: pa.Array | None
    query: pa.Array | None
    origin: Origin
    dropped_rows: int
    file_bytes: float
    """About how much of the file they take, for the progress bar."""

    @property
    def rows(self) -> int:
        return len(self.truth)


def read_blocks(job: Job, source: Source) -> Iterator[Block]:
    """A source's rows. A row that lacks a value is refused, or dropped for all models."""
    uses, ranked = job.uses, job.ranked_columns
    names = list(dict.fromkeys(use.name for use in uses))
    categorical = [use.name for use in uses if use.read_as != "number"]
    numbers, reader = source.number_parsers(names), source.reader

    def parse(use: ColumnUse, rows: NamedRows) -> pa.Array:
        column = rows.columns[use.name]
        try:
            if use.read_as == "number" and use.name in ranked:
                convert = partial(to_rank, integer_type=job.integer_types.get(use.name))
                return numbers[use.name].read(column, convert)
            if use.read_as == "number":
                return numbers[use.name].read(column)
            if use.read_as == "label":
                return job.label_parser.read(column)
            return job.key_parsers[use.name].read(column, from_text_file=reader.file.is_text)
        except BadCell as bad:
            raise rows.origin.error(use.name, bad.index, bad.problem) from None
        except HugeIntegers as found:
            raise HugeIntegers(found.integer_type, use.name) from None

    for rows in source.read(names, categorical, job.block_rows):
        columns = {use: parse(use, rows) for use in uses}
        origin, dropped_rows = rows.origin, 0
        if (incomplete := _incomplete_rows(job, columns, origin)) is not None:
            kept = np.flatnonzero(~incomplete)
            columns = {use: column.take(kept) for use, column in columns.items()}
            origin, dropped_rows = origin.keeping(kept), len(incomplete) - len(kept)
        weight, cluster, query = job.options.weight, job.options.cluster, job.options.query
        yield Block(
            truth=_truth(job, columns[job.truth]),
            predictions={model.name: _prediction(model, columns) for model in job.models},
            weight=None if weight is None else np.asarray(columns[ColumnUse(weight, "number")]),
            by={name: columns[ColumnUse(name, "key")] for name in job.options.group_columns},
            cluster=None if cluster is None else columns[ColumnUse(cluster, "cluster")],
            query=None if query is None else columns[ColumnUse(query, "query")],
            origin=origin,
            dropped_rows=dropped_rows,
            file_bytes=rows.file_share * reader.file.size,
        )


def _incomplete_rows(job: Job, columns: Mapping[ColumnUse, pa.Array], origin: Origin) -> Array | None:
    """A mask of the rows to drop; None if there are none."""
    drop = job.options.nulls == "drop"
    incomplete = None
    for use, column in columns.items():
        if use.read_as == "key":
            continue  # The rows without a key are a group.
        # Unless rows are to be dropped, NaN is left to the library, which finds it at no cost.
        missing = missing_rows(column, find_nan=drop)
        if missing is not None and missing.any():
            if not drop:
                raise origin.error(use.name, int(missing.argmax()), MISSING_PROBLEM)
            incomplete = missing if incomplete is None else incomplete | missing
    return incomplete


def _values(column: pa.Array) -> Values:
    return column if pa.types.is_dictionary(column.type) else np.asarray(column)


def _truth(job: Job, column: pa.Array) -> Values:
    truth = _values(column)
    two_numbers = job.task == "binary" and job.label_parser.numbered
    if two_numbers and len(truth) and -128 <= truth.min() <= truth.max() < 128:
        return truth.astype(np.int8)  # A byte for each row makes every later pass over them cheaper.
    return truth


def _prediction(model: Model, columns: Mapping[ColumnUse, pa.Array]) -> Values:
    values = [_values(columns[ColumnUse(name, model.read_as)]) for name in model.columns]
    return values[0] if model.classes is None else np.column_stack(values)
