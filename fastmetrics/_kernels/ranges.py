"""One score range from dealt keys to points, in a single call so that threads seldom wait for the GIL."""

from __future__ import annotations

from fastmetrics._kernels.compile import In, Out, kernel
from fastmetrics._kernels.curves import tally
from fastmetrics._kernels.keys import gather
from fastmetrics._kernels.sort import sort


@kernel
def finish(
    dealt: In,
    dealt_w: In | None,
    offsets: In,
    block: int,
    r: int,
    cells: In,
    keys: Out,
    w: Out | None,
    spare: Out,
    counts: Out,
    words: Out,
    stack: Out,
    tps: Out,
    fps: Out,
    points: Out,
) -> None:
    """``gather``, ``sort`` and ``tally``, which describe the arguments."""
    gather(dealt, dealt_w, offsets, block, r, keys, w)
    sort(keys, w, cells, spare, tps, counts, words, stack)
    tally(keys, w, cells, spare, tps, fps, points)
