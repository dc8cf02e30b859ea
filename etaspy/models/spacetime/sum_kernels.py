"""The compiled loops of the space-time sums.

A kernel is *packed* as eight numbers: its rate at the source, 1/c, p, 1/tau, the coefficients of
dx², dy² and dx dy in Q/s, and q. The logarithm and the exponential are polynomials, because a
call to the library's would keep a loop from using vector instructions; they err by 1e-15.
"""

import math

import numpy as np

from _fieldquake.kernel import kernel

_FAST = {"contract", "nnan", "nsz"}
_LOG_2 = math.log(2)
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ROUNDER = 1.5 * 2.0**_MANTISSA_BITS  # added to a number, it leaves the nearest integer in the bits
_EXPONENT_RANGE = 600.0  # keeps clear of overflow, and of subnormal numbers, which are slow
_ATANH_SERIES = tuple(2 / (2 * k + 1) for k in reversed(range(9)))
_EXPREL_SERIES = tuple(1 / math.factorial(k + 1) for k in reversed(range(12)))


@kernel(fastmath=_FAST, forceinline=True)
def _log(x: float) -> float:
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


@kernel(fastmath=_FAST, forceinline=True)
def _small_exprel(x: float) -> float:
    """``(exp(x) - 1) / x`` within half of log 2 from 0."""
    series = 0.0
    for coefficient in _EXPREL_SERIES:
        series = series * x + coefficient
    return series


