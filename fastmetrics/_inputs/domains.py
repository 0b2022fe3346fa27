"""The values that an argument may take. Kernels only notice a bad value; this module finds and names it."""

from __future__ import annotations

import math
import sys
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, Column
from fastmetrics._inputs.errors import BadValue

LARGEST = sys.float_info.max


class Domain(NamedTuple):
    """The closed interval ``low..high``, and the rule to quote for a value outside it."""

    low: float = -LARGEST
    high: float = LARGEST
    rule: str = ""
    whole: bool = False

    def check(self, column: Column | None, name: str) -> None:
        """Raise for the first row that is outside the domain."""
        if column is None:
            return
        step = max(1, CHUNK // math.prod(column.shape[1:]))
        for start in range(0, len(column), step):
            values = column[start : start + step].astype(np.float64)
            fine = (values >= self.low) & (values <= self.high)
            if self.whole:
                fine &= values == np.floor(values)
            if not fine.all():
                at = tuple(np.argwhere(~fine)[0])
                value, row = values[at], start + int(at[0])
                if math.isfinite(value):
                    as_given = column[start : start + step][at]  # An integer is quoted as one.
                    raise BadValue(name, f"the value {as_given}", row, self.rule)
                raise BadValue(name, "NaN or a missing value" if math.isnan(value) else "infinity", row)


def above(bound: float, rule: str) -> Domain:
    """The finite numbers that are greater than ``bound``."""
    return Domain(math.nextafter(bound, math.inf), LARGEST, rule)


FINITE = Domain()
WEIGHT = Domain(0.0, LARGEST, "weights must not be negative")
PROBABILITY = Domain(0.0, 1.0, "probabilities lie between 0 and 1")
LABEL = Domain(
    math.nextafter(-(2.0**63), 0),
    math.nextafter(2.0**63, 0),
    "class labels must be whole numbers or text, not continuous scores",
    whole=True,
)
INDICATOR = Domain(0.0, 1.0, "a matrix of label indicators holds only 0 and 1", whole=True)


def no_weight() -> ValueError:
    return ValueError("sample_weight is zero in every row: at least one weight must be positive.")
