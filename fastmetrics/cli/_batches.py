"""From files to batches that the library can score, read ahead on threads."""

from __future__ import annotations

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from fastmetrics._kernels.compile import Array
from fastmetrics.cli._errors import BadCell, DataError
from fastmetrics.cli._files import File, locate, matches
from fastmetrics.cli._options import Options
from fastmetrics.cli._values import NULLS_FIX, Numbers, gaps, keys

if TYPE_CHECKING:
    from fastmetrics.cli._delimited import Delimited
    from fastmetrics.cli._job import Job, Model
    from fastmetrics.cli._parquet import Parquet

Source: TypeAlias = "Parquet | Delimited"


class Origin(NamedTuple):
    """Where a batch is from. ``kept`` has its rows' places, if some were left out."""

    file: str
    start: int
    kept: Array | None = None

    def error(self, column: str, index: int, problem: str) -> DataError:
        row = self.start + (index if self.kept is None else int(self.kept[index])) + 1
        return DataError(f"{self.file}, column {column!r}, row {row}: {problem}")


class Batch(NamedTuple):
    """Rows as the library takes them, with a prediction for each model. ``size`` is their bytes on disk."""

    truth: Any
    preds: list[Any]
    weight: Array | None
    by: dict[str, Any] | None
    cluster: Any
    origin: Origin
    dropped: int
    size: float


def open_source(file: File, options: Options, scratch: str | None) -> Source:
    """A file's reader. Each format's library is imported only if it is needed."""
    if file.is_parquet:
        from fastmetrics.cli._parquet import Parquet

        return Parquet(file)
    from fastmetrics.cli._delimited import Delimited

    return Delimited(file, [options.truth, *options.pred], options.encoding, options.skip, scratch)


def column_names(source: Source) -> list[str]:
    """The stored columns, and then those that only the file's folders give."""
    return [*source.header, *(key for key in source.file.partition if not matches(key, source.header))]


def raw_batches(
    source: Source, names: list[str], coded: list[str], rows: int
) -> Generator[tuple[dict[str, Any], Origin, float]]:
    """The named columns as they are stored, without empty rows, and each batch's share of the file."""
    file, start, header = source.file, source.start, column_names(source)
    places = {name: locate(name, header, file) for name in names}
    stored = {name: at for name, at in places.items() if at < len(source.header)}
    as_codes = [stored[name] for name in coded if name in stored]
    for arrays, empty, share in source.read(list(stored.values()) or [0], as_codes, rows):
        size, columns = len(arrays[0]), dict(zip(stored, arrays))
        for name in places.keys() - stored.keys():
            value = pa.array([file.partition[header[places[name]]]], pa.string())
            columns[name] = pa.DictionaryArray.from_arrays(np.zeros(size, np.int32), value)
        kept = None if empty is None else np.flatnonzero(~empty)
        if kept is not None:
            columns = {name: column.take(kept) for name, column in columns.items()}
        yield columns, Origin(file.name, start, kept), share
        start += size


def batches(job: Job, source: Source) -> Iterator[Batch]:
    """A source's rows as values. A row that lacks one is refused, or dropped for all models."""
    options = job.options
    numbers = Numbers(options.decimal, source.delimiter)
    readers: dict[str, Callable[[Any], Any]] = {
        "number": numbers,
        "label": job.labels.read,
        "key": lambda column: keys(column, trim=bool(source.delimiter)),
    }
    readers["cluster"] = readers["key"]
    uses = job.uses()
    names, coded = (
        list(dict.fromkeys(name for name, _ in uses)),
        [name for name, kind in uses if kind != "number"],
    )
    for raw, origin, share in raw_batches(source, names, coded, job.batch_rows):
        values, lacking = {}, None
        for name, kind in uses:
            try:
                values[name, kind] = column = readers[kind](raw[name])
            except BadCell as bad:
                raise origin.error(name, bad.index, bad.problem) from None
            mask = None if kind == "key" else gaps(column, nan=options.nulls == "drop")
            if mask is not None and mask.any():
                if options.nulls == "error":
                    raise origin.error(name, int(mask.argmax()), NULLS_FIX)
                lacking = mask if lacking is None else lacking | mask
        if lacking is not None:
            kept = np.flatnonzero(~lacking)
            values = {use: column.take(kept) for use, column in values.items()}
            origin = origin._replace(kept=kept if origin.kept is None else origin.kept[kept])
        truth = values[uses[0]]
        yield Batch(
            _narrowed(np.asarray(truth)) if job.task == "binary" and job.labels.numbered else _plain(truth),
            [_prediction(job, model, values) for model in job.models],
            None if options.weight is None else np.asarray(values[options.weight, "number"]),
            {name: values[name, "key"] for name in options.by} or None,
            values.get((options.cluster, "cluster")),
            origin,
            0 if lacking is None else int(lacking.sum()),
            share * source.file.size,
        )


def _plain(column: Any) -> Any:
    return column if pa.types.is_dictionary(column.type) else np.asarray(column)


def _narrowed(labels: Array) -> Array:
    """Two classes in a byte for each row, which makes every later pass over them cheaper."""
    return labels.astype(np.int8) if len(labels) and -128 <= labels.min() <= labels.max() < 128 else labels


def _prediction(job: Job, model: Model, values: dict[tuple[str, str], Any]) -> Any:
    columns = [_plain(values[name, model.kind]) for name in model.columns]
    return columns[0] if model.classes is None else np.column_stack(columns)


@contextlib.contextmanager
def read_ahead(streams: Iterable[Iterator[Batch]], threads: int, window: int) -> Iterator[Iterator[Batch]]:
    """The streams' batches in order, while threads work on up to ``window`` streams. They start at once."""
    stop, streams = threading.Event(), iter(streams)
    waiting: deque[queue.Queue[Any]] = deque()

    def put(into: queue.Queue[Any], item: Any) -> None:
        while not stop.is_set():
            with contextlib.suppress(queue.Full):
                return into.put(item, timeout=0.1)

    def work(stream: Iterator[Batch], into: queue.Queue[Any]) -> None:
        try:
            while not stop.is_set() and (batch := next(stream, None)) is not None:
                put(into, batch)
            put(into, None)
        except BaseException as error:
            put(into, error)

    def fill() -> None:
        while len(waiting) < window and (stream := next(streams, None)) is not None:
            waiting.append(queue.Queue(2))
            pool.submit(work, stream, waiting[-1])

    def drain() -> Iterator[Batch]:
        while waiting:
            while (item := waiting[0].get()) is not None:
                if isinstance(item, BaseException):
                    raise item
                yield item
            waiting.popleft()
            fill()

    with ThreadPoolExecutor(threads) as pool:
        try:
            fill()
            yield drain()
        finally:
            stop.set()
