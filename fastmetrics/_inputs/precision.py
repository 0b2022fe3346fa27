"""The precision that scores came in, which decides where a threshold cuts them.

NumPy has no bfloat16. Such scores are converted to float32, which holds them exactly, and their dtype
carries a mark. Slices and copies keep the mark, and kernels do not see it. Marked and plain float32
compare equal, so only the functions here tell them apart.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastmetrics._types import Array, DType

BFLOAT16 = np.dtype(np.float32, metadata={"stored_as": "bfloat16"})
_BFLOAT16_MAX = (2 - 2.0**-7) * 2.0**127


def is_bfloat16(dtype: DType) -> bool:
    # NumPy hands the mark on to some results of wider dtypes.
    return dtype.metadata == BFLOAT16.metadata and dtype == np.float32


def unmarked(scores: Array) -> Array:
    """The same values without the mark, which NumPy's file format warns about."""
    return scores if scores.dtype.metadata is None else scores.view(scores.dtype.str)


def concatenated(arrays: Sequence[Array]) -> Array:
    """``np.concatenate``, which by itself would drop the mark."""
    joined = np.concatenate(arrays)
    return joined.view(BFLOAT16) if all(is_bfloat16(array.dtype) for array in arrays) else unmarked(joined)


def epsilon(dtype: DType) -> float:
    """The gap between 1 and the next number of this dtype; that of float64 for integers."""
    if is_bfloat16(dtype):
        return 2.0**-7
    return float(np.finfo(dtype if dtype.kind == "f" else np.float64).eps)


def rounded(number: float, dtype: DType) -> float:
    """The nearest value of a float dtype. A number beyond the dtype's range stays as it is."""
    if not is_bfloat16(dtype):
        return float(dtype.type(number)) if abs(number) <= float(np.finfo(dtype).max) else number
    if abs(number) > _BFLOAT16_MAX:
        return number
    # A bfloat16 is the upper half of a float32. Ties go to the even neighbour.
    upper, lower = divmod(int(np.float32(number).view(np.uint32)), 0x10000)
    if lower > 0x8000 or (lower == 0x8000 and upper % 2):
        upper += 1
    return float(np.uint32(upper << 16).view(np.float32))


def dtype_name(dtype: DType) -> str:
    """A dtype of scores as text that can be saved."""
    return "bfloat16" if is_bfloat16(dtype) else dtype.newbyteorder("=").str


def named_dtype(name: str) -> DType:
    """The reverse of ``dtype_name``."""
    return BFLOAT16 if name == "bfloat16" else np.dtype(name)


def common_dtype_name(first: str, second: str) -> str:
    """The name of a dtype that holds the scores of both."""
    return first if first == second else np.result_type(named_dtype(first), named_dtype(second)).str


def has_huge_integers(scores: Array) -> bool:
    """Whether scores are integers of which some lie past 2**53, so that float64 would round them."""
    wide_integers = scores.dtype.kind in "iu" and scores.itemsize == 8
    return wide_integers and max(-int(scores.min()), int(scores.max())) > 2**53
