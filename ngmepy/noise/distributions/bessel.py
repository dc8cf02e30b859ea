"""The logarithm of the Bessel function K, for every order and argument."""

import functools

import numpy as np
from numpy.polynomial import Polynomial, polynomial
from scipy.special import gammaln, kve

_LARGE_ORDER = 50  # from here eight terms of Debye's series are exact to rounding


def log_kve(order: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return log(K_order(z) e^z) for z > 0, also where SciPy's ``kve`` overflows."""
    order, z = np.broadcast_arrays(np.abs(order), z)
    result = np.empty(z.shape)
    large = (order >= _LARGE_ORDER) | (z > 1e8)
    if large.any():
        result[large] = _debye(order[large], z[large])
    result[~large] = np.log(kve(order[~large], z[~large]))
    if (tiny := result == np.inf).any():
        result[tiny] = z[tiny] + gammaln(order[tiny]) - np.log(2)
        result[tiny] += order[tiny] * (np.log(2) - np.log(z[tiny]))
    return result


def _debye(order: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The uniform expansion (DLMF 10.41.4), in powers of 1 / r with r^2 = order^2 + z^2."""
    r = np.hypot(order, z)
    square, series = (order / r) ** 2, np.zeros_like(r)
    for coefficients in _debye_polynomials()[::-1]:
        series = -(series + polynomial.polyval(square, coefficients)) / r
    exponent = order * (np.arcsinh(order / z) - order / (r + z))
    return exponent + np.log(np.pi / 2 / r) / 2 + np.log1p(series)


@functools.cache
def _debye_polynomials() -> list[np.ndarray]:
    """Return the coefficients of U_k(p) / p^k in p^2, for k = 1 to 8 (DLMF 10.41.9)."""
    p, u, found = Polynomial([0, 1]), Polynomial([1]), []
    for k in range(1, 9):
        u = p**2 * (1 - p**2) * u.deriv() / 2 + ((1 - 5 * p**2) * u).integ() / 8
        found.append(u.coef[k::2])
    return found
