"""Logarithm and exponential from exponent bits and a polynomial. Unlike libm's, they vectorise."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from fastmetrics._kernels.compile import fuse

LN2 = math.log(2)
LN2_HIGH = 0.6931471803691238  # ln 2 to 32 bits, so that its product with an exponent is exact.
LN2_LOW = 1.9082149292705877e-10
SQRT2 = math.sqrt(2)
SMALLEST_NORMAL = sys.float_info.min
ATANH = tuple(2 / (2 * n + 1) for n in range(9, -1, -1))
EXP = tuple(1 / math.factorial(n) for n in range(13, -1, -1))


def _split(x: float) -> tuple[Any, Any]:
    """A positive number's mantissa in [1, 2), and its exponent plus 1023."""
    subnormal = x < SMALLEST_NORMAL
    bits = np.float64(x * (2.0**54 if subnormal else 1.0)).view(np.int64)
    mantissa = np.int64(bits & 0xFFFFFFFFFFFFF | 0x3FF0000000000000).view(np.float64)
    return mantissa, (bits >> 52) - (54 if subnormal else 0)


@fuse
def _polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


@fuse
def log_ratio(a: float, b: float, difference: float) -> float:
    """log(a / b) for positive, finite a and b. ``difference`` is a - b before either was rounded."""
    top, top_exponent = _split(a)
    bottom, bottom_exponent = _split(b)
    up, down = top > SQRT2 * bottom, SQRT2 * top < bottom
    bottom *= 2.0 if up else (0.5 if down else 1.0)
    exponent = top_exponent - bottom_exponent + np.int64(up) - np.int64(down)
    near = (exponent == 0) & (a < 1e300)
    s = (difference if near else top - bottom) / (a + b if near else top + bottom)
    return np.float64(np.int32(exponent)) * LN2 + s * _polynomial(s * s, ATANH)


def log(x: float) -> float:
    return log_ratio(x, 1.0, x - 1.0)


@fuse
def exp(x: float) -> float:
    x = x if x > -800.0 else -800.0
    x = x if x < 800.0 else 800.0
    k = np.floor(x * (1 / LN2) + 0.5)
    exponent = np.int64(np.int32(k))
    half = exponent >> 1  # Scaling in two steps reaches subnormals and infinity.
    result = _polynomial(x - k * LN2_HIGH - k * LN2_LOW, EXP)
    result *= np.int64(half + 1023 << 52).view(np.float64)
    return result * np.int64(exponent - half + 1023 << 52).view(np.float64)
