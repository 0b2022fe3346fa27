"""The values that an argument may take. Kernels only notice a bad value; this module finds and names it."""

from __future__ import annotations

import math
import sys
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.arrays import CHUNK, Column
from fastmetrics._inputs.errors import InputError, Problem, bad_value

LARGEST = sys.float_info.max


class Domain(NamedTuple):
    """The closed interval ``low..high``, and the rule to quote for a value outside it."""

    low: float = -LARGEST
    high: float = LARGEST
    rule: str = ""
    whole: bool = False
    problem: Problem = "invalid"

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
                place = int(at[1]) if len(at) == 2 else None
                if math.isnan(value):
                    raise bad_value(name, "NaN or a missing value", row, problem="missing", column=place)
                if math.isinf(value):
                    raise bad_value(name, "infinity", row, problem="infinite", column=place)
                as_given = column[start : start + step][at]  # An integer is quoted as one.
                raise bad_value(
                    name, f"the value {as_given}", row, self.rule, problem=self.problem, column=place
                )


def above(bound: float, rule: str) -> Domain:
    """The finite numbers that are greater than ``bound``."""
    return Domain(math.nextafter(bound, math.inf), LARGEST, rule)


FINITE = Domain()
WEIGHT = Domain(0.0, LARGEST, "weights must not be negative")
PROBABILITY = Domain(0.0, 1.0, "probabilities lie between 0 and 1", problem="not_probability")
LABEL = Domain(
    math.nextafter(-(2.0**63), 0),
    math.nextafter(2.0**63, 0),
    "class labels must be whole numbers or text, not continuous scores",
    whole=True,
)
INDICATOR = Domain(0.0, 1.0, "a matrix of label indicators holds only 0 and 1", whole=True)


def no_weight() -> InputError:
    found, rule = "zero in every row", "at least one weight must be positive"
    message = f"sample_weight is {found}: {rule}."
    return InputError(message, argument="sample_weight", problem="no_weight", found=found, rule=rule)
