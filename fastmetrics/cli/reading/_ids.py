"""A column as the ids that pair the rows of two files, in one spelling whatever type each file gives them."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from fastmetrics.cli._errors import BadCell
from fastmetrics.cli.reading._arrow import as_text, is_numeric, is_text, refuse_first
from fastmetrics.cli.reading._keys import KeyParser, tidied

_EXACT_BITS = {16: 11, 32: 24, 64: 53}
"""By a float's width, the bits of the whole numbers that it tells apart."""


def read_ids(column: pa.Array, keys: KeyParser) -> pa.Array:
    """Ids as text. As with labels, 7, 7.0 and "7.0" are one id, but "007" is another."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_integer(column.type):
        ids = as_text(column)
    elif is_numeric(column.type):
        ids = _spelt_floats(column)
    else:
        if keys.holds_timestamps or not is_text(column.type):
            column = keys.read(column, from_text_file=True)  # Times in one unit, and UUIDs as text.
        ids = tidied(as_text(column))
        if pc.ends_with(ids, "0").true_count and pc.match_substring(ids, ".0").true_count:
            ids = pc.replace_substring_regex(ids, r"^(0|-?[1-9][0-9]*)\.0+$", r"\1")
    if ids.null_count:
        raise BadCell(
            pc.index(ids.is_null(), True).as_py(), "the id is missing. Fill it in, or remove the row."
        )
    return ids


def _spelt_floats(column: pa.Array) -> pa.Array:
    numbers = column.cast(pa.float64())
    too_large = pc.greater_equal(pc.abs(numbers), float(2 ** _EXACT_BITS[column.type.bit_width]))
    problem = f"may have been rounded, as it is stored as {column.type}. Store ids as integers or text."
    refuse_first(too_large, numbers, problem)
    is_whole = pc.equal(pc.floor(numbers), numbers)
    whole = as_text(pc.if_else(is_whole, numbers, None).cast(pa.int64()))
    if whole.null_count == column.null_count:
        return whole
    return pc.if_else(pc.is_nan(numbers), None, pc.coalesce(whole, as_text(column)))
