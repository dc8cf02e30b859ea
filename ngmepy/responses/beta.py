"""Proportions that are not counts of successes."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from scipy.special import betainc, digamma, expit, gammaln, logit, zeta

from ngmepy.parameters.priors import Prior
from ngmepy.responses.base import Dispersed, Parameters
from ngmepy.responses.links import PROBABILITY_LINKS, Derivatives, Link, logistic
from ngmepy.spec import specification

_FLOAT = np.finfo(float)
_NEAREST = 0.01  # of the mean's distance from 0 or 1; a small mu scatters y over hundreds of digits


@specification
class Beta(Dispersed):
    """The beta family with variance mu (1 - mu) / (1 + phi).

    With a = phi mu and b = phi (1 - mu), p(y) = y^(a - 1) (1 - y)^(b - 1) / B(a, b).

    Parameters
    ----------
    link : {"logit", "probit", "cloglog", "cauchit", "log"}
    phi : float, optional
        The start of the precision.
    fix_phi : bool
        Hold phi at that value.
    prior : prior, optional
        For log phi.

    References
    ----------
    Ferrari, S. and Cribari-Neto, F. (2004). Beta regression for modelling rates and proportions.
    Journal of Applied Statistics 31, 799-815.
    """

    title: ClassVar[str] = "beta"
    links: ClassVar[Mapping[str, Link]] = PROBABILITY_LINKS
    link: str = "logit"
    phi: float | None = None
    fix_phi: bool = False
    prior: Prior | Mapping[str, Prior] | None = None

    def check(self, y: np.ndarray, trials: np.ndarray) -> None:
        self._refuse((y < 0) | (y > 1), "is outside (0, 1)")
        advice = 'for shares of a known number of trials, use family="binomial" with weights='
        self._refuse((y == 0) | (y == 1), "is exactly 0 or 1", advice)

    def inner_mean(self, y: np.ndarray, trials: np.ndarray) -> np.ndarray:
        mean = np.nanmean(y)
        return y.clip(_NEAREST * mean, 1 - _NEAREST * (1 - mean))

    def guess(self, y: np.ndarray, variance: float) -> dict[str, float]:
        return {"phi": -np.log(variance * y.mean() * (1 - y.mean()))}

    def kernel(self, y: np.ndarray, t: np.ndarray, given: Parameters) -> Derivatives:
        phi = given.phi
        a = phi * expit(t)
        b = phi * expit(-t)
        # zeta(2, a) is the trigamma function, and -2 zeta(3, a) its derivative.
        in_mean = Derivatives(
            a * np.log(y) + b * np.log1p(-y) - gammaln(a) - gammaln(b),
            phi * (logit(y) - digamma(a) + digamma(b)),
            -(phi**2) * (zeta(2, a) + zeta(2, b)),
            2 * phi**3 * (zeta(3, a) - zeta(3, b)),
        )
        return in_mean.through(logistic(t))

    def kernel_slopes(self, y: np.ndarray, t: np.ndarray, given: Parameters) -> list[np.ndarray]:
        phi = given.phi
        a = phi * expit(t)
        b = phi * expit(-t)
        by_a = np.log(y) - digamma(a)
        by_b = np.log1p(-y) - digamma(b)
        in_mean = Derivatives(
            a * by_a + b * by_b,
            phi * (by_a - by_b - a * zeta(2, a) + b * zeta(2, b)),
            2 * phi**2 * (a * zeta(3, a) + b * zeta(3, b) - zeta(2, a) - zeta(2, b)),
            np.zeros_like(a),
        )
        return [np.array(in_mean.through(logistic(t))[:3])]

    def normaliser(self, y: np.ndarray, given: Parameters) -> tuple[np.ndarray, list[np.ndarray]]:
        phi = given.phi
        return gammaln(phi) - np.log(y) - np.log1p(-y), [np.full(y.shape, phi * digamma(phi))]

    def variance(self, mean: np.ndarray, given: Parameters) -> np.ndarray:
        return mean * (1 - mean) / (1 + given.phi)

    def cdf(self, y: np.ndarray, mean: np.ndarray, given: Parameters) -> np.ndarray:
        return betainc(given.phi * mean, given.phi * (1 - mean), y)

    def draw(self, mean: np.ndarray, given: Parameters, rng: np.random.Generator) -> np.ndarray:
        mean = _inside(mean)
        return _inside(rng.beta(given.phi * mean, given.phi * (1 - mean)))


def _inside(shares: np.ndarray) -> np.ndarray:
    """Undo any rounding to 0 or 1."""
    return shares.clip(_FLOAT.tiny, 1 - _FLOAT.epsneg)


beta_family = Beta
"""glmmTMB's name for it."""
