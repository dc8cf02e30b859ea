"""A range that depends on the direction: the matrix H in kappa^2 - div(H grad).

H = exp([[a, b], [b, -a]]) is symmetric with determinant 1, and isotropic at a = b = 0. Turning the
coordinates only turns (a, b), so no direction is favoured. Every function here takes (a, b).
"""

import numpy as np
from numpy.typing import ArrayLike

from _fieldquake.checks import flag, number, numbers
from ngmepy.parameters import Block

REACH = 5.0
"""One range is then 150 times the other, which is more than any mesh can show."""

_NEAR_ZERO = 1e-50  # keeps sinh(r) / r defined, and is too small to change any other r


def _radius(theta: np.ndarray) -> np.ndarray:
    """Return the logarithm of H's larger eigenvalue."""
    return np.sqrt(theta @ theta + _NEAR_ZERO)


def metric(theta: np.ndarray) -> np.ndarray:
    """Return H11, H12 and H22."""
    r = _radius(theta)
    a, b = theta * (np.sinh(r) / r)
    return np.array([np.cosh(r) + a, b, np.cosh(r) - a])


def elongation(theta: np.ndarray) -> np.ndarray:
    """Return the longest range over sqrt(8 s) / kappa, which is also that over the shortest."""
    return np.exp(_radius(theta) / 2)


def angle(theta: np.ndarray) -> np.ndarray:
    """Return the direction of the longest range, in degrees anticlockwise from x, within +-90."""
    a, b = theta
    # Turning by the real direction leaves an arctangent near 0, which is analytic.
    turn = np.arctan2(b.real, a.real)
    along = a * np.cos(turn) + b * np.sin(turn)
    across = b * np.cos(turn) - a * np.sin(turn)
    return (turn + np.arctan(across / (along + _NEAR_ZERO))) * 90 / np.pi


def anisotropy_block(given: bool | ArrayLike) -> Block | None:
    """Return the parameters for TRUE or for (ratio of the ranges, angle), and None for FALSE."""
    start = np.zeros(2)
    is_switch = np.ndim(given) == 0 and not isinstance(given, dict)
    if is_switch and not flag(given, "anisotropy"):
        return None
    if not is_switch:
        if isinstance(given, dict) and given.keys() == {"ratio", "angle"}:
            given = [given["ratio"], given["angle"]]
        values = numbers(given, "anisotropy")
        if len(values) != 2:
            raise ValueError("anisotropy must be TRUE, FALSE or c(ratio, angle in degrees)")
        turn = 2 * np.radians(values[1])
        log_ratio = np.log(number(values[0], "the ratio of the ranges", 0))
        start = log_ratio * np.array([np.cos(turn), np.sin(turn)])
    return Block(
        ["H11", "H12"],
        start,
        link=lambda theta: metric(theta)[:2],
        given=not is_switch,
        guesses=[np.zeros(2)],
        reach=REACH,
        role="anisotropy",
    )
