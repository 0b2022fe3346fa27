"""What counts as a missing value."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from fastmetrics._types import Array

MISSING_WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n")
MISSING_PROBLEM = "the value is missing. Fill it in, or pass --nulls drop."


def missing_rows(column: pa.Array, *, find_nan: bool) -> Array | None:
    """A mask of the missing values; None if there can be none. NaN takes a pass, so it must be asked for."""
    if column.null_count or (find_nan and pa.types.is_floating(column.type)):
        return np.asarray(column.is_null(nan_is_null=True))
    return None
