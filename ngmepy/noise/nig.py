"""Normal inverse Gaussian noise."""

import numpy as np

from ngmepy.noise.mixing_law import Gig, Law


class InverseGaussian(Law):
    """v is inverse Gaussian with mean 1 and variance 1 / eta."""

    def gig(self, eta: np.ndarray) -> Gig:
        return -0.5, eta, eta

    def log_density(self, eta: np.ndarray, v: np.ndarray) -> np.ndarray:
        return (np.log(eta / (2 * np.pi * v**3)) - eta * (v - 1) ** 2 / v) / 2

    def score(
        self, eta: np.ndarray, log_v: np.ndarray, v: np.ndarray, inverse_v: np.ndarray
    ) -> np.ndarray:
        return (1 / eta + 2 - v - inverse_v) / 2

    def typical(self, eta: np.ndarray) -> np.ndarray:
        # 1 / E(1 / v). With that much variance kept, the noise tends to Cauchy's.
        return eta / (1 + eta)

    def draw(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        # Michael, Schucany and Haas (1976), with the root that has no cancellation at a tiny eta.
        half = rng.standard_normal(eta.shape) ** 2 / (2 * eta)
        large = 1 + half + np.sqrt(half * (half + 2))
        return np.where(rng.random(eta.shape) * (1 + large) < 1, large, 1 / large)
