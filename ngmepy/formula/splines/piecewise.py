"""Piecewise polynomials of one variable: mgcv's ``bs = "cr"``, ``"cc"`` and ``"ps"``.

See chapter 5 of Wood, Generalized Additive Models: An Introduction with R (2017).
"""

from typing import TYPE_CHECKING

import numpy as np

from ngmepy.formula.splines.family import Family, Penalised

if TYPE_CHECKING:
    from scipy.interpolate import BSpline, CubicSpline

MARGIN = 0.001
"""As in mgcv, a P-spline's knots pass the data by this share of their range at each end."""


def _cubic(knots: np.ndarray, values: np.ndarray, ends: str) -> "CubicSpline":
    from scipy.interpolate import CubicSpline  # slow to import, and only smooths need it

    return CubicSpline(knots, values, bc_type=ends)


def _roughness(spline: "CubicSpline") -> np.ndarray:
    """Return the integrals of f_i'' f_j''. Simpson's rule is exact, as these are parabolas."""
    gaps = np.diff(spline.x)
    starts = spline.x[:-1]
    at = np.concatenate([starts, starts + gaps / 2, starts + gaps])
    bends = spline(at, 2)
    return bends.T * np.concatenate([gaps, 4 * gaps, gaps]) @ bends / 6


def _continued(
    spline: "BSpline | CubicSpline", x: np.ndarray, low: float, high: float
) -> np.ndarray:
    """Return the spline between `low` and `high`, and its tangents beyond."""
    inside = x.clip(low, high)
    values = spline(inside)
    beyond = np.flatnonzero(x != inside)
    values[beyond] += (x - inside)[beyond, None] * spline(inside[beyond], 1)
    return values


def _quantile_knots(x: np.ndarray, k: int, given: np.ndarray | None) -> np.ndarray:
    if given is None:
        return np.quantile(np.unique(x), np.linspace(0, 1, k))
    knots = np.unique(given)
    if len(knots) != k:
        raise ValueError(f"k is {k}, but there are {len(knots)} distinct knots")
    return knots


def _natural(points: np.ndarray, k: int, _: list[int], given: np.ndarray | None) -> Penalised:
    """The coefficients are the values at the knots."""
    knots = _quantile_knots(points, k, given)
    penalty = _roughness(_cubic(knots, np.eye(k), "natural"))
    return Penalised(knots, np.eye(k), penalty, np.vander(knots, 2, increasing=True))


def _at_natural(x: np.ndarray, knots: np.ndarray, _: list[int], weights: np.ndarray) -> np.ndarray:
    return _continued(_cubic(knots, weights, "natural"), x[:, 0], knots[0], knots[-1])


def _cyclic(points: np.ndarray, k: int, _: list[int], given: np.ndarray | None) -> Penalised:
    """The last knot has the value of the first. Two given knots are the ends of the cycle."""
    if given is not None and (points.min() < given.min() or points.max() > given.max()):
        raise ValueError("the data lie outside the cycle that the knots span")
    if given is not None and len(given) == 2:
        knots = _quantile_knots(np.append(points, given), k, None)
    else:
        knots = _quantile_knots(points, k, given)
    weights = np.eye(k - 1)[np.arange(k) % (k - 1)]
    penalty = _roughness(_cubic(knots, weights, "periodic"))
    return Penalised(knots, weights, penalty, np.ones((k - 1, 1)))


def _at_cyclic(x: np.ndarray, knots: np.ndarray, _: list[int], weights: np.ndarray) -> np.ndarray:
    return _cubic(knots, weights, "periodic")(x[:, 0])


def _differenced(points: np.ndarray, k: int, m: list[int], given: np.ndarray | None) -> Penalised:
    """B-splines of degree m_1 + 1 on even knots, with a penalty on differences of order m_2."""
    degree = m[0] + 1
    ends = points if given is None else given
    if given is not None and (len(given) != 2 or np.ptp(np.append(points, given)) > np.ptp(given)):
        raise ValueError("the knots of a P-spline are the two ends of a range that holds the data")
    margin = MARGIN * np.ptp(ends)
    step = (np.ptp(ends) + 2 * margin) / (k - degree)
    knots = ends.min() - margin + step * np.arange(-degree, k + 1)
    differences = np.diff(np.eye(k), m[1], axis=0)
    null = np.vander(np.linspace(-1, 1, k), m[1], increasing=True)
    return Penalised(knots, np.eye(k), differences.T @ differences, null)


def _at_differenced(
    x: np.ndarray, knots: np.ndarray, m: list[int], weights: np.ndarray
) -> np.ndarray:
    from scipy.interpolate import BSpline

    degree = m[0] + 1
    return _continued(BSpline(knots, weights, degree), x[:, 0], knots[degree], knots[-degree - 1])


NATURAL = Family(_natural, _at_natural)
CYCLIC = Family(_cyclic, _at_cyclic)
P_SPLINE = Family(_differenced, _at_differenced)
