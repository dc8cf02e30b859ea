"""Generalised asymmetric Laplace noise."""

from typing import Any

import numpy as np

from ngmepy.noise.law import Law


class Gamma(Law):
    """v is gamma with mean 1 and variance 1 / eta. For small eta it is often almost 0."""

    nugget = 1e-4

    def gig(self, eta: np.ndarray) -> tuple[Any, Any, Any]:
        return eta, 2 * eta, 0.0

    def score(self, eta: np.ndarray, log_v: Any, v: Any, inverse_v: Any) -> np.ndarray:
        from scipy.special import digamma

        return np.log(eta) + 1 - digamma(eta) + log_v - v

    def draw(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.gamma(eta, 1 / eta)
