"""Coordinates for the shape of a noise, in which its limits lie at a finite distance.

A noise has a skewed part mu (V - h) and a normal part sigma sqrt(V) Z. Let tan(phi) be the ratio of
their sizes at a typical V, and r = asinh(1 / sqrt(eta)), where eta is the shape of V over the least
piece that the data resolve. Then

    p = r sin(phi),    q = r cos(phi)

are a polar form of the shape triangle of Barndorff-Nielsen, Blaesild, Jensen and Sorensen (1985).
Near the origin, which is the normal noise, the skewness is 3 p and the excess kurtosis
3 (q^2 + 5 p^2). The edge q = 0 is sigma = 0. So the likelihood is smooth in p and q^2 at both
limits, and the second coordinate is q^2 near 0 and q further out. Ever heavier tails lie along a
ray, if the size of the noise at a typical V is kept: its variance need not stay finite.
"""

from typing import NamedTuple

import numpy as np

from ngmepy.inference.standardised import Skew, cell_of
from ngmepy.model.model import Model
from ngmepy.model.rows import NoiseRows
from ngmepy.noise.mixing_law import Law

_UNIT = 0.5  # of p and q; for heavy tails, a large step is then a factor e in nu
_KNEE = 0.5  # the q at which the kurtosis, 0.75, is no longer a small departure from normal
_LEAST_R = 0.003  # it leaves an excess kurtosis of 3e-5, which no data set can see
_LEAST_COS = 0.01  # sigma is then 1% of the noise's size, and as good as 0

REACH = 5.5 / _UNIT
"""The largest coordinate. A typical V is then under 1e-4 of its mean."""


class Shape(NamedTuple):
    """One nu and, if they belong to it alone, the mu and sigma of its noise.

    Attributes
    ----------
    nus : list of int
        The places in theta of log nu, and of any copy that is tied to it.
    skew : Skew, optional
    law : Law
    cell : float
        eta / nu.
    """

    nus: list[int]
    skew: Skew | None
    law: Law
    cell: float

    @classmethod
    def of(cls, model: Model, rows: NoiseRows, skews: list[Skew]) -> "Shape":
        """Return that of `rows`, whose nu leads. `skews` are those of the whole model."""
        assert rows.law is not None
        nu = rows.blocks["nu"]
        nus = [at.start for block, at in model.at.items() if nu in (block, block.tie)]
        own = [skew for skew in skews if [skew.nu] == nus]
        return cls(nus, own[0] if own else None, rows.law, cell_of(model, rows))

    @property
    def places(self) -> list[int]:
        """Where theta holds log nu, t and log s, whose places go to q, p and the log size."""
        return [self.nus[0], self.skew.mu, self.skew.sigma] if self.skew else self.nus[:1]

    def _typical(self, log_nu: np.ndarray) -> np.ndarray:
        assert self.skew is not None
        return self.law.typical((self.skew.floor + np.exp(log_nu)) * self.cell)

    def from_chart(self, z: np.ndarray) -> np.ndarray:
        """Return log nu, t and log s (see `Skew`) in rows, given the coordinates in rows."""
        height = _UNIT * z[0]
        p = _UNIT * z[1] if self.skew else 0.0
        q = np.sqrt(height * (height + 2 * _KNEE) + _LEAST_R**2 + (_LEAST_COS * p) ** 2)
        r = np.sqrt(p**2 + q**2)
        log_nu = np.log(self.law.first_shape / self.cell / np.sinh(r) ** 2)
        if not self.skew:
            return log_nu[None]
        typical = self._typical(log_nu)
        t = np.arcsinh(p / q / typical)
        log_s = z[2] + np.log(q / r * np.cosh(t) / np.sqrt(typical))
        return np.array([log_nu, t, log_s])

    def to_chart(self, values: np.ndarray) -> np.ndarray:
        """Return the inverse of `from_chart`; a shape beyond the edge is put on it."""
        r = np.arcsinh(np.sqrt(self.law.first_shape / self.cell) * np.exp(-values[0] / 2))
        typical = self._typical(values[0]) if self.skew else 1.0
        phi = np.arctan(np.sinh(values[1]) * typical) if self.skew else 0.0
        p = r * np.sin(phi)
        q_squared = max((r * np.cos(phi)) ** 2 - _LEAST_R**2 - (_LEAST_COS * p) ** 2, 0.0)
        height = np.sqrt(q_squared + _KNEE**2) - _KNEE
        if not self.skew:
            return np.array([height / _UNIT])
        log_size = values[2] - np.log(np.cos(phi) * np.cosh(values[1]) / np.sqrt(typical))
        return np.array([height / _UNIT, p / _UNIT, log_size])
