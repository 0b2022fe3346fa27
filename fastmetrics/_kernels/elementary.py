"""Logarithm and exponential from exponent bits and a polynomial. Unlike libm's, they vectorise."""

from __future__ import annotations

import math
import sys
from typing import TypeAlias

import numpy as np

from fastmetrics._kernels.compile import fuse

LN2 = math.log(2)
LN2_HIGH = 0.6931471803691238  # ln 2 to 32 bits, so that its product with an exponent is exact.
LN2_LOW = 1.9082149292705877e-10
SMALLEST_NORMAL = sys.float_info.min
ATANH = (
    2.0,
    0.6666666666666696,
    0.3999999999929388,
    0.2857142884986201,
    0.2222218112856853,
    0.18184697986234472,
    0.1528157284825945,
    0.15137730825316933,
)
"""2 atanh(s) / s in powers of s²: a Chebyshev fit for |s| up to 0.2, good to 2e-16."""
EXP = tuple(1 / math.factorial(n) for n in range(14))
"""The Taylor series of exp(x), good to the last bit for |x| up to ln(2) / 2."""
ONE_BITS = 1023 << 52
"""The bits of 1.0. A float64 has 52 bits of fraction, and above them its exponent plus 1023."""
FRACTION_BITS = (1 << 52) - 1
MODERATE = 1e300

Integer: TypeAlias = int | np.signedinteger


@fuse
def _polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    """Horner's rule on the even and the odd powers apart, which halves the chain of waits."""
    even, odd, square = coefficients[-2], coefficients[-1], x * x
    for n in range(len(coefficients) - 4, -1, -2):
        even, odd = even * square + coefficients[n], odd * square + coefficients[n + 1]
    return even + x * odd


@fuse
def _log_of_bits(a: Integer, b: Integer, difference: float, total: float) -> float:
    """log(a / b) = k log 2 + 2 atanh(s), where 2**k brings b near a. If k is 0, s is difference / total."""
    # A float's bits grow about as its logarithm, so k is their difference over 2**52, rounded.
    # Halving them first keeps that difference from overflowing.
    k = ((a >> 1) - (b >> 1) + (1 << 50)) >> 51
    scaled = (a & FRACTION_BITS) | ONE_BITS  # a, brought between 1 and 2. b is scaled to match.
    x = np.int64(scaled).view(np.float64)
    y = np.int64(b + (k << 52) + (scaled - a)).view(np.float64)
    near = (k == 0) & (total < np.inf)
    return _log_of_parts(k, (difference if near else x - y) / (total if near else x + y))


@fuse
def _log_of_parts(k: Integer, s: float) -> float:
    # Without AVX-512, only 32-bit integers convert to floats in vectors.
    return np.float64(np.int32(k)) * LN2 + s * _polynomial(s * s, ATANH)


def _bits(x: float) -> Integer:
    """A positive number's bits, with an exponent that goes on falling below the normal numbers."""
    subnormal = x < SMALLEST_NORMAL
    return np.float64(x * (2.0**54 if subnormal else 1.0)).view(np.int64) - (54 << 52 if subnormal else 0)


def log_ratio(a: float, b: float, difference: float) -> float:
    """log(a / b); NaN unless both are positive and finite. ``difference`` is a - b before either was rounded."""
    fits = (a > 0) & (a < np.inf) & (b > 0) & (b < np.inf)
    return _log_of_bits(_bits(a), _bits(b), difference, a + b) if fits else np.nan


def log(x: float) -> float:
    """For a positive, finite x."""
    return _log_of_bits(_bits(x), ONE_BITS, x - 1.0, x + 1.0)


def log_of_moderate(a: float, b: float, difference: float) -> float:
    """As ``log_ratio``, in two thirds of the time, for a and b between ``1 / MODERATE`` and ``MODERATE``."""
    bits = np.float64(b).view(np.int64)
    k = (np.float64(a).view(np.int64) - bits + (1 << 51)) >> 52
    near = np.int64(bits + (k << 52)).view(np.float64)  # b times 2**k.
    return _log_of_parts(k, (difference if k == 0 else a - near) / (a + near))


def quick_log_ratio(a: float, b: float, difference: float) -> float:
    """Stands in for ``log_ratio`` in a first attempt, which extreme values spoil."""
    fits = (a > 1 / MODERATE) & (b > 1 / MODERATE) & (a + b < MODERATE)
    return log_of_moderate(a, b, difference) if fits else np.nan


@fuse
def exp(x: float) -> float:
    """exp(x) = 2**k exp(x - k ln 2), for the k that leaves the least to the series."""
    x = x if x > -800.0 else -800.0  # Beyond these bounds the result is 0 or infinite anyway.
    x = x if x < 800.0 else 800.0
    k = np.floor(x * (1 / LN2) + 0.5)
    exponent = np.int64(np.int32(k))
    half = exponent >> 1  # Scaling in two steps reaches subnormals and infinity.
    result = _polynomial(x - k * LN2_HIGH - k * LN2_LOW, EXP)
    result *= np.int64((half + 1023) << 52).view(np.float64)
    return result * np.int64((exponent - half + 1023) << 52).view(np.float64)
