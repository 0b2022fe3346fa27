"""The mutual information that two partitions have by chance, given only the sizes of their clusters."""

from __future__ import annotations

import math

from fastmetrics._kernels.compile import In, Out, kernel

NEGLIGIBLE = 1e-18
"""An overlap that is so much less likely than the likeliest adds nothing."""


def _information(overlap: float, expected: float) -> float:
    """k log(k / expected). Its tangent, which averages to 0, is taken off, so that no terms cancel."""
    gap = overlap - expected
    return (overlap * math.log1p(gap / expected) if overlap else 0.0) - gap


def _mean_information(a: float, b: float, rows: float) -> float:
    """Over the hypergeometric overlap of two clusters with a and b of the rows.

    Chances follow from their neighbours', outward from the likeliest, so no factorial is needed.
    """
    expected, rest = a * b / rows, rows - a - b
    least, most = max(0.0, -rest), min(a, b)
    likeliest = min(most, max(least, float(math.floor((a + 1) * (b + 1) / (rows + 2)))))
    chances, total = 1.0, _information(likeliest, expected)
    k, chance = likeliest, 1.0
    while k < most and chance > NEGLIGIBLE:
        chance *= (a - k) * (b - k) / ((k + 1) * (rest + k + 1))
        k += 1
        chances, total = chances + chance, total + chance * _information(k, expected)
    k, chance = likeliest, 1.0
    while k > least and chance > NEGLIGIBLE:
        chance *= k * (rest + k) / ((a - k + 1) * (b - k + 1))
        k -= 1
        chances, total = chances + chance, total + chance * _information(k, expected)
    return total / (chances * rows)


@kernel
def expected_information(
    sizes: In, slots: In, other_sizes: In, other_counts: In, other_bounds: In, rows: In, out: Out
) -> None:
    """What one cluster of each of ``sizes`` adds, with all the other partition's clusters in its slot.

    Those come as distinct sizes, with the number of clusters that have each.
    """
    for i in range(sizes.size):
        slot, total = slots[i], 0.0
        for j in range(other_bounds[slot], other_bounds[slot + 1]):
            if sizes[i] and other_sizes[j]:
                total += other_counts[j] * _mean_information(sizes[i], other_sizes[j], rows[slot])
        out[i] = total
