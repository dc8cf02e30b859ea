"""The logarithm and the exponential as polynomials, which err by 1e-15.

A call to the library's would keep a compiled loop from using vector instructions.
"""

import math

import numpy as np

from _fieldquake.kernel import kernel

FAST = {"contract", "nnan", "nsz"}
_LOG_2 = math.log(2)
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ROUNDER = 1.5 * 2.0**_MANTISSA_BITS  # added to a number, it leaves the nearest integer in the bits
_EXPONENT_RANGE = 600.0  # keeps clear of overflow, and of subnormal numbers, which are slow
_ATANH_SERIES = tuple(2 / (2 * k + 1) for k in reversed(range(9)))
_EXPREL_SERIES = tuple(1 / math.factorial(k + 1) for k in reversed(range(12)))


@kernel(fastmath=FAST, forceinline=True)
def log(x: float) -> float:
    """``log x = k log 2 + 2 atanh((m - 1) / (m + 1))``, where ``x = 2^k m`` and m is near 1."""
    bits = np.float64(x).view(np.int64)
    k = (bits - _BITS_OF_ROOT_HALF) >> _MANTISSA_BITS
    m = np.int64(bits - (k << _MANTISSA_BITS)).view(np.float64)
    ratio = (m - 1) / (m + 1)
    square = ratio * ratio
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * square + coefficient
    return np.int32(k) * _LOG_2 + ratio * series


@kernel(fastmath=FAST, forceinline=True)
def _small_exprel(x: float) -> float:
    """``(exp(x) - 1) / x`` within half of log 2 from 0."""
    series = 0.0
    for coefficient in _EXPREL_SERIES:
        series = series * x + coefficient
    return series


@kernel(fastmath=FAST, forceinline=True)
def exp(x: float) -> float:
    """``exp x = 2^k exp(r)``, where r is small."""
    x = min(max(x, -_EXPONENT_RANGE), _EXPONENT_RANGE)
    rounded = x * (1 / _LOG_2) + _ROUNDER
    rest = x - (rounded - _ROUNDER) * _LOG_2
    k = np.float64(rounded).view(np.int64)
    power = np.int64((k + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float64)
    return power * (1 + rest * _small_exprel(rest))


@kernel(fastmath=FAST, forceinline=True)
def exprel(x: float) -> float:
    """``(exp(x) - 1) / x``."""
    return _small_exprel(x) if abs(x) < _LOG_2 / 2 else (exp(x) - 1) / x
