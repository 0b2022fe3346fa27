"""From the files to their models, and to sources that have every model's columns beside the truth."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import fastmetrics as fm
from fastmetrics.cli._errors import UsageError
from fastmetrics.cli._models import Model, find_models, with_patterns_expanded
from fastmetrics.cli._options import Options
from fastmetrics.cli._sample import list_widths
from fastmetrics.cli.reading._files import File
from fastmetrics.cli.reading._keys import key_parser
from fastmetrics.cli.reading._names import locate, matches
from fastmetrics.cli.reading._open import open_reader, stored_types
from fastmetrics.cli.reading._reader import Reader, column_names
from fastmetrics.cli.reading._source import Source, Submission

_ENDING = re.compile(r"(?<=.)(\.(csv|tsv|txt|parquet|pq|jsonl?|ndjson|arrows?|feather|ipc))?(\.gz)?$", re.I)


class Sources(NamedTuple):
    """The files that have the truth, and the models that can be read through them."""

    options: Options
    files: list[File]
    models: list[Model]
    list_widths: Mapping[str, int]
    submissions: Sequence[Submission]
    rows_in_earlier_files: Sequence[int]

    def open(self, scratch: str | None) -> Iterator[Source]:
        """Each file in turn. ``scratch`` is a folder for temporary files; None for the system's."""
        for file, earlier in zip(self.files, self.rows_in_earlier_files):
            reader = open_reader(file, self.options.named_columns, self.options, scratch)
            yield Source(reader, self.list_widths, self.submissions, earlier)


def plain_sources(options: Options, files: list[File], scratch: str) -> Sources:
    """For files that have the truth and the predictions in each row."""
    models, widths = _models_in(files, options.named_columns, options, scratch)
    return Sources(options, files, models, widths, [], [0] * len(files))


def joined_sources(options: Options, truth_files: list[File], files: list[File], scratch: str) -> Sources:
    """For ``--truth-file``, where each of the other files is a model."""
    from fastmetrics.cli.reading._join import Join

    truth_paths = {file.path for file in truth_files}
    files = [file for file in files if file.path not in truth_paths]  # A glob may well match the truth too.
    if not files:
        raise UsageError("--truth-file is the only file. Name the files of predictions too, or leave it out.")
    _require_columns(
        open_reader(truth_files[0], options.named_columns, options, scratch), options.named_columns
    )
    wanted = [*options.ids, *options.prediction_columns]
    found = [_models_in([file], wanted, options, scratch) for file in files]  # Slips show before any join.

    id_types = stored_types([*truth_files, *files], options.ids)
    ids = {name: key_parser(types) for name, types in id_types.items()}
    all_models, submissions = [], []
    with contextlib.closing(Join(ids, options.memory_limit, fm.get_num_threads(), scratch)) as join:
        earlier = [
            join.add_truth(Source(open_reader(file, options.named_columns, options, scratch)))
            for file in truth_files
        ]
        for file, short_name, (models, widths) in zip(files, _short_names(files), found):
            names = {_in_file(file, column): column for model in models for column in model.columns}
            source = Source(open_reader(file, wanted, options, scratch), widths)
            submissions.append(join.align(source, names))
            all_models += [_named_after(file, short_name, model, len(models) > 1) for model in models]
    return Sources(options, truth_files, all_models, {}, submissions, earlier)


def _models_in(
    files: list[File], wanted: list[str], options: Options, scratch: str
) -> tuple[list[Model], dict[str, int]]:
    """The models of some files that are alike, and the length of the lists in each column that has them."""
    first = open_reader(files[0], wanted, options, scratch)
    header = column_names(first)
    _require_columns(first, wanted)
    options = with_patterns_expanded(options, header)
    single_columns = [model.text for model in options.models if matches(model.text, header)]
    readers = (first if file is files[0] else open_reader(file, wanted, options, scratch) for file in files)
    widths = list_widths(readers, single_columns)
    models = find_models(options, header, widths, taken=[*wanted, *options.prediction_columns])
    _require_columns(
        first, [column for model in models if model.name not in widths for column in model.columns]
    )
    return models, widths


def _require_columns(reader: Reader, names: Sequence[str]) -> None:
    header = column_names(reader)
    for name in names:
        locate(name, header, reader.file.name, first_file=True)


def _short_names(files: list[File]) -> list[str]:
    """The files' names without folders and endings, or in full if that leaves two alike."""
    short = [_ENDING.sub("", os.path.basename(file.name), count=1) for file in files]
    return short if len(set(short)) == len(short) else [file.name for file in files]


def _in_file(file: File, column: str) -> str:
    """A name for a column that no other file's column has."""
    return f"{file.name}:{column}"


def _named_after(file: File, short_name: str, model: Model, is_one_of_several: bool) -> Model:
    suffix = f":{model.name}" if is_one_of_several else ""
    return model._replace(
        name=short_name + suffix,
        columns=[_in_file(file, column) for column in model.columns],
        aliases=(file.name + suffix, os.path.basename(file.name) + suffix),
    )
