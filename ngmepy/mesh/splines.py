"""Quadratic B-splines on a line, as fmesher's meshes of degree 2 have them."""

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy import sparse

DEGREE = 2
_POINTS, _WEIGHTS = leggauss(DEGREE + 1)  # exact for the product of two splines


def centres(knots: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Return the place of each basis function: the middle of each interval, and each `free` end."""
    places = np.concatenate([knots[:1], (knots[:-1] + knots[1:]) / 2, knots[-1:]])
    return places[_kept(len(places), free)]


def _kept(n: int, free: np.ndarray) -> slice:
    return slice(0 if free[0] else 1, n if free[1] else n - 1)


def evaluate(
    knots: np.ndarray, free: np.ndarray, clamped: np.ndarray, points: np.ndarray, order: int = 0
) -> sparse.csr_array:
    """Return the derivatives of this `order` of the basis functions, at `points` within the knots.

    Beyond each end the knots are mirrored or, if `clamped`, repeat it. At an end that is not `free`
    the last two splines are added up, which makes the slope 0 there.
    """
    from scipy.interpolate import BSpline

    ends = knots[[0, -1]]
    outer = np.where(clamped, ends, 2 * ends - knots[[1, -2]])
    padded = np.concatenate([np.repeat(outer[0], DEGREE), knots, np.repeat(outer[1], DEGREE)])
    n = len(knots) + 1
    kept = _kept(n, free)
    merged = np.arange(n).clip(kept.start, kept.stop - 1) - kept.start
    coefficients = sparse.csr_array((np.ones(n), (np.arange(n), merged)))
    for degree in range(DEGREE, DEGREE - order, -1):
        # The derivative of a spline is one of the next lower degree, with differenced coefficients.
        padded = padded[1:-1]
        slopes = sparse.diags_array(degree / (padded[degree:] - padded[:-degree]))
        coefficients = slopes @ (coefficients[1:] - coefficients[:-1])
    if not len(points):
        return coefficients[:0]
    return sparse.csr_array(BSpline.design_matrix(points, padded, DEGREE - order) @ coefficients)


def quadrature(knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the points and the weights of Gauss's rule on each interval."""
    half = np.diff(knots)[:, None] / 2
    return (knots[:-1, None] + half * (1 + _POINTS)).ravel(), (half * _WEIGHTS).ravel()
