"""Positive values with exact zeros, such as the density of a catch."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from scipy.special import gammainc, gammaln, logit, xlogy

from _fieldquake.checks import number
from ngmepy.parameters import Block, scalar
from ngmepy.parameters.priors import Prior
from ngmepy.responses.base import Parameters, Response, phi_block, with_priors
from ngmepy.responses.links import Derivatives
from ngmepy.responses.poisson import poisson_draws
from ngmepy.responses.tweedie_kernels import series
from ngmepy.spec import specification

_USUAL_POWER = 1.5
_POWER_REACH = 7.0  # p is then within 0.001 of 1 or 2
_ZERO_AS = 0.1  # of the mean: where a zero is put, to give it a logarithm
_POISSON_SDS = 9.0  # a Poisson law has under 1e-15 beyond this many times its sd + 1


def _power(theta: np.ndarray) -> np.ndarray:
    return 1 + 1 / (1 + np.exp(-theta))


@specification
class tweedie(Response):
    """The Tweedie family with variance phi mu^p, for 1 < p < 2.

    y is the sum of a Poisson number of Gamma variables. Their number has the mean
    mu^(2 - p) / (phi (2 - p)), and each has the shape (2 - p) / (p - 1).

    Parameters
    ----------
    link : {"log", "identity", "sqrt", "inverse"}
    phi, p : float, optional
        The starts of the dispersion and the power.
    fix_phi, fix_p : bool
        Hold that parameter at its value.
    prior : prior, optional
        One prior, or `priors` by name, for log phi and logit(p - 1).

    References
    ----------
    Dunn, P. K. and Smyth, G. K. (2005). Series evaluation of Tweedie exponential dispersion model
    densities. Statistics and Computing 15, 267-280.
    """

    title: ClassVar[str] = "Tweedie"
    link: str = "log"
    phi: float | None = None
    p: float | None = None
    fix_phi: bool = False
    fix_p: bool = False
    prior: Prior | Mapping[str, Prior] | None = None

    def blocks(self) -> dict[str, Block]:
        if self.fix_p and self.p is None:
            raise ValueError("fix_p needs p")
        start = None if self.p is None else logit(number(self.p, "p", 1, 2) - 1)
        power = scalar("p", start, link=_power, fixed=self.fix_p, reach=_POWER_REACH)
        return with_priors(self.prior, phi_block(self.phi, self.fix_phi), power)

    def check(self, y: np.ndarray, trials: np.ndarray) -> None:
        self._refuse(y < 0, "is negative")

    def inner_mean(self, y: np.ndarray, trials: np.ndarray) -> np.ndarray:
        return np.where(y == 0, _ZERO_AS * np.nanmean(y), y)

    def guess(self, y: np.ndarray, variance: float) -> dict[str, float]:
        p = self.p or _USUAL_POWER
        zeros = np.mean(y == 0)
        if zeros:  # their share is exp(-1 / ((2 - p) variance)), if the mean is the same everywhere
            variance = max(variance, -1 / ((2 - p) * np.log(zeros)))
        return {"phi": np.log(variance * y.mean() ** (2 - p)), "p": logit(p - 1)}

    def _parts(
        self, y: np.ndarray, t: np.ndarray, given: Parameters
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return y mu^(1 - p) / phi and mu^(2 - p) / phi."""
        return y * np.exp((1 - given.p) * t) / given.phi, np.exp((2 - given.p) * t) / given.phi

    def kernel(self, y: np.ndarray, t: np.ndarray, given: Parameters) -> Derivatives:
        a, b = self._parts(y, t, given)
        down = 1 - given.p
        up = 2 - given.p
        return Derivatives(a / down - b / up, a - b, down * a - up * b, down**2 * a - up**2 * b)

    def kernel_slopes(self, y: np.ndarray, t: np.ndarray, given: Parameters) -> list[np.ndarray]:
        p = given.p
        a, b = self._parts(y, t, given)
        by_log_phi = -np.array(self.kernel(y, t, given)[:3])
        by_p = t * by_log_phi
        by_p[0] += a / (1 - p) ** 2 - b / (2 - p) ** 2
        by_p[2] -= a - b
        return [by_log_phi, by_p * (p - 1) * (2 - p)]

    def normaliser(self, y: np.ndarray, given: Parameters) -> tuple[np.ndarray, list[np.ndarray]]:
        phi = given.phi
        p = given.p
        shape = (2 - p) / (p - 1)
        positive = y > 0
        log_y = np.log(y[positive])
        log_ratio = log_y - np.log(phi * (p - 1))
        log_z = shape * log_ratio - np.log(phi * (2 - p))
        log_sum, by_log_z, digammas = series(log_z, _rate(y[positive], given), shape)
        value, by_log_phi, by_p = np.zeros((3, *y.shape))
        value[positive] = log_sum - log_y
        by_log_phi[positive] = -(1 + shape) * by_log_z
        by_shape = by_log_z * log_ratio - digammas
        by_p[positive] = by_log_z * (1 / (2 - p) - shape / (p - 1)) - by_shape / (p - 1) ** 2
        return value, [by_log_phi, by_p * (p - 1) * (2 - p)]

    def variance(self, mean: np.ndarray, given: Parameters) -> np.ndarray:
        return given.phi * mean**given.p

    def cdf(self, y: np.ndarray, mean: np.ndarray, given: Parameters) -> np.ndarray:
        y, mean = np.broadcast_arrays(y, mean)
        shape = (2 - given.p) / (given.p - 1)
        rate = _rate(mean, given)
        scaled = y * rate * shape / mean
        reach = _POISSON_SDS * (np.sqrt(rate) + 1)
        count = np.floor(np.maximum(rate - reach, 1))
        # Far from a count of 0 the terms are smooth, and two in each of their sds give the sum.
        stride = np.where(count > 1, np.sqrt(rate / (1 + shape)) // 2, 1).clip(1)
        total = np.exp(-rate)
        while (at := (count < rate + reach) & (y > 0) & np.isfinite(rate)).any():
            chance = np.exp(xlogy(count[at], rate[at]) - rate[at] - gammaln(count[at] + 1))
            total[at] += stride[at] * chance * gammainc(count[at] * shape, scaled[at])
            count = np.maximum(count + stride, np.nextafter(count, np.inf))
        return total.clip(max=1)

    def draw(self, mean: np.ndarray, given: Parameters, rng: np.random.Generator) -> np.ndarray:
        p = given.p
        counts = poisson_draws(_rate(mean, given), rng)
        return rng.gamma(counts * (2 - p) / (p - 1), given.phi * (p - 1) * mean ** (p - 1))


def _rate(mean: np.ndarray, given: Parameters) -> np.ndarray:
    """Return the expected number of Gamma variables in y."""
    return mean ** (2 - given.p) / (given.phi * (2 - given.p))
