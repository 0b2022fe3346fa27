"""What all splitters share: scikit-learn's cross-validator interface, and the checks of their options."""

from __future__ import annotations

import math
import sys
from numbers import Real
from typing import Any

import numpy as np

from fastmetrics._inputs.arrays import ArrayLike
from fastmetrics._inputs.errors import warn
from fastmetrics.splits._indices import Splits
from fastmetrics.splits._rows import common_rows


class Splitter:
    """A source of (train, test) index arrays. Subclasses write ``_splits`` as a generator."""

    n_splits: int
    _uses_groups = False

    def split(self, X: ArrayLike, y: ArrayLike = None, groups: ArrayLike = None) -> Splits:
        """Yield (train, test) arrays of row positions, one split at a time."""
        self._note_groups(groups)
        return self._splits(common_rows({"X": X, "y": y, "groups": groups}), y, groups)

    def get_n_splits(self, X: ArrayLike = None, y: ArrayLike = None, groups: ArrayLike = None) -> int:
        """How many splits ``split`` yields."""
        return self.n_splits

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn, the only caller, whether to route ``groups`` to ``split``."""
        request = sys.modules["sklearn.utils.metadata_routing"].MetadataRequest(owner=type(self).__name__)
        if self._uses_groups:
            request.split.add_request(param="groups", alias=True)
        return request

    def _splits(self, rows: int, y: ArrayLike, groups: ArrayLike) -> Splits:
        raise NotImplementedError

    def _note_groups(self, groups: ArrayLike) -> None:
        if groups is not None and not self._uses_groups:
            warn(f"The groups parameter is ignored by {type(self).__name__}", UserWarning)

    def __repr__(self) -> str:
        import inspect

        with np.printoptions(threshold=16, linewidth=200):
            names = sorted(inspect.signature(type(self)).parameters)
            options = ", ".join(f"{name}={getattr(self, name, None)!r}" for name in names)
        return f"{type(self).__name__}({options})"


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def part_size(size: Any, name: str, total: int, unit: str = "rows", *, round_up: bool = True) -> int:
    """A count as it is, or a fraction of ``total`` rounded to a count."""
    if isinstance(size, int | np.integer):
        if 0 < size < total and not isinstance(size, bool):
            return int(size)
    elif isinstance(size, float | Real) and 0 < float(size) < 1:
        exact: Any = size * total
        return math.ceil(exact) if round_up else math.floor(exact)
    raise ValueError(
        f"{name} must be a fraction between 0 and 1 or a positive count below the {total} {unit}, "
        f"got {size!r}."
    )


def train_test_sizes(
    total: int, train_size: Any, test_size: Any, default: float, unit: str = "rows"
) -> tuple[int, int]:
    """The sizes of (train, test). A fraction rounds down for training and up for testing."""
    if train_size is None:
        test = part_size(default if test_size is None else test_size, "test_size", total, unit)
        train = total - test
    else:
        train = part_size(train_size, "train_size", total, unit, round_up=False)
        test = total - train if test_size is None else part_size(test_size, "test_size", total, unit)
        if train + test > total or (test_size is not None and 1 < train_size + test_size < 2):
            raise ValueError(
                f"train_size={train_size} and test_size={test_size} add up to more than the {total} {unit}."
            )
    if not train or not test:
        raise ValueError(
            f"With {total} {unit}, train_size={train_size} and test_size={test_size} leave the "
            f"{'test' if train else 'training'} part empty."
        )
    return train, test
