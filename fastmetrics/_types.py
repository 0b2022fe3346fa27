"""The types that several packages share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
DType: TypeAlias = "np.dtype[Any]"

Label: TypeAlias = "int | float | bool | str | bytes | np.generic"
"""One class label."""


class HasShape(Protocol):
    """An array, a tensor, a sparse matrix, or a column or frame of pandas, Polars or Dask."""

    @property
    def shape(self) -> object: ...


class HasArray(Protocol):
    """Anything that NumPy can read."""

    def __array__(self) -> object: ...


class HasDLPack(Protocol):
    """An array of any library that speaks DLPack."""

    def __dlpack__(self) -> object: ...


class HasArrowArray(Protocol):
    """One Arrow array, offered through the PyCapsule interface."""

    def __arrow_c_array__(self) -> object: ...


class HasArrowStream(Protocol):
    """A chunked Arrow column or a table, offered through the PyCapsule interface."""

    def __arrow_c_stream__(self) -> object: ...


ArrayLike: TypeAlias = "Sequence[object] | HasShape | HasArray | HasDLPack | HasArrowArray | HasArrowStream"
"""A column or a matrix, in any container that the package reads."""
