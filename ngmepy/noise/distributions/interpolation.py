"""Evaluating a costly smooth function at very many points."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

_DEGREE = 20
_NODES = chebyshev.chebpts2(_DEGREE + 1)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE))
_FEW = 150  # points below which the function itself is cheaper
_BLOCK = 16384  # points that stay in the cache through Clenshaw's recurrence


def interpolated(
    function: Callable[[np.ndarray], np.ndarray], x: np.ndarray, tolerance: float
) -> np.ndarray:
    """Return ``function(x)`` from Chebyshev series, halving the range until each converges."""
    if len(x) <= _FEW:
        return function(x)
    order = np.argsort(x)
    x, values = x[order], np.empty(len(x))
    pending, direct = [(0, len(x))], [order[:0]]
    while pending:
        start, stop = pending.pop()
        if stop - start <= _FEW:
            direct.append(np.arange(start, stop))
            continue
        middle, half = (x[start] + x[stop - 1]) / 2, (x[stop - 1] - x[start]) / 2
        known = function(middle + half * _NODES)
        if half == 0 or (known == known[0]).all():
            values[start:stop] = known[0]
            continue
        series = _TO_COEFFICIENTS @ known
        # Rounding of the argument limits the accuracy too, by the slope.
        slope = np.abs(np.diff(known) / np.diff(_NODES)).min() / half
        scale = 1 + np.abs(known).min() + slope * (1 + abs(middle)) / 10
        if np.isfinite(known).all() and np.abs(series[-3:]).max() <= tolerance * scale:
            for first in range(start, stop, _BLOCK):
                block = slice(first, min(first + _BLOCK, stop))
                values[block] = chebyshev.chebval((x[block] - middle) / half, series)
        else:
            cut = int(np.clip(np.searchsorted(x, middle), start + 1, stop - 1))
            pending += [(start, cut), (cut, stop)]
    rest = np.concatenate(direct)
    values[rest] = function(x[rest])
    result = np.empty(len(x))
    result[order] = values
    return result
