"""Coordinates for the mixing M of a bivariate term: the direction and length of each column.

The jumps of a heavy-tailed noise show its column of M sharply, while the other column may be vague.
Moving that one alone is a bent path in theta, rho and c, and a straight one here.
"""

import numpy as np

from ngmepy.inference.bivariate import NoiseMixing
from ngmepy.operators.bv import dependence


class Columns:
    """M = M0 N, where the columns of N are those of the identity, each turned and stretched.

    Parameters
    ----------
    mixing : NoiseMixing
    straightened : ndarray
        The parameters at M0, with noises of size 1 and with asinh(rho).

    Attributes
    ----------
    places : list of int
        Those of theta, rho, log c1 and log c2, which go to the two turns and the two log lengths.
    """

    def __init__(self, mixing: NoiseMixing, straightened: np.ndarray) -> None:
        self.places = [mixing.angle_at, mixing.rho_at, *mixing.scales_at]
        self._angle, bent_rho, *log_c = straightened[self.places]
        self._first = np.linalg.inv(dependence(self._angle, np.sinh(bent_rho)) * np.exp(log_c))

    def from_chart(self, z: np.ndarray) -> np.ndarray:
        """Return theta, asinh(rho), log c1 and log c2 in rows, given the coordinates in rows."""
        # The Gudermannian of the gap keeps the columns from ever crossing.
        half_gap = np.arctan(np.sinh(z[0] - z[1])) / 2
        turns = (z[0] + z[1]) / 2 + np.array([half_gap, -half_gap])
        cos = np.cos(turns)
        sin = np.sin(turns)
        N = np.array([[cos[0], -sin[1]], [sin[0], cos[1]]]) * np.exp(z[2:])
        (a, b), (c, d) = np.tensordot(self._first, N, 1)
        # The first row of M points along theta, and rho is the cotangent of its angle to the other.
        rho = (a * c + b * d) / (a * d - b * c)
        log_c = -np.log([a**2 + b**2, c**2 + d**2]) / 2
        return np.array([_direction(a, b, self._angle), np.arcsinh(rho), *log_c])


def _direction(x: np.ndarray, y: np.ndarray, near: float) -> np.ndarray:
    """Return the angle of (x, y) that is nearest to `near`, in a form that takes a complex step."""
    real = near + np.angle((x.real + 1j * y.real) * np.exp(-1j * near))
    return real + (x.real * y - y.real * x) / (x.real**2 + y.real**2)
