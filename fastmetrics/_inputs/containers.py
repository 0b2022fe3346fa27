"""Other libraries' containers as NumPy arrays on the host. A library is imported only to read its objects."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np

from fastmetrics._inputs.dask_order import require_fixed_order
from fastmetrics._inputs.errors import bad_value
from fastmetrics._inputs.precision import BFLOAT16, concatenated
from fastmetrics._inputs.values import object_array, text_array
from fastmetrics._types import Array, ArrayLike

if TYPE_CHECKING:
    import cudf
    import cupy
    import pyarrow
    import torch

_LIBRARIES = frozenset(("pandas", "polars", "pyarrow", "torch", "scipy", "dask", "cupy", "cudf"))
_HOST = (1, 0)
"""DLPack's device type and number for main memory."""


def library(value: object) -> str:
    """The known package that defines the value's type or a base of it; "" if there is none."""
    kind: type = type(value)
    return _library_of(kind)


@lru_cache(256)
def _library_of(kind: type) -> str:
    for base in kind.__mro__:
        name = base.__module__.partition(".")[0]
        if name in _LIBRARIES:
            return name
    return ""


def is_sparse(value: object) -> bool:
    return type(value) is not np.ndarray and library(value) == "scipy"


def is_polars_128(column: object) -> bool:
    """Whether a Polars column holds 128-bit integers, which it cannot give to NumPy."""
    return type(getattr(column, "dtype", None)).__name__ in ("Int128", "UInt128")


def as_array(value: ArrayLike, name: str) -> Array:
    """``value`` as a plain array of any shape: a view where that is possible."""
    if isinstance(value, np.ndarray):
        if hasattr(value, "mask") and np.ma.is_masked(value):
            row = int(np.ma.getmaskarray(value).nonzero()[0][0])
            raise bad_value(name, "a masked entry", row, problem="missing")
        return np.asarray(value)
    if isinstance(value, list | tuple):
        return _from_sequence(value, name)
    library_name = library(value)
    if library_name == "scipy":
        raise ValueError(f"{name} is a sparse matrix, which only label indicators may be.")
    if library_name == "dask":
        require_fixed_order(value, name)
    if library_name == "torch":
        return _from_tensor(value)
    if library_name == "cupy":
        return cast("cupy.ndarray", value).get()
    if library_name == "polars" and is_polars_128(value):
        return object_array(list(cast("Sequence[int]", value)))
    if library_name in ("pandas", "polars") and hasattr(value, "to_numpy"):
        return value.to_numpy()
    value = as_arrow_if_offered(value)
    if library(value) == "pyarrow":
        return _from_arrow(value)
    return _from_protocol(value, name)


def shape_of(value: ArrayLike, name: str) -> tuple[int, ...]:
    """The shape of a container, which is converted only if it cannot tell. A stream may have -1 rows."""
    shape = getattr(value, "shape", None)
    if shape is not None:
        return tuple(shape)
    if isinstance(value, int | float):
        return ()
    if library(value) == "pyarrow" and hasattr(value, "null_count"):  # A column.
        return (len(cast("pyarrow.Array", value)),)
    fields = _stream_fields(value)
    if fields is not None:
        return (-1, len(fields)) if fields else (-1,)
    offered = as_arrow_if_offered(value)
    return as_array(value, name).shape if offered is value else shape_of(offered, name)


def offered_column_names(value: ArrayLike) -> list[str]:
    """The column names of a table that is offered through the PyCapsule interface; none for anything else."""
    fields = _stream_fields(value)
    return getattr(as_arrow_if_offered(value), "column_names", []) if fields is None else fields


def _stream_fields(value: object) -> list[str] | None:
    """The column names of a stream that shows its schema, as reading it might use it up; None for others."""
    if not hasattr(value, "__arrow_c_stream__") or hasattr(value, "__array__"):
        return None
    schema = value if hasattr(value, "__arrow_c_schema__") else getattr(value, "schema", None)
    if not hasattr(schema, "__arrow_c_schema__"):
        return None
    import pyarrow

    kind = pyarrow.field(schema).type
    return [field.name for field in kind] if pyarrow.types.is_struct(kind) else []


def _from_sequence(items: Sequence[object], name: str) -> Array:
    first = items[0] if items else 0
    if isinstance(first, str | bytes) or (isinstance(first, float) and first != first):
        # NumPy would pad all text to the longest, and spell out the numbers and the NaNs among it.
        types = set(map(type, items))
        if types <= {str, np.str_} or types <= {bytes, np.bytes_}:
            return text_array(cast("Sequence[str]", items))
        if any(issubclass(kind, str | bytes) for kind in types):
            return object_array(items)
    if isinstance(first, list | tuple) and len(first) == 1 and isinstance(first[0], str | bytes):
        return np.array(items, object)
    if is_tensor(first):
        return _stacked(items, name)
    try:
        return np.asarray(items)
    except (TypeError, RuntimeError):  # A tensor further in has a gradient, or lies on a device.
        return _stacked(items, name)
    except ValueError as error:
        raise ValueError(f"{name} is not a regular array: {error}") from None


