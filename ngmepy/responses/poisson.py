"""Counts whose variance is their mean."""

from typing import ClassVar

import numpy as np
from scipy.special import gammaln, pdtr

from ngmepy.responses.base import Counts, Parameters
from ngmepy.responses.links import Derivatives
from ngmepy.spec import specification


@specification
class poisson(Counts):
    """The Poisson family, p(y) = mu^y exp(-mu) / y!.

    Parameters
    ----------
    link : {"log", "identity", "sqrt", "inverse"}
    """

    title: ClassVar[str] = "Poisson"
    link: str = "log"

    def kernel(self, y: np.ndarray, t: np.ndarray, given: Parameters) -> Derivatives:
        bend = -np.exp(t)
        return Derivatives(y * t + bend, y + bend, bend, bend)

    def normaliser(self, y: np.ndarray, given: Parameters) -> tuple[np.ndarray, list[np.ndarray]]:
        return -gammaln(y + 1), []

    def variance(self, mean: np.ndarray, given: Parameters) -> np.ndarray:
        return mean

    def cdf(self, y: np.ndarray, mean: np.ndarray, given: Parameters) -> np.ndarray:
        return pdtr(y, mean)

    def draw(self, mean: np.ndarray, given: Parameters, rng: np.random.Generator) -> np.ndarray:
        return poisson_draws(mean, rng)


_AS_NORMAL = 1e15  # NumPy refuses means above 9e18, and the skewness here is 3e-8


def poisson_draws(mean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a Poisson count for each `mean`, however large, as a float."""
    huge = ~(mean < _AS_NORMAL)
    counts = rng.poisson(np.where(huge, 0, mean)).astype(float)
    counts[huge] = np.round(mean[huge] + np.sqrt(mean[huge]) * rng.standard_normal(huge.sum()))
    return counts
