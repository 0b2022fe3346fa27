"""The options that say how much memory an evaluator may use, and where it spills."""

from __future__ import annotations

import math
import os
import re
from typing import TypeAlias

Folder: TypeAlias = "str | os.PathLike[str]"

_SIZE = r"\s*(?P<number>\d+\.?\d*(?:e\+?\d+)?)\s*(?:(?P<prefix>[kmgt])(?P<binary>i?))?b?\s*"


def parse_size(size: int | float | str) -> int:
    """Read an amount of memory, as ``memory_limit`` takes it.

    Parameters
    ----------
    size : int or str
        A number of bytes, or text such as "512MB" or "2 GiB".

    Returns
    -------
    int
        The bytes.

    Examples
    --------
    >>> fm.parse_size("1.5 MB"), fm.parse_size("2KiB")
    (1500000, 2048)
    """
    match = re.fullmatch(_SIZE, str(size).lower())
    count = 0.0
    if match:
        power = "kmgt".index(match["prefix"]) + 1 if match["prefix"] else 0
        count = float(match["number"]) * (1024 if match["binary"] else 1000) ** power
    if not 1 <= count < math.inf:
        raise ValueError(
            f"memory_limit must be a positive size, such as '512MB' or a number of bytes; got {size!r}."
        )
    return int(count)


def existing_folder(spill_dir: Folder | None) -> str | None:
    """The folder by a name that a later change of the working directory does not affect."""
    if spill_dir is None:
        return None
    if not os.path.isdir(spill_dir):
        raise ValueError(f"spill_dir {os.fspath(spill_dir)!r} is not a folder.")
    return os.path.abspath(spill_dir)
