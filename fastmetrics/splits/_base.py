"""What all splitters share: scikit-learn's cross-validator interface, and the checks of their options."""

from __future__ import annotations

import math
import sys
from numbers import Real

import numpy as np

from fastmetrics._inputs.errors import warn
from fastmetrics._types import ArrayLike
from fastmetrics.splits._indices import Splits
from fastmetrics.splits._parameters import documented
from fastmetrics.splits._rows import common_rows


class Splitter:
    """A source of (train, test) index arrays. Subclasses write ``_splits`` as a generator."""

    n_splits: int
    _uses_groups = False

    @documented
    def split(self, X: ArrayLike, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> Splits:
        """Make the splits, one at a time.

        Parameters
        ----------
        {split_data}

        Returns
        -------
        iterator of (numpy.ndarray, numpy.ndarray)
            For each split, the positions of its training rows and of its test rows, as int64.
        """
        self._warn_if_ignored(groups)
        return self._splits(common_rows({"X": X, "y": y, "groups": groups}), y, groups)

    @documented
    def get_n_splits(
        self, X: ArrayLike | None = None, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> int:
        """Count the splits. Most splitters need no data for that.

        Parameters
        ----------
        {split_data}

        Returns
        -------
        int
            How many splits ``split`` makes.
        """
        return self.n_splits

    def get_metadata_routing(self) -> object:
        """Tell scikit-learn, the only caller, whether to route ``groups`` to ``split``.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
            It asks for ``groups`` if the splitter keeps them whole.
        """
        routing = sys.modules["sklearn.utils.metadata_routing"]  # The caller has imported it.
        request = routing.MetadataRequest(owner=type(self).__name__)
        if self._uses_groups:
            request.split.add_request(param="groups", alias=True)
        return request

    def _splits(self, rows: int, y: ArrayLike | None, groups: ArrayLike | None) -> Splits:
        raise NotImplementedError

    def _warn_if_ignored(self, groups: ArrayLike | None) -> None:
        if groups is not None and not self._uses_groups:
            warn(f"The groups parameter is ignored by {type(self).__name__}", UserWarning)

    def __repr__(self) -> str:
        import inspect

        with np.printoptions(threshold=16, linewidth=200):
            names = sorted(inspect.signature(type(self)).parameters)
            options = ", ".join(f"{name}={getattr(self, name, None)!r}" for name in names)
        return f"{type(self).__name__}({options})"


def flag(value: object, name: str) -> bool:
    """An option that must be a boolean."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def part_size(size: float, name: str, total: int, unit: str = "rows", *, round_up: bool = True) -> int:
    """A count as it is, or a fraction of ``total`` rounded to a count."""
    if isinstance(size, int | np.integer):
        if 0 < size < total and not isinstance(size, bool):
            return int(size)
    elif isinstance(size, float | Real) and 0 < float(size) < 1:
        exact = size * total  # In the size's own type, which is how scikit-learn rounds it.
        return math.ceil(exact) if round_up else math.floor(exact)
    raise ValueError(
        f"{name} must be a fraction between 0 and 1 or a positive count below the {total} {unit}, "
        f"got {size!r}."
    )


def train_test_sizes(
    total: int, train_size: float | None, test_size: float | None, default: float, unit: str = "rows"
) -> tuple[int, int]:
    """The sizes of (train, test). A fraction rounds down for training and up for testing."""
    if train_size is None:
        test = part_size(default if test_size is None else test_size, "test_size", total, unit)
        train = total - test
    else:
        train = part_size(train_size, "train_size", total, unit, round_up=False)
        test = total - train if test_size is None else part_size(test_size, "test_size", total, unit)
        # Rounding can hide that two fractions are too much. Two counts would add up to 2 or more.
        fractions_too_large = test_size is not None and 1 < train_size + test_size < 2
        if train + test > total or fractions_too_large:
            raise ValueError(
                f"train_size={train_size} and test_size={test_size} add up to more than the {total} {unit}."
            )
    if not train or not test:
        raise ValueError(
            f"With {total} {unit}, train_size={train_size} and test_size={test_size} leave the "
            f"{'test' if train else 'training'} part empty."
        )
    return train, test
