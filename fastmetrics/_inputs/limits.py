"""The limit on the size of one summary."""

from __future__ import annotations

MAX_CELLS = 1 << 28
"""The most numbers in one summary (2 GB)."""


def fits(cells: int) -> bool:
    return cells <= MAX_CELLS


def refuse_size(cells: int, what: str) -> None:
    if not fits(cells):
        raise ValueError(f"{what} would need {cells:,} cells, and the limit is {MAX_CELLS:,}.")
