"""The greedy search of StratifiedGroupKFold.

Rounding decides its ties, so every sum here adds in NumPy's order and no flag may reorder it.
"""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel

_ADD = 0


def pairwise_plan(size: int) -> list[int]:
    """NumPy's pairwise sum as a postfix program: a length sums the next block, 0 adds the last two sums."""
    if size <= 128:
        return [size]
    half = size // 16 * 8
    return [*pairwise_plan(half), *pairwise_plan(size - half), _ADD]


def sequential_plan(size: int) -> list[int]:
    """A sum from left to right, which is how NumPy adds down the columns of a matrix."""
    # Only a block of fewer than 8 is summed in order, so each further value is a block of its own.
    return [min(size, 7)] + [1, _ADD] * (size - 7)


def _sum(values: Out, plan: In) -> float:
    """``np.sum(values)`` to the bit. The front of ``values`` is overwritten, as the stack."""
    at = depth = 0
    for step in range(plan.size):
        size = plan[step]
        if size == _ADD:
            depth -= 1
            values[depth - 1] += values[depth]
            continue
        # NumPy keeps eight running sums, adds them as a tree, and then adds the values left over.
        total = 0.0
        whole = size & -8
        if whole:
            for i in range(8, whole):
                values[np.uint64(at + (i & 7))] += values[np.uint64(at + i)]
            low = (values[at] + values[at + 1]) + (values[at + 2] + values[at + 3])
            total = low + ((values[at + 4] + values[at + 5]) + (values[at + 6] + values[at + 7]))
        for i in range(whole, size):
            total += values[np.uint64(at + i)]
        values[depth] = total
        depth += 1
        at += size
    return values[0]


def _deviation(values: In, size: int, plan: In, work: Out) -> float:
    """``np.std`` of the first ``size`` values."""
    for i in range(size):
        work[i] = values[i]
    mean = _sum(work, plan) / size
    for i in range(size):
        work[i] = (values[i] - mean) * (values[i] - mean)
    return np.sqrt(_sum(work, plan) / size)


def _tally(classes: In, start: int, stop: int, counts: Out) -> None:
    """Count the classes of the rows ``start:stop``."""
    for i in range(counts.size):
        counts[i] = 0.0
    for row in range(start, stop):
        counts[np.uint64(classes[np.uint64(row)])] += 1.0


@kernel
def unevenness(classes: In, bounds: In, plan: In, counts: Out, work: Out, out: Out) -> None:
    """The standard deviation of each group's class counts. Group g has rows ``bounds[g]:bounds[g + 1]``."""
    for group in range(out.size):
        _tally(classes, bounds[group], bounds[group + 1], counts)
        out[group] = _deviation(counts, counts.size, plan, work)


@kernel
def assign(
    order: In,
    classes: In,
    bounds: In,
    totals: In,
    class_plan: In,
    fold_plan: In,
    held: Out,
    spreads: Out,
    loads: Out,
    scratch: Out,
    out: Out,
) -> None:
    """Put each group into the fold that leaves the classes' shares most even, or on a tie the lightest.

    ``held[c, f]`` counts class c in fold f, ``spreads[c]`` is the deviation of its shares over the
    folds, and ``loads`` counts each fold's rows. Only a group's own classes change their spread.
    """
    size, folds = held.shape
    counts, trial, shares, work = scratch[0, :size], scratch[1], scratch[2], scratch[3]
    for turn in range(order.size):
        group = order[turn]
        _tally(classes, bounds[group], bounds[group + 1], counts)
        best, least = 0, np.inf
        for attempt in range(folds + 1):  # Every fold is tried, and then the best is taken.
            fold = best if attempt == folds else attempt
            for c in range(size):
                trial[c] = spreads[c]
                if counts[c]:
                    for f in range(folds):
                        shares[f] = (held[c, f] + counts[c] * (f == fold)) / totals[c]
                    trial[c] = _deviation(shares, folds, fold_plan, work)
            if attempt < folds:
                cost = _sum(trial, class_plan) / size
                tied = cost - least <= 1e-8 + 1e-5 * least  # As np.isclose has it.
                if cost < least or (tied and loads[fold] < loads[best]):
                    best, least = fold, cost
        for c in range(size):
            spreads[c] = trial[c]
            held[c, best] += counts[c]
        loads[best] += bounds[group + 1] - bounds[group]
        out[group] = best
