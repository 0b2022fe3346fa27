"""Files of predictions, paired with the truth by id. DuckDB joins them, on disk where memory is short.

Each file is joined by itself, so memory does not grow with the number of models. Tables have fixed column
names, so nothing that a user typed or a file holds reaches the SQL.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence

import duckdb
import numpy as np
import pyarrow as pa

from fastmetrics.cli._errors import BadCell, DataError, first_line
from fastmetrics.cli.reading._arrow import as_text, in_batches_of, is_numeric
from fastmetrics.cli.reading._duckdb import connect
from fastmetrics.cli.reading._ids import read_ids
from fastmetrics.cli.reading._keys import KeyParser
from fastmetrics.cli.reading._reader import NamedRows
from fastmetrics.cli.reading._source import ALIGNED_BATCH_ROWS, Source, Submission

_LEAST_MEMORY = 1 << 28
"""DuckDB needs about this much for each thread of a join that spills."""


class Join:
    """The truth's ids, to which one file of predictions after another is aligned."""

    def __init__(
        self, ids: Mapping[str, KeyParser], memory_limit: int, most_threads: int, scratch: str
    ) -> None:
        self._ids, self._scratch = ids, scratch
        self._id_columns = ", ".join(f"id{place}" for place in range(len(ids)))
        memory = max(memory_limit * 3 // 4, _LEAST_MEMORY)  # The rest is for reading.
        self._read_rows = min(max(memory_limit // 2048, 1 << 12), 1 << 19)
        self._database = connect(
            memory_limit=f"{memory}B",
            threads=str(min(most_threads, memory // _LEAST_MEMORY)),
            temp_directory=os.path.join(scratch, "join"),
            preserve_insertion_order="false",
        )
        self._database.execute("SET enable_progress_bar = false")
        self._truth_files: list[str] = []
        self._truth_rows = 0
        self._aligned_files = 0

    def close(self) -> None:
        self._database.close()

    def add_truth(self, source: Source) -> int:
        """Take the ids of the truth's next file, and return how many rows came before it."""
        rows_before = self._truth_rows
        with _explained():
            for rows in source.read(list(self._ids), [], self._read_rows):
                columns = self._ids_and_rows(rows)
                columns["file"] = np.full(rows.rows, len(self._truth_files), np.int32)
                columns["position"] = np.arange(
                    self._truth_rows, self._truth_rows + rows.rows, dtype=np.int64
                )
                self._append("truth", columns, is_first=not self._truth_rows)
                self._truth_rows += rows.rows
        self._truth_files.append(source.reader.file.name)
        return rows_before

    def align(self, source: Source, names: dict[str, str]) -> Submission:
        """A file's predictions in the truth's order. ``names`` is as in ``Submission``."""
        file_name = source.reader.file.name
        if not self._truth_rows:
            raise DataError(f"{self._truth_files[0]} has no rows.")
        self._aligned_files += 1
        path = os.path.join(self._scratch, f"aligned-{self._aligned_files}.arrow")
        with _explained():
            rows = self._load_predictions(source, list(names.values()))
            if not rows:
                raise DataError(f"{file_name} has no rows.")
            # Each row of the join has one prediction. So ids pair one to one exactly if there are as many
            # predictions as true rows, and the join has each position once.
            if rows != self._truth_rows or not _write_aligned(self._joined(len(names)), rows, path):
                raise self._mismatch(file_name)
            self._database.execute("DROP TABLE predictions; DROP TABLE joined")
        return Submission(source.reader, names, path)

    def _joined(self, value_count: int) -> pa.RecordBatchReader:
        """Each prediction with its place in its file and its position in the truth, by position."""
        values = ", ".join(f"value{place}" for place in range(value_count))
        # Two steps, because a join and a sort that both spill run out of memory in one query.
        self._database.execute(f"""
            CREATE TABLE joined AS SELECT {values}, predictions.place, position
            FROM predictions LEFT JOIN truth USING ({self._id_columns})""")
        return self._database.sql("FROM joined ORDER BY position").arrow(ALIGNED_BATCH_ROWS)

    def _load_predictions(self, source: Source, names: list[str]) -> int:
        count = 0
        for rows in source.read([*self._ids, *names], [], self._read_rows):
            columns = self._ids_and_rows(rows)
            for place, name in enumerate(names):
                try:
                    columns[f"value{place}"] = _storable(rows.columns[name])
                except BadCell as bad:
                    raise rows.origin.error(name, bad.index, bad.problem) from None
            self._append("predictions", columns, is_first=not count)
            count += rows.rows
        return count

    def _ids_and_rows(self, rows: NamedRows) -> dict[str, pa.Array]:
        """The ids, and under "place" each row's index in its file."""
        origin, columns = rows.origin, {}
        for place, (name, keys) in enumerate(self._ids.items()):
            try:
                columns[f"id{place}"] = read_ids(rows.columns[name], keys)
            except BadCell as bad:
                raise origin.error(name, bad.index, bad.problem) from None
        distances = np.arange(rows.rows) if origin.kept is None else origin.kept
        columns["place"] = distances.astype(np.int64) + origin.first_row
        return columns

    def _append(self, table: str, columns: Mapping[str, pa.Array], is_first: bool) -> None:
        batch = self._database.from_arrow(pa.table(columns))
        if is_first:
            batch.create(table)
        else:
            batch.insert_into(table)

    def _mismatch(self, file_name: str) -> DataError:
        """The error that counts each way in which the ids fail to pair, and shows the first case of it."""
        ids = self._id_columns

        in_truth = f"""
            SELECT {ids}, arg_max(place, position) AS place, arg_max(file, position) AS file
            FROM truth GROUP BY {ids} HAVING count(*) > 1"""
        if found := self._cases(in_truth, self._truth_files):
            return DataError(
                f"The truth repeats {found}. Each row needs an id of its own; --id can be repeated."
            )
        missing = f"SELECT {ids}, place, file FROM truth ANTI JOIN predictions USING ({ids})"
        surplus = f"""
            SELECT {ids}, min(place) AS place, 0 AS file
            FROM predictions ANTI JOIN truth USING ({ids}) GROUP BY {ids}"""
        repeats = f"""
            SELECT {ids}, max(place) AS place, 0 AS file
            FROM predictions GROUP BY {ids} HAVING count(*) > 1"""
        faults = []
        if found := self._cases(missing, self._truth_files):
            faults.append(f"it lacks {found}")
        if found := self._cases(surplus, [file_name]):
            faults.append(f"the truth lacks {found}")
        if found := self._cases(repeats, [file_name]):
            faults.append(f"it repeats {found}")
        return DataError(f"{file_name} must have each id of the truth once, but {'; '.join(faults)}.")

    def _cases(self, query: str, file_names: Sequence[str]) -> str | None:
        """A phrase with the number of ids that a query finds, and the first of them; None if it finds none."""
        summary = f"SELECT count(*), min((file, place, [{self._id_columns}])) FROM ({query})"
        ((count, first),) = self._database.sql(summary).fetchall()
        if not count:
            return None
        file, place, parts = first
        shown = ", ".join(f"{part!r:.60}" for part in parts)
        how_many = "1 id:" if count == 1 else f"{count:,} ids, such as"
        return f"{how_many} {shown} ({file_names[file]}, row {place + 1})"


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise DataError(
            f"The join failed: {first_line(error)}. Raise --memory-limit, or name a --spill-dir with more room."
        ) from None


def _storable(column: pa.Array) -> pa.Array:
    """A column in a type that comes back from DuckDB as it went in."""
    if pa.types.is_float16(column.type):
        return column.cast(pa.float32())
    if is_numeric(column.type) or pa.types.is_boolean(column.type):
        return column
    return as_text(column)


def _write_aligned(joined: pa.RecordBatchReader, rows: int, path: str) -> bool:
    """Write a join without its last column, and return whether that column counted from 0 to ``rows``."""
    written = 0
    schema = joined.schema.remove(len(joined.schema) - 1)
    with joined, pa.OSFile(os.fsencode(path), "wb") as stream, pa.ipc.new_file(stream, schema) as file:
        for batch in in_batches_of(ALIGNED_BATCH_ROWS, joined):
            *columns, positions = batch.columns
            if not np.array_equal(np.asarray(positions), np.arange(written, written + len(batch))):
                return False
            file.write_batch(pa.record_batch(columns, schema=schema))
            written += len(batch)
    return written == rows
