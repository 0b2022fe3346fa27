"""Find the Dask collections whose rows come in another order each time that they are computed."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from dask.typing import DaskCollection

_UNORDERED_SHUFFLES = ("shuffle-partition-", "shuffle-transfer-", "hash-join-transfer-")
"""How Dask names the first step of a shuffle whose rows arrive in no fixed order: on disk, or between workers."""


def step_of(key: Hashable) -> Hashable:
    """A partition's key is (step, number)."""
    return key[0] if isinstance(key, tuple) else key


def unordered_shuffles(keys: Iterable[Hashable]) -> frozenset[Hashable]:
    """The steps among a graph's tasks that leave the order of rows to chance."""
    return frozenset(step for step in set(map(step_of, keys)) if str(step).startswith(_UNORDERED_SHUFFLES))


def require_fixed_order(collection: object, name: str) -> None:
    """Refuse a collection that is about to be computed by itself, if its rows would then not match any others."""
    if unordered_shuffles(cast("DaskCollection", collection).__dask_graph__()):
        raise ValueError(
            f"{name} comes from a shuffled, merged or sorted Dask frame, so its rows would not be in the order "
            "of the other arguments. Call persist() or compute() on the frame first."
        )