@kernel(fastmath=_FAST, forceinline=True)
def _exp(x: float) -> float:
    """``exp x = 2^k exp(r)``, where r is small."""
    x = min(max(x, -_EXPONENT_RANGE), _EXPONENT_RANGE)
    rounded = x * (1 / _LOG_2) + _ROUNDER
    rest = x - (rounded - _ROUNDER) * _LOG_2
    k = np.float64(rounded).view(np.int64)
    power = np.int64((k + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float64)
    return power * (1 + rest * _small_exprel(rest))


@kernel(fastmath=_FAST, forceinline=True)
def _form(packed: np.ndarray, j: int, dx: float, dy: float) -> float:
    """Q/s of the kernel in column `j`."""
    return packed[4, j] * (dx * dx) + packed[5, j] * (dy * dy) + packed[6, j] * (dx * dy)


@kernel(fastmath=_FAST, forceinline=True)
def _rate(packed: np.ndarray, j: int, lag: float, dx: float, dy: float) -> float:
    """The rate of the kernel in column `j`."""
    slowing = 1 / (1 + lag * packed[3, j])
    in_time = packed[2, j] * _log(1 + lag * slowing * packed[1, j])
    in_space = packed[7, j] * _log(1 + _form(packed, j, dx, dy))
    return packed[0, j] * slowing * slowing * _exp(-in_time - in_space)


@kernel(fastmath=_FAST)
def rates(table: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return each source's rate at the nearest point of each box, shape (boxes, sources).

    A column of `table` is a packed kernel, then t, x, y, and the lags after which and until which
    it acts. If these two are in the wrong order it acts outside them. A box has corners `low` and
    `high`, each (t, x, y), and may be a point.
    """
    values = np.empty((len(low), table.shape[1]))
    for i in range(len(low)):
        start, west, south = low[i, 0], low[i, 1], low[i, 2]
        end, east, north = high[i, 0], high[i, 1], high[i, 2]
        row = values[i]
        for j in range(table.shape[1]):
            t, x, y = table[8, j], table[9, j], table[10, j]
            since, until = table[11, j], table[12, j]
            begun = end - t > since
            unfinished = start - t <= until
            acts = (begun & unfinished) | ((since > until) & (begun | unfinished))
            dx = min(max(x, west), east) - x
            dy = min(max(y, south), north) - y
            rate = _rate(table, j, max(start - t, 0.0), dx, dy)
            row[j] = rate if acts else 0.0
    return values


@kernel
def systematic_sample(
    values: np.ndarray, starts: np.ndarray, thresholds: np.ndarray, phase: float
) -> tuple[np.ndarray, np.ndarray]:
    """Keep each value with probability ``min(1, value / threshold)``, evenly along the array.

    The values from ``starts[i]`` to ``starts[i + 1]`` have ``thresholds[i]``. Returns the
    positions that are kept, and one over their probabilities. `phase` is uniform from 0 to 1.
    """
    positions = np.empty(len(values), np.int64)
    weights = np.empty(len(values))
    n = 0
    for i in range(len(thresholds)):
        scale = 1 / thresholds[i]
        for position in range(starts[i], starts[i + 1]):
            chance = values[position] * scale
            if chance >= 1:
                chance = 1.0
            else:
                phase += chance
                if phase < 1:
                    continue
                phase -= 1
            positions[n] = position
            weights[n] = 1 / chance
            n += 1
    return positions[:n], weights[:n]


@kernel(fastmath=_FAST)
def add_pairs(
    packed: np.ndarray,
    origins: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    points: np.ndarray,
    total: np.ndarray,
) -> None:
    """Add the weighted rate of each source at its `targets` to `total`, shape (points, draws).

    `packed` is (sources, 8, draws), and `origins` and `points` have rows (t, x, y). The pairs of
    source j are those from ``starts[j]`` to ``starts[j + 1]``.
    """
    for j in range(len(packed)):
        kernels = packed[j]
        for pair in range(starts[j], starts[j + 1]):
            i = targets[pair]
            lag = points[i, 0] - origins[j, 0]
            dx = points[i, 1] - origins[j, 1]
            dy = points[i, 2] - origins[j, 2]
            weight = np.float64(weights[pair])
            row = total[i]
            for draw in range(len(row)):
                row[draw] += weight * _rate(kernels, draw, lag, dx, dy)


@kernel(fastmath=_FAST)
def sum_crossings(packed: np.ndarray, starts: np.ndarray, crossings: np.ndarray) -> np.ndarray:
    """Sum ``weight (1 + Q/s)^(1 - q) / (Q/s)`` over rows (dx, dy, weight), by source and draw."""
    total = np.zeros((len(packed), packed.shape[2]))
    for j in range(len(packed)):
        kernels = packed[j]
        row = total[j]
        for k in range(starts[j], starts[j + 1]):
            dx, dy, weight = crossings[k, 0], crossings[k, 1], crossings[k, 2]
            for draw in range(len(row)):
                form = _form(kernels, draw, dx, dy)
                row[draw] += weight / form * _exp((1 - kernels[7, draw]) * _log(1 + form))
    return total


@kernel(fastmath=_FAST)
def sum_spans(
    packed: np.ndarray, starts: np.ndarray, spans: np.ndarray, factors: np.ndarray
) -> np.ndarray:
    """Sum ``weight * factor * integral of g / c`` over `spans`, by source and draw.

    A span is two lags, a weight, and the index of its row in `factors`, shape (rows, draws).
    """
    total = np.zeros((len(packed), packed.shape[2]))
    for j in range(len(packed)):
        kernels = packed[j]
        row = total[j]
        for k in range(starts[j], starts[j + 1]):
            start, end, weight = spans[k, 0], spans[k, 1], spans[k, 2]
            factor = factors[int(spans[k, 3])]
            for draw in range(len(row)):
                first = _log(1 + kernels[1, draw] * start / (1 + start * kernels[3, draw]))
                last = _log(1 + kernels[1, draw] * end / (1 + end * kernels[3, draw]))
                power = 1 - kernels[2, draw]
                x = power * (last - first)
                exprel = _small_exprel(x) if abs(x) < _LOG_2 / 2 else (_exp(x) - 1) / x
                row[draw] += weight * factor[draw] * (last - first) * exprel * _exp(power * first)
    return total
