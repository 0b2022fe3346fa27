"""The process's running count of the calls that were served or passed on."""

from __future__ import annotations

import os
import threading
from collections import Counter
from typing import NamedTuple


class Outcome(NamedTuple):
    function: str
    reason: str | None
    """Why the call was passed on to scikit-learn. None if it was served."""


_counts: Counter[Outcome] = Counter()
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # A child must not inherit a lock that another thread holds.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def add(outcome: Outcome, calls: int = 1) -> None:
    with _lock:
        _counts[outcome] += calls


def snapshot() -> Counter[Outcome]:
    """The counts so far. The difference of two snapshots is what happened between them."""
    with _lock:
        return _counts.copy()


def as_text(counts: Counter[Outcome]) -> str:
    """A line of totals, and a line for each function and outcome."""
    served = sum(calls for outcome, calls in counts.items() if outcome.reason is None)
    lines = [f"fastmetrics served {served:,} of {counts.total():,} calls of scikit-learn's metrics."]
    name_width = max((len(outcome.function) for outcome in counts), default=0)
    count_width = len(f"{max(counts.values(), default=0):,}")
    for outcome in sorted(counts, key=lambda outcome: (outcome.function, outcome.reason or "")):
        verdict = "served" if outcome.reason is None else f"passed on: {outcome.reason}"
        lines.append(f"  {outcome.function:<{name_width}}  {counts[outcome]:>{count_width},}  {verdict}")
    return "\n".join(lines)
