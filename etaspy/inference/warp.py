"""A change of scale that takes the skewness out of each coordinate of a posterior.

A posterior levels off on the side where a parameter stops mattering, as a small background or a
small productivity does. Symmetric components follow such a tail badly, so they are fitted after
the transformation of Yeo and Johnson (2000)::

    u = sign(x) ((1 + |x|)^power - 1) / power,    power = 1 + sign(x) bend

where x is the standard score.
"""

from dataclasses import dataclass

import numpy as np

from etaspy.inference.mixture import Mixture, resampled

# A stronger bend would throw the proposal's own heavy tail far beyond the prior.
_BENDS = np.linspace(-0.6, 0.6, 9)
_LEAST_SCALE = 1e-12  # keeps coincident points finite


@dataclass(frozen=True)
class Warp:
    """The `centre`, `scale` and `bend` of each coordinate."""

    centre: np.ndarray
    scale: np.ndarray
    bend: np.ndarray

    @classmethod
    def fit(cls, z: np.ndarray, weights: np.ndarray) -> "Warp":
        """Choose the bends under which the weighted points are likeliest to be normal."""
        z, weights = resampled(z, weights)
        centre = weights @ z
        scale = np.sqrt(weights @ (z - centre) ** 2) + _LEAST_SCALE
        u, log_slopes = cls(centre, scale, _BENDS[:, None, None]).forward(z)
        variances = weights @ (u - (weights @ u)[:, None]) ** 2
        log_likelihoods = weights @ log_slopes - np.log(variances + _LEAST_SCALE) / 2
        return cls(centre, scale, _BENDS[log_likelihoods.argmax(axis=0)])

    def forward(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return u and ``log du/dz``."""
        x = (z - self.centre) / self.scale
        power = 1 + np.sign(x) * self.bend
        log_size = np.log1p(np.abs(x))
        u = np.sign(x) * np.expm1(power * log_size) / power
        return u, (power - 1) * log_size - np.log(self.scale)

    def backward(self, u: np.ndarray) -> np.ndarray:
        """Return z."""
        power = 1 + np.sign(u) * self.bend
        x = np.sign(u) * np.expm1(np.log1p(power * np.abs(u)) / power)
        return self.centre + self.scale * x


@dataclass(frozen=True)
class WarpedMixture:
    """The law of z whose warped value follows a `mixture`."""

    mixture: Mixture
    warp: Warp

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw `n` points."""
        return self.warp.backward(self.mixture.sample(n, rng))

    def log_density(self, z: np.ndarray) -> np.ndarray:
        """Return the log density at each point."""
        u, log_slopes = self.warp.forward(z)
        return self.mixture.log_density(u) + log_slopes.sum(axis=1)
