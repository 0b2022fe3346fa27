"""A file's columns as the job sees them: with lists taken apart, and beside any predictions joined to it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fastmetrics.cli._errors import BadCell
from fastmetrics.cli.reading._lists import item_names, split_lists
from fastmetrics.cli.reading._numbers import NumberParser
from fastmetrics.cli.reading._reader import JoinedColumn, NamedRows, Origin, Reader, read_named

ALIGNED_BATCH_ROWS = 1 << 16


class Submission(NamedTuple):
    """A file of predictions whose rows have been put in the order of the truth's."""

    reader: Reader
    """Of the file as it was given."""
    names: dict[str, str]
    """Each column's name in the job, with its name in the file."""
    path: str
    """An Arrow file of those columns and then each row's place in the given file, in equal batches."""

    def rows(self, start: int, count: int) -> list[pa.Array]:
        first, skipped = divmod(start, ALIGNED_BATCH_ROWS)
        last = (start + count - 1) // ALIGNED_BATCH_ROWS
        with pa.OSFile(os.fsencode(self.path)) as stream:
            file = pa.ipc.open_file(stream)
            table = pa.Table.from_batches(map(file.get_batch, range(first, last + 1)), file.schema)
        return [column.combine_chunks() for column in table.slice(skipped, count).columns]


class Source(NamedTuple):
    """A file or a piece of one, with what it takes to read the job's columns from it."""

    reader: Reader
    list_widths: Mapping[str, int] = {}
    submissions: Sequence[Submission] = ()
    rows_in_earlier_files: int = 0
    """Where this file's rows start in the submissions."""

    def split(self, rows: int) -> Iterator[Source]:
        return (self._replace(reader=piece) for piece in self.reader.split(rows))

    def number_parsers(self, names: Sequence[str]) -> dict[str, NumberParser]:
        """A parser for each column. Those of one file share it, as they must agree on the decimal mark."""
        parsers = dict.fromkeys(names, NumberParser(self.reader.decimal, self.reader.delimiter))
        for submission in self.submissions:
            parser = NumberParser(submission.reader.decimal, submission.reader.delimiter)
            parsers |= dict.fromkeys(submission.names, parser)
        return parsers

    def read(self, names: Sequence[str], categorical: Collection[str], rows: int) -> Generator[NamedRows]:
        """The named columns, ``rows`` at a time. Lists and submissions bring all their columns."""
        list_of = {item: name for name, width in self.list_widths.items() for item in item_names(name, width)}
        submissions = [each for each in self.submissions if not each.names.keys().isdisjoint(names)]
        joined = {name for submission in submissions for name in submission.names}
        stored = list(dict.fromkeys(list_of.get(name, name) for name in names if name not in joined))
        start = self.rows_in_earlier_files + self.reader.first_row
        with contextlib.closing(read_named(self.reader, stored, categorical, rows)) as stretches:
            for found in stretches:
                if not found.rows:
                    continue
                yield _beside(self._with_lists_split(found), submissions, start)
                start += found.rows

    def _with_lists_split(self, rows: NamedRows) -> NamedRows:
        columns = dict(rows.columns)
        for name, width in self.list_widths.items():
            if name in rows.columns:
                try:
                    columns.update(zip(item_names(name, width), split_lists(rows.columns[name], width)))
                except BadCell as bad:
                    raise rows.origin.error(name, bad.index, bad.problem) from None
        return rows._replace(columns=columns)


def _beside(truth: NamedRows, submissions: Sequence[Submission], start: int) -> NamedRows:
    """Some rows of the truth with their predictions."""
    columns, joined = dict(truth.columns), {}
    for submission in submissions:
        *predictions, places = submission.rows(start, truth.rows)
        origin = Origin(submission.reader.file.name, 0, np.asarray(places))
        for (name, name_in_file), column in zip(submission.names.items(), predictions):
            columns[name] = column
            joined[name] = JoinedColumn(name_in_file, origin)
    return truth._replace(columns=columns, origin=truth.origin._replace(joined=joined))
