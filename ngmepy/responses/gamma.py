"""Positive values with a constant coefficient of variation."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from scipy.special import digamma, gammainc, gammaln

from ngmepy.parameters.priors import Prior
from ngmepy.responses.base import Dispersed, Parameters
from ngmepy.responses.links import Derivatives
from ngmepy.spec import specification


@specification
class Gamma(Dispersed):
    """The Gamma family with shape phi, and so with variance mu^2 / phi.

    p(y) = (phi y / mu)^phi exp(-phi y / mu) / (y Gamma(phi)).

    Parameters
    ----------
    link : {"log", "inverse", "identity", "sqrt"}
        R's default is "inverse", under which a normal field can make the mean negative.
    phi : float, optional
        The start of the shape.
    fix_phi : bool
        Hold phi at that value.
    prior : prior, optional
        For log phi.
    """

    title: ClassVar[str] = "Gamma"
    link: str = "log"
    phi: float | None = None
    fix_phi: bool = False
    prior: Prior | Mapping[str, Prior] | None = None

    def check(self, y: np.ndarray, trials: np.ndarray) -> None:
        self._refuse(y < 0, "is negative")
        self._refuse(y == 0, "is 0", 'use family="tweedie" or "delta_gamma"')

    def kernel(self, y: np.ndarray, t: np.ndarray, given: Parameters) -> Derivatives:
        ratio = given.phi * y * np.exp(-t)
        return Derivatives(-given.phi * t - ratio, ratio - given.phi, -ratio, ratio)

    def kernel_slopes(self, y: np.ndarray, t: np.ndarray, given: Parameters) -> list[np.ndarray]:
        return [np.array(self.kernel(y, t, given)[:3])]

    def normaliser(self, y: np.ndarray, given: Parameters) -> tuple[np.ndarray, list[np.ndarray]]:
        phi = given.phi
        log_y = np.log(y)
        power = phi * (np.log(phi) + log_y)
        return power - log_y - gammaln(phi), [power + phi * (1 - digamma(phi))]

    def variance(self, mean: np.ndarray, given: Parameters) -> np.ndarray:
        return mean**2 / given.phi

    def cdf(self, y: np.ndarray, mean: np.ndarray, given: Parameters) -> np.ndarray:
        return gammainc(given.phi, given.phi * y / mean)

    def draw(self, mean: np.ndarray, given: Parameters, rng: np.random.Generator) -> np.ndarray:
        return rng.gamma(given.phi, mean / given.phi).clip(np.finfo(float).tiny)
