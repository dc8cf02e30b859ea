"""Counts whose variance grows with the square of their mean."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from scipy.special import betainc, betaln, digamma, expit, log_expit

from ngmepy.parameters.priors import Prior
from ngmepy.responses.base import Counts, Dispersed, Parameters
from ngmepy.responses.binomial import logistic_kernel
from ngmepy.responses.links import Derivatives
from ngmepy.responses.poisson import poisson_draws
from ngmepy.spec import specification


@specification
class nbinom2(Dispersed, Counts):
    """The negative binomial family with variance mu + mu^2 / phi.

    With q = mu / (mu + phi), p(y) = Gamma(y + phi) / (Gamma(phi) y!) q^y (1 - q)^phi.

    Parameters
    ----------
    link : {"log", "identity", "sqrt", "inverse"}
    phi : float, optional
        The start of the size parameter, which is MASS's theta.
    fix_phi : bool
        Hold phi at that value.
    prior : prior, optional
        For log phi.
    """

    title: ClassVar[str] = "negative binomial"
    link: str = "log"
    phi: float | None = None
    fix_phi: bool = False
    prior: Prior | Mapping[str, Prior] | None = None

    def kernel(self, y: np.ndarray, t: np.ndarray, given: Parameters) -> Derivatives:
        return logistic_kernel(y, given.phi, t - np.log(given.phi))

    def kernel_slopes(self, y: np.ndarray, t: np.ndarray, given: Parameters) -> list[np.ndarray]:
        # log phi lowers the logit of q, and phi itself is the number of failures.
        log_odds = t - np.log(given.phi)
        q = expit(log_odds)
        by_failures = np.array([log_expit(-log_odds), -q, -q * (1 - q)])
        return [given.phi * by_failures - np.array(self.kernel(y, t, given)[1:])]

    def normaliser(self, y: np.ndarray, given: Parameters) -> tuple[np.ndarray, list[np.ndarray]]:
        phi = given.phi
        return -betaln(y + 1, phi) - np.log(y + phi), [phi * (digamma(y + phi) - digamma(phi))]

    def variance(self, mean: np.ndarray, given: Parameters) -> np.ndarray:
        return mean + mean**2 / given.phi

    def cdf(self, y: np.ndarray, mean: np.ndarray, given: Parameters) -> np.ndarray:
        return betainc(given.phi, np.floor(y) + 1, given.phi / (given.phi + mean))

    def draw(self, mean: np.ndarray, given: Parameters, rng: np.random.Generator) -> np.ndarray:
        return poisson_draws(rng.gamma(given.phi, mean / given.phi), rng)
