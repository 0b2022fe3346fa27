"""A column of lists, such as each row's class probabilities, as a column for each place in them."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from fastmetrics._types import Array
from fastmetrics.cli._errors import BadCell
from fastmetrics.cli.reading._arrow import compute, is_text, refuse_first
from fastmetrics.cli.reading._missing import MISSING_WORDS

SPARK_FIELDS = frozenset(("type", "size", "indices", "values"))
"""Of Spark ML's vector. A dense one has only values; a sparse one lists its entries that are not 0."""
_SPARSE = 0
_NUMBERS_IN_BRACKETS = r'(?i)^\[([-+.,"\s\de]|nan|null|inf|inity)*\]$'
_INTERVAL_OR_WORD = r"^(\([^\[]*|[^\[(].*|\[.*\)|\[[^,\s]*\])$"
"""Beside a label such as (10,20], other or [UNK], the text [0,10] is a label too."""


def item_names(name: str, width: int) -> list[str]:
    """The names of the columns that a column of lists becomes. A list of one number is that number."""
    return [name] if width == 1 else [f"{name}[{place}]" for place in range(width)]


def list_width(column: pa.Array) -> int | None:
    """How many items the first list has; 0 if the column holds no lists, and None if no row shows that."""
    if not (is_text(column.type) or _is_list(column.type) or _is_spark_vector(column.type)):
        return 0
    if is_text(column.type):
        column = _tidied(column)
    first = column.drop_null()[:1]
    if not len(first):
        return None
    if is_text(column.type):
        is_list = compute().match_substring_regex(column, _NUMBERS_IN_BRACKETS)
        is_class = compute().match_substring_regex(column, _INTERVAL_OR_WORD).true_count > 0
        if not is_list.true_count or (is_list.false_count and is_class):
            return 0
        first = column.filter(is_list)[:1]  # A slip among the lists is refused later, with its row.
    lengths = _spark_lengths(first) if _is_spark_vector(first.type) else _lengths(_as_lists(first))
    return max(int(lengths[0]), 0)


def split_lists(column: pa.Array, width: int) -> list[pa.Array]:
    """The first items of all rows, then the second, and so on. A missing list has missing items."""
    if _is_spark_vector(column.type):
        _require_width(column, _spark_lengths(column), width)
        missing = np.asarray(column.is_null())
        return [pa.array(items, mask=missing) for items in _spark_matrix(column, width).T]
    column = _as_lists(column)
    _require_width(column, _lengths(column), width)
    items = column.flatten()  # It skips the missing lists.
    missing = np.asarray(column.is_null())
    starts = (np.cumsum(~missing) - 1) * width
    mask = missing if column.null_count else None
    return [items.take(pa.array(starts + place, mask=mask)) for place in range(width)]


def _is_list(kind: pa.DataType) -> bool:
    kind = getattr(kind, "storage_type", kind)
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def _is_spark_vector(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and {field.name for field in kind} == SPARK_FIELDS


def _tidied(text: pa.Array) -> pa.Array:
    pc = compute()
    text = pc.utf8_trim_whitespace(text)
    if pc.starts_with(text, "[np.").true_count:  # As Python prints a list of NumPy's numbers.
        text = pc.replace_substring_regex(text, r"np\.\w+\(([^()]*)\)", r"\1")
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(MISSING_WORDS, text.type)), None, text)


def _as_lists(column: pa.Array) -> pa.Array:
    """Lists as they are, and text such as ``[0.2, 0.8]`` or NumPy's ``[0.2 0.8]`` as lists of text."""
    if _is_list(column.type):
        return getattr(column, "storage", column)  # Of an extension type, such as a tensor.
    if column.null_count == len(column):
        return pa.nulls(len(column), pa.list_(pa.float64()))
    if not is_text(column.type):
        raise BadCell(None, f"it holds {column.type}, but the first rows have lists.")
    pc = compute()
    text = _tidied(column)
    in_brackets = pc.and_(pc.starts_with(text, "["), pc.ends_with(text, "]"))
    refuse_first(pc.invert(in_brackets), column, "is not a list, as in the first rows.")
    inside = pc.utf8_trim_whitespace(pc.utf8_slice_codeunits(text, 1, -1))
    inside = pc.replace_substring(inside, '"', "")  # JSON may have numbers as text.
    if pc.match_substring(inside, ",").true_count:
        return pc.split_pattern(pc.replace_substring(inside, ", ", ","), ",")
    return pc.ascii_split_whitespace(inside)


def _lengths(lists: pa.Array) -> Array:
    return np.asarray(lists.value_lengths().fill_null(0))


def _require_width(column: pa.Array, lengths: Array, width: int) -> None:
    differs = (lengths != width) & np.asarray(column.is_valid())
    if differs.any():
        row = int(differs.argmax())
        raise BadCell(row, f"its list has length {lengths[row]}, but that of the first row has {width}.")


def _spark_fields(vectors: pa.StructArray) -> dict[str, pa.Array]:
    return dict(zip((field.name for field in vectors.type), vectors.flatten()))


def _is_sparse(vectors: pa.StructArray) -> Array:
    return np.asarray(_spark_fields(vectors)["type"].fill_null(1)) == _SPARSE


def _spark_lengths(vectors: pa.StructArray) -> Array:
    fields = _spark_fields(vectors)
    return np.where(_is_sparse(vectors), np.asarray(fields["size"].fill_null(0)), _lengths(fields["values"]))


def _spark_matrix(vectors: pa.StructArray, width: int) -> Array:
    """The vectors as rows. A missing one has zeros, and a missing value is NaN."""
    fields, sparse = _spark_fields(vectors), _is_sparse(vectors)
    counts = _lengths(fields["values"])
    values = np.asarray(fields["values"].flatten().cast(pa.float64()))
    if not (sparse.any() or vectors.null_count):
        return values.reshape(-1, width)

    unpaired = sparse & (_lengths(fields["indices"]) != counts)
    if unpaired.any():
        raise BadCell(int(unpaired.argmax()), "its sparse vector does not have one index for each value.")
    rows = np.repeat(np.arange(len(vectors)), counts)
    places = np.arange(len(values)) - np.repeat(np.cumsum(counts) - counts, counts)
    places[sparse[rows]] = np.asarray(fields["indices"].filter(pa.array(sparse)).flatten().fill_null(-1))
    misplaced = (places < 0) | (places >= width)
    misplaced[1:] |= (rows[1:] == rows[:-1]) & (places[1:] <= places[:-1])
    if misplaced.any():
        problem = f"the indices of its sparse vector must rise, and lie below {width}."
        raise BadCell(int(rows[misplaced.argmax()]), problem)
    matrix = np.zeros((len(vectors), width))
    matrix[rows, places] = values
    return matrix
