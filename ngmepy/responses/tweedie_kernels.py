"""The series in the Tweedie density (Dunn and Smyth 2005, Statistics and Computing 15)."""

import math

import numpy as np

from _fieldquake.kernel import kernel

_NEGLIGIBLE = -37.0  # the logarithm of a term that rounding hides beside the largest
_WIDE = 10.0  # from this sd on, the terms are so smooth that two in each sd give the sum
_TABLE = 256  # the terms whose gamma functions are computed once for all rows
_MOST_TERMS = 1000  # on one side; a sum needs at most 150 unless rounding has swamped it
_ASYMPTOTIC = 12.0  # from here on, the series of the digamma function is good to 1e-13


@kernel
def _digamma(x: float) -> float:
    shifted = 0.0
    while x < _ASYMPTOTIC:
        shifted += 1 / x
        x += 1
    r = 1 / x**2
    return math.log(x) - 0.5 / x - r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r / 240))) - shifted


@kernel
def _gammas(j: float, shape: float) -> tuple[float, float]:
    return math.lgamma(j + 1) + math.lgamma(j * shape), _digamma(j * shape)


@kernel
def series(log_z: np.ndarray, peak: np.ndarray, shape: float) -> np.ndarray:
    """Sum z^j / (j! Gamma(j shape)) over j >= 1, outwards from the largest term, near `peak`.

    The three rows returned are the logarithm of the sum, and the means of j and of
    j digamma(j shape) with the terms as weights.
    """
    table = np.empty((_TABLE, 2))
    for k in range(1, _TABLE):
        table[k, 0], table[k, 1] = _gammas(float(k), shape)
    found = np.empty((3, len(log_z)))
    for row in range(len(log_z)):
        centre = max(np.rint(peak[row]), 1.0)
        sd = math.sqrt(centre / (1 + shape))
        stride = np.floor(sd / 2) if sd > _WIDE else 1.0
        top = total = by_z = by_shape = 0.0
        for side in range(2):
            j = centre - side * stride
            for count in range(_MOST_TERMS):
                if not j >= 1:
                    break
                if j < _TABLE:
                    log_gammas, digamma = table[int(j), 0], table[int(j), 1]
                else:
                    log_gammas, digamma = _gammas(j, shape)
                if side == 0 and count == 0:
                    top = j * log_z[row] - log_gammas
                log_term = j * log_z[row] - log_gammas - top
                if not log_term > _NEGLIGIBLE:
                    break
                term = math.exp(log_term)
                total += term
                by_z += term * j
                by_shape += term * j * digamma
                j += (1 - 2 * side) * stride
        found[0, row] = top + np.log(total * stride)
        found[1, row] = by_z / total
        found[2, row] = by_shape / total
    return found