def is_tensor(value: object) -> bool:
    """Whether ``value`` is an array of another library than NumPy."""
    return hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)


def _stacked(items: Sequence[object], name: str) -> Array:
    """A list of tensors, each of which is one row."""
    rows = [as_array(cast(ArrayLike, item), name) for item in items]
    shapes = {row.shape for row in rows}
    if len(shapes) > 1:
        raise ValueError(
            f"{name} is a list of tensors with different shapes, such as {min(shapes)} and {max(shapes)}. "
            "Each must be one row: concatenate batches first."
        )
    return concatenated([row[np.newaxis] for row in rows])


def _from_tensor(tensor: torch.Tensor) -> Array:
    tensor = tensor.detach().cpu()
    dtype = str(tensor.dtype)
    if dtype == "torch.bfloat16":
        return tensor.float().numpy().view(BFLOAT16)
    if dtype.startswith("torch.float8"):
        return tensor.float().numpy()
    return tensor.numpy()


def as_arrow_if_offered(value: ArrayLike) -> ArrayLike:
    """An Arrow column or table for an unknown container with the PyCapsule interface; others as they are."""
    if isinstance(value, np.ndarray | list | tuple):
        return value
    library_name = library(value)
    if library_name == "cudf":
        return cast("cudf.Series", value).to_arrow()
    if library_name == "pyarrow" and hasattr(value, "read_all"):
        return value.read_all()
    if library_name:
        return value
    is_stream = hasattr(value, "__arrow_c_stream__")
    if not (is_stream or hasattr(value, "__arrow_c_array__")):
        return value
    if hasattr(value, "__array__") and find_spec("pyarrow") is None:
        return value  # NumPy can read it too, though without its nulls and its column names.
    import pyarrow

    column = pyarrow.chunked_array(value if is_stream else [pyarrow.array(value)])
    if pyarrow.types.is_struct(column.type):  # The interface passes a table as a column of records.
        return pyarrow.table(column.flatten(), names=[field.name for field in column.type])
    return column


def _from_arrow(value: pyarrow.Array | pyarrow.ChunkedArray | pyarrow.Table) -> Array:
    import pyarrow

    if isinstance(value, pyarrow.Table | pyarrow.RecordBatch) and value.num_columns:
        return np.column_stack([_from_arrow(column) for column in value.columns])
    if isinstance(value, pyarrow.Array | pyarrow.ChunkedArray) and pyarrow.types.is_dictionary(value.type):
        # Arrow's conversion of a chunked dictionary puts the last value where a null stands.
        chunks = getattr(value, "chunks", [value])
        decoded = [chunk.dictionary_decode() for chunk in chunks]
        value = pyarrow.chunked_array(decoded, value.type.value_type)
    return np.asarray(value)


def _from_protocol(value: object, name: str) -> Array:
    """Read a container of an unknown library."""
    if is_tensor(value) and not hasattr(value, "__array__"):
        return _from_dlpack(value, name)
    try:
        array = np.asarray(value)
    except (TypeError, RuntimeError):  # Arrays on a device refuse to be copied without being asked.
        if not is_tensor(value):
            raise
        return _from_dlpack(value, name)
    except ValueError as error:
        raise ValueError(f"{name} is not a regular array: {error}") from None
    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":  # As JAX and TensorFlow give it.
        return array.astype(np.float32).view(BFLOAT16)
    return array


class _Exporter(Protocol):
    def __dlpack__(self, **options: object) -> object: ...

    def __dlpack_device__(self) -> tuple[int, int]: ...


class _HostCopy:
    """Asks a device array for a copy in main memory, which NumPy itself can do only from 2.1 on."""

    def __init__(self, array: _Exporter) -> None:
        self._array = array

    def __dlpack__(self, **options: object) -> object:
        return self._array.__dlpack__(**{**options, "dl_device": _HOST, "copy": True})

    def __dlpack_device__(self) -> tuple[int, int]:
        return _HOST


def _from_dlpack(value: object, name: str) -> Array:
    array = cast(_Exporter, value)
    on_host = not hasattr(array, "__dlpack_device__") or array.__dlpack_device__()[0] == _HOST[0]
    try:
        return np.from_dlpack(array if on_host else _HostCopy(array))  # type: ignore[arg-type]
    except (BufferError, RuntimeError, TypeError) as error:
        raise ValueError(
            f"{name} cannot be read through DLPack ({error}): pass it on the host, in a dtype that NumPy has."
        ) from None
