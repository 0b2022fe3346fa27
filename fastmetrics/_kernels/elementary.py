"""Logarithm and exponential from exponent bits and a polynomial. Unlike libm's, they vectorise.

A logarithm is taken in *parts*: log(a / b) = k log 2 + 2 atanh(s), where 2**k brings b near a, and so s is small.
"""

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
    0.6666666666666696,
    0.3999999999929388,
    0.2857142884986201,
    0.2222218112856853,
    0.18184697986234472,
    0.1528157284825945,
    0.15137730825316933,
)
"""(2 atanh(s) - 2 s) / s³ in powers of s²: from a Chebyshev fit for |s| up to 0.2, good to 2e-16 of 2 s."""
EXP = (
    1.0,
    1.0,
    0.5000000000000019,
    0.16666666666666702,
    0.041666666666487974,
    0.00833333333330951,
    0.001388888895234707,
    0.00019841269909250933,
    2.480148544815057e-05,
    2.7557224927351573e-06,
    2.7632652169579545e-07,
    2.5114879796112005e-08,
)
"""exp(x) in powers of x: a Chebyshev fit, good to the last bit for |x| up to ln(2) / 2."""
ATANH_REST = ATANH[1:]
TWO_ATANH = (2.0, *ATANH)
LOG2 = tuple(coefficient / LN2 for coefficient in TWO_ATANH)
EXP2 = tuple(coefficient * LN2**n for n, coefficient in enumerate(EXP))
ONE_BITS = 1023 << 52
"""The bits of 1.0. A float64 has 52 bits of fraction, and above them its exponent plus 1023."""
FRACTION_BITS = (1 << 52) - 1
MODERATE = 1e300
WHOLE = 2.0**52
"""From here to twice this, floats are the whole numbers, and their low bits count them. That converts between
integers and floats by an addition, where AVX2 has no instruction for 64 bits."""
WHOLE_BITS = (1023 + 52) << 52

Integer: TypeAlias = int | np.signedinteger


@fuse
def _polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    """Horner's rule on the even and the odd powers apart, which halves the chain of waits."""
    even, odd, square = coefficients[-2], coefficients[-1], x * x
    for n in range(len(coefficients) - 4, -1, -2):
        even, odd = even * square + coefficients[n], odd * square + coefficients[n + 1]
    return even + x * odd


@fuse
def atanh_excess(s: float) -> float:
    """2 atanh(s) - 2 s."""
    square = s * s
    return s * square * (ATANH[0] + square * _polynomial(square, ATANH_REST))


@fuse
def log_of_parts(k: float, s: float) -> float:
    return k * LN2 + s * _polynomial(s * s, TWO_ATANH)


def _bits(x: float) -> Integer:
    """A positive number's bits, with an exponent that goes on falling below the normal numbers."""
    subnormal = x < SMALLEST_NORMAL
    return np.float64(x * (2.0**54 if subnormal else 1.0)).view(np.int64) - (54 << 52 if subnormal else 0)


def ratio_parts(a: float, b: float, difference: float) -> tuple[float, float]:
    """k and s of log(a / b). s is NaN unless both are positive and finite.

    ``difference`` is a - b before either was rounded.
    """
    a_bits, b_bits = _bits(a), _bits(b)
    # A float's bits grow about as its logarithm, so k is their difference over 2**52, rounded.
    # Halving them first keeps that difference from overflowing.
    k = ((a_bits >> 1) - (b_bits >> 1) + (1 << 50)) >> 51
    scaled = (a_bits & FRACTION_BITS) | ONE_BITS  # a, brought between 1 and 2. b is scaled to match.
    x = np.int64(scaled).view(np.float64)
    y = np.int64(b_bits + (k << 52) + (scaled - a_bits)).view(np.float64)
    near = (k == 0) & (a + b < np.inf)
    s = (difference if near else x - y) / (a + b if near else x + y)
    fits = (a > 0) & (a < np.inf) & (b > 0) & (b < np.inf)
    return np.float64(np.int32(k)), s if fits else np.nan


def moderate_parts(a: float, b: float, difference: float) -> tuple[float, float]:
    """As ``ratio_parts``, in half the time, for a and b between ``1 / MODERATE`` and ``MODERATE``."""
    bits = np.float64(b).view(np.int64)
    gap = np.float64(a).view(np.int64) - bits + (1 << 51)  # k is in its top 12 bits.
    near = np.int64(bits + (gap & ~FRACTION_BITS)).view(np.float64)  # b times 2**k.
    # Flipping the sign bit adds 2048 to k. AVX2 can then shift it down as an unsigned number.
    raised = ((gap >> 52) & 4095) ^ (WHOLE_BITS + 2048)
    k = np.int64(raised).view(np.float64) - (WHOLE + 2048)
    return k, (difference if k == 0 else a - near) / (a + near)


def quick_parts(a: float, b: float, difference: float) -> tuple[float, float]:
    """Stands in for ``ratio_parts`` in a first attempt, which extreme values spoil."""
    k, s = moderate_parts(a, b, difference)
    return k, s if (a > 1 / MODERATE) & (b > 1 / MODERATE) & (a + b < MODERATE) else np.nan


def log_ratio(a: float, b: float, difference: float) -> float:
    k, s = ratio_parts(a, b, difference)
    return log_of_parts(k, s)


def log_of_moderate(a: float, b: float, difference: float) -> float:
    k, s = moderate_parts(a, b, difference)
    return log_of_parts(k, s)


@fuse
def power_of_moderate(x: float, exponent: float) -> float:
    """x ** exponent, where both that and x are moderate. Base 2 saves the products with ln 2."""
    k, s = moderate_parts(x, 1.0, x - 1)
    log2 = k + s * _polynomial(s * s, LOG2)
    # Rounded, and with the exponent of 2 to that power in its low bits.
    shifted = exponent * log2 + (WHOLE + 1023)
    scale = np.int64(np.float64(shifted).view(np.int64) << 52).view(np.float64)
    return _polynomial(exponent * log2 - (shifted - (WHOLE + 1023)), EXP2) * scale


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
